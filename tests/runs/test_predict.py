import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

from fcgen.data.apply import new_data
from tests.runs.samples import ROWS, clusters, write_spec, write_table

DATA = clusters(["a", "b"])


@pytest.fixture
def expected(fcgen, trained):
    write_spec(["dropout: 0.3", "linear: outputs"], epochs=5)
    write_table("data.csv", **DATA)
    trained()
    outcome = fcgen("predict run --data data.csv")
    assert len(outcome.rows) == ROWS
    return outcome.out


def test_it_needs_only_the_folder_and_the_columns_in_any_order(fcgen, expected):
    write_table("new.csv", more=range(ROWS), COLOUR=DATA["colour"], size=DATA["size"])
    shutil.move("run", "moved")
    Path("net.yaml").unlink()
    assert fcgen("predict moved --data new.csv") == (0, expected, "")
    written = fcgen("predict moved --data new.csv -o out/p.csv")
    assert written == (0, "", "Wrote out/p.csv\n")
    assert Path("out/p.csv").read_text() == expected


def test_pieces_give_the_same_as_the_whole(fcgen, expected, monkeypatch):
    whole = fcgen("predict run --data data.csv").column("probability_a", float)
    monkeypatch.setattr(new_data, "_MOST_ROWS", 7)
    pieces = fcgen("predict run --data data.csv").column("probability_a", float)
    assert pieces == pytest.approx(whole, abs=1e-6)


def test_new_categories_and_missing_cells_are_counted(fcgen, expected):
    colours = ["green", "green", "", "RED", "red"]
    write_table("new.csv", size=[1050, 1050, 1050, "", "NA"], colour=colours)
    outcome = fcgen("predict run --data new.csv")
    assert outcome.rows[0] == outcome.rows[2] != outcome.rows[3] == outcome.rows[4]
    assert 'does not know in 2 rows, taken as missing: "green"' in outcome.err
    assert "filled 3 missing cells" in outcome.err


def test_bad_data_leaves_no_output(fcgen, expected, monkeypatch):
    monkeypatch.setattr(new_data, "_MOST_ROWS", 2)
    Path("p.csv").write_text("prediction\n7\n")
    write_table("late.csv", size=[1, 2, 3, "big"], colour=["red"] * 4)
    write_table("typo.csv", size=[1], color=["red"])
    for file, cause in [("late", 'line 5: "big"'), ("typo", '"color" is "colour"')]:
        for options in ("", "-o p.csv"):
            outcome = fcgen(f"predict run --data {file}.csv {options}")
            assert outcome[:2] == (1, "") and cause in outcome.err
    assert Path("p.csv").read_text() == "prediction\n7\n"
    for options in ("data.csv -o data.csv", "data.csv -o run/model.py", "absent.csv"):
        assert fcgen(f"predict run --data {options}").status == 2


@pytest.mark.parametrize(
    "name", ["preparation.json", "weights.safetensors", "spec.yaml"]
)
def test_a_damaged_file_is_named(fcgen, expected, name):
    path = Path("run", name)
    path.write_bytes(path.read_bytes()[:100])
    outcome = fcgen("predict run --data data.csv")
    assert outcome.status == 1 and f"{name} is damaged" in outcome.err


def test_only_earlier_predictions_are_replaced(fcgen, expected):
    shutil.copytree("run", "other")
    write_table("new.csv", **DATA)
    Path("scored.csv").write_text("prediction,actual\na,b\n")
    Path("link.csv").symlink_to("data.csv")
    Path("earlier.csv").write_text(expected)
    for name in ("data.csv", "link.csv", "scored.csv", *Path("other").iterdir()):
        before = Path(name).read_bytes()
        outcome = fcgen(f"predict run --data new.csv -o {name}")
        assert outcome.status == 2 and "not a file of predictions" in outcome.err
        assert Path(name).read_bytes() == before
    assert "an input" in fcgen("predict run --data earlier.csv -o earlier.csv").err

    wide = ",".join(f"prediction_{i}" for i in range(9000))
    for earlier in ("", "prediction\r\n1\r\n", 'prediction,"probability_x,y"\n', wide):
        Path("p.csv").write_text(earlier)
        assert fcgen("predict run --data new.csv -o p.csv").status == 0
        assert Path("p.csv").read_text() == expected


def test_a_pipe_is_written_to(fcgen, expected):
    os.mkfifo("pipe")
    with open(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)) as pipe:
        assert fcgen("predict run --data data.csv -o pipe").status == 0
        assert pipe.read() == expected


def test_model_py_is_never_run(fcgen, expected):
    with open("run/model.py", "a") as file:
        file.write("open('ran', 'w').close()\n")
    assert fcgen("predict run --data data.csv") == (0, expected, "")
    assert not Path("ran").exists()
    Path("run/spec.yaml").unlink()
    assert "has no spec.yaml" in fcgen("predict run --data data.csv").err


def test_only_a_subclass_of_module_is_constructed(fcgen, expected):
    spec = Path("run/spec.yaml").read_text()
    for custom, status in [
        ("{class: os.mkdir, args: {path: made}}", 1),
        ("{class: logging.FileHandler, args: {filename: made}}", 1),
        ("{class: torch.nn.ReLU}", 0),
    ]:
        Path("run/spec.yaml").write_text(spec.replace("relu", f"module: {custom}"))
        for line in ("predict run", "train run/spec.yaml"):
            outcome = fcgen(f"{line} --data data.csv")
            assert outcome.status == status
            assert ("not a subclass of nn.Module" in outcome.err) == bool(status)
            assert not Path("made").exists()


def test_a_spec_that_needed_a_free_size_to_be_set_still_predicts(fcgen, trained):
    Path("net.yaml").write_text(
        "{name: Net, input: [seq, 1], layers: [linear: 1], expect: {output: [3, 1]}}"
    )
    x = np.random.default_rng(0).normal(size=(30, 3))
    np.savez("d.npz", x=x[..., None], y=2 * x)
    trained("--data d.npz --set seq=3 --epochs 1")
    assert len(fcgen("predict run --data d.npz").rows) == 30


def test_a_later_format_is_refused(fcgen, expected):
    path = Path("run/preparation.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format": 3}))
    assert "has format 3" in fcgen("predict run --data data.csv").err


def test_without_a_header_the_target_may_be_there_or_not(fcgen, trained):
    write_spec()
    write_table(
        "data.csv", False, size=DATA["size"], y=DATA["y"], colour=DATA["colour"]
    )
    write_table("new.csv", False, size=DATA["size"], colour=DATA["colour"])
    trained("--data data.csv --target 1")
    for file in ("data.csv", "new.csv"):
        assert fcgen(f"predict run --data {file}").column("prediction") == DATA["y"]


def test_labels_stay_text_in_a_spreadsheet(fcgen, trained):
    write_spec(epochs=60)
    write_table("data.csv", **clusters(["=1+1", "@cell", "-2", 'é, "x"', "a"]))
    trained("--data data.csv --category y")
    found = set(fcgen("predict run --data data.csv").column("prediction"))
    assert found == {"'=1+1", "'@cell", "-2", 'é, "x"', "a"}


def test_a_column_is_copied_as_it_was_written(fcgen, expected):
    ids = ["007", "1.50", "", "NA", 'a, "b"', "=1+1"]
    write_table("new.csv", size=[1000] * 6, ID=ids, colour=["red"] * 6)
    for _ in range(2):
        assert fcgen("predict run --data new.csv --copy id -o p.csv").status == 0
    outcome = fcgen("predict run --data new.csv --copy id --copy size")
    assert list(outcome.rows[0])[:3] == ["id", "size", "prediction"]
    assert outcome.column("id") == [*ids[:-1], "'=1+1"]
    for column, cause in [("sise", "did you mean size"), ("prediction", "two columns")]:
        outcome = fcgen(f"predict run --data new.csv --copy {column}")
        assert outcome.status and cause in outcome.err and not outcome.out


def test_minus_infinity_is_no_prediction(fcgen, trained):
    Path("net.yaml").write_text(
        "{name: Net, inputs: {x: [1]}, layers: [linear: 1, expr: prev - x.exp()]}"
    )
    write_table("data.csv", size=DATA["size"], y=DATA["size"] / 7)
    trained("--data data.csv --epochs 1")
    write_table("new.csv", size=[1000, 1e6])
    assert "row 2 is not a number" in fcgen("predict run --data new.csv").err
