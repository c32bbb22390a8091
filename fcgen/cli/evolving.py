"""The commands for a spec that has changed: diff and migrate."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from fcgen.cli.messages import say, show_diagnostics
from fcgen.cli.options import Assignments, format_option, parse_assignments
from fcgen.evolve.diff.formats import FORMATS
from fcgen.text import counted, printable


def diff(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="OLD NEW | PATH...",
            help="Two specs. With --against: specs or folders, by default the specs setting.",
            show_default=False,
        ),
    ] = None,
    against: Annotated[
        str | None,
        typer.Option(
            "--against", metavar="REF", help="Compare with a git branch, tag or commit."
        ),
    ] = None,
    assignments: Assignments = None,
    vary: Annotated[
        bool,
        typer.Option(
            "--vary/--no-vary", help="Also compare with other constructor arguments."
        ),
    ] = True,
    format: Annotated[str, format_option(FORMATS.names)] = "text",
) -> None:
    """Show what changed, and exit 1 if old checkpoints stop loading or working."""
    from fcgen.evolve.diff.command import diff_specs

    overrides = parse_assignments(assignments)
    reports = diff_specs(paths or [], against, overrides, vary, show_diagnostics)
    FORMATS.writer(format)(reports, sys.stdout)
    raise typer.Exit(int(not all(report["passes"] for report in reports)))


def migrate(
    old: Annotated[
        Path, typer.Argument(metavar="OLD", help="The spec that the weights fit.")
    ],
    new: Annotated[Path, typer.Argument(metavar="NEW", help="The spec as it is now.")],
    weights: Annotated[
        Path,
        typer.Argument(metavar="WEIGHTS", help="A .safetensors or .pt state dict."),
    ],
    out: Annotated[
        Path,
        typer.Option(
            "-o", "--out", metavar="FILE", help="A new .safetensors or .pt file."
        ),
    ],
    assignments: Assignments = None,
) -> None:
    """Rewrite a checkpoint's keys for a spec that computes the same.

    It runs both models, and so imports any custom module that the specs name.
    """
    from fcgen.evolve import migration

    keys = migration.migrate(old, new, weights, out, parse_assignments(assignments))
    moved = {key: source for key, source in keys.items() if key != source}
    for key, source in moved.items():
        print(printable(f"{source} -> {key}"))
    renamed = f"{len(moved):,} of {counted(len(keys), 'key')} renamed"
    say(f"Wrote {out}: {renamed}, and the outputs are equal.")
