"""Temporary folders that do not outlast a killed process for long."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir

from filelock import FileLock

_PREFIX = "fcgen-"
_LOCK = "lock"
_MARKER = "remove-unless-locked"


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A private folder. Those that killed processes have left are removed first."""
    _remove_abandoned()
    with TemporaryDirectory(prefix=_PREFIX, ignore_cleanup_errors=True) as name:
        folder = Path(name)
        with FileLock(folder / _LOCK):
            (folder / _MARKER).touch()  # Only now, lest a new folder seem abandoned.
            yield folder


def _remove_abandoned() -> None:
    for marker in list(Path(gettempdir()).glob(f"{_PREFIX}*/{_MARKER}")):
        # The system frees a lock when its process dies. A held one is a TimeoutError.
        with suppress(OSError):
            lock = FileLock(marker.with_name(_LOCK), timeout=0)
            lock.acquire()
            lock.release()
            shutil.rmtree(marker.parent)
