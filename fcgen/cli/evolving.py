"""The commands for a spec that has changed: diff and migrate."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from fcgen.cli.messages import say, show_diagnostics
from fcgen.cli.options import Assignments, Variant, format_option, parse_overrides
from fcgen.evolve.diff.formats import FORMATS
from fcgen.text import counted, listed, printable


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
    variant: Variant = None,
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

    overrides = parse_overrides(assignments, variant)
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
    variant: Variant = None,
    partial: Annotated[
        bool,
        typer.Option(
            "--partial",
            help="Carry over the layers that match by place and shape, and start the "
            "others as NEW says.",
        ),
    ] = False,
    key: Annotated[
        str | None,
        typer.Option(
            "--key",
            metavar="KEY",
            help="Where a training checkpoint holds the weights.",
        ),
    ] = None,
    prefix: Annotated[
        str,
        typer.Option(
            "--prefix",
            metavar="PREFIX",
            help="Read only the keys that start with this, and take it off.",
        ),
    ] = "",
) -> None:
    """Carry a checkpoint's weights over to a spec that has changed.

    It runs both models, and so imports any custom module that the specs name.
    """
    from fcgen.evolve import migration

    overrides = parse_overrides(assignments, variant)
    done = migration.migrate(
        old, new, weights, out, overrides, partial=partial, key=key, prefix=prefix
    )
    moved = [f"{was} -> {now}" for now, was in done.sources.items() if was != now]
    if done.has_equal_outputs:
        lines = moved
        renamed = f"{len(moved):,} of {counted(len(done.sources), 'key')} renamed"
        outcome = f"{renamed}, and the outputs are equal"
    else:
        lines = [
            *(f"kept     {now}" for now, was in done.sources.items() if was == now),
            *(f"renamed  {each}" for each in moved),
            *(f"dropped  {each}" for each in done.dropped),
            *(f"fresh    {each}" for each in done.fresh),
        ]
        outcome = (
            f"{counted(len(done.sources), 'key')} carried over, {len(done.fresh):,} "
            f"fresh and {len(done.dropped):,} dropped, so the outputs may differ"
        )
    for line in lines:
        print(printable(line))
    if done.outside:
        say(f"note: left out, as they lack the prefix: {listed(done.outside)}")
    say(f"Wrote {out}: {outcome}.")
