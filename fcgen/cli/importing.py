import sys
from pathlib import Path
from typing import Annotated

import typer

from fcgen.cli.messages import say
from fcgen.cli.options import parse_assignments
from fcgen.project.specs import check_new_spec, write_new_spec


def import_(
    target: Annotated[
        str,
        typer.Argument(
            metavar="MODULE:CLASS",
            help="A module's class, or a function that returns a module: "
            "package.module:Net or path/to/file.py:Net.",
        ),
    ],
    inputs: Annotated[
        list[str],
        typer.Option(
            "--input",
            metavar="SIZES[:DTYPE[:RANGE]]",
            help="One sample's shape, once for each argument of forward: 1,28,28. Name "
            "a size that may differ from call to call: seq=16:int64. Integers "
            "may have a range: 16:int64:0..99.",
        ),
    ],
    assignments: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="NAME=VALUE",
            help="An argument of the constructor, to keep as a param. May be repeated.",
            show_default=False,
        ),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--out",
            "-o",
            metavar="SPEC",
            help="A new file to write. Default: stdout.",
            show_default=False,
        ),
    ] = None,
) -> None:
    """Turn a module into a spec with the same keys and outputs.

    This runs the module's code, so import only code that you trust.
    """
    arguments = parse_assignments(assignments)
    if output:
        check_new_spec(output)
    from fcgen.importer import import_model

    imported = import_model(target, inputs, arguments)
    for note in imported.notes:
        for line in f"note: {note}".split("\n"):
            say(line)
    if output is None:
        sys.stdout.write(imported.text)
        return
    write_new_spec(output, imported.text)
    say(f"Wrote {output}: {imported.name} gives the same outputs from the same weights")
