"""Where in the instance tree a step stands, and how to tell an author so."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

from fcgen.diagnostics import Span
from fcgen.resolve.network import Node, Result
from fcgen.resolve.plan import Ref, Step
from fcgen.resolve.scope import Scope

_TRAIL_SHAPES = 6
_TRAIL_STEPS = 60


class Called(NamedTuple):
    node: Node
    frame: "Frame"


@dataclass(slots=True)
class Frame:
    scope: Scope
    sizes: Collection[str]  # the names in the scope that come from an input's shape
    results: dict[Ref, Result] = field(default_factory=dict)  # missing after a mistake
    called: dict[Step, Called] = field(default_factory=dict)
    prefix: str = ""  # of paths, with its dot
    positions: Iterator[int] | None = None  # where keys go by position
    frozen: bool = False
    ignore: frozenset[str] = frozenset()
    callers: tuple[tuple[str, Span], ...] = ()
    notes: tuple[str, ...] = ()  # the uses and passes around it, innermost first

    def inside(self, path: str, by_position: bool) -> "Frame":
        positions = count() if by_position else None
        return Frame(
            self.scope,
            self.sizes,
            self.results,
            self.called,
            f"{path}." if path else "",
            positions,
            self.frozen,
            self.ignore,
            self.callers,
            self.notes,
        )


def trail(result: Result) -> str:
    """The last few shapes on the way to a result, each with the layer that made it."""
    changes: list[Result] = []
    at: Result | None = result
    for _ in range(_TRAIL_STEPS):
        if at is None:
            break
        if at.source is None or at.source.type.shape != at.type.shape:
            changes.append(at)
        at = at.source
    shown = [f"{each.label} {each.type}" for each in changes[:_TRAIL_SHAPES]]
    if at is not None or len(changes) > _TRAIL_SHAPES:
        shown.append("...")
    return "shapes: " + " -> ".join(reversed(shown))
