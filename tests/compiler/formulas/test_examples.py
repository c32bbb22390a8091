"""The formulas of real models, and the mistakes that people make in them."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

from fcgen.compiler.analysis.casts import with_casts
from fcgen.compiler.catalog.functions import FUNCTIONS
from fcgen.compiler.catalog.functions.operands import Tensor
from fcgen.compiler.catalog.functions.traits import traits
from fcgen.compiler.catalog.tensors import TensorType
from fcgen.compiler.diagnostics import Problem
from fcgen.compiler.symbolic import BATCH, show
from fcgen.compiler.symbolic.evaluation import substitute
from fcgen.compiler.symbolic.nodes import Name, call
from tests.compiler.formulas.harness import (
    free,
    param,
    resolve,
    run_code,
    sample,
    source,
)

SEQ, H, D, K = free("seq"), free("h"), param("d"), param("k")
NAMES = {"seq": SEQ, "d": D, "k": K}
TENSORS = {
    "x": TensorType((BATCH, SEQ, D)),
    "y": TensorType((BATCH, 8)),
    "wpe": TensorType((1024, D)),
    "conv": TensorType((BATCH, D, SEQ + 2)),
    "skip": TensorType((BATCH, 4, H)),
    "up": TensorType((BATCH, 4, 2 * (H // 2))),
    "ids": TensorType((BATCH, SEQ), "int64"),
}
GAP = "(skip.shape[2] - up.shape[2])"
SHAPES = [
    ("x + wpe[:seq]", "(batch, seq, d)", ["seq <= 1024"]),
    ("conv[:, :, :seq]", "(batch, d, seq)", []),
    ("x[:, -64:]", "(batch, min(seq, 64), d)", []),
    ("x[:, 1:]", "(batch, seq - 1, d)", ["seq >= 2"]),
    (f"pad(up, [{GAP} // 2, {GAP} - {GAP} // 2])", "(batch, 4, h)", []),
    ("interpolate(up, size=skip.shape[2:])", "(batch, 4, h)", []),
    ("x.view(batch, seq, 2, -1)", "(batch, seq, 2, d // 2)", ["d % 2 == 0"]),
    ("x.flatten(0, 1).unflatten(0, [batch, seq])", "(batch, seq, d)", []),
    ("cat([x, x], dim=-1).chunk(2, dim=-1)[1]", "(batch, seq, d)", []),
    ("x.split([1, d - 1], dim=-1)[0]", "(batch, seq, 1)", ["d >= 2"]),
    ("x[arange(batch), (ids > 0).sum(1) - 1]", "(batch, d)", []),
    ("(x @ x.mT / sqrt(d)).softmax(-1) @ x", "(batch, seq, d)", []),
    ("x.masked_fill(~(ids > 0)[..., None], -inf).amax(1)", "(batch, d)", []),
    ("scaled_dot_product_attention(x, x, x, is_causal=true)", "(batch, seq, d)", []),
    ("sin(arange(seq) / 10)[:, None] + x", "(batch, seq, d)", []),
    ("1 - 2 ** y / y.norm(dim=1, keepdim=true) // 2", "(batch, 8)", []),
    ("y + randn_like(y) if training else gelu(y)", "(batch, 8)", []),
    ("1 % y + 2 // y", "(batch, 8)", []),
    ("einsum('bqd,bkd->bqk', x, x)", "(batch, seq, seq)", []),
    ("linear(x, wpe, wpe[:, 0]).topk(2).values", "(batch, seq, 2)", []),
    ("zeros_like(y).scatter(1, y.topk(2).indices, value=1.0)", "(batch, 8)", []),
    ("one_hot(y.argsort(), 8).type_as(y).sort(1).values", "(batch, 8, 8)", []),
    ("nan_to_num(y) @ eye(8) + linspace(0, 1, 8) + full([8], 2)", "(batch, 8)", []),
    ("wpe.type_as(x)", "(1024, d)", []),
    ("ones(seq, seq).tril().bool()", "(seq, seq)", []),
]


@pytest.mark.parametrize(("text", "shape", "requirements"), SHAPES)
def test_shape_and_requirements(text, shape, requirements):
    formula, site = resolve(text, TENSORS, NAMES)
    assert str(formula.type) == shape
    assert [show(each.condition) for each in site.requirements] == requirements
    assert not site.suspicions


def all_code():
    formulas = (resolve(text, TENSORS, NAMES)[0] for text, _, _ in SHAPES)
    return [source(each.code, TENSORS) for each in formulas]


def test_code_passes_mypy(tmp_path):
    arguments = [f"{each}: torch.Tensor" for each in TENSORS]
    arguments += [f"{each}: int" for each in (*NAMES, "batch")]
    arguments += ["device: torch.device", "dtype: torch.dtype", "self: torch.nn.Module"]
    lines = ["import math", "import torch", "import torch.nn.functional as F"]
    for i, code in enumerate(all_code()):
        lines.append(
            f"def f{i}({', '.join(arguments)}) -> None: _: torch.Tensor = {code}"
        )
    (tmp_path / "formulas.py").write_text("\n".join(lines))
    command = [sys.executable, "-m", "mypy", "--strict", tmp_path / "formulas.py"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout


def test_code_compiles_as_one_graph():
    sizes, generator = {BATCH: 3, SEQ: 5, H: 7, D: 6}, torch.Generator().manual_seed(0)
    values = {id: sample(each, sizes, generator) for id, each in TENSORS.items()}
    numbers = {each.id: size for each, size in sizes.items()}
    run = run_code(f"lambda {', '.join(values)}: [{', '.join(all_code())}]", numbers)
    compiled = torch.compile(run, fullgraph=True, backend="eager")
    torch.testing.assert_close(compiled(**values), run(**values))


@pytest.mark.parametrize(
    ("text", "code", "words"),
    [
        ("y.rleu()", "unknown-name", "did you mean relu?"),
        ("sum(y, 1, keepdims=true)", "bad-argument", "did you mean keepdim?"),
        ("y + y[:, :3]", "shape-mismatch", "(batch, 8) from y with (batch, 3)"),
        ("y.reshape(4, -1, 8)", "shape-mismatch", "any size of batch"),
        ("clamp(y[:, :1], y[:, :1], y)", "shape-mismatch", "cannot stretch"),
        ("atan2(y > 0, y)", "dtype-mismatch", "booleans"),
        ("y[:, 8:]", "empty-result", "size 0"),
        ("y.squeeze()", "bad-argument", "dim"),
        ("y.sum(k)", "bad-argument", "constant"),
        ("y[y > 0]", "dtype-mismatch", "masked_fill"),
        ("y.chunk(2, 1)", "bad-expression", "[0]"),
        ("y.topk(2)", "bad-expression", "add .values or .indices"),
        ("y.sort()[0]", "bad-argument", "add .values or .indices"),
        ("y.topk(9).values", "shape-mismatch", "9 of the 8"),
        ("one_hot(y.argmax(1), 7)", "shape-mismatch", "too few"),
        ("one_hot(ids, -1)", "shape-mismatch", "give the number of classes"),
        ("einsum('i,i->', y, y)", "rank-mismatch", "the batch included"),
        ("einsum('b i, b (i) -> b', y, y)", "bad-argument", "cannot read"),
        ("einsum('bi,bi->bo', y, y)", "bad-argument", "the axis o"),
        ("einsum('bi,bi->b', y, y[:, :3])", "shape-mismatch", "the axis i of"),
        ("einsum('bi,->b', y, 2)", "bad-argument", "only tensors"),
        ("y.scatter(1, y.argsort())", "bad-argument", "src or value"),
        ("y if training else x", "shape-mismatch", "equal shapes"),
    ],
)
def test_mistakes(text, code, words):
    with pytest.raises(Problem) as raised:
        resolve(text, TENSORS, NAMES)
    assert raised.value.code == code
    assert words in f"{raised.value.message} {raised.value.help}"


@pytest.mark.parametrize(
    "text",
    ["y - y.mean()", "softmax(y, 0)", "cat([y, y])", "y @ y.T", "y / batch", "y[:1]"]
    + ["y + y.sum(1)[:, None, None]", "y.reshape(8, -1)", "arange(batch) + y[:, 0]"]
    + ["einsum('bi,ci->bi', y, y)", "einsum('bi,ci->bc', y, y)", "y.sort(0).values"],
)
def test_samples_mix(text):
    _, site = resolve(text, TENSORS, NAMES)
    assert [each.code for each in site.suspicions] == ["samples-mix"]


def test_softmax_of_one():
    _, site = resolve("y[:, :1].softmax(1)", TENSORS)
    assert [each.code for each in site.suspicions] == ["softmax-of-one"]


def test_add_never_broadcasts():
    total = call("$add", Name("a"), Name("b"))
    a, b, one = (TensorType((BATCH, size)) for size in (8, K, 1))
    formula, site = resolve(total, {"a": a, "b": b}, kind="add")
    assert show(formula.code) == "$0 + $1"
    assert [(show(r.condition), bool(r.silent)) for r in site.requirements] == [
        ("k == 8", True)
    ]
    with pytest.raises(Problem, match=r"add .* \(batch, 8\) from a and .* from b"):
        resolve(total, {"a": a, "b": one}, kind="add")


@pytest.mark.parametrize(
    "text",
    [
        "torch.einsum('bsi,oi->bso', x, w)",
        "torch.einsum('bsi,bti->b', x, x)",
        "torch.einsum('...i,oi,oj->...j', x, w, w)",
        "torch.einsum('bsi,oi->bsio', x, w)",
        "F.linear(x, w)",
    ],
)
def test_products_count_what_pytorch_counts(text):
    tensors = {"x": TensorType((BATCH, 5, 4)), "w": TensorType((3, 4))}
    _, site = resolve(text, tensors)
    with FlopCounterMode(display=False) as counter:
        run_code(text, {"x": torch.ones(2, 5, 4), "w": torch.ones(3, 4)})
    assert 2 * substitute(site.multiply_adds(), {BATCH: 2}) == counter.get_total_flops()


def test_an_outer_einsum_of_positions_escapes_autocast():
    formula, _ = resolve("einsum('i,j->ji', arange(3000).float(), ones(2))", {})
    cast = with_casts(Tensor(formula.type, formula.code, made_by=formula.made_by), [])
    code = source(cast.code, {})
    assert "einsum" not in code  # CUDA's autocast rounds its operands.
    result = run_code(code, {"precise": torch.float32}, dtype=torch.bfloat16)
    assert result.tolist() == [list(range(3000))] * 2


def test_attention_cost_and_dropout():
    text = "scaled_dot_product_attention(x, x, x, dropout_p=0.1)"
    formula, site = resolve(text, {"x": TensorType((BATCH, 5, 4))})
    assert "dropout_p=0.1 if self.training else 0.0" in show(formula.code)
    assert site.multiply_adds() == 2 * 5 * 5 * 4 * BATCH
    assert traits(formula.code).random


@pytest.mark.parametrize(
    ("text", "nonlinear", "saved", "output", "aliases"),
    [
        ("2 * y + 1", False, set(), False, set()),
        ("y ** 2", True, {0}, False, set()),
        ("y ** ones_like(y)", True, {0}, True, set()),
        ("y * y", True, {0}, False, set()),
        ("exp(y).flatten(1)", True, set(), True, set()),
        ("y[:, 1:] * y.shape[1]", False, set(), False, set()),
        ("y[:, 1:].unsqueeze(1)", False, set(), False, {0}),
    ],
)
def test_traits_claim_no_more_than_is_so(text, nonlinear, saved, output, aliases):
    formula, _ = resolve(text, {"y": TENSORS["y"]})
    assert traits(formula.code)[:4] == (nonlinear, saved, output, aliases)


def test_the_manual_lists_every_function():
    manual = (Path(__file__).parents[3] / "docs" / "expr.md").read_text()
    listed = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", manual))))
    assert not FUNCTIONS.keys() - listed
