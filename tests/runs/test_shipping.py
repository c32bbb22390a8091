"""A run gives the same from the command line, from Python and in onnxruntime."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
import torch

import fcgen as api
from fcgen.data.apply.features import Category, Surprises
from fcgen.data.cells import tidy
from fcgen.data.values import Words
from fcgen.runs import onnx_words
from fcgen.runtime.onnx_graph import Graph, Port, run_graph
from tests.runs.samples import ROWS, clusters, write_spec, write_table

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

CODED = """
name: Net
params: {inputs: 1, sizes: [2], outputs: 2}
inputs:
  codes: {shape: [len(sizes)], dtype: int64}
  numbers: [inputs]
layers:
  - {name: first, expr: "codes[:, 0]"}
  - {name: shop, embedding: {num_embeddings: "sizes[0]", embedding_dim: 3}}
  - expr: "cat([shop, numbers], dim=1)"
  - linear: outputs
train: {epochs: 2, optimizer: {adam: 0.05}}
"""
SPLIT = """
name: Net
params: {in_numbers: 1, in_flags: 1}
inputs: {flags: [in_flags], numbers: [in_numbers]}
layers: [{expr: "cat([numbers.sin(), flags], dim=1)"}, linear: 1]
data: {skewed: log}
train: {epochs: 2, optimizer: {adam: 0.05}}
"""


def table(seed, shops):
    draw = np.random.default_rng(seed)
    odd = draw.choice([0, np.nan, -9999], ROWS, p=[0.8, 0.1, 0.1])
    return pd.DataFrame(
        {
            "weight": np.where(odd == 0, draw.normal(50, 5, ROWS).round(2), odd),
            "shop": draw.choice(shops, ROWS),
            "sold": pd.Timestamp("2020-01-01")
            + pd.to_timedelta(draw.integers(0, 900, ROWS), "D"),
            "stamp": 1e9 + draw.normal(size=ROWS),
            "grade": draw.choice(["a", "é", "c"], ROWS),
            "flag": draw.choice([3, 7], ROWS),
            "price": draw.normal(5e4, 100, ROWS),
            "owed": draw.lognormal(3, 2, ROWS) * draw.choice([-1, 0, 1, 1], ROWS),
        }
    )


def onnx_outputs(frame):
    session = onnxruntime.InferenceSession("run.onnx")
    dates = frame["sold"].dt
    columns = {
        **frame,
        "sold.days": (frame["sold"] - pd.Timestamp("1970-01-01")).dt.days,
        "sold.weekday": dates.day_of_week,
        "sold.day": dates.day,
        "sold.month": dates.month,
    }
    feeds = {
        each.name: columns[each.name].to_numpy(
            object if "string" in each.type else float
        )
        for each in session.get_inputs()
    }
    return session.run(None, feeds)


@pytest.mark.parametrize(
    ("target", "spec", "folds"),
    [("grade", CODED, 2), ("flag", None, 2), ("price", SPLIT, 1)],
    ids=["codes", "floats", "flags"],
)
def test_the_three_agree_on_blanks_and_unseen_words(fcgen, target, spec, folds):
    Path("net.yaml").write_text(spec) if spec else write_spec(["linear: 1"], epochs=2)
    others = list({"grade", "flag", "price"} - {target})
    data = table(0, ["Oslo", "OSLO", "Rome ", "Den Haag", ""])
    run = api.train(
        "net.yaml", data, target=target, drop=others, folds=folds, out="run"
    )
    new = table(
        1, [" Oslo", "rome", "Den  Haag ", "Den", "Den Haag 2", "Lima", " ", ""]
    )
    new.to_csv("new.csv", index=False)

    exported = fcgen("export run -o run.onnx")
    assert "shop: string [rows]" in exported.out, exported.err
    onnx.checker.check_model("run.onnx", full_check=True)
    prediction, *probabilities = onnx_outputs(new)
    assert {len(output) for output in onnx_outputs(new[:0])} == {0}
    printed = fcgen("predict run --data new.csv")
    np.testing.assert_array_equal(
        api.load_run("run").predict("new.csv"), run.predict(new)
    )
    if target == "price":
        np.testing.assert_allclose(prediction, run.predict(new), rtol=0, atol=1e-3)
        assert printed.column("prediction", float) == pytest.approx(
            prediction, abs=1e-3
        )
        return
    assert run.classes == sorted(set(data[target]))
    assert prediction.tolist() == run.predict(new).tolist()
    assert printed.column("prediction") == list(map(str, prediction))
    np.testing.assert_allclose(probabilities[0], run.predict_proba(new), atol=1e-5)
    last = printed.column(f"probability_{run.classes[-1]}", float)
    assert last == pytest.approx(probabilities[0][:, -1], abs=1e-5)


def test_onnx_knows_the_spellings_that_python_knows():
    values = ["00534", "1", "7", "007", "AA", "Aa", "Den Haag", "Inc.", "Köln", "Maß"]
    values += ["McDonald", "NA", "false", "red"]
    feature = Category("c", values, [], {"RED": "red"}, coded=True)
    cells = [*values, "rEd", "MCdonald", " den  hAAG. ", "534", "534.0", "True", "1.0"]
    cells += ["0", "7.0", "aa", " Aa", "inc", "KÖLN", "Ko\u0308ln", "MASS", "na"]
    cells += ["Den\xa0Haag", "Red\xa0"]
    unknown = ["", " ", "\xa0", ".", "Den", "red wine", "5340", "n/a"]
    expected = np.empty((len(cells + unknown), 1), int)
    feature.write(Words.of(map(tidy, cells + unknown)), expected, Surprises())
    assert (expected[:, 0] > 0).tolist() == [True] * len(cells) + [False] * len(unknown)

    graph = Graph()
    given = graph.input(Port("c", object, ["rows", 1]))
    found = onnx_words.position_of(graph, feature, given)
    graph.output(Port("position", np.int64, ["rows", 1]), found)
    feeds = {"c": np.array(cells + unknown, object)[:, None]}
    [[positions]] = run_graph(graph.to_bytes("Words", {}), feeds)
    assert (positions + 1).tolist() == expected.tolist()


def test_with_time_the_latest_fold_predicts(fcgen):
    """The level shifts after the earlier folds' rows end."""
    write_spec(["linear: 1"], epochs=10, folds=3)
    day = np.arange(ROWS)
    data = pd.DataFrame({"day": day + 0.5, "x": day % 7, "y": 10.5 * (day > 78)})
    later = data[-14:]
    run = api.train("net.yaml", data, target="y", time="day", test=later, out="run")
    predicted = api.load_run("run").predict(later)
    assert predicted.min() > 8
    assert run.predict(later).tolist() == predicted.tolist()
    assert run.metrics["test"]["rmse"] == pytest.approx(run.evaluate(later)["rmse"])


def test_arrays_with_a_class_at_each_position_export(fcgen, trained):
    Path("net.yaml").write_text(
        "{name: Net, input: [2, length], layers: [conv1d: {out_channels: 3, kernel_size: 1}]}"
    )
    x = np.random.default_rng(0).normal(50, 9, (40, 2, 5))
    np.savez("d.npz", x=x, y=np.digitize(x[:, 0], [45, 55]))
    trained("--data d.npz --epochs 2 --folds 2")
    assert fcgen("export run -o run.onnx").status == 0
    assert fcgen("inspect run --input [[1,2],[3,4]]").status == 0
    x[0, 0, 0] = np.nan
    np.savez("d.npz", x=x)
    _, shares = onnxruntime.InferenceSession("run.onnx").run(None, {"x": x})
    np.testing.assert_allclose(shares, api.load_run("run").predict_proba("d.npz"), 1e-4)


def test_a_preparation_that_is_exported_wrongly_is_not_written(
    fcgen, trained, monkeypatch
):
    write_spec(epochs=2)
    write_table("data.csv", **clusters("ab"))
    trained()
    monkeypatch.setattr(onnx_words, "_lower", lambda _, cells: cells)
    monkeypatch.setattr(onnx_words, "_lowered", str.upper)
    assert "not what the model gives" in fcgen("export run -o run.onnx").err
    assert not Path("run.onnx").exists()


def test_python_writes_and_prints_nothing_and_leaves_the_random_state(fcgen, capsys):
    write_spec(epochs=2)
    data = pd.DataFrame(clusters([True, False]))
    state = torch.get_rng_state()
    with pytest.warns(UserWarning, match='using "y"'):
        run = api.train("net.yaml", data, folds=2)
    assert run.classes == [False, True] and len(run.models) == 2
    assert run.evaluate(data)["accuracy"] == np.mean(run.predict(data) == data["y"])
    with pytest.warns(UserWarning, match='does not know in 120 rows.*"green"'):
        run.predict(data.assign(colour="green"))
    assert os.listdir() == ["net.yaml"] and capsys.readouterr() == ("", "")
    assert torch.equal(state, torch.get_rng_state())
    for wrong, cause in [({"fold": 2}, "folds"), ({"epochs": 0}, "epochs")]:
        with pytest.raises(api.Refusal, match=cause):
            api.train("net.yaml", data, **wrong)


def test_a_run_stands_for_its_spec_and_is_only_read(fcgen, trained):
    write_spec(epochs=1, folds=2)
    write_table("data.csv", **clusters("ab"))
    parameters = trained()["parameters"]
    before = {path: path.stat().st_mtime_ns for path in Path().glob("run/**/*")}
    inspected = fcgen("inspect run --input [1,0,1]")
    assert (
        "folds/1.safetensors" in inspected.out and "first of 2 folds" in inspected.err
    )
    assert fcgen("summary run --set inputs=9").status == 2
    assert fcgen("predict run --data data.csv").status == 0
    assert before == {path: path.stat().st_mtime_ns for path in Path().glob("run/**/*")}

    program = (
        "import sys; sys.modules['torch'] = sys.modules['numpy'] = None\n"
        "from fcgen.cli import main\n"
        "assert main(['diagram', 'run', '-o', 'run.mmd']) == 0\n"
        "main(['summary', 'run', '--format', 'json'])"
    )
    summary = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert f'"parameters": {parameters}' in json.dumps(json.loads(summary))
