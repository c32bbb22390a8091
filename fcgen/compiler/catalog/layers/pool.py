"""Pools: with a fixed window, or with one that follows from the output's size."""

from collections.abc import Callable, Iterator
from functools import partial

from fcgen.compiler.catalog.families import Family, Range
from fcgen.compiler.catalog.functions.function import Call
from fcgen.compiler.catalog.functions.resizing import scaled
from fcgen.compiler.catalog.kind import Kind
from fcgen.compiler.catalog.layers.checks import (
    SPATIAL_AXES,
    need_dtype,
    need_one_of,
    need_spatial,
    per_axis,
)
from fcgen.compiler.catalog.layers.windows import (
    Window,
    dilation_option,
    kernel_option,
    need_size,
    padding_option,
    positions,
    windows,
)
from fcgen.compiler.catalog.options import (
    BOOL,
    POSITIVE,
    REQUIRED,
    SIZE,
    Accepts,
    Option,
)
from fcgen.compiler.catalog.site import Site
from fcgen.compiler.catalog.tensors import TensorType
from fcgen.compiler.symbolic import Size, choose, maximum, show


def _pooled(site: Site, window: Window, whole_kernel: bool) -> Size:
    axis, size, kernel, stride, padding, dilation = window
    site.require(
        padding == 0 or padding <= kernel // 2,
        "bad-option",
        lambda: f"padding={show(padding)} is over half of kernel_size={show(kernel)}",
        lambda: f"use a padding of at most {show(kernel // 2)}",
    )
    if whole_kernel:
        need_size(site, axis, size, kernel, "use a smaller kernel_size")
    least = window.reach - 2 * padding
    if site["ceil_mode"] is not False:
        # The last window may hang over the end, but must start inside the input.
        overhanging = maximum(least - stride + 1, 1 - padding)
        least = choose(site["ceil_mode"], overhanging, least)
    pooled = positions(site, window, least)
    # A window that steps over the whole input gives -inf, and an index outside it.
    need_size(site, axis, size, -padding % dilation + 1, "use a smaller dilation")
    return pooled


def _sliding(site: Site, name: str, dims: int) -> TensorType:
    slides = windows(site, need_spatial(site, dims, name))
    need_dtype(site)
    whole_kernel = name != "max_pool" and dims == 3  # only avg_pool3d insists
    sizes = (_pooled(site, window, whole_kernel) for window in slides)
    return TensorType((*site.x.shape[:2], *sizes))


def _adaptive(site: Site, name: str, dims: int) -> TensorType:
    given = need_spatial(site, dims, name)
    need_dtype(site)
    pairs = zip(given, per_axis(site["output_size"], dims), strict=True)
    sizes = (size if wanted is None else wanted for size, wanted in pairs)
    return TensorType((*site.x.shape[:2], *sizes))


def _fractional(site: Site, name: str, dims: int) -> TensorType:
    given = need_spatial(site, dims, name if len(site.x.shape) > 3 else "max_pool")
    need_dtype(site)
    option = need_one_of(site, "output_size", "output_ratio")
    sizes = per_axis(site[option], dims)
    if option == "output_ratio":
        sizes = tuple(map(scaled, given, sizes))
        for size in sizes:
            Call.of_layer(site).need_items(size)
    kernels = per_axis(site["kernel_size"], dims)
    cure = f"use a smaller {option} or kernel_size"
    for axis, size, made, kernel in zip(
        SPATIAL_AXES[dims], given, sizes, kernels, strict=True
    ):
        spare = 1 if dims == 3 else 0  # PyTorch's 3d check is stricter by one
        need_size(site, axis, size, made + kernel - 1 + spare, cure)
    return TensorType((*site.x.shape[:2], *sizes))


def _pools(
    name: str,
    torch_name: str,
    family: Family,
    doc: str,
    rule: Callable[..., TensorType],
    options: Callable[[int], tuple[Option, ...]],
    main: str | None = None,
    ranks: tuple[int, ...] = (1, 2, 3),
    output_range: Range = "kept",
) -> Iterator[Kind]:
    for dims in ranks:
        yield Kind(
            f"{name}{dims}d",
            f"{torch_name}{dims}d",
            family,
            doc,
            partial(rule, name=name, dims=dims),
            options(dims),
            main=main,
            stem="pool",
            spatial_axes=dims,
            output_range=output_range,
            nonlinear=family is not Family.AVERAGE_POOL,
            random_in_eval=rule is _fractional,
        )


_CEIL_MODE = Option("ceil_mode", BOOL, False, "Keep a last window that does not fit.")
_DIVISOR = Option(
    "divisor_override",
    SIZE._replace(nullable=True),
    None,
    "Divide each sum by this, not by the window's size.",
)


def _stride(dims: int) -> Option:
    accepts = SIZE._replace(length=dims, nullable=True)
    return Option("stride", accepts, None, "The window's step; by default its size.")


def _max_options(dims: int) -> tuple[Option, ...]:
    window = kernel_option(dims, positional=True), _stride(dims), padding_option(dims)
    return (*window, dilation_option(dims), _CEIL_MODE)


def _avg_options(dims: int) -> tuple[Option, ...]:
    window = kernel_option(dims, positional=True), _stride(dims), padding_option(dims)
    counts = Option("count_include_pad", BOOL, True, "Average over the padding too.")
    options = (*window, _CEIL_MODE, counts)
    return options if dims == 1 else (*options, _DIVISOR)


def _lp_options(dims: int) -> tuple[Option, ...]:
    norm = Option("norm_type", POSITIVE, REQUIRED, "The p of the norm.")
    kernel = kernel_option(dims if dims > 1 else 0)  # LPPool1d fails on a tuple
    return norm, kernel, _stride(dims), _CEIL_MODE


def _adaptive_options(dims: int) -> tuple[Option, ...]:
    accepts = SIZE._replace(length=dims, nullable_items=dims > 1)
    doc = "The output's size. In 2d and 3d, a `null` item keeps the input's."
    return (Option("output_size", accepts, REQUIRED, doc, True),)


def _fractional_options(dims: int) -> tuple[Option, ...]:
    size = SIZE._replace(length=dims, nullable=True)
    ratio = Accepts(float, above=0, below=1, length=dims, nullable=True)
    return (
        kernel_option(dims, positional=True),
        Option("output_size", size, None, "The output's size."),
        Option("output_ratio", ratio, None, "Instead: its share of the input's size."),
    )


KINDS = (
    *_pools(
        "max_pool",
        "MaxPool",
        Family.POOL,
        "The greatest value in each window.",
        _sliding,
        _max_options,
        main="kernel_size",
    ),
    *_pools(
        "avg_pool",
        "AvgPool",
        Family.AVERAGE_POOL,
        "The mean of each window.",
        _sliding,
        _avg_options,
        main="kernel_size",
    ),
    *_pools(
        "lp_pool",
        "LPPool",
        Family.POOL,
        "The p-norm of each window.",
        _sliding,
        _lp_options,
        output_range="unknown",
    ),
    *_pools(
        "adaptive_max_pool",
        "AdaptiveMaxPool",
        Family.POOL,
        "Max pooling to a given size, whatever the input's.",
        _adaptive,
        _adaptive_options,
        main="output_size",
    ),
    *_pools(
        "adaptive_avg_pool",
        "AdaptiveAvgPool",
        Family.AVERAGE_POOL,
        "Average pooling to a given size, whatever the input's.",
        _adaptive,
        _adaptive_options,
        main="output_size",
    ),
    *_pools(
        "fractional_max_pool",
        "FractionalMaxPool",
        Family.POOL,
        "Max pooling with random steps, in eval mode too.",
        _fractional,
        _fractional_options,
        ranks=(2, 3),
    ),
)
