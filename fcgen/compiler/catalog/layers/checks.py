"""What the rules of several families check and read in the same way."""

from collections.abc import Iterable
from math import gcd, isqrt, log
from typing import TypeVar

from fcgen.compiler.catalog.functions.sizes import has_batch
from fcgen.compiler.catalog.options import BOOL, INFERRED, SIZE, Option
from fcgen.compiler.catalog.site import Site, Text
from fcgen.compiler.catalog.tensors import Shape, TensorType
from fcgen.compiler.diagnostics import ErrorCode, Problem
from fcgen.compiler.symbolic import (
    BATCH,
    Condition,
    Size,
    all_of,
    equal,
    show,
    show_shape,
)
from fcgen.compiler.symbolic.algebra import truth
from fcgen.compiler.symbolic.evaluation import substitute
from fcgen.compiler.symbolic.polynomials import factorize

FLOATS = ("float32",)
NUMBERS = ("float32", "int64", "int32")

SPATIAL_AXES = {1: ("length",), 2: ("height", "width"), 3: ("depth", "height", "width")}

BATCH_FIRST = (("batch_first", True),)
INPLACE = Option("inplace", BOOL, False, "Overwrite the input, to save memory.")
BIAS = Option("bias", BOOL, True, "Learn an additive bias.")

_Item = TypeVar("_Item")


def inferred(name: str, doc: str) -> Option:
    """A size that the input decides."""
    return Option(name, SIZE, INFERRED, doc, positional=True)


def wrong_rank(site: Site, layout: str, help: str, at: int = 0) -> Problem:
    message = f"{site.kind} needs {layout}, got {site.inputs[at]}"
    return Problem("rank-mismatch", message, help)


def spatial_layout(dims: int) -> str:
    return f"(batch, channels, {', '.join(SPATIAL_AXES[dims])})"


def need_spatial(site: Site, dims: int, base_name: str = "") -> Shape:
    """The sizes after the channels. `base_name` is the kind's name without its `2d`."""
    shape = site.x.shape
    given = len(shape) - 2
    if given == dims:
        return shape[2:]
    layout = spatial_layout(dims)
    help = f"reshape or unflatten the input to {layout}"
    if given == dims - 1:
        help = "add the channel axis with `expr: prev.unsqueeze(1)`"
    if base_name and given in SPATIAL_AXES:
        help = f"use {base_name}{given}d, or {help}"
    if given == dims + 1 and shape[1] == 1:
        help = (
            f"an input's shape and a reshape leave out the batch: drop the 1; or {help}"
        )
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


def for_every_batch(condition: Condition) -> Condition:
    """An equality or divisibility of sizes, as a condition that is free of the batch.

    Sizes are multiples of the batch, so what holds for 2 and for 3 holds for all.
    """
    if has_batch(condition):
        return all_of(truth(substitute(condition, {BATCH: n})) for n in (2, 3))
    return condition


def per_axis(value: _Item | tuple[_Item, ...], count: int) -> tuple[_Item, ...]:
    """An option that is one value for all axes or a list, as one value an axis."""
    return value if isinstance(value, tuple) else (value,) * count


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
        choices = ", ".join(map(str, sorted(nearest)))
        return f"set {option} to {'one of ' * (common > 1)}{choices}"

    return help


def need_one_of(site: Site, first: str, second: str) -> str:
    """Which of two options is given, where exactly one must be."""
    given = [option for option in (first, second) if site[option] is not None]
    if not given:
        message = f"{site.kind} needs {first} or {second}"
        raise Problem("missing-key", message, "add one of the two")
    if len(given) == 2:
        stated = " and ".join(f"{option}={show(site[option])}" for option in given)
        raise Problem("bad-option", f"{site.kind} has {stated}", "drop one of the two")
    return given[0]


def need_sequences(site: Site) -> None:
    """Require that each input is a float sequence, and that they share their batch."""
    for at, given in enumerate(site.inputs):
        if len(given.shape) != 3:
            help = "flatten or reshape the input to (batch, steps, features)"
            if len(given.shape) == 2:
                help = (
                    "give each step one feature with `expr: prev.unsqueeze(-1)`"
                    if given.is_float
                    else "look the indices up with an embedding first"
                )
            raise wrong_rank(site, "(batch, steps, features)", help, at)
    need_dtype(site)
    if len(site.inputs) == 2:
        batches = equal(site.x.shape[0], site.inputs[1].shape[0])
        require_of_pair(site, batches, "of one batch size")


def need_companion(
    site: Site, option: str, shape: Shape, dtypes: tuple[str, ...], what: str = ""
) -> None:
    """Check the result that an option names, such as a mask, if it names one."""
    given: TensorType | None = site[option]
    if given is None:
        return
    fits, what = len(given.shape) == len(shape), what or option
    site.require(
        fits and all_of(map(for_every_batch, map(equal, given.shape, shape))),
        "size-mismatch" if fits else "rank-mismatch",
        lambda: f"{site.kind} needs {what} of {show_shape(shape)}, got {given}",
        lambda: (
            f"name an input of `shape: [{', '.join(map(show, shape[1:]))}]`, or an "
            "expr of that shape"
        ),
        fatal=False,
    )
    help = f"give that input `dtype: {dtypes[0]}`"
    if dtypes[0] == "bool":
        help += ", or compare it in an expr, as in `tokens == 0`"
    site.require(
        given.dtype in dtypes,
        "dtype-mismatch",
        f"{site.kind} needs {what} of {' or '.join(dtypes)}, got {given.dtype}",
        help,
        fatal=False,
    )


def require_of_pair(
    site: Site, condition: Condition, wanted: str, code: ErrorCode = "size-mismatch"
) -> None:
    """Require something of a layer's two inputs together."""

    def message() -> str:
        sources = [f" from {label}" for label in site.labels] or ["", ""]
        first, second = (f"{x}{sources[i]}" for i, x in enumerate(site.inputs))
        return f"{site.kind} needs two inputs {wanted}, got {first} and {second}"

    help = "make them agree first, for example with a linear or a reshape"
    site.require(for_every_batch(condition), code, message, help)
