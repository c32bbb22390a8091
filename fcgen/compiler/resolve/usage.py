"""A param's type follows from its default and from the options that it feeds."""

from fcgen.compiler.diagnostics import Problem
from fcgen.compiler.read.spec import Param
from fcgen.compiler.resolve.definitions import Argument, Choices
from fcgen.compiler.resolve.guards.words import WordUses, words_in
from fcgen.compiler.symbolic import Expr, Value, show
from fcgen.compiler.symbolic.algebra import coerce
from fcgen.compiler.symbolic.evaluation import substitute
from fcgen.compiler.symbolic.functions import index
from fcgen.compiler.symbolic.nodes import (
    Attribute,
    Binary,
    Conditional,
    FunctionCall,
    Index,
    Symbol,
    Targets,
    symbols_in,
    type_of,
    walk,
)
from fcgen.compiler.symbolic.types import ListOf, Row, Type, is_list


class Usage:
    """What one class does with its params."""

    def __init__(self, defaults: dict[Symbol, Value], word_uses: WordUses) -> None:
        self.defaults = defaults
        self.word_uses = word_uses  # shared by all the classes
        self.seen: set[Symbol] = set()
        # The list that each loop variable runs over.
        self._loops: dict[Symbol, Value] = {}
        self._fed: set[tuple[Expr, type, Choices]] = set()
        self._scalars: dict[Symbol, set[type]] = {}
        self._words: dict[Symbol, Choices] = {}
        self._lengths: dict[Symbol, int] = {}

    def loops_over(self, targets: Targets, items: Value) -> None:
        if isinstance(targets, Symbol):
            self._loops[targets] = items
            self.word_uses.passes(items, targets)
            return
        sources: tuple[Value, ...] = (items,) * len(targets)
        match items:
            case FunctionCall("zip", lists):
                sources = lists
            case FunctionCall("enumerate", (numbered, *_)):
                sources = (), numbered
        for target, source in zip(targets, sources, strict=True):
            self.loops_over(target, source)

    def notice(self, value: Value) -> None:
        """Note the params that the value reads, and those that it needs as integers."""
        self.seen |= symbols_in(value)
        self.word_uses.notice(value)
        for part in walk(value, into_bindings=False):
            self.feeds(_integers_in(part), int)

    def feeds(self, value: Value, scalar: type, words: Choices = ()) -> None:
        """Note that the value goes where that kind of scalar, or one of the words, goes."""
        waiting = [(value, scalar, words)]
        while waiting:
            value, scalar, words = waiting.pop()
            if type(value) is tuple:
                waiting += [(item, scalar, words) for item in value]
            if not isinstance(value, Expr) or not value.symbols:
                continue
            if (value, scalar, words) in self._fed:
                continue
            self._fed.add((value, scalar, words))
            if isinstance(value, Symbol):
                self._scalars.setdefault(value, set()).add(scalar)
                if words:
                    allowed = self._words.get(value, words)
                    self._words[value] = tuple(w for w in allowed if w in words)
                waiting.append((self._loops.get(value), scalar, words))
            else:
                waiting.append((_typed_alike(value), scalar, words))

    def expand(self, items: Expr, length: int | None = None) -> tuple[Value, ...]:
        """The items of a list whose length matters. A param's is then its default's."""
        if isinstance(items.type, Row):
            length = len(items.type.items)
        if length is not None and items not in self.defaults:
            return tuple(index(items, at) for at in range(length))
        whole: dict[Symbol, Value] = {}
        for param in items.symbols:
            if type(default := self.defaults.get(param)) is tuple:
                self._lengths[param] = len(default)
                whole[param] = tuple(index(param, at) for at in range(len(default)))
        expanded: Value = substitute(items, whole)
        if type(expanded) is not tuple:
            raise Problem(
                "bad-value",
                f"the length of {show(items)} must be fixed here, as it decides a rank",
                "write the items out, as in [height, width]",
            )
        return expanded

    def loop_variables(self) -> tuple[Argument, ...]:
        found = []
        for variable, items in self._loops.items():
            fed, sources = self._scalars.get(variable, set()), symbols_in(items)
            floats = any(self._scalars.get(each) == {float} for each in sources)
            type_ = variable.type
            if floats and int not in fed:
                type_ = _as_floats(type_)
            found.append(Argument(variable, type_, None, self._words.get(variable, ())))
        return tuple(found)

    def argument(self, param: Symbol, written: Param, is_model: bool) -> Argument:
        type_, default = param.type, self.defaults[param]
        if self._scalars.get(param) == {float}:
            type_ = _as_floats(type_)
        if param in self._lengths and isinstance(type_, ListOf):
            type_ = Row((type_.item,) * self._lengths[param])
        one_of = written.choices
        # A caller computes the integers that it passes, so a Literal would not fit them.
        is_literal = is_model or words_in(one_of)
        words = one_of if one_of and is_literal else self._words.get(param, ())
        default, is_used = coerce(default, type_), param in self.seen
        return Argument(param, type_, default, words, is_used, one_of, written.doc)


def _typed_alike(value: Expr) -> Value:
    """The operands that have the type of the result."""
    match value:
        case Index(items) | Binary("*", items) if is_list(type_of(items)):
            return items
        case FunctionCall("range" | "len" | "int" | "round" | "bool"):
            return ()
        case Conditional(_, then, otherwise):
            return then, otherwise
    return value.fields


def _integers_in(value: Expr) -> Value:
    """The operands that Python takes only as integers."""
    match value:
        case Index(_, at):
            return at
        case Binary("*", items, count) if is_list(type_of(items)):
            return count
        case FunctionCall("enumerate", arguments):
            return arguments[1:]
        case FunctionCall("range" | Attribute(id="size"), arguments):
            return arguments
    return ()


def _as_floats(type_: Type) -> Type:
    if isinstance(type_, ListOf):
        return ListOf(_as_floats(type_.item))
    return float if type_ is int else type_
