"""What each function of `torch.nn.utils.parametrizations` stores in place of `weight`."""

from collections.abc import Callable

from fcgen.compiler.catalog.site import Weight
from fcgen.compiler.catalog.tensors import Shape
from fcgen.compiler.symbolic import maximum, product

_UNDER = "parametrizations.weight"


def _spectral_norm(shape: Shape, output_axis: int) -> list[Weight]:
    others = product(size for axis, size in enumerate(shape) if axis != output_axis)
    return [
        Weight(f"{_UNDER}.original", shape),
        Weight(f"{_UNDER}.0._u", (shape[output_axis],), buffer=True),
        Weight(f"{_UNDER}.0._v", (others,), buffer=True),
    ]


def _weight_norm(shape: Shape, output_axis: int) -> list[Weight]:
    """It has a length for each item of the first axis, whatever that axis means."""
    lengths = (shape[0], *(1 for _ in shape[1:]))
    return [
        Weight(f"{_UNDER}.original0", lengths),
        Weight(f"{_UNDER}.original1", shape),
    ]


def _orthogonal(shape: Shape, output_axis: int) -> list[Weight]:
    side = maximum(*shape[-2:])
    return [
        Weight(f"{_UNDER}.original", shape),
        Weight(f"{_UNDER}.0.base", (*shape[:-2], side, side), buffer=True),
    ]


PARAMETRIZATIONS: dict[str, Callable[[Shape, int], list[Weight]]] = {
    "spectral_norm": _spectral_norm,
    "weight_norm": _weight_norm,
    "orthogonal": _orthogonal,
}
