"""From a spec file to its diagnostics and its network: read, resolve, lint."""

from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from typing import Any, NamedTuple

from fcgen.compiler.diagnostics import FROM_SET, Diagnostic, Findings, SpecError
from fcgen.compiler.lint import run_lints
from fcgen.compiler.read.files import SpecFiles, read_limited
from fcgen.compiler.read.reader import read_spec
from fcgen.compiler.read.spec import Spec, Variant
from fcgen.compiler.resolve.network import Network, Progress
from fcgen.compiler.resolve.resolver import resolve, settable
from fcgen.errors import UsageError

# Among overrides, the key for a variant's name. No param can be called this.
VARIANT = "--variant"


def with_variant(
    overrides: Mapping[str, Any] | None, variant: str | None
) -> dict[str, Any]:
    """Overrides that start from the variant's values."""
    return {**(overrides or {}), **({} if variant is None else {VARIANT: variant})}


class Compilation(NamedTuple):
    diagnostics: list[Diagnostic]
    network: Network | None  # None for a library, or if any diagnostic is an error
    progress: Progress
    unused_overrides: tuple[str, ...] = ()
    library: str | None = None  # its path, if the file is a library without errors

    @property
    def is_valid(self) -> bool:
        return bool(self.network or self.library)

    def require(self) -> Network:
        if self.library:
            raise UsageError(
                f"{self.library} is a library: it has blocks, and no network",
                "name a spec that includes it",
            )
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
    data, name = read_file(path), shown_as or str(path)
    return compile_bytes(data, name, overrides, files=SpecFiles(path), style=style)


def read_file(path: str | PathLike[str]) -> bytes:
    try:
        return read_limited(path)
    except OSError as error:
        message = f"cannot open {path}: {error.strerror}"
        raise UsageError(message, "give the path of a spec file") from None


def compile_bytes(
    data: bytes,
    shown_as: str,
    overrides: Mapping[str, Any] | None = None,
    *,
    files: SpecFiles | None = None,
    style: str | None = None,
    stored: bool = False,
    is_brief: bool = False,
) -> Compilation:
    """`files` gives what the spec includes.

    `stored` says that a model was trained with these overrides. Like the defaults, they
    then show which words and lengths the author meant to allow.

    `is_brief` is for an editor. It leaves the variants unchecked, and has one pass of a
    repeat stand for all the later ones that are like it.
    """
    findings, progress = Findings(), Progress()
    spec = read_spec(data, shown_as, findings, files)
    if spec is None:
        return Compilation(findings.in_order(), None, progress)
    spec.style = style or spec.style
    values = {name: _as_value(value) for name, value in (overrides or {}).items()}
    usable = settable(spec)
    if variant := spec.variants.get(values.get(VARIANT, "")):
        usable.append(VARIANT)
    unused = tuple(name for name in values if name not in usable)
    values = _values_of(variant) | values
    network = resolve(spec, findings, values, stored, progress, is_brief)
    run_lints(spec, network, findings)
    if not (is_brief or values or stored or findings.errors):
        for each in spec.variants.values():
            _check_variant(spec, each, findings)
    diagnostics = [_with_origin(each, spec) for each in findings.in_order()]
    if findings.errors:
        return Compilation(diagnostics, None, progress, unused)
    return Compilation(
        diagnostics, network, progress, unused, shown_as if spec.is_library else None
    )


def _values_of(variant: Variant | None) -> dict[str, Any]:
    return {k: given.value for k, given in variant.values.items()} if variant else {}


def _check_variant(spec: Spec, variant: Variant, findings: Findings) -> None:
    """Add what only the variant's values bring about."""
    params = spec.model.params
    if all(each.value == params[k].default.value for k, each in variant.values.items()):
        return  # It was checked with the defaults.
    own, (name, span) = Findings(), variant.name
    network = resolve(spec, own, _values_of(variant), False, Progress(), is_brief=True)
    run_lints(spec, network, own)
    for found in own.in_order():
        notes = [note for note in found.notes if note != FROM_SET]
        notes.append(f"in the variant {name}, on {spec.line(span)}")
        findings.add_lint(
            found.span, found.code, found.message, found.help, notes, found.severity
        )


def _with_origin(found: Diagnostic, spec: Spec) -> Diagnostic:
    """Where no use of a block led to an included file, say what did."""
    file = spec.files.get(found.path)
    if found.notes or not (file and file.included_at):
        return found
    return replace(found, notes=(f"included on {spec.line(file.included_at[0])}",))


def _as_value(value: Any) -> Any:
    return tuple(map(_as_value, value)) if isinstance(value, list | tuple) else value
