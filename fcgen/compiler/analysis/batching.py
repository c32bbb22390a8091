"""Whether a model must check that its inputs have their batch dimension.

Given (8, 4), an LSTM reads eight steps of one sample, and a sum over `dim=1` adds up
features. A network that only ever works on the last axis is right for any rank, and one
on vectors fails by itself where it names an axis that is not there.
"""

from fcgen.compiler.catalog.families import ACTIVATIONS, Family
from fcgen.compiler.catalog.functions import ENTRIES
from fcgen.compiler.catalog.functions.operands import Application, Scalar
from fcgen.compiler.catalog.functions.sizes import has_batch
from fcgen.compiler.resolve.definitions import (
    FormulaDef,
    LayerDef,
    RepeatDef,
    StepDef,
    all_steps,
)
from fcgen.compiler.resolve.dependencies import is_size
from fcgen.compiler.resolve.network import Network
from fcgen.compiler.symbolic.nodes import (
    Attribute,
    FunctionCall,
    Index,
    Value,
    symbols_in,
    walk,
)

_VECTORS = 2  # the rank of (batch, features)
_BY_VALUE = (*ACTIVATIONS, Family.ARITHMETIC, Family.IDENTITY, Family.CONTIGUOUS)


def needs_batch_check(network: Network) -> bool:
    steps = [s for each in network.definitions for s in all_steps(each.steps)]
    layers = [each.made for each in steps if isinstance(each.made, LayerDef)]
    # A linear refuses whatever a flatten has made of an input that lacks an axis.
    has_linear = any(each.kind.family is Family.LINEAR for each in layers)
    # A named size is read from the inputs of its class, by its axis.
    input_rank = max(
        len(each.shape) for d in network.definitions for each in d.inputs.values()
    )
    return any(
        _misreads(each, input_rank) and not (has_linear and _flattens_samples(each))
        for each in steps
    )


def _flattens_samples(step: StepDef) -> bool:
    is_reshape = (
        isinstance(step.made, LayerDef) and step.made.kind.family is Family.RESHAPE
    )
    return is_reshape and len(step.outputs[0].shape) == _VECTORS


def _misreads(step: StepDef, input_rank: int) -> bool:
    """Whether it could run on a tensor that lacks the batch, and take another axis for it."""
    made = step.made.join if isinstance(step.made, RepeatDef) else step.made
    rank = max(len(each.shape) for each in (*step.inputs, *step.outputs))
    if isinstance(made, LayerDef):
        return rank > _VECTORS and not _layer_keeps_to_last_axis(made)
    if isinstance(made, FormulaDef):
        return _counts_axes(made.code, max(rank, input_rank)) or _formula_misreads(
            made.made_by, rank
        )
    return False


def _layer_keeps_to_last_axis(layer: LayerDef) -> bool:
    kind = layer.kind
    return (
        kind.takes_unbatched
        or kind.family in (Family.FEATURE_NORM, Family.BILINEAR)
        or layer.options.get("dim") == -1
    )


def _counts_axes(code: Value, rank: int) -> bool:
    """Whether it reads a size by an axis counted from the front."""
    sizes = [each for each in symbols_in(code) if is_size(each)]
    if has_batch(tuple(sizes)) or (sizes and rank > _VECTORS):
        return True
    for part in walk(code):
        match part:
            case Index(Attribute(_, "shape"), int(axis)) | FunctionCall(
                Attribute(_, "size"), (int(axis),)
            ):
                if axis == 0 or (axis > 0 and rank > _VECTORS):
                    return True
    return False


def _formula_misreads(made_by: Application | int, result_rank: int) -> bool:
    if isinstance(made_by, int):
        return False
    batched = [each for each in made_by.tensors if each.type.batch_axes]
    rank = max((result_rank, *(each.rank for each in batched)))
    if batched and rank > _VECTORS and not _call_keeps_to_last_axis(made_by):
        return True
    return any(_formula_misreads(each.made_by, each.rank) for each in batched)


def _call_keeps_to_last_axis(application: Application) -> bool:
    arguments = application.arguments
    if application.function == "index":
        at = arguments["at"]
        first = at[0] if isinstance(at, tuple) and len(at) <= 2 else None
        return isinstance(first, Scalar) and first.value is ...
    function = ENTRIES.get(application.function)
    if function is None or not function.reads:
        return True
    if function.family in (*_BY_VALUE, Family.LINEAR):
        return True
    dims = [arguments[name] for name in function.parameters_of("dim", "dims")]
    return bool(dims) and all(each in (-1, (-1,)) for each in dims)
