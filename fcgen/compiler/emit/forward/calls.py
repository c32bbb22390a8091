"""Calling the layers that take masks or return tuples."""

from collections.abc import Callable
from typing import NamedTuple

from fcgen.compiler.emit import snippets
from fcgen.compiler.emit.python.code import SELF, TENSOR, UNUSED, Snippet
from fcgen.compiler.emit.python.statements import Assign, Return, Statement
from fcgen.compiler.emit.units import File
from fcgen.compiler.resolve.definitions import LayerDef
from fcgen.compiler.symbolic import Expr, Value
from fcgen.compiler.symbolic.nodes import Attribute, Conditional, Index, Name, call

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


class StepCode(NamedTuple):
    """What computes one step."""

    value: Value
    before: tuple[Statement, ...] = ()
    is_pair: bool = False  # the result is the first of the two that `value` gives

    @property
    def result(self) -> Value:
        return Index(self.value, 0) if self.is_pair else self.value

    def assigned_to(self, target: Value) -> list[Statement]:
        unpacked = (target, UNUSED) if self.is_pair else target
        return [*self.before, Assign(unpacked, self.value)]


class LayerCall(NamedTuple):
    """One call of a layer, in the terms of the method that makes it."""

    module: Expr
    callee: Expr
    inputs: list[Expr]
    named_inputs: dict[str, Expr]  # by the option that names each
    temporary: Callable[[str], Expr]  # gives a variable for the call's own lines
    read: Callable[[Value], Value]  # gives an option's value as the method reads it


def call_layer(file: File, layer: LayerDef, site: LayerCall) -> StepCode:
    if layer.kind.calling == "recurrent":
        return _recurrent(layer, site)
    return _attention(file, layer, site)


def adapter(file: File, layer: LayerDef) -> Snippet:
    """A subclass that takes and gives one tensor, to stand in an nn.Sequential."""
    name = layer.torch_class.replace("MultiheadAttention", "SelfAttention")
    if layer.options.get("causal"):
        name = f"Causal{name}"
    if layer.kind.calling == "recurrent":
        name += "State" if layer.options["returns"] == "last" else "Output"
    forward, out = Attribute(call("super"), "forward"), Name("out")
    site = LayerCall(SELF, forward, [Name("x")], {}, Name, lambda value: value)
    code = call_layer(file, layer, site)
    body = (*code.before, Assign(out, code.result, TENSOR), Return(out))
    return snippets.ADAPTER._replace(name=name, base=layer.torch_class, body=body)


def _attention(file: File, layer: LayerDef, site: LayerCall) -> StepCode:
    mask_keyword, flag, keywords = _KEYWORDS[layer.kind.calling]
    is_attention = layer.kind.calling == "attention"
    query, memory = site.inputs[0], site.inputs[-1]
    masks, named = dict(site.named_inputs), dict[str, Value]()
    if layer.options["causal"]:
        future = call(file.snippet(snippets.CAUSAL_MASK), query)
        if "padding_mask" in masks:
            heads = site.read(layer.options["num_heads" if is_attention else "nhead"])
            combine = file.snippet(snippets.PADDED_CAUSAL_MASK)
            named[mask_keyword] = call(
                combine, future, masks.pop("padding_mask"), heads
            )
        else:
            # The flag is only a hint: without the mask too, eval mode sees the future.
            named |= {mask_keyword: future, flag: True}
    named |= {keywords[option]: mask for option, mask in masks.items()}
    if not is_attention:
        return StepCode(call(site.callee, *site.inputs, **named))
    value = call(site.callee, query, memory, memory, **named, need_weights=False)
    return StepCode(value, is_pair=True)


def _recurrent(layer: LayerDef, site: LayerCall) -> StepCode:
    x = fed = site.inputs[0]
    before: list[Statement] = []
    if "lengths" in site.named_inputs:
        fed = site.temporary("packed")
        lengths = call(Attribute(site.named_inputs["lengths"], "cpu"))
        pack = "nn.utils.rnn.pack_padded_sequence"
        packed = call(pack, x, lengths, batch_first=True, enforce_sorted=False)
        before.append(Assign(fed, packed))
    if layer.options["returns"] == "last":
        state = site.temporary("state")
        unpacked = (state, UNUSED) if layer.torch_class == "LSTM" else state
        before.append(Assign((UNUSED, unpacked), call(site.callee, fed)))
        return StepCode(_last_state(layer, site.module, state), tuple(before))
    if not before:
        return StepCode(call(site.callee, x), is_pair=True)
    before.append(Assign((fed, UNUSED), call(site.callee, fed)))
    unpack, length = "nn.utils.rnn.pad_packed_sequence", Index(Attribute(x, "shape"), 1)
    padded = call(unpack, fed, batch_first=True, total_length=length)
    return StepCode(padded, tuple(before), is_pair=True)


def _last_state(layer: LayerDef, module: Expr, state: Expr) -> Expr:
    one = Index(state, -1)
    both = call("torch.cat", (Index(state, -2), one), dim=1)
    if isinstance(layer.options["bidirectional"], Expr):
        return Conditional(Attribute(module, "bidirectional"), both, one)
    return both if layer.options["bidirectional"] else one
