"""The forms that are short for others: `mlp` for a repeat, and four for an `expr`."""

from dataclasses import replace
from functools import lru_cache

from fcgen.compiler import limits
from fcgen.compiler.diagnostics import Problem
from fcgen.compiler.read.spec import Entry, Given
from fcgen.compiler.symbolic import Value
from fcgen.compiler.symbolic.algebra import check_repeatable
from fcgen.compiler.symbolic.nodes import (
    Attribute,
    Index,
    Name,
    StarredIfList,
    call,
    walk,
)
from fcgen.compiler.symbolic.parser import parse

FORMULAS = ("expr", "add", "concat", "reshape", "permute")
# No expression can spell this name, so it hides none of the author's.
MLP_WIDTH = "$width"
RESIDUAL_SUM = call("$add", Name("input"), Name("prev"))


def parse_given(given: Given) -> Value:
    """The value with each text in it parsed as an expression."""
    try:
        parsed = parse_nested(given.value)
        check_repeatable(parsed)
        return parsed
    except Problem as problem:
        problem.span = given.span
        raise


def parse_nested(value: Value) -> Value:
    if isinstance(value, str):
        return parse(value)
    return tuple(map(parse_nested, value)) if type(value) is tuple else value


@lru_cache(maxsize=1024)  # Every pass of a repeat has the same formulas.
def names_in(parsed: Value) -> tuple[str, ...]:
    return tuple(part.id for part in walk(parsed) if isinstance(part, Name))


def expand_mlp(entry: Entry) -> Entry:
    """The entry as a repeat. The linears get its `init` and `parametrize`."""
    span, options = entry.span, entry.options
    width = {"out_features": Given(Name(MLP_WIDTH), options["hidden"].span)}
    linear = Entry("linear", span, options=width, init=entry.init)
    layers = [replace(linear, parametrize=entry.parametrize), *entry.layers]
    if "dropout" in options:
        rate = options["dropout"]
        layers.append(Entry("dropout", rate.span, options={"p": rate}))
    loop = {"for": Given(MLP_WIDTH, span), "in": options["hidden"]}
    return replace(entry, options=loop, layers=tuple(layers), init={}, parametrize=None)


def expand_formula(entry: Entry) -> Value:
    """The parsed formula that the entry stands for."""
    options, prev = entry.options, Name("prev")
    match entry.kind:
        case "add":
            if len(options["of"].value) > limits.NESTING:
                message = f"add takes at most {limits.NESTING} results"
                raise Problem("limit", message, "sum them in parts")
            return call("$add", *map(Name, options["of"].value))
        case "concat":
            dim = parse_given(options["dim"]) if "dim" in options else 1
            return call("cat", tuple(map(Name, options["of"].value)), dim=dim)
        case "permute":
            return call("permute", prev, parse_given(options["dims"]))
        case "reshape":
            shape = parse_given(options["shape"])
            if type(shape) is not tuple:
                shape = (StarredIfList(shape),)
            batch = Index(Attribute(prev, "shape"), 0)
            return call("reshape", prev, (batch, *shape))
    return parse_given(options["formula"])
