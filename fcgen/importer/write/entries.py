"""The draft of a spec: lists of entries that refer to each other."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeAlias

from torch import nn

from fcgen.importer.record.graph import CallSite, ModuleTrace, TracedTensor, has_state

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
    body: "DraftBody | None" = None  # of a `block`, as this use of it ran
    block: "DraftBlock | None" = None  # once that has been found
    when: OptionValue = True  # None in a use of a block that lacks this step
    results: list[TracedTensor] = field(default_factory=list)
    call_site: CallSite | None = None
    modules: tuple[nn.Module, ...] = ()  # its own and those around it, innermost first
    join: Join | None = None  # if that is all that it does with what it reads

    @property
    def has_keys(self) -> bool:
        """Whether its name is part of a checkpoint's keys."""
        return bool(self.name and self.modules) and has_state(self.modules[0])

    def reads(self) -> list[ResultRef]:
        """Every result that the entry itself reads."""
        found = list(self.sources)
        for key, value in self.options.items():
            if key in ("of", "state") and type(value) is tuple:
                found += value
            elif isinstance(value, SizeOf | MemberOf):
                found.append(value.result)
            elif isinstance(value, ResultRef) and key not in ("tie", "layer"):
                found.append(value)
        return found

    def redirect(self, others: Mapping["DraftEntry", ResultRef]) -> None:
        """Make it, and the entries inside, read other results."""
        for entry in walk([self]):
            entry.sources = _redirected(entry.sources, others)
            entry.options = {
                k: _redirected(v, others) for k, v in entry.options.items()
            }


def walk(entries: Iterable[DraftEntry]) -> list[DraftEntry]:
    """Each entry, followed by those inside it."""
    return [inner for each in entries for inner in (each, *walk(each.layers))]


def _redirected(
    value: OptionValue, others: Mapping[DraftEntry, ResultRef]
) -> OptionValue:
    if isinstance(value, ResultRef) and (other := others.get(value.entry)):
        return ResultRef(other.entry, other.part + value.part)
    if isinstance(value, SizeOf | MemberOf):
        return value._replace(result=_redirected(value.result, others))
    return (
        tuple(_redirected(x, others) for x in value) if type(value) is tuple else value
    )


@dataclass(eq=False)
class DraftBody:
    """What one call of a module becomes."""

    trace: ModuleTrace
    inputs: list[DraftEntry]
    tensors: list[DraftEntry]
    layers: list[DraftEntry]
    outputs: list[ResultRef]

    def walk(self) -> list[DraftEntry]:
        return walk((*self.inputs, *self.tensors, *self.layers))

    def redirect(self, others: Mapping[DraftEntry, ResultRef]) -> None:
        for each in self.layers:
            each.redirect(others)
        self.outputs = [_redirected(ref, others) for ref in self.outputs]

    def copy(self) -> "DraftBody":
        """With copies of its entries, and of their bodies that are no block yet."""
        copies = {e: replace(e, options=dict(e.options)) for e in self.walk()}
        for each in copies.values():
            each.layers = [copies[inner] for inner in each.layers]
            if each.body and not each.block:
                each.body = each.body.copy()
        inputs, tensors, layers = (
            [copies[each] for each in entries]
            for entries in (self.inputs, self.tensors, self.layers)
        )
        body = DraftBody(self.trace, inputs, tensors, layers, self.outputs)
        body.redirect({old: ResultRef(new) for old, new in copies.items()})
        return body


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
