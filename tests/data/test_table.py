import csv
import gzip
import io
import random

import numpy as np
import pyarrow.csv
import pyarrow.parquet
import pytest

from fcgen.data.decide.column_types import type_as_numbers
from fcgen.data.read import text_files
from fcgen.data.read.numbers import DecimalMarks, read_numbers
from fcgen.data.read.sources import read_pieces, read_table
from fcgen.data.read.table import Reading
from fcgen.data.read.totals import refuse_labelled_total
from fcgen.errors import Refusal

CLEAN = 'name,weight,kind\n"Ann, B",1234.5,a\nZoë,0.25,b\nBob,-3.75,a\nAl,,b\n'
WEIGHTS = [1234.5, 0.25, -3.75, np.nan]


def write(tmp_path, text, name="t.csv"):
    path = tmp_path / name
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def rewritten(change=lambda cell: cell, **dialect):
    out = io.StringIO()
    rows = csv.reader(io.StringIO(CLEAN))
    csv.writer(out, **dialect).writerows([change(c) for c in row] for row in rows)
    return out.getvalue()


def cells(path, names=(), **reading):
    table = read_table(path, Reading(names, **reading))
    by_column = [table.words(i).cells() for i in range(len(table.names))]
    return table.names, [list(row) for row in zip(*by_column, strict=True)]


def numbers(path, name):
    table = read_table(path, Reading())
    refuse_labelled_total(table)
    return type_as_numbers(table, table.require(name), DecimalMarks(table), True).values


@pytest.fixture(params=["whole", "in pieces"])
def any_blocks(request, monkeypatch):
    """Past the lines that settle the layout, each piece may be a line or two."""
    if request.param == "in pieces":
        monkeypatch.setattr(text_files, "_BLOCK", 20)
        monkeypatch.setattr(text_files, "_BLOCK_BY_COLUMN", 1)
        monkeypatch.setattr(text_files, "_HEAD_LINES", 50)


SAME = {
    "clean": CLEAN,
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "mixed ends": CLEAN.replace("\n", "\r\n", 2),
    "no last end": CLEAN.rstrip(),
    "blank lines": "\n\n" + CLEAN.replace("b\n", "b\n\n  \n"),
    "separator rows": CLEAN + ",,\n,,\n",
    "title": "Weights\n\n" + CLEAN,
    "padded title": "Weights,,\n,,\n" + CLEAN,
    "title with commas": "Made on May 2, 2024, by hand, in kg\n" + CLEAN,
    "comments": "# Source: us\n# Year: 2024\n" + CLEAN,
    "sep line": "sep=;\n" + rewritten(delimiter=";"),
    "group names": "Who,,What\n" + CLEAN,
    "tabs": rewritten(delimiter="\t"),
    "pipes": rewritten(delimiter="|"),
    "all quoted": rewritten(quoting=csv.QUOTE_ALL),
    "padded cells": rewritten(lambda cell: f" {cell} "),
    "separator after each data row": CLEAN.replace("\n", ",\n").replace("d,\n", "d\n"),
    "decimal comma": rewritten(lambda c: c.replace(".", ","), delimiter=";"),
    "quoted decimal comma": rewritten(lambda cell: cell.replace(".", ",")),
    "thousands": CLEAN.replace("1234.5", '"1,234.5"'),
    "runs of spaces": 'name  weight kind\n "Ann, B"  1234.5\ta\nZoë 0.25\tb\n'
    "Bob   -3.75\ta \nAl ?\tb\n",
}


@pytest.mark.parametrize("form", SAME)
@pytest.mark.parametrize("hints", [(), ("kind",)])
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, form, hints):
    path = write(tmp_path, SAME[form])
    names, rows = cells(path, hints)
    assert names == ["name", "weight", "kind"]
    assert [(row[0], row[2]) for row in rows] == [
        ("Ann, B", "a"),
        ("Zoë", "b"),
        ("Bob", "a"),
        ("Al", "b"),
    ]
    np.testing.assert_array_equal(numbers(path, "WEIGHT"), WEIGHTS)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("a,b\n", "no rows of data"),
        (CLEAN.encode("cp1252"), "not UTF-8"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (CLEAN.replace("Bob,", "Bob"), "line 4 has 2 cells, but the header has 3"),
        ("\n" + CLEAN.replace("Bob", "B,ob"), "line 5 has 4 cells"),
        (CLEAN.replace("Bob", "B,,,ob") + "x,1,a\n" * 300 + "a,,,,,,,,,b\n", "line"),
        (CLEAN.replace("0.25,b", '0.25,"b'), "line"),
        (CLEAN + "Total,1231,\n", "line 6 is a row of totals"),
        (CLEAN.replace("0.25", "about 0.25"), 'line 3: "about 0.25"'),
        (CLEAN.replace("0.25", "1_0"), 'line 3: "1_0"'),
        (CLEAN.replace("0.25", "inf"), '"inf" .* is too large'),
        (CLEAN.replace("kind\n", "kind\n,kg,\n"), 'line 2: "kg" .*units'),
        ('weight,b\n"1,234",1\n"2,500",2\n', "decimal comma or a thousands"),
        ("weight,weight\n1,2\n", "2 columns called"),
        ("a,b\n1,2\n", 'no column "weight"'),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, text, cause):
    with pytest.raises(Refusal, match=f"(?s){cause}"):
        numbers(write(tmp_path, text), "weight")


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("x,1\n", "has 2 cells"),
        ("x,1,a,b\n", "has 4 cells"),
        ('x,1,"a\n', "has a quote that is not closed"),
        ('x,1,"a\nx,2,"b\n', "has a quote that is not closed"),
        ("name,weight,kind\n", "repeats the header"),
    ],
)
@pytest.mark.parametrize("after", [0, 40])
def test_a_late_fault_is_named_by_its_line(tmp_path, any_blocks, row, cause, after):
    above = CLEAN + '"two\nlines",1,a\n\n' + "x,1,a\n" * 300
    with pytest.raises(Refusal, match=f"line 309 {cause}"):
        cells(write(tmp_path, above + row + "x,1,a\n" * after))


def test_only_the_last_empty_rows_go(tmp_path, any_blocks):
    text = CLEAN + "x,1,a\n" * 60 + ",,\n" * 30 + "x,1,a\n" + ", ,\n" * 30
    table = read_table(write(tmp_path, text), Reading())
    assert table.rows == 95 and "30 empty rows" in table.notes[0]


def test_other_columns_settle_the_decimal_mark(tmp_path):
    assert numbers(write(tmp_path, "a;b\n1.200;0,5\n3;1\n"), "a").tolist() == [1200, 3]
    assert numbers(write(tmp_path, "a;b\n1.200;0.5\n3;1\n"), "a").tolist() == [1.2, 3]
    assert numbers(write(tmp_path, "a;b\n1,200;0.5\n3;1\n"), "a").tolist() == [1200, 3]
    late = "a;b\n" + "1.200;1\n" * 3000 + "1;0,5\n"
    assert numbers(write(tmp_path, late), "a")[0] == 1200


@pytest.mark.parametrize(
    ("text", "names", "rows"),
    [
        ("1,2,3\n4,5,6\n", ["0", "1", "2"], 2),
        ("0,0,0\n0,1,1\n1,0,1\n1,1,0\n", ["0", "1", "2"], 4),
        ("5.1,3,rare\n" + "4.9,3,usual\n" * 5, ["0", "1", "2"], 6),
        ("?,?,1\n2,3,4\n2,3,4\n", ["0", "1", "2"], 3),
        ("Title\n1.5,2\n3,4\n", ["0", "1"], 2),
        ("p,x\ne,x\np,b\ne,b\n", ["0", "1"], 4),
        ("cap,eat\np,x\ne,x\np,b\ne,b\n", ["cap", "eat"], 4),
        ("city,colour\nOslo,red\n", ["city", "colour"], 1),
        ("0,1,2\n0.5,0.1,1\n0.2,0.3,0\n", ["0", "1", "2"], 2),
        ("0,1,target\n0.5,0.1,1\n0.2,0.3,0\n", ["0", "1", "target"], 2),
        ("2019,2020,kind\n" + "1,2,a\n3,4,b\n" * 3, ["2019", "2020", "kind"], 6),
        (",x,y\n0,1.5,2\n1,2.5,3\n", ["0", "x", "y"], 2),
        ("weight kg\n1.5\n2.5\n", ["weight kg"], 2),
        ("\nweight\n1.5\n\n2.5\n\n", ["weight"], 3),
        ("a,b\n#1,2\n#2,3\n", ["a", "b"], 2),
        ("a,b\n1,2\n,\n3,4\n", ["a", "b"], 3),
    ],
)
def test_the_header_is_told_from_the_data(tmp_path, text, names, rows):
    found, body = cells(write(tmp_path, text))
    assert (found, len(body)) == (names, rows)


def test_an_earlier_file_settles_a_doubtful_header(tmp_path):
    assert len(cells(write(tmp_path, "p,x\ne,b\n"), header=False)[1]) == 2
    years = write(tmp_path, "2019,2020\n1,2\n")
    assert len(cells(years, ["2020"], header=True)[1]) == 1


def test_random_tables_read_as_the_csv_module_wrote_them(tmp_path, any_blocks):
    draw = random.Random(0)
    words = ["a b", 'say "hi"', "x,y", "p;q", "1|2", "two\nlines", "#3", "é", "", "'"]
    for _ in range(25):
        makers = draw.choices(
            [lambda: draw.choice(words), lambda: str(round(draw.gauss(0, 99), 2))],
            k=draw.randint(1, 5),
        )
        names = [f"column {i}" for i in range(len(makers) + 1)]
        rows = [[str(i), *(m() for m in makers)] for i in range(draw.randint(1, 140))]
        out = io.StringIO()
        csv.writer(out, delimiter=draw.choice(",;\t|")).writerows([names, *rows])
        expected = [[" ".join(cell.split()) for cell in row] for row in rows]
        assert cells(write(tmp_path, out.getvalue())) == (names, expected)


def test_a_wide_table_keeps_its_columns_apart(tmp_path):
    rows = [[f"g{i}" for i in range(1100)], range(1100), range(2000, 3100)]
    path = write(tmp_path, "".join(",".join(map(str, row)) + "\n" for row in rows))
    table = read_table(path, Reading())
    for i in (0, 63, 64, 1099):
        assert read_numbers(table, i, ".").values.tolist() == [i, 2000 + i]


@pytest.mark.parametrize("mark", ".,")
def test_plain_and_written_out_numbers_keep_their_rows(tmp_path, mark):
    draw = random.Random(0)
    meanings = {"": np.nan, "NA": np.nan, "?": np.nan, "$7": 7, "-1e308": -1e308}
    meanings |= {f"{i}{mark}5": i + 0.5 for i in range(20)}
    rows = [draw.choices(list(meanings), k=150) for _ in range(12)]
    lines = [[f"g{i}" for i in range(150)], *rows]
    path = write(tmp_path, "\n".join(map(";".join, lines)))
    table = read_table(path, Reading()).piece(2, 12)
    for i in range(150):
        found = read_numbers(table, i, mark).values
        np.testing.assert_array_equal(found, [meanings[row[i]] for row in rows[2:]])


def test_a_long_file_comes_in_pieces_that_keep_their_order_and_lines(tmp_path):
    rows = range(150_000)
    text = "a,b,c\n" + "".join(f"{i},{-i},{2 * i}\n" for i in rows)
    path = write(tmp_path, text)
    assert len(list(read_pieces(path, Reading()))) > 1
    table = read_table(path, Reading())
    found = [read_numbers(table, i, ".").values for i in range(3)]
    np.testing.assert_array_equal(found, np.outer([1, -1, 2], rows))
    np.testing.assert_array_equal(table.lines, np.add(rows, 2))


def test_parquet_gzip_and_odd_paths(tmp_path):
    plain = write(tmp_path, CLEAN, "a[1]*.csv")
    write(tmp_path, "other,file\n1,2\n", "a1.csv")
    packed = write(tmp_path, gzip.compress(CLEAN.encode()), "t.csv.gz")
    parquet = tmp_path / "it's [1].PARQUET"
    pyarrow.parquet.write_table(pyarrow.csv.read_csv(write(tmp_path, CLEAN)), parquet)
    assert cells(plain) == cells(packed) == cells(parquet)
    np.testing.assert_array_equal(numbers(parquet, "weight"), WEIGHTS)
    with pytest.raises(Refusal, match="cannot be read"):
        cells(write(tmp_path, CLEAN, "fake.parquet"))
