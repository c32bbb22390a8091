"""What the rules of several families check and read in the same way."""

from collections.abc import Iterable
from math import gcd, isqrt, log
from typing import Any

from fcgen.catalog.options import BOOL, INFERRED, SIZE, Option
from fcgen.catalog.site import Site, Text
from fcgen.catalog.tensors import DTYPES, Shape, TensorType
from fcgen.diagnostics import Problem
from fcgen.symbolic import BATCH, Condition, Expr, Size, equal, show
from fcgen.symbolic.functions import index
from fcgen.symbolic.polynomials import factorize
from fcgen.symbolic.types import Row, is_list

FLOATS = ("float32",)
NUMBERS = ("float32", "int64", "int32")
ANY_DTYPE = DTYPES

SPATIAL_AXES = {1: ("length",), 2: ("height", "width"), 3: ("depth", "height", "width")}

INPLACE = Option("inplace", BOOL, False, "Overwrite the input, to save memory.")
BIAS = Option("bias", BOOL, True, "Learn an additive bias.")


def inferred(name: str, doc: str) -> Option:
    """A size that the input decides."""
    return Option(name, SIZE, INFERRED, doc, positional=True)


def wrong_rank(site: Site, layout: str, help: str, at: int = 0) -> Problem:
    message = f"{site.kind} needs {layout}, got {site.inputs[at]}"
    return Problem("rank-mismatch", message, help)


def spatial_layout(dims: int) -> str:
    return f"(batch, channels, {', '.join(SPATIAL_AXES[dims])})"


def need_spatial(site: Site, dims: int, family: str = "") -> Shape:
    """The sizes after the channels. `family` is the kind's name without its `2d`."""
    shape = site.x.shape
    given = len(shape) - 2
    if given == dims:
        return shape[2:]
    layout = spatial_layout(dims)
    help = f"reshape or unflatten the input to {layout}"
    if given == dims - 1:
        help = "add the channel axis with `expr: prev.unsqueeze(1)`"
    if family and given in SPATIAL_AXES:
        help = f"use {family}{given}d, or {help}"
    raise wrong_rank(site, layout, help)


def need_axes(site: Site, rank: int, layout: str) -> None:
    """Require at least this many axes, the batch included."""
    if len(site.x.shape) < rank:
        raise wrong_rank(site, layout, "add an axis with `expr: prev.unsqueeze(1)`")


def need_dtype(site: Site, dtypes: tuple[str, ...] = FLOATS) -> None:
    for given in site.inputs:
        if given.dtype not in dtypes:
            help = "give the input `dtype: float32`"
            if given.dtype != "bool":
                help += ", or look its indices up with an embedding first"
            raise Problem(
                "dtype-mismatch",
                f"{site.kind} needs {' or '.join(dtypes)}, got {given.dtype} {given}",
                help,
            )


def axis_of(site: Site, option: str, shape: Shape) -> int:
    """The axis that the option names, counted from the front."""
    dim: int = site[option]
    if not -len(shape) <= dim < len(shape):
        raise Problem(
            "rank-mismatch",
            f"{site.kind} has {option}={dim}, but its input {TensorType(shape)} has no "
            "such axis",
            f"set {option} to an axis from {-len(shape)} to {len(shape) - 1}; the batch is 0",
        )
    return dim % len(shape)


def suspect_batch_axis(site: Site, axis: int) -> None:
    if axis == 0:
        site.suspect(
            "samples-mix",
            f"{site.kind} works along the batch of {site.x}, so each sample's result "
            "depends on the others",
            "dims count the batch as 0: use 1 for a sample's first axis, or -1 for "
            "its last",
        )


def for_every_batch(condition: Condition) -> Condition:
    """The condition, or false if it holds only for some sizes of the batch."""
    varies = isinstance(condition, Expr) and BATCH in condition.symbols
    return False if varies else condition


def is_list_value(value: Any) -> bool:
    return type(value) is tuple or (type(value) is Expr and is_list(value.type))


def per_axis(value: Any, count: int) -> tuple[Any, ...]:
    """An option that is one value for all axes or a list, as one value an axis."""
    if type(value) is tuple:
        return value
    if is_list_value(value):
        return tuple(index(value, i) for i in range(count))
    return (value,) * count


def sizes_of(site: Site, option: str) -> Shape:
    """An option that is a size or a list of sizes, whose length decides a rank."""
    value = site[option]
    if type(value) is not Expr or not is_list(value.type):
        return per_axis(value, 1)
    if isinstance(value.type, Row):
        return per_axis(value, len(value.type.items))
    name = show(value)
    raise Problem(
        "bad-option",
        f"the length of {option} decides a rank, so it cannot be the list {name}, "
        "whose length may change",
        f'list its items: `{option}: ["{name}[0]", "{name}[1]"]`',
    )


def need_divisible(
    site: Site, sizes: dict[str, Size], option: str, fatal: bool = False
) -> None:
    """Require that the option divides each of the sizes, which are given by name."""
    divisor = site[option]
    for what, size in sizes.items():
        if (divides := equal(size % divisor, 0)) is not True:
            message = f"{site.kind} cannot split {show(size)} {what} evenly"
            site.require(
                divides,
                "not-divisible",
                f"{message} with {option}={show(divisor)}",
                _divisors_help(option, divisor, sizes.values()),
                fatal=fatal,
            )
            if divides is False:
                return


def _divisors_help(option: str, stated: Size, sizes: Iterable[Size]) -> Text:
    def help() -> str:
        common = gcd(*(factorize(size)[0] for size in sizes))
        # The cap keeps the search quick on absurd sizes; what it lists still works.
        small = [n for n in range(1, min(isqrt(common), 4096) + 1) if not common % n]
        divisors = {*small, *(common // n for n in small)}
        near = stated if isinstance(stated, int) else 1
        nearest = sorted(divisors, key=lambda n: abs(log(n / near)))[:12]
        return f"set {option} to one of {', '.join(map(str, sorted(nearest)))}"

    return help
