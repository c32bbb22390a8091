"""A training file, with its test file, split and ready to be fitted to a network."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fcgen.data.answers import Answers
from fcgen.data.arrays import (
    Array,
    ArrayInputs,
    same_layout,
)
from fcgen.data.cells import shown
from fcgen.data.copies import are_copies, share_targets
from fcgen.data.features import Surprises, TableInputs
from fcgen.data.reading import Indices
from fcgen.data.split import split, split_with_copies
from fcgen.errors import Refusal
from fcgen.text import counted

Inputs = TableInputs | ArrayInputs
Line = tuple[str, str, str]


@dataclass(frozen=True)
class DataRequest:
    path: Path
    test: Path | None = None
    target: str | None = None
    drop: Sequence[str] = ()
    keep: Sequence[str] = ()
    categories: Sequence[str] = ()


class Wanted(NamedTuple):
    """The input that a spec takes."""

    spec: str
    shape: tuple[int | None, ...]  # None where the data may set the size
    dtype: str
    channels_first: bool

    def shape_for(self, found: tuple[int, ...]) -> tuple[int, ...] | None:
        """The shape to give samples of shape `found`, if there is one."""
        sizes = iter(found)
        with_ones = tuple(1 if size == 1 else next(sizes, 0) for size in self.shape)
        fixed = tuple(size or 0 for size in self.shape)
        for shape in (found, fixed, (math.prod(found),), with_ones, (1, *found)):
            fits = len(shape) == len(self.shape) and all(
                size in (None, given)
                for size, given in zip(self.shape, shape, strict=True)
            )
            if fits and same_layout(found, shape):
                return shape
        return None

    def show(self) -> str:
        return str([size or "any" for size in self.shape]).replace("'", "")


class Fitted(NamedTuple):
    inputs: Inputs
    shape: tuple[int, ...]
    lines: list[Line]  # what was decided: a name, a kind and a remark


class Dataset(ABC):
    def __init__(
        self, request: DataRequest, found: Answers, test: Answers | None, seed: int
    ) -> None:
        self.request = request
        self.answers = found
        self.test_answers = test
        self.notes: list[str] = []
        self.rows = self._answered(request.path, found)
        self.train, self.validation = split(found, self.rows, seed)
        self.test = self.rows[:0]
        if test is not None:
            self.test = self._answered(request.test or request.path, test)
            if test.shape != found.shape:
                raise Refusal(
                    f"a test target has the shape {list(test.shape)}, but a training "
                    f"target has {list(found.shape)}"
                )

    def _answered(self, path: Path, found: Answers) -> Indices:
        rows = found.known_rows()
        if not len(rows):
            raise Refusal(
                f"{path}: the target {shown(found.name)} has no values",
                "name another with --target",
            )
        if lost := len(found.values) - len(rows):
            self.notes.append(
                f"Left out {counted(lost, 'row')} of {path} whose target is missing."
            )
        return rows

    def _keep_copies_together(
        self,
        keys: Array,
        test_keys: Array | None,
        columns: Callable[[], Iterator[Array]],
        seed: int,
    ) -> bool:
        """Split again if some rows are copies of others, and say whether that was so."""
        own = keys[self.rows]
        same_targets = share_targets(own, self.answers.values[self.rows])
        if test_keys is not None:
            seen = int(np.isin(test_keys[self.test], own).sum())
            if seen and are_copies(np.r_[own, test_keys], columns(), same_targets):
                self.notes.append(
                    f"The test data shares {counted(seen, 'row')} with the training "
                    "data, which flatters the test scores."
                )
        if not are_copies(own, columns(), same_targets):
            return False
        self.train, self.validation = split_with_copies(
            self.answers, self.rows, keys, seed
        )
        repeats = counted(len(own) - len(np.unique(own)), "repeated row")
        self.notes.append(f"Found {repeats}; copies stay on one side of the split.")
        return True

    @abstractmethod
    def fit(self, wanted: Wanted) -> Fitted:
        """Learn, from the training rows, how to give a network its input."""

    @abstractmethod
    def encode(
        self, inputs: Inputs, rows: Indices, test: bool, surprises: Surprises
    ) -> Array:
        """These rows of the training file, or of the test file."""
