"""The classes of one generated file: the spec's own, and the small ones that they need."""

import builtins
from dataclasses import replace
from functools import cached_property

from fcgen.compiler.analysis.batching import needs_batch_check
from fcgen.compiler.analysis.precision import plan_casts
from fcgen.compiler.catalog.tensors import TensorType
from fcgen.compiler.emit import signatures
from fcgen.compiler.emit.classes import named_class, with_attributes
from fcgen.compiler.emit.descriptions import class_name, clearer_name, first_line
from fcgen.compiler.emit.python.code import TENSOR, Code, Snippet, fingerprint
from fcgen.compiler.emit.python.names import AMBIGUOUS, Names
from fcgen.compiler.emit.python.statements import Declare
from fcgen.compiler.emit.snippets import NAMED_TUPLE
from fcgen.compiler.emit.units import InnerClass, Unit, handed_back
from fcgen.compiler.resolve.chosen import param_of
from fcgen.compiler.resolve.definitions import (
    CustomDef,
    Definition,
    GroupDef,
    LayerDef,
    RepeatDef,
    StepDef,
    all_steps,
)
from fcgen.compiler.resolve.names import IN_GENERATED_CODE, numbered_names
from fcgen.compiler.resolve.network import Network
from fcgen.compiler.resolve.plan import Ref, Step
from fcgen.compiler.symbolic import Expr
from fcgen.compiler.symbolic.nodes import Name

# A layer called `none` must not give a class called `None`.
_NO_CLASS_NAMES = AMBIGUOUS.union(vars(builtins))


class SourceFile:
    """The steps in `sharing` have one class between them, so it is named for none."""

    def __init__(
        self, network: Network, probe: str, sharing: frozenset[Step] = frozenset()
    ) -> None:
        self.probe, self.sharing = probe, sharing
        self.casts = plan_casts(network)
        self.written: list[Code] = []
        self.imports: dict[tuple[str, str], str] = {}
        self.aliases: dict[str, str] = {}  # each name that pickles hold, to its class's
        self.defined: dict[Step, StepDef] = {}
        self.types: dict[Ref, TensorType] = {}
        classes = {each.name for each in network.definitions}
        self.class_names = Names(IN_GENERATED_CODE, classes)
        arguments = {a.name for d in network.definitions for a in d.arguments}
        self._new_names = Names(self.class_names, arguments, _NO_CLASS_NAMES)
        self._inner: dict[Step, InnerClass] = {}
        self._names_by_code: dict[Expr, str] = {}
        self._wanted: dict[str, dict[Step, str]] = {}  # by class, each user's wish
        for definition in network.definitions:
            self._index(definition)
        self.counted = {
            each.made.targets
            for step, each in self.defined.items()
            if isinstance(each.made, RepeatDef) and "times" in step.entry.options
        }
        self.tied_to = {step.tie for step in self.defined if step.tie}
        for definition in network.definitions:
            is_model = definition is network.definition
            unit = Unit(
                "named",
                definition,
                definition.inputs,
                definition.steps,
                tuple(ref for ref, _ in definition.outputs),
                checks_batch=is_model and needs_batch_check(network),
                fields=definition.plan.fields,
            )
            doc = signatures.describe(unit, is_model, network.requirements)
            code = named_class(self, unit, network.container)
            self.written.append(code._replace(name=definition.name, doc=doc))

    def steps_that_share(self) -> frozenset[Step]:
        """The steps that wanted different names for one and the same class."""
        users = (each for each in self._wanted.values() if len(set(each.values())) > 1)
        return frozenset(step for each in users for step in each)

    def body_class(self, repeat: StepDef, unit: Unit) -> InnerClass:
        step, made, body = repeat.step, repeat.made, repeat.step.body
        if step in self._inner:
            return self._inner[step]
        assert isinstance(made, RepeatDef) and body is not None
        self.types[body.input] = made.input
        inputs = {ref: self.types[ref] for ref in (body.input, *body.outer_results)}
        modules = tuple(body.outer_modules)
        outputs = tuple(dict.fromkeys((body.output, *handed_back(repeat))))
        fills = {ref: parts for ref, parts in body.collected.items() if ref in outputs}
        inner = Unit(
            "body",
            unit.owner,
            inputs,
            made.steps,
            outputs,
            modules,
            fills=fills,
            given=body.given,
        )
        return self._inner_class(repeat, inner)

    def formula_class(self, formula: StepDef, unit: Unit) -> InnerClass:
        step = formula.step
        when = self.defined[step].when if self.casts.rounds_when_skipped(step) else True
        alone = replace(formula, when=when, guards=())
        inputs = {step.reads[0]: formula.inputs[0]}
        inner = Unit("formula", unit.owner, inputs, (alone,), step.gives)
        return self._inner_class(formula, inner)

    def parallel_class(self, parallel: StepDef, unit: Unit) -> InnerClass:
        """An nn.ModuleList that runs its own items, and so adds no level to their keys."""
        step = parallel.step
        alone = replace(
            parallel,
            when=True,
            frozen=False,
            holds_statistics=False,
            guards=(),
            by_position=False,
        )
        inputs = {step.reads[0]: parallel.inputs[0]}
        own = Unit("parallel", unit.owner, inputs, (alone,), step.gives)
        code, inner = with_attributes(self, own)
        code = code._replace(doc=first_line(own, "block"), base="nn.ModuleList")
        return inner._replace(name=self._add(code, "Parallel"))

    def choice_function(self, choice: StepDef, unit: Unit) -> InnerClass:
        # Most specs load without it.
        from fcgen.compiler.emit.constructor.factories import factory

        assert isinstance(choice.made, GroupDef)
        step, param = choice.step, param_of(choice.step)
        inputs = {step.reads[0]: choice.inputs[0]}
        inner = Unit("choice", unit.owner, inputs, choice.made.steps, step.gives)
        code, arguments = factory(self, inner)
        code = code._replace(doc=f"The layer that `{param}` names.")
        return InnerClass(self._add(code, f"make_{param}"), arguments)

    def output_class(self, unit: Unit) -> str:
        fields = tuple(Declare(Name(each), TENSOR) for each in unit.fields)
        results = {*unit.fields, *(ref.name for ref in self.types)}
        names = numbered_names(f"{unit.owner.name}Output")
        wanted = next(name for name in names if name not in results)
        return self.snippet(NAMED_TUPLE._replace(name=wanted, body=fields))

    def snippet(self, code: Snippet) -> str:
        return self._add(code, code.name)

    def custom_class(self, custom: CustomDef) -> str:
        key = custom.module, custom.class_name
        if key not in self.imports:
            self.imports[key] = self._new_name(custom.class_name)
        return self.imports[key]

    def _index(self, definition: Definition) -> None:
        self.types |= definition.inputs
        tensors = zip(definition.plan.tensors, definition.tensors, strict=True)
        self.types.update((ref, tensor.type) for ref, tensor in tensors)
        for each in all_steps(definition.steps):
            self.defined[each.step] = each
            self.types.update(zip(each.step.gives, each.outputs, strict=True))
            if each.step.collects:
                self.types.update(zip(each.step.collects, each.lists, strict=True))
            read = zip(each.step.all_reads, each.inputs, strict=True)
            self.types.update((ref, type_) for ref, type_ in read if ref.path)

    def _inner_class(self, defined: StepDef, unit: Unit) -> InnerClass:
        step, (code, inner) = defined.step, with_attributes(self, unit)
        wanted = class_name(defined, may_be_its_own=step not in self.sharing)
        code = code._replace(doc=first_line(unit, "block"))
        name = self._add(code, wanted, self._clearer_name(defined))
        self._wanted.setdefault(name, {})[step] = wanted
        self._inner[step] = inner._replace(name=name)
        return self._inner[step]

    def _clearer_name(self, defined: StepDef) -> str | None:
        """None if another class may want it: a pickle would then get the wrong one."""
        name = None if defined.step in self.sharing else clearer_name(defined)
        return None if name is None or name in self._steps_class_names else name

    @cached_property
    def _steps_class_names(self) -> set[str]:
        steps = self.defined.values()
        return {
            class_name(each) for each in steps if not isinstance(each.made, LayerDef)
        }

    def _add(self, code: Code, wanted: str, clearer: str | None = None) -> str:
        """The name of the code, which is written once however often it is needed."""
        key = fingerprint(code)
        if key not in self._names_by_code:
            name = self._names_by_code[key] = self._new_name(wanted)
            if clearer:
                self.aliases[name] = self._names_by_code[key] = self._new_name(clearer)
            self.written.append(code._replace(name=self._names_by_code[key]))
        return self._names_by_code[key]

    def _new_name(self, wanted: str) -> str:
        return self.class_names.take(self._new_names.fresh(wanted))


def write_file(network: Network, probe: str) -> SourceFile:
    """Which steps share a class shows only once it is written, so that may take twice."""
    file = SourceFile(network, probe)
    sharing = file.steps_that_share()
    return SourceFile(network, probe, sharing) if sharing else file
