"""Labels that count for nothing: `ignore_index`, and classes with a weight of 0."""

import pytest
import torch
from torch import nn
from torch.nn import functional

from fcgen import Refusal, fit
from tests.training.models import assert_same, by_autograd, classes, mlp

X, Y = classes()
FEW = Y.where(torch.arange(40) % 8 == 0, -100)
WEIGHT = [0.0, 0.0, 2.0]
both_steps = pytest.mark.parametrize("prepare", [lambda model: model, by_autograd])


@both_steps
@pytest.mark.parametrize("batch_size", [1, 3, "all"])
@pytest.mark.parametrize(
    ("y", "loss", "options"),
    [
        (FEW, None, {}),
        (FEW, functional.cross_entropy, {}),
        (Y, nn.CrossEntropyLoss(ignore_index=1), {"ignore_index": 1}),
        (FEW, {"cross_entropy": {"label_smoothing": 0.1}}, {"label_smoothing": 0.1}),
        (Y, {"cross_entropy": {"weight": WEIGHT}}, {"weight": torch.tensor(WEIGHT)}),
        (
            Y,
            nn.CrossEntropyLoss(torch.tensor(WEIGHT)),
            {"weight": torch.tensor(WEIGHT)},
        ),
    ],
)
def test_an_epochs_loss_is_that_of_all_rows(prepare, batch_size, y, loss, options):
    expected = functional.cross_entropy(mlp()(X), y, **options).item()
    recipe = {"optimizer": {"sgd": 0}, "epochs": 1, "batch_size": batch_size}
    history = fit(prepare(mlp()), X, y, loss=loss, validation=(X, y), **recipe)
    assert history.loss + history.validation_loss == pytest.approx([expected] * 2)


@both_steps
def test_a_batch_of_ignored_labels_moves_no_weight(prepare):
    model, reference = prepare(mlp()), prepare(mlp())
    one_label = Y.where(torch.arange(40) == 7, -100)
    recipe = {"optimizer": {"adamw": 0.1}, "epochs": 3, "batch_size": 1}
    fit(model, X, one_label, **recipe)
    fit(reference, X[7:8], Y[7:8], **recipe)
    assert_same(model, reference)


@pytest.mark.filterwarnings("error")
def test_a_schedule_by_the_batch_passes_over_ignored_batches():
    history = fit(mlp(), X, FEW, scheduler={"one_cycle": 0.1}, epochs=5, batch_size=1)
    assert history.loss[-1] < history.loss[0]


def test_a_validation_batch_of_padding_adds_nothing():
    model = nn.Sequential(nn.Embedding(3, 3))
    tokens = Y[:, None].expand(40, 2).repeat(103, 1)  # More than one batch's 4,096.
    labels = tokens.where(torch.arange(len(tokens))[:, None] >= 4096, -100)
    history = fit(
        model, tokens[-40:], tokens[-40:], validation=(tokens, labels), epochs=1
    )
    expected = functional.cross_entropy(model(tokens).flatten(0, 1), labels.flatten())
    assert history.validation_loss == pytest.approx([expected.item()])


def test_data_in_which_no_label_counts_is_refused():
    with pytest.raises(Refusal, match="no label of the validation data counts"):
        fit(mlp(), X, Y, validation=(X, torch.full_like(Y, -100)))
