"""Boxes, clusters and arrows: what a diagram shows, whichever tool draws it."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

from fcgen.compiler.catalog.tensors import TensorType
from fcgen.compiler.resolve.network import Network, Node, Result
from fcgen.views.diagram.labels import Look, brief, heading_of, lines_of, look_of
from fcgen.views.notation import shape_text
from fcgen.views.outline import Part, depth_that_fits, outline

_MOST_BOXES = 20  # when no depth is asked for


class Box(NamedTuple):
    id: str
    look: Look
    lines: tuple[str, ...] = ()


class Cluster(NamedTuple):
    """An opened block, group or repeat."""

    id: str
    heading: tuple[str, ...]
    contents: "list[Box | Cluster]"


class Arrow(NamedTuple):
    source: str
    target: str
    shape: str


class Diagram(NamedTuple):
    name: str
    caption: list[str]
    contents: list[Box | Cluster]
    arrows: list[Arrow]


def diagram_of(network: Network, depth: int | None = None) -> Diagram:
    parts = outline(
        network, lambda node: (node.title, *(len(r.type.shape) for r in node.outputs))
    )
    depth = depth or depth_that_fits(parts, _MOST_BOXES, count_open=False)
    lists = (each for node in network.root.walk() for each in node.collected)
    builder = _Builder(depth, {result for each in lists for result in each})
    contents: list[Box | Cluster] = []
    for result in network.inputs:
        marks = ["optional"] if result in network.optional_inputs else []
        builder.sources[result] = builder.box(contents, "port", result.label, *marks)
    builder.fill(contents, parts, 1)
    for name, result in zip(network.output_names, network.outputs, strict=True):
        lines = [name, "output"] if network.has_named_outputs else ["output"]
        builder.join(contents, [result], builder.box(contents, "port", *lines))
    caption = brief(network.definition.doc.strip().partition("\n\n")[0], 54)
    return Diagram(network.name, caption, contents, list(builder.arrows))


def _reads(node: Node) -> list[Result]:
    """What the node and those below it take from outside, once for each reading."""
    leaves = node.leaves()
    given = {result for leaf in leaves for result in leaf.outputs}
    return [
        result
        for leaf in leaves
        for result in leaf.inputs
        if result not in given
        and not (result.origin == "tensor" and result.label.startswith(f"{node.path}."))
    ]


class _Builder:
    """A repeat's passes are drawn once, with the arrows of the last pass, since
    only its results reach later layers."""

    def __init__(self, depth: int, collected: set[Result]) -> None:
        self.collected = collected
        self.depth, self.numbers = depth, count(1)
        self.sources: dict[Result, str] = {}
        self.entering: dict[Result, Result] = {}  # from any pass's input to the first's
        self.arrows: dict[Arrow, None] = {}

    def box(self, contents: list[Box | Cluster], look: Look, *lines: str) -> str:
        contents.append(Box(f"n{next(self.numbers)}", look, lines))
        return contents[-1].id

    def join(
        self, contents: list[Box | Cluster], results: Sequence[Result], target: str
    ) -> str:
        """Draw an arrow, and give its source. `results` has what each copy reads there."""
        results = [self.entering.get(each, each) for each in results]
        result = results[-1]
        if result not in self.sources:  # A free tensor appears where it is first read.
            name = result.label.rpartition(".")[2]
            name = result.label if result.stored or name.isdecimal() else name
            self.sources[result] = self.box(contents, "weights", name, "tensor")
        shape = shape_text(*(each.type for each in results))
        self.arrows[Arrow(self.sources[result], target, shape)] = None
        return self.sources[result]

    def fill(
        self, contents: list[Box | Cluster], parts: list[Part], level: int
    ) -> None:
        for part in parts:
            leaves = part.copies[-1].leaves()
            if not leaves:
                continue
            if part.children and level < self.depth:
                cluster = Cluster(f"g{next(self.numbers)}", heading_of(part), [])
                contents.append(cluster)
                for starts in zip(*part.starts, strict=True) if part.times > 1 else ():
                    self._enter(cluster.contents, part, starts)
                self.fill(cluster.contents, part.children, level + 1)
                continue
            id = self.box(contents, look_of(part), *lines_of(part))
            # Each of its own passes but the first reads the one before.
            reads = map(_reads, part.copies[:: part.times])
            joined = {self.join(contents, e, id) for e in zip(*reads, strict=True)}
            if self.collected:
                self._join_collected(part, id, joined)
            for leaf in (each for copy in part.copies for each in copy.leaves()):
                self.sources.update(dict.fromkeys(leaf.outputs, id))

    def _join_collected(self, part: Part, target: str, joined: set[str]) -> None:
        """Passes that are drawn as one may each pick from another box."""
        picked = defaultdict[str, list[TensorType]](list)
        for result in (each for copy in part.copies for each in _reads(copy)):
            is_drawn = result in self.sources and result not in self.entering
            if result in self.collected and is_drawn:
                picked[self.sources[result]].append(result.type)
        for source, types in picked.items():
            if source not in joined:
                self.arrows[Arrow(source, target, shape_text(*types))] = None

    def _enter(
        self, contents: list[Box | Cluster], part: Part, starts: Sequence[Result]
    ) -> None:
        """A skip from the start of a pass must not seem to come from before the repeat."""
        firsts, last = starts[:: part.times], starts[-1]
        if _reads(part.copies[-1]).count(last) > 1:
            junction = self.box(contents, "junction")
            self.join(contents, firsts, junction)
            self.sources[last] = junction
        else:
            entering = [self.entering.get(first, first) for first in firsts]
            for number, start in enumerate(starts):
                self.entering[start] = entering[number // part.times]
