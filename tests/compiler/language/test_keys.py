"""Checkpoint keys are a promise: these lists never change."""

import pytest
import torch
from torch import nn

from tests.tools import class_of, compile_text

HEAD = "name: Net\nparams: {sizes: [4, 4], deep: false}\ninput: [3]\n"


def modules_with_weights(layers, extra="", **arguments):
    text = f"{HEAD}{extra}\nlayers: {layers}\n"
    keys = list(class_of(text)(**arguments).state_dict())
    state = compile_text(text, arguments).require().state()
    assert sorted(keys) == sorted(entry.key for entry in state)
    return [key.removesuffix(".weight") for key in keys if key.endswith(".weight")]


SEQUENTIAL = "style: sequential"
BLOCK = "blocks: {MLPBlock: {input: [n], layers: [linear: n]}, Res2: {input: [n], layers: [prelu]}}"


@pytest.mark.parametrize(
    ("layers", "extra", "keys"),
    [
        ("[linear: 2, dropout, linear: 2]", "", ["linear1", "linear2"]),
        ("[{name: first, linear: 2}, linear: 2]", "", ["first", "linear2"]),
        ("[batch_norm, layer_norm, BatchNorm1d, rms_norm]", "", ["bn1", "norm1", "bn2", "norm2"]),
        ("[{name: a.0, linear: 2}, relu, {name: b.x, linear: 2}, {name: a.1, mlp: [2]}, add: [a_0, a_1]]", "", ["a.0", "a.1.0.linear1", "b.x"]),
        ("[mlp: sizes]", "", ["mlp1.0.linear1", "mlp1.1.linear1"]),
        ("[repeat: {times: 2, layers: [relu, linear: 3]}]", "", ["repeat1.0.linear1", "repeat1.1.linear1"]),
        ("[MLPBlock, Res2]", BLOCK, ["mlp_block1.linear1", "res2_1.prelu1"]),
        ("[{name: stage, repeat: {times: 1, layers: [MLPBlock]}}]", BLOCK, ["stage.0.linear1"]),
        ("[residual: [relu, linear: 3]]", "", ["residual1.1"]),
        ("[sequential: [{name: a, linear: 2}, linear: 2]]", "", ["sequential1.a", "sequential1.1"]),
        ("[mlp: sizes, linear: 1]", SEQUENTIAL, ["layers.0", "layers.2", "layers.4"]),
        ("[{name: body, mlp: sizes}, linear: 1]", SEQUENTIAL, ["layers.body.0", "layers.body.2", "layers.1"]),
        ("[{when: deep, linear: 3}, linear: 1]", SEQUENTIAL, ["layers.1"]),
        ("[{when: deep, mlp: sizes}, linear: 1]", SEQUENTIAL, ["layers.4"]),
        ("[expr: 2 * prev, residual: [linear: 3]]", SEQUENTIAL, ["layers.1.0"]),
        ("[linear: 2, relu, linear: 1]", f"{SEQUENTIAL}\ncontainer: null", ["0", "2"]),
    ],
)  # fmt: skip
def test_keys(layers, extra, keys):
    assert modules_with_weights(layers, extra) == keys


def test_a_recurrent_layer_in_a_chain_adds_no_level():
    model = class_of("""
        name: Net
        input: [seq, 3]
        layers:
          - name: encoder
            sequential: [dropout, lstm: 4]
    """)()
    assert next(iter(model.state_dict())) == "encoder.1.weight_ih_l0"


def test_a_bare_sequential_can_be_sliced():
    make = class_of(f"{HEAD}{SEQUENTIAL}\ncontainer: null\nlayers: [mlp: sizes]")
    assert type(make()) is nn.Sequential
    assert make()[:1](torch.ones(2, 3)).shape == (2, 4)


def test_an_alias_is_a_copy():
    model = class_of("name: Net\ninput: 4\nlayers: [&same {linear: 4}, *same, *same]")()
    assert sum(p.numel() for p in model.parameters()) == 60


def test_both_styles_give_the_same_weights_from_one_seed():
    text = f"""{HEAD}
init: {{linear: {{bias: normal}}}}
layers:
  - {{linear: 5, init: {{weight: orthogonal}}}}
  - mlp: {{hidden: sizes, norm: batch_norm, activation: prelu, dropout: 0.1}}
  - residual: [linear: 6, tanh, linear: 4]
  - linear: 2
"""
    outputs, x = [], torch.randn(5, 3)
    for style in ("subclass", "sequential"):
        make = class_of(text, style)
        torch.manual_seed(1)
        outputs.append(make()(x))
    assert torch.equal(*outputs)
