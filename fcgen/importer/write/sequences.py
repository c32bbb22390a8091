"""Calls of recurrent and attention layers, which take masks and give several results."""

import inspect

import torch

from fcgen.importer.record.graph import (
    Passed,
    Readers,
    TracedCall,
    TracedTensor,
    Unsupported,
    tensors_in,
)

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


def bound(call: TracedCall) -> dict[str, Passed]:
    assert call.function is not None
    return inspect.signature(call.function).bind(*call.args, **call.kwargs).arguments


def read_attention(call: TracedCall, calling: str, readers: Readers) -> None:
    assert call.options is not None
    inputs, causal, masks = _ARGUMENTS[calling]
    given = bound(call)
    if given.get("value") is not given.get("key"):
        raise Unsupported("a spec's attention reads keys and values from one tensor")
    if given.get("memory_mask") is not None:
        raise Unsupported("a spec's decoder layer takes no memory_mask")
    if any(each in readers for each in call.outputs[1:]):
        raise Unsupported("a spec's attention does not give its weights")
    mask = given.get(causal)
    call.options["causal"] = mask is not None
    for keyword, option in masks.items():
        call.options[option] = _as_booleans(given.get(keyword))
    if mask is not None and not _is_causal(mask):
        padding = _padding_within(mask)
        if padding is None or call.options["padding_mask"]:
            raise Unsupported(
                f"{causal} is not a causal mask that forward makes itself"
            )
        call.options["padding_mask"] = padding
    sources = [given[name] for name in inputs]
    is_self = calling == "attention" and sources[0] is sources[1]
    call.args, call.kwargs = tuple(sources[:1] if is_self else sources), {}
    del call.outputs[1:]


def _is_causal(mask: Passed) -> bool:
    if not isinstance(mask, TracedTensor) or mask.varies or mask.contents is None:
        return False
    if len(mask.shape) != 2:
        return False
    future = torch.ones(mask.shape, dtype=torch.bool).triu(1)
    if mask.dtype != torch.bool:
        future = torch.zeros(mask.shape).masked_fill(future, -torch.inf)
    return torch.equal(mask.contents, future)


def _padding_within(mask: TracedTensor) -> TracedTensor | None:
    """The padding in a mask that starts as `future | padding[:, None, :]`."""
    while (maker := mask.made_by) and maker.name in ("repeat_interleave", "and"):
        mask = maker.args[0]
    if not (maker and maker.name == "or" and _is_causal(maker.args[0])):
        return None
    spread = maker.args[1].made_by
    return spread.args[0] if spread and spread.name == "getitem" else None


def _as_booleans(mask: Passed) -> Passed:
    """Undo what nn.TransformerEncoder does to a padding mask before its layers run."""
    maker = mask.made_by if isinstance(mask, TracedTensor) else None
    if maker and maker.name == "masked_fill" and maker.args[2:] == (-torch.inf,):
        return maker.args[1] if _is_zero(maker.args[0]) else mask
    return mask


def read_recurrent(
    call: TracedCall, readers: Readers
) -> dict[TracedTensor, TracedTensor]:
    """Returns the values that the layer's one result now stands for."""
    assert call.options is not None
    given = bound(call)
    x, start = given["input"], given.get("hx")
    same: dict[TracedTensor, TracedTensor] = {}
    if not isinstance(x, TracedTensor):
        x, same = _unpack(call, x, readers)
    _read_state(call, start)
    call.args, call.kwargs = (x,), {}
    sequence, final, *cell = call.outputs
    if not any(each in readers for each in (final, *cell)):
        call.outputs = [sequence]
        return same
    ends = _final_states(final, call.options["bidirectional"], readers)
    if not ends or same or any(each in readers for each in (sequence, *cell)):
        return same
    call.options["returns"], call.outputs = "last", []
    return dict.fromkeys(ends, call.giving(ends[0]))


def read_cell(call: TracedCall) -> None:
    given = bound(call)
    _read_state(call, given.get("hx"))
    call.args, call.kwargs = (given["input"],), {}


def _read_state(call: TracedCall, start: Passed) -> None:
    assert call.options is not None
    parts = tuple(start) if isinstance(start, tuple | list) else (start,)
    if not all(each is None or _is_zero(each) for each in parts):
        call.options["state"] = parts if len(parts) > 1 else start


def _unpack(
    call: TracedCall, packed: Passed, readers: Readers
) -> tuple[TracedTensor, dict[TracedTensor, TracedTensor]]:
    """Put `lengths` in the place of packing before the layer, and padding after it."""
    assert call.options is not None
    packing, pads = packed.data.made_by, readers.get(call.outputs[0], [])
    if not packing or packing.name != "pack_padded_sequence":
        raise Unsupported("a spec packs a sequence for one recurrent layer at a time")
    given = bound(packing)
    x, lengths = given["input"], given["lengths"]
    if not (given.get("batch_first") and isinstance(lengths, TracedTensor)):
        raise Unsupported("a spec packs with batch_first=True, and a tensor of lengths")
    call.options["lengths"] = lengths
    sequence = TracedTensor((*x.shape[:2], call.outputs[0].shape[-1]), x.dtype, call)
    call.outputs[: len(tensors_in(packed))] = [sequence]
    same = {}
    for pad in pads:
        if not pad or pad.name != "pad_packed_sequence" or pad.outputs[1] in readers:
            raise Unsupported("a spec gives a packed result only padded again")
        if not bound(pad).get("total_length"):
            raise Unsupported("a spec pads to the input's length; pass total_length")
        same[pad.outputs[0]] = sequence
    return x, same


def _is_zero(state: Passed) -> bool:
    maker = state.made_by if isinstance(state, TracedTensor) else None
    if maker and maker.name in ("detach", "float"):
        return _is_zero(maker.args[0])
    return bool(maker and maker.name in ("zeros", "zeros_like"))


def _final_states(
    final: TracedTensor, two_way: bool, readers: Readers
) -> list[TracedTensor]:
    """The results of `h[-1]`, or of `cat((h[-2], h[-1]), 1)`, if nothing else reads h."""
    count, picked = final.shape[0], {}
    for reader in readers.get(final, ()):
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
        if not (join and join.name == "cat" and join.given(1, "dim") in (1, -1)):
            return []
        if [picked.get(each) for each in join.args[0]] != [count - 2, count - 1]:
            return []
    return [join.outputs[0] for join in joins if join]
