"""NPZ files, and how their `x` becomes a network's input."""

import math
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from fcgen.diagnostics import Refusal
from fcgen.runtime.data.cells import listed
from fcgen.runtime.data.features import Surprises

_EXPECTED = "save it with numpy.savez(file, x=..., y=...)"
_CHUNK = 2**22
_FEWEST_PIXELS = 64

Array = NDArray[Any]


def is_npz(path: Path) -> bool:
    return path.suffix.lower() == ".npz"


class Archive:
    """Reads arrays by name, in any letter case. Nothing is unpickled."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with self._open() as archive:
            self._members = {
                name.removesuffix(".npy").lower(): name for name in archive.namelist()
            }

    def __contains__(self, name: str) -> bool:
        return name in self._members

    def first_of(self, *names: str) -> str:
        for name in names:
            if name in self:
                return name
        raise Refusal(
            f"{self.path} has no array {' or '.join(names)}; it has "
            f"{listed(list(self._members)) or 'none'}",
            f"{_EXPECTED}, or with x_train, y_train, x_test and y_test",
        )

    def pair(self, *inputs: str) -> tuple[Array, Array]:
        """The first of these inputs that is there, and its targets."""
        x_name = self.first_of(*inputs)
        y_name = self.first_of(f"y{x_name[1:]}")
        x, y = (next(self.chunks(name, None)) for name in (x_name, y_name))
        if len(x) != len(y):
            raise Refusal(
                f"{self.path}: {x_name} has {len(x):,} rows but {y_name} has {len(y):,}",
                "give both one entry a sample, along their first axis",
            )
        return x, y

    def chunks(self, name: str, most: int | None = _CHUNK) -> Iterator[Array]:
        """An array in pieces of about `most` values, or else whole."""
        with self._open() as archive, archive.open(self._members[name]) as file:
            shape, by_column, dtype = self._header(name, file)
            row = math.prod(shape[1:])
            stored = archive.getinfo(self._members[name]).file_size
            if shape[0] * row * dtype.itemsize > stored:
                raise ValueError(f"{name} is cut short")
            step = shape[0] if by_column or not most else max(1, most // row)
            for start in range(0, shape[0], step):
                rows = min(step, shape[0] - start)
                flat = np.frombuffer(file.read(rows * row * dtype.itemsize), dtype)
                yield flat.reshape((rows, *shape[1:]), order="F" if by_column else "C")

    def _header(
        self, name: str, file: IO[bytes]
    ) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
        first = npy.read_magic(file) == (1, 0)
        read = npy.read_array_header_1_0 if first else npy.read_array_header_2_0
        shape, by_column, dtype = read(file)
        if dtype.kind not in ("biufUS" if name.startswith("y") else "biuf"):
            held = "pickled Python objects" if dtype.hasobject else f"{dtype} values"
            raise Refusal(
                f"{self.path}: {name} holds {held}, not numbers",
                "convert it first, as with x.astype(float) or y.astype(str)",
            )
        if not shape or not math.prod(shape):
            raise Refusal(f"{self.path}: {name} has no rows; its shape is {shape}")
        return shape, by_column, dtype

    @contextmanager
    def _open(self) -> Iterator[zipfile.ZipFile]:
        try:
            with zipfile.ZipFile(self.path) as archive:
                yield archive
        except Refusal:
            raise
        except (zipfile.BadZipFile, zlib.error, ValueError, EOFError) as error:
            raise Refusal(
                f"{self.path} is not a readable NPZ file: {error}", _EXPECTED
            ) from None


@dataclass(frozen=True)
class ArrayInputs:
    """`(x - center) / scale` along one axis of a sample; a NaN becomes `center`."""

    shape: tuple[int, ...]
    axis: int
    center: list[float]
    scale: list[float]
    dtype: str = "float32"
    """Any but a float type is taken as it is: such values are tokens or flags."""

    def encode(self, x: Array, path: Path, surprises: Surprises) -> Array:
        if not same_layout(x.shape[1:], self.shape):
            raise Refusal(
                f"{path}: a sample of x has the shape {list(x.shape[1:])}, but the "
                f"model takes {list(self.shape)}"
            )
        x = x.reshape(len(x), *self.shape)
        if x.dtype.kind == "f" and np.isinf(x).any():
            raise Refusal(f"{path}: x holds an infinity", "correct it, or make it NaN")
        if not self.dtype.startswith("float"):
            if x.dtype.kind == "f" and (x % 1 != 0).any():
                raise Refusal(
                    f"{path}: x holds fractions or NaN, but the spec's input is "
                    f"{self.dtype}",
                    "give whole numbers, or remove dtype from the spec's input",
                )
            return x.astype(self.dtype)
        along = (-1,) + (1,) * (len(self.shape) - self.axis - 1) if self.shape else ()
        center, scale = np.reshape(self.center, along), np.reshape(self.scale, along)
        encoded = np.empty(x.shape, np.float32)
        for rows in _pieces(x):
            encoded[rows] = (x[rows] - center) / scale
            missing = np.isnan(encoded[rows])
            surprises.missing["x"] += int(missing.sum())
            encoded[rows][missing] = 0
        return encoded

    def describe(self) -> str:
        if not self.dtype.startswith("float"):
            return f"{self.dtype}, kept as it is"
        if len(self.center) > 1:
            return f"standardised along axis {self.axis + 1}"
        if self.center == [0] and self.scale == [1]:
            return "kept as it is"
        return f"scaled as a whole: (x - {self.center[0]:.4g}) / {self.scale[0]:.4g}"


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

    def over_rows(measure: Callable[[Array], Any]) -> Array:
        return np.array([measure(x[train[rows]]) for rows in _pieces(x, len(train))])

    # A feature that is always missing, or infinite, is dealt with when it is encoded.
    with warnings.catch_warnings(action="ignore"):
        if over_rows(lambda p: ((p == 0) | (p == 1) | np.isnan(p)).all()).all():
            return ArrayInputs(shape, axis, [0.0], [1.0])
        high = np.nanmax(over_rows(lambda p: np.nanmax(p, others)), 0).astype(float)
        # Pixels share one scale: alone, a corner that is rarely lit would be blown up.
        # They are known by their bytes, or by many of them reaching the same top.
        saturated = x.dtype == np.uint8 or 4 * (high == high.max()).sum() > len(high)
        many = len(high) > 4 or (x.dtype == np.uint8 and len(shape) > 2)
        if saturated and many and math.prod(shape) >= _FEWEST_PIXELS:
            low = float(np.nanmin(over_rows(np.nanmin)))
            return ArrayInputs(shape, axis, [low], [float(high.max()) - low or 1.0])
        count = over_rows(lambda p: (~np.isnan(p)).sum(others)).sum(0).clip(1)
        center = over_rows(lambda p: np.nansum(p, others, np.float64)).sum(0) / count
        along = center.reshape((-1,) + (1,) * (x.ndim - axis - 2))
        squares = over_rows(lambda p: np.nansum((p - along) ** 2, others))
        scale = np.sqrt(squares.sum(0) / count)
        scale[~(scale > 1e-12 * np.abs(center))] = 1
    return ArrayInputs(shape, axis, center.tolist(), scale.tolist())


def _pieces(x: Array, rows: int | None = None) -> Iterator[slice]:
    """Runs of rows whose float64 copies stay small."""
    step = max(1, _CHUNK // x[0].size)
    return (slice(i, i + step) for i in range(0, rows or len(x), step))
