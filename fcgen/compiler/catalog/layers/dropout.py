"""Dropout of single values and of whole channels."""

from collections.abc import Callable
from functools import partial

from fcgen.compiler.catalog.families import Family
from fcgen.compiler.catalog.kind import Kind
from fcgen.compiler.catalog.layers.checks import (
    INPLACE,
    SPATIAL_AXES,
    need_axes,
    need_dtype,
    spatial_layout,
    wrong_rank,
)
from fcgen.compiler.catalog.options import PROBABILITY, Option
from fcgen.compiler.catalog.site import Site
from fcgen.compiler.catalog.tensors import TensorType

_OPTIONS = (Option("p", PROBABILITY, 0.5, "The chance of a drop.", True), INPLACE)


def _values(site: Site) -> TensorType:
    need_dtype(site)
    return site.x


def _channels(site: Site, dims: int) -> TensorType:
    if (given := len(site.x.shape) - 2) != dims:
        help = f"use dropout{given}d" if given in SPATIAL_AXES else "use dropout"
        raise wrong_rank(site, spatial_layout(dims), help)
    return _values(site)


def _features(site: Site) -> TensorType:
    need_axes(site, 2, "(batch, channels, ...)")
    return _values(site)


def _dropout(
    name: str,
    torch_class: str,
    doc: str,
    rule: Callable[[Site], TensorType],
    ignores_inplace: bool = False,
) -> Kind:
    return Kind(
        name,
        torch_class,
        Family.DROPOUT,
        doc,
        rule,
        _OPTIONS,
        main="p",
        keeps_shape=True,
        takes_unbatched=rule is _values,
        saves_input=False,
        ignores_inplace=ignores_inplace,
        may_alias=True,  # in eval mode
        output_range="kept",
    )


KINDS = (
    _dropout("dropout", "Dropout", "Zeroes random values while training.", _values),
    *(
        _dropout(
            f"dropout{dims}d",
            f"Dropout{dims}d",
            "Zeroes whole random channels while training.",
            partial(_channels, dims=dims),
        )._replace(spatial_axes=dims)
        for dims in SPATIAL_AXES
    ),
    _dropout(
        "alpha_dropout",
        "AlphaDropout",
        "Dropout that keeps the mean and variance, for use with `selu`.",
        _values,
        ignores_inplace=True,
    ),
    _dropout(
        "feature_alpha_dropout",
        "FeatureAlphaDropout",
        "Alpha dropout of whole channels.",
        _features,
        ignores_inplace=True,
    ),
)
