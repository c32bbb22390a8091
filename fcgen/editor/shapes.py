"""What each written layer resolved to, and the hint that says so."""

from collections.abc import Iterable, Iterator, Sequence

from fcgen.compiler.diagnostics import Span
from fcgen.compiler.resolve.network import Node, Result
from fcgen.editor.drafts import Draft
from fcgen.text import counted
from fcgen.views.notation import shape_text
from fcgen.views.summary.counts import Tally


def uses_by_span(draft: Draft, others: Iterable[Draft]) -> dict[Span, list[Node]]:
    """A layer has a node for each use of its block and each pass of its repeat.

    Where the file does not use a layer itself, a spec that includes it may.
    """
    uses: dict[Span, list[Node]] = {}
    for each in (draft, *others):
        if each.sees(draft.path):
            uses = _uses(each) | uses
    return uses


def _uses(draft: Draft) -> dict[Span, list[Node]]:
    uses: dict[Span, list[Node]] = {}

    def visit(node: Node, around: Span | None) -> None:
        if node.span != around:  # A pass, or a part of an mlp, is not written out.
            uses.setdefault(node.span, []).append(node)
        for child in node.children:
            visit(child, node.span)

    steps = draft.compilation.progress.steps
    for step in steps:
        if isinstance(step, Node):
            visit(step, None)
    for step in steps:
        if not isinstance(step, Node):
            uses.pop(step, None)
    return uses


def shapes_text(results: Iterable[Result]) -> str:
    return ", ".join(shape_text(each.type) for each in results)


def parameters_text(node: Node, tally: Tally) -> str:
    """Empty if it has none. A shared weight counts where it first appears."""
    counts = tally(node)
    if counts.has_custom:
        return f"{counts.parameters:,} + ? params"
    if counts.parameters:
        return counted(counts.parameters, "param")
    return "shared params" if any(entry.shares for entry in node.stored) else ""


def _label(uses: Sequence[Node], tally: Tally) -> str:
    def describe(node: Node) -> str:
        note = "skipped" if node.form == "skipped" else parameters_text(node, tally)
        return f"{shapes_text(node.outputs)} {note}".rstrip()

    first = describe(uses[0])
    is_alike = all(describe(node) == first for node in uses[1:])
    return first if is_alike else f"{first} (1st of {len(uses):,})"


def hints(draft: Draft, others: Iterable[Draft]) -> Iterator[tuple[int, str]]:
    """Each stands after its layer, or after the first line of a long one's kind."""
    uses, tally, source = uses_by_span(draft, others), Tally(), draft.source
    for word in draft.words():
        if word.layer and (nodes := uses.pop(word.span, None)):
            line_end = source.ends[word.span.line - 1]
            yield min(source.extent(word.layer)[1], line_end), _label(nodes, tally)
