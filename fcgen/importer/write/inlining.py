"""Choosing which calls are written inside the formula that reads them."""

from itertools import accumulate

from fcgen.importer.record.graph import ModuleTrace, Readers, TracedCall, TracedTensor
from fcgen.importer.write.formulas import PIECES
from fcgen.importer.write.joins import Joins
from fcgen.importer.write.spellings import variadic

_INLINE_LENGTH = 36  # roughly in characters


def inlined_calls(
    trace: ModuleTrace, readers: Readers, joins: Joins
) -> set[TracedCall]:
    inline = _inlined(trace, readers)
    for call, (_, joined) in joins.items():  # It and each operand must be an entry.
        inline -= {call, *(each.made_by for each in joined)}
        inline |= _between(call, joined, readers)
    return inline


def _between(
    join: TracedCall, joined: list[TracedTensor], readers: Readers
) -> set[TracedCall]:
    """The calls inside a join, such as its partial sums."""
    found = set()
    for each in join.reads():
        if each.made_by and each not in joined and len(readers[each]) == 1:
            found |= {each.made_by, *_between(each.made_by, joined, readers)}
    return found


def _inlined(trace: ModuleTrace, readers: Readers) -> set[TracedCall]:
    """The functions that are written inside the one formula that reads them."""
    inline: set[TracedCall] = set()
    lengths: dict[TracedCall, int] = {}
    layer_counts = accumulate(int(not call.is_function) for call in trace.calls)
    layers_before = dict(zip(trace.calls, layer_counts, strict=True))
    for call in trace.calls:
        if not call.is_function or not call.outputs:
            continue
        inner = [x.made_by for x in call.reads() if x.made_by and x.made_by in inline]
        cost = len(call.name) + 4 * (len(variadic(call.args[1:])) + len(call.kwargs))
        if cost + sum(lengths[each] for each in inner) > 2 * _INLINE_LENGTH:
            inline -= {e for e in inner if e.name not in (*PIECES, "getitem")}
        lengths[call] = cost + sum(lengths[each] for each in inner if each in inline)
        reader, *others = readers.get(call.outputs[0], [None])
        if call.name in PIECES or call.outputs[0] not in readers:
            inline.add(call)
        elif reader and not others and reader.is_function:
            # Moving past a layer could change the order of random draws.
            is_near = layers_before[reader] == layers_before[call]
            is_short = lengths[call] <= _INLINE_LENGTH or reader.name == "if"
            # A `concat` takes only named results.
            if is_near and is_short and (reader.name, call.name) != ("cat", "pad"):
                inline.add(call)
    return inline
