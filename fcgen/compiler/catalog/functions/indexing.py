"""Indexing and slicing, and the functions that take parts of a tensor."""

from collections.abc import Sequence
from typing import Any

from fcgen.compiler.catalog.families import Family
from fcgen.compiler.catalog.functions.applying import checked
from fcgen.compiler.catalog.functions.arguments import refuse_training
from fcgen.compiler.catalog.functions.broadcasting import broadcast
from fcgen.compiler.catalog.functions.function import Call, Function
from fcgen.compiler.catalog.functions.operands import (
    Application,
    Operand,
    Pieces,
    Scalar,
    Tensor,
    is_call,
    replaced,
    spliced,
)
from fcgen.compiler.catalog.functions.sizes import has_batch
from fcgen.compiler.catalog.site import Site
from fcgen.compiler.catalog.tensors import Shape, TensorType
from fcgen.compiler.symbolic import BATCH, Expr, Size, all_of, show
from fcgen.compiler.symbolic.functions import apply
from fcgen.compiler.symbolic.nodes import is_op, node, type_of
from fcgen.compiler.symbolic.types import is_list, item_type


def numbers_samples(operand: Operand) -> bool:
    """Whether this is `arange(batch)`, with which each sample picks its own row."""
    if not isinstance(operand, Tensor):
        return False
    return is_call(operand.code, "torch.arange") and operand.shape == (BATCH,)


def _starts_with_minus(written: Any) -> bool:
    while isinstance(written, Expr) and written.op in ("+", "-", "*", "//"):
        written = written.args[0]
    return is_op(written, "neg") or (type(written) is int and written < 0)


def _counts_back(call: Call, end: Scalar) -> bool:
    """Whether a slice's end counts from the back. Its sign is as written, whatever the
    params are, so that the size in the generated code needs no case for each sign."""
    if end.is_literal and type(end.value) is int:
        return end.value < 0
    back = _starts_with_minus(end.written)
    call.require(
        call.sizes.at_least(-end.value, 1)
        if back
        else call.sizes.at_least(end.value, 0),
        lambda: (
            f"counts from the {'back' if back else 'front'} at {show(end.written)}, "
            f"but that is {show(end.value)}"
        ),
        "an end that counts from the back starts with a minus sign, and is never -0; "
        "x.shape[i] - n is safe for any n",
        code="bad-argument",
    )
    return back


def _sliced(call: Call, size: Size, at: Scalar) -> Size:
    start, stop, step = at.parts
    for end in at.parts:
        if end.value is not None and type_of(end.value) is not int:
            message = f"needs integers in a slice, got {end}"
            raise call.problem("bad-argument", message, "use // to divide integers")
    # A slice is cut off at the edges, so it runs from the last begin to the first end.
    begins: list[Size] = [0]
    ends = [size]
    if start.value is not None:
        begins = [0, size + start.value] if _counts_back(call, start) else [start.value]
    if stop.value is not None:
        ends = [size + stop.value] if _counts_back(call, stop) else [size, stop.value]
    span = call.sizes.least(end - begin for end in ends for begin in begins)
    stride = 1 if step.value is None else step.value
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


def _picked(call: Call, size: Size, at: Operand) -> Shape | None:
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
    places: Any = (at.value,) if type_ is int else at.value
    for place in places if type(places) is tuple else ():
        _check_inside(call, size, place, place)
    call.works_along(size, places)
    if type_ is int:
        return None
    call.need_items(count := apply("len", places))
    return (count,)


def _is(at: Operand, constant: Any) -> bool:
    return isinstance(at, Scalar) and at.value is constant


def _index_code(at: Operand) -> Any:
    if isinstance(at, Scalar) and is_list(type_of(at.value)):
        items = spliced(at.code)
        whole = len(items) == 1 and is_op(items[0], "star")
        return node("call", "list", at.code) if whole else node("list", *items)
    return at.code


def index(site: Site, x: Tensor, items: Sequence[Operand]) -> Tensor:
    tensors = [each for each in items if isinstance(each, Tensor)]
    call = Call("indexing", site, (x, *tensors))
    dots = sum(_is(each, ...) for each in items)
    taken = len(items) - dots - sum(_is(each, None) for each in items)
    if dots > 1 or not items:
        message = "needs an index, and takes at most one ..."
        raise call.problem("bad-argument", message, "write : for a whole dimension")
    if taken > x.rank:
        message = f"has {taken} indices for {x}"
        raise call.problem("rank-mismatch", message, f"give at most {x.rank}")
    waiting, shape = list(x.shape), list[Size]()
    picks: list[tuple[int, Shape]] = []  # where each stood in `shape`, and its own
    for at in items:
        if isinstance(at, Scalar):
            refuse_training(at.value)
        if _is(at, None):
            shape.append(1)
        elif _is(at, ...):
            shape += [waiting.pop(0) for _ in range(x.rank - taken)]
        elif isinstance(at, Scalar) and is_op(at.value, "slice"):
            shape.append(_sliced(call, waiting.pop(0), at))
        elif (picked := _picked(call, waiting.pop(0), at)) is not None:
            picks.append((len(shape), picked))
    if picks:
        places = {place for place, _ in picks}
        place = min(places) if len(places) == 1 else 0  # Apart, they go to the front.
        shape[place:place] = broadcast(call, [s for _, s in picks], tensors or [x])
    result = TensorType((*shape, *waiting), x.dtype)
    if [n for n in result.shape if n != 1] == [n for n in x.shape if n != 1]:
        result = result._replace(below=None if picks else x.type.below)
    codes = tuple(map(_index_code, items))
    code = node("index", x.code, codes if len(codes) > 1 else codes[0])
    arguments = {"input": x, "at": tuple(items)}
    made_by = Application("index", arguments, call.tensors)
    return Tensor(checked(call, result), code, made_by=made_by)


def _gather(call: Call) -> TensorType:
    x, at = call.tensors
    axis = call.axis(call["dim"])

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
    return TensorType(at.shape, x.dtype)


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


FUNCTIONS = (
    Function(
        "gather",
        "input, dim:dim, index:indices",
        _gather,
        saves="input index",
        family=Family.ALONG_AXIS,
    ),
    Function(
        "chunk",
        "input, chunks:int, dim:dim=0",
        _chunk,
        view=True,
        family=Family.SPLIT,
        output_range="kept",
    ),
    Function(
        "split",
        "input, split_size_or_sections:ints, dim:dim=0",
        _split,
        method=False,
        view=True,
        family=Family.SPLIT,
        output_range="kept",
    ),
    Function(
        "unbind",
        "input, dim:dim=0",
        _unbind,
        view=True,
        family=Family.SPLIT,
        output_range="kept",
    ),
)
