"""One spec's comparison as plain data, with the keys of the JSON format."""

from collections.abc import Iterator
from typing import Literal, TypedDict

from fcgen.compiler.emit.python.layout import show_parameter
from fcgen.compiler.emit.signatures import parameter
from fcgen.compiler.pipeline import VARIANT
from fcgen.compiler.resolve.network import Network
from fcgen.compiler.symbolic import Value
from fcgen.evolve.compare import SpecComparison, assignments
from fcgen.evolve.compare.arguments import renamed_params
from fcgen.evolve.compare.changes import LayerChange, TensorChange
from fcgen.evolve.compare.verdict import Verdict
from fcgen.text import counted
from fcgen.views.notation import shape_text


class Report(TypedDict):
    old: str | None
    new: str | None
    verdict: str
    summary: str
    passes: bool
    changed: bool
    certain: bool
    migratable: bool
    arguments: dict[str, Value]
    reasons: list[str]
    notes: list[str]
    layers: list[LayerChange]
    tensors: list[TensorChange]
    parameters: dict[str, int] | None  # Each of these three has `old` and `new`.
    constructor: dict[str, str] | None
    forward: dict[str, str] | None


_SUMMARIES = {
    "compatible": "checkpoints load, and compute the same",
    "renamed": "checkpoints {} not load until their keys are migrated",
    "different": "checkpoints load, but compute something else",
    "incompatible": "checkpoints {} not load",
    "added": "a new spec has no checkpoints yet",
    "removed": "the spec is gone, so its checkpoints have no class",
    "invalid": "a spec with errors cannot be compared",
}
_PASSING = ("compatible", "added")


def uncompared(
    verdict: Literal["added", "removed", "invalid"] | Verdict,
    old: str | None,
    new: str | None,
) -> Report:
    return {
        "old": old,
        "new": new,
        "verdict": str(verdict),
        "summary": _SUMMARIES[verdict],
        "passes": verdict in _PASSING,
        "changed": True,
        "certain": True,
        "migratable": False,
        "arguments": {},
        "reasons": [],
        "notes": [],
        "layers": [],
        "tensors": [],
        "parameters": None,
        "constructor": None,
        "forward": None,
    }


def compared(comparison: SpecComparison, old: str, new: str) -> Report:
    judgement = comparison.judgement
    networks = {"old": comparison.old, "new": comparison.new}
    summary = _SUMMARIES[judgement.verdict].format(
        "will" if judgement.is_certain else "may"
    )
    if comparison.arguments:
        summary = f"with {assignments(comparison.arguments)}, {summary}"
    return uncompared(judgement.verdict, old, new) | {
        "summary": summary,
        "certain": judgement.is_certain,
        "migratable": judgement.can_migrate,
        "arguments": comparison.arguments,
        "reasons": list(judgement.reasons),
        "notes": list(_notes(comparison)),
        "layers": comparison.layers,
        "tensors": comparison.tensors,
        "parameters": {side: n.parameter_count() for side, n in networks.items()},
        "constructor": {side: _constructor(n) for side, n in networks.items()},
        "forward": {side: _forward(n) for side, n in networks.items()},
    }


def _constructor(network: Network) -> str:
    arguments = (
        show_parameter(parameter(a, a.name, True)) for a in network.definition.arguments
    )
    return f"{network.name}({', '.join(arguments)})"


def _forward(network: Network) -> str:
    names = [each.label for each in network.inputs]
    inputs = zip(["x"] if names == ["input"] else names, network.inputs, strict=True)
    takes = ", ".join(
        f"{name}: {shape_text(each.type)}{' = None' if each in network.optional_inputs else ''}"
        for name, each in inputs
    )
    gives = [shape_text(each.type) for each in network.outputs]
    if network.has_named_outputs:
        labels = network.output_fields or [each.label for each in network.outputs]
        gives = [
            f"{label}: {shape}" for label, shape in zip(labels, gives, strict=True)
        ]
    return f"({takes}) -> {', '.join(gives)}"


def _variant_changes(
    old: dict[str, dict[str, Value]], new: dict[str, dict[str, Value]]
) -> Iterator[str]:
    for name in old | new:
        if name not in old or name not in new:
            yield f"the variant {name} is {'new' if name in new else 'gone'}"
        elif old[name] != new[name]:
            was, now = (assignments(each[name]) or "nothing" for each in (old, new))
            yield f"the variant {name} set {was}, and now sets {now}"


def _notes(comparison: SpecComparison) -> Iterator[str]:
    old, new, judgement = comparison.old, comparison.new, comparison.judgement
    if judgement.can_migrate:
        yield "fcgen migrate can rewrite them so that they compute what they did"
    if comparison.restoring:
        yield (
            "they stay compatible where the class is given the old defaults: "
            + assignments(comparison.restoring)
        )
    yield from _variant_changes(old.definition.variants, new.definition.variants)
    if VARIANT in comparison.arguments:
        yield "with the default params they are compatible"
    elif comparison.arguments:
        yield "without those arguments they are compatible; --no-vary checks only that"
    elif comparison.tried:
        yield f"also compared with {counted(comparison.tried, 'other set')} of arguments"
    renamed = renamed_params(old, new)
    if renamed or list(new.params)[: len(old.params)] != list(old.params):
        yield "calls that pass arguments to the constructor may have to change"
    if old.data != new.data:
        yield "the data section has changed"
    if old.train != new.train:
        yield "the training recipe has changed"
    if new.has_custom_modules:
        yield "the code and the parameters inside custom modules are not compared"
