"""Numbers that remember which tensor's shape they came from.

They are real ints and floats, so the model's code runs as it always does.
"""

import operator
import sys
from collections.abc import Callable
from contextvars import ContextVar
from typing import TypeAlias

from fcgen.importer.record.graph import Arithmetic, AxisSize, Passed, TracedNumber

ARITHMETIC = {
    "add": "+",
    "sub": "-",
    "mul": "*",
    "truediv": "/",
    "floordiv": "//",
    "mod": "%",
    "pow": "**",
}

# Takes the sizes behind a comparison and its answer, and gives the answer to go on with.
ComparisonHook: TypeAlias = Callable[[list[float], bool], bool]
ON_COMPARISON = ContextVar[ComparisonHook | None]("on_comparison", default=None)


class Measured:
    origin: TracedNumber


class _MeasuredInt(Measured, int):
    def __hash__(self) -> int:
        # einops caches by shape, which would bring back the sizes of another call.
        # It does without its cache for sizes that cannot be hashed.
        if sys._getframe(1).f_globals.get("__name__", "").startswith("einops."):
            raise TypeError("a traced size is not hashable")
        return int.__hash__(self)


class _MeasuredFloat(Measured, float):
    __hash__ = float.__hash__


def measured(number: float, origin: TracedNumber) -> Passed:
    result = _MeasuredInt(number) if isinstance(number, int) else _MeasuredFloat(number)
    result.origin = origin
    return result


def plain(given: Passed) -> Passed:
    if isinstance(given, _MeasuredInt):
        return int(given)
    return float(given) if isinstance(given, _MeasuredFloat) else given


def _origin(number: float) -> TracedNumber | float:
    return number.origin if isinstance(number, Measured) else number


def _operands(number: TracedNumber | float) -> list[float]:
    """What a number was computed from: `seq % 2` can stay the same as `seq` changes."""
    match number:
        case AxisSize(tensor, axis):
            return [tensor.shape[axis]]
        case Arithmetic(_, left, right):
            return [*_operands(left), *_operands(right)]
        case int() | float():
            return [number]
    return []


def _arithmetic(name: str, is_reflected: bool) -> Callable[[float, object], object]:
    def method(self: float, other: object) -> object:
        if not isinstance(other, int | float):
            return NotImplemented
        left, right = (other, self) if is_reflected else (self, other)
        number = getattr(operator, name)(plain(left), plain(right))
        is_neutral = name == "mul" or (name == "floordiv" and not is_reflected)
        if is_neutral and type(other) is int and other == 1:
            return self
        origin = Arithmetic(ARITHMETIC[name], _origin(left), _origin(right))
        return measured(number, origin)

    return method


def _comparison(name: str) -> Callable[[float, object], object]:
    def method(self: float, other: object) -> object:
        if not isinstance(other, int | float):
            return NotImplemented
        answer = getattr(operator, name)(plain(self), plain(other))
        if hook := ON_COMPARISON.get():
            return hook(_operands(_origin(self)) + _operands(_origin(other)), answer)
        return answer

    return method


for _name in ARITHMETIC:
    setattr(Measured, f"__{_name}__", _arithmetic(_name, is_reflected=False))
    setattr(Measured, f"__r{_name}__", _arithmetic(_name, is_reflected=True))
for _name in ("eq", "ne", "lt", "le", "gt", "ge"):
    setattr(Measured, f"__{_name}__", _comparison(_name))
setattr(Measured, "__neg__", lambda self: -1 * self)  # noqa: B010
setattr(Measured, "__bool__", lambda self: self != 0)  # noqa: B010
