"""Importing a model, and holding the result against it apart from the importer."""

import sys
from types import ModuleType
from unittest.mock import patch

import torch
import yaml

from fcgen.importer import import_model
from tests.tools import class_of


def imported(make, *inputs, **arguments):
    holder = ModuleType("model_under_test")
    holder.make = make
    with (
        patch.dict(sys.modules, model_under_test=holder),
        patch("sys.path", sys.path[:]),
    ):
        return import_model("model_under_test:make", inputs, arguments)


def assert_same(original, text, *inputs, **params):
    """With weights, a seed and a batch size that the importer did not try."""
    rebuilt = class_of(text)(**params)
    torch.manual_seed(11)
    with torch.no_grad():
        for each in original.parameters():
            each.add_(0.02 * torch.randn_like(each))
    assert sorted(rebuilt.state_dict()) == sorted(original.state_dict())
    rebuilt.load_state_dict(original.state_dict())
    for training in (True, False):
        results = []
        for model in (original, rebuilt):
            torch.manual_seed(12)
            result = model.train(training)(*(each.clone() for each in inputs))
            results.append(list(result) if isinstance(result, tuple | list) else result)
        torch.testing.assert_close(*results, rtol=1e-4, atol=1e-5, equal_nan=True)


def spec_of(make, *inputs):
    """The data of the spec for a model of float inputs, once it is seen to be right."""
    text = imported(make, *inputs).text
    shapes = [[int(n.split("=")[-1]) for n in each.split(",")] for each in inputs]
    assert_same(make(), text, *(torch.randn(4, *shape) for shape in shapes))
    return yaml.safe_load(text)


def model(forward, **parts):
    """A class with this forward, and an attribute from each function in `parts`."""

    def construct(self):
        torch.nn.Module.__init__(self)
        for name, make in parts.items():
            setattr(self, name, make())

    members = {"__init__": construct, "forward": forward}
    members |= {"__module__": forward.__module__, "__doc__": parts.pop("doc", None)}
    return type("Net", (torch.nn.Module,), members)
