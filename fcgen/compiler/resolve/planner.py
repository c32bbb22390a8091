"""From a spec to plans: every layer gets its name, and every name its meaning."""

from collections import Counter
from collections.abc import Callable, Collection
from typing import Concatenate, ParamSpec

from fcgen.compiler import limits
from fcgen.compiler.catalog.layers import KINDS
from fcgen.compiler.diagnostics import Findings, Problem, Span
from fcgen.compiler.read.spec import Block, Entry, Given, Spec
from fcgen.compiler.resolve import edges, loop_edges, names, optional, parametrizing
from fcgen.compiler.resolve.chosen import check_not_hidden, join_choices
from fcgen.compiler.resolve.methods import plan_method
from fcgen.compiler.resolve.namespace import Namespace, not_a_chain
from fcgen.compiler.resolve.outputs import plan_outputs
from fcgen.compiler.resolve.plan import Body, Holder, Plan, Ref, Step, StepForm
from fcgen.compiler.resolve.shorthands import FORMULAS, MLP_WIDTH, expand_mlp
from fcgen.compiler.resolve.signature import size_names

_Rest = ParamSpec("_Rest")
_FORMS: dict[str, StepForm] = {
    "repeat": "repeat",
    "mlp": "repeat",
    "parallel": "repeat",
    "sequential": "group",
    "residual": "group",
    "layer": "choice",
    "use": "use",
    "module": "custom",
    **dict.fromkeys(FORMULAS, "formula"),
}


def plan_spec(spec: Spec, findings: Findings) -> tuple[Plan, dict[str, Plan]]:
    """The model's plan, and each block's."""
    planner = _Planner(spec, findings)
    planner.check(names.check_class, spec.model.name, "the model")
    if spec.container.value is not None:
        planner.check(names.check_attribute, spec.container, "the container")
    if twin := spec.blocks.get(spec.model.name.value):
        planner.duplicate(*twin.name, spec.model.name.span)
    return planner.plan(spec.model, spec.style == "sequential"), planner.all_blocks()


def plan_library(spec: Spec, findings: Findings) -> dict[str, Plan]:
    return _Planner(spec, findings).all_blocks()


class _Planner:
    def __init__(self, spec: Spec, findings: Findings) -> None:
        self.spec = spec
        self.findings = findings
        self.classes = {spec.model.name.value, *spec.blocks}
        self.blocks: dict[str, Plan] = {}
        self.open_blocks: list[str] = []

    def check(
        self,
        check: Callable[Concatenate[Given, _Rest], None],
        given: Given,
        *args: _Rest.args,
        **kwargs: _Rest.kwargs,
    ) -> None:
        """Run the check, and report what it raises as a mistake in `given`."""
        with self.findings.catching(given.span):
            check(given, *args, **kwargs)

    def duplicate(self, name: str, span: Span, first: Span) -> None:
        message = f"{name} is given twice, on lines {first.line} and {span.line}"
        if first.path != span.path:
            message = f"{name} is given twice, here and on {self.spec.line(first)}"
        self.findings.add(span, "duplicate-name", message, "rename one of them")

    def all_blocks(self) -> dict[str, Plan]:
        for name, block in self.spec.blocks.items():
            self.check(names.check_class, block.name, "a block")
            self.block(name, block.name.span)
        return self.blocks

    def block(self, name: str, span: Span) -> Plan:
        if name in self.open_blocks:
            start = self.open_blocks.index(name)
            cycle = " -> ".join([*self.open_blocks[start:], name])
            help = "a block cannot contain itself; use a repeat for copies"
            raise Problem("block-cycle", f"blocks use each other: {cycle}", help, span)
        if len(self.open_blocks) >= limits.NESTING:
            message = f"blocks nest more than {limits.NESTING} deep"
            raise Problem("limit", message, "flatten some of them", span)
        if name not in self.blocks:
            self.open_blocks.append(name)
            self.blocks[name] = self.plan(self.spec.blocks[name], by_position=False)
            self.open_blocks.pop()
        return self.blocks[name]

    def plan(self, block: Block, by_position: bool) -> Plan:
        taken: dict[str, Span] = {}
        for param in block.params.values():
            self.check(names.check_argument, param.name, "a param", self.classes)
        sizes = size_names(block)
        for size in sizes.values():
            self.check(names.check_argument, size, "a size", self.classes)
        for each in block.inputs:
            self.check(names.check_name, each.name, "an input")
            taken[each.name.value] = each.name.span
        tensors = self.tensors(block, taken)
        optional.check_order(block, self.findings)
        inputs = tuple(
            Ref(each.name.value, "input", is_optional=each.optional and number > 0)
            for number, each in enumerate(block.inputs)
        )
        first = inputs[0] if inputs else Ref("input", "input")
        results = {ref.name: ref for ref in (first, *inputs, *tensors)}
        space = Namespace(results, (first,), {*block.params, *sizes}, by_position)
        steps = self.steps(block.layers, space, taken, repeats=0)
        outputs = plan_outputs(block, space, self.classes, self.findings)
        if by_position:
            self.check_chain(block, outputs == space.prev[:1])
        count = 1 + sum(step.size for step in steps)
        plan = Plan(block, inputs, tensors, steps, outputs, by_position, count)
        # What a layer with a mistake reads is not known.
        if all(step.form != "broken" for step in steps):
            for method in block.methods:
                with self.findings.catching(method.name.span):
                    plan.methods.append(plan_method(method, plan, space))
        return plan

    def tensors(self, block: Block, taken: dict[str, Span]) -> tuple[Ref, ...]:
        refs: list[Ref] = []
        for tensor in block.tensors:
            holder, item = names.split_item(tensor.name)
            self.check(names.check_attribute, holder, "a tensor")
            own = [names.result_name(tensor.name)]
            if item:
                before = refs[-1].key if refs else ""
                self.check(names.check_listed, tensor.name, before, tensor.buffer)
            if item == "0":
                own.append(holder.value)
            for name in own:
                if name in taken:
                    self.duplicate(name, holder.span, taken[name])
                taken[name] = holder.span
            refs.append(Ref(own[0], "tensor", key=tensor.name.value))
        return tuple(refs)

    def check_chain(self, block: Block, gives_last: bool) -> None:
        unfit = [("a second input", each.name) for each in block.inputs[1:2]]
        unfit += [("a free tensor", each.name) for each in block.tensors[:1]]
        unfit += [("a named output", each) for each in block.output_names[:1]]
        if not gives_last and not block.output_names:
            unfit += [("this output", given) for given in block.outputs[:1]]
        for what, given in unfit:
            self.findings.add_problem(not_a_chain(what, given.span), given.span)

    def steps(
        self,
        entries: Collection[Entry],
        space: Namespace,
        taken: dict[str, Span],
        repeats: int,
    ) -> list[Step]:
        given: dict[str, Span] = {}
        for written in filter(None, (entry.name for entry in entries)):
            holder, _ = names.split_item(written)
            given[names.result_name(written)] = given[holder.value] = written.span
        space.later = given
        counts: Counter[str] = Counter()
        holders: dict[str, Holder] = {}
        steps = []
        for entry in entries:
            stem = names.stem(entry)
            counts[stem] += 1
            if entry.name is not None:
                name = names.result_name(entry.name)
                self.check_step_name(entry.name, space, taken)
            else:
                name = names.numbered(stem, counts[stem])
                clash = given.get(name) or taken.get(name)
                if clash and entry.kind and not space.by_position:
                    self.findings.add(
                        clash,
                        "duplicate-name",
                        f"{name} is also the automatic name of the {entry.kind} on "
                        f"line {entry.span.line}",
                        f"choose another name, or give that {entry.kind} a name",
                    )
            taken.setdefault(name, entry.name.span if entry.name else entry.span)
            step = self.step(entry, name, space, repeats)
            if entry.name is not None and name != entry.name.value:
                self.check(self.add_to_holder, entry.name, step, space, holders, taken)
            space.add(step)
            steps.append(step)
        return steps

    def check_step_name(
        self, name: Given, space: Namespace, taken: dict[str, Span]
    ) -> None:
        if names.split_item(name)[1]:
            self.check(names.check_item, name)
            name = Given(names.result_name(name), name.span)
        else:
            self.check(names.check_attribute, name, "a layer", space.by_position)
        earlier = space.steps.get(name.value)
        if name.value in taken and (earlier is None or earlier.entry.name):
            self.duplicate(*name, taken[name.value])
        elif earlier is not None:
            space.steps.pop(name.value)  # By position, an automatic name makes no key.
        if space.body and space.body.is_flat:
            problem = not_a_chain("a name inside a repeat", name.span)
            self.findings.add_problem(problem, name.span)

    def add_to_holder(
        self,
        name: Given,
        step: Step,
        space: Namespace,
        holders: dict[str, Holder],
        taken: dict[str, Span],
    ) -> None:
        """Put a layer named `layers.0` into `layers`."""
        (holder, span), item = names.split_item(name)
        if space.by_position:
            raise not_a_chain("a name with a dot", span)
        if step.form in ("formula", "use"):
            message = f"{step.entry.kind} makes no module to put in {holder}"
            raise Problem("bad-name", message, f"name it {step.name}")
        if holder not in holders:
            if holder in taken:
                self.duplicate(holder, span, taken[holder])
            holders[holder], taken[holder] = Holder(holder), span
        holders[holder].add(step, item)

    def step(self, entry: Entry, name: str, space: Namespace, repeats: int) -> Step:
        form: StepForm = "block" if entry.is_block else _FORMS.get(entry.kind, "layer")
        if entry.kind == "mlp" and not entry.is_block and not entry.broken:
            entry = expand_mlp(entry)
        step = Step(entry, form, name, gives=(Ref(name, "step"),))
        step.kind = KINDS.get(entry.kind) if form == "layer" else None
        with self.findings.catching(entry.span):
            optional.split_condition(step, space)
            if form in ("group", "repeat"):
                self.open_body(step, space, repeats)
            elif form == "choice" and not entry.broken:
                self.open_choices(step, space)
            if not entry.broken:
                self.connect(step, space)
                optional.check_reads(step, space)
                _measure_depth(step)
                return step
        step.form = "broken"
        # Where it surely reads the result before it, later layers can still be checked.
        is_simple = entry.name is None and not entry.sources and len(space.prev) == 1
        step.reads = space.prev if is_simple else ()
        return step

    def connect(self, step: Step, space: Namespace) -> None:
        entry = step.entry
        match step.form:
            case "layer":
                edges.connect_layer(step, space)
            case "formula":
                edges.connect_formula(step, space)
            case "use":
                edges.connect_use(step, space)
            case "custom":
                edges.connect_inputs(step, space, 1, limits.NODES)
            case "block":
                block = step.block = self.block(entry.kind, entry.span)
                step.size = block.size
                if block.source.broken:
                    step.form = "broken"
                    return
                edges.connect_block(step, space, block)
            case _:
                count = len(step.body.inputs) if step.body else 1
                edges.connect_inputs(step, space, count, count)
        if len(step.gives) > 1 and space.by_position:
            raise not_a_chain("a block with several outputs", entry.span)
        if len(step.gives) > 1 and entry.when:
            message = "`when` cannot leave out a block that gives several results"
            help = "put the condition on the layers inside the block"
            raise Problem("bad-when", message, help, entry.when.span)
        if entry.tie:
            edges.connect_tie(step, space)
        if entry.parametrize:
            parametrizing.check_step(step)
        if entry.init and step.form != "layer":
            init = next(iter(entry.init.values()))
            help = "put init on the layers themselves, or by kind at the top level"
            message = f"init is for layers, not for {entry.kind}"
            if step.form == "choice":
                message = "init needs a layer whose kind is written out"
            raise Problem("bad-init", message, help, init.span)
        if entry.frozen and step.form in ("formula", "use"):
            message = f"{entry.kind} has no parameters of its own to freeze"
            help = "put frozen on the layer that holds them"
            raise Problem("unknown-key", message, help, entry.frozen.span)

    def open_choices(self, step: Step, space: Namespace) -> None:
        input = Ref("input", "input")
        inner = Namespace({"input": input}, (input,), space.values, False)
        steps = [self.step(entry, step.name, inner, 0) for entry in step.entry.layers]
        body = Body((input,), by_position=True, is_flat=False, is_parallel=False)
        body.steps = steps
        join_choices(step, body)

    def open_body(self, step: Step, space: Namespace, repeats: int) -> None:
        entry, is_repeat = step.entry, step.form == "repeat"
        if is_repeat and repeats >= limits.NESTED_REPEATS:
            message = f"repeats nest more than {limits.NESTED_REPEATS} deep"
            raise Problem("limit", message, "move the inner ones into a block")
        values = space.values
        if is_repeat and (targets := entry.options.get("for")):
            listed = targets.value if type(targets.value) is tuple else (targets.value,)
            for target in set(listed) - {MLP_WIDTH, "_"}:
                given = Given(target, targets.span)
                self.check(check_not_hidden, given, entry.layers)
                self.check(names.check_argument, given, "a loop variable", self.classes)
                if listed.count(target) > 1:
                    self.duplicate(target, targets.span, targets.span)
            values = {*values, *listed}
        is_parallel = entry.kind == "parallel"
        by_position = not is_parallel and (space.by_position or not is_repeat)
        count = 1 if by_position else loop_edges.count_carried(entry)
        inputs = tuple(Ref("input", "input") for _ in range(count))
        body = Body(inputs, by_position, by_position and is_repeat, is_parallel)
        body.given = space.given.union(step.needs)
        results = {"input": body.input}
        inner = Namespace(results, inputs, values, by_position, body, space)
        if is_repeat:
            repeats += 1
        body.steps = self.steps(entry.layers, inner, {}, repeats)
        space.private.update(dict.fromkeys((*inner.later, *inner.private), step.name))
        step.body, step.size = body, 1 + sum(each.size for each in body.steps)
        loop_edges.close_body(step, inner)


def _measure_depth(step: Step) -> None:
    """A constructor follows sizes into its blocks, and Python nests only 20 loops."""
    container = step.body or step.block
    depth = step.reuses.depth if step.reuses else 0
    if container is not None:
        depth = max((each.depth for each in container.steps), default=0)
    if step.form == "repeat":
        depth += 1
    if step.entry.when or step.needs:
        depth += 1
    if depth > limits.CONTROL:
        message = f"repeats and `when`s nest more than {limits.CONTROL} deep"
        raise Problem("limit", message, "flatten some of them, here or in the blocks")
    step.depth = depth
