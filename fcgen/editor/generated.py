"""Finding a layer's line in the generated source."""

import ast
import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from textwrap import dedent

from fcgen.compiler.emit import render
from fcgen.compiler.resolve.network import Network, Node
from fcgen.compiler.resolve.plan import Step

_MARK = "fcgen-hover"
_SIMPLE = (ast.Assign, ast.AnnAssign, ast.AugAssign, ast.Expr, ast.Return)


def generated_line(network: Network, step: Step, uses: Sequence[Node]) -> str:
    """The statement that makes the layer, or that computes a formula. May be empty."""
    source = render(network, "")
    lines = source.split("\n")
    start, sign = _start(network, step, lines), _sign(step, uses)
    # A repeat or a formula may take a whole loop or `if`.
    compound = () if step.form in ("layer", "block") else (ast.For, ast.If)
    for statement in _statements_around(start, source):
        first, last = statement.lineno, statement.end_lineno or 0
        text = dedent("\n".join(lines[first - 1 : last]))
        is_later = isinstance(statement, _SIMPLE) and last >= start
        is_later |= isinstance(statement, compound) and first >= start
        if is_later and re.search(sign, text):
            return text
    return ""


def _statements_around(line: int, source: str) -> list[ast.stmt]:
    """Those of the function that holds the line, in order."""
    for part in ast.walk(ast.parse(source)):
        if not isinstance(part, ast.FunctionDef):
            continue
        if part.lineno < line <= (part.end_lineno or 0):
            inside = [each for each in ast.walk(part) if isinstance(each, ast.stmt)]
            return sorted(inside, key=lambda each: each.lineno)
    return []


def _start(network: Network, step: Step, lines: list[str]) -> int:
    """The line from which to look; 0 if the layer has no code.

    A layer's `doc` becomes a comment above its code. So with another doc, the method that
    holds the layer first differs at that code.
    """
    doc, step.entry.doc = step.entry.doc, _MARK
    try:
        marked = render(network, "").split("\n")
    finally:
        step.entry.doc = doc
    method = 0
    for number, line in enumerate(marked):
        if line.lstrip().startswith("def "):
            method = number
        elif line.endswith(f"# {_MARK}"):
            changes = SequenceMatcher(None, lines, marked, autojunk=False).get_opcodes()
            return next(
                first + 1
                for change, first, _, _, end in changes
                if change != "equal" and end > method
            )
    return 0


def _sign(step: Step, uses: Sequence[Node]) -> str:
    """A pattern that tells its statement from those that work out its sizes."""
    if not step.makes_module:
        return r"\bif\b" if step.entry.when else ""
    if step.block:
        return rf"\b{step.block.name}\("
    classes = {node.torch_class for node in uses if node.torch_class}
    if step.form == "layer" and classes:
        return rf"nn\.({'|'.join(classes)})\("
    return r"\b(?!Identity|ValueError)([A-Z]\w*|make_\w+)\("
