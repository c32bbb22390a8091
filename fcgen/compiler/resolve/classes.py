"""Walking each class once with symbols, so that its code suits any arguments."""

from collections import ChainMap
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import count

from fcgen.compiler import limits
from fcgen.compiler.catalog.functions.sizes import has_batch
from fcgen.compiler.catalog.site import Site
from fcgen.compiler.catalog.tensors import TensorType
from fcgen.compiler.diagnostics import Findings, Problem, Span
from fcgen.compiler.read.spec import Given, Spec
from fcgen.compiler.resolve import (
    block_uses,
    chosen,
    dependencies,
    initializers,
    lists,
    loops,
    presence,
    signature,
    steps,
)
from fcgen.compiler.resolve.custom import run_custom
from fcgen.compiler.resolve.definitions import (
    Argument,
    Definition,
    FormulaDef,
    GroupDef,
    Initializer,
    LayerDef,
    Made,
    RepeatDef,
    StepDef,
)
from fcgen.compiler.resolve.final_state import called_again
from fcgen.compiler.resolve.guards.assertions import assertions_of
from fcgen.compiler.resolve.guards.divisions import (
    Division,
    by_quotient,
    divisions_of,
    opening_guards,
    undivided,
)
from fcgen.compiler.resolve.guards.placing import guards_of
from fcgen.compiler.resolve.guards.words import WordUses
from fcgen.compiler.resolve.inits_by_kind import keys_for
from fcgen.compiler.resolve.parameter_reads import parameter_types
from fcgen.compiler.resolve.passes import Passes
from fcgen.compiler.resolve.plan import Body, Plan, Ref, Step
from fcgen.compiler.resolve.readable_sizes import unreadable_sizes
from fcgen.compiler.resolve.scope import Scope
from fcgen.compiler.resolve.tensors import resolve_tensors
from fcgen.compiler.resolve.usage import Usage
from fcgen.compiler.symbolic import BATCH, Condition, Size, Value, is_free
from fcgen.compiler.symbolic.bindings import share
from fcgen.compiler.symbolic.evaluation import bind_targets, choose_size
from fcgen.compiler.symbolic.nodes import Role, Symbol

# Past this, a layer's size gets a variable, so that the next stays short.
_LONGEST_SIZE = 120
# What a step makes, or for a `use` the second call of its layer; and its results.
_Outcome = tuple[Made | StepDef, tuple[TensorType, ...]] | None


@dataclass(eq=False, repr=False)
class _SymbolicFrame:
    """What the walk knows at one place in a class."""

    scope: Scope
    usage: Usage
    types: dict[Ref, TensorType] = field(default_factory=dict)  # none after a mistake
    defined: dict[Step, tuple[StepDef, "_SymbolicFrame"]] = field(default_factory=dict)
    needed: set[Symbol] = field(default_factory=set)  # what the constructor has to know
    divisions: ChainMap[Size, Division] = field(default_factory=ChainMap)  # checked
    by_position: bool = False
    is_guessed: bool = False  # a mistake in a repeat hides what its variables hold

    def for_step(self) -> "_SymbolicFrame":
        """With a scope that gathers one step's guards, and divisions that end with it."""
        return _SymbolicFrame(
            Scope(self.scope.names, self.usage),
            self.usage,
            self.types,
            self.defined,
            self.needed,
            self.divisions.new_child(),
            self.by_position,
            self.is_guessed,
        )


class DefinitionBuilder:
    def __init__(self, spec: Spec, findings: Findings, failed: set[Span]) -> None:
        self.spec = spec
        self.findings = findings
        # The walk with real values words a mistake better, so its report stands.
        self.reported = {(d.path, d.line, d.column) for d in findings.in_order()}
        self.reported.update(span.start for span in failed)
        self.done: dict[Plan, Definition | None] = {}
        self.initialised: dict[str, set[str]] = {}  # parameter names, by key of `init`
        self.word_uses = WordUses()
        self.loop_numbers = count()
        self.work = 0  # a loop's body is walked up to once an axis, and a `use` again
        self.met_broken = False  # a layer that the reader already reported

    def _report(self, problem: Problem, span: Span) -> None:
        if (problem.span or span).start not in self.reported:
            self.findings.add_problem(problem, span)

    def define(self, plan: Plan) -> Definition | None:
        if plan not in self.done:
            self.done[plan] = None if plan.source.broken else self._define(plan)
        return self.done[plan]

    def _define(self, plan: Plan) -> Definition | None:
        source = plan.source
        is_model = source is self.spec.model
        role = Role.FREE if is_model else Role.SIZE
        sizes = {
            k: Symbol(k, role, int, plan.name) for k in signature.size_names(source)
        }
        defaults = {
            Symbol(name, Role.PARAM, signature.param_type(value), plan.name): value
            for name, value in signature.defaults(source).items()
        }
        names: dict[str, Value] = {each.id: each for each in defaults}
        usage = Usage(defaults, self.word_uses)
        frame = _SymbolicFrame(Scope(names | sizes | {"batch": BATCH}, usage), usage)
        frame.by_position = plan.by_position
        for ref, input in zip(plan.inputs, source.inputs, strict=True):
            try:
                frame.types[ref] = signature.input_type(input, frame.scope)
            except Problem as problem:
                self._report(problem, input.shape.span)
        inputs = dict(frame.types)
        tensors = resolve_tensors(source, frame.scope, self._report)
        for ref in plan.tensors:
            if tensor := tensors.get(ref.name):
                frame.needed |= dependencies.of_initializer(tensor.initializer)
                frame.types[ref] = tensor.type
        defined = self._steps(plan.steps, frame)
        frame.defined.clear()  # It holds the frame itself, which is slow to collect.
        if not all(ref in frame.types for ref in (*plan.inputs, *plan.outputs)):
            return None
        leading = [
            Argument(each, int) for each in sizes.values() if each in frame.needed
        ]
        params = [usage.argument(p, source.params[p.id], is_model) for p in defaults]
        definition = Definition(
            plan.name,
            source.doc,
            (*leading, *params),
            inputs,
            tuple((ref, frame.types[ref]) for ref in plan.outputs),
            tuple(tensors.values()),
            defined,
            usage.loop_variables(),
            plan,
            (*frame.scope.guards, *opening_guards(frame.divisions.values())),
        )
        if plan.methods or any(ref.is_optional for ref in plan.inputs):
            for each in unreadable_sizes(definition, frame.types):
                self._report(each, source.name.span)
        return definition

    def _steps(self, listed: list[Step], frame: _SymbolicFrame) -> tuple[StepDef, ...]:
        defined = []
        for step in listed:
            refs, inputs = step.all_reads, None
            if all(ref in frame.types for ref in (*refs, *step.lists.values())):
                inputs = [frame.types[ref] for ref in refs]
            each = self._step(step, inputs, frame)
            if each is not None:
                defined.append(each)
                frame.defined[step] = each, frame
                frame.types.update(zip(step.gives, each.outputs, strict=True))
                if step.collects:
                    frame.types.update(zip(step.collects, each.lists, strict=True))
                if step.parameters:
                    frame.types.update(parameter_types(each, self._report))
            else:
                for ref in (*step.gives, *step.collects):
                    frame.types.pop(ref, None)
        return tuple(defined)

    def _step(
        self, step: Step, inputs: list[TensorType] | None, frame: _SymbolicFrame
    ) -> StepDef | None:
        self.work += 1
        if self.work > 3 * limits.LAYERS:
            raise loops.TooManyLayers(step.entry.span)
        self.met_broken |= step.form == "broken"
        entry, checked, defined = step.entry, frame.divisions, None
        frame = frame.for_step()
        scope = frame.scope
        site = steps.open_site(step, inputs or [])
        if inputs is None and step.form != "broken":
            site.problems += steps.misspelt(step, scope)
        when = _condition(entry.when, "when", True, scope, site)
        frozen = _condition(entry.frozen, "frozen", False, scope, site)
        try:
            outcome = self._run(step, site, frame, known=inputs is not None)
            if outcome is not None and inputs is not None and not site.problems:
                made, outputs = outcome
                second_call = None
                if isinstance(made, StepDef):
                    made, second_call = None, made
                divisions = by_quotient(divisions_of(site))
                if divisions or checked:
                    known = checked.new_child(divisions)
                    outputs = tuple(undivided(each, known) for each in outputs)
                if divisions and when is True:
                    checked.update(divisions)
                if step.needs:
                    presence.check_shape_kept(site, inputs[step.passes_on], outputs[0])
                    outputs = (inputs[step.passes_on]._replace(below=None),)
                elif entry.when:
                    outputs = (_either(when, outputs[0], inputs[step.passes_on]),)
                defined = StepDef(
                    step,
                    made,
                    tuple(inputs),
                    tuple(map(_shortened, outputs)),
                    when,
                    frozen,
                    frozen if entry.holds_statistics else False,
                    (*scope.guards, *guards_of(site)),
                    frame.by_position,
                    second_call,
                )
                self._depend_on(dependencies.of_step(defined), frame)
        except Problem as problem:
            defined = None
            site.problems.append(problem)
        for each in site.problems:
            if not frame.is_guessed or each.code.startswith("unknown-"):
                self._report(each, entry.span)
        return defined

    def _depend_on(self, symbols: frozenset[Symbol], frame: _SymbolicFrame) -> None:
        new = symbols - frame.needed
        if not new:
            return
        if free := sorted(each.id for each in new if is_free(each)):
            raise Problem(
                "free-size",
                f"constructing this needs {free[0]}, which may differ from call to call",
                "give the input a fixed size or a param there; a formula can read a "
                "size from a tensor, as in prev.shape[1]",
            )
        frame.needed |= new

    def _run(
        self, step: Step, site: Site, frame: _SymbolicFrame, known: bool
    ) -> _Outcome:
        scope = frame.scope
        if step.form == "layer":
            return self._layer(step, site, frame)
        if step.form == "block":
            return self._block(step, site, frame, known)
        if step.form == "repeat":
            return self._repeat(step, site, frame)
        if step.form == "choice":
            return self._choice(step, site, frame)
        if step.form == "group":
            return self._group(step, site, frame)
        if not known or step.form == "broken":
            return None
        if step.form == "formula":
            listed = lists.in_class(step, frame.types)
            type_, code, made_by = steps.run_formula(step, site, scope, listed)
            frame.usage.feeds(type_.shape, int)
            frame.usage.notice(code)
            assertions = assertions_of(step, site, scope, frame.types)
            return FormulaDef(code, made_by, assertions), (type_,)
        if step.form == "custom":
            custom, type_ = run_custom(step, site, scope)
            return custom, (type_,)
        if step.reuses not in frame.defined:
            return None
        first, origin = frame.defined[step.reuses]
        inputs = [*site.inputs, *first.inputs[len(first.step.reads) :]]
        # Nothing is constructed for a second call, so what it needs is dropped.
        again = replace(
            origin,
            needed=set(),
            defined=dict(origin.defined),
            divisions=frame.divisions,
        )
        second = self._step(called_again(first.step, step), inputs, again)
        return None if second is None else (second, second.outputs)

    def _layer(self, step: Step, site: Site, frame: _SymbolicFrame) -> _Outcome:
        type_ = steps.run_layer(step, site, frame.scope)
        if type_ is None or step.kind is None:
            return None
        spec = self.spec
        starts: tuple[Initializer, ...] = ()
        if step.entry.init or step.entry.parametrize or spec.has_inits:
            starts = initializers.resolve_initializers(step, site, frame.scope, spec)
            for key in keys_for(spec.file.init, step.entry.kind, site.torch_class):
                names = self.initialised.setdefault(key, set())
                names.update(each.name for each in site.weights)
        if step.tie in frame.defined:
            theirs = frame.defined[step.tie][0].made
            assert isinstance(theirs, LayerDef)
            shape = initializers.weight_shape(theirs.weights)
            initializers.check_tie(step, site, shape)
        weights = tuple(site.weights)
        layer = LayerDef(step.kind, site.torch_class, site.options, weights, starts)
        return layer, (type_, *(site.final_state[part] for part in step.state))

    def _block(
        self, step: Step, site: Site, frame: _SymbolicFrame, known: bool
    ) -> _Outcome:
        assert step.block is not None
        given = block_uses.block_arguments(step, frame.scope, site.problems)
        block = self.define(step.block)
        if given is None or block is None or not known:
            return None
        steps.check_batched(site)
        return block_uses.define_call(block, site, given, frame.scope)

    def _body(
        self, body: Body, inputs: Sequence[TensorType], frame: _SymbolicFrame
    ) -> tuple[tuple[StepDef, ...], list[TensorType] | None]:
        """After a mistake there are no `inputs`, or no outputs."""
        for ref in body.inputs:
            frame.types.pop(ref, None)
        frame.types.update(zip(body.inputs, inputs, strict=False))
        defined = self._steps(body.steps, replace(frame, by_position=body.by_position))
        if inputs and all(ref in frame.types for ref in (*body.outputs, *body.kept)):
            return defined, [frame.types[ref] for ref in body.outputs]
        return defined, None

    def _choice(self, step: Step, site: Site, frame: _SymbolicFrame) -> _Outcome:
        defined = []
        for word, each in chosen.choices_in(step):
            when = chosen.when_chosen(step, word, frame.scope)
            inner = replace(
                frame, by_position=True, divisions=frame.divisions.new_child()
            )
            if made := self._step(each, list(site.inputs) or None, inner):
                made.when = when
                defined.append(made)
        if len(defined) < len(step.entry.layers):
            return None
        return GroupDef(tuple(defined)), (chosen.common_type(step, defined),)

    def _group(self, step: Step, site: Site, frame: _SymbolicFrame) -> _Outcome:
        assert step.body is not None
        defined, outputs = self._body(step.body, site.inputs, frame)
        if outputs is None:
            return None
        (type_,) = outputs
        if step.entry.kind == "residual":
            site.inputs, site.labels = (site.x, type_), ("its input", "its layers")
            type_ = steps.run_residual(site, frame.scope).type
        return GroupDef(defined), (type_,)

    def _repeat(self, step: Step, site: Site, frame: _SymbolicFrame) -> _Outcome:
        assert step.body is not None
        owner = f"loop {next(self.loop_numbers)}"
        try:
            names, items = loops.loop_of(step, frame.scope)
            targets = loops.loop_symbols(names, items, owner)
        except Problem:
            scope = frame.scope.with_names(loops.guessed_variables(step, owner))
            self._body(step.body, (), replace(frame, scope=scope, is_guessed=True))
            raise
        frame.usage.loops_over(targets, items)
        scope = frame.scope.with_names(bind_targets(names, targets))
        passes = Passes(step, targets, items, site.inputs, owner)
        while True:
            inner = replace(frame, scope=scope, needed=set())
            defined, outputs = self._body(step.body, passes.inputs, inner)
            if outputs is None:
                return None
            if step.is_parallel or not passes.widen(outputs, scope):
                break
        join = None
        if step.is_parallel:
            join, results = passes.joined(outputs[0], site, scope)
        else:
            results = passes.results(outputs)
        collected = tuple(passes.collected(defined, frame.types))
        carried, input = tuple(passes.carried), passes.inputs[0]
        self._depend_on(dependencies.before_loop(inner.needed, targets, carried), frame)
        made = RepeatDef(targets, items, carried, input, defined, collected, join)
        return made, results


def _condition(
    given: Given | None, what: str, absent: bool, scope: Scope, site: Site
) -> Condition:
    """A mistake goes to the site, so that the rest of the step is still checked."""
    try:
        return scope.condition(given, what, absent)
    except Problem as problem:
        site.problems.append(problem)
        return absent


def _either(when: Condition, after: TensorType, before: TensorType) -> TensorType:
    steps.check_kept("a layer with `when`", before, after)
    sizes = zip(after.shape, before.shape, strict=True)
    return TensorType(tuple(choose_size(when, a, b) for a, b in sizes), after.dtype)


def _shortened(type_: TensorType) -> TensorType:
    if all(type(size) is int or size is BATCH for size in type_.shape):
        return type_
    shape = tuple(
        size if has_batch(size) else share(size, _LONGEST_SIZE) for size in type_.shape
    )
    return type_._replace(shape=shape)
