"""What a formula's code does with its inputs, for lints and for comparing specs."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from fcgen.compiler.catalog.functions import FUNCTIONS
from fcgen.compiler.catalog.functions.function import ANY, Function, parameters
from fcgen.compiler.catalog.functions.operators import OPERATORS
from fcgen.compiler.symbolic import Expr
from fcgen.compiler.symbolic.nodes import is_op

_NONE: frozenset[int] = frozenset()
# Calls that rules write in the place of another.
_WRITTEN_FOR = {
    "to": FUNCTIONS["float"],
    "vector_norm": FUNCTIONS["norm"],
    "div": OPERATORS["//"],
}


class Traits(NamedTuple):
    """Inputs go by their index. Each is taken to need a gradient."""

    nonlinear: bool = False
    saves_inputs: frozenset[int] = _NONE  # backward needs their values
    saves_output: bool = False  # backward needs the result's values
    aliases: frozenset[int] = _NONE  # the result can be their own memory
    random: bool = False
    reads: frozenset[int] = _NONE  # their values matter, not only their shapes
    gradient: bool = False  # one can flow back to an input
    is_tensor: bool = False


def traits(code: Any) -> Traits:
    if type(code) is tuple:
        return _either(map(traits, code))
    if not isinstance(code, Expr):
        return Traits()
    op, args = code.op, code.args
    match op:
        case "name" if args[0][1:].isdigit() and args[0][0] == "$":
            own = frozenset({int(args[0][1:])})
            return Traits(aliases=own, reads=own, gradient=True, is_tensor=True)
        case "attribute":
            return Traits() if args[1] == "shape" else traits(args[0])
        case "if" | "list":
            return traits(args)
        case "index":
            return _indexed(*args)
        case "call":
            return _called(args[0], args[1:])
    return _applied(OPERATORS[op], args) if op in OPERATORS else Traits()


def _either(parts: Iterable[Traits]) -> Traits:
    merged: Any = Traits()
    for part in parts:
        merged = Traits(*(a | b for a, b in zip(merged, part, strict=True)))
    return Traits(*merged)


def _indexed(of: Any, at: Any) -> Traits:
    source, places = traits(of), traits(at)
    items = at if type(at) is tuple else (at,)
    copies = places.reads or any(is_op(each, "list") for each in items)
    return _either((source, places))._replace(
        saves_inputs=source.saves_inputs
        | (places.aliases if source.gradient else _NONE),
        saves_output=source.saves_output and not copies,
        aliases=_NONE if copies else source.aliases,
        gradient=source.gradient,
    )


def _called(callee: Any, args: tuple[Any, ...]) -> Traits:
    if isinstance(callee, str):
        module, _, id = callee.rpartition(".")
        if module in ("", "math"):
            return Traits()
    else:
        id, args = callee.args[1], (callee.args[0], *args)
    function = _WRITTEN_FOR.get(id) or FUNCTIONS.get(id)
    if id == "expand_as":
        args = args[:1]
    return _applied(function, args) if function else Traits()


def _applied(function: Function, args: tuple[Any, ...]) -> Traits:
    names = [each.name for each in parameters(function.signature)]
    codes = {
        id: code
        for id, code in zip(names, args, strict=False)
        if not is_op(code, "keyword")
    }
    codes |= {each.args[0]: each.args[1] for each in args if is_op(each, "keyword")}
    given = {id: traits(code) for id, code in codes.items()}
    inner = _either(given.values()) if function.reads else Traits()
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
        bends = bool(inner.reads)
    else:
        factors = function.nonlinear.split()
        bends = bool(factors) and all(given[id].reads for id in factors)
    first = given[names[0]] if function.view else Traits()
    return Traits(
        nonlinear=inner.nonlinear or bends,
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
