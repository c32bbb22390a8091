"""Advice that holds a piece of a spec gives what its reader meant."""

import pytest
import torch
from torch import nn

from fcgen.compiler.emit import render
from fcgen.runtime.loading import load_source
from tests.tools import compile_text


def spec(shape, *layers):
    return f"name: Net\ninput: {shape}\nlayers:\n" + "".join(f"- {x}\n" for x in layers)


def advice(text):
    return " ".join(each.help for each in compile_text(text).diagnostics)


def model(text):
    return load_source(render(compile_text(text).require(), "net.yaml"), "Net")()


@pytest.mark.parametrize(
    ("shape", "call"),
    [
        ([2], "nn.Linear(2, 3)"),
        ([2], "nn.Linear(in_features=2, out_features=5, bias=False)"),
        ([2], "nn.Dropout(0.25)"),
        ([6], "nn.BatchNorm1d(6, 1e-3)"),
        ([1, 9, 9], "nn.Conv2d(1, 32, (3, 5), 2, padding_mode='reflect')"),
        ([1, 9, 9], "torch.nn.MaxPool2d(3, stride=None)"),
        ([4, 5], "nn.LSTM(5, 7, 2, batch_first=True)"),
    ],
)
def test_a_call_is_rewritten_as_the_same_layer(shape, call):
    [layer] = model(
        spec(shape, advice(spec(shape, call)).partition(": - ")[2])
    ).children()
    assert repr(layer) == repr(eval(call, {"nn": nn, "torch": torch}))


@pytest.mark.parametrize(
    ("call", "layer"),
    [
        ("Linear(3)", "linear: 3"),
        ("nn.Linear(4, self.width)", "linear: width"),
        ("nn.Linear()", "linear: 8"),
        ("nn.Linear(2,, 3)", "linear: 8"),
        ("F.dropout(x, 0.2)", "dropout"),
    ],
)
def test_a_call_that_pytorch_would_not_take(call, layer):
    assert advice(spec([4], call)).endswith(f": - {layer}")


@pytest.mark.parametrize(
    "attempt",
    [
        "{linear: 1, init: 0.5}",
        "{linear: 1, init: constant}",
        "{linear: 1, init: {constant: 0.5}}",
        "{linear: 1, weight: 0.5}",
        "{linear: 1, weights: 0.5}",
        "linear: {out_features: 1, weight: 0.5}",
        "linear: {out_features: 1, bias: 0.5}",
        "linear: 1\ninit: 0.5",
    ],
)
def test_each_way_to_set_the_weights_leads_to_the_one_that_works(attempt):
    assert "init: {weight: 0.5" in advice(spec([2], attempt))


def test_an_embedding_is_sent_to_the_integers():
    table = "embedding: {num_embeddings: 9, embedding_dim: 4}"
    ids = "{shape: [5], dtype: int64}"
    assert "`from: input`" in advice(spec(ids, table, table))
    assert compile_text(spec(ids, table, f"{{{table}, from: input}}")).network
    assert "`dtype: int64`" in advice(spec([5], table))
