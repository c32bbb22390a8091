"""How the shapes and the dtypes of several operands combine."""

from collections.abc import Callable, Sequence

from fcgen.compiler.catalog.functions.function import Call
from fcgen.compiler.catalog.functions.operands import Tensor
from fcgen.compiler.catalog.functions.sizes import has_batch
from fcgen.compiler.catalog.tensors import Shape
from fcgen.compiler.symbolic import (
    Condition,
    Expr,
    Size,
    Value,
    any_of,
    is_free,
    show,
    show_shape,
)
from fcgen.compiler.symbolic.nodes import symbols_in, type_of

_BY_WIDTH = ("bool", "int32", "int64", "float32")
_CATEGORY = {"bool": 0, "int32": 1, "int64": 1, "float32": 2}


def _only_free(size: Size) -> bool:
    return isinstance(size, Expr) and all(map(is_free, symbols_in(size)))


def is_one(call: Call, size: Size) -> Condition:
    """Whether the size is 1. One that differs from call to call is taken not to be."""
    return False if _only_free(size) else call.sizes.same(size, 1)


def broadcast_sizes(call: Call, a: Size, b: Size, what: Callable[[], str]) -> Size:
    if a == b or b == 1:
        return a
    if a == 1:
        return b
    a_is_one, b_is_one = is_one(call, a), is_one(call, b)
    call.require(
        any_of((call.sizes.same(a, b), a_is_one, b_is_one)),
        lambda: f"cannot broadcast {what()}: {show(a)} is not {show(b)}",
        "shapes line up from the right, and two sizes must be equal or one of them 1; "
        "use unsqueeze to line them up",
    )
    if a_is_one is False and b_is_one is False:
        return _simplest(a, b)
    if a_is_one is False or b_is_one is False:
        return a if a_is_one is False else b
    return call.sizes.greater(a, b)


def _simplest(*equal: Size) -> Size:
    """Of sizes that are required to be equal, the one to go on with."""

    def cost(size: Size) -> tuple[bool, bool, int]:
        weight = size.weight if isinstance(size, Expr) else 0
        return not has_batch(size), is_free(size), weight

    return min(equal, key=cost)


def broadcast(call: Call, shapes: Sequence[Shape], tensors: Sequence[Tensor]) -> Shape:
    """The shape that `shapes` broadcast to. `tensors` are only named in messages."""
    rank = max(map(len, shapes), default=0)
    result: Shape = (1,) * rank
    for shape in shapes:
        padded = (1,) * (rank - len(shape)) + shape
        result = tuple(
            broadcast_sizes(call, a, b, lambda: " with ".join(map(str, tensors)))
            for a, b in zip(result, padded, strict=True)
        )
    return result


def common_shape(call: Call) -> Shape:
    return broadcast(call, [each.shape for each in call.tensors], call.tensors)


def stretch_to(call: Call, tensor: Tensor, shape: Shape) -> None:
    """Require that the tensor broadcasts to the shape without enlarging it."""

    def message() -> str:
        return f"cannot stretch {tensor} to {show_shape(shape)}"

    help = "shapes line up from the right, and only a size of 1 can stretch"
    call.require(tensor.rank <= len(shape), message, help)
    for size, wanted in zip(reversed(tensor.shape), reversed(shape), strict=False):
        fits = any_of((call.sizes.same(size, wanted), is_one(call, size)))
        call.require(fits, message, help)


def same_shape(call: Call, apart_from: int | None = None, silent: str = "") -> Shape:
    """The one shape of the tensors, on every axis but `apart_from`. Nothing broadcasts."""
    tensors = call.tensors
    first, shape = tensors[0], tensors[0].shape
    apart = "" if apart_from is None else f" apart from dimension {apart_from}"
    for other in tensors[1:]:

        def message(other: Tensor = other) -> str:
            return f"needs equal shapes{apart}, got {first} and {other}"

        help = "change a layer so that they agree, or pad or interpolate one of them"
        if call.name == "residual":
            help = (
                "make its layers keep the shape (a convolution needs padding for that), "
                "or project the input with a named layer and join the two with add"
            )
        call.require(other.rank == first.rank, message, help)
        merged = []
        for axis, (a, b) in enumerate(zip(shape, other.shape, strict=True)):
            if axis != apart_from:
                call.require(call.sizes.same(a, b), message, help, silent=silent)
            merged.append(a if axis == apart_from else _simplest(a, b))
        shape = tuple(merged)
    return shape


def widest(tensors: Sequence[Tensor]) -> str:
    return max((each.dtype for each in tensors), key=_BY_WIDTH.index)


def promote(call: Call, operands: Sequence[Tensor | Value]) -> str:
    """PyTorch's result dtype: 0-d tensors and numbers count only by their category."""
    tensors = [each for each in operands if isinstance(each, Tensor)]
    numbers = [each for each in operands if not isinstance(each, Tensor)]
    groups = [t for t in tensors if t.rank], [t for t in tensors if not t.rank]
    dtypes = [widest(group) for group in groups if group]
    dtypes += ["float32" if type_of(each) is float else "int64" for each in numbers]
    dtype = max(dtypes, key=_CATEGORY.__getitem__)
    for number in numbers:
        check_fits(call, number, dtype)
    return dtype


def check_fits(call: Call, number: Value, dtype: str) -> None:
    """Fail if a tensor of the dtype cannot hold the number."""
    too_large = dtype == "int32" and type(number) is int and abs(number) >= 2**31
    if too_large or (dtype != "float32" and type_of(number) is float):
        raise call.problem(
            "dtype-mismatch",
            f"cannot put {show(number)} in a tensor of {dtype}",
            f"convert the tensor with {'.long()' if too_large else '.float()'}",
        )


def one_dtype(call: Call) -> str:
    """The dtype of a product's factors, which PyTorch does not promote."""
    dtypes = dict.fromkeys(each.dtype for each in call.tensors)
    refuse_booleans(call)
    if len(dtypes) > 1:
        message = f"needs one dtype, got {' and '.join(dtypes)}"
        raise call.problem("dtype-mismatch", message, "convert them with .float()")
    return call.x.dtype


def refuse_booleans(call: Call) -> None:
    if any(each.dtype == "bool" for each in call.tensors):
        raise call.problem(
            "dtype-mismatch",
            "does not work on booleans",
            "use ~mask for the opposite of a mask, or convert it with .float()",
        )
