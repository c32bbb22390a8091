"""The run folder. Work goes on beside it, in RUN.partial, so it appears whole."""

import json
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from fcgen.errors import Refusal, UsageError
from fcgen.project.files import write_atomically
from fcgen.training import Snapshot

MODEL = "model.py"
WEIGHTS = "weights.safetensors"
PREPARATION = "preparation.json"
METRICS = "metrics.json"
PICTURE = "loss.svg"
RUNS = Path("runs")

_CHECKPOINT = "checkpoint.safetensors"

Identity = dict[str, str]
"""Digests of what a run must share with the one that it resumes."""


def partial_of(run: Path) -> Path:
    real = Path(os.path.realpath(run))
    return real.with_name(f"{real.name}.partial")


def is_unfinished(run: Path) -> bool:
    return (partial_of(run) / _CHECKPOINT).exists()


def is_part_of(file: Path, run: Path) -> bool:
    names = (MODEL, WEIGHTS, PREPARATION, METRICS, PICTURE)
    own = [*(run / name for name in names), *run.glob("spec.*")]
    return any(path.exists() and path.samefile(file) for path in own)


def default_folder(stem: str, resume: bool) -> Path:
    """The name after the last of runs/stem, runs/stem-2, ...; to resume, the last."""
    last = RUNS / stem
    for number in count(1):
        run = RUNS / (f"{stem}-{number}" if number > 1 else stem)
        if not (os.path.lexists(run) or partial_of(run).exists()):
            break
        last = run
    return last if resume else run


def check_free(run: Path, resume: bool) -> None:
    """Refuse, before any work is done, a folder that a run could not become."""
    if resume and (run / METRICS).exists():
        return
    if run.exists() and not (run.is_dir() and not any(run.iterdir())):
        raise UsageError(
            f"{run} exists already, and a run never overwrites anything",
            "name a new folder with -o",
        )
    if run.exists() and (os.path.ismount(run) or run.samefile(".")):
        raise UsageError(
            f"{run} cannot be replaced by a run",
            f"name a folder in it: -o {run / 'run'}",
        )
    if is_unfinished(run) and not resume:
        raise UsageError(
            f"{run} has been started and not finished",
            f"go on with --resume, name a new folder with -o, or delete {partial_of(run)}",
        )


@contextmanager
def claim(run: Path, identity: Identity) -> Iterator["Draft"]:
    """Hold RUN.partial. The system frees the lock if the process is killed."""
    draft = Draft(run, identity)
    created = not draft.partial.exists()
    draft.partial.mkdir(parents=True, exist_ok=True)
    if not (created or (draft.partial / "lock").exists()) and any(
        draft.partial.iterdir()
    ):
        raise UsageError(
            f"{draft.partial} is in the way", "name another folder with -o"
        )
    lock = FileLock(draft.partial / "lock", timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise UsageError(
            f"another process is training {run}", "name a new folder with -o"
        ) from None
    try:
        yield draft
    finally:
        lock.release()
        if not is_unfinished(run):
            shutil.rmtree(draft.partial, ignore_errors=True)


class Draft:
    def __init__(self, run: Path, identity: Identity) -> None:
        self.run = run
        self.identity = identity
        self.partial = partial_of(run)
        self._checkpoint = self.partial / _CHECKPOINT

    def finished(self) -> dict[str, Any] | None:
        """The metrics, if this very run is there already."""
        try:
            metrics: dict[str, Any] = json.loads((self.run / METRICS).read_bytes())
            self._check(metrics["identity"])
        except FileNotFoundError:
            return None
        except (json.JSONDecodeError, KeyError, TypeError):
            raise Refusal(f"{self.run / METRICS} is not that of a run") from None
        self.discard()
        return metrics

    def save(self, snapshot: Snapshot) -> None:
        header = json.dumps({"identity": self.identity, "state": snapshot.data})
        write_atomically(self._checkpoint, save(snapshot.tensors, {"fcgen": header}))

    def restore(self) -> Snapshot | None:
        if not self._checkpoint.exists():
            return None
        try:
            with safe_open(self._checkpoint, "pt") as file:
                header = json.loads(file.metadata()["fcgen"])
                keys = file.keys()
                tensors = {key: file.get_tensor(key).clone() for key in keys}
            self._check(header["identity"])
            return Snapshot(tensors, header["state"])
        except (SafetensorError, json.JSONDecodeError, KeyError, TypeError):
            raise Refusal(
                f"{self._checkpoint} is damaged",
                f"delete {self.partial} to start again",
            ) from None

    def discard(self) -> None:
        self._checkpoint.unlink(missing_ok=True)

    def publish(self, files: Mapping[str, str | bytes]) -> None:
        folder = self.partial / "run"
        shutil.rmtree(folder, ignore_errors=True)
        for name, content in files.items():
            write_atomically(folder / name, content)
        try:  # This replaces an empty folder, and nothing else.
            folder.rename(os.path.realpath(self.run))
        except OSError as error:
            raise UsageError(
                f"cannot write {self.run}: {error.strerror}", f"the run is in {folder}"
            ) from None
        self.discard()

    def _check(self, identity: Identity) -> None:
        if changed := [k for k, value in self.identity.items() if identity[k] != value]:
            raise Refusal(
                f"cannot resume {self.run}: the {' and the '.join(changed)} changed",
                "give the spec, data and options that it started with, or start a new "
                "run without --resume",
            )
