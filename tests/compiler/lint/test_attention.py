"""Attention that runs and is wrong: a lint speaks just where PyTorch shows the fault."""

import random

import pytest
import torch

from tests.compiler.lint.marked import chain, check, codes, spec
from tests.tools import class_of


def model_of(text):
    torch.default_generator.manual_seed(0)
    return class_of(text)().eval()


PADDED = "{x: [6, 8], pad: {shape: [6], dtype: bool}, keep: [6]}"
SCORES = "{name: q, linear: 8}; {name: s, expr: q @ x.mT / 4}; {name: m, expr: 'pad[:, None]'}"
SOFTMAX = "softmax: -1"
MASKS = [
    (True, f"expr: 's.masked_fill(m, -1e-9)'; {SOFTMAX}"),
    (True, "expr: 'softmax(s.masked_fill(m, 0), dim=-1)'"),
    (True, "expr: 's.masked_fill(m, 1e9).log_softmax(2).exp()'"),
    (True, f"expr: 'where(~m, s, -1)'; dropout; expr: prev / 2; {SOFTMAX}"),
    (True, f"expr: 'where(m, zeros_like(s), s)'; {SOFTMAX}"),
    (True, f"expr: s + m.float() * -1e-9; {SOFTMAX}"),
    (True, f"expr: s - m.float(); {SOFTMAX}"),
    (True, f"expr: s * (~m).float(); {SOFTMAX}"),
    (True, f"expr: 's + (1 - keep[:, None]) * -1e-9'; {SOFTMAX}"),
    (True, f"expr: 'zeros_like(s).masked_fill(m, -1e-9)'; add: [s, prev]; {SOFTMAX}"),
    (True, "expr: 's.masked_fill(m, -1e-9).mT'; softmax: 1; expr: prev.mT"),
    (True, f"expr: 's * keep[:, None]'; {SOFTMAX}"),
    (True, f"expr: 'keep.unsqueeze(1) * s / 2'; {SOFTMAX}"),
    (False, f"expr: 's * keep[:, None] + (keep[:, None] - 1) * 1e9'; {SOFTMAX}"),
    (False, "expr: '(s * keep[:, None]).softmax(-1) * keep[:, None]'"),
    (False, "expr: '(s * (~m).float()).softmax(-1).masked_fill(m, 0)'"),
    (False, f"expr: 's.masked_fill(m, -inf)'; {SOFTMAX}"),
    (False, f"expr: 's.masked_fill(m, -1e4)'; {SOFTMAX}"),
    (False, f"expr: 'where(m, -100, s)'; {SOFTMAX}"),
    (False, f"expr: 's + (1 - keep[:, None]) * -1e4'; {SOFTMAX}"),
    (False, f"expr: s * (~m).float() - 1e9 * m.float(); {SOFTMAX}"),
    (False, f"expr: 's.masked_fill(m, 0).masked_fill(m, -1e9)'; {SOFTMAX}"),
    (False, "expr: 's.softmax(-1).masked_fill(m, 0)'"),
    (False, "expr: 's.masked_fill(m, 1e9)'; softmin: -1"),
]


@pytest.mark.parametrize(("is_weak", "layers"), MASKS)
def test_a_mask_is_weak_if_padding_gets_weight(is_weak, layers):
    text = spec(PADDED, f"{SCORES}; {layers}", "ignore: [unused]")
    pad = torch.arange(6).expand(2, 6) >= 3
    weights = model_of(text)(torch.randn(2, 6, 8), pad, (~pad).float())
    assert (weights[..., 3:].sum(-1).mean() > 1e-3) == is_weak
    assert codes(text) == ["weak-mask"] * is_weak


@pytest.mark.parametrize(
    ("is_weak", "formula"),
    [
        (True, "(input @ input.mT / 8).tril().softmax(-1) @ input"),
        (True, "scaled_dot_product_attention(input, input, input, ones(6, 6).tril())"),
        (False, "scaled_dot_product_attention(input, input, input, ones(6, 6).tril().bool())"),
        (False, "(input @ input.mT).masked_fill(ones(6, 6).tril() == 0, -inf).softmax(-1) @ input"),
    ],
)  # fmt: skip
def test_a_weak_causal_mask(is_weak, formula):
    text = spec("[6, 8]", f"expr: '{formula}'")
    assert sees_the_future(text) == is_weak
    assert codes(text) == ["weak-mask"] * is_weak


def test_a_weak_mask_is_found_through_a_block_and_a_param():
    check(
        """
        inputs: {x: [6], pad: {shape: [6], dtype: bool}}
        blocks:
          Hide:
            params: {fill: -1.0e-9}
            inputs: {scores: [n], pad: {shape: [n], dtype: bool}}
            layers:
              - expr: scores.masked_fill(pad, fill)  # warning[weak-mask]
        layers:
          - {from: [x, pad], Hide: {}}
          - softmax
        """,
        "-1e-09",
        "masked_fill(mask, -inf)",
    )


@pytest.mark.parametrize(
    "layers",
    [
        "expr: 'x.masked_fill(pad[..., None], 0)'; softmax: -1",  # whole rows
        "expr: 'x.masked_fill(pad[..., None], 0)'; linear: 1; softmax: 1",  # features
        "expr: 'x * keep[..., None]'; softmax: -1",  # whole rows
        "expr: 'x[..., 0] * keep'; softmax: -1",  # a factor for each score
        "expr: '30 * (x[..., 0] - 0.35 * pad.float())'; log_softmax",  # a margin
    ],
)
def test_what_is_no_attention_mask(layers):
    assert codes(spec(PADDED, layers, "ignore: [unused]")) == []


QK = "{name: q, linear: 8}; {name: s, expr: q @ input.mT}; {name: v, expr: ones_like(input)}"
PRODUCTS = [
    (True, "expr: s.softmax(1) @ v"),
    (True, "{from: s, softmax: 1}; dropout; expr: 'matmul(prev, v)'"),
    (True, "expr: s.softmax(-1).mT @ v"),
    (True, "expr: (v.mT @ s.softmax(-1)).mT"),
    (True, "expr: '(s.softmax(1)[..., None] * v[:, None]).sum(2)'"),
    (True, "expr: 'stack([s, 2 * s], 1).softmax(1).flatten(0, 1) @ v.repeat_interleave(2, 0)'"),
    (True, "expr: s.log_softmax(1).exp() @ v"),
    (False, "expr: s.log_softmax(-1).exp() @ v"),
    (True, "expr: einsum('bqk,bkd->bqd', s.softmax(1), v)"),
    (True, "expr: einsum('bdk,bkq->bqd', v.mT, s.softmax(-1))"),
    (False, "expr: einsum('bdk,bkq->bqd', v.mT, s.softmax(1))"),
    (False, "expr: einsum('...qk,...kd', s.softmax(-1), v)"),
    (False, "expr: s.softmax(-1) @ v"),
    (False, "expr: s.softmax(1).mT @ v"),
    (False, "expr: (v.mT @ s.softmax(1)).mT"),
    (False, "expr: '(s.softmax(2)[..., None] * v[:, None]).sum(2)'"),
    (False, "expr: s.softmax(1); expr: '(prev / prev.sum(-1, keepdim=True)) @ v'"),
    (False, "expr: s.softmax(1); expr: 'prev @ v / prev.sum(-1, keepdim=True)'"),
    (False, "expr: s.softmax(-1) @ s.softmax(1).mT @ v"),
    (False, "expr: q.softmax(-1) @ (q.softmax(1).mT @ v)"),
]  # fmt: skip


@pytest.mark.parametrize(("is_wrong", "layers"), PRODUCTS)
def test_weights_are_on_the_wrong_axis_if_their_average_of_ones_is_not_one(
    is_wrong, layers
):
    text = spec("[6, 8]", f"{QK}; {layers}", "ignore: [unused]")
    average = model_of(text)(torch.randn(2, 6, 8))
    assert torch.allclose(average, torch.ones(()), atol=1e-4) != is_wrong
    assert codes(text) == ["softmax-axis"] * is_wrong


def test_the_help_names_the_softmaxs_own_axis():
    layers = "expr: (input @ input.mT).softmax(-1)  # warning[softmax-axis]; expr: prev.mT @ input"
    check(chain("[6, 8]", layers), "dim=1")


def test_assigning_items_to_clusters_is_no_mistake():
    check(chain("[6, 8]", "linear: 3; softmax: -1; expr: prev.mT @ input"))


SPLIT = (
    "expr: 'input.reshape(batch, 10, 4, 6).transpose(1, 2).reshape(batch * 4, 10, 6)'"
)
MERGE = "expr: 'prev.reshape(batch, 4, 10, 6).transpose(1, 2).reshape(batch, 10, 24)'"
HEADS = [
    (True, f"expr: 'input.reshape(batch * 4, -1, 6)'; {MERGE}"),
    (True, f"expr: '2 * input.view(-1, 10, 6) / 2'; {MERGE}"),
    (True, f"unflatten: {{dim: 2, unflattened_size: [4, 6]}}; expr: 'prev.reshape(-1, 10, 6)'; {MERGE}"),
    (True, f"flatten; expr: 'prev.reshape(-1, 10, 6)'; {MERGE}"),
    (True, f"{SPLIT}; expr: 'prev.reshape(batch, -1, 24)'"),
    (True, f"{SPLIT}; expr: 'prev.reshape(batch, 10, 4, 6).flatten(2)'"),
    (True, f"{SPLIT}; expr: 'unflatten(prev, 0, (batch, 4)).flatten(1, 2)'; reshape: [10, 24]"),
    (False, f"{SPLIT}; {MERGE}"),
    (False, "expr: 'input.reshape(batch * 10, 4, 6)'; expr: 'prev.reshape(batch, 10, 24)'"),
    (False, "expr: 'input.reshape(batch * 2, 5, 24)'; expr: 'prev.reshape(batch, 10, 24)'"),
]  # fmt: skip


@pytest.mark.parametrize(("is_scrambled", "layers"), HEADS)
def test_heads_are_scrambled_if_splitting_and_merging_moves_values(
    is_scrambled, layers
):
    text, x = spec("[10, 24]", layers), torch.randn(2, 10, 24)
    assert torch.equal(model_of(text)(x), x) != is_scrambled
    assert codes(text) == ["reshape-scrambles"] * is_scrambled


def sees_the_future(text):
    x = torch.randn(
        2, 6, 8, generator=torch.Generator().manual_seed(1), requires_grad=True
    )
    early = model_of(text)(x)[:, :3]
    (early * torch.randn_like(early)).sum().backward()
    return bool(x.grad[:, 3:].abs().max() > 1e-9)


def across(layers):
    return f"permute: [0, 2, 1]; {layers}; expr: prev.mT"


def by_hand(mask=""):
    return f"expr: '(prev @ prev.mT / 8){mask}.softmax(-1) @ prev'"


def by_einsum(mask=""):
    weights = f"(einsum('bqd,bkd->bqk', prev, prev) / 8){mask}.softmax(-1)"
    return f"expr: einsum('bqk,bdk->bqd', {weights}, prev.mT)"


ENCODER = "transformer_encoder_layer: {nhead: 2, dim_feedforward: 8"
CONV = "conv1d: {out_channels: 8, kernel_size: 3"
IN_HEADS = "reshape: [6, 2, 4]; permute: [0, 2, 1, 3]; expr: 'scaled_dot_product_attention(prev, prev, prev{}).transpose(1, 2).flatten(2)'"
CAUSAL = [
    ENCODER + ", causal: true}",
    "multihead_attention: {num_heads: 2, causal: true}",
    IN_HEADS.format(", is_causal=True"),
    IN_HEADS.format(", ones(6, 6).tril().bool()"),
    by_hand(".masked_fill(ones(6, 6).triu(1).bool(), -inf)"),
    by_hand(".masked_fill(arange(6)[:, None] < arange(6), -inf)"),
    by_einsum(".masked_fill(ones(6, 6).triu(1).bool(), -inf)"),
    across(f"zero_pad1d: [2, 0]; {CONV}}}"),
    across(f"expr: 'pad(prev, (4, 0))'; {CONV}, dilation: 2}}"),
    across(f"{CONV}, padding: 2}}; expr: 'prev[..., :-2]'"),
]
LEAKING = [
    ENCODER + "}",
    "multihead_attention: 2",
    IN_HEADS.format(""),
    by_hand(),
    by_einsum(),
    "gru: {hidden_size: 4, bidirectional: true}",
    across(CONV + ", padding: 1}"),
    across("avg_pool1d: {kernel_size: 3, stride: 1, padding: 1}"),
    across(f"zero_pad1d: [0, 2]; {CONV}}}"),
    across(f"zero_pad1d: 1; {CONV}}}"),
    across(f"{CONV}, padding: 2}}; expr: 'prev[:, :, 2:]'"),
    across("group_norm: 2"),
    "layer_norm: [6, 8]",
]
HARMLESS = [
    "linear: 8; gelu",
    "layer_norm",
    "lstm: 8",
    "residual: [dropout, tanh]",
    across(f"zero_pad1d: [1, 0]; {CONV}, padding: same}}; expr: 'prev[..., :-1]'"),
    across("conv1d: {out_channels: 8, kernel_size: 1}"),
]
BAND = ".masked_fill(ones(6, 6).tril(1).triu(-1) == 0, -inf)"
LEAKING_AFTER = ["expr: 'prev - prev.mean(1, keepdim=True)'", across("linear: 6")]


@pytest.mark.parametrize("later", LEAKING + LEAKING_AFTER + HARMLESS + CAUSAL)
def test_a_layer_after_a_causal_one(later):
    text = spec("[6, 8]", f"{CAUSAL[0]}; {later}")
    assert sees_the_future(text) == (later in LEAKING + LEAKING_AFTER)
    assert codes(text) == ["future-leak"] * (later in LEAKING + LEAKING_AFTER)


@pytest.mark.parametrize("seed", range(20))
def test_a_window_leaks_if_its_padding_and_cuts_let_it_look_ahead(seed):
    rng = random.Random(seed)
    kind, dilation = rng.choice(["conv1d", "conv_transpose1d"]), rng.randint(1, 2)
    front, back, own = rng.randint(2, 4), rng.randint(2, 4), rng.randint(0, 2)
    growth = 2 * own - 2 * dilation
    extra = front + back + (growth if kind == "conv1d" else -growth)
    start = rng.randint(0, extra)
    window = across(
        f"zero_pad1d: [{front}, {back}]; {kind}: {{out_channels: 8, kernel_size: 3, "
        f"padding: {own}, dilation: {dilation}}}; expr: 'prev[..., {start}:{start + 6}]'"
    )
    text = spec("[6, 8]", f"{CAUSAL[0]}; {window}")
    assert ("future-leak" in codes(text)) == sees_the_future(text)


@pytest.mark.parametrize("seed", range(20))
def test_a_random_stack_with_a_causal_layer_warns_if_it_leaks(seed):
    rng = random.Random(seed)
    layers = [
        rng.choice(CAUSAL),
        *rng.sample(HARMLESS, 2),
        *rng.sample(LEAKING, seed % 2),
    ]
    rng.shuffle(layers)
    text = spec("[6, 8]", "; ".join(layers))
    assert ("future-leak" in codes(text)) == sees_the_future(text)


@pytest.mark.parametrize(
    "layers",
    [
        f"{LEAKING[0]}; {LEAKING[1]}",
        f"lstm: 8; {LEAKING[1]}",
        f"{by_hand(BAND)}; {LEAKING[0]}",
        f"{CAUSAL[0]}; {LEAKING[0]}; expr: prev.mean(1)",
        f"{CAUSAL[0]}; {LEAKING[0]}; expr: 'prev[:, -1]'",
        f"{CAUSAL[0]}; {{{LEAKING[0]}, ignore: [future-leak]}}",
    ],
)
def test_nothing_leaks_where_no_step_should_be_blind_to_later_ones(layers):
    check(chain("[6, 8]", layers))


def test_steps_that_are_folded_into_the_batch_still_leak():
    layers = (
        f"{CAUSAL[0]}; {LEAKING[0]}  # warning[future-leak]; expr: 'prev.flatten(0, 1)'"
    )
    check(chain("[seq, 8]", layers), "`causal: true`", "on line 4")


@pytest.mark.parametrize(("source", "found"), [("src", []), ("tgt", ["future-leak"])])
def test_a_decoder_may_see_all_of_another_sequence(source, found):
    layers = (
        f"{{name: memory, from: {source}, {LEAKING[0]}}};"
        "{from: [tgt, memory], transformer_decoder_layer: {nhead: 2, causal: true}};"
        "{from: [prev, memory], multihead_attention: 2}"
    )
    text = spec("{src: [seq, 8], tgt: [seq, 8]}", layers, "ignore: [unused]")
    assert codes(text) == found
