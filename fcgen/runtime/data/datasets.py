"""A training file, with its test file, split and ready to be fitted to a network."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from fcgen.diagnostics import Refusal, WrongCall
from fcgen.runtime.data import answers
from fcgen.runtime.data.answers import Answers
from fcgen.runtime.data.arrays import (
    Archive,
    Array,
    ArrayInputs,
    fit_arrays,
    is_npz,
    same_layout,
)
from fcgen.runtime.data.cells import shown
from fcgen.runtime.data.decisions import CONSTANT, COUNTER, Decision, decide
from fcgen.runtime.data.features import Surprises, TableInputs
from fcgen.runtime.data.reading import Columns, Indices
from fcgen.runtime.data.split import split
from fcgen.runtime.data.table import open_table
from fcgen.text import counted

_TARGET_NAMES = ("target", "label", "class")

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

    @abstractmethod
    def fit(self, wanted: Wanted) -> Fitted:
        """Learn, from the training rows, how to give a network its input."""

    @abstractmethod
    def encode(self, inputs: Inputs, test: bool, surprises: Surprises) -> Array:
        """Every row of the training file, or of the test file."""


@contextmanager
def open_dataset(request: DataRequest, seed: int) -> Iterator[Dataset]:
    if request.test and is_npz(request.test) != is_npz(request.path):
        raise WrongCall(
            "one of --data and --test is an NPZ file and the other a table",
            "give both in the same form",
        )
    with ExitStack() as files:
        if is_npz(request.path):
            yield _Arrays(request, seed)
        else:
            yield _Tables(request, seed, files)


class _Tables(Dataset):
    def __init__(self, request: DataRequest, seed: int, files: ExitStack) -> None:
        named = [*request.drop, *request.keep, *request.categories]
        named += [request.target] if request.target else []
        table = files.enter_context(open_table(request.path, named))
        self._columns = Columns(table)
        dropped, kept, categories = (
            {table.require(name) for name in names}
            for names in (request.drop, request.keep, request.categories)
        )
        target = (
            table.require(request.target) if request.target else self._guess(dropped)
        )
        if clash := dropped & (kept | categories | {target}):
            name = shown(table.names[min(clash)])
            raise WrongCall(f"the column {name} is both dropped and used")
        self._target = table.names[target]
        found = answers.from_column(self._columns, target, target in categories)
        test = None
        if request.test:
            other = files.enter_context(
                open_table(request.test, table.names, table.has_header)
            )
            self._test_columns = Columns(other)
            if not table.has_header and len(other.names) != len(table.names):
                raise Refusal(
                    f"{other.path} has {counted(len(other.names), 'column')}, but "
                    f"{table.path} has {len(table.names)} and no header",
                    "give both the same columns in the same order",
                )
            column = other.require(self._target) if table.has_header else target
            test = answers.from_column(self._test_columns, column, bool(found.words))
        super().__init__(request, found, test, seed)
        self.notes[:0] = table.notes
        if not table.has_header:
            self.notes.append(
                "The file has no header: its columns are numbered from 0."
            )
        if not request.target:
            self.notes.append(f"No --target was given; using {shown(self._target)}.")
        self._decisions = [
            Decision(name, None, "", "--drop")
            if column in dropped
            else decide(self._columns, column, self.train, column in categories)
            for column, name in enumerate(table.names)
            if column != target
        ]
        self._kept = {table.names[column] for column in kept}

    def _guess(self, dropped: set[int]) -> int:
        """A column whose name says that it is the target, or else the last."""
        table = self._columns.table
        for column in map(table.find, _TARGET_NAMES):
            if column is not None and column not in dropped:
                return column
        columns = range(len(table.names))
        named = [i for i in columns if i not in table.unnamed] or columns
        filled = (
            i for i in reversed(named) if table.has_values(i) and i not in dropped
        )
        return next(filled, columns[-1])

    def fit(self, wanted: Wanted) -> Fitted:
        table = self._columns.table
        if wanted.dtype != "float32":
            raise Refusal(
                f"{wanted.spec} takes {wanted.dtype}, but a table gives float32",
                "give tokens as the array x of an NPZ file",
            )
        usual = self._using(())
        # A fixed size may count constant columns, such as an image's corners; and a
        # column of 0, 1, 2, ... is no row number if the model has nothing else.
        others = [self._using((COUNTER,))]
        if None not in wanted.shape:
            others.append(self._using((CONSTANT,)))
        for fitted in (usual, *others):
            if fitted.inputs.shape[0] and (shape := wanted.shape_for(fitted.shape)):
                return fitted._replace(shape=shape)
        unused = [
            f"{shown(n)} ({why})" for n, use, why in usual.lines if use == "left out"
        ]
        reasons = f"; left out: {', '.join(unused[:6])}" if unused else ""
        if not usual.shape[0]:
            raise Refusal(
                f"{table.path} has no column to learn from{reasons}",
                "add one, or use one that was left out with --keep COLUMN",
            )
        columns = counted(len(usual.lines) - len(unused), "column")
        raise Refusal(
            f"{wanted.spec} takes an input of {wanted.show()}, but {table.path} gives "
            f"{usual.shape[0]:,} values a row, from {columns}{reasons}",
            f"write input: [{usual.shape[0]}], or make the size a param, which the "
            "data then sets; a category gives one value for each of its words",
        )

    def _using(self, reasons: tuple[str, ...]) -> Fitted:
        """The inputs, with the columns that were left out for these reasons."""
        table = self._columns.table
        features, lines = [], []
        for decision in self._decisions:
            wanted = decision.left_out in ("", *reasons) or decision.name in self._kept
            if decision.feature and wanted:
                features.append(decision.feature)
            lines.append(decision.describe(bool(decision.feature and wanted)))
        inputs = TableInputs(features, table.has_header, len(table.names), self._target)
        return Fitted(inputs, inputs.shape, lines)

    def encode(self, inputs: Inputs, test: bool, surprises: Surprises) -> Array:
        assert isinstance(inputs, TableInputs)
        columns = self._test_columns if test else self._columns
        return inputs.encode(columns, range(columns.table.rows), surprises)


class _Arrays(Dataset):
    def __init__(self, request: DataRequest, seed: int) -> None:
        if request.target not in (None, "y") or any(
            (request.drop, request.keep, request.categories)
        ):
            raise WrongCall(
                f"{request.path} has arrays, not columns to choose from",
                "leave out --target, --drop, --keep and --category: y is the target",
            )
        archive = Archive(request.path)
        self._x, y = archive.pair("x_train", "x")
        test = None
        if request.test or "x_test" in archive:
            other = Archive(request.test) if request.test else archive
            self._x_test, y_test = other.pair("x_test", "x")
            test = answers.from_array("y", y_test)
        super().__init__(request, answers.from_array("y", y), test, seed)

    def fit(self, wanted: Wanted) -> Fitted:
        found = self._x.shape[1:]
        shape = wanted.shape_for(found)
        if shape is None:
            raise Refusal(
                f"{wanted.spec} takes an input of {wanted.show()}, but a sample of x "
                f"in {self.request.path} has the shape {list(found)}",
                f"write input: {list(found)}, or save x in the spec's shape; an image "
                "has its channels first",
            )
        axis = 0 if wanted.channels_first else max(0, len(shape) - 1)
        x = self._x.reshape(len(self._x), *shape)
        inputs = fit_arrays(x, self.train, axis, wanted.dtype)
        size = f"{list(found)} as {list(shape)}" if shape != found else str(list(shape))
        return Fitted(inputs, shape, [("x", "array", f"{size}, {inputs.describe()}")])

    def encode(self, inputs: Inputs, test: bool, surprises: Surprises) -> Array:
        assert isinstance(inputs, ArrayInputs)
        if test:
            path = self.request.test or self.request.path
            return inputs.encode(self._x_test, path, surprises)
        return inputs.encode(self._x, self.request.path, surprises)
