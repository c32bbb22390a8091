"""What a run's printed score is on noise, and how long one row's prediction takes.

python benchmarks/runs.py noise
python benchmarks/runs.py latency
"""

import os
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path
from statistics import fmean, stdev

import numpy as np
import onnxruntime
import pandas as pd

import fcgen

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"
SPEC = EXAMPLES / "deliveries.yaml"  # Its recipe has patience.
TABLES = 20


def noise(scratch):
    """Ten normal columns, and two classes of equal size that they say nothing about."""
    warnings.simplefilter("ignore")
    for rows, folds in [(100, 1), (100, 5), (1000, 1), (1000, 5)]:
        accuracies, spreads = [], []
        for seed in range(TABLES):
            draw = np.random.default_rng(seed)
            table = pd.DataFrame(draw.normal(size=(rows, 10))).add_prefix("x")
            table["label"] = draw.permutation(["yes", "no"] * (rows // 2))
            metrics = fcgen.train(SPEC, table, folds=folds).metrics
            accuracies.append(metrics["validation"]["accuracy"])
            spreads.append(metrics["spread"]["accuracy"])
        print(
            f"{rows:,} rows, folds: {folds}: mean accuracy {fmean(accuracies):.1%}, "
            f"deviation {stdev(accuracies):.1%}, mean printed ± {fmean(spreads):.1%}",
            flush=True,
        )


def latency(scratch):
    def command(line):
        arguments = [sys.executable, "-m", "fcgen", *line.split()]
        subprocess.run(arguments, cwd=scratch, check=True, stdout=subprocess.DEVNULL)

    data = EXAMPLES / "deliveries.csv"
    run = fcgen.train(SPEC, data, target="arrival", folds=5, out=scratch / "run")
    command("export run -o run.onnx")
    row = pd.read_csv(EXAMPLES / "new_deliveries.csv")[:1]
    row.to_csv(scratch / "row.csv", index=False)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(scratch / "run.onnx", options)
    feeds = {
        each.name: row[each.name].to_numpy(object if "string" in each.type else float)
        for each in session.get_inputs()
    }
    for name, work, times in [
        ("fcgen predict", lambda: command("predict run --data row.csv"), 3),
        ("Run.predict", lambda: run.predict(row), 300),
        ("onnxruntime", lambda: session.run(None, feeds), 20_000),
    ]:
        print(f"{name}: {1000 * seconds(work, times):,.3f} ms")


def seconds(work, times):
    """The mean CPU time, with that of child processes."""
    work()
    start = sum(os.times()[:4])
    for _ in range(times):
        work()
    return (sum(os.times()[:4]) - start) / times


if __name__ == "__main__":
    jobs = {"noise": noise, "latency": latency}
    if len(sys.argv) != 2 or sys.argv[1] not in jobs:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        jobs[sys.argv[1]](Path(scratch))
