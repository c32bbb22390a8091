"""`fcgen export SPEC`: a network and its weights as an ONNX file."""

from collections.abc import Mapping
from itertools import islice
from pathlib import Path

from fcgen.compiler.emit import render
from fcgen.compiler.pipeline import compile_spec
from fcgen.compiler.resolve.network import Network, Result
from fcgen.compiler.symbolic import Value, show
from fcgen.errors import Refusal
from fcgen.project.files import write_atomically
from fcgen.runtime.equivalence import Recorded, record_outputs
from fcgen.runtime.loading import construct
from fcgen.runtime.onnx_graph import (
    Graph,
    Port,
    check_agreement,
    check_destination,
    run_graph,
)
from fcgen.runtime.sizes import sized_networks
from fcgen.runtime.weights import load_weights


def export_spec(
    spec: Path,
    overrides: Mapping[str, Value],
    network: Network,
    weights: Path,
    out: Path,
) -> Graph:
    """The file is traced at one batch and size, and must also hold at others."""
    check_destination(out)
    model = construct(render(network, spec.name), network.name, network.params).eval()
    load_weights(model, network, weights)
    trials = sized_networks(
        network, lambda sizes: compile_spec(spec, {**overrides, **sizes})
    )
    traced, *other = islice(trials, 2)
    recorded = record_outputs(model, traced)
    elsewhere = record_outputs(model, other[0] if other else traced, batch=1)

    graph = Graph()
    values = [graph.input(_port(each.label, each)) for each in network.inputs]
    dynamic_axes = [
        [axis for axis, size in enumerate(port.shape) if isinstance(size, str)]
        for port in graph.inputs
    ]
    results = graph.call(model, values, recorded[0][0], dynamic_axes)
    names = _output_names(network)
    for name, each, result in zip(names, network.outputs, results, strict=True):
        graph.output(_port(name, each), result)
    content = graph.to_bytes(network.name, {})
    _check(graph, content, recorded)
    try:
        _check(graph, content, elsewhere)
    except Refusal as refusal:
        if not network.free_sizes:
            raise
        flags = " ".join(f"--set {name}=N" for name in network.free_sizes)
        help = f"the export holds only at the size that it was traced with; add {flags}"
        raise Refusal(refusal.message, help) from None
    write_atomically(out, content)
    return graph


def _output_names(network: Network) -> list[str]:
    """State often leaves under the name that it came by, which ONNX does not allow."""
    taken = {each.label for each in network.inputs}
    fields = [
        f"{each}.out" if each in taken else each for each in network.output_fields
    ]
    return fields or [each.label for each in network.outputs]


def _port(name: str, result: Result) -> Port:
    shape = [n if isinstance(n, int) else show(n) for n in result.type.shape]
    return Port(name, result.type.dtype, shape)


def _check(graph: Graph, content: bytes, recorded: Recorded) -> None:
    for inputs, outputs in recorded:
        feeds = {p.name: x.numpy() for p, x in zip(graph.inputs, inputs, strict=True)}
        [exported] = run_graph(content, feeds)
        for port, got, own in zip(graph.outputs, exported, outputs, strict=True):
            check_agreement(port.name, got, own.numpy())
