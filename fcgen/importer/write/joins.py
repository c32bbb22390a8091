"""Finding where the results of a list's parts are joined, and folding those parts.

Parts that run side by side become a `parallel`. Blocks that run one after the other,
with every result kept, become a `repeat` that collects.
"""

from itertools import pairwise

from fcgen.compiler.catalog.families import ACTIVATIONS
from fcgen.compiler.catalog.functions import FUNCTIONS
from fcgen.compiler.catalog.layers import KINDS
from fcgen.importer.record.graph import ModuleTrace, Passed, TracedCall, TracedTensor
from fcgen.importer.write.entries import (
    DraftBody,
    DraftEntry,
    Join,
    MemberOf,
    ResultRef,
    walk,
    without_defaults,
)
from fcgen.importer.write.outlines import outline

_COLLECTED = "each"
Joins = dict[TracedCall, tuple[Join, list[TracedTensor]]]  # with what each joins


def find_joins(trace: ModuleTrace) -> Joins:
    """The calls that join as many tensors as one of the module's lists has parts."""
    counts = {len(list(each.children())) for each in trace.inlined_containers} - {1}
    found = {}
    for call in trace.calls if counts else ():
        joined = _joined(call) if call.is_function and call.outputs else None
        if joined and len(joined[1]) in counts:
            found[call] = joined
            if call.name in ("sum", "mean"):  # Its stack is a part of this join.
                found.pop(call.args[0].made_by, None)
    return found


def _joined(call: TracedCall) -> tuple[Join, list[TracedTensor]] | None:
    dim = call.given(1, "dim", 0)
    if call.name in ("cat", "stack"):
        return Join("concat" if call.name == "cat" else "stack", dim), list(
            call.args[0]
        )
    if call.name == "add" and not call.kwargs:
        terms = _terms(call.outputs[0])
        is_even = all(getattr(x, "shape", None) == call.outputs[0].shape for x in terms)
        return (Join("add"), terms) if is_even else None
    stack = call.args[0].made_by if call.name in ("sum", "mean") else None
    is_plain = len(call.args) + len(call.kwargs) == 2 and "keepdim" not in call.kwargs
    if stack and stack.name == "stack" and is_plain and dim == stack.given(1, "dim", 0):
        return Join("add" if call.name == "sum" else "mean"), list(stack.args[0])
    return None


def _terms(total: Passed) -> list[TracedTensor]:
    """Those of `a + b + c`, or of Python's `sum`, which starts at 0."""
    terms = []
    while isinstance(total, TracedTensor) and (call := total.made_by):
        if not call.is_function or call.name != "add" or call.kwargs:
            break
        total, last = call.args
        terms.append(last)
    return [each for each in (total, *reversed(terms)) if each != 0]


def fold_joins(body: DraftBody) -> None:
    """Each `parallel` is left with all its passes, one after the other, as its layers."""
    for entry in [each for each in body.layers if each.join]:
        finals = [ref.entry for ref in dict.fromkeys(entry.reads())]
        if not _fold_side_by_side(body, entry, finals):
            _fold_collected(body, entry, finals)


def _readers(body: DraftBody) -> dict[DraftEntry, set[DraftEntry | None]]:
    found: dict[DraftEntry, set[DraftEntry | None]] = {e: set() for e in body.walk()}
    for entry in body.layers:
        inside = walk([entry])
        for ref in (ref for each in inside for ref in each.reads()):
            if ref.entry in found and ref.entry not in inside:
                found[ref.entry].add(entry)
    for ref in body.outputs:
        found[ref.entry].add(None)
    return found


def _list_name(parts: list[DraftEntry], body: DraftBody) -> str:
    """The name of the list, if these are all its parts, in order."""
    name = parts[0].name.partition(".")[0]
    listed = [each for each in body.layers if each.name.startswith(f"{name}.")]
    wanted = [f"{name}.{number}" for number in range(len(listed))]
    is_whole = [each.name for each in parts] == wanted
    is_shared = any("tie" in each.options or each.kind == "use" for each in body.walk())
    return name if is_whole and not is_shared else ""


def _fold_side_by_side(
    body: DraftBody, join: DraftEntry, finals: list[DraftEntry]
) -> bool:
    readers = _readers(body)
    passes: list[list[DraftEntry]] = [[] for _ in finals]
    # Walk back from the join in step, until all passes read the same result.
    heads, after = [ResultRef(each) for each in finals], [join] * len(finals)
    while len(set(heads)) > 1:
        for one, (entry, _), reader in zip(passes, heads, after, strict=True):
            is_link = len(set(entry.reads())) == 1 and len(entry.results) == 1
            if entry not in body.layers or not is_link or readers[entry] != {reader}:
                return False
            one.insert(0, entry)
        after = [each.entry for each in heads]
        heads = [each.reads()[0] for each in after]
    parts = [each for one in passes for each in one if "." in each.name]
    others = [each for one in passes for each in one if each not in parts]
    if len(parts) != len(passes) or not (name := _list_name(parts, body)):
        return False
    if not all(map(_can_be_formula, others)):  # A second module would add to the keys.
        return False
    outlines = {outline(walk(one), with_names=False) for one in passes}
    first = min(body.layers.index(one[0]) for one in passes)
    between = body.layers[first : body.layers.index(join)]
    if len(outlines) > 1 or len(between) != len(parts) + len(others):
        return False
    for each in others:
        _make_formula(each)
    for each in between:
        each.name = ""
    assert join.join is not None
    join.kind, join.name, join.sources = "parallel", name, (heads[0],)
    join.options = {"join": join.join.how, "dim": join.join.dim}
    join.layers, join.join = [each for one in passes for each in one], None
    join.modules = parts[0].modules
    body.layers = [each for each in body.layers if each not in between]
    return True


def _can_be_formula(entry: DraftEntry) -> bool:
    if entry.kind not in KINDS:
        return entry.kind == "expr"
    kind = KINDS[entry.kind]
    defaults = {each.name: each.default for each in kind.options} | {"inplace": False}
    is_plain = not without_defaults(entry.options | {"inplace": False}, defaults)
    is_activation = kind.family in ACTIVATIONS
    return is_plain and is_activation and entry.kind in FUNCTIONS


def _make_formula(entry: DraftEntry) -> None:
    if entry.kind in KINDS:
        entry.options = {"formula": f"{entry.kind}(_0)", "_0": entry.sources[0]}
        entry.kind, entry.sources = "expr", ()


def _fold_collected(body: DraftBody, join: DraftEntry, parts: list[DraftEntry]) -> None:
    assert join.join is not None
    name, readers = _list_name(parts, body), _readers(body)
    if not name or join.join.how not in ("concat", "stack"):
        return
    is_chain = all(
        after.sources == (ResultRef(before),) and readers[before] == {after, join}
        for before, after in pairwise(parts)
    )
    are_blocks = all(each.body and len(each.results) == 1 for each in parts)
    outlines = {outline([each], with_names=False) for each in parts}
    if not (is_chain and are_blocks and len(outlines) == 1):
        return
    last = parts[-1]
    repeat = DraftEntry("repeat", name, parts[0].sources, {"collect": _COLLECTED})
    repeat.layers, repeat.results, repeat.modules = parts, last.results, last.modules
    body.layers[body.layers.index(last)] = repeat
    body.layers = [each for each in body.layers if each not in parts]
    body.redirect({last: ResultRef(repeat)})
    for each in parts:
        each.name, each.sources = _COLLECTED, ()
    function = "cat" if join.join.how == "concat" else "stack"
    formula = f"{function}(_0, dim={join.join.dim})"
    join.options = {"formula": formula, "_0": MemberOf(ResultRef(repeat), _COLLECTED)}
    join.kind, join.join = "expr", None
