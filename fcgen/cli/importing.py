import os
import sys
from pathlib import Path
from typing import Annotated

from fcgen.cli.messages import say, say_lines, say_next
from fcgen.cli.options import argument, option, parse_assignments
from fcgen.errors import Refusal, UsageError
from fcgen.project.files import write_atomically


def import_(
    target: Annotated[
        str,
        argument(
            "MODULE:CLASS",
            "A module's class, or a function that returns a module: "
            "package.module:Net or path/to/file.py:Net.",
        ),
    ],
    inputs: Annotated[
        list[str],
        option(
            "--input SIZES[:DTYPE[:RANGE]]",
            "One sample's shape, once for each argument of forward: 1,28,28. Name "
            "a size that may differ from call to call: seq=16:int64. Integers "
            "may have a range: 16:int64:0..99.",
        ),
    ],
    assignments: Annotated[
        list[str] | None,
        option(
            "--set NAME=VALUE",
            "An argument of the constructor, to keep as a param. May be repeated.",
        ),
    ] = None,
    output: Annotated[
        Path | None, option("-o --out SPEC", "A new file to write. Default: stdout.")
    ] = None,
) -> None:
    """Turn a module into a spec with the same keys and outputs.

    This runs the module's code, so import only code that you trust.
    """
    arguments = parse_assignments(assignments)
    if output:
        _check_new(output)
    from fcgen.importer import import_model

    imported = import_model(target, inputs, arguments)
    for note in imported.notes:
        say_lines(f"note: {note}")
    if imported.tried:
        say(
            "note: the spec lacks any branch that the class takes only at untried "
            f"values; samples were tried of {', '.join(imported.tried)}"
        )
    if output is None:
        sys.stdout.write(imported.text)
        return
    _check_new(output)  # Again, as the module's own code has run.
    write_atomically(output, imported.text)
    say(f"Wrote {output}: {imported.name} gives the same outputs from the same weights")
    say_next("build", output)


def _check_new(path: Path) -> None:
    if os.path.lexists(path):
        raise Refusal(f"{path} already exists", "give -o the name of a new file")
    if path.suffix.lower() not in (".yaml", ".yml"):
        raise UsageError("an imported spec is YAML", f"call it {path.stem}.yaml")
