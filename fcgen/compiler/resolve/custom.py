"""`module`: the author's own class, which fcgen names but never imports."""

from fcgen.compiler.catalog.site import Site
from fcgen.compiler.catalog.tensors import TensorType
from fcgen.compiler.diagnostics import Problem
from fcgen.compiler.read.spec import Given
from fcgen.compiler.resolve.definitions import CustomArgument, CustomDef
from fcgen.compiler.resolve.names import is_identifier
from fcgen.compiler.resolve.plan import Step
from fcgen.compiler.resolve.scope import Scope
from fcgen.compiler.resolve.shorthands import names_in
from fcgen.compiler.resolve.steps import check_batched
from fcgen.compiler.symbolic import Value
from fcgen.compiler.symbolic.nodes import Expr, symbols_in
from fcgen.compiler.symbolic.parser import as_choice, parse


def run_custom(step: Step, site: Site, scope: Scope) -> tuple[CustomDef, TensorType]:
    entry = step.entry
    path = entry.options["class"]
    *packages, class_name = str(path.value).replace(":", ".").split(".")
    if not packages or not all(map(is_identifier, (*packages, class_name))):
        message = f"{path.value!r} is not the import path of a class"
        raise Problem(
            "bad-value", message, "write it as package.module.Class", path.span
        )
    args = {}
    for name, given in entry.args.items():
        if not is_identifier(name):
            message = f"{name!r} cannot name an argument"
            raise Problem("bad-name", message, "use its name in the class", given.span)
        args[name] = _custom_argument(given, scope)
    check_batched(site)
    result = TensorType(site.x.shape, site.x.dtype)
    if "output" in entry.options:
        shape = scope.shape(entry.options["output"], "output", free=True)
        result = TensorType((site.x.shape[0], *shape))
    return CustomDef(".".join(packages), class_name, args), result


def _custom_argument(given: Given, scope: Scope) -> CustomArgument:
    """Text that names a param or a size is an expression; any other stays text."""
    value: Value | dict[str, Value] = given.value
    span = given.span
    if isinstance(value, dict):
        return {k: _custom_argument(Given(v, span), scope) for k, v in value.items()}
    if isinstance(value, tuple):
        return [_custom_argument(Given(item, span), scope) for item in value]
    try:
        parsed = parse(value) if isinstance(value, str) else None
    except Problem:
        return value
    known = scope.names.keys() - {"batch"}
    if isinstance(parsed, str) or not known.isdisjoint(names_in(parsed)):
        if isinstance(parsed, Expr):
            given = Given(as_choice(parsed), span)
        computed = scope.compute(given, "an argument")
        if scope.usage:
            scope.usage.word_uses.leave_open(symbols_in(computed))
        return computed
    return value
