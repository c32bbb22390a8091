import sys
from typing import Annotated

import typer

from fcgen.cli.messages import explain, say, say_next
from fcgen.cli.options import (
    Assignments,
    Paths,
    Variant,
    format_option,
    option,
    parse_overrides,
)
from fcgen.text import counted
from fcgen.views.diagnostics import FORMATS


def validate(
    paths: Paths = None,
    format: Annotated[str, format_option(FORMATS.names)] = "text",
    strict: Annotated[bool, option("--strict", "Fail on warnings too.")] = False,
    fix: Annotated[
        bool, option("--fix", "First correct each error that has one certain cure.")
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
    if status or errors or (strict and found):
        raise typer.Exit(status or 1)
    if format == "text" and not (strict or overrides):
        say_next("build", *paths or ())
