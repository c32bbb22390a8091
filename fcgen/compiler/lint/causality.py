"""A causal layer hides later steps in vain if another layer on the way shows them.

This follows each axis from the inputs to the outputs. An output without the steps, such
as their mean or the last of them, may depend on them all.
"""

from collections.abc import Iterator
from enum import IntEnum
from itertools import permutations
from typing import NamedTuple

from fcgen.compiler.analysis.axes import (
    contracted_axes,
    destination,
    origins,
    working_axes,
)
from fcgen.compiler.analysis.dataflow import Dataflow, Operation
from fcgen.compiler.analysis.windows import Lookahead, lookaheads
from fcgen.compiler.catalog.families import POOLS, PRODUCTS, Family
from fcgen.compiler.lint.finding import Code, Finding
from fcgen.compiler.lint.graph import Graph
from fcgen.compiler.symbolic import Size

FUTURE_LEAK = Code("future-leak", "warning")

_SUMMING = (*POOLS, Family.REDUCTION, *PRODUCTS)
_FIXES = {
    **dict.fromkeys(PRODUCTS, "mask its scores too, before the softmax"),
    Family.RECURRENT: "remove `bidirectional: true`",
    Family.CONVOLUTION: "pad only at the front, as in `zero_pad1d: [2, 0]` for a kernel of 3",
}
# Those that part the steps up to a step from the later ones.
_CAUSAL_DIAGONALS = {"tril": (-1, 0), "triu": (0, 1)}
_OTHER_FIX = "let it work on each step alone, or on earlier steps only"


class _Sight(IntEnum):
    """Which steps an attention mask lets a step see. Of two masks, the greater holds."""

    ALL = 0
    EARLIER = 1
    UNKNOWN = 2


class _Steps(NamedTuple):
    """What has happened along one axis."""

    origin: tuple[Operation, int]  # where the axis was made
    causal: Operation | None = None  # the first operation that hid later steps
    leak: Operation | None = None  # the first that showed them

    def joined(self, other: "_Steps") -> "_Steps":
        if other.origin != self.origin:
            return other if other.causal and not self.causal else self
        return _Steps(self.origin, self.causal or other.causal, self.leak or other.leak)

    def after(self, operation: Operation, sight: _Sight) -> "_Steps":
        if sight is _Sight.EARLIER:
            return self._replace(causal=self.causal or operation)
        if sight is _Sight.UNKNOWN or FUTURE_LEAK.name in operation.node.ignore:
            return self
        return self._replace(leak=self.leak or operation)


def _future_leaks(graph: Graph) -> Iterator[Finding]:
    flow = graph.flow
    attentions = list(flow.having(Family.ATTENTION))
    products = (each for each in flow.having(*PRODUCTS) if each.rank > 1)
    lengths = {each.type.shape[-2] for each in (*attentions, *products)}
    windows = lookaheads(flow)
    has_causal_window = any(each.steps <= 0 for each in windows.values())
    if not (lengths or has_causal_window):
        return
    if not windows and not any(_may_leak(each, lengths) for each in flow.operations):
        return
    sights = _sights(flow)
    has_causal_mask = _Sight.EARLIER in sights.values()
    if not (has_causal_window or has_causal_mask or any(map(_is_causal, attentions))):
        return
    axes = _Axes(flow, sights, windows).steps
    for _, causal, leak in (x for each in flow.outputs for x in axes[each].values()):
        if causal and leak:
            yield FUTURE_LEAK.at(
                leak.node,
                f"this {_title(leak)} lets each step see later ones, which the causal "
                f"{_title(causal)} on {graph.line(causal.node)} hides, so the output "
                "for a step depends on its future",
                f"{_fix(leak)}; {FUTURE_LEAK.if_meant}",
            )


def _may_leak(operation: Operation, lengths: set[Size]) -> bool:
    """A quick test, which spares most causal networks the work of following their axes."""
    family = operation.family
    if family is Family.ATTENTION:
        has_memory = operation.is_layer and len(operation.inputs) > 1
        return has_memory or not _is_causal(operation)
    if family in (Family.LINEAR, Family.FEATURE_NORM):
        return operation.type.shape[-1] in lengths or len(_mixed_axes(operation)) > 1
    return family in _SUMMING or bool(_mixed_axes(operation))


def _title(operation: Operation) -> str:
    return "attention" if operation.family in PRODUCTS else operation.name


def _fix(leak: Operation) -> str:
    if leak.family is Family.ATTENTION and _is_causal(leak):
        return "it sees all of its memory: give it a memory of other steps"
    if leak.family is Family.ATTENTION:
        return f"give it {'`causal: true`' if leak.is_layer else 'is_causal=True'} too"
    return _FIXES.get(leak.family, _OTHER_FIX)


def _is_causal(attention: Operation) -> bool:
    argument = "causal" if attention.is_layer else "is_causal"
    return attention.arguments[argument] is not False


def _sights(flow: Dataflow) -> dict[Operation, _Sight]:
    """The masks over pairs of steps, and the scores and weights that they are applied to."""
    sights: dict[Operation, _Sight] = {}
    for each in flow.operations:
        is_product = each.family in (*PRODUCTS, Family.ATTENTION)
        has_weights = each.is_layer and each.node.stored
        if each.rank < 2 or is_product or has_weights:
            continue
        rows, columns = each.type.shape[-2:]
        if each.family is Family.TRIANGLE:
            is_band = each.arguments["diagonal"] not in _CAUSAL_DIAGONALS[each.name]
            sights[each] = _Sight.UNKNOWN if is_band else _Sight.EARLIER
        elif inherited := [sights[x] for x in each.inputs if x in sights]:
            sights[each] = max(inherited)
        elif rows == columns != 1 and (each in flow.sources or not each.type.is_float):
            # As in `positions[:, None] >= positions`.
            orders = each.name in ("<", "<=", ">", ">=") and not each.type.batch_axes
            sights[each] = _Sight.EARLIER if orders else _Sight.UNKNOWN
    return sights


class _Axes:
    """For each operation, what has happened along each axis of its result."""

    def __init__(
        self,
        flow: Dataflow,
        sights: dict[Operation, _Sight],
        windows: dict[Operation, Lookahead],
    ) -> None:
        self.sights = sights
        self.steps: dict[Operation, dict[int, _Steps]] = {}
        # For what was computed from all the steps at once, such as their mean.
        self.summaries: dict[Operation, _Steps] = {}
        for each in flow.operations:
            self.steps[each] = axes = self._inherited(each)
            self._attend(each, axes)
            self._summarise(each, axes)
            if (window := windows.get(each)) and 2 in axes:
                sight = _Sight.ALL if window.steps > 0 else _Sight.EARLIER
                axes[2] = axes[2].after(window.layer, sight)
            for axis in _mixed_axes(each):
                if axis in axes:
                    axes[axis] = axes[axis].after(each, _Sight.ALL)

    def _inherited(self, operation: Operation) -> dict[int, _Steps]:
        shape = operation.type.shape
        # Positions and the like hold no sample's steps.
        if not operation.type.batch_axes:
            return {}
        axes: dict[int, _Steps] = {}
        for number, each in enumerate(operation.inputs):
            before = self.steps[each]
            for axis, origin in enumerate(origins(operation, number) if before else ()):
                if origin is not None and (steps := before.get(origin)):
                    axes[axis] = axes[axis].joined(steps) if axis in axes else steps
        # A flip or a cat may reorder the steps, or add some.
        if operation.family is Family.ALONG_AXIS:
            for axis in working_axes(operation):
                axes.pop(axis, None)
        # Steps that are folded into the batch, as for a loss, still have a row each.
        if operation.family is Family.RESHAPE and 0 not in axes:
            before = self.steps[operation.inputs[0]]
            if 1 in before and 1 not in origins(operation):
                axes[0] = before[1]
        # A linear makes a new axis, unless it maps the steps to as many steps.
        is_linear = operation.family is Family.LINEAR
        if is_linear and operation.inputs[0].type.shape == shape:
            steps = self.steps[operation.inputs[0]].get(len(shape) - 1)
            if steps and steps.causal:
                axes[len(shape) - 1] = steps.after(operation, _Sight.ALL)
        return {
            axis: axes.get(axis) or _Steps((operation, axis))
            for axis, size in enumerate(shape)
            if size != 1
        }

    def _attend(self, operation: Operation, axes: dict[int, _Steps]) -> None:
        if operation.family is Family.EINSUM:
            sums = list(self._einsum_sums(operation))
        else:
            sums = [
                (operation.rank - 2, self.steps[values].get(values.rank - 2), sight)
                for values, sight in self._attended(operation)
            ]
        for axis, keys, sight in sums:
            if axis in axes and keys and keys.origin == axes[axis].origin:
                axes[axis] = axes[axis].joined(keys).after(operation, sight)

    def _einsum_sums(
        self, einsum: Operation
    ) -> Iterator[tuple[int, _Steps | None, _Sight]]:
        """The result's axis of queries, the steps that are summed, and those it sees."""
        pairs = permutations(enumerate(einsum.inputs), 2)
        for (first, weights), (second, values) in pairs:
            queries = destination(einsum, weights.rank - 2, first)
            keys = contracted_axes(einsum, first, second).get(weights.rank - 1)
            if queries is not None and keys is not None:
                sight = self.sights.get(weights, _Sight.ALL)
                yield queries, self.steps[values].get(keys), sight

    def _attended(self, operation: Operation) -> list[tuple[Operation, _Sight]]:
        """The sequences that it takes weighted sums of, and how much it sees of each."""
        inputs, kind = operation.inputs, operation.node.kind
        if operation.family is Family.MATRIX_PRODUCT:
            return [(inputs[1], self.sights.get(inputs[0], _Sight.ALL))]
        if operation.family is not Family.ATTENTION:
            return []
        sight = _Sight.EARLIER if _is_causal(operation) else _Sight.ALL
        if kind is None:
            if mask := operation.operand("attn_mask"):
                sight = self.sights.get(mask, sight)
            return [(inputs[2], sight)]  # They are the query, the key and the value.
        sequences = [each for each in inputs if each.rank == 3]  # Masks have two axes.
        if kind.calling == "decoder":
            return [(sequences[0], sight), (sequences[1], _Sight.ALL)]
        return [(sequences[-1], sight)]

    def _summarise(self, operation: Operation, axes: dict[int, _Steps]) -> None:
        """A summary of the steps leaks where it meets those steps again."""
        for each in operation.inputs:
            if summary := self.summaries.get(each):
                same = [x for x in axes if axes[x].origin == summary.origin]
                axes.update({axis: axes[axis].joined(summary) for axis in same})
                if not same:
                    self.summaries[operation] = summary
        if operation.family is Family.REDUCTION or operation.family in POOLS:
            left = {steps.origin for steps in axes.values()}
            for steps in self.steps[operation.inputs[0]].values():
                if steps.causal and steps.origin not in left:
                    self.summaries[operation] = steps.after(operation, _Sight.ALL)


def _mixed_axes(operation: Operation) -> list[int]:
    """The axes along which, other than by attention or a window, an item sees later items."""
    family, arguments, rank = operation.family, operation.arguments, operation.rank
    if family is Family.RECURRENT and rank == 3:
        return [1] if arguments["bidirectional"] else []
    if family in (Family.INSTANCE_NORM, Family.GROUP_NORM):
        return list(range(2, rank))
    if family is Family.FEATURE_NORM:
        return list(range(rank - len(operation.integers("normalized_shape")), rank))
    return working_axes(operation) if family is Family.SOFTMAX else []


CODES = (FUTURE_LEAK,)
CHECKS = (_future_leaks,)
