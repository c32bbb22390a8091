"""The functions that `import fcgen` offers."""

from collections.abc import Collection, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from fcgen.compiler.diagnostics import Diagnostic
from fcgen.compiler.pipeline import compile_spec
from fcgen.errors import UsageError
from fcgen.project.specs import origin_of
from fcgen.text import suggest

SpecPath = str | PathLike[str]
STYLES = ("subclass", "sequential")


def validate(
    path: SpecPath, *, overrides: Mapping[str, Any] | None = None
) -> list[Diagnostic]:
    """A spec's errors and warnings, in order. `overrides` is the command's `--set`."""
    compilation = compile_spec(Path(path), overrides=dict(overrides or {}))
    if compilation.network:
        refuse_unknown(compilation.unused_overrides)
    return list(compilation.diagnostics)


def generate(path: SpecPath, *, style: str | None = None) -> str:
    """The source that `fcgen build` would write. Raises SpecError."""
    return _generate(Path(path), style)[0]


def load(path: SpecPath, *, style: str | None = None) -> Any:
    """The spec's class, with no file written. Needs torch. Raises SpecError."""
    from fcgen.runtime.loading import load_source

    return load_source(*_generate(Path(path), style))


def _generate(path: Path, style: str | None) -> tuple[str, str]:
    from fcgen.compiler.emit import render

    if style is not None and style not in STYLES:
        raise UsageError(f"there is no style {style}", suggest(style, STYLES, "styles"))
    network = compile_spec(path, style=style).require()
    return render(network, origin_of(path)), network.name


def refuse_unknown(overrides: Collection[str]) -> None:
    """Fail on overrides that no spec had a use for, lest a typo go unnoticed."""
    if overrides:
        raise UsageError(
            f"cannot set {', '.join(sorted(overrides))}: no such param or free size",
            "use a name from the spec's params, or from its input's shape",
        )
