"""Folding runs of like layers into repeats. In a chain, that moves no key."""

from collections.abc import Sequence
from dataclasses import replace

from fcgen.importer.record.graph import (
    Unsupported,
    has_state,
)
from fcgen.importer.write.entries import DraftEntry, OptionValue, SpecExpression
from fcgen.importer.write.naming import LOOP_NAMES, fresh
from fcgen.importer.write.outlines import can_vary, outline

_LONGEST_PASS = 8

Passes = Sequence[Sequence[DraftEntry]]


def fold_chain(
    layers: list[DraftEntry], rank: int, taken: set[str]
) -> list[DraftEntry]:
    """`rank` is that of the chain's input."""
    ranks = [rank, *(len(each.results[0].shape) for each in layers)]
    outlines = [outline(list(each.walk())) for each in layers]

    def longest(at: int) -> Passes:
        best: Passes = []
        for length in range(1, min(_LONGEST_PASS, (len(layers) - at) // 2) + 1):
            first, end = outlines[at : at + length], at + length
            while outlines[end : end + length] == first:
                end += length
            passes = [layers[i : i + length] for i in range(at, end, length)]
            # The passes that are the very same may make a repeat where all do not.
            differing = (
                i for i, one in enumerate(passes) if _columns([passes[0], one])
            )
            for run in (passes, passes[: next(differing, None)]):
                keeps_rank = len(run) > 1 and ranks[at] == ranks[at + length]
                if keeps_rank and _count(run) > _count(best) and _is_worth(run):
                    best = run
        return best

    folded, at = [], 0
    while at < len(layers):
        run = longest(at)
        # A pass reads better from its convolution than from the activation before it.
        if run and not any(map(has_state, layers[at].modules[:1])):
            run = [] if _count(longest(at + 1)) >= _count(run) else run
        folded.append(_repeat(run, set(taken)) if run else layers[at])
        at += _count(run) or 1
    return folded


def _count(passes: Passes) -> int:
    return sum(map(len, passes))


def fold_passes(entry: DraftEntry, taken: set[str]) -> DraftEntry:
    """The repeat whose passes are the entry's layers."""
    if len({outline([each]) for each in entry.layers}) > 1:
        error = Unsupported(
            "the parts of a list that read more than one tensor must be alike",
            call_site=entry.call_site,
        )
        error.modules = list(entry.modules)
        raise error
    repeat = _repeat([[each] for each in entry.layers], set(taken))
    return replace(entry, options=repeat.options | entry.options, layers=repeat.layers)


def _columns(passes: Passes) -> dict[tuple[OptionValue, ...], list[tuple[int, str]]]:
    """Each run of values that differs from pass to pass, and the options that have it."""
    found: dict[tuple[OptionValue, ...], list[tuple[int, str]]] = {}
    walks = ([inner for each in one for inner in each.walk()] for one in passes)
    for number, row in enumerate(zip(*walks, strict=True)):
        for key in row[0].options:
            column = tuple(each.options[key] for each in row)
            if can_vary(row[0], key) and len(set(column)) > 1:
                found.setdefault(column, []).append((number, key))
    return found


def _is_worth(passes: Passes) -> bool:
    """Whether a repeat is possible, and shorter to read than its passes."""
    entries = [inner for one in passes for each in one for inner in each.walk()]
    if any(e.kind == "repeat" and e.options for e in entries):
        return False
    if any(e.name or e.when is not True or "tie" in e.options for e in entries):
        return False
    if len({each.results[0].dtype for each in entries}) > 1:
        return False
    varying = len(_columns(passes))
    if [each.kind for each in passes[0]] == ["linear", "relu"] and varying == 1:
        return True  # as an mlp
    if len(passes) == 2:
        return not varying and len(entries) >= 6
    return varying <= 1 and len(entries) >= (6 if varying else 3)


def _repeat(passes: Passes, taken: set[str]) -> DraftEntry:
    def copy(entry: DraftEntry) -> DraftEntry:
        layers = [copy(each) for each in entry.layers]
        return replace(entry, options=dict(entry.options), layers=layers)

    layers, columns = [copy(each) for each in passes[0]], _columns(passes)
    entries = [inner for each in layers for inner in each.walk()]
    names = []
    for places in columns.values():
        key = places[0][1]
        names.append(fresh(LOOP_NAMES.get(key, key.split(".")[-1]), taken))
        for number, key in places:
            entries[number].options[key] = SpecExpression(names[-1])
    options: dict[str, OptionValue] = {"times": len(passes)}
    if len(names) == 1:
        options = {"for": names[0], "in": next(iter(columns))}
    elif names:
        options = {"for": tuple(names), "in": tuple(zip(*columns, strict=True))}
    first = passes[0][0]
    return DraftEntry(
        "repeat",
        "",
        (),
        options,
        layers,
        call_site=first.call_site,
        modules=first.modules[1:],
    )
