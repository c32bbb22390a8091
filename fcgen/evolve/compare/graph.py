"""A network as a graph of values, with no blocks, repeats or names left to matter."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass

from fcgen.compiler.analysis.aliasing import aliased_inputs, writes_in_place
from fcgen.compiler.analysis.modes import is_random_in_eval, passes_on
from fcgen.compiler.resolve.network import Network, Node, Result
from fcgen.compiler.resolve.presence import makes_its_result
from fcgen.compiler.symbolic import Size
from fcgen.compiler.symbolic.nodes import Symbol
from fcgen.evolve.compare import operations

# Ends the one key that stands for all of a custom module's, which are not known.
ANY_KEY = ".*"


@dataclass(frozen=True, slots=True, eq=False)
class Vertex:
    """An input, a free tensor, or what a step gives."""

    label: str
    operation: Hashable
    reads: tuple["Vertex", ...] = ()
    keys: tuple[str, ...] = ()  # of the weights that it is computed with
    commutes: bool = False


class ValueGraph:
    """Of `forward`, or of a method of the model or of a block."""

    def __init__(
        self, network: Network, sizes: Mapping[Symbol, Size], method: Node | None = None
    ) -> None:
        self.network, self.root = network, method or network.root
        self.leaves = self.root.leaves()
        state = network.state()
        self.shapes: dict[str, Hashable] = {entry.key: entry.shape for entry in state}
        self.tensors = {entry.key: entry.shares or entry.key for entry in state}
        self.value_of = {
            each: Vertex(each.label, ("input", place))
            for place, each in enumerate(self.root.inputs)
        }
        self.values = list(self.value_of.values())  # each after those that it reads
        # Where a step writes over what another reads, their order decides the result.
        # Then every step counts as an output, and none is looked through.
        self.is_ordered = _overwrites(self.leaves, self.root)
        self._add_leaves(sizes)
        counted = [leaf.outputs[0] for leaf in self.leaves] if self.is_ordered else []
        # A choice between two earlier results has no value of its own, so its parts count.
        for node in self.root.walk():
            if node.otherwise and not makes_its_result(node):
                counted += (node.outputs[0], node.otherwise, *node.needs)
        self.outputs = [self._read(each) for each in (*self.root.outputs, *counted)]

    def _add_leaves(self, sizes: Mapping[Symbol, Size]) -> None:
        nodes = list(self.network.root.walk())
        if self.root is not self.network.root:  # It may run what `forward` skips.
            nodes += self.root.walk()
        self._reused = {n.path: n.reuses for n in nodes if n.reuses}
        self._unsaved = {
            e.key: e.unsaved for n in nodes for e in n.stored if e.unsaved is not None
        }
        layers = (node for node in nodes if node.form == "layer")
        self._keys = {
            n.path: tuple(e.key for e in n.stored) for n in layers if n.stored
        }
        self._draws = 0
        ending: dict[Node, list[Node]] = {}  # by their last leaf, the inner ones first
        for node in reversed([each for each in self.root.walk() if each.needs]):
            if makes_its_result(node):
                ending.setdefault(node.leaves()[-1], []).append(node)
        for leaf in self.leaves:
            self._add_leaf(leaf, sizes)
            for node in ending.get(leaf, ()):
                self._add_choice(node)

    def _add_leaf(self, leaf: Node, sizes: Mapping[Symbol, Size]) -> None:
        reads = tuple(map(self._read, operations.operands(leaf)))
        result, *state = leaf.outputs
        if passes_on(leaf, training=False) and not self.is_ordered:
            self.value_of[result] = reads[0]
            return
        operation = operations.operation(leaf, sizes)
        path = leaf.reuses or leaf.path
        own = self._keys.get(path, ()) if leaf.form == "layer" else ()
        if leaf.form == "custom":
            own = (path + ANY_KEY,)
            self.shapes[own[0]], self.tensors[own[0]] = operation, own[0]
        if is_random_in_eval(leaf):  # Two draws are never one value.
            self._draws += 1
            operation = operation, self._draws
        if self.is_ordered:
            operation = operation, leaf.option("inplace")
        value = Vertex(leaf.path, operation, reads, own, operations.commutes(leaf))
        self._add(result, value)
        for each in state:
            part = each.label.rpartition(".")[2]
            self._add(each, Vertex(each.label, ("state", part), (value,)))

    def _add_choice(self, node: Node) -> None:
        """The step's result if it gets its optional inputs; or else what it passes on."""
        result = node.outputs[0]
        assert node.otherwise is not None
        reads = tuple(map(self._read, (result, node.otherwise, *node.needs)))
        if reads[0] is not reads[1]:
            self._add(
                result, Vertex(node.path, ("if given", reads[0].operation), reads)
            )

    def _add(self, result: Result, value: Vertex) -> None:
        self.value_of[result] = value
        self.values.append(value)

    def _read(self, result: Result) -> Vertex:
        if result not in self.value_of:
            self._add(result, self._own_tensor(result))
        return self.value_of[result]

    def _own_tensor(self, result: Result) -> Vertex:
        """A free tensor, or a parameter of a layer."""
        label = self._first_key(result.label)
        if label in self._unsaved:  # No checkpoint replaces what the constructor made.
            return Vertex(label, ("computed", self._unsaved[label]))
        keys = tuple(self._first_key(each.key) for each in result.stored) or (label,)
        # Several keys are a parametrization's, and their names tell which.
        roles = [key.rpartition(".")[2] for key in keys] if len(keys) > 1 else []
        operation = "tensor", result.type.shape, result.type.dtype, *roles
        return Vertex(label, operation, (), keys)

    def _first_key(self, key: str) -> str:
        """The key itself, or inside a `use`, that of the module which runs again."""
        path = key
        while path and path not in self._reused:
            path = path.rpartition(".")[0]
        return self._reused.get(path, path) + key.removeprefix(path)

    def used(self) -> set[Vertex]:
        """The values that reach an output."""
        found = set(self.outputs)
        for value in reversed(self.values):
            if value in found:
                found.update(value.reads)
        return found


def number(
    old: ValueGraph, new: ValueGraph, describe: Callable[[Vertex], Hashable]
) -> dict[Vertex, int]:
    """A number for each value of both graphs: the same for those that have the same
    description, and read values with the same numbers."""
    known: dict[Hashable, int] = {}
    numbers: dict[Vertex, int] = {}
    for value in (*old.values, *new.values):
        reads = [numbers[each] for each in value.reads]
        identity = describe(value), *(sorted(reads) if value.commutes else reads)
        numbers[value] = known.setdefault(identity, len(known))
    return numbers


def without_weights(value: Vertex) -> Hashable:
    """Values that this describes alike are equal, given the right weights."""
    return value.operation, len(value.keys)


def _overwrites(leaves: list[Node], root: Node) -> bool:
    """Whether a step may change a tensor that is read afterwards."""
    last_read = {each: at for at, leaf in enumerate(leaves) for each in leaf.inputs}
    last_read |= dict.fromkeys(root.outputs, len(leaves))
    shares = any(n.reuses or any(e.shares for e in n.stored) for n in leaves)
    shares |= any(each.stored for each in last_read)
    memory: dict[Result, set[Result]] = {}  # the results whose memory each may be
    needed_until = dict(last_read)  # by the result that owns the memory
    for at, leaf in enumerate(leaves):
        if shares and leaf.form == "layer" and leaf.option("max_norm") is not None:
            return True  # It rescales its weight in place.
        aliased = aliased_inputs(leaf, training=False)
        if leaf.form == "custom":  # It may give back what it reads.
            aliased = [leaf.inputs[0]]
        owners = {owner for each in aliased for owner in memory.get(each, {each})}
        writes = writes_in_place(leaf, training=False)
        if writes and any(o.origin == "tensor" or needed_until[o] > at for o in owners):
            return True
        result = leaf.outputs[0]
        memory[result] = owners or {result}
        for owner in owners:
            needed_until[owner] = max(needed_until[owner], last_read.get(result, 0))
    return False
