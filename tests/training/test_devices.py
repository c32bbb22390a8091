"""The accelerator path, as far as the CPU can show it."""

import pytest
import torch
import torch.distributed as dist
from torch import nn

from fcgen.training import batches, choose_device, fit
from fcgen.training.devices import backend_for
from tests.training.models import assert_same, classes, mlp, training_on

X, Y = classes(50)


def test_streamed_data_gives_the_same_weights(monkeypatch):
    resident, streamed = mlp(), mlp()
    fit(resident, X, Y, epochs=4, batch_size=16)
    monkeypatch.setattr(batches, "has_room", lambda *_: False)
    fit(streamed, X, Y, epochs=4, batch_size=16)
    assert_same(streamed, resident)


@pytest.mark.parametrize("optimizer", ["adam", "sgd"])
@pytest.mark.parametrize("loss", [{"cross_entropy": {"ignore_index": 1}}, "bce"])
def test_an_epoch_reads_nothing_back_from_the_device(optimizer, loss):
    """A meta tensor has no values, so any read raises."""
    model = nn.Sequential(mlp(nn.BatchNorm1d(8)), nn.Sigmoid())
    training = training_on(torch.device("meta"), model, optimizer=optimizer, loss=loss)
    assert training.train_epoch().is_meta


@pytest.mark.parametrize(
    ("current", "local_rank", "index"), [(0, 0, 0), (2, 0, 2), (0, 1, 1), (3, 1, 3)]
)
def test_cuda_means_the_current_gpu(monkeypatch, current, local_rank, index):
    answers = {
        "is_available": lambda: True,
        "current_accelerator": lambda **_: torch.device("cuda"),
        "device_count": lambda: 4,
        "current_device_index": lambda: current,
    }
    for name, answer in answers.items():
        monkeypatch.setattr(torch.accelerator, name, answer)
    monkeypatch.setenv("LOCAL_RANK", str(local_rank))
    assert choose_device("cuda") == torch.device("cuda", index)
    assert choose_device("cuda:0") == torch.device("cuda", 0)


def test_a_torch_without_nccl_joins_gpus_by_gloo():
    expected = "nccl" if dist.is_nccl_available() else "gloo"
    assert backend_for(torch.device("cuda", 0)) == expected
