"""What people stored with fcgen 0.1.0 opens whole, and gives the same outputs.

That release made the files here, which are never made again: `models.jsonl` has a spec
a line, with its checkpoint's keys and its outputs, and `pickles` has whole models.
`later_models.jsonl` has examples with loops that came after it, in their first wording.
"""

import json
import pickle
import sys
from pathlib import Path

import pytest
import torch

from tests.stored.fingerprint import load_waves, outputs_of
from tests.tools import class_of

HERE = Path(__file__).parent
MODELS = [
    json.loads(line)
    for name in ("models.jsonl", "later_models.jsonl")
    for line in (HERE / name).read_text().splitlines()
]


def check_outputs(model, stored):
    outputs = outputs_of(model, stored["inputs"])
    torch.testing.assert_close(outputs, stored["outputs"], atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("stored", MODELS, ids=lambda stored: stored["id"])
def test_a_stored_spec_loads_its_checkpoint(stored):
    model = class_of(stored["spec"], stored["style"])(**stored.get("params", {}))
    assert list(model.state_dict()) == list(stored["keys"])
    load_waves(model, stored["keys"])
    check_outputs(model, stored)


@pytest.mark.parametrize("name", ["fcn", "fcn_sequential", "gated_gru"])
def test_a_pickled_model_opens(name):
    stored = next(each for each in MODELS if each["id"] == name)
    check_outputs(pickle.loads((HERE / f"pickles/{name}.pkl").read_bytes()), stored)
    check_outputs(torch.load(HERE / f"pickles/{name}.pt", weights_only=False), stored)


NAMED = """
    name: Net
    input: [4]
    layers:
      - {name: x0, repeat: {times: 2, layers: [linear: 4, relu]}}
      - repeat: {times: 2, layers: [linear: 4, tanh]}
      - {name: %s, repeat: {times: 1, layers: [linear: 4, gelu]}}
      - mlp: [4]
"""


@pytest.mark.parametrize("third", ["deep", "linear"])
def test_a_rebuilt_module_has_the_class_names_that_pickles_hold(third):
    model = class_of(NAMED % third)()
    module = sys.modules[type(model).__module__]
    names = ["X0Block", "Block", f"{third.title()}Block", "MLPBlock"]
    classes = [type(repeat[0]) for repeat in model.children()]
    assert [getattr(module, name) for name in names] == classes
