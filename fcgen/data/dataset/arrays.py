"""An NPZ file as a dataset."""

from pathlib import Path

import numpy as np

from fcgen.data.apply import answers
from fcgen.data.apply.arrays import ArrayInputs, channels_moved, fit_arrays
from fcgen.data.apply.features import Surprises
from fcgen.data.apply.stored import Inputs
from fcgen.data.cells import shown_list
from fcgen.data.dataset.base import Dataset, Fitted, Wanted
from fcgen.data.dataset.copies import array_keys
from fcgen.data.read.archives import Archive
from fcgen.data.request import DataRequest, Settings
from fcgen.data.values import Array, Indices
from fcgen.errors import Refusal, UsageError


class ArrayDataset(Dataset):
    def __init__(
        self, request: DataRequest, path: Path, test_path: Path | None
    ) -> None:
        if request.settings not in (Settings(), Settings(target=("y",))):
            raise UsageError(
                f"{path} has arrays, not columns to choose from",
                "leave out the spec's data section, and options such as --target and "
                "--drop: y is the target",
            )
        archive = Archive(path)
        self._x, y = archive.pair("x_train", "x")
        self._path, self._test_path, test = path, test_path or path, None
        if test_path or "x_test" in archive:
            other = Archive(test_path) if test_path else archive
            self._x_test, y_test = other.pair("x_test", "x")
            test = answers.from_array("y", y_test)
        super().__init__(request, answers.from_array("y", y), test)
        if archive.unread:
            self.notes.append(f"Not used: the arrays {shown_list(archive.unread)}.")
        x = self._x
        self._keep_copies_together(
            array_keys(x),
            None if test is None else array_keys(self._x_test),
            lambda: (x[:, *at] for at in np.ndindex(x.shape[1:])),
        )

    def fit(self, wanted: Wanted, rows: Indices) -> Fitted:
        if len(wanted.takes) > 1:
            raise Refusal(
                f"{wanted.spec} has two inputs, but {self.name} gives only x",
                "give a table, or train from Python with fcgen.fit",
            )
        x, found = self._x, self._x.shape[1:]
        moved = channels_moved(x)
        if (
            wanted.channels_first
            and wanted.shape_for(moved.shape[1:]) == moved.shape[1:]
        ):
            x = moved
        shape = wanted.shape_for(x.shape[1:])
        if shape is None:
            suits = found
            if wanted.channels_first:
                lacks_channels = len(found) == len(wanted.shape) - 1
                suits = (1, *found) if lacks_channels else moved.shape[1:]
            raise Refusal(
                f"{wanted.spec} takes an input of {wanted.show()}, but a sample of x "
                f"in {self.name} has the shape {list(found)}",
                f"write input: {list(suits)}, or save x in the spec's shape; an image "
                "has its channels first",
            )
        axis = 0 if wanted.channels_first else max(0, len(shape) - 1)
        inputs = fit_arrays(x.reshape(len(x), *shape), rows, axis, wanted.dtype)
        size = f"{list(found)} as {list(shape)}" if shape != found else str(list(shape))
        return Fitted(inputs, shape, [("x", "array", f"{size}, {inputs.describe()}")])

    def encode(
        self, inputs: Inputs, rows: Indices, test: bool, surprises: Surprises
    ) -> tuple[Array, ...]:
        assert isinstance(inputs, ArrayInputs)
        x, path = (self._x_test, self._test_path) if test else (self._x, self._path)
        return (inputs.encode(x, path, surprises, rows),)
