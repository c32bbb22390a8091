"""What a class says about itself: its typed arguments and its docstring."""

from fcgen.compiler.catalog.tensors import TensorType
from fcgen.compiler.resolve.definitions import Argument, Definition
from fcgen.compiler.symbolic import show, show_shape
from fcgen.compiler.symbolic.bindings import first_binding
from fcgen.compiler.symbolic.nodes import is_op, node
from fcgen.compiler.symbolic.types import ListOf, Row, Type

_WIDTH = 80
_LONGEST_SIZE = 32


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
    inputs, outputs = definition.inputs.items(), definition.outputs
    doc = definition.doc.strip()
    # Without a first line above it, a docstring cannot keep an indent.
    item = "\n    " if doc else "\n- "
    first = next(iter(definition.inputs.values()))
    sides = [_shape(type_) for _, type_ in inputs]
    sides += [_shape(type_, first) for _, type_ in outputs]
    shapes = f"Shape: {' -> '.join(sides)}"
    if len(sides) > 2 or len(shapes) > _WIDTH:
        names = [ref.name for ref, _ in inputs]
        names = ["x"] if names == ["input"] else names
        names += ["returns" + f" {ref.name}" * (len(outputs) > 1) for ref, _ in outputs]
        shapes = item.join(["Shapes:", *map("{}: {}".format, names, sides)])
    title = "Requires" + ", with the default arguments" * bool(definition.arguments)
    required = item.join([f"{title}:", *requirements]) if requirements else ""
    return "\n\n".join(filter(None, (doc, shapes, required)))


def _shape(type_: TensorType, input: TensorType | None = None) -> str:
    """A size that is too long to spell out is named after the input's, if it can be."""
    sizes = []
    for axis, size in enumerate(type_.shape):
        box = first_binding(size)
        if input is not None and box is not None and box.op == "fold":
            size = box  # It goes by the name of its dimension.
        elif input is not None and (box is not None or len(show(size)) > _LONGEST_SIZE):
            was = input.shape[axis] if len(input.shape) == len(type_.shape) else None
            size = node("name", f"out_{show(was)}" if is_op(was, "symbol") else "size")
        sizes.append(size)
    shape = show_shape(sizes)
    return shape if type_.is_float else f"{shape} {type_.dtype}"
