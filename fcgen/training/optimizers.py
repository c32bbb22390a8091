"""The recipe's optimizer and scheduler.

Adam, AdamW and SGD call the functions behind PyTorch's classes. Constructing one of
those classes imports torch._dynamo, which takes as long as importing torch, and their
`step` costs more than the whole of a small network's.
"""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torch.optim import Optimizer, lr_scheduler
from torch.optim.adam import adam
from torch.optim.adamw import adamw
from torch.optim.sgd import sgd

from fcgen.compiler.read.recipe import Recipe
from fcgen.runtime import torch_internals
from fcgen.training.param_groups import ParamGroup

Closure = Callable[[], float | Tensor]  # fills in the gradients, and returns the loss
Group = dict[str, Any]  # as torch.optim has it: `params`, and their options
Members = list[tuple[Tensor, dict[str, Any]]]  # each parameter, with its state
_ADAM_STATE = ("exp_avg", "exp_avg_sq", "max_exp_avg_sq", "step")


class FunctionalOptimizer(Optimizer):
    """Works element by element, so it can take many parameters as one flat tensor.

    A parameter's data is looked up in each step: a `forward` may replace it, as
    `weight.data = ...` and an LSTM's `flatten_parameters()` do.
    """

    def __init__(self, groups: list[Group], options: dict[str, Any]) -> None:
        self.members: list[tuple[Group, Members]] = []
        super().__init__(groups, options)

    def add_param_group(self, param_group: Group) -> None:
        group = self.defaults | param_group  # Schedulers write to it.
        self.param_groups.append(group)
        self.members.append((group, [(p, self.state[p]) for p in group["params"]]))

    def step(self, closure: Any = None) -> Any:
        return self.update(closure)

    def update(self, closure: Closure) -> float | Tensor:
        """`step` without the profiler hook that PyTorch wraps around it."""
        loss = closure()
        for options, members in self.members:
            self.update_group(options, members)
        return loss

    def update_group(self, options: Group, members: Members) -> None:
        raise NotImplementedError


class Adam(FunctionalOptimizer):
    def __init__(self, groups: list[Group], options: dict[str, Any]) -> None:
        # AdamW is the one of the two that lacks this option.
        super().__init__(groups, {"decoupled_weight_decay": True} | options)
        parameters = list(self.state)
        self.has_complex = any(p.is_complex() for p in parameters)
        self.fused = (
            torch_internals.available("training")
            and not self.has_complex
            and all(p.is_contiguous() for p in parameters)
            and all(p.device.type in ("cpu", "cuda") for p in parameters)
        )
        self.one_dtype = len({p.dtype for p in parameters}) == 1
        self.one = torch.ones((), dtype=torch.float32)
        amsgrad = ["max_exp_avg_sq"] if options["amsgrad"] else []
        for parameter, state in self.state.items():
            for name in ["exp_avg", "exp_avg_sq", *amsgrad]:
                state[name] = torch.zeros_like(parameter)
            device = parameter.device if self.fused else "cpu"
            state["step"] = torch.zeros((), dtype=torch.float32, device=device)

    def _tensors(self, members: Members) -> list[list[Tensor]]:
        """The six lists that `adam` takes."""
        active = [(p, state) for p, state in members if p.grad is not None]
        values = [parameter.detach() for parameter, _ in active]
        grads = [p.grad for p, _ in active if p.grad is not None]
        states = [[s[name] for _, s in active if name in s] for name in _ADAM_STATE]
        return [values, grads, *states]

    def update_group(self, options: Group, members: Members) -> None:
        tensors, settings = self._tensors(members), _adam_settings(options)
        decoupled = options["decoupled_weight_decay"]
        # The fused kernel pairs elements by their place in memory.
        fused = self.fused and all(x.is_contiguous() for x in tensors[0] + tensors[1])
        if fused and self.one_dtype and tensors[0]:
            # `adam` first sorts the tensors by device and dtype, which for a small
            # network takes longer than the update.
            torch_internals.count_step(tensors[-1], self.one)
            torch_internals.fused_adam(tensors, decoupled, settings)
        else:
            function: Callable[..., None] = adamw if decoupled else adam
            function(*tensors, fused=fused, has_complex=self.has_complex, **settings)


class ReplayAdam(Adam):
    """The replay step keeps all data and gradients in place, and fills each every time.

    So the lists are made once, and one count of steps serves all parameters.
    """

    @cached_property
    def fixed(self) -> tuple[Tensor, list[tuple[Group, list[list[Tensor]]]]]:
        """Made for the first step, by when a resumed run has its state."""
        count = next(iter(self.state.values()))["step"]
        for state in self.state.values():
            state["step"] = count
        return count, [(group, self._tensors(each)) for group, each in self.members]

    def update(self, closure: Closure) -> float | Tensor:
        loss = closure()
        count, groups = self.fixed
        count.add_(self.one)
        for options, tensors in groups:
            decoupled = options["decoupled_weight_decay"]
            torch_internals.fused_adam(tensors, decoupled, _adam_settings(options))
        return loss


def _adam_settings(options: Group) -> dict[str, Any]:
    return {
        "amsgrad": options["amsgrad"],
        "beta1": options["betas"][0],
        "beta2": options["betas"][1],
        "lr": options["lr"],
        "weight_decay": options["weight_decay"],
        "eps": options["eps"],
        "maximize": False,
    }


class SGD(FunctionalOptimizer):
    def __init__(self, groups: list[Group], options: dict[str, Any]) -> None:
        super().__init__(groups, options)
        # On the CPU it only adds overhead.
        self.foreach = groups[0]["params"][0].is_cuda

    def update_group(self, options: Group, members: Members) -> None:
        values, grads, states, momenta = [], [], [], []
        for parameter, state in members:
            if (grad := parameter.grad) is not None:
                values.append(
                    parameter.detach() if parameter.requires_grad else parameter
                )
                grads.append(grad)
                states.append(state)
                momenta.append(state.get("momentum_buffer"))
        sgd(
            values,
            grads,
            momenta,
            foreach=self.foreach,
            fused=False,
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


FUNCTIONAL = {"adam": Adam, "adamw": Adam, "sgd": SGD}


class ScheduledOptimizer:
    """An optimizer with its scheduler. `step(closure)` returns the closure's loss."""

    def __init__(
        self, recipe: Recipe, groups: list[ParamGroup], batches: int, is_replay: bool
    ) -> None:
        choice = recipe.optimizer
        given = [{"params": each.parameters, **each.options} for each in groups]
        self.optimizer: Optimizer
        if is_replay and FUNCTIONAL.get(choice.name) is Adam:
            self.optimizer = ReplayAdam(given, dict(choice.options))
        elif choice.name in FUNCTIONAL:
            self.optimizer = FUNCTIONAL[choice.name](given, dict(choice.options))
        else:
            optimizer_class = getattr(torch.optim, choice.entry.torch_class)
            self.optimizer = optimizer_class(given, **choice.options)
        self.parameters = [p for each in groups for p in each.parameters]
        self.warmup_steps = recipe.warmup_epochs * batches
        self.steps_taken = 0
        self.batches = batches
        scheduler = _scheduler(recipe, self.optimizer, batches)
        every_batch = recipe.scheduler and recipe.scheduler.entry.every_batch
        self.batch_scheduler = scheduler if every_batch else None
        self.epoch_scheduler = None if every_batch else scheduler
        self.step: Callable[[Closure], float | Tensor] = self._step
        self._update: Callable[[Any], float | Tensor] = self.optimizer.step
        if isinstance(self.optimizer, FunctionalOptimizer):
            self._update = self.optimizer.update
        if not (self.batch_scheduler or self.warmup_steps):
            self.step = self._update

    def _step(self, closure: Closure) -> float | Tensor:
        if self.steps_taken + 1 < self.warmup_steps:
            with self._rates_times((self.steps_taken + 1) / self.warmup_steps):
                loss = self._update(closure)
        else:
            loss = self._update(closure)
        self.end_batch()
        return loss

    @contextmanager
    def _rates_times(self, factor: float) -> Iterator[None]:
        """Only for one step, as schedulers work out the next rate from the last."""
        groups = self.optimizer.param_groups
        rates = [group["lr"] for group in groups]
        for group in groups:
            group["lr"] *= factor
        yield
        for group, rate in zip(groups, rates, strict=True):
            group["lr"] = rate

    def end_batch(self) -> None:
        """Move the schedule on. A batch that is skipped calls it too."""
        self.steps_taken += 1
        if self.batch_scheduler:
            self.batch_scheduler.step()

    def end_epoch(self, watched_loss: float) -> None:
        if self.epoch_scheduler is None:
            return
        if isinstance(self.epoch_scheduler, lr_scheduler.ReduceLROnPlateau):
            self.epoch_scheduler.step(watched_loss)
        else:
            self.epoch_scheduler.step()

    def states(self) -> list[dict[str, object]]:
        return [self.optimizer.state[parameter] for parameter in self.parameters]

    def replay_schedule(self, watched_losses: Sequence[float]) -> None:
        """Bring a new scheduler to where it stood after these epochs."""
        for loss in watched_losses:
            for _ in range(self.batches):
                self.end_batch()
            self.end_epoch(loss)


@contextmanager
def without_order_warning() -> Iterator[None]:
    """PyTorch warns of a scheduler that steps before it has seen `optimizer.step`."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Detected call of `lr_scheduler.step")
        yield


def _scheduler(
    recipe: Recipe, optimizer: Optimizer, batches: int
) -> lr_scheduler.LRScheduler | None:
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
    scheduler: lr_scheduler.LRScheduler = scheduler_class(optimizer, **options)
    return scheduler
