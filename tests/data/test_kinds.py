"""Columns that are not what they seem, and decisions that new data goes through."""

import json
import random
import re
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import pytest
import yaml

from fcgen.data.apply.features import Surprises
from fcgen.data.apply.new_data import labelled
from fcgen.data.apply.stored import inputs_from, to_data
from fcgen.data.apply.targets import Quantity
from fcgen.data.read.dates import parse_day
from fcgen.data.read.sources import read_table
from fcgen.data.request import DataRequest, NewData, Settings
from fcgen.data.starter import starter_for
from fcgen.errors import Refusal
from tests.data.samples import (
    ANY_WIDTH,
    ROWS,
    applied,
    cycle,
    opened,
    prepare,
    table,
)

DRAW = np.random.default_rng(0)
SIZES = DRAW.uniform(1, 30, ROWS).round(2).tolist()
START = datetime(2023, 1, 2, tzinfo=UTC)
MOMENTS = [START + timedelta(minutes=int(n)) for n in DRAW.integers(0, 10**6, ROWS)]
RISING = (52_000 + DRAW.integers(1, 9, ROWS).cumsum()).tolist()
QUANTITY = Quantity("y", (), [0.0], [1.0])


def new(tmp_path, text):
    (tmp_path / "new.tsv").write_text(text.replace(" ", "\t"))
    return tmp_path / "new.tsv"


def decided(path, **settings):
    return " ".join(prepare(path, **settings)[1].lines[1])


@pytest.mark.parametrize(
    ("name", "values", "decision"),
    [
        ("c", cycle("00534", "09370", "10001"), "category .* leading zeros"),
        ("zip", cycle(90210, 10001, 60614), "category .* name"),
        ("store_id", cycle(*range(20)), "category 20 values"),
        ("store_size", cycle(*range(20)), "number"),
        ("ref", RISING, "left out an ID"),
        ("ref", RISING[::-1], "left out an ID"),
        ("ref", range(7001, 7101), "left out an ID"),
        ("customer", DRAW.permutation(RISING), "left out an ID"),
        ("timestamp", RISING, "number"),
        ("dose", range(1000, 1500, 5), "number"),
        ("c", cycle(1, 2, 3, "4+"), r'category 4 values.* holds "4\+"'),
        ("c", ["90+", *cycle(*range(60, 90))[1:]], "category"),
        ("c", cycle(1, 2, 3, "many"), 'category .* holds "many"'),
        ("c", [n if n % 4 else f"PC {n}" for n in RISING], "left out an ID or free"),
        ("c", [f"{m:%Y%m%d}" for m in MOMENTS], "date trend, weekday, day and month"),
        ("c", [f"{m:%H:%M}" for m in MOMENTS], "date hour$"),
        ("c", cycle("1.2.10", "1.3.11"), "category"),
        ("c", [-9999, *SIZES[1:]], "number .* -9999 taken for a blank"),
        ("c", [-999, 9999, *SIZES[2:]], "number .* -999 and 9999 taken"),
        ("c", [999, *(30 * size for size in SIZES[1:])], "number [^;]*$"),
        ("c", [-99, *(9 * (size - 10) for size in SIZES[1:])], "number [^;]*$"),
    ],
)
def test_what_a_column_becomes(tmp_path, name, values, decision):
    assert re.match(f"{name} {decision}", decided(table(tmp_path, **{name: values})))


@pytest.mark.parametrize(
    "values", [cycle("01", "02", "10"), RISING, [-9999, *SIZES[1:]]]
)
def test_number_reads_every_value_as_it_is(tmp_path, values):
    dataset = opened(table(tmp_path, c=values), number="c")
    assert dataset.decisions[1].values.tolist() == [float(value) for value in values]
    assert not dataset.decisions[1].left_out


def test_a_fixed_size_gets_one_input_a_number_and_none_for_a_date(tmp_path):
    path = table(
        tmp_path,
        gappy=["", *SIZES[1:]],
        zip=cycle("00534", "09370", "10001"),
        store_id=cycle(*range(25)),
        day=[f"{m:%F}" for m in MOMENTS],
        ref=RISING,
    )
    for names in (["x", "gappy", "zip"], ["x", "gappy", "zip", "ref"]):
        _, fitted, x = prepare(path, ANY_WIDTH._replace(shape=(len(names),)))
        assert [feature.name for feature in fitted.inputs.features] == names
        np.testing.assert_array_equal(applied(fitted.inputs, path)[0], x)


@pytest.mark.parametrize("blank", ["", "none", "-9999", "n.k.", "-1.0"])
def test_a_blank_is_told_apart_from_the_median(tmp_path, blank):
    path = table(tmp_path, x=cycle(1, 2, 3, blank))
    _, fitted, x = prepare(path, missing=["N.K.", -1])
    assert x[:4, 1].tolist() == [0, 0, 0, 1]
    assert abs(x[:, 0]).max() < 2
    np.testing.assert_array_equal(applied(fitted.inputs, path)[0], x)


def test_a_blank_in_the_target_may_be_a_sentinel_or_a_stated_word(tmp_path):
    dataset = opened(table(tmp_path, y=[-9999, -9999, *SIZES[2:]]))
    assert dataset.rows.tolist() == list(range(2, ROWS))
    assert "-9999 taken for a blank" in dataset.notes[1]
    dataset = opened(table(tmp_path, y=cycle("a", "b", "tbc")), missing="TBC")
    assert dataset.answers.words == ["a", "b"]


def test_a_thousand_codes_each_get_an_input_or_a_code(tmp_path):
    codes = [f"K{i % 1000}" for i in range(5000)]
    path = table(
        tmp_path, x=DRAW.normal(size=5000), sku=codes, y=DRAW.normal(size=5000)
    )
    x = prepare(path)[2][:, 1:]
    assert (x.max(axis=1) == 1).mean() > 0.98
    dataset = opened(path)
    wanted = ANY_WIDTH._replace(takes=("codes", "floats"))
    inputs = dataset.fit(wanted, dataset.rows).inputs
    found, floats = dataset.encode(inputs, dataset.rows, False, Surprises())
    assert (inputs.counts, floats.shape, found.dtype) == ([1001], (5000, 1), np.int64)
    assert (found[:, 0] - 1 == np.unique(codes, return_inverse=True)[1]).all()
    unseen = applied(inputs, new(tmp_path, "x sku\n1 K0\n1 \n1 other\n"))[0]
    assert unseen.tolist() == [[1], [0], [0]]


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%d %H:%M:%S",
        "%Y-%m-%dT%H:%M:%S.%f+02:00",
        "%Y/%m/%d %H:%M",
        "%d/%m/%Y %H:%M",
        "%m/%d/%y %I:%M %p",
        "%d.%m.%Y, %H:%M",
        "%d-%b-%y %H:%M",
        "%a, %B %d, %Y %I:%M:%S %p",
    ],
)
def test_a_date_gives_its_calendar_parts_however_it_is_written(tmp_path, form):
    path = table(tmp_path, at=[m.strftime(form) for m in MOMENTS[:-1]] + [""])
    inputs = prepare(path)[1].inputs
    values = inputs.read(read_table(path, inputs.reading()))
    for part, of in {
        "days": lambda m: m.timestamp() // 86_400,
        "weekday": datetime.weekday,
        "day": lambda m: m.day,
        "month": lambda m: m.month,
        "hour": lambda m: m.hour + m.minute / 60,
    }.items():
        np.testing.assert_allclose(
            values[f"at.{part}"], [*map(of, MOMENTS[:-1]), np.nan]
        )


def test_the_inputs_of_a_date_can_give_any_pattern_of_weekdays(tmp_path):
    x = prepare(table(tmp_path, at=[f"{m:%F}" for m in MOMENTS]))[2]
    x = np.c_[x, np.ones(ROWS)]
    pattern = DRAW.normal(size=7)[[m.weekday() for m in MOMENTS]]
    np.testing.assert_allclose(x @ np.linalg.lstsq(x, pattern)[0], pattern, atol=1e-4)


@pytest.mark.parametrize("word", ["2023-02-30", "13/13/2024", "May 12", "2024.5", "12"])
def test_what_is_no_date(word):
    assert parse_day(word, "day first") is None


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        (cycle("01/01/2024", "01/02/2024"), 'line 3: "01/02/2024" .* day or its month'),
        (cycle("31/01/72", "31/01/65"), 'line 3: "31/01/65" .* century'),
        ([f"{m:%F}" for m in MOMENTS[1:]] + ["soon"], 'line 101: "soon" .* not a date'),
    ],
)
def test_dates_that_cannot_be_read_are_named(tmp_path, values, cause):
    path = table(tmp_path, c=values)
    with pytest.raises(Refusal, match=f"(?s){cause}.* --drop c"):
        prepare(path)
    for dropped in (
        prepare(path, drop="c"),
        prepare(path, ANY_WIDTH._replace(shape=(1,))),
    ):
        assert dropped[1].lines[1][1] == "left out"
    with pytest.raises(Refusal, match=cause):
        opened(path, keep="c")


@pytest.mark.parametrize(
    ("form", "step", "order"),
    [
        ("%d.%m.%Y", "MS", "day_first"),
        ("%m/%d/%y", "MS", "month_first"),
        ("%y-%m-%d", "D", "year_first"),
    ],
)
def test_an_open_order_of_dates_can_be_stated(tmp_path, form, step, order):
    days = pd.date_range("2014-01-01", periods=ROWS, freq=step)
    expected = prepare(table(tmp_path, at=days.strftime("%Y-%m-%d")))[2]
    path = table(tmp_path, at=days.strftime(form))
    with pytest.raises(Refusal, match=f"--dates.*{order}"):
        starter_for(DataRequest(path), None)
    spec = starter_for(DataRequest(path, None, Settings(dates=order)), None).text
    assert "drop" not in yaml.safe_load(spec)["data"]
    _, fitted, x = prepare(path, dates=order)
    assert x.tolist() == expected.tolist() == applied(fitted.inputs, path)[0].tolist()


def test_a_column_that_settles_its_order_keeps_it(tmp_path):
    path = table(tmp_path, at=[f"{m:%d/%m/%y}" for m in MOMENTS])
    assert prepare(path, dates="month_first")[2].tolist() == prepare(path)[2].tolist()
    with pytest.raises(Refusal, match="give day_first"):
        opened(path, dates="dmy")


def test_new_dates_keep_the_order_of_training(tmp_path):
    fitted = prepare(table(tmp_path, at=[f"{m:%d/%m/%Y}" for m in MOMENTS]))[1]
    x = applied(fitted.inputs, new(tmp_path, "x at\n1 01/02/2024\n1 2024-02-01\n"))[0]
    assert x[0].tolist() == x[1].tolist()
    with pytest.raises(Refusal, match="line 3: .* does not have its day first"):
        applied(fitted.inputs, new(tmp_path, "x at\n1 01/02/2024\n1 02/13/2024\n"))


def test_new_numbers_keep_the_decimal_mark_of_training(tmp_path):
    path = table(tmp_path, x=cycle("4.127", "7.767,97"), n=cycle(1, 2, 3))
    inputs = prepare(path)[1].inputs
    values = inputs.read(
        read_table(new(tmp_path, "x n\n8.500 1,250\n"), inputs.reading())
    )
    assert (values["x"], values["n"]) == (8500, 1.25)
    with pytest.raises(Refusal, match='line 2: "8.5" .* with a decimal comma'):
        applied(inputs, new(tmp_path, "x n\n8.5 1\n"))


@pytest.mark.parametrize(("most", "bare"), [(3, "0.2"), (3, "0.02"), (99, "0.45")])
def test_a_dropped_percent_sign_is_refused_however_small_the_number(
    tmp_path, most, bare
):
    path = table(tmp_path, x=[f"{size * most / 30:.2f}%" for size in SIZES])
    with pytest.raises(Refusal, match="has no % sign"):
        applied(prepare(path)[1].inputs, new(tmp_path, f"x k\n0 a\n{bare} a\n"))


def test_a_sign_that_training_had_only_at_times_is_optional(tmp_path):
    path = table(tmp_path, x=cycle("150%", "1.2", "170%"))
    _, fitted, x = prepare(path)
    np.testing.assert_array_equal(applied(fitted.inputs, path)[0], x)


def test_a_total_is_predicted_only_if_it_is_a_known_word(tmp_path):
    rows = new(tmp_path, "tag x\nblue 1\nTotal 2\n")
    known = prepare(table(tmp_path, tag=cycle("blue", "Total")))[1]
    assert len(applied(known.inputs, rows)[0]) == 2
    unknown = prepare(table(tmp_path, tag=cycle("blue", "red")))[1]
    with pytest.raises(Refusal, match="line 3 is a row of totals"):
        applied(unknown.inputs, rows)


def test_each_row_alone_gives_what_it_gives_in_the_table(tmp_path):
    draw = random.Random(0)
    path = table(
        tmp_path,
        x=draw.choices(["1.200", "3,5", "", "-9999", "17"], k=ROWS),
        zip=draw.choices(["00534", "10001", ""], k=ROWS),
        city=draw.choices(["Oslo", "OSLO", "Rome", "NA"], k=ROWS),
        at=[f"{m:%m/%d/%Y}" for m in MOMENTS],
        y=SIZES,
    )
    dataset, fitted, x = prepare(path)
    inputs = inputs_from(json.loads(json.dumps(to_data(fitted.inputs))), QUANTITY)
    assert inputs == fitted.inputs
    damaged = to_data(inputs)
    damaged["columns"][0]["name"] = None
    with pytest.raises(ValueError, match="has no column"):
        inputs_from(damaged, QUANTITY)
    header, *lines = path.read_text().splitlines(keepends=True)
    for row in range(25):
        (tmp_path / "one.tsv").write_text(header + lines[row])
        np.testing.assert_array_equal(
            applied(inputs, tmp_path / "one.tsv")[0][0], x[row]
        )
    whole = labelled(inputs, NewData(path), Surprises())
    np.testing.assert_array_equal(whole.answers.values, dataset.answers.values)


def test_the_features_know_nothing_of_the_target(tmp_path):
    def features(y):
        dataset = opened(table(tmp_path, c=cycle("a", "b", ""), y=y))
        return dataset.fit(ANY_WIDTH, dataset.rows).inputs.features

    assert features(SIZES) == features(cycle("u", "v", "w"))


def test_decisions_of_version_1_leave_the_decimal_mark_to_the_file(tmp_path):
    number = {"name": "x", "fill": 7.0, "center": 1.0, "scale": 2.0, "percent": False}
    features = [{"kind": "number", **number}]
    stored = {"features": features, "header": True, "columns": 2, "target": "y"}
    inputs = inputs_from({"kind": "table", **stored}, QUANTITY)
    for cell in ("2.5", "2,5"):
        x = applied(inputs, new(tmp_path, f"x y\n{cell} 1\n? 1\n"))[0]
        assert x.tolist() == [[0.75], [3]]
    with pytest.raises(Refusal, match="version 3"):
        inputs_from({"kind": "table", "version": 3}, QUANTITY)


def test_several_targets(tmp_path):
    path = table(
        tmp_path,
        a=SIZES,
        b=cycle(1, 2, ""),
        c=cycle("no", "yes"),
        y=cycle("yes", "no", "no"),
    )
    dataset, fitted, _ = prepare(path, target=["b", "a"])
    assert dataset.answers.names == ("b", "a") and len(dataset.rows) == 67
    assert dataset.answers.values[1].tolist() == [2, SIZES[1]]
    assert [column.name for column in fitted.inputs.columns] == ["x", "c", "y"]
    flags = opened(path, target=["c", "y"]).answers
    assert flags.words == ["no", "yes"] and flags.values[:3].tolist() == [
        [0, 1],
        [1, 0],
        [0, 0],
    ]
    with pytest.raises(Refusal, match="cannot be learned together"):
        opened(path, target=["a", "c"])


def test_prices_are_no_classes_but_codes_that_repeat_are(tmp_path):
    def check(y):
        dataset = opened(table(tmp_path, x=DRAW.normal(size=len(y)), y=y))
        dataset.answers.check_classes(dataset.rows, "use a regressor")

    check(np.arange(2000) % 40 * 1000)
    with pytest.raises(Refusal, match="(?s)too many to be classes.* use a regressor"):
        check(DRAW.lognormal(5.5, 0.5, 2000).round() * 1000)


def test_options_add_to_the_spec_and_win_over_it():
    spec = Settings.of(target=3, drop=["a", "b"], category=["c", "d"], group="g")
    options = Settings.of(keep="A", drop="d", number="c", time="t", target=["y", "z"])
    assert spec.overridden_by(options) == Settings(
        ("y", "z"), drop=("b", "d"), keep=("A",), number=("c",), time="t"
    )
    assert spec.overridden_by(Settings()) == spec and spec.target == ("3",)


@pytest.mark.parametrize(
    "name", ["sold_on", "OrderDate", "date_of_birth", "created_at", "date_start"]
)
@pytest.mark.parametrize("form", ["%F", "%F %R"])
def test_serial_numbers_under_the_name_of_a_date_are_dates(tmp_path, name, form):
    written = [m.strftime(form) for m in MOMENTS]
    serials = (pd.to_datetime(written) - pd.Timestamp("1899-12-30")) / timedelta(1)
    expected = prepare(table(tmp_path, **{name: written}))[2]
    _, fitted, x = prepare(table(tmp_path, **{name: serials.round(8)}))
    assert fitted.lines[1][1] == "date"
    np.testing.assert_allclose(x, expected, atol=1e-5)
    for cells in (serials.round(8), written):
        found = applied(fitted.inputs, table(tmp_path, **{name: cells}))[0]
        np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize(
    "name",
    [
        *("salary", "paid_to_date", "salary_at_hire_date", "BalanceOnDueDate"),
        *("add_on", "speed_at", "due_date_balance", "date_price", "days_since_dob"),
    ],
)
def test_amounts_are_no_serial_dates(tmp_path, name):
    path = table(tmp_path, **{name: cycle(45_000, 45_090, 45_007)})
    assert decided(path).startswith(f"{name} number")


def test_days_since_1970_are_no_serial_dates(tmp_path):
    path = table(tmp_path, date=cycle(19_000, 19_090, 19_007))
    assert decided(path).startswith("date number")


def test_nines_among_serial_dates_are_blanks(tmp_path):
    others = [45_000 + 7 * row % 400 for row in range(1, ROWS)]
    expected = prepare(table(tmp_path, date=["", *others]))[2]
    path = table(tmp_path, date=[99_999, *others])
    _, fitted, x = prepare(path)
    assert x.tolist() == expected.tolist() == applied(fitted.inputs, path)[0].tolist()


def test_dates_that_all_mean_never_are_left_out(tmp_path):
    assert (
        prepare(table(tmp_path, end=cycle("9999-12-31")))[1].lines[1][1] == "left out"
    )


@pytest.mark.parametrize(
    ("cell", "missing"),
    [
        ("9999-12-31 23:59", None),
        ("0001-01-01", None),
        ("1900-01-01 00:00", "1900-01-01"),
        ("1900-01-01T00:00", "1900-01-01T00:00"),
    ],
)
def test_a_date_may_stand_for_a_blank(tmp_path, cell, missing):
    others = [f"{m:%F %R}" for m in MOMENTS[1:]]
    expected = prepare(table(tmp_path, at=["", *others]))[2]
    path = table(tmp_path, at=[cell, *others])
    _, fitted, x = prepare(path, missing=missing)
    assert x.tolist() == expected.tolist() == applied(fitted.inputs, path)[0].tolist()


def test_years_of_four_digits_may_lie_a_century_apart(tmp_path):
    assert decided(table(tmp_path, c=cycle("31/01/1972", "31/01/2065"))).startswith(
        "c date"
    )
