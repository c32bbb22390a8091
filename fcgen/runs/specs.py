"""Reading a spec for `train`, which takes only some networks."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from fcgen.compiler.diagnostics import Diagnostic
from fcgen.compiler.pipeline import compile_bytes, read_file
from fcgen.compiler.resolve.network import Network
from fcgen.compiler.symbolic import BATCH, Value
from fcgen.errors import Refusal
from fcgen.text import counted


@dataclass(frozen=True)
class TrainableSpec:
    """A spec that `train` can take, before it has met the data."""

    path: Path
    content: bytes
    network: Network
    assignments: Mapping[str, Value]  # those of --set that it has a use for
    train: dict[str, object]
    warnings: list[Diagnostic]

    def network_with(self, sizes: Mapping[str, int]) -> Network:
        """The network, once the data has set some params and free sizes."""
        if sizes.items() <= self.network.params.items():
            return self.network
        values = {**self.assignments, **sizes}
        return compile_bytes(self.content, str(self.path), values).require()


def read_trainable(
    path: Path, assignments: Mapping[str, Value], recipe: Mapping[str, int]
) -> TrainableSpec:
    """`recipe` replaces keys of the spec's `train` section."""
    content = read_file(path)
    compilation = compile_bytes(content, str(path), assignments)
    network = compilation.require()
    _check_trainable(path, network)
    unused = compilation.unused_overrides
    used = {name: value for name, value in assignments.items() if name not in unused}
    train = {**(network.train or {}), **recipe}
    return TrainableSpec(path, content, network, used, train, compilation.diagnostics)


def _check_trainable(path: Path, network: Network) -> None:
    inputs, outputs = len(network.inputs), len(network.outputs)
    if (inputs, outputs) != (1, 1):
        raise Refusal(
            f"{path} has {counted(inputs, 'input')} and {counted(outputs, 'output')}; "
            "fcgen train takes one of each",
            "train it from Python with fcgen.fit",
        )
    output = network.outputs[0].type
    if output.shape[:1] != (BATCH,) or not output.is_float:
        raise Refusal(
            f"{path} gives {output.dtype} of shape {output}; fcgen train needs floats "
            "with the batch first",
            "train it from Python with fcgen.fit",
        )
