"""Computed buffers, constants, parametrized weights and reads of a layer's weight."""

import math

import pytest
import torch
import yaml
from torch import nn
from torch.nn.utils import parametrizations

from fcgen.errors import Refusal
from tests.importer.harness import assert_same, imported, model, spec_of
from tests.tools import class_of


class Positions(nn.Module):
    def __init__(self, width, context, persistent=True):
        super().__init__()
        steps = torch.arange(context, dtype=torch.float).unsqueeze(1)
        rates = torch.exp(torch.arange(0, width, 2) * (-math.log(10000.0) / width))
        table = torch.zeros(context, width)
        table[:, 0::2] = torch.sin(steps * rates)
        table[:, 1::2] = torch.cos(steps * rates)
        self.register_buffer("table", table.unsqueeze(0), persistent=persistent)

    def forward(self, x):
        return x + self.table[:, : x.size(1)]


@pytest.mark.parametrize("persistent", [True, False])
def test_a_table_of_positions_is_computed_for_any_size(persistent):
    def make(width, context):
        return Positions(width, context, persistent)

    text = imported(make, "seq=4,24", width=24, context=100).text
    original, rebuilt = make(10, 7), class_of(text)(width=10, context=7)
    assert rebuilt.state_dict().keys() == original.state_dict().keys()
    torch.testing.assert_close(rebuilt.table, original.table)


def test_a_table_that_was_changed_unseen_is_not_taken_for_its_formula():
    def table():
        values = torch.arange(300.0)
        values.numpy()[5] = -40
        return nn.Buffer(values)

    with pytest.raises(Refusal, match="another table"):
        imported(model(lambda self, x: x + self.table, table=table), "300")


def test_constants_that_no_checkpoint_holds():
    make = model(
        lambda self, x: (x - self.mean)[:, self.order] * torch.tensor([1.0, 2, 3]),
        mean=lambda: torch.linspace(0, 1, 3),
        order=lambda: torch.LongTensor([2, 0, 1]),
    )
    tensors = spec_of(make, "3")["tensors"]
    assert set(tensors) == {"mean", "order", "constant"}
    assert not any(each["persistent"] for each in tensors.values())
    with pytest.raises(Refusal, match="noise is random"):
        imported(
            model(lambda self, x: x + self.noise, noise=lambda: torch.rand(3)), "3"
        )


@pytest.mark.parametrize("name", ["weight_norm", "spectral_norm", "orthogonal"])
def test_parametrized_weights(name):
    def make():
        return nn.Sequential(getattr(parametrizations, name)(nn.Linear(3, 4)))

    _, text, notes, _ = imported(make, "3")
    assert yaml.safe_load(text)["layers"] == [{"linear": 4, "parametrize": name}]
    assert notes == []
    assert_same(make(), text, torch.randn(4, 3))


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_checkpoints_of_the_older_weight_norm_load():
    def make():
        return nn.Sequential(nn.utils.weight_norm(nn.Conv1d(3, 4, 2)))

    _, text, (note,), _ = imported(make, "3,5")
    assert "0.weight_g" in note
    original, rebuilt, x = make(), class_of(text)(), torch.randn(4, 3, 5)
    rebuilt.load_state_dict(original.state_dict())
    torch.testing.assert_close(rebuilt(x), original(x))


def test_a_formula_reads_an_earlier_layers_weight():
    make = model(
        lambda self, x: self.encoder(x).relu() @ self.encoder.weight,
        encoder=lambda: nn.Linear(5, 2),
    )
    assert spec_of(make, "5")["layers"][-1] == {"expr": "prev @ encoder.weight"}


def test_a_list_of_parameters():
    def forward(self, x):
        for layer, shift in zip(self.layers, self.shifts, strict=True):
            x = x * layer(x) + shift
        return x

    make = model(
        forward,
        layers=lambda: nn.ModuleList(nn.Linear(4, 1) for _ in range(2)),
        shifts=lambda: nn.ParameterList(torch.zeros(4) for _ in range(2)),
    )
    assert list(spec_of(make, "4")["tensors"]) == ["shifts.0", "shifts.1"]
