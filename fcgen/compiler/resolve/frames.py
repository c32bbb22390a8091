"""Where in the instance tree a step stands, and how to tell an author so."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple, TypedDict, Unpack

from fcgen.compiler.catalog.functions.operands import Application
from fcgen.compiler.catalog.kind import Kind
from fcgen.compiler.catalog.site import Site
from fcgen.compiler.catalog.tensors import TensorType
from fcgen.compiler.diagnostics import Span, Suspicion
from fcgen.compiler.resolve.network import Node, NodeForm, Result, Stored
from fcgen.compiler.resolve.plan import Ref, Step
from fcgen.compiler.resolve.scope import Scope
from fcgen.compiler.symbolic import Size, Value, show

_TRAIL_SHAPES = 6
_TRAIL_STEPS = 60


class Called(NamedTuple):
    node: Node
    frame: "Frame"


@dataclass(eq=False, repr=False)
class Frame:
    """What the walk knows at one place in the instance tree."""

    scope: Scope
    sizes: Collection[str]  # the names in the scope that come from an input's shape
    results: dict[Ref, Result] = field(default_factory=dict)  # missing after a mistake
    called: dict[Step, Called] = field(default_factory=dict)
    prefix: str = ""  # of paths, with its dot
    positions: Iterator[int] | None = None  # where keys go by position
    frozen: bool = False
    holds_statistics: bool = False
    ignore: frozenset[str] = frozenset()
    callers: tuple[tuple[str, Span], ...] = ()
    notes: tuple[str, ...] = ()  # the uses and passes around it, innermost first
    lists: dict[Ref, tuple[Result, ...]] = field(default_factory=dict)  # collected
    lone_path: str = ""  # in a pass of a `parallel` that is one module, that module's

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
            self.holds_statistics,
            self.ignore,
            self.callers,
            self.notes,
            self.lists,
        )

    def kept(self, parts: Iterable[tuple[Step, Ref]]) -> Iterator[Result]:
        """What the pass that has just ended adds to a list."""
        for step, ref in parts:
            if ref.origin == "list":
                yield from self.lists[ref]
            elif self.scope.condition(step.entry.when, "when", True):
                yield self.results[ref]


class NodeFields(TypedDict, total=False):
    """The fields of a `Node` that do not follow from its place."""

    is_module: bool
    kind: Kind | None
    torch_class: str
    options: tuple[tuple[str, object], ...]
    formula: Value
    made_by: Application | int
    parametrization: str
    stored: tuple[Stored, ...]
    children: tuple[Node, ...]
    collected: tuple[tuple[Result, ...], ...]
    methods: tuple[Node, ...]
    suspicions: tuple[Suspicion, ...]
    cost: Callable[[], Size] | None


class Place:
    """One step in its place, about to become a node."""

    __slots__ = ("frame", "inputs", "name", "path", "site", "step")

    def __init__(
        self,
        step: Step,
        name: str,
        inputs: tuple[Result, ...],
        site: Site,
        frame: Frame,
        path: str = "",
    ) -> None:
        self.step, self.name, self.inputs = step, name, inputs
        self.site, self.frame = site, frame
        self.path = path or frame.prefix + name

    def node(
        self,
        form: NodeForm,
        outputs: tuple[Result, ...],
        title: str = "",
        **fields: Unpack[NodeFields],
    ) -> Node:
        entry, frame = self.step.entry, self.frame
        return Node(
            form,
            self.name,
            self.path,
            title or entry.kind,
            entry.span,
            self.inputs,
            outputs,
            ignore=frame.ignore,
            callers=frame.callers,
            **fields,
        )

    def leaf(
        self,
        form: NodeForm,
        type_: TensorType,
        title: str = "",
        **fields: Unpack[NodeFields],
    ) -> Node:
        result = Result(self.path, type_, "node", next(iter(self.inputs), None))
        fields["suspicions"] = tuple(self.site.suspicions)
        fields["cost"] = self.site.multiply_adds
        return self.node(form, (result,), title, **fields)


def with_values(note: str, values: dict[str, Value]) -> str:
    shown = ", ".join(f"{name}={show(value)[:40]}" for name, value in values.items())
    return f"{note}, with {shown}" if shown else note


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
