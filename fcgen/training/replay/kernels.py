"""Which operators a replay can run, and the quickest call that does the work of each."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from fcgen.runtime import torch_internals
from fcgen.runtime.torch_internals import Operator, name_of
from fcgen.training.replay.rearranging import laid_out_like

Kernel = Callable[[], object]

# Beside the elementwise ones: operators whose results' shapes never depend on values.
# A name also stands for its backward and its form in place.
# Convolutions and recurrent layers are left out, as they would gain nothing.
_REPLAYABLE = frozenset(
    """
    mm addmm bmm baddbmm mv addmv dot sum mean var var_mean std amax amin max min prod
    argmax cumsum logsumexp linalg_vector_norm any all cat stack flip roll repeat tril
    triu constant_pad_nd copy _to_copy clone where masked_fill fill zero arange eye
    empty empty_like new_empty zeros zeros_like new_zeros ones ones_like new_ones full
    full_like new_full scalar_tensor rand rand_like randn randn_like normal uniform
    bernoulli index index_put index_select index_add gather scatter scatter_add
    floor_divide select slice embedding embedding_dense
    _softmax _softmax_backward_data _log_softmax _log_softmax_backward_data
    log_sigmoid_forward nll_loss_forward nll_loss2d_forward
    native_batch_norm native_layer_norm native_group_norm _weight_norm_interface
    elu gelu glu hardsigmoid hardswish hardtanh leaky_relu mish softplus _prelu_kernel
    binary_cross_entropy binary_cross_entropy_with_logits
    mse_loss huber_loss smooth_l1_loss log_sigmoid nll_loss nll_loss2d
    """.split()  # noqa: SIM905
)
# `torch.NAME(..., out=)` takes these operators' arguments, in half the operator's time.
_PUBLIC = frozenset(
    """
    mm addmm bmm baddbmm cat stack index_select add sub mul div neg sigmoid tanh exp log
    sin cos sqrt rsqrt reciprocal addcmul sum.dim_IntList mean.dim
    """.split()  # noqa: SIM905
)
_MEAN = 1  # ATen's number for reduction="mean"
_FILLS = {"ones_like": 1, "zeros_like": 0, "zeros": 0, "new_zeros": 0}

# A call of oneDNN costs more to make than one of torch.mm, so it takes only large
# products. A fixed rule chooses, not a timing, so that runs repeat.
ONEDNN_MULTIPLY_ADDS = 2**21


def _is_elementwise(operator: Operator) -> bool:
    return torch.Tag.pointwise in operator.tags


def can_replay(operator: Operator, arguments: Sequence[Any]) -> bool:
    name = name_of(operator).removesuffix("_").removesuffix("_backward")
    if name in ("index", "index_put"):  # A mask picks any number of values.
        return all(x is None or x.dtype == torch.int64 for x in arguments[1])
    return name in _REPLAYABLE or _is_elementwise(operator)


def bind(
    operator: Operator,
    args: list[Any],
    kwargs: dict[str, Any],
    results: list[Tensor | None],
) -> list[Kernel]:
    """Calls that leave the operator's results in `results`, or work in place if none."""
    name = name_of(operator)
    if name.removesuffix("_") in ("add", "sub", "mul", "div"):
        args = _with_tensor_operand(*args)
    if not results:
        if name == "bernoulli_" and _suits_quick_mask(*args):
            return _quick_mask(*args)
        if name in ("add_", "sub_", "mul_", "div_", "copy_"):  # A method is quicker.
            operator = getattr(Tensor, name)
        return [partial(operator, *args, **kwargs)]
    copies: list[Kernel] = []
    if len(results) == 1 and (out := results[0]) is not None:
        if "empty" in name:
            return []
        is_mean = name == "mse_loss" and args[2:] in ([], [_MEAN])
        if is_mean and args[0].shape == args[1].shape:
            return _mean_square(args[0], args[1], out)
        if _is_elementwise(operator):
            args, copies = laid_out_like(out, args)
        if kernel := _writing_to(out, operator, args, kwargs):
            return [*copies, kernel]

    def compute_and_copy() -> None:
        values = operator(*args, **kwargs)
        values = [values] if isinstance(values, Tensor) else values
        for result, value in zip(results, values, strict=True):
            if result is not None:
                result.copy_(value)

    return [*copies, compute_and_copy]


def _writing_to(
    out: Tensor, operator: Operator, args: list[Any], kwargs: dict[str, Any]
) -> Kernel | None:
    name = name_of(operator)
    if name in _FILLS:
        return partial(out.fill_, _FILLS[name])
    if name in ("clone", "_to_copy"):
        return partial(out.copy_, args[0])
    if name == "relu":  # Its own `out` form computes and then copies.
        return partial(torch.clamp_min, args[0], 0, out=out)
    if name in ("mm", "addmm") and not kwargs and _suits_onednn(*args):
        *bias, left, right = args
        linear = partial(torch_internals.onednn_linear, left, right.t(), *bias)
        return lambda: out.copy_(linear())
    if name == "bmm" and not out.is_contiguous():
        return partial(torch.bmm, args[1].mT, args[0].mT, out=out.mT)
    if name in _PUBLIC or str(operator).removeprefix("aten.") in _PUBLIC:
        return partial(getattr(torch, name), *args, **kwargs, out=out)
    # The `out` forms of some others, such as the losses, resize what they are given.
    is_safe = _is_elementwise(operator) or "softmax" in name
    if is_safe or name.endswith("loss_backward"):
        return torch_internals.with_out(operator, args, kwargs, out)
    return None


def _mean_square(x: Tensor, y: Tensor, out: Tensor) -> list[Kernel]:
    errors = torch.empty(x.shape, dtype=out.dtype)
    flat, count = errors.view(-1), out.new_tensor(errors.numel())
    return [
        partial(torch.sub, x, y, out=errors),
        partial(torch.dot, flat, flat, out=out),
        partial(out.div_, count),
    ]


def _with_tensor_operand(x: Any, other: Any, *rest: Any) -> list[Any]:
    """A Python number would be wrapped anew in each call."""
    is_precise = isinstance(x, Tensor) and x.dtype in (torch.float32, torch.float64)
    if is_precise and isinstance(other, int | float):
        other = torch.tensor(other, dtype=x.dtype)
    return [x, other, *rest]


def _suits_onednn(*operands: Tensor) -> bool:
    *bias, left, right = operands
    return (
        left.dtype == torch.float32
        and len(left) * right.numel() >= ONEDNN_MULTIPLY_ADDS
        and min(len(left), *right.shape) > 1
        and all(x.shape == right.shape[1:] and x.is_contiguous() for x in bias)
        and all(x.is_contiguous() or x.t().is_contiguous() for x in (left, right))
        and bool(torch.backends.mkldnn.enabled)
        and torch_internals.onednn_is_faster()
    )


def _suits_quick_mask(mask: Tensor, chance: object = 0.5) -> bool:
    return isinstance(chance, float) and 0.01 <= chance <= 0.99


def _quick_mask(mask: Tensor, chance: float = 0.5) -> list[Kernel]:
    """Dropout's draw from 16 random bits a value, which is five times as quick."""
    count = mask.numel()
    words = torch.empty((count + 3) // 4, dtype=torch.int64)
    numbers = words.view(torch.int16)[:count].view(mask.shape)
    limit = torch.tensor(round(chance * 2**16) - 2**15, dtype=torch.int16)
    return [
        partial(words.random_, -(2**63), None),
        partial(torch.lt, numbers, limit, out=mask),
    ]
