"""`validate --fix`: applying the cures that diagnostics carry."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from fcgen.compiler import limits
from fcgen.compiler.cures import edits_for
from fcgen.compiler.diagnostics import Diagnostic
from fcgen.compiler.drafts import looks_like_spec
from fcgen.compiler.pipeline import compile_bytes, read_file
from fcgen.compiler.read.files import SpecFiles
from fcgen.compiler.read.lines import Source
from fcgen.errors import UsageError
from fcgen.project.files import write_atomically
from fcgen.project.specs import find_specs


def fix_specs(paths: Sequence[Path] | None) -> Iterator[str]:
    """Each change in words, once it is written."""
    specs = [spec for spec in find_specs(paths) if spec.is_file()]
    # A cure in a library may bring to light the next one in a spec that includes it.
    for _ in range(limits.INCLUDE_DEPTH):
        is_settled = True
        for spec in specs:
            for change in _fix(spec):
                is_settled = False
                yield change
        if is_settled:
            return


def _fix(spec: Path) -> list[str]:
    try:
        source = Source(read_file(spec))
    except UsageError:  # Validating reports it.
        return []
    if source.edited([]) != source.data:  # It is not text, and could not be kept.
        return []
    files, changes = SpecFiles(spec), list[str]()

    def check(data: bytes) -> list[Diagnostic]:
        return compile_bytes(data, str(spec), files=files).diagnostics

    while len(changes) < limits.MISTAKES:
        before = check(source.data)
        for found in before:
            is_here = found.path == str(spec)
            if is_here and (edits := edits_for(found, before, source, check)):
                break
        else:
            break
        start, end, new = edits[0]
        changes.append(f"Fixed {spec}:{found.line}: {source.text[start:end]} -> {new}")
        source = Source(source.edited(edits))
    # A folder may hold other YAML and JSON, whose `description` is no mistake.
    if not (changes and looks_like_spec(source.data)):
        return []
    write_atomically(spec, source.data)
    return changes
