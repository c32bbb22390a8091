"""The calls that construct one module, and the statements that give it its values."""

from typing import Any

from fcgen.compiler.catalog.inits import SCHEMES
from fcgen.compiler.catalog.options import Option
from fcgen.compiler.emit.lowering import Block
from fcgen.compiler.emit.statements import Statement
from fcgen.compiler.resolve.definitions import CallDef, LayerDef, Start, TensorDef
from fcgen.compiler.symbolic import Expr, show
from fcgen.compiler.symbolic.nodes import call, is_op, name, node
from fcgen.compiler.symbolic.types import Row

_FILLED = {0.0: "zeros", 1.0: "ones"}


def attribute(of: Expr, id: str) -> Expr:
    return node("attribute", of, id)


def _whole(value: Any) -> Any:
    """`kernel`, where the resolver has spelt out `(kernel[0], kernel[1])`."""
    if type(value) is tuple and value and is_op(value[0], "index"):
        items = value[0].args[0]
        spelt = [
            is_op(v, "index") and v.args == (items, i) for i, v in enumerate(value)
        ]
        if all(spelt) and is_op(items, "symbol"):
            return items
    return value


def _arguments(
    options: tuple[Option, ...], values: dict[str, Any], fixed: frozenset[Expr]
) -> list[Any]:
    """Those that differ from PyTorch's defaults, by position for as long as is usual."""
    arguments, by_position = [], True
    for option in options:
        value = values[option.name]
        is_default = value == option.default or (
            type(value) is tuple
            and option.accepts.length > 0
            and set(value) == {option.default}
        )
        is_written = not (option.own or is_default)
        by_position = by_position and option.positional and is_written
        if is_written:
            whole = _whole(value)
            value = whole if whole in fixed and option.accepts.length > 0 else value
            arguments.append(
                value if by_position else node("keyword", option.name, value)
            )
    return arguments


def layer_call(layer: LayerDef, class_name: str, fixed: frozenset[Expr]) -> Expr:
    """`fixed` holds the params that are typed as tuples."""
    options = layer.options
    # Stubs type a list of any length as `list[int]`, and one of fixed length as a tuple.
    if type(options.get("normalized_shape")) is tuple:
        sizes = options["normalized_shape"]
        shape = sizes[0] if len(sizes) == 1 else node("list", *sizes)
        options = options | {"normalized_shape": shape}
    arguments = _arguments(layer.kind.options, options, fixed)
    always: dict[str, Any] = dict(layer.kind.always)
    return call(class_name, *arguments, **always)


def block_call(use: CallDef, fixed: frozenset[Expr]) -> Expr:
    arguments, by_position = [], True
    for argument, value in zip(use.block.arguments, use.values, strict=True):
        if isinstance(argument.type, Row) and _whole(value) in fixed:
            value = _whole(value)
        is_named_alike = is_op(value, "symbol") and show(value) == argument.name
        by_position = by_position and (argument.default is None or is_named_alike)
        if by_position:
            arguments.append(value)
        elif value != argument.default:
            arguments.append(node("keyword", argument.name, value))
    return call(use.block.name, *arguments)


def plain_data(value: Any) -> Any:
    """A custom module's argument, with Python's lists and dicts."""
    if isinstance(value, dict):
        return node("dict", *((key, plain_data(item)) for key, item in value.items()))
    return node("list", *map(plain_data, value)) if isinstance(value, list) else value


def _literal(values: Any) -> Expr:
    def nested(value: Any) -> Any:
        return node("list", *map(nested, value)) if type(value) is tuple else value

    def has_float(value: Any) -> bool:
        """Only a constant counts, as a float param may be given an integer."""
        return (
            any(map(has_float, value))
            if type(value) is tuple
            else isinstance(value, float)
        )

    if has_float(values):
        return call("torch.tensor", nested(values))
    return call("torch.tensor", nested(values), dtype=call("torch.get_default_dtype"))


def _filling(start: Start) -> str:
    """`zeros` or `ones`, however the author said it; or else nothing."""
    if start.scheme is None and type(start.value) is float:
        return _FILLED.get(start.value, "")
    return start.scheme if start.scheme in ("zeros", "ones") else ""


def _initialise(block: Block, tensor: Expr, start: Start) -> None:
    if filling := _filling(start):
        made = call(f"nn.init.{filling}_", tensor)
    elif start.scheme is not None:
        scheme = SCHEMES[start.scheme]
        arguments = _arguments(scheme.options, start.options, frozenset())
        made = call(f"nn.init.{scheme.function}", tensor, *arguments)
    elif type(start.value) is tuple:
        values = block.lower(_literal(start.value))
        copy = Statement("{}.copy_({})", (tensor, values))
        block.statements.append(
            Statement("with {}:", (call("torch.no_grad"),), body=[copy])
        )
        return
    else:
        made = call("nn.init.constant_", tensor, start.value)
    block.add("{}", block.lower(made))


def initialise_layer(block: Block, holder: Expr, layer: LayerDef) -> None:
    for start in layer.starts:
        id, present = start.weight.name, start.weight.present
        tensor = attribute(holder, id)
        if id not in ("weight", "bias"):
            tensor = call(attribute(holder, "get_parameter"), id)
        elif present is not True:
            present = node("is not", tensor, None)
        elif id == "bias" and layer.kind.stem == "conv":
            block.add("assert {} is not None", tensor)  # Its type is optional.
        with block.provided(present):
            _initialise(block, tensor, start)


def write_tensor(block: Block, tensor: TensorDef) -> None:
    start, shape = tensor.start, tensor.start.weight.shape
    sizes = shape or ((),)
    if filling := _filling(start):
        value = call(f"torch.{filling}", *sizes)
    elif start.scheme is not None:
        value = call("torch.empty", *sizes)
    elif type(start.value) is tuple or not shape:
        value = _literal(start.value)
    elif isinstance(start.value, float):
        value = call("torch.full", shape, start.value)
    else:
        value = call("torch.full", shape, call("float", start.value))
    holder = name(f"self.{tensor.name}")
    if start.weight.buffer:
        block.add("{}: Tensor", holder)
        block.add(
            f"self.register_buffer({show(tensor.name)}, {{}})", block.lower(value)
        )
    else:
        block.add("{} = nn.Parameter({})", holder, block.lower(value))
    if start.scheme is not None and not filling:
        _initialise(block, holder, start)
