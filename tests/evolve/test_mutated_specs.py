"""Verdicts on edited random specs, held against what PyTorch does with a checkpoint.

FCGEN_MUTATIONS=5000 makes it a long run.
"""

import json
import os
import random
import warnings
from collections import Counter

import pytest
import torch

from fcgen.compiler.emit import render
from fcgen.errors import Refusal
from fcgen.evolve.compare import compare
from fcgen.evolve.compare.verdict import Pair
from fcgen.evolve.rekeying import SavedWeights, write_rekeyed
from fcgen.runtime.loading import load_source
from tests.compiler.language.drawing import draw_params, draw_spec
from tests.compiler.language.test_random_specs import (
    FREE,
    as_list,
    compiled,
    draw_inputs,
)
from tests.evolve.mutations import mutate

COUNT = int(os.environ.get("FCGEN_MUTATIONS", "100"))
MOST_VALUES = 100_000


def version(spec):
    return lambda overrides: compiled(spec, overrides).require()


def small_network(spec, params):
    """None if the spec is invalid with these params, or too large for a quick test."""
    network = compiled(spec, params | FREE).network
    if network is None or not compiled(spec, params).network:
        return None
    shapes = [leaf.outputs[0].type.sample_shape for leaf in network.root.leaves()]
    sizes = [torch.Size(s for s in shape if type(s) is int).numel() for shape in shapes]
    return network if max(network.parameter_count(), sum(sizes)) < MOST_VALUES else None


def construct(spec, params):
    source = render(compiled(spec).network, "net.json")
    return load_source(source, "Net")(**params).eval()


def trained(spec, params):
    model = construct(spec, params)
    for tensor in model.state_dict().values():
        if tensor.is_floating_point():
            tensor.add_(torch.rand_like(tensor) / 2)
    return model


def outcome(old, new, state, inputs):
    try:
        new.load_state_dict(state)
    except RuntimeError:
        return "does not load"
    try:
        with torch.no_grad():
            was, now = as_list(old(*inputs)), as_list(new(*inputs))
        torch.testing.assert_close(now, was, rtol=1e-6, atol=1e-6, equal_nan=True)
    except (AssertionError, RuntimeError, ValueError):
        return "other outputs"
    return "same outputs"


def check_seed(seed, folder):
    """Yields each verdict, with what really happened."""
    rng, spec = random.Random(seed), draw_spec(seed)
    torch.manual_seed(seed)
    if not small_network(spec, {}):
        return
    edits = (mutate(spec, rng)[0] for _ in range(10))
    if not (edited := next((e for e in edits if small_network(e, {})), None)):
        return
    comparison = compare(version(spec), version(edited), {})
    judgement, params = comparison.judgement, comparison.arguments
    networks = small_network(spec, params), small_network(edited, params)
    if not all(networks):
        return
    old, inputs = trained(spec, params), draw_inputs(spec, params)
    real = outcome(old, construct(edited, params), old.state_dict(), inputs)
    story = f"seed {seed}, {judgement}\n{json.dumps(spec)}\n{json.dumps(edited)}"
    if judgement.verdict == "compatible":
        assert real == "same outputs", story
    elif judgement.is_certain:
        assert (real == "does not load") == (judgement.verdict != "different"), story
    yield str(judgement.verdict) + "?" * (not judgement.is_certain), real

    if judgement.can_migrate:
        torch.save(old.state_dict(), weights := folder / f"{seed}.pt")
        sides = [compiled(each, params).network for each in (spec, edited)]
        out = folder / f"{seed}.migrated.pt"
        try:
            mapping, saved = Pair(*sides).mapping(), SavedWeights(weights, None, "")
            write_rekeyed(networks[0], sides[1], mapping, True, saved, out)
        except Refusal as refusal:
            assert "no finite value" in refusal.message, story
        else:
            real = outcome(old, construct(edited, params), torch.load(out), inputs)
            assert real == "same outputs", story
            yield "migrated", real

    # The class is also constructed with arguments that the comparison never saw.
    for _ in range(3 * (judgement.verdict == "compatible")):
        params = draw_params(rng)
        if small_network(spec, params):
            old, inputs = trained(spec, params), draw_inputs(spec, params)
            real = outcome(old, construct(edited, params), old.state_dict(), inputs)
            assert real == "same outputs", f"{params}, {story}"
            yield "compatible, at other arguments", real


@pytest.mark.parametrize("part", range(2))
def test_the_verdict_is_what_pytorch_does(part, tmp_path):
    seen = Counter()
    for seed in range(part, COUNT, 2):
        with warnings.catch_warnings(action="ignore"):
            seen.update(check_seed(seed, tmp_path))
    print(sorted(seen.items()))
    for expected in (
        ("compatible", "same outputs"),
        ("compatible, at other arguments", "same outputs"),
        ("renamed", "does not load"),
        ("migrated", "same outputs"),
        ("different", "other outputs"),
        ("incompatible", "does not load"),
    ):
        assert seen[expected] >= COUNT // 100
    assert seen["different", "same outputs"] < seen["different", "other outputs"]
