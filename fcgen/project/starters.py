"""Starting a spec from one of the commented examples in templates/starters."""

import os
import re
from importlib.resources import files
from pathlib import Path
from urllib.parse import quote

from fcgen.compiler.read.files import SUFFIXES, project_root
from fcgen.errors import Refusal, UsageError
from fcgen.project.files import write_atomically
from fcgen.project.settings import read_settings
from fcgen.project.specs import SCHEMA_FILE, module_name

FOLDER = files("fcgen.templates.starters")


def starter_names() -> list[str]:
    paths = (Path(file.name) for file in FOLDER.iterdir())
    return sorted(path.stem for path in paths if path.suffix == ".yaml")


def start_spec(name: str | None, starter: str) -> list[Path]:
    spec = new_spec_path(starter if name is None else name)
    text = (FOLDER / f"{starter}.yaml").read_text(encoding="utf-8")
    return write_spec(spec, text, rename=name is not None)


def new_spec_path(name: str) -> Path:
    spec = _spec_path(name)
    if os.path.lexists(spec):
        raise Refusal(f"{spec} already exists", "choose another name: fcgen init NAME")
    return spec


def write_spec(spec: Path, text: str, rename: bool) -> list[Path]:
    """Write the spec, and the schema if it is not there. Returns what was written."""
    from fcgen.compiler.read.schema import schema_text

    if rename:
        text = _renamed(text, _class_name(spec))
    schema = Path(os.path.relpath(project_root(spec.parent) or Path()), SCHEMA_FILE)
    link = quote(os.fsencode(Path(os.path.relpath(schema, spec.parent)).as_posix()))
    write_atomically(spec, f"# yaml-language-server: $schema={link}\n{text}")
    if schema.exists():
        return [spec]
    write_atomically(schema, schema_text())
    return [spec, schema]


def _spec_path(name: str) -> Path:
    path = Path(name)
    if not any(c.isalnum() for c in path.name) or path.name.startswith("."):
        raise UsageError(
            f"{name!r} cannot name a spec", "for example: fcgen init digits"
        )
    if path.suffix.lower() == ".json":
        raise UsageError("a starter is YAML", f"call it {path.with_suffix('.yaml')}")
    if path.suffix.lower() in SUFFIXES:
        return path
    folder = path.parent if len(path.parts) > 1 else read_settings().specs
    return folder / f"{path.name}.yaml"


def _class_name(spec: Path) -> str:
    words = re.findall(r"[A-Za-z0-9]+", module_name(spec))
    name = "".join(word[0].upper() + word[1:] for word in words)
    return name if name[:1].isalpha() else f"Model{name}"


def _renamed(text: str, name: str) -> str:
    """The starter under this class name, or under a longer one if that is reserved."""
    from fcgen.compiler.pipeline import compile_bytes

    plain, longer = (
        re.sub(r"(?m)^name: \w+", f"name: {name}{suffix}", text)
        for suffix in ("", "Model")
    )
    return plain if compile_bytes(plain.encode(), name).network else longer
