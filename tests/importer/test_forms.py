"""Lists that run side by side, carry or collect; recurrent state; named outputs."""

from typing import NamedTuple

import pytest
import torch
import yaml
from torch import nn

from tests.importer.harness import assert_same, imported, model, spec_of
from tests.tools import class_of


class Unit(nn.Module):
    def __init__(self, width=4):
        super().__init__()
        self.fc = nn.Linear(width, width)

    def forward(self, x):
        return x + self.fc(x).tanh()


def test_a_table_for_each_column_becomes_a_parallel_over_the_sizes():
    class Tables(nn.Module):
        def __init__(self, sizes):
            super().__init__()
            self.tables = nn.ModuleList(nn.Embedding(rows, 3) for rows in sizes)
            self.head = nn.Linear(3 * len(sizes), 1)

        def forward(self, codes):
            parts = [table(codes[:, i]) for i, table in enumerate(self.tables)]
            return self.head(torch.cat(parts, dim=1).relu())

    text = imported(Tables, "3:int64", sizes=(5, 9, 7)).text
    assert yaml.safe_load(text)["layers"][0]["parallel"]["in"] == "enumerate(sizes)"
    sizes = [4, 11, 6, 8, 5]
    assert_same(Tables(sizes), text, torch.randint(4, (4, 5)), sizes=sizes)


@pytest.mark.parametrize(
    ("join", "combine"),
    [
        ("concat", lambda parts: torch.cat(parts, -1)),
        ("stack", lambda parts: torch.stack(parts, 1).amax(1)),
        ("add", sum),
        ("add", lambda parts: torch.stack(parts).sum(0)),
        ("mean", lambda parts: torch.stack(parts, dim=1).mean(dim=1)),
    ],
)
@pytest.mark.parametrize("part", [Unit, lambda: nn.Linear(4, 2)])
def test_the_joins_of_a_parallel(join, combine, part):
    make = model(
        lambda self, x: combine([each(x).relu() for each in self.parts]),
        parts=lambda: nn.ModuleList(part() for _ in range(3)),
    )
    parallel = spec_of(make, "4")["layers"][0]["parallel"]
    assert (parallel["times"], parallel.get("join", "concat")) == (3, join)


def test_unlike_parts_keep_their_names():
    make = model(
        lambda self, x: torch.cat([each(x) for each in self.parts], 1),
        parts=lambda: nn.ModuleList([Unit(), nn.Linear(4, 2)]),
    )
    assert spec_of(make, "4")["layers"][1]["name"] == "parts.1"


def test_unlike_parts_that_also_read_an_outer_result():
    class Gate(Unit):
        def forward(self, x, gate):
            return self.fc(x) * gate

    class Shift(Unit):
        def forward(self, x, shift):
            return self.fc(x) + shift

    def forward(self, x, other):
        for part in self.parts:
            x = part(x, other)
        return x * 2

    make = model(forward, parts=lambda: nn.ModuleList([Gate(), Shift(), Gate()]))
    assert spec_of(make, "4", "4")["layers"][1]["from"] == ["prev", "other"]


def test_blocks_whose_results_are_all_kept():
    class Stack(nn.Module):
        def __init__(self, depth):
            super().__init__()
            self.units = nn.ModuleList(Unit() for _ in range(depth))

        def forward(self, x):
            results = []
            for unit in self.units:
                results.append(x := unit(x))
            return torch.cat(results, dim=1)

    text = imported(Stack, "4", depth=3).text
    assert "collect" in text
    assert_same(Stack(7), text, torch.randn(4, 4), depth=7)


class Attends(nn.Module):
    def __init__(self):
        super().__init__()
        self.attention = nn.MultiheadAttention(4, 2, batch_first=True)

    def forward(self, x):
        return self.attention(x, x, x)


def test_residuals_between_the_parts_of_a_list_of_lists():
    class Stack(nn.Module):
        def __init__(self, depth):
            super().__init__()
            self.layers = nn.ModuleList(
                nn.ModuleList([Attends(), nn.Sequential(nn.Linear(4, 4), nn.GELU())])
                for _ in range(depth)
            )

        def forward(self, x):
            for attend, mlp in self.layers:
                x = attend(x)[0] + x
                x = x + mlp(x)
            return x

    text = imported(Stack, "seq=3,4", depth=2).text
    assert_same(Stack(5), text, torch.randn(4, 6, 4), depth=5)


def test_a_sum_that_only_some_uses_have():
    class Inverted(nn.Module):
        def __init__(self, given, width):
            super().__init__()
            self.fc, self.is_residual = nn.Linear(given, width), given == width

        def forward(self, x):
            return x + self.fc(x) if self.is_residual else self.fc(x)

    spec = spec_of(lambda: nn.Sequential(Inverted(3, 5), Inverted(5, 5)), "3")
    assert list(spec["blocks"]) == ["Inverted"]


class Coupling(nn.Module):
    def __init__(self):
        super().__init__()
        self.scale = nn.Linear(4, 4)

    def forward(self, x, log_det, context=None):
        scale = self.scale(x if context is None else context).tanh()
        y, total = x * scale.exp(), log_det + scale.sum(1)
        return y, total


@pytest.mark.parametrize("has_context", [False, True])
def test_a_loop_that_carries_two_tensors(has_context):
    class Flow(nn.Module):
        def __init__(self, depth):
            super().__init__()
            self.steps = nn.ModuleList(Coupling() for _ in range(depth))

        def forward(self, x, log_det, context):
            for step in self.steps:
                x, log_det = step(x, log_det, context if has_context else None)
            return log_det + context.sum(1)

    text = imported(Flow, "4", "", "4", depth=2).text
    inputs = torch.randn(4, 4), torch.randn(4), torch.randn(4, 4)
    assert_same(Flow(5), text, *inputs, depth=5)


@pytest.mark.parametrize("batch_first", [True, False])
@pytest.mark.parametrize("kind", [nn.GRU, nn.LSTM])
def test_a_decoder_starts_from_the_encoders_state(kind, batch_first):
    def forward(self, source, target):
        if not batch_first:
            source, target = source.transpose(0, 1), target.transpose(0, 1)
        decoded, _ = self.decoder(target, self.encoder(source)[1])
        return decoded if batch_first else decoded.transpose(0, 1)

    parts = dict.fromkeys(
        ("encoder", "decoder"), lambda: kind(3, 4, 2, batch_first=batch_first)
    )
    spec = spec_of(model(forward, **parts), "seq=6,3", "steps=7,3")
    assert "encoder.h" in str(spec) and "transpose" not in str(spec)


def test_cells():
    def forward(self, x, h, c):
        h, c = self.lstm(x, (h, c))
        return self.gru(h), c

    make = model(forward, lstm=lambda: nn.LSTMCell(3, 4), gru=lambda: nn.GRUCell(4, 2))
    assert spec_of(make, "3", "4", "4")["outputs"] == ["gru", "lstm.c"]


class Latent(NamedTuple):
    mu: torch.Tensor
    log_var: torch.Tensor


@pytest.mark.parametrize(
    ("pack", "note"),
    [
        (Latent, ""),
        (lambda mu, log_var: {"mu": mu, "log_var": log_var}, "not a dict"),
        (lambda mu, log_var: {"mu": mu, "loss": None, "log_var": log_var}, "None"),
    ],
)
def test_named_outputs(pack, note):
    _, text, notes, _ = imported(model(lambda self, x: pack(x * 2, x.exp())), "3")
    result = class_of(text)()(x := torch.randn(4, 3))
    assert torch.equal(result.mu, x * 2) and torch.equal(result.log_var, x.exp())
    assert [note in each for each in notes] == ([True] if note else [])
