"""The commands that show a network: summary, diagram and inspect."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from fcgen.cli.messages import network_of, say
from fcgen.cli.options import (
    LARGEST_SEED,
    Assignments,
    Variant,
    argument,
    format_option,
    option,
    parse_overrides,
)
from fcgen.compiler.diagnostics import SpecError
from fcgen.errors import UsageError
from fcgen.views.summary.formats import FORMATS

if TYPE_CHECKING:
    from fcgen.compiler.resolve.network import Network
    from fcgen.compiler.symbolic import Value

Spec = Annotated[Path, argument("SPEC", "A spec, or a run folder.")]
Depth = Annotated[
    int | None,
    option(
        "--depth N",
        "Show N levels of blocks and repeats. Default: as many as fit a page.",
        min=1,
    ),
]


def _network(spec: Path, overrides: dict[str, "Value"]) -> "Network":
    from fcgen.project.checking import check_spec

    if spec.is_dir():
        from fcgen.runs.stored import read_run

        if overrides:
            raise UsageError(
                f"{spec} is a run, which has its own params",
                "to change them, give its spec in place of the folder",
            )
        return read_run(spec).network
    return network_of(check_spec(spec, overrides))


def summary(
    spec: Spec,
    assignments: Assignments = None,
    variant: Variant = None,
    depth: Depth = None,
    format: Annotated[str, format_option(FORMATS.names)] = "text",
) -> None:
    """List the layers with their shapes, parameters and multiply-adds."""
    overrides = parse_overrides(assignments, variant)
    try:
        network = _network(spec, overrides)
    except SpecError:
        # What goes to a script or into a page must not pass for the whole network.
        if format == "text" and spec.is_file():
            from fcgen.views.summary.unfinished import table_before_mistake

            print(table_before_mistake(spec, overrides, depth), end="", flush=True)
        raise
    FORMATS.writer(format)(network, depth, sys.stdout)


def diagram(
    spec: Spec,
    out: Annotated[
        Path | None,
        option(
            "-o --out FILE",
            "A .svg or .png picture, or .mmd or .dot text. Default: Mermaid on stdout.",
        ),
    ] = None,
    assignments: Assignments = None,
    variant: Variant = None,
    depth: Depth = None,
) -> None:
    """Draw the network, with the shape on every arrow."""
    from fcgen.views.diagram import as_mermaid, diagram_of, save

    graph = diagram_of(_network(spec, parse_overrides(assignments, variant)), depth)
    if out:
        save(graph, out)
        say(f"Wrote {out}")
    else:
        sys.stdout.write(as_mermaid(graph))


def inspect(
    spec: Spec,
    inputs: Annotated[
        list[str] | None,
        option(
            "--input [NAME=]VALUES",
            "One sample, without the batch: 1,2,3 or '[[1, 2], [3, 4]]', or a .npy or "
            ".json file. Give it once for each input.",
        ),
    ] = None,
    weights: Annotated[
        Path | None,
        option(
            "--weights FILE",
            "A .safetensors or .pt state dict. Default: a run's own, or fresh weights.",
        ),
    ] = None,
    seed: Annotated[
        int, option("--seed N", "For fresh weights.", min=0, max=LARGEST_SEED)
    ] = 0,
    assignments: Assignments = None,
    variant: Variant = None,
    full: Annotated[bool, option("--full", "Print large tensors in full too.")] = False,
    format: Annotated[str, format_option(("text", "json"))] = "text",
) -> None:
    """Show each layer's parameters, and with --input its values."""
    overrides = parse_overrides(assignments, variant)
    network = _network(spec, overrides)
    if spec.is_dir():
        from fcgen.runs.stored import read_run

        run = read_run(spec)
        if weights is None and len(run.weights) > 1:
            say(
                f"This is the first of {len(run.weights)} folds; --weights takes another."
            )
        spec, overrides, weights = run.spec_path, run.params, weights or run.weights[0]

    from fcgen.views import inspection

    trace = inspection.inspect(spec, overrides, network, inputs or (), weights, seed)
    write = inspection.write_json if format == "json" else inspection.write_text
    write(trace, sys.stdout, full)
    if format == "text" and not inputs:
        sys.stdout.flush()
        say("Next: add --input 1,2,... to follow one sample through the layers.")
