"""What a class says about itself: its typed arguments and its docstring."""

from collections.abc import Iterable

from fcgen.catalog.tensors import TensorType
from fcgen.resolve.definitions import Argument, Definition
from fcgen.symbolic import show
from fcgen.symbolic.types import ListOf, Row, Type

_WIDTH = 80


def annotation(type_: Type, words: tuple[str, ...] = ()) -> str:
    if isinstance(type_, ListOf):
        return f"Sequence[{annotation(type_.item, words)}]"
    if isinstance(type_, Row):
        items = ", ".join(annotation(item, words) for item in type_.items)
        return f"tuple[{items or '()'}]"
    if type_ is str and words:
        return f"Literal[{', '.join(map(show, words))}]"
    return type_.__name__


def parameter(argument: Argument, name: str, with_default: bool) -> str:
    text = f"{name}: {annotation(argument.type, argument.words)}"
    has_default = with_default and argument.default is not None
    return f"{text} = {show(argument.default)}" if has_default else text


def describe(definition: Definition, requirements: tuple[str, ...] = ()) -> str:
    def typed(type_: TensorType) -> str:
        return str(type_) if type_.is_float else f"{type_} {type_.dtype}"

    inputs, outputs = definition.inputs.items(), definition.outputs
    paragraphs = [definition.doc.strip()] if definition.doc.strip() else []
    sides = [typed(type_) for _, type_ in (*inputs, *outputs)]
    if len(sides) == 2 and len(line := f"Shape: {' -> '.join(sides)}") <= _WIDTH:
        paragraphs.append(line)
    else:
        lines = [
            f"{r.name if r.name != 'input' else 'x'}: {typed(t)}" for r, t in inputs
        ]
        several = len(outputs) > 1
        lines += [f"returns{f' {r.name}' * several}: {typed(t)}" for r, t in outputs]
        paragraphs.append(_section("Shapes", lines))
    if requirements:
        title = "Requires" + ", with the default arguments" * bool(definition.arguments)
        paragraphs.append(_section(title, requirements))
    return "\n\n".join(paragraphs)


def _section(title: str, lines: Iterable[str]) -> str:
    return "\n    ".join([f"{title}:", *lines])
