"""What cannot fit is refused before it is allocated."""

import os
import sys
from pathlib import Path

import numpy as np
import pytest

from fcgen.data.read.archives import Archive
from fcgen.runs import memory
from tests.runs.samples import clusters, write_spec, write_table

TRAIN = "train net.yaml --data data.csv -o run --device cpu"

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


@pytest.fixture
def half_a_gib_left():
    """A real limit, which also keeps a failing test from filling the machine."""
    import resource

    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    before = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (used + 2**29, before[1]))
    yield
    resource.setrlimit(resource.RLIMIT_AS, before)


def test_many_layers_that_each_would_fit(fcgen, half_a_gib_left):
    deep = "repeat: {times: 400, layers: [linear: 8000, relu]}"
    write_spec(["linear: 8000", deep, "linear: outputs"])
    write_table("data.csv", **clusters(["a", "b"]))
    outcome = fcgen(TRAIN)
    assert outcome.status == 1 and "it has 25,603,352,066 parameters" in outcome.err
    assert not list(Path().glob("run*"))


def test_the_limit_of_a_container_counts_as_do_batches_and_categories(
    fcgen, monkeypatch
):
    monkeypatch.setattr(memory, "_CONTAINER_LIMITS", [Path("memory.max")])
    draw = np.random.default_rng(0)
    words = {f"c{i}": [f"w{n % 50}" for n in draw.permutation(1000)] for i in range(10)}
    write_table("data.csv", **words, y=draw.choice(["a", "b"], 1000))
    write_spec(epochs=1)
    Path("memory.max").write_text(f"{2**20}\n")
    assert "1,000 rows of 500 inputs take" in fcgen(TRAIN).err

    write_table("data.csv", x=draw.normal(size=1000), y=draw.choice(["a", "b"], 1000))
    write_spec(["linear: 500", "relu", "linear: outputs"], epochs=1, batch_size="all")
    assert "lower batch_size" in fcgen(TRAIN).err
    Path("memory.max").write_text("max\n")
    assert fcgen(TRAIN).status == 0
    Path("memory.max").write_text(f"{2**16}\n")
    assert "loading run needs" in fcgen("predict run --data data.csv").err


def test_the_weights_of_candidate_epochs_count(fcgen, monkeypatch):
    monkeypatch.setattr(memory, "_CONTAINER_LIMITS", [Path("memory.max")])
    Path("memory.max").write_text(f"{2**20}\n")
    write_table("data.csv", **clusters(["a", "b"]))
    layers = ["linear: 100", "relu", "linear: 100", "relu", "linear: outputs"]
    write_spec(layers, epochs=12, folds=2, candidate_epochs=12)
    assert "or lower candidate_epochs" in fcgen(TRAIN).err
    stop = {"loss_below": 10}
    write_spec(layers, epochs=24, folds=2, candidate_epochs=12, stop=stop)
    assert fcgen(TRAIN).status == 0


def test_a_limit_on_the_process_counts(half_a_gib_left):
    assert memory._can_hold(2**27) and not memory._can_hold(2**30)


def test_more_than_the_machine_has_is_refused_though_the_system_may_promise_it():
    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    assert not memory._can_hold(physical + 1)


def test_running_out_while_reading_is_no_traceback(fcgen, monkeypatch):
    write_spec()
    np.savez("d.npz", x=np.ones(30), y=np.arange(30))
    monkeypatch.setattr(Archive, "pair", lambda *_: np.empty(2**60, np.uint8))
    outcome = fcgen("train net.yaml --data d.npz")
    assert outcome.status == 1 and "memory ran out" in outcome.err
