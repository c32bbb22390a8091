"""From a spec file to its diagnostics and its network: read, resolve, lint."""

from collections.abc import Mapping
from os import PathLike
from typing import Any, NamedTuple

from fcgen.compiler import limits
from fcgen.compiler.diagnostics import Diagnostic, Findings, SpecError
from fcgen.compiler.lint import run_lints
from fcgen.compiler.read.reader import read_spec
from fcgen.compiler.resolve.network import Network
from fcgen.compiler.resolve.resolver import resolve, settable
from fcgen.errors import UsageError


class Compilation(NamedTuple):
    diagnostics: list[Diagnostic]
    network: Network | None  # None if any diagnostic is an error
    unused_overrides: tuple[str, ...] = ()

    def require(self) -> Network:
        if self.network is None:
            raise SpecError(self.diagnostics)
        return self.network


def compile_spec(
    path: str | PathLike[str],
    overrides: Mapping[str, Any] | None = None,
    *,
    style: str | None = None,
    shown_as: str | None = None,
) -> Compilation:
    """`overrides` gives params and free sizes other values; `style` another style."""
    return compile_bytes(read_file(path), shown_as or str(path), overrides, style=style)


def read_file(path: str | PathLike[str]) -> bytes:
    """A spec's bytes, or enough of them to show that it is too large."""
    try:
        with open(path, "rb") as file:
            return file.read(limits.FILE_BYTES + 1)
    except OSError as error:
        message = f"cannot open {path}: {error.strerror}"
        raise UsageError(message, "give the path of a spec file") from None


def compile_bytes(
    data: bytes,
    shown_as: str,
    overrides: Mapping[str, Any] | None = None,
    *,
    style: str | None = None,
    stored: bool = False,
) -> Compilation:
    """`stored` says that a model was trained with these overrides.

    Like the defaults, they then show which words and lengths the author meant to allow.
    """
    findings = Findings()
    spec = read_spec(data, shown_as, findings)
    if spec is None:
        return Compilation(findings.in_order(), None)
    spec.style = style or spec.style
    values = {name: _as_value(value) for name, value in (overrides or {}).items()}
    network = resolve(spec, findings, values, stored)
    run_lints(spec, network, findings)
    unused = tuple(name for name in values if name not in settable(spec))
    return Compilation(
        findings.in_order(), None if findings.errors else network, unused
    )


def _as_value(value: Any) -> Any:
    return tuple(map(_as_value, value)) if isinstance(value, list | tuple) else value
