"""Data that would train or predict without complaint, and wrongly."""

import numpy as np
import pytest

from fcgen.data.apply.features import Surprises
from fcgen.data.dataset.base import Wanted
from fcgen.errors import Refusal
from tests.data.samples import ROWS, applied, arrays, cycle, opened, prepare, table

SIZES = np.random.default_rng(0).uniform(1, 9, ROWS).round(4)


def encoded(tmp_path, fitted, text):
    (tmp_path / "new.csv").write_text(text)
    return applied(fitted.inputs, tmp_path / "new.csv")


@pytest.mark.parametrize("form", ["table", "arrays"])
def test_copies_stay_on_one_side_of_the_split(tmp_path, form):
    x, z = np.tile(SIZES[:50], 2), np.tile(SIZES[50:], 2)
    path = arrays(tmp_path, x=np.c_[x, z], y=np.arange(ROWS) % 2)
    if form == "table":
        path = table(tmp_path, x=x, z=z, order_id=range(ROWS))
    dataset, _, inputs = prepare(path)
    assert not set(x[dataset.holdout(0).train]) & set(x[dataset.holdout(0).validation])
    assert (len(dataset.holdout(0).train), len(dataset.holdout(0).validation)) == (
        80,
        20,
    )
    assert "Found 50 repeated rows" in dataset.notes[-1]
    assert inputs[dataset.holdout(0).train].mean() == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize(
    ("distinct", "repeats", "columns"),
    [(60, 11, 8), (25, 200, 3), (60, 11, 2), (12, 30, 4)],
)
def test_copies_stay_together_however_many_there_are(
    tmp_path, distinct, repeats, columns
):
    draw = np.random.default_rng(0)
    x, y = draw.normal(size=(distinct, columns)), draw.integers(0, 2, distinct)
    original = draw.permutation(distinct * repeats) % distinct
    dataset, _, _ = prepare(arrays(tmp_path, x=x[original], y=y[original]))
    assert not set(original[dataset.holdout(0).train]) & set(
        original[dataset.holdout(0).validation]
    )
    assert len(dataset.holdout(0).validation) == (
        distinct // 5 * repeats if distinct >= 20 else 0
    )


def test_kinds_of_row_whose_targets_vary_are_separate_samples(tmp_path):
    draw = np.random.default_rng(0)
    shop = np.arange(900) % 30
    x, sales = draw.normal(size=(30, 6))[shop], shop + draw.normal(size=900)
    dataset, _, _ = prepare(arrays(tmp_path, x=x, y=sales))
    assert set(shop[dataset.holdout(0).train]) == set(
        shop[dataset.holdout(0).validation]
    )


def test_a_repeated_truth_table_trains_on_each_of_its_rows(tmp_path):
    x = np.tile(list(np.ndindex(2, 2, 2, 2, 2)), (20, 1))
    dataset, _, _ = prepare(arrays(tmp_path, x=x, y=x.sum(1) % 2))
    assert len(np.unique(x[dataset.holdout(0).train], axis=0)) == 32


def held_out(tmp_path, y, seeds):
    path = arrays(tmp_path, x=np.arange(len(y), dtype=float), y=y)
    for seed in range(seeds):
        yield from y[opened(path).holdout(seed).validation]


@pytest.mark.parametrize(
    "y",
    [
        np.random.default_rng(0).lognormal(4.5, 1, 2000).round(),
        np.r_[np.arange(195) % 4, 40, 55, 70, 85, 100],
    ],
    ids=["many values", "few values"],
)
def test_rare_whole_numbers_reach_validation(tmp_path, y):
    assert np.std(list(held_out(tmp_path, y, 20))) == pytest.approx(y.std(), rel=0.1)


def test_a_numbered_class_of_one_row_trains(tmp_path):
    assert set(held_out(tmp_path, np.r_[np.arange(39) % 3, 3], 20)) == {0, 1, 2}


def test_rows_that_repeat_by_chance_are_separate_samples(tmp_path):
    dataset, _, _ = prepare(table(tmp_path, x=cycle(*range(5)), z=cycle(*range(6))))
    assert not any("repeated" in note for note in dataset.notes)
    assert {row % 30 for row in dataset.holdout(0).validation} & {
        r % 30 for r in dataset.holdout(0).train
    }


def test_test_rows_that_are_training_rows_are_counted(tmp_path):
    x = np.random.default_rng(0).normal(size=(ROWS + 9, 3))
    y = np.arange(len(x)) % 2
    path = arrays(
        tmp_path, x=x[:ROWS], y=y[:ROWS], x_test=x[-12:], y_test=y[-12:], x_val=x
    )
    unused, shared = prepare(path)[0].notes
    assert '"x_val"' in unused and "shares 3 rows" in shared


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"c": cycle("45%", "50", "55%")}, 'line 3: "50" has no % sign'),
        ({"c": cycle("$45", "¥5000")}, r"mixes \$ and ¥"),
        ({"c": [*SIZES[1:], SIZES[1:].sum().round(2)]}, "line 101 is a row of totals"),
        ({"y": [*SIZES[1:], SIZES[1:].sum().round(2)]}, "line 101 is a row of totals"),
        ({"c": [*cycle("a", "b")[1:], "Average"]}, "line 101 is a row of totals"),
        ({"c": [*SIZES[1:], "Source: us"]}, "footnote"),
    ],
)
def test_a_misleading_column_is_refused(tmp_path, columns, cause):
    with pytest.raises(Refusal, match=f"(?s){cause}"):
        prepare(table(tmp_path, **columns))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("price;y\n48.881;a\n950;b\n", "decimal point or a thousands"),
        (("a,b,y\n" + "u,v,yes\nv,u,no\n" * 150) * 2, "line 302 repeats the header"),
    ],
)
def test_a_misleading_file_is_refused(tmp_path, text, cause):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(Refusal, match=cause):
        prepare(tmp_path / "t.csv")


def test_points_that_group_are_found_without_a_comma_in_the_file(tmp_path):
    path = table(tmp_path, x=cycle("1.234.567", "2.000", "950"))
    assert opened(path).decisions[0].values[:3].tolist() == [1234567, 2000, 950]


def test_a_ticked_box_and_the_code_na_are_not_lost(tmp_path):
    path = table(tmp_path, box=cycle(1, ""), region=cycle("EU", "AS", "NA"))
    _, fitted, x = prepare(path)
    assert x[0, 1] != x[1, 1]
    assert fitted.inputs.features[2].values == ["AS", "EU", "NA"]


def test_retyped_columns_mean_the_same_or_are_refused(tmp_path):
    path = table(tmp_path, rate=cycle("40%", "50%"), paid=cycle("True", "False"))
    fitted = prepare(path)[1]
    x, warnings = encoded(tmp_path, fitted, "x,rate,paid\n5,45%,True\n5,0.45,1\n")
    assert x[0].tolist() == x[1].tolist() and not warnings
    with pytest.raises(Refusal, match='"45" has no % sign'):
        encoded(tmp_path, fitted, "x,rate,paid\n5,45,True\n")
    with pytest.raises(Refusal, match='"x" has a % sign'):
        encoded(tmp_path, fitted, "x,rate,paid\n5%,45%,True\n")
    [warning] = encoded(tmp_path, fitted, "x,rate,paid\n5000,45%,True\n")[1]
    assert '1 value far outside the training data, in "x"' in warning


@pytest.mark.parametrize("shape", [(3, 6, 8), (None, None, None)])
def test_images_may_have_their_channels_last(tmp_path, shape):
    images = np.random.default_rng(0).integers(0, 256, (ROWS, 6, 8, 3), np.uint8)
    path = arrays(tmp_path, x=images, y=np.arange(ROWS) % 2)
    _, fitted, x = prepare(path, Wanted("", shape, "float32", True))
    np.testing.assert_allclose(x, images.transpose(0, 3, 1, 2) / 255, atol=1e-6)
    with pytest.raises(Refusal, match="reach 1, but .* reach 255"):
        fitted.inputs.encode(images / 255, path, Surprises())
    permutes = Wanted("", (None, None, None), "float32", False)
    assert prepare(path, permutes)[1].shape == (6, 8, 3)


def test_a_known_word_may_end_the_test_data(tmp_path):
    test = tmp_path / "test.csv"
    test.write_text("x,tag,y\n1.5,part,a\n2.5,Total,b\n")
    assert len(opened(table(tmp_path, tag=cycle("Total", "part", "n")), test).test) == 2
    with pytest.raises(Refusal, match="row of totals"):
        opened(table(tmp_path, tag=cycle("part", "n")), test)
