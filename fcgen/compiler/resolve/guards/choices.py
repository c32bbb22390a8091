"""Holding a param to its choices: those of `one_of`, or the words that it implies."""

from collections.abc import Iterator, Sequence

from fcgen.compiler.diagnostics import FROM_SET, Findings, Problem, Suspicion
from fcgen.compiler.read.spec import Block, Param
from fcgen.compiler.resolve.definitions import (
    Argument,
    CallDef,
    Choices,
    Definition,
    Guard,
    all_steps,
)
from fcgen.compiler.resolve.guards.words import WordUses, words_in
from fcgen.compiler.resolve.network import Node
from fcgen.compiler.symbolic import Value, show
from fcgen.compiler.symbolic.functions import index
from fcgen.compiler.symbolic.nodes import Comparison, Role, Symbol, type_of
from fcgen.compiler.symbolic.types import ListOf, Row, describe
from fcgen.text import closest, joined, respell, short


def check_defaults(block: Block, findings: Findings) -> None:
    """A default that is not among its param's choices breaks the block."""
    if block.broken:
        return
    for param in block.params.values():
        try:
            _check_default(param)
        except Problem as problem:
            findings.add_problem(problem, param.default.span)
            block.broken = True


def _check_default(param: Param) -> None:
    if not param.choices:
        return
    name, kind = param.name.value, type(param.choices[0])
    is_empty = kind is int and param.default.value == ()  # [] is a list of integers.
    if not (is_empty or _items(param.default.value, kind)):
        wanted, got = describe(kind), describe(type_of(param.default.value))
        message = f"each choice of {name} is {wanted}, but its default is {got}"
        help = "make one of the choices the default"
        raise Problem("wrong-type", message, help)
    check_choice(name, param.default.value, param.choices)


def check_choice(name: str, value: Value, choices: Choices, advice: str = "") -> None:
    """Refuse a value, or an item of a list, that is known not to be a choice."""
    if not choices:
        return
    for item in _items(value, type(choices[0])):
        if item not in choices:
            words = [short(str(each)) for each in choices]
            help = f"{name} takes {joined(words, 'or')}{advice}"
            if meant := isinstance(item, str) and closest(item, words):
                help = respell(f"did you mean {meant}? {help}", str(item), meant, words)
            message = f"{name} cannot be {short(repr(item))}"
            raise Problem("bad-value", message, help)


def _items(value: Value, kind: type) -> list[Value]:
    if type(value) is tuple:
        return [each for item in value for each in _items(item, kind)]
    is_alike = type(value) is kind or (kind is int and isinstance(value, float))
    return [value] if is_alike else []


def hold_to_choices(
    definitions: Sequence[Definition],
    root: Node,
    uses: WordUses,
    findings: Findings,
    stored: bool,
) -> list[Suspicion]:
    """Guard each param that has choices, and check the values of this network."""
    own = {
        argument.symbol: words_in(argument.one_of or argument.default)
        for definition in definitions
        for argument in definition.arguments
    }
    if stored:
        for argument in definitions[-1].arguments:
            own[argument.symbol] += words_in(root.option(argument.name))
    limited: dict[str, list[tuple[Argument, Choices]]] = {}
    for definition in definitions:
        for argument in definition.arguments:
            choices = argument.one_of
            if choices:
                _check_compared(definition, argument, uses, findings)
            elif not argument.words and (picked := uses.picked_by(argument.symbol)):
                given = uses.given_to(argument.symbol, own)
                choices = tuple(dict.fromkeys([*picked, *given]))
            if choices:
                limited.setdefault(definition.name, []).append((argument, choices))
        definition.guards += tuple(
            guard
            for argument, choices in limited.get(definition.name, ())
            for guard in _guards(argument.name, argument.symbol, choices)
        )
    errors = findings.errors
    for node in (each for each in root.walk() if each.form == "block"):
        for argument, choices in limited.get(node.title, ()):
            _check_use(node, argument, choices, definitions[-1], findings)
        if node is root and findings.errors > errors:
            break  # Its blocks would only refuse the same word again.
    return [each for d in definitions for each in _idle_words(d, uses)]


def _check_use(
    node: Node,
    argument: Argument,
    choices: Choices,
    model: Definition,
    findings: Findings,
) -> None:
    advice = "" if argument.one_of else "; to allow more, list them all in one_of"
    span, notes = node.span, []
    if node.title == model.name:
        span, notes = model.plan.source.params[argument.name].default.span, [FROM_SET]
    with findings.catching(span, notes):
        check_choice(argument.name, node.option(argument.name), choices, advice)


def _check_compared(
    definition: Definition, argument: Argument, uses: WordUses, findings: Findings
) -> None:
    one_of = definition.plan.source.params[argument.name].one_of
    assert one_of is not None
    for word in uses.compared[argument.symbol]:
        if word not in argument.one_of:
            findings.add(
                one_of.span,
                "bad-value",
                f"{argument.name} is compared with {short(word)!r}, which it cannot be",
                "correct that word, or add it to one_of",
            )


def _idle_words(caller: Definition, uses: WordUses) -> Iterator[Suspicion]:
    """A word that a block gets and never looks for: a slip, or else "none of these"."""
    for step in all_steps(caller.steps):
        if not isinstance(call := step.made, CallDef):
            continue
        for argument, value in zip(call.block.arguments, call.values, strict=True):
            given = step.step.entry.options.get(argument.name)
            if given is None or argument.one_of or argument.words:
                continue
            for word in words_in(value):
                picked = uses.picked_by(argument.symbol)
                if picked and word not in (*picked, *words_in(argument.default)):
                    yield Suspicion(
                        "unused",
                        f"{call.block.name} picks nothing for {short(word)!r}",
                        f"use {joined(picked, 'or')}; if this word means none of them, "
                        f"list all the words of {argument.name} in one_of",
                        given.span,
                    )


def _guards(name: str, value: Value, choices: Choices) -> Iterator[Guard]:
    type_ = type_of(value)
    if isinstance(type_, ListOf):
        item = Symbol("item", Role.LOOP, type_.item, f"choices of {show(value)}")
        for guard in _guards(name, item, choices):
            yield guard._replace(loops=((item, value), *guard.loops))
    elif isinstance(type_, Row):
        for place in range(len(type_.items)):
            yield from _guards(name, index(value, place), choices)
    elif type_ is type(choices[0]):
        words = joined([repr(each) for each in choices], "or")
        condition = Comparison("in", value, choices, bool)
        yield Guard(condition, f"{name} must be {words}", value)
