"""What generated classes do, beyond what the random specs reach."""

import inspect
import typing
from collections.abc import Sequence

import pytest
import torch
from torch import nn

from fcgen.compiler.resolve import names
from tests.tools import check_with_ruff_and_mypy, class_of, compile_text, source_of

TYPED = """
    name: Net
    params:
      rate: 0
      rates: [0, 0]
      ratio: 2
      kernel: [3, 1]
      mode: reflect
      stages: [[4, 0], [6, 0.5]]
      shape: [2, 8, 8]
    input: shape
    layers:
      - conv2d: {out_channels: int(2 * ratio), kernel_size: kernel, padding: 1, padding_mode: mode}
      - dropout: rate
      - repeat: {for: p, in: rates, layers: [dropout: p]}
      - flatten
      - repeat: {for: [size, p], in: stages, layers: [linear: size, dropout: p, relu]}
"""
GUARDED = """
    name: Net
    params: {size: 3, inner: 3, tied: 3, out: 1}
    input: [size]
    layers:
      - {name: first, residual: [linear: inner]}
      - {name: a, linear: size}
      - relu
      - {linear: tied, tie: a}
      - relu
      - {linear: out, init: {weight: [[1, 2, 3]]}}
"""
EXTRAS = """
    name: Net
    doc: |
      Quotes \"\"\" and a backslash \\ stay text.
    params: {max: 3, range: 2, type: 2, l: 1}
    inputs:
      tokens: {shape: [seq], dtype: int64}
      min: [4]
    tensors:
      scale: {value: [1, 2, 3, 4], buffer: true}
      offset: {shape: [4], init: {normal: {std: 0.1}}}
    blocks:
      Gaussian:
        input: [n]
        layers: [{name: mu, linear: 4}, {name: spread, from: input, linear: 4}]
        outputs: [mu, spread]
      Positions:
        input: {shape: [seq], dtype: int64}
        layers: [expr: "input[:, :, None] / 10 + arange(seq)[:, None]"]
    layers:
      - Positions
      - linear: max(max, 4)
      - {name: encoder, from: min, Gaussian: {}}
      - name: shared
        from: linear1
        linear: 4
      - repeat:
          times: range
          layers:
            - use: shared
            - expr: tanh(prev + encoder.mu[:, None] * scale + offset) / min(type, l)
      - module:
          class: tests.compiler.language.custom.Scale
          args: {factor: 2 * l, note: 'a "quoted" torch.word', table: {a: [1, l]}}
    outputs: [module1, encoder.spread]
"""
MASKED = """
    name: Net
    params: {heads: 2}
    inputs:
      x: [seq, 4]
      pad: {shape: [seq], dtype: bool}
      memory: [other, 4]
    layers:
      - multihead_attention: {num_heads: heads, causal: true, padding_mask: pad}
      - repeat:
          times: 2
          layers:
            - transformer_encoder_layer: {nhead: heads, dim_feedforward: 8, causal: true, padding_mask: pad}
      - from: [prev, memory]
        transformer_decoder_layer: {nhead: 2, dim_feedforward: 8, causal: true, padding_mask: pad}
"""


def test_params_are_typed_by_what_they_feed():
    make = class_of(TYPED)
    hints = {k: p.annotation for k, p in inspect.signature(make).parameters.items()}
    assert hints["rate"] is float
    assert hints["rates"] == Sequence[float]
    assert hints["kernel"] == tuple[int, int]
    assert hints["shape"] == tuple[int, int, int]
    assert hints["stages"] == Sequence[tuple[int, float]]
    assert "circular" in typing.get_args(hints["mode"])
    model = make(ratio=2.5, rates=[], shape=(1, 5, 6), stages=[(3, 0.1)])
    assert model.conv1.out_channels == 5
    assert model(torch.ones(2, 1, 5, 6)).shape == (2, 3)


@pytest.mark.parametrize("wrong", [{"inner": 1}, {"tied": 5}, {"out": 2}])
def test_the_constructor_refuses_what_pytorch_would_run(wrong):
    make = class_of(GUARDED)
    assert make()(torch.ones(2, 3)).shape == (2, 1)
    with pytest.raises(ValueError, match="!="):
        make(**wrong)
    assert compile_text(GUARDED, wrong).network is None


def test_tensors_several_outputs_and_names_that_hide_builtins():
    model = class_of(EXTRAS)().double()
    tokens, extra = torch.ones(2, 5, dtype=torch.long), torch.ones(2, 4).double()
    out, spread = model(tokens, extra)
    mu, expected_spread = model.encoder(extra)
    x = model.shared(model.linear1(0.1 + torch.arange(5.0).double()[None, :, None]))
    for _ in range(2):
        x = torch.tanh(model.shared(x) + mu[:, None] * model.scale + model.offset)
    torch.testing.assert_close((out, spread), (2 * x, expected_spread))
    assert model.module1.settings == {
        "note": 'a "quoted" torch.word',
        "table": {"a": [1, 1]},
    }
    assert "scale" in dict(model.named_buffers())
    assert model.__doc__.startswith('Quotes """ and a backslash \\ stay text.')


@torch.no_grad()
def test_causal_layers_see_neither_padding_nor_the_future():
    model = class_of(MASKED)().eval()
    x, memory = torch.randn(2, 6, 4), torch.randn(2, 3, 4)
    pad = torch.tensor([[True, True] + [False] * 4, [False] * 5 + [True]])
    out = model(x, pad, memory)
    assert out.isfinite().all()
    for row, real in enumerate([slice(2, 4), slice(0, 3)]):
        part = slice(row, row + 1)
        alone = model(x[part, real], pad[part, real], memory[part])
        torch.testing.assert_close(out[part, real], alone, atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize(
    ("layers", "stated"),
    [
        ("[conv1d: {out_channels: 2, kernel_size: 5}]", "t is at least 5"),
        ("[max_pool1d: 2, max_pool1d: 2, upsample: {scale_factor: 4}, add: [input, prev]]", "t is a multiple of 4"),
        ("[conv1d: {out_channels: 2, kernel_size: 3, stride: 2}, conv_transpose1d: {out_channels: 2, kernel_size: 3, stride: 2}, add: [input, prev]]", "t is 1 more than a multiple of 2 and at least 3"),
        ("[adaptive_avg_pool1d: 7, add: [input, prev]]", "t is 7"),
    ],
)  # fmt: skip
def test_a_requirement_on_a_free_size_is_exactly_what_pytorch_needs(layers, stated):
    text = f"name: Net\ninput: [2, t]\nlayers: {layers}"
    assert compile_text(text).require().requirements == (stated,)
    model = class_of(text)()
    assert stated in model.__doc__
    for t in range(2, 14):
        if compile_text(text, {"t": t}).network:
            model(torch.ones(1, 2, t))
        else:
            with pytest.raises((RuntimeError, AssertionError)):
                model(torch.ones(1, 2, t))


def test_the_reserved_names_are_those_of_pytorch():
    def public(module):
        return {name for name in dir(module) if not name.startswith("_")}

    assert public(nn.Module()) == names.MODULE_ATTRIBUTES
    assert public(nn.ModuleDict()) - public(nn.Module()) == names.DICT_ATTRIBUTES
    assert public(nn.Sequential()) - public(nn.Module()) == names.SEQUENTIAL_ATTRIBUTES


def test_all_of_this_and_long_names_pass_ruff_and_mypy(tmp_path):
    long = "_that_has_a_name_of_quite_unreasonable_length"
    wordy = TYPED.replace("rate", f"rate{long}").replace("Net", "Net" + "Work" * 16)
    texts = [
        TYPED,
        GUARDED,
        EXTRAS,
        MASKED,
        wordy,
        GUARDED.replace("size", f"size{long}"),
    ]
    for number, text in enumerate(texts):
        (tmp_path / f"net{number}.py").write_text(source_of(text))
    for number, text in enumerate([TYPED, GUARDED, wordy]):
        (tmp_path / f"chain{number}.py").write_text(source_of(text, "sequential"))
    check_with_ruff_and_mypy(tmp_path)
