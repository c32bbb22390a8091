"""Build, import and build again. FCGEN_IMPORTS=3000 makes it a long run."""

import json
import os
import random
from collections import Counter
from functools import partial

import pytest
import torch

from fcgen.compiler.catalog.layers import KINDS
from fcgen.compiler.emit import render
from fcgen.compiler.pipeline import compile_bytes, compile_spec
from fcgen.compiler.symbolic import show
from fcgen.errors import Refusal
from fcgen.runtime.loading import load_source
from tests.compiler.catalog.cases import apply_rule, draw_case
from tests.compiler.language.drawing import draw_spec
from tests.importer.harness import assert_same, imported
from tests.tools import ROOT

pytestmark = pytest.mark.filterwarnings("ignore")

COUNT = int(os.environ.get("FCGEN_IMPORTS", "120"))
SMALLER = {
    "gpt2": {"vocab_size": 50, "context": 64, "width": 24, "depth": 3},
    "lstm_language_model": {"vocab_size": 50, "width": 8},
    "unet": {"base": 4},
    "ddpm": {"base": 32, "multipliers": (1, 2), "blocks": 1},
    "dlrm": {"sizes": (50, 60, 40)},
    "vit": {"width": 12, "depth": 2, "classes": 3},
    "whisper_encoder": {"context": 9, "width": 12, "depth": 2},
}


def round_trip(network, params=None, free=8, other=10):
    """Import at one value of the free sizes, and compare at another."""
    make = partial(
        load_source(render(network, "net.yaml"), network.name), **params or {}
    )
    arguments, tensors = [], []
    for each in network.inputs:
        sizes, dtype = each.type.shape[1:], each.type.dtype
        written = [str(n) if isinstance(n, int) else f"{show(n)}={free}" for n in sizes]
        arguments.append(f"{','.join(written)}:{dtype}")
        shape = 4, *(n if isinstance(n, int) else other for n in sizes)
        if dtype == "float32":
            tensors.append(torch.randn(shape))
        elif dtype == "bool":
            tensors.append((torch.arange(shape[-1]) > 0).expand(shape))
        else:
            tensors.append(torch.randint(1, 2 if not sizes else 40, shape))
    text = imported(make, *arguments).text
    return make, text, tensors


@pytest.mark.parametrize(
    "path", sorted(ROOT.glob("specs/*.yaml")), ids=lambda p: p.stem
)
def test_the_gallery(path):
    params = SMALLER.get(path.stem)
    sizes = (4, 6) if path.stem == "ddpm" else (32, 37)
    network = compile_spec(path, params).require()
    make, text, tensors = round_trip(network, params, *sizes)
    assert "module:" not in text
    assert_same(make(), text, *tensors)


def spec_for(case):
    names = "ab"[: len(case.inputs)]
    inputs, options = dict(zip(names, case.inputs, strict=True)), dict(case.stated)
    for option in case.kind.options:
        if option.accepts.result and option.name in options:
            inputs[option.name], options[option.name] = (
                options[option.name],
                option.name,
            )
    if "cell_state" in options:
        inputs["cell_state"] = options.pop("cell_state")
        options["state"] = ["state", "cell_state"]
    shapes = {k: {"shape": x.shape[1:], "dtype": x.dtype} for k, x in inputs.items()}
    layer = {"name": "it", "from": list(names), case.name: options}
    return {"name": "Net", "inputs": shapes, "layers": [layer]}


@pytest.mark.parametrize("name", KINDS)
def test_every_kind_with_random_options(name):
    drawing, done = random.Random(name), 0
    for _ in range(400):
        case = draw_case(drawing, name)
        if apply_rule(case)[0].problems:
            continue
        network = compile_bytes(json.dumps(spec_for(case)).encode(), "net.json").network
        if network is None:
            continue
        try:
            make, text, tensors = round_trip(network)
        except Refusal as refusal:
            # These options leave nothing to compare, or nothing that PyTorch will run.
            reasons = "no finite value", "running Net raised"
            assert any(each in refusal.message for each in reasons), (case, refusal)
            continue
        assert "module:" not in text, case
        if "embedding" in name:
            tensors[0] = tensors[0] % case.stated["num_embeddings"]
        assert_same(make(), text, *tensors)
        if (done := done + 1) == max(2, COUNT // 100):
            return
    assert done


def test_random_specs():
    outcomes = Counter()
    for seed in range(COUNT):
        spec = draw_spec(seed) | {"ignore": ["softmax-of-one", "unused"]}
        sizes = {"seq": 6, "height": 8, "wide": 9}
        data = json.dumps(spec).encode()
        network = compile_bytes(data, "net.json", sizes).network
        if not network or not compile_bytes(data, "net.json").network:
            continue
        if network.parameter_count() > 10**6:
            continue
        try:
            make, text, tensors = round_trip(network)
            assert_same(make(), text, *tensors)
            outcomes["with module" if "module:" in text else "imported"] += 1
        except Refusal as refusal:
            print(seed, refusal.message)
            outcomes["refused"] += 1
        except Exception as error:
            error.add_note(f"seed {seed}: {json.dumps(spec)}")
            raise
    print(outcomes)
    assert outcomes["refused"] < outcomes.total() / 10
