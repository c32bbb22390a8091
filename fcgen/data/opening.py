"""Opens a file as the kind of dataset that it is."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from fcgen.data.archives import is_npz
from fcgen.data.array_dataset import ArrayDataset
from fcgen.data.datasets import DataRequest, Dataset
from fcgen.data.table_dataset import TableDataset
from fcgen.errors import UsageError


@contextmanager
def open_dataset(request: DataRequest, seed: int) -> Iterator[Dataset]:
    if request.test and is_npz(request.test) != is_npz(request.path):
        raise UsageError(
            "one of --data and --test is an NPZ file and the other a table",
            "give both in the same form",
        )
    with ExitStack() as files:
        if is_npz(request.path):
            yield ArrayDataset(request, seed)
        else:
            yield TableDataset(request, seed, files)
