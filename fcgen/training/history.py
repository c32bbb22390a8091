"""What happened in a run."""

from dataclasses import dataclass, field
from statistics import fmean
from typing import Literal

from fcgen.text import counted
from fcgen.training.objective import Objective
from fcgen.training.weights import WeightCopy

StopReason = Literal["epochs", "loss_below", "patience", "diverged"]
StepName = Literal["replay", "autograd"]


@dataclass(repr=False)
class History:
    objective: Objective  # the loss that was used
    step: StepName
    goal: float | None = None  # the recipe's `loss_below`
    loss: list[float] = field(default_factory=list)  # each epoch's mean
    validation_loss: list[float] = field(default_factory=list)
    best_epoch: int = 0  # from 1: where the `watched` loss was lowest
    stopped: StopReason | None = None  # None while it runs
    kept_epoch: int | None = None  # set if the model went back to this epoch's weights
    heeds_validation: bool = True  # or else its losses are only recorded
    divergence: str = ""  # what stopped being finite, when, and what to try
    # The weights of earlier epochs, until the other folds have chosen among them.
    candidates: dict[int, WeightCopy] = field(default_factory=dict)

    @property
    def epochs(self) -> int:
        return len(self.loss)

    @property
    def watched(self) -> list[float]:
        """The validation losses, or the training losses where there are none to heed."""
        if self.heeds_validation and self.validation_loss:
            return self.validation_loss
        return self.loss

    @property
    def plateau(self) -> float | None:
        """The loss at which a run stalled short of its goal: under 1% in a quarter."""
        span = self.epochs // 8
        if self.goal is None or self.stopped in ("loss_below", "diverged") or span < 2:
            return None
        before, last = fmean(self.loss[-3 * span : -2 * span]), fmean(self.loss[-span:])
        return last if abs(before - last) <= 0.01 * abs(before) else None

    def outcome(self) -> str:
        """Why the run ended, in a sentence or two."""
        epochs = counted(self.epochs, "epoch")
        if self.stopped == "loss_below":
            text = f"The loss fell below {self.goal:g} after {epochs}."
        elif self.stopped == "patience":
            text = f"Stopped after {epochs}: no better since {self.best_epoch:,}."
        elif self.stopped == "diverged":
            text = f"Training diverged: {self.divergence}."
        else:
            text = f"Trained for {epochs}."
        if self.kept_epoch:
            text += f" Kept the weights of epoch {self.kept_epoch:,}."
        if (level := self.plateau) is not None:
            text += (
                f" The loss is stuck on a plateau at {level:.3g}, short of"
                f" {self.goal:g}: try another seed, a wider network or another"
                " learning rate."
            )
        elif self.goal is not None and self.stopped != "loss_below":
            text += f" The loss did not fall below {self.goal:g}."
        return text

    def __repr__(self) -> str:
        last = f", loss={self.loss[-1]:.4g}" if self.loss else ""
        return f"History(epochs={self.epochs}{last}, stopped={self.stopped!r})"
