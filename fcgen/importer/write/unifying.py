"""Making one body of several with the same outline, with expressions where they differ.

The first body is changed in place. A block's bodies are its uses; the model's are its
drafts at several values of its arguments.
"""

import re
from collections.abc import Iterator, Sequence

from fcgen.importer.record.construction import arguments_of
from fcgen.importer.record.graph import Unsupported
from fcgen.importer.write.entries import (
    DraftBlock,
    DraftBody,
    DraftEntry,
    OptionValue,
    SpecExpression,
)
from fcgen.importer.write.expressions import (
    Column,
    Variables,
    explain,
    is_long,
    names_in,
    spelt,
    varies,
)
from fcgen.importer.write.naming import fresh, loop_variables, size_names
from fcgen.importer.write.outlines import variable_options

_WIDTHS = ("out_features", "out_channels", "hidden_size", "dim_feedforward", "groups")
_WHEN = "when"  # as the key of a slot


def unify_model(bodies: Sequence[DraftBody], params: Variables) -> list[Column]:
    """Returns the shape of each input. Raises Unsupported if the params do not suffice."""
    used: set[str] = set()

    def general(column: Column, what: str) -> OptionValue:
        if not varies(column):
            return _first(column)
        if not (found := explain(column, params)):
            raise Unsupported(f"fcgen finds no expression for {what}")
        used.update(names_in(found))
        return found

    for entry, key, column in _slots(bodies):
        _put(entry, key, general(column, _label(entry, key)))
    _free_names(bodies[0], set(params))
    shapes = [
        tuple(general(column, "an input's size") for column in zip(*each, strict=True))
        for each in _input_shapes(bodies)
    ]
    if not used >= params.keys():
        raise Unsupported("the values that were tried change nothing in the spec")
    return shapes


def unify_block(
    bodies: Sequence[DraftBody], name: str
) -> tuple[DraftBlock, list[dict[str, OptionValue]]]:
    """The block, and the arguments of each use.

    Its params are the class's own arguments where those explain the differences.
    """
    first = bodies[0]
    taken = {e.name for e in first.walk() if e.kind == "tensor" or e.has_keys}
    taken |= loop_variables(first.walk())
    arguments, shapes = varying_arguments(bodies), _input_shapes(bodies)
    sizes, widths = size_names(first, shapes, taken, arguments)
    variables = dict(widths)
    for argument, column in arguments.items():
        if not explain(column, variables):
            is_flag = type(column[0]) is bool and argument in taken
            variables[fresh(f"has_{argument}" if is_flag else argument, taken)] = column
    used: set[str] = set()
    for entry, key, column in _slots(bodies):
        if not varies(column):
            _put(entry, key, _as_width(entry, key, column, widths) or _first(column))
            continue
        found = explain(column, variables)
        if not found:
            found = SpecExpression(fresh(_param_name(entry, key), taken))
            variables[found] = tuple(_first(column) if x is None else x for x in column)
        used |= names_in(found)
        _put(entry, key, found)
    params = {n: c for n, c in variables.items() if n in used and n not in widths}
    _free_names(first, {*params, *widths})
    defaults = {key: _default(column) for key, column in params.items()}
    given = [{k: c[row] for k, c in params.items()} for row in range(len(bodies))]
    return DraftBlock(name, first, defaults, sizes), given


def varying_arguments(bodies: Sequence[DraftBody]) -> dict[str, Column]:
    """The numbers, flags and lists of numbers that differ among the uses: first the
    constructor's, and then attributes, as a class may take its own from a config."""
    given = []
    for module in (body.trace.module for body in bodies):
        arguments = arguments_of(module) or {}
        given.append(arguments | vars(module) | arguments)
    found = {}
    for name in given[0]:
        values = (each.get(name) for each in given)
        column: Column = tuple(
            tuple(x) if isinstance(x, list | tuple) else x for x in values
        )
        are_lists = all(type(each) is tuple for each in column)
        items = [x for each in column for x in each] if are_lists else column
        if all(type(x) in (int, float, bool) for x in items) and varies(column):
            found[name] = column
    return found


def _input_shapes(bodies: Sequence[DraftBody]) -> list[list[tuple[int, ...]]]:
    """For each input, its shape without the batch in each body."""
    inputs = zip(*(body.inputs for body in bodies), strict=True)
    return [[each.results[0].shape[1:] for each in row] for row in inputs]


def _slots(bodies: Sequence[DraftBody]) -> Iterator[tuple[DraftEntry, str, Column]]:
    """Each option or `when` of the first body that may vary, with its value in each."""
    rows = list(zip(*(body.walk() for body in bodies), strict=True))
    # Steps that some bodies lack go last, so that they can follow the others' params.
    for row in sorted(rows, key=lambda row: any(each.when is None for each in row)):
        for key in variable_options(row[0]):
            column = tuple(None if e.when is None else e.options[key] for e in row)
            yield row[0], key, column
    for row in rows:
        is_step = row[0] in bodies[0].layers
        yield row[0], _WHEN, tuple(e.when is not None or not is_step for e in row)


def _put(entry: DraftEntry, key: str, value: OptionValue) -> None:
    if key == _WHEN:
        entry.when = value
    else:
        entry.options[key] = value


def spell_constants(body: DraftBody) -> None:
    """Write each long float as it was computed, once nothing compares it any more."""
    for entry in body.walk():
        for key in variable_options(entry):
            entry.options[key] = spelt(entry.options[key])


def _first(column: Column) -> OptionValue:
    return next((each for each in column if each is not None), None)


def _as_width(
    entry: DraftEntry, key: str, column: Column, widths: Variables
) -> SpecExpression | None:
    """A width that never varies is still said by the input's, if it is a small multiple."""
    value = _first(column)
    is_width = key in _WIDTHS or key.startswith("shape.") or entry.kind == "block"
    for name, sizes in widths.items() if is_width and type(value) is int else ():
        factor, rest = divmod(value, sizes[0])
        is_multiple = not rest and factor in (1, 2, 3, 4, 6, 8)
        if is_multiple and sizes[0] >= 8 and not varies(sizes):
            return SpecExpression(name if factor == 1 else f"{factor} * {name}")
    return None


def _default(column: Column) -> OptionValue:
    commonest = max(column, key=column.count)
    return float(f"{commonest:.2g}") if is_long(commonest) else commonest


def _free_names(body: DraftBody, params: set[str]) -> None:
    """A layer without keys gives up a name that a param has, such as `dropout`."""
    for entry in body.layers:
        if entry.name in params and not entry.has_keys:
            entry.name = ""


def _label(entry: DraftEntry, key: str) -> str:
    name = entry.name or entry.kind
    if key == _WHEN:
        return f"whether there is a {name}"
    return f"a number in {name}" if key.startswith("_") else f"the {key} of {name}"


def _param_name(entry: DraftEntry, key: str) -> str:
    if key == _WHEN:
        return f"has_{entry.name or entry.kind}"
    if key.startswith("_"):
        return "size" if type(entry.options[key]) is int else "factor"
    if key.startswith("shape."):
        return f"{entry.name}_size"
    if key.startswith("init."):
        option = key.rpartition(".")[2]
        return "init_bound" if option in ("a", "b") else f"init_{option}"
    usual = {"p": entry.kind, "times": "depth", "in": "sizes"}
    return usual.get(key) or re.sub(r"^args\.", "", key)
