"""Maths, activations, choices and conversions, one element at a time."""

from functools import partial

from fcgen.compiler.catalog.families import Family, Range
from fcgen.compiler.catalog.functions.broadcasting import (
    check_fits,
    common_shape,
    promote,
    refuse_booleans,
    stretch_to,
)
from fcgen.compiler.catalog.functions.function import (
    ANY,
    Call,
    Function,
    Rule,
    elementwise,
    functional,
    view,
)
from fcgen.compiler.catalog.functions.operands import Tensor, as_float
from fcgen.compiler.catalog.functions.operators import arithmetic, power, same_numbers
from fcgen.compiler.catalog.tensors import TensorType
from fcgen.compiler.symbolic.nodes import is_constant


def _to_float(call: Call) -> TensorType:
    return arithmetic(call, to_float=True)


def _angle(call: Call) -> TensorType:
    refuse_booleans(call)
    return _to_float(call)


def _unchanged(call: Call) -> TensorType:
    return call.x.type


def _hardtanh(call: Call) -> TensorType:
    low, high = call["min_val"], call["max_val"]
    if is_constant((low, high)) and low > high:
        raise call.problem("bad-argument", "has min_val above max_val", "swap them")
    return call.x.type


def _clamp(call: Call) -> TensorType:
    ends = [each for each in (call["min"], call["max"]) if each is not None]
    if len({isinstance(each, Tensor) for each in ends}) != 1:
        raise call.problem(
            "bad-argument",
            "needs min, max or both, and they must both be numbers or both be tensors",
            "write clamp(x, min=0), and clamp twice for a number and a tensor",
        )
    refuse_booleans(call)
    if len(call.tensors) == 3:
        # PyTorch's backward fails if the ends enlarge the input.
        for end in ends:
            stretch_to(call, end, call.x.shape)
    return arithmetic(call)


def _where(call: Call) -> TensorType:
    choices = call["input"], call["other"]
    dtype = promote(call, choices)
    if dtype == "float32" and not any(each.type.is_float for each in call.tensors):
        tensors = [id for id in ("input", "other") if isinstance(call[id], Tensor)]
        if tensors:
            call.make_float(tensors[0])
        call.becomes_float = not tensors
    return TensorType(common_shape(call), dtype)


def _masked_fill(call: Call) -> TensorType:
    check_fits(call, call["value"], call.x.dtype)
    return TensorType(common_shape(call), call.x.dtype)


def _float(call: Call) -> TensorType:
    call.code = call.x.code if call.x.type.is_float else as_float(call.x.code)
    return TensorType(call.x.shape)


def _type_as(call: Call) -> TensorType:
    other = call.gives_only_dtype = call["other"]
    if not other.type.is_float:
        message = f"needs floats as other, got {other.dtype} {other}"
        raise call.problem(
            "dtype-mismatch", message, "write .long(), .int() or .bool()"
        )
    return TensorType(call.x.shape)


def _converted(dtype: str) -> Rule:
    return lambda call: TensorType(
        call.x.shape, dtype, None if dtype == "bool" else call.x.type.below
    )


_nonlinear = partial(elementwise, nonlinear=ANY, saves="input")
_activation = partial(
    functional,
    signature="input:floats",
    rule=_unchanged,
    family=Family.ACTIVATION,
    output_range="unbounded",
    nonlinear=ANY,
    saves="input",
)
# A conversion gives the tensor itself if that has the dtype already.
_conversion = partial(elementwise, module="", view=True)
_truncation = partial(_conversion, nonlinear=ANY, gradient=False)
_same_values = partial(
    view, signature="input", rule=_unchanged, module="", family=Family.IDENTITY
)


def _maths(names: str, rule: Rule, saves: str) -> list[Function]:
    return [_nonlinear(name, "input", rule, saves=saves) for name in names.split()]


def _bounded(name: str, rule: Rule, family: Family, output_range: Range) -> Function:
    """An activation that tensors have as a method, and whose output gives its slope."""
    function = _nonlinear(name, "input", rule, saves="output")
    return function._replace(family=family, output_range=output_range)


_CLAMP = "input, min:operand=None, max:operand=None"
_WHERE = "condition:mask, input:operand, other:operand"
_MASKED_FILL = "input, mask:mask, value:number"
_NAN_TO_NUM = "input:floats, nan:number=0.0, posinf:number=None, neginf:number=None"
_SOFTPLUS = "input:floats, beta:number=1.0, threshold:number=20.0"
_HARDTANH = "input:floats, min_val:number=-1.0, max_val:number=1.0"

FUNCTIONS = (
    *_maths("exp expm1 sqrt rsqrt reciprocal tan", _to_float, saves="output"),
    _bounded("tanh", _to_float, Family.ACTIVATION, "tanh"),
    _bounded("sigmoid", _to_float, Family.ACTIVATION, "sigmoid"),
    *_maths("log log1p log2 log10 erf", _to_float, saves="input"),
    *_maths("sin cos sinh cosh asin acos atan atanh", _to_float, saves="input"),
    *_maths("abs square", same_numbers, saves="input"),
    *_maths("sign floor ceil round", same_numbers, saves=""),
    _bounded("relu", same_numbers, Family.RECTIFIER, "positive"),
    _activation("relu6", family=Family.RECTIFIER, output_range="positive"),
    *map(_activation, ("selu", "silu", "mish", "hardswish")),
    _activation("softsign", output_range="tanh"),
    _activation("logsigmoid", output_range="unknown"),
    _activation("hardsigmoid", output_range="sigmoid"),
    _activation("elu", signature="input:floats, alpha:number=1.0"),
    _activation("gelu", signature="input:floats, *, approximate:none|tanh='none'"),
    _activation("leaky_relu", signature="input:floats, negative_slope:number=0.01"),
    _activation("softplus", signature=_SOFTPLUS, output_range="positive"),
    _activation(
        "hardtanh", signature=_HARDTANH, rule=_hardtanh, output_range="unknown"
    ),
    _nonlinear(
        "pow", "input, exponent:operand", power, saves="input exponent output/exponent"
    ),
    _nonlinear("atan2", "input, other", _angle, saves="input other"),
    _nonlinear("maximum", "input, other", arithmetic, saves="input other"),
    _nonlinear("minimum", "input, other", arithmetic, saves="input other"),
    _nonlinear("clamp", _CLAMP, _clamp, saves="input min max"),
    _nonlinear("clip", _CLAMP, _clamp, saves="input min max"),
    elementwise("where", _WHERE, _where, method=False, saves="condition"),
    elementwise("masked_fill", _MASKED_FILL, _masked_fill, module="", saves="mask"),
    elementwise("isnan", "input", _converted("bool"), nonlinear=ANY, gradient=False),
    _nonlinear("nan_to_num", _NAN_TO_NUM, _unchanged),
    _conversion("float", "input", _float),
    _conversion("type_as", "input, other", _type_as),
    _truncation("long", "input", _converted("int64")),
    _truncation("int", "input", _converted("int32")),
    _truncation("bool", "input", _converted("bool")),
    _same_values("detach", gradient=False),
    _same_values("contiguous", family=Family.CONTIGUOUS),
    _same_values("clone", view=False),
)
