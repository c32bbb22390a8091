"""A spec with its names settled and its edges joined, before any shape is known."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from fcgen.compiler.catalog.kind import Kind
from fcgen.compiler.diagnostics import Span
from fcgen.compiler.read.spec import Block, Entry, Given
from fcgen.compiler.symbolic import Value

StepForm = Literal[
    "layer", "formula", "custom", "block", "group", "choice", "repeat", "use", "broken"
]


class Ref:
    """A tensor that steps can read: an input, a free tensor or a step's result.

    Only a formula can read a `list`: the results that a repeat has collected.
    """

    __slots__ = ("is_optional", "key", "name", "origin", "path")

    def __init__(
        self,
        name: str,
        origin: Literal["input", "tensor", "step", "list"],
        path: "ParameterPath | None" = None,  # for a tensor that an earlier step holds
        is_optional: bool = False,  # an input that may be None
        key: str = "",  # of a free tensor: its name, or `b.0` for `b_0`
    ) -> None:
        self.name, self.origin, self.path = name, origin, path
        self.is_optional, self.key = is_optional, key


class ParameterPath:
    """The way to a parameter: through blocks, to a layer or to a block's own tensor."""

    def __init__(self, steps: tuple["Step", ...], name: str, span: Span) -> None:
        self.steps = steps
        self.name = name  # within the last step: `weight`, `out_proj.bias`
        self.span = span  # of the first formula that reads it


class Holder:
    """An nn.ModuleList or nn.ModuleDict, whose items are called one by one."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.items: dict[Step, str] = {}
        self.is_list = True  # its items are 0, 1, 2 and so on, in that order

    def add(self, step: "Step", item: str) -> None:
        self.is_list &= item == str(len(self.items))
        self.items[step], step.holder = item, self


@dataclass(eq=False, repr=False)
class Step:
    """One layer of a list, with its name and its edges."""

    entry: Entry
    form: StepForm
    name: str  # its `name`, or else its stem and number
    holder: Holder | None = None  # for a step named `layers.0`, this is `layers`
    reads: tuple[Ref, ...] = ()
    gives: tuple[Ref, ...] = ()
    collects: tuple[Ref, ...] = ()  # the lists that it gives
    state: dict[str, Ref] = field(default_factory=dict)  # by part; they end `gives`
    needs: tuple[Ref, ...] = ()  # the optional inputs without which it does not run
    named_reads: dict[str, Ref] = field(default_factory=dict)  # by option
    passes_on: int = 0  # which of `reads` it gives while its `when` is false
    is_referred_to: bool = False  # a later step or `outputs` names its result
    is_choice: bool = False  # one of the steps among which `layer: PARAM` picks
    size: int = 1  # layers in it, with blocks opened and each repeat passed once
    depth: int = 0  # how deep repeats and `when`s nest here, through blocks too
    kind: Kind | None = None
    formula: Value = None  # parsed; for a `parallel`, its join
    spelling_help: str = ""  # for any mistake in the formula
    # For each tensor that the formula names, its place in `reads`.
    tensors: dict[str, int] = field(default_factory=dict)
    # The lists that the formula names. In its code, they are numbered after `reads`.
    lists: dict[str, Ref] = field(default_factory=dict)
    block: "Plan | None" = None
    body: "Body | None" = None
    reuses: "Step | None" = None
    tie: "Step | None" = None
    parameters: dict[str, Ref] = field(default_factory=dict)  # that formulas read

    @property
    def key(self) -> str:
        """Its part of a checkpoint key, where keys go by name."""
        if self.holder is None:
            return self.name
        return f"{self.holder.name}.{self.holder.items[self]}"

    @property
    def all_reads(self) -> tuple[Ref, ...]:
        """Its inputs, then the results that its options name."""
        if not self.named_reads:
            return self.reads
        return (*self.reads, *self.named_reads.values())

    @property
    def operands(self) -> tuple[Ref, ...]:
        """What `$0`, `$1`... stand for in its formula's code."""
        return (*self.reads, *self.lists.values())

    @property
    def depends_on(self) -> tuple[Ref, ...]:
        """All that a method must have at hand to run it."""
        called = self.reuses or self
        around = called.body.outer_results if called.body else ()
        return (*self.operands, *called.named_reads.values(), *self.needs, *around)

    @property
    def state_parts(self) -> tuple[str, ...]:
        """What can be read of the state of a recurrent layer, or of a `use` of one."""
        kind = (self.reuses or self).kind
        return kind.state if kind and self.form != "broken" else ()

    @property
    def makes_module(self) -> bool:
        return self.form not in ("formula", "use")

    @property
    def is_parallel(self) -> bool:
        return self.body is not None and self.body.is_parallel

    @property
    def is_spliced(self) -> bool:
        """Whether it is a repeat whose layers lie flat in the list around it."""
        return self.body is not None and self.body.is_flat and self.entry.name is None

    @property
    def is_plain(self) -> bool:
        """Whether `module(*reads)` is all that it takes to call it."""
        if self.kind is not None:
            calling = self.kind.calling
            if calling == "cell":
                return len(self.kind.state) == 1 and not self.named_reads
            if calling in ("encoder", "decoder"):
                causal = self.entry.options.get("causal")
                return not self.named_reads and (not causal or causal.value is False)
            return calling == "plain"
        if self.body is not None:
            if self.body.is_parallel or self.collects or len(self.gives) > 1:
                return False
            if self.body.is_one_block:
                return self.body.steps[0].reads == (self.body.input,)
            takes_more = self.body.outer_results or self.body.outer_modules
            return not takes_more and self.entry.kind != "residual"
        return self.form in ("block", "custom")


@dataclass(eq=False, repr=False)
class Body:
    """The layers of a group, or of one pass of a repeat or a `parallel`."""

    inputs: tuple[Ref, ...]  # several only in a repeat of one block
    by_position: bool
    is_flat: bool  # a repeat whose passes lie end to end in one nn.Sequential
    is_parallel: bool
    steps: list[Step] = field(default_factory=list)
    given: frozenset[Ref] = frozenset()  # the optional inputs that are never None here
    # What it reads, and what it calls with `use`, from the lists around it.
    outer_results: dict[Ref, None] = field(default_factory=dict)
    outer_modules: dict[Step, None] = field(default_factory=dict)
    # For each list that it collects: what a pass adds, and the step that gives each.
    collected: dict[Ref, tuple[tuple[Step, Ref], ...]] = field(default_factory=dict)

    @property
    def input(self) -> Ref:
        return self.inputs[0]

    @property
    def outputs(self) -> tuple[Ref, ...]:
        return self.steps[-1].gives if len(self.inputs) > 1 else (self.output,)

    @property
    def kept(self) -> list[Ref]:
        """All that it collects."""
        return [ref for parts in self.collected.values() for _, ref in parts]

    @property
    def output(self) -> Ref:
        return self.steps[-1].gives[0] if self.steps else self.input

    @property
    def is_one_block(self) -> bool:
        """Whether each pass of the repeat is that block itself, with no class around."""
        is_repeat = not (self.by_position or self.is_parallel)
        return is_repeat and [s.form for s in self.steps] == ["block"]

    @property
    def lone(self) -> Step | None:
        """The module that each pass of a `parallel` is, with no class around."""
        modules = [s for s in self.steps if s.makes_module] if self.is_parallel else []
        match modules:
            case [only] if only.form != "repeat" and only.holder is None:
                return only
        return None


class MethodPlan(NamedTuple):
    """The steps of a class that lead from some of its results to others."""

    name: Given
    doc: str
    inputs: tuple[Ref, ...]
    outputs: tuple[Ref, ...]
    steps: list[Step]


@dataclass(eq=False, repr=False)
class Plan:
    """The model, or one of its blocks."""

    source: Block
    inputs: tuple[Ref, ...]
    tensors: tuple[Ref, ...]
    steps: list[Step]
    outputs: tuple[Ref, ...]
    by_position: bool
    size: int
    methods: list[MethodPlan] = field(default_factory=list)
    read_by_callers: set[str] = field(default_factory=set)  # names of its tensors

    @property
    def name(self) -> str:
        return str(self.source.name.value)

    @property
    def fields(self) -> tuple[str, ...]:
        """Those of the NamedTuple that it returns, if it returns one."""
        return tuple(each.value for each in self.source.output_names)

    @property
    def output_names(self) -> tuple[str, ...]:
        return self.fields or tuple(ref.name for ref in self.outputs)


def steps_within(steps: list[Step], opened: set[Plan]) -> Iterator[Step]:
    """Each step after those inside it. A block is opened at its first use only."""
    for step in steps:
        if step.block is not None and step.block not in opened:
            opened.add(step.block)
            yield from steps_within(step.block.steps, opened)
        elif step.body is not None:
            yield from steps_within(step.body.steps, opened)
        yield step
