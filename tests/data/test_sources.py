"""One table, from each kind of source."""

import csv
from datetime import date, timedelta

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fcgen.data.read.sources import read_table
from fcgen.data.read.table import Reading
from fcgen.errors import Refusal, UsageError
from tests.data.samples import ROWS, applied, arrays, cycle, opened, prepare, table

DRAW = np.random.default_rng(0)
COLUMNS = {
    "size": [None, *DRAW.uniform(1, 9, ROWS - 1).round(3).tolist()],
    "count": DRAW.integers(0, 9, ROWS).tolist(),
    "zip": cycle("00534", "10001", "09370"),
    "city": cycle("Zürich", "Oslo", None, "Oslo"),
    "paid": cycle(True, False, False),
    "day": [date(2024, 1, 1) + timedelta(int(n)) for n in DRAW.integers(0, 400, ROWS)],
    "y": cycle("a", "b"),
}
ROWS_OF_CELLS = [list(COLUMNS), *zip(*COLUMNS.values(), strict=True)]


def text_file(tmp_path, encoding="utf-8"):
    with open(tmp_path / "t.csv", "w", newline="", encoding=encoding) as file:
        csv.writer(file).writerows(ROWS_OF_CELLS)
    return tmp_path / "t.csv"


def workbook(tmp_path, **sheets):
    book = openpyxl.Workbook()  # Its first sheet stays empty.
    for name, rows in (sheets or {"Data": [[], ["A title"], *ROWS_OF_CELLS]}).items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(tmp_path / "t.xlsx")
    return tmp_path / "t.xlsx"


def parquet(tmp_path, **more):
    pq.write_table(pa.table(more | COLUMNS), tmp_path / "t.parquet", row_group_size=30)
    return tmp_path / "t.parquet"


SOURCES = {
    "xlsx": workbook,
    "parquet": parquet,
    "arrow": lambda _: pa.table(COLUMNS),
    "polars": lambda _: pl.DataFrame(COLUMNS).cast({"city": pl.Categorical}),
    "pandas": lambda _: pd.DataFrame(COLUMNS, index=DRAW.permutation(ROWS)).astype(
        {"city": "category", "day": "datetime64[ns]", "count": "Int64"}
    ),
}


@pytest.mark.parametrize("source", SOURCES)
def test_each_source_trains_and_predicts_as_the_text_file_does(tmp_path, source):
    _, fitted, expected = prepare(text_file(tmp_path))
    source = SOURCES[source](tmp_path)
    _, own, x = prepare(source)
    np.testing.assert_array_equal(x, expected)
    np.testing.assert_array_equal(applied(fitted.inputs, source)[0], expected)
    np.testing.assert_array_equal(applied(own.inputs, tmp_path / "t.csv")[0], expected)


def test_a_frame_may_have_lost_leading_zeros_or_mix_its_types(tmp_path):
    _, fitted, expected = prepare(text_file(tmp_path))
    frame = pd.read_csv(tmp_path / "t.csv").set_index("day")
    frame["size"] = ["?", *COLUMNS["size"][1:]]
    x, warnings = applied(fitted.inputs, frame)
    np.testing.assert_array_equal(x, expected)
    assert warnings == []


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_an_encoding_is_stated_once(tmp_path, encoding):
    expected = prepare(text_file(tmp_path))[2]
    path = text_file(tmp_path, encoding)
    with pytest.raises(Refusal, match="(?s)not UTF-8.*--encoding"):
        opened(path)
    _, fitted, x = prepare(path, encoding=encoding)
    np.testing.assert_array_equal(x, expected)
    np.testing.assert_array_equal(applied(fitted.inputs, path)[0], expected)
    again = applied(fitted.inputs, text_file(tmp_path), encoding="utf8")[0]
    np.testing.assert_array_equal(again, expected)


def test_the_types_that_only_pandas_has():
    frame = pd.DataFrame(
        {
            "band": pd.cut(COLUMNS["count"], 3),
            "month": pd.DatetimeIndex(COLUMNS["day"]).to_period("M"),
            "wait": pd.to_timedelta(COLUMNS["count"], "m"),
            "y": COLUMNS["y"],
        }
    )
    dataset, fitted, _ = prepare(frame)
    assert [line[1] for line in fitted.lines] == ["category", "date", "number"]
    assert dataset.decisions[2].values.tolist() == [60 * n for n in COLUMNS["count"]]


def test_long_codes_match_after_pandas_has_made_floats_of_them():
    codes = cycle(4006381333931, 5901234123457, 9780201379624)
    _, fitted, x = prepare(pa.table({"sku": codes, "y": COLUMNS["y"]}))
    frame = pd.DataFrame({"sku": [*codes[:3], None]})
    np.testing.assert_array_equal(applied(fitted.inputs, frame)[0][:3], x[:3])


def test_one_of_several_sheets_has_to_be_named(tmp_path):
    path = workbook(tmp_path, Notes=[["a", "b"], [1, 2]], Sales=ROWS_OF_CELLS)
    for sheet, cause in [(None, "several sheets"), ("Sale", 'no sheet "Sale"')]:
        with pytest.raises(Refusal, match=f'(?s){cause}.*"Notes", "Sales"'):
            opened(path, sheet=sheet)
    _, fitted, x = prepare(path, sheet="sales")
    np.testing.assert_array_equal(prepare(path, target="y")[2], x)
    np.testing.assert_array_equal(applied(fitted.inputs, workbook(tmp_path))[0], x)


def test_a_bad_cell_of_a_sheet_is_named_by_its_row(tmp_path):
    rows = [[], ["A title"], *map(list, ROWS_OF_CELLS)]
    rows[8][0] = "big"
    with pytest.raises(Refusal, match='t.xlsx, row 9: "big"'):
        opened(workbook(tmp_path, Data=rows))


@pytest.mark.parametrize("cell", [[0.0, 0.5], {"a": 1}, b"\xff"])
def test_a_column_of_lists_is_refused_unless_it_is_dropped(tmp_path, cell):
    path = parquet(tmp_path, odd=[cell] * ROWS)
    with pytest.raises(Refusal, match='(?s)"odd" holds values of the type.*--drop'):
        opened(path)
    _, fitted, x = prepare(path, drop="odd")
    np.testing.assert_array_equal(applied(fitted.inputs, path)[0], x)


@pytest.mark.parametrize("separator", [" ", "\t", ","])
def test_row_names_as_r_writes_them(tmp_path, separator):
    rows = [['"a"', '"y"'], *([f'"{i + 1}"', f"{i % 7}.5", '"u"'] for i in range(30))]
    (tmp_path / "t.csv").write_text("".join(separator.join(r) + "\n" for r in rows))
    dataset, fitted, _ = prepare(tmp_path / "t.csv")
    assert [line[:2] for line in fitted.lines] == [("0", "left out"), ("a", "number")]
    assert dataset.decisions[1].values[:2].tolist() == [0.5, 1.5]


def test_what_cannot_be_opened_is_named(tmp_path):
    with pytest.raises(UsageError, match="data cannot be a dict"):
        opened(COLUMNS)
    with pytest.raises(UsageError, match='no encoding "latin-99"'):
        opened(text_file(tmp_path), encoding="latin-99")
    with pytest.raises(Refusal, match="the table has no rows"):
        opened(pd.DataFrame(COLUMNS)[:0])
    with pytest.raises(Refusal, match="cannot be read as a workbook"):
        opened(text_file(tmp_path).rename(tmp_path / "fake.xlsx"))


def test_a_categorical_of_numbers_is_a_category():
    codes = pd.Categorical(cycle(10, 20, 30, None))
    frame = pd.DataFrame({"x": np.arange(ROWS) / 3, "c": codes, "y": codes[::-1]})
    dataset, fitted, _ = prepare(frame, target="y")
    assert fitted.lines[1][1] == "category"
    assert dataset.answers.words == ["10", "20", "30"]
    assert prepare(frame, target="y", number="c")[1].lines[1][1] == "number"


def test_new_data_in_another_encoding_is_told_so(tmp_path):
    path = table(tmp_path, Größe=cycle(1, 2, 3))
    (tmp_path / "old.tsv").write_bytes(path.read_text().encode("cp1252"))
    inputs = prepare(tmp_path / "old.tsv", encoding="cp1252")[1].inputs
    with pytest.raises(Refusal, match="--encoding utf-8"):
        applied(inputs, path)
    assert len(applied(inputs, path, encoding="utf-8")[0]) == ROWS


@pytest.mark.parametrize("levels", [1, 2])
def test_the_index_that_pandas_saves_is_no_input_and_no_target(tmp_path, levels):
    """After a shuffle it tells where a row was, which may give a sorted target away."""
    frame, path = pd.DataFrame(COLUMNS), tmp_path / "t.parquet"
    expected = prepare(frame)[2]
    frame.index = [DRAW.permutation(9 * ROWS)[:ROWS] for _ in range(levels)]
    frame.to_parquet(path)
    np.testing.assert_array_equal(prepare(path)[2], expected)
    np.testing.assert_array_equal(prepare(path, drop=len(COLUMNS))[2], expected)
    as_before = read_table(path, Reading(by_old_rules=True))
    assert len(as_before.names) == len(COLUMNS) + levels


def test_only_the_named_levels_of_an_index_are_columns():
    frame = pd.DataFrame(COLUMNS).set_index("count", append=True)
    assert sorted(read_table(frame, Reading()).names) == sorted(COLUMNS)


def test_a_merged_cell_holds_for_each_of_its_rows(tmp_path):
    book = openpyxl.Workbook()
    rows = [[], [None, "city", "n"], [None, "Oslo", 1], [None, None, 2]]
    for row in [*rows, [None, None, 3], [None, "Rome", 4]]:
        book.active.append(row)
    for cells in ("B3:B4", "A1:A5", "C9:C12", "F3:F4"):
        book.active.merge_cells(cells)
    book.save(tmp_path / "t.xlsx")
    found = read_table(tmp_path / "t.xlsx", Reading(["city"]))
    assert found.text(0) == ["Oslo", "Oslo", "", "Rome"]
    as_before = read_table(tmp_path / "t.xlsx", Reading(["city"], by_old_rules=True))
    assert as_before.text(0) == ["Oslo", "", "", "Rome"]


def test_a_header_that_is_two_rows_tall_is_one_header(tmp_path):
    book = openpyxl.Workbook()
    for row in [["a", "b", "c"], [], [1.5, 2, "u"], [2.5, 3, "v"]]:
        book.active.append(row)
    for column in "ABC":
        book.active.merge_cells(f"{column}1:{column}2")
    book.save(tmp_path / "t.xlsx")
    assert opened(tmp_path / "t.xlsx", target="c").answers.words == ["u", "v"]


def test_a_stated_blank_leaves_the_numbers_of_a_sheet_as_numbers(tmp_path):
    path = table(tmp_path, x=cycle("1,5", "2,25", "tbc"))
    inputs = prepare(path, missing="TBC")[1].inputs
    sheet = workbook(tmp_path, New=[["x", "k"], [1.125, "a"], ["tbc", "a"]])
    values = inputs.read(read_table(sheet, inputs.reading()))
    np.testing.assert_array_equal(values["x"], [1.125, np.nan])


def test_long_numbers_of_a_sheet_keep_their_digits(tmp_path):
    rows = [["id", "k"], [4006381333931, "a"], [None, "a"], [0.5, "a"], [1e300, "a"]]
    found = read_table(workbook(tmp_path, Data=rows), Reading())
    assert found.text(0) == ["4006381333931", "", "0.5", "1e+300"]


@pytest.mark.parametrize(("blank", "missing"), [(-999.9, None), (-1.1, "-1.1")])
def test_a_blank_is_found_among_float32(blank, missing):
    sizes = np.array([blank, *COLUMNS["size"][1:]], np.float32)
    frame = pa.table({"size": sizes, "y": COLUMNS["y"]})
    _, fitted, x = prepare(frame, missing=missing)
    assert fitted.inputs.columns[0].blanks == (blank,)
    assert x[:2, -1].tolist() == [1, 0]
    np.testing.assert_array_equal(applied(fitted.inputs, frame)[0], x)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_frame_may_not_end_with_its_totals(frame):
    with pytest.raises(Refusal, match="row 100 is a row of totals"):
        opened(frame({**COLUMNS, "zip": [*COLUMNS["zip"][1:], "Total"]}))


def test_damage_is_refused(tmp_path):
    for checksum, wrong in [(False, b"Osl\xff"), (True, b"Olso")]:
        path = tmp_path / "t.parquet"
        pq.write_table(
            pa.table(COLUMNS), path, compression="none", write_page_checksum=checksum
        )
        path.write_bytes(path.read_bytes().replace(b"Oslo", wrong))
        with pytest.raises(Refusal, match="cannot be read as Parquet"):
            opened(path)
    path = arrays(tmp_path, x=np.eye(3), y=np.arange(3))
    content = bytearray(path.read_bytes())
    content[content.index(b"PK\1\2") + 10] = 99  # the method of compression
    path.write_bytes(content)
    with pytest.raises(Refusal, match="not a readable NPZ file"):
        opened(path)
    with pytest.raises(Refusal, match="too large"):
        prepare(arrays(tmp_path, x=np.eye(3) * 1e200, y=np.arange(3)))
