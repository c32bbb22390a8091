"""Where a spec's includes come from: the disk, unless a subclass says otherwise."""

import os
from functools import cached_property
from os import PathLike
from pathlib import Path

from fcgen.compiler import limits

SUFFIXES = (".yaml", ".yml", ".json")


def project_root(folder: Path) -> Path | None:
    """The nearest folder, at or above this one, that holds a pyproject.toml."""
    start = Path(os.path.abspath(folder))
    above = (start, *start.parents)
    return next((p for p in above if os.path.isfile(p / "pyproject.toml")), None)


def read_limited(path: str | PathLike[str]) -> bytes:
    """A file's bytes, or enough of them to show that it is too large."""
    with open(path, "rb") as file:
        return file.read(limits.FILE_BYTES + 1)


class Unreadable(Exception):
    """Why a file cannot be included, in words that follow its name."""


class SpecFiles:
    """The files around one spec. Each goes by its name: its POSIX path from `root`.

    For a git ref or an editor's unsaved text, override `fetch`, and perhaps `shown`.
    """

    reads_unused_blocks = False  # of included files; an editor offers them

    def __init__(self, spec: str | PathLike[str], root: Path | None = None) -> None:
        self.spec = Path(spec)
        self._root = root
        # Each is read once, so that the spec stays the same while it is in use.
        self.included: dict[str, bytes] = {}

    @cached_property
    def root(self) -> Path:
        """The folder that no include may leave."""
        if self._root is not None:
            return Path(os.path.realpath(self._root))
        return project_root(self._folder) or self._folder

    @property
    def spec_name(self) -> str:
        return Path(
            os.path.relpath(self._folder / self.spec.name, self.root)
        ).as_posix()

    @property
    def _folder(self) -> Path:
        return Path(os.path.realpath(self.spec.parent))

    def read(self, name: str) -> bytes:
        if name not in self.included:
            self.included[name] = self.fetch(name)
        return self.included[name]

    def fetch(self, name: str) -> bytes:
        """Raises Unreadable."""
        real = Path(os.path.realpath(self.root / name))
        if not real.is_relative_to(self.root):
            raise Unreadable("a link leads out of the project")
        if real.suffix.lower() not in SUFFIXES:
            raise Unreadable("it is a link to something other than a spec")
        if not os.path.isfile(real):  # Opening a pipe would wait for ever.
            raise Unreadable("there is no such file")
        try:
            return read_limited(real)
        except OSError as error:
            raise Unreadable(str(error.strerror).lower()) from None

    def shown(self, name: str) -> str:
        """The path in diagnostics."""
        path = self.root / name
        return str(path) if self.spec.is_absolute() else os.path.relpath(path)
