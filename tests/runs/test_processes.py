"""What takes real processes: being killed, and torchrun."""

import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

from fcgen.runs.progress import Progress
from tests.runs.samples import clusters, write_spec, write_table

TRAIN = "train net.yaml --data data.csv"
ENVIRONMENT = os.environ | {"OMP_NUM_THREADS": "1"}
# It stops itself in mid-run. A shell without job control has its jobs ignore SIGINT.
PAUSING = """
import runpy, signal
from fcgen.runs.progress import Progress

def pause(self, fold, history, now):
    if history.epochs == 3:
        signal.raise_signal(signal.SIGSTOP)

Progress.update = pause
signal.signal(signal.SIGINT, signal.default_int_handler)
runpy.run_module("fcgen", run_name="__main__")
"""
# A thread of gloo that is left would abort the exit, but only now and then.
LEAVING_NO_THREAD = """
from pathlib import Path
from fcgen.__main__ import run

assert run() == 0
names = [p.read_text() for p in Path("/proc/self/task").glob("*/comm")]
assert "gloo" not in "".join(names), names
"""
NOISY = ["batch_norm", "dropout: 0.2", "linear: outputs"]


def weights(run):
    return Path(run, "weights.safetensors").read_bytes()


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_resumed_run_ends_like_an_unbroken_one(fcgen, how):
    write_spec(NOISY, epochs=20, scheduler="cosine_annealing")
    write_table("data.csv", **clusters(["a", "b", "c"]))
    command = [sys.executable, "-c", PAUSING, *TRAIN.split(), "-o", "run"]
    with subprocess.Popen(
        command,
        env=ENVIRONMENT,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
    ) as process:
        assert os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1])
        busy = fcgen(f"{TRAIN} -o run --resume")
        process.send_signal(how)
        process.send_signal(signal.SIGCONT)
        said = process.stderr.read().decode()
    assert "another process" in busy.err
    assert process.returncode != 0 and "Traceback" not in said
    assert not Path("run").exists()
    assert "not finished" in fcgen("predict run --data data.csv").err
    assert "--resume" in fcgen(f"{TRAIN} -o run").err
    assert "recipe changed" in fcgen(f"{TRAIN} -o run --resume --epochs 9").err
    assert "Resuming after epoch" in fcgen(f"{TRAIN} -o run --resume").out
    assert fcgen(f"{TRAIN} -o unbroken").status == 0
    assert weights("run") == weights("unbroken")
    assert not Path("run.partial").exists()


def test_a_comparison_resumes_where_it_stopped(fcgen, monkeypatch):
    write_spec(NOISY, path="first.yaml", epochs=2)
    write_spec(NOISY, path="second.yaml", epochs=9, stop={"patience": 8})
    write_table("data.csv", **clusters(["a", "b"]))
    both = "train first.yaml second.yaml --data data.csv"

    def interrupt(self, fold, history, now):
        if history.epochs == 5:
            raise KeyboardInterrupt

    with monkeypatch.context() as patched:
        patched.setattr(Progress, "update", interrupt)
        assert fcgen(both).status == 130
    write_table("other.csv", **clusters(["a", "b"], seed=1))
    assert "data changed" in fcgen("train second.yaml --data other.csv --resume").err
    resumed = fcgen(f"{both} --resume")
    assert "finished already" in resumed.out and "Resuming" in resumed.out
    unbroken = fcgen(both)
    assert resumed.out.splitlines()[-5:] == unbroken.out.splitlines()[-5:]
    assert weights("runs/second") == weights("runs/second-2")


def torchrun(line, program="-m fcgen"):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    launch = f"--nproc-per-node 2 --master-addr 127.0.0.1 --master-port {port}"
    return subprocess.run(
        [
            sys.executable,
            "-m",
            "torch.distributed.run",
            *f"{launch} {program} {line}".split(),
        ],
        env=ENVIRONMENT | {"GLOO_SOCKET_IFNAME": socket.if_nameindex()[0][1]},
        capture_output=True,
        check=False,
        text=True,
        timeout=180,
    )


def test_two_processes_train_as_one_and_speak_once(fcgen):
    write_spec(epochs=3, batch_size=25, optimizer={"sgd": 0.1}, folds=2)
    data = {name: cells[:119] for name, cells in clusters(["a", "b", "c"]).items()}
    write_table("data.csv", **data)
    Path("probe.py").write_text(LEAVING_NO_THREAD)
    together = torchrun(f"{TRAIN} --device cpu", "probe.py")
    assert together.returncode == 0, together.stderr
    assert together.stdout.count("119 rows in 2 folds") == 1
    assert together.stdout.count("baseline") == 1
    assert together.stderr.count("fold 2/2  epoch 3/3") == 1
    assert os.listdir("runs") == ["net"]

    fcgen(f"{TRAIN} -o alone --device cpu")
    runs = (Path("runs/net"), Path("alone"))
    for name in ("folds/1.safetensors", "folds/2.safetensors"):
        torch.testing.assert_close(*(load_file(run / name) for run in runs))
    two, one = (json.loads((r / "metrics.json").read_text()) for r in runs)
    assert two["validation"] == pytest.approx(one["validation"], rel=1e-4)

    refused = torchrun(f"{TRAIN} --device cpu -o alone")
    assert refused.returncode != 0
    assert refused.stderr.count("exists already") == 1
