from collections import Counter

import numpy as np
import pytest
from sklearn.preprocessing import OneHotEncoder

from fcgen.data.dataset.base import Wanted
from fcgen.data.read.archives import Archive
from fcgen.errors import Refusal
from tests.data.samples import ANY_WIDTH, ROWS, arrays, cycle, opened, prepare, table


@pytest.mark.parametrize(
    ("name", "values", "decision"),
    [
        ("c", cycle(1, 2, 3), "number"),
        ("c", cycle("NA", "?", "", "#DIV/0!", 1.5, 2.5, "none"), "number"),
        ("c", cycle("$1,200.00", "$5.50"), "number"),
        ("price", [i * 1009 % 7919 for i in range(ROWS)], "number"),
        ("year", range(1900, 2000), "number"),
        ("Reynolds number", [i * 1009 % 7919 for i in range(ROWS)], "number"),
        ("paid", range(500, 600), "number"),
        ("c", cycle("red", "green", ""), "category"),
        ("c", cycle("None", "unknown"), "category"),
        ("c", cycle("1st", "2nd", "3rd"), "category"),
        ("c", cycle("Class 1", "Class 2", "Class 3"), "category"),
        ("c", cycle("0-9", "10-19", "20-29"), "category"),
        ("c", cycle("yes", ""), "category"),
        ("c", cycle(7), "left out constant"),
        ("c", cycle("same"), "left out constant"),
        ("c", cycle("", "NA"), "left out no values"),
        ("c", range(ROWS), "left out counts the rows"),
        ("c", cycle("Oslo", "OSLO", "Oslo.", "Rome"), "category 2 values"),
        ("c", cycle("AA", "Aa", "aa"), "category 3 values"),
        ("customerId", [i * 1009 % 7919 for i in range(ROWS)], "left out an ID"),
        ("c", [f"K{i}" for i in range(ROWS)], "left out an ID"),
        ("c", cycle("2024-01-02", "2024-03-04 10:00:00"), "date"),
        ("c", cycle("31.01.2024", "2 Jan 2024"), "date"),
        ("c", [f"a note on row {i}" * (i < 9) for i in range(ROWS)], "left out free"),
    ],
)
def test_what_a_column_becomes(tmp_path, name, values, decision):
    _, fitted, _ = prepare(table(tmp_path, **{name: values}))
    assert " ".join(fitted.lines[1]).startswith(f"{name} {decision}")


@pytest.mark.parametrize(
    "values",
    [
        ["pending"] * 70 + list(range(30)),
        cycle("3 kg", "4 kg", "5 kg"),
        [f"{i}.5{'kg' if i % 2 else ' g'}" for i in range(ROWS)],
        [f"USD {i}.50" for i in range(ROWS)],
        cycle("1.5", "2.5", "1,5"),
    ],
)
def test_numbers_become_categories_only_on_request(tmp_path, values):
    path = table(tmp_path, c=values)
    with pytest.raises(Refusal, match="(?s)line .*--category c or --drop c"):
        prepare(path)
    assert prepare(path, category=["c"])[1].lines[1][1] == "category"
    assert prepare(path, drop=["c"])[2].shape == (ROWS, 1)


def test_preparation_is_fitted_on_the_training_rows_alone(tmp_path):
    draw = np.random.default_rng(0)
    size = np.where(draw.random(ROWS) < 0.6, np.nan, draw.lognormal(3, 1, ROWS))
    colour = draw.choice(["red", "green", "blue"], ROWS)
    path = table(tmp_path, x=size, colour=colour, flag=cycle(0, 1, 1))
    dataset, _, x = prepare(path)
    seen = size[dataset.holdout(0).train]
    filled = np.nan_to_num(size, nan=np.nanmedian(seen))
    scaled = (filled - np.nanmean(seen)) / np.nanstd(seen)
    hot = OneHotEncoder(sparse_output=False).fit_transform(colour[:, None])
    expected = np.c_[scaled, np.isnan(size), hot, cycle(0, 1, 1)]
    np.testing.assert_allclose(x, expected, rtol=1e-6)
    fixed = prepare(path, ANY_WIDTH._replace(shape=(5,)))[2]
    np.testing.assert_allclose(fixed, np.delete(expected, 1, axis=1), rtol=1e-6)


def test_a_fixed_input_may_count_constant_columns(tmp_path):
    path = table(tmp_path, corner=cycle(0), c=range(ROWS))
    assert prepare(path, ANY_WIDTH._replace(shape=(2,)))[2].shape == (ROWS, 2)
    assert prepare(path, keep=["c"])[2].shape == (ROWS, 2)
    with pytest.raises(Refusal, match=r"input of \[5\].* gives 1 value"):
        prepare(path, ANY_WIDTH._replace(shape=(5,)))


def test_a_lone_column_that_counts_is_an_input(tmp_path):
    assert prepare(table(tmp_path, x=range(ROWS)))[2].shape == (ROWS, 1)


def test_a_sorted_file_is_split_shuffled_and_stratified(tmp_path):
    labels = ["a"] * 59 + ["b"] * 30 + ["c"] * 10 + ["lone"]
    path = table(tmp_path, y=labels)
    splits = set()
    for seed in range(12):
        train, validation = opened(path).holdout(seed)
        held = Counter(labels[row] for row in validation)
        assert (held["b"], held["c"], held["lone"]) == (6, 2, 0)
        assert sorted([*train, *validation]) == list(range(ROWS))
        splits.add(tuple(validation))
    assert len(splits) == 12


@pytest.mark.parametrize(
    ("values", "labels", "rows"),
    [
        (cycle("None", "Apnea", "NA", ""), ["Apnea", "None"], 50),
        (cycle("No", "no", "No", "Yes", "?"), ["No", "Yes"], 80),
        (cycle("EU", "AS", "NA", ""), ["AS", "EU", "NA"], 75),
    ],
)
def test_rows_without_a_target_are_counted(tmp_path, values, labels, rows):
    dataset, _, _ = prepare(table(tmp_path, y=values))
    assert (dataset.answers.words, len(dataset.rows)) == (labels, rows)
    assert f"Left out {ROWS - rows} rows" in dataset.notes[-1]


def test_features_are_scaled_apart_and_pixels_together(tmp_path):
    draw = np.random.default_rng(0)
    x = draw.normal([0, 1e6, 5], [1e-3, 10, 0], (ROWS, 4, 3))
    x[3, 0, 0] = np.nan
    path = arrays(tmp_path, X=x, y=np.arange(ROWS) % 2)
    dataset, _, found = prepare(path, ANY_WIDTH._replace(shape=(None, 3)))
    seen = x[dataset.holdout(0).train]
    scaled = (x - np.nanmean(seen, (0, 1))) / np.nanstd(seen, (0, 1)).clip(1e-9)
    np.testing.assert_allclose(found, np.nan_to_num(scaled), atol=1e-5)

    images = draw.integers(0, 256, (ROWS, 8, 8), np.uint8)
    images[:, 0, 0] = 0
    path = arrays(tmp_path, x=images, y=np.arange(ROWS) % 2)
    for shape in [(64,), (8, 8), (1, 8, 8)]:
        _, _, found = prepare(path, Wanted("", shape, "float32", len(shape) == 3))
        np.testing.assert_allclose(found, images.reshape(-1, *shape) / 255, atol=1e-6)


@pytest.mark.parametrize(
    ("named", "cause"),
    [
        ({"images": np.ones((4, 2))}, 'no array x_train or x; it has "images"'),
        ({"x": np.ones((4, 2)), "y": np.ones(3)}, "x has 4 rows but y has 3"),
        ({"x": np.array([{}]), "y": np.ones(1)}, "pickled"),
        ({"x": np.ones((0, 2)), "y": np.ones(0)}, "no rows"),
        ({"x": np.full((4, 3, 2, 2), np.inf), "y": np.arange(4)}, "infinity"),
        ({"x": np.ones((4, 2, 2, 3)), "y": np.arange(4)}, "channels first"),
    ],
)
def test_bad_arrays_are_refused(tmp_path, named, cause):
    with pytest.raises(Refusal, match=cause):
        prepare(arrays(tmp_path, **named), Wanted("", (3, 2, 2), "float32", True))


@pytest.mark.parametrize("order", "CF")
def test_arrays_are_read_in_pieces_as_numpy_reads_them(tmp_path, order):
    x = np.arange(60, dtype=">i4").reshape(10, 3, 2).copy(order)
    np.savez_compressed(tmp_path / "d.npz", x=x)
    pieces = list(Archive(tmp_path / "d.npz").chunks("x", most=18))
    np.testing.assert_array_equal(np.concatenate(pieces), x)
    assert len(pieces) == (4 if order == "C" else 1)
