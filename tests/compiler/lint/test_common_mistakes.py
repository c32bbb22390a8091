"""Mistakes from public bug reports, and their look-alikes that are right."""

import pytest

from fcgen.compiler.lint import LINTS
from fcgen.compiler.pipeline import compile_spec
from tests.compiler.lint.marked import chain, check
from tests.tools import ROOT, compile_text

POOLS = "max_pool2d: 2;" * 4
UP = "{name: skip, relu: }; max_pool2d: 2; {name: up, upsample: {scale_factor: 2}}"
TABLE = "embedding: {num_embeddings: 50, embedding_dim: 8}"
TOKENS = "{shape: [12], dtype: int64}"

ERRORS = [
    ("[512, 1, 1]", "flatten; linear: {in_features: 2048, out_features: 10}  # error[size-mismatch]", "", ["2048", "512", "drop in_features"]),
    ("[8]", "linear: 16; batch_norm2d  # error[rank-mismatch]", "", ["batch_norm1d"]),
    ("[1, 28, 28]", POOLS + "max_pool2d: 2  # error[too-small]", "", [f"{n}, {n})" for n in (28, 14, 7, 3, 1)]),
    ("[1, 175, 175]", UP + "; concat: [skip, up]  # error[shape-mismatch]", "", ["175, 175) from skip", "174, 174) from up"]),
    ("[10, 1024]", "multihead_attention: 12  # error[not-divisible]", "", ["8", "16"]),
    ("[12]", TABLE + "  # error[dtype-mismatch]", "", ["dtype: int64"]),
    ("[8]", "linear: 4", "input: [4]  # error[duplicate-key]", ["2", "5"]),
    ("[8]", "{name: a, linear: 4}; {name: a, relu: }  # error[duplicate-name]", "", ["lines 4 and 5"]),
    ("[8]", "linear: 4", "lr: 0.1  # error[unknown-key]", ["train"]),
    ("[8]", "linear: {out_features: 4, bais: false}  # error[unknown-option]", "", ["bias"]),
    ("[8]", "rleu  # error[unknown-kind]", "", ["relu"]),
    ("[8]", "dense: 64  # error[unknown-kind]", "", ["linear"]),
    ("[8]", "linear: {units: 64}  # error[unknown-option]", "", ["out_features"]),
    ("[1, 8, 8]", "max_pool2d: {kernel_size: (3, 3)}  # error[yaml-syntax]", "", ["[3, 3]"]),
    ("[8]", "leaky_relu: true  # error[wrong-type]", "", ["number"]),
    ("[8]", "linear: 4; sigmoid; relu: {inplace: true}  # error[inplace-breaks]", "", ["sigmoid on line 5"]),
]  # fmt: skip
LINTED = [
    ("[8]", "{name: a, linear: 8}; relu: {inplace: true}  # error[inplace-overwrites]; add: [a, prev]", "", ["add on line 6"]),
    ("[8]", "relu: {inplace: true}  # error[inplace-overwrites]; linear: 4", "", ["caller"]),
    ("[8]", "linear: 3; softmax  # error[loss-mismatch]", "train: {loss: cross_entropy}", ["cross_entropy on line 6"]),
    ("[8]", "linear: 3; softmax: 0  # error[samples-mix]", "", ["batch"]),
    ("[8]", "{name: value, linear: 1}; {name: gain, from: input, linear: 4}; expr: value + gain - gain.mean()  # error[samples-mix]", "", ["batch"]),
    ("[8]", "linear: 1; softmax  # error[softmax-of-one]", "", ["sigmoid"]),
    ("[36, 8]", "linear: 16; batch_norm1d  # warning[wrong-axis]", "", ["36 positions"]),
    ("[36, 8]", "linear: 16; batch_norm1d: 36  # warning[wrong-axis]", "", ["36 positions"]),
    ("[1, 28, 28]", "linear: 10  # warning[missing-flatten]", "", ["flatten"]),
    ("[8]", "linear: 16; linear: 4  # warning[stacked-linear]", "", ["linear on line 4"]),
    ("[8]", "linear: 16  # warning[unused]; {from: input, linear: 4}", "", ["linear1"]),
    ("[8]", "linear: 4", "params: {width: 4}  # warning[unused]", ["width"]),
]  # fmt: skip
LEFT_ALONE = [
    ("[8]", "linear: 3; log_softmax", "train: {loss: nll}"),
    ("[8]", "linear: 1; sigmoid", "train: {loss: mse}"),
    ("[8]", "linear: 1; sigmoid", "train: {loss: bce}"),
    ("[8]", "{name: gate, linear: 1}; expr: input * sigmoid(gate)", ""),
    ("[8]", "{name: value, linear: 1}; {name: gain, from: input, linear: 4}; expr: 'value + gain - gain.mean(dim=1, keepdim=True)'", ""),
    (TOKENS, TABLE + "; conv1d: {out_channels: 4, kernel_size: 3}; batch_norm; relu; lstm: 4", ""),
    ("[8]", "linear: 16; relu; {linear: 4, init: {weight: zeros, bias: zeros}}", ""),
    ("[3, 8, 8]", "conv2d: {out_channels: 4, kernel_size: 3, bias: true}; batch_norm", ""),
    ("[8]", "linear: 16; batch_norm", ""),
    ("[36, 8]", "linear: 16", ""),
    (TOKENS, TABLE + "; linear: 50", ""),
]  # fmt: skip


@pytest.mark.parametrize(("shape", "layers", "rest", "said"), ERRORS + LINTED)
def test_is_found_at_its_line(shape, layers, rest, said):
    check(chain(shape, layers, rest), *said)


@pytest.mark.parametrize(("shape", "layers", "rest", "said"), LINTED)
def test_ignore_lifts_a_lint(shape, layers, rest, said):
    text = chain(shape, layers, rest)
    (found,) = check(text)
    lifted = compile_text(f"name: Net\n{text}\nignore: [{found.code}]")
    assert lifted.diagnostics == [] and lifted.network


@pytest.mark.parametrize(("shape", "layers", "rest", "said"), ERRORS)
def test_ignore_lifts_no_error(shape, layers, rest, said):
    text = chain(shape, layers, rest)
    (found,) = check(text)
    codes = ", ".join([*LINTS, found.code])
    after = compile_text(f"name: Net\n{text}\nignore: [{codes}]")
    assert found in after.diagnostics and after.network is None


@pytest.mark.parametrize(("shape", "layers", "rest"), LEFT_ALONE)
def test_is_left_alone(shape, layers, rest):
    check(chain(shape, layers, rest))


@pytest.mark.parametrize(
    "path", sorted(ROOT.glob("specs/**/*.yaml")), ids=lambda p: p.name
)
def test_real_architectures_raise_no_alarm(path):
    assert compile_spec(path).diagnostics == []
