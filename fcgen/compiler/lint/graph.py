"""A network with the indexes that checks share. Each is made once, when first asked."""

from collections.abc import Iterator
from functools import cached_property

from fcgen.compiler.analysis.dataflow import Dataflow, Operation, results_behind
from fcgen.compiler.analysis.gradients import passes_gradient_to
from fcgen.compiler.analysis.ranges import Ending, endings
from fcgen.compiler.catalog.families import Family
from fcgen.compiler.diagnostics import Span
from fcgen.compiler.lint.finding import Code
from fcgen.compiler.read.spec import Spec
from fcgen.compiler.resolve.definitions import Definition, StepDef, all_steps
from fcgen.compiler.resolve.network import Network, Node, Result, Stored

_LEAVES = ("layer", "formula", "custom")


class Graph:
    def __init__(self, spec: Spec, network: Network) -> None:
        self.spec = spec
        self.network = network
        self.nodes = list(network.root.walk())
        self.leaves = [node for node in self.nodes if node.form in _LEAVES]
        self.makers = {each: leaf for leaf in self.leaves for each in leaf.outputs}
        self.flow = Dataflow(network, training=True)

    def line(self, node: Node) -> str:
        return self.spec.line(node.span)

    def named(self, node: Node) -> str:
        """Another layer, as a message points to it."""
        return f"{node.title} on {self.line(node)}"

    def layers(self, *families: Family) -> Iterator[Node]:
        """The layers of these families. `flow.having` finds tensor functions too."""
        return (each.node for each in self.flow.having(*families) if each.is_layer)

    @cached_property
    def endings(self) -> dict[Operation, Ending]:
        return endings(self.flow)

    @cached_property
    def readers(self) -> dict[Result, list[Node]]:
        readers: dict[Result, list[Node]] = {}
        for leaf in self.leaves:
            for each in set(leaf.inputs):
                readers.setdefault(each, []).append(leaf)
        return readers

    def count_uses(self, result: Result) -> int:
        """How many leaves read it. Being an output counts as one more."""
        return len(self.readers.get(result, ())) + self.network.outputs.count(result)

    @cached_property
    def parents(self) -> dict[Node, Node]:
        return {child: node for node in self.nodes for child in node.children}

    def help_for_activation(self, activation: Node, help: str) -> str:
        """The help for an activation too many. An mlp's own has no line to remove."""
        around = self.parents.get(self.parents[activation])
        if around and around.title == "mlp":
            return "an mlp ends with its activation: move its last width to a linear after it"
        return help

    @cached_property
    def _ignored_by_all_uses(self) -> dict[str, frozenset[str]]:
        ignored: dict[str, frozenset[str]] = {}
        for node in self.nodes:
            if node.form == "block":
                ignored[node.title] = node.ignore & ignored.get(node.title, node.ignore)
        return ignored

    def classes_to_check(self, code: Code) -> Iterator[Definition]:
        """For a check that reads classes as written: all, unless every use ignores it."""
        for each in self.network.definitions:
            if code.name not in self._ignored_by_all_uses.get(each.name, ()):
                yield each

    @cached_property
    def _definitions(self) -> dict[tuple[Span, str], StepDef]:
        return {
            (each.step.entry.span, each.step.entry.kind): each
            for definition in self.network.definitions
            for each in all_steps(definition.steps)
        }

    def definition_of(self, node: Node) -> StepDef | None:
        """The step that the node is an instance of. A `use` has none."""
        return self._definitions.get((node.span, node.title))

    @property
    def has_inits(self) -> bool:
        steps = (s for each in self.network.definitions for s in all_steps(each.steps))
        return self.spec.has_inits or any(each.step.entry.init for each in steps)

    @cached_property
    def _by_path(self) -> dict[str, Node]:
        return {leaf.path: leaf for leaf in self.leaves}

    def owner(self, leaf: Node) -> Node:
        """The leaf itself, or under `use` the first call of the module that runs again."""
        return self._by_path.get(leaf.reuses, leaf) if leaf.reuses else leaf

    def tied_to(self, leaf: Node) -> Node | None:
        """The layer whose weight this one was given by `tie`."""
        key = next((entry.shares for entry in leaf.stored if entry.shares), None)
        return self._by_path[key.removesuffix(".weight")] if key else None

    def weights(self, leaf: Node) -> list[Stored]:
        return [entry for entry in self.owner(leaf).stored if not entry.buffer]

    def trains(self, leaf: Node) -> bool:
        return any(not entry.frozen for entry in self.weights(leaf))

    def updates_statistics(self, norm: Node) -> bool:
        return any(each.buffer and not each.frozen for each in self.owner(norm).stored)

    @cached_property
    def fixed_tensors(self) -> frozenset[str]:
        """The labels of the model's own tensors that are buffers or frozen."""
        blocks = (node for node in self.nodes if node.form == "block")
        stored = (entry for block in blocks for entry in block.stored)
        fixed = {entry.key for entry in stored if entry.buffer or entry.frozen}
        for each in self.readers:
            if each.stored and all(x.buffer or x.frozen for x in each.stored):
                fixed.add(each.label)
        return frozenset(fixed)

    @cached_property
    def reach_output(self) -> set[Result]:
        return results_behind(self.network.outputs, self.leaves)

    @cached_property
    def receive_gradient(self) -> set[Result]:
        """The results that a gradient from the outputs can flow back to."""
        floats = (each for each in self.network.outputs if each.type.is_float)
        return results_behind(floats, self.leaves, passes_gradient_to)
