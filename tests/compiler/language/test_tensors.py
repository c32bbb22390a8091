"""Computed tensors, formulas that read a layer's parameter, and `parametrize`."""

import copy
import math
import warnings

import pytest
import torch
import torch.nn.functional as F
from safetensors.torch import save
from torch import nn
from torch.nn.utils import parametrizations

from fcgen.views.inspection import run_sample
from fcgen.views.notation import formula_text
from tests.compiler.lint.marked import codes, spec
from tests.tools import check_with_ruff_and_mypy, class_of, compile_text, source_of

TABLES = """
name: Net
params: {n: 6, d: 4, sigma: 0.5}
input: [n, d]
tensors:
  angles: {expr: "arange(n)[:, None] / 100 ** (arange(0, d, 2) / d)", buffer: true, persistent: false}
  table: {expr: "cat([sin(angles), cos(angles)], dim=1)", buffer: true}
  start: {expr: table, shape: [n, d]}
  turned: {expr: start.T}
  spread: {expr: "(arange(d) * sigma).expand(n, d)"}
  level: {expr: "full([d], sigma)"}
  future: {expr: "ones(n, n).triu(1).bool()", buffer: true, persistent: false}
  pairs: {expr: "tril_indices(n, n, -1)", buffer: true, persistent: false}
  order: {value: [2, 0, 1], dtype: int64, buffer: true}
  keep: {value: [true, false, true], dtype: bool, buffer: true}
layers:
  - expr: ((input + start + spread + level) @ turned).masked_fill(future, 0)
  - expr: "prev[:, pairs[0], pairs[1]][:, order] * keep"
"""
READS = """
name: Net
params: {w: 4, depth: 2}
input: [3, w]
blocks:
  Part:
    input: [s, n]
    tensors: {gain: {shape: [n], init: ones}}
    layers: [{name: fc, linear: n, parametrize: weight_norm}]
layers:
  - {name: conv, conv1d: {out_channels: 3, kernel_size: 1}}
  - {name: parts.0, Part: {}}
  - {name: parts.1, batch_norm: {}}
  - {name: rnn, gru: w}
  - {name: attn, multihead_attention: 1}
  - repeat:
      times: depth
      layers:
        - {name: own, linear: w}
        - expr: tanh(linear(prev, attn.out_proj.weight.T, own.bias))
  - expr: "prev * (conv.bias + parts_1.weight)[:, None] + rnn.bias_hh_l0[:w]"
  - expr: prev @ parts_0.fc.weight * parts_0.gain / conv.weight.shape[0]
"""


def keys_and_shapes(text, **arguments):
    state = compile_text(text, arguments).require().state()
    return [(entry.key, entry.shape) for entry in state]


@pytest.mark.parametrize("arguments", [{}, {"n": 3, "d": 8, "sigma": 2}])
def test_tensors_are_computed_for_any_arguments(arguments):
    assert codes(TABLES) == []
    n, d, sigma = ({"n": 6, "d": 4, "sigma": 0.5} | arguments).values()
    model, x = class_of(TABLES)(**arguments), torch.randn(2, n, d)
    angles = [[i / 100 ** (j / d) for j in range(0, d, 2)] for i in range(n)]
    table = torch.tensor([[*map(math.sin, r), *map(math.cos, r)] for r in angles])
    scores = (x + table + sigma * (torch.arange(d) + 1)) @ table.T
    expected = torch.stack([scores[:, 2, 1], 0 * x[:, 0, 0], scores[:, 2, 0]], 1)
    torch.testing.assert_close(model(x), expected)
    state = model.state_dict()
    assert keys_and_shapes(TABLES, **arguments) == [
        (k, v.shape) for k, v in state.items()
    ]
    save(state)  # It refuses tensors that share memory or have gaps.
    assert copy.deepcopy(model).double()(x.double()).dtype == torch.float64


def test_a_buffer_from_a_parameter_is_a_copy_of_its_start():
    tensors = "tensors: {a: {expr: randn(4)}, b: {expr: a, buffer: true}}"
    model = class_of(spec("[4]", "expr: input * a - b", tensors))()
    assert torch.equal(model.a, model.b) and not model.b.requires_grad
    nn.init.zeros_(model.a)
    assert model.b.all()


def test_arguments_that_would_empty_a_tensor_are_refused():
    tensors = "params: {k: 1}\ntensors: {t: {expr: 'ones(4)[k:]'}}"
    make = class_of(spec("[4]", "expr: input * t.sum()", tensors))
    with pytest.raises(ValueError, match="4 - k must be at least 1, got 0"):
        make(k=4)


@pytest.mark.parametrize(
    ("tensors", "code", "words"),
    [
        ("t: {expr: arange(4)}", "dtype-mismatch", "buffer: true"),
        ("t: {expr: ones(4), persistent: false}", "bad-value", "buffer: true"),
        ("t: {expr: randn(4), buffer: true, persistent: false}", "bad-value", "random"),
        ("a: {shape: 4, init: normal}, t: {expr: a, buffer: true, persistent: false}", "bad-value", "random"),
        ("t: {expr: ones(seq)}", "free-size", "slice it"),
        ("t: {expr: ones(batch)}", "free-size", "batch"),
        ("t: {expr: ones(4) if training else zeros(4)}", "free-size", "training"),
        ("t: {expr: input.sum()}", "unknown-name", "computed once"),
        ("t: {expr: later}, later: {shape: 4}", "unknown-name", "before it"),
        ("t: {expr: 2 * k}", "bad-expression", "computed once"),
        ("a: {expr: oens(4)}, t: {expr: 2 * a}", "unknown-name", "ones"),
        ("k: {shape: 4}, t: {expr: k}", "name-clash", "rename"),
        ("t: {expr: ones(4), shape: [3]}", "shape-mismatch", "(3,)"),
        ("t: {expr: ones(4), dtype: int64, buffer: true}", "dtype-mismatch", ".long()"),
        ("t: {expr: ones(4), init: zeros}", "bad-value", "keep one"),
        ("t: {shape: 4, dtype: int64, buffer: true}", "bad-init", "zeros(6).long()"),
        ("t: {value: [0.5], dtype: int64, buffer: true}", "wrong-type", "integer"),
        ("t: {expr: 'ones(4'}", "bad-expression", "cannot read"),
    ],
)  # fmt: skip
def test_a_mistake_in_a_tensor_is_reported_once(tensors, code, words):
    rest = f"params: {{k: 2}}\ntensors: {{{tensors}}}"
    (found,) = compile_text(spec("[seq, 4]", "expr: input + t", rest)).diagnostics
    assert (found.code, found.line) == (code, 6)
    assert words in f"{found.message} {found.help}"


def test_literal_indices_must_fit():
    tensors = "tensors: {t: {value: [[0, 4]], dtype: int64, buffer: true}}"
    assert codes(spec("[4]", "expr: 'input[:, t]'", tensors)) == ["shape-mismatch"]
    assert codes(spec("[5]", "expr: 'input[:, t]'", tensors)) == []


def test_formulas_read_the_parameters_of_layers():
    assert codes(READS) == []
    model, x = class_of(READS)(w=5, depth=3), torch.randn(2, 3, 5)
    part, norm = model.parts
    y = model.rnn(norm(part(model.conv(x))))[0]
    y = model.attn(y, y, y)[0]
    for each in model.repeat1:
        y = torch.tanh(each.own(y) @ model.attn.out_proj.weight + each.own.bias)
    y = y * (model.conv.bias + norm.weight)[:, None] + model.rnn.bias_hh_l0[:5]
    torch.testing.assert_close(model(x), y @ part.fc.weight * part.gain / 3)


def test_a_tied_decoder_trains_the_encoder_and_traces():
    layers = "{name: encoder, linear: 2}; expr: 'linear(relu(prev).detach(), encoder.weight.T)'"
    text = spec("[4]", layers)
    assert codes(text) == []
    model, x = class_of(text)(), torch.randn(9, 4)
    torch.fx.symbolic_trace(model)(x).sum().backward()
    assert model.encoder.weight.grad.any()


def test_a_blocks_output_wins_over_its_tensor():
    block = """blocks:
      B:
        input: [n]
        tensors: {bias: {shape: [1]}}
        layers: [{name: weight, linear: 3}, {name: other, expr: input + bias}]
        outputs: [weight, other]"""
    text = spec(
        "[4]", "{name: b, B: {}}; expr: 'cat([b.weight, b.other], 1) + b.bias'", block
    )
    assert class_of(text)()(torch.randn(2, 4)).shape == (2, 7)


LINEAR = "name: a, linear: 4"
TABLE = "expr: input.long(); embedding: {num_embeddings: 3, embedding_dim: 2"


@pytest.mark.parametrize(
    ("layers", "code", "words"),
    [
        (f"{{{LINEAR}}}; expr: prev @ a.weights", "unknown-name", "did you mean weight?"),
        (f"{{{LINEAR}, when: flag}}; expr: prev @ a.weight", "bad-when", "leave a out"),
        ("{name: a, linear: {out_features: 4, bias: flag}}; expr: prev + a.bias", "unknown-name", "some values"),
        ("{name: a, linear: {out_features: 4, bias: false}}; expr: prev + a.bias", "unknown-name", "no parameter bias"),
        ("{name: a, relu: {}}; expr: prev + a.weight", "unknown-name", "it has none"),
        ("{name: a, mlp: [4]}; expr: prev @ a.weight", "unknown-name", "plain layer"),
        (f"{{{LINEAR}}}; {{name: b, use: a}}; expr: prev @ b.weight", "unknown-name", "from a"),
        (f"{{{LINEAR}}}; sequential: [expr: prev @ a.weight]", "not-a-chain", "a.weight"),
        (f"{{{LINEAR}, parametrize: spectral}}", "bad-value", "spectral_norm"),
        ("{linear: 4, weight_norm: true}", "unknown-key", "parametrize: weight_norm"),
        ("linear: 4; spectral_norm", "unknown-kind", "parametrize: spectral_norm"),
        (f"{{{LINEAR}}}; add: [a, a.bias]", "unknown-name", "use expr"),
        ("{lstm: 4, parametrize: weight_norm}", "option-conflict", "each linear"),
        ("{sequential: [linear: 4], parametrize: weight_norm}", "option-conflict", "each linear"),
        (f"{{{LINEAR}, parametrize: orthogonal}}; {{linear: 4, tie: a}}", "bad-tie", "a.weight"),
        (f"{{{LINEAR}}}; {{linear: 4, tie: a, parametrize: orthogonal}}", "bad-tie", "computed"),
        (f"{{{LINEAR}, parametrize: spectral_norm, init: {{weight: zeros}}}}", "bad-init", "norm"),
        (f"{{{LINEAR}, parametrize: spectral_norm, init: {{weight: {{constant: 0}}}}}}", "bad-init", "norm"),
        ("{linear: 5, parametrize: weight_norm, init: {weight: eye}}", "bad-init", "norm"),
        (TABLE.replace("embedding: ", "{parametrize: weight_norm, embedding: ") + ", padding_idx: 0}}", "option-conflict", "padding_idx"),
    ],
)  # fmt: skip
def test_a_mistake_about_a_weight_is_reported_once(layers, code, words):
    text = spec("[4]", layers, "params: {flag: true}")
    (found,) = compile_text(text).diagnostics
    assert found.code == code
    assert words in f"{found.message} {found.help}"


LAYERS = {
    "linear: 3": lambda: nn.Linear(4, 3),
    "conv1d: {out_channels: 4, kernel_size: 3, groups: 2}": lambda: nn.Conv1d(2, 4, 3, groups=2),
    "conv_transpose1d: {out_channels: 5, kernel_size: 3}": lambda: nn.ConvTranspose1d(2, 5, 3),
}  # fmt: skip


@pytest.mark.parametrize("style", ["subclass", "sequential"])
@pytest.mark.parametrize("name", ["spectral_norm", "weight_norm", "orthogonal"])
@pytest.mark.parametrize("layer", LAYERS)
def test_a_parametrized_layer_is_pytorchs(layer, name, style):
    beside = f"parametrize: {name}, init: {{weight: normal}}"
    text = spec("[2, 4]", f"{{{layer}, {beside}}}", f"style: {style}")
    torch.manual_seed(0)
    model = class_of(text)()
    torch.manual_seed(0)
    twin = LAYERS[layer]()
    nn.init.normal_(twin.weight)
    getattr(parametrizations, name)(twin)
    x = torch.randn(3, 2, 4)
    assert torch.equal(model(x), twin(x))
    assert keys_and_shapes(text) == [
        (k, v.shape) for k, v in model.state_dict().items()
    ]
    count = compile_text(text).require().parameter_count()
    assert count == sum(each.numel() for each in twin.parameters())


def test_an_mlp_hands_it_to_its_linears():
    model = class_of(spec("[4]", "{mlp: [8, 8], parametrize: weight_norm}"))()
    assert sum(key.endswith("original0") for key in model.state_dict()) == 2


def test_a_frozen_spectral_norm_holds_its_estimate():
    text = spec(
        "[64]",
        "{linear: 64, parametrize: spectral_norm, frozen: true}; relu; linear: 1",
    )
    model = class_of(text)().train()
    before = copy.deepcopy(model.state_dict())
    F.mse_loss(model(torch.randn(3, 64)), torch.ones(3, 1)).backward()
    torch.testing.assert_close(model.state_dict(), before, atol=0, rtol=0)


def test_the_code_is_clean_and_exports(tmp_path):
    for name, text, shape in (("tables", TABLES, (6, 4)), ("reads", READS, (3, 4))):
        (tmp_path / f"{name}.py").write_text(source_of(text))
        model, x = class_of(text)().eval(), torch.randn(2, *shape)
        with warnings.catch_warnings(action="ignore"):  # Of a GRU's list of weights.
            exported = torch.export.export(model, (x,)).module()
        torch.testing.assert_close(exported(x), model(x))
    branches = (
        "parallel: {times: 2, layers: [{name: a, linear: 4}, expr: prev @ a.weight]}"
    )
    cell = "{name: cell, gru_cell: 4}; expr: prev + cell.weight_hh[0] + cell.bias_ih[0]"
    (tmp_path / "others.py").write_text(source_of(spec("[4]", f"{branches}; {cell}")))
    check_with_ruff_and_mypy(tmp_path)


def test_inspect_shows_every_tensor_and_names_what_a_formula_reads():
    tables, reads = (compile_text(each).require() for each in (TABLES, READS))
    trace = run_sample(tables, [torch.ones(6, 4)], None, 0)
    assert trace.tensors["pairs"].equal(torch.tril_indices(6, 6, -1))
    trace = run_sample(reads, [torch.ones(3, 4)], None, 0)
    steps = {each.node.path: each for each in trace.steps}
    assert "parametrizations.weight.original0" in steps["parts.0.fc"].stored
    text = formula_text(steps["repeat1.0.expr1"].node)
    assert text == "tanh(linear(own, attn.out_proj.weight.T, own.bias))"


def test_a_start_that_names_a_function_of_math_has_its_import():
    model = class_of("""
        name: Net
        input: [4]
        tensors: {w: {shape: [4], init: {uniform: {a: -1 / sqrt(8), b: 1 / sqrt(8)}}}}
        layers: [expr: prev * w]
    """)()
    assert 0 < model.w.abs().max() <= 8**-0.5


LISTED = """
name: Net
input: [3]
tensors:
  b.0: {shape: [3], init: normal}
  b.1: {shape: [3]}
  b.2: {expr: 2 * b_0}
  mask: {value: [1, 0, 1], buffer: true}
  gain: {shape: [3], init: ones}
  c.0: {shape: [3]}
  c.1: {expr: c_0 + 1}
layers:
  - expr: input * gain * mask + b_1 + c_1
  - repeat: {times: 2, layers: [linear: 3, expr: prev * b_2]}
"""


def test_names_with_a_dot_make_a_parameter_list(tmp_path):
    compiled, model, x = compile_text(LISTED), class_of(LISTED)(), torch.randn(2, 3)
    assert compiled.diagnostics == []
    assert isinstance(model.b, nn.ParameterList)
    keys = list(model.state_dict())
    assert keys[:7] == ["gain", "mask", "b.0", "b.1", "b.2", "c.0", "c.1"]
    assert [entry.key for entry in compiled.network.state()] == keys
    torch.testing.assert_close(model.b[2], 2 * model.b[0])
    expected = x * torch.tensor([1, 0, 1]) + 1
    for block in model.repeat1:
        expected = block.linear1(expected) * model.b[2]
    torch.testing.assert_close(torch.fx.symbolic_trace(model)(x), expected)
    (tmp_path / "net.py").write_text(source_of(LISTED))
    check_with_ruff_and_mypy(tmp_path)


@pytest.mark.parametrize(
    ("old", "new", "code"),
    [
        ("b.1:", "b.3:", "bad-name"),
        ("b.1:", "b.one:", "bad-name"),
        ("b.1: {", "b.1: {buffer: true, ", "bad-name"),
        ("gain:", "b:", "duplicate-name"),
        ("gain:", "b_1:", "duplicate-name"),
        ("- repeat:", "- name: b\n    repeat:", "duplicate-name"),
    ],
)
def test_a_parameter_list_is_named_in_order_and_once(old, new, code):
    assert compile_text(LISTED.replace(old, new)).diagnostics[0].code == code
