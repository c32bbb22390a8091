"""What only a GPU can show. Without one, these are skipped."""

import copy

import pytest
import torch
from torch import nn
from torch.nn import functional

from fcgen import Refusal
from fcgen.compiler.catalog.training import OPTIMIZERS
from fcgen.compiler.read.recipe import parse_recipe
from fcgen.training import Examples, batches, fit, predict, train, weights
from tests.training.models import (
    assert_same,
    classes,
    mlp,
    training_on,
)

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
X, Y = classes(50)
RECIPE = {"epochs": 4, "batch_size": 16, "clip_grad_norm": 0.5, "scheduler": "linear"}


@pytest.mark.parametrize("loss", [{"cross_entropy": {"ignore_index": 1}}, "bce"])
def test_the_host_does_not_wait_inside_an_epoch(loss):
    model = nn.Sequential(mlp(nn.BatchNorm1d(8), nn.Dropout()), nn.Sigmoid())
    training = training_on(torch.device("cuda", 0), model, loss=loss)
    torch.cuda.set_sync_debug_mode("error")
    try:
        total = training.train_epoch()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert total.is_cuda and total.isfinite()


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_each_optimizer_equals_the_cpus(optimizer):
    on_gpu, on_cpu = mlp().double(), mlp().double()
    recipe = RECIPE | {"optimizer": optimizer}
    if optimizer == "lbfgs":
        recipe |= {"optimizer": {"lbfgs": {"max_iter": 2}}, "batch_size": "all"}
    fit(on_gpu, X, Y, **recipe)
    fit(on_cpu, X, Y, device="cpu", **recipe)
    assert_same(on_gpu, on_cpu, 1e-6)


@pytest.mark.parametrize("y", [Y, Y.where(X[:, 4] > 1, -100), X[:, :3].softmax(1)])
def test_weights_and_smoothing_while_an_earlier_result_lives(y):
    loss = {"cross_entropy": {"weight": [1, 2, 3], "label_smoothing": 0.1}}
    on_gpu, on_cpu = mlp().double().cuda(), mlp().double()
    earlier = on_gpu(X.double().cuda())
    fit(on_gpu, X, y, loss=loss, epochs=2, batch_size=4)
    fit(on_cpu, X, y, loss=loss, epochs=2, batch_size=4, device="cpu")
    assert_same(on_gpu.cpu(), on_cpu, 1e-6)
    assert earlier.is_cuda


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_a_run_with_dropout_resumes(precision):
    recipe, snapshots = parse_recipe(RECIPE | {"precision": precision}), []
    unbroken, resumed = (mlp(nn.Dropout(), seed=seed) for seed in (0, 1))
    data = Examples.of(X, Y)
    train(unbroken, data, recipe, on_epoch=lambda t: snapshots.append(t.snapshot()))
    train(resumed, data, recipe, resume=snapshots[1])
    assert_same(resumed, unbroken)


def test_a_full_gpu_changes_no_result(monkeypatch):
    roomy, full = mlp(), mlp()
    recipe = {"validation": (X, Y.roll(1)), "stop": {"patience": 2}, "batch_size": 16}
    assert fit(roomy, X, Y, **recipe).kept_epoch
    for module in (batches, weights):
        monkeypatch.setattr(module, "has_room", lambda *_: False)
    fit(full, X, Y, **recipe)
    assert_same(full, roomy)


class Flattening(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm = nn.LSTM(1, 3, num_layers=2, batch_first=True)

    def forward(self, x):
        self.lstm.flatten_parameters()
        return self.lstm(x[..., None])[0][:, -1]


@pytest.mark.parametrize("name", ["Adam", "AdamW", "SGD"])
def test_a_cudnn_lstm_that_flattens_its_parameters_trains_as_by_torch_optim(name):
    model = Flattening().double()
    reference = copy.deepcopy(model).cuda()
    fit(model, X, Y, optimizer={name: 0.05}, epochs=8, batch_size="all")
    optimizer = getattr(torch.optim, name)(reference.parameters(), 0.05)
    for _ in range(8):
        optimizer.zero_grad()
        functional.cross_entropy(reference(X.double().cuda()), Y.cuda()).backward()
        optimizer.step()
    assert_same(model, reference.cpu(), 1e-6)


def test_the_model_and_the_callers_loss_end_where_they_were():
    model, loss = mlp(), nn.CrossEntropyLoss(torch.tensor([1.0, 2.0, 3.0]))
    history = fit(model, X, Y, loss=loss, epochs=1)
    assert loss.weight.is_cpu and model[0].weight.is_cpu
    assert history.objective.mean(model(X), Y) == loss(model(X), Y).item()


def test_bad_data_is_refused_and_the_gpu_stays_usable():
    tokens = torch.tensor([0, 1, 2] * 16 + [1, 3])
    with pytest.raises(Refusal, match="token that the model has no place for"):
        fit(nn.Embedding(3, 3), tokens, Y)
    with pytest.raises(Refusal, match="token that the model has no place for"):
        predict(nn.Embedding(3, 3).cuda(), tokens)
    with pytest.raises(Refusal, match="final sigmoid"):
        fit(mlp(outputs=1), X, Y == 0, loss="bce")
    with pytest.raises(Refusal, match="row 7 of the training data"):
        x = X.index_fill(0, torch.tensor(7), torch.nan)
        fit(nn.Sequential(mlp(outputs=1), nn.Sigmoid()), x, Y == 0)
    assert torch.ones(2, device="cuda").sum().item() == 2
