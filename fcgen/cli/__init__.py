"""The `fcgen` command. It only parses arguments and prints."""

import io
import os
import sys
from collections.abc import Collection, Sequence
from importlib import import_module
from typing import Annotated

import typer

from fcgen import __version__
from fcgen.cli.messages import explain
from fcgen.compiler.diagnostics import SpecError
from fcgen.errors import Refusal

# Each command is a Typer function, given as "module:function" in this package. Only
# the command that is called is imported.
COMMANDS = {
    "init": "init:init",
    "validate": "validate:validate",
    "build": "build:build",
    "summary": "viewing:summary",
    "diagram": "viewing:diagram",
    "inspect": "viewing:inspect",
    "train": "train:train",
    "evaluate": "train:evaluate",
    "predict": "train:predict",
    "export": "export:export",
    "diff": "evolving:diff",
    "migrate": "evolving:migrate",
    "import": "importing:import_",
    "schema": "schema:schema",
    "lsp": "lsp:lsp",
}


def main(args: Sequence[str] | None = None) -> int:
    """Run a command line, by default the process's own, and return its exit status."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        status = _run(args)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return 130
    except (SpecError, Refusal, ModuleNotFoundError, OSError) as error:
        if isinstance(error, OSError):
            _flush_or_discard()
        return explain(error)
    return status


def _run(args: Sequence[str] | None) -> int:
    first = (sys.argv[1:] if args is None else args)[:1]
    app = _application([name for name in first if name in COMMANDS] or COMMANDS)
    try:
        typer.main.get_command(app).main(args, prog_name="fcgen")
    except SystemExit as stop:
        if not isinstance(stop.code, int):
            raise
        return stop.code
    return 0


def _application(names: Collection[str]) -> typer.Typer:
    app = typer.Typer(
        add_completion=len(names) > 1,  # Its options come in place of a command.
        no_args_is_help=True,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_root)
    for name in names:
        module, function = COMMANDS[name].split(":")
        app.command(name)(getattr(import_module(f"{__name__}.{module}"), function))
    return app


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"fcgen {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_show_version, is_eager=True, help="Show the version."
        ),
    ] = False,
) -> None:
    """Turn a short YAML spec into PyTorch source, with every shape checked.

    To begin, run `fcgen init NAME`; for a table, `fcgen init --data FILE --target COLUMN`.
    """


def _flush_or_discard() -> None:
    """Keep Python from complaining at exit about output that has nowhere to go."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
