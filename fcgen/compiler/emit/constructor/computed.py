"""A tensor's formula, as code for a constructor."""

from collections.abc import Iterator

from fcgen.compiler.catalog.families import Family
from fcgen.compiler.catalog.functions import ENTRIES
from fcgen.compiler.catalog.functions.operands import (
    DEVICE,
    FLOAT_DTYPE,
    Application,
    Tensor,
    method,
)
from fcgen.compiler.catalog.functions.traits import traits
from fcgen.compiler.emit.python.code import own_tensor
from fcgen.compiler.resolve.definitions import TensorDef
from fcgen.compiler.symbolic import Expr, Value, product
from fcgen.compiler.symbolic.nodes import (
    Attribute,
    Binary,
    FunctionCall,
    Keyword,
    Name,
    call,
    rewrite,
    rewrite_inside,
)

_ON_DEVICE = Keyword("device", DEVICE)
_AS_FLOATS = Keyword("dtype", FLOAT_DTYPE)
_STRIDING = (Family.PERMUTE, Family.EXPAND, Family.SPLIT, Family.EINSUM)


def computed_value(tensor: TensorDef) -> Value:
    """A tensor with memory of its own and no gaps, as optimizers and savers expect."""
    assert tensor.computation is not None
    code = tensor.initializer.value
    value = _in_constructor(code, tensor.reads)
    whole = Tensor(tensor.type, code, made_by=tensor.computation.made_by)
    may_have_gaps = any(map(_changes_strides, _parts(whole)))
    if not traits(code).aliases:
        return method(value, "contiguous") if may_have_gaps else value
    layout = [Keyword("memory_format", Name("torch.contiguous_format"))]
    return method(value, "clone", *(layout if may_have_gaps else ()))


def _parts(tensor: Tensor) -> Iterator[Tensor]:
    yield tensor
    if isinstance(tensor.made_by, Application):
        for each in tensor.made_by.tensors:
            yield from _parts(each)


def _changes_strides(part: Tensor) -> bool:
    made_by = part.made_by
    if isinstance(made_by, int) or made_by.function == "if":
        return False
    if made_by.function == "index":
        return product(part.shape) != product(made_by.tensors[0].shape)
    return ENTRIES[made_by.function].family in _STRIDING


def _in_constructor(code: Value, reads: tuple[TensorDef, ...]) -> Value:
    """Here new tensors have PyTorch's default device and dtype, as the layers do."""
    known: dict[Expr, Value] = {FLOAT_DTYPE: call("torch.get_default_dtype")}
    for place, each in enumerate(reads):
        value, is_buffer = own_tensor(each.name), each.initializer.weight.buffer
        known[Name(f"${place}")] = value if is_buffer else method(value, "detach")

    def replace(part: Expr) -> Value:
        if part in known:
            return known[part]
        return rewrite_inside(_without_defaults(part), replace)

    return rewrite(code, replace)


def _without_defaults(part: Expr) -> Expr:
    """The node, less the device and the dtype that PyTorch would choose by itself."""
    match part:
        case FunctionCall(function, (*arguments, last)) if last is _ON_DEVICE:
            if _AS_FLOATS in arguments and _makes_floats(function, arguments):
                arguments.remove(_AS_FLOATS)
            return FunctionCall(function, tuple(arguments))
        case Binary("+" | "*" | "/" as sign, left, right):
            if sign == "/" or _is_surely_float(left) or _is_surely_float(right):
                return Binary(sign, _uncast(left), _uncast(right), part.type)
    return part


def _makes_floats(function: str | Expr, arguments: list[Value]) -> bool:
    if function == "torch.full":
        return _is_surely_float(arguments[1])
    return function != "torch.arange"


def _is_surely_float(value: Value) -> bool:
    """A float param does not count, as it may be given an integer."""
    return isinstance(value, float) or (
        isinstance(value, Binary) and value.operator == "/"
    )


def _uncast(code: Value) -> Value:
    match code:
        case FunctionCall(Attribute(of, "to")):
            return of
        case FunctionCall("torch.arange", arguments):
            kept = tuple(each for each in arguments if each is not _AS_FLOATS)
            return FunctionCall("torch.arange", kept)
    return code
