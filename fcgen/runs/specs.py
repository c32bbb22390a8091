"""Reading a spec for `train`, which takes only some networks."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from fcgen.compiler.analysis.modes import sample_mixer, uses_batch_statistics
from fcgen.compiler.diagnostics import Diagnostic
from fcgen.compiler.pipeline import VARIANT, compile_bytes, read_file
from fcgen.compiler.read.files import SpecFiles
from fcgen.compiler.resolve.network import Network
from fcgen.compiler.symbolic import BATCH, Value
from fcgen.data.apply.table_inputs import Input
from fcgen.errors import Refusal
from fcgen.runs import folder
from fcgen.text import counted

_PAIRS = (["codes", "floats"], ["flags", "numbers"])


@dataclass(frozen=True)
class TrainableSpec:
    """A spec that `train` can take, before it has met the data."""

    path: Path
    content: bytes
    files: SpecFiles
    network: Network
    assignments: Mapping[str, Value]  # its variant's, and those of --set that it uses
    train: dict[str, object]
    warnings: list[Diagnostic]
    started: bool  # its run exists, and keeps the values that it was allowed then

    @property
    def variant(self) -> str | None:
        return str(self.assignments[VARIANT]) if VARIANT in self.assignments else None

    def copies(self) -> dict[str, bytes]:
        """The spec and then all that it includes, by their paths in a run folder."""
        if not self.files.included:
            return {folder.spec_name(self.path): self.content}
        named = {self.files.spec_name: self.content, **self.files.included}
        return {f"{folder.SOURCES}/{name}": data for name, data in named.items()}

    def network_with(self, sizes: Mapping[str, Value]) -> Network:
        """The network, once the data has set some params and free sizes."""
        if sizes.items() <= self.network.params.items():
            return self.network
        values = {**self.assignments, **sizes}
        compilation = compile_bytes(
            self.content, str(self.path), values, files=self.files, stored=self.started
        )
        return compilation.require()


def read_trainable(
    path: Path,
    assignments: Mapping[str, Value],
    recipe: Mapping[str, int],
    started: bool,
) -> TrainableSpec:
    """`recipe` replaces keys of the spec's `train` section."""
    content, files = read_file(path), SpecFiles(path)
    compilation = compile_bytes(
        content, str(path), assignments, files=files, stored=started
    )
    network = compilation.require()
    _check_trainable(path, network)
    unused = compilation.unused_overrides
    used = {name: value for name, value in assignments.items() if name not in unused}
    used = network.definition.variants.get(str(used.get(VARIANT)), {}) | used
    train = {**(network.train or {}), **recipe}
    return TrainableSpec(
        path, content, files, network, used, train, compilation.diagnostics, started
    )


def table_inputs(network: Network) -> tuple[Input, ...]:
    """What a table gives to each input."""
    names = tuple(each.name for each in network.definition.inputs)
    kinds = tuple("floats" if x.type.is_float else "codes" for x in network.inputs)
    is_named = sorted(names) == ["flags", "numbers"] and "codes" not in kinds
    return cast(tuple[Input, ...], names if is_named else kinds)


def _check_trainable(path: Path, network: Network) -> None:
    inputs, outputs = len(network.inputs), len(network.outputs)
    if outputs != 1 or (inputs != 1 and sorted(table_inputs(network)) not in _PAIRS):
        raise Refusal(
            f"{path} has {counted(inputs, 'input')} and {counted(outputs, 'output')}; "
            "fcgen train takes one output, and one input, or one of floats and one of "
            "category codes, or two that are called numbers and flags",
            "train it from Python with fcgen.fit",
        )
    if network.optional_inputs or network.output_fields:
        raise Refusal(
            f"{path} has optional inputs or named outputs; fcgen train fills every input "
            "from the data, and takes a plain tensor back",
            "remove `optional` and the names, or train it from Python with fcgen.fit",
        )
    output = network.outputs[0].type
    if output.shape[:1] != (BATCH,) or not output.is_float:
        raise Refusal(
            f"{path} gives {output.dtype} of shape {output}; fcgen train needs floats "
            "with the batch first",
            "train it from Python with fcgen.fit",
        )


def mixing_of(network: Network) -> Refusal | None:
    """Why a row's prediction would depend on the rows around it, if it would."""
    if (node := sample_mixer(network)) is None:
        return None
    help = "work along an axis other than the batch, or do so only if training"
    if uses_batch_statistics(node):
        help = "remove track_running_stats: false, or use layer_norm"
    return Refusal(
        f"{node.span.path}:{node.span.line}: {node.title} mixes samples in eval mode, "
        "so a row's prediction depends on the rows around it",
        help,
    )
