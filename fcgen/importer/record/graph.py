"""What a forward pass did: a tree of module calls, each a list of operations."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn


class Place(NamedTuple):
    """A spot in the model's own source."""

    file: str
    line: int
    offset: int  # in the bytecode, which tells two calls on one line apart


@dataclass(eq=False)
class Value:
    """A tensor at one moment of the pass."""

    shape: tuple[int, ...]
    dtype: torch.dtype
    node: "Node | None" = None  # None for an input, and for a tensor that was there
    varies: bool = True  # with the inputs, the checkpoint or the seed
    contents: Tensor | None = None  # kept unless it is computed and varies
    label: str = ""  # the variable that held it


@dataclass(frozen=True)
class Term:
    """A number that the pass computed. `op` is an operator, or one of these:

    `batch`; `size` of (value, axis); `if`, which is its first argument in training.
    """

    op: str
    args: tuple[Any, ...] = ()


@dataclass(eq=False)
class Node:
    """A call of a function, or of `module`."""

    name: str
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    place: Place | None
    outputs: list[Value] = field(default_factory=list)
    function: Callable[..., Any] | None = None
    module: nn.Module | None = None
    frame: "Frame | None" = None  # what the module did, unless it is a catalog layer
    options: dict[str, Any] | None = None  # once it is known to be the layer `name`
    trouble: str = ""  # why no spec can say it
    has_effect: bool = False  # it matters even if nothing reads its result

    @classmethod
    def troubled(cls, reason: str) -> "Node":
        """Stands for what is wrong with a frame as a whole."""
        return cls("", (), {}, None, trouble=reason, has_effect=True)

    def reads(self) -> list[Value]:
        return list(values_in((self.args, self.kwargs, self.options)))

    def giving(self, like: Value, shape: tuple[int, ...] | None = None) -> Value:
        """Give this node a result like another."""
        shape = like.shape if shape is None else shape
        self.outputs.append(Value(shape, like.dtype, self, label=like.label))
        return self.outputs[-1]


@dataclass(eq=False)
class Frame:
    """One call of a module that is not a catalog layer."""

    module: nn.Module
    inputs: list[Value] = field(default_factory=list)
    nodes: list[Node] = field(default_factory=list)
    outputs: list[Value] = field(default_factory=list)
    is_called: bool = True  # false for a container whose parts its parent calls
    takes_tensors: bool = True  # by position, and nothing else
    gives_tensor: bool = True  # rather than a tuple or the like
    holders: list[nn.Module] = field(default_factory=list)  # containers with no frame

    def walk(self) -> Iterator["Frame"]:
        """Every frame below this one, and then this one."""
        for node in self.nodes:
            if node.frame:
                yield from node.frame.walk()
        yield self

    def readers(self) -> dict[Value, list[Node | None]]:
        """What reads each value; None stands for the caller."""
        found: dict[Value, list[Node | None]] = {}
        for node in self.nodes:
            for value in node.reads():
                found.setdefault(value, []).append(node)
        for value in self.outputs:
            found.setdefault(value, []).append(None)
        return found


class Unsupported(Exception):
    """Something that no spec can say. Whoever catches it supplies what it lacks."""

    def __init__(self, reason: str, help: str = "", place: Place | None = None) -> None:
        super().__init__(reason)
        self.reason, self.help, self.place = reason, help, place
        self.modules: list[nn.Module] = []  # those around it, innermost first


def map_leaves(change: Callable[[Any], Any], given: Any) -> Any:
    """The arguments, with everything that is no container passed through `change`."""
    match given:
        case Term(op, args):
            return Term(op, map_leaves(change, args))
        case slice():
            return slice(*map_leaves(change, (given.start, given.stop, given.step)))
        case list():
            return [map_leaves(change, each) for each in given]
        case tuple():
            items = [map_leaves(change, each) for each in given]
            return given._make(items) if hasattr(given, "_make") else tuple(items)
        case dict():
            return {key: map_leaves(change, each) for key, each in given.items()}
    return change(given)


def leaves(given: Any) -> list[Any]:
    found: list[Any] = []
    map_leaves(found.append, given)
    return found


def is_computed(given: Any) -> bool:
    """Whether it holds a tensor, or a number that the pass worked out."""
    if isinstance(given, tuple | list):
        return any(map(is_computed, given))
    return isinstance(given, Term | Value)


def values_in(given: Any) -> Iterator[Value]:
    return (each for each in leaves(given) if isinstance(each, Value))


def substitute(given: Any, others: dict[Value, Value]) -> Any:
    return map_leaves(lambda x: others.get(x, x) if isinstance(x, Value) else x, given)


def has_state(module: nn.Module) -> bool:
    """Whether a checkpoint has keys for it."""
    return bool(module.state_dict(keep_vars=True))
