"""`variants`: named sets of values for the model's params."""

from fcgen.compiler.diagnostics import Findings, Problem
from fcgen.compiler.read.spec import Given, Spec, Variant
from fcgen.compiler.resolve import names, signature
from fcgen.compiler.resolve.definitions import Definition
from fcgen.compiler.resolve.guards.choices import check_choice
from fcgen.compiler.symbolic import Value
from fcgen.compiler.symbolic.algebra import coerce
from fcgen.compiler.symbolic.nodes import type_of
from fcgen.compiler.symbolic.types import fits
from fcgen.text import short, suggest


def resolve_variants(
    spec: Spec, model: Definition, findings: Findings
) -> dict[str, dict[str, Value]]:
    """Each variant's values, in the types of the constructor's arguments."""
    resolved: dict[str, dict[str, Value]] = {}
    for name, variant in spec.variants.items():
        resolved[name] = {}
        with findings.catching(variant.name.span):
            _check_name(variant, spec, model)
        for param, given in variant.values.items():
            with findings.catching(given.span):
                resolved[name][param] = _value(param, given, model)
    return resolved


def _check_name(variant: Variant, spec: Spec, model: Definition) -> None:
    others = dict.fromkeys([model.name, *spec.blocks], "a class")
    if model.plan.by_position:
        others[spec.container.value] = "the container"
    names.check_member(variant.name, "variant", model.plan, others)
    if spec.style == "sequential" and spec.container.value is None:
        raise Problem(
            "not-a-chain",
            "a variant is a class method, and with container: null there is no class",
            "name a container, or remove the variants",
        )


def _value(name: str, given: Given, model: Definition) -> Value:
    params = model.plan.source.params
    if name not in params:
        message = f"{model.name} has no param {short(name)}"
        raise Problem("unknown-name", message, suggest(short(name), params, "params"))
    argument = next(each for each in model.arguments if each.name == name)
    value = signature.like_default(name, given.value, params[name].default.value)
    if not fits(type_of(value), argument.type):
        raise signature.wrong_type(argument, value)
    check_choice(name, value, argument.one_of or argument.words)
    return coerce(value, argument.type)
