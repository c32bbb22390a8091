"""Walking the model with real values: repeats are unrolled and blocks opened."""

from dataclasses import replace
from functools import partial

from fcgen.compiler import limits
from fcgen.compiler.diagnostics import Findings, Problem, Span
from fcgen.compiler.read.spec import Spec
from fcgen.compiler.resolve import (
    block_uses,
    chosen,
    leaves,
    presence,
    signature,
    steps,
)
from fcgen.compiler.resolve.counting import check_layer_count
from fcgen.compiler.resolve.final_state import called_again
from fcgen.compiler.resolve.frames import (
    Called,
    Frame,
    NodeFields,
    Place,
    trail,
    with_values,
)
from fcgen.compiler.resolve.loops import TooManyLayers, known_loop_of, require_a_pass
from fcgen.compiler.resolve.network import Node, Progress, Result
from fcgen.compiler.resolve.parameter_reads import parameter_results
from fcgen.compiler.resolve.plan import Body, MethodPlan, Plan, Ref, Step
from fcgen.compiler.resolve.reuse import as_second_call
from fcgen.compiler.resolve.scope import Scope
from fcgen.compiler.resolve.tensors import resolve_tensors, stored_entries
from fcgen.compiler.symbolic import Expr, Value
from fcgen.compiler.symbolic.evaluation import bind_targets

_WITH_TRAIL = ("mismatch", "too-small", "not-divisible", "free-size", "batch-axis")


class InstanceBuilder:
    def __init__(
        self, spec: Spec, findings: Findings, progress: Progress, is_brief: bool
    ) -> None:
        """With `is_brief`, a repeat stops once its passes only repeat themselves."""
        self.is_brief = is_brief
        self.spec = spec
        self.findings = findings
        self.progress = progress
        self.requirements: dict[Expr, Span] = {}
        self.failed: set[Span] = set()  # steps with a mistake in them, however deep
        self.layers = 0
        self.absent: set[Result] = set()  # the inputs that blocks' callers leave out

    def model(self, plan: Plan, names: dict[str, Value]) -> Node | None:
        source = plan.source
        check_layer_count(plan, Scope(names))
        ignore = frozenset(given.value for given in self.spec.file.ignore)
        frame = Frame(Scope(names), signature.size_names(source), ignore=ignore)
        if plan.by_position:
            frame = frame.inside(self.spec.container.value or "", by_position=True)
        inputs = self.progress.inputs
        for ref, input in zip(plan.inputs, source.inputs, strict=False):
            with self.findings.catching(input.shape.span):
                type_ = signature.input_type(input, frame.scope)
                inputs.append(Result(ref.name, type_, "input"))
                frame.results[ref] = inputs[-1]
        inside = self._contents(plan, frame)
        frame.called.clear()  # It holds the frame itself, which is slow to collect.
        if inside is None:
            return None
        outputs, fields = inside
        name, span = source.name
        root = Node("block", name, "", name, span, tuple(inputs), outputs, **fields)
        root.ignore = ignore
        return presence.without(root, self.absent) if self.absent else root

    def _method(self, method: MethodPlan, frame: Frame) -> Node:
        name, span = method.name
        inputs, outputs = (
            tuple(frame.results[ref] for ref in side)
            for side in (method.inputs, method.outputs)
        )
        children = tuple(frame.called[step].node for step in method.steps)
        path = frame.prefix + name
        node = Node("group", name, path, name, span, inputs, outputs, children=children)
        return presence.without(node, self.absent.difference(inputs))

    def _contents(
        self, plan: Plan, frame: Frame
    ) -> tuple[tuple[Result, ...], NodeFields] | None:
        """The outputs and other fields of a block's node, from a frame that holds its inputs."""
        report = partial(self.findings.add_problem, notes=frame.notes)
        tensors = resolve_tensors(plan.source, frame.scope, report)
        stored = stored_entries(tensors, frame.prefix, frame.frozen)
        for ref in plan.tensors:
            if tensor := tensors.get(ref.name):
                key = frame.prefix + ref.key
                frame.results[ref] = Result(key, tensor.type, "tensor")
        children = self._steps(plan.steps, frame)
        if not all(ref in frame.results for ref in plan.outputs):
            return None
        methods = () if self.failed or self.findings.errors else plan.methods
        return tuple(frame.results[ref] for ref in plan.outputs), {
            "options": tuple((k, frame.scope.names[k]) for k in plan.source.params),
            "stored": stored,
            "children": children,
            "methods": tuple(self._method(each, frame) for each in methods),
        }

    def _steps(
        self, listed: list[Step], frame: Frame, by_name: bool = True
    ) -> tuple[Node, ...]:
        nodes = []
        for step in listed:
            name = step.key
            if frame.positions is not None and not step.is_spliced:
                position = next(frame.positions)
                name = name if step.entry.name and by_name else str(position)
            inputs = tuple(
                frame.results[r] for r in step.all_reads if r in frame.results
            )
            start = len(self.progress.steps)
            node = self._step(step, name, inputs, frame)
            self.progress.note(start, node, step.entry.span)
            if node is not None:
                nodes.append(node)
                frame.called[step] = Called(node, frame)
                frame.results.update(zip(step.gives, node.outputs, strict=True))
                if step.collects:
                    frame.lists.update(zip(step.collects, node.collected, strict=True))
                if step.parameters:
                    frame.results.update(parameter_results(step, node))
            elif step.kind and step.kind.keeps_shape and inputs and step.reads:
                # Its shape is known despite the mistake, so later layers are checked.
                frame.results[step.gives[0]] = inputs[0]
            else:
                for ref in step.gives:
                    frame.results.pop(ref, None)
                for ref in step.collects:
                    frame.lists.pop(ref, None)
        return tuple(nodes)

    def _step(
        self, step: Step, name: str, inputs: tuple[Result, ...], frame: Frame
    ) -> Node | None:
        self._count(step)
        if step.form == "broken" or len(inputs) < len(step.all_reads):
            return None
        if step.lists and not all(ref in frame.lists for ref in step.lists.values()):
            return None
        if step.needs and not all(ref in frame.results for ref in step.needs):
            return None
        entry, read = step.entry, inputs[: len(step.reads)]
        site = steps.open_site(step, [each.type for each in inputs])
        site.labels = tuple(each.label for each in read)
        node = None
        try:
            if entry.ignore or entry.frozen:
                frozen = frame.scope.condition(entry.frozen, "frozen", False) is True
                frame = replace(
                    frame,
                    ignore=frame.ignore.union(given.value for given in entry.ignore),
                    frozen=frame.frozen or frozen,
                    holds_statistics=frame.holds_statistics
                    or (frozen and entry.holds_statistics),
                )
            path = frame.lone_path if step.makes_module else ""
            place = Place(step, name, inputs, site, frame, path)
            if frame.scope.condition(entry.when, "when", True):
                node = self._run(place)
                if entry.when and node:
                    before, after = read[step.passes_on], node.outputs[0]
                    steps.check_kept("a layer with `when`", before.type, after.type)
                if step.needs and node:
                    node = presence.marked(node, place)
            else:
                node = self._skip(place)
        except Problem as problem:
            node = None
            site.problems.append(problem)
        for each in site.problems:
            shapes = map(trail, read[:3]) if each.code.endswith(_WITH_TRAIL) else ()
            self.findings.add_problem(each, entry.span, (*shapes, *frame.notes))
        if node is None:
            self.failed.add(entry.span)
        for requirement in site.requirements:
            self.requirements.setdefault(requirement.condition, entry.span)
        return node

    def _count(self, step: Step) -> None:
        self.layers += 1
        if self.layers > limits.LAYERS:
            raise TooManyLayers(step.entry.span)

    def _run(self, place: Place) -> Node | None:
        match place.step.form:
            case "layer":
                return leaves.layer(place, self.spec)
            case "formula":
                return leaves.formula(place)
            case "custom":
                return leaves.custom(place)
            case "block":
                return self._block(place)
            case "group":
                return self._group(place)
            case "choice":
                return self._choice(place)
            case "repeat":
                return self._repeat(place)
        return self._use(place)

    def _skip(self, place: Place) -> Node:
        step, frame = place.step, place.frame
        if step.is_spliced:
            self._skip_positions(step, frame)
        is_module = step.makes_module or frame.positions is not None
        passed = (place.inputs[step.passes_on],)
        return place.node(
            "skipped",
            passed,
            is_module=is_module and not step.is_spliced,
            collected=((),) * len(step.collects),
        )

    def _skip_positions(self, step: Step, frame: Frame) -> None:
        """Each layer of a spliced repeat keeps its position, as an nn.Identity."""
        assert step.body is not None and frame.positions is not None
        for names in self._passes(step, frame):
            inner = replace(frame, scope=frame.scope.with_names(names))
            for each in step.body.steps:
                self._count(each)
                if each.is_spliced:
                    self._skip_positions(each, inner)
                else:
                    next(frame.positions)

    def _block(self, place: Place) -> Node | None:
        step, site, frame = place.step, place.site, place.frame
        plan = step.block
        assert plan is not None
        given = block_uses.block_arguments(step, frame.scope, site.problems)
        if given is None:
            return None
        steps.check_batched(site)
        scope = Scope(block_uses.bind_block(plan.source, site, given))
        declared = [signature.input_type(each, scope) for each in plan.source.inputs]
        block_uses.check_block_inputs(plan.source, site, declared)
        span = step.entry.span
        note = f"in {plan.name}, used as {place.path} on {self.spec.line(span)}"
        file = self.spec.files[plan.source.name.span.path]
        left_out = list(zip(plan.inputs, declared, strict=True))[len(place.inputs) :]
        absent = [Result(ref.name, type_, "input") for ref, type_ in left_out]
        self.absent.update(absent)
        inner = Frame(
            scope,
            signature.size_names(plan.source),
            dict(zip(plan.inputs, (*place.inputs, *absent), strict=True)),
            prefix=f"{place.path}.",
            frozen=frame.frozen,
            holds_statistics=frame.holds_statistics,
            ignore=frame.ignore.union(given.value for given in file.ignore),
            callers=(*frame.callers, (plan.name, span)),
            notes=(with_values(note, given), *frame.notes),
        )
        inside = self._contents(plan, inner)
        if inside is None:
            return None
        outputs, fields = inside
        node = place.node("block", outputs, **fields)
        node.ignore = inner.ignore
        return node

    def _body(
        self, body: Body, inputs: tuple[Result, ...], frame: Frame
    ) -> tuple[tuple[Node, ...], tuple[Result, ...] | None]:
        frame.results.update(zip(body.inputs, inputs, strict=True))
        nodes = self._steps(body.steps, frame, by_name=not body.is_one_block)
        given = *body.outputs, *body.kept
        if all(ref in frame.results or ref in frame.lists for ref in given):
            return nodes, tuple([frame.results[ref] for ref in body.outputs])
        return nodes, None

    def _choice(self, place: Place) -> Node | None:
        """Every choice is checked on this input. The node is that of the chosen one."""
        step, frame = place.step, place.frame
        param, requirements = chosen.param_of(step), self.requirements
        nodes = {}
        for word, each in chosen.choices_in(step):
            is_chosen = word == frame.scope.names[param]
            self.requirements = requirements if is_chosen else {}
            inner = replace(frame, notes=(f"with {param}={word!r}", *frame.notes))
            if node := self._step(each, place.name, place.inputs, inner):
                nodes[word] = node
        self.requirements = requirements
        chosen.check_one_shape(step, {k: n.outputs[0].type for k, n in nodes.items()})
        return nodes.get(str(frame.scope.names[param]))

    def _group(self, place: Place) -> Node | None:
        step, input = place.step, place.inputs[0]
        assert step.body is not None
        inner = place.frame.inside(place.path, by_position=True)
        children, results = self._body(step.body, place.inputs, inner)
        if results is None:
            return None
        (result,) = results
        if step.entry.kind == "residual":
            site = place.site
            site.inputs = input.type, result.type
            site.labels = input.label, result.label
            type_, code, made_by = steps.run_residual(site, inner.scope)
            adder = Place(step, "add", (input, result), site, inner)
            last = adder.leaf(
                "formula",
                type_,
                title="add",
                formula=code,
                made_by=made_by,
                is_module=False,
            )
            children, result = (*children, last), last.outputs[0]
        return place.node("group", (result,), children=children)

    def _passes(self, step: Step, frame: Frame) -> list[dict[str, Value]]:
        targets, items = known_loop_of(step, frame.scope)
        if self.layers + len(items) * max(step.size - 1, 1) > limits.LAYERS:
            raise TooManyLayers(step.entry.span)
        return [bind_targets(targets, item) for item in items]

    def _pass(
        self,
        place: Place,
        number: int,
        inputs: tuple[Result, ...],
        frame: Frame,
        own: dict[str, Value],
    ) -> Node | None:
        """`frame` is the loop's, with the pass's names. `own` are its variables."""
        body, path = place.step.body, f"{place.path}.{number}"
        assert body is not None
        is_module = not (body.is_flat or body.is_one_block or body.lone)
        if is_module:
            frame = frame.inside(path, by_position=False)
        elif body.lone:  # Its formulas must not take paths that lie inside the module.
            frame = frame.inside(f"{place.path}[{number}]", by_position=False)
            frame.lone_path = path
        children, outputs = self._body(body, inputs, frame)
        if outputs is None:
            return None
        each = Place(place.step, str(number), inputs, place.site, place.frame, path)
        options = tuple(own.items())
        return each.node(
            "pass", outputs, children=children, options=options, is_module=is_module
        )

    def _repeat(self, place: Place) -> Node | None:
        step, frame, body = place.step, place.frame, place.step.body
        assert body is not None
        flat = frame if step.is_spliced else frame.inside(place.path, by_position=True)
        results, nodes = place.inputs, list[Node]()
        collected: dict[Ref, list[Result]] = {ref: [] for ref in body.collected}
        passes = self._passes(step, frame)
        for number, names in enumerate(passes):
            own = {k.lstrip("$"): value for k, value in names.items() if k != "_"}
            note = f"in pass {number + 1} of {len(passes)} of {place.path}"
            notes = (with_values(note, own), *frame.notes)
            inner = replace(flat, scope=frame.scope.with_names(names), notes=notes)
            if (node := self._pass(place, number, results, inner, own)) is None:
                return None
            nodes.append(node)
            for ref, parts in body.collected.items():
                collected[ref] += inner.kept(parts)
            if not body.is_parallel:
                for before, after in zip(results, node.outputs, strict=True):
                    steps.check_kept("a repeat", before.type, after.type)
                results = node.outputs
            if self.is_brief and _only_repeats(step, nodes):
                nodes[-1] = replace(node, copies=len(passes) - number)
                break
        if body.is_parallel:
            require_a_pass(step, tuple(range(len(passes))), place.site)
            nodes.append(leaves.join(place, [each.outputs[0] for each in nodes]))
            results = nodes[-1].outputs
        if len(results) != len(step.gives):  # It has no pass, and its block a mistake.
            return None
        return place.node(
            "repeat",
            results,
            children=tuple(nodes),
            is_module=not step.is_spliced,
            collected=tuple(map(tuple, collected.values())),
        )

    def _use(self, place: Place) -> Node | None:
        target, frame = place.step.reuses, place.frame
        if target is None or target not in frame.called:
            return None
        first, origin = frame.called[target]
        span = place.step.entry.span
        note = f"when used again as {place.path} on {self.spec.line(span)}"
        again = replace(
            origin,
            prefix=frame.prefix,
            lone_path="",
            ignore=frame.ignore,
            notes=(note, *frame.notes),
        )
        inputs = (*place.inputs, *first.inputs[len(target.reads) :])
        second = self._step(called_again(target, place.step), place.name, inputs, again)
        if second is None:
            return None
        return replace(as_second_call(first, second, origin.sizes), span=span)


def _only_repeats(loop: Step, passes: list[Node]) -> bool:
    """Whether each later pass would be like the last. Lints get at least two."""
    is_plain = not (loop.is_parallel or loop.is_spliced or loop.collects)
    if len(passes) < 2 or not is_plain or "times" not in loop.entry.options:
        return False
    pairs = zip(passes[-1].inputs, passes[-1].outputs, strict=True)
    return all(before.type == after.type for before, after in pairs)
