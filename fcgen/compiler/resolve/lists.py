"""How a formula reads a list of results: by place, by a slice, or all at once."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from fcgen.compiler.catalog.functions.arguments import refuse_training
from fcgen.compiler.catalog.functions.operands import (
    Application,
    Operand,
    Scalar,
    Tensor,
    Tensors,
    replaced,
)
from fcgen.compiler.catalog.tensors import TensorType
from fcgen.compiler.diagnostics import Problem
from fcgen.compiler.resolve import list_types
from fcgen.compiler.resolve.network import Result
from fcgen.compiler.resolve.plan import Ref, Step
from fcgen.compiler.symbolic import Value, is_free, show
from fcgen.compiler.symbolic.functions import index
from fcgen.compiler.symbolic.nodes import (
    Index,
    ListDisplay,
    Name,
    Slice,
    Starred,
    call,
    type_of,
)


class ResultList(Protocol):
    def length(self) -> Scalar: ...

    def item(self, at: Scalar) -> Tensor: ...

    def sliced(self, at: Scalar) -> "ResultList": ...

    def whole(self) -> Tensors: ...


class KnownList:
    """In an instance. Each item that is read joins `inputs`, those of the formula."""

    def __init__(
        self, name: str, results: Sequence[Result], inputs: list[Result]
    ) -> None:
        self.name, self.results, self.inputs = name, results, inputs

    def length(self) -> Scalar:
        return Scalar(len(self.results), len(self.results))

    def item(self, at: Scalar) -> Tensor:
        place, count = at.size, len(self.results)
        assert isinstance(place, int)
        if not -count <= place < count:
            raise Problem(
                "bad-argument",
                f"{self.name} holds {count} results, so it has none at {place}",
                "count from 0, or from -1 at the back; a layer whose `when` is false "
                "adds no result",
            )
        return self._read(self.results[place])

    def sliced(self, at: Scalar) -> "KnownList":
        places = index(tuple(range(len(self.results))), at.value)
        assert isinstance(places, tuple)
        results = [self.results[each] for each in places if isinstance(each, int)]
        return KnownList(f"{self.name}[{show(at.value)}]", results, self.inputs)

    def whole(self) -> Tensors:
        items = tuple(map(self._read, self.results))
        return Tensors(items, ListDisplay(tuple(each.code for each in items)))

    def _read(self, result: Result) -> Tensor:
        number = len(self.inputs)
        self.inputs.append(result)
        return Tensor(result.type, Name(f"${number}"), result.label, number)


class SymbolicList:
    """In a class, where the list is the formula's input of this `number`."""

    def __init__(
        self, name: str, type_: TensorType, number: int, code: Value = None
    ) -> None:
        self.name, self.type, self.number = name, type_, number
        self.code = Name(f"${number}") if code is None else code

    def length(self) -> Scalar:
        return Scalar(self.type.length, call("len", self.code))

    def item(self, at: Scalar) -> Tensor:
        type_ = list_types.item_type(self.type, at.size)
        return Tensor(type_, Index(self.code, at.code), self.name, self.number)

    def sliced(self, at: Scalar) -> "SymbolicList":
        assert isinstance(at.value, Slice)
        type_ = list_types.sliced_type(self.type, at.value)
        return SymbolicList(self.name, type_, self.number, Index(self.code, at.code))

    def whole(self) -> Tensors:
        # A stand-in, which `spread` and `joined` resolve: the list may be empty.
        item = Tensor(self.type, Index(self.code, 0), self.name, self.number)
        return Tensors((item,), self.code, self.type)


def in_class(step: Step, types: Mapping[Ref, TensorType]) -> dict[str, ResultList]:
    """The lists that a formula reads."""
    numbered = enumerate(step.lists.items(), len(step.reads))
    return {id: SymbolicList(id, types[ref], number) for number, (id, ref) in numbered}


def check_place(at: Operand) -> Scalar:
    """An index or a slice of a list, which the constructor must be able to follow."""
    if not isinstance(at, Scalar) or not (
        type_of(at.value) is int or isinstance(at.value, Slice)
    ):
        raise Problem(
            "bad-argument",
            f"a list of results takes one integer or a slice, not {at}",
            "pick the result first, and then index that: down.skip[0][:, 1]",
        )
    refuse_training(at.value)
    if is_free(at.value):
        message = f"the place {show(at.value)} may differ from call to call"
        raise Problem("free-size", message, "pick by params and loop variables")
    return at


def spread(parts: Sequence[Tensor | Tensors]) -> Tensors:
    """`[x, *down.skip]`."""
    items = tuple(
        item
        for part in parts
        for item in (part.items if isinstance(part, Tensors) else (part,))
    )
    if not any(isinstance(part, Tensors) and part.listed for part in parts):
        return Tensors(items, ListDisplay(tuple(each.code for each in items)))
    codes = (Starred(p.code) if isinstance(p, Tensors) else p.code for p in parts)
    listed = list_types.end_to_end([(each.type, True) for each in items])
    return Tensors(items, ListDisplay(tuple(codes)), listed)


def as_argument(given: Operand, function: str) -> Operand:
    """For `cat` and `stack`, the first item stands in for each list in a class."""
    if not isinstance(given, Tensors):
        return given
    if not given.items:
        message = f"{function} got an empty list"
        help = "give the loop a pass, or add a tensor: [prev, *down.skip]"
        raise Problem("empty-result", message, help)
    if given.listed is None:
        return given
    if function not in ("cat", "stack"):
        message = f"{function} cannot take a list of results"
        help = "pick one by its place, or join them with cat or stack"
        raise Problem("bad-argument", message, help)
    first = list_types.item_type(given.listed, 0)
    items = (
        t if t.type.length is None else t._replace(type=first) for t in given.items
    )
    return given._replace(items=tuple(items))


def joined(result: Operand, listed: TensorType) -> Tensor:
    """The result of `cat` or `stack`, with the size that all the list's items give."""
    assert isinstance(result, Tensor) and isinstance(result.made_by, Application)
    dim = result.made_by.arguments["dim"]
    assert isinstance(dim, int)
    axis, size = dim % result.rank, listed.count_items
    if result.made_by.function == "cat":
        size = list_types.total_along(listed, axis)
    shape = replaced(result.shape, axis, size)
    return result._replace(type=TensorType(shape, result.dtype))
