"""A torch that lacks one of the private names that fcgen uses."""

import re

import pytest
import torch
from torch import nn

import fcgen
from fcgen.importer.importer import import_model
from fcgen.runtime import torch_internals
from tests.tools import ROOT
from tests.training.models import assert_same, classes, mlp

SOURCE = ROOT / "fcgen/runtime/torch_internals.py"
FUNCTIONS = ["_fused_adam_", "_fused_adamw_"]


@pytest.fixture(autouse=True)
def check_afresh():
    torch_internals.available.cache_clear()
    yield
    torch_internals.available.cache_clear()


def trained(optimizer="adam"):
    model = mlp(nn.LayerNorm(8)).double()
    history = fcgen.fit(model, *classes(), optimizer=optimizer, epochs=2, device="cpu")
    return model, history.step


def assert_trains_by_autograd_after(change, optimizer="adam"):
    expected, step = trained(optimizer)
    assert step == "replay"
    change()
    torch_internals.available.cache_clear()
    model, step = trained(optimizer)
    assert step == "autograd"
    assert_same(model, expected, 1e-9)


def test_without_a_way_to_record_operators(monkeypatch):
    assert_trains_by_autograd_after(
        lambda: monkeypatch.delattr(torch.utils._python_dispatch, "TorchDispatchMode")
    )


@pytest.mark.parametrize("optimizer", ["adam", "adamw", "sgd"])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_without_a_function(monkeypatch, name, optimizer):
    assert_trains_by_autograd_after(lambda: monkeypatch.delattr(torch, name), optimizer)


def test_with_a_function_whose_arguments_changed(monkeypatch):
    assert_trains_by_autograd_after(
        lambda: monkeypatch.setattr(torch, "_fused_adam_", lambda params: None)
    )


def test_without_the_lists_of_hooks(monkeypatch):
    assert_trains_by_autograd_after(
        lambda: monkeypatch.setattr(torch_internals, "_HOOKS", ["renamed_hooks"])
    )


def test_import_is_refused_without_a_count_of_writes(monkeypatch):
    monkeypatch.setattr(torch.Tensor, "_version", property())
    with pytest.raises(fcgen.Refusal, match="which tensors change in place"):
        import_model("torch.nn:ReLU", ["3"])


def test_no_other_module_uses_a_private_name_of_torch():
    """`torch._assert` is documented, in spite of its name."""
    private = re.compile(
        r"torch(\.\w+)*\._(?!assert\b)[a-zA-Z]\w*[.(]|from torch\S* import .*\b_[a-zA-Z]|torch\.ops"
        r"|torch\.native_|(?<!self)\._(version|modules|parameters|buffers|\w+_hooks)\b"
    )
    users = [p for p in (ROOT / "fcgen").rglob("*.py") if private.search(p.read_text())]
    assert users == [SOURCE]
