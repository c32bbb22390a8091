"""What a formula's code does with its inputs, for lints and for comparing specs."""

from collections.abc import Iterable
from functools import partial, reduce
from operator import or_
from typing import NamedTuple

from fcgen.compiler.catalog.functions import FUNCTIONS
from fcgen.compiler.catalog.functions.function import ANY, Function, parameters
from fcgen.compiler.catalog.functions.operators import OPERATORS
from fcgen.compiler.symbolic.nodes import (
    Attribute,
    Binary,
    BitNot,
    Comparison,
    Conditional,
    FunctionCall,
    Index,
    Keyword,
    ListDisplay,
    Name,
    Negate,
    Value,
)

_NONE: frozenset[int] = frozenset()
# Calls that rules write in the place of another.
_WRITTEN_FOR = {
    "to": FUNCTIONS["float"],
    "vector_norm": FUNCTIONS["norm"],
    "div": OPERATORS["//"],
}


class Traits(NamedTuple):
    """The sets hold indices of inputs. Every input is assumed to need a gradient."""

    nonlinear: bool = False
    saves_inputs: frozenset[int] = _NONE  # backward needs their values
    saves_output: bool = False  # backward needs the result's values
    aliases: frozenset[int] = _NONE  # the result can be their own memory
    random: bool = False
    reads: frozenset[int] = _NONE  # their values matter, not only their shapes
    gradient: bool = False  # one can flow back to an input
    is_tensor: bool = False


def traits(code: Value) -> Traits:
    match code:
        case tuple():
            return _union(map(traits, code))
        case Name(id) if id.startswith("$") and id[1:].isdigit():
            own = frozenset({int(id[1:])})
            return Traits(aliases=own, reads=own, gradient=True, is_tensor=True)
        case Attribute(of, "indices"):
            return traits(of)._replace(gradient=False)
        case Attribute(of, id) if id != "shape":
            return traits(of)
        case Conditional() | ListDisplay():
            return traits(code.fields)
        case Index(of, at):
            return _indexed(of, at)
        case FunctionCall(Attribute(of, id), arguments):
            return _called(id, (of, *arguments))
        case FunctionCall(str(dotted), arguments):
            module, _, id = dotted.rpartition(".")
            return Traits() if module in ("", "math") else _called(id, arguments)
        case Binary(op, left, right) | Comparison(op, left, right) if op in OPERATORS:
            return _applied(OPERATORS[op], (left, right))
        case Negate(operand):
            return _applied(OPERATORS["neg"], (operand,))
        case BitNot(operand):
            return _applied(OPERATORS["~"], (operand,))
    return Traits()


def _union(parts: Iterable[Traits]) -> Traits:
    """Whatever holds for any of the parts."""
    return Traits(*(reduce(or_, field) for field in zip(Traits(), *parts, strict=True)))


def _indexed(of: Value, at: Value) -> Traits:
    source, places = traits(of), traits(at)
    items = at if type(at) is tuple else (at,)
    copies = places.reads or any(isinstance(each, ListDisplay) for each in items)
    return _union((source, places))._replace(
        saves_inputs=source.saves_inputs
        | (places.aliases if source.gradient else _NONE),
        saves_output=source.saves_output and not copies,
        aliases=_NONE if copies else source.aliases,
        gradient=source.gradient,
    )


def _called(id: str, args: tuple[Value, ...]) -> Traits:
    function = _WRITTEN_FOR.get(id) or FUNCTIONS.get(id)
    if id == "einsum":  # It treats its operands as a chain of `@` does.
        return traits(reduce(partial(Binary, "@"), args[1:]))
    if id in ("expand_as", "type_as"):
        args = args[:1]
    return _applied(function, args) if function else Traits()


def _applied(function: Function, args: tuple[Value, ...]) -> Traits:
    names = [each.name for each in parameters(function.signature)]
    codes = {
        id: code
        for id, code in zip(names, args, strict=False)
        if not isinstance(code, Keyword)
    }
    codes |= {each.id: each.value for each in args if isinstance(each, Keyword)}
    given = {id: traits(code) for id, code in codes.items()}
    inner = _union(given.values()) if function.reads else Traits()
    gradient = inner.gradient and function.gradient

    def needed(purpose: str) -> bool:
        if purpose == "mode":  # Only these modes look at the input again.
            return codes.get("mode") in ("reflect", "replicate", "area")
        if purpose == "exponent":  # A number as the exponent has a simpler derivative.
            return given.get("exponent", given.get("other", Traits())).is_tensor
        return not purpose or given.get(purpose, Traits()).gradient

    pairs = (each.partition("/") for each in function.saves.split())
    saved = {id for id, _, purpose in pairs if gradient and needed(purpose)}
    if function.nonlinear == ANY:
        is_nonlinear = bool(inner.reads)
    else:
        factors = function.nonlinear.split()
        is_nonlinear = bool(factors) and all(given[id].reads for id in factors)
    first = given[names[0]] if function.view else Traits()
    return Traits(
        nonlinear=inner.nonlinear or is_nonlinear,
        saves_inputs=inner.saves_inputs.union(
            *(each.aliases for id, each in given.items() if id in saved)
        ),
        saves_output="output" in saved or first.saves_output,
        aliases=first.aliases,
        random=inner.random
        or function.random == ANY
        or codes.get(function.random, 0) != 0,
        reads=inner.reads,
        gradient=gradient,
        is_tensor=inner.is_tensor or not function.reads,
    )
