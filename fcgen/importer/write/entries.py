"""The draft of a spec: lists of entries that refer to each other."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from torch import nn

from fcgen.importer.record.graph import (
    CallSite,
    ModuleTrace,
    TracedTensor,
)

# A constant of the model's, a SpecExpression, a ResultRef, a SizeOf, or a tuple of those.
OptionValue: TypeAlias = Any


class SpecExpression(str):
    """An expression over params and sizes, where a plain `str` is a word."""


class ResultRef(NamedTuple):
    """One of an entry's results."""

    entry: "DraftEntry"
    part: int = 0


class SizeOf(NamedTuple):
    result: ResultRef
    axis: int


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
