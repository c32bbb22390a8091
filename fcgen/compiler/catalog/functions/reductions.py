"""Functions that work along a dimension: reductions, softmax, running sums."""

from functools import partial

from fcgen.compiler.catalog.families import Family
from fcgen.compiler.catalog.functions.broadcasting import refuse_booleans
from fcgen.compiler.catalog.functions.function import (
    ANY,
    Call,
    Function,
    along_axis,
    functional,
)
from fcgen.compiler.catalog.functions.sizes import has_batch
from fcgen.compiler.catalog.tensors import Shape, TensorType
from fcgen.compiler.symbolic import product, show
from fcgen.compiler.symbolic.nodes import call as call_code


def _reduced(call: Call, dims: tuple[int, ...] | None) -> Shape:
    if dims is None:
        call.codes.pop("dim", None)
        if call["keepdim"] or "keepdim" in call.codes:
            message = "needs a dim beside keepdim"
            raise call.problem("bad-argument", message, "add dim=-1, or another")
    axes = call.axes(dims)
    call.works_along(*(call.x.shape[axis] for axis in axes))
    return tuple(
        1 if axis in axes else size
        for axis, size in enumerate(call.x.shape)
        if call["keepdim"] or axis not in axes
    )


def _same_dtype(call: Call) -> TensorType:
    return TensorType(_reduced(call, call["dim"]), call.x.dtype)


def _dtype_of_sum(call: Call) -> str:
    return "float32" if call.x.type.is_float else "int64"


def _sum(call: Call) -> TensorType:
    return TensorType(_reduced(call, call["dim"]), _dtype_of_sum(call))


def _prod(call: Call) -> TensorType:
    return TensorType(_reduced(call, (call["dim"],)), _dtype_of_sum(call))


def _truth(call: Call) -> TensorType:
    return TensorType(_reduced(call, call["dim"]), "bool")


def _spread(call: Call) -> TensorType:
    if "unbiased" in call.codes and "correction" in call.codes:
        message = "got both unbiased and correction"
        raise call.problem("bad-argument", message, "keep only correction")
    result = _same_dtype(call)
    count = product(call.x.shape[axis] for axis in call.axes(call["dim"]))
    correction = call["correction"] if call["unbiased"] else 0
    call.require(
        has_batch(count) or call.sizes.at_least(count, correction + 1),
        lambda: f"of {show(count)} values in {call.x} is always NaN",
        "pick a longer dimension, or give correction=0",
    )
    return result


def _position(call: Call) -> TensorType:
    refuse_booleans(call)
    size = call.x.shape[call.axis(call["dim"])]
    return TensorType(_reduced(call, (call["dim"],)), "int64", size)


def _norm(call: Call) -> TensorType:
    result = _same_dtype(call)
    # `Tensor.norm` is deprecated, and has no type hints.
    options = {
        "ord" if id == "p" else id: code
        for id, code in call.codes.items()
        if id != "input"
    }
    call.code = call_code("torch.linalg.vector_norm", call.x.code, **options)
    return result


def _along(call: Call) -> TensorType:
    call.works_along(call.x.shape[call.axis(call["dim"])])
    return TensorType(call.x.shape, _dtype_of_sum(call))


def softmax_along(call: Call, dim: int) -> TensorType:
    """The rule of the softmax functions and layers."""
    size = call.x.shape[call.axis(dim)]
    call.works_along(size)
    if size == 1:
        call.site.suspect(
            "softmax-of-one",
            f"{call.name} runs over dimension {dim} of {call.x}, which has one value, "
            "so its result never changes",
            "use sigmoid for one probability, or pick the dimension with the classes",
        )
    return TensorType(call.x.shape)


def _softmax(call: Call) -> TensorType:
    return softmax_along(call, call["dim"])


_linear = partial(Function, family=Family.REDUCTION)
_nonlinear = partial(_linear, nonlinear=ANY, saves="input output")
_without_gradient = partial(_linear, nonlinear=ANY, gradient=False)
_normalizing = partial(Function, family=Family.SOFTMAX, nonlinear=ANY, saves="output")

_OVER = "dim:dims=None, keepdim:switch=False"
_OVER_ONE = "dim:dim, keepdim:switch=False"
_SPREAD = (
    "input:floats, dim:dims=None, *, unbiased:switch=True, correction:int=1, "
    "keepdim:switch=False"
)
_SOFTMAX = "input:floats, dim:dim"

FUNCTIONS = (
    _linear("sum", f"input, {_OVER}", _sum),
    _linear("mean", f"input:floats, {_OVER}", _same_dtype, output_range="kept"),
    _nonlinear("prod", f"input, {_OVER_ONE}", _prod),
    _nonlinear("amax", f"input, {_OVER}", _same_dtype, output_range="kept"),
    _nonlinear("amin", f"input, {_OVER}", _same_dtype, output_range="kept"),
    _nonlinear("std", _SPREAD, _spread),
    _nonlinear("var", _SPREAD, _spread, saves="input"),
    _nonlinear(
        "logsumexp", "input:floats, dim:dims, keepdim:switch=False", _same_dtype
    ),
    _nonlinear("norm", f"input:floats, p:number=2, {_OVER}", _norm),
    _without_gradient("any", f"input, {_OVER}", _truth),
    _without_gradient("all", f"input, {_OVER}", _truth),
    _without_gradient("argmax", f"input, {_OVER_ONE}", _position),
    _without_gradient("argmin", f"input, {_OVER_ONE}", _position),
    _normalizing("softmax", _SOFTMAX, _softmax, output_range="softmax"),
    _normalizing("log_softmax", _SOFTMAX, _softmax, output_range="log_softmax"),
    functional(
        "normalize",
        "input:floats, p:number=2.0, dim:dim=1, eps:number=1e-12",
        _along,
        nonlinear=ANY,
        saves="input",
        family=Family.ALONG_AXIS,
    ),
    along_axis("cumsum", "input, dim:dim", _along),
    along_axis(
        "cumprod", "input, dim:dim", _along, nonlinear=ANY, saves="input output"
    ),
)
