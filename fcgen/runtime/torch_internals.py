"""Every use that fcgen makes of what PyTorch keeps private.

Any release may rename these or change their arguments, so ask `available` first. Without
them, models train by plain autograd, and `fcgen import` says that it cannot run.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Literal

import torch
from torch import Tensor, nn

aten = torch.ops.aten

_HOOKS = ("forward_hooks", "forward_pre_hooks", "backward_hooks", "backward_pre_hooks")
_MEAN = 1  # ATen's number for reduction="mean"

# Gradients of a norm's input, weight and bias. Those not asked for are None.
NormGradients = tuple[Tensor, Tensor, Tensor]
# The mean and the inverse standard deviation that a norm's forward pass used.
Statistics = Sequence[Tensor]


@cache
def available(purpose: Literal["import", "training"]) -> bool:
    """Whether this torch takes every call that is made for `purpose`."""
    x = torch.full((2, 2), 0.5, dtype=torch.float32, device="cpu")
    try:
        if purpose == "import":
            write_count(x)
            has_own_hooks(nn.Identity())
            has_gradient_hooks(x)
        else:
            _try_training_calls(x)
    except (AttributeError, RuntimeError, TypeError, ValueError):
        return False
    return True


def _try_training_calls(x: Tensor) -> None:
    row, one = x[0], x.new_ones(())
    has_global_hooks()
    has_hooks(nn.Identity())
    has_gradient_hooks(x)
    for kind, backward in ACTIVATION_BACKWARDS.items():
        backward(kind(), x, x, x)
    _, statistics = batch_norm(x, row, row, (None, None), True, 0.1, 1e-5)
    batch_norm_backward(x, x, row, (None, None), statistics, True, 1e-5, [True] * 3)
    _, statistics = layer_norm(x, [2], row, row, 1e-5)
    layer_norm_backward(x, x, [2], statistics, row, row, [True] * 3)
    bce_backward(one, x, x)
    nll_with_gradient(x, row.long(), None, -100)
    for decoupled in (False, True):
        tensors = [[x.clone()], [x], [x.clone()], [x.clone()], [], [one.clone()]]
        settings = {"lr": 0.1, "beta1": 0.9, "beta2": 0.9, "weight_decay": 0, "eps": 1}
        flags = {"amsgrad": False, "maximize": False}
        fused_adam(tensors, one, decoupled, settings | flags)
    if onednn_is_faster():
        onednn_linear(x, x, row)


def write_count(tensor: Tensor) -> int:
    """Rises with each change in place, to the tensor or to a view of it."""
    return tensor._version


def is_compiled_wrapper(module: nn.Module) -> bool:
    """Whether `torch.compile` returned this module. Safe with any torch."""
    return hasattr(module, "_orig_mod")


def has_global_hooks() -> bool:
    return any(getattr(nn.modules.module, f"_global_{hooks}") for hooks in _HOOKS)


def has_own_hooks(module: nn.Module) -> bool:
    return any(getattr(module, f"_{hooks}") for hooks in _HOOKS)


def has_hooks(module: nn.Module) -> bool:
    """Whether a call of the module runs hooks, or code from `module.compile()`."""
    return has_own_hooks(module) or module._compiled_call_impl is not None


def has_gradient_hooks(tensor: Tensor) -> bool:
    return bool(tensor._backward_hooks or tensor._post_accumulate_grad_hooks)


def softmax_axis(softmax: nn.Softmax | nn.LogSoftmax) -> int:
    """For an input of shape (batch, features)."""
    return 1 if softmax.dim is None else softmax.dim


# The gradient of an activation's input, from its module m, the gradient g of its
# output, its input x and its output y.
ACTIVATION_BACKWARDS: Mapping[type[nn.Module], Callable[..., Tensor]] = {
    nn.ReLU: lambda m, g, x, y: aten.threshold_backward.default(g, y, 0),
    nn.Sigmoid: lambda m, g, x, y: aten.sigmoid_backward.default(g, y),
    nn.Tanh: lambda m, g, x, y: aten.tanh_backward.default(g, y),
    nn.LeakyReLU: lambda m, g, x, y: aten.leaky_relu_backward(
        g, x, m.negative_slope, False
    ),
    nn.ELU: lambda m, g, x, y: aten.elu_backward(g, m.alpha, 1, 1, False, x),
    nn.GELU: lambda m, g, x, y: aten.gelu_backward(g, x, approximate=m.approximate),
    nn.SiLU: lambda m, g, x, y: aten.silu_backward(g, x),
    nn.Softplus: lambda m, g, x, y: aten.softplus_backward(g, x, m.beta, m.threshold),
    nn.Softmax: lambda m, g, x, y: aten._softmax_backward_data(
        g, y, softmax_axis(m), x.dtype
    ),
    nn.LogSoftmax: lambda m, g, x, y: log_softmax_backward(g, y, softmax_axis(m)),
}


def log_softmax_backward(grad: Tensor, y: Tensor, axis: int) -> Tensor:
    result: Tensor = aten._log_softmax_backward_data.default(grad, y, axis, y.dtype)
    return result


def batch_norm(
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    running: tuple[Tensor | None, Tensor | None],
    training: bool,
    momentum: float,
    eps: float,
) -> tuple[Tensor, Statistics]:
    y, *statistics = torch.native_batch_norm(
        x, weight, bias, *running, training, momentum, eps
    )
    return y, statistics


def batch_norm_backward(
    grad: Tensor,
    x: Tensor,
    weight: Tensor | None,
    running: tuple[Tensor | None, Tensor | None],
    statistics: Statistics,
    training: bool,
    eps: float,
    wanted: list[bool],
) -> NormGradients:
    grads: NormGradients = aten.native_batch_norm_backward.default(
        grad, x, weight, *running, *statistics, training, eps, wanted
    )
    return grads


def layer_norm(
    x: Tensor,
    shape: Sequence[int],
    weight: Tensor | None,
    bias: Tensor | None,
    eps: float,
) -> tuple[Tensor, Statistics]:
    y, *statistics = torch.native_layer_norm(x, shape, weight, bias, eps)
    return y, statistics


def layer_norm_backward(
    grad: Tensor,
    x: Tensor,
    shape: Sequence[int],
    statistics: Statistics,
    weight: Tensor | None,
    bias: Tensor | None,
    wanted: list[bool],
) -> NormGradients:
    grads: NormGradients = aten.native_layer_norm_backward.default(
        grad, x, shape, *statistics, weight, bias, wanted
    )
    return grads


def bce_backward(grad: Tensor, y: Tensor, targets: Tensor) -> Tensor:
    result: Tensor = aten.binary_cross_entropy_backward.default(grad, y, targets)
    return result


def nll_with_gradient(
    y: Tensor, labels: Tensor, weight: Tensor | None, ignore_index: int
) -> tuple[float, Tensor]:
    """The mean loss, and its gradient for `y`."""
    arguments = (y, labels, weight, _MEAN, ignore_index)
    loss, total_weight = aten.nll_loss_forward.default(*arguments)
    value = loss.item()
    return value, aten.nll_loss_backward.default(
        loss.fill_(1), *arguments, total_weight
    )


def fused_adam(
    tensors: Sequence[list[Tensor]],
    one: Tensor,
    decoupled: bool,
    settings: Mapping[str, float],
) -> None:
    """`torch.optim.adam.adam(fused=True)`, for tensors of one device and dtype.

    `tensors` are that function's six lists, of which the last counts the steps.
    """
    steps = tensors[-1]
    if len(steps) == 1:
        steps[0].add_(one)
    else:
        torch._foreach_add_(steps, 1)
    kernel: Callable[..., None] = (
        torch._fused_adamw_ if decoupled else torch._fused_adam_
    )
    kernel(*tensors, **settings)


@cache
def onednn_is_faster() -> bool:
    """On AMD's AVX-512 cores, MKL (behind torch.mm) has half the speed of oneDNN."""
    return (
        torch.backends.mkldnn.is_available()  # type: ignore[no-untyped-call]
        and torch.backends.cpu.get_cpu_capability() == "AVX512"
        and hasattr(torch.cpu, "get_capabilities")  # Only recent releases have it.
        and "AMD" in torch.cpu.get_capabilities().get("cpu_name", "")
    )


def onednn_linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`functional.linear`, by the operator that torch.compile emits for it."""
    linear = torch.ops.mkldnn._linear_pointwise.default
    y: Tensor = linear(x, weight, bias, "none", [], "")
    return y
