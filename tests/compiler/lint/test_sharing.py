"""Weights, statistics and inputs that are shared otherwise than their author thinks."""

import math

import pytest
import torch
from torch.nn import functional as F

from tests.compiler.lint.marked import check, codes, spec
from tests.tools import class_of, compile_text

TOKENS = "{name: tokens, embedding: {num_embeddings: 200, embedding_dim: 64}%s}"
HEAD = "{linear: {out_features: 200, bias: false}, tie: tokens}"
SMALL = "{weight: {normal: {std: 0.02}}}"
ENCODER = "transformer_encoder_layer: {nhead: 2, dim_feedforward: 8, causal: true}"
TIES = [
    (True, f"{TOKENS % ''}; {ENCODER}; {HEAD}", f"init: {{linear: {SMALL}}}"),
    (True, f"{TOKENS % ''}; {ENCODER}; {HEAD}; reshape: [8, 200]", ""),
    (True, f"{TOKENS % ''}; gru: 64; layer_norm; dropout; {HEAD}", ""),
    (True, f"{TOKENS % ', init: {weight: normal}'}; rms_norm; {HEAD}", ""),
    (False, f"{TOKENS % f', init: {SMALL}'}; {ENCODER}; {HEAD}", ""),
    (False, f"{TOKENS % ''}; {ENCODER}; {HEAD}", f"init: {{linear: {SMALL}, embedding: {SMALL}}}"),
    (False, f"{TOKENS % ''}; gru: 64; layer_norm; expr: prev / 8; {HEAD}", ""),
    (False, f"{TOKENS % ''}; gru: 64; layer_norm; {HEAD}; expr: prev / 8", ""),
    (False, f"{TOKENS % ''}; layer_norm; linear: 200", f"init: {{linear: {SMALL}}}"),
]  # fmt: skip


@pytest.mark.parametrize(("is_wrong", "layers", "rest"), TIES)
def test_a_tied_head_warns_if_its_first_loss_is_far_above_chance(
    is_wrong, layers, rest
):
    text = spec("[8], dtype: int64}", layers, rest).replace(
        "input: ", "input: {shape: "
    )
    torch.default_generator.manual_seed(0)
    tokens = torch.randint(200, (16, 9))
    loss = F.cross_entropy(class_of(text)()(tokens[:, :-1]).mT, tokens[:, 1:])
    assert (loss > 2 * math.log(200)) == is_wrong
    assert codes(text) == ["tied-init"] * is_wrong


def test_an_init_that_a_tie_drops():
    text = """
        input: {shape: [8], dtype: int64}
        init: {linear: {weight: {normal: {std: 0.02}}}}
        layers:
          - {name: tokens, embedding: {num_embeddings: 200, embedding_dim: 8}}
          - lstm: 8
          - {name: head, linear: 200, tie: tokens}  # warning[tied-init]
        """
    check(text, "the top-level init for linear does not apply", "on tokens")
    assert class_of("        name: Net" + text)().head.weight.std() > 0.5


BN = "{name: bn, batch_norm: {momentum: 0.5}}"
SHIFT = "{linear: 4, init: {bias: 5}}"
NORMS = [
    (True, f"{BN}; relu; {SHIFT}; use: bn"),
    (True, f"{{name: g, sequential: [{BN}, relu, {SHIFT}]}}; use: g"),
    (True, f"{BN}; repeat: {{times: 2, layers: [relu, {SHIFT}, use: bn]}}"),
    (True, f"{BN}; {{from: input, linear: 4, init: {{bias: 5}}}}; use: bn; add: [bn, prev]"),
    (False, f"{BN}; relu; {SHIFT}; batch_norm: {{momentum: 0.5}}"),
    (False, f"{{name: ln, layer_norm: {{}}}}; {SHIFT}; use: ln"),
    (False, f"{BN}; expr: input * 1.0; use: bn; add: [bn, prev]"),
]  # fmt: skip


@pytest.mark.parametrize(("is_wrong", "layers"), NORMS)
def test_a_shared_norm_warns_if_eval_mode_differs_from_training(is_wrong, layers):
    text = spec("[4]", layers)
    torch.default_generator.manual_seed(0)
    model, x = class_of(text)(), torch.randn(512, 4)
    for _ in range(20):
        trained = model(x)
    assert ((model.eval()(x) - trained).abs().mean() > 0.1) == is_wrong
    assert codes(text) == ["shared-norm"] * is_wrong


def test_a_block_that_runs_again_is_reported_where_it_is_used():
    check(
        """
        input: [4]
        blocks:
          Cell: {input: [4], layers: [linear: 4, batch_norm, relu]}
        layers:
          - {name: cell, Cell: {}}
          - use: cell  # warning[shared-norm]
        """,
        "cell.bn1",
    )


def test_siamese_towers_and_frozen_norms_may_be_shared():
    tower = (
        "{name: t, sequential: [linear: 4, batch_norm, relu, linear: 4, batch_norm]}"
    )
    assert (
        codes(spec("{a: [4], b: [4]}", f"{tower}; {{from: b, use: t}}; add: [t, prev]"))
        == []
    )
    frozen = "{name: bn, batch_norm: {}, frozen: true}; relu; linear: 4; use: bn"
    assert codes(spec("[4]", frozen)) == []


@pytest.mark.parametrize(
    ("mixes", "layer"),
    [
        (True, "batch_norm: {track_running_stats: false}"),
        (True, "BatchNorm1d: {track_running_stats: false, affine: false}"),
        (False, "batch_norm"),
        (False, "instance_norm: {track_running_stats: false}"),
    ],
)
def test_batch_statistics_warns_if_samples_mix_in_eval_mode(mixes, layer):
    text, x = spec("[3, 4]", layer), torch.randn(6, 3, 4)
    model = class_of(text)().eval()
    assert torch.allclose(model(x)[:2], model(x[:2]), atol=1e-5) != mixes
    assert codes(text) == ["batch-statistics"] * mixes


def repeated(layers):
    return spec(
        "{x: [6]}",
        f"{{name: heads, repeat: {{for: i, in: range(2), layers: [{layers}]}}}}",
    )


@pytest.mark.parametrize(
    "layers",
    [
        "{from: input, linear: 6}, relu",
        "{from: [input], linear: 6}, relu",
        "{from: input, expr: prev * 2}, linear: 6, relu",
        "sequential: [{from: input, linear: 6}, relu]",
        "{expr: 'input[:, 3 * i : 3 * i + 3]'}, linear: 6, relu",
    ],
)
def test_passes_that_name_their_input_still_form_a_chain(layers):
    text = repeated(layers)
    assert codes(text) == ["repeat-input"]
    model, seen = class_of(text)(), []
    first, second = (m for m in model.modules() if isinstance(m, torch.nn.Linear))
    second.register_forward_pre_hook(lambda _, inputs: seen.extend(inputs))
    model(torch.randn(8, 6))
    (gradient,) = torch.autograd.grad(seen[0].sum(), first.weight)
    assert gradient.any()


def test_the_fix_for_passes_side_by_side_is_parallel():
    text = repeated("{from: input, linear: 6}, relu")
    assert "`parallel`" in compile_text(text).diagnostics[0].help
    assert codes(text.replace("repeat", "parallel")) == []


def test_passes_that_read_past_each_other_leave_only_the_last():
    text = repeated("{from: x, linear: 6}, relu")
    assert codes(text) == ["repeat-input"]
    model = class_of(text)()
    model(torch.randn(2, 6)).sum().backward()
    assert [each.grad is None for each in model.parameters()] == [
        True,
        True,
        False,
        False,
    ]


@pytest.mark.parametrize(
    "layers",
    [
        "linear: 6, relu",
        "{from: prev, linear: 6}, relu",
        "{from: input, linear: 6}, relu, add: [input, prev]",
        "{name: a, from: input, linear: 6}, {from: input, linear: 6}, expr: a * prev",
        "expr: input + x, linear: 6, relu",
    ],
)
def test_chains_that_are_meant(layers):
    assert codes(repeated(layers)) == []
