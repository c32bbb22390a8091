"""Numbers that remember which tensor's shape they came from.

They are real ints and floats, so the model's code runs as it always does.
"""

import operator
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from fcgen.importer.record.graph import Term

ARITHMETIC = {
    "add": "+",
    "sub": "-",
    "mul": "*",
    "truediv": "/",
    "floordiv": "//",
    "mod": "%",
    "pow": "**",
}

# Is told the sizes behind a comparison and its answer, and gives the answer to go on with.
ON_TEST: ContextVar[Callable[[object, bool], bool] | None] = ContextVar(
    "on_test", default=None
)


class Measured:
    term: Term


class _Whole(Measured, int):
    __hash__ = int.__hash__


class _Real(Measured, float):
    __hash__ = float.__hash__


def measured(number: float, term: Term) -> Any:
    result = _Whole(number) if isinstance(number, int) else _Real(number)
    result.term = term
    return result


def plain(number: Any) -> Any:
    if isinstance(number, _Whole):
        return int(number)
    return float(number) if isinstance(number, _Real) else number


def _arithmetic(name: str, order: int) -> Callable[[Any, Any], Any]:
    def method(self: Any, other: Any) -> Any:
        if not isinstance(other, int | float):
            return NotImplemented
        operands = (self, other)[::order]
        terms = tuple(getattr(each, "term", each) for each in operands)
        number = getattr(operator, name)(*map(plain, operands))
        return measured(number, Term(ARITHMETIC[name], terms))

    return method


def _sizes(number: Any) -> Any:
    """What a number was computed from: `seq % 2` can stay the same as `seq` changes."""
    term = getattr(number, "term", number)
    if not isinstance(term, Term):
        return term
    if term.op == "size":
        return term.args[0].shape[term.args[1]]
    return [_sizes(each) for each in term.args]


def _comparison(name: str) -> Callable[[Any, Any], Any]:
    def method(self: Any, other: Any) -> Any:
        if not isinstance(other, int | float):
            return NotImplemented
        answer = getattr(operator, name)(plain(self), plain(other))
        if on_test := ON_TEST.get():
            return on_test([_sizes(each) for each in (self, other)], answer)
        return answer

    return method


for _name in ARITHMETIC:
    setattr(Measured, f"__{_name}__", _arithmetic(_name, 1))
    setattr(Measured, f"__r{_name}__", _arithmetic(_name, -1))
for _name in ("eq", "ne", "lt", "le", "gt", "ge"):
    setattr(Measured, f"__{_name}__", _comparison(_name))
setattr(Measured, "__neg__", lambda self: -1 * self)  # noqa: B010
setattr(Measured, "__bool__", lambda self: self != 0)  # noqa: B010
