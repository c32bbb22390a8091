"""`[tool.fcgen]` in the nearest pyproject.toml."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from fcgen.compiler.read.files import project_root
from fcgen.errors import UsageError
from fcgen.text import suggest

STYLES = ("subclass", "sequential")


class Settings(NamedTuple):
    """The folders of specs and of generated code, from the working directory."""

    specs: Path = Path("specs")
    out: Path = Path("generated")


def read_settings() -> Settings:
    root = project_root(Path())
    if root is None:
        return Settings()
    root = Path(os.path.relpath(root))
    table = _read_table(root / "pyproject.toml")
    folders = Settings()._asdict() | table
    return Settings(*(Path(os.path.normpath(root / path)) for path in folders.values()))


def declared_specs(folder: Path) -> Path | None:
    """The folder of specs, if the project around this folder has settings at all."""
    root = project_root(folder)
    with suppress(UsageError, OSError):
        if root and (table := _read_table(root / "pyproject.toml")):
            return Path(os.path.normpath(root / table.get("specs", Settings().specs)))
    return None


def _read_table(file: Path) -> dict[str, str]:
    import tomllib  # Commands that are given their paths do not pay for it.

    try:
        tools = tomllib.loads(file.read_text(encoding="utf-8-sig")).get("tool", {})
    except ValueError as error:
        raise UsageError(f"{file} is not valid TOML in UTF-8: {error}") from None
    table = tools.get("fcgen", {}) if isinstance(tools, dict) else {}
    if not isinstance(table, dict):
        raise UsageError(f"{file}: tool.fcgen is not a table", "write [tool.fcgen]")
    for key, value in table.items():
        if key not in Settings._fields:
            raise UsageError(
                f"{file}: [tool.fcgen] has no setting {key}",
                suggest(key, Settings._fields, "settings"),
            )
        if not isinstance(value, str) or "\0" in value:
            raise UsageError(
                f"{file}: {key} in [tool.fcgen] must be a folder's path, got {value!r}",
                f'for example: {key} = "{getattr(Settings(), key)}"',
            )
    return table
