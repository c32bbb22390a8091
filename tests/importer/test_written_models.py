"""Models as people write them, and the specs that they become."""

import math
from collections import OrderedDict
from itertools import pairwise

import pytest
import torch
import torch.nn.functional as F
import yaml
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence

from tests.importer.harness import assert_same, imported, model, spec_of


def test_functions_become_layers_and_defaults_are_left_out():
    def forward(self, x):
        x = F.max_pool2d(self.conv1(x).relu_(), 2, stride=2)
        x = F.dropout(x.view(len(x), -1), 0.2, self.training)
        return F.log_softmax(self.head(x), dim=1)

    make = model(
        forward, conv1=lambda: nn.Conv2d(1, 4, (3, 3)), head=lambda: nn.Linear(36, 2)
    )
    assert spec_of(make, "1,8,8")["layers"] == [
        {"conv2d": {"out_channels": 4, "kernel_size": 3}},
        "relu",
        {"max_pool2d": 2},
        "flatten",
        {"dropout": 0.2},
        {"name": "head", "linear": 2},
        "log_softmax",
    ]


class Stage(nn.Module):
    """Two paths.

    More than the first paragraph is left behind.
    """

    def __init__(self, given, planes, stride):
        super().__init__()
        self.conv = nn.Conv2d(given, planes, 3, stride, 1)
        self.short = nn.Conv2d(given, planes, 1, stride) if stride > 1 else None

    def forward(self, x):
        out = self.conv(x)
        out += x if self.short is None else self.short(x)
        return out


def test_the_uses_of_a_class_share_a_block():
    def make():
        return nn.Sequential(
            Stage(3, 3, 1), Stage(3, 5, 2), *(Stage(5, 5, 1) for _ in range(3))
        )

    spec = spec_of(make, "3,h=8,w=8")
    assert (spec["style"], spec["container"]) == ("sequential", None)
    assert list(spec["blocks"]) == ["Stage"]
    block = spec["blocks"]["Stage"]
    assert block["doc"] == "Two paths."
    assert block["params"] == {"planes": 5, "stride": 1}
    assert block["layers"][1]["when"] in ("given != planes", "stride != 1")
    assert spec["layers"][-1] == {"repeat": {"times": 3, "layers": ["Stage"]}}


def test_linears_with_relus_become_an_mlp():
    def make():
        return nn.Sequential(
            nn.Linear(3, 9), nn.ReLU(), nn.Linear(9, 7), nn.ReLU(), nn.Linear(7, 1)
        )

    assert spec_of(make, "3")["layers"] == [{"mlp": [9, 7]}, {"linear": 1}]


class Gate(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.mix = nn.Linear(width, width)

    def forward(self, x, other):
        return self.mix(x) * other


def test_a_module_list_that_reads_an_outer_result_becomes_a_repeat():
    def forward(self, x, gate):
        for layer in self.stack:
            x = layer(x, gate)
        return x

    make = model(forward, stack=lambda: nn.ModuleList(Gate(4) for _ in range(3)))
    ((_, repeat),) = [each.values() for each in spec_of(make, "4", "4")["layers"]]
    assert repeat == {"times": 3, "layers": [{"from": ["input", "gate"], "Gate": {}}]}


def test_one_tensor_passed_twice_is_still_two_inputs():
    def forward(self, start):
        x = start
        for layer in self.stack:
            x = layer(x, start)
        return x

    make = model(forward, stack=lambda: nn.ModuleList(Gate(4) for _ in range(3)))
    assert list(spec_of(make, "4")["blocks"]["Gate"]["inputs"]) == ["x", "other"]


def test_a_module_dict_keeps_its_level_in_the_keys():
    def forward(self, x):
        x = self.body.first(x)
        return self.head(self.body.second(x.tanh()) + x)

    def body():
        return nn.ModuleDict({"first": nn.Linear(3, 4), "second": nn.Linear(4, 4)})

    spec = spec_of(model(forward, body=body, head=lambda: nn.Linear(4, 1)), "3")
    assert names_in(spec) == ["body.first", "body.second", "head"]


def names_in(spec):
    return [each["name"] for each in spec["layers"] if "name" in each]


def linears(*sizes):
    return lambda: nn.ModuleList(nn.Linear(*pair) for pair in pairwise(sizes))


def test_steps_between_the_parts_of_two_lists():
    def forward(self, x):
        for layer, norm in zip(self.layers[:-1], self.norms, strict=True):
            x = F.relu(norm(layer(x)))
        return self.layers[-1](x)

    def norms():
        return nn.ModuleList([nn.BatchNorm1d(4), nn.BatchNorm1d(5)])

    spec = spec_of(model(forward, layers=linears(3, 4, 5, 1), norms=norms), "3")
    assert names_in(spec) == ["layers.0", "norms.0", "layers.1", "norms.1", "layers.2"]


def test_parts_that_run_side_by_side_or_backwards():
    def forward(self, x):
        x = torch.cat([head(x) for head in self.heads], dim=1)
        for layer in reversed(self.stack):
            x = layer(x)
        return x

    spec = spec_of(model(forward, heads=linears(3, 3, 3), stack=linears(6, 6, 6)), "3")
    assert names_in(spec) == ["heads", "stack.1", "stack.0"]


def test_a_tie_into_a_dict_that_also_holds_a_list():
    def forward(self, x):
        skip = x = self.trunk.first(x)
        for stage in self.trunk.stages:
            x = stage(x, skip)
        return self.head(x.tanh())

    def trunk():
        stages = nn.ModuleList(Gate(4) for _ in range(3))
        return nn.ModuleDict({"first": nn.Linear(4, 4), "stages": stages})

    def make():
        net = model(forward, trunk=trunk, head=lambda: nn.Linear(4, 4))()
        net.head.weight = net.trunk.first.weight
        return net

    spec = spec_of(make, "4")
    assert names_in(spec) == ["trunk.first", "trunk.stages", "head"]
    assert spec["layers"][-1]["tie"] == "trunk_first"


def test_chains_keep_names_and_the_numbers_of_a_slice():
    def make():
        whole = nn.Sequential(nn.Linear(3, 3), nn.Tanh(), nn.Linear(3, 2))
        return nn.Sequential(OrderedDict(a=nn.Linear(3, 3), rest=whole[1:]))

    spec_of(make, "3")


def test_a_layer_called_twice_and_a_tie():
    def make():
        net = model(
            lambda self, x: self.b(self.a(self.a(x).relu())),
            a=lambda: nn.Linear(3, 3),
            b=lambda: nn.Linear(3, 3),
        )()
        net.b.weight = net.a.weight
        return net

    layers = spec_of(make, "3")["layers"]
    assert (layers[2], layers[3]["tie"]) == ({"use": "a"}, "a")


def test_what_only_training_does():
    def forward(self, x):
        mu = self.mu(x)
        if self.training:
            return mu + torch.randn_like(mu)
        return mu * 2

    layers = spec_of(model(forward, mu=lambda: nn.Linear(3, 2)), "3")["layers"]
    assert layers[1] == {"expr": "prev + randn_like(prev) if training else prev * 2"}


def test_dropout_that_hands_its_input_back_in_eval_mode():
    make = model(lambda self, x: x - self.drop(x) * 3, drop=nn.Dropout)
    assert spec_of(make, "6")["layers"][1] == {"expr": "input - drop * 3"}


FORMULAS = [
    lambda x: 2 - x / x.size(-1) ** 0.5,
    lambda x: 2 ** x.clamp_min(0).neg(),
    lambda x: x.max(dim=1)[0] + torch.min(x, x * 2).mean(1),
    lambda x: torch.cat(x.chunk(2, dim=-1)[::-1], -1),
    lambda x: x.where(x > 0, -x) + torch.where(x < 1, x, 0.0),
    lambda x: x.masked_fill(~(x > -3), -math.inf).softmax(-1).sum(1),
    lambda x: x[:, ::2, None, ...].unsqueeze(-1).squeeze(),
    lambda x: x[torch.arange(len(x)), x[:, :, 0].argmax(1)],
    lambda x: F.max_pool1d(x.transpose(1, 2), x.size(1)).squeeze(2),
    lambda x: torch.cat(tensors=[x, x], axis=-1).permute(dims=(0, 2, 1)),
    lambda x: torch.bmm(x, x.transpose(1, 2)).tril(),
    lambda x: x + torch.arange(x.shape[1], dtype=x.dtype, device=x.device)[:, None],
    lambda x: F.pad(x, (1, 2), mode="reflect") * (x > 0).to(x.dtype).sum(-1, True),
    lambda x: torch.cat([x.new_zeros(x.size(0), 1, 4), x], dim=1),
    lambda x: F.interpolate(x, size=x.shape[-1] * 2, mode="linear"),
    lambda x: (
        F.normalize(x, dim=-1) + x.norm(dim=-1, keepdim=True) + x.var(1, True, True)
    ),
    lambda x: F.layer_norm(x, (4,)) + F.gelu(x, approximate="tanh") * torch.tensor(0.5),
    lambda x: x.reshape(-1, 4).tanh().view_as(x),
    lambda x: x.flatten(1).view(x.size(0), *x.shape[1:]) / x.numel() * len(x),
]


@pytest.mark.parametrize("formula", FORMULAS)
def test_formulas(formula):
    make = model(lambda self, x: formula(x))
    assert_same(make(), imported(make, "seq=6,4").text, torch.randn(4, 9, 4))


def test_checks_on_sizes_and_values_are_no_branches():
    def forward(self, x):
        assert x.shape[1] <= 99
        if not x.isfinite().all():
            raise ValueError("not finite")
        return x * 2 if x.shape[-1] == 4 else x

    assert spec_of(model(forward), "seq=6,4")["layers"] == [{"expr": "input * 2"}]


@pytest.mark.parametrize("both_ways", [False, True])
def test_a_time_first_lstm_and_its_final_state(both_ways):
    def forward(self, x):
        start = torch.zeros(2 + 2 * both_ways, x.size(0), 3)
        _, (h, _) = self.rnn(x.permute(1, 0, 2), (start, start))
        return torch.cat((h[-2], h[-1]), dim=1) if both_ways else h[-1]

    make = model(forward, rnn=lambda: nn.LSTM(4, 3, 2, bidirectional=both_ways))
    (layer,) = spec_of(make, "seq=6,4")["layers"]
    assert layer["lstm"]["returns"] == "last"


def test_packing_becomes_lengths():
    def forward(self, x, lengths):
        packed = pack_padded_sequence(x, lengths.cpu(), True, enforce_sorted=False)
        return self.rnn(packed)[1].squeeze(0)

    make = model(forward, rnn=lambda: nn.GRU(4, 3))
    text = imported(make, "seq=6,4", ":int64").text
    assert "lengths: lengths" in text
    assert_same(make(), text, torch.randn(4, 9, 4), torch.tensor([9, 1, 4, 7]))


def test_pytorchs_transformer_encoder():
    def forward(self, x):
        future = nn.Transformer.generate_square_subsequent_mask(x.size(1))
        return self.encoder(x, mask=future)

    def encoder():
        layer = nn.TransformerEncoderLayer(8, 2, 16, 0.2, "gelu", batch_first=True)
        return nn.TransformerEncoder(layer, 3, nn.LayerNorm(8))

    spec = spec_of(model(forward, encoder=encoder), "seq=6,8")
    assert "causal" in str(spec["blocks"])


class ChannelsLastNorm(nn.LayerNorm):
    def forward(self, x):
        x = F.layer_norm(
            x.transpose(1, 2), self.normalized_shape, self.weight, self.bias
        )
        return x.transpose(1, 2)


def test_a_subclass_of_a_layer_keeps_its_keys():
    make = model(lambda self, x: self.norm(x), norm=lambda: ChannelsLastNorm(3))
    assert spec_of(make, "3,7")["layers"][1] == {"name": "norm", "layer_norm": {}}


def test_initialisation_frozen_layers_and_free_tensors():
    def make():
        net = model(
            lambda self, x: self.c(self.b(self.a(x * self.scale + self.shift))),
            **dict.fromkeys("abc", lambda: nn.Linear(5, 5)),
        )()
        for layer in net.children():
            nn.init.xavier_uniform_(layer.weight, gain=2)
        net.c.bias.data.fill_(0.1)
        net.a.requires_grad_(False)
        net.scale = nn.Parameter(torch.ones(5))
        net.register_buffer("shift", torch.tensor([0.1, 0.2, 0.3, 0.4, 0.5]))
        return net

    spec = spec_of(make, "5")
    assert spec["init"] == {"linear": {"weight": {"xavier_uniform": {"gain": 2}}}}
    assert spec["tensors"] == {
        "scale": {"shape": [5], "init": "ones"},
        "shift": {"value": [0.1, 0.2, 0.3, 0.4, 0.5], "buffer": True},
    }
    assert spec["layers"][1]["frozen"]
    assert spec["layers"][3]["init"] == {"bias": 0.1}


@pytest.mark.parametrize("frozen", [True, "parameters"])
def test_a_frozen_norm_moves_as_the_original_does(frozen):
    class Tuned(nn.Module):
        def __init__(self):
            super().__init__()
            self.norm = nn.BatchNorm1d(5).requires_grad_(False)

        def train(self, mode=True):
            super().train(mode)
            self.norm.train(mode and frozen == "parameters")
            return self

        def forward(self, x):
            return self.norm(x)

    assert spec_of(Tuned, "5")["layers"][0]["frozen"] == frozen


@pytest.mark.parametrize("is_cleared", [True, False])
def test_a_filled_padding_row_is_pointed_out(is_cleared):
    def make():
        net = nn.Sequential(nn.Embedding(9, 4, padding_idx=1))
        nn.init.normal_(net[0].weight, std=0.5)
        if is_cleared:
            net[0].weight.data[1].zero_()
        return net

    _, text, notes, _ = imported(make, "3:int64")
    assert "std: 0.5" in text
    assert any("differently" in note for note in notes) != is_cleared


def truncated_as_timm_does(weight):
    low, high = (math.erf(end / 0.02 / math.sqrt(2)) for end in (-2, 2))
    weight.data.uniform_(low, high).erfinv_().mul_(0.02 * math.sqrt(2)).add_(0.0)
    weight.data.clamp_(min=-2.0, max=2.0)


@pytest.mark.parametrize(
    ("initialise", "written"),
    [
        (truncated_as_timm_does, {"trunc_normal": {"std": 0.02}}),
        (lambda w: nn.init.trunc_normal_(w, std=0.1), {"trunc_normal": {"std": 0.1}}),
        (lambda w: nn.init.orthogonal_(tensor=w, gain=2), {"orthogonal": {"gain": 2}}),
        (lambda w: nn.init.kaiming_uniform_(w), "kaiming_uniform"),
        (lambda w: nn.init.sparse_(w, 0.5), {"sparse": {"sparsity": 0.5}}),
        (lambda w: nn.init.eye_(w), "eye"),
    ],
)
def test_a_scheme_is_known_whatever_writes_it_makes(initialise, written):
    def make():
        net = nn.Sequential(nn.Linear(5, 5))
        net.apply(lambda part: part is net or initialise(part.weight))
        return net

    assert spec_of(make, "5")["layers"][0]["init"] == {"weight": written}


def test_an_upcast_is_kept():
    def forward(self, x):
        wide = x.to(torch.float32)
        return (wide * wide.pow(2).mean(-1, keepdim=True).rsqrt()).to(x.dtype)

    assert str(spec_of(model(forward), "5")["layers"]).count("float()") == 1


def test_an_initialisation_that_no_scheme_describes_is_pointed_out():
    def make():
        net = nn.Sequential(nn.Linear(9, 9))
        net[0].weight.data.mul_(0.1)
        return net

    (note,) = imported(make, "9").notes
    assert "0.weight" in note


class KthValue(nn.Module):
    def __init__(self, k, keepdim=True):
        super().__init__()
        self.k, self.keepdim = k, keepdim

    def forward(self, x):
        return x.kthvalue(self.k, keepdim=self.keepdim).values


class Creeping(nn.Module):
    """Looks like a plain scale, but only while the batch has the traced size."""

    def __init__(self):
        super().__init__()
        self.gain = nn.Parameter(torch.ones(6))

    def forward(self, x):
        return self.gain * x * math.sqrt(x.shape[0])


@pytest.mark.parametrize(
    ("part", "expected"),
    [
        (lambda: KthValue(2), {"args": {"k": 2}, "output": [1]}),
        (Creeping, {}),
    ],
)
def test_what_a_spec_cannot_say_stays_the_authors_class(part, expected):
    make = model(
        lambda self, x: self.part(self.a(x)), a=lambda: nn.Linear(3, 6), part=part
    )
    result, name = imported(make, "3"), type(part()).__name__
    written = yaml.safe_load(result.text)["layers"][1]["module"]
    assert written == {"class": f"{__name__}.{name}", **expected}
    assert f"{name} stays your own class" in result.notes[0]
    assert_same(make(), result.text, torch.randn(4, 3))


def test_a_router_is_written_with_topk_and_einsum():
    def forward(self, x):
        best, chosen = self.a(x).topk(2)
        gates = torch.zeros_like(x).scatter(1, chosen, best.softmax(-1))
        return torch.einsum("be,bi->bi", gates, x.sort(descending=True).values)

    make = model(forward, a=lambda: nn.Linear(3, 3))
    text = imported(make, "3").text
    assert ".indices" in text and "module" not in text
    assert_same(make(), text, torch.randn(4, 3))


def test_a_failing_lint_is_lifted_and_pointed_out():
    result = imported(model(lambda self, x: x - x.mean(0)), "3")
    assert yaml.safe_load(result.text)["ignore"] == ["samples-mix"]
    assert "samples-mix" in result.notes[0]


def test_names_that_clash_or_that_yaml_would_misread():
    def forward(self, x):
        return self.no(self.relu1(self.linear2(x).relu()) + self._act(self.on(x)))

    parts = dict.fromkeys(("linear2", "on", "no"), lambda: nn.Linear(3, 3))
    make = model(forward, relu1=nn.Tanh, _act=nn.ELU, doc='a: "b" #\x1b 字', **parts)
    spec_of(make, "3")


def test_lazy_layers():
    text = imported(lambda: nn.Sequential(nn.LazyLinear(2)), "3").text
    assert yaml.safe_load(text)["expect"] == {"parameters": 8}
