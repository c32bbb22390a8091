"""`fcgen build`: which specs become which modules, and whether those are current."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from fcgen.compiler.diagnostics import Diagnostic
from fcgen.compiler.emit import render
from fcgen.compiler.pipeline import compile_spec
from fcgen.errors import UsageError
from fcgen.project.generated import orphans, targets_of
from fcgen.project.settings import read_settings
from fcgen.project.specs import find_specs, holds_library, origin_of


class Generated(NamedTuple):
    code: str | None  # None for a library
    warnings: list[Diagnostic]


class Build(NamedTuple):
    out: Path
    targets: dict[Path, Path]  # each spec's module
    is_whole: bool  # no paths were named

    def orphans(self, built: Iterable[Path]) -> list[tuple[Path, str]]:
        """Modules whose spec is gone or has become a library, each with its name."""
        return list(orphans(self.out, built)) if self.is_whole else []


def generate(spec: Path, style: str | None, out: Path | None = None) -> Generated:
    """The spec's module, for the folder `out`. Raises SpecError."""
    compilation = compile_spec(spec, style=style)
    if compilation.library:
        return Generated(None, compilation.diagnostics)
    code = render(compilation.require(), origin_of(spec, out))
    return Generated(code, compilation.diagnostics)


def only_spec(paths: Sequence[Path] | None) -> Path:
    specs = find_specs(paths)
    if len(specs) > 1:
        specs = [spec for spec in specs if not holds_library(spec)] or specs[:1]
    if len(specs) > 1:
        raise UsageError(
            f"--stdout prints one module, and there are {len(specs)} specs",
            f"name one of them, such as {specs[0]}",
        )
    return specs[0]


def find_build(paths: Sequence[Path] | None, out: Path | None, check: bool) -> Build:
    """Only a build of the whole project, with no paths, looks for orphans."""
    if out and out.suffix == ".py" and not out.is_dir():
        raise UsageError(
            f"-o takes a folder, and {out} looks like a file",
            f"a module is named after its spec; to choose, use --stdout > {out}",
        )
    out = out or read_settings().out
    try:
        specs = find_specs(paths)
    except UsageError:
        if paths or not check or not any(orphans(out, [])):
            raise
        specs = []  # The last spec was deleted, and its code was not.
    return Build(out, targets_of(specs, out), not paths)
