"""Functions that make a new tensor."""

from fcgen.compiler.catalog.functions.broadcasting import check_fits
from fcgen.compiler.catalog.functions.function import ANY, Call, Function, Rule
from fcgen.compiler.catalog.functions.operands import DEVICE, FLOAT_DTYPE
from fcgen.compiler.catalog.functions.sizes import has_batch
from fcgen.compiler.catalog.tensors import TensorType
from fcgen.compiler.symbolic import BATCH, show
from fcgen.compiler.symbolic.nodes import call as call_code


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
    call.codes |= {"dtype": FLOAT_DTYPE, "device": DEVICE}
    return TensorType(shape)


def _like(call: Call) -> TensorType:
    check_fits(call, call.values.get("fill_value"), call.x.dtype)
    return TensorType(call.x.shape, call.x.dtype)


def _creation(name: str, signature: str, rule: Rule, random: str = "") -> Function:
    return Function(
        name, signature, rule, method=False, gradient=False, reads=False, random=random
    )


FUNCTIONS = (
    _creation("arange", "start:int, end:int=None, step:int=1", _arange),
    _creation("zeros", "*size:shape", _new),
    _creation("ones", "*size:shape", _new),
    _creation("randn", "*size:shape", _new, random=ANY),
    _creation("rand", "*size:shape", _new, random=ANY),
    _creation("zeros_like", "input", _like),
    _creation("ones_like", "input", _like),
    _creation("full_like", "input, fill_value:number", _like),
    _creation("randn_like", "input:floats", _like, random=ANY),
    _creation("rand_like", "input:floats", _like, random=ANY),
)
