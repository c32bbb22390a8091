"""Activations: element-wise ones, and those that work along an axis."""

from collections.abc import Callable
from functools import partial

from fcgen.compiler.catalog.families import Family, Range
from fcgen.compiler.catalog.functions.function import Call
from fcgen.compiler.catalog.functions.operands import replaced
from fcgen.compiler.catalog.functions.reductions import softmax_along
from fcgen.compiler.catalog.kind import Kind
from fcgen.compiler.catalog.layers.checks import (
    FLOATS,
    INPLACE,
    NUMBERS,
    for_every_batch,
    need_dtype,
    need_spatial,
)
from fcgen.compiler.catalog.options import (
    AXIS,
    FLOAT,
    INFERRED,
    NON_NEGATIVE,
    REQUIRED,
    SIZE,
    Accepts,
    Option,
)
from fcgen.compiler.catalog.site import Site
from fcgen.compiler.catalog.tensors import DTYPES, TensorType
from fcgen.compiler.diagnostics import Problem
from fcgen.compiler.symbolic import any_of, equal, invert, operate, show
from fcgen.compiler.symbolic.nodes import ComparisonOperator


def _same(site: Site, dtypes: tuple[str, ...] = FLOATS) -> TensorType:
    need_dtype(site, dtypes)
    return TensorType(site.x.shape, site.x.dtype)


def _to_float(site: Site, dtypes: tuple[str, ...] = DTYPES) -> TensorType:
    need_dtype(site, dtypes)
    return TensorType(site.x.shape)


def _sloped(site: Site, low: str, high: str = "") -> TensorType:
    """In place, backward tells the input's sign from the output's.

    The slope is the option `low`, or with `high` lies midway between the two.
    """
    slope = site[low] + site[high] if high else site[low]
    site.require(
        any_of((invert(site["inplace"]), slope >= 0)),
        "bad-option",
        lambda: f"{site.kind} has no gradient in place with {low}={show(site[low])}",
        "drop inplace",
        fatal=False,
    )
    return _same(site)


def _celu(site: Site) -> TensorType:
    site.require(
        operate("!=", site["alpha"], 0),
        "bad-option",
        f"{site.kind} divides by alpha, which is 0",
        "use an alpha above 0, or relu",
        fatal=False,
    )
    return _sloped(site, "alpha")


def _in_order(site: Site, low: str, op: ComparisonOperator, high: str) -> None:
    site.require(
        operate(op, site[low], site[high]),
        "bad-option",
        lambda: f"{site.kind} has {low}={show(site[low])}, {high}={show(site[high])}",
        f"make {low} less than {high}",
        fatal=False,
    )


def _hardtanh(site: Site) -> TensorType:
    _in_order(site, "min_val", "<", "max_val")
    return _same(site, NUMBERS)


def _rrelu(site: Site) -> TensorType:
    _in_order(site, "lower", "<=", "upper")
    return _sloped(site, "lower", "upper")


def _prelu(site: Site) -> TensorType:
    shape, slopes = site.x.shape, site["num_parameters"]
    if slopes != 1:
        channels = shape[1] if len(shape) > 1 else 1
        site.require(
            any_of((equal(slopes, channels), equal(slopes, 1))),
            "size-mismatch",
            lambda: (
                f"{site.kind} has num_parameters={show(slopes)}, but axis 1 of its "
                f"input {site.x} has {show(channels)}"
            ),
            lambda: f"use {show(channels)} for a slope a channel, or 1 for one in all",
            fatal=False,
        )
    site.weight("weight", (slopes,))
    return _same(site)


def _softmax(site: Site) -> TensorType:
    if site["dim"] is INFERRED:
        if len(site.x.shape) != 2:
            raise Problem(
                "missing-key",
                f"{site.kind} needs a dim on {site.x}: only (batch, features) has an "
                "obvious one",
                f"write `{site.kind}: -1` for the last axis, or `{site.kind}: 1` for "
                "the channels",
            )
        site.options["dim"] = -1
    need_dtype(site)
    return softmax_along(Call.of_layer(site), site["dim"])


def _softmax2d(site: Site) -> TensorType:
    need_spatial(site, 2)
    need_dtype(site)
    return softmax_along(Call.of_layer(site), 1)


def _glu(site: Site) -> TensorType:
    call, shape = Call.of_layer(site), site.x.shape
    axis = call.axis(site["dim"])
    size = shape[axis]
    need_dtype(site)
    site.require(
        for_every_batch(equal(size % 2, 0)),
        "not-divisible",
        lambda: f"{site.kind} needs an even size on axis {axis}, got {site.x}",
        lambda: (
            f"make it {show(2 * size)}, so that {show(size)} is left after halving"
            if axis
            else "dims count the batch as 0: use 1 for a sample's first axis"
        ),
    )
    call.works_along(size)
    return TensorType(replaced(shape, axis, size // 2))


def _elementwise(
    name: str,
    torch_class: str,
    doc: str,
    *options: Option,
    rule: Callable[[Site], TensorType] = _same,
    family: Family = Family.ACTIVATION,
    output_range: Range = "unbounded",
    saves_output: bool = False,
    saves_output_in_place: bool = False,
) -> Kind:
    choices = [option.name for option in options if option is not INPLACE]
    return Kind(
        name,
        torch_class,
        family,
        doc,
        rule,
        options,
        main=choices[0] if len(choices) == 1 else None,
        keeps_shape=True,
        takes_unbatched=True,
        nonlinear=True,
        saves_input=not saves_output,
        saves_output=saves_output,
        saves_output_in_place=saves_output_in_place,
        output_range=output_range,
    )


_DIM = Option("dim", AXIS, INFERRED, "The axis; needed above (batch, features).")
_softmax_kind = partial(
    Kind,
    family=Family.SOFTMAX,
    rule=_softmax,
    options=(_DIM,),
    main="dim",
    keeps_shape=True,
    nonlinear=True,
    saves_input=False,
    saves_output=True,
    output_range="softmax",
)
_ALPHA = Option("alpha", FLOAT, 1.0, "Negative outputs level off at minus this.")
_LAMBD = Option("lambd", NON_NEGATIVE, 0.5, "Values this near 0 become 0.")
_same_numbers = partial(_same, dtypes=NUMBERS)
_numbers_to_float = partial(_to_float, dtypes=NUMBERS)

KINDS = (
    _elementwise(
        "relu",
        "ReLU",
        "`max(x, 0)`.",
        INPLACE,
        rule=_same_numbers,
        family=Family.RECTIFIER,
        output_range="positive",
        saves_output=True,
        saves_output_in_place=True,
    ),
    _elementwise(
        "relu6",
        "ReLU6",
        "Clamps to 0 to 6.",
        INPLACE,
        rule=_same_numbers,
        family=Family.RECTIFIER,
        output_range="positive",
    ),
    _elementwise(
        "leaky_relu",
        "LeakyReLU",
        "ReLU with a small slope below 0.",
        Option("negative_slope", FLOAT, 0.01, "The slope below 0.", True),
        INPLACE,
        rule=partial(_sloped, low="negative_slope"),
        saves_output_in_place=True,
    ),
    Kind(
        "prelu",
        "PReLU",
        Family.ACTIVATION,
        "ReLU with a learnt slope below 0.",
        _prelu,
        (
            Option("num_parameters", SIZE, 1, "Slopes: 1, or one a channel.", True),
            Option("init", FLOAT, 0.25, "The slope at the start."),
        ),
        output_range="unbounded",
        main="num_parameters",
        keeps_shape=True,
        nonlinear=True,
    ),
    _elementwise(
        "rrelu",
        "RReLU",
        "ReLU with a slope below 0 that is random while training.",
        Option("lower", FLOAT, 1 / 8, "The least slope."),
        Option("upper", FLOAT, 1 / 3, "The greatest slope."),
        INPLACE,
        rule=_rrelu,
        saves_output_in_place=True,
    ),
    _elementwise(
        "elu",
        "ELU",
        "`x` above 0, else `alpha * (exp(x) - 1)`.",
        _ALPHA,
        INPLACE,
        rule=partial(_sloped, low="alpha"),
        saves_output_in_place=True,
    ),
    _elementwise(
        "celu",
        "CELU",
        "`x` above 0, else `alpha * (exp(x / alpha) - 1)`.",
        _ALPHA,
        INPLACE,
        rule=_celu,
        saves_output_in_place=True,
    ),
    _elementwise(
        "selu",
        "SELU",
        "ELU, scaled to keep the mean and variance.",
        INPLACE,
        saves_output_in_place=True,
    ),
    _elementwise(
        "gelu",
        "GELU",
        "`x` times the normal distribution's CDF at `x`.",
        Option(
            "approximate",
            Accepts(words=("none", "tanh")),
            "none",
            "`tanh` is the approximation that GPT-2 uses.",
        ),
    ),
    _elementwise("silu", "SiLU", "`x * sigmoid(x)`, also called swish.", INPLACE),
    _elementwise("mish", "Mish", "`x * tanh(softplus(x))`.", INPLACE),
    _elementwise(
        "sigmoid",
        "Sigmoid",
        "Squashes to 0 to 1.",
        rule=_to_float,
        output_range="sigmoid",
        saves_output=True,
    ),
    _elementwise("log_sigmoid", "LogSigmoid", "`log(sigmoid(x))`."),
    _elementwise(
        "tanh",
        "Tanh",
        "Squashes to -1 to 1.",
        rule=_to_float,
        output_range="tanh",
        saves_output=True,
    ),
    _elementwise(
        "hardsigmoid",
        "Hardsigmoid",
        "`relu6(x + 3) / 6`.",
        INPLACE,
        output_range="sigmoid",
    ),
    _elementwise("hardswish", "Hardswish", "`x * hardsigmoid(x)`.", INPLACE),
    _elementwise(
        "hardtanh",
        "Hardtanh",
        "Clamps to a range.",
        Option("min_val", FLOAT, -1.0, "The least output."),
        Option("max_val", FLOAT, 1.0, "The greatest output."),
        INPLACE,
        rule=_hardtanh,
        output_range="unknown",
    ),
    _elementwise(
        "softplus",
        "Softplus",
        "`log(1 + exp(beta * x)) / beta`.",
        Option("beta", FLOAT, 1.0, "How sharp the bend is."),
        Option("threshold", FLOAT, 20.0, "Linear where `beta * x` is above this."),
        output_range="positive",
    )._replace(main="beta"),
    _elementwise(
        "softsign",
        "Softsign",
        "`x / (1 + abs(x))`.",
        rule=_numbers_to_float,
        output_range="tanh",
    ),
    _elementwise("hardshrink", "Hardshrink", "Zeroes the values near 0.", _LAMBD),
    _elementwise("softshrink", "Softshrink", "Moves values towards 0.", _LAMBD),
    _elementwise(
        "tanhshrink", "Tanhshrink", "`x - tanh(x)`.", rule=_numbers_to_float
    )._replace(saves_input=False),
    _elementwise(
        "threshold",
        "Threshold",
        "Replaces the values that are not above a threshold.",
        Option("threshold", FLOAT, REQUIRED, "Values above this are kept.", True),
        Option("value", FLOAT, REQUIRED, "What the others become.", True),
        INPLACE,
        rule=_same_numbers,
        output_range="unknown",
    ),
    _softmax_kind("softmax", "Softmax", doc="Turns scores into probabilities."),
    _softmax_kind(
        "log_softmax",
        "LogSoftmax",
        doc="Turns scores into log-probabilities.",
        output_range="log_softmax",
    ),
    _softmax_kind("softmin", "Softmin", doc="`softmax(-x)`.", family=Family.SOFTMIN),
    _softmax_kind(
        "softmax2d", "Softmax2d", doc="Softmax over the channels of each pixel."
    )._replace(rule=_softmax2d, options=(), main=None),
    Kind(
        "glu",
        "GLU",
        Family.GATE,
        "Halves an axis: the first half times the sigmoid of the second.",
        _glu,
        (Option("dim", AXIS, -1, "The axis to halve."),),
        main="dim",
        nonlinear=True,
        output_range="unbounded",
    ),
)
