"""Several gloo processes on loopback. Each runs this file as a script."""

import gc
import os
import subprocess
import sys

import pytest
import torch
import torch.distributed as dist
import torch.distributed.nn  # Before any group exists: see joined_processes.
from torch import nn

from fcgen import Refusal
from fcgen.compiler.read.recipe import parse_recipe
from fcgen.training import Examples, fit, train
from tests.training.models import classes, mlp

SIZE = 3  # With two, a sum rounds alike in any order.


class WithSpare(nn.Module):
    def __init__(self, seed):
        super().__init__()
        self.body = mlp(nn.BatchNorm1d(8), nn.Dropout(0.2), seed=seed)
        self.spare = nn.Linear(2, 2)

    def forward(self, x):
        return self.body(x)


def uneven(seed):
    """Batches of 16, 16 and 11 rows, and fewer validation rows than processes."""
    model = mlp(seed=seed).double()
    recipe = {"epochs": 3, "batch_size": 16, "clip_grad_norm": 0.3, "device": "cpu"}
    history = fit(model, *classes(43), validation=classes(2, seed=1), **recipe)
    return model.state_dict(), history.loss, history.validation_loss


def weighted_and_sparse(seed):
    """Parts of batches, and whole batches, in which no label counts."""
    torch.manual_seed(seed)
    model = nn.Embedding(3, 3, sparse=True).double()
    tokens = classes(24)[1]
    labels = tokens.roll(1).where(torch.arange(24) % 3 == 0, -100)
    loss = {"cross_entropy": {"weight": [0, 1, 3]}}
    history = fit(
        model, tokens, labels, loss=loss, epochs=3, batch_size=4, device="cpu"
    )
    return model.state_dict(), history.loss, model.sparse


def random_and_stateful(seed, **arguments):
    """The three rows left over are too few for a batch norm in each process."""
    model, recipe = WithSpare(seed), parse_recipe({"epochs": 4, "batch_size": 16})
    train(model, Examples.of(*classes(35)), recipe, device="cpu", **arguments)
    return model.state_dict()


def refusal(rows, **recipe):
    with pytest.raises(Refusal) as caught:
        fit(mlp(), *classes(rows), device="cpu", **recipe)
    return caught.value.message


def worker(rank, folder):
    dist.init_process_group(
        "gloo", f"file://{folder}/store", rank=rank, world_size=SIZE
    )
    snapshots = []
    results = {
        "uneven": uneven(seed=rank),
        "weighted": weighted_and_sparse(seed=rank),
        "unbroken": random_and_stateful(
            rank, on_epoch=lambda training: snapshots.append(training.snapshot())
        ),
        "refusals": [refusal(40 + rank), refusal(40, batch_size=2)],
    }
    dist.broadcast_object_list(snapshots)  # Rank 0's, as from its file.
    results["resumed"] = random_and_stateful(9, resume=snapshots[1])
    torch.save(results, f"{folder}/{rank}.pt")
    gc.collect()
    dist.destroy_process_group()


@pytest.fixture(scope="module")
def ranks(tmp_path_factory, pytestconfig):
    folder = tmp_path_factory.mktemp("ranks")
    loopback = "lo0" if sys.platform == "darwin" else "lo"
    workers = [
        subprocess.Popen(
            [sys.executable, "-m", "tests.training.test_processes", str(rank), folder],
            cwd=pytestconfig.rootpath,
            env=os.environ | {"GLOO_SOCKET_IFNAME": loopback},
        )
        for rank in range(SIZE)
    ]
    try:
        assert [each.wait(timeout=120) for each in workers] == [0] * SIZE
    finally:
        for each in workers:
            each.kill()
    return [torch.load(folder / f"{rank}.pt") for rank in range(SIZE)]


@pytest.mark.parametrize(
    ("run", "job"), [("uneven", uneven), ("weighted", weighted_and_sparse)]
)
def test_processes_together_equal_one_alone(ranks, run, job):
    alone = job(seed=0)
    for results in ranks:
        torch.testing.assert_close(results[run], alone, rtol=1e-10, atol=1e-10)


@pytest.mark.parametrize("run", ["unbroken", "resumed"])
def test_every_process_ends_with_the_same_bits(ranks, run):
    for results in ranks:
        torch.testing.assert_close(results[run], ranks[0]["unbroken"], rtol=0, atol=0)
    assert ranks[0][run]["body.1.num_batches_tracked"] == 4 * 2


def test_every_process_refuses_alike(ranks):
    for results in ranks:
        different_data, small_batch = results["refusals"]
        assert "from 40 to 42 rows" in different_data
        assert "each of 3 processes" in small_batch


if __name__ == "__main__":
    worker(int(sys.argv[1]), sys.argv[2])
