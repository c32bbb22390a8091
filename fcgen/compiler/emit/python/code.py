"""What the templates render: classes, functions, and snippets of fixed code."""

from typing import Any, NamedTuple, TypeAlias

from fcgen.compiler.emit.python.statements import Statement
from fcgen.compiler.symbolic import Expr, Value
from fcgen.compiler.symbolic.nodes import Attribute, Index, ListDisplay, Name, call

SELF = Name("self")
TENSOR = Name("Tensor")
TENSORS = Index(Name("list"), TENSOR)
UNUSED = Name("_")


def on_self(attribute: str) -> Attribute:
    return Attribute(SELF, attribute)


def own_tensor(key: str) -> Expr:
    """`self.gain`; or `self.b[0]`, for the key `b.0`."""
    name, _, item = key.partition(".")
    return Index(on_self(name), int(item)) if item else on_self(name)


def is_a(module: Expr, class_name: str) -> Expr:
    return call("isinstance", module, Name(class_name))


class FunctionParameter(NamedTuple):
    name: str
    annotation: Expr | None = None
    default: Value = None  # None where there is none; `Name("None")` is Python's


class FunctionCode(NamedTuple):
    """A method, whose first parameter is `self`, or a function of the module."""

    name: str
    parameters: tuple[FunctionParameter, ...]
    returns: Value
    body: list[Statement]
    doc: str = ""
    is_class_method: bool = False


class ClassCode(NamedTuple):
    name: str
    methods: tuple[FunctionCode, ...]
    doc: str = ""
    base: str = "nn.Module"


class Snippet(NamedTuple):
    """A small class or function that has a template of its own."""

    name: str
    template: str
    imports: tuple[str, ...]  # the names from other modules that the template uses
    body: tuple[Statement, ...] = ()  # for the template to place
    base: str = ""


Code: TypeAlias = ClassCode | FunctionCode | Snippet


def fingerprint(code: Code) -> Expr:
    """One and the same object for equal code. Unlike `==`, it tells 1 from 1.0."""

    def as_value(part: Any) -> Any:
        if isinstance(part, tuple | list):
            return type(part).__name__, *map(as_value, part)
        return part

    return ListDisplay(as_value(code))
