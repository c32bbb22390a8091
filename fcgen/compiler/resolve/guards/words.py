"""Which words a param takes when it has no `one_of`: those that it picks among."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from fcgen.compiler.symbolic import Expr, Value
from fcgen.compiler.symbolic.nodes import (
    Comparison,
    Conditional,
    FunctionCall,
    Not,
    Symbol,
    symbols_in,
    type_of,
    walk,
)
from fcgen.compiler.symbolic.types import ListOf, Row, Type


def holds_words(type_: Type) -> bool:
    if isinstance(type_, Row):
        return any(map(holds_words, type_.items))
    return holds_words(type_.item) if isinstance(type_, ListOf) else type_ is str


def words_in(value: Value) -> list[str]:
    """The words that are written out in a value, where they may be its result."""
    return [each for each in _sources(value) if isinstance(each, str)]


def _symbols_of(value: Value) -> list[Symbol]:
    return [each for each in _sources(value) if isinstance(each, Symbol)]


def _sources(value: Value) -> Iterator[str | Symbol]:
    """The words and the symbols that the value's own words come from."""
    match value:
        case tuple():
            for item in value:
                yield from _sources(item)
        case _ if not holds_words(type_of(value)):
            pass
        case str() | Symbol():
            yield value
        case FunctionCall(arguments=parts):
            yield from _sources(parts)
        case Conditional(_, then, otherwise):
            yield from _sources((then, otherwise))
        case Expr():  # A field that is text is an operator.
            yield from _sources(tuple(f for f in value.fields if type(f) is not str))


class WordUses:
    """What a spec does with words, as they pass from params to loops and to blocks."""

    def __init__(self) -> None:
        self.compared: dict[Symbol, list[str]] = defaultdict(list)
        self._open: set[Symbol] = set()  # any word has a meaning for these
        self._given: dict[Symbol, list[str]] = defaultdict(list)
        self._to: dict[Symbol, list[Symbol]] = defaultdict(list)
        self._from: dict[Symbol, list[Symbol]] = defaultdict(list)

    def notice(self, value: Value) -> None:
        """Note the comparisons in an expression that the author wrote."""
        if not any(holds_words(each.type) for each in symbols_in(value)):
            return
        for part in walk(value, into_bindings=False):
            match part:
                case Comparison(operator, left, right):
                    self._compare(left, right, picks=operator in ("==", "in"))
                    self._compare(right, left, picks=operator == "==")
                case Conditional(condition) | Not(condition):
                    self.leave_open(symbols_in(condition))

    def _compare(self, subject: Value, others: Value, picks: bool) -> None:
        symbols = _symbols_of(subject)
        for symbol in symbols:
            self.compared[symbol] += words_in(others)
        if not picks or symbols_in(others):
            self.leave_open(symbols)

    def leave_open(self, symbols: Iterable[Symbol]) -> None:
        self._open.update(symbols)

    def passes(self, value: Value, receiver: Symbol) -> None:
        """Note that a loop's variable, or a block's param, gets this value."""
        if holds_words(receiver.type):
            self._given[receiver] += words_in(value)
            for sender in _symbols_of(value):
                self._to[sender].append(receiver)
                self._from[receiver].append(sender)

    def picked_by(self, param: Symbol) -> list[str]:
        """The words that the param only picks among, or none if it is open."""
        receivers = _reached(param, self._to)
        words = list(dict.fromkeys(w for s in receivers for w in self.compared[s]))
        return words if len(words) > 1 and self._open.isdisjoint(receivers) else []

    def given_to(self, param: Symbol, own: Mapping[Symbol, list[str]]) -> list[str]:
        """The words that reach the param by design. `own` holds each param's."""
        words = []
        for sender in _reached(param, self._from):
            words += [*own.get(sender, ()), *self._given[sender]]
            words += (w for s in _reached(sender, self._to) for w in self.compared[s])
        return words


def _reached(start: Symbol, edges: Mapping[Symbol, list[Symbol]]) -> dict[Symbol, None]:
    found, waiting = {start: None}, [start]
    while waiting:
        new = [each for each in edges.get(waiting.pop(), ()) if each not in found]
        found |= dict.fromkeys(new)
        waiting += new
    return found
