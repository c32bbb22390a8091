"""`train --weights`: the earlier weights, and what comes with those of a run."""

from pathlib import Path
from typing import NamedTuple

from fcgen.compiler.read.recipe import parse_recipe
from fcgen.data.datasets import Line
from fcgen.errors import Refusal
from fcgen.runs import folder
from fcgen.runs.preparation import Preparation
from fcgen.runs.stored import read_run, reading


class EarlierRun(NamedTuple):
    preparation: Preparation
    columns: list[Line]  # without the target's, which comes last
    split_seed: int
    data_checksum: str


class Start(NamedTuple):
    path: Path
    weights: list[Path]  # one file for each fold, or one for them all
    run: EarlierRun | None

    def folds_for(self, stated: object) -> int | None:
        """How many folds there have to be, if the weights settle that."""
        folds = len(self.weights)
        if folds == 1:
            return None
        if stated not in (None, folds):
            raise Refusal(
                f"{self.path} has {folds} folds to continue, and the recipe {stated}",
                f"pass --folds {folds}, or start from one: --weights {self.weights[0]}",
            )
        return folds


def read_start(path: Path) -> Start:
    if not path.is_dir():
        return Start(path, [path], None)
    stored = read_run(path)
    metrics = stored.metrics()
    with reading(path / folder.METRICS):
        columns = [(c["name"], c["use"], c["remark"]) for c in metrics["columns"][:-1]]
        seed = metrics.get("split_seed", parse_recipe(metrics["recipe"]).seed)
        checksum = metrics["identity"]["data"]
    run = EarlierRun(Preparation.of(stored), columns, seed, checksum)
    return Start(path, stored.weights, run)
