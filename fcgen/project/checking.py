"""Validating specs for a command, whose `--set` must not go unused."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from fcgen.compiler.diagnostics import Diagnostic
from fcgen.compiler.pipeline import VARIANT, Compilation, compile_spec
from fcgen.compiler.symbolic import Value
from fcgen.errors import UsageError
from fcgen.project.specs import check_exists, find_specs
from fcgen.text import suggest


class Checked(NamedTuple):
    specs: int
    diagnostics: list[Diagnostic]
    unreadable: list[UsageError]


def check_spec(spec: Path, overrides: Mapping[str, Value]) -> Compilation:
    check_exists(spec)
    compilation = compile_spec(spec, overrides)
    if compilation.network and VARIANT in compilation.unused_overrides:
        name, known = str(overrides[VARIANT]), compilation.network.definition.variants
        raise UsageError(
            f"{spec} has no variant {name}", suggest(name, known, "variants")
        )
    if compilation.is_valid:  # A broken spec may not get as far as its params.
        refuse_unknown(compilation.unused_overrides)
    return compilation


def check_specs(
    paths: Sequence[Path] | None, overrides: Mapping[str, Value]
) -> Checked:
    """Each override must have a use in at least one of the specs."""
    count, unreadable = 0, []
    # By their text, as every spec that includes a library reports its mistakes.
    diagnostics: dict[str, Diagnostic] = {}
    unused = set(overrides)
    for spec in find_specs(paths):
        try:
            compilation = compile_spec(spec, overrides)
        except UsageError as error:  # One unreadable file does not hide the others.
            unreadable.append(error)
            continue
        count += 1
        for found in compilation.diagnostics:
            diagnostics.setdefault(str(found), found)
        unused &= set(compilation.unused_overrides if compilation.is_valid else ())
    if not unreadable:
        refuse_unknown(unused)
    return Checked(count, list(diagnostics.values()), unreadable)


def refuse_unknown(overrides: Collection[str]) -> None:
    """Fail on overrides that no spec had a use for, lest a typo go unnoticed."""
    if VARIANT in overrides:
        raise UsageError(
            "there is no such variant", "use a name under the spec's variants"
        )
    if overrides:
        raise UsageError(
            f"cannot set {', '.join(sorted(overrides))}: no such param or free size",
            "use a name from the spec's params, or from its input's shape",
        )
