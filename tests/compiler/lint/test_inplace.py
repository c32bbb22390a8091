"""In-place verdicts, held against PyTorch. FCGEN_SPECS=20000 makes it a long run."""

import json
import os
import random
from collections import Counter

import pytest
import torch

from fcgen.compiler.emit import render
from fcgen.compiler.lint import LINTS, inplace
from fcgen.compiler.pipeline import compile_bytes
from fcgen.compiler.resolve import resolver
from fcgen.runtime.loading import load_source
from tests.compiler.lint.marked import chain, check

COUNT = int(os.environ.get("FCGEN_SPECS", "400"))
RELU = "relu: {inplace: true}"
BREAKS, OVERWRITES = "  # error[inplace-breaks]", "  # error[inplace-overwrites]"


@pytest.mark.parametrize(
    ("layers", "rest"),
    [
        (f"linear: 4; batch_norm1d: {{affine: false}}; {RELU}; linear: 2", ""),
        (f"linear: 4; {RELU}; dropout: {{inplace: true}}{BREAKS}", ""),
        (f"linear: 4; {RELU}; dropout: {{p: 0, inplace: true}}", ""),
        (f"tanh; dropout: 0; identity; reshape: [2, 2]; {RELU}{BREAKS}", ""),
        (f"tanh; {{linear: 4, when: false}}; mlp: []; {RELU}{BREAKS}", ""),
        (f"tanh; expr: prev.clone(); {RELU}", ""),
        (f"dropout: 0.5; {RELU}{OVERWRITES}", ""),
        (f"linear: 4; residual: [{RELU}, linear: 4]{OVERWRITES}", ""),
        (f"residual: [linear: 4]; {RELU}", ""),
        (f"{{name: a, linear: 4}}; {{name: b, {RELU}}}{OVERWRITES}", "outputs: [a, b]"),
        (f"{{name: a, linear: 4}}; {RELU}; expr: prev + ones_like(a)", ""),
        (f"linear: 4; expr: 'prev.chunk(2, dim=1)[0]'; {RELU}{BREAKS}", ""),
        (f"linear: 1; expr: prev.expand_as(input); {RELU}{BREAKS}", ""),
        (f"{{from: t, {RELU}}}{BREAKS}; expr: input * prev", "tensors: {t: {shape: [4]}}"),
        (f"{{from: t, {RELU}}}{OVERWRITES}; expr: input * prev", "tensors: {t: {shape: [4], buffer: true}}"),
    ],
)  # fmt: skip
def test_verdicts(layers, rest):
    check(chain("[4]", layers, rest))


@pytest.mark.parametrize(("mode", "mark"), [("area", BREAKS), ("linear", "")])
def test_only_an_upsample_by_area_needs_its_input_again(mode, mark):
    layers = f"{{name: a, linear: 8}}; {{name: b, upsample: {{size: 3, mode: {mode}}}}}"
    layers += f"; {{from: a, {RELU}}}{mark}; concat: {{of: [b, prev], dim: 2}}"
    check(chain("[3, 8]", layers))


# Each takes (batch, 4, 4) and gives it. A list is several layers in a row.
WRITERS = ["relu", "silu", "elu", "hardswish", "leaky_relu", "relu6", "dropout"]
OTHERS = [
    *({"linear": 4}, {"linear": 4}, {"linear": 4, "frozen": True}, "layer_norm"),
    *("batch_norm", "sigmoid", "tanh", "gelu", "identity", {"softmax": -1}),
    *({"dropout": 0.5}, {"dropout": 0}, {"tanh": None, "when": False}, {"mlp": []}),
    {"conv1d": {"out_channels": 4, "kernel_size": 1}},
    ["flatten", {"reshape": [4, 4]}],
    {"permute": [0, 2, 1]},
]
FORMULAS = [
    *(
        "{a} + {b}",
        "{a} * {b}",
        "{a} * {b}.detach()",
        "{a} @ {b}",
        "{a} * 2",
        "exp({a})",
    ),
    *("{a}[:, :]", "{a}.clone()", "{a}.contiguous()", "{a} + zeros_like({b})"),
    *("{a} * gain", "{a} * 2 if training else {a}"),
]


def draw_spec(rng):
    layers, names = [], ["input"]
    for number in range(rng.randint(2, 7)):
        a = names[-1] if rng.random() < 0.7 else rng.choice(names)
        if (chance := rng.random()) < 0.3 and number:
            drawn = [{rng.choice(WRITERS): {"inplace": True}, "from": a}]
        elif chance < 0.6:
            drawn = [{"expr": rng.choice(FORMULAS).format(a=a, b=rng.choice(names))}]
        else:
            other = rng.choice(OTHERS)
            listed = other if isinstance(other, list) else [other]
            drawn = [{e: None} if isinstance(e, str) else dict(e) for e in listed]
            drawn[0]["from"] = a
        names.append(f"n{number}")
        drawn[-1]["name"] = names[-1]
        layers += drawn
    return {
        "name": "Net",
        "input": [4, 4],
        "tensors": {"gain": {"value": 2.0}},
        "layers": layers,
        "outputs": list(dict.fromkeys([names[-1], rng.choice(names[1:])])),
        "ignore": [code for code in LINTS if code != "inplace-overwrites"],
    }


def build(text):
    network = compile_bytes(text.encode(), "net.json").require()
    return load_source(render(network, "net.json"), "Net")


def observe(make, training):
    """The outputs and the caller's tensor afterwards, and whether backward ran."""
    torch.default_generator.manual_seed(0)
    model = make().train(training)
    x = torch.randn(3, 4, 4, requires_grad=True) * 5
    outputs = model(x)
    outputs = outputs if isinstance(outputs, tuple) else (outputs,)
    try:
        sum(each.sum() for each in outputs).backward()
    except RuntimeError as error:
        assert "inplace" in str(error)
        return [*outputs, x], False
    return [*outputs, x], True


def harm(written, safe, training):
    values, ran = observe(written, training)
    expected, _ = observe(safe, training)
    same = all(
        torch.allclose(a, b, equal_nan=True)
        for a, b in zip(values, expected, strict=True)
    )
    return "breaks" if not ran else "" if same else "changes"


def test_verdicts_agree_with_pytorch(monkeypatch):
    rng, seen = random.Random(4), Counter()
    while seen.total() < COUNT:
        spec = draw_spec(rng)
        if '"inplace"' not in json.dumps(spec):
            continue
        found = compile_bytes(json.dumps(spec).encode(), "net.json").diagnostics
        codes = {each.code for each in found}
        # So that what is refused still builds, and overwrites just as it is written.
        with monkeypatch.context() as patch:
            patch.setattr("fcgen.compiler.lint._CHECKS", ())
            patch.setattr(resolver, "limit_inplace", lambda *_: None)
            text = json.dumps(spec)
            models = (
                build(text),
                build(text.replace('"inplace": true', '"inplace": false')),
            )
        in_training, in_eval = harm(*models, True), harm(*models, False)
        if inplace.BREAKS.name in codes:
            assert in_training == "breaks", spec
        elif in_training == "breaks" and json.dumps(spec).count('"inplace"') == 1:
            # With two writers, a gradient can pass where the spec shows no edge.
            assert any("may overwrite" in each.message for each in found), spec
        assert bool(codes) >= bool(in_training or in_eval), spec
        verdict = min(codes, default="fine")
        seen[verdict, bool(in_training or in_eval)] += 1
    for verdict in ("fine", "inplace-breaks", "inplace-overwrites"):
        assert seen[verdict, verdict != "fine"] > COUNT / 10, seen
    # An overwritten value can happen to be the same, as under a relu after a relu6.
    assert seen["inplace-overwrites", False] < COUNT / 20, seen
