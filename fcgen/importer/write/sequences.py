"""Calls of recurrent and attention layers, which take masks and give several results."""

import inspect
from typing import Any

import torch

from fcgen.importer.record.graph import Node, Unsupported, Value, values_in

# PyTorch's names for: the inputs, the causal mask, and the options that name masks.
_ARGUMENTS = {
    "attention": (("query", "key"), "attn_mask", {"key_padding_mask": "padding_mask"}),
    "encoder": (("src",), "src_mask", {"src_key_padding_mask": "padding_mask"}),
    "decoder": (
        ("tgt", "memory"),
        "tgt_mask",
        {
            "tgt_key_padding_mask": "padding_mask",
            "memory_key_padding_mask": "memory_padding_mask",
        },
    ),
}
Readers = dict[Value, list[Node | None]]


def bound(node: Node) -> dict[str, Any]:
    assert node.function is not None
    return dict(
        inspect.signature(node.function).bind(*node.args, **node.kwargs).arguments
    )


def read_attention(node: Node, calling: str, readers: Readers) -> None:
    assert node.options is not None
    inputs, causal, masks = _ARGUMENTS[calling]
    given = bound(node)
    if given.get("value") is not given.get("key"):
        raise Unsupported("a spec's attention reads keys and values from one tensor")
    if given.get("memory_mask") is not None:
        raise Unsupported("a spec's decoder layer takes no memory_mask")
    if any(each in readers for each in node.outputs[1:]):
        raise Unsupported("a spec's attention does not give its weights")
    mask = given.get(causal)
    node.options["causal"] = mask is not None
    for keyword, option in masks.items():
        node.options[option] = _as_booleans(given.get(keyword))
    if mask is not None and not _is_causal(mask):
        padding = _padding_within(mask)
        if padding is None or node.options["padding_mask"]:
            raise Unsupported(
                f"{causal} is not a causal mask that forward makes itself"
            )
        node.options["padding_mask"] = padding
    sources = [given[name] for name in inputs]
    is_self = calling == "attention" and sources[0] is sources[1]
    node.args, node.kwargs = tuple(sources[:1] if is_self else sources), {}
    del node.outputs[1:]


def _is_causal(mask: Any) -> bool:
    if not isinstance(mask, Value) or mask.varies or mask.contents is None:
        return False
    if len(mask.shape) != 2:
        return False
    future = torch.ones(mask.shape, dtype=torch.bool).triu(1)
    if mask.dtype != torch.bool:
        future = torch.zeros(mask.shape).masked_fill(future, -torch.inf)
    return torch.equal(mask.contents, future)


def _padding_within(mask: Value) -> Value | None:
    """The padding in a mask that starts as `future | padding[:, None, :]`."""
    while (made := mask.node) and made.name in ("repeat_interleave", "and"):
        mask = made.args[0]
    if not (made and made.name == "or" and _is_causal(made.args[0])):
        return None
    spread = made.args[1].node
    return spread.args[0] if spread and spread.name == "getitem" else None


def _as_booleans(mask: Any) -> Any:
    """Undo what nn.TransformerEncoder does to a padding mask before its layers run."""
    made = mask.node if isinstance(mask, Value) else None
    is_filled = made and made.name == "masked_fill" and made.args[2:] == (-torch.inf,)
    return made.args[1] if made and is_filled and _is_zero(made.args[0]) else mask


def read_recurrent(node: Node, readers: Readers) -> dict[Value, Value]:
    """Returns the values that the layer's one result now stands for."""
    assert node.options is not None
    given = bound(node)
    x, start = given["input"], given.get("hx")
    same: dict[Value, Value] = {}
    if not isinstance(x, Value):
        x, same = _unpack(node, x, readers)
    for state in start if isinstance(start, tuple | list) else (start,):
        if state is not None and not _is_zero(state):
            raise Unsupported(
                "a spec's recurrent layer always starts from a zero state"
            )
    node.args, node.kwargs = (x,), {}
    sequence, final, *cell = node.outputs
    node.outputs = [sequence]
    if any(each in readers for each in cell):
        raise Unsupported("a spec's lstm does not give its cell state")
    if final not in readers:
        return same
    ends = _final_states(final, node.options["bidirectional"], readers)
    if same or sequence in readers or not ends:
        raise Unsupported(
            "a spec's recurrent layer gives its sequence or its top layer's final "
            "state, and no other state"
        )
    node.options["returns"], node.outputs = "last", []
    return dict.fromkeys(ends, node.giving(ends[0]))


def _unpack(
    node: Node, packed: Any, readers: Readers
) -> tuple[Value, dict[Value, Value]]:
    """Put `lengths` in the place of packing before the layer, and padding after it."""
    assert node.options is not None
    packing, pads = packed.data.node, readers.get(node.outputs[0], [])
    if not packing or packing.name != "pack_padded_sequence":
        raise Unsupported("a spec packs a sequence for one recurrent layer at a time")
    given = bound(packing)
    x, lengths = given["input"], given["lengths"]
    if not (given.get("batch_first") and isinstance(lengths, Value)):
        raise Unsupported("a spec packs with batch_first=True, and a tensor of lengths")
    node.options["lengths"] = lengths
    sequence = Value((*x.shape[:2], node.outputs[0].shape[-1]), x.dtype, node)
    node.outputs[: len(list(values_in(packed)))] = [sequence]
    same = {}
    for pad in pads:
        if not pad or pad.name != "pad_packed_sequence" or pad.outputs[1] in readers:
            raise Unsupported("a spec gives a packed result only padded again")
        if not bound(pad).get("total_length"):
            raise Unsupported("a spec pads to the input's length", "pass total_length")
        same[pad.outputs[0]] = sequence
    return x, same


def _is_zero(state: Any) -> bool:
    if not isinstance(state, Value):
        return False
    if state.node and state.node.name in ("to", "detach", "float"):
        return _is_zero(state.node.args[0])
    return bool(state.node and state.node.name in ("zeros", "new_zeros", "zeros_like"))


def _final_states(final: Value, two_way: bool, readers: Readers) -> list[Value]:
    """The results of `h[-1]`, or of `cat((h[-2], h[-1]), 1)`, if nothing else reads h."""
    count, picked = final.shape[0], {}
    for reader in readers[final]:
        if reader is None:
            return []
        at = reader.args[1] if reader.name == "getitem" else None
        if isinstance(at, tuple) and all(x in (slice(None), ...) for x in at[1:]):
            at = at[0]
        if reader.name in ("squeeze", "view", "reshape") and count == 1:
            at = 0 if reader.outputs[0].shape == final.shape[1:] else None
        if not isinstance(at, int):
            return []
        picked[reader.outputs[0]] = at % count
    if not two_way:
        return list(picked) if set(picked.values()) == {count - 1} else []
    joins = {reader for value in picked for reader in readers.get(value, ())}
    for join in joins:
        if (
            join is None
            or join.name != "cat"
            or join.outputs[0].shape[0] != final.shape[1]
        ):
            return []
        if [picked.get(each) for each in join.args[0]] != [count - 2, count - 1]:
            return []
    return [join.outputs[0] for join in joins if join]
