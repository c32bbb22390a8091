"""`fit` on weights under `torch.nn.utils.parametrizations`."""

import copy

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.utils import parametrizations

import fcgen


def problem(name):
    torch.manual_seed(0)
    first = getattr(parametrizations, name)(nn.Linear(6, 4))
    x = torch.randn(64, 6)
    return nn.Sequential(first, nn.Tanh(), nn.Linear(4, 2)), x, x[:, :2] * x[:, 2:4]


@pytest.mark.parametrize("name", ["spectral_norm", "weight_norm", "orthogonal"])
def test_it_trains_as_a_plain_loop_does(name):
    model, x, y = problem(name)
    twin = copy.deepcopy(model)
    fcgen.fit(
        model,
        x,
        y,
        epochs=5,
        batch_size=64,
        optimizer={"sgd": 0.1},
        loss="mse",
        device="cpu",
    )
    optimizer = torch.optim.SGD(twin.parameters(), 0.1)
    for _ in range(5):
        optimizer.zero_grad()
        F.mse_loss(twin(x), y).backward()
        optimizer.step()
    torch.testing.assert_close(model.state_dict(), twin.state_dict())


@pytest.mark.parametrize(
    "optimizer", ["adamw", {"sgd": {"lr": 0.1, "weight_decay": 0.01}}, "lbfgs"]
)
def test_an_orthogonal_weight_stays_so_under_any_decay(optimizer):
    model, x, y = problem("orthogonal")
    before = model[0].weight.detach()
    fcgen.fit(model, x, y, epochs=3, optimizer=optimizer)
    weight = model[0].weight.detach()
    assert not torch.equal(weight, before)
    torch.testing.assert_close(weight @ weight.T, torch.eye(4))


@pytest.mark.parametrize("patience", [None, 100])
def test_averaged_weights_keep_a_spectral_norm_of_one(patience):
    model, x, y = problem("spectral_norm")
    recipe = {
        "epochs": 10,
        "batch_size": 8,
        "optimizer": {"adam": 0.3},
        "ema_decay": 0.97,
    }
    if patience:
        recipe |= {"stop": {"patience": patience}, "validation": (x, y)}
    fcgen.fit(model, x, y, **recipe)
    norm = torch.linalg.matrix_norm(model[0].weight, 2)
    assert norm.item() == pytest.approx(1, abs=0.01)
