"""Reducing a trace to the steps that a spec has: layers, submodules and formulas."""

import math
from functools import partial

from fcgen.compiler.catalog.functions import FUNCTIONS
from fcgen.compiler.catalog.layers import KINDS
from fcgen.importer.record.construction import arguments_of
from fcgen.importer.record.graph import (
    BatchSize,
    ModuleTrace,
    Readers,
    TracedCall,
    TracedTensor,
    Unsupported,
    is_computed,
    map_leaves,
)
from fcgen.importer.record.layers import (
    function_layer,
    kind_of,
    module_options,
    torch_class,
)
from fcgen.importer.write import sequences
from fcgen.importer.write.casts import is_float_cast, keep_cast
from fcgen.importer.write.pruning import drop_unread
from fcgen.importer.write.spellings import CASTS, respell, variadic

_LITERALS = ("tensor", "new_tensor", "as_tensor")


def simplify(trace: ModuleTrace) -> None:
    """Afterwards each call is of a layer, a submodule or a function that formulas have."""
    for call in trace.calls:
        if call.module is None and call.name != "branch":
            respell(call)
        elif call.trace:
            _drop_unread_constants(call, call.trace)
    drop_unread(trace)
    _drop_idle(trace)
    _find_own_layer(trace)
    _find_own_layer_norm(trace)
    drop_unread(trace)
    _read_layers(trace)
    _cancel_swaps(trace)
    drop_unread(trace)
    readers = trace.readers()
    for call in trace.calls:
        if not (call.unsupported or call.module):
            _choose_layer(call, trace, readers)


def _read_layers(trace: ModuleTrace) -> None:
    readers, calls = trace.readers(), []
    same: dict[TracedTensor, TracedTensor] = {}
    for call in trace.rewriting(same):
        is_layer = call.module and not (call.unsupported or call.trace or call.options)
        try:
            calls += _as_layer(call, readers, same) if is_layer else [call]
        except Unsupported as error:
            call.unsupported = error.reason
            calls.append(call)
    trace.calls = calls


def _drop_idle(trace: ModuleTrace) -> None:
    readers = trace.readers()
    same: dict[TracedTensor, TracedTensor] = {}
    for call in trace.rewriting(same):
        if call.unsupported or call.module or not call.outputs:
            continue
        if call.name in _LITERALS and not is_computed(call.args[-1]):
            call.outputs[0].made_by = None  # It becomes a buffer.
            call.outputs = []
            continue
        if is_float_cast(call):
            is_idle = not keep_cast(call, trace, readers)
        else:
            is_idle = _is_idle(call, readers)
        if is_idle:
            same[call.outputs[0]] = call.reads()[0]


def _find_own_layer(trace: ModuleTrace) -> None:
    """A layer's subclass may call `F.layer_norm(x, self.weight...)` for `super()`."""
    module, kind = trace.module, kind_of(trace.module)
    own = set(map(id, module.state_dict(keep_vars=True).values()))
    for call in trace.calls if kind and kind.calling == "plain" else ():
        weights = call.reads()[1:]
        is_own = weights and all(id(each.contents) in own for each in weights)
        if is_own and kind and call.name and kind.name.startswith(call.name):
            call.module, call.args, call.kwargs = module, (call.reads()[0],), {}
            call.function = partial(torch_class(module).forward, module)
            for other in trace.calls:  # as a batch norm counts its batches
                other.has_effect &= own.isdisjoint(
                    id(x.contents) for x in other.reads()
                )


def _find_own_layer_norm(trace: ModuleTrace) -> None:
    """A class may hold a layer norm's `weight` and `bias` without subclassing it."""
    own = trace.module.state_dict(keep_vars=True)
    for call in trace.calls:
        if call.name != "layer_norm" or call.module or not call.function:
            continue
        given = sequences.bound(call)
        weights = {n: given[n].contents for n in ("weight", "bias") if given.get(n)}
        is_whole = weights.keys() == own.keys() and all(
            own[n] is weights[n] for n in own
        )
        if is_whole and "weight" in own and own["weight"].ndim == 1:
            call.options = {"eps": given.get("eps", 1e-5), "bias": "bias" in own}
            call.module, call.args, call.kwargs = trace.module, (given["input"],), {}


def _drop_unread_constants(call: TracedCall, trace: ModuleTrace) -> None:
    """A mask that became `causal: true` inside need no longer be passed in."""
    readers = trace.readers()
    pairs = list(zip(trace.inputs, call.args, strict=True))
    kept = [(x, outer) for x, outer in pairs if x.varies or x in readers]
    if 0 < len(kept) < len(pairs):
        trace.inputs, call.args = [x for x, _ in kept], tuple(x for _, x in kept)
        trace.takes_tensors = False


def _is_idle(call: TracedCall, readers: Readers) -> bool:
    """Whether it gives its first tensor as it is."""
    if call.name == "cat":
        return bool(call.args) and len(call.args[0]) == 1
    if not (call.args and isinstance(x := call.args[0], TracedTensor)):
        return False
    if call.name == "contiguous":
        # Elsewhere the layout can decide which values a dropout drops.
        after = readers.get(call.outputs[0], ())
        return all(each and each.name == "reshape" for each in after)
    if call.name in ("squeeze", "flatten"):
        return x.shape == call.outputs[0].shape
    if call.name == "if":
        return x is call.args[1]
    is_off = "dropout" in call.name and call.kwargs.get("training") is False
    return is_off or call.name in ("identity", CASTS.get(x.dtype))


def _as_layer(
    call: TracedCall, readers: Readers, same: dict[TracedTensor, TracedTensor]
) -> list[TracedCall]:
    assert call.module is not None
    kind, module = kind_of(call.module), call.module
    assert kind is not None
    rank = len(call.reads()[0].shape)
    # On (batch, features), PyTorch's dropout2d drops single values.
    call.name = "dropout" if (kind.name, rank) == ("dropout2d", 2) else kind.name
    call.options = module_options(module, arguments_of(module) or {}, rank)

    if kind.calling == "plain":
        call.args, call.kwargs = tuple(sequences.bound(call).values()), {}
        takes_tensors = all(isinstance(x, TracedTensor) for x in call.args)
        if len(call.outputs) > 1 or not takes_tensors:
            raise Unsupported(f"a spec's {kind.name} takes only tensors, and gives one")
        return [call]
    if kind.calling == "cell":
        sequences.read_cell(call)
        return [call]
    if kind.calling == "recurrent":
        same |= sequences.read_recurrent(call, readers)
    else:
        sequences.read_attention(call, kind.calling, readers)
    attention = getattr(module, "self_attn", module)
    return _batch_first(call, bool(attention.batch_first), same)


def _batch_first(
    call: TracedCall, is_batch_first: bool, same: dict[TracedTensor, TracedTensor]
) -> list[TracedCall]:
    """The call between transposes, as a spec's sequences and state are batch-first."""
    assert call.options is not None
    before, after = [], []

    def swapped(x: TracedTensor | None) -> TracedTensor | None:
        if x is None:
            return None
        before.append(_swap(call, x))
        return before[-1].outputs[0]

    swaps_sequences = not (is_batch_first or call.options.get("lengths"))
    if swaps_sequences:
        call.args = tuple(map(swapped, call.args))
    if "state" in call.options:
        call.options["state"] = map_leaves(swapped, call.options["state"])
    keeps_first = not swaps_sequences or call.options.get("returns") == "last"
    kept = 1 if keeps_first else 0
    call.outputs, results = call.outputs[:kept], call.outputs[kept:]
    for result in results:
        after.append(_swap(call, call.giving(result, _swapped(result))))
        same[result] = after[-1].outputs[0]
    return [*before, call, *after]


def _swapped(x: TracedTensor) -> tuple[int, ...]:
    return *x.shape[1::-1], *x.shape[2:]


def _swap(beside: TracedCall, x: TracedTensor) -> TracedCall:
    call = TracedCall("transpose", (x, 0, 1), {}, beside.call_site)
    call.giving(x, _swapped(x))
    return call


def _is_swap(call: TracedCall | None) -> bool:
    if call is None or call.module or call.unsupported or call.kwargs:
        return False
    dims = call.args[1:]
    if call.name == "permute":
        return tuple(variadic(dims)) == (1, 0, 2)
    return call.name == "transpose" and dims in ((0, 1), (1, 0))


def _cancel_swaps(trace: ModuleTrace) -> None:
    same: dict[TracedTensor, TracedTensor] = {}
    for call in trace.rewriting(same):
        if _is_swap(call) and _is_swap(first := call.args[0].made_by):
            same[call.outputs[0]] = first.args[0]


def _flattens(call: TracedCall, trace: ModuleTrace) -> bool:
    """Whether it is a reshape that makes one row of each sample."""
    x, shape = call.args[0], call.outputs[0].shape
    if call.name != "reshape" or call.kwargs or not trace.is_batched(x):
        return False
    keeps_batch = variadic(call.args[1:])[0] in (-1, BatchSize())
    return (
        keeps_batch
        and len(x.shape) > 2
        and shape == (x.shape[0], math.prod(x.shape[1:]))
    )


def _choose_layer(call: TracedCall, trace: ModuleTrace, readers: Readers) -> None:
    """Make a function a layer, unless it reads better as part of a formula."""
    x = call.args[0] if call.args else None
    if not isinstance(x, TracedTensor) or not call.outputs:
        return
    if _flattens(call, trace):
        call.name, call.args, call.options = "flatten", (x,), {}
        return
    try:
        layer = function_layer(call)
    except Unsupported as error:
        call.unsupported = error.reason
        return
    if layer is None:
        return
    if call.name in FUNCTIONS and _suits_a_formula(call, trace, readers):
        return
    kind, call.options = layer
    call.name, call.args, call.kwargs = kind.name, (x,), {}


def _suits_a_formula(call: TracedCall, trace: ModuleTrace, readers: Readers) -> bool:
    """As `sigmoid` does in `x * sigmoid(x)`, and `relu` after a linear does not."""
    x = call.args[0]
    if not trace.is_batched(x):
        return True
    reader, *others = readers.get(call.outputs[0], [None])
    if not reader or others or reader.module or reader.name in (*KINDS, "reshape"):
        return False
    follows_layer = x.made_by and not x.made_by.is_function
    return x in reader.reads() or not follows_layer
