"""The casts in one formula that keep counts and upcast values in float32 at least.

A formula's rules write every float in the model's dtype. In half precision that would
round a position of 1,500 to a multiple of 8, so this rewrites their code.
"""

from collections.abc import Mapping, Sequence
from enum import IntEnum
from typing import NamedTuple, TypeGuard

from fcgen.compiler.catalog.families import PRODUCTS, Family
from fcgen.compiler.catalog.functions import ENTRIES
from fcgen.compiler.catalog.functions.einsum import as_product, subscripts
from fcgen.compiler.catalog.functions.operands import (
    FLOAT_DTYPE,
    PRECISE_DTYPE,
    Application,
    Tensor,
    as_float,
    method,
)
from fcgen.compiler.symbolic.nodes import (
    Attribute,
    Binary,
    Expr,
    FunctionCall,
    Index,
    Keyword,
    Name,
    Value,
    rewrite,
    rewrite_inside,
)


class Precision(IntEnum):
    MODEL = 0  # the model's dtype; or no float at all
    MASK = 1  # zeros and ones in the model's dtype: exact, but their sum may not be
    EITHER = 2  # the model's dtype or the precise one, which only the caller knows
    PRECISE = 3  # float32, or the model's dtype where that is wider


class Cast(NamedTuple):
    """A part of a formula, with its casts in place."""

    original: Tensor
    code: Value
    precision: Precision
    only_converts: bool = False  # so the original code gives it, rounded

    @property
    def is_wide(self) -> bool:
        return self.precision >= Precision.EITHER

    def widened(self) -> "Cast":
        if self.precision is Precision.PRECISE:
            return self
        return Cast(self.original, _in(self.code, PRECISE_DTYPE), Precision.PRECISE)

    def rounded(self) -> "Cast":
        if not self.is_wide:
            return self
        code = self.original.code if self.only_converts else _in(self.code, FLOAT_DTYPE)
        return Cast(self.original, code, Precision.MODEL)


def _in(code: Value, dtype: Name) -> Value:
    """Code for the tensor in a dtype. A cast or a new tensor just gets that dtype."""
    match code:
        case FunctionCall(Attribute(of, "to")):
            return as_float(of, dtype)
        case FunctionCall(function, (*sizes, Keyword("dtype"), device)):
            return FunctionCall(function, (*sizes, Keyword("dtype", dtype), device))
        case Index(FunctionCall("torch.arange") as counts, at):
            return Index(_in(counts, dtype), at, code.type)
    return as_float(code, dtype)


def with_casts(tensor: Tensor, inputs: Sequence[Precision]) -> Cast:
    """`inputs` has the precision of each of the formula's inputs."""
    result = _visit(tensor, inputs)
    code = _with_rounded_sizes(result.code, inputs)
    return result if code is result.code else Cast(tensor, code, result.precision)


def _with_rounded_sizes(code: Value, inputs: Sequence[Precision]) -> Value:
    """`(a @ b).shape` must run too, so its tensors get the model's dtype."""
    rounded: dict[Value, Value] = {
        Name(f"${number}"): as_float(Name(f"${number}"))
        for number, precision in enumerate(inputs)
        if precision >= Precision.EITHER
    }

    def round_inputs(part: Expr) -> Value:
        return rounded[part] if part in rounded else rewrite_inside(part, round_inputs)

    def round_in_sizes(part: Expr) -> Value:
        if not _reads_shape(part):
            return rewrite_inside(part, round_in_sizes)
        return part if part.of in rounded else rewrite_inside(part, round_inputs)

    return rewrite(code, round_in_sizes) if rounded else code


def _reads_shape(part: Expr) -> TypeGuard[Attribute]:
    return isinstance(part, Attribute) and part.id in ("shape", "size")


def _visit(tensor: Tensor, inputs: Sequence[Precision]) -> Cast:
    made_by = tensor.made_by
    if isinstance(made_by, int):
        return Cast(tensor, tensor.code, inputs[made_by])
    operands = [_visit(each, inputs) for each in made_by.tensors]
    if not operands:
        return _created(tensor, made_by.function)
    if made_by.function == "float":
        return _converted(tensor, operands[0])
    if made_by.function == "type_as":
        given, other = operands
        precision = other.precision if other.is_wide else Precision.MODEL
        return Cast(tensor, method(given.code, "type_as", other.code), precision)
    if made_by.function == "if":
        lower, higher = sorted(each.precision for each in operands)
        precision = higher if lower == higher else min(higher, Precision.EITHER)
        return Cast(tensor, _code(tensor, operands), precision)
    if moves_values(made_by):
        code, first = _code(tensor, operands), operands[0]
        if not tensor.type.is_float:
            return Cast(tensor, code, Precision.MODEL)
        only_converts = first.only_converts and len(operands) == 1
        return Cast(tensor, code, first.precision, only_converts)
    return _computed(tensor, made_by, operands)


def moves_values(application: Application) -> bool:
    """Whether it gives values of its first tensor, or reads only that one's shape."""
    function = ENTRIES.get(application.function)
    if function is None:
        return application.function == "index"
    moves = function.view or function.family in (Family.TRIANGLE, Family.IDENTITY)
    return moves or not function.reads


def _created(tensor: Tensor, function: str) -> Cast:
    precision = Precision.MASK if function in ("ones", "eye") else Precision.MODEL
    created = Cast(tensor, tensor.code, precision)
    return created.widened() if function == "linspace" else created


def _converted(tensor: Tensor, given: Cast) -> Cast:
    """`.float()`."""
    if given.original.dtype == "bool":
        return Cast(tensor, as_float(given.code), Precision.MASK)
    if given.precision is Precision.MASK:
        return given._replace(original=tensor)
    is_plain = given.code is given.original.code and not given.is_wide
    return given.widened()._replace(original=tensor, only_converts=is_plain)


def _computed(tensor: Tensor, made_by: Application, operands: list[Cast]) -> Cast:
    function = ENTRIES[made_by.function]
    indices = [made_by.arguments[x] for x in function.parameters_of("indices", "mask")]
    others = [each for each in operands if each.original in indices]
    numbers = [each for each in operands if each.original not in indices]
    floats = [each for each in numbers if each.original.type.is_float]
    if not floats:  # Where the result is a float, the rule has written the cast.
        precision = Precision.PRECISE if tensor.type.is_float else Precision.MODEL
    elif function.family is Family.ATTENTION:
        numbers, precision = _for_attention(numbers)
    elif function.family in (*PRODUCTS, Family.LINEAR) or function.name == "scatter":
        numbers, precision = _for_product(numbers)
    else:
        numbers, precision = _for_promotion(numbers, tensor)
    if not tensor.type.is_float:
        precision = Precision.MODEL
    elif precision is Precision.PRECISE:
        # Autocast rounds the factors of `@` and `einsum`, and leaves those of `*` alone.
        code = _as_outer_product(made_by, [each.code for each in numbers])
        if code is not None:
            return Cast(tensor, code, precision)
    is_wide = precision >= Precision.EITHER
    return Cast(tensor, _code(tensor, [*others, *numbers], is_wide), precision)


def _for_promotion(numbers: list[Cast], result: Tensor) -> tuple[list[Cast], Precision]:
    """PyTorch gives the widest float dtype among the operands that have dimensions."""

    def deciding(operands: list[Cast]) -> Precision:
        decide = (each for each in operands if each.original.rank or not result.rank)
        return max((each.precision for each in decide), default=Precision.MODEL)

    def counts(each: Cast) -> bool:
        is_integer = each.original.dtype in ("int64", "int32")
        return is_integer or (only_masks and each.precision is Precision.MASK)

    only_masks = result.type.is_float and all(
        each.precision is Precision.MASK
        for each in numbers
        if each.original.type.is_float
    )
    if deciding(numbers) is not Precision.PRECISE:
        numbers = [each.widened() if counts(each) else each for each in numbers]
    if not any(each.is_wide for each in numbers):
        return numbers, Precision.MODEL
    if deciding(numbers) < Precision.EITHER:
        numbers = [_widened_unless_boolean(each) for each in numbers]
    return numbers, max(deciding(numbers), Precision.EITHER)


def _widened_unless_boolean(operand: Cast) -> Cast:
    return operand if operand.original.dtype == "bool" else operand.widened()


def _for_product(factors: list[Cast]) -> tuple[list[Cast], Precision]:
    """For functions that need one dtype, as `@` does."""
    precisions = {each.precision for each in factors}
    if Precision.MODEL in precisions and max(precisions) <= Precision.MASK:
        return factors, Precision.MODEL
    return [each.widened() for each in factors], Precision.PRECISE


def _for_attention(operands: list[Cast]) -> tuple[list[Cast], Precision]:
    """Its fast kernels need half precision, and add up in float32 by themselves. So it
    is precise only where the query, the key and the value all are."""
    if all(each.is_wide for each in operands[:3]):
        return [_widened_unless_boolean(each) for each in operands], Precision.PRECISE
    return [each.rounded() for each in operands], Precision.MODEL


def _as_outer_product(application: Application, codes: list[Value]) -> Value:
    """The code with `*` of a product that sums nothing; None for anything else."""
    family = ENTRIES[application.function].family
    ranks = [each.rank for each in application.tensors]
    if family is Family.EINSUM:
        labels = subscripts(str(application.arguments["equation"]), ranks)
        return as_product(labels, codes) if labels.only_multiplies else None
    is_of_matrices = family is Family.MATRIX_PRODUCT and min(ranks) >= 2
    if is_of_matrices and application.tensors[0].shape[-1] == 1:
        return Binary("*", codes[0], codes[1])
    return None


def _code(tensor: Tensor, operands: Sequence[Cast], is_wide: bool = False) -> Value:
    """The tensor's code, with each operand's new code in the place of its old."""
    changes: dict[Value, Value] = {FLOAT_DTYPE: PRECISE_DTYPE} if is_wide else {}
    # `x` and `x.float()` start with the same code, and the more precise one wins.
    for each in sorted(operands, key=lambda each: each.precision):
        changes[each.original.code] = each.code
        if is_wide and not each.original.type.is_float:
            changes[as_float(each.original.code)] = each.widened().code
    if all(old is new for old, new in changes.items()):
        return tensor.code
    return _replaced(tensor.code, changes)


def _replaced(code: Value, changes: Mapping[Value, Value]) -> Value:
    def replace(part: Expr) -> Value:
        if part in changes:
            return changes[part]
        return part if _reads_shape(part) else rewrite_inside(part, replace)

    return rewrite(code, replace)
