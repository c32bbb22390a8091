"""What `fcgen init --data` writes, beside other learners for tables at their defaults.

pip install catboost lightgbm pytabkit
python benchmarks/starter.py FOLDER [--tools fcgen catboost] [--seeds 3] [--cores 2]

FOLDER has NAME.train.csv.gz and NAME.test.csv.gz for each table, and an index.json that
lists each one's `name`, `target` and `task` (classification or regression). Linux only.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import fmean, geometric_mean
from typing import NamedTuple

import numpy as np
import pandas as pd
from processes import ENVIRONMENT

import fcgen

PEERS = Path(__file__).with_name("starter_peers.py")
TOOLS = ["fcgen", "catboost", "lightgbm", "realmlp"]


class Result(NamedTuple):
    error: float
    log_loss: float  # NaN for regression
    cpu: float
    wall: float


def timed(command, folder, cores):
    """The CPU and wall seconds of a process and its children."""
    start = time.perf_counter()
    child = subprocess.Popen(
        [sys.executable, *map(str, command)],
        cwd=folder,
        env=ENVIRONMENT | {"OMP_NUM_THREADS": str(cores)},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        sys.exit(f"failed: {' '.join(map(str, command))}")
    return usage.ru_utime + usage.ru_stime, time.perf_counter() - start


def measure(tool, table, folder, seed, cores):
    """Each tool reads both files, trains, and predicts the test rows."""
    train, test = (folder / f"{table['name']}.{x}.csv.gz" for x in ("train", "test"))
    has_classes = table["task"] == "classification"
    with tempfile.TemporaryDirectory() as scratch:
        if tool == "fcgen":
            template = "classifier" if has_classes else "regressor"
            init = ["-m", "fcgen", "init", "net.yaml", "--data", train]
            init += ["--target", table["target"], "--template", template]
            timed(init, scratch, 1)
            command = ["-m", "fcgen", "train", "net.yaml", "--data", train]
            command += ["--test", test, "--seed", seed, "--device", "cpu", "-o", "run"]
            cost = timed(command, scratch, cores)
            run = fcgen.load_run(Path(scratch, "run"))
            found = run.predict_proba(test) if has_classes else run.predict(test)
            classes = run.classes if has_classes else []
        else:
            command = [PEERS, tool, train, test, table["target"], table["task"]]
            cost = timed([*command, seed, cores], scratch, cores)
            with np.load(Path(scratch, "found.npz")) as saved:
                found, classes = saved["found"], saved["classes"]
    truth = pd.read_csv(test, keep_default_na=False, dtype=str)[table["target"]]
    if not has_classes:
        return Result(np.mean((found - truth.astype(float)) ** 2) ** 0.5, np.nan, *cost)
    right = truth.map({str(each): i for i, each in enumerate(classes)}).to_numpy()
    chances = found[np.arange(len(right)), right].clip(1e-15)
    return Result(np.mean(found.argmax(1) != right), -np.log(chances).mean(), *cost)


def cell(result):
    log_loss = "" if np.isnan(result.log_loss) else f", {result.log_loss:.3f}"
    return f"{result.error:.5g}{log_loss}, {result.cpu:.1f} s"


def summary(results, baseline):
    ratios = np.array(results)[:, :2] / np.array(baseline)[:, :2]
    errors, losses = ratios[:, 0], ratios[~np.isnan(ratios[:, 1]), 1]
    _, _, cpu, wall = np.sum(results, axis=0)
    log_loss = f"log loss {geometric_mean(losses):.3f}, " if losses.size else ""
    return (
        f"error {geometric_mean(errors):.3f} (worst {errors.max():.2f}), {log_loss}"
        f"{cpu:.0f} s of CPU, {wall:.0f} s of wall time"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tools", nargs="+", choices=TOOLS, default=TOOLS)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--cores", type=int, default=1)
    options = parser.parse_args()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: options.cores])
    folder, results = options.folder.resolve(), {tool: [] for tool in options.tools}
    print("| Table |", " | ".join(results), "|")
    for table in json.loads((folder / "index.json").read_text()):
        for tool, column in results.items():
            seeds = range(options.seeds)
            runs = [measure(tool, table, folder, n, options.cores) for n in seeds]
            column.append(Result(*map(fmean, zip(*runs, strict=True))))
        cells = " | ".join(cell(column[-1]) for column in results.values())
        print(f"| {table['name']} | {cells} |", flush=True)
    baseline = "catboost" if "catboost" in results else options.tools[0]
    for tool, column in results.items():
        print(f"{tool} against {baseline}: {summary(column, results[baseline])}")


if __name__ == "__main__":
    main()
