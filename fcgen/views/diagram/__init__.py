"""`fcgen diagram`: the network as a graph, for Mermaid or Graphviz to draw."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from fcgen.errors import UsageError
from fcgen.project.files import write_atomically
from fcgen.views.diagram.graph import Diagram, diagram_of
from fcgen.views.diagram.graphviz import as_dot, as_picture
from fcgen.views.diagram.mermaid import as_mermaid

__all__ = ["Diagram", "as_dot", "as_mermaid", "as_picture", "diagram_of", "save"]

_BY_SUFFIX: dict[str, Callable[[Diagram], str | bytes]] = {
    ".svg": partial(as_picture, format="svg"),
    ".png": partial(as_picture, format="png"),
    ".mmd": as_mermaid,
    ".dot": as_dot,
}


def save(graph: Diagram, out: Path) -> None:
    draw = _BY_SUFFIX.get(out.suffix.lower())
    if draw is None:
        raise UsageError(
            f"cannot tell what to write to {out}",
            f"end its name in one of {', '.join(_BY_SUFFIX)}",
        )
    write_atomically(out, draw(graph))
