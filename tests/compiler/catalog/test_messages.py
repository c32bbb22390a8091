"""What the rules say about common mistakes, and how they treat free sizes."""

import pytest

from fcgen.compiler.catalog.tensors import TensorType
from fcgen.compiler.symbolic import BATCH, show, show_shape
from fcgen.compiler.symbolic.nodes import Role, Symbol
from tests.compiler.catalog.cases import Case, apply_rule, batched

HEIGHT, SEQ = Symbol("height", Role.FREE), Symbol("seq", Role.FREE)
WIDTH = Symbol("width", Role.PARAM)
CONV = {"out_channels": 4, "kernel_size": 3}
TABLE = {"num_embeddings": 8, "embedding_dim": 4}


def use(name, *inputs, **options):
    return apply_rule(Case(name, inputs, options))


def test_a_rank_mistake_names_the_right_kind():
    (problem,) = use("batch_norm2d", batched(256))[0].problems
    assert (problem.code, problem.message, problem.help) == (
        "rank-mismatch",
        "batch_norm2d needs (batch, channels, height, width), got (batch, 256)",
        "use batch_norm1d, or batch_norm to let the shape choose",
    )


MISTAKES = [
    ("linear", batched(512), {"in_features": 2048, "out_features": 1}, "size-mismatch", "in_features=2048, but its input (batch, 512) has 512", "drop in_features"),
    ("linear", batched(), {"out_features": 1}, "rank-mismatch", "(batch,)", "unsqueeze"),
    ("linear", batched(SEQ), {"out_features": 1}, "free-size", "seq", "fixed size"),
    ("conv2d", batched(3, 9), CONV, "rank-mismatch", "(batch, 3, 9)", "use conv1d"),
    ("conv2d", batched(6, 9, 9), CONV | {"groups": 3}, "not-divisible", "4 output channels", "one of 1, 2"),
    ("max_pool2d", batched(1, 1, 1), {"kernel_size": 2}, "too-small", "height of at least 2", "smaller kernel_size"),
    ("max_pool1d", batched(1, 1), {"kernel_size": 2, "padding": 1, "dilation": 2}, "too-small", "length of at least 2", "smaller dilation"),
    ("multihead_attention", batched(5, 1024), {"num_heads": 12}, "not-divisible", "1024 features", "4, 8, 16, 32"),
    ("multihead_attention", batched(5, 2**62), {"num_heads": 12}, "not-divisible", "num_heads=12", "8, 16"),
    ("multihead_attention", batched(5, 8), {"num_heads": 2, "padding_mask": batched(4, dtype="bool")}, "size-mismatch", "(batch, 5), got (batch, 4)", "shape: [5]"),
    ("multihead_attention", batched(5, 8), {"num_heads": 2, "causal": True, "add_bias_kv": True}, "bad-option", "hide", "drop"),
    ("embedding", batched(5), TABLE, "dtype-mismatch", "float32", "dtype: int64"),
    ("embedding", TensorType((9,), "int64", 9), TABLE, "size-mismatch", "up to 8", "at least 9"),
    ("lstm", batched(8), {"hidden_size": 4}, "rank-mismatch", "steps", "unsqueeze"),
    ("lstm", batched(3, 8), {"hidden_size": 4, "num_layers": 2**40}, "limit", "layers", "smaller"),
    ("softmax", batched(3, 4), {}, "missing-key", "needs a dim", "softmax: -1"),
    ("glu", batched(4), {"dim": 0}, "not-divisible", "axis 0", "batch as 0"),
]  # fmt: skip


@pytest.mark.parametrize(("name", "x", "options", "code", "message", "help"), MISTAKES)
def test_mistakes(name, x, options, code, message, help):
    (problem,) = use(name, x, **options)[0].problems
    assert problem.code == code
    assert message in problem.message
    assert help in problem.help


@pytest.mark.parametrize(
    ("name", "inputs", "options", "lints"),
    [
        ("softmax", [batched(4)], {"dim": 0}, ["samples-mix"]),
        ("log_softmax", [batched(4)], {"dim": -2}, ["samples-mix"]),
        ("softmax", [batched(1)], {}, ["softmax-of-one"]),
        ("softmax2d", [batched(1, 4, 4)], {}, ["softmax-of-one"]),
        ("flatten", [batched(4)], {"start_dim": 0}, ["samples-mix"]),
        ("cosine_similarity", [batched(4)] * 2, {"dim": 0}, ["samples-mix"]),
        ("softmax", [batched(4)], {}, []),
        ("flatten", [batched(4, 4)], {}, []),
    ],
)
def test_lints(name, inputs, options, lints):
    site, _ = use(name, *inputs, **options)
    assert [each.code for each in site.suspicions + site.problems] == lints


@pytest.mark.parametrize(
    ("name", "options", "size", "requirements"),
    [
        ("conv1d", CONV | {"padding": 1}, "height", []),
        ("conv1d", CONV | {"padding": "same"}, "height", []),
        ("conv1d", CONV, "height - 2", ["height >= 3"]),
        ("conv1d", CONV | {"stride": 2, "padding": 1}, "(height + 1) // 2", []),
        ("max_pool1d", {"kernel_size": 2}, "height // 2", ["height >= 2"]),
        ("max_pool1d", {"kernel_size": 2, "ceil_mode": True}, "(height + 1) // 2", []),
        ("conv_transpose1d", CONV | {"kernel_size": 2, "stride": 2}, "2 * height", []),
        ("upsample", {"scale_factor": 2.0}, "2 * height", []),
    ],
)
def test_free_sizes_stay_simple(name, options, size, requirements):
    site, output = use(name, batched(3, HEIGHT), **options)
    assert show(output.shape[-1]) == size
    assert [show(each.condition) for each in site.requirements] == requirements


def test_the_batch_comes_back_out_of_a_merged_axis():
    merged = TensorType((BATCH * SEQ, 4))
    site, output = use("unflatten", merged, dim=0, unflattened_size=(-1, SEQ))
    assert (show_shape(output.shape), site.requirements) == ("(batch, seq, 4)", [])


def test_the_memory_width_is_written_only_where_it_differs():
    query = batched(SEQ, WIDTH)
    same, _ = use("multihead_attention", query, batched(7, WIDTH), num_heads=2)
    other, _ = use("multihead_attention", query, batched(7, 6), num_heads=2)
    assert (same["kdim"], same["vdim"], other["kdim"], other["vdim"]) == (
        None,
        None,
        6,
        6,
    )


def test_bilinear_costs_its_weights_at_each_position():
    site, _ = use("bilinear", batched(5, 3), batched(5, 4), out_features=2)
    assert site.multiply_adds() == BATCH * 5 * 2 * 3 * 4
