"""Arguments that several commands share."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from fcgen.compiler.diagnostics import Problem
from fcgen.errors import UsageError
from fcgen.text import check_known

LARGEST_SEED = 2**32 - 1


def argument(name: str, help: str) -> Any:
    return typer.Argument(metavar=name, help=help)


def option(usage: str, help: str, **settings: Any) -> Any:
    """`usage` gives the flags and then the value's name, if any: `-o --out FILE`."""
    flags = usage.split()
    value = None if flags[-1].startswith("-") else flags.pop()
    return typer.Option(*flags, metavar=value, help=help, **settings)


def choice(flags: str, words: Sequence[str], help: str) -> Any:
    def check(word: str | None) -> str | None:
        if word is not None:
            check_known(word, words, flags.rpartition("--")[2])
        return word

    usage = f"{flags} {'|'.join(words)}"
    return option(usage, help, callback=check, autocompletion=lambda: list(words))


def format_option(formats: Sequence[str]) -> Any:
    return choice("--format", formats, "How to print it.")


Paths = Annotated[
    list[Path] | None,
    argument("PATH...", "Specs, or folders of them. Default: the specs setting."),
]
Assignments = Annotated[
    list[str] | None,
    option("--set NAME=VALUE", "Give a param or a free size a value. May be repeated."),
]
Variant = Annotated[
    str | None, option("--variant NAME", "Start from the params of this variant.")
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
