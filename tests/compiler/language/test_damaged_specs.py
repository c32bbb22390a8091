"""Specs with a few parts swapped for nonsense: an error or a module, never a crash."""

import copy
import json
import os
import random
import warnings
from collections import Counter
from math import prod

import torch

from fcgen.compiler.emit import render
from fcgen.compiler.pipeline import compile_bytes
from fcgen.compiler.symbolic.evaluation import substitute
from fcgen.compiler.symbolic.nodes import symbols_in
from fcgen.runtime.loading import load_source
from tests.compiler.language.drawing import draw_spec

COUNT = int(os.environ.get("FCGEN_SPECS", "400")) * 4
NONSENSE = [
    *(0, -1, 1, 3, 0.5, True, None, "", [], {}, [[]], [1, "a"], [[1, 2], [3]], [2, 2]),
    *("w", "ws", "flag", "rate", "kernel", "batch", "prev", "input", "seq", "pi", "_"),
    *("ws[0]", "ws[k]", "[ws]", "[ws, ws]", "ws * k", "w / 2", "w ** k", "-w", "k % w"),
    *("'a'", "None", "...", "w if flag else ws", "flag or w", "ws or [2]", "ws == [2]"),
    *(
        "max(ws)",
        "sum(ws)",
        "round(rate)",
        "range(w)",
        "zip(ws, ws)",
        "w in ws",
        "[*ws]",
    ),
    *(
        "enumerate(zip(ws, ws))",
        "reversed(range(k))",
        "ws[::-1]",
        "sqrt(w)",
        "()",
        "n1",
    ),
    *("prev.shape", "prev[0]", "prev.T", "prev > 0", "arange(w)", "prev.sum()", "a.b"),
]
BESIDE = ["when", "frozen", "from", "name", "tie", "init"]


def places(value):
    for key in list(value) if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


def damage(seed):
    rng, spec = random.Random(seed), copy.deepcopy(draw_spec(seed // 4))
    for _ in range(rng.choice([1, 1, 2])):
        (holder, key), (other, other_key) = rng.choices(list(places(spec)), k=2)
        part = copy.deepcopy(rng.choice([other[other_key], *rng.sample(NONSENSE, 3)]))
        if isinstance(holder, dict) and rng.random() < 0.15:
            key = rng.choice(BESIDE)
        holder[key] = part
    return spec


def check_seed(seed):
    network = compile_bytes(json.dumps(damage(seed)).encode(), "net.json").network
    if network is None:
        return "refused"
    source = render(network, "net.json")
    types = [
        r.type for node in network.root.walk() for r in (*node.inputs, *node.outputs)
    ]
    sizes = dict.fromkeys(symbols_in(tuple(each.shape for each in types)), 7)
    is_small = all(prod(substitute(each.shape, sizes)) < 10**6 for each in types)
    if network.has_custom_modules or not is_small or network.parameter_count() > 10**6:
        return "built"
    model = load_source(source, network.name)()
    if network.requirements or len(network.inputs) > 1:
        return "constructed"
    (given,) = network.inputs
    dtype = getattr(torch, given.type.dtype)
    outputs = model(torch.ones(substitute(given.type.shape, sizes), dtype=dtype))
    shapes = [
        out.shape for out in (outputs if isinstance(outputs, tuple) else [outputs])
    ]
    assert shapes == [substitute(each.type.shape, sizes) for each in network.outputs]
    return "ran"


def test_a_damaged_spec_is_refused_or_runs():
    outcomes = Counter()
    for seed in range(COUNT):
        try:
            with warnings.catch_warnings(action="ignore"):
                outcomes[check_seed(seed)] += 1
        except Exception as error:
            error.add_note(f"seed {seed}: {json.dumps(damage(seed))}")
            raise
    assert min(outcomes["refused"], outcomes["ran"]) > COUNT / 50
