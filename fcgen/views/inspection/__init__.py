"""`fcgen inspect`: one sample's way through the generated module, layer by layer."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from fcgen.compiler.pipeline import compile_spec
from fcgen.compiler.resolve.network import Network
from fcgen.compiler.resolve.presence import without_inputs
from fcgen.compiler.symbolic import Value
from fcgen.views.inspection.printing import write_json, write_text
from fcgen.views.inspection.samples import free_sizes, read_sample
from fcgen.views.inspection.tracing import Trace, read_parameters, run_sample

__all__ = ["Trace", "inspect", "run_sample", "write_json", "write_text"]


def inspect(
    spec: Path,
    overrides: Mapping[str, Value],
    network: Network,
    inputs: Sequence[str],
    weights: Path | None,
    seed: int,
) -> Trace:
    """The sample gives the network's free sizes their values, which must suit it."""
    if not inputs:
        return read_parameters(network, weights, seed)
    given = read_sample(inputs, network)
    sample = list(given.values())

    def as_called(whole: Network) -> Network:
        return without_inputs(whole, [x for x in whole.inputs if x.label not in given])

    if sizes := free_sizes(sample, as_called(network)):
        network = compile_spec(spec, {**overrides, **sizes}).require()
    return run_sample(as_called(network), sample, weights, seed)
