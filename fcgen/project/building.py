"""`fcgen build`: which specs become which modules, and whether those are current."""

from collections.abc import Sequence
from pathlib import Path

from fcgen.compiler.emit import render
from fcgen.compiler.resolve.network import Network
from fcgen.errors import UsageError
from fcgen.project.generated import orphans, targets_of
from fcgen.project.settings import read_settings
from fcgen.project.specs import find_specs, holds_library, origin_of


def module_code(network: Network, spec: Path, out: Path | None = None) -> str:
    """The spec's module, for the folder `out`."""
    return render(network, origin_of(spec, out))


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


def plan_build(
    paths: Sequence[Path] | None, out: Path | None, check: bool
) -> tuple[Path, dict[Path, Path]]:
    """The folder to write to, and each spec's module in it."""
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
    return out, targets_of(specs, out)
