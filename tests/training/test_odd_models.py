"""Models, losses and targets that would train without complaint, and wrongly."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

import fcgen
from tests.training.models import assert_same, classes, mlp

X = torch.randn(40, 4, generator=torch.Generator().manual_seed(0))
Y = X[:, :3].argmax(1)
HOT = functional.one_hot(Y)


def chain(*ending):
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(4, 3), *ending)


def first_loss(model, targets=Y, inputs=X, **recipe):
    return fcgen.fit(model, inputs, targets, epochs=1, batch_size="all", **recipe).loss[
        0
    ]


@pytest.mark.parametrize("targets", [HOT, HOT.float()])
@pytest.mark.parametrize("ending", [(), (nn.LogSoftmax(1),)])
def test_one_hot_targets_are_classes(targets, ending):
    expected = functional.cross_entropy(chain()(X), Y).item()
    assert first_loss(chain(*ending), targets) == pytest.approx(expected)


class Ends(nn.Linear):
    def __init__(self, ending):
        super().__init__(4, 3)
        self.ending = ending

    def forward(self, x):
        return self.ending(super().forward(x))


@pytest.mark.parametrize(
    ("ending", "targets", "loss"),
    [
        (lambda y: y.softmax(1)[:, 1], HOT[:, 0].float(), "bce"),
        (lambda y: y.sigmoid().mean(1).clamp(0.1, 0.9), HOT[:, 0].float(), "bce"),
        (lambda y: torch.cat([y[:, :1].sigmoid(), y[:, 1:].sigmoid()], 1), Y, "bce"),
        (lambda y: torch.cat([y[:, :1].sigmoid(), y[:, 1:]], 1), Y, "cross_entropy"),
        (functional.hardsigmoid, Y, "bce"),
        (lambda y: y.softmax(1).log(), Y, "nll"),
        (lambda y: y.log_softmax(1).exp(), Y, "nll"),
        (lambda y: y[:, 0], torch.zeros(40), "mse"),
        (lambda y: y[:, 0], X[:, 0].sigmoid(), "mse"),
        (lambda y: y.log_softmax(1), X[:, :3].softmax(1), "cross_entropy"),
    ],
)
def test_the_loss_follows_the_operation_that_made_the_values(ending, targets, loss):
    assert fcgen.fit(Ends(ending), X, targets, epochs=1).objective.name == loss


class SoftInEval(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = chain()
        self.register_buffer("steps", torch.zeros(()))

    def forward(self, x):
        self.steps += self.training
        return self.body(x) if self.training else self.body(x).softmax(1)


def test_the_loss_suits_what_the_model_gives_in_training():
    expected = functional.cross_entropy(chain()(X), Y).item()
    assert first_loss(model := SoftInEval()) == pytest.approx(expected)
    assert model.steps == 1
    with pytest.raises(fcgen.Refusal, match="ends differently in eval mode"):
        first_loss(SoftInEval(), validation=(X, Y))


@pytest.mark.parametrize(
    ("last", "loss", "words"),
    [
        (nn.Softmax(1), "cross_entropy", "ends in a softmax"),
        (nn.Softmax(1), nn.CrossEntropyLoss(), "ends in a softmax"),
        (nn.Sigmoid(), "bce_with_logits", "ends in a sigmoid"),
        (nn.Softmax(1), "nll", "log-probabilities"),
    ],
)
def test_a_loss_that_cannot_suit_the_model_is_named(last, loss, words):
    with pytest.warns(UserWarning, match=words):
        first_loss(chain(last), loss=loss)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"targets": X[:, :3], "loss": "cross_entropy"}, "add up to 1"),
        ({"loss": nn.CrossEntropyLoss}, "is a class"),
        ({"loss": nn.Bilinear(3, 3, 1)}, "weight, that fit would not train"),
        ({"inputs": np.ma.masked_greater(X.numpy(), 1)}, "masked"),
    ],
)
def test_what_cannot_train_as_meant_is_refused(given, cause):
    with pytest.raises(fcgen.Refusal, match=cause):
        first_loss(chain(), **given)


def test_an_output_that_no_parameter_can_change_is_refused():
    with pytest.raises(fcgen.Refusal, match="depends on no parameter"):
        first_loss(Ends(torch.Tensor.detach))


def test_tokens_may_be_bytes_and_must_have_a_place():
    def model():
        torch.manual_seed(0)
        return nn.Sequential(nn.Embedding(3, 3))

    assert first_loss(model(), inputs=Y.byte()) == first_loss(model(), inputs=Y)
    with pytest.raises(fcgen.Refusal, match="token that the model has no place for"):
        first_loss(model(), inputs=torch.arange(40))
    with pytest.raises(fcgen.Refusal, match="takes 0 to 2, and got -1"):
        first_loss(
            refused := model(), validation=(torch.tensor([0, 0, -1]), Y[:3]), inputs=Y
        )
    assert torch.equal(refused[0].weight, model()[0].weight)


class Adapted(nn.Linear):
    """Like a LoRA layer, it adds its change to a frozen weight for eval mode."""

    def __init__(self):
        super().__init__(8, 8)
        self.requires_grad_(False)
        self.change, self.merged = nn.Parameter(torch.zeros(8, 8)), False

    def train(self, mode=True):
        if self.merged == mode:
            self.weight.data += -self.change.data if mode else self.change.data
            self.merged = not mode
        return super().train(mode)

    def forward(self, x):
        y = super().forward(x)
        return y if self.merged else y + x @ self.change.T


class HoldingNorms(nn.Sequential):
    def train(self, mode=True):
        super().train(mode)
        self[0].eval()
        return self


def test_a_models_own_train_method_switches_its_mode():
    model = mlp(Adapted(), HoldingNorms(nn.BatchNorm1d(8)))
    fcgen.fit(model, *classes(), epochs=2, validation=classes())
    assert model[1].change.any() and model[1].merged
    assert model[2][0].num_batches_tracked == 0


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_the_callers_autocast_changes_nothing(precision):
    inside, outside = mlp(), mlp()
    with torch.autocast("cpu"):
        fcgen.fit(inside, *classes(), epochs=2, precision=precision, device="cpu")
    fcgen.fit(outside, *classes(), epochs=2, precision=precision, device="cpu")
    assert_same(inside, outside)
