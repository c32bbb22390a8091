"""Forward and backward, written out for each layer of the dense step."""

from collections.abc import Callable, Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional

from fcgen.runtime import torch_internals
from fcgen.runtime.torch_internals import onednn_linear, softmax_axis

# A call of oneDNN costs more to make than one of torch.mm, so it takes only large
# products. A fixed rule chooses, not a timing, so that runs repeat.
ONEDNN_MULTIPLY_ADDS = 2**21


class DenseLayer:
    """Keeps from `forward` what `backward` needs, and writes into `.grad` in place."""

    needs_input_grad = True  # False where nothing before it trains

    def forward(self, x: Tensor) -> Tensor:
        raise NotImplementedError

    def backward(self, grad: Tensor) -> Tensor:
        """From the gradient of the output, that of the input."""
        raise NotImplementedError


def _data(parameter: Tensor | None) -> Tensor | None:
    return None if parameter is None else parameter.detach()


def _grad(parameter: Tensor | None) -> Tensor | None:
    return parameter.grad if parameter is not None and parameter.requires_grad else None


class Linear(DenseLayer):
    def __init__(self, module: nn.Linear) -> None:
        self.weight, self.weight_grad = module.weight.detach(), _grad(module.weight)
        self.bias, self.bias_grad = _data(module.bias), _grad(module.bias)
        self.transposed = self.weight.t()
        # A product is slow when its rows are too short to fill a vector register.
        self.narrow = module.in_features < 16 and module.out_features >= 64
        self.onednn_rows = 0.0  # from this many rows, or never
        if (
            self.weight.dtype == torch.float32
            and min(self.weight.shape) > 1
            and torch.backends.mkldnn.enabled
            and torch_internals.onednn_is_faster()
        ):
            self.onednn_rows = max(2, ONEDNN_MULTIPLY_ADDS / self.weight.numel())

    def forward(self, x: Tensor) -> Tensor:
        self.x = x
        self.onednn = 0 < self.onednn_rows <= x.shape[0]
        if self.onednn:
            return onednn_linear(x, self.weight, self.bias)
        if self.bias is None:
            return torch.mm(x, self.transposed)
        return torch.addmm(self.bias, x, self.transposed)

    def backward(self, grad: Tensor) -> Tensor:
        if self.bias_grad is not None:
            torch.sum(grad, 0, out=self.bias_grad)
        if self.weight_grad is not None:
            if self.narrow:
                self.weight_grad.copy_(torch.mm(self.x.t(), grad).t())
            elif self.onednn:
                self.weight_grad.copy_(onednn_linear(grad.t(), self.x.t()))
            else:
                torch.mm(grad.t(), self.x, out=self.weight_grad)
        if not self.needs_input_grad:
            return grad
        if self.onednn:
            return onednn_linear(grad, self.transposed)
        return torch.mm(grad, self.weight)


class Norm(DenseLayer):
    def __init__(self, module: nn.BatchNorm1d | nn.LayerNorm) -> None:
        self.weight, self.weight_grad = _data(module.weight), _grad(module.weight)
        self.bias, self.bias_grad = _data(module.bias), _grad(module.bias)
        self.wanted = [True, self.weight_grad is not None, self.bias_grad is not None]
        self.eps = module.eps

    def store(self, grads: torch_internals.NormGradients) -> Tensor:
        input_grad, weight_grad, bias_grad = grads
        if self.weight_grad is not None:
            self.weight_grad.copy_(weight_grad)
        if self.bias_grad is not None:
            self.bias_grad.copy_(bias_grad)
        return input_grad


class BatchNorm(Norm):
    def __init__(self, module: nn.BatchNorm1d) -> None:
        super().__init__(module)
        self.momentum = module.momentum
        # These three follow nn.BatchNorm1d.forward.
        self.uses_batch = module.training or module.running_mean is None
        self.running = module.running_mean, module.running_var
        self.count = module.num_batches_tracked if module.training else None
        if module.training and not module.track_running_stats:
            self.running, self.count = (None, None), None
        self.one = torch.tensor(1)  # A Python number is wrapped anew in each call.

    def forward(self, x: Tensor) -> Tensor:
        momentum = self.momentum or 0.0
        if self.count is not None:
            self.count.add_(self.one)
            if self.momentum is None:
                momentum = 1 / self.count.item()
        self.x = x
        y, self.statistics = torch_internals.batch_norm(
            x, self.weight, self.bias, self.running, self.uses_batch, momentum, self.eps
        )
        return y

    def backward(self, grad: Tensor) -> Tensor:
        saved = (self.x, self.weight, self.running, self.statistics, self.uses_batch)
        return self.store(
            torch_internals.batch_norm_backward(grad, *saved, self.eps, self.wanted)
        )


class LayerNorm(Norm):
    def __init__(self, module: nn.LayerNorm) -> None:
        super().__init__(module)
        self.shape = module.normalized_shape

    def forward(self, x: Tensor) -> Tensor:
        self.x = x
        y, self.statistics = torch_internals.layer_norm(
            x, self.shape, self.weight, self.bias, self.eps
        )
        return y

    def backward(self, grad: Tensor) -> Tensor:
        saved = (self.x, self.shape, self.statistics, self.weight, self.bias)
        return self.store(
            torch_internals.layer_norm_backward(grad, *saved, self.wanted)
        )


class Dropout(DenseLayer):
    def __init__(self, module: nn.Dropout) -> None:
        self.p, self.training = module.p, module.training

    def forward(self, x: Tensor) -> Tensor:
        # PyTorch's own draw, so that one seed gives both steps the same masks.
        self.mask = functional.dropout(torch.ones_like(x), self.p, self.training)
        return x * self.mask

    def backward(self, grad: Tensor) -> Tensor:
        return grad * self.mask


class Flatten(DenseLayer):
    def __init__(self, module: nn.Flatten) -> None:
        self.start_dim = module.start_dim

    def forward(self, x: Tensor) -> Tensor:
        self.shape = x.shape
        return x.flatten(self.start_dim)

    def backward(self, grad: Tensor) -> Tensor:
        return grad.view(self.shape)


# The output of a module m for an input x. Never in place: backward may need x.
_ACTIVATIONS: Mapping[type[nn.Module], Callable[..., Tensor]] = {
    nn.ReLU: lambda m, x: x.relu(),
    nn.Sigmoid: lambda m, x: x.sigmoid(),
    nn.Tanh: lambda m, x: x.tanh(),
    nn.LeakyReLU: lambda m, x: functional.leaky_relu(x, m.negative_slope),
    nn.ELU: lambda m, x: functional.elu(x, m.alpha),
    nn.GELU: lambda m, x: functional.gelu(x, approximate=m.approximate),
    nn.SiLU: lambda m, x: functional.silu(x),
    nn.Softplus: lambda m, x: functional.softplus(x, m.beta, m.threshold),
    nn.Softmax: lambda m, x: x.softmax(softmax_axis(m)),
    nn.LogSoftmax: lambda m, x: x.log_softmax(softmax_axis(m)),
}


class Activation(DenseLayer):
    def __init__(self, module: nn.Module) -> None:
        self.module = module
        self.function = _ACTIVATIONS[type(module)]
        self.derivative = torch_internals.ACTIVATION_BACKWARDS[type(module)]

    def forward(self, x: Tensor) -> Tensor:
        self.x = x
        self.y = self.function(self.module, x)
        return self.y

    def backward(self, grad: Tensor) -> Tensor:
        return self.derivative(self.module, grad, self.x, self.y)


LAYERS: Mapping[type[nn.Module], Callable[..., DenseLayer]] = {
    nn.Linear: Linear,
    nn.BatchNorm1d: BatchNorm,
    nn.LayerNorm: LayerNorm,
    nn.Dropout: Dropout,
    nn.Flatten: Flatten,
    **dict.fromkeys(_ACTIVATIONS, Activation),
}
