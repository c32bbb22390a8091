"""Whatever validates must build, pass ruff and mypy, and run as reported."""

from pathlib import Path

import pytest
import torch
import yaml

from fcgen.compiler import limits
from fcgen.compiler.symbolic.evaluation import substitute
from fcgen.compiler.symbolic.nodes import symbols_in
from tests.tools import check_with_ruff_and_mypy, class_of, compile_text, source_of

CORNERS = yaml.safe_load(Path(__file__).with_name("corners.yaml").read_bytes())
BUILDS = [
    (k, style) for k, v in CORNERS.items() for style in (None, *v.get("styles", ()))
]


def check_run(text, style=None, sets=()):
    def described(result):
        shape = result.type.shape
        shape = substitute(shape, dict.fromkeys(symbols_in(shape), 8))
        return shape, getattr(torch, result.type.dtype)

    make = class_of(text, style)
    for arguments in ({}, *sets):
        network = compile_text(text, arguments, style).require()
        model = make(**arguments)
        inputs = (torch.ones(s, dtype=d) for s, d in map(described, network.inputs))
        outputs = model(*inputs)
        outputs = outputs if isinstance(outputs, tuple) else (outputs,)
        assert [(out.shape, out.dtype) for out in outputs] == [
            *map(described, network.outputs)
        ]
        state = {key: tensor.shape for key, tensor in model.state_dict().items()}
        assert {entry.key: entry.shape for entry in network.state()} == state


@pytest.mark.parametrize(("name", "style"), BUILDS)
def test_it_runs_as_reported(name, style):
    check_run(CORNERS[name]["spec"], style, CORNERS[name].get("sets", ()))


def test_the_code_passes_ruff_and_mypy(tmp_path):
    for number, (name, style) in enumerate(BUILDS):
        source = source_of(CORNERS[name]["spec"], style)
        (tmp_path / f"net{number}.py").write_bytes(source.encode())
    check_with_ruff_and_mypy(tmp_path)


@pytest.mark.parametrize(
    "layer",
    [
        "{when: n > @, linear: n + @}",
        "mlp: sizes",
        "repeat: {times: n, layers: [expr: 'pad(prev, (0, 1))']}",
        "{when: n > 0, zero_pad1d: [0, 1]}",
        "max_pool1d: {kernel_size: n, stride: n * n}",
    ],
)
def test_a_long_run_of_sizes_that_depend_on_params_needs_no_recursion(layer):
    layers = ", ".join(layer.replace("@", str(number)) for number in range(500))
    params = "{n: 1, sizes: [3]}"
    text = f"""
        name: Net
        params: {params}
        input: [2, 4]
        blocks:
          Long: {{params: {params}, input: [c, t], layers: [{layers}]}}
        layers: [Long: {{n: n, sizes: sizes}}, linear: 2]
    """
    check_run(text)


@pytest.mark.parametrize(
    "layers",
    [
        "[repeat: {times: 500, layers: [repeat: {times: 250, layers: [relu, tanh]}]}]",
        "[repeat: {for: i, in: range(1000), layers: [Deep: {n: i}]}]",
        "[Deep: {n: 150000}, use: deep1]",
    ],
)
def test_too_many_layers_are_refused_before_any_is_resolved(layers, monkeypatch):
    monkeypatch.delattr("fcgen.compiler.resolve.steps.run_layer")
    (error,) = compile_text(f"""
        name: Net
        input: [4]
        blocks:
          Deep: {{params: {{n: 1}}, input: [c], layers: [repeat: {{times: n, layers: [relu]}}]}}
        layers: {layers}
    """).diagnostics
    assert error.code == "limit"


def test_loops_nest_through_blocks_only_as_deep_as_python_allows():
    def nested(depth):
        lines = [
            "name: Net",
            "params: {n: 1}",
            "input: 4",
            "layers: [B0: {n: n}, linear: 2]",
            "blocks:",
        ]
        for level in range(depth):
            inner = f"B{level + 1}: {{n: n}}" if level + 1 < depth else "relu"
            layers = f"[repeat: {{times: n, layers: [{inner}, expr: 'prev[:, ::2]']}}]"
            lines += [f"  B{level}: {{params: {{n: 1}}, input: [c], layers: {layers}}}"]
        return "\n".join(lines)

    check_run(nested(limits.CONTROL))
    (error,) = compile_text(nested(limits.CONTROL + 1)).diagnostics
    assert error.code == "limit"
