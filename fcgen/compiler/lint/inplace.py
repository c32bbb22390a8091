"""`inplace: true` on memory that something else still needs.

This follows a forward pass while training, and another in eval mode, where a dropout
hands on its input's own memory.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from fcgen.compiler.lint.families import DROPOUTS, IN_PLACE
from fcgen.compiler.lint.finding import Code, Finding, named
from fcgen.compiler.lint.formulas import (
    applied,
    in_mode,
    input_number,
    operations,
    traits_of,
)
from fcgen.compiler.lint.graph import Graph, kind_of, passes_gradient_to
from fcgen.compiler.resolve.network import Node, Result
from fcgen.compiler.symbolic import product

BREAKS = Code("inplace-breaks", "error")
OVERWRITES = Code("inplace-overwrites", "failing")

_HELP = "remove `inplace: true`"
_STRIDING = frozenset(
    {"permute", "transpose", "T", "mT", "index", "expand", "expand_as"}
)
_COPY_IF_STRIDED = frozenset({"reshape", "flatten", "contiguous"})
_PIECES = frozenset({"chunk", "split", "unbind"})


@dataclass(slots=True)
class _Uses:
    saved: str = ""  # which value backward needs, in words
    writer: Node | None = None
    written_at: int = 0


@dataclass(slots=True)
class _Memory:
    """A reshape copies or not by the strides, so its result gets a memory of its own
    that shares `kin` with its input's: what holds there may hold here."""

    owner: Result
    own: _Uses = field(default_factory=_Uses)
    kin: _Uses = field(default_factory=_Uses)
    is_owners: bool = True


class _Held(NamedTuple):
    """Where a result lies."""

    memory: _Memory
    since: int
    needs_gradient: bool
    strided: bool = False  # it may not be contiguous
    is_piece: bool = False  # one of the several views that one call gives
    overlaps: bool = False  # several of its items are one place in memory


def _in_place(graph: Graph) -> Iterator[Finding]:
    if any(leaf.option("inplace") for leaf in graph.having(IN_PLACE)):
        reported = set()
        for training in (True, False):
            for finding in _Pass(graph, training).run():
                if finding.node not in reported:
                    reported.add(finding.node)
                    yield finding


class _Pass:
    def __init__(self, graph: Graph, training: bool) -> None:
        self.graph = graph
        self.training = training
        self.held: dict[Result, _Held] = {}
        self.time = 0

    def run(self) -> Iterator[Finding]:
        for leaf in self.graph.leaves:
            self.time += 1
            yield from self._step(leaf)
        for output in self.graph.network.outputs:
            yield from self._read(output, None)

    def _where(self, result: Result) -> _Held:
        if result not in self.held:  # An input or a free tensor.
            trains = result.origin == "input" or (
                result.label not in self.graph.fixed_tensors
            )
            needs_gradient = trains and result.type.is_float
            self.held[result] = _Held(_Memory(result), 0, needs_gradient)
        return self.held[result]

    def _step(self, leaf: Node) -> Iterator[Finding]:
        result, kind = leaf.outputs[0], leaf.kind
        code = in_mode(leaf.formula, self.training) if leaf.form == "formula" else None
        if result in self.graph.reach_output:
            every = range(len(leaf.inputs))
            for number in every if code is None else traits_of(code).reads:
                yield from self._read(leaf.inputs[number], leaf)
        given = [self._where(each) for each in leaf.inputs]
        needs_gradient = result.type.is_float and (
            leaf.form == "custom"
            or self.graph.trains(leaf)
            or any(self.held[each].needs_gradient for each in passes_gradient_to(leaf))
        )
        idle = kind_of(leaf) in DROPOUTS and not (self.training and leaf.option("p"))
        writes = kind_of(leaf) in IN_PLACE and leaf.option("inplace") and not idle
        view = None
        if writes:
            yield from self._write(leaf, given[0])
            view = given[0]
        elif code is not None:
            view = self._view_by_formula(leaf, code, given)
        elif idle or (kind and kind.may_alias and kind.name not in DROPOUTS):
            same = result.type.shape == leaf.inputs[0].type.shape
            view = given[0] if same else _viewed(given[0], kind_of(leaf))
        if view is None:
            strided = kind_of(leaf) != "linear" and (
                any(each.strided for each in given)
                or (kind is not None and kind.calling != "plain")
                or (code is not None and not operations(code).isdisjoint(_STRIDING))
            )
            view = _Held(_Memory(result), 0, False, strided)
        self.held[result] = view._replace(
            since=self.time, needs_gradient=needs_gradient
        )
        if needs_gradient and result in self.graph.get_gradient:
            for saved in self._saved(leaf, code, bool(writes)):
                role = "output" if saved is result else "input"
                held = self.held[saved]
                held.memory.kin.saved = f"the {role} of {named(leaf)}"
                if not (held.strided and role == "input" and _multiplies(leaf)):
                    held.memory.own.saved = held.memory.kin.saved

    def _view_by_formula(
        self, leaf: Node, code: Any, given: list[_Held]
    ) -> _Held | None:
        if not (aliases := traits_of(code).aliases):
            return None
        source, result = leaf.inputs[min(aliases)].type, leaf.outputs[0].type
        if source.dtype != result.dtype:
            return None
        steps = []
        while input_number(code) is None and "if" not in steps:
            operation, args = applied(code)
            steps.append(operation)
            code = args[0]
        view = given[min(aliases)]
        for operation in reversed(steps):
            view = _viewed(view, operation)
        if steps and steps[0].startswith("expand"):
            grows = product(source.shape) != product(result.shape)
            view = view._replace(overlaps=grows and "index" not in steps)
        return view

    def _saved(self, leaf: Node, code: Any, writes: bool) -> Iterable[Result]:
        """The values that this leaf's backward needs."""
        kind = leaf.kind
        if code is not None:
            needing = (self.held[each].needs_gradient for each in leaf.inputs)
            traits = traits_of(code, frozenset(n for n, g in enumerate(needing) if g))
            inputs = [leaf.inputs[number] for number in traits.saves_inputs]
            return (*inputs, *leaf.outputs * traits.saves_output)
        if kind is None:
            return ()
        if writes:
            return leaf.outputs * kind.saves_output_in_place
        # A linear needs its input only for its weight's gradient.
        spared = kind.name == "linear" and self.graph.weights(leaf)[0].frozen
        saves_input = kind.saves_input and not spared
        return leaf.inputs * saves_input + leaf.outputs * kind.saves_output

    def _write(self, leaf: Node, target: _Held) -> Iterator[Finding]:
        memory, owner = target.memory, target.memory.owner
        does = self._does(leaf, memory.is_owners)
        certain = BREAKS if self.training else OVERWRITES
        if memory.own.saved:
            message = (
                f"{self._does(leaf, True)} {memory.own.saved}, which backward needs"
            )
            yield certain.at(leaf, message, _HELP)
        elif target.overlaps or (target.is_piece and target.needs_gradient):
            what = "an expanded tensor" if target.overlaps else "a piece of a split"
            message = f"{self._does(leaf, True)} {what}, which PyTorch refuses"
            yield certain.at(leaf, message, _HELP)
        elif owner.origin == "tensor":
            refused = target.needs_gradient and memory.is_owners
            message = f"{does} the model's own tensor {owner.label}"
            yield (certain if refused else OVERWRITES).at(leaf, message, _HELP)
        elif owner.origin == "input":
            message = f"{does} {owner.label}, which belongs to the model's caller"
            yield OVERWRITES.at(leaf, message, _HELP)
        elif memory.kin.saved:
            message = (
                f"{self._does(leaf, False)} {memory.kin.saved}, which backward needs"
            )
            yield OVERWRITES.at(leaf, message, _HELP)
        for uses in (memory.own, memory.kin):
            uses.writer, uses.written_at = leaf, self.time

    def _read(self, result: Result, reader: Node | None) -> Iterator[Finding]:
        held = self._where(result)
        for uses in (held.memory.own, held.memory.kin):
            if uses.writer and uses.written_at > held.since:
                does = self._does(uses.writer, uses is held.memory.own)
                later = f"{named(reader)} reads later" if reader else "is an output"
                message = f"{does} the result of {result.label}, which {later}"
                yield OVERWRITES.at(uses.writer, message, _HELP)

    def _does(self, writer: Node, surely: bool) -> str:
        mode = "" if self.training else "in eval mode, where a dropout makes no copy, "
        return f"{mode}{writer.title} {'overwrites' if surely else 'may overwrite'}"


def _multiplies(leaf: Node) -> bool:
    """Whether it has a matrix product, which may save a contiguous copy instead."""
    if leaf.form == "formula":
        return not operations(leaf.formula).isdisjoint(("@", "matmul"))
    return kind_of(leaf) in ("linear", "bilinear")


def _viewed(held: _Held, operation: str) -> _Held:
    """Where the result of an operation lies that can be a view of its input."""
    if operation == "if" or (held.strided and operation in _COPY_IF_STRIDED):
        memory = _Memory(held.memory.owner, kin=held.memory.kin, is_owners=False)
        return _Held(memory, held.since, held.needs_gradient, strided=True)
    return held._replace(
        strided=held.strided or operation in _STRIDING,
        is_piece=held.is_piece or operation in _PIECES,
        overlaps=held.overlaps and operation != "index",
    )


CODES = (BREAKS, OVERWRITES)
CHECKS = (_in_place,)
