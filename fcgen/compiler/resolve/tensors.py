"""A class's own parameters and buffers: filled by an `init`, written out, or computed."""

from collections.abc import Callable, Mapping

from fcgen.compiler.catalog.functions.operands import TRAINING
from fcgen.compiler.catalog.functions.traits import traits
from fcgen.compiler.catalog.inits import SCHEMES
from fcgen.compiler.catalog.site import Site, Weight
from fcgen.compiler.catalog.tensors import TensorType
from fcgen.compiler.diagnostics import Problem, Span
from fcgen.compiler.read.spec import Block, FreeTensor, Given
from fcgen.compiler.resolve.definitions import Computation, Initializer, TensorDef
from fcgen.compiler.resolve.formulas import resolve_formula
from fcgen.compiler.resolve.guards.placing import guards_of
from fcgen.compiler.resolve.initializers import require_shape, tensor_initializer
from fcgen.compiler.resolve.names import result_name
from fcgen.compiler.resolve.network import Stored
from fcgen.compiler.resolve.scope import SHAPE, Scope
from fcgen.compiler.resolve.shorthands import names_in, parse_given
from fcgen.compiler.symbolic import Value, is_free, product
from fcgen.compiler.symbolic.nodes import call

_IN_CONSTRUCTOR = "a tensor is computed once, from params and the tensors before it"


def resolve_tensors(
    block: Block, scope: Scope, report: Callable[[Problem, Span], None]
) -> dict[str, TensorDef]:
    """By the name that formulas use.

    One with a mistake is left out, and so are those computed from it.
    """
    resolved: dict[str, TensorDef] = {}
    failed: set[str] = set()
    for tensor in block.tensors:
        name = result_name(tensor.name)
        try:
            if tensor.formula is None:
                resolved[name] = _filled(tensor, scope)
            elif failed.isdisjoint(names_in(parse_given(tensor.formula))):
                resolved[name] = _computed(tensor, tensor.formula, resolved, scope)
        except Problem as problem:
            report(problem, (tensor.formula or tensor.name).span)
        if name not in resolved:
            failed.add(name)
    return resolved


def _filled(tensor: FreeTensor, scope: Scope) -> TensorDef:
    name, site = tensor.name.value, Site(tensor.name.value, (), {})
    initializer = tensor_initializer(tensor, site, scope)
    dtype = tensor.dtype or "float32"
    below = _bound(initializer.value) if dtype.startswith("int") else None
    type_ = TensorType(initializer.weight.shape, dtype, below)
    is_random = initializer.scheme is not None and SCHEMES[initializer.scheme].is_random
    _check_role(tensor, type_, is_random)
    guards = guards_of(site)
    return TensorDef(name, type_, initializer, guards, tensor.persistent, is_random)


def _bound(indices: Value) -> int | None:
    """What literal indices are all below, so that a formula checks that they fit."""
    if not isinstance(indices, tuple):
        return indices + 1 if isinstance(indices, int) and indices >= 0 else None
    bounds = list(map(_bound, indices))
    return None if None in bounds else max(filter(None, bounds))


def _computed(
    tensor: FreeTensor, formula: Given, earlier: Mapping[str, TensorDef], scope: Scope
) -> TensorDef:
    name = tensor.name.value
    reads = _tensors_read(formula, earlier, scope)
    site = Site("expr", tuple(each.type for each in reads.values()), {}, tuple(reads))
    places = {label: place for place, label in enumerate(reads)}
    try:
        type_, code, made_by = resolve_formula(
            parse_given(formula), site, places, scope.names, scope.for_formulas()
        )
    except Problem as problem:
        if "prev" in problem.help:  # It suggests results, and there are none yet.
            problem.help = f"{_IN_CONSTRUCTOR}, as in ones(width) / 2"
        raise
    weight = Weight(name, type_.shape, buffer=tensor.buffer)
    _check_stated(tensor, type_, weight, site, scope)
    is_random = traits(code).random or any(each.is_random for each in reads.values())
    _check_role(tensor, type_, is_random)
    if scope.usage:
        scope.usage.notice(code)
        scope.check(type_.shape, SHAPE, f"a size of {name}")
        scope.guards += (
            each._replace(message=each.message_at(name)) for each in guards_of(site)
        )
    else:
        product(type_.shape)  # Refuses a tensor too large for PyTorch to describe.
    return TensorDef(
        name,
        type_,
        Initializer(weight, None, {}, code),
        (),
        tensor.persistent,
        is_random,
        Computation(formula.value, made_by, tuple(reads.values())),
    )


def _tensors_read(
    formula: Given, earlier: Mapping[str, TensorDef], scope: Scope
) -> dict[str, TensorDef]:
    """The earlier tensors that it names. Any other name must be known by now."""
    names = names_in(parse_given(formula))
    for id in names:
        if id in earlier and id in scope.names:
            message = f"{id} is both a tensor and a param or a size"
            help = "rename one of them, so that the formula can tell them apart"
            raise Problem("name-clash", message, help)
        is_mode = id == TRAINING.id and id not in scope.names
        if is_mode or is_free(scope.names.get(id)):
            message = f"this tensor would need {id}, which may differ from call to call"
            help = f"{_IN_CONSTRUCTOR}: make it as large as it may get, and slice it"
            raise Problem("free-size", message, help)
    return {id: earlier[id] for id in names if id in earlier}


def _check_stated(
    tensor: FreeTensor, type_: TensorType, weight: Weight, site: Site, scope: Scope
) -> None:
    if tensor.shape is not None:
        stated = scope.shape(tensor.shape, "a tensor's size")
        require_shape(site, stated, weight, "its stated sizes", "shape-mismatch")
    if tensor.dtype not in (None, type_.dtype):
        message = f"this expr gives {type_.dtype}, and not {tensor.dtype}"
        help = "drop dtype, and convert with .float(), .long(), .int() or .bool()"
        raise Problem("dtype-mismatch", message, help)


def _check_role(tensor: FreeTensor, type_: TensorType, is_random: bool) -> None:
    name = tensor.name.value
    if not (tensor.buffer or type_.is_float):
        message = f"{name} holds {type_.dtype}, and a parameter needs floats"
        help = "add buffer: true, or to train it, convert it with .float()"
        raise Problem("dtype-mismatch", message, help)
    if not (tensor.persistent or tensor.buffer):
        message = f"{name} is a parameter, so checkpoints always hold it"
        raise Problem("bad-value", message, "add buffer: true, or remove persistent")
    if is_random and not tensor.persistent:
        raise Problem(
            "bad-value",
            f"{name} is random, so a model that loads a checkpoint would get other values",
            "remove `persistent: false`",
        )


def stored_entries(
    tensors: Mapping[str, TensorDef], prefix: str, frozen: bool
) -> tuple[Stored, ...]:
    """For tensors that were resolved with numbers."""
    are_all_saved = all(each.persistent for each in tensors.values())
    contents = {} if are_all_saved else _contents(tensors)
    entries = (
        Stored(
            prefix + each.name,
            each.type.shape,
            each.initializer.weight.buffer,
            frozen,
            None,
            each.type.dtype,
            None if each.persistent else contents[each.name],
        )
        for each in tensors.values()
    )
    # As in a state_dict: parameters, buffers, and then lists, which are modules.
    return tuple(sorted(entries, key=lambda e: ("." in e.key[len(prefix) :], e.buffer)))


def _contents(tensors: Mapping[str, TensorDef]) -> dict[str, Value]:
    """For each, an expression that is the same only where its first values are."""
    contents: dict[str, Value] = {}
    for each in tensors.values():
        weight, scheme, options, value = each.initializer
        reads = (contents[read.name] for read in each.reads)
        contents[each.name] = call(
            each.type.dtype, weight.shape, scheme, value, *reads, **options
        )
    return contents
