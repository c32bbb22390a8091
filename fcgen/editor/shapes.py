"""What each written layer resolved to, and the hint that says so."""

from collections.abc import Iterable, Iterator, Sequence

from fcgen.compiler.diagnostics import Span
from fcgen.compiler.resolve.network import Node, Progress, Result
from fcgen.editor.drafts import Draft
from fcgen.text import counted
from fcgen.views.notation import shape_text


def uses_by_span(draft: Draft, others: Iterable[Draft]) -> dict[Span, list[Node]]:
    """A layer has a node for each use of its block and each pass of its repeat.

    Where the file does not use a layer itself, a spec that includes it may.
    """
    uses: dict[Span, list[Node]] = {}
    for each in (draft, *others):
        if each.includes(draft.path):
            uses = _uses(each.progress) | uses
    return uses


def _uses(progress: Progress) -> dict[Span, list[Node]]:
    uses: dict[Span, list[Node]] = {}

    def visit(node: Node, around: Span | None, copies: int) -> None:
        if node.span != around:  # A pass, or a part of an mlp, is not written out.
            uses.setdefault(node.span, []).extend([node] * copies)
        for child in node.children:
            visit(child, node.span, copies * child.copies)

    for step in progress.steps:
        if isinstance(step, Node):
            visit(step, None, 1)
    for step in progress.steps:
        if not isinstance(step, Node):
            uses.pop(step, None)
    return uses


def shapes_text(results: Iterable[Result]) -> str:
    return ", ".join(shape_text(each.type) for each in results)


def parameters_text(node: Node) -> str:
    """Empty if it has none. A shared weight counts where it first appears."""
    if node.form == "skipped":
        return "skipped"
    count = node.parameter_count()
    if any(each.form == "custom" for each in node.walk()):
        return f"{count:,} + ? params"
    if count:
        return counted(count, "param")
    return "shared params" if any(entry.shares for entry in node.stored) else ""


def _label(uses: Sequence[Node]) -> str:
    labels = (
        f"{shapes_text(node.outputs)} {parameters_text(node)}".rstrip()
        for node in dict.fromkeys(uses)
    )
    first = next(labels)
    is_alike = all(each == first for each in labels)
    return first if is_alike else f"{first} (1st of {len(uses):,})"


def hints(draft: Draft, others: Iterable[Draft]) -> Iterator[tuple[int, str]]:
    """Each stands after its layer, or after the first line of a long one's kind."""
    uses, source = uses_by_span(draft, others), draft.source
    for word in draft.words():
        if word.layer and (nodes := uses.pop(word.span, None)):
            line_end = source.ends[word.span.line - 1]
            yield min(source.extent(word.layer)[1], line_end), _label(nodes)
