import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from fcgen.cli.failures import explain, show_diagnostics
from fcgen.cli.options import Paths
from fcgen.compiler.diagnostics import SpecError
from fcgen.errors import Refusal, UsageError
from fcgen.project.files import write_atomically
from fcgen.project.generated import current_code, difference, orphans, targets_of
from fcgen.project.settings import read_settings
from fcgen.project.specs import find_specs, origin_of
from fcgen.text import counted, printable


class Style(StrEnum):
    subclass = "subclass"
    sequential = "sequential"


def build(
    paths: Paths = None,
    out: Annotated[
        Path | None,
        typer.Option(
            "-o",
            "--out",
            metavar="DIR",
            help="The folder to write to. Default: the out setting.",
        ),
    ] = None,
    style: Annotated[
        Style | None, typer.Option("--style", help="Override each spec's style.")
    ] = None,
    stdout: Annotated[
        bool, typer.Option("--stdout", help="Print one spec's code; write nothing.")
    ] = False,
    check: Annotated[
        bool,
        typer.Option("--check", help="Write nothing; fail if the code is out of date."),
    ] = False,
) -> None:
    """Write each spec as a Python module."""
    if stdout:
        if check or out:
            raise UsageError(
                f"--stdout and {'--check' if check else '-o'} exclude each other"
            )
        _print_code(find_specs(paths), style)
        return
    if out and out.suffix == ".py" and not out.is_dir():
        raise UsageError(
            f"-o takes a folder, and {out} looks like a file",
            f"a module is named after its spec; to choose, use --stdout > {out}",
        )
    out = out or read_settings().out
    try:
        specs = find_specs(paths)
    except UsageError:
        if paths or not check or not any(orphans(out, [])):
            raise
        specs = []  # The last spec was deleted, and its code was not.
    targets = targets_of(specs, out)
    step = _check if check else _write
    statuses = []
    for spec, target in targets.items():
        try:
            code = _generate(spec, style)
            statuses.append(step(target, current_code(target, spec, code), code))
        except (SpecError, Refusal) as error:  # The other specs are still built.
            statuses.append(explain(error))
    for file, origin in () if paths else orphans(out, targets.values()):
        _say(f"{file} is orphaned: it came from {origin}. Delete it.")
        statuses.append(int(check))
    if not any(statuses):
        _say(f"{counted(len(targets), 'module')} up to date in {out}.")
    raise typer.Exit(max(statuses))


def _generate(spec: Path, style: Style | None) -> str:
    from fcgen.compiler.emit import render
    from fcgen.compiler.pipeline import compile_spec

    compilation = compile_spec(spec, style=style.value if style else None)
    network = compilation.require()
    show_diagnostics(compilation.diagnostics)
    return render(network, origin_of(spec))


def _print_code(specs: list[Path], style: Style | None) -> None:
    if len(specs) > 1:
        raise UsageError(
            f"--stdout prints one module, and there are {len(specs)} specs",
            f"name one of them, such as {specs[0]}",
        )
    print(_generate(specs[0], style), end="")


def _write(target: Path, current: str | None, code: str) -> int:
    if current != code:
        write_atomically(target, code)
        _say(f"Wrote {target}")
    return 0


def _check(target: Path, current: str | None, code: str) -> int:
    if current == code:
        return 0
    print("\n".join(map(printable, difference(target, current, code))), flush=True)
    _say(f"{target} is {'missing' if current is None else 'stale'}. Run fcgen build.")
    return 1


def _say(progress: str) -> None:
    print(printable(progress), file=sys.stderr)
