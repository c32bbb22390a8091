"""Multi-head attention and the transformer layers, always batch-first."""

from functools import partial

from fcgen.compiler.catalog.families import Family
from fcgen.compiler.catalog.kind import Kind
from fcgen.compiler.catalog.layers.checks import (
    BATCH_FIRST,
    inferred,
    need_companion,
    need_divisible,
    need_sequences,
    require_of_pair,
)
from fcgen.compiler.catalog.options import (
    BOOL,
    INFERRED,
    NON_NEGATIVE,
    PROBABILITY,
    REQUIRED,
    RESULT,
    SIZE,
    Accepts,
    Option,
)
from fcgen.compiler.catalog.site import Site
from fcgen.compiler.catalog.tensors import Shape, TensorType
from fcgen.compiler.symbolic import Size, all_of, any_of, choose, equal, invert


def _width(site: Site, option: str, heads: str) -> Size:
    need_sequences(site)
    given = site.x.shape[2]
    width: Size = site.infer(option, given)
    need_divisible(site, {"features": given}, heads)
    return width


def _need_mask(site: Site, option: str, keys: TensorType) -> None:
    need_companion(site, option, keys.shape[:2], ("bool",))


def _declare(site: Site, name: str, shape: Shape) -> None:
    """A weight and its bias, under a name such as `linear1.` or `in_proj_`."""
    site.weight(f"{name}weight", shape)
    site.weight(f"{name}bias", shape[:1], site["bias"])


def _attention_cost(query: Shape, memory: Shape, extra_keys: Size = 0) -> Size:
    (batch, queries, width), (_, keys, features) = query, memory
    projections = queries * width + keys * features
    return 2 * batch * width * (projections + queries * (keys + extra_keys))


def _memory_width(site: Site, option: str) -> Size:
    """`kdim` or `vdim`, which is left out where it is the query's width."""
    given = site.inputs[-1].shape[2]
    if site[option] is None and given != site.x.shape[2]:
        site.options[option] = INFERRED
    left_out = site[option] is None
    width: Size = site["embed_dim"] if left_out else site.infer(option, given, at=-1)
    return width


def _check_causal(site: Site) -> None:
    if len(site.inputs) == 2:
        steps = equal(site.x.shape[1], site.inputs[1].shape[1])
        require_of_pair(site, steps, "of one length to be causal")
    # PyTorch's causal kernel takes an appended key for the future, and hides it.
    message = "`causal: true` would hide the key that add_bias_kv or add_zero_attn adds"
    site.require(
        invert(any_of((site["add_bias_kv"], site["add_zero_attn"]))),
        "bad-option",
        message,
        "drop that option, or causal",
        silent=message,
        fatal=False,
    )


def _multihead_attention(site: Site) -> TensorType:
    width, memory = _width(site, "embed_dim", "num_heads"), site.inputs[-1]
    key, value = _memory_width(site, "kdim"), _memory_width(site, "vdim")
    _need_mask(site, "padding_mask", memory)
    if site["causal"]:
        _check_causal(site)
    packed = all_of((equal(key, width), equal(value, width)))
    site.weight("in_proj_weight", (3 * width, width), packed)
    for name, reads in (("q", width), ("k", key), ("v", value)):
        site.weight(f"{name}_proj_weight", (width, reads), invert(packed))
    site.weight("in_proj_bias", (3 * width,), site["bias"])
    for name in ("bias_k", "bias_v"):
        site.weight(name, (1, 1, width), site["add_bias_kv"])
    _declare(site, "out_proj.", (width, width))
    site.multiply_adds = lambda: _attention_cost(
        site.x.shape,
        memory.shape,
        choose(site["add_bias_kv"], 1, 0) + choose(site["add_zero_attn"], 1, 0),
    )
    return site.x


def _transformer_layer(site: Site) -> TensorType:
    """It attends to each input in turn: to its own, and in a decoder to the memory."""
    width, hidden = _width(site, "d_model", "nhead"), site["dim_feedforward"]
    _need_mask(site, "padding_mask", site.x)
    for memory in site.inputs[1:]:
        require_of_pair(site, equal(site.x.shape[2], memory.shape[2]), "of one width")
        _need_mask(site, "memory_padding_mask", memory)
    for name in ("self_attn", "multihead_attn")[: len(site.inputs)]:
        _declare(site, f"{name}.in_proj_", (3 * width, width))
        _declare(site, f"{name}.out_proj.", (width, width))
    _declare(site, "linear1.", (hidden, width))
    _declare(site, "linear2.", (width, hidden))
    for number in range(1, len(site.inputs) + 2):
        _declare(site, f"norm{number}.", (width,))
    batch, steps, _ = shape = site.x.shape
    site.multiply_adds = lambda: sum(
        (_attention_cost(shape, keys.shape) for keys in site.inputs),
        2 * batch * steps * width * hidden,
    )
    return site.x


_CALL = (
    Option(
        "causal",
        BOOL._replace(fixed=True),
        False,
        "No step sees a later one.",
        own=True,
    ),
    Option(
        "padding_mask",
        RESULT,
        None,
        "Booleans, (batch, keys): true for the steps to ignore.",
        own=True,
    ),
)
_MEMORY_WIDTH = SIZE._replace(nullable=True)
_TRANSFORMER = (
    inferred("d_model", "The input's last size."),
    Option("nhead", SIZE, REQUIRED, "The number of heads; must divide `d_model`."),
    Option("dim_feedforward", SIZE, 2048, "The width of the feed-forward part."),
    Option("dropout", PROBABILITY, 0.1, "Dropout in and after each part."),
    Option(
        "activation",
        Accepts(words=("relu", "gelu")),
        "relu",
        "Of the feed-forward part.",
    ),
    Option("layer_norm_eps", NON_NEGATIVE, 1e-5, "The `eps` of the norms."),
    Option("norm_first", BOOL, False, "Normalise before each part, not after."),
    Option("bias", BOOL, True, "Learn biases in the linears and the norms."),
    *_CALL,
)
_attention = partial(
    Kind, always=BATCH_FIRST, keeps_shape=True, nonlinear=True, output_range="unbounded"
)

KINDS = (
    _attention(
        "multihead_attention",
        "MultiheadAttention",
        Family.ATTENTION,
        "Self-attention over (batch, steps, features), or with `from: [query, memory]` "
        "cross-attention.",
        _multihead_attention,
        (
            inferred("embed_dim", "The query's last size."),
            Option(
                "num_heads",
                SIZE,
                REQUIRED,
                "The number of heads; must divide `embed_dim`.",
            ),
            Option("dropout", PROBABILITY, 0.0, "Dropout of the attention weights."),
            Option("bias", BOOL, True, "Learn biases in the projections."),
            Option("add_bias_kv", BOOL, False, "Append a learnt key and value."),
            Option("add_zero_attn", BOOL, False, "Append a zero key and value."),
            Option("kdim", _MEMORY_WIDTH, None, "The memory's last size, inferred."),
            Option("vdim", _MEMORY_WIDTH, None, "The same as `kdim`."),
            *_CALL,
        ),
        main="num_heads",
        inputs=(1, 2),
        calling="attention",
    ),
    _attention(
        "transformer_encoder_layer",
        "TransformerEncoderLayer",
        Family.ATTENTION,
        "Self-attention and a feed-forward part, each with a residual and a norm.",
        _transformer_layer,
        _TRANSFORMER,
        main="nhead",
        calling="encoder",
    ),
    _attention(
        "transformer_decoder_layer",
        "TransformerDecoderLayer",
        Family.ATTENTION,
        "An encoder layer that also attends to a memory: `from: [target, memory]`.",
        _transformer_layer,
        (
            *_TRANSFORMER,
            Option(
                "memory_padding_mask",
                RESULT,
                None,
                "Like `padding_mask`, for the memory's steps.",
                own=True,
            ),
        ),
        main="nhead",
        inputs=(2, 2),
        calling="decoder",
    ),
)
