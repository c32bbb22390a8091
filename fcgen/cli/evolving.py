"""The commands for a spec that has changed: diff and migrate."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from fcgen.cli.messages import say, say_next, show_diagnostics
from fcgen.cli.options import (
    Assignments,
    Variant,
    argument,
    format_option,
    option,
    parse_overrides,
)
from fcgen.evolve.diff.formats import FORMATS
from fcgen.text import counted, listed, printable


def diff(
    paths: Annotated[
        list[Path] | None,
        argument(
            "OLD NEW | PATH...",
            "Two specs. With --against: specs or folders, by default the specs setting.",
        ),
    ] = None,
    against: Annotated[
        str | None, option("--against REF", "Compare with a git branch, tag or commit.")
    ] = None,
    assignments: Assignments = None,
    variant: Variant = None,
    vary: Annotated[
        bool,
        option("--vary/--no-vary", "Also compare with other constructor arguments."),
    ] = True,
    format: Annotated[str, format_option(FORMATS.names)] = "text",
) -> None:
    """Show what changed; exit 1 if old checkpoints stop working."""
    from fcgen.evolve.diff.command import diff_specs

    overrides = parse_overrides(assignments, variant)
    reports = diff_specs(paths or [], against, overrides, vary, show_diagnostics)
    FORMATS.writer(format)(reports, sys.stdout)
    raise typer.Exit(int(not all(report["passes"] for report in reports)))


def migrate(
    old: Annotated[
        Path, argument("OLD", "The spec that the weights fit, or their run.")
    ],
    new: Annotated[Path, argument("NEW", "The spec as it is now.")],
    weights: Annotated[Path, argument("WEIGHTS", "A .safetensors or .pt state dict.")],
    out: Annotated[Path, option("-o --out FILE", "A new .safetensors or .pt file.")],
    assignments: Assignments = None,
    variant: Variant = None,
    partial: Annotated[
        bool,
        option(
            "--partial",
            "Carry over the layers that match by place and shape, and start the "
            "others as NEW says.",
        ),
    ] = False,
    fresh: Annotated[
        list[str] | None,
        option(
            "--fresh LAYER",
            "Start this layer or block of NEW anew, even if weights fit it. Implies "
            "--partial. May be repeated.",
        ),
    ] = None,
    key: Annotated[
        str | None,
        option("--key KEY", "Where a training checkpoint holds the weights."),
    ] = None,
    prefix: Annotated[
        str,
        option(
            "--prefix PREFIX",
            "Read only the keys that start with this, and take it off.",
        ),
    ] = "",
) -> None:
    """Carry a checkpoint's weights over to a spec that has changed.

    It runs both models, and so imports any custom module that the specs name.
    """
    from fcgen.evolve import migration

    overrides, run = parse_overrides(assignments, variant), None
    if old.is_dir():
        from fcgen.runs.stored import read_run

        stored = read_run(old)
        run = migration.Trained(stored.spec_path, stored.params)
    done = migration.migrate(
        old,
        new,
        weights,
        out,
        overrides,
        run=run,
        partial=partial or bool(fresh),
        fresh=fresh or (),
        key=key,
        prefix=prefix,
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
    if moved and (partial or fresh):
        last = [now for now, was in done.sources.items() if was != now][-1]
        say(
            "note: a layer with the place and shape of an old one counts as renamed; "
            f"if it is new, say so, as in --fresh {last.rpartition('.')[0] or last}"
        )
    if done.outside:
        say(f"note: left out, as they lack the prefix: {listed(done.outside)}")
    say(f"Wrote {out}: {outcome}.")
    say_next("build", new)
