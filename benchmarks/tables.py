"""Scores of `fcgen train` on public data, and its time and memory on large tables.

python benchmarks/tables.py scores FOLDER   # the four tables named in TABLES
python benchmarks/tables.py fashion FOLDER  # Fashion-MNIST's four .gz files
python benchmarks/tables.py scale [ROWS | ROWSxCOLUMNS]...
"""

import contextlib
import gzip
import io
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import fmean, stdev

SPECS = Path(__file__).resolve().parents[1] / "specs"
SEEDS = range(20)
MLP = """\
name: MLP
params: {in_size: 1, out_size: 2}
input: [in_size]
layers: [mlp: [64, 64], linear: out_size]
train: {epochs: 200, stop: {patience: 20}, loss: %s}
"""


def dropping(*columns):
    return [word for column in columns for word in ("--drop", str(column))]


NOT_MEASUREMENTS = dropping(
    *("studyName", "Island", "Clutch Completion", "Sex"),
    *("Delta 15 N (o/oo)", "Delta 13 C (o/oo)"),
)
# A file, its target, more options, and the loss.
TABLES = [
    ("penguins_raw.csv", "Species", [], "cross_entropy"),
    ("penguins_raw.csv", "Species", NOT_MEASUREMENTS, "cross_entropy"),
    ("winequality-red.csv", "quality", [], "cross_entropy"),
    ("winequality-red.csv", "quality", [], "mse"),
    ("auto-mpg.data", "mpg", [], "mse"),
    ("horse-colic.csv", "23", dropping(2, 22, 24, 25, 26, 27), "cross_entropy"),
]


def scores(scratch, folder):
    """Each seed sets another fifth of each table aside, as a test file."""
    import numpy as np

    from fcgen.cli import main

    for name, target, options, loss in TABLES:
        lines = Path(folder, name).read_text().splitlines(keepends=True)
        header = [] if target.isdigit() else [lines.pop(0)]
        (scratch / "mlp.yaml").write_text(MLP % loss)
        measure = "rmse" if loss == "mse" else "accuracy"
        found, trivial = [], []
        for seed in SEEDS:
            order = np.random.default_rng(seed // 5).permutation(len(lines))
            folds = np.array_split(order, 5)
            test = folds.pop(seed % 5)
            for file, rows in (("test", test), ("train", np.concatenate(folds))):
                text = "".join(
                    header + [lines[i].rstrip("\n") + "\n" for i in sorted(rows)]
                )
                (scratch / f"{file}.csv").write_text(text)
            run = Path(tempfile.mkdtemp(dir=scratch))
            arguments = [
                *("train", scratch / "mlp.yaml", "--data", scratch / "train.csv"),
                *("--test", scratch / "test.csv", "--target", target, *options),
                *("--seed", seed, "-o", run),
            ]
            log = io.StringIO()
            with contextlib.redirect_stdout(log), contextlib.redirect_stderr(log):
                status = main(list(map(str, arguments)))
            if status:
                sys.exit(log.getvalue())
            metrics = json.loads((run / "metrics.json").read_text())
            found.append(metrics["test"][measure])
            trivial.append(metrics["baseline"]["test"][measure])
        error = stdev(found) / len(found) ** 0.5
        print(
            f"{name}, {len(options) // 2} dropped: {measure} {fmean(found):.3f} "
            f"± {error:.3f}, baseline {fmean(trivial):.3f}",
            flush=True,
        )


def fashion(scratch, folder, *options):
    import numpy as np

    def read(name, header):
        content = gzip.decompress(Path(folder, f"{name}-ubyte.gz").read_bytes())
        return np.frombuffer(content, np.uint8, offset=header)

    arrays = {}
    for split, stem in (("train", "train"), ("test", "t10k")):
        arrays[f"x_{split}"] = read(f"{stem}-images-idx3", 16).reshape(-1, 28, 28)
        arrays[f"y_{split}"] = read(f"{stem}-labels-idx1", 8)
    np.savez(scratch / "fashion.npz", **arrays)
    specs = [SPECS / "mnist_mlp.yaml", SPECS / "mnist_linear.yaml"]
    print(
        measured(scratch, "train", *specs, "--data", "fashion.npz", *options, show=True)
    )


MAKE_TABLE = """
import sys, numpy as np, pyarrow as pa, pyarrow.csv as csv
rows, _, columns = sys.argv[1].partition("x")
draw, row = np.random.default_rng(0), np.arange(int(rows))
x = draw.random((int(columns or 14) - 4, len(row))).round(5)
table = pa.table({
    "key": np.char.add("R", row.astype(str)),
    **{f"x{i}": column for i, column in enumerate(x)},
    "gappy": pa.array(draw.random(len(row)), mask=row % 9 == 0),
    "region": np.array(["north", "south", "east"])[row % 3],
    "label": np.where(x[0] + x[1] * x[2] > 0.75, "yes", "no"),
})
csv.write_csv(table, "table.csv", csv.WriteOptions(quoting_style="none"))
"""


def scale(scratch, *sizes):
    (scratch / "mlp.yaml").write_text(MLP % "cross_entropy")
    for size in sizes or ("1000", "100000", "1000000", "2000x2000"):
        # In another process, since a child's peak memory starts from its parent's.
        subprocess.run(
            [sys.executable, "-c", MAKE_TABLE, size], cwd=scratch, check=True
        )
        data = ("--data", "table.csv")
        commands = [
            ("train", "mlp.yaml", *data, "--epochs", "1", "-o", size),
            ("predict", size, *data, "-o", "predictions.csv"),
            ("evaluate", size, *data),
            ("export", size, "-o", "model.onnx"),
        ]
        costs = (f"{each[0]} {measured(scratch, *each)}" for each in commands)
        print(f"{size}: {'; '.join(costs)}", flush=True)


def measured(scratch, *arguments, show=False):
    """The CPU time and peak memory of a whole fcgen process, on Linux."""
    process = subprocess.Popen(
        [sys.executable, "-m", "fcgen", *arguments],
        cwd=scratch,
        stdout=None if show else subprocess.DEVNULL,
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("fcgen failed")
    return f"{usage.ru_utime + usage.ru_stime:.1f} s, {usage.ru_maxrss // 1024:,} MiB"


if __name__ == "__main__":
    jobs = {"scores": scores, "fashion": fashion, "scale": scale}
    if len(sys.argv) < 2 or sys.argv[1] not in jobs:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        jobs[sys.argv[1]](Path(scratch), *sys.argv[2:])
