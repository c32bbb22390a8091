from pathlib import Path
from typing import Annotated

import typer

from fcgen.cli.messages import show_diagnostics
from fcgen.cli.options import Assignments, parse_assignments
from fcgen.errors import UsageError
from fcgen.text import printable


def export(
    source: Annotated[Path, typer.Argument(metavar="SPEC", help="A spec file.")],
    out: Annotated[
        Path, typer.Option("-o", "--out", metavar="FILE", help="An .onnx file.")
    ],
    weights: Annotated[
        Path | None,
        typer.Option(
            "--weights", metavar="FILE", help="A spec's .safetensors or .pt state dict."
        ),
    ] = None,
    assignments: Assignments = None,
) -> None:
    """Write an ONNX file, once onnxruntime has given the model's outputs with it."""
    from fcgen.project.checking import check_spec

    overrides = parse_assignments(assignments)
    compilation = check_spec(source, overrides)
    network = compilation.require()
    show_diagnostics(compilation.diagnostics)
    if weights is None:
        raise UsageError(
            f"{source} is a spec, and has no weights",
            "give them with --weights FILE, or export a run folder",
        )
    from fcgen.runtime.export import export_spec

    graph = export_spec(source, overrides, network, weights, out)
    print(printable(f"Wrote {out}, which agrees with the model in onnxruntime."))
    for kind, ports in (("input ", graph.inputs), ("output", graph.outputs)):
        for port in ports:
            print(printable(f"  {kind}  {port}"))
