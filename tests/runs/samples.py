"""Small specs and tables, written into the working directory."""

import csv
import json
from pathlib import Path

import numpy as np

ROWS = 120


def write_spec(ending=("linear: outputs",), path="net.yaml", input="[inputs]", **train):
    recipe = {"epochs": 25, "optimizer": {"adam": 0.02}, **train}
    layers = "".join(f"  - {layer}\n" for layer in ("linear: 16", "relu", *ending))
    names = [name for name in ("inputs", "outputs") if name in input + layers]
    Path(path).write_text(
        f"name: Net\nparams: {json.dumps(dict.fromkeys(names, 7))}\ninput: {input}\n"
        f"layers:\n{layers}train: {json.dumps(recipe)}\n"
    )


def write_table(path, header=True, **columns):
    with open(path, "w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerows([columns] * header)
        writer.writerows(zip(*columns.values(), strict=True))


def clusters(labels, seed=0):
    """Columns in which `size` gives the label away, sorted by label."""
    draw = np.random.default_rng(seed)
    which = np.sort(np.arange(ROWS) % len(labels))
    return {
        "size": (1000 + 100 * which + draw.normal(0, 8, ROWS)).round(2),
        "colour": draw.choice(["red", "blue"], ROWS),
        "y": [labels[i] for i in which],
    }
