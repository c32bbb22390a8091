"""Specs as they were at a git ref."""

import os
import subprocess
from pathlib import Path

from fcgen.compiler.read.files import SpecFiles, Unreadable
from fcgen.errors import UsageError
from fcgen.project.specs import is_spec_name

_NAMING_A_TREE = ("GIT_DIR", "GIT_WORK_TREE")
_ABOUT_A_REPOSITORY = (
    *_NAMING_A_TREE,
    "GIT_COMMON_DIR",
    "GIT_INDEX_FILE",
    "GIT_PREFIX",
)


class Commit:
    """A ref, in the repository that holds `path`. Paths are absolute and real."""

    def __init__(self, ref: str, path: Path) -> None:
        self.ref = ref
        self.root = next(each for each in (path, *path.parents) if each.is_dir())
        self.root = Path(self._text("rev-parse", "--show-toplevel")).resolve()
        try:
            self.id = self._text("rev-parse", "--verify", "--end-of-options", ref)
            self.id = self._text("rev-parse", "--verify", f"{self.id}^{{commit}}")
        except UsageError:
            raise UsageError(
                f"git knows no commit {ref} in {self.root}",
                "name a branch, a tag or a commit; in a shallow clone, fetch it first",
            ) from None

    def specs_at(self, path: Path) -> list[Path]:
        """The file, or the specs in the folder, by the rules of `find_specs`."""
        files = self._files(
            "ls-tree", "-r", "-z", "--name-only", self.id, "--", str(path)
        )
        return [f for f in files if f == path or _is_spec(f.relative_to(path))]

    def vanished(self) -> list[Path]:
        """What may have been a spec, anywhere, and is not in the working tree now."""
        options = "-z", "--name-only", "--no-renames", "--diff-filter=D"
        files = self._files("diff", *options, self.id, "--")
        return [file for file in files if _is_spec(Path(file.name))]

    def name(self, file: Path) -> str:
        return f"{self.ref}:{file.relative_to(self.root).as_posix()}"

    def read(self, file: Path) -> bytes:
        content = self.read_within(self.root, file)
        if content is None:
            raise UsageError(
                f"cannot read {self.name(file)}: it is no file of the repository",
                "compare two files instead: fcgen diff OLD NEW",
            )
        return content

    def read_within(self, folder: Path, file: Path) -> bytes | None:
        """None if there is no such file, or a link leads out of the folder."""
        tree = self.id
        if folder != self.root:  # Git follows no link out of the tree that it is given.
            below = folder.relative_to(self.root).as_posix()
            tree = self._text("rev-parse", "--verify", f"{self.id}:{below}")
        asked = os.fsencode(f"{tree}:{file.relative_to(folder).as_posix()}\n")
        answer = self._run("cat-file", "--batch", "--follow-symlinks", input=asked)
        header, _, content = answer.partition(b"\n")
        return content[:-1] if header.split()[1:2] == [b"blob"] else None

    def _files(self, *arguments: str) -> list[Path]:
        names = self._run(*arguments).split(b"\0")[:-1]
        return [self.root / os.fsdecode(name) for name in names]

    def _text(self, *arguments: str) -> str:
        return os.fsdecode(self._run(*arguments)).removesuffix("\n")

    def _run(self, *arguments: str, input: bytes = b"") -> bytes:
        command = ["git", "--literal-pathspecs", *arguments]
        try:
            done = subprocess.run(
                command,
                cwd=self.root,
                env=_environment(),
                input=input,
                capture_output=True,
                check=False,
            )
        except FileNotFoundError:
            raise UsageError(
                "--against needs git", "install it, or put it on PATH"
            ) from None
        if done.returncode:
            said = done.stderr.decode(errors="replace").strip().removeprefix("fatal: ")
            raise UsageError(
                f"git failed in {self.root}: {said}",
                "without a repository, compare two files: fcgen diff OLD NEW",
            )
        return done.stdout


class CommittedFiles(SpecFiles):
    """What a spec included at a commit."""

    def __init__(self, commit: Commit, spec: Path) -> None:
        project = SpecFiles(spec).root
        is_inside = project.is_relative_to(commit.root)
        super().__init__(spec, project if is_inside else commit.root)
        self.commit = commit

    def fetch(self, name: str) -> bytes:
        content = self.commit.read_within(self.root, self.root / name)
        if content is None:
            raise Unreadable(f"the project had no such file at {self.commit.ref}")
        return content

    def shown(self, name: str) -> str:
        return self.commit.name(self.root / name)


def _environment() -> dict[str, str]:
    """Without what git tells a hook about its repository, which holds only in the
    hook's own folder. A work tree that was named stays, as nothing else finds it."""
    variables = {k: v for k, v in os.environ.items() if k not in _ABOUT_A_REPOSITORY}
    if all(name in os.environ for name in _NAMING_A_TREE):
        variables |= {
            name: os.path.abspath(os.environ[name]) for name in _NAMING_A_TREE
        }
    return variables


def _is_spec(below: Path) -> bool:
    is_hidden = any(part.startswith(".") for part in below.parts)
    return is_spec_name(below.name) and not is_hidden
