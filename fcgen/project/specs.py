"""Finding specs, and naming what is made from them."""

import keyword
import os
import re
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path

from fcgen.compiler.read.files import SUFFIXES, project_root, read_limited
from fcgen.errors import UsageError
from fcgen.project.settings import read_settings
from fcgen.text import closest

SCHEMA_FILE = "fcgen.schema.json"


def find_specs(paths: Sequence[Path] | None) -> list[Path]:
    """The files named, and the specs in the folders named, each once.

    With no paths, the specs in the folder that the settings give.
    """
    if not paths:
        folder = read_settings().specs
        if not folder.exists():
            raise UsageError(
                f"no spec was named, and there is no folder {folder}",
                "name a spec, start one with fcgen init, or set specs in [tool.fcgen]",
            )
        paths = [folder]
    found: dict[str, Path] = {}
    for path in paths:
        for spec in _specs_at(path):
            found.setdefault(os.path.abspath(spec), spec)
    return list(found.values())


def check_exists(path: Path) -> None:
    """The help names a file beside it, or a spec in the project's folder."""
    if path.exists():
        return
    near = {each.name: each for each in path.parent.glob("*") if each != path}
    if len(path.parts) == 1:
        specs = read_settings().specs.glob("*")
        near |= {spec.stem: spec for spec in specs if is_spec_name(spec.name)}
    meant = path.stem if path.stem in near else closest(path.name, near)
    help = f"did you mean {near[meant]}?" if meant else ""
    raise UsageError(f"cannot open {path}: no such file or folder", help)


def _specs_at(path: Path) -> list[Path]:
    check_exists(path)
    if not path.is_dir():
        return [path]
    if specs := sorted(_specs_in(path)):
        return specs
    raise UsageError(
        f"there are no specs in {path}",
        "a spec's name ends in .yaml, .yml or .json; fcgen init starts one",
    )


def is_spec_name(name: str) -> bool:
    return name.lower().endswith(SUFFIXES) and name.lower() != SCHEMA_FILE


def holds_library(spec: Path) -> bool:
    from fcgen.compiler.read.includes import is_library  # Few commands need YAML here.

    return is_library(read_limited(spec))


def _specs_in(folder: Path) -> Iterator[Path]:
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.startswith("."):
                continue
            if entry.is_dir(follow_symlinks=False):
                yield from _specs_in(folder / entry.name)
            elif is_spec_name(entry.name):
                yield folder / entry.name


def origin_of(spec: Path, out: Path | None = None) -> str:
    """How the header of a module in `out` names its spec."""
    root = origin_root(spec.parent, out)
    try:
        name = Path(os.path.relpath(spec, root)).as_posix()
    except ValueError:  # Windows has no relative path between drives.
        name = spec.absolute().as_posix()
    return unicodedata.normalize("NFC", name)  # macOS may list names decomposed.


def origin_root(folder: Path, out: Path | None = None) -> Path:
    """Where the names of a folder's specs start: its project, or else the modules'."""
    return project_root(folder) or modules_root(out or read_settings().out)


def modules_root(out: Path) -> Path:
    return project_root(out) or Path(os.path.abspath(out)).parent


def module_name(spec: Path) -> str:
    """A name that `import` takes: my-model.v2.yaml gives my_model_v2."""
    stem = unicodedata.normalize("NFKC", spec.stem)
    name = "".join(c if f"_{c}".isidentifier() else "_" for c in stem)
    name = re.sub(r"^__(.*)__$", r"\1_", name)  # Python itself runs __init__.py.
    if not name.isidentifier():
        return f"model_{name}"
    return f"{name}_" if keyword.iskeyword(name) else name
