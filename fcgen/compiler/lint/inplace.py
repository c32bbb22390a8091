"""`inplace: true` on memory that something else still needs.

This follows a forward pass while training, and another in eval mode, where a dropout
hands on its input's own memory.
"""

from collections.abc import Iterator
from functools import reduce
from typing import NamedTuple

from fcgen.compiler.analysis.aliasing import aliased_inputs, writes_in_place
from fcgen.compiler.analysis.dataflow import Dataflow, Operation
from fcgen.compiler.analysis.gradients import passes_gradient_to, traits_given
from fcgen.compiler.analysis.modes import in_mode
from fcgen.compiler.catalog.families import PRODUCTS, Family
from fcgen.compiler.catalog.functions.operands import TRAINING_CODE
from fcgen.compiler.lint.finding import Code, Finding
from fcgen.compiler.lint.graph import Graph
from fcgen.compiler.resolve.network import Node, Result
from fcgen.compiler.symbolic import product
from fcgen.compiler.symbolic.nodes import walk

BREAKS = Code("inplace-breaks", "error")
OVERWRITES = Code("inplace-overwrites", "failing")

_HELP = "remove `inplace: true`"
_STRIDING = (Family.PERMUTE, Family.INDEX, Family.SPLIT, Family.EXPAND, Family.EINSUM)
_COPYING_IF_STRIDED = (Family.RESHAPE, Family.CONTIGUOUS)
_MULTIPLYING = (Family.LINEAR, Family.BILINEAR, *PRODUCTS)


class _Uses:
    """What has happened to a stretch of memory so far."""

    saved = ""  # which value backward needs, in words
    writer: Node | None = None
    written_at = 0


class _Memory:
    """A tensor's storage.

    Whether a reshape of a strided tensor copies is not known. So its result gets a
    memory of its own, which shares `possible` with that of its input.
    """

    def __init__(self, owner: Result, maybe_of: "_Memory | None" = None) -> None:
        self.owner = owner  # the result that it was, or may have been, allocated for
        self.surely_owned = maybe_of is None
        self.certain = _Uses()
        self.possible: _Uses = maybe_of.possible if maybe_of else _Uses()


class _View(NamedTuple):
    """How a result lies in its memory."""

    memory: _Memory
    since: int  # the step that gave the result
    needs_gradient: bool
    strided: bool = False  # it may not be contiguous
    is_piece: bool = False  # one of the several views that one call gives
    overlaps: bool = False  # several of its items are one place in memory


def _in_place(graph: Graph) -> Iterator[Finding]:
    if not any(each.arguments.get("inplace") for each in graph.flow.operations):
        return
    modes = (True, False) if any(map(_depends_on_mode, graph.leaves)) else (True,)
    reported = set()
    for training in modes:
        for finding in _Pass(graph, training).run():
            if finding.node not in reported:
                reported.add(finding.node)
                yield finding


def _depends_on_mode(leaf: Node) -> bool:
    if leaf.form == "formula":
        return any(part is TRAINING_CODE for part in walk(leaf.formula))
    return leaf.family is Family.DROPOUT


class _Pass:
    def __init__(self, graph: Graph, training: bool) -> None:
        self.graph = graph
        self.training = training
        self.flow = graph.flow if training else Dataflow(graph.network, training)
        self.views: dict[Result, _View] = {}
        self.time = 0

    def run(self) -> Iterator[Finding]:
        for leaf in self.graph.leaves:
            self.time += 1
            yield from self._step(leaf)
        for output in self.graph.network.outputs:
            yield from self._read(output, None)

    def _view_of(self, result: Result) -> _View:
        if result not in self.views:  # An input or a free tensor.
            trains = result.origin == "input" or (
                result.label not in self.graph.fixed_tensors
            )
            needs_gradient = trains and result.type.is_float
            self.views[result] = _View(_Memory(result), 0, needs_gradient)
        return self.views[result]

    def _step(self, leaf: Node) -> Iterator[Finding]:
        result = leaf.outputs[0]
        if not self.graph.reach_output.isdisjoint(leaf.outputs):
            for each in self._values_read(leaf):
                yield from self._read(each, leaf)
        given = [self._view_of(each) for each in leaf.inputs]
        needs_gradient = result.type.is_float and (
            leaf.form == "custom"
            or self.graph.trains(leaf)
            or any(self.views[each].needs_gradient for each in passes_gradient_to(leaf))
        )
        if writes_in_place(leaf, self.training):
            yield from self._write(leaf, given[0])
        view = self._shared_view(leaf) or self._fresh_view(leaf, given)
        self.views[result] = view._replace(
            since=self.time, needs_gradient=needs_gradient
        )
        for state in leaf.outputs[1:]:
            self.views[state] = self.views[result]  # The last step is a part of `h`.
            if leaf.option("returns") != "last":
                self.views[state] = self.views[result]._replace(memory=_Memory(state))
        if needs_gradient and not self.graph.receive_gradient.isdisjoint(leaf.outputs):
            self._note_saved(leaf)

    def _values_read(self, leaf: Node) -> list[Result]:
        """Its inputs, but for those of which a formula reads only the shape."""
        if leaf.form != "formula":
            return list(leaf.inputs)
        numbers = traits_given(in_mode(leaf.formula, self.training)).reads
        return [leaf.inputs[number] for number in numbers]

    def _shared_view(self, leaf: Node) -> _View | None:
        """The result's view, if it can be of an input's memory."""
        aliased, result = aliased_inputs(leaf, self.training), leaf.outputs[0]
        if not aliased or aliased[0].type.dtype != result.type.dtype:
            return None
        if leaf.form == "layer" and aliased[0].type.shape == result.type.shape:
            return self.views[aliased[0]]
        steps, at = [], self.flow.maker(result)
        while at.node is leaf and at.inputs:
            steps.append(at)
            at = at.inputs[0]
        source = next((x for x in aliased if self.flow.maker(x) is at), None)
        if source is None:
            return None
        return reduce(_viewed, reversed(steps), self.views[source])

    def _fresh_view(self, leaf: Node, given: list[_View]) -> _View:
        strided = leaf.family is not Family.LINEAR and (
            any(each.strided for each in given)
            or leaf.family in (Family.RECURRENT, Family.ATTENTION)
            or any(each.family in _STRIDING for each in self.flow.parts(leaf))
        )
        return _View(_Memory(leaf.outputs[0]), 0, False, strided)

    def _note_saved(self, leaf: Node) -> None:
        # A matrix product may save a contiguous copy of a strided input instead.
        multiplies = any(each.family in _MULTIPLYING for each in self.flow.parts(leaf))
        for saved in self._saved(leaf):
            role = "output" if saved in leaf.outputs else "input"
            view = self.views[saved]
            view.memory.possible.saved = f"the {role} of {self.graph.named(leaf)}"
            if not (view.strided and role == "input" and multiplies):
                view.memory.certain.saved = view.memory.possible.saved

    def _saved(self, leaf: Node) -> list[Result]:
        """The values that this leaf's backward needs."""
        inputs, kind = list(leaf.inputs), leaf.kind
        if leaf.form == "formula":
            constants = (
                n for n, x in enumerate(inputs) if not self.views[x].needs_gradient
            )
            traits = traits_given(
                in_mode(leaf.formula, self.training), frozenset(constants)
            )
            inputs = [inputs[number] for number in traits.saves_inputs]
            saves_output = traits.saves_output
        elif kind is None:
            return []
        elif writes_in_place(leaf, self.training):
            inputs, saves_output = [], kind.saves_output_in_place
        else:
            # A linear needs its input only for its weight's gradient.
            spared = kind.family is Family.LINEAR and self.graph.weights(leaf)[0].frozen
            saves_input = kind.saves_input or leaf.option("mode") == "area"  # upsample
            inputs = inputs if saves_input and not spared else []
            saves_output = kind.saves_output
        return [*inputs, *leaf.outputs] if saves_output else inputs

    def _write(self, leaf: Node, target: _View) -> Iterator[Finding]:
        memory, owner = target.memory, target.memory.owner
        overwrites = self._overwrites(leaf, memory.surely_owned)
        code = BREAKS if self.training else OVERWRITES
        if memory.certain.saved:
            message = f"{self._overwrites(leaf, True)} {memory.certain.saved}, which backward needs"
            yield code.at(leaf, message, _HELP)
        elif target.overlaps or (target.is_piece and target.needs_gradient):
            what = "an expanded tensor" if target.overlaps else "a piece of a split"
            message = f"{self._overwrites(leaf, True)} {what}, which PyTorch refuses"
            yield code.at(leaf, message, _HELP)
        elif owner.origin == "tensor":
            refused = target.needs_gradient and memory.surely_owned
            message = f"{overwrites} the model's own tensor {owner.label}"
            yield (code if refused else OVERWRITES).at(leaf, message, _HELP)
        elif owner.origin == "input":
            message = f"{overwrites} {owner.label}, which belongs to the model's caller"
            yield OVERWRITES.at(leaf, message, _HELP)
        elif memory.possible.saved:
            message = f"{self._overwrites(leaf, False)} {memory.possible.saved}, which backward needs"
            yield OVERWRITES.at(leaf, message, _HELP)
        for uses in (memory.certain, memory.possible):
            uses.writer, uses.written_at = leaf, self.time

    def _read(self, result: Result, reader: Node | None) -> Iterator[Finding]:
        view = self._view_of(result)
        for uses in (view.memory.certain, view.memory.possible):
            if uses.writer and uses.written_at > view.since:
                overwrites = self._overwrites(uses.writer, uses is view.memory.certain)
                later = (
                    f"{self.graph.named(reader)} reads later"
                    if reader
                    else "is an output"
                )
                message = f"{overwrites} the result of {result.label}, which {later}"
                yield OVERWRITES.at(uses.writer, message, _HELP)

    def _overwrites(self, writer: Node, surely: bool) -> str:
        mode = "" if self.training else "in eval mode, where a dropout makes no copy, "
        return f"{mode}{writer.title} {'overwrites' if surely else 'may overwrite'}"


def _viewed(view: _View, operation: Operation) -> _View:
    """The view that an operation makes of its input's."""
    family = operation.family
    if view.strided and family in _COPYING_IF_STRIDED:
        memory = _Memory(view.memory.owner, maybe_of=view.memory)
        return _View(memory, view.since, view.needs_gradient, strided=True)
    before, after = operation.inputs[0].type.shape, operation.type.shape
    repeats = family is Family.EXPAND and product(before) != product(after)
    return view._replace(
        strided=view.strided or family in _STRIDING,
        is_piece=view.is_piece or family is Family.SPLIT,
        overlaps=repeats
        or (view.overlaps and family not in (Family.INDEX, Family.SPLIT)),
    )


CODES = (BREAKS, OVERWRITES)
CHECKS = (_in_place,)
