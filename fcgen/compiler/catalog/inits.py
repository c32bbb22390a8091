"""The schemes of `torch.nn.init`."""

from collections.abc import Callable
from typing import NamedTuple

from fcgen.compiler.catalog.layers.checks import need_divisible
from fcgen.compiler.catalog.options import (
    FLOAT,
    NON_NEGATIVE,
    POSITIVE,
    PROBABILITY,
    REQUIRED,
    SIZE,
    Accepts,
    Option,
    fold_spelling,
)
from fcgen.compiler.catalog.site import Site
from fcgen.compiler.catalog.tensors import Shape
from fcgen.compiler.diagnostics import Problem
from fcgen.compiler.symbolic import Size, operate, product, show


class Scheme(NamedTuple):
    name: str  # without the trailing underscore
    doc: str
    rule: Callable[[Site], None]  # `site.x` is the parameter's type
    options: tuple[Option, ...] = ()  # those after the tensor

    @property
    def function(self) -> str:
        """Its name in torch.nn.init."""
        return f"{self.name}_"

    @property
    def main(self) -> str | None:
        """Its only option, or its only required one."""
        required = [each for each in self.options if each.default is REQUIRED]
        choices = required or self.options
        return choices[0].name if len(choices) == 1 else None

    @property
    def is_random(self) -> bool:
        return self.name not in ("zeros", "ones", "constant", "eye", "dirac")


def fans(shape: Shape) -> tuple[Size, Size]:
    """`fan_in` and `fan_out` as PyTorch counts them. Below two axes, both the size."""
    if len(shape) < 2:
        return product(shape), product(shape)
    field = product(shape[2:])
    return shape[1] * field, shape[0] * field


def _any_shape(site: Site) -> None:
    """Every parameter can take the scheme."""


def _need_rank(site: Site, fits: bool, wanted: str) -> None:
    if not fits:
        small = len(site.x.shape) < 2
        raise Problem(
            "rank-mismatch",
            f"{site.kind} needs a parameter with {wanted}, got {site.x}",
            f"use {'zeros, ones, normal' if small else 'kaiming_normal, orthogonal'} "
            "or uniform here",
        )


def _has_fans(site: Site) -> None:
    _need_rank(site, len(site.x.shape) >= 2, "2 or more axes")


def _matrix(site: Site) -> None:
    _need_rank(site, len(site.x.shape) == 2, "2 axes")


def _dirac(site: Site) -> None:
    _need_rank(site, 3 <= len(site.x.shape) <= 5, "3 to 5 axes, as a convolution has")
    need_divisible(site, {"output channels": site.x.shape[0]}, "groups")


def _range(site: Site) -> None:
    site.require(
        operate("<=", site["a"], site["b"]),
        "bad-option",
        lambda: f"{site.kind} draws from a={show(site['a'])} up to b={show(site['b'])}",
        "make a less than b",
    )


_MEAN = Option("mean", FLOAT, 0.0, "The mean.")
_STD = Option("std", NON_NEGATIVE, 1.0, "The standard deviation.")
_LOW = Option("a", FLOAT, 0.0, "The least value.")
_HIGH = Option("b", FLOAT, 1.0, "The greatest value.")
_GAIN = Option("gain", NON_NEGATIVE, 1.0, "Scales the values.")
_NONLINEARITIES = (
    *("linear", "conv1d", "conv2d", "conv3d"),
    *("conv_transpose1d", "conv_transpose2d", "conv_transpose3d"),
    *("sigmoid", "tanh", "relu", "leaky_relu", "selu"),
)
_KAIMING = (
    Option("a", FLOAT, 0, "The slope of the `leaky_relu` that follows."),
    Option(
        "mode",
        Accepts(words=("fan_in", "fan_out")),
        "fan_in",
        "Keep the variance forward (`fan_in`) or backward.",
    ),
    Option(
        "nonlinearity",
        Accepts(words=_NONLINEARITIES),
        "leaky_relu",
        "What follows the layer, which sets the gain.",
    ),
)
_VALUE = Option("val", FLOAT, REQUIRED, "The value.", True)
_TRUNCATED = (
    _MEAN,
    _STD._replace(accepts=POSITIVE),
    _LOW._replace(default=-2.0),
    _HIGH._replace(default=2.0),
)
_GROUPS = Option("groups", SIZE, 1, "The convolution's groups.")
_SPARSITY = Option("sparsity", PROBABILITY, REQUIRED, "The share that is 0.")

_SCHEMES = (
    Scheme("zeros", "All 0.", _any_shape),
    Scheme("ones", "All 1.", _any_shape),
    Scheme("constant", "All one value.", _any_shape, (_VALUE,)),
    Scheme("uniform", "Uniform in a range.", _range, (_LOW, _HIGH)),
    Scheme("normal", "Normally distributed.", _any_shape, (_MEAN, _STD)),
    Scheme("trunc_normal", "Normally distributed, within a range.", _range, _TRUNCATED),
    Scheme(
        "xavier_uniform", "Uniform, scaled by both fans (Glorot).", _has_fans, (_GAIN,)
    ),
    Scheme(
        "xavier_normal", "Normal, scaled by both fans (Glorot).", _has_fans, (_GAIN,)
    ),
    Scheme("kaiming_uniform", "Uniform, scaled by one fan (He).", _has_fans, _KAIMING),
    Scheme("kaiming_normal", "Normal, scaled by one fan (He).", _has_fans, _KAIMING),
    Scheme(
        "orthogonal",
        "A random matrix with orthonormal rows or columns.",
        _has_fans,
        (_GAIN._replace(accepts=FLOAT),),
    ),
    Scheme("eye", "The identity matrix.", _matrix),
    Scheme("dirac", "A convolution that passes its input on.", _dirac, (_GROUPS,)),
    Scheme(
        "sparse",
        "Normal, with a share of each column 0.",
        _matrix,
        (_SPARSITY, _STD._replace(default=0.01)),
    ),
)
SCHEMES = {scheme.name: scheme for scheme in _SCHEMES}
_BY_SPELLING = {fold_spelling(name): scheme for name, scheme in SCHEMES.items()}


def find_scheme(word: str) -> Scheme | None:
    """The scheme that the word names, with or without PyTorch's trailing underscore."""
    return _BY_SPELLING.get(fold_spelling(word))
