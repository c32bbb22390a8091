"""Padding and upsampling."""

from collections.abc import Iterator
from functools import partial

from fcgen.compiler.catalog.families import Family
from fcgen.compiler.catalog.kind import Kind
from fcgen.compiler.catalog.layers.checks import (
    NUMBERS,
    SPATIAL_AXES,
    need_dtype,
    need_one_of,
    need_spatial,
    per_axis,
    scaled_size,
    wrong_rank,
)
from fcgen.compiler.catalog.layers.windows import need_size
from fcgen.compiler.catalog.options import (
    ANY_LENGTH,
    BOOL,
    FLOAT,
    INT,
    POSITIVE,
    REQUIRED,
    SIZE,
    Accepts,
    Option,
)
from fcgen.compiler.catalog.site import Site
from fcgen.compiler.catalog.tensors import TensorType
from fcgen.compiler.symbolic import Size, invert, maximum, minimum, operate, show


def _padded(site: Site, family: str, axis: str, size: Size, *ends: Size) -> Size:
    cut = -minimum(ends[0], 0) - minimum(ends[1], 0)
    need_size(site, axis, size, cut + 1, "cut less off")
    if family == "reflection_pad":  # It copies from the input, less the edge itself.
        need_size(site, axis, size, maximum(*ends) + 1, "use less padding")
    if family == "circular_pad":
        # It copies from what the cut leaves. Past that, PyTorch may read unset memory.
        cure = "use less padding" if cut == 0 else "use less padding, or cut less off"
        need_size(site, axis, size, maximum(*ends) + cut, cure)
    return size + ends[0] + ends[1]


def _pad(site: Site, family: str, dims: int) -> TensorType:
    given = need_spatial(site, dims, family)
    if family in ("reflection_pad", "replication_pad"):
        need_dtype(site, NUMBERS)
    ends = per_axis(site["padding"], 2 * dims)  # the last axis comes first
    padded = partial(_padded, site, family)
    sizes = map(padded, SPATIAL_AXES[dims], given, ends[-2::-2], ends[::-2])
    below = None if family == "constant_pad" else site.x.below
    return TensorType((*site.x.shape[:2], *sizes), site.x.dtype, below)


_COPYING_MODES = ("nearest", "nearest-exact", "area")
_BLENDING_MODES = {1: ("linear",), 2: ("bilinear", "bicubic"), 3: ("trilinear",)}


def _check_upsample_options(site: Site, option: str, dims: int) -> None:
    mode, blending = site["mode"], _BLENDING_MODES[dims]
    site.require(
        operate("in", mode, _COPYING_MODES + blending),
        "rank-mismatch",
        lambda: f"{site.kind} cannot use `mode: {mode}` on {site.x}",
        f"use one of {', '.join(blending + _COPYING_MODES)}",
    )
    site.require(
        site["align_corners"] is None or operate("not in", mode, _COPYING_MODES),
        "bad-option",
        lambda: f"align_corners has no meaning with `mode: {mode}`",
        f"drop align_corners, or use `mode: {blending[0]}`",
    )
    site.require(
        option != "size" or invert(site["recompute_scale_factor"]),
        "bad-option",
        "recompute_scale_factor has no meaning with a size",
        "drop recompute_scale_factor",
    )
    if type(value := site[option]) is tuple:
        site.require(
            len(value) == dims,
            "rank-mismatch",
            lambda: (
                f"{site.kind} has {option}={show(value)}, but {site.x} has {dims} "
                f"{'axis' if dims == 1 else 'axes'} after the channels"
            ),
            f"give one number for all of them, or a list of {dims}",
        )


def _upsample(site: Site) -> TensorType:
    given = site.x.shape[2:]
    if (dims := len(given)) not in SPATIAL_AXES:
        help = "reshape or unflatten the input, as to (batch, channels, height, width)"
        raise wrong_rank(site, "(batch, channels) and 1 to 3 more axes", help)
    need_dtype(site)
    option = need_one_of(site, "size", "scale_factor")
    _check_upsample_options(site, option, dims)
    sizes = per_axis(site[option], dims)
    if option == "scale_factor":
        sizes = tuple(map(partial(scaled_size, site), SPATIAL_AXES[dims], given, sizes))
    return TensorType((*site.x.shape[:2], *sizes))


def _pads(family: str, doc: str, *options: Option) -> Iterator[Kind]:
    for dims in SPATIAL_AXES:
        padding = Option(
            "padding",
            INT._replace(length=2 * dims),
            REQUIRED,
            "Before and after each axis, the last axis first. Below 0 it cuts.",
            True,
        )
        yield Kind(
            f"{family}{dims}d",
            f"{family.title().replace('_', '')}{dims}d",
            Family.PAD,
            doc,
            partial(_pad, family=family, dims=dims),
            (padding, *options),
            main=None if options else "padding",
            saves_input=family in ("reflection_pad", "replication_pad"),
        )


KINDS = (
    *_pads("zero_pad", "Pads with zeros."),
    *_pads(
        "constant_pad",
        "Pads with one value.",
        Option("value", FLOAT, REQUIRED, "What the padding holds."),
    ),
    *_pads("reflection_pad", "Pads with a mirror image of the input."),
    *_pads("replication_pad", "Pads by repeating the edge."),
    *_pads("circular_pad", "Pads with the input's other end."),
    Kind(
        "upsample",
        "Upsample",
        Family.UPSAMPLE,
        "Resizes the 1 to 3 axes after the channels.",
        _upsample,
        (
            Option(
                "size",
                SIZE._replace(length=ANY_LENGTH, nullable=True),
                None,
                "The output's size.",
            ),
            Option(
                "scale_factor",
                POSITIVE._replace(length=ANY_LENGTH, nullable=True),
                None,
                "Instead: what each size is multiplied by, rounding down.",
            ),
            Option(
                "mode",
                Accepts(words=sum(_BLENDING_MODES.values(), _COPYING_MODES)),
                "nearest",
                "How the new values are found.",
            ),
            Option(
                "align_corners",
                BOOL._replace(nullable=True),
                None,
                "Keep the corner values, in the linear and cubic modes.",
            ),
            Option(
                "recompute_scale_factor",
                BOOL._replace(nullable=True),
                None,
                "Interpolate by the ratio of the rounded sizes.",
            ),
        ),
        output_range="kept",
        saves_input=False,
    ),
)
