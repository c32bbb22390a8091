"""The resolver's errors: each at its place, and all independent ones in one run."""

import pytest

from tests.tools import compile_text

PARAMS = "params: {width: 4, sizes: [4, 8], wide: false}"
PAIR = "blocks: {Pair: {input: [n], layers: [relu, tanh], outputs: [relu1, tanh1]}}"
CELL = "blocks: {Cell: {params: {size: 2}, input: [n], layers: [linear: size]}}"


def errors(text, overrides=None):
    found = compile_text(text, overrides).diagnostics
    return [each for each in found if each.severity == "error"]


# The mistake is in the last layer.
@pytest.mark.parametrize(
    ("code", "shape", "layers", "extra", "said"),
    [
        ("unknown-name", "[4]", ["linear: widht"], "", "did you mean width"),
        ("unknown-name", "[4]", ["{from: inptu, relu: }"], "", "did you mean input"),
        ("unknown-name", "[4]", ["sequential: [{name: a, relu: }]", "add: [a, prev]"], "", "private"),
        ("unknown-name", "[4]", ["Pair", "relu"], PAIR, "pair1.relu1"),
        ("unknown-name", "[4]", ["{linear: 2, init: {weight: xavier_unifrom}}"], "", "xavier_uniform"),
        ("unknown-name", "[4]", ["gelu: {approximate: TANH}"], "", "use tanh"),
        ("unknown-name", "[4]", ["{when: wide, linear: nothing}"], "", "nothing"),
        ("unknown-option", "[4]", ["Cell: {sise: 3}"], CELL, "did you mean size"),
        ("unknown-option", "[4]", ["Cell: {n: 4}"], CELL, "shape of the input"),
        ("duplicate-name", "[4]", ["{name: a, relu: }", "{name: a, relu: }"], "", "lines 6 and 7"),
        ("duplicate-name", "[4]", ["relu", "{name: relu1, tanh: }"], "", "line 6"),
        ("name-clash", "[4]", ["{name: width, relu: }", "expr: prev * width"], "", "both"),
        ("bad-name", "[4]", ["{name: forward, relu: }"], "", "nn.Module"),
        ("bad-name", "[4]", ["{name: a.keys, relu: }"], "", "nn.ModuleDict"),
        ("bad-name", "[4]", ["{name: a.0.1, relu: }"], "", "identifier"),
        ("bad-name", "[4]", ["{name: a.0, expr: prev * 2}"], "", "a_0"),
        ("unknown-name", "[4]", ["{name: a.0, relu: }", "add: [a.0, input]"], "", "a_0"),
        ("duplicate-name", "[4]", ["{name: a, relu: }", "{name: a.0, relu: }"], "", "lines 6 and 7"),
        ("duplicate-name", "[4]", ["{name: a.0, relu: }", "{name: a, relu: }"], "", "lines 6 and 7"),
        ("duplicate-name", "[4]", ["{name: a.0, relu: }", "{name: a.0, relu: }"], "", "lines 6 and 7"),
        ("not-a-chain", "[4]", ["sequential: [{name: a.0, relu: }]"], "", "dot"),
        ("bad-name", "[4]", ["{name: class, relu: }"], "", "keyword"),
        ("bad-name", "[4]", ["{name: my-layer, relu: }"], "", "my_layer"),
        ("bad-name", "[4]", ["sequential: [{name: append, relu: }]"], "", "nn.Sequential"),
        ("wrong-type", "[4]", ["linear: width / 2"], "", "//"),
        ("wrong-type", "[4]", ["linear: sizes"], "", "mlp"),
        ("wrong-type", "[4]", ["linear: wide"], "", "boolean"),
        ("wrong-type", "[4]", ["Cell: {size: sizes}"], CELL, "list"),
        ("wrong-type", "[4]", ["repeat: {for: i, in: width, layers: [relu]}"], "", "range(4)"),
        ("bad-value", "[4]", ["linear: width - 4"], "", "at least 1"),
        ("bad-value", "[4, 4]", ["flatten: {start_dim: width - 3}"], "", "structure"),
        ("bad-value", "[4]", ["unflatten: {dim: 1, unflattened_size: [2, width - 5]}"], "", "-1"),
        ("bad-expression", "[4]", ["linear: sizes[2]"], "", "outside"),
        ("bad-expression", "[4]", ["linear: 4 // (width - 4)"], "", "zero"),
        ("bad-expression", "[4]", ["linear: (lambda:4)()"], "", "cannot hold"),
        ("free-size", "[seq]", ["linear: 2"], "", "seq"),
        ("free-size", "[seq, 4]", ["{when: seq > 2, relu: }"], "", "seq"),
        ("limit", "[4]", [f"add: [{'prev, ' * 64}prev]"], "", "at most 64"),
        ("unknown-name", "[4]", ["repeat: {for: m, in: [tanh], layers: [relu]}"], "", "needs quotes"),
        ("bad-init", "[2, 4]", ["{gru: {hidden_size: 2, num_layers: width}, init: {weight_hh_l1: 0}}"], "", "num_layers"),
        ("must-keep-rank", "[4, 4]", ["{when: wide, flatten: }"], "", "rank"),
        ("must-keep-rank", "[4, 4]", ["repeat: {times: 0, layers: [flatten]}"], "", "rank"),
        ("rank-mismatch", "[4]", ["{when: wide, batch_norm2d: }"], "", "batch_norm1d"),
        ("rank-mismatch", "[4, 4]", ["Cell"], CELL, "(batch, n)"),
        ("shape-mismatch", "[4]", ["residual: [linear: 1]"], "", "(batch, 1)"),
        ("shape-mismatch", "[t, 4]", ["expr: prev[:, ::2]", "{name: a, expr: 'cat([input, input], dim=1)'}", "add: [expr1, a]"], "", "t"),
        ("not-a-chain", "[4]", ["relu", "sequential: [relu, {from: input, tanh: }]"], "", "block"),
        ("not-a-chain", "[4]", ["sequential: [repeat: {times: 2, layers: [{name: a, relu: }]}]"], "", "block"),
        ("input-count", "[4]", ["{from: [input, input], linear: 2}"], "", "concat"),
        ("bad-use", "[4]", ["expr: prev * 2", "use: expr1"], "", "formula"),
        ("size-mismatch", "[4]", ["linear: 8", "use: linear1"], "", "in_features=4"),
        ("bad-tie", "[4]", ["linear: 8", "relu", "{linear: 4, tie: linear1}"], "", "(8, 4)"),
        ("bad-tie", "[4]", ["linear: 4", "{linear: 4, tie: linear1, frozen: true}"], "", "freeze both"),
        ("bad-init", "[4]", ["{linear: 1, init: {weight: [[1, 2, 3]]}}"], "", "(1, 4)"),
        ("bad-init", "[4]", ["{linear: 1, init: {wieght: 0}}"], "", "did you mean weight"),
        ("bad-init", "[4]", ["{sequential: [linear: 1], init: {weight: 0}}"], "", "top level"),
        ("batch-axis", "[4, 4]", ["permute: [1, 0, 2]", "lstm: 4"], "", "batch"),
        ("limit", "[4]", ["linear: 9 ** 9 ** 9"], "", "2**63"),
        ("limit", "[4]", ["repeat: {times: 10**9, layers: [relu]}"], "", "200,000"),
        ("limit", "[4]", ["repeat: {times: 1000, layers: [repeat: {times: 1000, layers: [relu]}]}"], "", "200,000"),
        ("limit", "[4]", ["mlp: '[4] * 10**12'"], "", "items"),
    ],
)  # fmt: skip
def test_one_mistake_is_one_error_at_its_line(code, shape, layers, extra, said):
    lines = ["name: Net", PARAMS, f"input: {shape}", extra, "layers:"]
    lines += [f"  - {layer}" for layer in layers]
    (error,) = errors("\n".join(lines))
    assert (error.code, error.line) == (code, len(lines))
    assert said in f"{error.message} {error.help}"


def test_independent_mistakes_come_in_one_run():
    found = errors("""
        name: Net
        input: [8]
        layers:
          - linear: {in_features: 9, out_features: 16}
          - batch_norm2d
          - relu: {inplace: 3}
          - linear: {in_features: 15, out_features: 4}
          - rleu
          - linear: nothing
          - {name: type, tanh: }
    """)
    assert [each.line for each in found] == [4, 5, 6, 7, 8, 9, 10]


def test_an_error_in_a_block_names_the_use_and_the_trail():
    (error,) = errors("""
        name: Net
        input: [1, 6, 6]
        blocks:
          Shrink: {input: [c, h, w], layers: [max_pool2d: 2]}
        layers:
          - Shrink
          - Shrink
          - Shrink
    """)
    assert (error.code, error.line) == ("too-small", 4)
    trail, use = error.notes
    assert trail.index("6, 6") < trail.index("3, 3") < trail.index("1, 1, 1")
    assert "shrink3 on line 8" in use


def test_a_free_size_cannot_size_a_layer_through_a_block():
    (error,) = errors(f"name: Net\ninput: [t]\n{CELL}\nlayers: [Cell]")
    assert (error.code, error.line) == ("free-size", 3)
    assert "cell1 on line 4" in error.notes[-1]


def test_blocks_cannot_contain_each_other():
    (error,) = errors("""
        name: Net
        input: [4]
        blocks:
          A: {input: [n], layers: [B]}
          B: {input: [n], layers: [A]}
        layers: [A]
    """)
    assert error.code == "block-cycle"
    assert "A -> B -> A" in error.message


def test_blocks_that_double_are_refused_without_being_opened():
    blocks = [
        f"  B{i}: {{input: [n], layers: [B{i + 1}, B{i + 1}]}}" for i in range(40)
    ]
    blocks.append("  B40: {input: [n], layers: [relu]}")
    (error,) = errors(
        "\n".join(["name: Net", "input: 4", "layers: [B0]", "blocks:", *blocks])
    )
    assert error.code == "limit"


@pytest.mark.parametrize(
    ("claim", "holds"),
    [
        ("parameters: 10", True),
        ("parameters: 11", False),
        ("max_parameters: 10", True),
        ("max_parameters: 9", False),
        ("output: [seq, 2]", True),
        ("output: [2]", False),
    ],
)
def test_expect(claim, holds):
    found = errors(
        f"name: Net\ninput: [seq, 4]\nlayers: [linear: 2]\nexpect: {{{claim}}}"
    )
    assert [each.code for each in found] == ["unmet-expectation"] * (not holds)


@pytest.mark.parametrize(
    "overrides", [{"width": [1]}, {"width": 0}, {"seq": 1.5}, {"shape": [2]}]
)
def test_set_values_are_checked(overrides):
    text = """
        name: Net
        params: {width: 2, shape: [2, 2]}
        input: [seq, 4]
        layers: [linear: width, relu, linear: 4, expr: prev.mean(dim=1), reshape: shape]
    """
    assert not errors(text)
    assert errors(text, overrides)
