"""Masks that a softmax does not heed: only a score far below the rest gets no weight."""

import operator
from collections.abc import Callable, Iterator
from typing import NamedTuple

from fcgen.compiler.analysis.axes import origins, working_axes
from fcgen.compiler.analysis.dataflow import Dataflow, Operation
from fcgen.compiler.catalog.families import MOVING_VALUES, Family
from fcgen.compiler.lint.finding import Code, Finding
from fcgen.compiler.lint.graph import Graph

WEAK_MASK = Code("weak-mask", "warning")

_ENOUGH = 20  # A score this far below another gets 2e-9 of its weight.
_TINY = 1e-4  # Nothing but a mistyped 1e9 scales an input down so far.
_FLAGS = frozenset({0.0, 1.0})
_CONSTANTS = {"zeros": 0.0, "zeros_like": 0.0, "ones": 1.0, "ones_like": 1.0}
_CASTS = ("float", "long", "int")
_ARITHMETIC: dict[str, Callable[[float, float], float]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
}
_USE_INF = "write masked_fill(mask, -inf), or -1e9 if a whole row may be masked"


class _Mask(NamedTuple):
    """A tensor that holds only one or two known values."""

    values: frozenset[float]
    source: Operation | None = None  # what decides between them


class _Use(NamedTuple):
    """A mask, as it is applied to scores."""

    operation: Operation
    source: Operation | None
    fault: str  # what it does to the masked scores; empty if that is enough
    zeroes: bool = False


class _Masks:
    def __init__(self, flow: Dataflow) -> None:
        self.known: dict[Operation, _Mask] = {}
        # The model's inputs, and their views and casts. Any of them may hold 0 and 1.
        self.inputs = {each: each for each in flow.inputs}
        self.visited: set[tuple[Operation, int]] = set()
        for each in flow.operations:
            if _keeps_values(each) and each.inputs[0] in self.inputs:
                self.inputs[each] = self.inputs[each.inputs[0]]
            values = self._values(each)
            if 0 < len(values) <= 2:
                self.known[each] = _Mask(values, self._source(each))

    def _source(self, mask: Operation) -> Operation:
        for each in mask.inputs:
            if each not in self.known:
                return self.inputs.get(each, each)
            if len(self.known[each].values) > 1:
                return self.known[each].source or each
        return mask

    def _of(self, operand: object) -> frozenset[float]:
        if isinstance(operand, int | float):
            return frozenset({float(operand)})
        known = self.known.get(operand) if isinstance(operand, Operation) else None
        return known.values if known else frozenset()

    def _values(self, operation: Operation) -> frozenset[float]:
        """All that it can hold. Empty if that is not known."""
        name, arguments = operation.name, operation.arguments
        if operation.type.dtype == "bool":
            return _FLAGS
        if name in _CONSTANTS or name == "full_like":
            return self._of(arguments.get("fill_value", _CONSTANTS.get(name)))
        if _keeps_values(operation):
            return self._of(operation.inputs[0])
        if name == "neg":
            return frozenset(-each for each in self._of(operation.inputs[0]))
        first, second = _operands(operation)
        a, b = self._of(first), self._of(second)
        if name not in _ARITHMETIC:
            return a | b if a and b else frozenset()
        is_inverse = name == "-" and first == 1
        is_tiny = name == "*" and any(0 < abs(each) < _TINY for each in a | b)
        if (is_inverse or is_tiny) and operation.inputs[0] in self.inputs:
            a, b = a or _FLAGS, b or _FLAGS
        return frozenset(_ARITHMETIC[name](x, y) for x in a for y in b)

    def uses(self, scores: Operation, axis: int) -> Iterator[_Use]:
        """The masks that have told the scores along this axis apart, the last first."""
        waiting = [(scores, axis)]
        while waiting:
            at = operation, axis = waiting.pop()
            if at in self.visited or not operation.inputs:
                continue
            self.visited.add(at)
            along = {
                each: origin
                for number, each in enumerate(operation.inputs)
                if (origin := origins(operation, number)[axis]) is not None
            }
            masks = [self.known[each] for each in along if each in self.known]
            for mask in masks:
                if use := self._use(operation, mask):
                    yield use
            if operation.family is Family.TRIANGLE and axis >= operation.rank - 2:
                yield _Use(operation, operation, "sets them to 0", zeroes=True)
            waiting += [(x, along[x]) for x in self._scores_in(operation) if x in along]

    def input_as_factor(self, scores: Operation, axis: int) -> Iterator[_Use]:
        """A last product with an input of integers, or of one float for each key.

        Such an input is all but surely a mask of 0 and 1.
        """
        while len(scores.inputs) == 1 and scores.name in ("*", "/"):
            scores = scores.inputs[0]
        if scores.name != "*":
            return
        for number, factor in enumerate(scores.inputs):
            source = self.inputs.get(factor)
            if source is None or factor in self.known:
                continue
            is_for_keys = source.rank == 2 and axis >= 2 and axis == scores.rank - 1
            varies = origins(scores, number)[axis] is not None
            if varies and (is_for_keys or not source.type.is_float):
                yield _Use(scores, source, "multiplies them by 0", zeroes=True)

    def source_of(self, mask: Operation) -> Operation | None:
        return self.known[mask].source if mask in self.known else self.inputs.get(mask)

    def _use(self, operation: Operation, mask: _Mask) -> _Use | None:
        if len(mask.values) < 2:
            return None
        if operation.name in ("+", "-"):
            return self.added(operation, mask)
        if operation.name == "*" and 0 in mask.values:
            return _Use(operation, mask.source, "multiplies them by 0", zeroes=True)
        if operation.name in ("masked_fill", "where"):
            fills = [x for x in map(self._of, _operands(operation)) if len(x) == 1]
            if len(fills) == 1:
                (fill,) = fills[0]
                fault = f"sets them to {fill:g}" if fill > -_ENOUGH else ""
                return _Use(operation, mask.source, fault, zeroes=fill == 0)
        return None

    def added(self, operation: Operation, mask: _Mask) -> _Use:
        gap = max(mask.values) - min(mask.values)
        is_margin = _TINY <= gap < 1  # as CosFace takes off the true class's score
        is_weak = 0 < gap < _ENOUGH and not is_margin
        fault = f"moves them by only {gap:g}" if is_weak else ""
        return _Use(operation, mask.source, fault)

    def _scores_in(self, operation: Operation) -> list[Operation]:
        """The inputs that are these same scores, before a move, a scale or a mask."""
        if operation.family in MOVING_VALUES or operation.family is Family.DROPOUT:
            return [operation.inputs[0]]
        if operation.name in ("-", "/"):
            return [
                x for x in operation.inputs[:1] if x is operation.arguments["input"]
            ]
        if operation.name not in ("+", "*", "masked_fill", "where"):
            return []
        numbers = (x for x in _operands(operation) if isinstance(x, int | float))
        if operation.name == "*" and any(each < 0 for each in numbers):
            return []
        # A smaller tensor is a bias or a temperature.
        whole = (x for x in operation.inputs if x.type == operation.type)
        return [each for each in whole if each not in self.known]


def _keeps_values(operation: Operation) -> bool:
    return operation.family in MOVING_VALUES or operation.name in _CASTS


def _operands(operation: Operation) -> tuple[object, object]:
    """The two sides of an operator, or the two values that a mask chooses between."""
    arguments = operation.arguments
    if operation.family is Family.TRIANGLE:
        return arguments["input"], 0
    if operation.name == "masked_fill":
        return arguments["input"], arguments["value"]
    if operation.name == "where" or operation.name in _ARITHMETIC:
        return arguments.get("input"), arguments.get("other")
    return None, None


def _weak_masks(graph: Graph) -> Iterator[Finding]:
    softmaxes = list(graph.flow.having(Family.SOFTMAX))
    attentions = graph.flow.having(Family.ATTENTION)
    masked = {each: mask for each in attentions if (mask := each.operand("attn_mask"))}
    if not (softmaxes or masked):
        return
    masks = _Masks(graph.flow)
    # Weights may be masked once more, after the softmax.
    factors = {
        weights: each.inputs
        for each in graph.flow.operations
        if each.name in ("*", "masked_fill", "where")
        for weights in each.inputs
        if weights.range == "softmax"
    }
    for softmax in softmaxes:
        scores, (axis,) = softmax.inputs[0], working_axes(softmax)
        uses = [*masks.uses(scores, axis), *masks.input_as_factor(scores, axis)]
        # Zeroing is harmless beside a real mask, as in `s * keep - 1e9 * (1 - keep)`.
        heeded = {each.source for each in uses if not each.fault}
        heeded.update(filter(None, map(masks.source_of, factors.get(softmax, ()))))
        for use in uses:
            if use.fault and not (use.zeroes and use.source in heeded):
                yield _finding(graph, use, softmax, _USE_INF)
    for attention, given in masked.items():
        if given.type.is_float and given in masks.known:
            use = masks.added(attention, masks.known[given])
            if use.fault:
                help = "a float attn_mask is added: give booleans, true for the keys to keep"
                yield _finding(graph, use, attention, help)


def _finding(graph: Graph, use: _Use, softmax: Operation, help: str) -> Finding:
    return WEAK_MASK.at(
        use.operation.node,
        f"this mask hides no scores from the {softmax.name} on "
        f"{graph.line(softmax.node)}: it {use.fault}, so they still get weight",
        f"{help}; {WEAK_MASK.if_meant}",
    )


CODES = (WEAK_MASK,)
CHECKS = (_weak_masks,)
