"""Each part of the recipe, against a loop that is written with PyTorch's classes."""

import copy
import json
import subprocess
import sys

import pytest
import safetensors.torch
import torch
from torch import nn, optim
from torch.optim import lr_scheduler

from fcgen import Refusal
from fcgen.compiler.catalog.training import OPTIMIZERS, SCHEDULERS
from fcgen.compiler.read.recipe import parse_recipe
from fcgen.training import Examples, Snapshot, fit, train
from tests.training.models import assert_same, by_autograd, classes, mlp

X, Y = classes()
X = X.double()
EPOCHS = 8
both_steps = pytest.mark.parametrize(
    "prepare", [lambda model: model, by_autograd], ids=["replay", "autograd"]
)

OPTIMIZER_CASES = [
    *((name, {}) for name in OPTIMIZERS if name != "lbfgs"),
    ("lbfgs", {"max_iter": 2, "line_search_fn": "strong_wolfe"}),
    ("adam", {"betas": (0.0, 0.9), "weight_decay": 0.1, "amsgrad": True, "eps": 1e-3}),
    ("adam", {"weight_decay": 0.1, "decoupled_weight_decay": True}),
    ("sgd", {"lr": 0.1, "momentum": 0.9, "nesterov": True, "weight_decay": 0.1}),
    ("sgd", {"lr": 0.1, "momentum": 0.5, "dampening": 0.2}),
]
SCHEDULER_OPTIONS = {
    "cosine_annealing_warm_restarts": {"T_0": 3},
    "step": {"step_size": 2},
    "multi_step": {"milestones": [2, 5]},
    "exponential": {"gamma": 0.5},
    "reduce_lr_on_plateau": {"patience": 1, "threshold": 0.5},
    "one_cycle": {"max_lr": 0.1},
    "cyclic": {"base_lr": 0.01, "max_lr": 0.1, "step_size_up": 3},
}


def textbook(model, optimizer, after=lambda loss: None, clip=None):
    def closure():
        optimizer.zero_grad()
        loss = nn.CrossEntropyLoss()(model(X), Y)
        loss.backward()
        if clip:
            nn.utils.clip_grad_norm_(model.parameters(), clip)
        return loss

    losses = []
    for _ in range(EPOCHS):
        losses.append(optimizer.step(closure).item())
        after(losses[-1])
    return losses


def ours(model, **recipe):
    return fit(model, X, Y, epochs=EPOCHS, batch_size="all", device="cpu", **recipe)


@both_steps
@pytest.mark.parametrize(("name", "options"), OPTIMIZER_CASES)
def test_optimizers(prepare, name, options):
    model, reference = prepare(mlp().double()), mlp().double()
    history = ours(model, optimizer={name: options})
    torch_class = getattr(optim, OPTIMIZERS[name].torch_class)
    if options.get("decoupled_weight_decay"):  # Adam of torch 2.6 lacks the option.
        torch_class, options = optim.AdamW, {"weight_decay": options["weight_decay"]}
    losses = textbook(reference, torch_class(reference.parameters(), **options))
    assert history.loss == pytest.approx(losses, rel=1e-9)
    assert_same(model, reference, 1e-9)


class Renormed(nn.Linear):
    def forward(self, x):
        if self.training:
            self.weight.data = torch.renorm(self.weight.data, 2, 0, 0.5)
        return super().forward(x)


class Transposed(nn.Linear):
    """The same weights, laid out anew in memory."""

    def forward(self, x):
        if self.training:
            self.weight.data = self.weight.data.t().contiguous().t()
        return super().forward(x)


@pytest.mark.parametrize("kind", [Renormed, Transposed])
@pytest.mark.parametrize("name", ["adam", "adamw", "sgd", "rmsprop"])
def test_a_forward_may_replace_the_data_of_a_weight(name, kind):
    model = kind(5, 3).double()
    reference = copy.deepcopy(model)
    ours(model, optimizer={name: 0.05})
    torch_class = getattr(optim, OPTIMIZERS[name].torch_class)
    textbook(reference, torch_class(reference.parameters(), 0.05))
    assert_same(model, reference, 1e-9)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("optimizer_name", ["adam", "sgd", "rmsprop"])
@pytest.mark.parametrize("name", SCHEDULERS)
def test_schedulers(name, optimizer_name):
    model, reference = mlp().double(), mlp().double()
    options = SCHEDULER_OPTIONS.get(name, {})
    ours(model, optimizer={optimizer_name: 0.01}, scheduler={name: options})

    torch_class = getattr(optim, OPTIMIZERS[optimizer_name].torch_class)
    optimizer = torch_class(reference.parameters(), 0.01)
    length = {"cosine_annealing": "T_max", "one_cycle": "total_steps"}.get(name)
    scheduler = getattr(lr_scheduler, SCHEDULERS[name].torch_class)(
        optimizer, **options, **({length: EPOCHS} if length else {})
    )
    watches = name == "reduce_lr_on_plateau"
    textbook(reference, optimizer, lambda loss: scheduler.step(*[loss] * watches))
    assert_same(model, reference, 1e-9)


def test_one_cycle_spans_every_batch_even_with_a_phase_of_one_step():
    rates = []

    def note(training):
        rates.append(training.optimizer.optimizer.param_groups[0]["lr"])

    scheduler = {"one_cycle": {"max_lr": 1, "pct_start": 0.1}}
    recipe = parse_recipe({"scheduler": scheduler, "epochs": 2, "batch_size": 8})
    train(mlp(), Examples.of(X, Y), recipe, on_epoch=note)
    assert rates == pytest.approx([0.413, 0.030], abs=1e-3)  # cos² of 50° and of 100°


@both_steps
def test_clipping(prepare):
    model, reference = prepare(mlp().double()), mlp().double()
    ours(model, optimizer={"sgd": 1}, clip_grad_norm=0.05)
    textbook(reference, optim.SGD(reference.parameters(), 1), clip=0.05)
    assert_same(model, reference, 1e-12)


def test_bfloat16_runs_the_layers_under_autocast_and_keeps_float32_weights():
    model, dtypes = nn.Sequential(*mlp(outputs=1), nn.Sigmoid()), set()
    model[0].register_forward_hook(lambda m, _, y: dtypes.add((m.training, y.dtype)))
    recipe = {"loss": "bce", "optimizer": {"adam": 0.05}, "epochs": 20}
    history = fit(model, X, Y == 0, precision="bfloat16", **recipe)
    assert {dtype for training, dtype in dtypes if training} == {torch.bfloat16}
    assert model[0].weight.dtype == torch.float32
    assert history.loss[-1] < history.loss[0] / 2


def resumable(model, recipe, **arguments):
    validation = Examples.of(*classes(20, seed=1))
    return train(
        model,
        Examples.of(X, Y),
        parse_recipe(recipe),
        validation=validation,
        **arguments,
    )


def through_files(snapshot):
    tensors = safetensors.torch.load(safetensors.torch.save(snapshot.tensors))
    return Snapshot(tensors, json.loads(json.dumps(snapshot.data)))


@pytest.mark.filterwarnings("error")
@both_steps
@pytest.mark.parametrize(
    "recipe",
    [
        *({"optimizer": {name: options}} for name, options in OPTIMIZER_CASES),
        *({"scheduler": {n: SCHEDULER_OPTIONS.get(n)}} for n in SCHEDULERS),
        {"optimizer": {"adam": 0.5}, "stop": {"patience": 2}, "epochs": 30},
        {"warmup_epochs": 2.5, "ema_decay": 0.8, "param_groups": {"bias": {"lr": 0.1}}},
        {"ema_decay": 0.5, "optimizer": {"adam": 0.5}, "stop": {"patience": 1}},
        {
            "optimizer": {"sgd": 0.3},
            "scheduler": {"step": {"step_size": 3, "gamma": 1e39}},
        },
    ],
    ids=str,
)
def test_a_resumed_run_ends_as_an_unbroken_one(prepare, recipe):
    def make(seed):
        return prepare(mlp(nn.BatchNorm1d(8), nn.Dropout(0.2), seed=seed))

    recipe = {"epochs": 5, "batch_size": 16} | recipe
    unbroken, snapshots = make(0), []
    history = resumable(
        unbroken, recipe, on_epoch=lambda t: snapshots.append(t.snapshot())
    )
    for snapshot in (snapshots[1], *snapshots[-2:]):
        resumed = make(1)
        again = resumable(resumed, recipe, resume=through_files(snapshot))
        assert_same(resumed, unbroken)
        assert again.loss == history.loss
        assert again.validation_loss == history.validation_loss
        assert again.outcome() == history.outcome()


@both_steps
def test_a_snapshot_without_best_weights_resumes(prepare):
    """As fcgen 0.1 wrote them."""
    unbroken, resumed, snapshots = prepare(mlp()), prepare(mlp(seed=1)), []
    resumable(
        unbroken, {"epochs": 3}, on_epoch=lambda t: snapshots.append(t.snapshot())
    )
    data = snapshots[0].data | {"best_weights": {}}
    del data["best_weights_epoch"]
    resumable(resumed, {"epochs": 3}, resume=snapshots[0]._replace(data=data))
    assert_same(resumed, unbroken)


def test_a_snapshot_of_another_model_is_refused():
    snapshots = []
    resumable(mlp(), {"epochs": 1}, on_epoch=lambda t: snapshots.append(t.snapshot()))
    with pytest.raises(Refusal, match="different model"):
        resumable(mlp(outputs=4), {"epochs": 2}, resume=snapshots[0])


def test_common_optimizers_do_not_import_the_compiler():
    script = """
import sys, torch
from fcgen.training import fit
for optimizer in ["adam", "adamw", "sgd"]:
    for last in [torch.nn.ReLU(), torch.nn.PReLU()]:
        model = torch.nn.Sequential(torch.nn.Linear(1, 1), last)
        fit(model, [[1.0]], [1.0], optimizer=optimizer, scheduler="linear", device="cpu")
assert not {"torch._dynamo", "sympy"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@both_steps
@pytest.mark.parametrize("name", ["adamw", "sgd", "rmsprop"])
def test_param_groups(prepare, name):
    model, reference = (mlp(nn.LayerNorm(8)).double() for _ in range(2))
    keys = [key for key, _ in reference.named_parameters()]
    norm = next(k for k, m in reference.named_modules() if isinstance(m, nn.LayerNorm))
    groups = [
        {
            "params": [parameter],
            "lr": 0.05 if key.startswith("0.") else 0.01,
            "weight_decay": 0 if "bias" in key or key.startswith(norm) else 0.3,
        }
        for key, parameter in zip(keys, reference.parameters(), strict=True)
    ]
    optimizer = getattr(optim, OPTIMIZERS[name].torch_class)(groups)
    scheduler = lr_scheduler.CosineAnnealingLR(optimizer, EPOCHS)
    textbook(reference, optimizer, lambda loss: scheduler.step())
    named = {
        "0": {"lr": 0.05},
        "0.bias": {"weight_decay": 0.9},
        "bias": {"weight_decay": 0},
        "norms": {"weight_decay": 0},
    }
    ours(
        prepare(model),
        optimizer={name: {"lr": 0.01, "weight_decay": 0.3}},
        scheduler="cosine_annealing",
        param_groups=named,
    )
    assert_same(model, reference, 1e-12)


@pytest.mark.parametrize(
    ("recipe", "said"),
    [
        ({"param_groups": {"wieght": {"lr": 1}}}, "did you mean weight"),
        ({"param_groups": {"bias": {"eps": 1}}}, "eps"),
        ({"param_groups": {"bias": {"lr": 1}}, "optimizer": "lbfgs"}, "alike"),
        (
            {"param_groups": {"bias": {"weight_decay": 0}}, "optimizer": "rprop"},
            "no weight_decay",
        ),
        (
            {"param_groups": {"bias": {"lr": 1}}, "scheduler": {"one_cycle": 1}},
            "itself",
        ),
    ],
)
def test_param_groups_that_would_do_nothing_are_refused(recipe, said):
    with pytest.raises(Refusal, match=said):
        ours(mlp().double(), **recipe)


@both_steps
def test_warm_up_scales_the_schedulers_rate(prepare):
    model, reference = prepare(mlp().double()), mlp().double()
    optimizer = optim.SGD(reference.parameters(), 0.5)
    scheduler = lr_scheduler.LambdaLR(
        optimizer, lambda n: min((n + 1) / 3.5, 1) * 0.9**n
    )
    textbook(reference, optimizer, lambda loss: scheduler.step())
    ours(
        model, optimizer={"sgd": 0.5}, scheduler={"exponential": 0.9}, warmup_epochs=3.5
    )
    assert_same(model, reference, 1e-12)


@both_steps
@pytest.mark.parametrize("validation", [None, (X[:20], Y[:20])])
def test_the_model_ends_as_its_moving_average(prepare, validation):
    model, reference = (mlp(nn.BatchNorm1d(8)).double() for _ in range(2))
    average = optim.swa_utils.get_ema_multi_avg_fn(0.7)
    averaged = optim.swa_utils.AveragedModel(
        reference, multi_avg_fn=average, use_buffers=True
    )
    optimizer = optim.SGD(reference.parameters(), 0.5)
    textbook(reference, optimizer, lambda loss: averaged.update_parameters(reference))
    history = ours(
        prepare(model), optimizer={"sgd": 0.5}, ema_decay=0.7, validation=validation
    )
    expected = averaged.module.eval()(X)
    torch.testing.assert_close(model(X), expected)
    if validation:
        loss = nn.CrossEntropyLoss()(expected[:20], Y[:20])
        assert history.validation_loss[-1] == pytest.approx(loss.item())


@both_steps
def test_balanced_weights_are_scikit_learns(prepare):
    from sklearn.utils.class_weight import compute_class_weight

    weights = compute_class_weight("balanced", classes=Y.unique().numpy(), y=Y.numpy())
    assert len(set(weights)) > 1
    model, reference = prepare(mlp().double()), mlp().double()
    ours(model, loss={"cross_entropy": {"weight": "balanced"}})
    ours(reference, loss={"cross_entropy": {"weight": weights.tolist()}})
    assert_same(model, reference, 1e-12)


def test_a_balanced_yes_weighs_as_much_as_the_noes():
    y = (torch.arange(len(X))[:, None] < torch.tensor([10, 0])).double()
    loss = {"bce_with_logits": {"pos_weight": "balanced"}}
    history = fit(mlp(outputs=2).double(), X, y, loss=loss, epochs=1, device="cpu")
    assert history.objective.options["pos_weight"].tolist() == [(len(X) - 10) / 10, 1]


@pytest.mark.parametrize("channels", [1, 2])
def test_a_mask_is_balanced_by_channel_and_not_by_column(channels):
    x, y = torch.randn(4, 1, 3, 5), torch.zeros(4, channels, 3, 5)
    y[:, 0, 0, :3] = 1
    model = nn.Conv2d(1, channels, 1)
    loss = {"bce_with_logits": {"pos_weight": "balanced"}}
    history = fit(model, x, y, loss=loss, epochs=1, validation=(x, y), device="cpu")
    weights = history.objective.options["pos_weight"]
    assert weights.tolist() == [[[4]], [[1]]][:channels]


def test_the_moving_average_keeps_a_mask_and_averages_complex_weights():
    class Masked(nn.Module):
        def __init__(self):
            super().__init__()
            self.gain = nn.Parameter(torch.ones(3, dtype=torch.cfloat))
            self.register_buffer("mask", torch.tensor([0, 0, -torch.inf]))

        def forward(self, x):
            return ((x * self.gain).real + self.mask).softmax(1)

    x, y = torch.ones(4, 3), torch.eye(3)[[0] * 4]
    recipe = {"loss": "mse", "optimizer": {"sgd": 1.0}, "device": "cpu"}
    first, second, averaged = Masked(), Masked(), Masked()
    fit(first, x, y, epochs=1, **recipe)
    fit(second, x, y, epochs=2, **recipe)
    fit(averaged, x, y, epochs=2, ema_decay=0.5, **recipe)
    assert averaged.mask.tolist() == [0, 0, -torch.inf]
    torch.testing.assert_close(averaged.gain, (first.gain + second.gain) / 2)
