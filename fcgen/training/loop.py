"""The loop: epochs, validation, stopping and resuming, around any kind of step."""

import math
import random
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

import torch
import torch.distributed as dist
from torch import Tensor, nn

from fcgen.compiler.read.recipe import Recipe
from fcgen.errors import Refusal
from fcgen.training.batches import Batches
from fcgen.training.candidates import candidate_epochs
from fcgen.training.configure import Setup, choose_step, configure
from fcgen.training.devices import (
    choose_device,
    current_processes,
    own_random_state,
    seed_device,
    threads_for,
)
from fcgen.training.examples import Examples
from fcgen.training.history import History, StopReason
from fcgen.training.modules import (
    checking_tokens,
    evaluating,
    named_tensors,
    start_training,
)
from fcgen.training.optimizers import (
    FUNCTIONAL,
    ScheduledOptimizer,
    without_order_warning,
)
from fcgen.training.param_groups import ParamGroup, param_groups
from fcgen.training.parametrized import refresh_spectral_norms
from fcgen.training.snapshot import Snapshot
from fcgen.training.steps import TrainingStep
from fcgen.training.weights import (
    MovingAverage,
    WeightCopy,
    Weights,
    split_flat_state,
)

EpochCallback = Callable[["Training"], None]


class Diverged(Refusal):
    """The loss stopped being finite before any epoch had improved on the first weights."""


def train(
    model: nn.Module,
    examples: Examples,
    recipe: Recipe,
    *,
    validation: Examples | None = None,
    heeds_validation: bool = True,
    device: str | torch.device | None = None,
    on_epoch: EpochCallback | None = None,
    resume: Snapshot | None = None,
) -> History:
    """Train `model` in place, and leave it on the device in eval mode.

    `on_epoch` is called after each epoch, in every process. A snapshot that it takes,
    passed as `resume` with the same model, data and recipe, leads to the same weights
    as a run without a break. In a process group, give every process all of the data.
    Validation rows that are not heeded have no say in which weights are the best.
    """
    device = choose_device(device)
    with ExitStack() as stack:
        stack.enter_context(own_random_state(device, recipe.seed))
        stack.enter_context(torch.enable_grad())
        # The caller's autocast would hand each step the first one's cast weights.
        if torch.is_autocast_enabled(device.type):
            off = torch.autocast(device.type, enabled=False, cache_enabled=False)
            stack.enter_context(off)
        stack.enter_context(without_order_warning())
        model.to(device)
        if isinstance(recipe.loss, nn.Module):
            recipe.loss.to(device)
        start_training(model)
        with threads_for(0):
            processes = current_processes(device)
            setup = configure(model, examples, validation, recipe, processes)
        stack.enter_context(threads_for(setup.multiply_adds))
        # A run that began by autograd goes on so, with the same masks for dropout.
        began_with = resume.data.get("identity", {}).get("step") if resume else None
        step = choose_step(model, setup, recipe, may_replay=began_with != "autograd")
        stack.callback(step.close)
        training = Training(model, setup, step, recipe, heeds_validation)
        if resume is not None:
            training.restore(resume)
        # Inference mode spares each operation the last of autograd's bookkeeping.
        with torch.inference_mode(step.name == "replay"):
            training.run(on_epoch)
    model.eval()
    return training.history


class Training:
    """A run in progress. A callback reads `history`, and may take a `snapshot`."""

    def __init__(
        self,
        model: nn.Module,
        setup: Setup,
        step: TrainingStep,
        recipe: Recipe,
        heeds_validation: bool = True,
    ) -> None:
        self.model, self.step, self.recipe = model, step, recipe
        self.batches, self.validation = setup.batches, setup.validation
        self.processes = self.batches.processes
        self.heeded = self.validation if heeds_validation else None
        self.history = History(
            setup.objective,
            step.name,
            recipe.loss_below,
            heeds_validation=heeds_validation,
        )
        is_replay = step.name == "replay"
        groups = param_groups(model, step.parameters, recipe)
        is_flat = len(groups) == 1 and recipe.optimizer.name in FUNCTIONAL
        if step.flat is not None and is_flat:
            groups = [ParamGroup([step.flat], groups[0].options)]
        self.optimizer = ScheduledOptimizer(
            recipe, groups, len(self.batches.sizes), is_replay
        )
        self.weights = Weights(model, step.flat, self.processes.device)
        self.average: MovingAverage | None = None
        if recipe.ema_decay is not None:
            self.average = MovingAverage(self.weights, recipe.ema_decay)
        self.first_weights = self.weights.copy()
        self.best_weights = self.first_weights
        self.best_weights_epoch = 0
        self.keeps_best = bool(recipe.patience and self.validation)
        self.candidate_epochs = set() if self.keeps_best else candidate_epochs(recipe)
        self.saw_every_row = False  # in the last epoch
        # Not `seed` itself, whose first numbers became the initial weights.
        self.first_seed = random.Random(recipe.seed).getrandbits(62)
        self.shuffled = (
            self.batches.shuffled_views if is_replay else self.batches.shuffled
        )

    def run(self, on_epoch: EpochCallback | None) -> None:
        """Train to the end. A refusal leaves the model with the weights it came with."""
        try:
            # Once the model has seen every row, later epochs need not wait for checks.
            with checking_tokens(self.model):
                while self.history.stopped is None and not self.saw_every_row:
                    self._run_epoch(on_epoch)
            while self.history.stopped is None:
                self._run_epoch(on_epoch)
        except Refusal:
            self.weights.load(self.first_weights)
            raise
        if self.keeps_best:
            self._go_back_to_best_weights()
        elif self.average and self.history.stopped != "diverged":
            self._load_result(self.average.tensors)
            self._share_buffers()

    def _run_epoch(self, on_epoch: EpochCallback | None) -> None:
        history = self.history
        epoch = len(history.loss) + 1
        # Each epoch has seeds of its own, so a snapshot needs no random state.
        rank, size, device = self.processes
        seed_device(device, self.first_seed + 1 + (epoch - 1) * size + rank)
        # A training loss vouches for the weights that its epoch began with. Those that
        # it ended with are untried, and may be ruined already.
        weights_before = None if self.heeded else self._result()
        loss = self._mean(self.train_epoch(), self.batches)
        tried = loss
        if self.validation:
            with self._holding_result():
                tried = self._validate(self.validation)
        watched = tried if self.heeded else loss
        if not (math.isfinite(loss) and math.isfinite(tried)):
            if math.isfinite(loss):
                self._diverge(f"the validation loss became {tried} in epoch {epoch:,}")
            else:
                self._diverge(f"the loss became {loss} in epoch {epoch:,}")
            return
        if epoch == 1 or watched < history.watched[history.best_epoch - 1]:
            history.best_epoch = epoch
            if weights_before is None:
                self.best_weights, self.best_weights_epoch = self._result(), epoch
            else:
                self.best_weights, self.best_weights_epoch = weights_before, epoch - 1
        history.loss.append(loss)
        if self.validation:
            history.validation_loss.append(tried)
        if epoch in self.candidate_epochs:
            with self._holding_result():
                tensors = named_tensors(self.model).items()
                history.candidates[epoch] = {
                    name: x.detach().to("cpu", copy=True) for name, x in tensors
                }
        history.stopped = self._reason_to_stop(epoch, loss)
        if history.stopped:
            self._share_buffers()
            if not all(p.isfinite().all() for p in self.step.parameters):
                self._diverge(f"the weights stopped being finite in epoch {epoch:,}")
                return
        self.optimizer.end_epoch(watched)
        if on_epoch is not None:
            on_epoch(self)

    def train_epoch(self) -> float | Tensor:
        """The weighted sum of the batches' losses. It never waits for the device."""
        batches = self.shuffled(self.first_seed - self.history.epochs)
        update, gradients = self.optimizer.step, self.step.gradients
        total: float | Tensor = 0.0
        self.saw_every_row = True
        for batch in batches:
            if batch.whole_weight:
                total += update(partial(gradients, batch)) * batch.weight
                if self.average:
                    self.average.update()
            else:
                self.optimizer.end_batch()
                self.saw_every_row = False
        return total

    def _result(self) -> WeightCopy:
        """The weights that the run would give if it ended now."""
        if self.average and self.average.tensors:
            return self.average.copy()
        return self.weights.copy()

    def _load_result(self, weights: WeightCopy) -> None:
        self.weights.load(weights)
        if self.average:
            refresh_spectral_norms(self.model)

    @contextmanager
    def _holding_result(self) -> Iterator[None]:
        """For a while, the model has the average of its weights, if one is kept."""
        if not self.average:
            yield
            return
        self._share_buffers()
        trained = self.weights.copy()
        self._load_result(self.average.tensors)
        yield
        self.weights.load(trained)

    @torch.no_grad()
    def _validate(self, batches: Batches) -> float:
        self._share_buffers()
        objective = self.history.objective
        total: float | Tensor = 0.0
        with evaluating(self.model):
            for inputs, targets, weight, _ in batches.in_order():
                if weight:
                    total += objective(self.model(*inputs), targets) * weight
        return self._mean(total, batches)

    def _mean(self, total: float | Tensor, batches: Batches) -> float:
        if self.processes.size > 1:
            device = self.processes.device
            total = torch.tensor(float(total), dtype=torch.float64, device=device)
            dist.all_reduce(total)
        return float(total) / batches.weight

    def _share_buffers(self) -> None:
        """Rank 0's batch-norm statistics count, as they do in each step of DDP."""
        if self.processes.size > 1:
            for buffer in self.model.buffers():
                dist.broadcast(buffer, 0)

    def _reason_to_stop(self, epoch: int, loss: float) -> StopReason | None:
        recipe = self.recipe
        if recipe.loss_below is not None and loss < recipe.loss_below:
            return "loss_below"
        if recipe.patience and epoch - self.history.best_epoch >= recipe.patience:
            return "patience"
        return "epochs" if epoch >= recipe.epochs else None

    def _go_back_to_best_weights(self) -> None:
        self._load_result(self.best_weights)
        self._share_buffers()
        self.history.kept_epoch = self.best_weights_epoch

    def _diverge(self, what: str) -> None:
        """End the run at its best weights, or raise if the first ones are as good."""
        advice = self._advice_on_divergence()
        improved = self.best_weights_epoch > 0
        if improved and self.heeded:
            self.weights.load(self.first_weights)
            first_loss = self._validate(self.heeded)
            improved = not first_loss <= min(self.history.validation_loss)  # or is NaN
        if not improved:
            raise Diverged(what, advice)
        self._go_back_to_best_weights()
        self.history.stopped = "diverged"
        self.history.divergence = f"{what}; {advice}"

    def _advice_on_divergence(self) -> str:
        splits = {"training": self.batches, "validation": self.validation}
        for split, batches in splits.items():
            for tensor in batches.tensors if batches else []:
                if len(places := (~tensor.isfinite()).nonzero()):
                    return (
                        f"row {int(places[0, 0]):,} of the {split} data, counting from"
                        " 0, holds NaN or infinity: fill it in or drop it"
                    )
        advice = "lower the learning rate, scale the data, or set clip_grad_norm"
        if self.history.objective.name == "bce":
            return f"bce needs a final sigmoid; if there is one, {advice}"
        return advice

    def _identity(self) -> dict[str, object]:
        """What a run must share with the one that it resumes."""
        return {
            "model": {
                name: list(t.shape) for name, t in named_tensors(self.model).items()
            },
            "device": self.processes.device.type,
            "step": self.step.name,
            "optimizer": self.recipe.optimizer.name,
            "number of rows": self.batches.rows,
            "validation": self.validation is not None,
        }

    def snapshot(self) -> Snapshot:
        """The whole state. It asks nothing of other processes: rank 0's serves all."""
        history = self.history
        return Snapshot.of(
            {
                "identity": self._identity(),
                "weights": named_tensors(self.model),
                "best_weights": self.best_weights,
                "best_weights_epoch": self.best_weights_epoch,
                "average": self.average.tensors if self.average else {},
                "candidates": {str(n): x for n, x in history.candidates.items()},
                "optimizer": self.optimizer.states(),
                "epochs": history.epochs,
                "best_epoch": history.best_epoch,
                "loss": torch.tensor(history.loss, dtype=torch.float64),
                "validation_loss": torch.tensor(
                    history.validation_loss, dtype=torch.float64
                ),
            }
        )

    def restore(self, snapshot: Snapshot) -> None:
        identity = snapshot.data.get("identity", {})
        for key, value in self._identity().items():
            if key != "step" and identity.get(key) != value:
                raise Refusal(
                    f"the run to resume had a different {key}",
                    "resume it with the spec, data, device and processes that it had",
                )
        state, history = snapshot.state(self.processes.device), self.history
        if self.step.flat is None and identity["step"] != "autograd":
            split_flat_state(state, self.weights.parameters)
        self.weights.load(state["weights"])
        if self.average:
            self.average.tensors = state["average"]
        states = zip(self.optimizer.states(), state["optimizer"], strict=True)
        for own, saved in states:
            own.update(saved)
        history.loss = state["loss"].tolist()
        history.validation_loss = state["validation_loss"].tolist()
        history.best_epoch = state["best_epoch"]
        history.candidates = {int(n): x for n, x in state.get("candidates", {}).items()}
        # Snapshots of fcgen 0.1 hold the best weights only under `patience`.
        if state["best_weights"]:
            self.best_weights = state["best_weights"]
            epoch = state.get("best_weights_epoch", history.best_epoch)
        else:
            self.best_weights, epoch = self.weights.copy(), history.epochs
        self.best_weights_epoch = epoch
        history.stopped = self._reason_to_stop(history.epochs, history.loss[-1])
        if history.stopped is None:
            self.optimizer.replay_schedule(history.watched)
