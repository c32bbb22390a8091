"""Arguments given with --set, held against the class at values of the test's own."""

import math
import random
import re
from itertools import pairwise

import pytest
import torch
import yaml
from torch import nn

from fcgen.importer.write.expressions import explain, spelt
from tests.importer.harness import assert_same, imported


def with_params(make, *inputs, **arguments):
    _, text, notes, _ = imported(make, *inputs, **arguments)
    assert not re.search(r"\d\.\d{9}", text)
    return text, yaml.safe_load(text), notes


class Attention(nn.Module):
    def __init__(self, width, heads):
        super().__init__()
        self.heads, self.scale = heads, 1 / math.sqrt(width // heads)
        self.qkv = nn.Linear(width, 3 * width)
        self.mlp = nn.Sequential(
            nn.Linear(width, 4 * width), nn.Linear(4 * width, width)
        )

    def forward(self, x):
        parts = self.qkv(x).unflatten(2, (self.heads, -1)).transpose(1, 2)
        q, k, v = parts.chunk(3, dim=-1)
        mixed = (q @ k.mT * self.scale).softmax(-1) @ v
        return x + self.mlp(mixed.transpose(1, 2).flatten(2))


class Encoder(nn.Module):
    def __init__(self, features, width, heads, depth, dropout):
        super().__init__()
        self.first = nn.Linear(features, width)
        self.dropout = nn.Dropout(dropout)
        self.blocks = nn.ModuleList(Attention(width, heads) for _ in range(depth))
        nn.init.normal_(self.first.weight, std=0.02 / math.sqrt(2 * depth))

    def forward(self, x):
        x = self.dropout(self.first(x))
        for block in self.blocks:
            x = block(x)
        return x


def test_sizes_counts_and_rates():
    given = {"features": 5, "width": 24, "heads": 2, "depth": 1, "dropout": 0.1}
    text, spec, _ = with_params(Encoder, "seq=4,5", **given)
    assert (spec["params"], spec["input"]) == (given, ["seq", "features"])
    assert "4 * width" in text
    other = {"features": 9, "width": 35, "heads": 7, "depth": 6, "dropout": 0.4}
    assert_same(Encoder(**other), text, torch.randn(4, 3, 9), **other)


def perceptron(features, hidden, bias):
    layers = []
    for sizes in pairwise([features] + hidden):
        layers += [nn.Linear(*sizes, bias=bias), nn.Tanh()]
    return nn.Sequential(*layers, nn.Linear(hidden[-1], 2))


def test_a_list_of_any_length_and_a_flag():
    text, spec, notes = with_params(perceptron, "3", features=3, hidden=(8,), bias=True)
    assert (list(spec["params"]), notes) == (["features", "hidden", "bias"], [])
    other = {"features": 6, "hidden": [5, 9, 4, 4, 7], "bias": False}
    assert_same(perceptron(**other), text, torch.randn(4, 6), **other)


class Dilated(nn.Module):
    def __init__(self, given, channels, kernel, dilation):
        super().__init__()
        self.cut = (kernel - 1) * dilation
        self.conv = nn.Conv1d(given, channels, kernel, 1, self.cut, dilation)
        self.skip = (
            nn.Conv1d(given, channels, 1) if given != channels else nn.Identity()
        )

    def forward(self, x):
        return self.conv(x)[:, :, : -self.cut] + self.skip(x)


def test_a_pass_that_depends_on_its_number_and_a_step_on_its_sizes():
    def make(channels, kernel):
        pairs = enumerate(pairwise([2, *channels]))
        return nn.Sequential(*(Dilated(*pair, kernel, 2**i) for i, pair in pairs))

    text, spec, _ = with_params(make, "2,length=9", channels=(4, 4), kernel=2)
    assert list(spec["blocks"]) == ["Dilated"]
    other = {"channels": (2, 5, 5, 3, 3), "kernel": 5}
    assert_same(make(**other), text, torch.randn(4, 2, 11), **other)


def test_a_pass_that_depends_on_its_number_and_on_two_lists():
    sizes = [(2, 3, 3), (3, 7, 5), (7, 4, 3), (4, 9, 11), (9, 6, 1)]

    class Stack(nn.Module):
        def __init__(self, depth):
            super().__init__()
            convs = (
                nn.Conv1d(*each, dilation=i + 1, padding="same")
                for i, each in enumerate(sizes[:depth])
            )
            self.convs = nn.Sequential(*convs)

        def forward(self, x):
            return self.convs(x)

    def both():
        return nn.Sequential(Stack(3), nn.Conv1d(4, 2, 1), Stack(5))

    text, spec, _ = with_params(both, "2,9")
    assert list(spec["blocks"]) == ["Stack"]
    assert_same(both(), text, torch.randn(4, 2, 9))


def test_a_projection_that_equal_sizes_do_without():
    class Net(nn.Module):
        def __init__(self, features, width):
            super().__init__()
            self.inner = nn.Linear(features, width)
            self.skip = nn.Linear(features, width) if features != width else None

        def forward(self, x):
            return self.inner(x) + (self.skip(x) if self.skip else x)

    text, _, _ = with_params(Net, "7", features=7, width=40)
    assert_same(Net(13, 13), text, torch.randn(4, 13), features=13, width=13)


@pytest.mark.filterwarnings("ignore:Initializing zero-element")
@pytest.mark.parametrize(
    ("width", "narrow"), [(8, lambda n: n // 4), (96, lambda n: max(10, n // 16))]
)
def test_each_param_holds_once_another_has_been_given_up(width, narrow):
    def make(width, odd=50, classes=2):
        sizes = [3, width, narrow(width), odd // 7 * 7 + odd % 2, classes]
        return nn.Sequential(*(nn.Linear(*pair) for pair in pairwise(sizes)))

    text, spec, _ = with_params(make, "3", width=width, odd=50, classes=2)
    assert list(spec["params"]) == (["width", "classes"] if width == 8 else ["classes"])
    other = {"width": 400} if "width" in spec["params"] else {}
    assert_same(make(other.get("width", width)), text, torch.randn(4, 3), **other)


def test_linears_on_pooled_channels_leave_an_image_channels_first():
    class Excite(nn.Module):
        def __init__(self):
            super().__init__()
            self.fc = nn.Linear(3, 3)

        def forward(self, x):
            return x * self.fc(x.mean((2, 3)))[:, :, None, None]

    _, spec, _ = with_params(lambda: nn.Sequential(Excite()), "3,5,5")
    assert spec["blocks"]["Excite"]["input"] == ["channels", "height", "width"]


def test_a_wrong_fit_cannot_hide_behind_a_weight_of_zero():
    class Gated(nn.Module):
        def __init__(self, scale):
            super().__init__()
            self.gate, self.scale = nn.Parameter(torch.zeros(3)), scale or 5.0

        def forward(self, x):
            return x + self.gate * x * self.scale

    _, spec, (note,) = with_params(Gated, "3", scale=2.0)
    assert "params" not in spec and "scale=0.0" in note


class OwnNorm(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.weight = nn.Parameter(torch.ones(width))

    def forward(self, x):
        return nn.functional.layer_norm(x, self.weight.shape, self.weight, None, 1e-6)


def test_an_input_follows_the_table_that_it_must_fit():
    class Net(nn.Module):
        def __init__(self, steps):
            super().__init__()
            self.table, self.norm = nn.Parameter(torch.randn(steps, 5)), OwnNorm(5)

        def forward(self, x):
            return self.norm(x + self.table[: x.shape[1]])

    text, spec, _ = with_params(Net, "40,5", steps=40)
    assert spec["input"] == ["steps", 5]
    assert spec["layers"][-1]["layer_norm"] == {"eps": "1e-6", "bias": False}
    assert_same(Net(9), text, torch.randn(4, 9, 5), steps=9)


class Wave(nn.Module):
    def __init__(self, given, width, rate, is_first=False, is_last=False):
        super().__init__()
        self.rate, self.is_last = rate, is_last
        self.fc = nn.Linear(given, width)
        bound = 1 / given if is_first else math.sqrt(6 / given)
        nn.init.uniform_(self.fc.weight, -bound, bound)

    def forward(self, x):
        return self.fc(x) if self.is_last else torch.sin(self.rate * self.fc(x))


def waves(width=32, depth=3):
    hidden = [Wave(width, width, 1.0) for _ in range(depth - 1)]
    last = Wave(width, 3, 1.0, is_last=True)
    return nn.Sequential(Wave(7, width, 30.0, is_first=True), *hidden, last)


@pytest.mark.parametrize("given", [{}, {"width": 32, "depth": 3}])
def test_one_block_for_a_class_and_no_long_numbers(given):
    text, spec, _ = with_params(waves, "7", **given)
    assert list(spec["blocks"]) == ["Wave"]
    other = {"width": 3, "depth": 1} if given else {}
    assert_same(waves(**other), text, torch.randn(4, 7), **other)


def test_what_does_not_bear_out_stays_a_number_and_is_named():
    def make(width, rounded, dropout, unused, activation):
        layers = [nn.Linear(3, width), nn.Linear(width, rounded // 7 * 7 + rounded % 2)]
        layers += [nn.Dropout(dropout)] if dropout else []
        return nn.Sequential(*layers, getattr(nn, activation)(), nn.LazyLinear(2))

    given = {
        "width": 8,
        "rounded": 50,
        "dropout": 0.1,
        "unused": 3,
        "activation": "ELU",
    }
    _, spec, notes = with_params(make, "3", **given)
    assert spec["params"] == {"width": 8}
    said = dict(note.split(" is no param: ") for note in notes if "no param" in note)
    assert said.keys() == given.keys() - {"width"}
    assert "dropout=0.0" in said["dropout"]


@pytest.mark.parametrize(
    "formula",
    [
        *("4 * a", "a // 2", "a + 1", "2 * a - 1", "a * b", "3 * (a * b)", "a + b"),
        *("(a - 1) * b", "a * b + c", "(a // b) ** 2 + 1", "1 / sqrt(a // b)"),
        *("sqrt(6 / a)", "-log(10000) / a", "a != b", "sum(h)", "len(h) * a", "h[1:]"),
    ],
)
def test_an_expression_is_found_again(formula):
    draw = random.Random(formula)
    points = [
        {
            "a": draw.randrange(20, 99),
            "b": draw.randrange(2, 9),
            "c": draw.randrange(50),
        }
        | {"h": tuple(draw.sample(range(99), draw.randrange(2, 5)))}
        for _ in range(30)
    ]
    points[0]["b"] = points[0]["a"]

    def values(text):
        return [eval(text, vars(math).copy(), each) for each in points]

    variables = {name: tuple(each[name] for each in points[:9]) for name in "abch"}
    found = explain(tuple(values(formula)[:9]), variables)
    assert values(found) == [pytest.approx(each) for each in values(formula)]


@pytest.mark.parametrize(
    "text",
    ["sqrt(2)", "1 / sqrt(48)", "1 / 3", "2 * pi", "-log(10000)", "sqrt(2 / pi)"],
)
def test_a_long_float_is_written_as_it_was_computed(text):
    assert spelt(eval(text, vars(math).copy())) == text
    assert spelt(0.123456789012345) == 0.123456789012345


def test_it_tells_how_far_each_param_was_tried():
    def make(width, hidden, bias, word):
        sizes = pairwise([3, *hidden])
        steps = (x for pair in sizes for x in (nn.Linear(*pair), nn.ReLU()))
        return nn.Sequential(*steps, nn.Linear(hidden[-1], width, bias=bias))

    found = imported(make, "3", width=32, hidden=(40, 50), bias=True, word="a")
    assert found.tried == ["width from 16 to 64", "len(hidden) from 1 to 4"]
