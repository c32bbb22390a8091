"""The network as people look at it: a tree in which like passes of a repeat are one."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from fcgen.compiler.resolve.network import Network, Node, Result


class Part(NamedTuple):
    """One row of a summary, or one box or frame of a diagram."""

    name: str
    title: str
    copies: Sequence[Node]  # what it stands for, over every repeat around it
    children: "list[Part]"
    times: int = 1  # the passes of its own; its children show one of them
    starts: Sequence[tuple[Result, ...]] = ()  # what each of those passes begins with

    @property
    def node(self) -> Node:
        return self.copies[0]

    @property
    def counted_title(self) -> str:
        return self.title if self.times == 1 else f"{self.times:,} × {self.title}"


def outline(network: Network, traits: Callable[[Node], Hashable] | None) -> list[Part]:
    """Passes in a row fold if they run the same layers, and these have equal `traits`.

    With None, nothing folds.
    """
    return _Outliner(traits).inside([network.root])


def depth_that_fits(parts: list[Part], most: int, count_open: bool) -> int:
    """The most levels that show at most `most` parts, and at least one level."""
    added: Counter[int] = Counter()
    for level, part in walk(parts):
        added[level] += 1
        if part.children and not count_open:
            added[level + 1] -= 1
    depth, shown = 1, added[1]
    while depth + 1 in added and shown + added[depth + 1] <= most:
        depth += 1
        shown += added[depth]
    return depth


def walk(parts: list[Part], level: int = 1) -> Iterator[tuple[int, Part]]:
    for part in parts:
        yield level, part
        yield from walk(part.children, level + 1)


def _is_spliced(node: Node) -> bool:
    """Whether it is a repeat or a pass that adds no level to its layers' paths."""
    if node.form not in ("repeat", "pass") or node.is_module:
        return False
    if node.title == "parallel":
        return False
    below = (each for each in node.walk() if each.form not in ("repeat", "pass"))
    first = next(below, None)
    return first is None or not first.path.startswith(f"{node.path}.")


def _title(node: Node) -> str:
    if node.form == "pass":
        return "branch" if node.title == "parallel" else "block"
    return node.title.rpartition(".")[2] if node.form == "custom" else node.title


class _Outliner:
    def __init__(self, traits: Callable[[Node], Hashable] | None) -> None:
        self.traits = traits
        self.numbers: dict[Hashable, int] = {}
        self.known: dict[Node, int] = {}

    def _likeness(self, node: Node) -> Hashable:
        if self.traits is None:
            return node
        if node not in self.known:
            children = tuple(map(self._likeness, node.children))
            key = node.form, node.span, len(node.inputs), self.traits(node), children
            self.known[node] = self.numbers.setdefault(key, len(self.numbers))
        return self.known[node]

    def inside(self, copies: Sequence[Node]) -> list[Part]:
        alike = zip(*(copy.children for copy in copies), strict=True)
        return [part for each in alike for part in self._parts(each)]

    def _parts(self, copies: Sequence[Node]) -> list[Part]:
        node = copies[0]
        if node.form != "repeat":
            return [Part(node.name, _title(node), copies, self.inside(copies))]
        runs = list(self._runs(copies))
        children = [part for run in runs for part in self._passes(*run)]
        if _is_spliced(node):
            return children
        if len(runs) == len(children) == 1 and runs[0][1] > 1:
            return [children[0]._replace(name=node.name)]
        return [Part(node.name, node.title, copies, children)]

    def _runs(self, repeats: Sequence[Node]) -> Iterable[tuple[list[Node], int]]:
        start = 0
        for _, run in groupby(repeats[0].children, self._likeness):
            end = start + len(list(run))
            yield [each for r in repeats for each in r.children[start:end]], end - start
            start = end

    def _passes(self, passes: list[Node], times: int) -> list[Part]:
        first, last = passes[0], passes[times - 1]
        if first.form != "pass":  # The join of a parallel.
            return self._parts(passes)
        children, title = self.inside(passes), _title(first)
        name = first.name if times == 1 else f"{first.name}-{last.name}"
        starts = [each.inputs for each in passes]
        if first.title == "parallel" and not first.is_module and len(children) == 1:
            return [children[0]._replace(name=name, times=times, starts=starts)]
        if _is_spliced(first):
            if times == 1 or not children:
                return children
            name = f"{_positions(first)[0]}-{_positions(last)[-1]}"
            if len(children) == 1 and children[0].times == 1:
                return [children[0]._replace(name=name, times=times, starts=starts)]
            title = "group"
        return [Part(name, title, passes, children, times, starts)]


def _positions(node: Node) -> list[str]:
    if not _is_spliced(node):
        return [node.name]
    return [name for child in node.children for name in _positions(child)]
