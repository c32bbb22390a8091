"""Random specs, held against PyTorch. FCGEN_SPECS=20000 makes it a long run."""

import json
import os
import random
import warnings
from collections import Counter

import pytest
import torch
from torch.nn.modules.module import register_module_parameter_registration_hook

from fcgen.compiler.emit import render
from fcgen.compiler.pipeline import compile_bytes
from fcgen.compiler.symbolic.evaluation import substitute
from fcgen.compiler.symbolic.nodes import symbols_in
from fcgen.runtime.loading import load_source
from tests.compiler.language.drawing import draw_params, draw_risky_params, draw_spec
from tests.compiler.language.interpreter import Interpreter, Outputs, TooLarge, value
from tests.tools import check_with_ruff_and_mypy

COUNT = int(os.environ.get("FCGEN_SPECS", "280"))
FREE = {"seq": 6, "height": 8, "wide": 9}
SHAPE_ERRORS = {
    "shape-mismatch",
    "size-mismatch",
    "too-small",
    "not-divisible",
    "bad-tie",
}
REFUSALS = RuntimeError, ValueError, AssertionError, IndexError, ZeroDivisionError


def compiled(spec, overrides=None):
    spec = spec | {"ignore": ["erases-input", "softmax-of-one", "unused"]}
    return compile_bytes(json.dumps(spec).encode(), "net.json", overrides)


def draw_inputs(spec, params, batch=3):
    names = spec["params"] | params | FREE
    shape = value(spec.get("input") or spec["inputs"]["input"], names)
    x = torch.randn(batch, *shape)
    if "inputs" not in spec:
        return [x]
    lengths = torch.randint(1, shape[0] + 1, (batch,))
    return [x, torch.arange(shape[0]) >= lengths[:, None], lengths]


def as_list(result):
    if isinstance(result, Outputs):
        return list(result.values())
    return list(result) if isinstance(result, tuple) else [result]


def interpret(spec, params, inputs, thorough=False):
    interpreter = Interpreter(spec, thorough)
    torch.manual_seed(0)
    return interpreter, as_list(interpreter.block(spec, params, inputs))


def torch_fails(spec, params, thorough):
    try:
        _, outputs = interpret(spec, params, draw_inputs(spec, params), thorough)
    except REFUSALS:
        return True
    return any(each.numel() == 0 for each in outputs)


def check_run(spec, make, params, network, with_free_sizes):
    inputs = draw_inputs(spec, params)
    interpreter, expected = interpret(spec, params, inputs)
    if not all(out.abs().max() < 1e6 for out in expected):
        raise TooLarge
    torch.manual_seed(0)
    model = make(**params).eval()
    outputs = as_list(model(*inputs))
    torch.testing.assert_close(outputs, expected, atol=1e-6, rtol=1e-6)

    sizes = FREE | {"batch": 3}
    for each in (network, with_free_sizes):
        shapes = tuple(result.type.shape for result in each.outputs)
        numbers = {symbol: sizes[symbol.id] for symbol in symbols_in(shapes)}
        assert list(substitute(shapes, numbers)) == [out.shape for out in outputs]
    state = {key: tuple(tensor.shape) for key, tensor in model.state_dict().items()}
    assert {entry.key: entry.shape for entry in network.state()} == state
    assert network.parameter_count() == interpreter.parameters()
    trainable = sum(p.numel() for p in model.parameters() if p.requires_grad)
    assert network.parameter_count(trainable=True) == trainable
    assert trainable == interpreter.parameters(trainable=True)
    paths = {node.path for node in network.root.walk() if node.is_module}
    assert paths <= dict(model.named_modules(remove_duplicate=False)).keys()

    fewer = as_list(model(*(each[:2] for each in inputs)))
    torch.testing.assert_close(
        fewer, [out[:2] for out in outputs], atol=1e-3, rtol=1e-2
    )
    inputs[0].requires_grad_()
    sum(out.sum() for out in as_list(model.train()(*inputs))).backward()


def refuse_large(module, name, parameter):
    """Nested loops may multiply a size until it fills the memory."""
    if parameter is not None and parameter.numel() > 5_000_000:
        raise TooLarge


def check_refused(spec, make, params):
    """With params that validation refuses, the class raises or is right all the same."""
    try:
        inputs = draw_inputs(spec, params)
        given = [each.clone() for each in inputs]
        torch.manual_seed(0)
        with register_module_parameter_registration_hook(refuse_large):
            model = make(**params)
        outputs = as_list(model.eval()(*given))
    except REFUSALS:
        return "refused, and raises"
    _, expected = interpret(spec, params, inputs)
    torch.testing.assert_close(outputs, expected, atol=1e-6, rtol=1e-6, equal_nan=True)
    torch.testing.assert_close(given, inputs)
    return "refused, and right"


def check_risky(spec, make, params):
    result, general = compiled(spec, params | FREE), compiled(spec, params)
    if not (result.network and general.network):
        return check_refused(spec, make, params)
    check_run(spec, make, params, result.network, general.network)
    return "runs"


def check_seed(seed):
    """What became of the spec: at its defaults, and at other params."""
    spec, outcomes = draw_spec(seed), []
    built = compiled(spec)
    make = built.network and load_source(render(built.network, "net.json"), "Net")
    for params in ({}, draw_params(random.Random(-seed))):
        result, general = compiled(spec, params | FREE), compiled(spec, params)
        codes = {d.code for d in result.diagnostics if d.severity == "error"}
        if result.network and general.network and make:
            check_run(spec, make, params, result.network, general.network)
            outcomes.append("runs")
        elif any("formula names a size" in each.message for each in result.diagnostics):
            outcomes.append("stricter")
        elif codes and codes <= SHAPE_ERRORS:
            # Fixed sizes that clash are an error even where the params skip the layer.
            others = [draw_params(random.Random(each)) for each in range(8)]
            assert torch_fails(spec, params, False) or all(
                torch_fails(spec, each, True)
                for each in others
                if len(each["ws"]) > 1 and each["depth"] and each["k"] > 1
            ), result.diagnostics
            outcomes.append("shape error")
        else:
            outcomes.append(" ".join(sorted(codes)) or "not built")
        if make and outcomes[-1] != "runs":
            outcomes.append(check_refused(spec, make, params))
    rng = random.Random(seed)
    for _ in range(3 if make else 0):
        outcomes.append(check_risky(spec, make, draw_risky_params(rng)))
    return outcomes


@pytest.fixture
def float64():
    """A norm of nearly equal values magnifies float32's rounding past any tolerance."""
    torch.set_default_dtype(torch.float64)
    yield
    torch.set_default_dtype(torch.float32)


@pytest.mark.parametrize("part", range(4))
def test_fcgen_and_torch_agree(part, float64):
    outcomes = Counter()
    for seed in range(part, COUNT, 4):
        try:
            with warnings.catch_warnings(action="ignore"):
                outcomes.update(check_seed(seed))
        except TooLarge:
            outcomes["too large"] += 1
        except Exception as error:
            error.add_note(f"seed {seed}: {json.dumps(draw_spec(seed))}")
            raise
    print(outcomes)
    assert outcomes["runs"] > outcomes.total() / 3
    assert outcomes["shape error"] > outcomes.total() / 15
    assert outcomes["refused, and raises"] > outcomes.total() / 15


def test_the_code_passes_ruff_and_mypy(tmp_path):
    for seed in range(min(COUNT, 3000) // 2):
        if network := compiled(draw_spec(seed)).network:
            (tmp_path / f"net{seed}.py").write_text(render(network, "net.json"))
    assert len(list(tmp_path.iterdir())) > 50
    check_with_ruff_and_mypy(tmp_path)
