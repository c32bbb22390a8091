"""Time `fcgen summary` of ResNet-18 beside torchinfo, each as a whole process.

    pip install --no-deps torchinfo
    python benchmarks/summary.py [--rounds N]

Both describe the same class on a 224 x 224 image, with every level open. They take
turns, and each one's fastest round counts.
"""

import argparse
import os
import resource
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).parent.parent
TORCHINFO = """
from torchinfo import summary
from generated.resnet18 import ResNet18
summary(ResNet18(), (1, 3, 224, 224), depth=4, device="cpu", verbose=1,
        col_names=["output_size", "num_params", "mult_adds"])
"""
COMMANDS = {
    "fcgen": [
        *(sys.executable, "-m", "fcgen", "summary", "specs/resnet18.yaml"),
        *("--set", "height=224", "--set", "width=224", "--depth", "4"),
    ],
    "torchinfo": [sys.executable, "-c", TORCHINFO],
}


def cpu_seconds():
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def measure(command):
    """Wall and CPU seconds."""
    # Without cached bytecode, a checkout would be compiled afresh on every run.
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    wall, cpu = time.perf_counter(), cpu_seconds()
    out = subprocess.check_output(command, cwd=ROOT, env=environment)
    taken = time.perf_counter() - wall, cpu_seconds() - cpu
    assert b"11,689,512" in out, "the parameter count is wrong"
    return taken


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rounds", type=int, default=10)
    times = {tool: [] for tool in COMMANDS}
    for _ in range(parser.parse_args().rounds):
        for tool, command in COMMANDS.items():
            times[tool].append(measure(command))
    print("| Time | fcgen | torchinfo | Ratio |\n|---|--:|--:|--:|")
    for at, clock in enumerate(("Wall", "CPU")):
        ours, theirs = (min(each[at] for each in times[tool]) for tool in COMMANDS)
        print(f"| {clock} | {ours:.3f} s | {theirs:.3f} s | {theirs / ours:.1f}x |")


if __name__ == "__main__":
    main()
