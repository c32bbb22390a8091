import json
import math
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import save_model

import fcgen
from fcgen.views.inspection import run_sample
from tests.tools import ROOT, compile_text
from tests.viewing import (
    as_tuple,
    every_spec,
    model_of,
    random_networks,
    run_fixture,  # noqa: F401
    sample_for,
    sized,
)

NEURON = ROOT / "specs/neuron.yaml"
SMALLER = {
    "vit": {"image_size": 32, "depth": 2},
    "whisper_encoder": {"context": 8, "depth": 2},
    "gpt2": {"vocab_size": 50, "width": 24, "depth": 2},
    "unet": {"base": 2},
    "ddpm": {"base": 32, "multipliers": (1, 2), "blocks": 1},
}
TOKENS = """
    name: Net
    inputs: {tokens: {shape: [seq], dtype: int64}, scale: [seq, 1]}
    layers:
      - {name: table, embedding: {num_embeddings: 5, embedding_dim: 2}}
      - expr: prev * scale
"""


def values(out):
    layers = json.loads(out)["layers"]
    return {layer["path"]: layer["output"]["values"] for layer in layers}


def check_against_the_plain_module(network):
    """Each value shown is what the next layer really gets, or what is returned."""
    sample, model, read = sample_for(network), model_of(network), []
    layers = [leaf for leaf in network.root.leaves() if leaf.form != "formula"]
    for path in {leaf.reuses or leaf.path for leaf in layers}:
        model.get_submodule(path).register_forward_pre_hook(
            lambda _, args: read.append(
                args[0].clone() if torch.is_tensor(args[0]) else None
            )
        )
    with torch.no_grad():
        returned = as_tuple(model(*(each[None].clone() for each in sample)))

    trace = run_sample(network, sample, None, seed=0)
    assert [step.node for step in trace.steps] == network.root.leaves()
    shown = {step.node.outputs[0]: step.output for step in trace.steps}
    results = [*(leaf.inputs[0] for leaf in layers), *network.outputs]
    for result, real in zip(results, [*read, *returned], strict=True):
        if result in shown and real is not None:
            torch.testing.assert_close(shown[result], real, equal_nan=True)
    torch.testing.assert_close(trace.outputs, list(returned), equal_nan=True)


@every_spec
def test_every_spec(path):
    check_against_the_plain_module(sized(path, **SMALLER.get(path.stem, {})))


@pytest.mark.filterwarnings("ignore")
def test_random_networks():
    for network in random_networks(250):
        check_against_the_plain_module(network)


def test_one_neuron_can_be_followed_by_hand(run):
    out = run("inspect", NEURON, "--input", "[1, 2, 3]")
    for line in ("[[0.5000, 0.5000, 0.5000]]", "[3.5000]", "[0.9707]"):
        assert line in out
    assert f"{1 / (1 + math.exp(-3.5)):.4f}" == "0.9707"


@pytest.mark.parametrize("name", ["two_three_two", "two_three_two_sequential"])
def test_the_weights_shown_give_the_values_shown(run, name):
    arguments = ROOT / f"specs/{name}.yaml", "--input", "[1, -2]", "--format", "json"
    out, x = run("inspect", *arguments), np.array([1, -2])
    for layer in json.loads(out)["layers"]:
        state = {key: np.array(each["values"]) for key, each in layer["state"].items()}
        x = state["weight"] @ x + state["bias"] if state else 1 / (1 + np.exp(-x))
        assert layer["output"]["values"] == pytest.approx(x, abs=1e-6)
    assert run("inspect", *arguments) == out != run("inspect", *arguments, "--seed", 1)


def test_formulas_second_calls_and_layers_in_place(run):
    spec = """
        name: Net
        input: 2
        layers:
          - {name: flip, linear: 2, init: {weight: [[0, 1], [-1, 0]], bias: 0}}
          - relu: {inplace: true}
          - {name: plus, expr: prev + 1}
          - {name: twice, expr: 2 * prev}
          - {name: again, use: flip}
          - {name: skip, residual: [leaky_relu: 0.5]}
    """
    assert values(run("inspect", spec, "--input", "[1, 2]", "--format", "json")) == {
        "flip": [2, -1],
        "relu1": [2, 0],
        "plus": [3, 1],
        "twice": [6, 2],
        "again": [2, -6],
        "skip.0": [2, -3],
        "skip.add": [4, -9],
    }
    text = run("inspect", spec, "--input", "[1, 2]")
    assert "\nplus: x + 1\n" in text
    assert "\nagain: linear, with the weights of flip\n" in text


def test_a_random_formula_shows_the_draw_that_went_on(run):
    spec = "{name: Net, input: 3, layers: [expr: randn_like(prev), tanh]}"
    shown = values(run("inspect", spec, "--input", "[0, 0, 0]", "--format", "json"))
    assert np.tanh(shown["expr1"]) == pytest.approx(shown["tanh1"], abs=1e-6)


def test_large_tensors_are_statistics_unless_asked_for(run):
    spec = "{name: Net, input: [n], layers: [relu, expr: 1 / prev]}"
    x = np.linspace(-1, 5, 2**20 + 999, dtype=np.float32)
    np.save("x.npy", x)
    data = json.loads(run("inspect", spec, "--input", "x.npy", "--format", "json"))
    relu, inverse = (layer["output"] for layer in data["layers"])
    y = np.maximum(x, 0).astype(float)
    zeros = (y == 0).sum()
    assert relu["values"] is None
    assert relu["statistics"] == pytest.approx(
        {"min": 0, "max": 5, "mean": y.mean(), "std": y.std(), "zeros": zeros}
        | {"not_finite": 0}
    )
    assert inverse["statistics"]["not_finite"] == zeros
    hundred = str(list(range(100)))
    assert "mean 49.5" in run("inspect", spec, "--input", hundred)
    assert "99.0000" in run("inspect", spec, "--input", hundred, "--full")
    shown = values(run("inspect", spec, "--input", "[0]", "--format", "json"))
    assert shown["expr1"] == ["inf"]


@pytest.mark.parametrize("name", ["w.pt", "w.safetensors"])
def test_saved_weights(run, name):
    spec = ROOT / "specs/lstm_language_model.yaml"
    model = fcgen.load(spec)(vocab_size=7, width=3).eval()
    save_model(model, "w.safetensors")
    torch.save(model.state_dict(), "w.pt")
    given = "--input", "[1, 5]", "--weights", name, "--format", "json"
    out = run("inspect", spec, *given, "--set", "vocab_size=7", "--set", "width=3")
    expected = model(torch.tensor([[1, 5]]))[0]
    torch.testing.assert_close(torch.tensor(values(out)["decoder"]), expected)
    assert "instead of (33278, 200)" in run("inspect", spec, *given, status=1)


def test_inputs_go_by_order_by_name_or_from_files(run):
    Path("scale.json").write_text("[[2], [3]]", encoding="utf-8-sig")
    np.save("tokens.npy", np.array([4.0, 0.0], dtype=">f8"))
    assert (
        run("inspect", TOKENS, "--input", "[4, 0]", "--input", "[[2], [3e0]]")
        == run("inspect", TOKENS, "--input", "scale=[[2], [3]]", "--input", "[4, 0]")
        == run("inspect", TOKENS, "--input", "tokens.npy", "--input", "scale.json")
    )


def test_values_too_long_for_a_file_name(run):
    given = f"--input=tokens={[1] * 200}", f"--input=scale={[[2]] * 200}"
    assert "[200, 2]" in run("inspect", TOKENS, *given)


@pytest.mark.parametrize(
    ("inputs", "status", "message"),
    [
        (["[1]"], 2, "takes 2 --input, and got 1"),
        (["token=[1]", "[[1]]"], 2, "did you mean tokens?"),
        (["scale=[[1]]", "scale=[[1]]"], 2, "scale twice"),
        (["[1", "[[1]]"], 2, "write numbers"),
        (["absent.npy", "[[1]]"], 2, "absent.npy"),
        (["one two", "[[1]]"], 1, "only numbers"),
        (["[1.5]", "[[1]]"], 1, "cannot hold 1.5"),
        (["[1]", "[[1e39]]"], 1, "cannot hold 1e+39"),
        (["[]", "[[1]]"], 1, "tokens is empty"),
        (["[[1]]", "[[1]]"], 1, "without the batch"),
        (["[1]", "[[1, 2]]"], 1, "must be [seq, 1], and is [1, 2]"),
        (["[1, 2]", "[[1], [1, 2]]"], 1, "differ in length"),
        (["[1, 2]", "[[1]]"], 1, "seq is 2, but 1 in scale"),
        (["[5]", "[[1]]"], 1, "it takes the numbers 0 to 4"),
    ],
)
def test_a_wrong_sample_is_explained(run, inputs, status, message):
    flags = [f"--input={text}" for text in inputs]
    assert message in run("inspect", TOKENS, *flags, status=status)


def test_a_sample_too_small_is_reported_at_its_layer(run):
    spec = "{name: Net, input: [1, t], layers: [max_pool1d: 4]}"
    assert "net.yaml:1:" in run("inspect", spec, "--input", "[[1, 2]]", status=1)


def test_custom_modules(run):
    def inspect(module, status):
        spec = f"{{name: Net, input: 2, layers: [module: {module}]}}"
        return run("inspect", spec, "--input", "[1, -4]", status=status)

    assert "[ 1.0000, -1.0000]" in inspect("{class: torch.nn.PReLU}", 0)
    assert "weight" in inspect("{class: torch.nn.PReLU}", 0)
    assert "cannot be imported" in inspect("{class: absent.Swish}", 1)
    assert "cannot construct" in inspect("{class: torch.nn.Linear}", 1)
    assert "module1 gave (1, 1)" in inspect("{class: torch.nn.GLU}", 1)


@pytest.mark.parametrize(
    "formula",
    ["(input > 0).type_as(input)", "(input > 0).float()", "input.long().float()"],
)
def test_a_formula_that_ends_in_a_cast_is_shown(formula):
    spec = f"{{name: Net, input: [4], layers: [expr: '{formula}', linear: 2]}}"
    check_against_the_plain_module(compile_text(spec).require())


def test_a_group_of_one_value_gives_the_bias():
    spec = "{name: Net, input: [4], ignore: [erases-input], layers: [group_norm: 4]}"
    trace = run_sample(compile_text(spec).require(), [torch.rand(4)], None, seed=0)
    torch.testing.assert_close(trace.outputs[0], torch.zeros(1, 4), atol=1e-4, rtol=0)
