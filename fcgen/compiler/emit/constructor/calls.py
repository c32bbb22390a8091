"""The call that constructs one module."""

from collections.abc import Mapping
from typing import Any

from fcgen.compiler.catalog.options import Option
from fcgen.compiler.resolve.definitions import CallDef, CustomDef, LayerDef
from fcgen.compiler.symbolic import Expr, Value
from fcgen.compiler.symbolic.nodes import (
    DictDisplay,
    Index,
    Keyword,
    ListDisplay,
    Symbol,
    call,
)
from fcgen.compiler.symbolic.types import Row


def _whole(value: Value, tuples: frozenset[Symbol]) -> Value:
    """`kernel`, where the resolver has spelt out `(kernel[0], kernel[1])`."""
    match value:
        case (Index(Symbol() as items), *_) if items in tuples:
            places = [(e.of, e.at) if isinstance(e, Index) else None for e in value]
            if places == [(items, at) for at in range(len(places))]:
                return items
    return value


def written_arguments(
    options: tuple[Option, ...],
    values: Mapping[str, Value],
    tuples: frozenset[Symbol] = frozenset(),
) -> list[Value]:
    """Those that differ from PyTorch's defaults, by position for as long as is usual.

    `tuples` holds the params that are typed as tuples.
    """
    arguments, by_position = [], True
    for option in options:
        value, is_tuple = values[option.name], option.accepts.length > 0
        is_default = value == option.default or (
            is_tuple and isinstance(value, tuple) and set(value) == {option.default}
        )
        is_written = not (option.own or is_default)
        by_position = by_position and option.positional and is_written
        if is_written:
            value = _whole(value, tuples) if is_tuple else value
            arguments.append(value if by_position else Keyword(option.name, value))
    return arguments


def layer_call(layer: LayerDef, class_name: str, tuples: frozenset[Symbol]) -> Expr:
    options = layer.options
    # Stubs type a list of any length as `list[int]`, and one of fixed length as a tuple.
    if isinstance(sizes := options.get("normalized_shape"), tuple):
        shape = sizes[0] if len(sizes) == 1 else ListDisplay(sizes)
        options = options | {"normalized_shape": shape}
    arguments = written_arguments(layer.kind.options, options, tuples)
    always = (Keyword(name, _as_value(value)) for name, value in layer.kind.always)
    return call(class_name, *arguments, *always)


def block_call(use: CallDef, tuples: frozenset[Symbol]) -> Expr:
    arguments, by_position = [], True
    for argument, value in zip(use.block.arguments, use.values, strict=True):
        if isinstance(argument.type, Row):
            value = _whole(value, tuples)
        is_named_alike = isinstance(value, Symbol) and value.id == argument.name
        by_position = by_position and (argument.default is None or is_named_alike)
        if by_position:
            arguments.append(value)
        elif value != argument.default:
            arguments.append(Keyword(argument.name, value))
    return call(use.block.name, *arguments)


def custom_call(custom: CustomDef, class_name: str) -> Expr:
    named = (Keyword(name, _as_value(value)) for name, value in custom.args.items())
    return call(class_name, *named)


def _as_value(data: Any) -> Value:
    """Plain data, with Python's lists and dicts."""
    if isinstance(data, dict):
        return DictDisplay(tuple((key, _as_value(item)) for key, item in data.items()))
    return ListDisplay(tuple(map(_as_value, data))) if isinstance(data, list) else data
