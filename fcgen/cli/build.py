from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from fcgen.cli.messages import explain, say, show_diagnostics
from fcgen.cli.options import Paths
from fcgen.compiler.diagnostics import SpecError
from fcgen.errors import Refusal, UsageError
from fcgen.project.files import write_atomically
from fcgen.project.generated import current_code, difference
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
    from fcgen.project.building import find_build, generate, only_spec

    style_name = style.value if style else None
    if stdout:
        if check or out:
            other = "--check" if check else "-o"
            raise UsageError(f"--stdout and {other} exclude each other")
        spec = only_spec(paths)
        code, warnings = generate(spec, style_name)
        if code is None:
            help = "name a spec that includes it"
            raise UsageError(f"{spec} is a library, and has no module", help)
        show_diagnostics(warnings)
        print(code, end="")
        return
    found = find_build(paths, out, check)
    step = _check if check else _write
    statuses, modules = [], dict(found.targets)
    for spec, target in found.targets.items():
        try:
            code, warnings = generate(spec, style_name, found.out)
            show_diagnostics(warnings)
            if code is None:
                del modules[spec]
                continue
            statuses.append(step(target, current_code(target, spec, code), code))
        except (SpecError, Refusal) as error:  # The other specs are still built.
            statuses.append(explain(error))
    for file, origin in found.orphans(modules.values()):
        say(f"{file} is orphaned: it came from {origin}. Delete it.")
        statuses.append(int(check))
    if not any(statuses):
        say(f"{counted(len(modules), 'module')} up to date in {found.out}.")
    raise typer.Exit(max(statuses, default=0))


def _write(target: Path, current: str | None, code: str) -> int:
    if current != code:
        write_atomically(target, code)
        say(f"Wrote {target}")
    return 0


def _check(target: Path, current: str | None, code: str) -> int:
    if current == code:
        return 0
    print("\n".join(map(printable, difference(target, current, code))), flush=True)
    say(f"{target} is {'missing' if current is None else 'stale'}. Run fcgen build.")
    return 1
