"""What a spec can say is kept, and the rest is named."""

import pytest
import torch
from torch import nn

from fcgen.errors import Refusal, UsageError
from tests.importer.harness import imported, model
from tests.tools import class_of


class Busy(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc = nn.Linear(3, 3)
        self.fc.bias.register_hook(lambda gradient: gradient * 2)
        self.fc.register_full_backward_hook(lambda *gradients: None)
        self.register_buffer("steps", torch.zeros(()), persistent=False)
        self.calls, self.history, self.width = 0, [], 3

    def helper(self, x):
        return self.fc(x)

    def sample(self, count):
        return self(torch.randn(count, 3))

    def forward(self, x, mask=None):
        assert x.shape[0] < 1000
        self.calls += 1
        self.steps += 1
        self.history.append(1)
        return self.helper(x) if mask is None else x


@pytest.mark.filterwarnings("ignore")
def test_methods_arguments_hooks_counters_and_checks_are_named():
    notes = imported(Busy, "3").notes
    assert [note.rpartition(": ")[2] for note in notes[:3]] == [
        "Busy.sample",
        "mask",
        "fc, fc.bias",
    ]
    assert any(note.endswith("sets: calls, history, steps") for note in notes), notes
    assert any("assert x.shape[0] < 1000" in note for note in notes)


def test_properties_keywords_and_less_plain_counters_are_named():
    class Counting(nn.Module):
        def __init__(self):
            super().__init__()
            self.fc, self.seen, self.tests = nn.Linear(3, 3), {"rows": 0}, 0

        @property
        def penalty(self):
            return self.fc.weight.abs().sum()

        def forward(self, x, **options):
            self.seen["rows"] += 1
            self.tests += not self.training
            return self.fc(x)

    named = [note.rpartition(": ")[2] for note in imported(Counting, "3").notes]
    assert named == ["Counting.penalty", "options", "seen, tests"]


def test_a_submodules_arguments_are_named_unless_some_call_passes_a_tensor():
    class Mix(nn.Module):
        def forward(self, x, cache, other=None, mask=None, scale=1.0):
            return x * scale if other is None else x + other

    def forward(self, x):
        return self.b(self.a(x, None, scale=2.0), None, other=x)

    (note,) = imported(model(forward, a=Mix, b=Mix), "3").notes
    assert note.endswith("calls do: Mix.cache, Mix.mask, Mix.scale")


def test_overridden_and_unused_private_methods_are_named():
    class Casting(nn.Conv1d):
        def _conv_forward(self, x, weight, bias):
            return super()._conv_forward(x, weight.to(x.dtype), bias)

    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.conv, self.cache = Casting(3, 3, 1), None

        def _load_from_state_dict(self, *arguments):
            super()._load_from_state_dict(*arguments)

        def to(self, *arguments):
            return super().to(*arguments)

        def __len__(self):
            return 1

        def _step(self, x):
            return self.conv(x.to(x.dtype))

        def forward(self, x):
            self.cache = self.cache or "filled once"
            return self._step(x)

    named = [note.rpartition(": ")[2] for note in imported(Net, "3,4").notes]
    methods = "Net._load_from_state_dict, Net.to, Net.__len__, Casting._conv_forward"
    assert named == [methods, "cache"]


class Changing(nn.Module):
    def __init__(self, how):
        super().__init__()
        self.how, self.fc = how, nn.Linear(3, 3)
        self.register_buffer("steps", torch.zeros(1))

    def forward(self, x):
        match self.how:
            case "clip":
                self.fc.weight.data.clamp_(-1, 1)
            case "max_norm":
                self.fc.weight.data = self.fc.weight.data.renorm(2, 0, 5)
            case "count":
                self.steps = self.steps + 1
            case "count_in_place":
                self.steps.data += 1
        return self.fc(x)


@pytest.mark.parametrize("how", ["clip", "max_norm", "count", "count_in_place"])
def test_a_change_to_weights_that_no_output_shows_is_not_dropped(how):
    with pytest.raises(Refusal, match="changes a parameter or a buffer"):
        imported(lambda: Changing(how), "3")
    _, text, notes, _ = imported(lambda: nn.Sequential(Changing(how), nn.Tanh()), "3")
    assert "module:" in text and "changes a parameter" in notes[0]


@pytest.mark.parametrize("in_place", [False, True])
def test_a_change_through_data_that_small_inputs_hide(in_place):
    def forward(self, x):
        y = x * 2
        if in_place:
            y.data.clamp_(-500, 500)
        else:
            y.data = y.data.clamp(-500, 500)
        return y

    with pytest.raises(Refusal, match=r"through \.data"):
        imported(model(forward), "3")
    assert "detach" in imported(model(lambda self, x: x - x.data / 2), "3").text


def normed(x):
    return x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6)


@pytest.mark.parametrize(
    "forward",
    [
        lambda self, x: normed(x.float()).type_as(x) * self.weight,
        lambda self, x: self.weight * normed(x.to(torch.float32)).to(x.dtype),
    ],
)
def test_a_norm_in_float32_gives_one_for_300_in_half_precision(forward):
    make = model(forward, weight=lambda: nn.Parameter(torch.ones(4)))
    _, text, notes, _ = imported(make, "4")
    assert (text.count(".float()"), text.count("type_as("), notes) == (1, 1, [])
    result = class_of(text)().half()(torch.full((2, 4), 300.0).half())
    torch.testing.assert_close(result, torch.ones(2, 4).half())


def test_a_cast_to_the_inputs_dtype_is_no_upcast():
    make = model(lambda self, x: (x * 2).to(x.dtype).softmax(-1, dtype=x.dtype) * x)
    assert "float" not in imported(make, "4").text


def test_a_difference_that_only_half_precision_shows():
    def forward(self, x):
        return normed(x if x.dtype == torch.float32 else x.float()).to(x.dtype)

    assert any("in float16" in note for note in imported(model(forward), "4").notes)


def test_a_layer_that_is_held_twice():
    class Twice(nn.Module):
        def __init__(self):
            super().__init__()
            self.fc = nn.Linear(3, 2)
            self.net = nn.Sequential(self.fc, nn.Tanh())

        def forward(self, x):
            return self.net(x)

    _, text, (note,), _ = imported(Twice, "3")
    assert "strict=False" in note and "fc.weight" in note
    original, rebuilt, x = Twice(), class_of(text)(), torch.randn(4, 3)
    assert not rebuilt.load_state_dict(original.state_dict(), strict=False).missing_keys
    assert torch.equal(rebuilt(x), original(x))


def test_the_range_of_an_integer_input():
    make = model(
        lambda self, x: self.table(x + x.new_tensor([0, 10])),
        table=lambda: nn.Embedding(20, 3),
    )
    with pytest.raises(Refusal) as refusal:
        imported(make, "2:int64")
    assert "0..99" in refusal.value.help
    assert "[0, 10]" in imported(make, "2:int64:0..9").text
    for wrong in ("2:int64:9..0", "2:float32:0..9", "2:int64:9", "2:int64:0..9:1"):
        with pytest.raises(UsageError, match="LEAST..GREATEST"):
            imported(make, wrong)


def test_weights_that_came_from_elsewhere_are_pointed_out():
    def make():
        return nn.Sequential(nn.Embedding.from_pretrained(torch.eye(9).cumsum(0)))

    assert any("0.weight" in note for note in imported(make, "2:int64").notes)
