"""Writing a file so that it is never seen half written."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from fcgen.errors import UsageError


def write_atomically(path: Path, content: str | bytes) -> None:
    """Replace a file, or make it and its folders. Text is UTF-8, line ends as given."""
    with replacing(path) as draft:
        draft.write_bytes(content.encode() if isinstance(content, str) else content)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a draft to write to, which replaces `path` if nothing is raised."""
    try:
        if path.exists() and not path.is_file():
            yield path  # A pipe or a device must be written to, not replaced.
            return
        target = Path(os.path.realpath(path))  # A link stays a link.
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".fcgen-{os.urandom(8).hex()}.tmp")
        try:
            # The draft of a private file is private too.
            draft.touch(0o600 if target.exists() else 0o666, exist_ok=False)
            yield draft
            with draft.open("ab") as file:
                os.fsync(file.fileno())
            with suppress(FileNotFoundError):
                draft.chmod(target.stat().st_mode)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except FileExistsError as error:
        raise UsageError(
            f"cannot write {path}: {error.filename} is not a folder"
        ) from error
    except BrokenPipeError:
        raise
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror or error}") from error
