"""`train --weights`: the earlier weights, and what comes with those of a run."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from fcgen.compiler.read.recipe import parse_recipe
from fcgen.data.apply.table_inputs import TableInputs
from fcgen.data.cells import ORDERS, shown
from fcgen.data.dataset.base import Line
from fcgen.data.read.dates import stated_order
from fcgen.data.request import Settings
from fcgen.errors import Refusal
from fcgen.runs import folder
from fcgen.runs.preparation import Preparation
from fcgen.runs.stored import read_run, reading


class EarlierRun(NamedTuple):
    preparation: Preparation
    columns: list[Line]  # without the target's, which comes last
    split_seed: int
    data_checksum: str

    def check_settings(self, settings: Settings) -> None:
        """Refuse what asks for another reading of the table than the run's."""
        inputs = self.preparation.inputs
        if not isinstance(inputs, TableInputs):
            return
        targets = {column.name.casefold() for column in inputs.targets}
        columns = (*inputs.columns, *inputs.targets)
        types = {column.name.casefold(): column.type for column in columns}
        missing = {word.casefold() for word in inputs.missing}
        disagrees: dict[str, Callable[[str], bool]] = {
            "target": lambda name: name not in targets,
            "drop": lambda name: name in types,
            "keep": lambda name: name not in types,
            "category": lambda name: types.get(name, "words") != "words",
            "number": lambda name: types.get(name, "number") != "number",
            "missing": lambda word: word not in missing,
        }
        for key, is_other in disagrees.items():
            for name in getattr(settings, key):
                if is_other(name.casefold()):
                    raise _disagreement(key, name)
        orders = {column.order for column in columns if column.order in ORDERS}
        if settings.dates and orders and stated_order(settings.dates) not in orders:
            raise _disagreement("dates", settings.dates)


def _disagreement(key: str, value: str) -> Refusal:
    return Refusal(
        f"{key} {shown(value)} disagrees with how the earlier run reads the table",
        "leave it out, or train without --weights",
    )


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
