"""Small data files, and the datasets that they become."""

import random

import numpy as np

from fcgen.data.apply.features import Surprises
from fcgen.data.apply.new_data import pieces
from fcgen.data.dataset.base import Wanted
from fcgen.data.dataset.opening import open_dataset
from fcgen.data.request import DataRequest, NewData, Settings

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


def opened(source, test=None, **settings):
    return open_dataset(DataRequest(source, test, Settings.of(settings)))


def prepare(source, wanted=ANY_WIDTH, **settings):
    """The dataset, what was decided, and every row as the network's first input."""
    dataset = opened(source, **settings)
    fitted = dataset.fit(wanted, dataset.holdout(0).train)
    rows = np.arange(len(dataset.answers.values))
    return dataset, fitted, dataset.encode(fitted.inputs, rows, False, Surprises())[0]


def applied(inputs, source, **options):
    """New rows as the network's first input, and the warnings."""
    surprises = Surprises()
    found = [
        piece.x[0] for piece in pieces(inputs, NewData(source, **options), surprises)
    ]
    return np.concatenate(found), surprises.warnings()


def cycle(*values):
    return [values[i % len(values)] for i in range(ROWS)]


def arrays(tmp_path, **named):
    np.savez(tmp_path / "d.npz", **named)
    return tmp_path / "d.npz"
