from pathlib import Path
from typing import Annotated

from fcgen.cli.messages import network_of
from fcgen.cli.options import Assignments, Variant, argument, option, parse_overrides
from fcgen.errors import UsageError
from fcgen.text import printable

_MOST_PORTS = 40


def export(
    source: Annotated[
        Path, argument("RUN|SPEC", "A folder that train wrote, or a spec.")
    ],
    out: Annotated[Path, option("-o --out FILE", "An .onnx file.")],
    weights: Annotated[
        Path | None,
        option("--weights FILE", "A spec's .safetensors or .pt state dict."),
    ] = None,
    assignments: Assignments = None,
    variant: Variant = None,
) -> None:
    """Write an ONNX file, checked against the model in onnxruntime."""
    import onnx  # noqa: F401  Before torch, so that the extra that is named brings both.

    if source.is_dir():
        if weights or assignments or variant:
            raise UsageError(
                f"{source} is a run, which has its own weights and params",
                "for the network alone, give its spec in place of the folder",
            )
        from fcgen.runs.exporting import export_run

        graph = export_run(source, out)
    else:
        from fcgen.project.checking import check_spec

        overrides = parse_overrides(assignments, variant)
        network = network_of(check_spec(source, overrides))
        if weights is None:
            raise UsageError(
                f"{source} is a spec, and has no weights",
                "give them with --weights FILE, or export a run folder",
            )
        from fcgen.runtime.export import export_spec

        graph = export_spec(source, overrides, network, weights, out)

    print(printable(f"Wrote {out}, which agrees with the model in onnxruntime."))
    for kind, ports in (("input ", graph.inputs), ("output", graph.outputs)):
        for port in ports[:_MOST_PORTS]:
            print(printable(f"  {kind}  {port}"))
        if len(ports) > _MOST_PORTS:
            print(f"  and {len(ports) - _MOST_PORTS:,} more")
    print(printable(f"Next, in Python: onnxruntime.InferenceSession({str(out)!r})"))
