"""What a model or a block takes: its params, and inputs whose shapes may name sizes."""

from collections.abc import Mapping
from typing import Any

from fcgen import limits
from fcgen.catalog.site import Site
from fcgen.catalog.tensors import TensorType
from fcgen.diagnostics import Problem
from fcgen.read.spec import Block, Given, Input
from fcgen.resolve.definitions import Argument
from fcgen.resolve.scope import Scope
from fcgen.symbolic import BATCH, Value, equal, is_free, show, show_shape
from fcgen.symbolic.nodes import type_of
from fcgen.symbolic.types import (
    ListOf,
    Row,
    Type,
    describe,
    fits,
    is_list,
    item_type,
    of_any_length,
)


def written_sizes(input: Input) -> tuple[Any, ...]:
    shape = input.shape.value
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
    return {name: param.default.value for name, param in block.params.items()}


def input_type(input: Input, scope: Scope) -> TensorType:
    shape = scope.shape(input.shape, "an input's size", free=True)
    if len(shape) >= limits.RANK:
        message = f"this shape has more than {limits.RANK - 1} dimensions"
        raise Problem("limit", message, "use fewer", input.shape.span)
    batch: Any = scope.names.get("batch", BATCH)
    return TensorType((batch, *shape), input.dtype)


def bind_block(
    block: Block, site: Site, given: Mapping[str, Value]
) -> dict[str, Value]:
    """The value of each of a block's names in one use. Its inputs fill in the sizes."""
    values = dict(given)
    lists = {k for k, value in defaults(block).items() if type(value) is tuple}
    for input, actual, label in zip(
        block.inputs, site.inputs, site.labels, strict=True
    ):
        written = written_sizes(input)
        if input.shape.value in lists:
            values.setdefault(input.shape.value, actual.shape[1:])
        elif len(written) == len(actual.shape) - 1:
            for name, size in zip(written, actual.shape[1:], strict=True):
                if isinstance(name, str) and name.isidentifier():
                    values.setdefault(name, size)
        elif type(input.shape.value) is tuple or input.shape.value in size_names(block):
            raise _misfit(
                "rank-mismatch", site, input, show_written(input), actual, label
            )
    values = defaults(block) | values | {"batch": site.x.shape[0]}
    for name in block.params:
        if is_free(values[name]):
            raise Problem(
                "free-size",
                f"the param {name} of {site.kind} would be {show(values[name])}, which "
                "may differ from call to call",
                f"remove {name} from the block's params, to make it a size of its input",
            )
    return values


def check_block_inputs(block: Block, site: Site, wanted: list[TensorType]) -> None:
    for input, declared, actual, label in zip(
        block.inputs, wanted, site.inputs, site.labels, strict=True
    ):
        if len(declared.shape) != len(actual.shape):
            raise _misfit("rank-mismatch", site, input, str(declared), actual, label)
        if declared.dtype != actual.dtype:
            raise Problem(
                "dtype-mismatch",
                f"{site.kind} takes {declared.dtype}, but {label} is {actual.dtype}",
                f"declare it in the block: {{shape: [...], dtype: {actual.dtype}}}",
            )
        for size, got in zip(declared.shape, actual.shape, strict=True):
            if (same := equal(size, got)) is False:
                raise _misfit(
                    "shape-mismatch", site, input, str(declared), actual, label
                )
            site.require(same, "", "", "", silent="an input has the wrong size")


def show_written(input: Input) -> str:
    return show_shape((BATCH, *written_sizes(input))).replace('"', "")


def _misfit(
    code: str, site: Site, input: Input, declared: str, actual: TensorType, label: str
) -> Problem:
    return Problem(
        code,
        f"{site.kind} takes {declared} as {input.name.value}, got {actual} from {label}",
        f"change what it reads, or the block's input on line {input.shape.span.line}; "
        "a bare name there takes any size",
    )


def check_like_default(name: str, value: Value, default: Value) -> None:
    """A param keeps the type of its default; whether a float will do, its uses decide."""
    wanted, got = of_any_length(type_of(default)), type_of(value)
    if not (fits(got, wanted) or fits(_as_ints(got), _as_ints(wanted))):
        raise Problem(
            "wrong-type",
            f"{name} is {describe(wanted)}, got {describe(got)}",
            f"give a value like its default{' in brackets' * is_list(wanted)}: "
            + show(default).replace("(", "[").replace(",)", ")").replace(")", "]"),
        )


def _as_ints(type_: Type) -> Type:
    if isinstance(type_, Row):
        return Row(tuple(map(_as_ints, type_.items)))
    if isinstance(type_, ListOf):
        return ListOf(_as_ints(type_.item))
    return int if type_ is float else type_


def check_length(argument: Argument, value: Value) -> None:
    if not fits(_as_ints(type_of(value)), _as_ints(argument.type)):
        message = f"{argument.name} is {describe(argument.type)}, got {show(value)}"
        raise Problem("wrong-type", message, "give a value like its default")


def passed(argument: Argument, value: Any, scope: Scope) -> Value:
    """A value for a block's param, held to the type that the block's layers gave it."""
    assert scope.usage is not None
    scalar = argument.type
    while is_list(scalar):
        scalar = item_type(scalar)
    assert isinstance(scalar, type)
    scope.usage.feeds(value, scalar, argument.words)
    if isinstance(argument.type, Row) and is_list(type_of(value)):
        value = scope.expand(value, len(argument.type.items))
    if not fits(type_of(value), argument.type):
        message = f"{argument.name} is {describe(argument.type)}, got {show(value)}"
        help = "give a value like its default, or write the default as a float"
        raise Problem("wrong-type", message, help)
    if argument.words and isinstance(value, str) and value not in argument.words:
        help = f"use {' or '.join(argument.words)}"
        raise Problem("bad-value", f"{argument.name} cannot be {value!r}", help)
    result: Value = value
    return result
