"""Functions that rearrange, repeat or join the elements of tensors."""

from functools import partial

from fcgen.compiler.catalog.families import Family
from fcgen.compiler.catalog.functions.broadcasting import same_shape, stretch_to, widest
from fcgen.compiler.catalog.functions.function import Call, Function, along_axis, view
from fcgen.compiler.catalog.functions.operands import Scalar, replaced
from fcgen.compiler.catalog.functions.sizes import has_batch
from fcgen.compiler.catalog.site import Requirement
from fcgen.compiler.catalog.tensors import Shape, TensorType
from fcgen.compiler.symbolic import (
    BATCH,
    Condition,
    Expr,
    Size,
    product,
    show,
    show_shape,
)


def _with_shape(call: Call, shape: Shape) -> TensorType:
    return call.x.type._replace(shape=shape)


def _is_inferred(call: Call, size: Scalar) -> bool:
    """Whether the size is a -1, which PyTorch works out. Any other is checked."""
    if size.value == -1 and size.is_literal:
        return True
    call.require(
        call.sizes.at_least(size.size, 1),
        lambda: f"cannot make a dimension of size {show(size.value)}",
        "give a size of at least 1; a -1 must be written out, and not come from a param",
        code="bad-argument",
    )
    return False


def _filled(call: Call, sizes: tuple[Scalar, ...], total: Size) -> Shape:
    """The sizes, which must multiply to the total, with any -1 worked out."""
    shape = tuple(each.size for each in sizes)
    inferred = [axis for axis, each in enumerate(sizes) if _is_inferred(call, each)]
    if len(inferred) > 1:
        raise call.problem("bad-argument", "has more than one -1", "give the others")
    known = product(size for axis, size in enumerate(shape) if axis not in inferred)
    fits, rest = (
        call.sizes.divides(known, total)
        if inferred
        else (call.sizes.same(total, known), 1)
    )
    call.require(
        fits,
        lambda: (
            f"cannot make {show_shape(shape)} out of {show(total)} values of {call.x}"
        ),
        "the sizes must multiply to the same number, for any size of batch; "
        "one of them may be -1",
        # With a -1 for the batch, PyTorch only needs the whole batch to divide.
        silent="each sample must fill whole rows" if has_batch(rest) else "",
    )
    if has_batch(rest):
        _assume_one_row(call, rest, call.sizes.same(total, known * BATCH))
    return replaced(shape, inferred[0], rest) if inferred else shape


def _assume_one_row(call: Call, rows: Size, is_one_a_sample: Condition) -> None:
    """A -1 is most likely the batch, unless it joins the first of several axes."""
    leading = (product(call.x.shape[:rank]) for rank in range(call.x.rank))
    if isinstance(is_one_a_sample, Expr) and rows not in leading:
        message = "the -1 must stand for the batch"
        call.site.assumptions.append(Requirement(is_one_a_sample, message))


def _regrouped(call: Call, shape: Shape) -> TensorType:
    """The input in a new shape. Samples mix if the sizes before the batch change."""

    def ahead_of_batch(sizes: Shape) -> Size:
        first = next((i for i, size in enumerate(sizes) if has_batch(size)), 0)
        return product(sizes[:first])

    if ahead_of_batch(call.x.shape) != ahead_of_batch(shape):
        call.mixes(f"scrambles the samples of {call.x} into {show_shape(shape)}")
    return _with_shape(call, shape)


def _reshape(call: Call) -> TensorType:
    return _regrouped(call, _filled(call, call["shape"], product(call.x.shape)))


def flattened(call: Call, start_dim: int, end_dim: int) -> TensorType:
    """The rule of the flatten function and layer."""
    first, last = call.axis(start_dim), call.axis(end_dim)
    if first > last:
        raise call.problem("bad-argument", "has start_dim after end_dim", "swap them")
    shape = call.x.shape
    merged = product(shape[first : last + 1])
    return _regrouped(call, (*shape[:first], merged, *shape[last + 1 :]))


def _flatten(call: Call) -> TensorType:
    return flattened(call, call["start_dim"], call["end_dim"])


def unflattened(call: Call, dim: int, sizes: tuple[Scalar, ...]) -> TensorType:
    """The rule of the unflatten function and layer."""
    axis = call.axis(dim)
    if not sizes:
        raise call.problem("bad-argument", "got no sizes", "give at least one")
    parts = _filled(call, sizes, call.x.shape[axis])
    return _regrouped(call, replaced(call.x.shape, axis, *parts))


def _unflatten(call: Call) -> TensorType:
    return unflattened(call, call["dim"], call["sizes"])


def _transpose(call: Call) -> TensorType:
    a, b = call.axis(call["dim0"]), call.axis(call["dim1"])
    shape = list(call.x.shape)
    shape[a], shape[b] = shape[b], shape[a]
    return _with_shape(call, tuple(shape))


def _permute(call: Call) -> TensorType:
    if len(call["dims"]) != call.x.rank:
        raise call.problem(
            "rank-mismatch",
            f"lists {len(call['dims'])} dimensions for {call.x}",
            f"list each of 0 to {call.x.rank - 1} once; the batch is dimension 0",
        )
    return _with_shape(call, tuple(call.x.shape[i] for i in call.axes(call["dims"])))


def _squeeze(call: Call) -> TensorType:
    axes = call.axes(call["dim"])
    for axis in axes:
        call.require(
            call.sizes.same(call.x.shape[axis], 1),
            lambda: f"needs a size of 1 at {show(call.codes['dim'])} in {call.x}",
            "pick a dimension of size 1, or reduce this one first",
            silent="a dimension that is squeezed must have size 1",
        )
    kept = (size for axis, size in enumerate(call.x.shape) if axis not in axes)
    return _with_shape(call, tuple(kept))


def _unsqueeze(call: Call) -> TensorType:
    axis, shape = call.axis(call["dim"], extra=1), call.x.shape
    return _with_shape(call, (*shape[:axis], 1, *shape[axis:]))


def _lined_up(call: Call, sizes: tuple[Scalar, ...]) -> list[tuple[Size, Scalar]]:
    if len(sizes) < call.x.rank:
        raise call.problem(
            "rank-mismatch",
            f"got {len(sizes)} sizes for {call.x}",
            "give one for each dimension, the batch included",
        )
    shape = (1,) * (len(sizes) - call.x.rank) + call.x.shape
    return list(zip(shape, sizes, strict=True))


def _expand(call: Call) -> TensorType:
    pairs = _lined_up(call, call["size"])
    if any(new.size == -1 for _, new in pairs[: len(pairs) - call.x.rank]):
        message = "has -1 for a dimension that it adds"
        raise call.problem("bad-argument", message, "give that size")
    shape = tuple(old if _is_inferred(call, new) else new.size for old, new in pairs)
    for size in shape:
        call.need_items(size)
    stretch_to(call, call.x, shape)
    return _with_shape(call, shape)


def _expand_as(call: Call) -> TensorType:
    stretch_to(call, call.x, call["other"].shape)
    return _with_shape(call, call["other"].shape)


def _repeat(call: Call) -> TensorType:
    pairs = _lined_up(call, call["repeats"])
    for size, times in pairs:
        call.need_items(times.size)
        if times.size != 1:
            call.works_along(size)
    return _with_shape(call, tuple(size * times.size for size, times in pairs))


def _repeat_interleave(call: Call) -> TensorType:
    axis, times = call.axis(call["dim"]), call["repeats"]
    call.need_items(times)
    if call.x.shape[axis] != 1:
        call.works_along(times)
    return _with_shape(call, replaced(call.x.shape, axis, call.x.shape[axis] * times))


def _flip(call: Call) -> TensorType:
    call.works_along(*(call.x.shape[axis] for axis in call.axes(call["dims"])))
    if type(call.codes["dims"]) is int:
        call.codes["dims"] = call["dims"]
    return call.x.type


def _roll(call: Call) -> TensorType:
    shifts = call["shifts"] if type(call["shifts"]) is tuple else (call["shifts"],)
    if len(shifts) != len(call["dims"]):
        message = f"got {len(shifts)} shifts for {len(call['dims'])} dimensions"
        raise call.problem("bad-argument", message, "give one shift for each")
    call.works_along(*shifts, *(call.x.shape[i] for i in call.axes(call["dims"])))
    return call.x.type


def _triangle(call: Call) -> TensorType:
    call.need_rank(call.x, 2)
    call.works_along(*call.x.shape[-2:], call["diagonal"])
    return TensorType(call.x.shape, call.x.dtype)


def _cat(call: Call) -> TensorType:
    axis = call.axis(call["dim"])
    shape = same_shape(call, apart_from=axis)
    sizes = [each.shape[axis] for each in call.tensors]
    if len(sizes) > 1:
        call.works_along(*sizes)
    return TensorType(replaced(shape, axis, sum(sizes)), widest(call.tensors))


def _stack(call: Call) -> TensorType:
    axis, shape = call.axis(call["dim"], extra=1), same_shape(call)
    stacked = (*shape[:axis], len(call.tensors), *shape[axis:])
    return TensorType(stacked, widest(call.tensors))


_view = partial(view, module="", family=Family.VIEW)
_reshaping = partial(_view, family=Family.RESHAPE)
_moving = partial(along_axis, output_range="kept")
_UNFLATTEN = "input, dim:dim, sizes:shape"
_INTERLEAVE = "input, repeats:int, dim:dim"

FUNCTIONS = (
    _reshaping("reshape", "input, *shape:shape", _reshape),
    _reshaping("flatten", "input, start_dim:dim=0, end_dim:dim=-1", _flatten),
    view("unflatten", _UNFLATTEN, _unflatten, method=False, family=Family.VIEW),
    _view("transpose", "input, dim0:dim, dim1:dim", _transpose, family=Family.PERMUTE),
    _view("permute", "input, *dims:dims", _permute, family=Family.PERMUTE),
    _view("squeeze", "input, dim:dims", _squeeze),
    _view("unsqueeze", "input, dim:dim", _unsqueeze),
    _view("expand", "input, *size:shape", _expand, family=Family.EXPAND),
    _view("expand_as", "input, other", _expand_as, family=Family.EXPAND),
    Function("repeat", "input, *repeats:shape", _repeat, "", output_range="kept"),
    along_axis("repeat_interleave", _INTERLEAVE, _repeat_interleave, module=""),
    _moving("flip", "input, dims:dims", _flip),
    _moving("roll", "input, shifts:ints, dims:dims", _roll),
    Function("tril", "input, diagonal:int=0", _triangle, family=Family.TRIANGLE),
    Function("triu", "input, diagonal:int=0", _triangle, family=Family.TRIANGLE),
    _moving("cat", "tensors:tensors, dim:dim=0", _cat, method=False),
    _moving("stack", "tensors:tensors, dim:dim=0", _stack, method=False),
)
