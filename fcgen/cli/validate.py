import sys
from typing import Annotated

import typer

from fcgen.cli.failures import explain
from fcgen.cli.options import Assignments, Paths, format_option, parse_assignments
from fcgen.compiler.diagnostics import Diagnostic
from fcgen.errors import UsageError
from fcgen.project.specs import find_specs
from fcgen.text import counted
from fcgen.views import formats


def validate(
    paths: Paths = None,
    format: Annotated[str, format_option(formats.names())] = "text",
    strict: Annotated[
        bool, typer.Option("--strict", help="Fail on warnings too.")
    ] = False,
    assignments: Assignments = None,
) -> None:
    """Check specs, every shape included, and write nothing."""
    from fcgen.api import refuse_unknown
    from fcgen.compiler.pipeline import compile_spec

    overrides = parse_assignments(assignments)
    unused = set(overrides)
    found: list[Diagnostic] = []
    checked = status = 0
    for spec in find_specs(paths):
        try:
            compilation = compile_spec(spec, overrides=overrides)
        except UsageError as error:  # One unreadable file does not hide the others.
            status = explain(error)
            continue
        checked += 1
        found += compilation.diagnostics
        unused.intersection_update(compilation.unused_overrides)

    errors = sum(diagnostic.severity == "error" for diagnostic in found)
    if not errors and not status:  # A broken spec may not get as far as its params.
        refuse_unknown(unused)
    formats.writer(format)(found, sys.stdout)
    sys.stdout.flush()
    counts = {"error": errors, "warning": len(found) - errors}
    outcome = ", ".join(counted(n, noun) for noun, n in counts.items() if n)
    if checked:
        print(
            f"Checked {counted(checked, 'spec')}: {outcome or 'no problems'}.",
            file=sys.stderr,
        )
    raise typer.Exit(status or int(bool(found if strict else errors)))
