"""An NPZ file as a dataset."""

import numpy as np

from fcgen.data import answers
from fcgen.data.archives import Archive
from fcgen.data.arrays import Array, ArrayInputs, channels_moved, fit_arrays
from fcgen.data.cells import shown_list
from fcgen.data.copies import array_keys
from fcgen.data.datasets import DataRequest, Dataset, Fitted, Inputs, Wanted
from fcgen.data.features import Surprises
from fcgen.data.reading import Indices
from fcgen.errors import Refusal, UsageError


class ArrayDataset(Dataset):
    def __init__(self, request: DataRequest, seed: int) -> None:
        if request.target not in (None, "y") or any(
            (request.drop, request.keep, request.categories)
        ):
            raise UsageError(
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
        if archive.unread:
            self.notes.append(f"Not used: the arrays {shown_list(archive.unread)}.")
        x = self._x
        self._keep_copies_together(
            array_keys(x),
            None if test is None else array_keys(self._x_test),
            lambda: (x[:, *at] for at in np.ndindex(x.shape[1:])),
            seed,
        )

    def fit(self, wanted: Wanted) -> Fitted:
        x, found = self._x, self._x.shape[1:]
        moved = channels_moved(x)
        if (
            wanted.channels_first
            and wanted.shape_for(moved.shape[1:]) == moved.shape[1:]
        ):
            x = moved
        shape = wanted.shape_for(x.shape[1:])
        if shape is None:
            suits = moved.shape[1:] if wanted.channels_first else found
            raise Refusal(
                f"{wanted.spec} takes an input of {wanted.show()}, but a sample of x "
                f"in {self.request.path} has the shape {list(found)}",
                f"write input: {list(suits)}, or save x in the spec's shape; an image "
                "has its channels first",
            )
        axis = 0 if wanted.channels_first else max(0, len(shape) - 1)
        inputs = fit_arrays(x.reshape(len(x), *shape), self.train, axis, wanted.dtype)
        size = f"{list(found)} as {list(shape)}" if shape != found else str(list(shape))
        return Fitted(inputs, shape, [("x", "array", f"{size}, {inputs.describe()}")])

    def encode(
        self, inputs: Inputs, rows: Indices, test: bool, surprises: Surprises
    ) -> Array:
        assert isinstance(inputs, ArrayInputs)
        if test:
            path = self.request.test or self.request.path
            return inputs.encode(self._x_test, path, surprises, rows)
        return inputs.encode(self._x, self.request.path, surprises, rows)
