import copy
import functools
import itertools
import os
import random
from typing import NamedTuple

import pytest
import safetensors.torch
import torch
from torch import nn
from torch.nn import functional

import fcgen
from fcgen.compiler.emit import render
from fcgen.compiler.read.recipe import parse_recipe
from fcgen.errors import Refusal
from fcgen.runtime import torch_internals
from fcgen.runtime.loading import load_source
from fcgen.training import Examples, fit, train
from fcgen.training.replay import kernels
from tests.compiler.gallery import models as gallery
from tests.compiler.language.drawing import draw_spec
from tests.compiler.language.test_random_specs import FREE, compiled, draw_inputs
from tests.training.models import assert_same, by_autograd, classes, mlp, random_job


def run(model, x, y, recipe):
    """The history, and the gradients at the end of each epoch."""
    grads = []

    def keep(_):
        grads.append([copy.deepcopy(p.grad) for p in model.parameters()])

    examples = Examples.of(x, y)
    history = train(model, examples, parse_recipe(recipe), device="cpu", on_epoch=keep)
    return history, grads


@pytest.fixture
def same_masks(monkeypatch):
    """PyTorch's own draw for dropout, so that one seed serves both steps."""
    monkeypatch.setattr(kernels, "_suits_quick_mask", lambda *_: False)


@pytest.mark.parametrize("seed", range(96))
def test_fifty_replayed_steps_equal_autograds(same_masks, seed):
    model, x, y, recipe = random_job(seed)
    reference = by_autograd(copy.deepcopy(model))
    history, grads = run(model, x, y, recipe)
    expected, expected_grads = run(reference, x, y, recipe)
    # Without a momentum, a batch norm reads its count of batches in Python.
    counts = any(getattr(m, "momentum", 0) is None for m in model.modules())
    assert expected.step == "autograd" and (history.step == "replay" or counts)
    torch.testing.assert_close(grads, expected_grads, rtol=1e-10, atol=1e-10)
    assert history.loss == pytest.approx(expected.loss, rel=1e-10)
    assert_same(model, reference, 1e-10)


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs oneDNN")
@pytest.mark.parametrize("rows", [2, 3, 17, 64])
def test_onednn_products_equal_autograds(monkeypatch, rows):
    monkeypatch.setattr(torch_internals, "onednn_is_faster", lambda: True)
    monkeypatch.setattr(kernels, "ONEDNN_MULTIPLY_ADDS", 0)
    model = mlp(nn.Linear(8, 65, bias=False), nn.Linear(65, 1), nn.Linear(1, 8))
    reference = by_autograd(copy.deepcopy(model))
    recipe = {"optimizer": {"sgd": 0.1}, "epochs": 3, "batch_size": "all"}
    with torch.profiler.profile() as profile:
        grads = run(model, *classes(rows), recipe)[1]
    assert "mkldnn::_linear_pointwise" in {event.name for event in profile.events()}
    torch.testing.assert_close(grads, run(reference, *classes(rows), recipe)[1])


def squares(outputs, targets):
    return sum(
        y.square().mean()
        for y in (outputs if isinstance(outputs, tuple) else (outputs,))
    )


@pytest.mark.parametrize(
    "stem", ["autoencoder", "dlrm", "fcn", "periodic_mlp", "wide_and_deep", "ppo_agent"]
)
def test_generated_models_are_replayed(same_masks, stem):
    model, inputs = gallery.small(stem, batch=11)
    recipe = {"loss": squares, "optimizer": {"sgd": 0.01}, "batch_size": 4}
    assert_as_by_autograd(model.double(), "replay", (inputs, torch.zeros(11)), **recipe)


def test_random_specs_are_replayed_as_autograd_runs_them(same_masks):
    steps = []
    for seed in range(int(os.environ.get("FCGEN_REPLAYED_SPECS", "60"))):
        spec = draw_spec(seed)
        network = compiled(spec).network
        if not (network and compiled(spec, FREE).network):
            continue
        if not 0 < network.parameter_count(trainable=True) < 20_000:
            continue
        torch.manual_seed(seed)
        model = load_source(render(network, "a spec"), network.name)().double()
        data = tuple(draw_inputs(spec, {}, batch=21)), torch.zeros(21)
        reference = by_autograd(copy.deepcopy(model))
        recipe = {"optimizer": {"sgd": 1e-2}, "clip_grad_norm": 1, "batch_size": 9}
        recipe |= {"loss": squares, "epochs": 2, "device": "cpu"}
        try:
            steps.append(fit(model, *data, **recipe).step)
        except Refusal as refusal:
            assert "depends on no parameter" in str(refusal)
            continue
        if steps[-1] == "replay":
            fit(reference, *data, **recipe)
            assert_same(model, reference, 1e-8)
    assert steps.count("replay") > len(steps) / 4


def assert_as_by_autograd(model, step, data=None, **recipe):
    reference = by_autograd(copy.deepcopy(model))
    recipe = {"optimizer": "adamw", "epochs": 3, "device": "cpu"} | recipe
    assert fit(model, *data or classes(), **recipe).step == step
    fit(reference, *data or classes(), **recipe)
    assert_same(model, reference, 1e-9)


class Net(nn.Module):
    """Its forward is the function that it is given."""

    def __init__(self, function):
        super().__init__()
        torch.manual_seed(0)
        self.head, self.spare = nn.Linear(5, 3), nn.Linear(5, 5)
        self.gain, self.shift = (nn.Parameter(torch.rand(5)) for _ in range(2))
        self.register_buffer("total", torch.zeros(()))
        self.function, self.calls, self.log = function, 0, []
        self.moments = (torch.zeros(5).double(), torch.ones(5).double())
        self.double()

    def forward(self, x):
        return self.head(self.function(self, x))

    def count(self):
        self.calls += 1
        return self.calls


COUNTER, LOG = itertools.count(), []


def logged(x):
    LOG.append(1)
    return x


@functools.wraps(functional.relu)
def disguised(x):
    return logged(x)


def noted(x):
    return noted.log.append(1) or x


noted.log = []


class Logger(NamedTuple):
    def note(self, x):
        return logged(x)


LOGGER = Logger()


def scaled_if_possible(m, x):
    try:
        return x * x.max().item()
    except:  # noqa: E722
        return x


def changed_through_a_view(m, x):
    waves = x[..., None] * m.gain[:2]
    waves.reshape(-1).relu_()
    return waves.sum(2)


def changed_in_a_copy(m, x):
    waves = x[..., None] * m.gain[:2]
    return waves.permute(1, 2, 0).contiguous().relu_().sum(1).T + waves.sum(2)


class Halved(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x

    @staticmethod
    def backward(ctx, grad):
        return grad / 2


REPLAYED = {
    "unused parameters": lambda m, x: x,
    "a layer used twice": lambda m, x: m.spare(m.spare(x).tanh()),
    "an unused result": lambda m, x: (m.spare(x), x)[1],
    "the mode": lambda m, x: m.spare(x) if m.training else x,
    "one gradient for two": lambda m, x: x * (m.gain + m.shift),
    "an expanded gradient": lambda m, x: x * m.gain.sum(),
    "parts of one gradient": lambda m, x: x * torch.cat([m.gain, m.shift])[2:7],
    "work in place": lambda m, x: m.spare(x.mul_(2)).relu_()[:, None].squeeze(1),
    "a buffer that changes": lambda m, x: x + m.total.add_(0.01),
    "noise": lambda m, x: m.spare(x) + torch.randn_like(x),
    "indices": lambda m, x: (
        m.spare(x)[:, torch.arange(5) // 2] * m.gain[x.argmax(1), None]
    ),
    "a choice": lambda m, x: torch.where(x > 0, m.spare(x), 0.5).clamp(max=1),
    "einsum": lambda m, x: torch.einsum("bi,bj,ij->bi", x, m.spare(x), m.spare.weight),
    "a short last axis": lambda m, x: (x[..., None] * m.gain[:2] + 1).cos().sum(2),
    "a view of one": lambda m, x: x + (x[..., None] * m.gain[:2]).view(-1).mean(),
    "a change in a copy": changed_in_a_copy,
    "a gate": lambda m, x: functional.glu(torch.cat([x, m.spare(x)], 1)),
    "no gradient": lambda m, x: m.spare(x).detach() * m.gain / 3 - 1,
    "whole numbers": lambda m, x: m.spare(x) + (x.long() * 2 + 1) / 4,
}
NOT_REPLAYED = {
    "a count": lambda m, x: x * min(m.count(), 1),
    "a list": lambda m, x: m.log.append(1) or x,
    "a global list": lambda m, x: logged(x),
    "a wrapper of torch's function": lambda m, x: disguised(x),
    "a named tuple's method": lambda m, x: LOGGER.note(x),
    "a change through a view": changed_through_a_view,
    "a function's list": lambda m, x: noted(x),
    "a caught error": scaled_if_possible,
    "a function for each value": lambda m, x: x.clone().apply_(abs),
    "statistics that are no buffers": lambda m, x: functional.batch_norm(
        x, *m.moments, training=m.training
    ),
    "an iterator": lambda m, x: x + 0 * next(COUNTER),
    "Python's random": lambda m, x: x + 0 * random.random(),
    "a branch": lambda m, x: m.spare(x) if x.sum() > 0 else x,
    "a number": lambda m, x: x * x.max().item(),
    "a list of numbers": lambda m, x: x * x.tolist()[0][0],
    "a tensor of numbers": lambda m, x: x * torch.tensor([x.mean()]),
    "a comparison": lambda m, x: x if torch.equal(x[0], x[1]) else -x,
    "a mask": lambda m, x: x * x[x > 0].mean(),
    "a changed weight": lambda m, x: x * m.gain.detach().mul_(0.99),
    "a custom function": lambda m, x: Halved.apply(m.spare(x)),
    "complex numbers": lambda m, x: (m.spare(x) * 1j).conj().imag,
    "the size of the batch": lambda m, x: m.spare(x) if len(x) == 32 else x,
}


@pytest.mark.parametrize("name", REPLAYED)
def test_code_that_does_the_same_in_each_step_is_replayed(name):
    assert_as_by_autograd(Net(REPLAYED[name]), "replay")


@pytest.mark.parametrize("name", NOT_REPLAYED)
def test_other_code_is_run_as_written(name):
    assert_as_by_autograd(Net(NOT_REPLAYED[name]), "autograd")


class CountingNorm(nn.BatchNorm1d):
    calls = 0

    def _check_input_dim(self, x):
        self.calls += self.training


def test_a_method_that_only_pytorch_calls_is_read_too():
    model = mlp(CountingNorm(8))
    fit(model, *classes(), epochs=3, batch_size="all")
    assert model[1].calls == 1 + 3  # The dry run, and the steps.


class Shuffled(nn.Sequential):
    def __iter__(self):
        return iter(random.sample(list(self.children()), len(self)))


class Annealed(nn.Dropout):
    def train(self, mode=True):
        self.p *= 0.9
        return super().train(mode)


@pytest.mark.parametrize("layer", [Shuffled(nn.ReLU(), nn.Tanh()), Annealed()])
def test_code_that_forward_does_not_name_counts_too(layer):
    assert fit(mlp(layer), *classes(), epochs=1).step == "autograd"


def test_validation_sees_the_weights_through_an_attribute_that_views_them():
    def validation_loss(model):
        model.transposed = model.spare.weight.T
        history = fit(model, *classes(), epochs=3, validation=classes(), device="cpu")
        return history.validation_loss

    model = Net(lambda m, x: m.spare(x) @ m.transposed)
    expected = validation_loss(by_autograd(copy.deepcopy(model)))
    assert validation_loss(model) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("optimizer", ["adam", {"sgd": {"momentum": 0.9}}, "rmsprop"])
def test_autograd_resumes_a_run_that_can_no_longer_be_replayed(optimizer):
    recipe = {"epochs": 4, "ema_decay": 0.5, "stop": {"patience": 9}, "folds": 2}
    recipe = parse_recipe(recipe | {"optimizer": optimizer, "candidate_epochs": 2})
    data, snapshots = Examples.of(*classes()), []
    run = functools.partial(train, recipe=recipe, validation=data, device="cpu")
    unbroken = mlp(nn.LayerNorm(8)).double()
    run(unbroken, data, on_epoch=lambda t: snapshots.append(t.snapshot()))
    for snapshot in snapshots:
        resumed = by_autograd(mlp(nn.LayerNorm(8), seed=1).double())
        assert run(resumed, data, resume=snapshot).step == "autograd"
        assert_same(resumed, unbroken, 1e-9)


@pytest.mark.parametrize("written", ["dense", "autograd"])
def test_a_snapshot_of_an_earlier_versions_step_resumes(written):
    recipe = parse_recipe({"epochs": 3, "ema_decay": 0.5})
    data, snapshots = Examples.of(*classes()), []
    unbroken = by_autograd(mlp()) if written == "autograd" else mlp()
    train(
        unbroken,
        data,
        recipe,
        device="cpu",
        on_epoch=lambda t: snapshots.append(t.snapshot()),
    )
    snapshots[0].data["identity"]["step"] = written
    train(resumed := mlp(seed=1), data, recipe, device="cpu", resume=snapshots[0])
    assert_same(resumed, unbroken)


def changed(change):
    model = mlp(nn.Linear(8, 8), nn.Linear(8, 8), nn.BatchNorm1d(8))
    change(model)
    return model


def test_tied_weights_are_replayed():
    model = changed(lambda m: setattr(m[2], "weight", m[1].weight))
    assert_as_by_autograd(model.double(), "replay", optimizer={"sgd": 0.1})


@pytest.mark.parametrize(
    "change",
    [
        lambda m: setattr(m[2].weight, "data", m[1].weight.data),
        lambda m: setattr(m[1], "forward", torch.relu),
        lambda m: m[1].register_forward_pre_hook(lambda *_: None),
        lambda m: m[1].register_full_backward_hook(lambda *_: None),
        lambda m: m[1].weight.register_hook(lambda grad: grad),
    ],
)
def test_hooks_and_shared_memory_take_the_autograd_step(change):
    assert fit(changed(change), *classes(), epochs=1).step == "autograd"


@pytest.mark.parametrize("chance", [0.01, 0.5, 0.9, 0.98, 0.99])
def test_a_quick_mask_keeps_each_value_by_the_chance_and_on_its_own(chance):
    torch.manual_seed(0)
    mask = torch.empty(100_001, 4)
    for kernel in kernels.bind(torch.ops.aten.bernoulli_.float, [mask, chance], {}, []):
        kernel()
    assert mask.unique().tolist() == [0, 1]
    deviation = (chance * (1 - chance) / len(mask)) ** 0.5
    assert (mask.mean(0) - chance).abs().max() < 4 * deviation
    assert (mask.T.corrcoef() - torch.eye(4)).abs().max() < 0.015


def test_quick_masks_differ_by_layer_and_step_and_follow_the_seed():
    masks = torch.empty(2, 10_000)
    operator = torch.ops.aten.bernoulli_.float
    calls = [k for mask in masks for k in kernels.bind(operator, [mask, 0.5], {}, [])]

    def epoch(seed):
        torch.manual_seed(seed)
        steps = []
        for _ in range(2):
            for call in calls:
                call()
            steps.append(masks.clone())
        return torch.cat(steps)

    first, second = epoch(1), epoch(2)
    assert (torch.cat([first, second]).corrcoef() - torch.eye(8)).abs().max() < 0.04
    assert torch.equal(epoch(1), first)


def test_data_too_large_to_gather_at_once_gives_the_same_batches(monkeypatch):
    recipe = {"loss": {"cross_entropy": {"weight": [1, 0, 3]}}, "batch_size": 3}
    recipe |= {"epochs": 2, "device": "cpu"}
    at_once, one_by_one = mlp(), mlp()
    expected = fit(at_once, *classes(), **recipe)
    monkeypatch.setattr("fcgen.training.batches._BYTES_GATHERED_AT_ONCE", 0)
    assert fit(one_by_one, *classes(), **recipe).loss == expected.loss
    assert_same(at_once, one_by_one)


def test_a_norm_in_eval_mode_holds_its_statistics_and_takes_single_rows():
    model = mlp(nn.BatchNorm1d(8).eval())
    assert fit(model, *classes(), epochs=1, batch_size=1, device="cpu").step == "replay"
    assert model[1].num_batches_tracked == 0 and not model[1].running_mean.any()


def test_a_specs_frozen_norm_is_replayed(tmp_path):
    (spec := tmp_path / "spec.yaml").write_text(
        "name: Net\ninput: [5]\nlayers:\n"
        "  - {batch_norm: {}, frozen: true}\n  - linear: 3\n"
    )
    model = fcgen.load(spec)().double()
    assert_as_by_autograd(model, "replay", validation=classes())
    assert not any(m.running_mean.any() for m in model.children() if [*m.buffers()])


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
    assert fit(model, *classes(), epochs=2, device="cpu").step == "replay"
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
