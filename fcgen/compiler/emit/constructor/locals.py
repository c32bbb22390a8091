"""Pruning and naming the local variables of a constructor.

Every size that could be needed is computed into a local of its own. Those that nothing
reads are then dropped, and locals whose lives do not overlap share a name.
"""

from collections import Counter
from collections.abc import Container, Iterator, Mapping
from itertools import chain, islice
from typing import NamedTuple

from fcgen.compiler.emit.python.code import UNUSED
from fcgen.compiler.emit.python.names import AMBIGUOUS
from fcgen.compiler.emit.python.statements import (
    Assign,
    For,
    If,
    Statement,
    all_values,
    bodies,
    flattened,
    own_values,
    replacing,
    rewritten,
)
from fcgen.compiler.resolve.names import numbered_names
from fcgen.compiler.symbolic.nodes import FunctionCall, Symbol, call, symbols_in

_WIDTHS = ("features", "channels")
_MOST_REUSED = 8  # names of one stem to try again; thousands of locals may be alive


class Local(NamedTuple):
    module_kind: str = ""  # locals that hold modules share a name only within a kind
    is_authored: bool = False  # the spec named it


def _size_set_by(statement: Statement, locals: Mapping[Symbol, Local]) -> Symbol | None:
    match statement:
        case Assign(Symbol() as target) if not locals[target].module_kind:
            return target
    return None


def prune(
    statements: list[Statement], locals: Mapping[Symbol, Local], read: set[Symbol]
) -> list[Statement]:
    """The statements that matter. `read` gains every symbol that they read."""
    kept = []
    for each in reversed(statements):
        if isinstance(each, For):
            each = _pruned_loop(each, locals, read)
            matters = bool(each.body)
        elif isinstance(each, If):
            body, otherwise = (prune(part, locals, read) for part in bodies(each))
            each, matters = If(each.test, body, otherwise), bool(body or otherwise)
        else:
            size = _size_set_by(each, locals)
            matters = size is None or size in read
        if matters:
            read |= symbols_in(own_values(each))
            kept.append(each)
    return kept[::-1]


def _pruned_loop(loop: For, locals: Mapping[Symbol, Local], read: set[Symbol]) -> For:
    count = -1
    while count != len(read):  # A pass reads what the one before it set.
        count = len(read)
        body = prune(loop.body, locals, read)
    targets, items = loop.targets, loop.items
    match targets, items:
        case (counter, item), FunctionCall("enumerate", (counted, *_)):
            if counter not in read:
                targets, items = item, counted
    if read.isdisjoint(symbols_in(targets)):
        passes = call("range", len(items)) if type(items) is tuple else items
        return For(UNUSED, passes, body)
    if type(targets) is tuple:
        targets = tuple(each if each in read else UNUSED for each in targets)
    return For(targets, items, body)


def skip_copies(statements: list[Statement], locals: Mapping[Symbol, Local]) -> None:
    """Make `b = value; a = f(b)` into `a = value; a = f(a)`, if that is all `b` does."""
    if len(locals) < 2:
        return
    everything = list(flattened(statements))
    mentions = Counter(s for each in everything for s in symbols_in(own_values(each)))
    for listed in (statements, *(body for each in everything for body in bodies(each))):
        for at in reversed(range(1, len(listed))):
            first, second = pair = listed[at - 1 : at + 1]
            b, a = _size_set_by(first, locals), _size_set_by(second, locals)
            if a is None or b is None or a.type != b.type or mentions[b] != 2:
                continue
            assert isinstance(second, Assign)
            if b in symbols_in(second.value) and a not in symbols_in(second.value):
                listed[at - 1 : at + 1] = rewritten(pair, replacing({b: a}))
                mentions[a] += 1


def name_locals(
    statements: list[Statement], locals: Mapping[Symbol, Local], taken: Container[str]
) -> dict[Symbol, str]:
    """A name for each local. One name keeps one type, for type checkers."""
    if not locals:
        return {}
    lives: dict[Symbol, list[int]] = {}
    _measure(statements, lives, 0)
    alive = sorted(locals.keys() & lives, key=lambda each: (lives[each], each.owner))
    authors_names = {each.id for each in alive if locals[each].is_authored}
    names: dict[Symbol, str] = {}
    untried: dict[str, Iterator[str]] = {}
    holders: dict[str, tuple[object, int]] = {}  # a name's type, and its last statement
    for local in alive:
        (first, last), wanted = lives[local], local.id
        own_type = locals[local].module_kind or local.type
        gives_way = not locals[local].is_authored and wanted in authors_names
        if (wanted in taken or gives_way) and own_type is int:
            wanted = f"in_{wanted}" if wanted in _WIDTHS else f"layer_{wanted}"
        wanted = "item" if wanted in AMBIGUOUS else wanted
        reusable = islice(numbered_names(wanted), _MOST_REUSED)
        for name in chain(reusable, untried.setdefault(wanted, numbered_names(wanted))):
            type_, until = holders.get(name, (own_type, 0))
            if name not in taken and type_ == own_type and until <= first:
                break
        names[local], holders[name] = name, (own_type, last)
    return names


def _measure(
    statements: list[Statement], lives: dict[Symbol, list[int]], at: int
) -> int:
    """Note the first and last statement of each symbol's life; return the count."""
    for each in statements:
        at += 1
        start = at
        for symbol in symbols_in(own_values(each)):
            lives.setdefault(symbol, [at, at])[1] = at
        if bodies(each):
            at = _measure(list(chain(*bodies(each))), lives, at) + 1
        # What a loop reads from outside, its next pass reads too.
        if isinstance(each, For):
            for symbol in symbols_in(all_values([each])):
                if lives[symbol][0] <= start:
                    lives[symbol][1] = at
    return at
