"""From symbolic values to expressions that Python can run, with what must come first."""

from collections import ChainMap
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from fcgen.compiler.emit.statements import Statement, let
from fcgen.compiler.symbolic import Expr, Size, choose, maximum
from fcgen.compiler.symbolic.bindings import innermost_first
from fcgen.compiler.symbolic.evaluation import bind_targets, substitute
from fcgen.compiler.symbolic.functions import index
from fcgen.compiler.symbolic.nodes import (
    BOXES,
    Role,
    call,
    is_op,
    node,
    symbol,
    symbols_in,
    type_of,
    walk,
)
from fcgen.compiler.symbolic.types import is_list

_ITERATORS = ("zip", "enumerate", "reversed")
_LONGEST_LISTED = 4
_ALL_BUT_FIRST = node("slice", 1, None, None)
_ALL_BUT_LAST = node("slice", None, -1, None)


def as_python(value: Any, iterated: bool = False) -> Any:
    """A spec's lists are all alike; Python's may be tuples, ranges or iterators."""
    if type(value) is tuple:
        return _constant_list(value) if iterated else tuple(map(as_python, value))
    if not isinstance(value, Expr) or value.op in ("symbol", "name"):
        return value
    op, args = value.op, value.args
    if op == "call" and args[0] in _ITERATORS:
        is_pairwise = args[0] == "zip" and len(args) == 3 and _are_successive(*args[1:])
        if is_pairwise:
            pairs = call("pairwise", as_python(_unsliced(args[1]), iterated=True))
            return pairs if iterated else call("list", pairs)
        lists = [as_python(each, args[0] != "reversed") for each in args[1:]]
        made = call(args[0], *lists, **({"strict": False} if args[0] == "zip" else {}))
        return made if iterated else call("list", made)
    if op in ("*", "==", "!=") and is_list(type_of(args[0])):
        return node(
            op, *(_as_list(a) if is_list(type_of(a)) else as_python(a) for a in args)
        )
    return node(op, *map(as_python, args), type=value.type)


def _unsliced(items: Any) -> Any:
    is_all_but_last = is_op(items, "index") and items.args[1] is _ALL_BUT_LAST
    return items.args[0] if is_all_but_last else items


def _are_successive(first: Any, second: Any) -> bool:
    return is_op(second, "index") and second.args == (_unsliced(first), _ALL_BUT_FIRST)


def _as_list(items: Any) -> Any:
    if type(items) is tuple:
        return node("list", *map(as_python, items))
    if items.op in ("chain", "*"):
        return as_python(items)
    return call("list", as_python(items, iterated=True))


def _constant_list(items: tuple[Any, ...]) -> Any:
    """Arithmetic on constants has spelt out a `range` or a `[64] * 8`; undo that."""
    if all(type(item) is int for item in items):
        if items == tuple(range(len(items))):
            return call("range", len(items))
        step = items[-1] - items[-2] if len(items) > _LONGEST_LISTED else 0
        ends = (items[0], items[-1] + (1 if step > 0 else -1), step)
        if step and items == tuple(range(*ends)[: len(items) + 1]):
            return call("range", *ends[: 2 if step == 1 else 3])
    if len(items) > _LONGEST_LISTED and len(set(items)) == 1:
        return node("*", node("list", as_python(items[0])), len(items))
    return as_python(items)


def _count_of(items: Any) -> Any:
    """The `n` of `range(n)`, which may be negative; None for any other list."""
    is_counted = is_op(items, "call") and items.args[:-1] == ("range",)
    return items.args[1] if is_counted else None


class Block:
    """The statements of one function, as they are being written."""

    def __init__(self) -> None:
        self.statements: list[Statement] = []
        self.locals: dict[Expr, object] = {}  # each with its type
        self.authored: set[Expr] = set()  # the locals that the spec named
        self.known: ChainMap[Expr, Expr] = ChainMap()  # the local that holds a value
        self.checked: ChainMap[Expr, None] = ChainMap()  # failures already ruled out

    def add(self, text: str, *parts: Any) -> None:
        self.statements.append(Statement(text, parts))

    def take_back(self, local: Expr) -> Any:
        """The local; or its value, in place of the last statement, if that only set it."""
        last = self.statements[-1]
        if last.text == "{} = {}" and last.parts[0] is local:
            return self.statements.pop().parts[1]
        return local

    def local(self, wanted: str, type_: Any) -> Expr:
        is_module = isinstance(type_, str)
        owner = f"local {len(self.locals):08}"
        made = symbol(wanted, Role.LOOP, object if is_module else type_, owner)
        self.locals[made] = type_
        return made

    @contextmanager
    def inside(self, statements: list[Statement]) -> Iterator[None]:
        outer = self.statements, self.known, self.checked
        self.statements = statements
        self.known, self.checked = self.known.new_child(), self.checked.new_child()
        yield
        self.statements, self.known, self.checked = outer

    @contextmanager
    def provided(self, condition: Any) -> Iterator[Statement]:
        """Write under `if condition:`, unless the condition is simply true."""
        statement = Statement("if {}:", (self.lower(condition),), body=[])
        if condition is True:
            yield statement
            return
        assert statement.body is not None
        with self.inside(statement.body):
            yield statement
        self.statements.append(statement)

    @contextmanager
    def loop(
        self,
        targets: Any,
        items: Any,
        variables: tuple[Expr, ...] = (),
        starts: tuple[Size, ...] = (),
        steps: tuple[Size, ...] = (),
    ) -> Iterator[list[Expr]]:
        """Write under a `for`, and carry the variables from each pass to the next."""
        source = as_python(self._replace(items), iterated=True)
        carried = [self.local(each.args[0], int) for each in variables]
        self.statements += list(map(let, carried, self.lower(starts)))
        body: list[Statement] = []
        with self.inside(body):
            for each in targets if type(targets) is tuple else (targets,):
                self.known[each] = self.local(each.args[0], each.type)
                self.authored.add(self.known[each])
            header = self.lower(targets), source
            self.known.update(zip(variables, carried, strict=True))
            yield carried
            values = list(self.lower(steps))
            for at, value in enumerate(values):  # Each must read the old values.
                if not symbols_in(value).isdisjoint(carried[:at]):
                    values[at] = self.local(f"next_{variables[at].args[0]}", int)
                    body.append(let(values[at], value))
            body += map(let, carried, values)
        self.statements.append(Statement("for {} in {}:", header, body=body))

    def lower(self, value: Any) -> Any:
        return as_python(self._replace(value))

    def _replace(self, value: Any) -> Any:
        if type(value) is tuple:
            return tuple(map(self._replace, value))
        if not isinstance(value, Expr):
            return getattr(value, "written", value)
        if value in self.known:
            return self.known[value]
        if value.op in ("symbol", "name"):
            return value
        if value.op in (*BOXES, "if"):
            for box in innermost_first(value, self.known.__contains__):
                self.known[box] = self._open(box)
            return self._choice(value) if value.op == "if" else self.known[value]
        return node(value.op, *map(self._replace, value.args), type=value.type)

    def _open(self, box: Expr) -> Expr:
        if box.op == "fold":
            return self._fold(*box.args)
        return self._let("size", box.args[0])

    def _let(self, wanted: str, value: Any) -> Expr:
        lowered, local = self.lower(value), self.local(wanted, int)
        self.statements.append(let(local, lowered))
        return local

    def _choice(self, value: Expr) -> Expr:
        """A branch that takes statements must not run when it is not chosen."""
        condition = self._replace(value.args[0])
        branches: tuple[list[Statement], ...] = [], []
        results = []
        for statements, branch in zip(branches, value.args[1:], strict=True):
            with self.inside(statements):
                results.append(self._replace(branch))
        if not any(branches):
            return node("if", condition, *results, type=value.type)
        held = next((each for each in results if each in self.locals), None)
        local = self.local(held.args[0] if held is not None else "size", value.type)
        for statements, result in zip(branches, results, strict=True):
            statements.append(let(local, as_python(result)))
        header = (as_python(condition),)
        self.statements.append(Statement("if {}:", header, None, *branches))
        self.known[value] = local
        return local

    def _fold(
        self,
        pick: int,
        variables: tuple[Expr, ...],
        targets: Any,
        starts: tuple[Size, ...],
        items: Any,
        steps: tuple[Size, ...],
    ) -> Expr:
        """A size after a loop that ran elsewhere, such as inside a block."""
        wanted, step = variables[pick].args[0], steps[pick]
        start, count = starts[pick], _count_of(items)
        changing = symbols_in((variables, targets))
        if is_op(items, "symbol") and symbols_in(step).isdisjoint(variables):
            last = substitute(step, bind_targets(targets, index(items, -1)))
            return self._let(wanted, choose(items, last, start))
        if count is not None and symbols_in(step).isdisjoint(changing):
            return self._let(wanted, choose(count > 0, step, start))
        growth = step - variables[pick]
        # A division in the growth may have no value when there is no pass.
        is_plain = all(part.op in ("symbol", "sum", "product") for part in walk(growth))
        if count is not None and is_plain and symbols_in(growth).isdisjoint(changing):
            return self._let(wanted, start + growth * maximum(count, 0))
        with self.loop(targets, items, variables, starts, steps) as carried:
            return carried[pick]
