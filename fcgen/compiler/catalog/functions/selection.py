"""Functions that put values in order, or place them by their indices."""

from functools import partial

from fcgen.compiler.catalog.functions.broadcasting import check_fits, refuse_booleans
from fcgen.compiler.catalog.functions.function import ANY, Call, along_axis, functional
from fcgen.compiler.catalog.functions.indexing import check_index
from fcgen.compiler.catalog.functions.operands import Pieces, Tensor, method, replaced
from fcgen.compiler.catalog.functions.sizes import has_batch
from fcgen.compiler.catalog.tensors import TensorType
from fcgen.compiler.symbolic import show


def _ordered(call: Call) -> tuple[TensorType, TensorType]:
    """The values and their indices: all of them, or the first `k`."""
    refuse_booleans(call)
    axis = call.axis(call["dim"])
    size = call.x.shape[axis]
    count = call.values.get("k", size)
    call.need_items(count)
    call.require(
        call.sizes.at_least(size, count),
        lambda: f"cannot take {show(count)} of the {show(size)} values in {call.x}",
        "lower k, or pick another dim",
    )
    call.works_along(size, count)
    shape = replaced(call.x.shape, axis, count)
    return TensorType(shape, call.x.dtype), TensorType(shape, "int64", size)


def _values_and_indices(call: Call) -> Pieces:
    return Pieces(_ordered(call).__getitem__, names=("values", "indices"))


def _argsort(call: Call) -> TensorType:
    return _ordered(call)[1]


def _one_hot(call: Call) -> TensorType:
    count, below = call["num_classes"], call.x.type.below
    call.require(
        call.sizes.at_least(count, 1 if below is None else below),
        lambda: f"has num_classes={show(count)}, which is too few for {call.x}",
        "give the number of classes: the result's size must not depend on the data",
    )
    if has_batch(count):
        call.mixes("has as many classes as the batch has samples")
    return TensorType((*call.x.shape, count), "int64")


def _scatter(call: Call) -> TensorType:
    given = [id for id in ("src", "value") if call[id] is not None]
    if len(given) != 1:
        help = "write x.scatter(dim, index, src), with a tensor or a number as src"
        raise call.problem("bad-argument", "needs either src or value", help)
    source, at = call[given[0]], call["index"]
    check_index(call, at)
    if isinstance(source, Tensor):
        _check_source(call, source, at)
    else:
        check_fits(call, source, call.x.dtype)
    # PyTorch's name for this argument depends on what it is.
    code = call.codes[given[0]]
    call.code = method(call.x.code, "scatter", call["dim"], at.code, code)
    return TensorType(call.x.shape, call.x.dtype)


def _check_source(call: Call, source: Tensor, at: Tensor) -> None:
    if source.dtype != call.x.dtype:
        message = f"cannot put {source.dtype} {source} in {call.x.dtype} {call.x}"
        raise call.problem("dtype-mismatch", message, "convert one with .float()")

    def mismatch() -> str:
        return f"needs src in the shape of its index, got {source} and {at}"

    help = "slice or expand one of them"
    call.require(source.rank == at.rank, mismatch, help, "rank-mismatch")
    silent = "scatter needs src in the shape of its index"
    for fits in map(call.sizes.same, source.shape, at.shape):
        call.require(fits, mismatch, help, silent=silent)


_ordering = partial(along_axis, nonlinear=ANY)
_TOPK = "input, k:int, dim:dim=-1, largest:flag=True, sorted:flag=True"
_SORT = "input, dim:dim=-1, descending:flag=False"
_ONE_HOT = "input:indices, num_classes:int"
_SCATTER = "input, dim:dim, index:indices, src:operand=None, *, value:number=None"

FUNCTIONS = (
    _ordering("topk", _TOPK, _values_and_indices),
    _ordering("sort", _SORT, _values_and_indices),
    _ordering("argsort", _SORT, _argsort, gradient=False),
    functional("one_hot", _ONE_HOT, _one_hot, nonlinear=ANY, gradient=False),
    along_axis("scatter", _SCATTER, _scatter, module="", saves="index"),
)
