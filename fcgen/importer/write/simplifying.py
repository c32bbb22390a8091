"""Reducing a frame to the steps that a spec has: layers, submodules and formulas."""

import math
from functools import partial
from typing import Any

import torch

from fcgen.compiler.catalog.functions import FUNCTIONS
from fcgen.compiler.catalog.functions.function import ANY
from fcgen.compiler.catalog.layers import KINDS
from fcgen.importer.record.construction import arguments_of
from fcgen.importer.record.graph import (
    Frame,
    Node,
    Term,
    Unsupported,
    Value,
    has_state,
    substitute,
    values_in,
)
from fcgen.importer.record.layers import (
    function_layer,
    kind_of,
    module_options,
    torch_class,
)
from fcgen.importer.write import sequences
from fcgen.importer.write.spellings import CASTS, respell, variadic


def simplify(frame: Frame) -> None:
    """Afterwards each node is a layer, a call of a frame or a function of formulas."""
    for node in frame.nodes:
        if node.module is None and node.name != "test":
            respell(node)
        elif node.frame:
            _drop_unread_constants(node, node.frame)
    _find_own_layer(frame)
    _drop_unread(frame)
    readers, nodes = frame.readers(), []
    same: dict[Value, Value] = {}
    for node in frame.nodes:
        node.args, node.kwargs = substitute((node.args, node.kwargs), same)
        try:
            if not node.trouble and node.module and not node.frame:
                nodes += _as_layer(node, readers, same)
                continue
            if not (node.trouble or node.module) and (
                kept := _passes_on(node, readers)
            ):
                same[node.outputs[0]] = kept
        except Unsupported as error:
            node.trouble = "; ".join(filter(None, (error.reason, error.help)))
        nodes.append(node)
    frame.nodes, frame.outputs = nodes, substitute(frame.outputs, same)
    _cancel_swaps(frame)
    _drop_unread(frame)
    readers = frame.readers()
    for node in frame.nodes:
        if not (node.trouble or node.module):
            _choose_layer(node, frame, readers)


def _find_own_layer(frame: Frame) -> None:
    """A layer's subclass may call `F.layer_norm(x, self.weight...)` for `super()`."""
    module, kind = frame.module, kind_of(frame.module)
    own = set(map(id, module.state_dict(keep_vars=True).values()))
    for node in frame.nodes if kind and kind.calling == "plain" else ():
        weights = node.reads()[1:]
        is_own = weights and all(id(each.contents) in own for each in weights)
        if is_own and kind and node.name and kind.name.startswith(node.name):
            node.module, node.args, node.kwargs = module, (node.reads()[0],), {}
            node.function = partial(torch_class(module).forward, module)
            for other in frame.nodes:  # as a batch norm counts its batches
                other.has_effect &= not any(
                    id(v.contents) in own for v in other.reads()
                )


def _drop_unread_constants(call: Node, frame: Frame) -> None:
    """A mask that became `causal: true` inside need no longer be passed in."""
    readers = frame.readers()
    pairs = list(zip(frame.inputs, call.args, strict=True))
    kept = [
        (inner, outer) for inner, outer in pairs if inner.varies or inner in readers
    ]
    if 0 < len(kept) < len(pairs):
        frame.inputs, call.args = [x for x, _ in kept], tuple(x for _, x in kept)
        frame.takes_tensors = False


def _drop_unread(frame: Frame) -> None:
    wanted, kept = set(frame.outputs), []
    for node in reversed(frame.nodes):
        matters = node.has_effect or (node.module and has_state(node.module))
        if matters or not wanted.isdisjoint(node.outputs):
            wanted.update(node.reads())
            kept.append(node)
    frame.nodes = kept[::-1]


def _passes_on(node: Node, readers: sequences.Readers) -> Value | None:
    """The input of a call that changes nothing."""
    if node.name == "cat" and node.args and len(node.args[0]) == 1:
        return next(values_in(node.args))
    if not (node.args and isinstance(x := node.args[0], Value) and node.outputs):
        return None
    after = readers.get(node.outputs[0], ())
    if node.name == "contiguous":
        # Elsewhere the layout can decide which values a dropout drops.
        is_idle = all(each and each.name == "reshape" for each in after)
    elif node.name == "squeeze":
        is_idle = x.shape == node.outputs[0].shape
    elif node.name == "float" and x.dtype == torch.float32:
        is_idle = not any(each and _is_upcast_for(node, each) for each in after)
    elif node.name == "if":
        is_idle = x is node.args[1]
    else:
        is_off = "dropout" in node.name and node.kwargs.get("training") is False
        is_idle = is_off or CASTS.get(x.dtype) == node.name
    return x if is_idle else None


def _is_upcast_for(cast: Node, reader: Node) -> bool:
    """Whether the cast would matter in half precision.

    In float32, `.to(torch.float32)` looks like `.to(x.dtype)`, so what follows decides.
    """
    if reader.module:
        return False
    function = FUNCTIONS.get(reader.name)
    is_nonlinear = function is not None and function.nonlinear == ANY
    return is_nonlinear or cast.function is torch.Tensor.float


def _as_layer(
    node: Node, readers: sequences.Readers, same: dict[Value, Value]
) -> list[Node]:
    assert node.module is not None
    kind, module = kind_of(node.module), node.module
    assert kind is not None
    rank = len(node.reads()[0].shape)
    # On (batch, features), PyTorch's dropout2d drops single values.
    node.name = "dropout" if (kind.name, rank) == ("dropout2d", 2) else kind.name
    node.options = module_options(module, arguments_of(module) or {}, rank)
    if kind.calling == "plain":
        node.args, node.kwargs = tuple(sequences.bound(node).values()), {}
        if len(node.outputs) > 1 or not all(isinstance(x, Value) for x in node.args):
            raise Unsupported(f"a spec's {kind.name} takes only tensors, and gives one")
        return [node]
    if kind.calling == "recurrent":
        same |= sequences.read_recurrent(node, readers)
    else:
        sequences.read_attention(node, kind.calling, readers)
    attention = getattr(module, "self_attn", module)
    if attention.batch_first or node.options.get("lengths"):
        return [node]
    before = [_swap(node, x) for x in node.args]
    node.args = tuple(each.outputs[0] for each in before)
    if node.options.get("returns") == "last":
        return [*before, node]
    result = node.outputs.pop()
    after = _swap(node, node.giving(result, _swapped(result)))
    same[result] = after.outputs[0]
    return [*before, node, after]


def _swapped(x: Value) -> tuple[int, ...]:
    return *x.shape[1::-1], *x.shape[2:]


def _swap(beside: Node, x: Value) -> Node:
    node = Node("transpose", (x, 0, 1), {}, beside.place)
    node.giving(x, _swapped(x))
    return node


def _is_swap(node: Node | None) -> bool:
    if node is None or node.module or node.trouble or node.kwargs:
        return False
    dims = node.args[1:]
    if node.name == "permute":
        return tuple(variadic(dims)) == (1, 0, 2)
    return node.name == "transpose" and dims in ((0, 1), (1, 0))


def _cancel_swaps(frame: Frame) -> None:
    same: dict[Value, Value] = {}
    for node in frame.nodes:
        node.args, node.kwargs = substitute((node.args, node.kwargs), same)
        if _is_swap(node) and _is_swap(first := node.args[0].node):
            same[node.outputs[0]] = first.args[0]
    frame.outputs = substitute(frame.outputs, same)


def sample_shape(node: Node, frame: Frame) -> tuple[Any, ...] | None:
    """What a reshape that keeps the batch first makes of each sample."""
    if node.name != "reshape" or node.kwargs or not is_batched(node.args[0], frame):
        return None
    first, *rest = variadic(node.args[1:])
    keeps = first in (-1, Term("batch")) and is_batched(node.outputs[0], frame)
    return tuple(rest) if keeps and rest else None


def is_batched(x: Any, frame: Frame) -> bool:
    first = frame.inputs[0].shape[:1] if frame.inputs else ()
    return isinstance(x, Value) and bool(first) and x.shape[:1] == first


def _choose_layer(node: Node, frame: Frame, readers: sequences.Readers) -> None:
    """Make a function a layer, unless it reads better as part of a formula."""
    x = node.args[0] if node.args else None
    if not isinstance(x, Value) or not node.outputs:
        return
    shape = node.outputs[0].shape
    is_flat = len(x.shape) > 2 and shape[1:] == (math.prod(x.shape[1:]),)
    if is_flat and sample_shape(node, frame):
        node.name, node.args, node.options = "flatten", (x,), {}
        return
    try:
        layer = function_layer(node)
    except Unsupported as error:
        node.trouble = f"{error.reason}; {error.help}"
        return
    if layer is None:
        return
    if node.name in FUNCTIONS:
        reader, *others = readers.get(node.outputs[0], [None])
        is_operand = reader and not others and not reader.module
        is_operand = is_operand and reader and reader.name not in (*KINDS, "reshape")
        after_layer = x.node and (x.node.module or x.node.options is not None)
        is_gate = reader and x in reader.reads()
        if not is_batched(x, frame) or (is_operand and (is_gate or not after_layer)):
            return
    node.name, node.options = layer[0].name, layer[1]
    node.args, node.kwargs = (x,), {}
