"""Calls nest as a person would nest them, and still run in the spec's order."""

import random

import pytest
import torch
from torch import nn

from tests.tools import class_of, compile_text, source_of


def spec(*layers):
    listed = ", ".join(layers)
    return f"{{name: Net, input: [4], ignore: [unused], layers: [{listed}]}}"


def forward_of(*layers):
    body = source_of(spec(*layers)).rpartition("def forward")[2].splitlines()[1:]
    return [line.strip() for line in body]


def test_a_layer_shares_its_line_with_its_norm_and_activation():
    assert forward_of("linear: 8", "batch_norm", "relu", "linear: 2") == [
        "x = self.relu1(self.bn1(self.linear1(x)))  # (batch, 8)",
        "out: Tensor = self.linear2(x)  # (batch, 2)",
        "return out",
    ]


def test_a_residual_takes_one_line():
    layers = "layer_norm", "linear: 4", "add: [input, prev]", "linear: 4", "tanh"
    assert forward_of(*layers)[0] == "x = x + self.linear1(self.norm1(x))"


def test_a_named_layer_that_is_read_once_is_called_in_place():
    skip = "{name: skip, from: input, linear: 4}"
    lines = forward_of("{name: main, linear: 4}", skip, "add: [main, skip]")
    assert lines[0] == "out: Tensor = self.main(x) + self.skip(x)"


@pytest.mark.parametrize(
    "layers",
    [
        ["{name: kept, expr: input * 2}", "relu"],
        ["{name: kept, linear: 4}", "expr: kept * kept"],
        ["{name: kept, linear: 4}", "expr: kept if training else input"],
    ],
)
def test_a_result_keeps_its_variable(layers):
    assert forward_of(*layers)[0].startswith("kept = ")


def test_a_long_choice_becomes_an_if_statement():
    noisy = "input + randn_like(input) * exp(0.5 * input) * sigmoid(input)"
    lines = forward_of(f"{{name: z, expr: {noisy} if training else input}}", "relu")
    assert [lines[0], *lines[2:4]] == ["if self.training:", "else:", "z = x"]


WAVES = "cat([sin(input * 100), input], dim=-1).flip(-1).cumsum(dim=-1)"


def test_a_part_of_a_long_formula_gets_a_line():
    layers = f"expr: '{WAVES} * cat([input, input], dim=-1)'", "linear: 2"
    first, second, *_ = forward_of(*layers)
    assert first.startswith("h = torch.cat([torch.sin(x * 100), x], dim=-1)")
    assert second.startswith("x = h * torch.cat([x, x], dim=-1)")
    model, x = class_of(spec(*layers))(), torch.randn(3, 4)
    waves = torch.cat([(x * 100).sin(), x], -1).flip(-1).cumsum(-1)
    assert torch.equal(model(x), model.linear1(waves * x.repeat(1, 2)))


def test_a_long_formula_draws_its_random_numbers_in_order():
    noisy = WAVES.replace("sin(", "randn_like(")
    model = class_of(spec(f"expr: 'rand_like(cat([input, input], -1)) * {noisy}'"))()
    x = torch.ones(3, 4)
    torch.manual_seed(0)
    first = torch.rand(3, 8)
    expected = first * torch.cat([torch.randn(3, 4), x], -1).flip(-1).cumsum(-1)
    torch.manual_seed(0)
    assert torch.equal(model(x), expected)


STEPS = {
    "dropout: 0.5": nn.functional.dropout,
    "relu: {inplace: true}": torch.relu_,
    "tanh: null": torch.tanh,
}
FORMULAS = {
    "{0} - {1}": lambda a, b: a - b,
    "{0} * 2 - {1}": lambda a, b: a * 2 - b,
    "randn_like({0}) - {1}": lambda a, b: torch.randn_like(a) - b,
}


def draw_graph(draw):
    """Layers that read any earlier result, each with what PyTorch does for it."""
    names, layers, steps = ["input"], [], []
    for number in range(draw.randint(2, 4)):
        reads = draw.sample([draw.choice(names[-3:]), names[-1]], 2)
        if draw.random() < 0.6:
            layer, step = draw.choice(list(STEPS.items()))
            reads = reads[1:]
            layers += [f"{{name: n{number}, from: {reads[0]}, {layer}}}"]
        else:
            formula, step = draw.choice(list(FORMULAS.items()))
            layers += [f"expr: '{formula.format(*reads)}'"]
            layers += [f"{{name: n{number}, identity: null}}"]
        names.append(f"n{number}")
        steps.append((step, reads))
    return layers, steps


def test_random_draws_and_in_place_layers_keep_their_order():
    nested = 0
    for seed in range(300):
        layers, steps = draw_graph(random.Random(seed))
        if compile_text(spec(*layers)).network is None:
            continue  # An in-place layer would overwrite what is still needed.
        nested += len(forward_of(*layers)) <= len(steps)
        model, x = class_of(spec(*layers))().train(), torch.randn(3, 4)
        results = {"input": x.clone()}
        torch.manual_seed(seed)
        for number, (step, reads) in enumerate(steps):
            expected = results[f"n{number}"] = step(*(results[name] for name in reads))
        torch.manual_seed(seed)
        assert torch.equal(model(x), expected), layers
    assert nested > 20


PAIR = "Pair: {input: [n], layers: [{name: out, linear: 3}, {name: aux, linear: 2}], outputs: [out, aux]}"


@pytest.mark.parametrize("end", ["expr: pair.out]", "], outputs: pair.out"])
def test_one_of_several_results_is_returned_without_a_copy(end):
    text = f"{{name: Net, input: [4], blocks: {{{PAIR}}}, layers: [{{name: pair, Pair: }}, {end}}}"
    lines = source_of(text).splitlines()[-2:]
    assert [line.strip() for line in lines] == [
        "out: Tensor = self.pair(x)[0]",
        "return out",
    ]
    model, x = class_of(text)(), torch.randn(2, 4)
    assert torch.equal(model(x), model.pair(x)[0])


@pytest.mark.parametrize(
    "formula",
    [
        "input + randn(batch, 4)",
        "input * ones(input.shape)",
        "input.reshape(input.shape)",
    ],
)
def test_fx_traces_a_formula_that_reads_sizes(formula):
    model, x = class_of(spec(f"expr: '{formula}'"))(), torch.randn(3, 4)
    results = []
    for each in (model, torch.fx.symbolic_trace(model)):
        torch.manual_seed(0)
        results.append(each(x))
    assert torch.equal(*results)


def test_fx_traces_a_slice_of_a_buffer_if_told_to():
    table = "tensors: {table: {expr: rand(9), buffer: true}}"
    text = (
        f"{{name: Net, input: [seq], {table}, layers: [expr: 'input + table[:seq]']}}"
    )
    model, x, tracer = class_of(text)(), torch.randn(3, 4), torch.fx.Tracer()
    tracer.proxy_buffer_attributes = True
    assert torch.equal(torch.fx.GraphModule(model, tracer.trace(model))(x), model(x))
