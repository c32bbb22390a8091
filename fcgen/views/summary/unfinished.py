"""The summary's table for a spec with a mistake: the layers that come before it."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from shutil import get_terminal_size

from fcgen.compiler.drafts import mend, progress_of
from fcgen.compiler.pipeline import read_file
from fcgen.compiler.read.files import SpecFiles
from fcgen.compiler.resolve.network import Network, Node, Result
from fcgen.compiler.symbolic import Value
from fcgen.views.summary.formats.text import table_lines
from fcgen.views.summary.table import Table


class _Unfinished(Network):
    """It has no classes, which would tell the inputs that are optional."""

    @property
    def optional_inputs(self) -> list[Result]:
        return []


def table_before_mistake(
    spec: Path, overrides: Mapping[str, Value], depth: int | None
) -> str:
    """Empty if no layer resolved."""
    progress = progress_of(mend(read_file(spec), str(spec)), SpecFiles(spec), overrides)
    # The block or repeat with the mistake has no row, so those inside go by their paths.
    nodes = tuple(replace(node, name=node.path) for node in progress.before_mistake())
    if not (nodes and progress.model):
        return ""
    name, span = progress.model.source.name
    inputs = tuple(progress.inputs)
    root = Node(
        form="block",
        name=name,
        path="",
        title=name,
        span=span,
        inputs=inputs,
        outputs=(),
        children=nodes,
    )
    network = _Unfinished(
        root=root,
        definitions=(),
        style="subclass",
        container=None,
        requirements=(),
        data=None,
        train=None,
    )
    lines = table_lines(Table(network, depth), get_terminal_size().columns)
    if len(nodes) < len(progress.steps):
        lines.append("The table stops at a mistake.")
    return "\n".join(lines) + "\n\n"
