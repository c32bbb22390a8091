"""A scratch DuckDB database for one table, `cells`, with the columns c0, c1, ..."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import compress
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
from numpy.typing import NDArray

from fcgen.data.scratch import scratch_folder

BAND = 64


class Store:
    def __init__(self, database: duckdb.DuckDBPyConnection, scratch: Path) -> None:
        self.scratch = scratch
        self._database = database
        self._banded = False

    def limit_memory(self, columns: int) -> None:
        """Past the limit, DuckDB keeps the cells in the scratch folder."""
        self.query(f"SET memory_limit = '{96 + 2 * columns}MiB'")

    def query(self, sql: str, **parameters: Any) -> list[tuple[Any, ...]]:
        return self._execute(sql, parameters).fetchall()

    def select(
        self, column: int, value: str, rows: range, where: str = "true"
    ) -> NDArray[Any]:
        """An SQL expression over one column, called `cell`, for some rows in order."""
        result = self._execute(
            f"SELECT {value} AS value FROM (SELECT c{column} AS cell "
            f"FROM {self._rows_of(column, rows)}) WHERE {where}"
        )
        return np.asarray(result.fetchnumpy()["value"])

    def select_each(
        self, columns: range, value: str, rows: range
    ) -> list[NDArray[Any]]:
        """The same for each of some columns, which lie within one band. Their cells
        are stacked, since planning an expression takes longer than running it."""
        if len(columns) == 1:
            return [self.select(columns.start, value, rows)]
        cells = ", ".join(f"c{i}" for i in columns)
        result = self._execute(
            f"SELECT {value} AS value FROM (SELECT unnest([{cells}]) AS cell "
            f"FROM {self._rows_of(columns.start, rows)})"
        )
        stacked = np.asarray(result.fetchnumpy()["value"])
        return list(stacked.reshape(-1, len(columns)).T)

    def columns_with(self, pattern: str, columns: int, rows: range) -> Iterator[int]:
        """The columns in which some cell matches a regular expression."""
        for start in range(0, columns, BAND):
            band = range(columns)[start : start + BAND]
            source = self._rows_of(start, rows)
            line = f"concat_ws(' ', {', '.join(f'c{i}' for i in band)})"
            if self.query(
                f"SELECT 1 FROM {source} AND regexp_matches({line}, '{pattern}') LIMIT 1"
            ):
                each = ", ".join(
                    f"bool_or(regexp_matches(c{i}, '{pattern}'))" for i in band
                )
                [found] = self.query(f"SELECT {each} FROM {source}")
                yield from compress(band, found)

    def _rows_of(self, column: int, rows: range) -> str:
        table = f"band{column // BAND}" if self._banded else "cells"
        return f"{table} WHERE rowid >= {rows.start} AND rowid < {rows.stop}"

    def row_keys(self, columns: Sequence[int], rows: int) -> NDArray[Any]:
        """A hash of each row's cells in these columns."""
        cells = ", ".join(f"c{i}" for i in columns)
        query = f"SELECT hash({cells}) AS key FROM cells WHERE rowid < {rows}"
        return np.asarray(self._execute(query).fetchnumpy()["key"])

    def band(self, columns: int) -> None:
        """Copy a wide table into narrow ones. A query takes time for every column of
        its table, so reading one column after another would take their square."""
        self._banded = columns > 16 * BAND
        for start in range(0, columns if self._banded else 0, BAND):
            names = ", ".join(f"c{i}" for i in range(columns)[start : start + BAND])
            self.query(f"CREATE TABLE band{start // BAND} AS SELECT {names} FROM cells")

    def _execute(
        self, sql: str, parameters: dict[str, Any] | None = None
    ) -> duckdb.DuckDBPyConnection:
        try:
            return self._database.execute(sql, parameters)
        except duckdb.OutOfMemoryException:
            # Very long cells, or a huge Parquet row group, cannot be taken in pieces.
            self._database.execute("RESET memory_limit")
            return self._database.execute(sql, parameters)


@contextmanager
def open_store() -> Iterator[Store]:
    with scratch_folder() as scratch:
        settings: dict[str, Any] = {
            "temp_directory": str(scratch),
            "threads": 1,
            "autoinstall_known_extensions": False,
        }
        with duckdb.connect(config=settings) as database:
            database.execute("SET enable_progress_bar = false")
            yield Store(database, scratch)
