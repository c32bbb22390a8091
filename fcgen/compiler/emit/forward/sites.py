"""One call of a layer: what it is given, and the code that it becomes."""

from collections.abc import Callable, Container
from typing import NamedTuple, Protocol

from fcgen.compiler.emit.python.code import SELF, UNUSED
from fcgen.compiler.emit.python.statements import Assign, Statement
from fcgen.compiler.symbolic import Expr, Value
from fcgen.compiler.symbolic.nodes import Attribute, Comparison, Index, call


class StepCode(NamedTuple):
    """What computes one step."""

    value: Value
    before: tuple[Statement, ...] = ()
    is_pair: bool = False  # the result is the first of the two that `value` gives
    second: Value = UNUSED  # where the other one goes
    # In place of all those: the statements that assign the given targets.
    write: Callable[[Value], list[Statement]] | None = None

    @property
    def result(self) -> Value:
        return Index(self.value, 0) if self.is_pair else self.value

    def assigned_to(self, target: Value) -> list[Statement]:
        if self.write:
            return self.write(target)
        unpacked = (target, self.second) if self.is_pair else target
        return [*self.before, Assign(unpacked, self.value)]


class Temporaries(Protocol):
    def __call__(self, wanted: str, kind: object = None) -> Expr:
        """A variable for the call's own lines, for one `kind` of value."""


class LayerCall(NamedTuple):
    """In the terms of the method that makes the call."""

    module: Expr
    inputs: list[Expr]
    named_inputs: dict[str, Expr]  # by the option that names each
    temporary: Temporaries
    read: Callable[[Value], Value]  # gives an option's value as the method reads it
    optional: Container[str] = ()  # those of `named_inputs` that may be None
    final_state: tuple[str, ...] = ()  # the parts that the step gives after its result

    @property
    def callee(self) -> Expr:
        """Where the module is `self`, the call stands in a subclass of the layer."""
        if self.module is SELF:
            return Attribute(call("super"), "forward")
        return self.module


def is_none(value: Value) -> Expr:
    return Comparison("is", value, None)


def is_given(value: Value) -> Expr:
    return Comparison("is not", value, None)
