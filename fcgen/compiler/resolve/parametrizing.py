"""`parametrize`: which layers can take it, and what they then store."""

from collections.abc import Iterable

from fcgen.compiler.catalog.families import Family
from fcgen.compiler.catalog.parametrizations import PARAMETRIZATIONS
from fcgen.compiler.catalog.site import Site, Weight
from fcgen.compiler.diagnostics import Problem
from fcgen.compiler.resolve.definitions import Initializer
from fcgen.compiler.resolve.plan import Step
from fcgen.compiler.symbolic import Condition, Value, invert

_WITH_MATRICES = (Family.LINEAR, Family.BILINEAR, Family.CONVOLUTION, Family.EMBEDDING)


def check_step(step: Step) -> None:
    given = step.entry.parametrize
    assert given is not None
    if step.kind is None or step.kind.family not in _WITH_MATRICES:
        raise Problem(
            "option-conflict",
            f"{given.value} needs a layer with one matrix of weights, not {step.entry.kind}",
            "put it beside each linear, convolution or embedding itself",
            given.span,
        )


def check_layer(step: Step, site: Site, initializers: Iterable[Initializer]) -> None:
    """Refuse what would end in NaN, or would no longer reach the stored weight."""
    assert step.entry.parametrize is not None
    name = step.entry.parametrize.value
    # A row of zeros has no direction, and is orthogonal to nothing.
    options = ("max_norm",) if name == "spectral_norm" else ("max_norm", "padding_idx")
    unset: dict[str, Condition] = {k: site.options.get(k) is None for k in options}
    unset["sparse"] = invert(site.options.get("sparse", False))
    for option, is_unset in unset.items():
        message = f"{name} cannot go with {option}"
        help = "remove one of the two"
        site.require(is_unset, "option-conflict", message, help, silent=message)
    for each in initializers:
        if each.weight.name == "weight" and name != "orthogonal":
            _check_start(name, each, site)


def _check_start(name: str, initializer: Initializer, site: Site) -> None:
    weight, scheme, options, value = initializer
    value = options.get("val", value)
    message = f"{name} divides by the weight's norm, and this init makes that 0"
    help = "start the weight with other values"
    by_row = name == "weight_norm"
    rows = value if by_row and isinstance(value, tuple) else (value,)
    if scheme == "zeros" or (by_row and scheme == "sparse") or any(map(_is_zero, rows)):
        raise Problem("bad-init", message, help)
    if by_row and scheme in ("eye", "dirac"):
        has_no_spare_rows = weight.shape[0] <= weight.shape[1]
        site.require(has_no_spare_rows, "bad-init", message, help, silent=message)


def _is_zero(value: Value) -> bool:
    return all(map(_is_zero, value)) if isinstance(value, tuple) else value == 0


def stored_weights(step: Step, site: Site) -> list[Weight]:
    """The layer's entries in a state_dict, in PyTorch's order."""
    if step.entry.parametrize is None:
        return site.weights
    (shape,) = (each.shape for each in site.weights if each.name == "weight")
    output_axis = 1 if site.torch_class.startswith("ConvTranspose") else 0
    in_its_place = PARAMETRIZATIONS[step.entry.parametrize.value](shape, output_axis)
    return [*(each for each in site.weights if each.name != "weight"), *in_its_place]
