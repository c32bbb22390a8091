"""A loop's types in a class: the sizes that its passes change, and the lists they fill."""

from collections.abc import Iterator, Mapping, Sequence
from typing import cast

from fcgen.compiler.catalog.site import Site
from fcgen.compiler.catalog.tensors import TensorType
from fcgen.compiler.resolve import list_types, loops, steps
from fcgen.compiler.resolve.definitions import Carried, FormulaDef, StepDef
from fcgen.compiler.resolve.lists import SymbolicList
from fcgen.compiler.resolve.loop_edges import PASSES
from fcgen.compiler.resolve.plan import Ref, Step
from fcgen.compiler.resolve.scope import Scope
from fcgen.compiler.symbolic import Condition, Size, Value
from fcgen.compiler.symbolic.algebra import concatenate
from fcgen.compiler.symbolic.evaluation import fold
from fcgen.compiler.symbolic.nodes import (
    Conditional,
    FunctionCall,
    Role,
    Symbol,
    Targets,
    symbols_in,
)
from fcgen.compiler.symbolic.sums import always_has_value, listed_item
from fcgen.compiler.symbolic.types import ListOf


class Passes:
    """It guesses that a pass changes no size, and gives each that does a variable."""

    def __init__(
        self,
        step: Step,
        targets: Targets,
        items: Value,
        firsts: Sequence[TensorType],
        owner: str,
    ) -> None:
        self.step, self.targets, self.items, self.owner = step, targets, items, owner
        self.firsts = firsts  # what the first pass reads
        self.inputs = list(firsts)  # what any pass reads
        self.carried: list[Carried] = []
        self._variables: dict[tuple[int, int], Symbol] = {}  # by tensor and axis
        self._sizes: list[Carried] = []

    def widen(self, outputs: Sequence[TensorType], scope: Scope) -> bool:
        """Whether the guess was wrong, so that the body has to be walked again."""
        count = len(self._variables)
        for number, output in enumerate(outputs):
            first, input = self.firsts[number], self.inputs[number]
            steps.check_kept("a repeat", input, output)
            owner = f"{self.owner} tensor {number}"
            changed = {
                axis: loops.carried_symbol(self.step, first, axis, owner, scope)
                for axis, size in enumerate(output.shape)
                if size != input.shape[axis] and (number, axis) not in self._variables
            }
            self._variables |= {(number, axis): each for axis, each in changed.items()}
            if changed:
                self.inputs[number] = loops.with_sizes(input, changed)
        return len(self._variables) > count

    def results(self, outputs: Sequence[TensorType]) -> tuple[TensorType, ...]:
        """What the repeat gives, if any pass gives `outputs`."""
        places = sorted(self._variables)
        own = tuple(self._variables[place] for place in places)
        starts, each = (
            tuple(types[number].shape[axis] for number, axis in places)
            for types in (self.firsts, outputs)
        )
        after = fold(own, self.targets, starts, self.items, each)
        self._sizes = list(map(Carried, own, starts, each, after))
        self.carried += self._sizes
        sizes = dict(zip(places, after, strict=True))
        return tuple(
            loops.with_sizes(
                type_, {a: s for (n, a), s in sizes.items() if n == number}
            )
            for number, type_ in enumerate(self.inputs)
        )

    def collected(
        self, defined: Sequence[StepDef], types: Mapping[Ref, TensorType]
    ) -> Iterator[TensorType]:
        """The type of each list that the repeat collects."""
        assert self.step.body is not None
        conditions = {each.step: each.when for each in defined}
        for listed, parts in self.step.body.collected.items():
            # A loop that is left out has an empty list, which needs no condition.
            present = [
                (types[ref], True)
                if ref.origin == "list"
                else (_while(conditions[step], types[ref]), conditions[step])
                for step, ref in parts
            ]
            yield self._gather(listed.name, list_types.end_to_end(present))

    def joined(
        self, output: TensorType, site: Site, scope: Scope
    ) -> tuple[FormulaDef, tuple[TensorType, ...]]:
        """How a `parallel` joins its passes, each of which gives `output`; and its result."""
        name = self.step.name
        loops.require_a_pass(self.step, self.items, site)
        listed = self._gather(name, list_types.end_to_end([(output, True)]))
        passes = {PASSES: SymbolicList(name, listed, 0)}
        type_, code, made_by = steps.run_formula(self.step, site, scope, passes)
        return FormulaDef(code, made_by, ()), (type_,)

    def _gather(self, name: str, one_pass: TensorType) -> TensorType:
        """The list of what every pass adds, given the list that one adds."""
        variables = tuple(each.variable for each in self._sizes)
        changing = symbols_in((self.targets, variables, list_types.PLACE))
        listed, item = self._listed_item()
        shape = list(one_pass.shape)
        for axis, size in enumerate(shape):
            if size is item and one_pass.length == 1:
                shape[axis] = list_types.varying(listed)
            elif not symbols_in(size).isdisjoint(changing):
                wanted = f"{name}_{loops.axis_name(self.step, one_pass, axis)}"
                sizes = self._variable(f"{wanted.removesuffix('s')}s", True)
                more = concatenate(sizes, list_types.sizes_along(one_pass, axis))
                shape[axis] = list_types.varying(self._carry(sizes, (), more))
        length = one_pass.count_items
        if always_has_value(length) and symbols_in(length).isdisjoint(changing):
            length *= loops.count_of(self.step, self.items)
        else:
            count = self._variable(f"{name}_count", False)
            length = cast(Size, self._carry(count, 0, count + length))
        return TensorType(tuple(shape), one_pass.dtype, length=length)

    def _listed_item(self) -> tuple[Value, Value]:
        """A list with one item a pass, and what a pass calls that item."""
        match self.targets, self.items:
            case (_, item), FunctionCall("enumerate", (listed, *_)):
                return listed, item
            case _, FunctionCall("range", (FunctionCall("len"),)):
                return listed_item(self.targets, self.items)
        return self.items, self.targets

    def _variable(self, name: str, is_list: bool) -> Symbol:
        owner = f"{self.owner} variable {len(self.carried)}"
        return Symbol(name, Role.LOOP, ListOf(int) if is_list else int, owner)

    def _carry(self, variable: Symbol, start: Value, step: Value) -> Value:
        """The variable after the loop. It comes first, as it reads the others' old values."""
        own = Carried(variable, cast(Size, start), cast(Size, step))
        variables, starts, each, _ = zip(own, *self._sizes, strict=True)
        after = fold(variables, self.targets, starts, self.items, each)[0]
        self.carried.insert(0, own._replace(after=after))
        return after


def _while(when: Condition, type_: TensorType) -> TensorType:
    """The type of a step's result, given that the step runs."""

    def decided(size: Size) -> Size:
        if isinstance(size, Conditional) and size.condition is when:
            return cast(Size, size.then)
        return size

    return type_._replace(shape=tuple(map(decided, type_.shape)))
