from collections.abc import Mapping
from pathlib import Path
from shlex import quote
from typing import Annotated

import typer

from fcgen.cli.data_options import (
    Category,
    Dates,
    Drop,
    Encoding,
    Group,
    Keep,
    Missing,
    Number,
    Sheet,
    Target,
    Time,
)
from fcgen.cli.messages import say
from fcgen.errors import UsageError
from fcgen.project.starters import new_spec_path, start_spec, starter_names, write_spec


def init(
    name: Annotated[
        str | None,
        typer.Argument(
            metavar="NAME",
            help="The network's name, or a .yaml path. Default: the name of the data, "
            "or of the template.",
        ),
    ] = None,
    template: Annotated[
        str | None,
        typer.Option(
            "--template",
            "-t",
            metavar="|".join(starter_names()),
            help="The kind of network. Default: as the data suggests, or classifier.",
            autocompletion=starter_names,
        ),
    ] = None,
    data: Annotated[
        Path | None,
        typer.Option("--data", metavar="FILE", help="A table to make the spec for."),
    ] = None,
    target: Target = None,
    drop: Drop = None,
    keep: Keep = None,
    category: Category = None,
    number: Number = None,
    group: Group = None,
    time: Time = None,
    missing: Missing = None,
    dates: Dates = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
) -> None:
    """Write a commented starter spec, wired to the schema for editors."""
    options = {
        "target": target,
        "drop": drop,
        "keep": keep,
        "category": category,
        "number": number,
        "group": group,
        "time": time,
        "missing": missing,
        "dates": dates,
        "encoding": encoding,
        "sheet": sheet,
    }
    given = {key: value for key, value in options.items() if value}
    if data is not None:
        written = _start_from_table(name, template, data, given)
        command = f"train {quote(str(written[0]))} --data {quote(str(data))}"
    elif given:
        raise UsageError(f"--{next(iter(given))} is about a table", "add --data FILE")
    else:
        written = start_spec(name, template or "classifier")
        command = f"build {quote(str(written[0]))}"
    for path in written:
        say(f"Wrote {path}")
    say(f"Next: fcgen {command}")


def _start_from_table(
    name: str | None, template: str | None, data: Path, options: Mapping[str, object]
) -> list[Path]:
    from fcgen.data.request import DataRequest, Settings
    from fcgen.data.starter import starter_for

    spec = new_spec_path(data.name.partition(".")[0] if name is None else name)
    starter = starter_for(DataRequest(data, None, Settings.of(options)), template)
    for line in (*starter.notes, *(f"warning: {each}" for each in starter.warnings)):
        say(line)
    return write_spec(spec, starter.text, rename=True)
