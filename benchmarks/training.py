"""Time `fcgen.fit` and `fcgen train` beside other ways to train the same network.

    pip install lightning skorch  # Their columns are left out without them.
    python benchmarks/training.py [steps] [xor] [process] [--rounds N] [--device cuda]

Tools take turns, and each one's fastest round counts. Everything runs on one thread.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial
from importlib.util import find_spec
from pathlib import Path

for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ[variable] = "1"  # The libraries read it when they are imported.

import numpy as np  # noqa: E402
import torch  # noqa: E402
import training_peers as peers  # noqa: E402
from training_peers import Job  # noqa: E402

from fcgen import fit  # noqa: E402

XOR = Job((2, 2, 1), 4, 4, 1_000)
JOBS = [
    XOR,
    Job((10, 256, 256, 5), 64, 12_800, 3, batch_norm=True),
    Job((784, 64, 64, 10), 64, 12_800, 5),
    Job((30, 48, 3), 16, 4_000, 4),
    Job((100, 200, 100, 7), 128, 12_800, 4),
    Job((50, 96, 96, 96, 4), 1_000, 20_000, 5),
    Job((300, 512, 512, 10), 256, 10_240, 2),
    Job((256, 1_024, 1_024, 10), 512, 15_360, 1),
]
XOR_SEED = 1


def data(job, test_rows=4_000):
    """Training and test data: XOR, or classes of four overlapping clusters each."""
    if job.xor:
        x = np.float32([[0, 0], [0, 1], [1, 0], [1, 1]])
        y = np.float32([[0], [1], [1], [0]])
        return x, y, x, y
    rng = np.random.default_rng(0)
    features, classes, rows = job.widths[0], job.widths[-1], job.rows + test_rows
    centres = rng.standard_normal((4 * classes, features), np.float32)
    cluster = rng.integers(len(centres), size=rows)
    x = rng.standard_normal((rows, features), np.float32)
    x += centres[cluster] * (5 / features**0.5)
    y = cluster % classes
    return x[: job.rows], y[: job.rows], x[job.rows :], y[job.rows :]


def race(calls, rounds, clock):
    """Each call's least time over the rounds, and its result."""
    times, results = dict.fromkeys(calls, float("inf")), {}
    for _ in range(rounds):
        for name, call in calls.items():
            start = clock()
            results[name] = call()
            times[name] = min(times[name], clock() - start)
    return times, results


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(title, *columns):
    print(f"\n{title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def steps(rounds, device):
    tools = {
        "fcgen": partial(peers.fcgen, device=device),
        "fcgen, autograd step": partial(peers.fcgen_autograd, device=device),
        "Textbook loop": partial(peers.textbook, device=device),
    }
    others = {
        "scikit-learn": peers.sklearn,
        "Lightning": peers.lightning,
        "skorch": peers.skorch,
    }
    if device == "cpu":
        tools |= {name: t for name, t in others.items() if find_spec(t.__name__)}
    for tool in tools.values():  # Imports and first calls are not timed.
        warm_up = Job((4, 4, 3), 4, 64, 1)
        tool(warm_up, *data(warm_up)[:2])

    title = "Microseconds a step, (times fcgen's), and test accuracy or XOR's loss"
    heading(title, "Network", *tools)
    for job in JOBS:
        x, y, x_test, y_test = data(job)
        calls = {name: partial(tool, job, x, y) for name, tool in tools.items()}
        if job.batch_norm:
            calls.pop("scikit-learn", None)
        # A tool ends by reading a loss, so a GPU has finished when the clock stops.
        clock = time.process_time if device == "cpu" else time.perf_counter
        times, models = race(calls, rounds, clock)
        cells = dict.fromkeys(tools, "")
        for name, seconds in times.items():
            outputs = models[name](x_test)
            score = f"{(outputs.argmax(1) == y_test).mean():.1%}"
            if job.xor:
                score = f"{((outputs - y_test) ** 2).mean():.3f}"
            ratio = f" ({seconds / times['fcgen']:.1f}x)" * (name != "fcgen")
            cells[name] = f"{seconds / job.steps * 1e6:,.0f}{ratio}, {score}"
        row(job, *cells.values())


def xor():
    """The classic recipe, beside the textbook loop and the shortest one possible."""
    x, y = map(torch.from_numpy, data(XOR)[:2])

    def ours():
        recipe = {"loss": "mse", "optimizer": {"sgd": 0.1}, "batch_size": "all"}
        limits = {"epochs": 1_000_000, "stop": {"loss_below": 1e-4}}
        model = peers.network(XOR, XOR_SEED)
        return fit(model, x, y, device="cpu", **recipe, **limits).epochs

    def by_hand(batches):
        model, criterion = peers.network(XOR, XOR_SEED), torch.nn.MSELoss()
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
        for epoch in range(1, 1_000_001):
            for inputs, targets in batches:
                optimizer.zero_grad()
                loss = criterion(model(inputs), targets)
                loss.backward()
                optimizer.step()
            if loss.item() < 1e-4:
                return epoch
        return epoch

    calls = {
        "fcgen": ours,
        "Textbook loop": lambda: by_hand(peers.loader(XOR, *data(XOR)[:2])),
        "The same without a DataLoader": lambda: by_hand([(x, y)]),
    }
    times, epochs = race(calls, 1, time.process_time)
    heading("XOR to a loss of 1e-4", "Tool", "Epochs", "Seconds", "Times fcgen's")
    for name, seconds in times.items():
        ratio = seconds / times["fcgen"]
        row(name, f"{epochs[name]:,}", f"{seconds:.1f}", f"{ratio:.1f}")


def process():
    """From start to exit: imports, reading the file, training and scoring."""
    job = peers.WHOLE_PROCESS
    spec = {
        "name": "Net",
        "input": job.widths[0],
        "layers": [{"mlp": list(job.widths[1:-1])}, {"linear": job.widths[-1]}],
        "train": {
            "loss": "cross_entropy",
            "epochs": job.epochs,
            "batch_size": job.batch,
        },
    }

    def run(*arguments):
        command = [sys.executable, *map(str, arguments)]
        done = subprocess.run(command, check=False, capture_output=True, text=True)
        if done.returncode:
            sys.exit(done.stderr)
        return done.stdout

    def children():
        return os.times().children_user + os.times().children_system

    with tempfile.TemporaryDirectory() as name:
        file, spec_file = Path(name, "data.npz"), Path(name, "net.json")
        keys = ("x_train", "y_train", "x_test", "y_test")
        np.savez(file, **dict(zip(keys, data(job), strict=True)))
        spec_file.write_text(json.dumps(spec))

        def ours():
            out = Path(tempfile.mkdtemp(dir=name), "run")
            options = ("--data", file, "--device", "cpu", "-o", out)
            run("-m", "fcgen", "train", spec_file, *options)
            return json.loads((out / "metrics.json").read_text())["test"]["accuracy"]

        calls = {
            "fcgen train": ours,
            "Textbook loop": partial(run, peers.__file__, "textbook", file),
            "scikit-learn": partial(run, peers.__file__, "sklearn", file),
        }
        times, scores = race(calls, 1, children)
    title = f"Whole process: {job}, {job.rows:,} rows, {job.epochs} epochs"
    heading(title, "Tool", "Seconds", "Times fcgen's", "Test accuracy")
    for name, seconds in times.items():
        ratio = seconds / times["fcgen train"]
        row(name, f"{seconds:.1f}", f"{ratio:.1f}", f"{float(scores[name]):.1%}")


def main():
    parts = {"steps": steps, "xor": xor, "process": process}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(parts)}; default: all")
    parser.add_argument("--rounds", type=int, default=3, help="for steps")
    parser.add_argument("--device", default="cpu", help="for steps")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - parts.keys():
        parser.error(f"no part is called {unknown.pop()}")
    warnings.simplefilter("ignore")
    for name in arguments.parts or parts:
        if name == "steps":
            steps(arguments.rounds, arguments.device)
        else:
            parts[name]()


if __name__ == "__main__":
    main()
