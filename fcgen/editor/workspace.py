"""The open files, which of them are specs, and what an edit makes out of date."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from fcgen.compiler.drafts import looks_like_spec
from fcgen.compiler.read.files import project_root, read_limited
from fcgen.compiler.read.lines import Source
from fcgen.compiler.symbolic import memory
from fcgen.editor.drafts import Draft
from fcgen.project.settings import declared_specs
from fcgen.project.specs import SCHEMA_FILE, is_spec_name

_EDITS_REMEMBERED = 100  # The algebra keeps results about text that is long gone.
_SCHEMA = re.compile(rb"""\$schema["']?\s*[=:]\s*["']?([^\s"',]+)""")


def is_spec(path: str, data: bytes) -> bool:
    """A project has other YAML too, which is none of our business."""
    if not is_spec_name(os.path.basename(path)):
        return False
    # `none` only tells yaml-language-server to leave the keys alone.
    if (schema := _SCHEMA.search(data)) and schema[1] != b"none":
        return schema[1].endswith(SCHEMA_FILE.encode())
    folder = declared_specs(Path(path).parent)
    if folder and Path(path).is_relative_to(folder):
        # As when `fcgen validate` looks there, what is hidden does not count.
        return not any(part[0] == "." for part in Path(path).relative_to(folder).parts)
    return b"layers" in data and looks_like_spec(data)


class Workspace:
    """Files go by their real paths."""

    def __init__(self) -> None:
        self.texts: dict[str, bytes] = {}
        self._specs: dict[str, str] = {}  # each with the path that it was opened by
        self._drafts: dict[str, Draft] = {}
        self._edits = 0

    def update(self, opened_as: str, data: bytes) -> None:
        """A spec stays one while it is open, whatever is typed."""
        path = os.path.realpath(opened_as)
        if path in self._specs or self.is_included(path) or is_spec(opened_as, data):
            self._specs[path] = opened_as
        self.texts[path] = data
        self.forget(path)
        self._edits += 1
        if self._edits % _EDITS_REMEMBERED == 0:
            memory.forget()

    def is_included(self, path: str) -> bool:
        return any(each.path != path and each.includes(path) for each in self.drafts())

    def close(self, path: str) -> None:
        self.texts.pop(path, None)
        self._specs.pop(path, None)
        self.forget(path)

    def forget(self, path: str) -> None:
        """Drop all that was made from the file."""
        self._drafts = {k: v for k, v in self._drafts.items() if not v.has_read(path)}

    def draft(self, path: str, in_full: bool = False) -> Draft | None:
        """None unless it is an open spec."""
        if path not in self._specs:
            return None
        if path not in self._drafts or (in_full and self._drafts[path].is_brief):
            opened_as, data = self._specs[path], self.texts[path]
            self._drafts[path] = Draft(opened_as, data, self.texts, not in_full)
        return self._drafts[path]

    def drafts(self, in_full: bool = False) -> list[Draft]:
        return [draft for path in self._specs if (draft := self.draft(path, in_full))]

    def source(self, path: str) -> Source:
        with suppress(OSError):
            return Source(
                self.texts[path] if path in self.texts else read_limited(path)
            )
        return Source(b"")

    def users_of(self, path: str, folder: Path | None) -> list[Draft]:
        """The file, and each spec that includes it, open or not.

        They are looked for in its project; or else in `folder`, or in its own.
        """
        parent = Path(path).parent
        drafts = {each.path: each for each in self.drafts(in_full=True)}
        for other in (path, *_files_in(project_root(parent) or folder or parent)):
            real = os.path.realpath(other)
            data = self.source(real).data
            may_see = real == path or b"include" in data.replace(b"\0", b"")
            if may_see and real not in drafts:
                drafts[real] = Draft(other, data, self.texts)
        return [draft for draft in drafts.values() if draft.includes(path)]


def _files_in(root: Path) -> Iterator[str]:
    for folder, folders, files in os.walk(root):
        folders[:] = [f for f in folders if f[0] != "." and f != "node_modules"]
        paths = (os.path.join(folder, name) for name in files if is_spec_name(name))
        yield from filter(os.path.isfile, paths)
