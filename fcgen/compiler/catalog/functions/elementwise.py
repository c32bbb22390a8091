"""Maths, activations, choices and conversions, one element at a time."""

from fcgen.compiler.catalog.families import Family, Range
from fcgen.compiler.catalog.functions.broadcasting import (
    check_fits,
    common_shape,
    promote,
    refuse_booleans,
    stretch_to,
)
from fcgen.compiler.catalog.functions.function import ANY, Call, Function, Rule
from fcgen.compiler.catalog.functions.operands import Tensor, as_float
from fcgen.compiler.catalog.functions.operators import arithmetic, power
from fcgen.compiler.catalog.tensors import TensorType
from fcgen.compiler.symbolic.nodes import is_constant


def _to_float(call: Call) -> TensorType:
    return arithmetic(call, to_float=True)


def _angle(call: Call) -> TensorType:
    refuse_booleans(call, *(each.dtype for each in call.tensors))
    return _to_float(call)


def _same_dtype(call: Call) -> TensorType:
    refuse_booleans(call, call.x.dtype)
    return TensorType(call.x.shape, call.x.dtype)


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
    refuse_booleans(call, *(each.dtype for each in call.tensors))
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


def _maths(
    names: str,
    rule: Rule,
    saves: str,
    output_range: Range = "unknown",
    family: Family = Family.ARITHMETIC,
) -> list[Function]:
    return [
        Function(
            name,
            "input",
            rule,
            family=family,
            output_range=output_range,
            nonlinear=ANY,
            saves=saves,
        )
        for name in names.split()
    ]


def _activation(
    name: str,
    options: str = "",
    output_range: Range = "unbounded",
    family: Family = Family.ACTIVATION,
) -> Function:
    signature = f"input:floats, {options}" if options else "input:floats"
    rule = _hardtanh if name == "hardtanh" else _unchanged
    return Function(
        name,
        signature,
        rule,
        "F",
        False,
        family=family,
        output_range=output_range,
        nonlinear=ANY,
        saves="input",
    )


FUNCTIONS = (
    *_maths("exp expm1 sqrt rsqrt reciprocal tan", _to_float, "output"),
    *_maths("tanh", _to_float, "output", "tanh", Family.ACTIVATION),
    *_maths("sigmoid", _to_float, "output", "sigmoid", Family.ACTIVATION),
    *_maths("log log1p log2 log10 erf", _to_float, "input"),
    *_maths("sin cos sinh cosh asin acos atan atanh", _to_float, "input"),
    *_maths("abs square", _same_dtype, "input"),
    *_maths("sign floor ceil round", _same_dtype, ""),
    *_maths("relu", _same_dtype, "output", "positive", Family.RECTIFIER),
    _activation("relu6", output_range="positive", family=Family.RECTIFIER),
    *map(_activation, ("selu", "silu", "mish", "hardswish")),
    _activation("softsign", output_range="tanh"),
    _activation("logsigmoid", output_range="unknown"),
    _activation("hardsigmoid", output_range="sigmoid"),
    _activation("elu", "alpha:number=1.0"),
    _activation("gelu", "*, approximate:none|tanh='none'"),
    _activation("leaky_relu", "negative_slope:number=0.01"),
    _activation("softplus", "beta:number=1.0, threshold:number=20.0", "positive"),
    _activation("hardtanh", "min_val:number=-1.0, max_val:number=1.0", "unknown"),
    Function(
        "pow",
        "input, exponent:operand",
        power,
        nonlinear=ANY,
        saves="input exponent output/exponent",
        family=Family.ARITHMETIC,
    ),
    Function(
        "atan2",
        "input, other",
        _angle,
        nonlinear=ANY,
        saves="input other",
        family=Family.ARITHMETIC,
    ),
    *(
        Function(
            name,
            "input, other",
            arithmetic,
            nonlinear=ANY,
            saves="input other",
            family=Family.ARITHMETIC,
        )
        for name in ("maximum", "minimum")
    ),
    *(
        Function(
            name,
            "input, min:operand=None, max:operand=None",
            _clamp,
            nonlinear=ANY,
            saves="input min max",
            family=Family.ARITHMETIC,
        )
        for name in ("clamp", "clip")
    ),
    Function(
        "where",
        "condition:mask, input:operand, other:operand",
        _where,
        method=False,
        saves="condition",
        family=Family.ARITHMETIC,
    ),
    Function(
        "masked_fill",
        "input, mask:mask, value:number",
        _masked_fill,
        "",
        saves="mask",
        family=Family.ARITHMETIC,
    ),
    Function(
        "isnan",
        "input",
        _converted("bool"),
        nonlinear=ANY,
        gradient=False,
        family=Family.ARITHMETIC,
    ),
    Function(
        "nan_to_num",
        "input:floats, nan:number=0.0, posinf:number=None, neginf:number=None",
        _unchanged,
        nonlinear=ANY,
        saves="input",
        family=Family.ARITHMETIC,
    ),
    Function("float", "input", _float, "", view=True, family=Family.ARITHMETIC),
    Function(
        "type_as", "input, other", _type_as, "", view=True, family=Family.ARITHMETIC
    ),
    *(
        Function(
            name,
            "input",
            rule,
            "",
            nonlinear=ANY,
            view=True,
            gradient=False,
            family=Family.ARITHMETIC,
        )
        for name, rule in (
            ("long", _converted("int64")),
            ("int", _converted("int32")),
            ("bool", _converted("bool")),
        )
    ),
    Function(
        "detach",
        "input",
        _unchanged,
        "",
        view=True,
        gradient=False,
        family=Family.IDENTITY,
        output_range="kept",
    ),
    Function(
        "contiguous",
        "input",
        _unchanged,
        "",
        view=True,
        family=Family.CONTIGUOUS,
        output_range="kept",
    ),
    Function(
        "clone", "input", _unchanged, "", family=Family.IDENTITY, output_range="kept"
    ),
)
