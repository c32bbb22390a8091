"""The graph in the DOT language, and as a picture that Graphviz draws."""

import subprocess
from collections.abc import Iterator
from html import escape

from fcgen.errors import Refusal, UsageError
from fcgen.text import printable
from fcgen.views.diagram.graph import Box, Cluster, Diagram
from fcgen.views.diagram.labels import COLOURS, INK, Look

# The time that layout takes grows faster than the graph, most of all with long skips.
_MOST_ARROWS, _MOST_SECONDS = 2_000, 60
_SMALLER = "use a smaller --depth, or write a .dot file and lay it out yourself"
_FONT = 'fontname="Helvetica,Arial,sans-serif"'
_FAINT = "#59636e"
_PURPLE = COLOURS["block"][1]
_FRAME = (
    'labeljust=l, fontsize=11, margin=18, style="rounded,filled", '
    f'fillcolor="{_PURPLE}14", color="{_PURPLE}40", fontcolor="{_PURPLE}"'
)
_SHAPES: dict[Look, str] = {
    "block": ', style="filled", penwidth=1.6',
    "junction": ", shape=point, width=0.1, height=0.1",
}


def _text(text: str) -> str:
    # Graphviz reads \N and \G even in HTML-like labels; and a lone ] breaks old ones.
    return escape(printable(text)).replace("\\", "\\\\").replace("]", "&#93;")


def _label(heading: str, *details: str, align: str = "center") -> str:
    cells = [f"<b>{_text(heading)}</b>"]
    cells += [f'<font point-size="10">{_text(line)}</font>' for line in details]
    rows = "".join(f'<tr><td align="{align}">{cell}</td></tr>' for cell in cells)
    return f'<<table border="0" cellspacing="0" cellpadding="1">{rows}</table>>'


def _statements(contents: list[Box | Cluster], indent: str) -> Iterator[str]:
    for each in contents:
        if isinstance(each, Cluster):
            label = _label(*each.heading, align="left")
            yield f"{indent}subgraph cluster_{each.id} {{"
            yield f"{indent}  graph [label={label}, {_FRAME}]"
            yield from _statements(each.contents, indent + "  ")
            yield f"{indent}}}"
        else:
            fill, border = COLOURS[each.look]
            label = _label(*each.lines) if each.lines else '""'
            yield (
                f'{indent}{each.id} [label={label}, fillcolor="{fill}", '
                f'color="{border}"{_SHAPES.get(each.look, "")}]'
            )


def as_dot(graph: Diagram) -> str:
    lines = [
        "digraph network {",
        f"  graph [label={_label(graph.name, *graph.caption, ' ')}, labelloc=t]",
        f'  graph [{_FONT}, fontsize=16, fontcolor="{INK}", ranksep=0.2, pad=0.2]',
        f'  node [{_FONT}, fontsize=12, fontcolor="{INK}", shape=box]',
        '  node [style="rounded,filled", width=1.5, height=0.3, margin="0.12,0.03"]',
        f'  edge [{_FONT}, fontsize=10, fontcolor="{_FAINT}", color="{_FAINT}"]',
        "  edge [arrowsize=0.7]",
        *_statements(graph.contents, "  "),
        *(
            f"  {a.source} -> {a.target} [label=<&nbsp; {_text(a.shape)} &nbsp;>]"
            for a in graph.arrows
        ),
        "}",
    ]
    return "\n".join(lines) + "\n"


def as_picture(graph: Diagram, format: str) -> bytes:
    """`format` is svg or png."""
    if len(graph.arrows) > _MOST_ARROWS:
        raise Refusal(
            f"the picture would have {len(graph.arrows):,} arrows, "
            f"and the limit is {_MOST_ARROWS:,}",
            _SMALLER,
        )
    command = ["dot", f"-T{format}"]
    if format == "png":
        command.append("-Gdpi=144")
    try:
        done = subprocess.run(
            command,
            input=as_dot(graph).encode(),
            capture_output=True,
            check=False,
            timeout=_MOST_SECONDS,
        )
    except FileNotFoundError:
        raise UsageError(
            f"a .{format} picture needs Graphviz, and its dot command is not on PATH",
            "install it (apt install graphviz, brew install graphviz), "
            "or leave out -o to get Mermaid text",
        ) from None
    except subprocess.TimeoutExpired:
        message = f"Graphviz found no layout in {_MOST_SECONDS} seconds"
        raise Refusal(message, _SMALLER) from None
    if done.returncode:
        reason = done.stderr.decode(errors="replace").strip()[:400]
        raise Refusal(
            f"Graphviz failed: {reason or f'exit status {done.returncode}'}",
            "try a smaller --depth, or leave out -o to get Mermaid text",
        )
    return done.stdout
