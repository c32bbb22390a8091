"""The resolve stage, from end to end."""

from collections.abc import Mapping
from dataclasses import replace

from fcgen.compiler import limits
from fcgen.compiler.catalog.options import SIZE
from fcgen.compiler.diagnostics import FROM_SET, Findings
from fcgen.compiler.read.spec import Spec
from fcgen.compiler.resolve import signature
from fcgen.compiler.resolve.classes import DefinitionBuilder
from fcgen.compiler.resolve.definitions import Definition
from fcgen.compiler.resolve.expectations import check_expectations
from fcgen.compiler.resolve.guards.assumptions import check_assumptions
from fcgen.compiler.resolve.guards.choices import (
    check_choice,
    check_defaults,
    hold_to_choices,
)
from fcgen.compiler.resolve.guards.placing import place_guards
from fcgen.compiler.resolve.inits_by_kind import check_inits
from fcgen.compiler.resolve.inplace import limit_inplace
from fcgen.compiler.resolve.instances import InstanceBuilder
from fcgen.compiler.resolve.loops import TooManyLayers
from fcgen.compiler.resolve.network import Network, Progress
from fcgen.compiler.resolve.plan import steps_within
from fcgen.compiler.resolve.planner import plan_library, plan_spec
from fcgen.compiler.resolve.requirements import state_requirements
from fcgen.compiler.resolve.scope import Scope
from fcgen.compiler.resolve.variants import resolve_variants
from fcgen.compiler.symbolic import BATCH, Value
from fcgen.compiler.symbolic.nodes import Role, Symbol


def settable(spec: Spec) -> list[str]:
    """The names that `--set` can give a value: params and free sizes."""
    return [*spec.model.params, *signature.size_names(spec.model)]


def resolve(
    spec: Spec,
    findings: Findings,
    overrides: Mapping[str, Value],
    stored: bool,
    progress: Progress,
    is_brief: bool = False,
) -> Network | None:
    """The network, unless `findings` then holds an error that leaves it incomplete.

    With `is_brief` it lacks passes that only repeat others, and is fit only for checks.
    """
    try:
        if not spec.is_library:
            return _resolve(spec, findings, overrides, stored, progress, is_brief)
        _check_library(spec, findings, progress)
    except TooManyLayers as excess:
        message = f"the network has more than {limits.LAYERS:,} layers"
        findings.add(excess.span, "limit", message, "use fewer repeats or blocks")
    except RecursionError:
        message = "blocks, repeats or sizes nest too deeply to follow"
        findings.add(spec.model.name.span, "limit", message, "flatten some of them")
    return None


def _check_library(spec: Spec, findings: Findings, progress: Progress) -> None:
    """With no caller there are no sizes, so this is the walk with symbols alone."""
    for source in spec.blocks.values():
        check_defaults(source, findings)
    classes = DefinitionBuilder(spec, findings, set())
    progress.blocks = plan_library(spec, findings)
    for block in progress.blocks.values():
        classes.define(block)
    # Its errors are wanted, and not its lints.
    list(check_inits(spec.file.init, classes.initialised, findings))


def _resolve(
    spec: Spec,
    findings: Findings,
    overrides: Mapping[str, Value],
    stored: bool,
    progress: Progress,
    is_brief: bool,
) -> Network | None:
    errors = findings.errors
    for source in (spec.model, *spec.blocks.values()):
        check_defaults(source, findings)
    plan, blocks = plan_spec(spec, findings)
    progress.model, progress.blocks = plan, blocks
    names = _model_names(spec, overrides, findings)
    # A `use` is held against its first call pass by pass, and so needs them all.
    is_brief = is_brief and not any(s.reuses for s in steps_within(plan.steps, set()))
    # So does a group of parameters that names a pass, such as `h.11`.
    groups = (spec.train or {}).get("param_groups") or ()
    is_brief = is_brief and not any(char.isdigit() for char in "".join(groups))
    instances = InstanceBuilder(spec, findings, progress, is_brief)
    root = None if spec.model.broken else instances.model(plan, names)
    requirements = state_requirements(instances.requirements, findings)
    classes = DefinitionBuilder(spec, findings, instances.failed)
    model = classes.define(plan)
    for block in blocks.values():
        classes.define(block)
    if root is None or model is None or findings.errors > errors or classes.met_broken:
        return None
    _check_overrides(model, overrides, spec, findings)
    model.variants = resolve_variants(spec, model, findings)
    used = dict.fromkeys(s.block for s in steps_within(plan.steps, set()) if s.block)
    definitions = (*filter(None, map(classes.define, used)), model)
    defaults = signature.defaults(spec.model)
    accepted = [defaults, names] if stored else [defaults]
    suspicions = [
        *check_inits(spec.file.init, classes.initialised, findings),
        *check_assumptions(definitions, accepted, names, findings),
    ]
    place_guards(definitions)
    suspicions += hold_to_choices(
        definitions, root, classes.word_uses, findings, stored
    )
    limit_inplace(definitions, root)
    network = Network(
        replace(root, suspicions=tuple(suspicions)),
        definitions,
        spec.style,
        spec.container.value,
        requirements,
        spec.data,
        spec.train,
    )
    # A stored run does not record the free sizes under which its expectations held.
    if not stored:
        if network.params == defaults:
            check_expectations(network, spec.expect, Scope(names), findings)
        for name, variant in spec.variants.items():
            if network.params == defaults | model.variants[name]:
                check_expectations(network, variant.expect, Scope(names), findings)
    return network


def _model_names(
    spec: Spec, overrides: Mapping[str, Value], findings: Findings
) -> dict[str, Value]:
    model = spec.model
    names = signature.defaults(model) | {"batch": BATCH}
    sizes = signature.size_names(model)
    names |= {name: Symbol(name, Role.FREE, int, model.name.value) for name in sizes}
    for name, value in overrides.items():
        if param := model.params.get(name):
            with findings.catching(param.default.span, [FROM_SET]):
                typed = signature.like_default(name, value, names[name])
                check_choice(name, typed, param.choices)
                names[name] = typed
        elif name in sizes:
            with findings.catching(sizes[name].span, [FROM_SET]):
                names[name] = Scope({}).check(value, SIZE, name)
    return names


def _check_overrides(
    model: Definition, overrides: Mapping[str, Value], spec: Spec, findings: Findings
) -> None:
    """The class fixes a list's length where that decides a rank."""
    for argument in model.arguments:
        if argument.name in overrides:
            span = spec.model.params[argument.name].default.span
            with findings.catching(span, [FROM_SET]):
                signature.check_length(argument, overrides[argument.name])
