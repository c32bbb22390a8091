"""The recipe's optimizer and scheduler.

Adam, AdamW and SGD call the functions behind PyTorch's classes. Constructing one of
those classes imports torch._dynamo, which takes as long as importing torch, and their
`step` costs more than the whole of a small network's.
"""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.optim import Optimizer, lr_scheduler
from torch.optim.adam import adam
from torch.optim.sgd import sgd

from fcgen.compiler.read.recipe import Recipe

Closure = Callable[[], Any]  # fills in the gradients, and returns the loss


class Functional(Optimizer):
    """Works element by element, so it can take many parameters as one flat tensor."""

    def __init__(self, parameters: Sequence[Tensor], options: dict[str, Any]) -> None:
        super().__init__(parameters, options)
        self.parameters = [(p, p.detach(), self.state[p]) for p in parameters]

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        self.options = self.defaults | param_group  # Schedulers write to it.
        self.param_groups.append(self.options)

    def step(self, closure: Any = None) -> Any:
        return self.update(closure)

    def update(self, closure: Closure) -> Any:
        """`step` without the profiler hook that PyTorch wraps around it."""
        raise NotImplementedError


class Adam(Functional):
    def __init__(self, parameters: Sequence[Tensor], options: dict[str, Any]) -> None:
        super().__init__(parameters, {"decoupled_weight_decay": True} | options)
        self.has_complex = any(p.is_complex() for p in parameters)
        self.fused = not self.has_complex and all(
            p.device.type in ("cpu", "cuda") and p.is_contiguous() for p in parameters
        )
        self.one = torch.ones((), dtype=torch.float32)
        amsgrad = ["max_exp_avg_sq"] if options["amsgrad"] else []
        for _, value, state in self.parameters:
            for name in ["exp_avg", "exp_avg_sq", *amsgrad]:
                state[name] = torch.zeros_like(value)
            device = value.device if self.fused else "cpu"
            state["step"] = torch.zeros((), dtype=torch.float32, device=device)

    def update(self, closure: Closure) -> Any:
        loss = closure()
        values, grads, means, squares, largest, steps = [], [], [], [], [], []
        options = self.options
        for parameter, value, state in self.parameters:
            if (grad := parameter.grad) is None:
                continue
            values.append(value)
            grads.append(grad)
            means.append(state["exp_avg"])
            squares.append(state["exp_avg_sq"])
            steps.append(state["step"])
            if options["amsgrad"]:
                largest.append(state["max_exp_avg_sq"])
        tensors = (values, grads, means, squares, largest, steps)
        decoupled = options["decoupled_weight_decay"]
        settings = {
            "amsgrad": options["amsgrad"],
            "beta1": options["betas"][0],
            "beta2": options["betas"][1],
            "lr": options["lr"],
            "weight_decay": options["weight_decay"],
            "eps": options["eps"],
            "maximize": False,
        }
        if self.fused and len(values) == 1:
            # What `adam` comes to once it has sorted the tensors by device and dtype,
            # which for a small network takes longer than the update.
            steps[0].add_(self.one)
            kernel = torch._fused_adamw_ if decoupled else torch._fused_adam_
            kernel(*tensors, **settings)
        else:
            adam(
                *tensors,
                fused=self.fused,
                has_complex=self.has_complex,
                decoupled_weight_decay=decoupled,
                **settings,
            )
        return loss


class SGD(Functional):
    def update(self, closure: Closure) -> Any:
        loss = closure()
        values, grads, states, momenta = [], [], [], []
        for parameter, value, state in self.parameters:
            if (grad := parameter.grad) is not None:
                values.append(value)
                grads.append(grad)
                states.append(state)
                momenta.append(state.get("momentum_buffer"))
        options = self.options
        sgd(
            values,
            grads,
            momenta,
            foreach=len(values) > 1,
            weight_decay=options["weight_decay"],
            momentum=options["momentum"],
            lr=options["lr"],
            dampening=options["dampening"],
            nesterov=options["nesterov"],
            maximize=False,
        )
        if options["momentum"]:
            for state, momentum in zip(states, momenta, strict=True):
                state["momentum_buffer"] = momentum
        return loss


FUNCTIONAL: dict[str, type[Functional]] = {"adam": Adam, "adamw": Adam, "sgd": SGD}


class Optimization:
    """An optimizer, with its schedule. `step(closure)` returns the closure's loss."""

    def __init__(
        self, recipe: Recipe, parameters: Sequence[Tensor], batches: int
    ) -> None:
        choice = recipe.optimizer
        self.optimizer: Optimizer
        if choice.name in FUNCTIONAL:
            self.optimizer = FUNCTIONAL[choice.name](parameters, dict(choice.options))
        else:
            optimizer_class = getattr(torch.optim, choice.entry.torch_class)
            self.optimizer = optimizer_class(parameters, **choice.options)
        self.parameters = parameters
        self.batches = batches
        self.scheduler = _scheduler(recipe, self.optimizer, batches)
        self.every_batch = bool(recipe.scheduler and recipe.scheduler.entry.every_batch)
        self.step: Callable[[Closure], Any] = self._step
        if isinstance(self.optimizer, Functional) and self.scheduler is None:
            self.step = self.optimizer.update

    def _step(self, closure: Closure) -> Any:
        loss = self.optimizer.step(closure)
        if self.every_batch:
            self.scheduler.step()
        return loss

    def end_epoch(self, watched_loss: float) -> None:
        if self.scheduler is None or self.every_batch:
            return
        if isinstance(self.scheduler, lr_scheduler.ReduceLROnPlateau):
            self.scheduler.step(watched_loss)
        else:
            self.scheduler.step()

    def states(self) -> list[dict[str, Any]]:
        return [self.optimizer.state[parameter] for parameter in self.parameters]

    def replay_schedule(self, watched_losses: Sequence[float]) -> None:
        """Bring a new scheduler to where it stood after these epochs."""
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Detected call of `lr_scheduler.step")
            for loss in watched_losses:
                for _ in range(self.batches if self.every_batch else 0):
                    self.scheduler.step()
                self.end_epoch(loss)


def _scheduler(recipe: Recipe, optimizer: Optimizer, batches: int) -> Any:
    if recipe.scheduler is None:
        return None
    options = dict(recipe.scheduler.options)
    if recipe.scheduler.name == "cosine_annealing":
        options.setdefault("T_max", recipe.epochs)
    if recipe.scheduler.name == "one_cycle":
        options["total_steps"] = recipe.epochs * batches
        # PyTorch divides by zero where a phase is exactly one step long.
        options["pct_start"] *= 1 - 1e-12
    scheduler_class = getattr(lr_scheduler, recipe.scheduler.entry.torch_class)
    return scheduler_class(optimizer, **options)
