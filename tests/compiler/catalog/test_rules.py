"""Every kind's rule against the real module, on random options and shapes.

For a longer run, set FCGEN_RULE_DRAWS to the number of draws for each kind.
"""

import os
from itertools import count
from random import Random

import pytest
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from fcgen.compiler.catalog.layers import KINDS
from fcgen.compiler.catalog.options import INFERRED
from fcgen.compiler.catalog.tensors import TensorType
from fcgen.compiler.symbolic import BATCH
from fcgen.compiler.symbolic.evaluation import substitute
from fcgen.compiler.symbolic.nodes import Role, Symbol, type_of
from tests.compiler.catalog.cases import (
    Case,
    apply_rule,
    batched_rank,
    build,
    call,
    draw_case,
    make_tensor,
    run,
)

DRAWS = int(os.environ.get("FCGEN_RULE_DRAWS", "60"))


def draws(name):
    """Random cases; more than asked for where too few of them were valid."""
    random, valid = Random(name), 0
    for drawn in count():
        if drawn >= DRAWS and valid >= DRAWS // 10:
            return
        assert drawn < 100 * DRAWS, f"{name} accepts next to nothing"
        case = draw_case(random, name)
        site, output = apply_rule(case)
        valid += not site.problems
        yield case, site, output


def is_stricter(case, problem):
    """Whether fcgen rejects on purpose what PyTorch may run."""
    kind, ranks = case.kind, {len(given.shape) for given in case.inputs}
    if problem.code == "rank-mismatch":  # PyTorch would take an axis for the batch
        if "pixel" in kind.name:
            return ranks == {3}
        return ranks != {batched_rank(kind) or max(*ranks, 2)}
    if problem.code == "dtype-mismatch":  # these run on integers only by accident
        words = ("pool", "dropout", "similarity", "distance", "local_response")
        return any(word in kind.name for word in words) or kind.calling != "plain"
    reasons = (
        "needs a dim",  # PyTorch's guess is deprecated
        "it is inferred",  # a wrong size that PyTorch never looks at
        "cut less off",  # nothing of the input is left
        "smaller dilation",  # PyTorch's backward would write out of bounds
        "causal",  # the mask has no one meaning
        "name an input of",  # a mask or lengths that PyTorch would broadcast
    )
    return any(reason in problem.message + problem.help for reason in reasons)


def fill_inferred(case, site):
    """Give PyTorch its best chance with the options that the rule never got to."""
    shape = case.inputs[0].shape
    for option, value in site.options.items():
        if value is INFERRED:
            channels = option in ("in_channels", "num_features", "num_channels")
            source = case.inputs[-1].shape if option == "in2_features" else shape
            size = source[1 if channels and len(source) > 1 else -1]
            site.options[option] = 2 if size is BATCH else size


def state_of(site, values):
    return [
        (weight.name, substitute(weight.shape, values), weight.buffer)
        for weight in site.weights
        if substitute(weight.present, values)
    ]


def check_rejection(case, site):
    assert all(problem.message and problem.help for problem in site.problems)
    if any(is_stricter(case, problem) for problem in site.problems):
        return
    fill_inferred(case, site)
    try:
        _, outputs = run(case, site)
    except Exception:  # noqa: BLE001  PyTorch refuses in many ways.
        return
    assert not outputs[2].numel(), f"PyTorch runs {case}: {site.problems[0].message}"


def check_acceptance(case, site, output):
    assert not site.requirements, case
    try:
        module, outputs = run(case, site)
    except Exception as error:
        raise AssertionError(f"PyTorch refuses {case}: {error}") from error
    for batch, out in outputs.items():
        assert out.shape == substitute(output.shape, {BATCH: batch}), case
        assert out.dtype == getattr(torch, output.dtype), case
        assert out.numel(), case
    buffers = dict(module.named_buffers())
    state = [(k, v.shape, k in buffers) for k, v in module.state_dict().items()]
    assert state_of(site, {}) == state, case
    assert site.weights_complete
    assert not case.kind.keeps_shape or output.shape == case.inputs[0].shape


@pytest.mark.parametrize("name", KINDS)
def test_rule_agrees_with_pytorch(name):
    for case, site, output in draws(name):
        if site.problems:
            check_rejection(case, site)
        else:
            check_acceptance(case, site, output)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", [name for name in KINDS if name != "bilinear"])
def test_multiply_adds_agree_with_the_flop_counter(name, monkeypatch):
    # The counter cannot see into fused kernels, nor into the one behind Bilinear.
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", False)
    for case, site, _ in draws(name):
        if site.problems:
            continue
        module = build(case, site)
        inputs = [make_tensor(given, 3) for given in case.inputs]
        with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
            call(case, module.train(), inputs)
        predicted = site.multiply_adds() if site.multiply_adds else 0
        assert 2 * substitute(predicted, {BATCH: 3}) == counter.get_total_flops(), case
        if not site.multiply_adds:
            return


def symbolize(random, case):
    """The case with some sizes and options as symbols, and the symbols' values."""
    values = {}

    def hide(value, role=Role.PARAM):
        if value is None or value is BATCH or random.random() < 0.4:
            return value
        made = Symbol(f"s{len(values)}", role, type_of(value))
        values[made] = value
        return made

    def hide_sizes(given):
        shape = tuple(hide(size, Role.SIZE) for size in given.shape)
        return given._replace(shape=shape, below=hide(given.below, Role.SIZE))

    def hide_option(option, value):
        if isinstance(value, TensorType):
            return hide_sizes(value)
        if option.accepts.fixed:
            return value
        if type(value) is not tuple:
            return hide(value)
        if option.name == "unflattened_size":  # only a literal -1 means "the rest"
            return tuple(size if size == -1 else hide(size) for size in value)
        return tuple(map(hide, value))

    stated = {
        option.name: hide_option(option, case.stated[option.name])
        for option in case.kind.options
        if option.name in case.stated
    }
    if "cell_state" in case.stated:
        stated["cell_state"] = hide_sizes(case.stated["cell_state"])
    return Case(case.name, tuple(map(hide_sizes, case.inputs)), stated), values


def holds(site, values):
    # In order, as a later condition may divide by a size that an earlier one rejects.
    conditions = (substitute(each.condition, values) for each in site.requirements)
    return not site.problems and all(each is True for each in conditions)


@pytest.mark.parametrize("name", KINDS)
def test_symbols_give_what_numbers_give(name):
    random = Random(0)
    for case, site, output in draws(name):
        hidden, values = symbolize(random, case)
        general, general_output = apply_rule(hidden)
        assert holds(general, values) == (not site.problems), (case, hidden)
        if site.problems:
            continue
        assert substitute(general_output.shape, values) == output.shape, (case, hidden)
        assert general_output.dtype == output.dtype
        assert general.torch_class == site.torch_class
        state, expected = state_of(general, values), state_of(site, {})
        assert state == (
            expected if general.weights_complete else expected[: len(state)]
        )
        if site.multiply_adds:
            at = {BATCH: 3}
            cost = substitute(general.multiply_adds(), values | at)
            assert cost == substitute(site.multiply_adds(), at), (case, hidden)
