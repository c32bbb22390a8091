"""How an array of samples becomes a network's input."""

import math
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from pathlib import Path
from typing import Any

import numpy as np

from fcgen.data.apply.features import FAR, Surprises, far_beyond
from fcgen.data.values import LARGEST, Array
from fcgen.errors import Refusal

_PIECE = 2**16  # Values whose float64 copies stay in the processor's cache.
_FEWEST_PIXELS = 64
_MOST_CHANNELS = 4
_DIMMEST_BYTE = 16


@dataclass(frozen=True)
class ArrayInputs:
    """`(x - center) / scale` along one axis of a sample; a NaN becomes `center`."""

    shape: tuple[int, ...]
    axis: int
    center: list[float]
    scale: list[float]
    dtype: str = "float32"
    """Any but a float type is taken as it is: such values are tokens or flags."""
    pixels: bool = False
    far: float = FAR
    """The deviations beyond which a value is a surprise."""

    def encode(
        self, x: Array, path: Path, surprises: Surprises, rows: Array | None = None
    ) -> Array:
        """These rows of `x`, or else all. They are copied once."""
        if x.shape[1:] != self.shape and channels_moved(x).shape[1:] == self.shape:
            x = channels_moved(x)
        if not same_layout(x.shape[1:], self.shape):
            raise Refusal(
                f"{path}: a sample of x has the shape {list(x.shape[1:])}, but the "
                f"model takes {list(self.shape)}"
            )
        if self.pixels:
            self._check_brightness(x, path)
        rows = np.arange(len(x)) if rows is None else rows
        floats = self.dtype.startswith("float")
        encoded = np.empty((len(rows), *self.shape), "f4" if floats else self.dtype)
        for part in _pieces(x, len(rows)):
            piece = x[rows[part]].reshape(-1, *self.shape)
            if piece.dtype.kind == "f" and (np.abs(piece) > np.float32(LARGEST)).any():
                message = f"{path}: x holds an infinity, or a number too large"
                raise Refusal(message, "correct it, or make it NaN")
            if floats:
                self._scale(piece, encoded[part], surprises)
            elif piece.dtype.kind == "f" and (piece % 1 != 0).any():
                raise Refusal(
                    f"{path}: x holds fractions or NaN, but the spec's input is "
                    f"{self.dtype}",
                    "give whole numbers, or remove dtype from the spec's input",
                )
            else:
                encoded[part] = piece
        return encoded

    @cached_property
    def along_axis(self) -> Array:
        after = (1,) * (len(self.shape) - self.axis - 1)
        return np.reshape([self.center, self.scale], (2, -1, *after))

    def _scale(self, piece: Array, out: Array, surprises: Surprises) -> None:
        center, scale = self.along_axis
        np.divide(piece - center, scale, out=out)
        if not -self.far <= out.min() <= out.max() <= self.far:  # NaN fails this, too.
            missing = np.isnan(out)
            out[missing] = 0
            surprises.missing["x"] += int(missing.sum())
            surprises.far["x"] += int((np.abs(out) > self.far).sum())

    def _check_brightness(self, x: Array, path: Path) -> None:
        """Pixels are saved from 0 to 255 or from 0 to 1, and one is not the other."""
        trained, top = self.center[0] + self.scale[0], float(np.fmax.reduce(x, None))
        shrunk = x.dtype.kind == "f" and 0 < top <= 1 and trained >= _DIMMEST_BYTE
        if shrunk or (trained <= 1 and top >= _DIMMEST_BYTE):
            raise Refusal(
                f"{path}: the pixels of x reach {top:.4g}, but those that trained the "
                f"model reach {trained:.4g}",
                "give them on the scale of the training data",
            )

    def describe(self) -> str:
        if not self.dtype.startswith("float"):
            return f"{self.dtype}, kept as it is"
        if len(self.center) > 1:
            return f"standardised along axis {self.axis + 1}"
        if self.center == [0] and self.scale == [1]:
            return "kept as it is"
        return f"scaled as a whole: (x - {self.center[0]:.4g}) / {self.scale[0]:.4g}"


def channels_moved(x: Array) -> Array:
    """Images with their channels first, if they plainly have them last."""
    if x.ndim == 4 and x.shape[3] <= _MOST_CHANNELS < min(x.shape[1:3]):
        return np.moveaxis(x, 3, 1)
    return x


def same_layout(found: tuple[int, ...], wanted: tuple[int, ...]) -> bool:
    """Whether reshaping keeps each value's meaning, as (28, 28) to (784,) does."""
    sizes, others = ([n for n in shape if n != 1] for shape in (found, wanted))
    flat = min(len(sizes), len(others)) <= 1
    return sizes == others or (flat and math.prod(found) == math.prod(wanted))


def fit_arrays(x: Array, train: Array, axis: int, dtype: str) -> ArrayInputs:
    """Learn the scaling of samples that already have the model's shape."""
    shape = x.shape[1:]
    if not dtype.startswith("float"):
        return ArrayInputs(shape, 0, [], [], dtype)
    x = x.reshape(len(x), *(shape or (1,)))
    others = tuple(i for i in range(x.ndim) if i != axis + 1)

    def pieces() -> Iterator[Array]:
        return (x[train[rows]] for rows in _pieces(x, len(train)))

    if all(((p == 0) | (p == 1) | np.isnan(p)).all() for p in pieces()):
        return ArrayInputs(shape, axis, [0.0], [1.0])
    # A feature that is always missing, or infinite, is dealt with when it is encoded.
    with warnings.catch_warnings(action="ignore"):
        high = reduce(np.fmax, (np.fmax.reduce(p, others) for p in pieces()))
        # Pixels share one scale: alone, a corner that is rarely lit would be blown up.
        # They are known by their bytes, or by many of them reaching the same top.
        saturated = x.dtype == np.uint8 or 4 * (high == high.max()).sum() > len(high)
        many = len(high) > 4 or (x.dtype == np.uint8 and len(shape) > 2)
        if saturated and many and math.prod(shape) >= _FEWEST_PIXELS:
            low = float(np.nanmin([np.nanmin(p) for p in pieces()]))
            span = float(np.nanmax(high)) - low or 1.0
            return ArrayInputs(shape, axis, [low], [span], pixels=True)
        center = _mean(pieces(), others)
        along = center.reshape((-1,) + (1,) * (x.ndim - axis - 2))
        scale = np.sqrt(_mean((np.square(p - along) for p in pieces()), others))
        scale[~(scale > 1e-12 * np.abs(center))] = 1
        lowest = reduce(np.fmin, (np.fmin.reduce(p, others) for p in pieces()))
        far = far_beyond((np.stack([lowest, high]) - center) / scale)
    return ArrayInputs(shape, axis, center.tolist(), scale.tolist(), far=far)


def _mean(pieces: Iterator[Array], axes: tuple[int, ...]) -> Array:
    """The mean over these axes of what is not NaN, or 0 where all is."""
    total: Any = 0
    count: Any = 0
    for piece in pieces:
        sums = piece.sum(axes, np.float64)
        count = count + piece.size // sums.size
        if np.isnan(sums).any():  # Only then is the slower way worth it.
            sums = np.nansum(piece, axes, np.float64)
            count = count - np.isnan(piece).sum(axes)
        total = total + sums
    return np.asarray(total / np.maximum(count, 1))


def _pieces(x: Array, rows: int) -> Iterator[slice]:
    step = max(1, _PIECE // x[0].size)
    return (slice(i, i + step) for i in range(0, rows, step))
