"""Constructors say things as a person would, and still suit other arguments."""

import pytest
import torch
from torch import nn

from tests.tools import class_of, source_of

CROSS = """
    name: Net
    params: {n: 3, dims: [4, 2], depth: 2}
    inputs: {dense: [n], codes: {shape: [2], dtype: int64}}
    layers:
      - name: x0
        from: dense
        repeat:
          for: i
          in: range(len(dims))
          layers:
            - expr: "codes[:, 0]"
            - embedding: {num_embeddings: 5, embedding_dim: "dims[i]"}
            - concat: [input, prev]
      - name: cross
        repeat:
          times: depth
          layers: [linear: n + sum(dims), expr: x0 * prev + input]
      - linear: 1
"""
HEADS = """
    name: Net
    params: {width: 8, heads: 2}
    input: [width]
    layers: [reshape: [heads, width // heads], flatten, linear: 1]
"""


def lines_of(text):
    return [line.strip() for line in source_of(text).splitlines()]


def spec(params, *layers):
    return f"{{name: Net, params: {params}, input: [4], layers: [{', '.join(layers)}]}}"


def test_a_loop_that_keeps_a_summed_width_carries_no_size():
    assert "self.linear1 = nn.Linear(n + sum(dims), 1)" in lines_of(CROSS)
    assert "features" not in source_of(CROSS).rpartition("class ")[2]
    for dims in ([], [1], [4, 2, 7]):
        model = class_of(CROSS)(dims=dims)
        assert model.linear1.in_features == 3 + sum(dims)
        assert model(torch.ones(6, 3), torch.ones(6, 2).long()).shape == (6, 1)


@pytest.mark.parametrize(
    ("loop", "growth"),
    [
        ("for: k, in: ks", "2 * k + 1"),
        ("for: [i, k], in: enumerate(ks)", "k * n"),
        ("for: [i, k], in: enumerate(ks)", "k + i"),
        ("for: k, in: ks", "k * k"),
        ("for: k, in: ks", "k // 2 + 1"),
    ],
)
def test_a_size_after_a_loop_is_the_sum_of_its_passes(loop, growth):
    layers = f"[linear: {growth}, concat: [input, prev]]"
    repeat = f"repeat: {{{loop}, layers: {layers}}}"
    make = class_of(spec("{n: 2, ks: [3, 5]}", repeat, "{name: head, linear: 1}"))
    for ks in ([], [2], [1, 4, 4]):
        added = [eval(growth, {"i": i, "k": k, "n": 2}) for i, k in enumerate(ks)]
        assert make(ks=ks).head.in_features == 4 + sum(added)


def test_a_width_that_is_checked_to_divide_stays_the_width():
    assert "self.linear1 = nn.Linear(width, 1)" in lines_of(HEADS)
    with pytest.raises(ValueError, match="width must be divisible by heads, got 8 and"):
        class_of(HEADS)(heads=3)


def test_a_division_that_may_be_skipped_is_not_taken_for_granted():
    halves = "{when: even, sequential: [reshape: [2, n // 2], flatten]}"
    layers = "linear: n", halves, "linear: 2 * (n // 2)", "{name: head, linear: 1}"
    make = class_of(spec("{n: 6, even: true}", *layers))
    assert make(n=7, even=False)(torch.ones(2, 4)).shape == (2, 1)
    with pytest.raises(ValueError, match="divisible by 2"):
        make(n=7)


def test_a_carried_size_changes_in_place():
    repeat = "repeat: {times: n, layers: [linear: 2, concat: [input, prev]]}"
    assert "features += 2" in lines_of(spec("{n: 2}", repeat, "linear: 1"))


def test_a_loop_of_one_module_is_a_generator_that_draws_the_same_weights():
    text = spec("{n: 3}", "{name: h, repeat: {times: n, layers: [linear: 4, relu]}}")
    assert "self.h = nn.Sequential(*(LinearBlock() for _ in range(n)))" in lines_of(
        text
    )
    torch.manual_seed(0)
    model = class_of(text)()
    torch.manual_seed(0)
    for block in model.h:
        assert torch.equal(block.linear1.weight, nn.Linear(4, 4).weight)


def test_classes_are_named_and_described_by_what_they_hold():
    lines = lines_of(CROSS)
    start = lines.index("class EmbeddingBlock(nn.Module):")
    assert lines[start + 1] == '"""One Embedding layer, concatenated with its input."""'
    assert "class CrossBlock(nn.Module):" in lines
    assert '"""A network of Embedding and Linear layers.' in lines


def test_checks_of_arguments_come_before_any_layer():
    repeat = "{name: h, repeat: {times: n, layers: [linear: 4]}}"
    lines = lines_of(spec("{n: 3}", "linear: 4", repeat))
    assert lines[lines.index("if n < 0:") - 1] == "super().__init__()"


def test_layers_that_overflow_a_line_are_appended_one_by_one():
    mlp = "mlp: {hidden: sizes_of_layers, norm: batch_norm, dropout: 0.25}"
    text = spec("{sizes_of_layers: [3]}", mlp)
    source = source_of(text, "sequential")
    assert "self.layers.append(nn.BatchNorm1d(width))" in source
    assert "extend" not in source


@pytest.mark.parametrize(("stride", "count"), [("2", 1), ("[2, 3]", 2)])
def test_sizes_that_change_alike_share_a_variable(stride, count):
    conv = f"conv2d: {{out_channels: w, kernel_size: 2, stride: {stride}}}"
    text = f"""
        name: Net
        params: {{size: 16, widths: [2, 3]}}
        input: [1, size, size]
        layers: [repeat: {{for: w, in: widths, layers: [{conv}]}}, flatten, linear: 1]
    """
    assert sum(line.endswith(" = size") for line in lines_of(text)) == count
    assert class_of(text)(19, [2, 2, 4])(torch.ones(2, 1, 19, 19)).shape == (2, 1)


def test_a_rounded_size_is_worked_out_once():
    text = spec("{n: 9}", "linear: int(n ** 0.5)", "relu", "linear: 1")
    assert "self.linear2 = nn.Linear(size, 1)" in lines_of(text)
    assert class_of(text)(17).linear2.in_features == 4
    with pytest.raises(ValueError, match="at least 1, got 0"):
        class_of(text)(0)


def test_a_size_grows_by_a_sum_without_parentheses():
    text = """
        name: Net
        params: {counts: [1, 2]}
        input: [4]
        layers:
          - repeat: {for: n, in: counts, layers: [expr: "input.repeat(1, len(counts))"]}
          - repeat:
              for: n
              in: counts
              layers:
                - {name: a, repeat: {for: m, in: counts, collect: t, layers: [{name: t, when: m > n, tanh: }]}}
                - concat: [input, a.t]
          - linear: 1
    """
    (line,) = (each for each in lines_of(text) if "*=" in each and "count + 1" in each)
    assert line == "features *= t_count + 1"
    assert class_of(text)([1, 3, 2])(torch.ones(2, 4)).shape == (2, 1)
