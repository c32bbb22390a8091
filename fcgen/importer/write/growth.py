"""Folding passes into a loop, in the same way for every use of a class.

That is needed for a chain whose length differs from use to use, and for each `parallel`.
"""

from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from fcgen.importer.record.construction import arguments_of
from fcgen.importer.write.entries import DraftBody, DraftEntry, ResultRef, walk
from fcgen.importer.write.loops import Passes, as_repeat, changing_options, loop_options
from fcgen.importer.write.naming import fresh
from fcgen.importer.write.outlines import LOOPS, outline

_LONGEST_PASS = 12
_CHAINS = ("sequential", "residual", *LOOPS)


class _Split(NamedTuple):
    """A chain as `head` entries, passes of `length` entries each, and `tail` entries."""

    head: int
    length: int
    tail: int

    def passes(self, chain: DraftEntry) -> Passes:
        starts = range(self.head, len(chain.layers) - self.tail, self.length)
        return [chain.layers[at : at + self.length] for at in starts]


def fold_growing_chains(bodies: Sequence[DraftBody]) -> None:
    taken = {entry.name for entry in bodies[0].walk()}
    taken |= set(arguments_of(bodies[0].trace.module) or ())
    by_name: dict[Hashable, list[DraftEntry]] = {}
    for body in bodies:
        for entry in body.layers:
            if entry.kind in _CHAINS and entry.name:
                # Each `parallel` must be folded, so unlike ones are kept apart.
                one = _first_pass(entry) if entry.kind == "parallel" else []
                kinds = outline(walk(one))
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
    if not (is_loop or len({len(each.layers) for each in chains}) > 1):
        for inner in zip(*(each.layers for each in chains), strict=True):
            _fold(inner, taken)
        return

    def cost(split: _Split) -> tuple[int, ...]:
        """The fewest options that change from pass to pass, and then the longest run."""
        changing = changing_options([split.passes(each) for each in chains])
        return len(changing), split.head + split.tail, split.length, split.head

    if (split := min(_splits(chains), key=cost, default=None)) is None:
        return
    loops = [split.passes(each) for each in chains]
    options = loop_options(loops, taken, index=fresh("i", set(taken)))
    for chain, (first, *_), given in zip(chains, loops, options, strict=True):
        layers = chain.layers
        if chain.kind in LOOPS:
            chain.options, chain.layers = given | chain.options, first
            continue
        # Each entry of a chain reads the one before, so it need not say which that is.
        unnamed = {e: ResultRef(DraftEntry("input", results=e.results)) for e in layers}
        for each in layers:
            each.redirect(unnamed)
        layers[split.head : len(layers) - split.tail] = [as_repeat(first, given)]


def _splits(chains: Sequence[DraftEntry]) -> Iterator[_Split]:
    """Each that gives every chain the same head, pass and tail, and at least one pass."""
    if chains[0].kind == "parallel":
        yield _Split(0, len(_first_pass(chains[0])), 0)
        return
    outlines = [[outline(walk([each])) for each in c.layers] for c in chains]
    shortest = min(outlines, key=len)
    has_ties = any("tie" in each.options for each in walk(chains))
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
