"""What a part of a formula stands for, together with its code."""

from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeAlias, cast

from fcgen.compiler.catalog.tensors import Shape, TensorType
from fcgen.compiler.symbolic import Expr, Size, show
from fcgen.compiler.symbolic.nodes import (
    Attribute,
    Concatenation,
    FunctionCall,
    Keyword,
    Name,
    Role,
    Starred,
    Symbol,
    Value,
    call,
    type_of,
    walk,
)
from fcgen.compiler.symbolic.types import describe

TRAINING = Symbol("training", Role.PARAM, bool, owner="fcgen")
TRAINING_CODE = Name("self.training")
DEVICE = Name("$device")
FLOAT_DTYPE = Name("$dtype")  # the model's
PRECISE_DTYPE = Name("$precise")  # float32, or the model's where that is wider


class Application:
    """One function with its arguments as its rule saw them, which analysis reads."""

    __slots__ = ("arguments", "function", "tensors")

    def __init__(
        self,
        function: str,  # or an operator, "index" or "if"
        arguments: Mapping[str, object],
        tensors: tuple["Tensor", ...],
    ) -> None:
        self.function, self.arguments, self.tensors = function, arguments, tensors


class Tensor(NamedTuple):
    type: TensorType
    code: Value
    written: Value = None  # the layer that it came from, or its parsed tree
    made_by: Application | int = 0  # or which of the formula's inputs it is

    @property
    def shape(self) -> Shape:
        return self.type.shape

    @property
    def dtype(self) -> str:
        return self.type.dtype

    @property
    def rank(self) -> int:
        return len(self.type.shape)

    def __str__(self) -> str:
        source = self.written if isinstance(self.written, str) else show(self.written)
        return (
            f"{self.type} from {source if len(source) <= 60 else source[:57] + '...'}"
        )


class Scalar(NamedTuple):
    """Anything that holds no tensor: a number, a word, a slice, or a list of them."""

    value: Value
    code: Value  # the value itself, unless it reads a tensor's shape or `training`
    written: Value = None
    parts: tuple["Scalar", ...] = ()  # a slice's ends, or the items of a list display

    @property
    def size(self) -> Size:
        """The value, once it has been checked to be an integer."""
        return cast(Size, self.value)

    @property
    def is_literal(self) -> bool:
        """Whether it is the same for all params, so instance and definition agree."""
        return not any(isinstance(each, Name) for each in walk(self.written))

    def __str__(self) -> str:
        return describe(type_of(self.value))


class Tensors(NamedTuple):
    items: tuple[Tensor, ...]
    code: Value
    listed: TensorType | None = None  # its type, where `items` only stand in for a list

    def __str__(self) -> str:
        return "a list of tensors"


class Pieces(NamedTuple):
    """What `chunk`, `topk` and the like give. One must be picked at once."""

    pick: Callable[[int], TensorType]
    code: Value = None
    made_by: Application | int = 0
    names: tuple[str, ...] = ()  # if they are picked as attributes

    def __str__(self) -> str:
        return " and ".join(self.names) or "several pieces"


Operand: TypeAlias = Tensor | Scalar | Tensors | Pieces


def method(of: Value, id: str, *arguments: Value) -> FunctionCall:
    return call(Attribute(of, id), *arguments)


def as_float(code: Value, dtype: Expr = FLOAT_DTYPE) -> FunctionCall:
    """Code that gives the tensor in a float dtype, by default the model's."""
    match code:
        case FunctionCall("torch.arange", (*ends, device)):
            return call("torch.arange", *ends, Keyword("dtype", dtype), device)
    return method(code, "to", dtype)


def spliced(code: Value) -> tuple[Value, ...]:
    """The code of a list, as arguments or as items of another list."""
    if isinstance(code, tuple):
        return code
    if isinstance(code, Concatenation):
        return tuple(item for part in code.parts for item in spliced(part))
    return (Starred(code),)


def replaced(shape: Shape, axis: int, *sizes: Size) -> Shape:
    return (*shape[:axis], *sizes, *shape[axis + 1 :])
