"""Comparing each pair of versions, where both exist, are valid and differ."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from fcgen.compiler.diagnostics import Diagnostic, SpecError
from fcgen.compiler.symbolic import Value
from fcgen.errors import UsageError
from fcgen.evolve.compare import compare
from fcgen.evolve.compare.verdict import Verdict
from fcgen.evolve.diff.report import Report, compared, uncompared
from fcgen.evolve.versions import Source, Versions, read_source, versions_against
from fcgen.project.checking import refuse_unknown


def diff_specs(
    paths: Sequence[Path],
    against: str | None,
    overrides: Mapping[str, Value],
    vary: bool,
    show_errors: Callable[[Sequence[Diagnostic]], None],
) -> list[Report]:
    """A report for two files, or for each spec under the paths against a git ref."""
    reports, unused = [], set(overrides)
    for old, new in _versions(paths, against):
        try:
            for source in _to_validate(old, new):
                compilation = source.compile(overrides)
                compilation.require()
                unused.intersection_update(compilation.unused_overrides)
        except SpecError as error:
            show_errors(error.diagnostics)
            reports.append(_invalid(old, new, error))
            unused.clear()  # A broken spec may not get as far as its params.
        else:
            reports.append(_report(old, new, overrides, vary))
    refuse_unknown(unused)
    return reports


def _versions(paths: Sequence[Path], against: str | None) -> list[Versions]:
    if against is not None:
        return versions_against(against, paths)
    if len(paths) != 2:
        raise UsageError(
            "diff takes two specs, or --against",
            "fcgen diff old.yaml new.yaml, or fcgen diff --against main",
        )
    return [(read_source(paths[0]), read_source(paths[1]))]


def _to_validate(old: Source | None, new: Source | None) -> list[Source]:
    if new is None:
        return []
    return [new] if old is None or old.is_copy_of(new) else [new, old]


def _names(old: Source | None, new: Source | None) -> tuple[str | None, str | None]:
    return (old.name if old else None), (new.name if new else None)


def _invalid(old: Source | None, new: Source | None, error: SpecError) -> Report:
    first = next(each for each in error.diagnostics if each.severity == "error")
    return uncompared("invalid", *_names(old, new)) | {"reasons": [str(first)]}


def _report(
    old: Source | None, new: Source | None, overrides: Mapping[str, Value], vary: bool
) -> Report:
    if new is None:
        return uncompared("removed", *_names(old, new))
    if old is None:
        return uncompared("added", *_names(old, new))
    if old.is_copy_of(new):
        return uncompared(Verdict.COMPATIBLE, old.name, new.name) | {"changed": False}
    comparison = compare(old.network, new.network, overrides, vary)
    return compared(comparison, old.name, new.name)
