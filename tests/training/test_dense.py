import copy

import pytest
import safetensors.torch
import torch
from torch import nn

from fcgen.compiler.read.recipe import parse_recipe
from fcgen.runtime import torch_internals
from fcgen.training import Examples, dense_layers, fit, train
from tests.training.models import assert_same, by_autograd, classes, mlp, random_job


def run(model, x, y, recipe):
    """The history, and the gradients at the end of each epoch."""
    grads = []

    def keep(_):
        grads.append([copy.deepcopy(p.grad) for p in model.parameters()])

    examples = Examples.of(x, y)
    history = train(model, examples, parse_recipe(recipe), device="cpu", on_epoch=keep)
    return history, grads


@pytest.mark.parametrize("seed", range(96))
def test_fifty_dense_steps_equal_autograds(seed):
    model, x, y, recipe = random_job(seed)
    reference = by_autograd(copy.deepcopy(model))
    history, grads = run(model, x, y, recipe)
    expected, expected_grads = run(reference, x, y, recipe)
    assert (history.step, expected.step) == ("dense", "autograd")
    torch.testing.assert_close(grads, expected_grads, rtol=1e-10, atol=1e-10)
    assert history.loss == pytest.approx(expected.loss, rel=1e-10)
    assert_same(model, reference, 1e-10)


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs oneDNN")
@pytest.mark.parametrize("rows", [2, 3, 17, 64])
def test_onednn_products_equal_autograds(monkeypatch, rows):
    monkeypatch.setattr(torch_internals, "onednn_is_faster", lambda: True)
    monkeypatch.setattr(dense_layers, "ONEDNN_MULTIPLY_ADDS", 0)
    model = mlp(nn.Linear(8, 65, bias=False), nn.Linear(65, 1), nn.Linear(1, 8))
    reference = by_autograd(copy.deepcopy(model))
    recipe = {"optimizer": {"sgd": 0.1}, "epochs": 3, "batch_size": "all"}
    with torch.profiler.profile() as profile:
        grads = run(model, *classes(rows), recipe)[1]
    assert "mkldnn::_linear_pointwise" in {event.name for event in profile.events()}
    torch.testing.assert_close(grads, run(reference, *classes(rows), recipe)[1])


class Net(nn.Module):
    """As fcgen writes it."""

    def __init__(self):
        super().__init__()
        self.body = nn.ModuleList([nn.Sequential(nn.Linear(5, 5), nn.ReLU())])
        self.head = nn.Linear(5, 3)
        self.spare = nn.Linear(5, 5)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        for block in self.body:
            x = block(x)
        out: torch.Tensor = self.head(x)
        return out


class Inherits(Net):
    pass


class Counts(Net):
    calls = 0

    def forward(self, x):
        self.calls += 1
        return self.head(x)


class Scales(Net):
    def forward(self, x):
        return self.head(x) * 2


class Skips(Net):
    def forward(self, x):
        self.spare(x)
        return self.head(x)


class AsksForTheMode(Net):
    def forward(self, x):
        return self.head(self.spare(x) if self.training else x)


class Repeats(Net):
    def forward(self, x):
        return self.head(self.spare(self.spare(x)))


class Doubled(nn.Linear):
    def forward(self, x):
        return 2 * super().forward(x)


class Reversed(nn.Sequential):
    def forward(self, x):
        return super().forward(x).flip(1)


def changed(change):
    model = mlp(nn.Linear(8, 8), nn.Linear(8, 8), nn.BatchNorm1d(8))
    change(model)
    return model


@pytest.mark.parametrize("make", [Net, Inherits])
def test_a_class_that_only_calls_its_layers_is_a_chain(make):
    model = make()
    reference = by_autograd(copy.deepcopy(model))
    recipe = {"optimizer": "adamw", "epochs": 3, "device": "cpu"}
    assert fit(model, *classes(), **recipe).step == "dense"
    fit(reference, *classes(), **recipe)
    assert_same(model, reference, 1e-6)


@pytest.mark.parametrize(
    "make",
    [
        Counts,
        Scales,
        Skips,
        AsksForTheMode,
        Repeats,
        lambda: Reversed(*mlp()),
        lambda: mlp(Doubled(8, 8)),
        lambda: mlp(nn.PReLU()),
        lambda: mlp(nn.utils.parametrizations.weight_norm(nn.Linear(8, 8))),
        lambda: changed(lambda m: setattr(m[2], "weight", m[1].weight)),
        lambda: changed(lambda m: setattr(m[2].weight, "data", m[1].weight.data)),
        lambda: changed(lambda m: setattr(m[1], "forward", torch.relu)),
        lambda: changed(lambda m: m[1].register_forward_pre_hook(lambda *_: None)),
        lambda: changed(lambda m: m[1].register_full_backward_hook(lambda *_: None)),
        lambda: changed(lambda m: m[1].weight.register_hook(lambda grad: grad)),
    ],
)
def test_anything_else_takes_the_autograd_step(make):
    assert fit(make(), *classes(), epochs=1).step == "autograd"


def test_a_norm_in_eval_mode_holds_its_statistics_and_takes_single_rows():
    model = mlp(nn.BatchNorm1d(8).eval())
    assert fit(model, *classes(), epochs=1, batch_size=1, device="cpu").step == "dense"
    assert model[1].num_batches_tracked == 0 and not model[1].running_mean.any()


def test_a_global_hook_sees_every_step():
    model, seen = mlp(), []
    with nn.modules.module.register_module_forward_pre_hook(
        lambda m, _: seen.append(m)
    ):
        fit(model, *classes(), epochs=5, batch_size="all")
    assert seen.count(model) == 1 + 5  # The dry run, and the steps.


def test_the_model_is_an_ordinary_module_afterwards(tmp_path):
    model = mlp(nn.BatchNorm1d(8))
    addresses = [p.data_ptr() for p in model.parameters()]
    assert fit(model, *classes(), epochs=2, device="cpu").step == "dense"
    assert [p.data_ptr() for p in model.parameters()] == addresses
    assert all(p.grad is None for p in model.parameters())

    safetensors.torch.save_file(model.state_dict(), tmp_path / "weights")
    loaded = mlp(nn.BatchNorm1d(8), seed=1)
    loaded.load_state_dict(safetensors.torch.load_file(tmp_path / "weights"))
    x, y = classes()
    for each in (model, loaded):
        optimizer = torch.optim.RMSprop(each.train().parameters())
        nn.functional.cross_entropy(each(x), y).backward()
        optimizer.step()
    assert_same(model, loaded)
