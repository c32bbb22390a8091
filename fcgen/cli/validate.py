import sys
from typing import Annotated

import typer

from fcgen.cli.messages import explain, say
from fcgen.cli.options import (
    Assignments,
    Paths,
    Variant,
    format_option,
    parse_overrides,
)
from fcgen.text import counted
from fcgen.views.diagnostics import FORMATS


def validate(
    paths: Paths = None,
    format: Annotated[str, format_option(FORMATS.names)] = "text",
    strict: Annotated[
        bool, typer.Option("--strict", help="Fail on warnings too.")
    ] = False,
    fix: Annotated[
        bool,
        typer.Option(
            "--fix", help="First correct each error that has one certain cure."
        ),
    ] = False,
    assignments: Assignments = None,
    variant: Variant = None,
) -> None:
    """Check specs, every shape included. Only --fix writes anything."""
    from fcgen.project.checking import check_specs

    overrides = parse_overrides(assignments, variant)
    if fix:
        from fcgen.project.fixing import fix_specs

        for change in fix_specs(paths):
            say(change)
    checked = check_specs(paths, overrides)
    status = max(map(explain, checked.unreadable), default=0)
    found = checked.diagnostics
    FORMATS.writer(format)(found, sys.stdout)
    sys.stdout.flush()
    errors = sum(diagnostic.severity == "error" for diagnostic in found)
    counts = {"error": errors, "warning": len(found) - errors}
    outcome = ", ".join(counted(n, noun) for noun, n in counts.items() if n)
    if checked.specs:
        say(f"Checked {counted(checked.specs, 'spec')}: {outcome or 'no problems'}.")
    raise typer.Exit(status or int(bool(found if strict else errors)))
