"""Opens a source as the kind of dataset that it is."""

from dataclasses import replace

from fcgen.data.apply.new_data import check_form
from fcgen.data.apply.stored import Inputs
from fcgen.data.apply.table_inputs import TableInputs
from fcgen.data.dataset.arrays import ArrayDataset
from fcgen.data.dataset.base import Dataset
from fcgen.data.dataset.tables import TableDataset
from fcgen.data.decide.decided_table import decide_table
from fcgen.data.read.archives import is_npz
from fcgen.data.read.dates import stated_order
from fcgen.data.read.sources import read_table
from fcgen.data.read.table import Reading, Table
from fcgen.data.request import DataRequest
from fcgen.errors import UsageError


def open_dataset(request: DataRequest, stored: Inputs | None = None) -> Dataset:
    """With `stored`, nothing is decided again: the data is read as a run's was."""
    source, test, settings = request.source, request.test, request.settings
    if test is not None and is_npz(test) != is_npz(source):
        raise UsageError(
            "one of --data and --test is an NPZ file and the other a table",
            "give both in the same form",
        )
    if stored:
        check_form(stored, source)
    if is_npz(source):
        return ArrayDataset(request, source, test if is_npz(test) else None)
    if isinstance(stored, TableInputs):
        settings = settings._replace(target=tuple(t.name for t in stored.targets))
        reading = stored.reading(settings.encoding, settings.sheet)
        decided = decide_table(_read(request, reading), settings, stored)
    else:
        decided = decide_table(read_requested(request), settings)
    return TableDataset(request, decided)


def read_requested(request: DataRequest) -> Table:
    given = request.settings
    reading = Reading(given.columns(), None, given.encoding, given.sheet, given.missing)
    return _read(request, reading)


def _read(request: DataRequest, reading: Reading) -> Table:
    order = stated_order(request.settings.dates)
    reading = reading._replace(by_old_rules=request.by_old_rules)
    return replace(read_table(request.source, reading), date_order=order)
