import os
from pathlib import Path
from typing import Annotated

import typer

from fcgen.cli.messages import explain, network_of, say, show_diagnostics
from fcgen.cli.options import Paths, choice, option
from fcgen.compiler.diagnostics import SpecError
from fcgen.errors import Refusal, UsageError
from fcgen.project.files import write_atomically
from fcgen.project.generated import current_code, difference, orphans
from fcgen.project.settings import STYLES
from fcgen.text import counted, printable


def build(
    paths: Paths = None,
    out: Annotated[
        Path | None,
        option("-o --out DIR", "The folder to write to. Default: the out setting."),
    ] = None,
    style: Annotated[
        str | None, choice("--style", STYLES, "Override each spec's style.")
    ] = None,
    stdout: Annotated[
        bool, option("--stdout", "Print one spec's code; write nothing.")
    ] = False,
    check: Annotated[
        bool, option("--check", "Write nothing; fail if the code is out of date.")
    ] = False,
) -> None:
    """Write each spec as a Python module."""
    from fcgen.compiler.pipeline import compile_spec
    from fcgen.project.building import module_code, only_spec, plan_build

    if stdout:
        if check or out:
            other = "--check" if check else "-o"
            raise UsageError(f"--stdout and {other} exclude each other")
        compilation = compile_spec(spec := only_spec(paths), style=style)
        print(module_code(network_of(compilation), spec), end="")
        return
    out, targets = plan_build(paths, out, check)
    statuses, modules, written = [], dict(targets), []
    for spec, target in targets.items():
        try:
            compilation = compile_spec(spec, style=style)
            if compilation.library:
                show_diagnostics(compilation.diagnostics)
                del modules[spec]
                continue
            network = network_of(compilation)
            code = module_code(network, spec, out)
            current = current_code(target, spec, code)
            if current != code and check:
                _show_difference(target, current, code)
                statuses.append(1)
            elif current != code:
                write_atomically(target, code)
                say(f"Wrote {target}")
                written.append((target, network.name))
        except (SpecError, Refusal) as error:  # The other specs are still built.
            statuses.append(explain(error))
    if not paths:  # Only a build of the whole project knows every module.
        for file, origin in orphans(out, modules.values()):
            say(f"{file} is orphaned: it came from {origin}. Delete it.")
            statuses.append(int(check))
    if any(statuses):
        raise typer.Exit(max(statuses))
    say(f"{counted(len(modules), 'module')} up to date in {out}.")
    if written:
        _say_import(*written[0])


def _show_difference(target: Path, current: str | None, code: str) -> None:
    print("\n".join(map(printable, difference(target, current, code))), flush=True)
    say(f"{target} is {'missing' if current is None else 'stale'}. Run fcgen build.")


def _say_import(module: Path, name: str) -> None:
    """Only where the working directory can import it."""
    path = Path(os.path.abspath(module.with_suffix("")))
    parts = (
        path.relative_to(Path.cwd()).parts if path.is_relative_to(Path.cwd()) else ()
    )
    if parts and all(part.isidentifier() for part in parts):
        say(
            f"Next, in Python: from {'.'.join(parts).removeprefix('src.')} import {name}"
        )
