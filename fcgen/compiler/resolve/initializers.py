"""How parameters start: `init`, `tie`, and the values of free tensors."""

from collections.abc import Iterable

from fcgen.compiler.catalog.inits import SCHEMES, fans
from fcgen.compiler.catalog.options import BOOL, FLOAT, Accepts, Option
from fcgen.compiler.catalog.site import Site, Weight
from fcgen.compiler.catalog.tensors import Shape, TensorType
from fcgen.compiler.diagnostics import ErrorCode, Problem
from fcgen.compiler.read.spec import FreeTensor, Given, Init, Spec
from fcgen.compiler.resolve import parametrizing
from fcgen.compiler.resolve.definitions import Initializer
from fcgen.compiler.resolve.inits_by_kind import init_by_kind
from fcgen.compiler.resolve.plan import Step
from fcgen.compiler.resolve.scope import Scope
from fcgen.compiler.symbolic import Value, equal, show_shape
from fcgen.compiler.symbolic.nodes import type_of
from fcgen.compiler.symbolic.types import is_list
from fcgen.text import suggest

_ITEMS = {  # of a literal tensor, by its dtype
    "float32": FLOAT,
    "int64": Accepts(int, below=2**63),
    "int32": Accepts(int, minimum=-(2**31), below=2**31),
    "bool": BOOL,
}


def read_options(
    options: tuple[Option, ...], given: dict[str, Given], scope: Scope, site: Site
) -> bool:
    """Fill the site's options, and say whether all could be read."""
    all_read = True
    for option in options:
        value = option.default
        if option.name in given and not option.accepts.result:
            try:
                value = scope.read(given[option.name], option.accepts, option.name)
            except Problem as problem:
                site.problems.append(problem)
                all_read = False
        site.options.setdefault(option.name, value)
    return all_read


def weight_shape(weights: Iterable[Weight]) -> Shape | None:
    """The shape of `weight`, where the layer is sure to have one."""
    return next(
        (w.shape for w in weights if w.name == "weight" and w.present is True), None
    )


def resolve_initializers(
    step: Step, site: Site, scope: Scope, spec: Spec
) -> tuple[Initializer, ...]:
    own = step.entry.init
    weights = {each.name: each for each in site.weights if not each.buffer}
    for name, init in own.items():
        # Only the definition can tell "never there" from "not with these params".
        if name not in weights and scope.usage:
            message = f"{site.kind} has no parameter {name} here"
            help = suggest(name, weights, "parameters")
            if name in SCHEMES and weights:
                first = next(iter(weights))
                start = init.value.value if name == "constant" and init.value else name
                help = f"name the parameter, as in init: {{{first}: {start}}}; {help}"
            if not site.weights_complete:
                help = f"to init a stacked layer, make num_layers a number; {help}"
            site.problems.append(Problem("bad-init", message, help, init.span))
        elif name == "weight" and step.tie:
            message = f"this weight is tied, so it keeps the values of {step.tie.name}"
            help = f"move this init to {step.tie.name}"
            site.problems.append(Problem("bad-init", message, help, init.span))
    initializers = []
    for name, weight in weights.items():
        if name == "weight" and step.tie:
            continue
        chosen = own.get(name) or init_by_kind(spec, step.entry, site.torch_class, name)
        if chosen:
            # A bias has no fans of its own: PyTorch bounds it by its weight's.
            matrix = weight if len(weight.shape) > 1 else weights.get("weight", weight)
            try:
                made = _initializer(chosen, weight, matrix.shape, site, scope)
                initializers.append(made)
            except Problem as problem:
                problem.span = problem.span or chosen.span
                site.problems.append(problem)
    if step.entry.parametrize:
        parametrizing.check_layer(step, site, initializers)
    return tuple(initializers)


def tensor_initializer(tensor: FreeTensor, site: Site, scope: Scope) -> Initializer:
    items = _ITEMS[tensor.dtype or "float32"]
    if items is not FLOAT and (tensor.shape or tensor.init.value is None):
        message = f"a tensor of {tensor.dtype} takes a `value` alone"
        raise Problem("bad-init", message, "or compute it, as in expr: zeros(6).long()")
    if tensor.shape is not None:
        shape = scope.shape(tensor.shape, "a tensor's size")
    elif tensor.init.value is not None:
        value, shape = _literal(tensor.init.value, scope, items)
        weight = Weight(tensor.name.value, shape, buffer=tensor.buffer)
        return Initializer(weight, None, {}, value)
    else:
        help = "give it a shape, or a value"
        raise Problem("missing-key", f"{tensor.name.value} has no shape", help)
    weight = Weight(tensor.name.value, shape, buffer=tensor.buffer)
    return _initializer(tensor.init, weight, shape, site, scope)


def _initializer(
    init: Init, weight: Weight, fan_shape: Shape, site: Site, scope: Scope
) -> Initializer:
    if len(fan_shape) > 1:
        fan_in, fan_out = fans(fan_shape)
        scope = scope.with_names({"fan_in": fan_in, "fan_out": fan_out})
    if init.value is not None:
        value, shape = _literal(init.value, scope)
        if type(value) is tuple:
            require_shape(site, shape, weight, "these values", "bad-init")
        return Initializer(weight, None, {}, value)
    scheme = SCHEMES[init.scheme or "zeros"]
    own = Site(scheme.name, (TensorType(weight.shape),), {}, (weight.name,))
    if read_options(scheme.options, init.options, scope, own):
        scheme.rule(own)
    if own.problems:
        raise own.problems[0]
    return Initializer(weight, scheme.name, own.options)


def _literal(
    given: Given, scope: Scope, accepts: Accepts = FLOAT
) -> tuple[Value, Shape]:
    """A number or nested lists of them, and their shape."""

    def measure(value: Value) -> tuple[Value, Shape]:
        if not is_list(type_of(value)):
            return scope.check(value, accepts, "a value"), ()
        items = [measure(item) for item in scope.expand(value)]
        if len({shape for _, shape in items}) != 1:
            message = "these values are not a rectangle of numbers"
            help = "give every row the same length, of at least 1"
            raise Problem("bad-init", message, help, given.span)
        return tuple(item for item, _ in items), (len(items), *items[0][1])

    try:
        return measure(scope.compute(given, "a value"))
    except Problem as problem:
        if problem.code == "unknown-name" and str(given.value).isidentifier():
            problem.message = f"{given.value} is neither an init scheme nor a param"
            word = given.value.replace("he_", "kaiming_").replace("glorot", "xavier")
            problem.help = suggest(word, [*SCHEMES, *scope.names], "choices")
        raise


def require_shape(
    site: Site, shape: Shape, weight: Weight, what: str, code: ErrorCode
) -> None:
    has_rank = len(shape) == len(weight.shape)
    for condition in (has_rank, *map(equal, shape, weight.shape)):
        site.require(
            condition,
            code,
            lambda: (
                f"{weight.name} has shape {show_shape(weight.shape)}, which is not "
                f"that of {what}: {show_shape(shape)}"
            ),
            "make the two shapes equal; a linear's weight is (out_features, in_features)",
            silent=f"{weight.name} does not have the shape of {what}",
        )


def check_tie(step: Step, site: Site, theirs: Shape | None) -> None:
    assert step.tie is not None and step.entry.tie is not None
    own = weight_shape(site.weights)
    try:
        if own is None or theirs is None:
            lacking = step.name if own is None else step.tie.name
            message = f"{lacking} does not always have a weight to share"
            raise Problem("bad-tie", message, "tie layers such as embedding and linear")
        what = f"{step.tie.name}.weight"
        require_shape(site, theirs, Weight("weight", own), what, "bad-tie")
    except Problem as problem:
        problem.span = step.entry.tie.span
        site.problems.append(problem)
