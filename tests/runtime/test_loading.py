import copy
import inspect
import pickle
import subprocess
import sys

import pytest
import torch

from fcgen.runtime.loading import load_source

SOURCE = """\
from torch import Tensor, nn


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.linear = nn.Linear(2, 2)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.linear(x).relu()


class Net(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.first = Block()
        self.second = Block()
        self.second.linear.weight = self.first.linear.weight

    def forward(self, x: Tensor) -> Tensor:
        return self.second(self.first(x))
"""
X = torch.ones(1, 2)


@pytest.fixture
def model():
    return load_source(SOURCE, "Net")()


@pytest.mark.parametrize(
    "clone", [copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))]
)
def test_a_copy_is_independent_and_keeps_ties(model, clone):
    twin = clone(model)
    assert type(twin) is type(model)
    assert torch.equal(twin(X), model(X))
    assert twin.first.linear.weight is twin.second.linear.weight
    assert twin.first.linear.weight is not model.first.linear.weight


def test_a_pickle_loads_in_a_process_that_never_saw_the_source(model):
    script = (
        "import pickle, sys; model, x = pickle.load(sys.stdin.buffer); "
        "print(model(x).tolist())"
    )
    out = subprocess.check_output(
        [sys.executable, "-c", script], input=pickle.dumps((model, X))
    )
    assert out.decode().strip() == str(model(X).tolist())


def test_the_source_can_be_inspected(model):
    assert inspect.getsource(type(model)) == SOURCE[SOURCE.index("class Net") :]
    assert "self.linear(x).relu()" in inspect.getsource(model.first.forward)


def test_it_compiles_and_exports(model):
    compiled = torch.compile(model, fullgraph=True, backend="eager")
    assert torch.equal(compiled(X), model(X))
    assert torch.equal(torch.export.export(model, (X,)).module()(X), model(X))


def test_a_subclass_is_copied_as_itself():
    class Mine(load_source(SOURCE, "Net")):
        pass

    assert type(copy.deepcopy(Mine())) is Mine


def test_classes_of_one_name_do_not_collide(model):
    other = load_source(SOURCE.replace("relu", "tanh"), "Net")
    assert other is not type(model)
    assert type(copy.deepcopy(model)) is load_source(SOURCE, "Net")
