"""Which axis holds what. Shapes alone cannot tell, so axes are followed step by step."""

from enum import Enum, auto
from typing import NamedTuple

from fcgen.compiler.analysis.dataflow import Dataflow, Operation
from fcgen.compiler.catalog.families import MOVING_AXES, RESHAPES, Family
from fcgen.compiler.catalog.functions.einsum import Subscripts, subscripts
from fcgen.compiler.catalog.tensors import Shape, TensorType
from fcgen.compiler.resolve.network import Network
from fcgen.compiler.symbolic import Size
from fcgen.compiler.symbolic.nodes import Slice

# For each axis of a result, the axis of an input that it continues. None for a new one.
Origins = list[int | None]

_FEATURES_LAST = (
    Family.LINEAR,
    Family.BILINEAR,
    Family.EMBEDDING,
    Family.RECURRENT,
    Family.ATTENTION,
)
_WITH_DIM = (Family.REDUCTION, Family.ALONG_AXIS, Family.SPLIT)


def working_axes(operation: Operation) -> list[int]:
    """The axes that a softmax, a reduction or the like works along, counted from 0."""
    rank = max(operation.inputs[0].rank, operation.rank)  # `stack` names a new axis.
    if dims := operation.integers("dim") or operation.integers("dims"):
        return [dim % rank for dim in dims]
    # A softmax without a `dim` runs over an image's channels.
    return [1] if operation.family is Family.SOFTMAX else list(range(rank))


def feature_axis(operation: Operation) -> int | None:
    """The axis along which a layer with weights lays out the features that it makes."""
    if operation.family is Family.CONVOLUTION:
        return 1
    makes_features = operation.is_layer and operation.family in _FEATURES_LAST
    return operation.rank - 1 if makes_features else None


def origins(operation: Operation, number: int = 0) -> Origins:
    """Where the result's axes lie in one of the inputs. Their sizes may have changed."""
    given, family = operation.inputs[number].type.shape, operation.family
    shape, rank = operation.type.shape, operation.rank
    is_main = number == 0 or family is Family.BILINEAR
    if family in _FEATURES_LAST and is_main:
        return [*range(rank - 1), None]
    if family is Family.CONVOLUTION:
        return [0, None, *range(2, rank)]
    if family is Family.INDEX and is_main:
        return _indexed(operation)
    if family in _FEATURES_LAST or family in (Family.INDEX, Family.OTHER):
        return [None] * rank
    if family is Family.PERMUTE:
        return _permuted(operation)
    if family in RESHAPES:
        places = _places(given)
        kept = {new: places.get(place) for place, new in _places(shape).items()}
        return [kept.get(axis) for axis in range(rank)]
    if family is Family.MATRIX_PRODUCT:
        return _multiplied(operation, number)
    if family is Family.EINSUM:
        labels = _subscripts(operation)
        own = labels.operands[number]
        return [own.index(each) if each in own else None for each in labels.result]
    if family in _WITH_DIM and rank < len(given):
        gone = working_axes(operation)
        return [axis for axis in range(len(given)) if axis not in gone]
    if family in _WITH_DIM and "tensors" in operation.arguments and rank > len(given):
        (new,) = working_axes(operation)
        return [*range(new), None, *range(new, len(given))]
    return _broadcast(given, shape)


def destination(operation: Operation, axis: int, number: int = 0) -> int | None:
    """Where an axis of one of the inputs lies in the result."""
    found = origins(operation, number)
    return found.index(axis) if axis in found else None


def _broadcast(given: Shape, shape: Shape) -> Origins:
    added = len(shape) - len(given)
    return [
        None if axis < 0 or (given[axis] == 1 and size != 1) else axis
        for axis, size in enumerate(shape, start=-added)
    ]


def _permuted(operation: Operation) -> Origins:
    if "dims" in operation.arguments:
        return [*working_axes(operation)]
    order: Origins = [*range(operation.rank)]
    a, b = operation.integers("dim0") + operation.integers("dim1")
    order[a], order[b] = order[b], order[a]
    return order


def _places(shape: Shape) -> dict[tuple[Size, Size], int]:
    """Each axis by its size and stride. A reshape keeps an axis if it keeps both."""
    places = {}
    stride: Size = 1
    for axis in reversed(range(len(shape))):
        places[shape[axis], stride] = axis
        if axis:
            stride *= shape[axis]
    return places


def _indexed(operation: Operation) -> Origins:
    values, rank = operation.items("at"), operation.inputs[0].rank
    if not values or any(type(each) is tuple for each in values):
        return [None] * operation.rank  # Lists and tensors pick in any order.
    spanned = rank - sum(each is not None and each is not ... for each in values)
    found: Origins = []
    axis = 0
    for value in values:
        if value is None:
            found.append(None)
            continue
        count = spanned if value is ... else 1
        if value is ... or isinstance(value, Slice):
            found += range(axis, axis + count)
        axis += count
    return [*found, *range(axis, rank)]


def _multiplied(operation: Operation, number: int) -> Origins:
    given, shape = operation.inputs[number].type.shape, operation.type.shape
    if any(each.rank < 2 for each in operation.inputs):
        return [None] * len(shape)
    matrix = [len(given) - 2, None] if number == 0 else [None, len(given) - 1]
    return [*_broadcast(given[:-2], shape[:-2]), *matrix]


def _subscripts(einsum: Operation) -> Subscripts:
    ranks = [each.rank for each in einsum.inputs]
    return subscripts(str(einsum.arguments["equation"]), ranks)


def contracted_axes(product: Operation, first: int, second: int) -> dict[int, int]:
    """The axes of one factor that are summed over, each with its partner in another."""
    if product.family is Family.EINSUM:
        labels = _subscripts(product)
        own, other = labels.operands[first], labels.operands[second]
        return {
            axis: other.index(label)
            for axis, label in enumerate(own)
            if label in other and label not in labels.result
        }
    left, right = product.inputs
    axes = left.rank - 1, max(right.rank - 2, 0)
    return {axes[first]: axes[second]}


def feature_axes(flow: Dataflow) -> dict[Operation, int]:
    """Where the features of the last layer with weights lie, or else a softmax's choices."""
    known: dict[Operation, int] = {}
    for each in flow.operations:
        if (made := feature_axis(each)) is not None:
            known[each] = made
            continue
        read = ((n, known[x]) for n, x in enumerate(each.inputs) if x in known)
        axes = {destination(each, axis, number) for number, axis in read}
        found = [axis for axis in axes if axis is not None]
        if not found and each.family is Family.SOFTMAX:
            found = working_axes(each)
        if len(found) == 1:
            known[each] = found[0]
    return known


def class_axis(network: Network) -> int | None:
    """The axis of the first output that holds the classes' scores. None in doubt."""
    if len(network.outputs[0].type.shape) == 2:
        return 1
    flow = Dataflow(network, training=True)
    return feature_axes(flow).get(flow.outputs[0]) or None  # Axis 0 is the batch.


def takes_channels_first(network: Network) -> bool:
    """Whether the network takes axis 1 of its first input for channels."""
    flow = Dataflow(network, training=True)
    axes = {flow.inputs[0]: 1}
    for each in flow.operations:
        if each.inputs and each.inputs[0] in axes:
            before = axes[each.inputs[0]]
            if each.family is Family.CONVOLUTION:
                return before == 1
            after = destination(each, before)
            if each.family is Family.PERMUTE and after != 1:
                return False
            if after is not None:
                axes[each] = after
    return flow.inputs[0].rank > 3


class Order(Enum):
    CHANNELS_FIRST = auto()
    FEATURES_LAST = auto()
    COLOURS_LAST = auto()  # an input picture, as image libraries lay it out


class Layout(NamedTuple):
    order: Order
    made_by: Operation  # the layer or the input that made it so


def layouts(flow: Dataflow) -> dict[Operation, Layout]:
    """The layout of each result of three or more axes that the author has not rearranged."""
    known = {}
    for each in flow.inputs:
        if order := _picture_order(each.type):
            known[each] = Layout(order, each)
    for each in flow.operations:
        if each.rank > 2:
            read = (x for x in each.inputs if x in known and x.rank == each.rank)
            before = next(map(known.get, read), None)
            if layout := _layout_after(each, before):
                known[each] = layout
    return known


def _picture_order(input: TensorType) -> Order | None:
    if len(input.shape) < 4 or not input.is_float:
        return None
    first, second, *_, last = sizes = input.shape[1:]
    if first in (1, 2, 3, 4):
        return Order.CHANNELS_FIRST
    if len(sizes) == 3 and last in (1, 3) and first == second:
        return Order.COLOURS_LAST
    return Order.CHANNELS_FIRST if sizes[-2] == last else None


def _layout_after(operation: Operation, before: Layout | None) -> Layout | None:
    family, order = operation.family, before.order if before else None
    # A convolution over tokens, or a linear along time, mixes the other axis on purpose.
    if family is Family.CONVOLUTION:
        is_clear = order is not Order.FEATURES_LAST
        return Layout(Order.CHANNELS_FIRST, operation) if is_clear else None
    if feature_axis(operation) is not None:
        is_clear = family is not Family.LINEAR or order in (None, Order.FEATURES_LAST)
        return Layout(Order.FEATURES_LAST, operation) if is_clear else None
    if family is Family.INDEX:
        return before if origins(operation) == [*range(operation.rank)] else None
    is_unknown = family in MOVING_AXES or family in (*_FEATURES_LAST, Family.OTHER)
    return None if is_unknown else before
