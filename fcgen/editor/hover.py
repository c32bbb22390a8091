"""What to say about the word under the pointer, as Markdown."""

import re
from collections.abc import Iterable, Iterator, Sequence

from fcgen.compiler.catalog.functions import FUNCTIONS
from fcgen.compiler.catalog.keys import Key
from fcgen.compiler.catalog.options import INFERRED, REQUIRED, Accepts, Option
from fcgen.compiler.read.spec import Entry
from fcgen.compiler.resolve.network import Node
from fcgen.editor.drafts import Draft
from fcgen.editor.generated import generated_line
from fcgen.editor.names import as_written, default_text
from fcgen.editor.shapes import parameters_text, shapes_text, uses_by_span
from fcgen.editor.words import Declared
from fcgen.text import listed

_MOST_SHOWN = 6
_CALL = re.compile(r"(\w+)\(")


def hover(draft: Draft, others: Iterable[Draft], offset: int) -> str:
    word = draft.word_at(offset)
    if word is None:
        return ""
    parts, step = [], word.step
    if mention := draft.mention_at(offset):
        name = mention.name
        parts.append(f"**{name.word}**: {name.what}. {name.doc}".rstrip())
        step = name.step or step
    elif word.meaning:
        parts.append(f"**{word.meaning.name}**: {describe(word.meaning)}")
    elif word.functions:
        start, end = draft.source.extent(word.span)
        for call in _CALL.finditer(draft.source.text, start, end):
            if call.start() <= offset < call.end() and call[1] in word.functions:
                parts.append(f"`{signature(call[1])}`")
    if step:
        uses = uses_by_span(draft, others).get(step.entry.span, [])
        parts.append("\n".join(f"- {fact}" for fact in _facts(step.entry, uses)))
        if draft.network:
            code = generated_line(draft.network, step, uses)
            parts.append(code and f"```python\n{code}\n```")
    return "\n\n".join(filter(None, parts))


def describe(declared: Declared) -> str:
    if not isinstance(declared, Option | Key):
        return declared.doc
    sentences = [declared.doc]
    if isinstance(declared.accepts, Accepts) and declared.accepts.words:
        sentences.append(f"Words: `{'`, `'.join(declared.accepts.words)}`.")
    if declared.default is REQUIRED:
        sentences.append("Required.")
    elif declared.default is INFERRED:
        sentences.append("Inferred from the shapes.")
    elif declared.default is not None or isinstance(declared, Option):
        sentences.append(default_text(declared.default))
    return " ".join(sentences)


def signature(function: str) -> str:
    if function not in FUNCTIONS:
        return f"{function}(...)"
    return f"{function}({re.sub(r':[^,=]*', '', FUNCTIONS[function].signature)})"


def _facts(entry: Entry, uses: Sequence[Node]) -> Iterator[str]:
    """For the first use with each shape."""
    alike: dict[str, list[Node]] = {}
    for node in uses:
        shapes = f"`{shapes_text(node.inputs)}` → `{shapes_text(node.outputs)}`"
        alike.setdefault(shapes.removeprefix("`` "), []).append(node)
    for shapes, (node, *more) in list(alike.items())[:_MOST_SHOWN]:
        facts = [shapes, parameters_text(node)]
        for option in node.kind.options if node.kind else ():
            if option.default is INFERRED and option.name not in entry.options:
                facts.append(f"`{option.name}={as_written(node.option(option.name))}`")
        where = listed([f"`{each.path}`" for each in (node, *more)], 1)
        yield f"{where}: {', '.join(filter(None, facts))}"
    stored = [each for use in uses for node in use.walk() for each in node.stored]
    if keys := [f"`{each.key}`" for each in stored if each.unsaved is None]:
        yield f"Checkpoint keys: {listed(keys, _MOST_SHOWN)}"
