"""Calling the layers that take masks or return tuples."""

from collections.abc import Callable
from typing import NamedTuple

from fcgen.compiler.resolve.definitions import LayerDef
from fcgen.compiler.symbolic import Expr, Value

# PyTorch's keywords for: the causal mask, its flag, and each option that names a mask.
_KEYWORDS = {
    "attention": ("attn_mask", "is_causal", {"padding_mask": "key_padding_mask"}),
    "encoder": ("src_mask", "is_causal", {"padding_mask": "src_key_padding_mask"}),
    "decoder": (
        "tgt_mask",
        "tgt_is_causal",
        {
            "padding_mask": "tgt_key_padding_mask",
            "memory_padding_mask": "memory_key_padding_mask",
        },
    ),
}


class Call(NamedTuple):
    value: str
    before: tuple[str, ...] = ()
    is_pair: bool = False  # the result is the first of the two that `value` gives
    is_typed: bool = False  # a type checker knows `value` to be a Tensor


def call_layer(
    layer: LayerDef,
    module: str,
    callee: str,
    inputs: list[str],
    named: dict[str, str],
    temporary: Callable[[str], str],
    spell: Callable[[Value], str],
) -> Call:
    """`named` has the variable for each option that names a result, and `spell` writes
    an option's value as forward would read it."""
    if layer.kind.calling == "recurrent":
        return _recurrent(layer, module, callee, inputs[0], named, temporary)
    mask_keyword, flag, keywords = _KEYWORDS[layer.kind.calling]
    is_attention = layer.kind.calling == "attention"
    query, memory = inputs[0], inputs[-1]
    arguments = [query, memory, memory] if is_attention else list(inputs)
    before, masks = [], dict(named)
    if layer.options["causal"]:
        future, shape = temporary("future"), f"{query}.shape[1], {query}.shape[1]"
        before = [f"{future} = {query}.new_ones({shape}, dtype=torch.bool).triu(1)"]
        if "padding_mask" in masks:
            # Padding at the start would see nothing, which gives NaN under no_grad, and
            # the next layer spreads it over the sample. So it may see itself.
            hidden, padding = temporary("hidden"), masks.pop("padding_mask")
            heads = spell(layer.options["num_heads" if is_attention else "nhead"])
            is_blind = f"{hidden}.all(dim=-1, keepdim=True)"
            before += [
                f"{hidden} = {future} | {padding}[:, None, :]",
                f"{hidden} = {hidden} & ({future} | {future}.T | ~{is_blind})",
            ]
            arguments += [f"{mask_keyword}={hidden}.repeat_interleave({heads}, dim=0)"]
        else:
            # The flag is only a hint: without the mask too, eval mode sees the future.
            arguments += [f"{mask_keyword}={future}", f"{flag}=True"]
    arguments += [f"{keywords[option]}={mask}" for option, mask in masks.items()]
    arguments += ["need_weights=False"] * is_attention
    return Call(f"{callee}({', '.join(arguments)})", tuple(before), is_attention)


def _recurrent(
    layer: LayerDef,
    module: str,
    callee: str,
    x: str,
    named: dict[str, str],
    temporary: Callable[[str], str],
) -> Call:
    before, fed = [], x
    if "lengths" in named:
        fed = temporary("packed")
        before.append(
            f"{fed} = nn.utils.rnn.pack_padded_sequence({x}, {named['lengths']}.cpu(), "
            "batch_first=True, enforce_sorted=False)"
        )
    if layer.options["returns"] == "last":
        state = temporary("state")
        unpacked = f"({state}, _)" if layer.torch_class == "LSTM" else state
        before.append(f"_, {unpacked} = {callee}({fed})")
        one, both = f"{state}[-1]", f"torch.cat(({state}[-2], {state}[-1]), dim=1)"
        two_way = layer.options["bidirectional"]
        if isinstance(two_way, Expr):
            return Call(f"{both} if {module}.bidirectional else {one}", tuple(before))
        return Call(both if two_way else one, tuple(before), is_typed=two_way)
    if fed == x:
        return Call(f"{callee}({x})", is_pair=True)
    before.append(f"{fed}, _ = {callee}({fed})")
    options = f"batch_first=True, total_length={x}.shape[1]"
    return Call(
        f"nn.utils.rnn.pad_packed_sequence({fed}, {options})", tuple(before), True
    )
