"""A forward pass as one flat list, in which layers and tensor functions look alike."""

from collections.abc import Callable, Iterable, Iterator, Mapping

from fcgen.compiler.catalog.families import Family, Range
from fcgen.compiler.catalog.functions import ENTRIES
from fcgen.compiler.catalog.functions.operands import (
    TRAINING,
    Application,
    Scalar,
    Tensor,
)
from fcgen.compiler.catalog.functions.operators import SUM_OF_RESULTS
from fcgen.compiler.catalog.tensors import TensorType
from fcgen.compiler.resolve.network import Network, Node, Result
from fcgen.compiler.symbolic import Expr, Value
from fcgen.compiler.symbolic.evaluation import substitute


class Operation:
    """A layer, one function of a formula, or a source: an input or a free tensor.

    It also stands for the tensor that it gives.
    """

    __slots__ = ("arguments", "family", "inputs", "name", "node", "range", "type")

    def __init__(
        self,
        name: str,  # a kind, a function, an operator or "index"; empty for a source
        node: Node,  # the layer or the formula; for a source, the model
        type: TensorType,
        inputs: tuple["Operation", ...],
        arguments: Mapping[str, object],  # as in its catalog entry, defaults included
        family: Family = Family.OTHER,
        range: Range = "unknown",
    ) -> None:
        self.name, self.node, self.type = name, node, type
        self.inputs, self.arguments = inputs, arguments
        self.family, self.range = family, range

    @property
    def rank(self) -> int:
        return len(self.type.shape)

    @property
    def is_layer(self) -> bool:
        return self.node.form == "layer"

    def operand(self, name: str) -> "Operation | None":
        """The argument, if it is a tensor."""
        value = self.arguments.get(name)
        return value if isinstance(value, Operation) else None

    def integers(self, name: str) -> list[int]:
        """An argument that is one integer or several. Empty if it is absent."""
        value = self.arguments.get(name)
        items = value if isinstance(value, tuple) else (value,)
        return [each for each in items if isinstance(each, int)]

    def items(self, name: str) -> list[Value]:
        """The items of a shape or an index. Empty if a tensor is among them."""
        items = self.arguments[name]
        assert isinstance(items, tuple)
        values = [each.value for each in items if isinstance(each, Scalar)]
        return values if len(values) == len(items) else []


class Dataflow:
    """The operations in the order in which they run, in training or in eval mode."""

    def __init__(self, network: Network, training: bool) -> None:
        self.network, self.training = network, training
        self.operations: list[Operation] = []
        self.sources: dict[Operation, Result] = {}
        self._makers: dict[Result, Operation] = {}
        self._parts: dict[Node, list[Operation]] = {}
        self.inputs = [self.maker(each) for each in network.inputs]
        for leaf in network.root.leaves():
            start = len(self.operations)
            self._makers[leaf.outputs[0]] = self._add_leaf(leaf)
            for state in leaf.outputs[1:]:
                self._makers[state] = self._add_state(leaf, state)
            self._parts[leaf] = [x for x in self.operations[start:] if x.node is leaf]
        self.outputs = [self.maker(each) for each in network.outputs]
        self._by_family: dict[Family, list[Operation]] = {}
        for each in self.operations:
            self._by_family.setdefault(each.family, []).append(each)

    def having(self, *families: Family) -> Iterator[Operation]:
        for family in families:
            yield from self._by_family.get(family, ())

    def parts(self, leaf: Node) -> list[Operation]:
        """The operations of one layer or formula."""
        return self._parts[leaf]

    def maker(self, result: Result) -> Operation:
        if result not in self._makers:
            source = self._add(Operation("", self.network.root, result.type, (), {}))
            self._makers[result], self.sources[source] = source, result
        return self._makers[result]

    def _add(self, operation: Operation) -> Operation:
        self.operations.append(operation)
        return operation

    def _add_leaf(self, leaf: Node) -> Operation:
        type_, kind = leaf.outputs[0].type, leaf.kind
        if leaf.form == "formula":
            return self._add_part(leaf, leaf.made_by, type_)
        inputs = tuple(map(self.maker, leaf.inputs))
        if kind is None:  # The author's own module.
            return self._add(Operation(leaf.title, leaf, type_, inputs, {}))
        options, family, range_ = dict(leaf.options), kind.family, kind.output_range
        return self._add(
            Operation(kind.name, leaf, type_, inputs, options, family, range_)
        )

    def _add_state(self, leaf: Node, state: Result) -> Operation:
        """A recurrent layer's final state, whose axes continue none of its input's."""
        result = self._makers[leaf.outputs[0]]
        return self._add(
            Operation("state", leaf, state.type, (result,), {}, range=result.range)
        )

    def _add_part(
        self, leaf: Node, made_by: Application | int, type_: TensorType
    ) -> Operation:
        if isinstance(made_by, int):
            return self.maker(leaf.inputs[made_by])
        name, tensors = made_by.function, made_by.tensors
        arguments = dict(made_by.arguments)
        if name == "if":
            condition = arguments["condition"]
            assert isinstance(condition, Expr)
            holds = substitute(condition, {TRAINING: self.training})
            taken = tensors[0] if holds else tensors[1]
            return self._add_part(leaf, taken.made_by, taken.type)
        if name == "type_as":
            name, tensors, arguments = "float", tensors[:1], {"input": tensors[0]}
        inputs = tuple(self._add_part(leaf, t.made_by, t.type) for t in tensors)
        if name == "float" and inputs[0].type.is_float:
            return inputs[0]
        by_identity = dict(zip(map(id, tensors), inputs, strict=True))
        for key, value in arguments.items():
            if isinstance(value, Tensor):
                arguments[key] = by_identity[id(value)]
        name = "+" if name == SUM_OF_RESULTS.name else name
        operation = Operation(name, leaf, type_, inputs, arguments)
        if name == "index":
            operation.family, operation.range = Family.INDEX, "kept"
        else:
            entry = ENTRIES[name]
            operation.family, operation.range = entry.family, entry.output_range
        return self._add(operation)


def results_behind(
    ends: Iterable[Result],
    leaves: list[Node],
    reads: Callable[[Node], Iterable[Result]] = lambda leaf: leaf.inputs,
) -> set[Result]:
    """The ends, and all that they are computed from."""
    reached = set(ends)
    for leaf in reversed(leaves):
        if not reached.isdisjoint(leaf.outputs):
            reached.update(reads(leaf))
    return reached
