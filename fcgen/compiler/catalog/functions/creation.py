"""Functions that make a new tensor."""

from functools import partial

from fcgen.compiler.catalog.functions.broadcasting import check_fits
from fcgen.compiler.catalog.functions.function import ANY, Call, Function
from fcgen.compiler.catalog.functions.operands import DEVICE, FLOAT_DTYPE
from fcgen.compiler.catalog.functions.sizes import Sizes, has_batch
from fcgen.compiler.catalog.tensors import Shape, TensorType
from fcgen.compiler.symbolic import BATCH, Size, show
from fcgen.compiler.symbolic.nodes import call as call_code
from fcgen.compiler.symbolic.nodes import type_of


def _arange(call: Call) -> TensorType:
    start, end, step = call["start"], call["end"], call["step"]
    codes = [call.codes[id] for id in call.codes if call[id] is not None]
    if end is None:
        start, end = 0, start
        codes = [0, *codes] if len(codes) > 1 else codes
    if type(step) is int and step < 0:
        count = (start - end - step - 1) // -step
    else:
        call.require(
            call.sizes.at_least(step, 1),
            lambda: f"has a step of {show(step)}",
            "give a step of at least 1",
            code="bad-argument",
        )
        count = (end - start + step - 1) // step
    call.need_items(count)
    # `arange(batch)` is fine as an index. Any other use is reported where it is read.
    if has_batch((start, end, step)) and (start, end, step) != (0, BATCH, 1):
        call.mixes("counts with the size of the batch")
    call.code = call_code("torch.arange", *codes, device=DEVICE)
    counted = step == 1 and call.sizes.proves(start, 0)
    return TensorType((count,), "int64", end if counted else None)


def _new(call: Call) -> TensorType:
    shape = tuple(each.value for each in call["size"])
    for size in shape:
        call.need_items(size)
    if type_of(call.values.get("fill_value")) is int:
        call.codes["device"] = DEVICE
        return TensorType(shape, "int64")
    return _floats(call, shape)


def _floats(call: Call, shape: Shape) -> TensorType:
    call.codes |= {"dtype": FLOAT_DTYPE, "device": DEVICE}
    return TensorType(shape)


def _check_counts(call: Call, *counts: Size, offset: Size = 0) -> None:
    """For a tensor whose values depend on their places along axes of these sizes."""
    for count in counts:
        call.need_items(count)
    if has_batch((*counts, offset)):
        call.mixes("counts with the size of the batch")


def _linspace(call: Call) -> TensorType:
    _check_counts(call, call["steps"])
    return _floats(call, (call["steps"],))


def _eye(call: Call) -> TensorType:
    rows, columns = call["n"], call["m"]
    if columns is None:
        call.codes.pop("m", None)
        columns = rows
    _check_counts(call, rows, columns)
    call.code = call_code(
        "torch.eye", *call.codes.values(), dtype=FLOAT_DTYPE, device=DEVICE
    )
    return TensorType((rows, columns))


def _triangle_indices(call: Call) -> TensorType:
    rows, columns, offset = call["row"], call["col"], call["offset"]
    _check_counts(call, rows, columns, offset=offset)
    if call.name == "triu_indices":  # As many as below the diagonal of the transpose.
        rows, columns, offset = columns, rows, -offset
    sizes = Sizes((rows, columns))

    def triangle(side: Size) -> Size:
        side = sizes.greater(side, 0)
        return side * (side + 1) // 2

    # The whole triangle under the diagonal, less its corners outside the matrix.
    count = triangle(rows + offset) - triangle(offset)
    count += triangle(offset - columns) - triangle(rows + offset - columns)
    call.need_items(count)
    call.codes["device"] = DEVICE
    return TensorType((2, count), "int64")


def _like(call: Call) -> TensorType:
    check_fits(call, call.values.get("fill_value"), call.x.dtype)
    return TensorType(call.x.shape, call.x.dtype)


_creation = partial(Function, method=False, gradient=False, reads=False)

FUNCTIONS = (
    _creation("arange", "start:int, end:int=None, step:int=1", _arange),
    _creation("zeros", "*size:shape", _new),
    _creation("ones", "*size:shape", _new),
    _creation("randn", "*size:shape", _new, random=ANY),
    _creation("rand", "*size:shape", _new, random=ANY),
    _creation("full", "size:shape, fill_value:number", _new),
    _creation("linspace", "start:number, end:number, steps:int", _linspace),
    _creation("eye", "n:int, m:int=None", _eye),
    _creation("tril_indices", "row:int, col:int, offset:int=0", _triangle_indices),
    _creation("triu_indices", "row:int, col:int, offset:int=0", _triangle_indices),
    _creation("zeros_like", "input", _like),
    _creation("ones_like", "input", _like),
    _creation("full_like", "input, fill_value:number", _like),
    _creation("randn_like", "input:floats", _like, random=ANY),
    _creation("rand_like", "input:floats", _like, random=ANY),
)
