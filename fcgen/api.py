"""The functions that `import fcgen` offers."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from fcgen.compiler.diagnostics import Diagnostic
from fcgen.compiler.pipeline import compile_spec, with_variant
from fcgen.compiler.resolve.network import Network
from fcgen.project.checking import check_spec
from fcgen.project.settings import STYLES
from fcgen.text import check_known

SpecPath = str | PathLike[str]


def validate(
    path: SpecPath,
    *,
    overrides: Mapping[str, Any] | None = None,
    variant: str | None = None,
) -> list[Diagnostic]:
    """A spec's errors and warnings, in order. `overrides` is the command's `--set`."""
    return check_spec(Path(path), with_variant(overrides, variant)).diagnostics


def generate(path: SpecPath, *, style: str | None = None) -> str:
    """The source that `fcgen build` would write. Raises SpecError."""
    from fcgen.project.building import module_code

    return module_code(_network(path, style), Path(path))


def load(path: SpecPath, *, style: str | None = None) -> Any:
    """The spec's class, with no file written. Needs torch. Raises SpecError."""
    from fcgen.compiler.emit import render
    from fcgen.runtime.loading import load_source, load_with_recipe

    network = _network(path, style)
    source = render(network, Path(path).name)
    if network.train:
        return load_with_recipe(source, network.name, network.train)
    return load_source(source, network.name)


def _network(path: SpecPath, style: str | None) -> Network:
    if style is not None:
        check_known(style, STYLES, "style")
    return compile_spec(path, style=style).require()
