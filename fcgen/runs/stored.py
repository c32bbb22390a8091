"""Opening a finished run, without torch. Its model comes from its spec, not model.py."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from fcgen.compiler.catalog.training import TOO_MANY_FOLDS
from fcgen.compiler.pipeline import compile_bytes, read_file
from fcgen.compiler.read.files import SpecFiles
from fcgen.compiler.resolve.network import Network
from fcgen.compiler.symbolic import Value
from fcgen.errors import Refusal, UsageError
from fcgen.runs import folder
from fcgen.text import short

_SIGNS_OF_DAMAGE = (LookupError, TypeError, ValueError, AttributeError, RuntimeError)


class StoredRun(NamedTuple):
    path: Path
    spec_path: Path
    sources: list[bytes]  # the spec, and then what it includes
    params: dict[str, Value]  # those that the data or --set gave a value
    network: Network
    weights: list[Path]  # one file a fold
    preparation: dict[str, Any]  # preparation.json, in the current format

    def metrics(self) -> dict[str, Any]:
        path = self.path / folder.METRICS
        with reading(path):
            metrics = dict(json.loads(path.read_bytes()))
            _check_numbers(metrics)
        return metrics


def _check_numbers(metrics: dict[str, Any]) -> None:
    """Raises one of the signs of damage, unless the scores can be printed."""
    baseline, spread = metrics["baseline"], metrics.get("spread", {})
    tables = [metrics["validation"], baseline["validation"], spread]
    tables += [each.get("test", {}) for each in (metrics, baseline)]
    scores = [x for table in tables for x in table.values() if x is not None]
    counts = [metrics["parameters"], metrics["rows"]["validation"]]
    for value in (*scores, *counts, metrics.get("split_seed", 0)):
        if not isinstance(value, int | float):
            raise TypeError(f"{value!r} is not a number")
    if "answer" not in baseline or spread.keys() - metrics["validation"].keys():
        raise ValueError("a score is missing")


def read_run(run: Path) -> StoredRun:
    path = run / folder.PREPARATION
    if not path.is_file():
        raise _not_a_run(run)
    with reading(path):
        preparation = _migrated(json.loads(path.read_bytes()), path)
        name, params = preparation["model"], dict(preparation["params"])
        folds, spec = preparation["folds"], Path(preparation["spec"])
        if not 1 <= folds < TOO_MANY_FOLDS or spec.anchor or ".." in spec.parts:
            raise ValueError("it names files outside the folder")
        weights = [run / each for each in folder.weights_names(folds)]
    path = run / spec
    sources, network = _read_spec(run, path, name, params)
    return StoredRun(run, path, sources, params, network, weights, preparation)


def _migrated(preparation: dict[str, Any], path: Path) -> dict[str, Any]:
    """In memory only, so that a folder that cannot be written to still opens."""
    if preparation["format"] == 1:
        spec = folder.spec_in(path.parent).name
        preparation = {**preparation, "format": 2, "spec": spec, "folds": 1}
    if (found := preparation["format"]) != folder.FORMAT:
        raise Refusal(
            f"{path} has format {found!r}, and this fcgen reads up to {folder.FORMAT}",
            "use the version of fcgen that made the run, or train it again",
        )
    return preparation


def _read_spec(
    run: Path, path: Path, name: str, params: dict[str, Value]
) -> tuple[list[bytes], Network]:
    if not path.is_file():
        raise Refusal(
            f"{run} has no {path.name}, from which its model is built",
            f"copy the spec that it was trained with to {path}",
        )
    spec, files = read_file(path), SpecFiles(path, root=run)
    compilation = compile_bytes(spec, str(path), params, files=files, stored=True)
    network = compilation.network
    if network is None:
        errors = (each for each in compilation.diagnostics if each.severity == "error")
        raise _damaged(path, str(next(errors, "it has no layers")))
    if network.name != name or compilation.unused_overrides:
        raise _damaged(
            path, f"its name or params are not those in {folder.PREPARATION}"
        )
    return [spec, *files.included.values()], network


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Report what damaged content raises as damage to this file."""
    try:
        yield
    except Refusal:
        raise
    except _SIGNS_OF_DAMAGE as error:
        raise _damaged(path, " ".join(str(error).split())) from None


def _damaged(path: Path, cause: str) -> Refusal:
    return Refusal(
        f"{path} is damaged, or is from another run: {short(cause, 200)}",
        "copy the run folder again, or train it again",
    )


def _not_a_run(run: Path) -> Refusal:
    if folder.is_unfinished(run):
        return Refusal(f"{run} is not finished", "finish it with fcgen train --resume")
    help = "give a folder that fcgen train wrote"
    if inside := sorted(run.glob(f"*/{folder.PREPARATION}")):
        help = f"name one run in it, such as {inside[0].parent}"
    return UsageError(
        f"{run} is not a run folder: it has no {folder.PREPARATION}", help
    )
