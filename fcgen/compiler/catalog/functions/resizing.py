"""Padding and interpolation."""

from collections.abc import Sequence
from functools import reduce
from typing import TypeVar

from fcgen.compiler.catalog.families import Family
from fcgen.compiler.catalog.functions.broadcasting import check_fits
from fcgen.compiler.catalog.functions.function import Call, functional
from fcgen.compiler.catalog.tensors import Shape, TensorType
from fcgen.compiler.symbolic import Expr, Size, Value, all_of, operate, show
from fcgen.compiler.symbolic.algebra import compare
from fcgen.compiler.symbolic.functions import whole
from fcgen.compiler.symbolic.nodes import ListDisplay

# The modes of interpolation. Those that blend values need a certain number of axes.
COPYING_MODES = ("nearest", "nearest-exact", "area")
BLENDING_MODES = {1: ("linear",), 2: ("bilinear", "bicubic"), 3: ("trilinear",)}
_LARGEST_EXACT_DENOMINATOR = 1024
_Item = TypeVar("_Item")


def _check_pad_mode(call: Call, count: int) -> None:
    mode, x = call["mode"], call.x
    if mode == "constant":
        check_fits(call, call["value"], x.dtype)
    elif call["value"] not in (None, 0):
        message = f"has no use for a value in {mode} mode"
        raise call.problem("bad-argument", message, "drop value, or drop mode")
    elif not x.type.is_float:
        message = f"needs floats in {mode} mode, got {x.dtype} {x}"
        raise call.problem("dtype-mismatch", message, "convert it with .float()")
    elif not (1 <= count <= 3 and 1 <= x.rank - count <= 2):
        raise call.problem(
            "rank-mismatch",
            f"cannot pad {count} dimensions of {x} in {mode} mode",
            "pad one to three dimensions, and leave one or two before them",
        )


def _least_sizes(mode: str, before: Size, after: Size) -> list[Size]:
    """What a size must reach to be padded so. An amount below 0 cuts."""
    if mode == "constant":
        return [-before, -after, 1 - before - after]
    # The other modes copy from the input, so the cuts must leave some of it.
    least = [1 - before, 1 - after, 1 - before - after]
    if mode == "reflect":  # The edge itself is not copied.
        least += [before + 1, after + 1]
    if mode == "circular":  # Past what the cuts leave, PyTorch may read unset memory.
        least += [before, after, before - after, after - before]
    return least


def _padded_size(call: Call, mode: str, axis: int, before: Size, after: Size) -> Size:
    size, least = call.x.shape[axis], _least_sizes(mode, before, after)
    if (before, after) != (0, 0):
        call.works_along(size, before, after)
    cuts = any(type(amount) is int and amount < 0 for amount in (before, after))
    call.require(
        all_of(call.sizes.at_least(size, each) for each in least),
        lambda: (
            f"needs a size of at least {show(reduce(call.sizes.greater, least))} in "
            f"dimension {axis} of {call.x}, to pad it by {show((before, after))}"
        ),
        "use less padding, or cut less off" if cuts else "use less padding",
        code="empty-result",
    )
    return size + before + after


def padded(call: Call, mode: str, amounts: Sequence[Size]) -> TensorType:
    """The rule of the pad function and layers. The last axis's two amounts come first."""
    shape = list(call.x.shape)
    for pair in range(len(amounts) // 2):
        axis = len(shape) - 1 - pair
        shape[axis] = _padded_size(call, mode, axis, *amounts[2 * pair : 2 * pair + 2])
    below = None if mode == "constant" else call.x.type.below
    return TensorType(tuple(shape), call.x.dtype, below)


def _pad(call: Call) -> TensorType:
    amounts = [each.value for each in call["pad"]]
    if len(amounts) % 2 or not 0 < len(amounts) <= 2 * call.x.rank:
        raise call.problem(
            "bad-argument",
            f"got {len(amounts)} amounts for {call.x}",
            "give two for each dimension, from the last one back: "
            "[left, right, top, bottom]",
        )
    _check_pad_mode(call, len(amounts) // 2)
    if isinstance(code := call.codes["pad"], tuple):
        call.codes["pad"] = ListDisplay(code)
    return padded(call, call["mode"], amounts)


def scaled(size: Size, factor: float | Expr) -> Size:
    """The size times a factor, rounded down as PyTorch does."""
    if isinstance(factor, Expr):
        if factor.type is int:
            return size * factor
    elif float(factor * _LARGEST_EXACT_DENOMINATOR).is_integer():
        # Such a factor is exact in binary, so the size can stay in integer arithmetic.
        top, bottom = factor.as_integer_ratio()
        return size * top // bottom
    return whole("int", operate("*", size, factor))


def _check_interpolation_mode(call: Call, mode: Value, align_corners: Value) -> None:
    blending = BLENDING_MODES[call.x.rank - 2]
    call.require(
        compare("in", mode, COPYING_MODES + blending),
        lambda: f"cannot resize {call.x} in {mode} mode",
        f"use one of {', '.join(blending + COPYING_MODES)}",
        code="rank-mismatch",
    )
    call.require(
        align_corners is None or compare("not in", mode, COPYING_MODES),
        lambda: f"has no use for align_corners in {mode} mode",
        f"drop align_corners, or use the mode {blending[0]}",
        code="bad-argument",
    )


def resized(
    call: Call,
    size: Size | tuple[Size, ...] | None,
    scale_factor: float | Expr | tuple[float | Expr, ...] | None,
    mode: Value,
    align_corners: Value,
) -> TensorType:
    """The rule of interpolate and of the upsample layer."""
    before = call.x.shape[2:]
    if len(before) not in BLENDING_MODES:
        raise call.problem(
            "rank-mismatch",
            f"needs (batch, channels) and 1 to 3 more dimensions, got {call.x}",
            "reshape or unflatten the input, as to (batch, channels, height, width)",
        )
    _check_interpolation_mode(call, mode, align_corners)
    if size is not None and scale_factor is None:
        after: Shape = _one_an_axis(call, size)
    elif scale_factor is not None and size is None:
        factors: tuple[float | Expr, ...] = _one_an_axis(call, scale_factor)
        after = tuple(map(scaled, before, factors))
    else:
        message = "needs either size or scale_factor"
        raise call.problem("bad-argument", message, "give exactly one of them")
    call.works_along(*before, *after)
    for each in after:
        call.need_items(each)
    return TensorType((*call.x.shape[:2], *after))


def _one_an_axis(call: Call, given: _Item | tuple[_Item, ...]) -> tuple[_Item, ...]:
    count = call.x.rank - 2
    values = given if isinstance(given, tuple) else (given,) * count
    if len(values) != count:
        message = f"got {len(values)} values for {call.x}"
        raise call.problem("rank-mismatch", message, f"give one, or a list of {count}")
    return values


def _interpolate(call: Call) -> TensorType:
    return resized(
        call, call["size"], call["scale_factor"], call["mode"], call["align_corners"]
    )


FUNCTIONS = (
    functional(
        "pad",
        "input, pad:shape, mode:constant|reflect|replicate|circular='constant', "
        "value:number=None",
        _pad,
        saves="input/mode",
        family=Family.PAD,
    ),
    functional(
        "interpolate",
        "input:floats, size:ints=None, scale_factor:numbers=None, "
        "mode:nearest|linear|bilinear|bicubic|trilinear|area|nearest-exact='nearest', "
        "align_corners:flag=None",
        _interpolate,
        saves="input/mode",
        family=Family.UPSAMPLE,
        output_range="kept",
    ),
)
