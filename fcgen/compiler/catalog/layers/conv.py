"""Convolutions, transposed convolutions, and the cutting and joining of patches."""

from functools import partial

from fcgen.compiler.catalog.families import Family
from fcgen.compiler.catalog.kind import Kind
from fcgen.compiler.catalog.layers.checks import (
    BIAS,
    SPATIAL_AXES,
    inferred,
    need_divisible,
    need_dtype,
    need_spatial,
    per_axis,
    wrong_rank,
)
from fcgen.compiler.catalog.layers.windows import (
    Window,
    dilation_option,
    kernel_option,
    need_size,
    padding_option,
    positions,
    stride_option,
    windows,
)
from fcgen.compiler.catalog.options import COUNT, REQUIRED, SIZE, Accepts, Option
from fcgen.compiler.catalog.site import Site
from fcgen.compiler.catalog.tensors import Shape, TensorType
from fcgen.compiler.symbolic import (
    Condition,
    Size,
    any_of,
    choose,
    equal,
    invert,
    maximum,
    operate,
    product,
    show,
    show_shape,
)
from fcgen.compiler.symbolic.nodes import type_of


def _channels(site: Site) -> tuple[Size, Size, Size]:
    """The channels in and out, and the groups."""
    need_dtype(site)
    given, made = site.infer("in_channels", site.x.shape[1]), site["out_channels"]
    sizes = {"input channels": site.x.shape[1], "output channels": made}
    need_divisible(site, sizes, "groups")
    return given, made, site["groups"]


def _declare(site: Site, weight: Shape, places: Shape) -> None:
    site.weight("weight", weight)
    site.weight("bias", (site["out_channels"],), site["bias"])
    site.multiply_adds = lambda: product((site.x.shape[0], *weight, *places))


def _check_padding_mode(site: Site, window: Window, widest: Size) -> None:
    """These modes copy the padding out of the input, which must be long enough."""
    if (mode := site["padding_mode"]) != "zeros":
        wrapped = choose(operate("==", mode, "circular"), widest, 1)
        least = choose(operate("==", mode, "reflect"), widest + 1, wrapped)
        cure = "use less padding or `padding_mode: zeros`"
        need_size(site, window.axis, window.size, least, cure)


def _convolved(site: Site, window: Window, same: Condition) -> Size:
    """The output's size along one axis. `same` is whether `padding` is that word."""
    if same is False:
        _check_padding_mode(site, window, window.padding)
        return positions(site, window, window.reach - 2 * window.padding)
    site.require(
        any_of((invert(same), equal(window.stride, 1))),
        "bad-option",
        lambda: f"`padding: same` needs a stride of 1, got {show(window.stride)}",
        lambda: f"give the padding as a number: `padding: {show(window.reach // 2)}`",
    )
    _check_padding_mode(site, window, choose(same, window.reach // 2, 0))
    return positions(site, window, choose(same, 1, window.reach))


def _conv(site: Site, dims: int) -> TensorType:
    sizes = need_spatial(site, dims, "conv")
    given, made, groups = _channels(site)
    is_word = type_of(site["padding"]) is str
    same = is_word and operate("==", site["padding"], "same")
    slides = windows(site, sizes, 0 if is_word else None)
    places = tuple(_convolved(site, window, same) for window in slides)
    _declare(site, (made, given // groups, *(w.kernel for w in slides)), places)
    return TensorType((site.x.shape[0], made, *places))


def _spread(site: Site, window: Window, extra: Size) -> Size:
    """The size that a transposed convolution makes along one axis."""
    limit = maximum(window.stride, window.dilation)
    site.require(
        extra == 0 or extra < limit,
        "bad-option",
        lambda: (
            f"output_padding={show(extra)} is not less than stride="
            f"{show(window.stride)} or dilation={show(window.dilation)}"
        ),
        lambda: f"use an output_padding of at most {show(limit - 1)}",
    )
    whole = (window.size - 1) * window.stride + window.reach + extra
    size = whole - 2 * window.padding
    site.require(
        size >= 1,
        "too-small",
        lambda: (
            f"{site.kind} would give {site.x} a {window.axis} of {show(size)}: its "
            f"padding takes {show(window.padding)} from both ends of {show(whole)}"
        ),
        lambda: f"use a padding of at most {show((whole - 1) // 2)}",
    )
    return size


def _conv_transpose(site: Site, dims: int) -> TensorType:
    sizes = need_spatial(site, dims, "conv_transpose")
    given, made, groups = _channels(site)
    slides, extras = windows(site, sizes), per_axis(site["output_padding"], dims)
    spread = tuple(map(partial(_spread, site), slides, extras))
    _declare(site, (given, made // groups, *(w.kernel for w in slides)), sizes)
    return TensorType((site.x.shape[0], made, *spread))


def _unfold(site: Site) -> TensorType:
    slides = windows(site, need_spatial(site, 2))
    need_dtype(site, ("float32", "bool"))
    batch, channels = site.x.shape[:2]
    count = product(positions(site, w, w.reach - 2 * w.padding) for w in slides)
    values = product((channels, *(w.kernel for w in slides)))
    return TensorType((batch, values, count), site.x.dtype)


def _patches_in_output(site: Site, window: Window) -> Size:
    least = window.reach - 2 * window.padding
    site.require(
        window.size >= least,
        "too-small",
        lambda: f"no patch fits in an output {window.axis} of {show(window.size)}",
        lambda: f"make output_size at least {show(least)}, or the kernel smaller",
    )
    return (window.size - least) // window.stride + 1


def _fold(site: Site) -> TensorType:
    if len(site.x.shape) != 3:
        layout = "(batch, channels * kernel area, patches)"
        raise wrong_rank(site, layout, f"reshape the input to {layout}")
    need_dtype(site, ("float32", "bool"))
    batch, values, given = site.x.shape
    sizes = per_axis(site["output_size"], 2)
    slides = windows(site, sizes)
    area = product(window.kernel for window in slides)
    count = product(_patches_in_output(site, window) for window in slides)
    site.require(
        equal(values % area, 0),
        "not-divisible",
        lambda: f"{site.kind} needs axis 1 of {site.x} to hold whole kernels",
        lambda: f"make it a multiple of the kernel's area, {show(area)}",
    )
    site.require(
        equal(given, count),
        "size-mismatch",
        lambda: (
            f"an output of {show_shape(sizes)} has {show(count)} patches, but "
            f"{site.x} has {show(given)}"
        ),
        "use the options of the unfold that cut the patches, and its input's size",
    )
    return TensorType((batch, values // area, *sizes), site.x.dtype)


_CHANNELS = (
    inferred("in_channels", "The size of axis 1."),
    Option("out_channels", SIZE, REQUIRED, "The output's channels.", True),
)
_GROUPS = Option("groups", SIZE, 1, "Convolve this many groups of channels apart.")
_PATCHES = (dilation_option(2), padding_option(2), stride_option(2))
_MODES = Accepts(words=("zeros", "reflect", "replicate", "circular"))
_MODE = Option("padding_mode", _MODES, "zeros", "What the padding holds.")
_ONLY_ZEROS = Option(
    "padding_mode", Accepts(words=("zeros",)), "zeros", "PyTorch has no other here."
)
_convolution = partial(Kind, stem="conv", output_range="unbounded")


def _conv_kind(dims: int) -> Kind:
    sides = COUNT._replace(length=dims, words=("same", "valid"))
    doc = "Added on both sides. `same` keeps the size, at stride 1."
    window = kernel_option(dims), stride_option(dims), Option("padding", sides, 0, doc)
    return _convolution(
        f"conv{dims}d",
        f"Conv{dims}d",
        Family.CONVOLUTION,
        "Slides learnt filters over the axes after the channels.",
        partial(_conv, dims=dims),
        (*_CHANNELS, *window, dilation_option(dims), _GROUPS, BIAS, _MODE),
        spatial_axes=dims,
    )


def _transposed_kind(dims: int) -> Kind:
    sides = COUNT._replace(length=dims)
    window = (
        kernel_option(dims),
        stride_option(dims),
        Option("padding", sides, 0, "Cut from both sides of the output."),
        Option("output_padding", sides, 0, "Added to one side of the output."),
    )
    return _convolution(
        f"conv_transpose{dims}d",
        f"ConvTranspose{dims}d",
        Family.CONVOLUTION,
        "Spreads each value over a learnt window; a stride enlarges the input.",
        partial(_conv_transpose, dims=dims),
        (*_CHANNELS, *window, _GROUPS, BIAS, dilation_option(dims), _ONLY_ZEROS),
        spatial_axes=dims,
    )


KINDS = (
    *map(_conv_kind, SPATIAL_AXES),
    *map(_transposed_kind, SPATIAL_AXES),
    Kind(
        "unfold",
        "Unfold",
        Family.OTHER,
        "Cuts an image into (batch, channels * kernel area, patches).",
        _unfold,
        (kernel_option(2, positional=True), *_PATCHES),
        main="kernel_size",
        saves_input=False,
    ),
    Kind(
        "fold",
        "Fold",
        Family.OTHER,
        "Sums patches, as `unfold` gives them, into an image.",
        _fold,
        (
            Option(
                "output_size", SIZE._replace(length=2), REQUIRED, "The image's size."
            ),
            kernel_option(2),
            *_PATCHES,
        ),
        saves_input=False,
    ),
)
