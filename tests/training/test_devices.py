"""The accelerator path: what the CPU can show of it, and all of it where CUDA is."""

import pytest
import torch
from torch import nn

from fcgen.compiler.read.recipe import parse_recipe
from fcgen.training import Examples, Processes, Training, examples, fit, train
from fcgen.training.examples import Batches
from fcgen.training.plan import choose_step, make_plan
from tests.training.models import assert_same, by_autograd, classes, mlp

X, Y = classes(50)
cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
RECIPE = {"epochs": 4, "batch_size": 16, "clip_grad_norm": 0.5, "scheduler": "linear"}


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=cuda)])
def test_streamed_data_gives_the_same_weights(monkeypatch, device):
    resident, streamed = mlp(), mlp()
    fit(resident, X, Y, device=device, **RECIPE)
    monkeypatch.setattr(examples, "_fits", lambda *_: False)
    fit(streamed, X, Y, device=device, **RECIPE)
    assert_same(streamed, resident)


def training_on(device, model, optimizer):
    recipe = parse_recipe(RECIPE | {"optimizer": optimizer})
    cpu = Processes(0, 1, torch.device("cpu"))
    plan = make_plan(model, Examples.of(X, Y), None, recipe, cpu)
    batches = Batches(plan.examples, plan.batches.sizes, cpu._replace(device=device))
    plan = plan._replace(batches=batches)
    model.to(device)
    return Training(model, plan, choose_step(model, plan, recipe), recipe)


@pytest.mark.parametrize("optimizer", ["adam", "sgd"])
def test_an_epoch_reads_nothing_back_from_the_device(monkeypatch, optimizer):
    """A meta tensor has no values, so any read raises."""
    monkeypatch.setattr(Training, "_copy_weights", lambda _: {})
    training = training_on(torch.device("meta"), mlp(nn.BatchNorm1d(8)), optimizer)
    training.step.draws = False
    assert training.sum_of_epoch().is_meta


@cuda
@pytest.mark.parametrize("prepare", [lambda model: model, by_autograd])
def test_cuda_is_not_synchronised_inside_an_epoch(prepare):
    model = prepare(mlp(nn.BatchNorm1d(8), nn.Dropout()))
    training = training_on(torch.device("cuda", 0), model, "adam")
    torch.cuda.set_sync_debug_mode("error")
    try:
        total = training.sum_of_epoch()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert total.is_cuda and total.isfinite()


@cuda
def test_cuda_graphs_equal_autograd_and_the_cpu():
    graphed, eager, on_cpu = (mlp(nn.BatchNorm1d(8)).double() for _ in range(3))
    recipe = RECIPE | {"optimizer": {"sgd": 0.1}}
    assert fit(graphed, X, Y, **recipe).step == "cuda_graph"
    assert fit(by_autograd(eager), X, Y, **recipe).step == "autograd"
    fit(on_cpu, X, Y, device="cpu", **recipe)
    assert_same(graphed, eager, 1e-9)
    assert_same(graphed, on_cpu, 1e-9)


@cuda
@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_a_cuda_graph_with_dropout_resumes(precision):
    recipe, snapshots = parse_recipe(RECIPE | {"precision": precision}), []
    unbroken, resumed, data = mlp(nn.Dropout()), mlp(nn.Dropout()), Examples.of(X, Y)
    train(unbroken, data, recipe, on_epoch=lambda t: snapshots.append(t.snapshot()))
    assert train(resumed, data, recipe, resume=snapshots[1]).step == "cuda_graph"
    assert_same(resumed, unbroken)
