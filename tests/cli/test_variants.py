"""`variants`: class methods, validation and `--variant`."""

import inspect
import json

import pytest
import torch

import fcgen
from tests.tools import (
    ROOT,
    check_with_ruff_and_mypy,
    class_of,
    compile_text,
    source_of,
)

FAMILY = """\
name: Net
params: {width: 4, cls: 2, rate: 0, act: {default: relu, one_of: [relu, tanh]}}
input: [3]
layers: [linear: width, layer: act, dropout: rate, reshape: [cls, width // cls]]
expect: {parameters: 16}
variants:
"""
WIDE = FAMILY + "  wide: {width: 8, act: tanh, expect: {output: [2, 4]}}\n"


def test_gpt2_has_the_published_sizes():
    gpt2 = fcgen.load(ROOT / "specs/gpt2.yaml")
    with torch.device("meta"):
        models = gpt2.small(), gpt2.medium(dropout=0.0), gpt2.large(), gpt2.xl()
    counts = [sum(p.numel() for p in model.parameters()) for model in models]
    assert counts == [124_439_808, 354_823_168, 774_030_080, 1_557_611_200]
    assert models[1].drop.p == 0


@pytest.mark.parametrize("style", ["subclass", "sequential"])
def test_a_variant_takes_the_remaining_params(style):
    class Own(class_of(WIDE, style)):
        pass

    assert list(inspect.signature(Own.wide).parameters) == ["cls", "rate"]
    torch.manual_seed(0)
    model, x = Own.wide(cls=4), torch.randn(2, 3)
    torch.manual_seed(0)
    assert type(model) is Own
    assert torch.equal(model(x), Own(width=8, cls=4, act="tanh")(x))


def test_the_code_passes_ruff_and_mypy(tmp_path):
    stores = (
        FAMILY + "  width: {rate: 0.5}\n  all: {cls: 1, width: 2, rate: 0, act: tanh}"
    )
    (tmp_path / "net.py").write_text(source_of(stores + "\n  max: {}"))
    check_with_ruff_and_mypy(tmp_path)


@pytest.mark.parametrize(
    ("variant", "code", "line"),
    [
        ("odd: {width: 5}", "shape-mismatch", 4),
        ("big: {width: 8, expect: {parameters: 16}}", "unmet-expectation", 7),
        ("same: {expect: {parameters: 17}}", "unmet-expectation", 7),
        ("big: {expect: {outputs: 1}}", "unknown-key", 7),
        ("big: {widht: 8}", "unknown-name", 7),
        ("big: {width: 8.5}", "wrong-type", 7),
        ("big: {width: [8]}", "wrong-type", 7),
        ("big: {act: gelu}", "bad-value", 7),
        ("big: 8", "wrong-type", 7),
        ("half: {width: 2}", "bad-name", 7),
        ("1.5b: {width: 2}", "bad-name", 7),
        ("linear1: {width: 2}", "duplicate-name", 7),
        ("int: {width: 2}", "duplicate-name", 7),
        ("big: {}\nstyle: sequential\ncontainer: null", "not-a-chain", 7),
    ],
)
def test_mistakes(variant, code, line):
    [error] = compile_text(f"{FAMILY}  {variant}").diagnostics
    assert (error.code, error.line) == (code, line)
    if line != 7:
        assert error.notes[-1] == "in the variant odd, on line 7"


def test_the_option_goes_where_set_does(net, run):
    net.write_text(WIDE)

    def parameters(*options):
        summary = json.loads(run("summary", net, "--format", "json", *options).out)
        return summary["parameters"]

    assert parameters("--variant", "wide") == parameters("--set", "width=8")
    assert parameters("--variant", "wide", "--set", "width=4") == parameters()
    assert parameters("--variant", "wide") != parameters()
    assert "tanh" in run("diagram", net, "--variant", "wide").out.lower()
    assert "tanh" in run("inspect", net, "--variant", "wide", "--input", "[1,2,3]").out
    assert run("validate", "--variant", "wide", "--set", "cls=8").status == 0
    assert run("validate", "--set", "cls=8").status == 1
    assert run("validate", "--variant", "wid").status == 2
    assert fcgen.validate(net, variant="wide", overrides={"cls": 8}) == []
    with pytest.raises(ValueError, match="did you mean wide"):
        fcgen.validate(net, variant="wid")


@pytest.mark.parametrize("style", ["subclass", "sequential"])
def test_passes_that_only_repeat_still_count(style):
    text = """
        name: Net
        params: {depth: 1}
        input: [64]
        layers:
          - name: halving
            repeat: {times: depth, layers: [Half]}
          - name: nested
            repeat:
              times: depth
              layers: [{repeat: {times: depth, layers: [linear: 5, relu]}}]
        blocks: {Half: {input: [n], layers: [linear: "max(n // 2, 4)", relu]}}
        variants: {deep: {depth: 7, expect: {max_parameters: 10000}}}
    """
    count = sum(p.numel() for p in class_of(text, style).deep().parameters())
    for claimed, codes in ((count, []), (count + 1, ["unmet-expectation"])):
        claim = text.replace("max_parameters: 10000", f"parameters: {claimed}")
        assert [d.code for d in compile_text(claim, style=style).diagnostics] == codes
