"""What one step does to shapes. Instances and definitions both resolve through here."""

from collections.abc import Iterator, Mapping

from fcgen.compiler.catalog.inits import SCHEMES
from fcgen.compiler.catalog.site import Site
from fcgen.compiler.catalog.tensors import TensorType
from fcgen.compiler.diagnostics import Problem
from fcgen.compiler.read.spec import Given, Init
from fcgen.compiler.resolve.formulas import Formula, check_spelling, resolve_formula
from fcgen.compiler.resolve.initializers import read_options
from fcgen.compiler.resolve.lists import ResultList
from fcgen.compiler.resolve.plan import Step
from fcgen.compiler.resolve.scope import Scope
from fcgen.compiler.resolve.shorthands import RESIDUAL_SUM
from fcgen.compiler.symbolic import product


def open_site(step: Step, inputs: list[TensorType]) -> Site:
    """`inputs` are what the step reads, then what its options name."""
    count = len(step.reads)
    options = {}
    if step.named_reads:
        options = dict(zip(step.named_reads, inputs[count:], strict=False))
    labels = tuple([ref.name for ref in step.reads])
    site = Site(step.entry.kind, tuple(inputs[:count]), options, labels)
    site.follows_layer = count > 0 and step.reads[0].origin == "step"
    return site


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
    has_options = read_options(kind.options, step.entry.options, scope, site)
    if not (has_options and site.inputs):
        return None
    if not kind.takes_unbatched:
        check_batched(site)
    site.torch_class = kind.torch_class
    result = kind.rule(site)
    for weight in site.weights:
        if len(weight.shape) > 1 and all(type(size) is int for size in weight.shape):
            product(weight.shape)  # Refuses a weight too large for PyTorch to describe.
    return result


def run_formula(
    step: Step, site: Site, scope: Scope, lists: Mapping[str, ResultList]
) -> Formula:
    try:
        formula = resolve_formula(
            step.formula, site, step.tensors, scope.names, scope.for_formulas(), lists
        )
    except Problem as problem:
        problem.help = step.spelling_help or problem.help
        if step.entry.kind == "expr":
            problem.span = problem.span or step.entry.options["formula"].span
        raise
    if help := step.spelling_help:  # `down[0]` runs, as the first sample of the batch.
        site.suspicions = [
            each._replace(help=f"{help}; {each.help}") for each in site.suspicions
        ]
    return formula


def misspelt(step: Step, scope: Scope) -> Iterator[Problem]:
    """Unknown names in what needs the step's inputs, when a mistake hides those."""
    entry = step.entry
    if step.form == "formula":
        try:
            check_spelling(step.formula, [*step.tensors, *step.lists], scope.names)
        except Problem as problem:
            if entry.kind == "expr":
                problem.span = entry.options["formula"].span
            yield problem
    values = [entry.options.get("output")] if step.form == "custom" else []
    for init in entry.init.values():
        values += [init.value, *_expressions(init)]
    with_fans = Scope(scope.names | {"fan_in": 1, "fan_out": 1})
    for given in filter(None, values):
        try:
            with_fans.compute(given)
        except Problem as problem:
            if problem.code == "unknown-name":
                yield problem


def _expressions(init: Init) -> Iterator[Given]:
    for option in SCHEMES[init.scheme or "zeros"].options:
        if option.name in init.options and not option.accepts.words:
            yield init.options[option.name]


def run_residual(site: Site, scope: Scope) -> Formula:
    return resolve_formula(
        RESIDUAL_SUM, site, {"input": 0, "prev": 1}, {}, scope.for_formulas()
    )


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
