"""The loops of a method: a repeat that no nn.Sequential can run, and a `parallel`."""

import re
from collections.abc import Callable, Mapping, Sequence
from itertools import takewhile

from fcgen.compiler.emit.forward.nesting import nest
from fcgen.compiler.emit.forward.parameters import parameter_code
from fcgen.compiler.emit.forward.sites import StepCode
from fcgen.compiler.emit.forward.values import Values
from fcgen.compiler.emit.python.code import TENSORS, UNUSED, is_a
from fcgen.compiler.emit.python.names import with_names
from fcgen.compiler.emit.python.statements import (
    Assign,
    Continue,
    Evaluate,
    For,
    If,
    Statement,
    all_values,
)
from fcgen.compiler.emit.units import File, Unit, handed_back
from fcgen.compiler.resolve.definitions import RepeatDef, StepDef
from fcgen.compiler.resolve.dependencies import is_size
from fcgen.compiler.resolve.names import is_identifier
from fcgen.compiler.resolve.plan import Body, Ref, Step
from fcgen.compiler.symbolic import Expr, Value
from fcgen.compiler.symbolic.nodes import (
    Attribute,
    Comprehension,
    FunctionCall,
    Index,
    ListDisplay,
    Name,
    Starred,
    Symbol,
    call,
    rewrite,
    rewrite_inside,
    symbols_in,
    walk,
)


class LoopWriter:
    """`module` gives the code for a step's module, and `write` a step's statements."""

    def __init__(
        self,
        file: File,
        unit: Unit,
        values: Values,
        module: Callable[[Step], Expr],
        write: Callable[[StepDef], list[Statement]],
    ) -> None:
        self.file, self.unit, self.module, self.write = file, unit, module, write
        self.values, self.variables = values, values.variables
        self.in_hand: dict[Step, Expr] = {}  # the variable that a loop gives a module

    def start_lists(self, step: Step) -> list[Statement]:
        return [
            Assign(self.variables.define_list(ref), ListDisplay(()), TENSORS)
            for ref in step.collects
        ]

    def repeat(self, step: Step, repeat: StepDef) -> Statement:
        """`step` is the repeat, or a `use` of it. Its results hold the starts."""
        body, made = _parts(repeat)
        carried = tuple(self.variables[ref] for ref in step.gives)
        block, statements = self.variables.temporary("block"), list[Statement]()
        given = dict(zip(body.outputs, carried, strict=True))
        if body.is_one_block:
            own = dict(zip(body.inputs, carried, strict=True))
            arguments = [own.get(r, self.variables[r]) for r in body.steps[0].reads]
            if made.steps[0].when is not True:
                skip: list[Statement] = [Assign(carried[0], arguments[0]), Continue()]
                statements.append(If(is_a(block, "nn.Identity"), skip, []))
            added = [[ref for _, ref in parts] for parts in body.collected.values()]
        else:
            arguments = [*carried, *self._surroundings(repeat)]
            added = [[ref] for ref in handed_back(repeat)]
            given |= {r: self._new(r) for (r,) in added if r not in given}
        targets = tuple(given.values())
        target = targets if len(targets) > 1 else targets[0]
        statements.append(Assign(target, call(block, *arguments)))
        for listed, refs in zip(step.collects, added, strict=True):
            statements += (self._add(listed, ref, given[ref]) for ref in refs)
        return For(block, self._modules(repeat.step), statements)

    def _new(self, ref: Ref) -> Expr:
        """A variable for what one pass adds to a list."""
        wanted = f"new_{ref.name}s" if ref.origin == "list" else ref.name
        return self.variables.fresh(wanted)

    def _add(self, listed: Ref, ref: Ref, value: Value) -> Statement:
        how = "extend" if ref.origin == "list" else "append"
        return Evaluate(call(Attribute(self.variables[listed], how), value))

    def gather(self, listed: Ref, parts: Sequence[tuple[Step, Ref]]) -> list[Statement]:
        """In the class of a repeat's passes, the list that one pass adds."""
        # A loop that is left out has an empty list, which needs no condition.
        conditions = [r.origin == "list" or self.file.defined[s].when for s, r in parts]
        always = len(list(takewhile(lambda when: when is True, conditions)))
        firsts = ListDisplay(
            tuple(
                Starred(self.variables[r]) if r.origin == "list" else self.variables[r]
                for _, r in parts[:always]
            )
        )
        if all(when is False for when in conditions[always:]):
            self.variables.bind(listed, firsts)
            return []
        variable = self.variables.define_list(listed)
        lines: list[Statement] = [Assign(variable, firsts, None if always else TENSORS)]
        for (step, ref), when in zip(parts[always:], conditions[always:], strict=True):
            add = self._add(listed, ref, self.variables[ref])
            if when is True:
                lines.append(add)
            elif when is not False:
                lines.append(If(self.values.condition(when, step.name), [add], []))
        return lines

    def parallel(self, step: Step, parallel: StepDef) -> StepCode:
        """`step` is the `parallel`, or a `use` of it."""
        body, made = _parts(parallel)
        assert made.join is not None
        x, branch = self.variables[step.reads[0]], self._branch(parallel.step)
        if body.lone is None:
            value: Value = call(branch, x, *self._surroundings(parallel))
            loop = For(branch, self._modules(parallel.step), [])
        else:
            self.in_hand[body.lone] = branch
            for ref in body.lone.parameters.values():
                assert ref.path is not None
                self.variables.bind(ref, parameter_code(ref.path, branch))
            loop, value = self._in_place(parallel, x, branch)
        passes: Expr = Comprehension(value, loop.targets, loop.items, False)
        before: tuple[Statement, ...] = ()
        if loop.body:
            passes = self.variables.fresh("outputs")
            loop.body.append(Evaluate(call(Attribute(passes, "append"), value)))
            before = Assign(passes, ListDisplay(()), TENSORS), loop

        def with_passes(part: Expr) -> Value:
            return passes if part is Name("$0") else rewrite_inside(part, with_passes)

        return StepCode(rewrite(made.join.code, with_passes), before)

    def _branch(self, parallel: Step) -> Name:
        """`table`, for an item of `tables`."""
        name = re.sub(r"(?<=.[cs]h)es$|(?<=..[^isu])s$", "", parallel.name)
        is_fit = is_identifier(name) and name not in self.file.class_names
        if name == parallel.name or not is_fit:
            name = "branch"
        return self.variables.temporary(name, object)

    def _in_place(self, parallel: StepDef, x: Expr, branch: Name) -> tuple[For, Value]:
        """A loop that runs the body's steps in this method, and what a pass then gives."""
        body, made = _parts(parallel)
        targets = made.targets if isinstance(made.targets, tuple) else (made.targets,)
        own = {  # `_` is for what nothing reads, such as a layer's second result.
            e: self.variables.temporary("i" if e.id == "_" else e.id, (e.type, "item"))
            for e in targets
        }
        self.values.loop_variables |= own
        with self.variables.in_loop(body.input, x, made.input):
            written = [line for each in made.steps for line in self.write(each)]
            value: Value = self.variables[body.output]
            *lines, _ = nest([*written, Evaluate(value)], self.variables, lambda *_: "")
            match lines[-1]:
                case Assign(target, last) if target is value:
                    value, lines = last, lines[:-1]
            names = self.variables.name_in_loop(made.steps, [*lines, Evaluate(value)])
        *lines, end = with_names([*lines, Evaluate(value)], names)
        assert isinstance(end, Evaluate)
        read = set(walk(all_values([*lines, end])))
        used = {symbol: name for symbol, name in own.items() if name in read}
        return For(*self._header(parallel, branch, used), lines), end.value

    def _header(
        self, parallel: StepDef, branch: Name, used: Mapping[Symbol, Expr]
    ) -> tuple[Value, Value]:
        """The targets and the items of a loop over the modules that reads `used` too."""
        _, made = _parts(parallel)
        modules = self._modules(parallel.step)
        if not used:
            return branch, modules
        if list(used) == [_counter(made)]:
            return (*used.values(), branch), call("enumerate", modules)
        items = made.items
        if isinstance(items, Expr) and any(map(is_size, symbols_in(items))):
            # While torch.fx traces, a size that is read from a tensor is no number.
            items = self.values.attributes.store(items, f"{parallel.step.name}_items")
        match items := self.values.read(items):
            case FunctionCall("list", (iterator,)):
                items = iterator
        targets = rewrite(made.targets, lambda each: dict(used).get(each, UNUSED))
        return (targets, branch), call("zip", items, modules, strict=True)

    def _surroundings(self, loop: StepDef) -> list[Expr]:
        """What the class of a loop's passes takes after its input."""
        body, _ = _parts(loop)
        sizes = self.file.body_class(loop, self.unit).sizes
        return [
            *(self.variables[ref] for ref in body.outer_results),
            *map(self.module, body.outer_modules),
            *map(self.values.symbol, sizes),
        ]

    def _modules(self, loop: Step) -> Expr:
        modules = self.module(loop)
        if isinstance(modules, Index):  # To a type checker, an item is any module.
            return call(Attribute(modules, "children"))
        return modules


def _parts(loop: StepDef) -> tuple[Body, RepeatDef]:
    assert loop.step.body is not None and isinstance(loop.made, RepeatDef)
    return loop.step.body, loop.made


def _counter(loop: RepeatDef) -> Symbol | None:
    """The loop's variable that counts its passes from 0, if it has one."""
    match loop.targets, loop.items:
        case Symbol() as counter, FunctionCall("range", (_,)):
            return counter
        case (counter, _), FunctionCall("enumerate", (_,)):
            return counter
        case Symbol() as counter, tuple(items) if counter.type is int:
            return counter if items == tuple(range(len(items))) else None
        case (counter, *_), tuple(rows) if counter.type is int:
            firsts = [row[0] if type(row) is tuple else None for row in rows]
            return counter if firsts == list(range(len(rows))) else None
    return None
