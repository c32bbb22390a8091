"""Two versions of a spec: what changed, and what becomes of the old one's checkpoints."""

from collections import Counter
from collections.abc import Callable, Mapping
from itertools import chain, zip_longest
from typing import NamedTuple, TypeAlias

from fcgen.compiler.diagnostics import Span, SpecError
from fcgen.compiler.pipeline import VARIANT
from fcgen.compiler.read.spec import Entry
from fcgen.compiler.resolve.network import Network
from fcgen.compiler.symbolic import Value, show
from fcgen.evolve.compare import arguments
from fcgen.evolve.compare.changes import (
    LayerChange,
    TensorChange,
    layer_changes,
    tensor_changes,
)
from fcgen.evolve.compare.verdict import Judgement, Pair, Verdict

__all__ = ["SpecComparison", "Version", "assignments", "compare"]

# A spec, resolved with the given values for its params. Raises SpecError.
Version: TypeAlias = Callable[[Mapping[str, Value]], Network]

_MOST_LAYERS = 200_000  # resolved in all while trying other arguments


class SpecComparison(NamedTuple):
    old: Network
    new: Network
    judgement: Judgement
    layers: list[LayerChange]
    tensors: list[TensorChange]
    # The arguments that the judgement is about, where it is not about the defaults.
    arguments: dict[str, Value]
    tried: int  # how many other sets of arguments were compared
    restoring: dict[str, Value]  # old defaults that, if passed, make it compatible


def compare(
    old: Version, new: Version, given: Mapping[str, Value], vary: bool = True
) -> SpecComparison:
    """With `vary`, what is compatible as given is also tried with other arguments."""
    was, now = old(given), new(given)
    pair = Pair(was, now)
    judgement, at, tried = pair.judgement, dict[str, Value](), 0
    restoring = {}
    if judgement.verdict is not Verdict.COMPATIBLE:
        restoring = _restoring(pair, new, given)
    elif found := _unlike_variant(pair, old, new, given):
        judgement, at, pair = found
    elif vary:
        judgement, at, tried, pair = _vary(pair, old, new, given)
    tensors = tensor_changes(pair.old.network, pair.new.network)
    layers = layer_changes(pair)
    return SpecComparison(was, now, judgement, layers, tensors, at, tried, restoring)


def _restoring(
    first: Pair, new: Version, given: Mapping[str, Value]
) -> dict[str, Value]:
    was, now = first.networks
    values = {k: v for k, v in was.params.items() if now.params.get(k, v) != v}
    if not values:
        return {}
    judgement, _ = _trial(first, was, new, {**given, **values})
    return values if judgement.verdict is Verdict.COMPATIBLE else {}


def _trial(
    first: Pair, was: Network, new: Version, values: Mapping[str, Value]
) -> tuple[Judgement, Pair]:
    """Against the new spec with these values. If it refuses them, the pair is `first`."""
    try:
        pair = Pair(was, new(values))
    except SpecError as error:
        fault = next(d for d in error.diagnostics if d.severity == "error")
        reason = f"{fault.path} has an error on line {fault.line}: {fault.message}"
        return Judgement(Verdict.INCOMPATIBLE, (reason,)), first
    return pair.judgement, pair


def _unlike_variant(
    first: Pair, old: Version, new: Version, given: Mapping[str, Value]
) -> tuple[Judgement, dict[str, Value], Pair] | None:
    """The first of the old variants that is gone, or is not compatible."""
    kept = first.new.network.definition.variants
    for name in first.old.network.definition.variants if VARIANT not in given else ():
        values: dict[str, Value] = {VARIANT: name}
        if name not in kept:
            reason = f"the class method {first.old.network.name}.{name} is gone"
            return Judgement(Verdict.INCOMPATIBLE, (reason,)), values, first
        try:
            was = old({**given, **values})
        except SpecError:
            continue  # It does not go with what is set.
        judgement, pair = _trial(first, was, new, {**given, **values})
        if judgement.verdict is not Verdict.COMPATIBLE:
            return judgement, values, pair
    return None


def _vary(
    first: Pair, old: Version, new: Version, given: Mapping[str, Value]
) -> tuple[Judgement, dict[str, Value], int, Pair]:
    """The first judgement that is not `compatible`, or else the one that is."""
    networks = first.networks
    renamed = arguments.renamed_params(*networks)
    ran = _spans(networks[0]), _spans(networks[1])
    size = sum(1 for _ in networks[0].root.walk())
    tried = layers = 0
    for values in arguments.variations(*networks, fixed=given):
        if layers > _MOST_LAYERS:
            break
        layers += size
        try:
            was = old({**given, **values})
        except SpecError:
            continue  # Nobody has a checkpoint of it.
        tried += 1
        passed = {renamed.get(name, name): value for name, value in values.items()}
        judgement, pair = _trial(first, was, new, {**given, **passed})
        if judgement.verdict is not Verdict.COMPATIBLE:
            return judgement, values, tried, pair
        layers += sum(1 for _ in pair.networks[1].root.walk())
        for spans, network in zip(ran, pair.networks, strict=True):
            spans.update(_spans(network))
    varied = networks[0].params.keys() - given.keys()
    varied |= {renamed.get(name, name) for name in varied}
    reached = [arguments.within_reach(network, varied) for network in networks]
    unseen = [
        [each.step.entry for each in steps if each.step.entry.span not in spans]
        for steps, spans in zip(reached, ran, strict=True)
    ]
    parts = [Counter(chain.from_iterable(each.values())) for each in reached]
    doubt = _unseen_change(*unseen) or _changed_use(*parts)
    return doubt or first.judgement, {}, tried, first


def _changed_use(
    old: Counter[tuple[str, str]], new: Counter[tuple[str, str]]
) -> Judgement | None:
    """Trials can show that two expressions differ, but not that they never do."""
    for use in sorted({*old, *new}):
        key, is_in_both = use[0], use in old and use in new
        if not is_in_both or (key == "when" and old[use] != new[use]):
            reason = f"`{key}` depends on the params in another way than before"
            return Judgement(Verdict.INCOMPATIBLE, (reason,), is_certain=False)
    return None


def _unseen_change(old: list[Entry], new: list[Entry]) -> Judgement | None:
    """Layers that never ran can be compared only as they are written."""
    for was, now in zip_longest(old, new):
        if not (was and now) or arguments.as_written(was) != arguments.as_written(now):
            span = (now or was).span
            place = f"line {span.line} of {span.path}"
            reason = f"the layer on {place} has changed, and no arguments tried run it"
            return Judgement(Verdict.INCOMPATIBLE, (reason,), is_certain=False)
    return None


def _spans(network: Network) -> set[Span]:
    return {node.span for node in network.root.walk() if node.form != "skipped"}


def assignments(values: Mapping[str, Value]) -> str:
    return ", ".join(
        f"{name} {value}" if name == VARIANT else f"{name}={show(value)}"
        for name, value in values.items()
    )
