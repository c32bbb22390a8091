"""Which old layer each new one continues, where the two networks compute differently.

Layers are paired by place, whatever their shapes. A pair carries its weights over only
if the shapes then agree.
"""

from collections import defaultdict
from collections.abc import Mapping
from itertools import accumulate
from string import digits
from typing import NamedTuple

from fcgen.evolve.compare.graph import ValueGraph, Vertex
from fcgen.evolve.compare.weighted import Layers, Pairs, WeightedLayer, line_up


def map_keys_partly(old: ValueGraph, new: ValueGraph) -> dict[str, str]:
    """The old key for each new one that has one."""
    was, now, by_wiring = line_up(old, new)
    pairs = _without_strays(old, new, _by_name(was, now, 0))
    if by_wiring and not _displaces_a_name(by_wiring):
        pairs = max(by_wiring, pairs, key=_count_fitting)
    sources: dict[str, str] = {}  # between tensors, each known by its first key
    for before, after in pairs:
        if after.fits(before):
            for name in after.shapes.keys() & before.shapes.keys():
                source = old.tensors[before.path + name]
                sources.setdefault(new.tensors[after.path + name], source)
    return {
        key: sources[first] for key, first in new.tensors.items() if first in sources
    }


def has_replaced_layers(old: ValueGraph, new: ValueGraph) -> bool:
    """Whether the two are wired alike only as one layer went and another came."""
    return _displaces_a_name(line_up(old, new)[2])


def _displaces_a_name(pairs: Pairs) -> bool:
    """Whether a layer that kept its name and options would get another's weights.

    From `a, b, c` to `a, c, d`, it is `b` that went. Names that only swap are renames.
    """
    old = {was.path: (was.kind, was.options) for was, _ in pairs}
    return old.keys() != {now.path for _, now in pairs} and any(
        was.names != now.names and old.get(now.path) == (now.kind, now.options)
        for was, now in pairs
        if now.names
    )


def _count_fitting(pairs: Pairs) -> int:
    return sum(new.fits(old) for old, new in pairs)


def _by_name(old: Layers, new: Layers, level: int) -> Pairs:
    """Pair the parts that kept their name at this level of the path, and then the
    layers that lie between the same two of those."""
    if len(old) == len(new) == 1:
        return [(old[0], new[0])]
    was, now = _parts(old, level), _parts(new, level)
    kept, pairs = _kept_names(was, now), []
    for name in now:
        if name in kept:
            pairs += _by_name(was[name], now[name], level + 1)
    gaps = _gaps(old, kept, level)
    for after, layers in _gaps(new, kept, level).items():
        pairs += _by_position(gaps[after], layers)
    return pairs


def _name(layer: WeightedLayer, level: int) -> str:
    names = layer.path.split(".")
    return names[level] if level < len(names) else ""


def _parts(layers: Layers, level: int) -> dict[str, list[WeightedLayer]]:
    parts = defaultdict(list)
    for layer in layers:
        parts[_name(layer, level)].append(layer)
    return parts


def _kept_names(old: Mapping[str, Layers], new: Mapping[str, Layers]) -> set[str]:
    """The names that both have, but for numbered ones that may have shifted.

    Adding or removing `linear2` renumbers all after it. That changes the number of the
    last one, or gives an automatic name to a layer of another shape. An author who
    goes from `fc1, fc2, fc3` to `fc1, fc3, fc4` has renumbered nothing.
    """
    series = defaultdict[str, tuple[list[str], list[str]]](lambda: ([], []))
    for side, parts in enumerate((old, new)):
        for name in parts:
            if name != (stem := name.rstrip(digits)):
                series[stem][side].append(name)
    kept = (old.keys() & new.keys()) - {""}
    for was, now in series.values():
        shared = {name: (old[name], new[name]) for name in kept.intersection(was)}
        if all(n in a[0].names and n in b[0].names for n, (a, b) in shared.items()):
            has_shifted = was != now and was[: len(now)] == now[: len(was)]
        else:
            has_shifted = was[-1] != now[-1] or any(
                len(a) == len(b) == 1 and not b[0].fits(a[0])
                for a, b in shared.values()
            )
        if has_shifted:
            kept -= shared.keys()
    return kept


def _gaps(layers: Layers, kept: set[str], level: int) -> dict[str, list[WeightedLayer]]:
    """The other layers, by the kept name that they follow."""
    gaps, after = defaultdict(list), ""
    for layer in layers:
        if _name(layer, level) in kept:
            after = _name(layer, level)
        else:
            gaps[after].append(layer)
    return gaps


def _by_position(old: Layers, new: Layers) -> Pairs:
    """Count from the front up to some layer, and from the back for the rest, as one
    stretch of added or removed layers requires. It lies where most then fit."""
    kinds = {each.kind for each in old} & {each.kind for each in new}
    was, now = ([each for each in side if each.kind in kinds] for side in (old, new))
    from_front = list(zip(was, now, strict=False))
    if len(was) == len(now):
        return from_front
    from_back = list(zip(was[::-1], now[::-1], strict=False))[::-1]
    gains = (
        _score(*a) - _score(*b) for a, b in zip(from_front, from_back, strict=True)
    )
    totals = [0, *accumulate(gains)]
    best = max(totals)
    splits = [at for at, total in enumerate(totals) if total == best]
    first, last = splits[0], splits[-1]
    # Between these, either count fits as well. So only shape speaks for a rename.
    doubtful = [pair for pair in from_front[first:last] if not _is_renamed(*pair)]
    return from_front[:first] + doubtful + from_back[last:]


def _is_renamed(old: WeightedLayer, new: WeightedLayer) -> bool:
    """Whether the layer itself has another name, as against a block around it."""
    was, now = (each.path.rpartition(".")[2] for each in (old, new))
    return was != now and (was in old.names or now in new.names)


def _score(old: WeightedLayer, new: WeightedLayer) -> int:
    if not new.fits(old):
        return 0
    return 3 if old.path == new.path else 2


class _Place(NamedTuple):
    follows: int  # the number of the last pair, or input, that leads up to the layer
    # Steps without weights since the layer before, and until the next.
    steps_before: int
    steps_after: int


def _without_strays(old: ValueGraph, new: ValueGraph, pairs: Pairs) -> Pairs:
    """A layer under another name must also be wired in where the old one was."""
    order = {value.label: number for number, value in enumerate(new.values)}
    known = [(a.path, b.path) for a, b in pairs if a.path == b.path or b.fits(a)]
    inputs = {each.label for each in old.root.inputs}
    known += [(x.label, x.label) for x in new.root.inputs if x.label in inputs]
    known.sort(key=lambda paths: order.get(paths[1], -1))
    was = _places(old, {path: number for number, (path, _) in enumerate(known)})
    now = _places(new, {path: number for number, (_, path) in enumerate(known)})

    def is_in_place(a: _Place, b: _Place) -> bool:
        is_as_near = a.steps_before == b.steps_before or a.steps_after == b.steps_after
        return a.follows == b.follows and is_as_near

    return [
        (a, b)
        for a, b in pairs
        if a.names == b.names
        or a.path not in was  # A free tensor reads nothing.
        or b.path not in now
        or is_in_place(was[a.path], now[b.path])
    ]


def _places(graph: ValueGraph, numbers: Mapping[str, int]) -> dict[str, _Place]:
    follows: dict[Vertex, int] = {}
    before: dict[Vertex, int] = {}
    after = dict.fromkeys(graph.values, 0)
    for value in graph.values:
        reads = value.reads
        follows[value] = max(
            (numbers.get(x.label, follows[x]) for x in reads), default=-1
        )
        before[value] = max((before[x] + 1 for x in reads if not x.keys), default=0)
    for value in reversed(graph.values):
        for each in () if value.keys else value.reads:
            after[each] = max(after[each], after[value] + 1)
    return {
        value.label: _Place(follows[value], before[value], after[value])
        for value in graph.values
        if value.reads
    }
