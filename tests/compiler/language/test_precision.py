"""Counts, positions and upcast values keep their precision in any model."""

import copy
import pickle

import pytest
import torch

from tests.tools import check_with_ruff_and_mypy, class_of, source_of

STEPS = 3000  # more than float16 can count
TIMES = "{name: N, input: {shape: [], dtype: int64}, "
ANGLES = "{expr: 'prev[:, None] * exp(-arange(4) / 4)'}"
SEQUENCE = "{name: N, input: [seq, 4], "
MASKED = "{name: N, inputs: {x: [seq, 4], keep: {shape: [seq], dtype: bool}}, "
SPECS = {
    "positions": SEQUENCE
    + "layers: [linear: 4, expr: 'prev + sin(arange(seq).float())[:, None]']}",
    "integers that meet floats": SEQUENCE
    + "layers: [expr: 'sin(prev + arange(seq)[:, None])', linear: 4]}",
    "a table read in a repeat": SEQUENCE
    + """layers: [
        {name: angles, expr: 'arange(seq)[:, None] / 100 ** (arange(4) / 4)'},
        {from: input, repeat: {times: 2, layers: [linear: 4, expr: prev * cos(angles)]}}]}""",
    "an outer product": SEQUENCE
    + "layers: [expr: 'prev + sin(arange(seq)[:, None].float() @ (arange(4) / 3)[None])']}",
    "counted ones": SEQUENCE + "layers: [expr: 'prev + ones(seq, 1).cumsum(0).sin()']}",
    "a remainder": SEQUENCE
    + "layers: [expr: 'prev + (2999 % (arange(seq) + 1.0))[:, None].sin()']}",
    "attention after a rotation": SEQUENCE
    + """layers: [{name: v, linear: 4},
        {name: q, expr: 'v[:, -50:] * arange(seq)[-50:, None].cos()'},
        expr: 'scaled_dot_product_attention(q, q, v[:, -50:], -arange(50)[None] / 9)']}""",
    "an upcast softmax": SEQUENCE
    + """layers: [{name: v, expr: 'prev[:, :20]'},
        expr: '(v @ v.mT).float().softmax(-1)', expr: prev @ v, linear: 4]}""",
    "an RMSNorm that upcasts": SEQUENCE
    + """layers: [expr: prev * 300, expr: prev.float(),
        expr: 'prev * rsqrt(prev.pow(2).mean(-1, keepdim=True))', linear: 4]}""",
    "timesteps": TIMES + f"layers: [{ANGLES}, expr: sin(prev), linear: 4]}}",
    "timesteps in a chain": TIMES
    + f"style: sequential, layers: [{ANGLES}, flatten, expr: sin(prev), linear: 4]}}",
    "timesteps at the end of a chain": TIMES
    + f"style: sequential, container: null, layers: [{ANGLES}, expr: sin(prev)]}}",
    **{
        f"an optional step in a chain, {is_on}": TIMES
        + f"""params: {{waves: {is_on}}}, style: sequential, layers: [{ANGLES},
            {{expr: sin(prev), when: waves}}, layer_norm, linear: 4]}}"""
        for is_on in ("true", "false")
    },
    **{
        f"a repeat in a chain, before {after}": TIMES
        + f"""style: sequential, layers: [{ANGLES},
            repeat: {{times: 2, layers: [expr: sin(prev)]}}, {after}]}}"""
        for after in ("linear: 4", "flatten")
    },
    "a repeat with weights in a chain": TIMES
    + f"""params: {{width: 4}}, style: sequential, layers: [{ANGLES},
        repeat: {{for: w, in: [width, 4], layers: [expr: sin(prev), linear: w]}}]}}""",
    "a layer on integers": TIMES + "layers: [expr: 'prev[:, None]', tanh, linear: 4]}",
    "timesteps through blocks": TIMES
    + f"""blocks: {{
        Angles: {{input: [], layers: [{ANGLES}]}},
        Embed: {{input: [n], layers: [expr: sin(prev), linear: 4]}}}},
        layers: [expr: prev.float(), Angles, Embed]}}""",
    "read by a layer and by a formula": TIMES
    + f"""layers: [{ANGLES}, {{name: angles, identity: }}, linear: 4,
        expr: prev / 3000 + sin(angles)]}}""",
    "an output that is read too": TIMES
    + f"""outputs: [angles, waves],
        layers: [{ANGLES}, {{name: angles, identity: }}, {{name: waves, expr: sin(prev)}}]}}""",
    "a count from a mask": MASKED
    + "layers: [expr: 'x[:, 0] * sin(keep.sum(1, keepdim=True))']}",
    "places from a mask": MASKED
    + "layers: [expr: keep.float(), expr: 'x + prev.cumsum(1)[..., None].sin()']}",
}


def draw(text):
    if text.startswith(TIMES):
        return [torch.arange(STEPS)]
    x = torch.randn(2, STEPS, 4).bfloat16().float()  # exact in every dtype
    return [x, torch.rand(2, STEPS) < 0.9] if text.startswith(MASKED) else [x]


def run(model, inputs, dtype):
    inputs = [x.to(dtype) if x.is_floating_point() else x for x in inputs]
    result = copy.deepcopy(model).to(dtype)(*inputs)
    return result if isinstance(result, tuple) else (result,)


@pytest.mark.parametrize("name", SPECS)
def test_every_dtype_gives_the_float64_result_within_its_rounding(name):
    torch.manual_seed(0)
    model = class_of(SPECS[name])()
    inputs = draw(SPECS[name])
    exact = run(model, inputs, torch.float64)
    assert {each.dtype for each in exact} == {torch.float64}
    for dtype in (torch.float32, torch.float16, torch.bfloat16):
        # Float32 itself rounds an angle of 3,000 by this much.
        tolerance = max(6 * torch.finfo(dtype).eps, 1e-3)
        for got, wanted in zip(run(model, inputs, dtype), exact, strict=True):
            assert got.dtype == dtype
            torch.testing.assert_close(
                got.double(), wanted, atol=tolerance, rtol=tolerance
            )
    with torch.autocast("cpu", torch.bfloat16):
        mixed = run(model, inputs, torch.float32)
    torch.testing.assert_close(mixed, exact, atol=0.05, rtol=0.05, check_dtype=False)


def test_positions_are_those_of_hand_written_code():
    model, x = class_of(SPECS["positions"])(), torch.randn(2, STEPS, 4)
    with torch.autocast("cpu", torch.bfloat16):
        by_hand = model.linear1(x) + torch.arange(STEPS).float().sin()[:, None]
        assert torch.equal(model(x), by_hand)
    model, x = model.double(), x.double()
    by_hand = model.linear1(x) + torch.arange(STEPS).double().sin()[:, None]
    assert torch.equal(model(x), by_hand)


@pytest.mark.parametrize(
    "text",
    [
        MASKED + "layers: [expr: 'x * keep.float()[..., None]', linear: 4]}",
        MASKED + "layers: [expr: 'keep.float()[:, None] @ x']}",
        SEQUENCE + "layers: [expr: 'prev @ prev.mT * ones(seq, seq).tril()']}",
        SEQUENCE + "layers: [expr: 'prev[:, arange(seq)] + randn(4)']}",
        TIMES + "layers: [expr: 'prev.float()[:, None]', linear: 4]}",
    ],
)
def test_nothing_is_cast_where_nothing_is_at_stake(text):
    assert "float32" not in source_of(text)


def test_the_casts_pass_fx_compile_and_export():
    text = SPECS["a table read in a repeat"]
    model = class_of(text)().bfloat16()
    x = torch.randn(2, 400, 4).bfloat16()
    for traced in (
        torch.fx.symbolic_trace(model),
        torch.compile(model, fullgraph=True, backend="eager"),
        torch.export.export(model, (x,)).module(),
    ):
        assert torch.equal(traced(x), model(x))


def test_the_code_is_clean(tmp_path):
    for number, text in enumerate(SPECS.values()):
        (tmp_path / f"net{number}.py").write_text(source_of(text))
    check_with_ruff_and_mypy(tmp_path)


def test_a_block_that_only_computes_keeps_no_buffer_for_the_dtype():
    """A model that was pickled before there were such buffers has none."""
    make = class_of("""
        name: Net
        input: [4]
        blocks: {Ramp: {input: [n], layers: [expr: prev + arange(n) / 10]}}
        layers: [Ramp, Ramp, expr: sin(prev)]
    """)
    model, x = make().half(), torch.ones(3, 4, dtype=torch.half)
    assert list(model.buffers()) == []
    assert torch.equal(model(x), torch.sin(1 + torch.arange(4) / 5).half().expand(3, 4))


def test_a_pickle_from_before_a_class_kept_its_dtype_opens():
    model = class_of(SPECS["timesteps in a chain"])()
    (steps,) = draw(TIMES)
    expected, keys = model(steps), list(model.state_dict())
    buffers = [key.rpartition(".") for key, _ in model.named_buffers()]
    assert buffers
    for path, _, name in buffers:
        delattr(model.get_submodule(path), name)
    opened = pickle.loads(pickle.dumps(model))
    assert torch.equal(opened(steps), expected)
    assert list(opened.state_dict()) == keys
    assert pickle.loads(pickle.dumps(opened.half()))(steps).dtype == torch.half
