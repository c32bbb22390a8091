"""Which layers were added, removed, renamed or changed. The verdict does not rest on it."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterator
from difflib import SequenceMatcher
from typing import TypedDict

from fcgen.compiler.analysis.modes import eval_options, passes_on
from fcgen.compiler.catalog.forms import ONLY_PARAMETERS
from fcgen.compiler.catalog.functions.operands import Application
from fcgen.compiler.catalog.tensors import TensorType
from fcgen.compiler.resolve.definitions import (
    Initializer,
    LayerDef,
    TensorDef,
    all_steps,
)
from fcgen.compiler.resolve.network import Network, Node, Stored
from fcgen.compiler.symbolic import Value, show
from fcgen.evolve.compare import operations
from fcgen.evolve.compare.graph import ValueGraph
from fcgen.evolve.compare.verdict import Pair
from fcgen.views.notation import formula_text

_MOST_ALIGNED = 1000  # layers; aligning takes the square of their number


class OptionChange(TypedDict):
    what: str
    old: str | None
    new: str | None
    in_eval: bool  # false where no loaded model's output depends on it


class TensorChange(TypedDict):
    key: str
    old: str | None
    new: str | None


class LayerChange(TypedDict):
    change: str  # added, removed, renamed or changed
    old: str | None
    new: str | None
    type: str
    details: list[OptionChange]


def _detail(
    what: str, old: str | None, new: str | None, in_eval: bool = True
) -> OptionChange:
    return {"what": what, "old": old, "new": new, "in_eval": in_eval}


def _change(
    kind: str, was: Node | None, now: Node | None, details: list[OptionChange]
) -> LayerChange:
    leaf = now or was
    assert leaf is not None
    old, new = (each.path if each else None for each in (was, now))
    return LayerChange(change=kind, old=old, new=new, type=_type(leaf), details=details)


def _type(leaf: Node) -> str:
    return (
        formula_text(leaf) if leaf.form == "formula" else leaf.torch_class or leaf.title
    )


def layer_changes(pair: Pair) -> list[LayerChange]:
    partners = _match(pair)
    now_at = {was.path: now.path for now, was in partners.items()}
    inputs = zip(pair.old.network.inputs, pair.new.network.inputs, strict=False)
    now_at |= {was.label: now.label for was, now in inputs}
    kept, paired = set(now_at.values()), set(partners.values())
    old_inits = _initializers(pair.old.network)
    new_inits = _initializers(pair.new.network)
    changes = [
        _change("removed", n, None, []) for n in pair.old.leaves if n not in paired
    ]
    for now in pair.new.leaves:
        if (was := partners.get(now)) is None:
            changes.append(_change("added", None, now, []))
            continue
        details = [
            *_operation_details(pair, was, now),
            *_stored_details(was, now, now_at),
        ]
        if (upcasts := _upcasts(was.made_by)) != _upcasts(now.made_by):
            details.append(_detail("upcasts", str(upcasts), str(_upcasts(now.made_by))))
        before, after = _sources(pair.old, was), _sources(pair.new, now)
        # What an added or a removed layer does to its neighbours goes without saying.
        if now_at.keys() >= set(before) and kept >= set(after):
            order = sorted if operations.commutes(now) else list
            if order(now_at[each] for each in before) != order(after):
                details.append(_detail("reads", ", ".join(before), ", ".join(after)))
        if was.stored and now.stored:
            first, second = old_inits.get(_place(was)), new_inits.get(_place(now))
            if first != second:
                details.append(_detail("init", first, second, in_eval=False))
        has_keys = now.stored or (now.form == "custom" and not now.reuses)
        if has_keys and was.path != now.path:
            changes.append(_change("renamed", was, now, details))
        elif details:
            changes.append(_change("changed", was, now, details))
    return changes


def tensor_changes(old: Network, new: Network) -> list[TensorChange]:
    """Of the free parameters and buffers."""
    was, now = _tensors(old), _tensors(new)
    return [
        TensorChange(key=key, old=was.get(key), new=now.get(key))
        for key in was | now
        if was.get(key) != now.get(key)
    ]


def _tensors(network: Network) -> dict[str, str]:
    initializers = {
        (definition.name, tensor.name): _start_text(tensor)
        for definition in network.definitions
        for tensor in definition.tensors
    }

    def described(node: Node, entry: Stored) -> str:
        kind = "frozen parameter" if entry.frozen else "parameter"
        init = initializers[node.title, entry.key.removeprefix(f"{node.path}.")]
        if entry.buffer:
            kind = "buffer" if entry.unsaved is None else "non-persistent buffer"
        dtype = "" if entry.dtype == "float32" else f" {entry.dtype}"
        return f"{kind} {list(entry.shape)}{dtype}, init {init}"

    return {
        entry.key: described(node, entry)
        for node in network.root.walk()
        if node.form == "block"
        for entry in node.stored
    }


def _match(pair: Pair) -> dict[Node, Node]:
    """The old leaf for each new one that has one, from the surest sign to the least."""
    partners: dict[Node, Node] = {}
    values = {
        leaf: graph.value_of[leaf.outputs[0]]
        for graph in (pair.old, pair.new)
        for leaf in graph.leaves
    }

    def join(
        old: list[Node], new: list[Node], sign: Callable[[Node], Hashable]
    ) -> None:
        waiting = defaultdict[Hashable, deque[Node]](deque)
        for leaf in old:
            waiting[sign(leaf)].append(leaf)
        taken = set()
        for leaf in new:
            if queue := waiting[sign(leaf)]:
                partners[leaf] = queue.popleft()
                taken.add(partners[leaf])
        old[:] = [leaf for leaf in old if leaf not in taken]
        new[:] = [leaf for leaf in new if leaf not in partners]

    def action(leaf: Node) -> Hashable:
        is_idle = passes_on(leaf, training=False)
        return leaf.torch_class if is_idle else values[leaf].operation

    old, new = list(pair.old.leaves), list(pair.new.leaves)
    join(old, new, lambda leaf: (pair.numbers[values[leaf]], action(leaf)))
    if max(len(old), len(new)) > _MOST_ALIGNED:
        join(old, new, lambda leaf: leaf.path)
        join(old, new, action)
        join(old, new, _likeness)
        return partners
    matcher = SequenceMatcher(None, [*map(action, old)], [*map(action, new)], False)
    gaps = []
    for tag, i, i_end, j, j_end in matcher.get_opcodes():
        gap = old[i:i_end], new[j:j_end]
        join(*gap, action if tag == "equal" else lambda leaf: leaf.path)
        gaps.append(gap)
    for gap in gaps:
        join(*gap, _likeness)
    old, new = ([leaf for gap in gaps for leaf in gap[side]] for side in (0, 1))
    join(old, new, lambda leaf: (leaf.path, leaf.torch_class))
    return partners


def _likeness(leaf: Node) -> Hashable:
    """One layer put in the place of another like it reads as a change."""
    if leaf.stored:
        return leaf.torch_class
    return leaf.form, passes_on(leaf, training=False)


def _sources(graph: ValueGraph, leaf: Node) -> list[str]:
    return [graph.value_of[each].label for each in operations.operands(leaf)]


def _operation_details(pair: Pair, was: Node, now: Node) -> Iterator[OptionChange]:
    if now.form == "formula" == was.form:
        one = pair.old.value_of[was.outputs[0]]
        other = pair.new.value_of[now.outputs[0]]
        passes = passes_on(was, training=False) and passes_on(now, training=False)
        if not passes and one.operation != other.operation:
            yield _detail("formula", _type(was), _type(now))
    elif (was.torch_class or was.title) != (now.torch_class or now.title):
        yield _detail("type", _type(was), _type(now))
    else:
        old, new = dict(was.options), dict(now.options)
        evaluated = [old, new]
        if now.form == "layer" and not (pair.old.is_ordered or pair.new.is_ordered):
            evaluated = [eval_options(was), eval_options(now)]
        for key in old | new:
            in_eval = key in evaluated[0] or key in evaluated[1]
            first, second = evaluated if in_eval else (old, new)
            if first.get(key) != second.get(key):
                yield _detail(key, _shown(old.get(key)), _shown(new.get(key)), in_eval)


def _shown(value: Value | TensorType | dict[str, object] | list[object]) -> str:
    if isinstance(value, TensorType):
        return "given"
    return repr(value) if isinstance(value, dict | list) else show(value)


def _stored_details(
    was: Node, now: Node, now_at: dict[str, str]
) -> Iterator[OptionChange]:
    before, after = _shares_with(was), _shares_with(now)
    if (before and now_at.get(before, before)) != after and now.form != "formula":
        yield _detail("shares weights with", before, after)
    if was.parametrization != now.parametrization:
        yield _detail(
            "parametrize", was.parametrization or None, now.parametrization or None
        )
    if _frozen(was) != _frozen(now):
        yield _detail("frozen", _frozen(was), _frozen(now), in_eval=False)


def _shares_with(leaf: Node) -> str | None:
    if leaf.reuses and leaf.form != "formula":
        return leaf.reuses
    return next((e.shares.rpartition(".")[0] for e in leaf.stored if e.shares), None)


def _upcasts(made_by: Application | int) -> int:
    """How often a formula calls `.float()` on floats, which only half precision shows."""
    if isinstance(made_by, int):
        return 0
    own = made_by.function == "float" and made_by.tensors[0].type.is_float
    return own + sum(_upcasts(each.made_by) for each in made_by.tensors)


def _frozen(leaf: Node) -> str:
    is_frozen = any(entry.frozen for entry in leaf.stored)
    statistics_move = any(entry.buffer and not entry.frozen for entry in leaf.stored)
    return ONLY_PARAMETERS if is_frozen and statistics_move else show(is_frozen)


def _place(leaf: Node) -> Hashable:
    return leaf.span, leaf.torch_class


def _initializers(network: Network) -> dict[Hashable, str]:
    return {
        (each.step.entry.span, each.made.torch_class): ", ".join(
            f"{initializer.weight.name}={_initializer_text(initializer)}"
            for initializer in each.made.initializers
        )
        for definition in network.definitions
        for each in all_steps(definition.steps)
        if isinstance(each.made, LayerDef) and each.made.initializers
    }


def _start_text(tensor: TensorDef) -> str:
    if tensor.computation:
        return tensor.computation.written
    return _initializer_text(tensor.initializer)


def _initializer_text(initializer: Initializer) -> str:
    if not initializer.scheme:
        return show(initializer.value)
    options = (f"{key}={show(value)}" for key, value in initializer.options.items())
    return f"{initializer.scheme}({', '.join(options)})"
