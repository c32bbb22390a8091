"""A spec in the making: lists of entries that refer to each other."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from torch import nn

from fcgen.importer.record.graph import Frame, Place, Value


class Code(str):
    """An expression over params and sizes, where a plain `str` is a word."""


class Ref(NamedTuple):
    """One of an entry's results."""

    entry: "Entry"
    part: int = 0


class SizeOf(NamedTuple):
    result: Ref
    axis: int


@dataclass(eq=False)
class Entry:
    """A layer, a form, an input (`input`), a free tensor (`tensor`) or a `block`."""

    kind: str
    name: str = ""
    sources: tuple[Ref, ...] = ()
    # Flat, so that the uses of a block can be compared value by value: `stride`,
    # `init.weight.gain`, `args.beta`, and `_0` for a part of a formula.
    options: dict[str, Any] = field(default_factory=dict)
    layers: list["Entry"] = field(default_factory=list)
    body: "Body | None" = None
    when: Any = True
    results: list[Value] = field(default_factory=list)
    place: Place | None = None
    modules: tuple[nn.Module, ...] = ()  # its own and those around it, innermost first

    def walk(self) -> Iterator["Entry"]:
        yield self
        for each in self.layers:
            yield from each.walk()


@dataclass(eq=False)
class Body:
    """What one call of a module becomes."""

    frame: Frame
    inputs: list[Entry]
    tensors: list[Entry]
    layers: list[Entry]
    outputs: list[Ref]
    block: "Block | None" = None

    def walk(self) -> Iterator[Entry]:
        for each in (*self.inputs, *self.tensors, *self.layers):
            yield from each.walk()


@dataclass(eq=False)
class Block:
    name: str
    body: Body  # with `Code` where its uses differ
    params: dict[str, Any]
    sizes: list[tuple[Any, ...]]  # the shape of each input, in names


def inner_options(options: dict[str, Any], prefix: str) -> dict[str, Any]:
    """Those one level below the prefix, by their last name."""
    cut = len(prefix) + 1
    found = {k[cut:]: v for k, v in options.items() if k.startswith(f"{prefix}.")}
    return {key: value for key, value in found.items() if "." not in key}


def without_defaults(
    options: dict[str, Any], defaults: dict[str, Any]
) -> dict[str, Any]:
    return {k: v for k, v in options.items() if k in defaults and v != defaults[k]}
