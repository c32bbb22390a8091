"""A spec's inputs: what they ask of the data, and the sizes that the data sets."""

from collections.abc import Collection, Sequence

from fcgen.compiler.analysis.axes import takes_channels_first
from fcgen.compiler.resolve.network import Network
from fcgen.compiler.symbolic import Size, Value
from fcgen.compiler.symbolic.nodes import FunctionCall, Symbol
from fcgen.data.apply.stored import Inputs
from fcgen.data.apply.table_inputs import TableInputs, main_input
from fcgen.data.dataset.base import Fitted, Wanted
from fcgen.errors import Refusal
from fcgen.runs.specs import TrainableSpec, table_inputs


def settable(shape: Sequence[Size], taken: Collection[str]) -> list[str | None]:
    """The param or free size that each size is, unless it has its value already."""
    return [
        size.id if isinstance(size, Symbol) and size.id not in taken else None
        for size in shape
    ]


def wanted_by(spec: TrainableSpec) -> Wanted:
    network, takes = spec.network, table_inputs(spec.network)
    main = takes.index(main_input(takes))
    taken = network.inputs[main].type
    names = settable(_written_shape(network, main), spec.assignments)
    is_free = _counts_param(network, main) is not None
    shape = tuple(
        size if isinstance(size, int) and not (name or is_free) else None
        for name, size in zip(names, taken.shape[1:], strict=True)
    )
    channels_first = takes_channels_first(network)
    return Wanted(str(spec.path), shape, taken.dtype, channels_first, takes)


def check_same_inputs(spec: TrainableSpec, earlier: Inputs) -> None:
    """Two inputs must be those of the run that the spec continues, in their order."""
    takes = table_inputs(spec.network)
    given = earlier.takes if isinstance(earlier, TableInputs) else ("x",)
    if takes != given and max(len(takes), len(given)) > 1:
        raise Refusal(
            f"{spec.path} takes {' and '.join(takes)}, but the earlier run took "
            f"{' and '.join(given)}",
            "give the spec the same inputs in that order, or train without --weights",
        )


def input_sizes(spec: TrainableSpec, fitted: Fitted) -> dict[str, Value]:
    """The params and free sizes that the data sets."""
    network, sizes = spec.network, dict[str, Value]()
    for number, shape in enumerate(_shapes(fitted)):
        names = settable(_written_shape(network, number), spec.assignments)
        sizes |= {name: n for name, n in zip(names, shape, strict=False) if name}
        counts = _counts_param(network, number)
        if counts and isinstance(fitted.inputs, TableInputs):
            sizes[counts] = tuple(fitted.inputs.counts)
    return {name: n for name, n in sizes.items() if name not in spec.assignments}


def check_inputs(spec: TrainableSpec, network: Network, fitted: Fitted) -> None:
    for each, shape in zip(network.inputs, _shapes(fitted), strict=True):
        if each.type.shape[1:] != shape:
            help = "for codes, write shape: [len(counts)], where counts is a list param"
            raise Refusal(
                f"{spec.path} takes an input of {each.type}, but a sample has the "
                f"shape {list(shape)}",
                f"give {each.label} that shape" if each.type.is_float else help,
            )


def _written_shape(network: Network, number: int) -> Sequence[Size]:
    return list(network.definition.inputs.values())[number].shape[1:]


def _shapes(fitted: Fitted) -> list[tuple[int, ...]]:
    """Of one sample, for each input."""
    inputs = fitted.inputs
    if not isinstance(inputs, TableInputs) or len(inputs.takes) == 1:
        return [fitted.shape]
    main = main_input(inputs.takes)
    return [
        fitted.shape if each == main else (inputs.width_of(each),)
        for each in inputs.takes
    ]


def _counts_param(network: Network, number: int) -> str | None:
    """The list param whose length is the size of this input of codes."""
    if table_inputs(network)[number] == "codes":
        match _written_shape(network, number):
            case [FunctionCall("len", (Symbol(name),))]:
                return name
    return None
