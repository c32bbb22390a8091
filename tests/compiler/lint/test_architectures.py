"""The distinctive parts of published networks, on which no lint may speak."""

import pytest

from tests.compiler.lint.marked import chain, check
from tests.tools import compile_text


def conv(out, kernel, more=""):
    options = f"out_channels: {out}, kernel_size: {kernel}, padding: {kernel // 2}"
    return f"conv2d: {{{options}{more}}}"


RELU, RELU6 = "relu: {inplace: true}", "relu6: {inplace: true}"
IMAGE, CLASSES = "[3, 32, 32]", "train: {loss: cross_entropy}"
POOLED = "adaptive_avg_pool2d: 1; flatten"
PARTS = {
    "AlexNet": (IMAGE, f"{conv(8, 5)}; {RELU}; local_response_norm: 5; max_pool2d: 2; flatten; dropout; linear: 32; {RELU}; dropout; linear: 32; {RELU}; linear: 10", CLASSES),
    "MobileNetV2": (IMAGE, f"{conv(8, 3)}; batch_norm; {RELU6}; sequential: [{conv(8, 3, ', groups: 8')}, batch_norm, {RELU6}, {conv(4, 1)}, batch_norm]; sequential: [{conv(24, 1)}, batch_norm, {RELU6}]; {POOLED}; dropout: 0.2; linear: 10", CLASSES),
    "EfficientNet": (IMAGE, f"{conv(8, 3)}; {{name: h, silu: {{inplace: true}}}}; adaptive_avg_pool2d: 1; {conv(2, 1)}; silu: {{inplace: true}}; {conv(8, 1)}; sigmoid; expr: h * prev; {POOLED}; dropout: {{p: 0.2, inplace: true}}; linear: 10", CLASSES),
    "DenseNet": (IMAGE, f"{{name: h, {conv(8, 3)}}}; batch_norm; {RELU}; {conv(4, 3)}; concat: [h, prev]; batch_norm; {RELU}; {POOLED}; linear: 10", CLASSES),
    "SqueezeNet": (IMAGE, f"{conv(8, 3)}; {RELU}; dropout; {conv(10, 1)}; {RELU}; {POOLED}", CLASSES),
    "ShuffleNet": (IMAGE, f"{conv(8, 3)}; reshape: [2, 4, 32, 32]; permute: [0, 2, 1, 3, 4]; reshape: [8, 32, 32]; relu", ""),
    "ConvNeXt": (IMAGE, f"{conv(8, 3)}; residual: [{conv(8, 7, ', groups: 8')}, {{permute: [0, 2, 3, 1]}}, layer_norm, linear: 32, gelu, linear: 8, {{permute: [0, 3, 1, 2]}}]", ""),
    "ViT": (IMAGE, "conv2d: {out_channels: 16, kernel_size: 8, stride: 8}; expr: 'prev.flatten(2).transpose(1, 2)'; expr: 'cat([cls.expand(batch, 1, 16), prev], dim=1) + at'; transformer_encoder_layer: 2; layer_norm; expr: prev[:, 0]; linear: 10", CLASSES + "\ntensors: {cls: {shape: [1, 1, 16]}, at: {shape: [1, 17, 16]}}"),
    "Mixer": ("[16, 8]", "linear: 12; residual: [layer_norm, expr: prev.mT, linear: 4, gelu, linear: 16, expr: prev.mT]; layer_norm; expr: prev.mean(1); linear: 10", CLASSES),
    "DCGAN": ("[100]", f"linear: 128; reshape: [8, 4, 4]; batch_norm; {RELU}; conv_transpose2d: {{out_channels: 3, kernel_size: 4}}; tanh", "train: {loss: l1}"),
    "pix2pix": (IMAGE, f"{conv(8, 3)}; leaky_relu: {{negative_slope: 0.2, inplace: true}}; {conv(1, 3)}", "train: {loss: bce_with_logits}"),
    "PointNet": ("[1024, 3]", "permute: [0, 2, 1]; conv1d: {out_channels: 8, kernel_size: 1}; batch_norm; relu; adaptive_max_pool1d: 1; flatten; linear: 4; log_softmax", "train: {loss: nll}"),
    "AttentionPool": ("[seq, 8]", "{name: h, gru: 4}; linear: 4; tanh; linear: 1; softmax: 1; expr: (prev * h).sum(1); linear: 2", CLASSES),
    "SwiGLU": ("[seq, 8]", "{name: gate, linear: 16}; {name: up, from: input, linear: 16}; expr: silu(gate) * up; linear: 8", ""),
    "LoRA": ("[8]", "{name: base, linear: 8, frozen: true}; {from: input, linear: {out_features: 2, bias: false}}; {linear: {out_features: 8, bias: false}, init: {weight: zeros}}; add: [base, prev]", "train: {loss: mse}"),
    "StraightThrough": ("[8]", "linear: 4; expr: prev + (round(prev) - prev).detach(); linear: 8", "train: {loss: mse}"),
}  # fmt: skip


@pytest.mark.parametrize("name", PARTS)
def test_no_lint_speaks(name):
    check(chain(*PARTS[name]))


def test_a_sum_of_very_many_results():
    many = ", ".join(["a"] * 2000)
    found = compile_text(
        "name: Net\n" + chain("[4]", f"{{name: a, linear: 4}}; add: [{many}]; {RELU}")
    ).diagnostics
    assert {each.code for each in found} <= {"limit"}
