"""What a class says about itself: its typed arguments and its docstring."""

import textwrap
from collections.abc import Iterable

from fcgen.compiler.catalog.tensors import TensorType
from fcgen.compiler.emit.descriptions import first_line
from fcgen.compiler.emit.python.code import FunctionParameter
from fcgen.compiler.emit.units import Unit
from fcgen.compiler.resolve.definitions import Argument, Choices, Definition
from fcgen.compiler.resolve.plan import Ref
from fcgen.compiler.symbolic import Expr, Size, show, show_shape
from fcgen.compiler.symbolic.bindings import first_binding
from fcgen.compiler.symbolic.nodes import Fold, Index, Name, Symbol, symbols_in
from fcgen.compiler.symbolic.types import ListOf, Row, Type
from fcgen.text import joined

_WIDTH = 80
_LONGEST_SIZE = 32


def annotation(type_: Type, words: Choices = ()) -> Expr:
    if isinstance(type_, ListOf):
        return Index(Name("Sequence"), annotation(type_.item, words))
    if isinstance(type_, Row):
        return _generic("tuple", tuple(annotation(item, words) for item in type_.items))
    if words and type_ is type(words[0]):
        return _generic("Literal", words)
    return Name(type_.__name__)


def _generic(name: str, items: tuple[Expr | str | int, ...]) -> Expr:
    return Index(Name(name), items[0] if len(items) == 1 else items)


def parameter(argument: Argument, name: str, with_default: bool) -> FunctionParameter:
    default = argument.default if with_default else None
    return FunctionParameter(name, annotation(argument.type, argument.words), default)


def describe(unit: Unit, is_model: bool, requirements: tuple[str, ...]) -> str:
    definition = unit.owner
    doc = definition.doc.strip() or first_line(unit, "network" if is_model else "block")
    shapes = _shapes(unit, [type_ for _, type_ in definition.outputs])
    sections = [doc, shapes, _section("Args", _arguments(definition))]
    if is_model:
        condition = ", with the default arguments" if definition.arguments else ""
        sections.append(_section(f"Requires{condition}", requirements))
    return "\n\n".join(filter(None, sections))


def describe_method(unit: Unit, doc: str) -> str:
    types = {
        ref: type_
        for each in unit.steps
        for ref, type_ in zip(each.step.gives, each.outputs, strict=True)
    }
    shapes = _shapes(unit, [types[ref] for ref in unit.outputs])
    if not (doc := doc.strip()):
        takes = joined([ref.name for ref in unit.inputs], "and")
        gives = joined([ref.name for ref in unit.outputs], "and")
        doc = textwrap.fill(f"Runs the layers from {takes} to {gives}.", _WIDTH - 4)
    return f"{doc}\n\n{shapes}"


def input_shape(unit: Unit, ref: Ref) -> str:
    """A method's argument may be a result, whose sizes can be too long to spell out."""
    first = next(iter(unit.owner.inputs.values()))
    return _shape(unit.inputs[ref], None if ref.origin == "input" else first)


def _shapes(unit: Unit, outputs: list[TensorType]) -> str:
    first = next(iter(unit.owner.inputs.values()))
    sides = [
        input_shape(unit, ref) + (", or None" if ref.is_optional else "")
        for ref in unit.inputs
    ]
    sides += [_shape(type_, first) for type_ in outputs]
    line = f"Shape: {' -> '.join(sides)}"
    if len(sides) == 2 and len(line) <= _WIDTH and not unit.fields:
        return line
    names = [ref.name for ref in unit.inputs]
    names = ["x"] if names == ["input"] else names
    if len(outputs) > 1 or unit.fields:
        returned = unit.fields or [ref.name for ref in unit.outputs]
        names += [f"returns {name}" for name in returned]
    else:
        names.append("returns")
    return _section("Shapes", map("{}: {}".format, names, sides))


def _section(title: str, items: Iterable[str]) -> str:
    lines = "".join(f"\n    {item}" for item in items)
    return f"{title}:{lines}" if lines else ""


def _arguments(definition: Definition) -> list[str]:
    """An item for each param that has a `doc`."""
    lines = []
    for each in definition.arguments:
        if words := each.doc.split():
            text = f"{each.name}: {' '.join(words)}"
            wrapped = textwrap.wrap(
                text, _WIDTH - 4, break_long_words=False, break_on_hyphens=False
            )
            lines.append("\n        ".join(wrapped))
    return lines


def _shape(type_: TensorType, input: TensorType | None = None) -> str:
    """A size that is too long to spell out is named after the input's, if it can be."""
    shape = show_shape(type_.shape if input is None else _brief_sizes(type_, input))
    return shape if type_.is_float else f"{shape} {type_.dtype}"


def _brief_sizes(type_: TensorType, input: TensorType) -> list[Size]:
    sizes = list(type_.shape)
    for axis, size in enumerate(sizes):
        binding = first_binding(size)
        if isinstance(binding, Fold):
            name = show(binding)  # That of its dimension, which the input's may have.
            is_taken = any(each.id == name for each in symbols_in(input.shape))
            sizes[axis] = Name(f"out_{name}" if is_taken else name)
        elif binding is not None or len(show(size)) > _LONGEST_SIZE:
            was = input.shape[axis] if len(input.shape) == len(sizes) else None
            sizes[axis] = Name(f"out_{was.id}" if isinstance(was, Symbol) else "size")
    return sizes
