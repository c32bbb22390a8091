"""Nesting calls where a person would: `x = x + self.attn(self.norm(x))`.

A line moves only into the line after it, and only if all still runs in the same order,
so random draws and in-place layers are not disturbed.
"""

from collections import Counter
from collections.abc import Callable
from enum import IntEnum, auto
from typing import NamedTuple

from fcgen.compiler.catalog.families import NORMS, Family
from fcgen.compiler.emit.descriptions import MAIN_FAMILIES
from fcgen.compiler.emit.forward.splitting import split
from fcgen.compiler.emit.forward.variables import Variables, each_symbol
from fcgen.compiler.emit.python.statements import (
    Assign,
    Statement,
    all_values,
    replacing,
)
from fcgen.compiler.resolve.definitions import FormulaDef, GroupDef, LayerDef, StepDef
from fcgen.compiler.symbolic import Expr, Value
from fcgen.compiler.symbolic.nodes import (
    Attribute,
    Comprehension,
    Conditional,
    Index,
    Keyword,
    Logical,
    Name,
    Symbol,
    rewrite,
    symbols_in,
    walk,
)

_MOST_MODULES = 3  # on one line
# These neither draw random numbers nor write to a tensor.
_PURE = (Family.LINEAR, Family.BILINEAR, Family.CONVOLUTION)


class _Standing(IntEnum):
    """What a step is to a reader, who expects about one `LAYER` or `STAGE` a line."""

    FORMULA = auto()
    MINOR = auto()  # such as an activation, a dropout or a pool
    NORM = auto()
    LAYER = auto()
    STAGE = auto()  # a block, a group, a repeat or a custom module


_TRAILING = {_Standing.MINOR, _Standing.NORM}  # these follow a layer on its line


class _StepLine(NamedTuple):
    statement: Statement
    steps: tuple[StepDef, ...] = ()  # that it runs; the last gives its result
    standings: tuple[_Standing, ...] = ()  # one for each step


def nest(
    statements: list[Statement],
    variables: Variables,
    comment: Callable[[Value, tuple[StepDef, ...]], str],
) -> list[Statement]:
    """The statements, regrouped to suit the lines. `comment` is given a value and its steps."""
    nester = _Nester(statements, variables, comment)
    lines = list(map(nester.line, statements))
    done: list[_StepLine] = []
    for line, following in zip(lines, [*lines[1:], None], strict=False):
        joined = line
        while done and nester.may_join(done[-1], line, following):
            if (longer := nester.join(done[-1], joined)) is None:
                break
            joined = longer
            done.pop()
        done.append(joined)
    return [
        each for line in done for each in split(line.statement, line.steps, variables)
    ]


class _Nester:
    def __init__(
        self,
        statements: list[Statement],
        variables: Variables,
        comment: Callable[[Value, tuple[StepDef, ...]], str],
    ) -> None:
        self.variables, self.comment = variables, comment
        self.mentions = Counter(each_symbol(all_values(statements)))

    def line(self, statement: Statement) -> _StepLine:
        if not isinstance(statement, Assign) or isinstance(statement.value, Symbol):
            return _StepLine(statement)
        results = symbols_in(statement.target)
        steps = tuple({self.variables.results[each].defined for each in results})
        if comment := self.comment(statement.value, steps):
            statement = statement._replace(comment=comment)
        return _StepLine(statement, steps, tuple(map(_standing, steps)))

    def may_join(
        self, inner: _StepLine, reader: _StepLine, following: _StepLine | None
    ) -> bool:
        """Whether `reader` alone reads the result of `inner`, and both suit one line."""
        match inner.statement, reader.statement:
            case Assign(Symbol() as result), Assign(_, value) if inner.steps:
                if self.mentions[result] != 2 or result not in symbols_in(value):
                    return False
                if self.variables.results[result].marks_stage:
                    return False
                if not reader.steps:
                    return value is result
                return _reads_well(inner, reader, following)
        return False

    def join(self, inner: _StepLine, outer: _StepLine) -> _StepLine | None:
        """One line for both; None if it is too much, or would run in another order."""
        first, second = inner.statement, outer.statement
        assert isinstance(first, Assign) and isinstance(second, Assign)
        steps, standings = inner.steps + outer.steps, inner.standings + outer.standings
        is_copy = not outer.steps  # for a step that may be skipped
        modules = len(standings) - standings.count(_Standing.FORMULA)
        if not is_copy and (modules > _MOST_MODULES or not _keeps_order(inner, outer)):
            return None
        value = rewrite(second.value, replacing({first.target: first.value}))
        comment = self.comment(value, steps)
        joined = Assign(second.target, value, second.annotation, comment)
        fits = self.variables.would_fit
        if is_copy or fits(joined):
            return _StepLine(joined, steps, standings)
        # A shape is worth a line of its own; but the docstring has the last, and an
        # activation or a norm belongs with its layer.
        would_lose_shape = (
            second.annotation is None
            and (bool(second.comment) or standings[-1] not in _TRAILING)
            and any(each.comment and fits(each) for each in (first, second))
        )
        if would_lose_shape or not fits(joined._replace(comment="")):
            return None
        return _StepLine(joined, steps, standings)


def _parts_of(value: Value) -> tuple[Value, ...]:
    """What Python evaluates first, from left to right."""
    if isinstance(value, Expr):
        return value.fields
    return value if isinstance(value, tuple) else ()


def _family(defined: StepDef) -> Family | None:
    made = (defined.second_call or defined).made
    return made.kind.family if isinstance(made, LayerDef) else None


def _standing(defined: StepDef) -> _Standing:
    if isinstance((defined.second_call or defined).made, FormulaDef):
        return _Standing.FORMULA
    if isinstance(defined.made, GroupDef) and defined.step.form == "choice":
        return max(map(_standing, defined.made.steps))
    if (family := _family(defined)) is None:
        return _Standing.STAGE
    if family in NORMS:
        return _Standing.NORM
    return _Standing.LAYER if family in MAIN_FAMILIES else _Standing.MINOR


def _reads_well(
    inner: _StepLine, reader: _StepLine, following: _StepLine | None
) -> bool:
    standings, last = set(inner.standings), inner.standings[-1]
    match reader.standings[-1]:
        case _Standing.FORMULA:
            return True
        case _Standing.MINOR | _Standing.NORM:
            return last is not _Standing.STAGE
        case _Standing.STAGE:
            return standings <= {_Standing.FORMULA, _Standing.NORM}
    layers = sum(each >= _Standing.LAYER for each in inner.standings)
    if layers:  # Only branches that meet, as in a gate.
        return layers > 1 and last is _Standing.FORMULA
    # Where an activation follows the layer, that belongs on its line instead.
    if following is None or _TRAILING.isdisjoint(following.standings):
        return True
    return _Standing.NORM in standings or _Standing.MINOR not in standings


def _keeps_order(inner: _StepLine, outer: _StepLine) -> bool:
    """Whether `inner` can run where `outer` reads its result."""
    first, second = inner.statement, outer.statement
    assert isinstance(first, Assign) and isinstance(second, Assign)
    value, earlier = second.value, list[Value]()
    while value is not first.target:
        match value:
            case Conditional() | Logical() | Comprehension():
                return False  # It might not run, or run again.
            case Attribute(_, "shape" | "dtype" | "device"):
                return False
        parts = _parts_of(value)
        at = next(i for i, e in enumerate(parts) if first.target in symbols_in(e))
        earlier += parts[:at]
        value = parts[at]
    if all(map(_only_looks_up, walk(tuple(earlier)))):
        return True
    is_one_formula = outer.standings == (_Standing.FORMULA,)
    return is_one_formula and all(_family(step) in _PURE for step in inner.steps)


def _only_looks_up(node: Expr) -> bool:
    if isinstance(node, Index):
        return isinstance(node.at, int | str)
    return isinstance(node, Symbol | Name | Attribute | Keyword)
