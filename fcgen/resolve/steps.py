"""What one step does to shapes. Instances and definitions both resolve through here."""

from typing import Any

from fcgen import limits
from fcgen.catalog.options import COUNT
from fcgen.catalog.site import Site
from fcgen.catalog.tensors import TensorType
from fcgen.diagnostics import Problem, Span, suggest
from fcgen.read.spec import Given
from fcgen.resolve.definitions import CustomDef
from fcgen.resolve.formulas import Formula, resolve_formula
from fcgen.resolve.initial import read_options
from fcgen.resolve.names import is_identifier
from fcgen.resolve.plan import Step
from fcgen.resolve.scope import Scope
from fcgen.resolve.shorthands import RESIDUAL_SUM
from fcgen.resolve.signature import check_like_default, size_names
from fcgen.symbolic import Value, product, show
from fcgen.symbolic.functions import apply
from fcgen.symbolic.nodes import type_of, walk
from fcgen.symbolic.parser import parse
from fcgen.symbolic.types import describe, is_list


class TooManyLayers(Exception):
    """Stops the whole walk, where a Problem stops one step."""

    def __init__(self, span: Span) -> None:
        self.span = span


def too_many_layers() -> Problem:
    message = f"the network has more than {limits.LAYERS:,} layers"
    return Problem("limit", message, "use fewer repeats or blocks")


def open_site(step: Step, inputs: list[TensorType]) -> Site:
    """`inputs` are what the step reads, then what its options name."""
    count = len(step.reads)
    options: dict[str, Any] = dict(zip(step.named_reads, inputs[count:], strict=False))
    labels = tuple(ref.name for ref in step.reads)
    return Site(step.entry.kind, tuple(inputs[:count]), options, labels)


def check_batched(site: Site) -> None:
    for type_, label in zip(site.inputs, site.labels, strict=True):
        if type_.batch_axes != [0]:
            help = "permute it so that the batch comes first"
            if not type_.batch_axes:
                help = "combine it with a result that has a batch first, in an expr"
            message = f"{site.kind} needs the batch as dimension 0; {label} is {type_}"
            raise Problem("batch-axis", message, help)


def run_layer(step: Step, site: Site, scope: Scope) -> TensorType | None:
    """The layer's result; None if its options, or the site's inputs, are not known."""
    kind = step.kind
    assert kind is not None
    if (
        not read_options(kind.options, step.entry.options, scope, site)
        or not site.inputs
    ):
        return None
    if not kind.takes_unbatched:
        check_batched(site)
    site.torch_class = kind.torch_class
    result = kind.rule(site)
    for weight in site.weights:
        if all(type(size) is int for size in weight.shape):
            product(weight.shape)  # Refuses a weight too large for PyTorch to describe.
    return result


def run_formula(step: Step, site: Site, scope: Scope) -> Formula:
    try:
        return resolve_formula(
            step.formula, site, step.tensors, scope.names, scope.expand
        )
    except Problem as problem:
        if step.entry.kind == "expr":
            problem.span = problem.span or step.entry.options["formula"].span
        raise


def run_residual(site: Site, scope: Scope) -> Formula:
    return resolve_formula(
        RESIDUAL_SUM, site, {"input": 0, "prev": 1}, {}, scope.expand
    )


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


def _custom_argument(given: Given, scope: Scope) -> Any:
    """Text that names a param or a size is an expression; any other stays text."""
    value, span = given
    if isinstance(value, dict):
        return {k: _custom_argument(Given(v, span), scope) for k, v in value.items()}
    if isinstance(value, tuple):
        return [_custom_argument(Given(item, span), scope) for item in value]
    try:
        parsed = parse(value) if isinstance(value, str) else None
    except Problem:
        return value
    names = {part.args[0] for part in walk(parsed) if part.op == "name"}
    if isinstance(parsed, str) or not names.isdisjoint(scope.names.keys() - {"batch"}):
        return scope.compute(given, "an argument")
    return value


def block_arguments(step: Step, scope: Scope) -> dict[str, Value]:
    """The params that one use of a block gives."""
    assert step.block is not None
    block, values = step.block.source, {}
    for name, given in step.entry.options.items():
        if name not in block.params:
            help = suggest(name, block.params, "params")
            if name in size_names(block):
                help = f"remove it: {name} is taken from the shape of the input"
            message = f"{step.entry.kind} has no param {name}"
            raise Problem("unknown-option", message, help, given.span)
        default = block.params[name].default.value
        values[name] = scope.compute(_quote_words(given, default, scope), name)
        try:
            check_like_default(name, values[name], default)
        except Problem as problem:
            problem.span = given.span
            raise
    return values


def _quote_words(given: Given, default: Any, scope: Scope) -> Given:
    """Where a param takes words, a bare word that is not a name in scope is itself."""

    def quote(value: Any, like: Any) -> Any:
        if type(value) is tuple and type(like) is tuple and like:
            last = len(like) - 1
            return tuple(quote(v, like[min(i, last)]) for i, v in enumerate(value))
        if (
            isinstance(like, str)
            and isinstance(value, str)
            and value not in scope.names
        ):
            return repr(value) if value.replace("-", "_").isidentifier() else value
        return value

    return Given(quote(given.value, default), given.span)


def loop_of(step: Step, scope: Scope) -> tuple[Any, Any]:
    """A repeat's variable (a name, or a tuple of names) and the list that it runs over."""
    options = step.entry.options
    if "times" in options:
        times = scope.read(options["times"], COUNT, "times")
        if isinstance(times, int) and times > limits.LAYERS:
            raise TooManyLayers(options["times"].span)
        return "_", apply("range", times)
    items = scope.compute(options["in"], "the list")
    if step.entry.kind == "mlp" and type_of(items) is int:
        items = (items,)
    if type(items) is not tuple and not is_list(type_of(items)):
        raise Problem(
            "wrong-type",
            f"a repeat needs a list, got {describe(type_of(items))}",
            f"write range({show(items)}), or times: {show(items)}",
            options["in"].span,
        )
    return options["for"].value, items


def check_kept(what: str, before: TensorType, after: TensorType) -> None:
    """What may run any number of times must give what the next layer can always take."""
    changed = ""
    if len(before.shape) != len(after.shape):
        changed = f"rank: {before} becomes {after}"
    elif before.dtype != after.dtype:
        changed = f"dtype: {before.dtype} becomes {after.dtype}"
    elif before.batch_axes != after.batch_axes or any(
        before.shape[axis] != after.shape[axis] for axis in before.batch_axes
    ):
        changed = f"batch: {before} becomes {after}"
    if changed:
        raise Problem(
            "must-keep-rank",
            f"{what} cannot change the {changed}",
            "later layers must work whether or not this runs; move the layer that "
            "changes it out",
        )
