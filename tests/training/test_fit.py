import pickle

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

from fcgen import Refusal, SpecError, load
from fcgen.compiler.read.recipe import parse_recipe
from fcgen.errors import UsageError
from fcgen.training import Examples, fit, predict, train
from tests.training.models import assert_same, by_autograd, classes, mlp

X, Y = classes()
STILL = {"optimizer": {"sgd": 0}, "epochs": 1}
XOR = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]


def batches_seen(model, x, y, **recipe):
    seen = []
    model.register_forward_pre_hook(
        lambda m, a: seen.append(a[0]) if m.training else None
    )
    fit(model, x, y, device="cpu", **recipe)
    return seen


@pytest.mark.parametrize(
    ("rows", "batch_size", "middle", "sizes"),
    [
        (33, 32, nn.BatchNorm1d(8), [33]),
        (65, 32, nn.BatchNorm1d(8), [32, 33]),
        (34, 32, nn.BatchNorm1d(8), [32, 2]),
        (33, 32, nn.ReLU(), [32, 1]),
        (150, 1024, nn.ReLU(), [150]),
        (150, "all", nn.ReLU(), [150]),
    ],
)
def test_batches_cover_every_row_once(rows, batch_size, middle, sizes):
    x, y = classes(rows)
    seen = batches_seen(mlp(middle), x, y, epochs=1, batch_size=batch_size)
    assert [len(batch) for batch in seen] == sizes
    assert sorted(torch.cat(seen).tolist()) == sorted(x.tolist())


def test_each_epoch_has_its_own_order():
    first, _, second, _ = batches_seen(mlp(), X, Y, epochs=2, batch_size=20)
    assert not torch.equal(first, second) and not torch.equal(first, X[:20])


def test_an_epochs_loss_is_the_mean_over_rows():
    model = mlp()
    expected = functional.cross_entropy(model(X), Y).item()
    history = fit(model, X, Y, batch_size=32, validation=(X, Y), **STILL)
    assert history.loss + history.validation_loss == pytest.approx([expected] * 2)


@pytest.mark.parametrize("loss", ["mse", None, nn.MSELoss(), functional.l1_loss])
def test_a_column_of_outputs_meets_a_row_of_targets_one_to_one(loss):
    model = nn.Linear(1, 1, bias=False)
    nn.init.ones_(model.weight)
    assert fit(model, [[1], [2], [3]], [1, 2, 3], loss=loss, **STILL).loss == [0]


class Squeezes(nn.Linear):
    def forward(self, x):
        return super().forward(x).squeeze()


@pytest.mark.parametrize(("outputs", "y"), [(1, Y == 0), (3, Y)])
def test_a_model_that_squeezes_a_lone_row_trains(outputs, y):
    model = Squeezes(5, outputs)
    whole = fit(model, X, y, batch_size="all", **STILL).loss
    assert fit(model, X, y, batch_size=39, **STILL).loss == pytest.approx(whole)


@pytest.mark.parametrize(
    ("outputs", "last", "y", "name", "expects"),
    [
        (3, nn.Identity(), Y, "cross_entropy", "logits"),
        (3, nn.Identity(), Y[:, None].float(), "cross_entropy", "logits"),
        (3, nn.LogSoftmax(1), Y, "nll", "log_probabilities"),
        (3, nn.Softmax(1), Y, "nll", "probabilities"),
        (3, nn.Sigmoid(), Y, "bce", "probabilities"),
        (2, nn.Identity(), Y == 0, "cross_entropy", "logits"),
        (1, nn.Identity(), Y == 0, "bce_with_logits", "logits"),
        (1, nn.Identity(), (Y == 0).float(), "bce_with_logits", "logits"),
        (3, nn.Softmax(1), functional.one_hot(Y), "nll", "probabilities"),
        (1, nn.Sigmoid(), (Y == 0).float(), "bce", "probabilities"),
        (1, nn.Identity(), X[:, 0], "mse", "values"),
    ],
)
def test_the_loss_follows_from_the_targets_and_the_last_layer(
    outputs, last, y, name, expects
):
    model = nn.Sequential(mlp(outputs=outputs), last)
    history = fit(model, X, y, optimizer={"adam": 0.05}, epochs=30, batch_size="all")
    assert (history.objective.name, history.objective.expects) == (name, expects)
    assert history.objective.mean(predict(model, X), y) < history.loss[0] / 3


def test_softmax_is_not_applied_twice():
    expected = functional.cross_entropy(mlp()(X), Y).item()
    history = fit(nn.Sequential(mlp(), nn.Softmax(1)), X, Y, **STILL)
    assert history.loss == pytest.approx([expected])


def test_classes_lie_last_in_a_sequence_and_second_in_an_image():
    torch.manual_seed(0)
    tokens = torch.randint(4, (6, 4))  # As many steps as classes.
    model = nn.Sequential(nn.Embedding(4, 3), nn.Linear(3, 4))
    expected = functional.cross_entropy(model(tokens).flatten(0, 1), tokens.flatten())
    assert fit(model, tokens, tokens, **STILL).loss == pytest.approx([expected.item()])

    images, masks = torch.randn(6, 1, 4, 4), torch.randint(4, (6, 4, 4))
    model = nn.Conv2d(1, 4, 1)
    expected = functional.cross_entropy(model(images), masks)
    assert fit(model, images, masks, **STILL).loss == pytest.approx([expected.item()])


def test_several_inputs_and_outputs_with_a_loss_of_ones_own():
    class Two(nn.Bilinear):
        def forward(self, a, b):
            return super().forward(a, b), a

    def loss(outputs, targets):
        return (outputs[0][:, 0] - targets).square().mean()

    a, b = X[:, :2], X[:, 2:].numpy()
    target = X[:, 0] * X[:, 2]
    history = fit(Two(2, 3, 1), (a, b), target, loss=loss, optimizer={"sgd": 0.1})
    assert history.loss[-1] < 1e-4
    with pytest.raises(Refusal, match="returns a tuple"):
        fit(Two(2, 3, 1), (a, b), target, loss="mse")


def test_arrays_as_they_come_give_the_same_weights():
    x = X.double().numpy()[::-1].copy()[::-1]
    x.flags.writeable = False
    model, reference = mlp(), mlp()
    fit(model, x, Y.numpy().astype(np.uint16), epochs=np.int64(2), seed=np.int64(3))
    fit(reference, X, Y, epochs=2, seed=3)
    assert_same(model, reference)


def test_lazy_sparse_and_in_place_layers():
    x = X.clone()
    model = nn.Sequential(nn.ReLU(inplace=True), nn.LazyLinear(3))
    fit(model, x, Y, epochs=2, batch_size="all", validation=(x, Y))
    predict(model, x)
    assert torch.equal(x, X)
    recipe = {"optimizer": {"adam": 0.1}, "clip_grad_norm": 1}
    assert fit(nn.Embedding(3, 3, sparse=True), Y, Y, **recipe).loss[-1] < 0.01


@pytest.mark.parametrize("prepare", [lambda model: model, by_autograd])
def test_frozen_layers_stay_as_they_are(prepare):
    model = prepare(mlp())
    model[0].requires_grad_(False)
    fit(model, X, Y, optimizer={"adamw": {"weight_decay": 0.5}}, epochs=2)
    assert_same(model[0], mlp()[0])
    assert not torch.equal(model[2].weight, mlp()[2].weight)


def test_the_seed_fixes_the_result_and_leaves_the_callers_random_state():
    def weights(seed, outside):
        model = mlp(nn.Dropout(0.5))
        state = torch.manual_seed(outside).get_state()
        fit(model, X, Y, epochs=2, seed=seed)
        assert torch.equal(torch.get_rng_state(), state)
        return model[0].weight

    assert torch.equal(weights(1, outside=1), weights(1, outside=2))
    assert not torch.equal(weights(1, outside=1), weights(2, outside=1))


def test_it_trains_in_train_mode_and_ends_in_eval_mode():
    model = mlp(nn.BatchNorm1d(8), nn.Dropout(0.5)).eval()
    with torch.no_grad():
        fit(by_autograd(model), X, Y, epochs=3, validation=(X, Y))
    assert model[1].num_batches_tracked == 6
    assert torch.equal(model(X), model(X))
    torch.testing.assert_close(predict(model.train(), X, batch_size=7), model.eval()(X))


def test_patience_keeps_the_best_weights():
    model, held_out = mlp(), (X, Y.roll(1))
    recipe = {"optimizer": {"adam": 0.05}, "stop": {"patience": 3}}
    history = fit(model, X, Y, validation=held_out, **recipe)
    best = min(history.validation_loss)
    assert history.stopped == "patience"
    assert history.validation_loss[-4] == best
    assert history.objective.mean(model(X), held_out[1]) == pytest.approx(best)


def xor_network(*weights):
    model = nn.Sequential(nn.Linear(2, 2), nn.Sigmoid(), nn.Linear(2, 1), nn.Sigmoid())
    nn.utils.vector_to_parameters(torch.tensor(weights).float(), model.parameters())
    return model


XOR_RECIPE = {"loss": "mse", "epochs": 2_000, "stop": {"loss_below": 1e-4}}


@pytest.mark.filterwarnings("error")
def test_xor_stops_at_its_goal():
    model = xor_network(1, 1, 2, 2, -2, -1, -1, 1, 0)
    history = fit(model, *XOR, optimizer={"adam": 0.05}, **XOR_RECIPE)
    assert history.stopped == "loss_below"
    assert history.loss[-1] < 1e-4 <= history.loss[-2]
    assert model(torch.tensor(XOR[0]).float()).round().flatten().tolist() == XOR[1]


def test_xor_on_a_plateau_is_called_out():
    model = xor_network(9, 4, 9, -4, -2, 2, 5, -5, 0)  # Blind to x2 where x1 is 1.
    with pytest.warns(UserWarning, match="plateau at 0.12"):
        history = fit(model, *XOR, optimizer={"sgd": 1}, **XOR_RECIPE)
    assert history.plateau == pytest.approx(0.125, abs=0.002)


def test_a_loss_that_still_falls_is_no_plateau():
    history = fit(mlp(), X, Y, stop={"loss_below": 1e-4})
    assert history.plateau is None
    assert "did not fall below" in history.outcome()


@pytest.mark.parametrize(
    ("model", "x", "y", "recipe", "words"),
    [
        (mlp(), X, Y[:-1], {}, "40 rows and the targets 39"),
        (mlp(), X[:0], Y[:0], {}, "no rows"),
        (mlp(), X, ["cat"] * 40, {}, "not an array of numbers"),
        (mlp(), X[:, :4], Y, {}, r"cannot run on inputs of shape \(40, 4\)"),
        (mlp(), X, Y + 1, {}, "classes 0 to 2, but the targets run from 1 to 3"),
        (mlp(), X, Y / 2, {"loss": "cross_entropy"}, "not whole"),
        (mlp(), X, Y, {"loss": "mse"}, r"\(40, 3\) with targets of shape \(40,\)"),
        (mlp(), X, Y, {"loss": {"nll": {"weight": [1, 2]}}}, "2 values, for 3"),
        (mlp(), X, Y, {"loss": nn.CrossEntropyLoss(reduction="none")}, "one number"),
        (mlp(outputs=1), X, Y * 0, {"loss": "cross_entropy"}, "bce_with_logits"),
        (mlp(outputs=1), X, Y, {"loss": "bce_with_logits"}, "from 0 to 1"),
        (mlp(outputs=1), X, Y == 0, {"loss": "bce"}, "final sigmoid"),
        (mlp(nn.BatchNorm1d(8)), X, Y, {"batch_size": 1}, "batch norm needs 2"),
        (mlp().requires_grad_(False), X, Y, {}, "nothing to train"),
    ],
)
def test_refusals(model, x, y, recipe, words):
    with pytest.raises(Refusal, match=words):
        fit(model, x, y, device="cpu", **recipe)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"epoch": 3}, "epochs"),
        ({"epochs": 0}, "epochs"),
        ({"lr": 0.1}, "optimizer"),
        ({"optimizer": "adan"}, "adam"),
        ({"optimizer": {"sgd": {"nesterov": True}}}, "momentum"),
        ({"validation": X}, "pair"),
        ({"device": "gpu"}, "the devices here are cpu"),
        ({"device": "cuda:99"}, "not available"),
    ],
)
def test_wrong_calls(arguments, words):
    with pytest.raises(UsageError, match=words):
        fit(mlp(), X, Y, **arguments)


def test_keywords_override_the_specs_recipe(tmp_path):
    spec = tmp_path / "net.yaml"
    spec.write_text(
        "name: Net\ninput: 5\nlayers: [linear: 3]\n"
        "train: {optimizer: {sgd: 0.5}, epochs: 9, batch_size: all}\n"
    )
    model, reference = mlp(), mlp()
    fit(model, X, Y, spec=spec, epochs=2)
    fit(reference, X, Y, optimizer={"sgd": 0.5}, epochs=2, batch_size="all")
    assert_same(model, reference)
    spec.write_text("name: Net\n")
    with pytest.raises(SpecError):
        fit(model, X, Y, spec=spec)


@pytest.mark.parametrize("style", ["subclass", "sequential"])
def test_a_loaded_model_brings_the_recipe_of_its_spec(tmp_path, style):
    def loaded(train):
        (spec := tmp_path / "net.yaml").write_text(
            f"name: Net\ninput: 5\nlayers: [linear: 3]\ntrain: {train}\n"
        )
        return load(spec, style=style)()

    first, second = loaded("{epochs: 3, loss: mse}"), loaded("{epochs: 2}")
    history = fit(pickle.loads(pickle.dumps(first)), X, X[:, :3])
    assert (history.epochs, history.objective.name) == (3, "mse")
    assert fit(second, X, Y).epochs == 2
    assert fit(second, X, Y, epochs=1).epochs == 1
    history = fit(first, X, Y, spec=tmp_path / "net.yaml")
    assert (history.epochs, history.objective.name) == (2, "cross_entropy")


@pytest.mark.parametrize(("width", "threads"), [(8, 1), (2_000, 3)])
def test_the_thread_count_suits_the_work_and_is_restored(width, threads):
    model = nn.Sequential(nn.Linear(5, width), nn.Linear(width, width))
    seen, before = [], torch.get_num_threads()

    def interrupt(_):
        seen.append(torch.get_num_threads())
        raise KeyboardInterrupt

    torch.set_num_threads(3)
    try:
        with pytest.raises(KeyboardInterrupt):
            train(model, Examples.of(X, Y), parse_recipe({}), on_epoch=interrupt)
        assert (seen, torch.get_num_threads()) == ([threads], 3)
    finally:
        torch.set_num_threads(before)
