"""One use of a block: the params that it gives, and the sizes that its inputs bind."""

from collections.abc import Mapping

from fcgen.compiler.catalog.site import Site
from fcgen.compiler.catalog.tensors import TensorType
from fcgen.compiler.diagnostics import ErrorCode, Problem
from fcgen.compiler.read.spec import Block, Given, Input
from fcgen.compiler.resolve.definitions import Argument, CallDef, Definition
from fcgen.compiler.resolve.guards.choices import check_choice
from fcgen.compiler.resolve.plan import Step
from fcgen.compiler.resolve.scope import Scope
from fcgen.compiler.resolve.signature import (
    defaults,
    like_default,
    size_names,
    written_sizes,
    wrong_type,
)
from fcgen.compiler.symbolic import BATCH, Value, equal, is_free, show, show_shape
from fcgen.compiler.symbolic.bindings import share
from fcgen.compiler.symbolic.evaluation import substitute
from fcgen.compiler.symbolic.nodes import Role, Symbol, type_of
from fcgen.compiler.symbolic.types import Row, fits, is_list, item_type
from fcgen.text import suggest


def block_arguments(
    step: Step, scope: Scope, problems: list[Problem]
) -> dict[str, Value] | None:
    """The params that one use of a block gives, or None after adding to `problems`."""
    assert step.block is not None
    values = {}
    for name, given in step.entry.options.items():
        try:
            values[name] = _argument(step.block.source, name, given, scope)
        except Problem as problem:
            problem.span = given.span
            problems.append(problem)
    return values if len(values) == len(step.entry.options) else None


def _argument(block: Block, name: str, given: Given, scope: Scope) -> Value:
    if name not in block.params:
        help = suggest(name, block.params, "params")
        if name in size_names(block):
            help = f"remove it: {name} is taken from the shape of the input"
        raise Problem("unknown-option", f"{block.name.value} has no param {name}", help)
    param = block.params[name]
    value = scope.compute(_quote_words(given, param.default.value, scope), name)
    value = like_default(name, value, param.default.value)
    check_choice(name, value, param.choices)
    return value


def _quote_words(given: Given, default: Value, scope: Scope) -> Given:
    """Where a param takes words, a bare word that is not a name in scope is itself."""

    def quote(value: Value, like: Value) -> Value:
        if type(value) is tuple and type(like) is tuple and like:
            last = len(like) - 1
            return tuple(quote(v, like[min(i, last)]) for i, v in enumerate(value))
        is_word = isinstance(value, str) and value.replace("-", "_").isidentifier()
        if is_word and isinstance(like, str) and value not in scope.names:
            return repr(value)
        return value

    return Given(quote(given.value, default), given.span)


def bind_block(
    block: Block, site: Site, given: Mapping[str, Value]
) -> dict[str, Value]:
    """The value of each of a block's names in one use. Its inputs fill in the sizes."""
    values = dict(given)
    lists = {k for k, value in defaults(block).items() if type(value) is tuple}
    for input, actual, label in zip(
        block.inputs, site.inputs, site.labels, strict=False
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
                "rank-mismatch", site, input, _show_written(input), actual, label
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
        block.inputs, wanted, site.inputs, site.labels, strict=False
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
            site.remember(same, silent="an input has the wrong size")


def _show_written(input: Input) -> str:
    return show_shape((BATCH, *written_sizes(input))).replace('"', "")


def _misfit(
    code: ErrorCode,
    site: Site,
    input: Input,
    declared: str,
    actual: TensorType,
    label: str,
) -> Problem:
    at = input.shape.span
    return Problem(
        code,
        f"{site.kind} takes {declared} as {input.name.value}, got {actual} from {label}",
        f"change what it reads, or the block's input at {at.path}:{at.line}; "
        "a bare name there takes any size",
    )


def define_call(
    block: Definition, site: Site, given: Mapping[str, Value], scope: Scope
) -> tuple[CallDef, tuple[TensorType, ...]]:
    """The call and its results, with the block's symbols put in the caller's terms."""
    source = block.plan.source
    names = bind_block(source, site, given)
    values = {BATCH: names["batch"]}
    for name in size_names(source):
        values[Symbol(name, Role.SIZE, int, block.name)] = names[name]
    for argument in block.arguments:
        if argument.symbol not in values:
            values[argument.symbol] = _passed(argument, names[argument.name], scope)

    def in_caller(type_: TensorType) -> TensorType:
        shape = substitute(type_.shape, values)
        return TensorType(tuple(map(share, shape)), type_.dtype)

    check_block_inputs(source, site, list(map(in_caller, block.inputs.values())))
    arguments = tuple(values[each.symbol] for each in block.arguments)
    outputs = tuple(in_caller(type_) for _, type_ in block.outputs)
    return CallDef(block, arguments, values), outputs


def _passed(argument: Argument, value: Value, scope: Scope) -> Value:
    """A value for a block's param, held to the type that the block's layers gave it."""
    assert scope.usage is not None
    scalar = argument.type
    while is_list(scalar):
        scalar = item_type(scalar)
    assert isinstance(scalar, type)
    scope.usage.feeds(value, scalar, argument.words)
    scope.usage.word_uses.passes(value, argument.symbol)
    if isinstance(argument.type, Row) and is_list(type_of(value)):
        value = scope.expand(value, len(argument.type.items))
    if not fits(type_of(value), argument.type):
        raise wrong_type(argument, value, ", or write the default as a float")
    if isinstance(value, str):
        check_choice(argument.name, value, argument.words)
    return value
