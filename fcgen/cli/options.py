"""Arguments that several commands share."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from fcgen.compiler.diagnostics import Problem
from fcgen.errors import UsageError
from fcgen.text import suggest

Paths = Annotated[
    list[Path] | None,
    typer.Argument(
        metavar="PATH...",
        help="Specs, or folders of them. Default: the specs setting.",
        show_default=False,
    ),
]

Assignments = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="NAME=VALUE",
        help="Give a param or a free size a value. May be repeated.",
        show_default=False,
    ),
]

Variant = Annotated[
    str | None,
    typer.Option(
        "--variant", metavar="NAME", help="Start from the params of this variant."
    ),
]


def parse_overrides(
    assignments: list[str] | None, variant: str | None
) -> dict[str, Any]:
    from fcgen.compiler.pipeline import with_variant

    return with_variant(parse_assignments(assignments), variant)


def parse_assignments(assignments: list[str] | None) -> dict[str, Any]:
    """The values of `--set`, read as a spec would read them."""
    from fcgen.compiler.read.document import parse_value

    values: dict[str, Any] = {}
    for assignment in assignments or ():
        name, _, text = (part.strip() for part in assignment.partition("="))
        if not (name and text):
            raise UsageError(
                f"--set takes NAME=VALUE, got {assignment!r}",
                "for example: --set width=64 --set 'hidden=[32, 16]'",
            )
        if name in values:
            raise UsageError(f"--set gives {name} twice", "keep one of them")
        try:
            values[name] = parse_value(text)
        except Problem as problem:
            raise UsageError(f"--set {name}: {problem.message}", problem.help) from None
    return values


def format_option(formats: Sequence[str]) -> Any:
    def check(format: str) -> str:
        if format not in formats:
            help = suggest(format, formats, "formats")
            raise UsageError(f"there is no format {format}", help)
        return format

    return typer.Option(
        "--format",
        metavar="|".join(formats),
        help="How to print it.",
        callback=check,
        autocompletion=lambda: list(formats),
    )
