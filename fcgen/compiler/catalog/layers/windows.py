"""A window that slides over the spatial axes, as in convolutions and pools."""

from collections.abc import Sequence
from typing import NamedTuple

from fcgen.compiler.catalog.layers.checks import SPATIAL_AXES, per_axis
from fcgen.compiler.catalog.options import COUNT, REQUIRED, SIZE, Option
from fcgen.compiler.catalog.site import Site
from fcgen.compiler.symbolic import Size, show


class Window(NamedTuple):
    """The window along one axis."""

    axis: str
    size: Size  # of the input
    kernel: Size
    stride: Size
    padding: Size
    dilation: Size

    @property
    def reach(self) -> Size:
        return self.dilation * (self.kernel - 1) + 1


def windows(
    site: Site, sizes: Sequence[Size], padding: Size | tuple[Size, ...] | None = None
) -> list[Window]:
    """One window an axis. `padding`, if given, stands in for the option."""
    kernel, stride = site["kernel_size"], site["stride"]
    settings = (
        kernel,
        kernel if stride is None else stride,
        site.options.get("padding", 0) if padding is None else padding,
        site.options.get("dilation", 1),
    )
    columns = (per_axis(setting, len(sizes)) for setting in settings)
    return list(map(Window, SPATIAL_AXES[len(sizes)], sizes, *columns))


def need_size(site: Site, axis: str, size: Size, least: Size, cure: str) -> None:
    site.require(
        size >= least,
        "too-small",
        lambda: (
            f"{site.kind} needs a {axis} of at least {show(least)}, but {site.x} has "
            f"{show(size)}"
        ),
        f"{cure}, or shrink the input less before this layer",
    )


def positions(site: Site, window: Window, least: Size) -> Size:
    """How many places the window has, if an input of size `least` gives it just one."""
    cure = "use a smaller kernel_size"
    if "padding" in site.options:
        cure += " or more padding"
    need_size(site, window.axis, window.size, least, cure)
    return (window.size - least) // window.stride + 1


def kernel_option(dims: int, positional: bool = False) -> Option:
    accepts = SIZE._replace(length=dims)
    return Option("kernel_size", accepts, REQUIRED, "The window's size.", positional)


def stride_option(dims: int) -> Option:
    return Option("stride", SIZE._replace(length=dims), 1, "The window's step.")


def padding_option(dims: int) -> Option:
    return Option("padding", COUNT._replace(length=dims), 0, "Added on both sides.")


def dilation_option(dims: int) -> Option:
    doc = "The step between the window's values."
    return Option("dilation", SIZE._replace(length=dims), 1, doc)
