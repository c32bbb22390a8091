"""The commands that show a network: summary, diagram and inspect."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fcgen.cli.messages import say, show_diagnostics
from fcgen.cli.options import Assignments, Variant, format_option, parse_overrides
from fcgen.compiler.diagnostics import SpecError
from fcgen.errors import UsageError
from fcgen.views.summary.formats import FORMATS

if TYPE_CHECKING:
    from fcgen.compiler.resolve.network import Network
    from fcgen.compiler.symbolic import Value

INSPECT_FORMATS = ("text", "json")

Spec = Annotated[Path, typer.Argument(metavar="SPEC", help="A spec, or a run folder.")]
Depth = Annotated[
    int | None,
    typer.Option(
        "--depth",
        metavar="N",
        min=1,
        help="Show N levels of blocks and repeats. Default: as many as fit a page.",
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
    compilation = check_spec(spec, overrides)
    network = compilation.require()
    show_diagnostics(compilation.diagnostics)
    return network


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
        typer.Option(
            "-o",
            "--out",
            metavar="FILE",
            help="A .svg or .png picture, or .mmd or .dot text. Default: Mermaid on stdout.",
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
    else:
        sys.stdout.write(as_mermaid(graph))


def inspect(
    spec: Spec,
    inputs: Annotated[
        list[str],
        typer.Option(
            "--input",
            metavar="[NAME=]VALUES",
            help="One sample, without the batch: '[1, 2, 3]', or a .npy or .json "
            "file. Give it once for each input.",
        ),
    ],
    weights: Annotated[
        Path | None,
        typer.Option(
            "--weights",
            metavar="FILE",
            help="A .safetensors or .pt state dict. Default: a run's own, or fresh weights.",
        ),
    ] = None,
    seed: Annotated[
        int,
        typer.Option(
            "--seed", metavar="N", min=0, max=2**32 - 1, help="For fresh weights."
        ),
    ] = 0,
    assignments: Assignments = None,
    variant: Variant = None,
    full: Annotated[
        bool, typer.Option("--full", help="Print large tensors in full too.")
    ] = False,
    format: Annotated[str, format_option(INSPECT_FORMATS)] = "text",
) -> None:
    """Run one sample, and show each layer's parameters and values."""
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

    trace = inspection.inspect(spec, overrides, network, inputs, weights, seed)
    write = inspection.write_json if format == "json" else inspection.write_text
    write(trace, sys.stdout, full)
