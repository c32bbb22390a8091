"""Timing whole processes side by side."""

import os
import subprocess
import time
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parent.parent
# Without cached bytecode, a checkout would be compiled afresh on every run.
ENVIRONMENT = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def run(commands):
    """The total time and the peak memory of commands run one after another."""
    start, peak = time.perf_counter(), 0
    for command in commands:
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        child = subprocess.Popen(command, cwd=ROOT, env=ENVIRONMENT, **quiet)
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode:
            raise SystemExit(f"failed: {' '.join(map(str, command))[:300]}")
        peak = max(peak, usage.ru_maxrss)
    return Cost(time.perf_counter() - start, peak / 1024)


def race(jobs, rounds):
    """Each job's fastest round. The jobs take turns, so that they share any noise."""
    costs = [[run(commands) for commands in jobs] for _ in range(rounds)]
    return [min(each) for each in zip(*costs, strict=True)]
