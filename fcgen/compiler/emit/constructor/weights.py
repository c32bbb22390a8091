"""The statements that give parameters and buffers their first values."""

from fcgen.compiler.catalog.families import Family
from fcgen.compiler.catalog.inits import SCHEMES
from fcgen.compiler.emit.constructor.builder import Builder
from fcgen.compiler.emit.constructor.calls import written_arguments
from fcgen.compiler.emit.constructor.computed import computed_value
from fcgen.compiler.emit.python.code import SELF, TENSOR, own_tensor
from fcgen.compiler.emit.python.statements import (
    Assert,
    Assign,
    Declare,
    Evaluate,
    With,
)
from fcgen.compiler.resolve.definitions import Initializer, LayerDef, TensorDef
from fcgen.compiler.symbolic import Expr, Value
from fcgen.compiler.symbolic.nodes import (
    Attribute,
    Comparison,
    Index,
    ListDisplay,
    Name,
    call,
)

_FILLED = {0.0: "zeros", 1.0: "ones"}


def initialise_layer(builder: Builder, holder: Expr, layer: LayerDef) -> None:
    for initializer in layer.initializers:
        name, present = initializer.weight.name, initializer.weight.present
        tensor: Expr = Attribute(holder, name)
        exists = Comparison("is not", tensor, None)
        if name not in ("weight", "bias"):
            tensor = call(Attribute(holder, "get_parameter"), name)
        elif present is not True:
            present = exists
        elif name == "bias" and layer.kind.family is Family.CONVOLUTION:
            builder.add(Assert(exists))  # Its type is optional.
        with builder.provided(present):
            _initialise(builder, tensor, initializer)


def clear_row(builder: Builder, holder: Expr, row: Value) -> None:
    weights = Index(Attribute(holder, "weight"), builder.lower(row))
    builder.add(Evaluate(call("nn.init.zeros_", weights)))


def parametrize(builder: Builder, holder: Expr, name: str) -> None:
    builder.add(Evaluate(call(f"nn.utils.parametrizations.{name}", holder)))


def write_tensor(builder: Builder, tensor: TensorDef) -> None:
    initializer, holder = tensor.initializer, own_tensor(tensor.name)
    value = builder.lower(_first_value(tensor))
    if initializer.weight.buffer:
        options = {} if tensor.persistent else {"persistent": False}
        builder.add(Declare(holder, TENSOR))
        builder.call_method(SELF, "register_buffer", tensor.name, value, **options)
    elif isinstance(holder, Index):
        if holder.at == 0:
            builder.add(Assign(holder.of, call("nn.ParameterList")))
        builder.call_method(holder.of, "append", call("nn.Parameter", value))
    else:
        builder.add(Assign(holder, call("nn.Parameter", value)))
    if initializer.scheme is not None and not _filling(initializer):
        _initialise(builder, holder, initializer)


def _first_value(tensor: TensorDef) -> Value:
    if tensor.computation:
        return computed_value(tensor)
    if tensor.type.is_float:
        return _new_tensor(tensor.initializer)
    dtype = Name(f"torch.{tensor.type.dtype}")
    return call("torch.tensor", _as_lists(tensor.initializer.value), dtype=dtype)


def _new_tensor(initializer: Initializer) -> Expr:
    shape = initializer.weight.shape
    sizes = shape or ((),)
    if filling := _filling(initializer):
        return call(f"torch.{filling}", *sizes)
    if initializer.scheme is not None:
        return call("torch.empty", *sizes)
    if isinstance(initializer.value, tuple) or not shape:
        return _literal(initializer.value)
    if isinstance(initializer.value, float):
        return call("torch.full", shape, initializer.value)
    return call("torch.full", shape, call("float", initializer.value))


def _initialise(builder: Builder, tensor: Expr, initializer: Initializer) -> None:
    if filling := _filling(initializer):
        made = call(f"nn.init.{filling}_", tensor)
    elif initializer.scheme is not None:
        scheme = SCHEMES[initializer.scheme]
        arguments = written_arguments(scheme.options, initializer.options)
        made = call(f"nn.init.{scheme.function}", tensor, *arguments)
    elif isinstance(initializer.value, tuple):
        values = builder.lower(_literal(initializer.value))
        copy = call(Attribute(tensor, "copy_"), values)
        builder.add(With(call("torch.no_grad"), [Evaluate(copy)]))
        return
    else:
        made = call("nn.init.constant_", tensor, initializer.value)
    builder.add(Evaluate(builder.lower(made)))


def _filling(initializer: Initializer) -> str:
    """`zeros` or `ones`, however the author said it; or else nothing."""
    if initializer.scheme is None and type(initializer.value) is float:
        return _FILLED.get(initializer.value, "")
    return initializer.scheme if initializer.scheme in ("zeros", "ones") else ""


def _literal(values: Value) -> Expr:
    if _has_float(values):
        return call("torch.tensor", _as_lists(values))
    dtype = call("torch.get_default_dtype")
    return call("torch.tensor", _as_lists(values), dtype=dtype)


def _as_lists(value: Value) -> Value:
    if isinstance(value, tuple):
        return ListDisplay(tuple(map(_as_lists, value)))
    return value


def _has_float(value: Value) -> bool:
    """Only a constant counts, as a float param may be given an integer."""
    if isinstance(value, tuple):
        return any(map(_has_float, value))
    return isinstance(value, float)
