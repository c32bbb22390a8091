"""Tables whose columns have types: Parquet files, and pandas, Polars and Arrow tables."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fcgen.data.cells import tidy
from fcgen.data.read.table import Cells, Reading, Table, check_width
from fcgen.data.request import source_name
from fcgen.errors import Refusal, UsageError

_PIECE = 2**19  # cells
_FEWEST_ROWS = 2**9
_BUFFER = 2**16  # bytes a column, in place of a whole row group
_UNNAMED_INDEX = re.compile(r"__index_level_\d+__")  # as pandas saves one
_TICKS_A_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}


def parquet_pieces(path: Path, reading: Reading) -> Iterator[Table]:
    from pyarrow.parquet import ParquetFile  # Only these files pay for the import.

    with path.open("rb") as file:
        try:
            parquet = ParquetFile(
                file,
                buffer_size=_BUFFER,
                pre_buffer=False,
                page_checksum_verification=True,
            )
            width, done = len(parquet.schema_arrow), 0
            check_width(str(path), width)
            step = max(_FEWEST_ROWS, _PIECE // width)
            for batch in parquet.iter_batches(step, use_threads=False):
                batch.validate(full=True)  # Only this checks that text is UTF-8.
                yield _table(str(path), pa.Table.from_batches([batch]), done, reading)
                done += len(batch)
        except (pa.ArrowException, OSError, UnicodeError) as error:
            raise Refusal(f"{path} cannot be read as Parquet: {error}") from None


def read_frame(frame: Any, reading: Reading) -> Table:
    if not hasattr(frame, "__arrow_c_stream__") or not hasattr(frame, "columns"):
        raise UsageError(
            f"data cannot be a {type(frame).__name__}",
            "give a path, or a pandas, Polars or Arrow table",
        )
    name = source_name(frame)
    try:
        table = _from_pandas(frame) if hasattr(frame, "iloc") else pa.table(frame)
    except pa.ArrowException as error:
        help = "cast that column to a plain type, or leave it out of the table"
        raise Refusal(f"{name} has a type that Arrow lacks: {error}", help) from None
    check_width(name, table.num_columns)
    return _table(name, table, 0, reading)


def _from_pandas(frame: Any) -> Any:
    """Column by column, as Arrow refuses a whole frame for one of mixed types."""
    if named := [name for name in frame.index.names if name and name not in frame]:
        frame = frame.reset_index(named)
    columns = [_from_series(frame.iloc[:, i]) for i in range(len(frame.columns))]
    return pa.table(columns, names=[str(name) for name in frame.columns])


def _from_series(series: Any) -> Cells:
    """Mixed types, and pandas' own such as periods and intervals, come as their text."""
    with suppress(pa.ArrowException, OverflowError):
        cells = pa.array(series, from_pandas=True)
        kind = (
            cells.type.value_type if pa.types.is_dictionary(cells.type) else cells.type
        )
        if not isinstance(kind, pa.BaseExtensionType):
            return cells
    return pa.array(series.astype("string"), from_pandas=True)


def _table(name: str, table: Any, above: int, reading: Reading) -> Table:
    """An index without a name only numbers the rows, and is no column unless asked for."""
    header = ["" if n == "__index_level_0__" else tidy(n) for n in table.column_names]
    while len(header) > 1 and _UNNAMED_INDEX.fullmatch(table.column_names[-1]):
        last = len(header) - 1
        if reading.by_old_rules or (header[last] or str(last)) in reading.names:
            break
        table, header = table.remove_column(last), header[:last]
    lines = np.arange(above + 1, above + len(table) + 1)
    columns = [_simplified(cells) for cells in table.columns]
    # Only those of integers: text is often stored as a dictionary just to save room.
    categorical = frozenset(
        i
        for i, kind in enumerate(table.schema.types)
        if pa.types.is_dictionary(kind) and pa.types.is_integer(kind.value_type)
    )
    return Table(name, header, columns, lines, categorical=categorical)


def _simplified(cells: Cells) -> Cells:
    kind = cells.type
    if pa.types.is_dictionary(kind):
        # Arrow cannot take from the string views that Polars gives.
        kind = pa.string() if kind.value_type == pa.string_view() else kind.value_type
        parts = [part.dictionary.cast(kind).take(part.indices) for part in cells.chunks]
        cells = pa.chunked_array(parts, kind)
    if pa.types.is_duration(kind):  # In seconds, whichever unit the source counts in.
        ticks = cells.cast(pa.int64()).cast(pa.float64(), safe=False)
        return pc.divide(ticks, _TICKS_A_SECOND[kind.unit])
    return cells
