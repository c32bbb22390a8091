"""The draft of a spec: lists of entries that refer to each other."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeAlias

from torch import nn

from fcgen.importer.record.graph import (
    CallSite,
    ModuleTrace,
    TracedTensor,
)

# A constant of the model's, a SpecExpression, a ResultRef, a SizeOf, a MemberOf, or a
# tuple of those.
OptionValue: TypeAlias = Any


class SpecExpression(str):
    """An expression over params and sizes, where a plain `str` is a word."""


class Estimate(float):
    """A number that was measured from random values, so its changes mean nothing."""


class ResultRef(NamedTuple):
    """One of an entry's results."""

    entry: "DraftEntry"
    part: int = 0


class SizeOf(NamedTuple):
    result: ResultRef
    axis: int


class MemberOf(NamedTuple):
    """A layer's parameter, or the list that a repeat collects."""

    result: ResultRef
    key: str


class Join(NamedTuple):
    """How the results of a list's parts become one, in the words of `parallel`."""

    how: str
    dim: int = 1


@dataclass(eq=False)
class DraftEntry:
    """A layer, a form, an input (`input`), a free tensor (`tensor`) or a `block`."""

    kind: str
    name: str = ""
    sources: tuple[ResultRef, ...] = ()
    # Flat, so that the uses of a block can be compared value by value: `stride`,
    # `init.weight.gain`, `args.beta`, and `_0` for a part of a formula.
    options: dict[str, OptionValue] = field(default_factory=dict)
    layers: list["DraftEntry"] = field(default_factory=list)
    body: "DraftBody | None" = None
    when: OptionValue = True  # None in a use of a block that lacks this step
    results: list[TracedTensor] = field(default_factory=list)
    call_site: CallSite | None = None
    modules: tuple[nn.Module, ...] = ()  # its own and those around it, innermost first
    fans: dict[str, int] = field(default_factory=dict)  # `fan_in`, for its `init`
    join: Join | None = None  # if that is all that it does with what it reads

    def reads(self) -> list[ResultRef]:
        """Every result that the entry itself reads."""
        found = list(self.sources)
        for key, value in self.options.items():
            if key in ("of", "state") and type(value) is tuple:
                found += value
            elif isinstance(value, ResultRef | SizeOf | MemberOf) and key not in (
                "tie",
                "layer",
            ):
                found.append(value if isinstance(value, ResultRef) else value.result)
        return found

    def redirect(self, others: Mapping["DraftEntry", ResultRef]) -> None:
        """Make it, and the entries inside, read other results."""
        self._change_refs(lambda ref: others.get(ref.entry, ref))

    def _change_refs(self, change: Callable[[ResultRef], ResultRef]) -> None:
        def changed(value: OptionValue) -> OptionValue:
            if isinstance(value, ResultRef):
                return change(value)
            if isinstance(value, SizeOf | MemberOf):
                return value._replace(result=change(value.result))
            return tuple(map(changed, value)) if type(value) is tuple else value

        for entry in self.walk():
            entry.sources = changed(entry.sources)
            entry.options = {key: changed(x) for key, x in entry.options.items()}

    def walk(self) -> Iterator["DraftEntry"]:
        yield self
        for each in self.layers:
            yield from each.walk()


@dataclass(eq=False)
class DraftBody:
    """What one call of a module becomes."""

    trace: ModuleTrace
    inputs: list[DraftEntry]
    tensors: list[DraftEntry]
    layers: list[DraftEntry]
    outputs: list[ResultRef]
    block: "DraftBlock | None" = None

    def walk(self) -> Iterator[DraftEntry]:
        for each in (*self.inputs, *self.tensors, *self.layers):
            yield from each.walk()

    def redirect(self, others: Mapping[DraftEntry, ResultRef]) -> None:
        for each in self.layers:
            each.redirect(others)
        self.outputs = [others.get(ref.entry, ref) for ref in self.outputs]

    def replace_entry(self, old: DraftEntry, new: DraftEntry) -> None:
        """Make all that read a result of `old` read that result of `new`."""

        def moved(ref: ResultRef) -> ResultRef:
            return ResultRef(new, ref.part) if ref.entry is old else ref

        for each in self.layers:
            each._change_refs(moved)
        self.outputs = [moved(ref) for ref in self.outputs]

    def copy(self) -> "DraftBody":
        """With copies of its entries, and of their bodies that are no block yet."""
        copies: dict[DraftEntry, DraftEntry] = {}

        def copied(entry: DraftEntry) -> DraftEntry:
            body = (
                entry.body.copy() if entry.body and not entry.body.block else entry.body
            )
            layers = [copied(each) for each in entry.layers]
            copies[entry] = replace(entry, layers=layers, body=body)
            return copies[entry]

        def moved(ref: ResultRef) -> ResultRef:
            return ResultRef(copies.get(ref.entry, ref.entry), ref.part)

        inputs, tensors, layers = (
            [copied(each) for each in entries]
            for entries in (self.inputs, self.tensors, self.layers)
        )
        for each in (*inputs, *tensors, *layers):
            each._change_refs(moved)
        outputs = [moved(ref) for ref in self.outputs]
        return DraftBody(self.trace, inputs, tensors, layers, outputs)


@dataclass(eq=False)
class DraftBlock:
    name: str
    body: DraftBody  # with a SpecExpression where its uses differ
    params: dict[str, OptionValue]
    sizes: list[tuple[OptionValue, ...]]  # the shape of each input, in names


def inner_options(
    options: dict[str, OptionValue], prefix: str
) -> dict[str, OptionValue]:
    """Those one level below the prefix, by their last name."""
    cut = len(prefix) + 1
    found = {k[cut:]: v for k, v in options.items() if k.startswith(f"{prefix}.")}
    return {key: value for key, value in found.items() if "." not in key}


def without_defaults(
    options: dict[str, OptionValue], defaults: dict[str, OptionValue]
) -> dict[str, OptionValue]:
    return {k: v for k, v in options.items() if k in defaults and v != defaults[k]}
