"""The commands for a spec that has changed: diff and migrate."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fcgen.cli.failures import show_diagnostics
from fcgen.cli.options import Assignments, format_option, parse_assignments
from fcgen.compiler.diagnostics import SpecError
from fcgen.errors import Refusal, UsageError
from fcgen.text import counted, printable

if TYPE_CHECKING:
    from fcgen.compiler.resolve.network import Network
    from fcgen.evolve.diff import Entry
    from fcgen.evolve.versions import Source

WEIGHT_SUFFIXES = (".safetensors", ".pt", ".pth", ".bin")
_TRIAL_SIZES = (
    8,
    16,
    32,
    64,
    128,
    224,
    256,
    512,
    1024,
    *range(7, 0, -1),
    *range(9, 64),
)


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
    format: Annotated[str, format_option(("text", "markdown", "json"))] = "text",
) -> None:
    """Show what changed, and exit 1 if it strands checkpoints."""
    from fcgen.api import refuse_unknown
    from fcgen.evolve.diff import as_json, as_markdown, as_text
    from fcgen.evolve.versions import read_source, versions_against

    overrides = parse_assignments(assignments)
    if against is not None:
        versions = versions_against(against, paths)
    elif paths and len(paths) == 2:
        versions = [(read_source(paths[0]), read_source(paths[1]))]
    else:
        raise UsageError(
            "diff takes two specs, or --against",
            "fcgen diff old.yaml new.yaml, or fcgen diff --against main",
        )
    unused = set(overrides)
    entries = [_entry(old, new, overrides, vary, unused) for old, new in versions]
    if all(entry["verdict"] != "invalid" for entry in entries):
        refuse_unknown(unused)
    write = {"text": as_text, "markdown": as_markdown, "json": as_json}[format]
    sys.stdout.write(write(entries))
    raise typer.Exit(int(not all(entry["passes"] for entry in entries)))


def _entry(
    old: "Source | None",
    new: "Source | None",
    overrides: dict[str, Any],
    vary: bool,
    unused: set[str],
) -> "Entry":
    """Also takes out of `unused` the overrides that either version has a use for."""
    from fcgen.evolve.compare import compare
    from fcgen.evolve.compare.verdict import Verdict
    from fcgen.evolve.diff import compared, uncompared

    names = (old.name if old else None), (new.name if new else None)
    if new is None:
        return uncompared("removed", *names)
    is_same = old is not None and old.data == new.data
    try:
        for source in [new] if old is None or is_same else [new, old]:
            compilation = source.compile(overrides)
            compilation.require()
            unused.intersection_update(compilation.unused_overrides)
    except SpecError as error:
        show_diagnostics(error.diagnostics)
        errors = [str(each) for each in error.diagnostics if each.severity == "error"]
        return uncompared("invalid", *names) | {"reasons": errors[:1]}
    if old is None:
        return uncompared("added", *names)
    if is_same:
        return uncompared(Verdict.COMPATIBLE, *names) | {"changed": False}
    comparison = compare(old.network, new.network, overrides, vary)
    return compared(comparison, old.name, new.name)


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
    from fcgen.api import refuse_unknown
    from fcgen.evolve.compare.mapping import NoMapping
    from fcgen.evolve.compare.verdict import Pair
    from fcgen.evolve.versions import read_source

    if out.suffix.lower() not in WEIGHT_SUFFIXES:
        help = f"end its name in one of {', '.join(WEIGHT_SUFFIXES)}"
        raise UsageError(f"cannot tell what to write to {out}", help)
    if os.path.lexists(out):
        raise Refusal(
            f"{out} exists, and migrate never overwrites", "choose a new name"
        )
    overrides = parse_assignments(assignments)
    sources = read_source(old), read_source(new)
    was, now = (source.compile(overrides) for source in sources)
    pair = Pair(was.require(), now.require())
    refuse_unknown(set(was.unused_overrides).intersection(now.unused_overrides))
    try:
        mapping = pair.mapping()
    except NoMapping as reason:
        raise Refusal(
            f"cannot migrate from {old} to {new}: {reason}",
            "fcgen diff shows what changed; --set any param that training set",
        ) from None
    sized = _with_sizes(sources[0], overrides)

    from fcgen.evolve import migration

    keys = migration.migrate(sized, now.require(), mapping, weights, out)
    moved = {key: source for key, source in keys.items() if key != source}
    for key, source in moved.items():
        print(printable(f"{source} -> {key}"))
    print(
        printable(
            f"Wrote {out}: {len(moved):,} of {counted(len(keys), 'key')} renamed, "
        )
        + "and the outputs are equal.",
        file=sys.stderr,
    )


def _with_sizes(source: "Source", overrides: dict[str, Any]) -> "Network":
    """The network, with small values that it accepts for the sizes left free."""
    from fcgen.compiler.symbolic import BATCH, show
    from fcgen.compiler.symbolic.nodes import symbols_in

    shapes = tuple(each.type.shape for each in source.network(overrides).inputs)
    free = sorted(show(each) for each in symbols_in(shapes) - {BATCH})
    for size in _TRIAL_SIZES:
        if network := source.compile(overrides | dict.fromkeys(free, size)).network:
            return network
    raise Refusal(
        f"found no input that {source.name} accepts, to compare the outputs on",
        "give one that it does: " + " ".join(f"--set {name}=N" for name in free),
    )
