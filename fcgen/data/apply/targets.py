"""From a target to what the loss compares, and from a network's output back again."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from fcgen.data.apply.answers import Answers
from fcgen.data.apply.features import positions_in
from fcgen.data.cells import shown
from fcgen.data.values import Array, Floats, Indices
from fcgen.errors import Refusal

# What an output still needs. A network that ends in a sigmoid or softmax needs "none".
Link = Literal["softmax", "sigmoid", "exp", "none"]


def _linked(outputs: Floats, link: Link) -> Floats:
    """Softmax is left unnormalised."""
    if link == "softmax":
        outputs = outputs - outputs.max(axis=-1, keepdims=True)
    elif link == "sigmoid":
        outputs = -np.logaddexp(0, -outputs)
    return outputs if link == "none" else np.exp(outputs)


@dataclass(frozen=True)
class Classes:
    name: str
    shape: tuple[int, ...]
    """Of one sample's target: empty unless there is a class at each position."""
    labels: list[str]
    link: Link
    axis: int | None
    """Of the classes in a batch's output. None where one output says yes or no."""

    def encode(self, answers: Answers, rows: Indices) -> Indices:
        """Class numbers. A label that training did not see is `UNKNOWN`."""
        values = answers.values[rows]
        distinct, codes = np.unique(values, return_inverse=True)
        words = [answers.label(value) for value in distinct.tolist()]
        return positions_in(self.labels, words)[codes].reshape(values.shape)

    def probabilities(self, outputs: Array) -> Floats:
        """With the classes on the last axis."""
        outputs = outputs.astype(np.float64)
        if self.axis is None:
            yes = _linked(outputs.reshape(-1, *self.shape), self.link)
            return np.stack([1 - yes, yes], axis=-1)
        weights = _linked(np.moveaxis(outputs, self.axis, -1), self.link)
        weights = weights.clip(np.finfo(np.float64).tiny)
        shares: Floats = weights / weights.sum(axis=-1, keepdims=True)
        return shares.reshape(-1, *self.shape, len(self.labels))


@dataclass(frozen=True)
class Quantity:
    """The network learns `(value - center) / scale`, along the target's last axis."""

    name: str
    shape: tuple[int, ...]
    center: list[float]
    scale: list[float]
    link: Link = "none"

    def encode(self, answers: Answers, rows: Indices) -> Array:
        if answers.words:
            raise Refusal(
                f"the target {shown(answers.name)} holds words such as "
                f"{shown(answers.words[0])}, where training had numbers"
            )
        scaled = (answers.values[rows] - self.center) / self.scale
        return np.asarray(scaled, np.float32)

    def values(self, outputs: Array) -> Floats:
        shaped = outputs.astype(np.float64).reshape(-1, *self.shape)
        return _linked(shaped, self.link) * self.scale + self.center

    @property
    def decimals(self) -> int:
        """As many as a float32 output can tell apart."""
        return max(0, 6 - math.floor(math.log10(min(self.scale))))


Target = Classes | Quantity
