"""The variables of a method: `x` for the chain, and the spec's names for the rest.

Every result starts as a symbol of its own. Names are chosen last, when it is known how
long each result lives.
"""

from collections.abc import Container, Iterator
from contextlib import contextmanager
from itertools import chain, count
from operator import attrgetter
from typing import NamedTuple

from fcgen.compiler.catalog.tensors import TensorType
from fcgen.compiler.emit.forward.parameters import parameter_code
from fcgen.compiler.emit.python.code import own_tensor
from fcgen.compiler.emit.python.layout import METHOD_INDENT, fits_on_a_line
from fcgen.compiler.emit.python.names import AMBIGUOUS, CALLED_BUILTINS, Names
from fcgen.compiler.emit.python.statements import (
    Assign,
    Statement,
    all_values,
    flattened,
    own_values,
)
from fcgen.compiler.emit.units import Unit
from fcgen.compiler.resolve.definitions import StepDef
from fcgen.compiler.resolve.plan import Ref
from fcgen.compiler.symbolic import Expr, Value
from fcgen.compiler.symbolic.nodes import Name, Role, Symbol, symbols_in

_CHAIN = ("x", "h")
_LONGEST_BRIEF_LIFE = 2  # in statements


class StepResult(NamedTuple):
    """What a step gives. Its symbol's id is the name that it would have of its own."""

    defined: StepDef
    is_named: bool  # the author named it, and refers to it by that name
    is_output: bool

    @property
    def marks_stage(self) -> bool:
        """Whether it keeps its variable: nothing else would show the name it was given."""
        return self.is_named and self.defined.step.form in ("formula", "use")


class Variables:
    def __init__(self, unit: Unit) -> None:
        self.outputs = unit.outputs
        self.types: dict[Ref, TensorType] = dict(unit.inputs)  # in the order given
        self.results: dict[Symbol, StepResult] = {}
        self.inputs: dict[Symbol, str] = {}
        self.input_names: dict[Ref, str] = {}
        self._symbols: dict[Ref, Expr] = {}
        self._numbers = count()
        self._outside: list[Ref] | None = None  # in a loop, the tensors from before it
        self._fields = dict(zip(unit.outputs, unit.fields, strict=False))
        has_main = unit.role == "body" or len(unit.outputs) == 1
        self._main_output = unit.outputs[0] if has_main else None
        self._taken = Names(AMBIGUOUS, CALLED_BUILTINS, _CHAIN)
        self._temporaries: dict[tuple[str, object], Name] = {}
        is_alone = unit.role != "named" or [r.name for r in unit.inputs] == ["input"]
        for number, ref in enumerate(unit.inputs):
            if is_alone and not number:
                name = "x"
            elif unit.role == "named":
                name = self._taken.take(ref.name)
            else:
                name = self._taken.fresh(_name_of(ref))
            self.inputs[self._bind(ref, name)] = self.input_names[ref] = name

    def __getitem__(self, ref: Ref) -> Expr:
        if ref in self._symbols:
            return self._symbols[ref]
        return parameter_code(ref.path) if ref.path else own_tensor(ref.key)

    def lasting(self) -> Iterator[Ref]:
        """The tensors so far, those first that are in a variable now in any case."""
        named = (ref for ref, name in self.input_names.items() if name not in _CHAIN)
        tensors = chain(named, reversed(self._outside or self.types))
        return (ref for ref in tensors if not ref.is_optional)

    def fresh(self, wanted: str) -> Name:
        return Name(self._taken.fresh(wanted))

    def temporary(self, wanted: str, kind: object = None) -> Name:
        """A variable that no step needs after its own lines, for one `kind` of value."""
        if (wanted, kind) not in self._temporaries:
            self._temporaries[wanted, kind] = self.fresh(wanted)
        return self._temporaries[wanted, kind]

    def bind(self, ref: Ref, code: Expr) -> None:
        self._symbols[ref] = code

    def define_list(self, ref: Ref) -> Expr:
        self._symbols[ref] = self.fresh(_name_of(ref))
        return self._symbols[ref]

    @contextmanager
    def in_loop(self, input: Ref, x: Expr, type_: TensorType) -> Iterator[None]:
        """For steps in a loop of this method, whose results end with it."""
        outside, count_before = list(self.types), len(self.results)
        self._outside, self._symbols[input], self.types[input] = outside, x, type_
        yield
        self._outside = None
        while len(self.types) > len(outside):
            self.types.popitem()
        while len(self.results) > count_before:
            self.results.popitem()

    def name_in_loop(
        self, steps: Container[StepDef], statements: list[Statement]
    ) -> dict[Symbol, str]:
        """Names for the steps' results. The chain's are not free: each pass reads them."""
        names, held_until = {}, -1
        for symbol, mentions in _mentions(statements).items():
            if (result := self.results.get(symbol)) and result.defined in steps:
                if len(mentions) == 1:
                    names[symbol] = "_"
                elif result.is_named or held_until > mentions[0]:
                    names[symbol] = self._taken.fresh(symbol.id)
                else:
                    names[symbol], held_until = self.temporary("y").id, mentions[-1]
        return names

    def define(self, defined: StepDef) -> tuple[Symbol, ...]:
        """A symbol for each of the step's results."""
        step = defined.step
        self.types.update(zip(step.gives, defined.outputs, strict=True))
        are_several = len(step.gives) > 1 and not step.state
        # A formula's name is for nothing else, where a module's is also its key.
        is_meant = step.is_referred_to or step.form == "formula"
        has_name = are_several or (step.entry.name is not None and is_meant)
        symbols = []
        for ref in step.gives:
            wanted, is_named = ref.name, has_name or ref in step.state.values()
            if ref is self._main_output and not is_named:
                wanted = "out"
            if ref in self._fields and self._fields[ref] not in self._taken:
                wanted = self._fields[ref]
            symbol = self._bind(ref, wanted)
            self.results[symbol] = StepResult(defined, is_named, ref in self.outputs)
            symbols.append(symbol)
        return tuple(symbols)

    def is_unpacked(self, value: Value) -> bool:
        """Whether it is one of a step's several results, in a variable of its own."""
        if not isinstance(value, Symbol) or not (result := self.results.get(value)):
            return False
        return result.is_named and len(result.defined.outputs) > 1

    def define_part(self, formula: StepDef) -> Symbol:
        """A symbol for a tensor on the way to the formula's result."""
        symbol = self._new_symbol("part")
        self.results[symbol] = StepResult(formula, is_named=False, is_output=False)
        return symbol

    def would_fit(self, statement: Assign) -> bool:
        """Whether it is likely to fit on a line, once its symbols have their names."""
        saved = sum(
            len(each.id) - len(self._likely_name(each))
            for each in each_symbol((statement.target, statement.value))
        )
        return fits_on_a_line(statement, METHOD_INDENT - saved)

    def _likely_name(self, symbol: Symbol) -> str:
        """A name about as long as the one that `choose_names` will give."""
        result = self.results.get(symbol)
        is_own = result is None or result.is_named or result.is_output
        return symbol.id if is_own else _CHAIN[0]

    def choose_names(self, statements: list[Statement]) -> dict[Symbol, str]:
        mentions = {each: [-1] for each in self.inputs} | _mentions(statements)
        read = _symbols_read(statements)
        names = dict(self.inputs)
        # The last statement that needs what a name holds.
        held_until = {name: mentions[symbol][-1] for symbol, name in names.items()}
        for ref, name in self.input_names.items():
            if ref.is_optional:  # To a type checker, it could always be None.
                held_until[name] = len(statements)
        mentioned = filter(mentions.__contains__, self.results)
        for symbol in sorted(mentioned, key=lambda each: mentions[each][0]):
            first, last = mentions[symbol][0], mentions[symbol][-1]
            free = [name for name in _CHAIN if held_until.get(name, -1) <= first]
            start = self._start_of(symbol, statements[first])
            if symbol not in read:
                names[symbol] = "_"
            elif start is not None and mentions[start][-1] == first:
                names[symbol], held_until[names[start]] = names[start], last
            elif free and self._joins_chain(symbol, mentions[symbol]):
                names[symbol], held_until[free[0]] = free[0], last
            else:
                names[symbol] = self._taken.fresh(symbol.id)
        return names

    def _start_of(self, symbol: Symbol, first: Statement) -> Symbol | None:
        """For one of several tensors that a loop carries: the one that it starts as."""
        match first:
            case Assign(_, Symbol() as start):
                return start if len(self.results[symbol].defined.outputs) > 1 else None
        return None

    def _joins_chain(self, symbol: Symbol, mentions: list[int]) -> bool:
        result = self.results[symbol]
        if result.is_named or result.is_output:
            return False
        step, life = result.defined.step, mentions[-1] - mentions[0]
        is_brief = len(mentions) <= 2 and life <= _LONGEST_BRIEF_LIFE
        return step.form == "formula" or not step.is_referred_to or is_brief

    def _bind(self, ref: Ref, wanted: str) -> Symbol:
        symbol = self._symbols[ref] = self._new_symbol(wanted)
        return symbol

    def _new_symbol(self, wanted: str) -> Symbol:
        return Symbol(wanted, Role.LOOP, object, f"result {next(self._numbers)}")


def _name_of(ref: Ref) -> str:
    return f"{ref.name.removesuffix('s')}s" if ref.origin == "list" else ref.name


def _mentions(statements: list[Statement]) -> dict[Symbol, list[int]]:
    """The numbers of the statements that hold each symbol."""
    mentions: dict[Symbol, list[int]] = {}
    for at, statement in enumerate(statements):
        symbols = symbols_in(all_values([statement]))
        for symbol in sorted(symbols, key=attrgetter("owner")):
            mentions.setdefault(symbol, []).append(at)
    return mentions


def each_symbol(value: Value) -> list[Symbol]:
    """Each symbol, as often as it stands in the value."""
    found, waiting = [], [value]
    while waiting:
        part = waiting.pop()
        if isinstance(part, Symbol):
            found.append(part)
        elif isinstance(part, tuple):
            waiting += part
        elif isinstance(part, Expr) and part.symbols:
            waiting += part.fields
    return found


def _symbols_read(statements: list[Statement]) -> set[Symbol]:
    read: set[Symbol] = set()
    for each in flattened(statements):
        read |= symbols_in(each.value if isinstance(each, Assign) else own_values(each))
    return read
