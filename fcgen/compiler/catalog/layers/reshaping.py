"""Layers that only move values about."""

from functools import partial

from fcgen.compiler.catalog.families import Family
from fcgen.compiler.catalog.functions.function import Call
from fcgen.compiler.catalog.functions.operands import Scalar
from fcgen.compiler.catalog.functions.shaping import flattened, unflattened
from fcgen.compiler.catalog.kind import Kind
from fcgen.compiler.catalog.layers.checks import need_axes, need_divisible, wrong_rank
from fcgen.compiler.catalog.options import (
    ANY_LENGTH,
    AXIS,
    REQUIRED,
    SIZE,
    Accepts,
    Option,
)
from fcgen.compiler.catalog.site import Site
from fcgen.compiler.catalog.tensors import Shape, TensorType
from fcgen.compiler.symbolic import equal, show


def _flatten(site: Site) -> TensorType:
    result = flattened(Call.of_layer(site), site["start_dim"], site["end_dim"])
    if result.shape[0] != site.x.shape[0]:
        site.suspect(
            "samples-mix",
            f"{site.kind} merges the batch of {site.x} with the axes after it",
            "dims count the batch as 0: use start_dim: 1 to flatten each sample",
        )
    return result


def _unflatten(site: Site) -> TensorType:
    sizes = tuple(Scalar(size, size) for size in site["unflattened_size"])
    return unflattened(Call.of_layer(site), site["dim"], sizes)


def _image(site: Site) -> Shape:
    if len(site.x.shape) < 4:
        help = "reshape or unflatten the input to (batch, channels, height, width)"
        raise wrong_rank(site, "(batch, channels, height, width)", help)
    return site.x.shape


def _pixel_shuffle(site: Site) -> TensorType:
    *outer, channels, height, width = _image(site)
    factor = site["upscale_factor"]
    area = factor * factor
    site.require(
        equal(channels % area, 0),
        "not-divisible",
        lambda: (
            f"{site.kind} with upscale_factor={show(factor)} needs a multiple of "
            f"{show(area)} channels, but {site.x} has {show(channels)}"
        ),
        lambda: (
            f"give it {show((channels // area + 1) * area)} channels, or another "
            f"multiple of {show(area)}"
        ),
    )
    shape = (*outer, channels // area, height * factor, width * factor)
    return site.x._replace(shape=shape)


def _pixel_unshuffle(site: Site) -> TensorType:
    *outer, channels, height, width = _image(site)
    factor = site["downscale_factor"]
    sides = {"rows": height, "columns": width}
    need_divisible(site, sides, "downscale_factor", fatal=True)
    shape = (*outer, channels * factor * factor, height // factor, width // factor)
    return site.x._replace(shape=shape)


def _channel_shuffle(site: Site) -> TensorType:
    need_axes(site, 3, "(batch, channels, length, ...)")
    need_divisible(site, {"channels": site.x.shape[1]}, "groups")
    return site.x


_moving = partial(Kind, saves_input=False, output_range="kept")

KINDS = (
    _moving(
        "identity",
        "Identity",
        Family.IDENTITY,
        "Passes its input on.",
        lambda site: site.x,
        keeps_shape=True,
        takes_unbatched=True,
        may_alias=True,
    ),
    _moving(
        "flatten",
        "Flatten",
        Family.RESHAPE,
        "Merges a range of axes into one.",
        _flatten,
        (
            Option("start_dim", AXIS, 1, "The first axis to merge."),
            Option("end_dim", AXIS, -1, "The last axis to merge."),
        ),
        main="start_dim",
        may_alias=True,
    ),
    _moving(
        "unflatten",
        "Unflatten",
        Family.VIEW,
        "Splits one axis into several.",
        _unflatten,
        (
            Option("dim", AXIS, REQUIRED, "The axis to split.", True),
            Option(
                "unflattened_size",
                Accepts(int, minimum=-1, length=ANY_LENGTH, list_only=True),
                REQUIRED,
                "The new sizes. One may be -1, for the rest.",
                True,
            ),
        ),
        may_alias=True,
    ),
    _moving(
        "pixel_shuffle",
        "PixelShuffle",
        Family.SHUFFLE,
        "Trades an image's channels for height and width.",
        _pixel_shuffle,
        (Option("upscale_factor", SIZE, REQUIRED, "How much each side grows.", True),),
        main="upscale_factor",
    ),
    _moving(
        "pixel_unshuffle",
        "PixelUnshuffle",
        Family.SHUFFLE,
        "Trades an image's height and width for channels.",
        _pixel_unshuffle,
        (
            Option(
                "downscale_factor", SIZE, REQUIRED, "How much each side shrinks.", True
            ),
        ),
        main="downscale_factor",
    ),
    _moving(
        "channel_shuffle",
        "ChannelShuffle",
        Family.SHUFFLE,
        "Interleaves groups of channels.",
        _channel_shuffle,
        (Option("groups", SIZE, REQUIRED, "The number of groups.", True),),
        main="groups",
        keeps_shape=True,
    ),
)
