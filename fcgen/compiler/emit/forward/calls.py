"""Calling the layers that take masks or return tuples."""

from fcgen.compiler.emit import snippets
from fcgen.compiler.emit.forward.recurrent import call_cell, call_recurrent
from fcgen.compiler.emit.forward.sites import LayerCall, StepCode, is_given, is_none
from fcgen.compiler.emit.python.code import SELF, TENSOR, Snippet
from fcgen.compiler.emit.python.statements import Assign, If, Return, Statement
from fcgen.compiler.emit.units import File
from fcgen.compiler.resolve.definitions import LayerDef
from fcgen.compiler.symbolic import Expr, Value
from fcgen.compiler.symbolic.nodes import Name, call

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


def call_layer(file: File, layer: LayerDef, site: LayerCall) -> StepCode:
    if layer.kind.calling == "recurrent":
        return call_recurrent(layer, site)
    if layer.kind.calling == "cell":
        return call_cell(layer, site)
    return _attention(file, layer, site)


def adapter(file: File, layer: LayerDef) -> Snippet:
    """A subclass that takes and gives one tensor, to stand in an nn.Sequential."""
    name = layer.torch_class.replace("MultiheadAttention", "SelfAttention")
    if layer.options.get("causal"):
        name = f"Causal{name}"
    if layer.kind.calling == "recurrent":
        name += "State" if layer.options["returns"] == "last" else "Output"
    elif layer.kind.calling == "cell":
        name += "Output"
    site = LayerCall(SELF, [Name("x")], {}, _named, lambda value: value)
    code, out = call_layer(file, layer, site), Name("out")
    body = (*code.before, Assign(out, code.result, TENSOR), Return(out))
    return snippets.ADAPTER._replace(name=name, base=layer.torch_class, body=body)


def _named(wanted: str, kind: object = None) -> Expr:
    return Name(wanted)


def _attention(file: File, layer: LayerDef, site: LayerCall) -> StepCode:
    mask_keyword, flag, keywords = _KEYWORDS[layer.kind.calling]
    is_attention = layer.kind.calling == "attention"
    query, memory = site.inputs[0], site.inputs[-1]
    masks, named = dict(site.named_inputs), dict[str, Value]()
    before: tuple[Statement, ...] = ()
    if layer.options["causal"]:
        future = call(file.snippet(snippets.CAUSAL_MASK), query)
        if "padding_mask" in masks:
            heads = site.read(layer.options["num_heads" if is_attention else "nhead"])
            combine = file.snippet(snippets.PADDED_CAUSAL_MASK)
            padding = masks.pop("padding_mask")
            named[mask_keyword] = call(combine, future, padding, heads)
            if "padding_mask" in site.optional:
                mask = site.temporary("mask")
                padded = Assign(mask, call(combine, mask, padding, heads))
                before = Assign(mask, future), If(is_given(padding), [padded], [])
                named = {mask_keyword: mask, flag: is_none(padding)}
        else:
            # The flag is only a hint: without the mask too, eval mode sees the future.
            named |= {mask_keyword: future, flag: True}
    named |= {keywords[option]: mask for option, mask in masks.items()}
    if not is_attention:
        return StepCode(call(site.callee, *site.inputs, **named), before)
    value = call(site.callee, query, memory, memory, **named, need_weights=False)
    return StepCode(value, before, is_pair=True)
