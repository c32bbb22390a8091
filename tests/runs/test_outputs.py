"""Which sizes of an output the data sets, and where the classes lie."""

import json
from pathlib import Path

import numpy as np
import pytest

from tests.runs.samples import clusters, write_table

MEMBERS = "expr: 'input[:, None].expand(-1, k, -1)'"


def write_spec(params, input, *layers, loss=None):
    recipe = {"epochs": 25, "optimizer": {"adam": 0.05}, "loss": loss}
    Path("net.yaml").write_text(
        f"name: Net\nparams: {{{params}}}\ninput: {input}\nlayers:\n"
        + "".join(f"  - {layer}\n" for layer in layers)
        + f"train: {json.dumps(recipe)}\n"
    )


def params_of_run():
    return json.loads(Path("run/preparation.json").read_text())["params"]


@pytest.mark.parametrize("labels", [["a", "b", "c"], ["no", "yes"], [1.5, 2.25, 7.5]])
@pytest.mark.parametrize(
    ("k", "layers"),
    [
        (3, [MEMBERS, "linear: out"]),
        (8, [MEMBERS, "linear: out", "permute: [0, 2, 1]"]),
        (8, ["linear: k * out", "reshape: [out, k]"]),
        (8, [MEMBERS, "linear: 1"]),
    ],
    ids=["members first", "members last", "in doubt", "one output"],
)
def test_the_size_of_an_ensemble_is_never_set(fcgen, labels, k, layers):
    write_spec(f"n: 4, k: {k}, out: 1", "[n]", *layers)
    write_table("data.csv", **clusters(labels))
    outcome = fcgen("train net.yaml --data data.csv")
    assert outcome.status == 1 and "remove the other axes" in outcome.err


def test_an_ensemble_that_is_averaged_keeps_its_size(trained):
    write_spec(
        "n: 4, k: 8, out: 1", "[n]", MEMBERS, "linear: out", "expr: prev.mean(1)"
    )
    write_table("data.csv", **clusters(["a", "b", "c"]))
    assert trained()["validation"]["accuracy"] > 0.9
    assert params_of_run() == {"n": 3, "out": 3}


@pytest.mark.parametrize("loss", [None, "bce_with_logits"])
@pytest.mark.parametrize("pooled", [True, False])
def test_a_convolution_has_its_classes_first(fcgen, trained, loss, pooled):
    y = np.random.default_rng(0).integers(0, 3, (80, 1 if pooled else 5))
    np.savez("d.npz", x=np.eye(3)[y].transpose(0, 2, 1) + np.zeros(5), y=y)
    pool = ["adaptive_avg_pool1d: 1"] if pooled else []
    conv = "conv1d: {out_channels: out, kernel_size: 1}"
    write_spec("out: 7", "[3, length]", conv, *pool, loss=loss)
    assert trained("--data d.npz")["validation"]["accuracy"] == 1
    assert params_of_run() == {"out": 3}
    column = "prediction" if pooled else "prediction_4"
    assert fcgen("predict run --data d.npz").column(column, int) == list(y[:, -1])


@pytest.mark.parametrize(
    ("shape", "layer", "place"),
    [
        ((3, 3), "conv1d: {out_channels: out, kernel_size: 1}", "last"),
        ((3, 3, 3), "linear: out", "first"),
    ],
)
def test_classes_where_the_loss_would_not_look_are_refused(fcgen, shape, layer, place):
    draw = np.random.default_rng(0)
    x, y = draw.normal(size=(40, *shape)), draw.integers(0, 3, (40, *shape[1:]))
    np.savez("d.npz", x=x, y=y)
    write_spec("out: 3", list(shape), layer)
    assert f"puts them {place}" in fcgen("train net.yaml --data d.npz").err
