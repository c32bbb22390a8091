"""The graph as a Mermaid flowchart."""

import json
import re
from collections.abc import Iterator

from fcgen.errors import Refusal
from fcgen.views.diagram.graph import Box, Cluster, Diagram
from fcgen.views.diagram.labels import COLOURS, INK, Look

# Mermaid's defaults, which a diagram cannot raise.
_MOST_EDGES, _MOST_CHARACTERS = 500, 50_000

_BRACKETS: dict[Look, tuple[str, str]] = {
    "port": ("([", "])"),
    "block": ("[[", "]]"),
    "merge": ("{{", "}}"),
    "junction": ("((", "))"),
}
# Even in quotes, a label is read as HTML and Markdown, and scanned for `direction TB`.
_SIGNS = re.compile(
    r"[^\w ,.:()\[\]=+/×…⌈⌉⌊⌋-]|:(?! )"
    r"|(?<![^\W_])_|_(?![^\W_])"
    r"|^[-+=]|^\d(?=\d*[.)](?: |$))|(?<=\])[(:]|(?<=www)\.|(?<=direction) ",
    re.IGNORECASE,
)


def _label(*lines: str) -> str:
    escaped = (_SIGNS.sub(lambda sign: f"#{ord(sign[0])};", line) for line in lines)
    return f'"{"<br/>".join(escaped) or " "}"'


def _statements(contents: list[Box | Cluster], indent: str) -> Iterator[str]:
    for each in contents:
        if isinstance(each, Cluster):
            # Titles are centred, under the arrow that enters; a count goes first.
            *name, title = each.heading
            heading = f"{title} ({name[0]})" if name else title
            yield f"{indent}subgraph {each.id}[{_label(heading)}]"
            yield from _statements(each.contents, indent + "  ")
            yield f"{indent}end"
            yield f"{indent}class {each.id} cluster"
        else:
            left, right = _BRACKETS.get(each.look, ("(", ")"))
            yield f"{indent}{each.id}{left}{_label(*each.lines)}{right}:::{each.look}_"


def as_mermaid(graph: Diagram) -> str:
    boxes = list(_statements(graph.contents, "  "))
    used = {line.rpartition(":::")[2] for line in boxes}
    lines = [
        "---",
        f"title: {json.dumps(graph.name, ensure_ascii=False)}",
        "config: {flowchart: {padding: 8, wrappingWidth: 360}}",
        "---",
        "flowchart TD",
        *boxes,
        *(f"  {a.source} -->|{_label(a.shape)}| {a.target}" for a in graph.arrows),
        *(
            f"  classDef {look}_ fill:{fill},stroke:{border},color:{INK}"
            for look, (fill, border) in COLOURS.items()
            if f"{look}_" in used
        ),
    ]
    if any(isinstance(each, Cluster) for each in graph.contents):
        lines.append(f"  classDef cluster fill:none,stroke:{COLOURS['block'][1]}")
    text = "\n".join(lines) + "\n"
    if len(graph.arrows) > _MOST_EDGES or len(text) > _MOST_CHARACTERS:
        raise Refusal(
            f"the diagram has {len(graph.arrows):,} arrows and {len(text):,} characters; "
            f"Mermaid draws at most {_MOST_EDGES} and {_MOST_CHARACTERS:,}",
            "use a smaller --depth, or draw it with Graphviz: -o network.svg",
        )
    return text
