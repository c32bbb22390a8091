"""Time `fcgen.fit` and `fcgen train` beside other ways to train the same network.

    pip install jax optax lightning skorch  # Their columns are left out without them.
    python benchmarks/training.py [steps] [process] [--rounds N] [--device cuda]

Tools take turns, and each one's fastest round counts. Everything runs on one core.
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
if hasattr(os, "sched_setaffinity"):  # JAX starts a thread for each core that it sees.
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])

import numpy as np  # noqa: E402
import training_peers as peers  # noqa: E402
from training_peers import Job  # noqa: E402

JOBS = [
    Job((2, 2, 1), 4, 4, 1_000),
    Job((10, 256, 256, 5), 64, 6_400, 2, batch_norm=True),
    Job((30, 48, 3), 16, 4_000, 4),
    Job((784, 64, 64, 10), 64, 12_800, 3),
    Job((60, 256, 256, 256, 2), 256, 12_800, 2),
    Job((300, 512, 512, 10), 256, 10_240, 1),
]
PROCESS_JOBS = [job._replace(epochs=10) for job in JOBS[2:]]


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


def ratio(times, name):
    """To the first tool's time, for the others."""
    first = next(iter(times))
    return "" if name == first else f" ({times[name] / times[first]:.1f}x)"


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(title, *columns):
    print(f"\n{title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def steps(rounds, device):
    tools = {
        "fcgen": partial(peers.fcgen, device=device),
        "fcgen, autograd step": partial(peers.fcgen, device=device, replays=False),
        "Textbook loop": partial(peers.textbook, device=device),
    }
    others = {
        "JAX": peers.jax,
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
            calls.pop("JAX", None)
        if "JAX" in calls:  # Nor is compiling.
            calls["JAX"]()
        # A tool ends by reading a loss, so a GPU has finished when the clock stops.
        clock = time.process_time if device == "cpu" else time.perf_counter
        times, models = race(calls, rounds, clock)
        cells = dict.fromkeys(tools, "")
        for name, seconds in times.items():
            outputs = models[name](x_test)
            score = f"{(outputs.argmax(1) == y_test).mean():.1%}"
            if job.xor:
                score = f"{((outputs - y_test) ** 2).mean():.3f}"
            cells[name] = (
                f"{seconds / job.steps * 1e6:,.0f}{ratio(times, name)}, {score}"
            )
        row(job, *cells.values())


def run(*arguments):
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, check=False, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return done.stdout


def by_command(job, file):
    spec, out = (
        file.with_suffix(".json"),
        Path(tempfile.mkdtemp(dir=file.parent), "run"),
    )
    layers = [{"mlp": list(job.widths[1:-1])}, {"linear": job.widths[-1]}]
    recipe = {"loss": "cross_entropy", "epochs": job.epochs, "batch_size": job.batch}
    network = {"name": "Net", "input": job.widths[0], "layers": layers}
    spec.write_text(json.dumps(network | {"train": recipe}))
    run("-m", "fcgen", "train", spec, "--data", file, "--device", "cpu", "-o", out)
    return json.loads((out / "metrics.json").read_text())["test"]["accuracy"]


def by_script(name, job, file):
    return float(run(peers.__file__, name, file, json.dumps(job)))


def process():
    """From start to exit: imports, reading the file, compiling, training and scoring."""
    tools = {
        "fcgen.fit": partial(by_script, "fcgen"),
        "fcgen train": by_command,
        "Textbook loop": partial(by_script, "textbook"),
    }
    for title, name in {"JAX": "jax", "scikit-learn": "sklearn"}.items():
        if find_spec(name):
            tools[title] = partial(by_script, name)

    def children():
        return os.times().children_user + os.times().children_system

    title = "Seconds for a process of ten epochs, (times fcgen's), and test accuracy"
    heading(title, "Network", "Rows", *tools)
    for job in PROCESS_JOBS:
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "data.npz")
            keys = ("x_train", "y_train", "x_test", "y_test")
            np.savez(file, **dict(zip(keys, data(job), strict=True)))
            calls = {name: partial(tool, job, file) for name, tool in tools.items()}
            times, scores = race(calls, 1, children)
        cells = (f"{times[n]:.1f}{ratio(times, n)}, {scores[n]:.1%}" for n in tools)
        row(job, f"{job.rows:,}", *cells)


def main():
    parts = {"steps": steps, "process": process}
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
