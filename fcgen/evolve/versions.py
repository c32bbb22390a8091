"""The two versions of each spec that are to be compared."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from fcgen.compiler.diagnostics import Findings
from fcgen.compiler.pipeline import Compilation, compile_bytes, read_file
from fcgen.compiler.read.files import SpecFiles
from fcgen.compiler.read.includes import is_library
from fcgen.compiler.read.reader import read_spec
from fcgen.compiler.resolve.network import Network
from fcgen.compiler.symbolic import Value
from fcgen.errors import UsageError
from fcgen.project.git import Commit, CommittedFiles
from fcgen.project.settings import read_settings
from fcgen.project.specs import find_specs


class Source(NamedTuple):
    name: str
    data: bytes
    files: SpecFiles

    def compile(self, overrides: Mapping[str, Value]) -> Compilation:
        return compile_bytes(self.data, self.name, overrides, files=self.files)

    def network(self, overrides: Mapping[str, Value]) -> Network:
        return self.compile(overrides).require()

    def class_name(self) -> str | None:
        spec = read_spec(self.data, self.name, Findings())
        return spec.model.name.value if spec and not spec.is_library else None

    def is_copy_of(self, other: "Source") -> bool:
        """Whether the two have the same text, in the files that they include too."""
        return self.data == other.data and self._included() == other._included()

    def _included(self) -> list[bytes]:
        read_spec(self.data, self.name, Findings(), self.files)
        return list(self.files.included.values())


Versions = tuple[Source | None, Source | None]  # the old one, and the new


def read_source(path: Path) -> Source:
    return Source(str(path), read_file(path), SpecFiles(path))


def _committed(commit: Commit, file: Path) -> Source:
    return Source(commit.name(file), commit.read(file), CommittedFiles(commit, file))


def _networks(sources: dict[Path, Source]) -> dict[Path, Source]:
    return {file: each for file, each in sources.items() if not is_library(each.data)}


def versions_against(ref: str, paths: Sequence[Path] | None) -> list[Versions]:
    """Each spec that is under the paths now, or was at the ref."""
    found: dict[Path, Versions] = {}
    commits: dict[Path, Commit] = {}
    for path in paths or [read_settings().specs]:
        real = _real(path)
        commit = Commit(ref, real)
        commits[commit.root] = commit
        old = _networks({f: _committed(commit, f) for f in commit.specs_at(real)})
        try:
            specs = find_specs([path])
        except UsageError:
            if not old:
                raise
            specs = []  # They were all deleted.
        new = _networks({_real(spec): read_source(spec) for spec in specs})
        found |= {file: (old.get(file), new.get(file)) for file in new | old}
    if not found:
        help = "name the specs that include them, or a folder that has those"
        raise UsageError("there are only libraries here, which have no network", help)
    for before, source, after in list(_moves(found, list(commits.values()))):
        found.pop(before, None)
        found[after] = source, found[after][1]
    return list(found.values())


def _real(path: Path) -> Path:
    """A link to a file stays a link, since it may have led elsewhere at the ref."""
    return (
        path.resolve()
        if path.is_dir()
        else Path(os.path.realpath(path.parent), path.name)
    )


def _moves(
    found: dict[Path, Versions], commits: list[Commit]
) -> Iterator[tuple[Path, Source, Path]]:
    """A new file continues a vanished one of its class: the only one, or else the only
    one with its text, or with its file name."""
    added = {file: new for file, (old, new) in found.items() if new and not old}
    gone: dict[str | None, dict[Path, Source]] = {}
    for commit in commits if added else ():
        for file in commit.vanished():
            if not os.path.lexists(file):
                source = _committed(commit, file)
                gone.setdefault(source.class_name(), {})[file] = source
    gone.pop(None, None)
    for after, new in added.items():
        same = gone.get(new.class_name(), {})
        for files in (
            list(same),
            [file for file, old in same.items() if old.data == new.data],
            [file for file in same if file.stem == after.stem],
        ):
            if len(files) == 1:
                yield files[0], same[files[0]], after
                break
