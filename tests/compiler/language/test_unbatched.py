"""An input without its batch is refused where PyTorch would take another axis for it."""

import copy
import pickle

import pytest
import torch

from tests.tools import class_of, source_of

STYLES = ["", "style: sequential,", "style: sequential, container: null,"]
# On an input of [4, 4], each of these runs without the batch too, and means something else.
MISREADING = [
    "lstm: 3, linear: 2",
    "multihead_attention: 2",
    "transformer_encoder_layer: {nhead: 2, dim_feedforward: 4}",
    "conv1d: {out_channels: 4, kernel_size: 1}",
    "softmax: 1",
    "batch_norm",
    "flatten",
    "reshape: [-1]",
    "expr: prev.sum(dim=1)",
    "expr: 'prev[:, -1]'",
    "expr: prev @ prev.mT",
    "expr: 'prev / prev.shape[1]'",
    "expr: 'prev + arange(prev.shape[1])'",
    "repeat: {times: 2, layers: [gru: 4]}",
]


def spec(layers, style="", shape="[4, 4]"):
    return f"{{name: N, input: {shape}, {style} layers: [{layers}]}}"


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("layers", MISREADING)
def test_a_missing_batch_is_refused(layers, style):
    model = class_of(spec(layers, style))()
    for each in (model, copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        each(torch.randn(2, 4, 4))
        with pytest.raises(AssertionError, match=r"\(batch, 4, 4\)"):
            each(torch.randn(4, 4))


@pytest.mark.parametrize(
    ("shape", "layers"),
    [
        ([4], "linear: 8, relu, dropout: 0.1, layer_norm, linear: 2, softmax"),
        ([4], "linear: 4, expr: 'cat([prev, input], dim=-1) / prev.shape[-1]'"),
        (
            [3, 4],
            "mlp: [8], softmax: -1, expr: 'prev[..., :2] - prev.mean(-1, keepdim=True)'",
        ),
    ],
)
def test_a_dense_network_takes_one_bare_sample(shape, layers):
    model, x = class_of(spec(layers, shape=shape))().eval(), torch.randn(2, *shape)
    torch.testing.assert_close(model(x[0]), model(x)[0])


def test_a_flatten_before_a_linear_needs_no_check():
    assert "_assert" not in source_of(spec("flatten, linear: 2"))


def test_a_size_that_is_read_by_its_axis_needs_the_check():
    layers = "{name: places, expr: arange(seq)}, expr: 'input + places[:, None]'"
    with pytest.raises(AssertionError, match=r"\(batch, seq, 4\)"):
        class_of(spec(layers, shape="[seq, 4]"))()(torch.randn(4, 4))


def test_only_the_model_checks():
    text = """
        name: N
        input: {shape: [seq], dtype: int64}
        blocks: {Core: {input: [seq, n], layers: [gru: n]}}
        layers: [embedding: {num_embeddings: 5, embedding_dim: 4}, Core, Core]
    """
    assert source_of(text).count("_assert") == 1
    with pytest.raises(AssertionError, match=r"\(batch, seq\)"):
        class_of(text)()(torch.arange(5))


@pytest.mark.parametrize("style", STYLES[::2])
def test_fx_compile_and_export_accept_the_check(style):
    model = class_of(spec("conv1d: {out_channels: 4, kernel_size: 1}", style))()
    x = torch.randn(2, 4, 4)
    for traced in (
        torch.fx.symbolic_trace(model),
        torch.compile(model, fullgraph=True, backend="eager"),
        torch.export.export(model, (x,)).module(),
    ):
        torch.testing.assert_close(traced(x), model(x))
