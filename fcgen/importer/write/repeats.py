"""Folding runs of like layers into repeats. In a chain, that moves no key."""

from collections.abc import Hashable, Iterator, Sequence

from fcgen.importer.record.graph import Unsupported
from fcgen.importer.write.entries import DraftEntry, walk
from fcgen.importer.write.loops import Passes, as_repeat, changing_options, loop_options
from fcgen.importer.write.naming import loop_variables
from fcgen.importer.write.outlines import outline

_LONGEST_PASS = 8


def fold_runs(entries: Sequence[DraftEntry], taken: set[str]) -> None:
    """In each of these, and in all that they hold."""
    for entry in entries:
        if entry.kind in ("sequential", "residual"):
            entry.layers = list(_folded(entry, taken))
        elif (
            entry.kind == "repeat" and not entry.options
        ):  # It still has all its passes.
            if len({outline([each]) for each in entry.layers}) > 1:
                fault = (
                    "the parts of a list that read more than one tensor must be alike"
                )
                raise Unsupported(fault, "", entry.call_site, entry.modules)
            (entry.options,) = loop_options([[[x] for x in entry.layers]], set(taken))
            del entry.layers[1:]
        fold_runs(entry.layers, taken | loop_variables([entry]))


def _folded(chain: DraftEntry, taken: set[str]) -> Iterator[DraftEntry]:
    layers, (source, part) = chain.layers, chain.sources[0]
    results = [source.results[part], *(each.results[0] for each in layers)]
    outlines = [outline(walk([each])) for each in layers]
    at = 0
    while at < len(layers):
        runs = (
            passes
            for passes in _runs(layers, outlines, at)
            if len(results[at].shape) == len(passes[0][-1].results[0].shape)
            and _is_worth(passes)
        )
        if best := max(runs, key=lambda x: len(x) * len(x[0]), default=None):
            yield as_repeat(best[0], *loop_options([best], set(taken)))
            at += len(best) * len(best[0])
        else:
            yield layers[at]
            at += 1


def _runs(
    layers: list[DraftEntry], outlines: list[Hashable], at: int
) -> Iterator[Passes]:
    """Each run of like passes that starts at this position."""
    for length in range(1, min(_LONGEST_PASS, (len(layers) - at) // 2) + 1):
        first, end = outlines[at : at + length], at + length
        while outlines[end : end + length] == first:
            end += length
        passes = [layers[i : i + length] for i in range(at, end, length)]
        yield passes
        # The passes that are the very same may make a repeat where all do not.
        unlike = (i for i, x in enumerate(passes) if changing_options([[passes[0], x]]))
        yield passes[: next(unlike, 1)]


def _is_worth(passes: Passes) -> bool:
    """Whether a repeat is possible, and shorter to read than its passes."""
    entries = [each for one in passes for each in walk(one)]
    is_special = any(
        (e.kind == "repeat" and e.options)
        or e.name
        or e.when is not True
        or "tie" in e.options
        for e in entries
    )
    if len(passes) < 2 or is_special or len({e.results[0].dtype for e in entries}) > 1:
        return False
    varying = len(set(changing_options([passes]).values()))
    if [each.kind for each in passes[0]] == ["linear", "relu"] and varying == 1:
        return True  # as an mlp
    if len(passes) == 2:
        return not varying and len(entries) >= 6
    return varying <= 1 and len(entries) >= (6 if varying else 3)
