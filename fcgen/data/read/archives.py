"""NPZ files, read whole or in pieces."""

import math
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, TypeGuard

import numpy as np
from numpy.lib import format as npy

from fcgen.data.cells import shown_list
from fcgen.data.values import Array
from fcgen.errors import Refusal

_EXPECTED = "save it with numpy.savez(file, x=..., y=...)"
_CHUNK = 2**22
_READ = 2**18


def is_npz(source: object) -> TypeGuard[Path]:
    return isinstance(source, Path) and source.suffix.lower() == ".npz"


def _read(file: IO[bytes], size: int) -> Array:
    """In small reads into NumPy's memory, which is several times faster than one."""
    whole = np.empty(size, np.uint8)
    for start in range(0, size, _READ):
        piece = whole[start : start + _READ]
        piece.data[:] = file.read(len(piece))
    return whole


class Archive:
    """Reads arrays by name, in any letter case. Nothing is unpickled."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with self._open() as archive:
            self._members = {
                name.removesuffix(".npy").lower(): name for name in archive.namelist()
            }
        self.unread = list(self._members)

    def __contains__(self, name: str) -> bool:
        return name in self._members

    def first_of(self, *names: str) -> str:
        for name in names:
            if name in self:
                return name
        raise Refusal(
            f"{self.path} has no array {' or '.join(names)}; it has "
            f"{shown_list(list(self._members)) or 'none'}",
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
        self.unread = [name for name in self.unread if name not in (x_name, y_name)]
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
                flat = _read(file, rows * row * dtype.itemsize).view(dtype)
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
        with self.path.open("rb") as file:
            try:
                yield zipfile.ZipFile(file)
            except (Refusal, MemoryError):
                raise
            except Exception as error:  # noqa: BLE001  Damage raises almost any type.
                message = f"{self.path} is not a readable NPZ file: {error}"
                raise Refusal(message, _EXPECTED) from None
