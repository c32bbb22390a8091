"""Normalisation layers."""

from collections.abc import Callable, Iterator
from functools import partial

from fcgen.compiler.catalog.families import Family
from fcgen.compiler.catalog.kind import Kind
from fcgen.compiler.catalog.layers.checks import (
    SPATIAL_AXES,
    inferred,
    need_axes,
    need_divisible,
    need_dtype,
    per_axis,
    spatial_layout,
    wrong_rank,
)
from fcgen.compiler.catalog.options import (
    ANY_LENGTH,
    BOOL,
    FLOAT,
    INFERRED,
    NON_NEGATIVE,
    POSITIVE,
    PROBABILITY,
    REQUIRED,
    SIZE,
    Option,
)
from fcgen.compiler.catalog.site import Site
from fcgen.compiler.catalog.tensors import Shape, TensorType
from fcgen.compiler.symbolic import all_of, any_of, equal, show, show_shape


def _affine(site: Site, shape: Shape, switch: str = "affine") -> None:
    site.weight("weight", shape, site[switch])
    site.weight("bias", shape, all_of((site[switch], site.options.get("bias", False))))


def _per_channel(site: Site) -> TensorType:
    need_dtype(site)
    shape = (site.infer("num_features", site.x.shape[1]),)
    _affine(site, shape)
    tracks = site["track_running_stats"]
    site.weight("running_mean", shape, tracks, buffer=True)
    site.weight("running_var", shape, tracks, buffer=True)
    site.weight("num_batches_tracked", (), tracks, buffer=True)
    return site.x


def _choose_class(site: Site, name: str, dims: int | None, given: int) -> None:
    """Check the input's rank against `dims`, or without one let it pick the class."""
    if given in SPATIAL_AXES and dims in (None, given):
        site.torch_class = f"{name.title().replace('_', '')}{given}d"
        return
    layout = spatial_layout(dims) if dims else "(batch, channels) and 1 to 3 more axes"
    if name == "batch_norm" and dims in (None, 1):
        layout = f"(batch, features) or {layout}"
    if given in SPATIAL_AXES:
        help = f"use {name}{given}d, or {name} to let the shape choose"
    elif len(site.x.shape) == 1:
        help = "add the feature axis with `expr: prev.unsqueeze(1)`"
    else:
        help = "use layer_norm or group_norm, which take any number of axes"
    raise wrong_rank(site, layout, help)


def _batch_norm(site: Site, dims: int | None) -> TensorType:
    _choose_class(site, "batch_norm", dims, len(site.x.shape) - 2 or 1)
    return _per_channel(site)


def _instance_norm(site: Site, dims: int | None) -> TensorType:
    _choose_class(site, "instance_norm", dims, len(site.x.shape) - 2)
    site.require(
        any_of(size > 1 for size in site.x.shape[2:]),
        "too-small",
        lambda: f"{site.kind} needs 2 or more values a channel, but {site.x} has 1",
        "shrink the input less before this layer, or use group_norm or layer_norm",
        fatal=False,
    )
    return _per_channel(site)


def _group_norm(site: Site) -> TensorType:
    need_axes(site, 2, "(batch, channels, ...)")
    need_dtype(site)
    channels = site.infer("num_channels", site.x.shape[1])
    need_divisible(site, {"channels": site.x.shape[1]}, "num_groups")
    _affine(site, (channels,))
    return site.x


def _last_axes(site: Site) -> TensorType:
    need_axes(site, 2, "(batch, ..., features)")
    need_dtype(site)
    sample = site.x.shape[1:]
    if site["normalized_shape"] is INFERRED:
        site.infer("normalized_shape", sample[-1])
    stated = per_axis(site["normalized_shape"], 1)
    last = sample[-max(len(stated), 1) :]
    site.require(
        len(stated) == len(last) and all_of(map(equal, stated, last)),
        "size-mismatch",
        lambda: (
            f"{site.kind} has normalized_shape={show(site['normalized_shape'])}, but "
            f"its input {site.x} ends in {show_shape(last)}"
        ),
        lambda: (
            "drop normalized_shape to normalise the last axis, or write "
            f"[{', '.join(map(show, last))}]"
        ),
        fatal=False,
    )
    _affine(site, stated, "elementwise_affine")
    return site.x


def _local_response_norm(site: Site) -> TensorType:
    need_axes(site, 3, "(batch, channels, length, ...)")
    need_dtype(site)
    return site.x


def _norm(
    name: str,
    torch_class: str,
    family: Family,
    doc: str,
    rule: Callable[[Site], TensorType],
    *options: Option,
    stem: str = "norm",
) -> Kind:
    return Kind(
        name,
        torch_class,
        family,
        doc,
        rule,
        options,
        main=options[0].name,
        stem=stem,
        keeps_shape=True,
        # In eval mode a batch norm is affine, so it adds no depth between two linears.
        nonlinear=family is not Family.BATCH_NORM,
        output_range="unknown" if family is Family.OTHER else "unbounded",
    )


def _by_rank(
    name: str,
    family: Family,
    doc: str,
    rule: Callable[..., TensorType],
    *options: Option,
    stem: str = "norm",
) -> Iterator[Kind]:
    yield _norm(name, "", family, doc, partial(rule, dims=None), *options, stem=stem)
    torch_name = name.title().replace("_", "")
    for dims in SPATIAL_AXES:
        names = f"{name}{dims}d", f"{torch_name}{dims}d"
        kind = _norm(*names, family, doc, partial(rule, dims=dims), *options, stem=stem)
        yield kind._replace(spatial_axes=dims)


_EPS = Option("eps", NON_NEGATIVE, 1e-5, "Added to the variance.")
_MOMENTUM = Option("momentum", PROBABILITY, 0.1, "A batch's share in running averages.")
_AFFINE = Option("affine", BOOL, True, "Learn a scale and a bias for each channel.")
_TRACKS = Option(
    "track_running_stats", BOOL, True, "Keep running averages to use in eval mode."
)
_BIAS = Option("bias", BOOL, True, "Learn the bias as well as the scale.")
_NEW_BIAS = _BIAS._replace(doc=f"{_BIAS.doc} Older releases of torch lack this option.")
_NUM_FEATURES = inferred("num_features", "The size of axis 1.")
_SHAPE = Option(
    "normalized_shape",
    SIZE._replace(length=ANY_LENGTH),
    INFERRED,
    "The last sizes of the input; by default the very last.",
    True,
)
_ELEMENTWISE = Option("elementwise_affine", BOOL, True, "Learn a scale for each value.")

KINDS = (
    *_by_rank(
        "batch_norm",
        Family.BATCH_NORM,
        "Normalises each channel (axis 1) over the batch and every other axis.",
        _batch_norm,
        _NUM_FEATURES,
        _EPS._replace(accepts=POSITIVE),
        _MOMENTUM._replace(
            accepts=PROBABILITY._replace(nullable=True),
            doc="A batch's share in running averages; `null` weighs all alike.",
        ),
        _AFFINE,
        _TRACKS,
        _NEW_BIAS,
        stem="bn",
    ),
    *_by_rank(
        "instance_norm",
        Family.INSTANCE_NORM,
        "Normalises each channel of each sample.",
        _instance_norm,
        _NUM_FEATURES,
        _EPS,
        _MOMENTUM,
        _AFFINE._replace(default=False),
        _TRACKS._replace(default=False),
        _NEW_BIAS,
    ),
    _norm(
        "layer_norm",
        "LayerNorm",
        Family.FEATURE_NORM,
        "Normalises the last axes to mean 0 and variance 1.",
        _last_axes,
        _SHAPE,
        _EPS,
        _ELEMENTWISE,
        _BIAS,
    ),
    _norm(
        "rms_norm",
        "RMSNorm",
        Family.FEATURE_NORM,
        "Divides the last axes by their root mean square.",
        _last_axes,
        _SHAPE,
        Option(
            "eps",
            NON_NEGATIVE._replace(nullable=True),
            None,
            "Added to the mean square; by default the dtype's epsilon.",
        ),
        _ELEMENTWISE,
    ),
    _norm(
        "group_norm",
        "GroupNorm",
        Family.GROUP_NORM,
        "Normalises each group of channels of each sample.",
        _group_norm,
        Option("num_groups", SIZE, REQUIRED, "Must divide the channels.", True),
        inferred("num_channels", "The size of axis 1."),
        _EPS,
        _AFFINE,
        _NEW_BIAS,
    ),
    _norm(
        "local_response_norm",
        "LocalResponseNorm",
        Family.OTHER,
        "Divides by `(k + alpha * mean square of nearby channels) ** beta`.",
        _local_response_norm,
        Option("size", SIZE, REQUIRED, "How many channels count as nearby.", True),
        Option("alpha", FLOAT, 1e-4, "Scales the mean square."),
        Option("beta", FLOAT, 0.75, "The exponent."),
        Option("k", FLOAT, 1.0, "Added before the power."),
    ),
)
