"""Indexing and slicing, and the functions that take parts of a tensor."""

from collections.abc import Sequence
from functools import partial
from typing import cast

from fcgen.compiler.catalog.families import Family
from fcgen.compiler.catalog.functions.applying import checked
from fcgen.compiler.catalog.functions.arguments import refuse_training
from fcgen.compiler.catalog.functions.broadcasting import broadcast
from fcgen.compiler.catalog.functions.function import Call, along_axis, view
from fcgen.compiler.catalog.functions.operands import (
    Application,
    Operand,
    Pieces,
    Scalar,
    Tensor,
    replaced,
    spliced,
)
from fcgen.compiler.catalog.functions.sizes import has_batch
from fcgen.compiler.catalog.site import Site
from fcgen.compiler.catalog.tensors import Shape, TensorType
from fcgen.compiler.symbolic import BATCH, Size, all_of, show
from fcgen.compiler.symbolic.functions import apply
from fcgen.compiler.symbolic.nodes import (
    Binary,
    FunctionCall,
    Index,
    ListDisplay,
    Negate,
    Slice,
    Starred,
    Value,
    type_of,
)
from fcgen.compiler.symbolic.nodes import call as call_code
from fcgen.compiler.symbolic.types import is_list, item_type


def numbers_samples(operand: Operand) -> bool:
    """Whether this is `arange(batch)`, with which each sample picks its own row."""
    match operand:
        case Tensor(code=FunctionCall("torch.arange")):
            return operand.shape == (BATCH,)
    return False


def _starts_with_minus(written: Value) -> bool:
    while isinstance(written, Binary) and written.operator in ("+", "-", "*", "//"):
        written = written.left
    return isinstance(written, Negate) or (type(written) is int and written < 0)


def _counts_back(call: Call, end: Scalar) -> bool:
    """Whether a slice's end counts from the back. Its sign is as written, whatever the
    params are, so that the size in the generated code needs no case for each sign."""
    if end.is_literal and type(end.value) is int:
        return end.value < 0
    back = _starts_with_minus(end.written)
    call.require(
        call.sizes.at_least(-end.size, 1) if back else call.sizes.at_least(end.size, 0),
        lambda: (
            f"counts from the {'back' if back else 'front'} at {show(end.written)}, "
            f"but that is {show(end.value)}"
        ),
        "an end that counts from the back starts with a minus sign, and is never -0; "
        "x.shape[i] - n is safe for any n",
        code="bad-argument",
        silent=f"{show(end.written)} must be {'negative' if back else 'at least 0'} in a slice",
    )
    return back


def _slice_length(call: Call, size: Size, at: Scalar) -> Size:
    start, stop, step = at.parts
    for end in at.parts:
        if end.value is not None and type_of(end.value) is not int:
            message = f"needs integers in a slice, got {end}"
            raise call.problem("bad-argument", message, "use // to divide integers")
    # A slice is clipped, so it runs from the latest of `begins` to the earliest of `ends`.
    begins: list[Size] = [0]
    ends = [size]
    if start.value is not None:
        begins = [0, size + start.size] if _counts_back(call, start) else [start.size]
    if stop.value is not None:
        ends = [size + stop.size] if _counts_back(call, stop) else [size, stop.size]
    span = call.sizes.least(end - begin for end in ends for begin in begins)
    stride = 1 if step.value is None else step.size
    call.require(
        call.sizes.at_least(stride, 1),
        lambda: f"has a step of {show(stride)}",
        "give a step of at least 1; flip(x, dim) reverses",
        code="bad-argument",
    )
    if span != size:
        call.need_items(span)
    if span != size or stride != 1:
        call.works_along(size, span, stride, *begins)
    length: Size = (span + stride - 1) // stride
    return length


def _check_inside(call: Call, size: Size, lowest: Size, highest: Size) -> None:
    sizes = call.sizes
    call.require(
        all_of((sizes.at_least(size, highest + 1), sizes.at_least(size, -lowest))),
        lambda: (
            f"at {show(highest)} is outside a dimension of {show(size)} in {call.x}"
        ),
        "count from 0, or from -1 at the back; the first index is for the batch",
    )


def _index_shape(call: Call, size: Size, at: Operand) -> Shape | None:
    """The shape of a list or a tensor of places, or None for a single place."""
    if isinstance(at, Tensor):
        if at.dtype not in ("int64", "int32") or not at.rank:
            raise call.problem(
                "dtype-mismatch",
                f"needs integers with at least one dimension, got {at.dtype} {at}",
                "use where or masked_fill with a mask: the result's size must not "
                "depend on the data",
            )
        if at.type.below is not None:
            _check_inside(call, size, 0, at.type.below - 1)
        if has_batch(size) != numbers_samples(at) or has_batch(size) and size != BATCH:
            call.mixes(f"picks by place in the batch, in {call.x}")
        return at.shape
    type_ = type_of(at.value) if isinstance(at, Scalar) else object
    if not isinstance(at, Scalar) or int not in (type_, item_type(type_)):
        help = "use integers, slices, None, ..., or a list or a tensor of integers"
        raise call.problem("bad-argument", f"cannot take {at}", help)
    if type_ is int:
        _check_inside(call, size, at.size, at.size)
        call.works_along(size, at.size)
        return None
    for place in at.value if isinstance(at.value, tuple) else ():
        _check_inside(call, size, cast(Size, place), cast(Size, place))
    call.works_along(size, at.value)
    call.need_items(count := cast(Size, apply("len", at.value)))
    return (count,)


def _is_constant(at: Operand, constant: Value) -> bool:
    return isinstance(at, Scalar) and at.value is constant


def _index_code(at: Operand) -> Value:
    """Its code, with a list as a Python list: a tuple would index several axes."""
    if not (isinstance(at, Scalar) and is_list(type_of(at.value))):
        return at.code
    match spliced(at.code):
        case (Starred(),):
            return call_code("list", at.code)
        case items:
            return ListDisplay(items)


def index(site: Site, x: Tensor, items: Sequence[Operand]) -> Tensor:
    tensors = [each for each in items if isinstance(each, Tensor)]
    call = Call("indexing", site, (x, *tensors))
    dots = sum(_is_constant(each, ...) for each in items)
    taken = len(items) - dots - sum(_is_constant(each, None) for each in items)
    if dots > 1 or not items:
        message = "needs an index, and takes at most one ..."
        raise call.problem("bad-argument", message, "write : for a whole dimension")
    if taken > x.rank:
        message = f"has {taken} indices for {x}"
        raise call.problem("rank-mismatch", message, f"give at most {x.rank}")
    waiting, shape = list(x.shape), list[Size]()
    picks: list[tuple[int, Shape]] = []  # each one's axis in `shape`, and its shape
    for at in items:
        if isinstance(at, Scalar):
            refuse_training(at.value)
        if _is_constant(at, None):
            shape.append(1)
        elif _is_constant(at, ...):
            shape += [waiting.pop(0) for _ in range(x.rank - taken)]
        elif isinstance(at, Scalar) and isinstance(at.value, Slice):
            shape.append(_slice_length(call, waiting.pop(0), at))
        elif (picked := _index_shape(call, waiting.pop(0), at)) is not None:
            picks.append((len(shape), picked))
    if picks:
        places = {place for place, _ in picks}
        # As in NumPy, indices that are not next to each other move to the front.
        place = min(places) if len(places) == 1 else 0
        shape[place:place] = broadcast(call, [s for _, s in picks], tensors or [x])
    result = TensorType((*shape, *waiting), x.dtype)
    if [n for n in result.shape if n != 1] == [n for n in x.shape if n != 1]:
        result = result._replace(below=None if picks else x.type.below)
    codes = tuple(map(_index_code, items))
    code = Index(x.code, codes if len(codes) > 1 else codes[0])
    arguments = {"input": x, "at": tuple(items)}
    made_by = Application("index", arguments, call.tensors)
    return Tensor(checked(call, result), code, made_by=made_by)


def check_index(call: Call, at: Tensor) -> None:
    """For `gather` and `scatter`: the index holds places along `dim` of the input."""
    x, axis = call.x, call.axis(call["dim"])

    def message() -> str:
        return f"cannot pick from {x} with {at}"

    help = "give the index the same rank, and no larger sizes apart from dim"
    call.require(at.rank == x.rank, message, help, code="rank-mismatch")
    for i, (size, wanted) in enumerate(zip(x.shape, at.shape, strict=True)):
        if i != axis:
            call.require(call.sizes.at_least(size, wanted), message, help)
        if i == axis or size != wanted:
            call.works_along(size)
    if at.type.below is not None:
        _check_inside(call, x.shape[axis], 0, at.type.below - 1)


def _gather(call: Call) -> TensorType:
    check_index(call, call["index"])
    return TensorType(call["index"].shape, call.x.dtype)


def _piece(call: Call, axis: int, *sizes: Size) -> TensorType:
    if sizes != (call.x.shape[axis],):
        call.works_along(call.x.shape[axis])
    return TensorType(replaced(call.x.shape, axis, *sizes), call.x.dtype)


def _even_pieces(call: Call, axis: int, each: Size) -> Pieces:
    size = call.x.shape[axis]

    def pick(at: int) -> TensorType:
        count = (size + each - 1) // each
        left = size - (at if at >= 0 else count + at) * each
        call.require(
            call.sizes.at_least(left, 1)
            if at >= 0
            else call.sizes.at_least(count, -at),
            lambda: f"makes {show(count)} pieces of {call.x}, so it has no piece {at}",
            "count the pieces from 0",
        )
        return _piece(call, axis, call.sizes.least((each, left)))

    return Pieces(pick)


def _chunk(call: Call) -> Pieces:
    axis, chunks = call.axis(call["dim"]), call["chunks"]
    call.need_items(chunks)
    call.works_along(chunks)
    return _even_pieces(call, axis, (call.x.shape[axis] + chunks - 1) // chunks)


def _split(call: Call) -> Pieces:
    axis, sizes = call.axis(call["dim"]), call["split_size_or_sections"]
    call.works_along(sizes)
    if type(sizes) is not tuple:
        call.need_items(sizes)
        return _even_pieces(call, axis, sizes)
    for size in sizes:
        call.need_items(size)
    call.require(
        call.sizes.same(sum(sizes), call.x.shape[axis]),
        lambda: f"cannot cut dimension {axis} of {call.x} into {show(sizes)}",
        "the pieces must add up to the dimension's size",
    )
    code = call.codes["split_size_or_sections"]
    call.codes["split_size_or_sections"] = _index_code(Scalar(sizes, code))

    def pick(at: int) -> TensorType:
        _check_inside(call, len(sizes), at, at)
        return _piece(call, axis, sizes[at])

    return Pieces(pick)


def _unbind(call: Call) -> Pieces:
    axis = call.axis(call["dim"])

    def pick(at: int) -> TensorType:
        _check_inside(call, call.x.shape[axis], at, at)
        return _piece(call, axis)

    return Pieces(pick)


_pieces = partial(view, family=Family.SPLIT)

FUNCTIONS = (
    along_axis("gather", "input, dim:dim, index:indices", _gather, saves="input index"),
    _pieces("chunk", "input, chunks:int, dim:dim=0", _chunk),
    _pieces(
        "split", "input, split_size_or_sections:ints, dim:dim=0", _split, method=False
    ),
    _pieces("unbind", "input, dim:dim=0", _unbind),
)
