from pathlib import Path
from typing import Annotated

import typer

from fcgen.cli import data_options as table
from fcgen.cli.messages import say, say_next
from fcgen.cli.options import argument, choice, option
from fcgen.errors import UsageError
from fcgen.project.starters import new_spec_path, start_spec, starter_names, write_spec


def init(
    context: typer.Context,
    name: Annotated[
        str | None,
        argument(
            "NAME",
            "The network's name, or a .yaml path. Default: the name of the data, "
            "or of the template.",
        ),
    ] = None,
    template: Annotated[
        str | None,
        choice(
            "-t --template",
            starter_names(),
            "The kind of network. Default: as the data suggests, or classifier.",
        ),
    ] = None,
    data: Annotated[
        Path | None,
        option("--data FILE", "A table, or an NPZ file, to make the spec for."),
    ] = None,
    target: table.Target = None,
    drop: table.Drop = None,
    keep: table.Keep = None,
    category: table.Category = None,
    number: table.Number = None,
    group: table.Group = None,
    time: table.Time = None,
    missing: table.Missing = None,
    dates: table.Dates = None,
    skewed: table.Skewed = None,
    encoding: table.Encoding = None,
    sheet: table.Sheet = None,
) -> None:
    """Write a starter spec, for a kind of network or for your data."""
    options = table.given(context)
    if name is None and data:
        name = data.name.partition(".")[0]
    if data and data.suffix.lower() != ".npz":
        written = _start_from_table(new_spec_path(name or ""), template, data, options)
    elif options:
        help = (
            "an NPZ file has x and y in place of columns" if data else "add --data FILE"
        )
        raise UsageError(f"--{next(iter(options))} is about a table", help)
    else:
        written = start_spec(name, template or _template_for(data))
    for path in written:
        say(f"Wrote {path}")
    if data:
        say_next("train", written[0], "--data", data)
    else:
        say_next("build", written[0])


def _start_from_table(
    spec: Path, template: str | None, data: Path, options: dict[str, object]
) -> list[Path]:
    from fcgen.data.request import DataRequest, Settings
    from fcgen.data.starter import starter_for

    starter = starter_for(DataRequest(data, None, Settings.of(options)), template)
    for line in (*starter.notes, *(f"warning: {each}" for each in starter.warnings)):
        say(line)
    return write_spec(spec, starter.text, rename=True)


def _template_for(arrays: Path | None) -> str:
    if arrays is None:
        return "classifier"
    from fcgen.data.starter import template_for_arrays

    return template_for_arrays(arrays)
