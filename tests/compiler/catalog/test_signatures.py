"""The catalog against torch.nn: nothing is missing, and the defaults are PyTorch's."""

import inspect
import re
import subprocess
import sys

import pytest
from torch import nn

from fcgen.compiler.catalog.layers import BY_TOPIC, KINDS, find_kind
from fcgen.compiler.catalog.omitted import (
    OMITTED,
    OMITTED_OPTIONS,
    kind_meant,
    option_meant,
    why_omitted,
)
from fcgen.compiler.catalog.options import INFERRED, REQUIRED
from tests.compiler.catalog.cases import NORMS_TAKE_BIAS

CLASSES = {
    name: value
    for name, value in vars(nn).items()
    if inspect.isclass(value) and issubclass(value, nn.Module)
}


def arguments_of(torch_class):
    """The constructor's public arguments with their defaults, in order."""
    cls = CLASSES[torch_class]
    recurrent = issubclass(cls, nn.RNNBase)  # These take `*args` and pass them on.
    arguments = {}
    for name, each in inspect.signature(
        nn.RNNBase if recurrent else cls
    ).parameters.items():
        if name == "bias" and cls is nn.RNN:
            arguments["nonlinearity"] = nn.RNN(1, 1).nonlinearity
        if name not in ("args", "kwargs") and not name.startswith("_"):
            arguments[name] = REQUIRED if each.default is each.empty else each.default
    if recurrent:
        del arguments["mode"]
        if cls is not nn.LSTM:
            del arguments["proj_size"]
    if "activation" in arguments:
        arguments["activation"] = arguments["activation"].__name__
    return arguments


@pytest.mark.parametrize("name", CLASSES)
def test_a_class_is_a_kind_or_has_a_reason(name):
    kind = find_kind(name)
    assert (kind is None) == bool(why_omitted(name))
    assert kind is None or kind.torch_class == name


def test_no_reason_is_stale():
    assert set(OMITTED) <= set(CLASSES)
    used = {
        name
        for k in KINDS.values()
        if k.torch_class
        for name in arguments_of(k.torch_class)
    }
    assert set(OMITTED_OPTIONS) <= used


@pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)
def test_options_follow_the_signature(kind):
    torch_class = kind.torch_class or KINDS[f"{kind.name}2d"].torch_class
    signature = arguments_of(torch_class)
    expected = {k: v for k, v in signature.items() if k not in OMITTED_OPTIONS}
    options = [option for option in kind.options if not option.own]
    if "affine" in expected and not NORMS_TAKE_BIAS:
        expected["bias"] = True
    assert [option.name for option in options] == list(expected)
    for option in options:
        if option.default is INFERRED:
            assert expected[option.name] in (REQUIRED, None)
        else:
            assert option.default == expected[option.name], option.name
        assert option.default is not None or option.accepts.nullable
    positional = [option.name for option in options if option.positional]
    assert positional == list(signature)[: len(positional)]
    assert ("batch_first" in signature) == (kind.always == (("batch_first", True),))
    assert not {option.name for option in kind.options if option.own} & set(signature)


@pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)
def test_the_main_option_is_enough(kind):
    required = [option.name for option in kind.options if option.default is REQUIRED]
    if len(required) > 1:
        assert kind.main is None
    elif required and not kind.name.startswith("fractional"):  # needs a size as well
        assert kind.main == required[0]
    assert kind.main is None or kind.main in [option.name for option in kind.options]


def test_checkpoint_stems():
    patterns = {
        "conv": r"conv(_transpose)?\dd",
        "bn": r"batch_norm(\dd)?",
        "norm": r"(?!batch).*_norm(\dd)?",
        "pool": r".*_pool\dd",
    }
    for name, kind in KINDS.items():
        stems = [stem for stem, text in patterns.items() if re.fullmatch(text, name)]
        assert [kind.stem] == (stems or [""]), name


def test_spelling_ignores_case_and_underscores():
    assert len(KINDS) == sum(map(len, BY_TOPIC.values()))
    assert (
        find_kind("BatchNorm1d") is find_kind("batchnorm_1d") is KINDS["batch_norm1d"]
    )
    assert find_kind("dense") is None


def test_other_frameworks_words():
    assert kind_meant("Dense") == "linear"
    assert kind_meant("MaxPooling2D") == "max_pool2d"
    assert kind_meant("rleu") is None
    assert option_meant("units", ["in_features", "out_features"]) == "out_features"
    assert option_meant("units", ["input_size", "hidden_size"]) == "hidden_size"
    assert option_meant("filters", ["p", "inplace"]) is None


def test_the_catalog_needs_no_torch():
    modules = "fcgen.compiler.catalog.layers, fcgen.compiler.catalog.inits, fcgen.compiler.catalog.omitted"
    code = f"import sys, {modules}; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
