"""What a box says, and the colour that it has."""

from textwrap import wrap
from typing import Literal

from fcgen.compiler.resolve.network import Node
from fcgen.compiler.symbolic import Value, show
from fcgen.views.notation import either, formula_text
from fcgen.views.outline import Part

Look = Literal["port", "weights", "plain", "merge", "block", "junction"]

# Fill and border. Text is always dark, so that boxes read on light and dark pages.
COLOURS: dict[Look, tuple[str, str]] = {
    "port": ("#dcf3e3", "#3d8b58"),
    "weights": ("#dbe9fb", "#3b73b9"),
    "plain": ("#f3f4f6", "#8b939e"),
    "merge": ("#fdf0cf", "#b98a1c"),
    "block": ("#e9e2f8", "#7659b8"),
    "junction": ("#59636e", "#59636e"),
}
INK = "#1f2328"

_COUNTS = {
    "stride": "stride {}",
    "dilation": "dilation {}",
    "groups": "{} groups",
    "num_groups": "{} groups",
    "num_heads": "{} heads",
    "nhead": "{} heads",
    "num_layers": "{} layers",
}
_LINE_LENGTH, _MOST_LINES = 40, 4


def look_of(part: Part) -> Look:
    node = part.node
    if part.children or node.form == "custom":
        return "block"
    if node.form == "formula" and len(node.inputs) > 1:
        return "merge"
    return "weights" if node.stored or node.reuses else "plain"


def heading_of(part: Part) -> tuple[str, ...]:
    """Its name and its kind, as in `h` and `12 × Block`. A position goes unsaid."""
    title = part.counted_title
    if part.children and part.node.reuses:
        title += ", reused"
    if part.name[0].isdigit() or part.name == title:
        return (title,)
    return (part.name,) if title == "sequential" else (part.name, title)


def lines_of(part: Part) -> tuple[str, ...]:
    """A box's name, then what it does."""
    node, (name, *title) = part.node, heading_of(part)
    if node.title == "expr":
        details = (title if part.times > 1 else []) + brief(formula_text(node))
    else:
        settings = zip(*map(_settings, part.copies), strict=True)
        said = ", ".join(filter(None, (either(list(each)) for each in settings)))
        details = brief(" ".join([*title, said]))
    if node.reuses and node.form != "formula":
        details.append(f"same weights as {node.reuses}")
    details += [
        f"tied to {e.shares.rpartition('.')[0]}" for e in node.stored if e.shares
    ]
    if node.parametrization:
        details.append(node.parametrization)
    held = [e for each in node.walk() for e in each.stored if not e.buffer]
    if held and all(entry.frozen for entry in held):
        details.append("frozen")
    return name, *details


def brief(text: str, length: int = _LINE_LENGTH) -> list[str]:
    return wrap(text, length, max_lines=_MOST_LINES, placeholder=" …")


def _settings(node: Node) -> list[str]:
    """The few options that tell layers of one kind apart; empty where one is unset."""
    values = dict(node.options)
    names = [each.name for each in node.kind.options] if node.kind else []
    return [
        "" if values.get(name) is None else _setting(node, name, values[name])
        for name in names
    ]


def _setting(node: Node, name: str, value: Value) -> str:
    match name:
        case "kernel_size":
            rank = len(node.outputs[0].type.shape) - 2
            return "×".join(
                map(show, value if type(value) is tuple else [value] * rank)
            )
        case "out_features" | "hidden_size" | "p":
            return _short(value)
        case "causal" | "bidirectional" if value:
            return name
        case _ if name in _COUNTS and _short(value) != "1":
            return _COUNTS[name].format(_short(value))
    return ""


def _short(value: Value) -> str:
    if type(value) is tuple:
        return show(value[0]) if len(set(value)) == 1 else "×".join(map(show, value))
    return show(value)
