"""The loop: epochs, validation, stopping and resuming, around any kind of step."""

import math
import random
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import NoReturn

import torch
import torch.distributed as dist
from torch import Tensor, nn

from fcgen.compiler.read.recipe import Recipe
from fcgen.errors import Refusal
from fcgen.training.devices import (
    choose_device,
    current_processes,
    own_random_state,
    seed_device,
    threads_for,
)
from fcgen.training.evaluation import evaluating, tokens_in_range
from fcgen.training.examples import Batches, Examples
from fcgen.training.history import History, Stop
from fcgen.training.optimizers import FUNCTIONAL, Optimization
from fcgen.training.plan import Plan, choose_step, make_plan
from fcgen.training.snapshot import Snapshot
from fcgen.training.steps import Step


class Diverged(Refusal):
    """The loss is no longer finite. The model is back at the weights it came with."""


def train(
    model: nn.Module,
    examples: Examples,
    recipe: Recipe,
    *,
    validation: Examples | None = None,
    device: str | torch.device | None = None,
    on_epoch: Callable[["Training"], None] | None = None,
    resume: Snapshot | None = None,
) -> History:
    """Train `model` in place, and leave it on the device in eval mode.

    `on_epoch` is called after each epoch, in every process. A snapshot that it takes,
    passed as `resume` with the same data and recipe, leads to the same weights as a
    run without a break. In a process group, give every process all of the data.
    """
    device = choose_device(device)
    with ExitStack() as stack:
        stack.enter_context(own_random_state(device, recipe.seed))
        stack.enter_context(torch.enable_grad())
        stack.enter_context(tokens_in_range())
        model.to(device)
        if isinstance(recipe.loss, nn.Module):
            recipe.loss.to(device)
        if not model.training:  # Else a part that was put in eval mode stays so.
            model.train()
        with threads_for(0):
            processes = current_processes(device)
            plan = make_plan(model, examples, validation, recipe, processes)
        stack.enter_context(threads_for(plan.multiply_adds))
        step = choose_step(model, plan, recipe)
        stack.callback(step.close)
        training = Training(model, plan, step, recipe)
        if resume is not None:
            training.restore(resume)
        training.run(on_epoch)
    model.eval()
    return training.history


class Training:
    """A run in progress. A callback reads `history`, and may take a `snapshot`."""

    def __init__(
        self, model: nn.Module, plan: Plan, step: Step, recipe: Recipe
    ) -> None:
        self.model, self.plan, self.step, self.recipe = model, plan, step, recipe
        self.processes = plan.batches.processes
        self.history = History(plan.objective, step.name, recipe.loss_below)
        parameters: list[Tensor] = list(step.parameters)
        if step.flat is not None and recipe.optimizer.name in FUNCTIONAL:
            parameters = [step.flat]
        self.optimization = Optimization(recipe, parameters, len(plan.batches.sizes))
        # Inference mode spares each operation the last of autograd's bookkeeping.
        self.grad_mode = torch.inference_mode(not step.needs_autograd)
        self.first_weights = self._copy_weights()
        self.best_weights: dict[str, Tensor] = {}
        # Not `seed` itself, whose first numbers became the initial weights.
        self.first_seed = random.Random(recipe.seed).getrandbits(62)
        # The dense step never changes its inputs, so one full batch serves each epoch.
        reuses = step.name == "dense" and len(plan.batches.sizes) == 1
        self.only_batch = list(plan.batches.in_order()) if reuses else None

    def run(self, on_epoch: Callable[["Training"], None] | None) -> None:
        history, validation = self.history, self.plan.validation
        while history.stopped is None:
            try:
                loss = self._mean(self.sum_of_epoch(), self.plan.batches)
                held_out = self._validate(validation) if validation else None
            except RuntimeError as error:
                if "between 0 and 1" not in str(error):  # bce refuses NaN, too.
                    raise
                self._diverge("bce met an output that is not between 0 and 1")
            self._record(loss, held_out)
            if on_epoch is not None:
                on_epoch(self)
        if self.best_weights:
            self._load_weights(self.best_weights)
            history.kept_best = True

    def sum_of_epoch(self) -> float | Tensor:
        """Train for one epoch, without ever waiting for the device."""
        # Each epoch has seeds of its own, so a snapshot needs no random state.
        rank, size, device = self.processes
        epoch = len(self.history.loss)
        if self.step.draws:
            seed_device(device, self.first_seed + 1 + epoch * size + rank)
        batches = self.only_batch or self.plan.batches.shuffled(self.first_seed - epoch)
        step, gradients = self.optimization.step, self.step.gradients
        total: float | Tensor = 0.0
        with self.grad_mode:
            for batch in batches:
                total += step(partial(gradients, batch)) * batch.rows
        return total

    @torch.no_grad()
    def _validate(self, batches: Batches) -> float:
        self._share_buffers()
        total: float | Tensor = 0.0
        with evaluating(self.model):
            for inputs, targets, rows, _ in batches.in_order():
                if rows:
                    total += self.plan.objective(self.model(*inputs), targets) * rows
        return self._mean(total, batches)

    def _mean(self, total: float | Tensor, batches: Batches) -> float:
        if self.processes.size > 1:
            device = self.processes.device
            total = torch.tensor(float(total), dtype=torch.float64, device=device)
            dist.all_reduce(total)
        return float(total) / batches.rows

    def _share_buffers(self) -> None:
        """Rank 0's batch-norm statistics count, as they do in each step of DDP."""
        if self.processes.size > 1:
            for buffer in self.model.buffers():
                dist.broadcast(buffer, 0)

    def _record(self, loss: float, held_out: float | None) -> None:
        history = self.history
        watched = loss if held_out is None else held_out
        if not math.isfinite(loss):
            self._diverge(f"the loss became {loss}")
        if not math.isfinite(watched):
            self._diverge(f"the validation loss became {watched}")
        if not history.loss or watched < history.watched[history.best_epoch - 1]:
            history.best_epoch = len(history.loss) + 1
            if self.recipe.patience and held_out is not None:
                self.best_weights = self._copy_weights()
        stopped = self._reason_to_stop(len(history.loss) + 1, loss)
        if stopped:
            self._share_buffers()
            # An epoch's loss is from before its last update.
            if not all(p.isfinite().all() for p in self.step.parameters):
                self._diverge("the weights stopped being finite")
        history.loss.append(loss)
        if held_out is not None:
            history.validation_loss.append(held_out)
        history.stopped = stopped
        self.optimization.end_epoch(watched)

    def _reason_to_stop(self, epochs: int, loss: float) -> Stop | None:
        recipe = self.recipe
        if recipe.loss_below is not None and loss < recipe.loss_below:
            return "loss_below"
        if recipe.patience and epochs - self.history.best_epoch >= recipe.patience:
            return "patience"
        return "epochs" if epochs >= recipe.epochs else None

    def _diverge(self, what: str) -> NoReturn:
        self._load_weights(self.first_weights)
        help = "lower the learning rate, scale the data, or set clip_grad_norm"
        if self.plan.objective.name == "bce":
            help = f"bce needs a final sigmoid; if there is one, {help}"
        splits = {"validation": self.plan.validation, "training": self.plan.batches}
        for split, batches in splits.items():
            for tensor in batches.tensors if batches else []:
                if len(places := (~tensor.isfinite()).nonzero()):
                    help = (
                        f"row {int(places[0, 0]):,} of the {split} data, counting from"
                        " 0, holds NaN or infinity: fill it in or drop it"
                    )
        raise Diverged(f"{what} in epoch {self.history.epochs + 1:,}", help)

    def _weights(self) -> dict[str, Tensor]:
        return dict([*self.model.named_parameters(), *self.model.named_buffers()])

    def _copy_weights(self) -> dict[str, Tensor]:
        weights = self._weights().items()
        return {name: tensor.detach().to("cpu", copy=True) for name, tensor in weights}

    def _load_weights(self, values: dict[str, Tensor]) -> None:
        for name, tensor in self._weights().items():
            tensor.detach().copy_(values[name])

    def _identity(self) -> dict[str, object]:
        """What a run must share with the one that it resumes."""
        return {
            "device": self.processes.device.type,
            "step": self.step.name,
            "optimizer": self.recipe.optimizer.name,
            "number of rows": self.plan.batches.rows,
            "validation": self.plan.validation is not None,
            "model": {name: list(t.shape) for name, t in self._weights().items()},
        }

    def snapshot(self) -> Snapshot:
        """The whole state. It asks nothing of other processes: rank 0's serves all."""
        history = self.history
        return Snapshot.of(
            {
                "identity": self._identity(),
                "weights": self._weights(),
                "best_weights": self.best_weights,
                "optimizer": self.optimization.states(),
                "epochs": history.epochs,
                "best_epoch": history.best_epoch,
                "loss": torch.tensor(history.loss, dtype=torch.float64),
                "validation_loss": torch.tensor(
                    history.validation_loss, dtype=torch.float64
                ),
            }
        )

    def restore(self, snapshot: Snapshot) -> None:
        for key, value in self._identity().items():
            if snapshot.data.get("identity", {}).get(key) != value:
                raise Refusal(
                    f"the run to resume had a different {key}",
                    "resume it with the spec, data, device and processes that it had",
                )
        state, history = snapshot.state(self.processes.device), self.history
        self._load_weights(state["weights"])
        self.best_weights = state["best_weights"]
        states = zip(self.optimization.states(), state["optimizer"], strict=True)
        for own, saved in states:
            own.update(saved)
        history.loss = state["loss"].tolist()
        history.validation_loss = state["validation_loss"].tolist()
        history.best_epoch = state["best_epoch"]
        history.stopped = self._reason_to_stop(history.epochs, history.loss[-1])
        if history.stopped is None:
            self.optimization.replay_schedule(history.watched)
