"""Padding and interpolation."""

from typing import Any

from fcgen.compiler.catalog.families import Family
from fcgen.compiler.catalog.functions.broadcasting import check_fits
from fcgen.compiler.catalog.functions.function import Call, Function
from fcgen.compiler.catalog.tensors import TensorType
from fcgen.compiler.symbolic import Size, all_of, operate, show
from fcgen.compiler.symbolic.functions import apply
from fcgen.compiler.symbolic.nodes import node, type_of

_SPATIAL = {"linear": 1, "bilinear": 2, "bicubic": 2, "trilinear": 3}
_LARGEST_EXACT_DENOMINATOR = 1024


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


def _padded(call: Call, size: Size, *ends: Size) -> Size:
    mode, sizes = call["mode"], call.sizes
    if ends != (0, 0):
        call.works_along(size, *ends)
    least = -size if mode == "constant" else 0
    most = {"reflect": size - 1, "circular": size}.get(mode)
    limits = [sizes.at_least(end, least) for end in ends]
    limits += [sizes.at_least(most, end) for end in ends if most is not None]
    call.require(
        all_of(limits),
        lambda: f"cannot add {show(ends)} to a size of {show(size)} in {mode} mode",
        f"pad each side by {show(least)} "
        + ("or more" if most is None else f"to {show(most)}"),
    )
    call.need_items(padded := size + sum(ends))
    return padded


def _pad(call: Call) -> TensorType:
    ends, shape = [each.value for each in call["pad"]], list(call.x.shape)
    if len(ends) % 2 or not 0 < len(ends) <= 2 * len(shape):
        raise call.problem(
            "bad-argument",
            f"got {len(ends)} amounts for {call.x}",
            "give two for each dimension, from the last one back: "
            "[left, right, top, bottom]",
        )
    _check_pad_mode(call, len(ends) // 2)
    for i in range(len(ends) // 2):
        shape[-1 - i] = _padded(call, shape[-1 - i], *ends[2 * i : 2 * i + 2])
    if type(call.codes["pad"]) is tuple:
        call.codes["pad"] = node("list", *call.codes["pad"])
    return TensorType(tuple(shape), call.x.dtype)


def _scaled(size: Size, factor: Any) -> Size:
    scaled: Size
    if type_of(factor) is int:
        scaled = size * factor
    elif (
        isinstance(factor, float) and (factor * _LARGEST_EXACT_DENOMINATOR).is_integer()
    ):
        top, bottom = factor.as_integer_ratio()
        scaled = size * top // bottom
    else:
        scaled = apply("int", operate("*", size, factor))
    return scaled


def _interpolate(call: Call) -> TensorType:
    x, mode = call.x, call["mode"]
    count = x.rank - 2
    if count not in ([_SPATIAL[mode]] if mode in _SPATIAL else [1, 2, 3]):
        raise call.problem(
            "rank-mismatch",
            f"cannot resize {x} in {mode} mode",
            "after the batch and the channels, linear takes one dimension, bilinear "
            "and bicubic two, trilinear three, and the other modes one to three",
        )
    if (call["size"] is None) == (call["scale_factor"] is None):
        message = "needs either size or scale_factor"
        raise call.problem("bad-argument", message, "give exactly one of them")
    if call["align_corners"] is not None and mode not in _SPATIAL:
        message = f"has no use for align_corners in {mode} mode"
        raise call.problem("bad-argument", message, 'drop it, or add mode="bilinear"')
    given = call["scale_factor"] if call["size"] is None else call["size"]
    sizes = given if type(given) is tuple else (given,) * count
    if len(sizes) != count:
        message = f"got {len(sizes)} values for {x}"
        raise call.problem("bad-argument", message, f"give one, or a list of {count}")
    if call["size"] is None:
        sizes = tuple(map(_scaled, x.shape[2:], sizes))
    call.works_along(*x.shape[2:], *sizes)
    for size in sizes:
        call.need_items(size)
    return TensorType((*x.shape[:2], *sizes))


FUNCTIONS = (
    Function(
        "pad",
        "input, pad:shape, mode:constant|reflect|replicate|circular='constant', "
        "value:number=None",
        _pad,
        "F",
        method=False,
        saves="input/mode",
        family=Family.PAD,
    ),
    Function(
        "interpolate",
        "input:floats, size:ints=None, scale_factor:numbers=None, "
        "mode:nearest|linear|bilinear|bicubic|trilinear|area|nearest-exact='nearest', "
        "align_corners:flag=None",
        _interpolate,
        "F",
        method=False,
        saves="input/mode",
        family=Family.UPSAMPLE,
        output_range="kept",
    ),
)
