"""Small data files, and the datasets that they become."""

import random

import numpy as np

from fcgen.data.datasets import DataRequest, Wanted
from fcgen.data.features import Surprises
from fcgen.data.opening import open_dataset

ANY_WIDTH = Wanted("spec", (None,), "float32", False)
ROWS = 100


def table(tmp_path, **columns):
    draw = random.Random(0)
    columns = {"x": [round(draw.gauss(5, 2), 3) for _ in range(ROWS)], **columns}
    columns.setdefault("y", ["a", "b"] * (ROWS // 2))
    rows = [columns, *zip(*columns.values(), strict=True)]
    path = tmp_path / "t.tsv"
    path.write_text("".join("\t".join(map(str, row)) + "\n" for row in rows))
    return path


def prepare(path, wanted=ANY_WIDTH, **options):
    with open_dataset(DataRequest(path, **options), seed=0) as dataset:
        fitted = dataset.fit(wanted)
        rows = np.arange(len(dataset.answers.values))
        return dataset, fitted, dataset.encode(fitted.inputs, rows, False, Surprises())


def cycle(*values):
    return [values[i % len(values)] for i in range(ROWS)]


def arrays(tmp_path, **named):
    np.savez(tmp_path / "d.npz", **named)
    return tmp_path / "d.npz"
