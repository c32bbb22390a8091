"""`layer: PARAM`, and a `doc` beside a layer."""

import ast
from itertools import product

import pytest
import torch
from torch import nn

from tests.tools import check_with_ruff_and_mypy, class_of, compile_text, source_of

MLP = """
    name: Net
    params:
      width: 6
      activation: {default: relu, one_of: [relu, Tanh, prelu]}
      norm: {default: identity, one_of: [identity, batch_norm, layer_norm]}
    input: [8]
    layers:
      - mlp: {hidden: [width], norm: norm, activation: activation}
      - linear: 3
      - layer: norm
      - layer: activation
"""
ACTIVATIONS = {"relu": nn.ReLU, "Tanh": nn.Tanh, "prelu": nn.PReLU}
NORMS = {
    "identity": nn.Identity,
    "batch_norm": nn.BatchNorm1d,
    "layer_norm": nn.LayerNorm,
}
BLOCKS = """
    name: Net
    params: {pool: {default: Mean, one_of: [Mean, Halves]}, width: 4}
    input: [seq, width]
    blocks:
      Mean: {input: [seq, n], layers: [expr: prev.mean(1)]}
      Halves:
        input: [seq, n]
        layers:
          - linear: n
          - expr: "prev[:, 0].reshape(batch, 2, n // 2).flip(1).flatten(1)"
    layers: [{name: pooled, layer: pool, frozen: true}, linear: 2]
"""


@pytest.mark.parametrize("style", ["subclass", "sequential"])
def test_each_choice_equals_the_hand_written_network(style):
    make, x = class_of(MLP, style), torch.randn(5, 8)
    for activation, norm in product(ACTIVATIONS, NORMS):
        after, normed = ACTIVATIONS[activation], NORMS[norm]
        torch.manual_seed(0)
        twin = nn.Sequential(
            nn.Linear(8, 6), normed(6), after(), nn.Linear(6, 3), normed(3), after()
        )
        torch.manual_seed(0)
        model = make(activation=activation, norm=norm)
        assert torch.equal(torch.fx.symbolic_trace(model)(x), twin(x))
        values = {"activation": activation, "norm": norm}
        network = compile_text(MLP, values, style).require()
        assert [each.key for each in network.state()] == list(model.state_dict())
    with pytest.raises(ValueError, match="norm must be"):
        make(norm="group_norm")


def test_the_stem_is_the_params_name():
    text = MLP.replace("- linear: 3", "- linear: 3\n      - rms_norm")
    names = [name for name, _ in class_of(text)().named_children()]
    assert names == ["mlp1", "linear1", "norm1", "norm2", "activation1"]
    assert source_of(text).count("def make_norm") == 1


def test_a_kind_wins_over_a_param_of_its_name():
    text = MLP.replace("activation: {", "gelu: {").replace(": activation", ": gelu")
    model = class_of(text)(gelu="Tanh")
    assert (type(model.mlp1[0].gelu1), type(model.gelu1)) == (nn.GELU, nn.Tanh)


def test_blocks_are_chosen_checked_and_guarded():
    make = class_of(BLOCKS)
    assert make(width=5)(torch.ones(2, 3, 5)).shape == (2, 2)
    assert not make(pool="Halves").pooled.linear1.weight.requires_grad
    with pytest.raises(ValueError, match="even|divisible"):
        make(pool="Halves", width=5)
    [error] = compile_text(BLOCKS.replace("width: 4", "width: 5")).diagnostics
    assert "with pool='Halves'" in error.notes


@pytest.mark.parametrize(
    ("one_of", "layer", "code", "help"),
    [
        ("[relu, tanh]", "act", "unknown-kind", "write layer: act"),
        ("[relu, tanh]", "layer: akt", "unknown-name", "did you mean act?"),
        ("[relu, tanh]", "layer: linear", "unknown-name", "- linear: 8"),
        ("null", "layer: act", "bad-value", "one_of: [relu, identity]"),
        ("null", "mlp: {hidden: [2], activation: act}", "bad-value", "one_of"),
        ("[relu, none]", "layer: act", "unknown-kind", "identity does nothing"),
        ("[relu, linear]", "layer: act", "missing-key", "into a block"),
        ("[relu, glu]", "layer: act", "shape-mismatch", "one_of"),
        ("[relu, batch_norm2d]", "layer: act", "rank-mismatch", ""),
        ("[relu, tanh]", "{layer: act, init: {weight: 1}}", "bad-init", "by kind"),
        ("[relu, tanh]", "repeat: {for: act, in: [1], layers: [layer: act]}", "name-clash", "rename"),
    ],
)  # fmt: skip
def test_mistakes(one_of, layer, code, help):
    params = f"params: {{act: {{default: relu, one_of: {one_of}}}}}"
    text = f"name: Net\n{params}\ninput: [4]\nlayers: [{layer}]"
    [error] = compile_text(text).diagnostics
    assert error.code == code and help in error.help


DOCS = r"""
    name: Net
    input: [4]
    layers:
      - {linear: 4, doc: First.}
      - {expr: prev * 2, doc: "fmt: off"}
      - {sequential: [{relu: , doc: "Third.\nimport os"}], doc: "type: ignore # noqa"}
      - repeat: {times: 2, layers: [{tanh: , doc: Fourth.}]}
      - parallel:
          times: 2
          layers: [{expr: input + 1, doc: Fifth.}, {linear: 2, doc: Sixth.}]
"""


def test_a_doc_is_a_comment_and_nothing_more(tmp_path):
    for style in ("subclass", "sequential"):
        source = source_of(DOCS, style)
        (tmp_path / f"{style}.py").write_text(source)
        for text in (
            "First.",
            "`fmt`: off",
            "Third. import os",
            "Fourth.",
            "Fifth.",
            "Sixth.",
        ):
            assert source.count(f" # {text}\n") == 1, source
        assert "import os" not in ast.unparse(ast.parse(source))
    for name, text in (("mlp", MLP), ("blocks", BLOCKS)):
        (tmp_path / f"{name}.py").write_text(source_of(text))
    check_with_ruff_and_mypy(tmp_path)


def test_a_loop_variable_is_told_how_to_choose():
    loop = """{for: word, in: "['relu', 'tanh']", layers: [layer: word]}"""
    (found,) = compile_text(
        f"{{name: Net, input: 4, layers: [repeat: {loop}]}}"
    ).diagnostics
    assert "pass it to a block's param" in found.help
