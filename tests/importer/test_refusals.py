"""No spec is better than one that computes something else."""

import math
import random

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from fcgen.errors import Refusal
from tests.importer.harness import imported, model


class Reverse(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        return x.view_as(x)

    @staticmethod
    def backward(context, gradient):
        return -gradient


def written_through_a_view(x):
    y = x * 2
    y[:, 0].zero_()
    return y


def assigned(x):
    y = x * 2
    y[:, 0] = 1
    return y


def looped(x):
    return sum(x[:, step] for step in range(x.shape[1]))


@pytest.mark.parametrize(
    ("forward", "reason"),
    [
        (lambda x: x.median(1).values, "a spec has no median"),
        (lambda x: x.max(1).indices, "only the first result"),
        (lambda x: x if x.sum() > -1e9 else -x, "branches on a tensor's values"),
        (lambda x: -x if x.shape[0] > 64 else x, "branches on a size"),
        (lambda x: -x if len(x) > 64 else x, "branches on a size"),
        (lambda x: -x if x.shape[1] % 8 == 7 else x, "branches on a size"),
        (lambda x: x * (1 + int(x.shape[1]) % 2), "other free sizes"),
        (lambda x: x * min(x.abs().max().item(), 1e-9), "item takes values"),
        (lambda x: -x if random.random() < 1e-9 else x, "random numbers from Python"),
        (lambda x: F.dropout(x, 0.5), "training=self.training"),
        (lambda x: Reverse.apply(x), "autograd.Function"),
        (lambda x: torch.add(x, x, alpha=2), "alpha"),
        (lambda x: x.double(), "float64"),
        (lambda x: (x, 3), "in a flat tuple"),
        (lambda x: (x, [x, x]), "in a flat tuple"),
        (written_through_a_view, "a view or a submodule"),
        (assigned, "setitem"),
        (lambda x: x.clamp(max=99 * math.sqrt(x.shape[1])), "other free sizes"),
        (looped, "other free sizes"),
    ],
)
def test_what_forward_does(forward, reason):
    with pytest.raises(Refusal, match=reason) as refusal:
        imported(model(lambda self, x: forward(x)), "seq=4,3")
    assert "test_refusals.py:" in refusal.value.message


def test_the_source_line_is_shown():
    def forward(self, x):
        x = x * 2
        x = torch.fft.fft(x).real
        return x + 1

    with pytest.raises(Refusal) as refusal:
        imported(model(forward), "4")
    first, second = refusal.value.message.split("\n")
    assert f":{forward.__code__.co_firstlineno + 2}: cannot import Net" in first
    assert second.strip() == "x = torch.fft.fft(x).real"


def linear():
    return nn.Linear(3, 3)


def test_weights_that_forward_never_uses():
    with pytest.raises(Refusal, match="spare has weights"):
        imported(model(lambda self, x: self.a(x), a=linear, spare=linear), "3")


def test_a_tie_across_blocks():
    def make():
        net = nn.Sequential(nn.Sequential(linear()), linear())
        net[1].weight = net[0][0].weight
        return net

    with pytest.raises(Refusal, match="1.weight is tied to 0.0.weight"):
        imported(make, "3")


def test_a_norm_that_is_held_in_eval_mode():
    make = model(lambda self, x: self.bn.eval()(x), bn=lambda: nn.BatchNorm1d(3))
    with pytest.raises(Refusal, match="cannot import bn: .* in training mode"):
        imported(make, "3")


def test_a_difference_behind_a_weight_of_zero():
    make = model(
        lambda self, x: x + self.gate * (x * float(x.shape[0])),
        gate=lambda: nn.Parameter(torch.zeros(3)),
    )
    with pytest.raises(Refusal, match="something else"):
        imported(make, "3")


def test_state_that_is_carried_between_calls():
    def forward(self, x):
        self.total += x.detach().mean()
        return x

    make = model(forward, total=lambda: nn.Buffer(torch.zeros(())))
    with pytest.raises(Refusal, match="changes a parameter or a buffer"):
        imported(make, "3")


def test_a_hook_on_the_model():
    def make():
        net = nn.Sequential(linear())
        net.register_forward_hook(lambda module, args, result: result.clamp(max=1e6))
        return net

    with pytest.raises(Refusal, match="hook"):
        imported(make, "3")


def test_nothing_is_left_patched_after_a_failure():
    def patched():
        return nn.init.eye_, nn.Module.__init__, nn.Linear.forward, "len" in globals()

    before = patched()
    with pytest.raises(Refusal, match="check --input"):
        imported(model(lambda self, x: self.a(x * len(x)), a=linear), "4")
    imported(model(lambda self, x: x.view(len(x), -1)), "4")
    assert patched() == before


@pytest.mark.filterwarnings("ignore")
def test_a_scripted_model():
    with pytest.raises(Refusal, match="is compiled"):
        imported(lambda: torch.jit.script(nn.Sequential(linear())), "3")
