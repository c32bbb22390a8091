"""Arguments that validation refuses never give a class that runs wrongly."""

import json

import pytest
import torch
import torch.nn.functional as F

from fcgen.compiler.catalog.layers import KINDS
from fcgen.compiler.catalog.options import REQUIRED
from tests.tools import class_of, compile_text, source_of

STYLES = ["subclass", "sequential"]
ZIPPED = "repeat: {for: [n, p], in: 'zip(a, b)', layers: [linear: n, relu, dropout: p]}"
BLOCKS = """{
  Crop: {input: [c, t], layers: [expr: 'input[..., 2:]']},
  Skip: {params: {k: 1}, input: [c, t], layers: [residual: [max_pool1d: k]]},
  Skips: {params: {ks: [1]}, input: [c, t], layers: [repeat: {for: k, in: ks, layers: [Skip: {k: k}]}]},
  Rows: {input: [n], layers: [expr: 'input.view(-1, 4)']},
  Zip: {params: {a: [3], b: [0.5]}, input: [m], layers: [ZIPPED]}}
""".replace("ZIPPED", ZIPPED)


def net(params, shape, layers):
    head = f"name: Net\nparams: {{{params}}}\ninput: {shape}\nignore: [unused]"
    return f"{head}\nblocks: {BLOCKS}\nlayers: [{layers}]"


def codes(text, overrides=None):
    return [each.code for each in compile_text(text, overrides).diagnostics]


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize(
    ("params", "shape", "layers", "right", "wrong", "said"),
    [
        ("w: 8", "[4]", "linear: w // 4, relu, linear: 2", {"w": 4}, {"w": 3}, "^w must be at least 4, got 3"),
        ("w: 8", "[4]", "repeat: {for: s, in: [2, 1], layers: [linear: s * w]}", {"w": 1}, {"w": 0}, "^w must be at least 1, got 0"),
        ("a: [8], b: 2", "[4]", "mlp: 'a + [b]'", {"a": []}, {"b": 0}, "^a and b must be at least 1"),
        ("d: 2", "[4]", "repeat: {times: d, layers: [tanh]}", {"d": 0}, {"d": -1}, "^d must be at least 0, got -1"),
        ("w: 8", "[4]", "linear: w, relu, linear: 2", {"w": 1}, {"w": 0}, "w must be at least 1"),
        ("ws: [8]", "[4]", "mlp: ws, linear: 2", {"ws": []}, {"ws": [4, 0]}, "ws must be"),
        ("n: 4, ws: [8]", "[n]", "mlp: ws", {"ws": []}, {"n": 0}, "n and ws must be"),
        ("a: [8], b: [8]", "[4]", "mlp: a, mlp: b", {"a": [], "b": []}, {"b": [0]}, "a and b"),
        ("w: 8", "[4]", "{when: w != 0, linear: w - 1}", {"w": 0}, {"w": 1}, "at least 1"),
        ("d: 2", "[4]", "repeat: {times: d - 1, layers: [tanh]}", {"d": 1}, {"d": 0}, "at least 0"),
        ("k: 2", "[2, 4]", "adaptive_avg_pool1d: k - 1", {"k": 3}, {"k": 1}, "at least 1"),
        ("e: 0.1", "[4]", "layer_norm: {eps: e}", {"e": 1.0}, {"e": -1.0}, "e must be at least 0"),
        ("k: 2", "[6]", "expr: 'prev[:, -k:]'", {"k": 9}, {"k": 0}, "k must be at least 1"),
        ("k: 2", "[6]", "expr: 'prev[:, k:]'", {"k": 0}, {"k": -1}, "at least 0 in a slice"),
        ("k: 2", "[6]", "expr: 'prev[:, k:].sum(1)'", {"k": 5}, {"k": 6}, "empty"),
        ("k: 2", "[1]", "expr: 'prev.expand(-1, k - 1)'", {"k": 3}, {"k": 1}, "empty"),
        ("a: [3, 4], b: [0.1, 0.2]", "[4]", ZIPPED, {"a": [3], "b": [0]}, {"a": [3, 4, 5]}, "one length: 3 != 2"),
        ("a: [3, 4]", "[4]", "Zip: {a: a, b: [0, 0]}", {"a": [5, 6]}, {"a": [3]}, "one length"),
        ("s: 8", "[1, s, s]", "conv2d: {out_channels: 2, kernel_size: 3}, expr: 'prev.view(-1, 72)'", {}, {"s": 14}, "stand for the batch"),
        ("s: 1", "[4]", "linear: s, expr: 'prev.view(-1)'", {}, {"s": 2}, "stand for the batch"),
        ("s: 4", "[s]", "Rows", {}, {"s": 8}, "stand for the batch"),
        ("s: 8", "[s]", "Rows", {"s": 12}, {"s": 6}, "divisible by 4"),
        ("s: 4", "[2, s]", "Crop", {"s": 3}, {"s": 2}, "crop1: expr1: a dimension would be empty"),
        ("k: 1", "[2, 4]", "Skip: {k: k}", {}, {"k": 4}, "one shape"),
        ("ks: [1]", "[2, 4]", "Skips: {ks: ks}", {"ks": [1, 1]}, {"ks": [1, 4]}, "one shape"),
    ],
)  # fmt: skip
def test_the_constructor_refuses(style, params, shape, layers, right, wrong, said):
    text = net(params, shape, layers)
    make = class_of(text, style)
    network = compile_text(text, right).require()
    make(**right)(torch.ones(3, *network.inputs[0].type.shape[1:]))
    assert compile_text(text, wrong).network is None
    with pytest.raises(ValueError, match=said):
        make(**wrong)


def test_a_second_call_is_guarded_too():
    layers = """
        {name: skip, residual: [adaptive_avg_pool1d: 1]},
        {from: input, adaptive_avg_pool1d: k}, use: skip"""
    text = net("k: 1", "[2, 1]", layers)
    assert codes(text, {"k": 3}) == ["shape-mismatch"]
    with pytest.raises(ValueError, match="one shape"):
        class_of(text)(k=3)


@pytest.mark.parametrize(
    ("style", "layers"),
    [
        *((style, "residual: [max_pool1d: k]") for style in STYLES),
        ("subclass", "Skip: {k: k}"),
        ("subclass", "max_pool1d: k, add: [input, prev, input]"),
        (
            "subclass",
            "adaptive_avg_pool1d: 1, {name: skip, residual: [adaptive_avg_pool1d: 1]}, {from: input, max_pool1d: 5 - k}, use: skip",
        ),
    ],
)
def test_a_sum_does_not_broadcast_over_a_free_size(style, layers):
    make, x = class_of(net("k: 1", "[2, t]", layers), style), torch.ones(3, 2, 4)
    assert torch.equal(torch.fx.symbolic_trace(make())(x), make()(x))
    with pytest.raises(AssertionError, match="shape"):
        make(k=4)(x)


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize(
    "before", ["identity", "max_pool1d: 2, upsample: {scale_factor: 2}"]
)
@pytest.mark.parametrize("formula", ["prev[..., k:].sum(-1)", "prev[..., :-k]"])
def test_a_slice_of_a_free_size_is_not_empty(style, before, formula):
    make = class_of(net("k: 1", "[2, t]", f"{before}, expr: '{formula}'"), style)
    x = torch.ones(3, 2, 4)
    assert torch.fx.symbolic_trace(make(k=3))(x).sum() == 6
    with pytest.raises(AssertionError, match="empty"):
        make(k=4)(x)


def test_lists_of_unequal_defaults_get_a_warning_and_stay_free():
    for params, layers in [
        ("a: [3, 4, 5], b: [0.1, 0.2]", ZIPPED),
        ("a: [3, 4, 5]", "Zip: {a: a, b: [0.1, 0.2]}"),
    ]:
        text = net(params, "[4]", layers)
        assert codes(text) == ["unequal-zip"]
        assert class_of(text)(a=[3])(torch.ones(2, 4)).shape == (2, 3)


@pytest.mark.parametrize("lists", ["a, a[1:]", "[4] + a, a", "range(len(a)), a"])
def test_a_list_may_be_zipped_with_its_own_slice(lists):
    layers = (
        f"repeat: {{for: [m, n], in: 'zip({lists})', layers: [linear: m + n, relu]}}"
    )
    text = net("a: [3, 4]", "[4]", layers)
    assert codes(text) == codes(text, {"a": [1, 2, 3]}) == []
    assert "zip must" not in source_of(text)


def test_rows_that_join_whole_axes_may_multiply():
    text = net("t: 1", "[t, 4]", "expr: 'prev.view(-1, 4)'")
    assert compile_text(text, {"t": 2}).network
    assert class_of(text)(t=2)(torch.ones(3, 2, 4)).shape == (6, 4)


@pytest.mark.parametrize(
    ("optional", "off"),
    [
        ("{layer_norm: , when: n}", {"n": 0}),
        ("repeat: {times: n, layers: [layer_norm]}", {"n": 0}),
        ("sequential: [{layer_norm: , when: n > 0}, identity]", {"n": 0}),
    ],
)
def test_inplace_gives_way_where_a_layer_is_left_out(optional, off):
    text = net("n: 1", "[4]", f"tanh, expr: prev - 0.5, residual: [{optional}, relu: {{inplace: true}}]")  # fmt: skip
    assert "inplace-overwrites" in codes(text, off)
    make, x = class_of(text), torch.linspace(-2, 2, 8).view(2, 4)
    assert make().residual1[-1].inplace is True
    h = x.tanh() - 0.5
    torch.testing.assert_close(make(**off)(x), h + F.relu(h))


def test_inplace_stays_where_the_author_accepts_the_overwriting():
    relu = "{relu: {inplace: true}, ignore: [inplace-overwrites]}"
    text = net("n: 1", "[4]", f"{{layer_norm: , when: n}}, {relu}")
    assert class_of(text)(n=0).relu1.inplace is True


def test_nothing_is_checked_twice():
    layers = """
        linear: w, relu, linear: 4 * w, relu, mlp: '[w, 2 * w] + ws',
        repeat: {for: i, in: range(w), layers: [linear: w * 2 ** i, relu, linear: i + 1, relu]},
        mlp: ws"""
    assert source_of(net("w: 2, ws: [3]", "[w]", layers)).count("raise") == 1


@pytest.mark.parametrize(
    ("std", "is_checked"),
    [
        ("2 / sqrt(fan_in)", False),
        ("0.5 * fan_in ** -0.5", False),
        ("gain / sqrt(fan_in)", True),
        ("1 - 1 / sqrt(fan_in) - 0.1", True),
    ],
)
def test_a_deviation_is_checked_only_if_it_could_be_negative(std, is_checked):
    layers = f"{{linear: 3, init: {{weight: {{normal: {{std: {std}}}}}}}}}"
    source = source_of(net("w: 4, gain: 1.0", "[w]", layers))
    assert ("must be at least 0" in source) == is_checked


def with_option(kind, option):
    """A valid spec of the kind alone, whose param `v` is that option; and its shape."""
    options = {each.name: 2 for each in kind.options if each.default is REQUIRED}
    default = option.default if type(option.default) in (int, float) else 2
    layer = {kind.name: options | {option.name: "v"}}
    for shape in ([4], [4, 4], [4, 4, 4], [4, 4, 4, 4]):
        spec = {"name": "Net", "params": {"v": default}, "input": shape}
        text = json.dumps(spec | {"layers": [layer], "ignore": ["erases-input"]})
        if compile_text(text).network:
            return text, shape
    return None


def test_no_option_of_any_layer_runs_below_its_minimum():
    tried = 0
    for kind in KINDS.values():
        for option in kind.options:
            least = option.accepts.minimum
            if least is not None and (found := with_option(kind, option)):
                text, shape = found
                make = class_of(text)
                with pytest.raises((ValueError, RuntimeError, ArithmeticError, AssertionError)):  # fmt: skip
                    make(least - 1)(torch.ones(3, *shape))
                    pytest.fail(f"{kind.name} runs with {option.name}={least - 1}")
                tried += 1
    assert tried > 100


def test_a_block_checks_a_size_that_later_layers_take_for_granted():
    make = class_of("""
        name: Net
        params: {ws: [2]}
        input: [3]
        blocks:
          Part:
            params: {ws: []}
            input: [n]
            layers: [linear: "ws[-1] if ws else 6"]
        layers: [Part: {ws: ws}, relu, linear: 4]
    """)
    with pytest.raises(ValueError, match="at least 1"):
        make(ws=[0])
