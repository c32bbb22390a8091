"""Walking the model with real values: repeats are unrolled and blocks opened."""

from dataclasses import replace
from typing import Any

from fcgen import limits
from fcgen.catalog.site import Site
from fcgen.catalog.tensors import TensorType
from fcgen.diagnostics import Findings, Problem, Span
from fcgen.read.spec import Spec
from fcgen.resolve import initial, signature, steps
from fcgen.resolve.frames import Called, Frame, trail
from fcgen.resolve.network import Form, Node, Result, Stored
from fcgen.resolve.plan import Body, Plan, Step
from fcgen.resolve.reuse import as_second_call
from fcgen.resolve.scope import Scope
from fcgen.symbolic import Expr, Value, show
from fcgen.symbolic.evaluation import bind_targets
from fcgen.symbolic.nodes import walk

_WITH_TRAIL = ("mismatch", "too-small", "not-divisible", "free-size", "batch-axis")


class Instances:
    def __init__(self, spec: Spec, findings: Findings) -> None:
        self.spec = spec
        self.findings = findings
        self.requirements: dict[Expr, Span] = {}
        self.failed: set[Span] = set()  # steps with a mistake in them, however deep
        self.layers = 0

    def model(self, plan: Plan, names: dict[str, Value]) -> Node | None:
        source = plan.source
        if plan.size > limits.LAYERS:
            raise steps.TooManyLayers(source.name.span)
        ignore = frozenset(given.value for given in self.spec.ignore)
        frame = Frame(Scope(names), signature.size_names(source), ignore=ignore)
        if plan.by_position:
            frame = frame.inside(self.spec.container.value or "", by_position=True)
        inputs = []
        for ref, input in zip(plan.inputs, source.inputs, strict=False):
            try:
                type_ = signature.input_type(input, frame.scope)
                inputs.append(Result(ref.name, type_, "input"))
                frame.results[ref] = inputs[-1]
            except Problem as problem:
                self.findings.add_problem(problem, input.shape.span)
        inside = self._contents(plan, frame)
        if inside is None:
            return None
        name, span = plan.name, source.name.span
        return Node(
            "block", name, "", name, span, tuple(inputs), ignore=ignore, **inside
        )

    def _contents(self, plan: Plan, frame: Frame) -> dict[str, Any] | None:
        """The fields of a block's node, given a frame that holds its inputs."""
        stored = []
        for ref, tensor in zip(plan.tensors, plan.source.tensors, strict=True):
            site, key = Site(ref.name, (), {}), frame.prefix + ref.name
            try:
                shape = initial.resolve_tensor(tensor, site, frame.scope).weight.shape
                frame.results[ref] = Result(key, TensorType(shape), "tensor")
                stored.append(Stored(key, shape, tensor.buffer, frame.frozen, None))
            except Problem as problem:
                self.findings.add_problem(problem, tensor.name.span, frame.notes)
        children = self._steps(plan.steps, frame)
        if not all(ref in frame.results for ref in plan.outputs):
            return None
        return {
            "outputs": tuple(frame.results[ref] for ref in plan.outputs),
            "options": tuple((k, frame.scope.names[k]) for k in plan.source.params),
            "stored": tuple(sorted(stored, key=lambda entry: entry.buffer)),
            "children": children,
        }

    def _steps(
        self, listed: list[Step], frame: Frame, by_name: bool = True
    ) -> tuple[Node, ...]:
        nodes = []
        for step in listed:
            name = step.name
            if frame.positions is not None and not step.is_spliced:
                position = next(frame.positions)
                name = name if step.entry.name and by_name else str(position)
            inputs = tuple(
                frame.results[ref]
                for ref in (*step.reads, *step.named_reads.values())
                if ref in frame.results
            )
            node = self._step(step, name, inputs, frame)
            if node is not None:
                nodes.append(node)
                frame.called[step] = Called(node, frame)
                frame.results.update(zip(step.gives, node.outputs, strict=True))
            elif step.kind and step.kind.keeps_shape and inputs and step.reads:
                frame.results[step.gives[0]] = inputs[0]
            else:
                for ref in step.gives:
                    frame.results.pop(ref, None)
        return tuple(nodes)

    def _step(
        self, step: Step, name: str, inputs: tuple[Result, ...], frame: Frame
    ) -> Node | None:
        self.layers += 1
        if self.layers > limits.LAYERS:
            raise steps.TooManyLayers(step.entry.span)
        if step.form == "broken" or len(inputs) < len(step.reads) + len(
            step.named_reads
        ):
            return None
        entry, read = step.entry, inputs[: len(step.reads)]
        site = steps.open_site(step, [each.type for each in inputs])
        site.labels = tuple(each.label for each in read)
        node = None
        try:
            if entry.ignore or entry.frozen:
                frame = replace(
                    frame,
                    ignore=frame.ignore.union(given.value for given in entry.ignore),
                    frozen=frame.scope.condition(entry.frozen, "frozen", False) is True
                    or frame.frozen,
                )
            build = _Builder(step, name, inputs, site, frame)
            if frame.scope.condition(entry.when, "when", True):
                node = self._run(build)
                if entry.when and node:
                    before = read[step.passes_on].type
                    steps.check_kept(
                        "a layer with `when`", before, node.outputs[0].type
                    )
            else:
                node = self._skip(build)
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

    def _run(self, build: "_Builder") -> Node | None:
        step, site, scope = build.step, build.site, build.frame.scope
        match step.form:
            case "layer":
                return self._layer(build)
            case "formula":
                type_, code = steps.run_formula(step, site, scope)
                used = (
                    part.args[0] for part in walk(step.formula) if part.op == "name"
                )
                values = tuple((k, scope.names[k]) for k in used if k in scope.names)
                is_module = build.frame.positions is not None
                return build.leaf(
                    "formula", type_, formula=code, options=values, is_module=is_module
                )
            case "custom":
                made, type_ = steps.run_custom(step, site, scope)
                title = f"{made.module}.{made.class_name}"
                options = tuple(made.args.items())
                return build.leaf("custom", type_, title=title, options=options)
            case "block":
                return self._block(build)
            case "group":
                return self._group(build)
            case "repeat":
                return self._repeat(build)
        return self._use(build)

    def _skip(self, build: "_Builder") -> Node:
        step, frame = build.step, build.frame
        if step.is_spliced:
            self._skip_positions(step, frame)
        is_module = step.form not in ("formula", "use") or frame.positions is not None
        passed = (build.inputs[step.passes_on],)
        return build.node(
            "skipped", passed, is_module=is_module and not step.is_spliced
        )

    def _skip_positions(self, step: Step, frame: Frame) -> None:
        """Each layer of a spliced repeat keeps its position, as an nn.Identity."""
        assert step.body is not None and frame.positions is not None
        for names in self._passes(step, frame):
            inner = replace(frame, scope=frame.scope.with_names(names))
            for each in step.body.steps:
                if each.is_spliced:
                    self._skip_positions(each, inner)
                else:
                    self.layers += 1
                    next(frame.positions)

    def _layer(self, build: "_Builder") -> Node | None:
        step, site, frame = build.step, build.site, build.frame
        type_ = steps.run_layer(step, site, frame.scope)
        if type_ is None:
            return None
        if step.entry.init or self.spec.init:
            initial.resolve_starts(step, site, frame.scope, self.spec.init)
        stored = [
            Stored(
                f"{build.path}.{each.name}", each.shape, each.buffer, frame.frozen, None
            )
            for each in site.weights
        ]
        if step.tie in frame.called:
            stored = _tie(build, stored, frame.called[step.tie].node)
        return build.leaf(
            "layer",
            type_,
            kind=step.kind,
            torch_class=site.torch_class,
            options=tuple(site.options.items()),
            stored=tuple(stored),
        )

    def _block(self, build: "_Builder") -> Node | None:
        step, site, frame = build.step, build.site, build.frame
        plan = step.block
        assert plan is not None
        given = steps.block_arguments(step, frame.scope)
        steps.check_batched(site)
        scope = Scope(signature.bind_block(plan.source, site, given))
        declared = [signature.input_type(each, scope) for each in plan.source.inputs]
        signature.check_block_inputs(plan.source, site, declared)
        span = step.entry.span
        note = f"in {plan.name}, used as {build.path} on line {span.line}"
        inner = Frame(
            scope,
            signature.size_names(plan.source),
            dict(zip(plan.inputs, build.inputs, strict=True)),
            prefix=f"{build.path}.",
            frozen=frame.frozen,
            ignore=frame.ignore,
            callers=(*frame.callers, (plan.name, span)),
            notes=(note + _with_values(given), *frame.notes),
        )
        inside = self._contents(plan, inner)
        return None if inside is None else build.node("block", **inside)

    def _body(
        self, body: Body, input: Result, frame: Frame
    ) -> tuple[tuple[Node, ...], Result | None]:
        frame.results[body.input] = input
        nodes = self._steps(body.steps, frame, by_name=not body.is_one_block)
        return nodes, frame.results.get(body.output)

    def _group(self, build: "_Builder") -> Node | None:
        step, input = build.step, build.inputs[0]
        assert step.body is not None
        inner = build.frame.inside(build.path, by_position=True)
        children, result = self._body(step.body, input, inner)
        if result is None:
            return None
        if step.entry.kind == "residual":
            site = build.site
            site.inputs, site.labels = (
                (input.type, result.type),
                (input.label, result.label),
            )
            type_, code = steps.run_residual(site, inner.scope)
            adder = _Builder(step, "add", (input, result), site, inner)
            last = adder.leaf(
                "formula", type_, title="add", formula=code, is_module=False
            )
            children, result = (*children, last), last.outputs[0]
        return build.node("group", (result,), children=children)

    def _passes(self, step: Step, frame: Frame) -> list[dict[str, Value]]:
        targets, items = steps.loop_of(step, frame.scope)
        if self.layers + len(items) * max(step.size - 1, 1) > limits.LAYERS:
            raise steps.TooManyLayers(step.entry.span)
        return [bind_targets(targets, item) for item in items]

    def _repeat(self, build: "_Builder") -> Node | None:
        step, frame, body = build.step, build.frame, build.step.body
        assert body is not None
        flat = frame if step.is_spliced else frame.inside(build.path, by_position=True)
        result, nodes, before = build.inputs[0], [], self.layers
        passes = self._passes(step, frame)
        for number, names in enumerate(passes):
            path = f"{build.path}.{number}"
            own = {k.lstrip("$"): value for k, value in names.items() if k != "_"}
            is_module = not (body.is_flat or body.is_one_block)
            inner = frame.inside(path, False) if is_module else replace(flat)
            inner.scope = frame.scope.with_names(names)
            note = f"in pass {number + 1} of {len(passes)} of {build.path}"
            inner.notes = (note + _with_values(own), *frame.notes)
            children, after = self._body(body, result, inner)
            if after is None:
                return None
            steps.check_kept("a repeat", result.type, after.type)
            each = _Builder(step, str(number), (result,), build.site, frame, path)
            options = tuple(own.items())
            nodes.append(
                each.node(
                    "pass",
                    (after,),
                    children=children,
                    options=options,
                    is_module=is_module,
                )
            )
            result = after
            if not number and (self.layers - before) * len(passes) > 2 * limits.LAYERS:
                raise steps.TooManyLayers(step.entry.span)
        is_module = not step.is_spliced
        return build.node(
            "repeat", (result,), children=tuple(nodes), is_module=is_module
        )

    def _use(self, build: "_Builder") -> Node | None:
        target, frame = build.step.reuses, build.frame
        if target is None or target not in frame.called:
            return None
        first, origin = frame.called[target]
        span = build.step.entry.span
        note = f"when used again as {build.path} on line {span.line}"
        again = replace(
            origin, prefix=frame.prefix, ignore=frame.ignore, notes=(note, *frame.notes)
        )
        inputs = (*build.inputs, *first.inputs[len(target.reads) :])
        second = self._step(target, build.name, inputs, again)
        if second is None:
            return None
        return replace(as_second_call(first, second, origin.sizes), span=span)


class _Builder:
    """One step in its place, about to become a node."""

    __slots__ = ("frame", "inputs", "name", "path", "site", "step")

    def __init__(
        self,
        step: Step,
        name: str,
        inputs: tuple[Result, ...],
        site: Site,
        frame: Frame,
        path: str = "",
    ) -> None:
        self.step, self.name, self.inputs = step, name, inputs
        self.site, self.frame = site, frame
        self.path = path or frame.prefix + name

    def node(
        self, form: Form, outputs: tuple[Result, ...], title: str = "", **fields: Any
    ) -> Node:
        entry, frame = self.step.entry, self.frame
        return Node(
            form,
            self.name,
            self.path,
            title or entry.kind,
            entry.span,
            self.inputs,
            outputs,
            ignore=frame.ignore,
            callers=frame.callers,
            **fields,
        )

    def leaf(self, form: Form, type_: TensorType, **fields: Any) -> Node:
        result = Result(self.path, type_, "node", next(iter(self.inputs), None))
        suspicions, cost = tuple(self.site.suspicions), self.site.multiply_adds
        return self.node(form, (result,), suspicions=suspicions, cost=cost, **fields)


def _with_values(values: dict[str, Value]) -> str:
    shown = ", ".join(f"{name}={show(value)[:40]}" for name, value in values.items())
    return f", with {shown}" if shown else ""


def _tie(build: _Builder, stored: list[Stored], target: Node) -> list[Stored]:
    theirs = next((e for e in target.stored if e.key == f"{target.path}.weight"), None)
    initial.check_tie(build.step, build.site, theirs.shape if theirs else None)
    if theirs is None:
        return stored
    if build.frame.frozen and not theirs.frozen:
        message = f"this layer is frozen, but shares its weight with {target.path}"
        raise Problem("bad-tie", message, "freeze both layers, or neither")
    return [
        entry._replace(frozen=theirs.frozen, shares=theirs.shares or theirs.key)
        if entry.key == f"{build.path}.weight"
        else entry
        for entry in stored
    ]
