"""The init schemes against torch.nn.init."""

import inspect
from random import Random

import pytest
import torch
from torch.nn import init

from fcgen.compiler.catalog.inits import SCHEMES, fans, find_scheme
from fcgen.compiler.catalog.options import REQUIRED
from fcgen.compiler.catalog.site import Site
from fcgen.compiler.catalog.tensors import TensorType
from fcgen.compiler.diagnostics import Problem
from tests.compiler.catalog.cases import draw_value

each_scheme = pytest.mark.parametrize("scheme", SCHEMES.values(), ids=SCHEMES)


def test_every_scheme_is_there():
    functions = {name for name in init.__all__ if name.endswith("_")}
    assert {scheme.function for scheme in SCHEMES.values()} == functions
    assert find_scheme("xavier_uniform_") is SCHEMES["xavier_uniform"]
    assert find_scheme("glorot") is None


@each_scheme
def test_options_follow_the_signature(scheme):
    parameters = inspect.signature(getattr(init, scheme.function)).parameters
    assert [(option.name, option.default) for option in scheme.options] == [
        (name, REQUIRED if each.default is each.empty else each.default)
        for name, each in parameters.items()
        if name not in ("tensor", "generator")
    ]


@each_scheme
@pytest.mark.filterwarnings("ignore")
def test_rule_rejects_what_pytorch_rejects(scheme):
    random = Random(0)
    for _ in range(100):
        shape = tuple(random.randint(1, 4) for _ in range(random.randint(0, 6)))
        options = {o.name: draw_value(random, o.accepts) for o in scheme.options}
        site = Site(scheme.name, (TensorType(shape),), options)
        try:
            scheme.rule(site)
        except Problem as problem:
            site.problems.append(problem)
        try:
            getattr(init, scheme.function)(torch.empty(shape), **options)
        except (ValueError, RuntimeError):
            assert site.problems, (shape, options)
        else:
            # Older releases of torch take bounds in the wrong order without a word.
            is_reversed = scheme.name == "trunc_normal" and options["a"] > options["b"]
            assert is_reversed or not site.problems, (shape, options)


@pytest.mark.parametrize("shape", [(5, 3), (8, 4, 3), (8, 2, 3, 5)])
def test_fans(shape):
    assert fans(shape) == init._calculate_fan_in_and_fan_out(torch.empty(shape))
