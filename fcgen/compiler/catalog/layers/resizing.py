"""Padding and upsampling."""

from collections.abc import Iterator
from functools import partial

from fcgen.compiler.catalog.families import Family
from fcgen.compiler.catalog.functions.function import Call
from fcgen.compiler.catalog.functions.resizing import (
    BLENDING_MODES,
    COPYING_MODES,
    padded,
    resized,
)
from fcgen.compiler.catalog.kind import Kind
from fcgen.compiler.catalog.layers.checks import (
    NUMBERS,
    SPATIAL_AXES,
    need_dtype,
    need_one_of,
    need_spatial,
    per_axis,
)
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
from fcgen.compiler.symbolic import invert


def _pad(site: Site, base_name: str, mode: str, dims: int) -> TensorType:
    need_spatial(site, dims, base_name)
    if mode in ("reflect", "replicate"):
        need_dtype(site, NUMBERS)
    return padded(Call.of_layer(site), mode, per_axis(site["padding"], 2 * dims))


def _upsample(site: Site) -> TensorType:
    need_dtype(site)
    option = need_one_of(site, "size", "scale_factor")
    site.require(
        option != "size" or invert(site["recompute_scale_factor"]),
        "bad-option",
        "recompute_scale_factor has no meaning with a size",
        "drop recompute_scale_factor",
    )
    size, factor = site["size"], site["scale_factor"]
    return resized(
        Call.of_layer(site), size, factor, site["mode"], site["align_corners"]
    )


def _pads(base_name: str, mode: str, doc: str, *options: Option) -> Iterator[Kind]:
    for dims in SPATIAL_AXES:
        padding = Option(
            "padding",
            INT._replace(length=2 * dims),
            REQUIRED,
            "Before and after each axis, the last axis first. Below 0 it cuts.",
            True,
        )
        yield Kind(
            f"{base_name}{dims}d",
            f"{base_name.title().replace('_', '')}{dims}d",
            Family.PAD,
            doc,
            partial(_pad, base_name=base_name, mode=mode, dims=dims),
            (padding, *options),
            main=None if options else "padding",
            spatial_axes=dims,
            saves_input=mode in ("reflect", "replicate"),
        )


KINDS = (
    *_pads("zero_pad", "constant", "Pads with zeros."),
    *_pads(
        "constant_pad",
        "constant",
        "Pads with one value.",
        Option("value", FLOAT, REQUIRED, "What the padding holds."),
    ),
    *_pads("reflection_pad", "reflect", "Pads with a mirror image of the input."),
    *_pads("replication_pad", "replicate", "Pads by repeating the edge."),
    *_pads("circular_pad", "circular", "Pads with the input's other end."),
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
                Accepts(words=sum(BLENDING_MODES.values(), COPYING_MODES)),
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
