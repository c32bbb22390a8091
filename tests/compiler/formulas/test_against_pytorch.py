"""Random formulas against PyTorch. Set FCGEN_FORMULAS to draw more of them."""

import os
import random
import re
import warnings
from collections import Counter

import pytest
import torch

from fcgen.compiler.analysis.casts import Precision, with_casts
from fcgen.compiler.catalog.functions.operands import Tensor
from fcgen.compiler.catalog.functions.traits import traits
from fcgen.compiler.diagnostics import Problem
from fcgen.compiler.symbolic import BATCH
from fcgen.compiler.symbolic.evaluation import substitute
from tests.compiler.formulas.drawing import FREE, PARAMS, draw_inputs, draw_step
from tests.compiler.formulas.harness import (
    resolve,
    run_as_written,
    run_code,
    sample,
    source,
)

COUNT = int(os.environ.get("FCGEN_FORMULAS", "1500"))
SAMPLES = 7

# What PyTorch runs and fcgen refuses, as docs/expr.md lists it.
STRICTER = (
    "dimension of size",
    r"needs at least \d dimensions?, got",
    "squeeze needs a size of 1",
    "always NaN",
    "counts from the",
    "does not work on booleans",
    "needs floats",
    "needs booleans",
    "cannot put",
    "divides by zero",
    "names a dimension twice",
    "integers with at least one dimension",
    "at most one ...",
    "to pad it by",
    "^if ",
    r"got \(\) from|with \(\) from",
    "both be numbers",
    "clip cannot stretch",
    "indexing at batch",
    "in the shape of its index",
    "a matrix as weight",
    "too few for",
    "einsum needs one dtype",
    r"makes .*batch.* pieces",
)


class Case:
    """Inputs with params and free sizes, seen with more or fewer of them as numbers."""

    def __init__(self, rng):
        self.inputs = draw_inputs(rng)
        self.params = {each: rng.choice([1, 1, 2, 2, 3, 4]) for each in PARAMS.values()}
        self.sizes = self.params | {each: rng.randint(1, 4) for each in FREE.values()}
        self.seed = rng.randrange(2**31)

    def resolve(self, text, known):
        tensors = {
            name: each._replace(shape=substitute(each.shape, known))
            for name, each in self.inputs.items()
        }
        names = {name: known.get(each, each) for name, each in (PARAMS | FREE).items()}
        return resolve(text, tensors, names)

    def values(self, batch=SAMPLES, seed=0, dtype=torch.float32):
        generator = torch.Generator().manual_seed(self.seed + seed)
        values = {"batch": batch} | {s.id: n for s, n in self.sizes.items()}
        for name, type_ in self.inputs.items():
            value = sample(type_, self.sizes | {BATCH: batch}, generator)
            values[name] = value.to(dtype).requires_grad_() if type_.is_float else value
        return values

    def run(self, formula, values, seed=0, **options):
        torch.default_generator.manual_seed(seed)
        return run_code(source(formula.code, self.inputs), values, **options)


def close(a, b):
    torch.testing.assert_close(a, b, rtol=1e-6, atol=1e-6, equal_nan=True)


def pytorch_runs(case, text):
    try:
        for batch in (SAMPLES, 11, 1):
            for training in (True, False):
                run_as_written(text, case.values(batch), training)
    except (RuntimeError, IndexError, TypeError, ValueError, AssertionError):
        return False
    return True


def check_result(case, text, formula):
    for batch, training in ((SAMPLES, False), (1, True)):
        values = case.values(batch)
        result = case.run(formula, values, training=training)
        assert result.shape == substitute(formula.type.shape, {BATCH: batch})
        assert result.dtype == getattr(torch, formula.type.dtype)
        if formula.type.below is not None:
            below = substitute(formula.type.below, {BATCH: batch})
            assert 0 <= result.min() <= result.max() < below
        torch.default_generator.manual_seed(0)
        close(result, run_as_written(text, values, training))
        if result.requires_grad:
            result.sum().backward()
    doubled = case.run(formula, case.values(dtype=torch.float64), dtype=torch.float64)
    assert (doubled.dtype == torch.float64) == formula.type.is_float


def check_casts(case, formula):
    """They change nothing in float64, and give a bfloat16 model its own dtype."""
    rng = random.Random(case.seed)
    inputs = [
        rng.choice([Precision.MODEL, Precision.EITHER])
        if each.is_float
        else Precision.MODEL
        for each in case.inputs.values()
    ]
    tensor = Tensor(formula.type, formula.code, made_by=formula.made_by)
    cast = with_casts(tensor, inputs).rounded()
    values = case.values(dtype=torch.float64) | {"precise": torch.float64}
    close(*(case.run(each, values, dtype=torch.float64) for each in (cast, formula)))
    values = case.values(dtype=torch.bfloat16) | {"precise": torch.float32}
    for name, precision in zip(case.inputs, inputs, strict=True):
        if precision is Precision.EITHER and rng.random() < 0.7:
            values[name] = values[name].float()
    result = case.run(cast, values, dtype=torch.bfloat16)
    assert (result.dtype == torch.bfloat16) == formula.type.is_float


def check_samples_stay_apart(case, formula):
    values = case.values(dtype=torch.float64)
    whole = case.run(formula, values, dtype=torch.float64)
    for i in (0, SAMPLES - 2):
        batched = (name for name, each in case.inputs.items() if each.batch_axes)
        one = values | {name: values[name][i : i + 1] for name in batched}
        part = whole
        for axis in formula.type.batch_axes:
            part = part.chunk(SAMPLES, axis)[i]
        close(case.run(formula, one | {"batch": 1}, dtype=torch.float64), part)


def check_traits(case, formula):
    claimed, values, saved = traits(formula.code), case.values(), []

    def memory(tensor):
        return tensor.untyped_storage().data_ptr()

    def note(tensor):
        saved.append(tensor)
        return tensor.detach()

    with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
        result = case.run(formula, values)
    kept = set(map(memory, saved)) if result.requires_grad else set()
    inputs = [memory(values[name]) for name in case.inputs]
    assert claimed.gradient or not result.requires_grad
    assert {i for i, at in enumerate(inputs) if at == memory(result)} <= claimed.aliases
    if result.requires_grad and formula.type.is_float and all_on_path(result, saved):
        assert {i for i, at in enumerate(inputs) if at in kept} <= claimed.saves_inputs
        assert claimed.saves_output or memory(result) not in kept - set(inputs)
    if not claimed.random:
        close(case.run(formula, values, seed=1), result)
    if not claimed.nonlinear and result.isfinite().all():
        floats = [name for name, each in case.inputs.items() if each.is_float]
        a, b = (case.values(seed=seed, dtype=torch.float64) for seed in (0, 1))
        ends = [a, a | {name: b[name] for name in floats}]
        middle = a | {name: (a[name] + b[name]) / 2 for name in floats}
        at = [
            case.run(formula, v, dtype=torch.float64).double() for v in (*ends, middle)
        ]
        close(at[0] + at[1], 2 * at[2])


def all_on_path(result, saved):
    """Whether backward reaches all that was saved: `detach` can cut some of it off."""
    reached, waiting = {}, [result.grad_fn]
    while waiting:
        if (step := waiting.pop()) is not None and step not in reached:
            raw = [getattr(step, n) for n in dir(step) if n.startswith("_raw_saved")]
            each = [t for r in raw for t in (r if isinstance(r, tuple) else [r])]
            reached[step] = sum(t.data is not None for t in each)
            waiting += [following for following, _ in step.next_functions]
    return sum(reached.values()) >= len(saved)


def holds(site, values):
    return all(substitute(each.condition, values) for each in site.requirements)


def check_symbols(case, text, numeric):
    """Symbols and then numbers give what numbers give. `numeric` is None if refused."""
    try:
        instance, site = case.resolve(text, case.params)
        if not holds(site, case.sizes):
            return False
    except Problem:
        return False
    assert numeric is not None, "its requirements hold, and yet it does not run"
    assert substitute(instance.type.shape, case.sizes) == numeric.type.shape
    try:
        definition, site = case.resolve(text, {})
    except Problem as problem:
        assert " if " in text or "batch" in problem.message, problem.message
        return False
    assert substitute(definition.type.shape, case.sizes) == numeric.type.shape
    assert definition.type.dtype == numeric.type.dtype
    values = case.values()
    close(case.run(definition, values), case.run(numeric, values))
    return True


def check(case, text, seen):
    """The formula's rank, if it is worth building on."""
    try:
        formula, site = case.resolve(text, case.sizes)
    except Problem as problem:
        seen["refused"] += 1
        stricter = re.search("|".join(STRICTER), problem.message)
        assert stricter or not pytorch_runs(case, text), problem
        check_symbols(case, text, None)
        return None
    try:
        check_result(case, text, formula)
        check_casts(case, formula)
    except RuntimeError as error:
        if "ZeroDivisionError" not in str(error):  # a matter of data
            raise
        return None
    check_traits(case, formula)
    mixes = any(each.code == "samples-mix" for each in site.suspicions)
    seen["mixes" if mixes else "apart"] += 1
    if not mixes and not traits(formula.code).random:
        check_samples_stay_apart(case, formula)
    symbolic = check_symbols(case, text, formula)
    seen["symbolic"] += symbolic
    small = len(formula.type.shape) <= 5 and len(text) < 250
    return len(formula.type.shape) if symbolic and small and not mixes else None


def explore(seed, seen):
    rng = random.Random(seed)
    case = Case(rng)
    ranks = {name: len(each.shape) for name, each in case.inputs.items()}
    for _ in range(10):
        text = draw_step(rng, ranks)
        try:
            rank = check(case, text, seen)
        except Exception as error:
            shapes = {
                name: f"{each} {each.dtype}" for name, each in case.inputs.items()
            }
            error.add_note(f"seed {seed}: {text} on {shapes}, {[*case.sizes.values()]}")
            raise
        if rank is not None:
            ranks[text] = rank


@pytest.mark.parametrize("part", range(3))
def test_random_formulas_agree_with_pytorch(part):
    seen = Counter()
    with warnings.catch_warnings(action="ignore"):
        for seed in range(part, COUNT // 10, 3):
            explore(seed, seen)
    assert min(seen[each] for each in ("refused", "mixes", "apart", "symbolic")) > 10
