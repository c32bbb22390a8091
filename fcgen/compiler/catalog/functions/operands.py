"""What a part of a formula stands for, together with its code."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeAlias

from fcgen.compiler.catalog.tensors import Shape, TensorType
from fcgen.compiler.symbolic import Expr, Size, show
from fcgen.compiler.symbolic.nodes import (
    Role,
    call,
    is_op,
    name,
    node,
    symbol,
    type_of,
    walk,
)
from fcgen.compiler.symbolic.types import describe

TRAINING = symbol("training", Role.PARAM, bool, owner="fcgen")
DEVICE = name("$device")
FLOAT_DTYPE = name("$dtype")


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
    code: Any
    written: Any = None  # the layer that it came from, or its parsed tree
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

    value: Any
    code: Any  # the value itself, unless it reads a tensor's shape or `training`
    written: Any = None
    parts: tuple["Scalar", ...] = ()  # a slice's ends, or the items of a list display

    @property
    def is_literal(self) -> bool:
        """Whether it is the same for all params, so instance and definition agree."""
        return not any(each.op == "name" for each in walk(self.written))

    def __str__(self) -> str:
        return describe(type_of(self.value))


class Tensors(NamedTuple):
    items: tuple[Tensor, ...]
    code: Any

    def __str__(self) -> str:
        return "a list of tensors"


class Pieces(NamedTuple):
    """What `chunk`, `split` and `unbind` give. It must be indexed at once."""

    pick: Callable[[int], TensorType]
    code: Any = None
    made_by: Application | int = 0

    def __str__(self) -> str:
        return "several pieces"


Operand: TypeAlias = Tensor | Scalar | Tensors | Pieces


def method(of: Any, id: str, *args: Any) -> Expr:
    return call(node("attribute", of, id), *args)


def is_call(code: Any, function: str) -> bool:
    return is_op(code, "call") and code.args[0] == function


def as_float(code: Any) -> Expr:
    """Code for an integer or boolean tensor in the model's float dtype."""
    if is_call(code, "torch.arange"):
        *positional, device = code.args
        return node("call", *positional, node("keyword", "dtype", FLOAT_DTYPE), device)
    return method(code, "to", FLOAT_DTYPE)


def spliced(code: Any) -> tuple[Any, ...]:
    """The code of a list, as arguments or as items of another list."""
    if type(code) is tuple:
        return code
    if is_op(code, "chain"):
        return tuple(item for part in code.args for item in spliced(part))
    return (node("star", code),)


def replaced(shape: Shape, axis: int, *sizes: Size) -> Shape:
    return (*shape[:axis], *sizes, *shape[axis + 1 :])
