"""Shapes and formulas, written short enough for a table cell or a box."""

from collections import Counter
from itertools import zip_longest

from fcgen.compiler.catalog.tensors import TensorType
from fcgen.compiler.resolve.network import Node, Result
from fcgen.compiler.symbolic import BATCH, Expr, Size, Value, show
from fcgen.compiler.symbolic.nodes import (
    Binary,
    FunctionCall,
    Keyword,
    Name,
    Symbol,
    rewrite,
    rewrite_inside,
)

_PLUMBING = (Name("$device"), Name("$dtype"))
_PREFIXES = ("torch.", "F.", "math.", "self.")


def size_text(size: Size) -> str:
    """`⌈height/2⌉` for `(height + 1) // 2`, and `⌊height/2⌋` for `height // 2`."""
    return str(size) if isinstance(size, int) else show(rewrite(size, _rounded))


def _rounded(part: Expr) -> Value:
    match part:
        case Binary("//", Expr() as dividend, int(divisor)) if divisor > 0:
            if isinstance(dividend, Symbol):
                return Name(f"⌊{dividend.id}/{divisor}⌋")
            if isinstance(whole := dividend - (divisor - 1), Symbol):
                return Name(f"⌈{whole.id}/{divisor}⌉")
    return rewrite_inside(part, _rounded)


def is_sampled(type_: TensorType) -> bool:
    """Whether the batch comes first and nowhere else, so that it can go unsaid."""
    return type_.batch_axes == [0] and type_.shape[0] is BATCH


def shape_text(*types: TensorType) -> str:
    """One sample's shape, `[3, 32, 32]`; or else the whole one, `(seq, batch, 64)`.

    Several types are those of a repeat's passes: `[256 | 64]`.
    """
    first = types[0]
    axes = zip(*(each.shape for each in dict.fromkeys(types)), strict=True)
    sizes = [either([size_text(size) for size in axis]) for axis in axes]
    if is_sampled(first):
        text = f"[{', '.join(sizes[1:])}]"
    else:
        text = f"({sizes[0]},)" if len(sizes) == 1 else f"({', '.join(sizes)})"
    return text if first.is_float else f"{text} {first.dtype}"


def either(texts: list[str]) -> str:
    """The different values that one thing takes from pass to pass."""
    values = list(dict.fromkeys(texts))
    return " | ".join(values if len(values) <= 4 else [*values[:2], "…", values[-1]])


def _seen_from(path: str, result: Result) -> str:
    """The first part of its label that the path does not share; of a parameter, the rest."""
    parts = result.label.split(".")
    pairs = enumerate(zip_longest(parts, path.split(".")))
    first = next((at for at, (own, other) in pairs if own != other), len(parts))
    return ".".join(parts[first : None if result.stored else first + 1]) or result.label


def formula_text(formula: Node) -> str:
    """Its code as a spec would write it, with `x` for a lone input that has no name."""
    labels = [each.label for each in formula.inputs]
    names = [_seen_from(formula.path, each) for each in formula.inputs]
    uses = Counter(names)
    names = [
        own if uses[own] == 1 and not own.isdigit() else label
        for own, label in zip(names, labels, strict=True)
    ]
    if len(names) == 1 and formula.inputs[0].origin == "node":
        names = ["x"]

    def plain(id: str) -> str:
        return id.partition(".")[2] if id.startswith(_PREFIXES) else id

    def replace(part: Expr) -> Value:
        match part:
            case Name(id) if id.startswith("$") and id[1:].isdigit():
                return Name(names[int(id[1:])])
            case Name(id):
                return Name(plain(id))
            case FunctionCall(function, arguments):
                kept = tuple(each for each in arguments if not _is_plumbing(each))
                callee = plain(function) if isinstance(function, str) else function
                return rewrite_inside(FunctionCall(callee, kept), replace)
        return rewrite_inside(part, replace)

    return show(rewrite(formula.formula, replace))


def _is_plumbing(argument: Value) -> bool:
    """Whether it is a device or a dtype that generated code adds."""
    return isinstance(argument, Keyword) and argument.value in _PLUMBING
