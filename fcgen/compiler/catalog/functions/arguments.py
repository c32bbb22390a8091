"""Matching a call's arguments to a signature, and checking each against its kind.

A rule gets a `Tensor` for the kinds tensor, floats, mask and indices, a tuple of them for
tensors, a `Tensor` or a number for operand, `Scalar`s for shape, and else plain values.
"""

from collections.abc import Callable, Mapping, Sequence
from math import inf
from typing import NamedTuple, TypeAlias

from fcgen.compiler.catalog.functions.function import Call, Parameter
from fcgen.compiler.catalog.functions.operands import (
    TRAINING,
    Operand,
    Pieces,
    Scalar,
    Tensor,
    Tensors,
)
from fcgen.compiler.catalog.functions.sizes import has_batch
from fcgen.compiler.catalog.tensors import TensorType
from fcgen.compiler.diagnostics import Problem
from fcgen.compiler.symbolic import show
from fcgen.compiler.symbolic.algebra import concatenate
from fcgen.compiler.symbolic.nodes import (
    Starred,
    Symbol,
    Value,
    is_constant,
    symbols_in,
    type_of,
)
from fcgen.compiler.symbolic.types import is_list, item_type
from fcgen.text import suggest

Expand: TypeAlias = Callable[[Value], tuple[Value, ...]]

_LARGEST_FLOAT32 = 3.4028234663852886e38
_TENSORS = {  # by kind: its dtypes, their description, and how to convert to one
    "floats": (("float32",), "floats", "convert it with .float()"),
    "mask": (("bool",), "booleans", "compare it, as in mask != 0, or use .bool()"),
    "indices": (("int64",), "int64 indices", "convert it with .long()"),
}
_SCALARS: dict[str, tuple[tuple[type, ...], bool, str]] = {
    # By kind: its types, whether it takes a list of them, and its description.
    "operand": ((int, float), False, "a tensor or a number"),
    "number": ((int, float), False, "a number"),
    "numbers": ((int, float), True, "a number or a list of them"),
    "int": ((int,), False, "an integer"),
    "ints": ((int,), True, "an integer or a list of them"),
    "shape": ((int,), True, "a list of integers"),
    "dim": ((int,), False, "an integer"),
    "dims": ((int,), True, "an integer or a list of them"),
    "flag": ((bool,), False, "true or false"),
    "switch": ((bool,), False, "true or false"),
    "text": ((str,), False, "a text in quotes"),
}
_ARITHMETIC = ("+", "-", "*", "/", "**")
_CONSTANT_KINDS = ("dim", "dims", "switch", "text")
_MAY_READ_TRAINING = ("operand", "number", "flag")
_HELP_FOR_UNSUPPORTED = {
    "dtype": "convert the result with .float(), .long(), .int() or .bool()",
    "device": "drop it: new tensors land on the input's device",
    "inplace": "drop it: a formula never changes what it reads",
}


class Context(NamedTuple):
    """How a formula learns about the params, and says what types they must have."""

    expand: Expand  # gives the items of a symbolic list
    feeds: Callable[[Value, type], None] = lambda value, scalar: None  # notes a type


def display(items: Sequence[Scalar], written: Value = None) -> Scalar:
    """The list of these items. One that was written `*list` is a list itself."""
    stars = [isinstance(item.written, Starred) for item in items]
    pairs = list(zip(items, stars, strict=True))
    value = concatenate(
        *(item.value if star else (item.value,) for item, star in pairs)
    )
    code: list[Value] = []
    for item, star in pairs:
        if star and type(item.code) is tuple:
            code += item.code
        else:
            code.append(Starred(item.code) if star else item.code)
    plain = all(item.code is item.value for item in items)
    return Scalar(value, value if plain else tuple(code), written, tuple(items))


def bind(
    call: Call,
    signature: Sequence[Parameter],
    positional: Sequence[Operand],
    keywords: Mapping[str, Operand],
) -> dict[str, Operand]:
    """The given arguments by name."""
    given: dict[str, Operand] = {}
    waiting = list(positional)
    for parameter in signature:
        if waiting and not parameter.keyword_only:
            taken = len(waiting) if parameter.variadic else 1
            items, waiting = waiting[:taken], waiting[taken:]
            scalars = [each for each in items if isinstance(each, Scalar)]
            others = [each for each in items if not isinstance(each, Scalar)]
            if parameter.variadic and parameter.kind == "tensors":
                given[parameter.name] = _listed(call, items)
            elif parameter.variadic and not others and not _is_one_list(scalars):
                given[parameter.name] = display(scalars)
            else:
                given[parameter.name] = (others or items)[0]
    names = [each.name for each in signature]
    if waiting:
        raise call.problem(
            "bad-argument",
            f"got {len(positional)} arguments by position, which is too many",
            f"its arguments are {', '.join(names)}; give the last ones by name",
        )
    for id, argument in keywords.items():
        if id not in names:
            help = _HELP_FOR_UNSUPPORTED.get(id) or suggest(
                {"axis": "dim"}.get(id, id), names, "arguments"
            )
            raise call.problem("bad-argument", f"has no argument {id}", help)
        if id in given:
            raise call.problem("bad-argument", f"got {id} twice", "give it once")
        given[id] = argument
    return given


def _listed(call: Call, items: Sequence[Operand]) -> Tensors:
    """Tensors that come one by one, or as one list."""
    if len(items) == 1 and isinstance(items[0], Tensors):
        return items[0]
    tensors = tuple(each for each in items if isinstance(each, Tensor))
    if len(tensors) < len(items):
        help = "give the tensors one by one, and multiply by a number outside"
        raise call.problem("bad-argument", "takes only tensors as operands", help)
    return Tensors(tensors, tuple(each.code for each in tensors))


def _is_one_list(items: Sequence[Scalar]) -> bool:
    if len(items) != 1 or isinstance(items[0].written, Starred):
        return False
    return is_list(type_of(items[0].value))


def convert(call: Call, parameter: Parameter, given: Operand, expand: Expand) -> object:
    """The argument as the rule sees it."""
    kind = parameter.kind

    def wrong(wanted: str, help: str = "") -> Problem:
        got = f"a tensor {given}" if isinstance(given, Tensor) else given
        message = f"needs {wanted} as {parameter.name}, got {got}"
        if isinstance(given, Tensors) and kind in ("tensor", "floats", "operand"):
            help = "join the list by cat or stack first: stack([a, *more]).sum(dim=0)"
        return call.problem("bad-argument", message, help or f"give it {wanted}")

    if isinstance(given, Scalar) and given.value is None and parameter.default is None:
        return None
    if kind == "tensors":
        if not isinstance(given, Tensors):
            raise wrong("a list of tensors", f"write {call.name}([a, b], dim=1)")
        return given.items
    if kind == "tensor" or kind in _TENSORS:
        if not isinstance(given, Tensor):
            raise wrong("a tensor")
        if kind in _TENSORS and given.dtype not in _TENSORS[kind][0]:
            _, wanted, help = _TENSORS[kind]
            message = f"needs {wanted} as {parameter.name}, got {given.dtype} {given}"
            raise call.problem("dtype-mismatch", message, help)
        return given
    if kind == "operand" and isinstance(given, Tensor):
        return given
    words = kind.split("|") if "|" in kind else []
    types, takes_list, wanted = _SCALARS["text" if words else kind]
    if not isinstance(given, Scalar):
        raise wrong(wanted)
    value, type_ = given.value, type_of(given.value)
    is_a_list = takes_list and is_list(type_)
    if (item_type(type_) if is_a_list else type_) not in types:
        raise wrong(wanted, "use // to divide integers" if type_ is float else "")
    if (words or kind in _CONSTANT_KINDS) and not is_constant(value):
        raise call.problem(
            "bad-argument",
            f"needs a constant as {parameter.name}, got {show(value)}",
            "write the value itself: it decides the structure of the network",
        )
    if words and value not in words:
        help = suggest(str(value), words, "choices")
        raise call.problem("bad-argument", f"has no {parameter.name} {value!r}", help)
    if kind not in _MAY_READ_TRAINING:
        refuse_training(value)
    if float in types:
        _check_number(call, value)
    if kind == "dims":
        if value == () and not parameter.variadic:
            raise wrong("at least one dimension")
        return value if is_a_list else (value,)
    if kind == "shape":
        if not is_a_list:
            raise wrong(wanted)
        return _items(given, expand)
    return tuple(item.value for item in _items(given, expand)) if is_a_list else value


def note_uses(
    call: Call,
    signature: Sequence[Parameter],
    result: TensorType | Pieces,
    context: Context,
) -> None:
    """Say which numbers must be integers, and which only scale or shift floats."""
    gives = result.dtype if isinstance(result, TensorType) else ""
    for parameter in signature:
        value = call[parameter.name]
        if parameter.kind == "shape" and value is not None:
            context.feeds(tuple(each.value for each in value), int)
        elif (
            parameter.kind in ("int", "ints")
            or parameter.kind in ("operand", "number")
            and gives.startswith("int")
        ):
            context.feeds(value, int)
        elif (
            call.name in _ARITHMETIC
            and isinstance(value, Symbol)
            and call.x.type.is_float
        ):
            context.feeds(value, float)


def refuse_training(value: Value) -> None:
    if TRAINING in symbols_in(value):
        raise Problem(
            "bad-argument",
            f"{show(value)} is a size or a place, so it cannot depend on training",
            "choose between whole results: `a if training else b`",
        )


def _check_number(call: Call, value: Value) -> None:
    if has_batch(value):
        call.mixes(f"uses the size of the batch as a number, in {show(value)}")
    if isinstance(value, int | float) and (
        _LARGEST_FLOAT32 < abs(value) < inf or (type(value) is int and value >= 2**63)
    ):
        message = f"cannot take {show(value)}, which does not fit in a tensor"
        raise call.problem("bad-argument", message, "use a smaller number, or inf")


def _items(given: Scalar, expand: Expand) -> tuple[Scalar, ...]:
    if not given.parts:
        values = given.value if type(given.value) is tuple else expand(given.value)
        return tuple(Scalar(value, value, given.written) for value in values)
    return tuple(
        item
        for part in given.parts
        for item in (
            _items(part, expand) if isinstance(part.written, Starred) else (part,)
        )
    )
