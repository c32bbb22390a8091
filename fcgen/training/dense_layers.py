"""Forward and backward, written out for each layer of the dense step."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

aten = torch.ops.aten


class Layer:
    """Keeps from `forward` what `backward` needs, and writes into `.grad` in place."""

    first = False  # nothing before it trains, so its input needs no gradient

    def __init__(self, module: Any) -> None:
        self.module = module
        self.weight, self.weight_grad = _parts(getattr(module, "weight", None))
        self.bias, self.bias_grad = _parts(getattr(module, "bias", None))
        self.wanted = [True, self.weight_grad is not None, self.bias_grad is not None]

    def forward(self, x: Tensor) -> Tensor:
        raise NotImplementedError

    def backward(self, grad: Tensor) -> Tensor:
        """From the gradient of the output, that of the input."""
        raise NotImplementedError

    def keep(self, grad: Tensor, weight_grad: Tensor, bias_grad: Tensor) -> Tensor:
        if self.weight_grad is not None:
            self.weight_grad.copy_(weight_grad)
        if self.bias_grad is not None:
            self.bias_grad.copy_(bias_grad)
        return grad


def _parts(parameter: Tensor | None) -> tuple[Any, Tensor | None]:
    if parameter is None:
        return None, None
    return parameter.detach(), parameter.grad if parameter.requires_grad else None


# On AMD's AVX-512 cores, MKL (behind torch.mm) reaches half the speed of oneDNN, whose
# calls cost more to make. A fixed rule chooses, not a timing, so that runs repeat.
ONEDNN_WORK = 2**21
ONEDNN_IS_FASTER = (
    hasattr(torch.ops.mkldnn, "_linear_pointwise")
    and "AMD" in torch.cpu.get_capabilities().get("cpu_name", "")
    and torch.backends.cpu.get_cpu_capability() == "AVX512"
)


def _onednn_linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Any:
    """`functional.linear`, by the operator that torch.compile emits for it."""
    return torch.ops.mkldnn._linear_pointwise.default(x, weight, bias, "none", [], "")


class Linear(Layer):
    def __init__(self, module: nn.Linear) -> None:
        super().__init__(module)
        self.transposed = self.weight.t()
        # A product is slow when its rows are too short to fill a vector register.
        self.narrow = module.in_features < 16 and module.out_features >= 64
        self.onednn_rows = math.inf
        suits = self.weight.dtype == torch.float32 and min(self.weight.shape) > 1
        if suits and ONEDNN_IS_FASTER and torch.backends.mkldnn.enabled:
            self.onednn_rows = max(2, ONEDNN_WORK / self.weight.numel())

    def forward(self, x: Tensor) -> Any:
        self.x = x
        self.onednn = x.shape[0] >= self.onednn_rows
        if self.onednn:
            return _onednn_linear(x, self.weight, self.bias)
        if self.bias is None:
            return torch.mm(x, self.transposed)
        return torch.addmm(self.bias, x, self.transposed)

    def backward(self, grad: Tensor) -> Any:
        if self.bias_grad is not None:
            torch.sum(grad, 0, out=self.bias_grad)
        if self.weight_grad is not None:
            if self.narrow:
                self.weight_grad.copy_(torch.mm(self.x.t(), grad).t())
            elif self.onednn:
                self.weight_grad.copy_(_onednn_linear(grad.t(), self.x.t()))
            else:
                torch.mm(grad.t(), self.x, out=self.weight_grad)
        if self.first:
            return grad
        if self.onednn:
            return _onednn_linear(grad, self.transposed)
        return torch.mm(grad, self.weight)


class BatchNorm(Layer):
    def forward(self, x: Tensor) -> Tensor:
        norm = self.module
        momentum, running = norm.momentum, (None, None)
        if norm.track_running_stats:
            running = norm.running_mean, norm.running_var
            count = norm.num_batches_tracked.add_(1)
            momentum = 1 / count.item() if momentum is None else momentum
        self.x = x
        y, *self.statistics = torch.native_batch_norm(
            x, self.weight, self.bias, *running, True, momentum or 0.0, norm.eps
        )
        return y

    def backward(self, grad: Tensor) -> Tensor:
        saved = (self.x, self.weight, None, None, *self.statistics)
        grads = aten.native_batch_norm_backward.default(
            grad, *saved, True, self.module.eps, self.wanted
        )
        return self.keep(*grads)


class LayerNorm(Layer):
    def forward(self, x: Tensor) -> Tensor:
        self.x = x
        y, *self.statistics = torch.native_layer_norm(
            x, self.module.normalized_shape, self.weight, self.bias, self.module.eps
        )
        return y

    def backward(self, grad: Tensor) -> Tensor:
        saved = (self.x, self.module.normalized_shape, *self.statistics)
        grads = aten.native_layer_norm_backward.default(
            grad, *saved, self.weight, self.bias, self.wanted
        )
        return self.keep(*grads)


class Dropout(Layer):
    def forward(self, x: Tensor) -> Tensor:
        # PyTorch's own draw, so that one seed gives both steps the same masks.
        self.mask = torch.dropout(torch.ones_like(x), self.module.p, True)
        return x * self.mask

    def backward(self, grad: Tensor) -> Tensor:
        return grad * self.mask


# For a module m: y from x, and the gradient of x from the gradient g of y.
_STATELESS: Mapping[type, tuple[Callable[..., Any], Callable[..., Any]]] = {
    nn.ReLU: (
        lambda m, x: x.relu(),
        lambda m, g, x, y: aten.threshold_backward.default(g, y, 0),
    ),
    nn.Sigmoid: (
        lambda m, x: x.sigmoid(),
        lambda m, g, x, y: aten.sigmoid_backward.default(g, y),
    ),
    nn.Tanh: (
        lambda m, x: x.tanh(),
        lambda m, g, x, y: aten.tanh_backward.default(g, y),
    ),
    nn.LeakyReLU: (
        lambda m, x: functional.leaky_relu(x, m.negative_slope),
        lambda m, g, x, y: aten.leaky_relu_backward(g, x, m.negative_slope, False),
    ),
    nn.ELU: (
        lambda m, x: functional.elu(x, m.alpha),
        lambda m, g, x, y: aten.elu_backward(g, m.alpha, 1, 1, False, x),
    ),
    nn.GELU: (
        lambda m, x: functional.gelu(x, approximate=m.approximate),
        lambda m, g, x, y: aten.gelu_backward(g, x, approximate=m.approximate),
    ),
    nn.SiLU: (
        lambda m, x: functional.silu(x),
        lambda m, g, x, y: aten.silu_backward(g, x),
    ),
    nn.Softplus: (
        lambda m, x: functional.softplus(x, m.beta, m.threshold),
        lambda m, g, x, y: aten.softplus_backward(g, x, m.beta, m.threshold),
    ),
    nn.Softmax: (
        lambda m, x: x.softmax(_axis(m)),
        lambda m, g, x, y: aten._softmax_backward_data(g, y, _axis(m), x.dtype),
    ),
    nn.LogSoftmax: (
        lambda m, x: x.log_softmax(_axis(m)),
        lambda m, g, x, y: aten._log_softmax_backward_data(g, y, _axis(m), x.dtype),
    ),
    nn.Flatten: (
        lambda m, x: x.flatten(1),
        lambda m, g, x, y: g.view_as(x),
    ),
}


def _axis(softmax: nn.Softmax) -> int:
    return 1 if softmax.dim is None else softmax.dim


class Stateless(Layer):
    def __init__(self, module: nn.Module) -> None:
        self.module = module
        self.function, self.derivative = _STATELESS[type(module)]

    def forward(self, x: Tensor) -> Any:
        self.x = x
        self.y = self.function(self.module, x)
        return self.y

    def backward(self, grad: Tensor) -> Any:
        return self.derivative(self.module, grad, self.x, self.y)


LAYERS: Mapping[type, type[Layer]] = {
    nn.Linear: Linear,
    nn.BatchNorm1d: BatchNorm,
    nn.LayerNorm: LayerNorm,
    nn.Dropout: Dropout,
    **dict.fromkeys(_STATELESS, Stateless),
}
