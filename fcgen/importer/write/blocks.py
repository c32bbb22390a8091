"""Finding the uses of a class that one block can stand for."""

from collections.abc import Hashable, Iterator, Sequence

from fcgen.importer.write.containers import is_carried
from fcgen.importer.write.entries import (
    DraftBlock,
    DraftBody,
    DraftEntry,
    ResultRef,
    walk,
)
from fcgen.importer.write.growth import fold_growing_chains
from fcgen.importer.write.joins import fold_joins
from fcgen.importer.write.naming import class_name
from fcgen.importer.write.outlines import body_outline, outline, variable_options
from fcgen.importer.write.unifying import unify_block


def find_blocks(roots: Sequence[DraftBody], taken: set[str]) -> list[DraftBlock]:
    """Give every `block` entry its block and its params. Inner blocks come first."""
    blocks: list[DraftBlock] = []
    waiting = [use for root in roots for use in _uses(root)]
    while waiting:
        by_class: dict[str, list[DraftEntry]] = {}
        for use in waiting:
            by_class.setdefault(_class_of(use), []).append(use)
        # Wait for all of a class's uses, unless it holds uses of itself.
        uses = next(
            (each for each in by_class.values() if all(map(_is_ready, each))),
            [use for use in by_class[_class_of(waiting[0])] if _is_ready(use)],
        )
        for rows in group_alike([_body(use) for use in uses]):
            alike = [uses[row] for row in rows]
            name = class_name(_class_of(alike[0]), taken)
            block, arguments = unify_block([_body(use) for use in alike], name)
            for use, given in zip(alike, arguments, strict=True):
                use.block, use.options = block, given
            blocks.append(block)
        waiting = [use for use in waiting if use.block is None]
    return blocks


def _body(use: DraftEntry) -> DraftBody:
    assert use.body is not None
    return use.body


def _uses(body: DraftBody) -> Iterator[DraftEntry]:
    for entry in body.walk():
        if entry.body:
            yield from _uses(entry.body)
            yield entry


def _class_of(use: DraftEntry) -> str:
    cls = type(_body(use).trace.module)
    is_container = cls.__name__ in ("Module", "ModuleDict", "ModuleList", "Sequential")
    return (use.name or "Group") if is_container else cls.__name__


def _is_ready(use: DraftEntry) -> bool:
    return all(each.block for each in _body(use).walk() if each.body)


def group_alike(bodies: Sequence[DraftBody]) -> list[list[int]]:
    """The positions of the bodies that have one outline, once each has been given the
    repeats and the switched-off steps that bring it in line with the others."""
    for body in bodies:
        fold_joins(body)
        _unroll_unlike(body)
    fold_growing_chains(bodies)
    by_outline: dict[Hashable, list[int]] = {}
    for row, body in enumerate(bodies):
        by_outline.setdefault(body_outline(body), []).append(row)
    groups: list[list[int]] = []
    for rows in sorted(by_outline.values(), key=lambda x: -len(bodies[x[0]].layers)):
        for group in groups:
            full = bodies[group[0]]
            if lacking := _lacking_steps(bodies[rows[0]], full):
                for row in rows:
                    _fill_up(bodies[row], full, lacking)
                group += rows
                break
        else:
            groups.append(rows)
    return sorted(map(sorted, groups))


def _unroll_unlike(body: DraftBody) -> None:
    """Write a repeat whose passes are different blocks as `name.0`, `name.1` and so on."""
    for repeat in [each for each in body.layers if each.kind == "repeat" and each.name]:
        if len({outline([each]) for each in repeat.layers}) == 1:
            continue
        carried = repeat.sources
        for number, each in enumerate(repeat.layers):
            own = [carried if is_carried(ref) else (ref,) for ref in each.sources]
            each.name, each.sources = f"{repeat.name}.{number}", sum(own, ()) or carried
            carried = tuple(ResultRef(each, part) for part in range(len(carried)))
        at = body.layers.index(repeat)
        body.layers[at : at + 1] = repeat.layers
        body.redirect({repeat: ResultRef(repeat.layers[-1])})


def _passed_on(step: DraftEntry, previous: DraftEntry) -> ResultRef | None:
    """What the step gives while its `when` is false."""
    if len(step.results) != 1 or step.kind == "use":
        return None
    if step.kind in ("expr", "add"):
        return ResultRef(previous) if ResultRef(previous) in step.reads() else None
    return step.sources[0] if len(step.sources) == 1 else None


def _lacking_steps(body: DraftBody, full: DraftBody) -> list[int]:
    """The positions of the steps without which `full` has the body's outline, if any.

    A ResNet block may lack its downsample, for one.
    """
    present = [(each.kind, each.name) for each in reversed(body.layers)]
    lacking = []
    for position, step in enumerate(full.layers):
        if present and present[-1] == (step.kind, step.name):
            present.pop()
        else:
            lacking.append(position)
    shorter = full.copy()
    before = [shorter.inputs[0], *shorter.layers]
    for position in reversed(lacking):
        step = shorter.layers.pop(position)
        if not (passed := _passed_on(step, before[position])):
            return []
        shorter.redirect({step: passed})
    return lacking if body_outline(shorter) == body_outline(body) else []


def _fill_up(body: DraftBody, full: DraftBody, lacking: list[int]) -> None:
    """Give the body the steps of `full`, with its own values and those it lacks off."""
    filled = full.copy()
    off = walk(filled.layers[position] for position in lacking)
    kept = [each for each in filled.walk() if each not in off]
    for new, own in zip(kept, body.walk(), strict=True):
        new.results, new.modules = own.results, own.modules
        new.options |= {key: own.options[key] for key in variable_options(own)}
    for each in off:
        each.when = None
    body.inputs, body.tensors = filled.inputs, filled.tensors
    body.layers, body.outputs = filled.layers, filled.outputs
