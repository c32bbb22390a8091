"""A spec that says how to read its table, and one that takes category codes."""

import json
from pathlib import Path

import numpy as np
import pytest

from fcgen.data.apply.features import Surprises
from fcgen.runs.preparation import Preparation
from fcgen.runs.stored import read_run
from tests.runs.samples import ROWS, clusters, write_spec, write_table
from tests.tools import compile_text

EMBEDDED = """\
name: Net
params: {numbers: 1, counts: [2]}
inputs:
  codes: {shape: [len(counts)], dtype: int64}
  x: [numbers]
layers:
  - {name: first, expr: "codes[:, 0]"}
  - {name: embedded, embedding: {num_embeddings: "counts[0]", embedding_dim: 4}}
  - concat: [embedded, x]
  - linear: 1
train: {epochs: 30, optimizer: {adam: 0.05}}
"""


def uses(metrics):
    return {column["name"]: column["use"] for column in metrics["columns"]}


def test_options_add_to_the_section_and_win_over_it(trained):
    write_spec(epochs=1)
    with open("net.yaml", "a") as file:
        file.write("data: {target: y, drop: [colour, a], category: b, missing: -1}\n")
    few = np.arange(ROWS) % 3
    write_table("data.csv", **clusters(["u", "v"]), a=few, b=few, c=few, d=few)
    assert uses(trained("--data data.csv --keep colour --drop c")) == {
        "size": "number",
        "colour": "category",
        "a": "left out",
        "b": "category",
        "c": "left out",
        "d": "number",
        "y": "target",
    }


@pytest.mark.parametrize(
    ("section", "message"),
    [
        ("{targets: y}", "target"),
        ("{drop: [no]}", "a column's name or number"),
        ("{group: [a, b]}", "a name or a whole number"),
        ("{group: a, time: b}", "time"),
    ],
)
def test_a_mistake_in_the_section_is_found_without_data(section, message):
    spec = f"name: Net\ninput: [1]\nlayers: [linear: 1]\ndata: {section}\n"
    [error] = compile_text(spec).diagnostics
    assert error.line == 4 and message in f"{error.message} {error.help}"


def test_the_data_sets_the_counts_of_codes(fcgen, trained):
    Path("net.yaml").write_text(EMBEDDED)
    draw = np.random.default_rng(0)
    shop, x = draw.integers(0, 6, 300), draw.normal(size=(2, 300))
    y = draw.normal(size=6)[shop] + x[0]
    shops = [f"S{n}" for n in shop]
    write_table(
        "data.csv", a=x[0], shop=shops, b=x[1], size=draw.choice(list("SML"), 300), y=y
    )
    assert trained()["validation"]["r2"] > 0.99
    params = json.loads(Path("run/preparation.json").read_text())["params"]
    assert params == {"counts": [7, 4], "numbers": 2}
    predicted = fcgen("predict run --data data.csv").column("prediction", float)
    assert predicted == pytest.approx(y, abs=0.1)
    refused = fcgen("train net.yaml --data data.csv --drop shop --drop size")
    assert "no category to give codes of" in refused.err


@pytest.mark.parametrize("first", ["numbers", "flags"])
def test_numbers_and_flags_go_to_the_inputs_of_those_names(fcgen, trained, first):
    inputs = {"numbers": "[in_numbers]", "flags": "[in_flags]"}
    inputs = {first: inputs[first]} | inputs
    Path("net.yaml").write_text(
        "name: Net\nparams: {in_numbers: 1, in_flags: 1}\n"
        f"inputs: {{{', '.join(f'{name}: {shape}' for name, shape in inputs.items())}}}\n"
        "layers: [{expr: 'cat([numbers, flags], dim=1)'}, linear: 1]\n"
        "train: {epochs: 30, optimizer: {adam: 0.05}}\n"
    )
    draw = np.random.default_rng(0)
    x, size = draw.normal(size=(2, 300)), draw.choice(list("SML"), 300)
    is_new = draw.integers(0, 2, 300)
    y = x[0] + is_new + (size == "M")
    write_table("data.csv", a=x[0], size=size, is_new=is_new, b=x[1], y=y)
    assert trained()["validation"]["r2"] > 0.99
    params = json.loads(Path("run/preparation.json").read_text())["params"]
    assert params == {"in_numbers": 2, "in_flags": 4}
    refused = fcgen("train net.yaml --data data.csv --drop size --drop is_new")
    assert "takes flags, but data.csv has no category" in refused.err
    fixed = fcgen(f"train net.yaml --data data.csv --set in_{first}=9")
    assert f"takes {first} of [9], but data.csv gives" in fixed.err


def test_weights_continue_only_with_the_same_inputs_in_order(fcgen):
    specs = {
        "pair": ("numbers: [1], flags: [1]", "cat([numbers, flags], dim=1)"),
        "swapped": ("flags: [1], numbers: [1]", "cat([numbers, flags], dim=1)"),
        "one": ("x: [2]", "x * 2"),
    }
    for name, (inputs, formula) in specs.items():
        layers = f"[expr: '{formula}', linear: 1]"
        Path(name + ".yaml").write_text(
            f"{{name: Net, inputs: {{{inputs}}}, layers: {layers}, train: {{epochs: 1}}}}"
        )
    x, y = np.random.default_rng(0).normal(size=(2, 40))
    write_table("data.csv", a=x, is_new=np.arange(40) % 2, y=y)
    for earlier in ("pair", "one"):
        assert fcgen(f"train {earlier}.yaml --data data.csv -o {earlier}").status == 0
        for name in specs:
            outcome = fcgen(f"train {name}.yaml --data data.csv --weights {earlier}")
            assert (
                outcome.status
                == ("earlier run took" in outcome.err)
                == (name != earlier)
            )


def test_a_long_tail_is_put_on_a_log_scale(fcgen):
    draw = np.random.default_rng(0)
    debt = draw.lognormal(8, 2, 300) * draw.choice([-1, 0, 1, 1, 1], 300)
    even, rare = draw.normal(size=300), draw.choice([2, 50], 300, p=[0.95, 0.05])
    write_table("data.csv", debt=debt, even=even, rare=rare, y=draw.normal(size=300))
    write_spec(["linear: 1"], epochs=1)
    trained = fcgen("train net.yaml --data data.csv --skewed log --folds 2 -o run")
    assert trained.out.count("log scale") == 1
    inputs = Preparation.of(read_run(Path("run"))).inputs
    values = {"debt": debt, "even": even, "rare": rare.astype(float)}
    [found] = inputs.encode(values, Surprises())
    logs = np.arcsinh(4 * debt / np.median(abs(debt[debt != 0])))
    for column, plain in zip(found.T, (logs, even, rare), strict=True):
        assert column == pytest.approx((plain - plain.mean()) / plain.std(), abs=1e-5)
    assert "log or keep" in fcgen("train net.yaml --data data.csv --skewed yes").err
