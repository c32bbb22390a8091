"""A run whose loss stops being finite."""

import copy

import pytest
import torch
from torch import nn
from torch.nn import functional

from fcgen.training import Diverged, fit
from tests.training.models import assert_same, by_autograd, classes, mlp

X, Y = classes()
both_steps = pytest.mark.parametrize("prepare", [lambda model: model, by_autograd])
# The rate is harmless for five epochs, and ruinous from the sixth.
RUINED = {
    "optimizer": {"sgd": 0.05},
    "scheduler": {"multi_step": {"milestones": [5], "gamma": 1e30}},
    "batch_size": "all",
}
NAN_ROW = X.index_fill(0, torch.tensor(7), torch.nan)


@both_steps
@pytest.mark.parametrize(
    ("x", "recipe", "words"),
    [
        (X, {"optimizer": {"sgd": 1e6}}, "lower the learning rate"),
        (
            X * 1e3,
            {"optimizer": {"sgd": 1e38}, "epochs": 1, "batch_size": 40},
            "weights",
        ),
        (X, {"optimizer": {"sgd": 1e3}, "validation": (X, Y)}, "lower the"),
        (NAN_ROW, {}, "row 7 of the training data"),
        (X, {"validation": (NAN_ROW, Y)}, "row 7 of the validation data"),
    ],
)
def test_a_run_that_learned_nothing_is_refused_and_spoils_nothing(
    prepare, x, recipe, words
):
    model = prepare(nn.Linear(5, 1))
    before = copy.deepcopy(model)
    with pytest.raises(Diverged, match=words):
        fit(model, x, Y, loss="mse", **recipe)
    assert_same(model, before)


@both_steps
@pytest.mark.parametrize("validation", [None, (X, Y)])
@pytest.mark.parametrize("stop", [None, {"patience": 50}])
def test_the_best_weights_are_kept_and_the_history_says_so(prepare, validation, stop):
    model, reference = (prepare(mlp(nn.BatchNorm1d(8), outputs=1)) for _ in range(2))
    recipe = RUINED | {"loss": "mse", "validation": validation, "stop": stop}
    with pytest.warns(UserWarning, match="diverged.* in epoch .*weights of epoch 5"):
        history = fit(model, X, Y, **recipe)
    assert (history.stopped, history.kept_epoch) == ("diverged", 5)
    assert not model.training
    fit(reference, X, Y, epochs=5, **recipe)
    assert_same(model, reference)


def test_weights_that_the_last_update_ruins_are_not_kept():
    model, reference = nn.Linear(5, 1), nn.Linear(5, 1)
    reference.load_state_dict(model.state_dict())
    scheduler = {"multi_step": {"milestones": [5], "gamma": 1e39}}
    recipe = RUINED | {"scheduler": scheduler}
    with pytest.warns(UserWarning, match="weights stopped being finite in epoch 6"):
        fit(model, X, Y * 1e3, epochs=6, **recipe)
    fit(reference, X, Y * 1e3, epochs=5, **recipe)
    assert_same(model, reference)


class NanFromTheFourthStep(nn.Linear):
    steps = 0

    def forward(self, x):
        self.steps += torch.is_grad_enabled() and len(x) == len(X)
        return (super().forward(x) * (torch.nan if self.steps > 3 else 1)).sigmoid()


@pytest.mark.parametrize(
    "loss", ["bce", nn.BCELoss(), lambda y, t: functional.binary_cross_entropy(y, t)]
)
def test_bce_of_nan_is_a_divergence_like_any_other(loss):
    targets = (Y == 0).float()[:, None]
    model = NanFromTheFourthStep(5, 1)
    with pytest.warns(UserWarning, match="the loss became nan in epoch 4"):
        fit(model, X, targets, loss=loss, batch_size="all", device="cpu")
