"""The resolved network, in two views that come from one set of shape rules.

Instances (here) have numbers, for errors, lints and summaries: repeats are unrolled and
blocks opened. Only the batch and free sizes stay symbolic. Definitions (`definitions`)
keep sizes as expressions, for emitting.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from fcgen.compiler.catalog.families import Family
from fcgen.compiler.catalog.functions.operands import Application
from fcgen.compiler.catalog.kind import Kind
from fcgen.compiler.catalog.tensors import Shape, TensorType
from fcgen.compiler.diagnostics import Span, Suspicion
from fcgen.compiler.resolve.definitions import Definition
from fcgen.compiler.resolve.plan import Plan
from fcgen.compiler.symbolic import BATCH, Size, Value, product
from fcgen.compiler.symbolic.evaluation import substitute
from fcgen.compiler.symbolic.nodes import symbols_in

NodeForm = Literal[
    "layer",  # from the catalog
    "formula",  # expr, add, concat, reshape, permute, or the sum that ends a residual
    "custom",  # the author's own module
    "skipped",  # its `when` is false: it gives the very Result that it reads
    "block",
    "group",  # sequential or residual
    "repeat",  # or mlp, or parallel: each child is a "pass". A parallel ends with its join.
    "pass",
]


class Result:
    """A tensor that flows along edges. Every reader holds this same object."""

    __slots__ = ("label", "origin", "source", "stored", "type")

    def __init__(
        self,
        label: str,  # the path of the node, input or free tensor that gave it
        type: TensorType,
        origin: Literal["input", "tensor", "node"],
        source: "Result | None" = None,  # the first result that its node read
        stored: tuple["Stored", ...] = (),  # of a parameter read as `layer.weight`
    ) -> None:
        self.label, self.type, self.origin, self.source = label, type, origin, source
        self.stored = stored


class Stored(NamedTuple):
    """A parameter or a buffer."""

    key: str
    shape: Shape
    buffer: bool
    frozen: bool  # training does not change it
    shares: str | None  # the key of the earlier entry that is the same tensor
    dtype: str = "float32"  # of a free tensor
    unsaved: Value = None  # outside the state_dict: what decides the buffer's values

    @property
    def size(self) -> int:
        count = product(self.shape)
        assert isinstance(count, int)
        return count


@dataclass(eq=False, repr=False)
class Node:
    """One step of a forward pass. A node with children computes nothing itself: its
    results are its children's own, so the leaves alone form the whole graph."""

    form: NodeForm
    name: str  # among its siblings; a position where it has no name
    path: str  # dotted; for a module, as in `named_modules()`
    title: str  # the catalog's spelling, the form as written, the block or the class
    span: Span
    inputs: tuple[Result, ...]  # then any that options name, such as a padding mask
    outputs: tuple[Result, ...]
    is_module: bool = True  # false for inline formulas, spliced passes and `use`
    kind: Kind | None = None
    torch_class: str = ""
    # A layer's options, with defaults and inferred ones; a block's params; a custom
    # module's args; a pass's loop variables; a formula's params and sizes.
    options: tuple[tuple[str, Any], ...] = ()
    formula: Value = None  # a formula's code, in which the name `$0` is the first input
    made_by: Application | int = 0  # a formula's last function, or the input that it is
    parametrization: str = ""
    stored: tuple[Stored, ...] = ()  # its own, not its children's
    cost: Callable[[], Size] | None = None  # put off, as validating never needs it
    children: tuple["Node", ...] = ()
    copies: int = 1  # above 1 only in a brief walk: the like passes that it stands for
    collected: tuple[tuple[Result, ...], ...] = ()  # a repeat's lists
    methods: tuple["Node", ...] = ()  # a block's: each a "group" of some children
    needs: tuple[Result, ...] = ()  # the optional inputs without which it does not run
    otherwise: Result | None = None  # what it then passes on
    reuses: str | None = None  # under `use`, the path of the module that runs again
    ignore: frozenset[str] = frozenset()  # its own and its ancestors' lint codes
    suspicions: tuple[Suspicion, ...] = ()
    callers: tuple[tuple[str, Span], ...] = ()  # the block uses around it, outer first

    @property
    def multiply_adds(self) -> Size:
        """Its own, not its children's, for one sample."""
        return substitute(self.cost(), {BATCH: 1}) if self.cost else 0

    @property
    def family(self) -> Family | None:
        return self.kind.family if self.kind else None

    def option(self, name: str) -> Any:
        return dict(self.options).get(name)

    def walk(self) -> Iterator["Node"]:
        """This node and all below it, in the order of the forward pass."""
        waiting = [self]
        while waiting:
            node = waiting.pop()
            yield node
            if node.children:
                waiting.extend(reversed(node.children))

    def leaves(self) -> list["Node"]:
        return [n for n in self.walk() if n.form in ("layer", "formula", "custom")]

    def parameter_count(self, trainable: bool = False) -> int:
        """Shared weights count once. Those of custom modules are not known."""
        total, waiting = 0, [(self, 1)]
        while waiting:
            node, copies = waiting.pop()
            waiting += [(each, copies * each.copies) for each in node.children]
            total += copies * sum(
                entry.size
                for entry in node.stored
                if not (entry.buffer or entry.shares or (trainable and entry.frozen))
            )
        return total


@dataclass(eq=False, repr=False)
class Network:
    """A resolved spec: its instance tree, and the classes to write."""

    root: Node  # a "block": the model, with its params as `options`
    definitions: tuple[Definition, ...]  # each after those it uses; the model's is last
    style: str
    container: str | None  # in the sequential style; None for a bare nn.Sequential
    requirements: tuple[str, ...]  # on free sizes, in words
    data: dict[str, Any] | None
    train: dict[str, Any] | None

    @property
    def name(self) -> str:
        return self.root.title

    @property
    def definition(self) -> Definition:
        return self.definitions[-1]

    @property
    def params(self) -> dict[str, Any]:
        return dict(self.root.options)

    @property
    def inputs(self) -> tuple[Result, ...]:
        return self.root.inputs

    @property
    def outputs(self) -> tuple[Result, ...]:
        return self.root.outputs

    @property
    def methods(self) -> dict[str, Node]:
        return {each.name: each for each in self.root.methods}

    @property
    def optional_inputs(self) -> list[Result]:
        names = {ref.name for ref in self.definition.inputs if ref.is_optional}
        return [each for each in self.inputs if each.label in names]

    @property
    def output_fields(self) -> tuple[str, ...]:
        return self.definition.plan.fields

    @property
    def output_names(self) -> tuple[str, ...]:
        return self.definition.plan.output_names

    @property
    def has_named_outputs(self) -> bool:
        return len(self.outputs) > 1 or bool(self.output_fields)

    @property
    def free_sizes(self) -> list[str]:
        """The sizes of its inputs that have been given no value, apart from the batch."""
        shapes = tuple(each.type.shape for each in self.inputs)
        return sorted(each.id for each in symbols_in(shapes) if each is not BATCH)

    def state(self) -> list[Stored]:
        """Every state_dict entry, apart from those inside custom modules."""
        stored = (entry for node in self.root.walk() for entry in node.stored)
        return [entry for entry in stored if entry.unsaved is None]

    def parameter_count(self, trainable: bool = False) -> int:
        return self.root.parameter_count(trainable)

    @property
    def has_custom_modules(self) -> bool:
        return any(node.form == "custom" for node in self.root.walk())


class Progress:
    """How far resolving got. It is all that there is to show of a spec with a mistake."""

    def __init__(self) -> None:
        self.model: Plan | None = None
        self.blocks: dict[str, Plan] = {}
        self.inputs: list[Result] = []
        # In the order of the forward pass: each outermost node that resolved in full,
        # and the place of each step that did not, after whatever did inside it.
        self.steps: list[Node | Span] = []

    def note(self, start: int, node: Node | None, span: Span) -> None:
        """`start` is the number of steps that were noted when this one began."""
        if node and Span not in map(type, self.steps[start:]):
            self.steps[start:] = [node]
        else:
            self.steps.append(span)

    def before_mistake(self) -> Iterator[Node]:
        for step in self.steps:
            if not isinstance(step, Node):
                return
            yield step
