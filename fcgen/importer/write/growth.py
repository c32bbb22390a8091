"""Folding passes into a loop, in the same way for every use of a class.

That is needed for a chain whose length differs from use to use, and for each `parallel`.
"""

from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from fcgen.importer.record.construction import arguments_of
from fcgen.importer.write.entries import DraftBody, DraftEntry, OptionValue, ResultRef
from fcgen.importer.write.expressions import Column, explain, names_in, varies
from fcgen.importer.write.naming import LOOP_NAMES, fresh
from fcgen.importer.write.outlines import LOOPS, can_vary, outline

_LONGEST_PASS = 12
_CHAINS = ("sequential", "residual", *LOOPS)


class _Split(NamedTuple):
    """A chain as `head` entries, passes of `length` entries each, and `tail` entries."""

    head: int
    length: int
    tail: int

    def passes(self, chain: DraftEntry) -> list[list[DraftEntry]]:
        """Each with the entries inside its own."""
        starts = range(self.head, len(chain.layers) - self.tail, self.length)
        return [
            [
                inner
                for each in chain.layers[at : at + self.length]
                for inner in each.walk()
            ]
            for at in starts
        ]


def fold_growing_chains(bodies: Sequence[DraftBody]) -> None:
    taken = {entry.name for entry in bodies[0].walk()}
    taken |= set(arguments_of(bodies[0].trace.module) or ())
    by_name: dict[Hashable, list[DraftEntry]] = {}
    for body in bodies:
        for entry in body.layers:
            if entry.kind in _CHAINS and entry.name:
                # Each `parallel` must be folded, so unlike ones are kept apart.
                one = _first_pass(entry) if entry.kind == "parallel" else []
                kinds = outline([x for each in one for x in each.walk()])
                by_name.setdefault((entry.kind, entry.name, kinds), []).append(entry)
    if all(len(body.layers) == 1 and not body.layers[0].name for body in bodies):
        by_name["", ""] = [body.layers[0] for body in bodies]
    for chains in by_name.values():
        _fold(chains, taken)


def _first_pass(parallel: DraftEntry) -> list[DraftEntry]:
    start = parallel.sources[0]
    firsts = [n for n, each in enumerate(parallel.layers) if start in each.reads()]
    return parallel.layers[: firsts[1]]


def _fold(chains: Sequence[DraftEntry], taken: set[str]) -> None:
    is_loop = chains[0].kind == "parallel" or "collect" in chains[0].options
    if not (is_loop or varies(tuple(len(each.layers) for each in chains))):
        for inner in zip(*(each.layers for each in chains), strict=True):
            _fold(inner, taken)
        return
    # The fewest options that change from pass to pass, and then the longest run.
    split = min(
        _splits(chains),
        key=lambda s: (len(_changing(chains, s)), s.head + s.tail, s.length, s.head),
        default=None,
    )
    if split is None:
        return
    counts = [len(split.passes(each)) for each in chains]
    index = fresh("i", set(taken))
    variables = {index: tuple(i for count in counts for i in range(count))}
    expressions: dict[tuple[int, str], OptionValue] = {}
    for slot, column in _changing(chains, split).items():
        if not explain(column, variables):
            variables[fresh(LOOP_NAMES.get(slot[1], slot[1]), taken)] = column
        expressions[slot] = explain(column, variables)
    has_index = any(index in names_in(each) for each in expressions.values())
    del variables[index]
    items = iter(zip(*variables.values(), strict=True))
    for chain, count in zip(chains, counts, strict=True):
        options: dict[str, OptionValue] = {"index": index} if has_index else {}
        if not variables:
            options["times"] = count
        elif len(variables) == 1:
            options["for"] = next(iter(variables))
            options["in"] = tuple(next(items)[0] for _ in range(count))
        else:
            options["for"] = tuple(variables)
            options["in"] = tuple(next(items) for _ in range(count))
        first = split.passes(chain)[0]
        for (position, key), expression in expressions.items():
            first[position].options[key] = expression
        _replace_passes(chain, split, options)


def _splits(chains: Sequence[DraftEntry]) -> Iterator[_Split]:
    """Each that gives every chain the same head, pass and tail, and at least one pass."""
    if chains[0].kind == "parallel":
        yield _Split(0, len(_first_pass(chains[0])), 0)
        return
    outlines = [[outline(list(each.walk())) for each in c.layers] for c in chains]
    shortest = min(outlines, key=len)
    has_ties = any("tie" in each.options for c in chains for each in c.walk())
    for length in range(1, min(_LONGEST_PASS, len(shortest)) + 1):
        if has_ties or any((len(each) - len(shortest)) % length for each in outlines):
            continue
        for head in range(len(shortest) - length + 1):
            one = shortest[head : head + length]
            # A run may leave out a first or a last pass that differs, but no more.
            if shortest[max(0, head - 2 * length) : head] == one * 2:
                continue
            end = head
            while shortest[end : end + length] == one:
                end += length
            for last in (end, end - length) if end > head + length else (end,):
                split = _Split(head, length, len(shortest) - last)
                if chains[0].kind == "repeat" and split != (0, 1, 0):
                    continue
                counts = (
                    (len(each) - head - split.tail) // length for each in outlines
                )
                if outlines == [
                    shortest[:head] + one * n + shortest[last:] for n in counts
                ]:
                    yield split


def _changing(
    chains: Sequence[DraftEntry], split: _Split
) -> dict[tuple[int, str], Column]:
    """The options that change from pass to pass, by their entry's position in the pass
    and their key, each with its values in all passes of all chains."""
    runs = [split.passes(each) for each in chains]
    found = {}
    for position, entry in enumerate(runs[0][0]):
        for key in [key for key in entry.options if can_vary(entry, key)]:
            columns = [tuple(one[position].options[key] for one in run) for run in runs]
            if any(map(varies, columns)):
                found[position, key] = sum(columns, ())
    return found


def _replace_passes(
    chain: DraftEntry, split: _Split, options: dict[str, OptionValue]
) -> None:
    layers = chain.layers
    first = layers[split.head : split.head + split.length]
    if chain.kind in LOOPS:
        chain.options, chain.layers = options | chain.options, first
        return
    # Each entry of a chain reads the one before, so it need not say which that is.
    unnamed = {e: ResultRef(DraftEntry("input", results=e.results)) for e in layers}
    for each in layers:
        each.redirect(unnamed)
    repeat = DraftEntry("repeat", options=options, layers=first)
    repeat.results, repeat.modules = first[-1].results, first[0].modules[1:]
    chain.layers = [*layers[: split.head], repeat, *layers[len(layers) - split.tail :]]
