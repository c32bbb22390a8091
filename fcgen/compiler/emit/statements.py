"""A constructor's statements, before its local variables are pruned and named.

Every size that could be needed is computed into a local of its own. Those that nothing
reads are then dropped, and locals whose lives do not overlap share a name.
"""

from collections import Counter
from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any

from fcgen.compiler.emit.code import AMBIGUOUS, Line
from fcgen.compiler.resolve.names import numbered_names
from fcgen.compiler.symbolic import Expr, show
from fcgen.compiler.symbolic.nodes import call, is_op, name, rewrite, symbols_in
from fcgen.compiler.symbolic.printer import show_condition

_SIZES = ("features", "channels")
_MOST_REUSED = 8  # names of one stem to try again; thousands of locals may be alive


@dataclass(slots=True)
class Statement:
    text: str  # with {} for each of `parts`
    parts: tuple[Any, ...] = ()
    sets: Expr | None = None  # a size; the statement matters only if that is read
    body: list["Statement"] | None = None
    otherwise: list["Statement"] = field(default_factory=list)

    @property
    def is_loop(self) -> bool:
        return self.text.startswith("for ")


def let(local: Expr, value: Any) -> Statement:
    return Statement("{} = {}", (local, value), sets=local)


def prune(statements: list[Statement], read: set[Expr]) -> list[Statement]:
    """The statements that matter. `read` gains every symbol that they read."""
    kept = []
    for each in reversed(statements):
        if each.body is None:
            if each.sets is None or each.sets in read:
                read |= symbols_in(each.parts)
                kept.append(each)
            continue
        known = -1
        while known != len(read):  # A pass of a loop reads what the one before it set.
            known = len(read)
            body, otherwise = prune(each.body, read), prune(each.otherwise, read)
            known = known if each.is_loop else len(read)
        if body or otherwise:
            parts = _loop_header(each.parts, read) if each.is_loop else each.parts
            read |= symbols_in(parts)
            kept.append(Statement(each.text, parts, None, body, otherwise))
    return kept[::-1]


def _loop_header(parts: tuple[Any, ...], read: set[Expr]) -> tuple[Any, ...]:
    targets, items = parts
    if read.isdisjoint(symbols_in(targets)):
        return name("_"), call("range", len(items)) if type(items) is tuple else items
    if type(targets) is tuple:
        return tuple(each if each in read else name("_") for each in targets), items
    return targets, items


def skip_copies(statements: list[Statement]) -> None:
    """Make `b = value; a = b` into `a = value`, where nothing else mentions `b`."""
    everything = list(_flat(statements))
    mentions = Counter(s for each in everything for s in symbols_in(each.parts))
    lists = (
        part for each in everything for part in (each.body, each.otherwise) if part
    )
    for listed in (statements, *lists):
        kept: list[Statement] = []
        for each in listed:
            before = kept[-1].sets if kept and each.sets is not None else None
            if before is not None and each.parts[1] is before and mentions[before] == 2:
                each = let(each.parts[0], kept.pop().parts[1])
            kept.append(each)
        listed[:] = kept


def name_locals(
    statements: list[Statement],
    types: Mapping[Expr, object],
    authored: set[Expr],
    taken: Container[str],
) -> dict[Expr, str]:
    """A name for each local in `types`. One name keeps one type, for type checkers."""
    lives: dict[Expr, list[int]] = {}
    _measure(statements, lives, 0)
    authors_names = {each.args[0] for each in authored & lives.keys()}
    names: dict[Expr, str] = {}
    untried: dict[str, Iterator[str]] = {}
    holders: dict[str, tuple[object, int]] = {}
    for local in sorted(types.keys() & lives, key=lambda e: (lives[e], e.args[2])):
        (first, last), wanted = lives[local], local.args[0]
        gives_way = local not in authored and wanted in authors_names
        if (wanted in taken or gives_way) and types[local] is int:
            wanted = f"in_{wanted}" if wanted in _SIZES else f"layer_{wanted}"
        wanted = "item" if wanted in AMBIGUOUS else wanted
        reusable = islice(numbered_names(wanted), _MOST_REUSED)
        for chosen in chain(
            reusable, untried.setdefault(wanted, numbered_names(wanted))
        ):
            type_, until = holders.get(chosen, (types[local], 0))
            if chosen not in taken and type_ == types[local] and until <= first:
                break
        names[local], holders[chosen] = chosen, (type_, last)
    return names


def _measure(statements: list[Statement], lives: dict[Expr, list[int]], at: int) -> int:
    """Note the first and last statement of each symbol's life; return the count."""
    for each in statements:
        at += 1
        start = at
        for symbol in symbols_in(each.parts):
            lives.setdefault(symbol, [at, at])[1] = at
        if each.body is not None:
            at = _measure([*each.body, *each.otherwise], lives, at) + 1
        if each.is_loop:  # What it reads from outside is read again on the next pass.
            for symbol in symbols_in(tuple(s.parts for s in _flat([each]))):
                if lives[symbol][0] <= start:
                    lives[symbol][1] = at
    return at


def _flat(statements: list[Statement]) -> Iterator[Statement]:
    for each in statements:
        yield each
        yield from _flat([*(each.body or ()), *each.otherwise])


def to_lines(
    statements: list[Statement], names: Mapping[Expr, str], depth: int = 0
) -> list[Line]:
    def named(part: Expr) -> Any:
        if not part.symbols:
            return part
        return name(names[part]) if is_op(part, "symbol") else NotImplemented

    lines = []
    for each in statements:
        parts = rewrite(each.parts, named)
        if each.body is None:
            if each.sets is None or parts[0] != parts[1]:
                lines.append(Line(each.text.format(*map(show, parts)), depth))
            continue
        body = to_lines(each.body, names, depth + 1)
        otherwise = to_lines(each.otherwise, names, depth + 1)
        if each.is_loop:
            targets = parts[0] if type(parts[0]) is tuple else (parts[0],)
            single = "," * (parts[0] == targets and len(targets) == 1)
            shown = ", ".join(map(show, targets)) + single
            header = each.text.format(f"({shown})" if single else shown, show(parts[1]))
        elif body:
            header = each.text.format(show_condition(parts[0]))
        else:
            header, body, otherwise = f"if not ({show(parts[0])}):", otherwise, []
        if body:
            lines += [Line(header, depth), *body]
            lines += [Line("else:", depth), *otherwise] if otherwise else []
    return lines
