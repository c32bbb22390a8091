from shlex import quote
from typing import Annotated

import typer

from fcgen.cli.messages import say
from fcgen.project.starters import start_spec, starter_names


def init(
    name: Annotated[
        str | None,
        typer.Argument(
            metavar="NAME",
            help="The network's name, or a .yaml path. Default: the template's name.",
        ),
    ] = None,
    template: Annotated[
        str,
        typer.Option(
            "--template",
            "-t",
            metavar="|".join(starter_names()),
            help="The kind of network to start from.",
            autocompletion=starter_names,
        ),
    ] = "classifier",
) -> None:
    """Write a commented starter spec, wired to the schema for editors."""
    written = start_spec(name, template)
    for path in written:
        say(f"Wrote {path}")
    say(f"Next: fcgen build {quote(str(written[0]))}")
