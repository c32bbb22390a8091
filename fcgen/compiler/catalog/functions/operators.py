"""Python's operators on tensors."""

from functools import partial, reduce

from fcgen.compiler.catalog.functions.broadcasting import (
    common_shape,
    promote,
    refuse_booleans,
    same_shape,
)
from fcgen.compiler.catalog.functions.function import (
    ANY,
    Call,
    Function,
    Rule,
    elementwise,
)
from fcgen.compiler.catalog.functions.operands import DEVICE, FLOAT_DTYPE, Tensor
from fcgen.compiler.catalog.functions.products import MATMUL
from fcgen.compiler.catalog.tensors import TensorType
from fcgen.compiler.symbolic import Expr
from fcgen.compiler.symbolic.nodes import (
    Binary,
    BinaryOperator,
    BitNot,
    Comparison,
    ComparisonOperator,
    Negate,
)
from fcgen.compiler.symbolic.nodes import call as call_code
from fcgen.compiler.symbolic.polynomials import division_by_zero

_TWO_OPERANDS = "input:operand, other:operand"


def arithmetic(call: Call, to_float: bool = False) -> TensorType:
    """The rule of an element-wise function of all its tensors and numbers."""
    operands = [each for each in call.values.values() if each is not None]
    dtype = "float32" if to_float else promote(call, operands)
    if dtype == "float32" and not any(each.type.is_float for each in call.tensors):
        call.make_float(next(k for k, v in call.values.items() if v is call.x))
    return TensorType(common_shape(call), dtype)


def _add(call: Call) -> TensorType:
    result, below = arithmetic(call), call.x.type.below
    offset = call["other"] if call["input"] is call.x else call["input"]
    if below is None or type(offset) is not int or offset < 0:
        return result
    return result._replace(below=below + offset)


def _subtract(call: Call) -> TensorType:
    refuse_booleans(call)
    return arithmetic(call)


def _divide(call: Call) -> TensorType:
    if call["other"] == 0:
        raise division_by_zero()
    return arithmetic(call, to_float=True)


def _remainder(call: Call) -> TensorType:
    if call["other"] == 0:
        raise division_by_zero()
    result = arithmetic(call)
    if result.dtype == "bool":
        refuse_booleans(call)
    if not isinstance(call["input"], Tensor) and call.x.type.is_float:
        # PyTorch has no derivative for a number modulo a tensor.
        call.codes["input"] = call_code(
            "torch.full", (), call.codes["input"], dtype=FLOAT_DTYPE, device=DEVICE
        )
    return result


def _floor_quotient(call: Call) -> TensorType:
    result = _remainder(call)
    if result.is_float:  # PyTorch's own `//` fails in backward.
        call.code = call_code("torch.div", *call.codes.values(), rounding_mode="floor")
    return result


def power(call: Call) -> TensorType:
    refuse_booleans(call)
    result, (_, exponent) = arithmetic(call), call.values.values()
    if not result.is_float and not isinstance(exponent, Tensor):
        call.require(
            isinstance(exponent, Expr) or exponent >= 0,
            lambda: "cannot raise integers to a negative power",
            "convert them with .float()",
            code="dtype-mismatch",
        )
    return result


def _compare(call: Call) -> TensorType:
    promote(call, list(call.values.values()))
    return TensorType(common_shape(call), "bool")


def _logical(call: Call) -> TensorType:
    return TensorType(common_shape(call), "bool")


def same_numbers(call: Call) -> TensorType:
    """The rule of a function of one tensor that keeps its dtype."""
    refuse_booleans(call)
    return TensorType(call.x.shape, call.x.dtype)


def _sum_of_results(call: Call) -> TensorType:
    call.code = reduce(partial(Binary, "+"), (each.code for each in call.tensors))
    shape = same_shape(call, silent="the results that are added must have one shape")
    return TensorType(shape, promote(call, call.tensors))


def _binary(
    sign: BinaryOperator, rule: Rule, nonlinear: str = "", saves: str = ""
) -> Function:
    function = elementwise(sign, _TWO_OPERANDS, rule, operator=partial(Binary, sign))
    return function._replace(nonlinear=nonlinear, saves=saves)


def _comparison(sign: ComparisonOperator) -> Function:
    function = _gives_mask(sign, _TWO_OPERANDS, _compare, nonlinear=ANY)
    return function._replace(operator=partial(Comparison, sign))


_gives_mask = partial(elementwise, gradient=False)
_TWO_MASKS = "input:mask, other:mask"
_COMPARISONS: tuple[ComparisonOperator, ...] = ("==", "!=", "<", "<=", ">", ">=")
OPERATORS = {
    each.name: each
    for each in (
        _binary("+", _add),
        _binary("-", _subtract),
        _binary("*", arithmetic, "input other", saves="input/other other/input"),
        _binary("/", _divide, "other", saves="other input/other"),
        _binary("//", _floor_quotient, ANY, saves="input other"),
        _binary("%", _remainder, ANY, saves="input/other other/other"),
        _binary("**", power, ANY, saves="input other output/exponent"),
        MATMUL._replace(name="@", operator=partial(Binary, "@")),
        *map(_comparison, _COMPARISONS),
        _gives_mask("&", _TWO_MASKS, _logical, operator=partial(Binary, "&")),
        _gives_mask("|", _TWO_MASKS, _logical, operator=partial(Binary, "|")),
        _gives_mask("~", "input:mask", _logical, operator=BitNot),
        elementwise("neg", "input", same_numbers, operator=Negate),
    )
}
# The layer `add`, and the end of a `residual`.
SUM_OF_RESULTS = elementwise("$add", "tensors:tensors", _sum_of_results)
