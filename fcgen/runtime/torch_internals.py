"""Every use that fcgen makes of what PyTorch keeps private.

Any release may rename these or change their arguments, so ask `available` first. Without
them, models train by plain autograd, and `fcgen import` says that it cannot run.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import cache, partial
from typing import Any, Literal

import torch
from torch import Tensor, nn

Operator = Any  # One overload of an operator, such as torch.ops.aten.add.Tensor.

_HOOKS = ("forward_hooks", "forward_pre_hooks", "backward_hooks", "backward_pre_hooks")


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
    except (AttributeError, ImportError, RuntimeError, TypeError, ValueError):
        return False
    return True


def _try_training_calls(x: Tensor) -> None:
    row, one = x[0], x.new_ones(())
    has_global_hooks()
    has_hooks(nn.Identity())
    has_gradient_hooks(x)

    def run(operator: Operator, args: Any, kwargs: dict[str, Any]) -> object:
        name_of(operator)
        writes_in_place(operator)
        with_out(operator, args, kwargs, x)
        return operator(*args, **kwargs)

    with intercepting(run):
        x.neg()
    for decoupled in (False, True):
        tensors = [[x.clone()], [x], [x.clone()], [x.clone()], [], [one.clone()]]
        settings = {"lr": 0.1, "beta1": 0.9, "beta2": 0.9, "weight_decay": 0, "eps": 1}
        flags = {"amsgrad": False, "maximize": False}
        count_step(tensors[-1], one)
        fused_adam(tensors, decoupled, settings | flags)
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


def intercepting(
    run: Callable[[Operator, Any, dict[str, Any]], object],
) -> AbstractContextManager[object]:
    """Hand each operator to `run`, those that autograd calls in backward too."""
    from torch.utils._python_dispatch import TorchDispatchMode

    class Mode(TorchDispatchMode):  # type: ignore[no-untyped-call]
        @classmethod
        def _should_skip_dynamo(cls) -> bool:
            return False  # To skip torch._dynamo, it would import it.

        def __torch_dispatch__(
            self, func: Operator, types: object, args: Any = (), kwargs: Any = None
        ) -> object:
            return run(func, args, kwargs or {})

    return Mode()  # type: ignore[no-untyped-call]


def name_of(operator: Operator) -> str:
    """Such as "add_". One that is not PyTorch's own keeps its namespace."""
    return str(operator._schema.name).removeprefix("aten::")


def writes_in_place(operator: Operator) -> bool:
    return bool(operator._schema.is_mutable)


def with_out(
    operator: Operator, args: Sequence[object], kwargs: dict[str, Any], out: Tensor
) -> Callable[[], object] | None:
    """A call of the overload that writes its one result to `out`, if there is one."""
    if found := _out_overload(operator):
        overload, keyword = found
        return partial(overload._op, *args, **kwargs, **{keyword: out})
    return None


@cache
def _out_overload(operator: Operator) -> tuple[Operator, str] | None:
    wanted = [(each.name, each.type) for each in operator._schema.arguments]
    for name in operator.overloadpacket.overloads():
        overload = getattr(operator.overloadpacket, name)
        arguments = overload._schema.arguments
        others = [(each.name, each.type) for each in arguments[:-1]]
        if arguments and arguments[-1].is_out and others == wanted:
            return overload, arguments[-1].name
    return None


def count_step(counts: list[Tensor], one: Tensor) -> None:
    if counts[0].is_cpu:  # A Python number would be wrapped anew for each.
        torch._foreach_add_(counts, [one] * len(counts))
    else:
        torch._foreach_add_(counts, 1)


def fused_adam(
    tensors: Sequence[list[Tensor]], decoupled: bool, settings: Mapping[str, float]
) -> None:
    """`torch.optim.adam.adam(fused=True)`, for tensors of one device and dtype.

    `tensors` are that function's six lists. The last must count this step already.
    """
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
