"""Training data, with its test data, ready to be split and fitted to a network."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from fcgen.data.apply.answers import Answers
from fcgen.data.apply.arrays import same_layout
from fcgen.data.apply.features import Surprises
from fcgen.data.apply.stored import Inputs
from fcgen.data.apply.table_inputs import Input
from fcgen.data.cells import shown
from fcgen.data.dataset import split
from fcgen.data.dataset.copies import are_copies, share_targets
from fcgen.data.dataset.split import Split
from fcgen.data.request import DataRequest, source_name
from fcgen.data.values import Array, Floats, Indices
from fcgen.errors import Refusal
from fcgen.text import counted

Line = tuple[str, str, str]

_HOLDOUT_FOLDS = 5


class Wanted(NamedTuple):
    """The input that a spec takes. Of two, it describes the `main_input`."""

    spec: str
    shape: tuple[int | None, ...]  # None where the data may set the size
    dtype: str
    channels_first: bool
    takes: tuple[Input, ...] = ("floats",)  # what a table would give to each input
    plain: bool = False  # a table's features as for a fixed size, whatever the size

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
        self, request: DataRequest, found: Answers, test: Answers | None
    ) -> None:
        self.request = request
        self.name = source_name(request.source)
        self.answers = found
        self.test_answers = test
        self.notes: list[str] = []
        self.warnings: list[str] = []
        self.groups: Array | None = None  # Rows of one group stay on one side.
        self.times: Floats | None = None
        self.rows = self._answered(self.name, found)
        self.test = self.rows[:0]
        if test is not None:
            name = self.name if request.test is None else source_name(request.test)
            self.test = self._answered(name, test)
            if test.shape != found.shape:
                raise Refusal(
                    f"a test target has the shape {list(test.shape)}, but a training "
                    f"target has {list(found.shape)}"
                )

    def _answered(self, name: str, found: Answers) -> Indices:
        rows = found.known_rows()
        if not len(rows):
            raise Refusal(
                f"{name}: the target {shown(found.name)} has no values",
                "name another with --target",
            )
        if lost := len(found.values) - len(rows):
            self.notes.append(
                f"Left out {counted(lost, 'row')} of {name} whose target is missing."
            )
        return rows

    def _keep_copies_together(
        self,
        keys: Array,
        test_keys: Array | None,
        columns: Callable[[], Iterator[Array]],
    ) -> None:
        own = keys[self.rows]
        same_targets = share_targets(own, self.answers.values[self.rows])
        if test_keys is not None:
            seen = int(np.isin(test_keys[self.test], own).sum())
            if seen and are_copies(np.r_[own, test_keys], columns(), same_targets):
                self.notes.append(
                    f"The test data shares {counted(seen, 'row')} with the training "
                    "data, which flatters the test scores."
                )
        if self.times is None and are_copies(own, columns(), same_targets):
            # Numbered by their first rows, as hashes differ from process to process.
            self.groups = split.linked(
                keys if self.groups is None else self.groups, keys
            )
            repeats = counted(len(own) - len(np.unique(own)), "repeated row")
            self.notes.append(f"Found {repeats}; copies stay on one side of the split.")

    def holdout(self, seed: int, rows: Indices | None = None) -> Split:
        """Split these rows, or else all that have a target."""
        rows = self.rows if rows is None else rows
        if self.times is not None:
            held = max(1, split.held_share(len(rows)))
            return split.forward(self.times, rows, 1, held)[0]
        if self.groups is None:
            return split.holdout(self.answers, rows, seed)
        if not self.request.settings.group:
            return split.holdout_with_copies(self.answers, rows, self.groups, seed)
        count = min(_HOLDOUT_FOLDS, max(2, len(np.unique(self.groups[rows]))))
        return split.folds(self.answers, rows, self.groups, count, seed)[-1]

    def folds(self, count: int, seed: int) -> list[Split]:
        """With times, only the later half of the rows is ever held out."""
        if self.times is not None:
            return split.forward(self.times, self.rows, count, len(self.rows) // 2)
        return split.folds(self.answers, self.rows, self.groups, count, seed)

    @abstractmethod
    def fit(self, wanted: Wanted, rows: Indices) -> Fitted:
        """Learn, from these rows, how to give a network its input."""

    @abstractmethod
    def encode(
        self, inputs: Inputs, rows: Indices, test: bool, surprises: Surprises
    ) -> tuple[Array, ...]:
        """These rows of the training data, or of the test data, for each input."""
