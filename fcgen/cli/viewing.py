"""The commands that show a network: summary, diagram and inspect."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fcgen.cli.failures import show_diagnostics
from fcgen.cli.options import Assignments, format_option, parse_assignments
from fcgen.errors import UsageError

if TYPE_CHECKING:
    from fcgen.compiler.resolve.network import Network

SUMMARY_FORMATS = ("text", "json", "markdown")
INSPECT_FORMATS = ("text", "json")
DIAGRAM_SUFFIXES = (".svg", ".png", ".mmd", ".dot")

Spec = Annotated[Path, typer.Argument(metavar="SPEC", help="A spec file.")]
Depth = Annotated[
    int | None,
    typer.Option(
        "--depth",
        metavar="N",
        min=1,
        help="Show N levels of blocks and repeats. Default: as many as fit a page.",
    ),
]


def _network(spec: Path, overrides: dict[str, Any], warn: bool = True) -> "Network":
    from fcgen.api import refuse_unknown
    from fcgen.compiler.pipeline import compile_spec

    compilation = compile_spec(spec, overrides)
    network = compilation.require()
    refuse_unknown(compilation.unused_overrides)
    if warn:
        show_diagnostics(compilation.diagnostics)
    return network


def summary(
    spec: Spec,
    assignments: Assignments = None,
    depth: Depth = None,
    format: Annotated[str, format_option(SUMMARY_FORMATS)] = "text",
) -> None:
    """List the layers with their shapes, parameters and multiply-adds."""
    from shutil import get_terminal_size

    from fcgen.views.summary import as_json, as_markdown, as_text

    network = _network(spec, parse_assignments(assignments))
    if format == "text":
        sys.stdout.write(as_text(network, depth, get_terminal_size().columns))
    else:
        sys.stdout.write((as_json if format == "json" else as_markdown)(network, depth))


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
    depth: Depth = None,
) -> None:
    """Draw the network, with the shape on every arrow."""
    from fcgen.project.files import write_atomically
    from fcgen.views import diagram as drawing

    suffix = out.suffix.lower() if out else ".mmd"
    if suffix not in DIAGRAM_SUFFIXES:
        raise UsageError(
            f"cannot tell what to write to {out}",
            f"end its name in one of {', '.join(DIAGRAM_SUFFIXES)}",
        )
    graph = drawing.graph_of(_network(spec, parse_assignments(assignments)), depth)
    if out and suffix == ".dot":
        write_atomically(out, drawing.as_dot(graph))
    elif out and suffix != ".mmd":
        write_atomically(out, drawing.as_picture(graph, suffix[1:]))
    elif out:
        write_atomically(out, drawing.as_mermaid(graph))
    else:
        sys.stdout.write(drawing.as_mermaid(graph))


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
            help="A .safetensors or .pt state dict. Default: fresh weights.",
        ),
    ] = None,
    seed: Annotated[
        int,
        typer.Option(
            "--seed", metavar="N", min=0, max=2**32 - 1, help="For fresh weights."
        ),
    ] = 0,
    assignments: Assignments = None,
    full: Annotated[
        bool, typer.Option("--full", help="Print large tensors in full too.")
    ] = False,
    format: Annotated[str, format_option(INSPECT_FORMATS)] = "text",
) -> None:
    """Run one sample, and show each layer's parameters and values."""
    overrides = parse_assignments(assignments)
    network = _network(spec, overrides)

    from fcgen.views import inspection

    sample = inspection.read_sample(inputs, network)
    if sizes := inspection.free_sizes(sample, network):
        network = _network(spec, overrides | sizes, warn=False)
    trace = inspection.run_sample(network, sample, weights, seed)
    write = inspection.write_json if format == "json" else inspection.write_text
    write(trace, sys.stdout, full)
