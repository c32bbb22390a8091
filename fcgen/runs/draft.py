"""A run in the making: RUN.partial, its lock and its checkpoint."""

import json
import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock, Timeout
from safetensors import SafetensorError, safe_open
from safetensors.torch import load, save
from torch import Tensor

from fcgen.errors import Refusal, UsageError
from fcgen.project.files import write_atomically
from fcgen.runs import folder
from fcgen.runs.identity import (
    Identity,
    differences,
    knows_network,
    network_checksum,
)
from fcgen.runs.stored import read_run, reading
from fcgen.training import Snapshot, Snapshots

_LOCK = "lock"
_MARKER = "made-by-fcgen"  # The lock cannot serve as one: filelock may delete its file.
_DAMAGE = (SafetensorError, json.JSONDecodeError, UnicodeError, KeyError, TypeError)


class Checkpoint(NamedTuple):
    snapshots: Snapshots
    network_checked: bool


@contextmanager
def open_draft(run: Path, identity: Identity) -> Iterator["Draft"]:
    """Hold RUN.partial. The system frees the lock if the process is killed."""
    partial = folder.partial_of(run)
    partial.mkdir(parents=True, exist_ok=True)
    names = set(os.listdir(partial))
    if names - {_LOCK} and not names & {_MARKER, folder.CHECKPOINT}:
        raise UsageError(f"{partial} is in the way", "name another folder with -o")
    (partial / _MARKER).touch()
    lock = FileLock(partial / _LOCK, timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise UsageError(
            f"another process is training {run}", "name a new folder with -o"
        ) from None
    try:
        yield Draft(run, identity)
    finally:
        lock.release()
        if not folder.is_unfinished(run):
            shutil.rmtree(partial, ignore_errors=True)


def _snapshots(header: dict[str, Any], tensors: dict[str, Tensor]) -> Snapshots:
    if "state" in header:  # Format 1 knew no folds.
        return {0: Snapshot(tensors, header["state"])}
    snapshots = {int(n): Snapshot({}, data) for n, data in header["folds"].items()}
    for name, tensor in tensors.items():
        fold, _, key = name.partition("/")
        snapshots[int(fold)].tensors[key] = tensor
    return snapshots


def _header(run: Path) -> Any:
    """What an unfinished run's checkpoint holds beside its tensors."""
    with safe_open(folder.partial_of(run) / folder.CHECKPOINT, "pt") as file:
        return json.loads(file.metadata()["fcgen"])


def began_as(run: Path, holds: Callable[[Identity], bool]) -> bool:
    """Whether a run was started, and with an identity of which that holds."""
    with suppress(OSError, ValueError, *_DAMAGE):
        if folder.is_finished(run):
            stored = json.loads((run / folder.METRICS).read_bytes())
        else:
            stored = _header(run)
        return holds(dict(stored["identity"]))
    return False  # There is none, or opening it will say what is wrong.


def began_on_cpu(run: Path) -> bool:
    with suppress(OSError, *_DAMAGE):
        folds = _snapshots(_header(run), {}).values()
        return any(each.data["identity"]["device"] == "cpu" for each in folds)
    return False


class Draft:
    def __init__(self, run: Path, identity: Identity) -> None:
        self._run = run
        self._identity = identity
        self._partial = folder.partial_of(run)
        self._checkpoint = self._partial / folder.CHECKPOINT

    def is_finished(self) -> bool:
        """Whether this very run is there already. Another is refused."""
        if not folder.is_finished(self._run):
            return False
        stored = read_run(self._run)
        network = network_checksum(stored.sources, stored.params)
        with reading(self._run / folder.METRICS):
            self._check({**stored.metrics()["identity"], "network": network})
        self.discard()
        return True

    def save(self, snapshots: Snapshots) -> None:
        states = {fold: each.data for fold, each in snapshots.items()}
        tensors = {
            f"{fold}/{key}": tensor
            for fold, each in snapshots.items()
            for key, tensor in each.tensors.items()
        }
        header = json.dumps({"identity": self._identity, "folds": states})
        write_atomically(self._checkpoint, save(tensors, {"fcgen": header}))

    def restore(self) -> Checkpoint | None:
        if not self._checkpoint.exists():
            return None
        try:
            header = _header(self._run)
            self._check(header["identity"])
            snapshots = _snapshots(header, load(self._checkpoint.read_bytes()))
            return Checkpoint(snapshots, knows_network(header["identity"]))
        except _DAMAGE:
            raise Refusal(
                f"{self._checkpoint} is damaged",
                f"delete {self._partial} to start again",
            ) from None

    def discard(self) -> None:
        self._checkpoint.unlink(missing_ok=True)

    def publish(self, files: Iterable[tuple[str, str | bytes]]) -> None:
        staged = self._partial / "run"
        shutil.rmtree(staged, ignore_errors=True)
        for name, content in files:
            write_atomically(staged / name, content)
        run = os.path.realpath(self._run)
        try:
            with suppress(FileNotFoundError):
                os.rmdir(run)  # Only if it is empty. Windows renames onto no folder.
            os.rename(staged, run)
        except OSError as error:
            raise UsageError(
                f"cannot write {self._run}: {error.strerror}", f"the run is in {staged}"
            ) from None
        self.discard()

    def _check(self, stored: Identity) -> None:
        if changed := differences(stored, self._identity):
            raise Refusal(
                f"cannot resume {self._run}: the {' and the '.join(changed)} changed",
                "give the spec, data and options that it started with, or start a new "
                "run without --resume",
            )
