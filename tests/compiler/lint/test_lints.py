"""Each lint on the rest of its kind, and on what only looks like it."""

import pytest

from fcgen.compiler.analysis.ranges import output_range
from tests.compiler.lint.marked import chain, check
from tests.tools import compile_text

IMAGE, SEQUENCE = "[3, 16, 16]", "[12, 8]"
CONV = "conv2d: {out_channels: 8, kernel_size: 3}"
CONV1D = "conv1d: {out_channels: 6, kernel_size: 3}"
BOTH_WAYS = "lstm: {hidden_size: 4, bidirectional: true}"


def cases(*rows):
    rows = [row if len(row) == 3 else (*row, "") for row in rows]
    return pytest.mark.parametrize(("shape", "layers", "rest"), rows)


@cases(
    (SEQUENCE, "lstm: 4; dropout; instance_norm  # warning[wrong-axis]"),
    (SEQUENCE, "residual: [linear: 8, relu]; group_norm: 2  # warning[wrong-axis]"),
    (SEQUENCE, "mlp: {hidden: [4], norm: batch_norm}  # warning[wrong-axis]"),
    (SEQUENCE, "gru: 4; adaptive_avg_pool1d: 1  # warning[wrong-axis]"),
    (SEQUENCE, "linear: 4; permute: [0, 2, 1]; batch_norm; adaptive_avg_pool1d: 1"),
    (SEQUENCE, "batch_norm"),
    (SEQUENCE, f"{CONV1D}; relu; lstm: 4  # warning[wrong-axis]"),
    (SEQUENCE, f"{CONV1D}; relu; expr: prev.mT; lstm: 4"),
    (SEQUENCE, f"{CONV1D}; relu; linear: 4; batch_norm"),
    (IMAGE, f"{CONV}; layer_norm  # warning[wrong-axis]"),
    (IMAGE, f"{CONV}; layer_norm: [8, 14, 14]"),
    (IMAGE, f"{CONV}; permute: [0, 2, 3, 1]; layer_norm; linear: 32; gelu; linear: 8"),
    ("[28, 28, 3]", f"{CONV}  # warning[wrong-axis]"),
    ("[28, 28, 3]", f"permute: [0, 3, 1, 2]; {CONV}"),
    (IMAGE, f"{CONV}; adaptive_avg_pool2d: 1; linear: 4  # warning[missing-flatten]"),
    ("[3, 20, 30]", "expr: prev / 255; linear: 4  # warning[missing-flatten]; relu; linear: 2"),
    ("[12, 207, 2]", "linear: 4"),
    (SEQUENCE, "reshape: [8, 12]  # warning[reshape-scrambles]"),
    (IMAGE, "reshape: [256, 3]  # warning[reshape-scrambles]"),
    ("[256, 3]", "reshape: [3, 16, 16]  # warning[reshape-scrambles]"),
    ("[seq, 8]", "expr: 'prev.reshape(batch, 2, seq, 4)'  # warning[reshape-scrambles]"),
    ("[seq, 8]", "expr: 'prev.reshape(batch, seq, 2, 4)'"),
    (IMAGE, "reshape: [3, 256]"),
    (IMAGE, "reshape: [-1, 256]"),
    ("[784]", "reshape: [-1, 28]"),
    (IMAGE, "reshape: [-1, 768]  # warning[batch-in-reshape]"),
    (IMAGE, "reshape: [-1, 384]  # warning[batch-in-reshape]"),
    (IMAGE, "expr: prev.view(-1, 384)  # warning[batch-in-reshape]; linear: 2"),
    (IMAGE, "expr: prev.view(-1, 768)"),
    (SEQUENCE, "expr: prev.view(-1, 8)"),
    (SEQUENCE, "expr: prev.view(-1, 4); relu; expr: 'prev.view(batch, 12, 8)'"),
    (IMAGE, "reshape: [3, 4, 4, 4, 4]"),
    ("[1, 8]", "reshape: [8, 1]"),
    (SEQUENCE, f"{BOTH_WAYS}; dropout; expr: prev[:, -1, :]  # warning[partial-step]"),
    (SEQUENCE, f"{BOTH_WAYS}; expr: 'cat([prev[:, -1, :4], prev[:, 0, 4:]], dim=1)'"),
    (SEQUENCE, "lstm: 4; expr: prev[:, -1]"),
    (SEQUENCE, "lstm: 4; expr: prev[:, 0]  # warning[partial-step]"),
    (SEQUENCE, "transformer_encoder_layer: {nhead: 2, causal: true}; expr: prev[:, 0]  # warning[partial-step]"),
    (SEQUENCE, "transformer_encoder_layer: 2; expr: prev[:, 0]"),
)  # fmt: skip
def test_axes(shape, layers, rest):
    check(chain(shape, layers, rest))


@cases(
    ("[8]", "linear: 1; layer_norm  # error[erases-input]"),
    ("[8]", "group_norm: 8  # error[erases-input]"),
    (IMAGE, "group_norm: 3"),
    (IMAGE, "instance_norm; adaptive_avg_pool2d: 1  # error[erases-input]"),
    (IMAGE, "instance_norm; relu; adaptive_avg_pool2d: 1"),
    ("[8]", "dropout: 1  # error[erases-input]"),
    (SEQUENCE, "gru: {hidden_size: 4, dropout: 0.2}  # warning[no-effect]"),
    (SEQUENCE, "gru: {hidden_size: 4, dropout: 0.2, num_layers: 2}"),
    ("[8]", "leaky_relu: 1  # warning[no-effect]"),
    ("[8]", "expr: prev.unsqueeze(1); lstm: 4  # warning[single-step]"),
    ("[8]", "reshape: [1, 8]; multihead_attention: 2  # warning[single-step]"),
    (SEQUENCE, "expr: prev[:, :1]; {from: [prev, input], multihead_attention: 2}"),
    ("[steps, 8]", "lstm: 4", "params: {steps: 1}"),
    ("[8]", "batch_norm: {momentum: 0.99}  # warning[high-momentum]"),
    ("[8]", "batch_norm: {momentum: null}"),
)  # fmt: skip
def test_single_layers(shape, layers, rest):
    check(chain(shape, layers, rest))


@cases(
    ("[8]", "linear: 16; batch_norm; dropout; expr: prev * 2; linear: 4  # warning[stacked-linear]"),
    ("[8]", "linear: 4; linear: 8  # warning[stacked-linear]"),
    ("[8]", "linear: 16; mlp: [4]  # warning[stacked-linear]"),
    ("[4]", "repeat: {times: 3, layers: [linear: 4]}  # warning[stacked-linear]"),
    ("[8]", "linear: 16; {dropout: 0.1, when: false}; linear: 4  # warning[stacked-linear]"),
    ("[8]", "linear: 16; expr: prev * prev; linear: 4"),
    ("[8]", "linear: {out_features: 2, bias: false}; linear: 8"),
    ("[8]", "sequential: [linear: 2]; sequential: [linear: 8]"),
    ("[8]", "linear: 16; {relu: , when: bend}; linear: 4", "params: {bend: false}"),
    ("[8]", "linear: 16; mlp: hidden; linear: 4", "params: {hidden: []}"),
    ("[8]", "{linear: 16, when: wide}; linear: 4", "params: {wide: true}"),
    ("[8]", "{linear: 16, frozen: true}; linear: 4"),
    ("[8]", "linear: 16; residual: [linear: 16, relu]"),
    ("[8]", "{name: body, linear: 16}; {name: head, linear: 4}", "outputs: [body, head]"),
    (SEQUENCE, "linear: 8; permute: [0, 2, 1]; linear: 12"),
    (SEQUENCE, "linear: 8; flatten; linear: 2"),
    (SEQUENCE, "{name: v, linear: 8}; expr: 'scaled_dot_product_attention(input, input, v)'; linear: 8"),
    (IMAGE, f"{CONV}; {CONV}  # warning[stacked-linear]"),
    (IMAGE, f"{CONV}; conv2d: {{out_channels: 8, kernel_size: 1}}"),
    (IMAGE, f"conv2d: {{out_channels: 3, kernel_size: 3, groups: 3}}; {CONV}"),
    ("[8]", "linear: 4; softmax; log_softmax  # warning[stacked-activation]"),
    ("[8]", "linear: 4; sigmoid; expr: sigmoid(prev)  # warning[stacked-activation]"),
    ("[8]", "mlp: [16, 1]; sigmoid  # warning[stacked-activation]"),
    ("[8]", "mlp: [16, 4]; softmax  # warning[stacked-activation]"),
    ("[8]", "linear: 4; log_softmax; relu  # warning[stacked-activation]"),
    ("[8]", "linear: 4; tanh; softmax"),
    (IMAGE, f"{CONV}; relu; adaptive_avg_pool2d: 1; flatten; softmax"),
    ("[8]", "linear: 4  # warning[constant-init]; tanh; linear: 2", "init: {linear: {weight: 0.5, bias: zeros}}"),
    ("[8]", "{linear: 4, init: {weight: zeros, bias: 0}}  # warning[constant-init]; relu; linear: 2"),
    ("[8]", "{linear: 4, init: {weight: zeros, bias: 0}}; tanh; linear: 2"),
    ("[8]", "{linear: 4, init: {weight: w, bias: 0}}; relu; linear: 2", "params: {w: 0.5}"),
)  # fmt: skip
def test_stacking(shape, layers, rest):
    check(chain(shape, layers, rest))


ENDINGS = {
    "identity": {"nll", "bce"},
    "softmax": {"cross_entropy", "nll", "bce_with_logits"},
    "expr: prev.softmax(-1)": {"cross_entropy", "nll", "bce_with_logits"},
    "sigmoid": {"cross_entropy", "nll", "bce_with_logits"},
    "log_softmax": {"bce", "bce_with_logits", "mse"},
    "expr: log(prev.softmax(-1) + 1e-8)": {"bce", "bce_with_logits", "mse"},
    "tanh": {"cross_entropy", "nll", "bce", "bce_with_logits"},
    "gelu": {"nll", "bce"},
    "expr: prev + prev": {"nll", "bce"},
    "expr: prev if training else sigmoid(prev)": {"nll", "bce"},
    "expr: 'prev - logsumexp(prev, dim=1, keepdim=True)'": set(),
    "module: {class: my.Head}": set(),
}


@pytest.mark.parametrize(
    "loss", ["cross_entropy", "nll", "bce", "bce_with_logits", "mse"]
)
@pytest.mark.parametrize("ending", ENDINGS)
def test_the_output_suits_the_loss(ending, loss):
    text = chain("[8]", f"linear: 3; {ending}; flatten", f"train: {{loss: {loss}}}")
    found = compile_text(f"name: Net\n{text}").diagnostics
    assert [d.code for d in found] == ["loss-mismatch"] * (loss in ENDINGS[ending])


@cases(
    ("[8]", "linear: 1  # error[loss-mismatch]", "train: {loss: cross_entropy}"),
    ("[8]", "linear: 1; relu  # error[loss-mismatch]", "train: {loss: bce_with_logits}"),
    (SEQUENCE, "linear: 4; expr: prev.view(-1, 4)  # error[loss-mismatch]", "train: {loss: mse}"),
    ("[8]", "linear: 1; relu", "train: {loss: mse}"),
    ("[8]", "mlp: [16, 3]  # warning[distorted-output]", "train: {loss: cross_entropy}"),
    (IMAGE, f"{CONV}; relu; adaptive_avg_pool2d: 1; flatten", "train: {loss: cross_entropy}"),
    ("[8]", "linear: 3; dropout  # warning[distorted-output]", "train: {loss: mse}"),
    ("[8]", "linear: 1; sigmoid; dropout  # error[loss-mismatch]", "train: {loss: bce}"),
    (SEQUENCE, "linear: 5; log_softmax: 1  # error[loss-mismatch]", "train: {loss: nll}"),
    (SEQUENCE, "linear: 5; log_softmax: -1", "train: {loss: nll}"),
    (IMAGE, f"{CONV}; log_softmax: -1  # error[loss-mismatch]", "train: {loss: nll}"),
    (IMAGE, f"{CONV}; log_softmax: 1", "train: {loss: nll}"),
    ("[8]", "linear: 3", "train: {loss: {cross_entropy: {weight: [1, 2]}}}  # error[option-conflict]"),
    ("[8]", "linear: 3", "train: {loss: {cross_entropy: {weight: [1, 2, 3]}}}"),
    ("[8]", "linear: 3; batch_norm", "train: {batch_size: 1}  # error[option-conflict]"),
    (IMAGE, "batch_norm", "train: {batch_size: 1}"),
    ("[8]", "{batch_norm: , frozen: true}; linear: 3", "train: {batch_size: 1}"),
    ("[8]", "{batch_norm: , frozen: parameters}; linear: 3", "train: {batch_size: 1}  # error[option-conflict]"),
    ("[3, 9]", "conv1d: {out_channels: 2, kernel_size: 1}", "train: {loss: {cross_entropy: {weight: [1, 2]}}}"),
    ("[3, 9]", "conv1d: {out_channels: 4, kernel_size: 1}", "train: {loss: {cross_entropy: {weight: [1, 2]}}}  # error[option-conflict]"),
    ("[3, 9]", "conv1d: {out_channels: 4, kernel_size: 9}", "train: {loss: cross_entropy}"),
    ("[3, 9]", "linear: 1  # error[loss-mismatch]", "train: {loss: cross_entropy}"),
    ("[8]", "linear: 3", "train:\n  epochs: 2\n  optimizer: {sgd: {nesterov: true}}  # error[option-conflict]"),
    ("[8]", "rleu  # error[unknown-kind]", "train: {optimizer: {sgd: {nesterov: true}}}  # error[option-conflict]"),
    ("[8]", "linear: 3; expr: prev.argmax(1)", "train: {epochs: 2}  # error[cannot-learn]"),
    ("[8]", "linear: 3; expr: prev.argmax(1)"),
    ("[8]", "{name: head, linear: 3}", "train: {param_groups: {hea: {lr: 0.1}}}  # warning[empty-group]"),
    ("[8]", "{name: act, relu: }; linear: 3", "train: {param_groups: {act: {lr: 0.1}}}  # warning[empty-group]"),
    ("[8]", "batch_norm", "train: {param_groups: {running_mean: {lr: 0.1}}}  # warning[empty-group]"),
    ("[8]", "{name: trunk, sequential: [linear: {out_features: 3, bias: false}]}", "train: {param_groups: {trunk.0: {lr: 0.1}, bias: {lr: 0.1}, norms: {lr: 0.1}}}"),
    ("[8]", "{module: {class: my.Part, output: [3]}}", "train: {param_groups: {inner: {lr: 0.1}}}"),
    ("[8]", "{linear: 3, frozen: true}", "train: {epochs: 2}  # error[cannot-learn]"),
    ("[8]", "expr: prev * gain", "train: {epochs: 2}\ntensors: {gain: {value: 1.0}}"),
    ("[8]", "linear: 3  # warning[no-gradient]; expr: prev.detach(); linear: 2"),
    ("[8]", "linear: 8  # warning[no-gradient]; expr: 'where(prev > 0, input, 0)'; linear: 2"),
    ("[8]", "{linear: 3, frozen: true}; expr: prev.detach(); linear: 2"),
    ("[8]", "{name: a, linear: 8}; {name: b, from: input, use: a}; expr: a.detach() * b"),
)  # fmt: skip
def test_training(shape, layers, rest):
    check(chain(shape, layers, rest))


@pytest.mark.parametrize(
    ("layers", "meaning"),
    [
        ("identity", "unknown"),
        ("sequential: [sigmoid, dropout]; reshape: [2, 2]", "sigmoid"),
        ("expr: 2 * sigmoid(prev)", "unknown"),
        ("softmax; expr: prev.log()", "log_softmax"),
        ("log_softmax; expr: exp(prev)", "softmax"),
        ("{name: p, sigmoid: }; concat: [p, p]", "sigmoid"),
        ("{name: p, sigmoid: }; concat: [p, input]", "unknown"),
        ("{name: p, sigmoid: }; add: [p, p]", "unknown"),
        ("tanh; {sigmoid: , when: false}", "tanh"),
        ("softplus", "positive"),
    ],
)
def test_output_range(layers, meaning):
    network = compile_text("name: Net\n" + chain("[4]", layers)).require()
    assert output_range(network) == meaning


def test_an_mlps_last_activation_has_no_line_to_remove():
    layers = "mlp: [16, 1]  # error[loss-mismatch]"
    check(chain("[8]", layers, "train: {loss: bce}"), "to a linear after it")


def test_unused_things():
    check("""
        params:
          width: 4
          spare: 4  # warning[unused]
          wasted: 4  # warning[unused]
          optional: false
        inputs:
          x: [8]
          extra: [8]
          forgotten: [8]  # warning[unused]
        tensors:
          gain: {value: 1.0}  # warning[unused]
        init:
          conv2d: {weight: zeros}  # warning[unused]
        blocks:
          Spare: {input: [n], layers: [relu]}  # warning[unused]
          Pair:
            params: {depth: 1}  # warning[unused]
            input: [n]
            layers: [{name: a, tanh: }, {name: b, relu: }]
            outputs: [a, b]
        layers:
          - linear: wasted
          - relu
          - linear: width  # warning[unused]
          - {from: x, Pair: }  # warning[unused]
          - {from: pair1.a, identity: }
          - {add: [prev, extra], when: optional}
          - repeat:
              for: size  # warning[unused]
              in: [4, 8]
              layers:
                - tanh  # warning[unused]
                - {from: input, relu: }
          - repeat: {for: i, in: range(2), layers: [relu]}
          - linear: width
    """, "pair1.b")  # fmt: skip


def test_a_result_that_only_an_empty_repeat_reads_is_used():
    check("""
        params: {depth: 0}
        input: [8]
        layers:
          - {name: side, tanh: }
          - {from: input, repeat: {times: depth, layers: [expr: prev + side]}}
    """)


def test_a_param_that_the_caller_has_too():
    check("""
        params: {p: 0.3}
        input: [8]
        blocks:
          Drop: {params: {p: 0.1, q: 0.1}, input: [n], layers: [dropout: p * q]}
        layers:
          - Drop  # warning[param-not-passed]
          - Drop: {p: p}
          - Drop: {p: 0.1}
          - {Drop: , ignore: [param-not-passed]}
          - repeat:
              for: q
              in: [0.1, 0.2]
              layers:
                - dropout: q
                - Drop: {p: p}  # warning[param-not-passed]
    """, "Drop: {p: p}", "p=0.1")  # fmt: skip


BLOCKS = """
    input: [8]
    blocks:
      Inner:
        input: [n]
        layers:
          - tanh  {}
          - {{expr: input - input.mean(0)}}  {}
      Outer: {{input: [n], layers: [Inner]}}
    layers:
      - {}
      - {}
"""
LIFTED = "{sequential: [Outer], ignore: [unused, samples-mix]}"


def test_a_lint_in_a_block_names_the_use():
    marks = ("# warning[unused]", "# error[samples-mix]")
    _, found = check(BLOCKS.format(*marks, LIFTED, "Outer"))
    assert found.notes == ("in Inner, used on line 9", "in Outer, used on line 12")


def test_ignore_reaches_into_blocks():
    check(BLOCKS.format("", "", LIFTED, LIFTED))


@pytest.mark.parametrize(
    ("layers", "rest", "said"),
    [
        ("relu", "ignore: [unsued]  # error[unknown-lint]", "did you mean unused"),
        ("sequential: [{relu: , ignore: [x]}]  # error[unknown-lint]", "", "wrong-axis"),
        ("relu", "ignore: [too-small]  # error[unknown-lint]", "cannot be ignored"),
        ("{batch_norm2d: , ignore: [rank-mismatch]}  # error[rank-mismatch] error[unknown-lint]", "", "is an error"),
    ],
)  # fmt: skip
def test_ignore_takes_only_lints(layers, rest, said):
    check(chain("[8]", layers, rest), said)
