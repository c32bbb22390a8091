"""What a model or a block takes: its params, and inputs whose shapes may name sizes."""

from typing import cast

from fcgen.compiler import limits
from fcgen.compiler.catalog.tensors import TensorType
from fcgen.compiler.diagnostics import Problem
from fcgen.compiler.read.spec import Block, Given, Input
from fcgen.compiler.resolve.definitions import Argument
from fcgen.compiler.resolve.scope import Scope
from fcgen.compiler.symbolic import BATCH, Size, Value, show
from fcgen.compiler.symbolic.algebra import coerce
from fcgen.compiler.symbolic.nodes import type_of
from fcgen.compiler.symbolic.types import (
    ListOf,
    Row,
    Type,
    describe,
    fits,
    is_list,
    of_any_length,
)


def written_sizes(input: Input) -> tuple[Value, ...]:
    """Its sizes before any is parsed: a name or an expression is still text."""
    shape: Value = input.shape.value
    return shape if type(shape) is tuple else (shape,)


def size_names(block: Block) -> dict[str, Given]:
    """The bare names in the block's input shapes that are not its params."""
    return {
        size: Given(size, input.shape.span)
        for input in block.inputs
        for size in written_sizes(input)
        if isinstance(size, str) and size.isidentifier() and size not in block.params
    }


def defaults(block: Block) -> dict[str, Value]:
    written = {name: param.default.value for name, param in block.params.items()}
    return {k: coerce(value, param_type(value)) for k, value in written.items()}


def param_type(default: Value) -> Type:
    return of_any_length(type_of(default))


def input_type(input: Input, scope: Scope) -> TensorType:
    shape = scope.shape(input.shape, "an input's size", free=True)
    if len(shape) >= limits.RANK:
        message = f"this shape has more than {limits.RANK - 1} dimensions"
        raise Problem("limit", message, "use fewer", input.shape.span)
    batch = cast(Size, scope.names.get("batch", BATCH))
    return TensorType((batch, *shape), input.dtype)


def like_default(name: str, value: Value, default: Value) -> Value:
    """The value, in the default's type. Whether a float will do, the param's uses decide."""
    wanted, got = param_type(default), type_of(value)
    if not (fits(got, wanted) or fits(_as_ints(got), _as_ints(wanted))):
        how = " in brackets" if is_list(wanted) else ""
        raise Problem(
            "wrong-type",
            f"{name} is {describe(wanted)}, got {describe(got)}",
            f"give a value like its default{how}: "
            + show(default).replace("(", "[").replace(",)", ")").replace(")", "]"),
        )
    return coerce(value, wanted)


def _as_ints(type_: Type) -> Type:
    if isinstance(type_, Row):
        return Row(tuple(map(_as_ints, type_.items)))
    if isinstance(type_, ListOf):
        return ListOf(_as_ints(type_.item))
    return int if type_ is float else type_


def check_length(argument: Argument, value: Value) -> None:
    if not fits(_as_ints(type_of(value)), _as_ints(argument.type)):
        raise wrong_type(argument, value)


def wrong_type(argument: Argument, value: Value, more_help: str = "") -> Problem:
    message = f"{argument.name} is {describe(argument.type)}, got {show(value)}"
    return Problem("wrong-type", message, f"give a value like its default{more_help}")
