"""From symbolic values to expressions that Python can run, with what must come first."""

from collections import ChainMap
from collections.abc import Container, Iterator, Sequence
from contextlib import contextmanager

from fcgen.compiler.emit.constructor.locals import Local
from fcgen.compiler.emit.python.lists import as_iterable, as_python
from fcgen.compiler.emit.python.statements import Assign, Evaluate, For, If, Statement
from fcgen.compiler.resolve.definitions import Carried
from fcgen.compiler.symbolic import Expr, Value, choose, maximum
from fcgen.compiler.symbolic.bindings import innermost_first
from fcgen.compiler.symbolic.evaluation import bind_targets, substitute
from fcgen.compiler.symbolic.functions import index
from fcgen.compiler.symbolic.nodes import (
    Attribute,
    Binding,
    Conditional,
    Fold,
    FunctionCall,
    ListDisplay,
    Name,
    Real,
    Role,
    Symbol,
    Targets,
    call,
    map_fields,
    symbols_in,
)
from fcgen.compiler.symbolic.sums import always_has_value
from fcgen.compiler.symbolic.types import Type

_SIZE = Local()


class Builder:
    """The statements of a constructor, as they are being written.

    `counted` has the variable of each repeat with `times`, which is never negative.
    """

    def __init__(self, counted: Container[Targets]) -> None:
        self.counted = counted
        self.statements: list[Statement] = []
        self.locals: dict[Symbol, Local] = {}
        self.known: ChainMap[Expr, Symbol] = ChainMap()  # the local that holds a value

    def add(self, statement: Statement) -> None:
        self.statements.append(statement)

    def call_method(self, of: Value, name: str, *args: Value, **named: Value) -> None:
        self.add(Evaluate(call(Attribute(of, name), *args, **named)))

    def take_back(self, holder: Value) -> Value:
        """A local's value, in place of the last statement, if that only set it."""
        match self.statements[-1:]:
            case [Assign(Symbol() as target, value)] if target is holder:
                self.statements.pop()
                return value
        return holder

    def module_local(self, wanted: str, kind: str) -> Symbol:
        return self._local(wanted, object, Local(module_kind=kind))

    def _local(self, wanted: str, type_: Type, local: Local = _SIZE) -> Symbol:
        symbol = Symbol(wanted, Role.LOOP, type_, f"local {len(self.locals):08}")
        self.locals[symbol] = local
        return symbol

    @contextmanager
    def inside(self, statements: list[Statement]) -> Iterator[None]:
        outer = self.statements, self.known
        self.statements, self.known = statements, self.known.new_child()
        yield
        self.statements, self.known = outer

    @contextmanager
    def provided(self, condition: Value) -> Iterator[If]:
        """Write under `if condition:`, unless the condition is simply true."""
        statement = If(self.lower(condition), [], [])
        if condition is True:
            yield statement
            return
        with self.inside(statement.body):
            yield statement
        self.add(statement)

    @contextmanager
    def loop(
        self, targets: Targets, items: Value, carried: Sequence[Carried] = ()
    ) -> Iterator[list[Symbol]]:
        """Write under a `for`. It yields the local that holds each carried size."""
        source = as_iterable(self._replace(items))
        firsts = [next(e for e in carried if _are_alike(size, e)) for size in carried]
        own: dict[Carried, Symbol] = {}
        for size in dict.fromkeys(firsts):
            own[size] = self._local(size.variable.id, size.variable.type)
            self.add(Assign(own[size], _growable(self.lower(size.start))))
        held = [own[size] for size in firsts]
        body: list[Statement] = []
        with self.inside(body):
            for each in targets if isinstance(targets, tuple) else (targets,):
                authored = Local(is_authored=True)
                self.known[each] = self._local(each.id, each.type, authored)
            loop = For(self.lower(targets), source, body)
            for size, local in zip(carried, held, strict=True):
                self.known[size.variable] = local
            yield held
            sizes, values = list[Symbol](), list[Value]()
            for size, local in own.items():
                value = self.lower(size.step)
                if local.type is not int:  # No other variable reads a list.
                    body.append(Assign(local, value))
                    continue
                if not symbols_in(value).isdisjoint(sizes):  # It reads an old value.
                    following = self._local(f"next_{local.id}", int)
                    body.append(Assign(following, value))
                    value = following
                sizes.append(local)
                values.append(value)
            body += map(Assign, sizes, values)
        self.add(loop)

    def lower(self, value: Value) -> Value:
        """The value as code. Statements that it needs first are added."""
        return as_python(self._replace(value))

    def _replace(self, value: Value) -> Value:
        if isinstance(value, tuple):
            return tuple(map(self._replace, value))
        if not isinstance(value, Expr):
            return value.written if isinstance(value, Real) else value
        if value in self.known:
            return self.known[value]
        if isinstance(value, Symbol | Name):
            return value
        if not isinstance(value, Binding | Conditional):
            return map_fields(value, self._replace)
        for each in innermost_first(value, self.known.__contains__):
            if isinstance(each, Fold):
                self.known[each] = self._fold(each)
            else:
                self.known[each] = self._let("size", each.size)
        if isinstance(value, Conditional):
            return self._choice(value)
        return self.known[value]

    def name_size(self, size: Expr) -> None:
        """From here on, a local stands for the size."""
        if size not in self.known:
            self.known[size] = self._let("size", size)

    def _let(self, wanted: str, value: Value) -> Symbol:
        lowered, local = self.lower(value), self._local(wanted, int)
        self.add(Assign(local, lowered))
        return local

    def _choice(self, value: Conditional) -> Expr:
        """A branch that takes statements must not run when it is not chosen."""
        condition = self._replace(value.condition)
        branches: tuple[list[Statement], list[Statement]] = [], []
        with self.inside(branches[0]):
            then = self._replace(value.then)
        with self.inside(branches[1]):
            otherwise = self._replace(value.otherwise)
        if not any(branches):
            return Conditional(condition, then, otherwise, value.type)
        results = (then, otherwise)
        held = (e.id for e in results if isinstance(e, Symbol) and e in self.locals)
        local = self._local(next(held, "size"), value.type)
        for statements, result in zip(branches, results, strict=True):
            statements.append(Assign(local, _growable(as_python(result))))
        self.add(If(as_python(condition), *branches))
        self.known[value] = local
        return local

    def _fold(self, fold: Fold) -> Symbol:
        """A size after a loop that ran elsewhere, such as inside a block."""
        if (closed := _closed_form(fold, fold.targets in self.counted)) is not None:
            return self._let(fold.variables[fold.pick].id, closed)
        carried = list(map(Carried, fold.variables, fold.starts, fold.steps))
        with self.loop(fold.targets, fold.items, carried) as held:
            return held[fold.pick]


def _are_alike(one: Carried, other: Carried) -> bool:
    """Whether two sizes start and change alike, as a square's sides do."""
    if one is other or one.start != other.start or one.variable.type is not int:
        return one is other
    renamed: Value = substitute(one.step, {one.variable: other.variable})
    return renamed == other.step


def _growable(value: Value) -> Value:
    """A local that holds a list of sizes is a Python list."""
    return ListDisplay(value) if type(value) is tuple else value


def _closed_form(fold: Fold, is_counted: bool) -> Value:
    """The size without its loop, or None."""
    variable, items = fold.variables[fold.pick], fold.items
    start, step = fold.starts[fold.pick], fold.steps[fold.pick]
    changing = symbols_in((fold.variables, fold.targets))
    match items:
        case FunctionCall("reversed", (forwards,)):
            if symbols_in(step).isdisjoint(symbols_in(fold.targets)):
                items = forwards
    match items:
        case Symbol() if symbols_in(step).isdisjoint(fold.variables):
            last = substitute(step, bind_targets(fold.targets, index(items, -1)))
            return choose(items, last, start)
        case FunctionCall("range", (Expr() as count,)) if variable.type is int:
            if symbols_in(step).isdisjoint(changing):
                return choose(count > 0, step, start)
            growth = step - variable
            if always_has_value(growth) and symbols_in(growth).isdisjoint(changing):
                return start + growth * (count if is_counted else maximum(count, 0))
    return None
