"""Recurrent layers and their cells. Sequences and state are always batch-first."""

from functools import partial

from fcgen.compiler import limits
from fcgen.compiler.catalog.families import Family
from fcgen.compiler.catalog.kind import Kind
from fcgen.compiler.catalog.layers.checks import (
    BATCH_FIRST,
    BIAS,
    FLOATS,
    inferred,
    need_companion,
    need_dtype,
    need_sequences,
    wrong_rank,
)
from fcgen.compiler.catalog.options import (
    BOOL,
    COUNT,
    PROBABILITY,
    REQUIRED,
    RESULT,
    SIZE,
    Accepts,
    Option,
)
from fcgen.compiler.catalog.site import Site
from fcgen.compiler.catalog.tensors import Shape, TensorType
from fcgen.compiler.diagnostics import Problem
from fcgen.compiler.symbolic import Condition, Expr, Size, all_of, choose, product, show


def _declare_layers(site: Site, rows: Size, state: Size, joined: Size) -> None:
    count, projection = site["num_layers"], site.options.get("proj_size", 0)
    if isinstance(count, Expr):
        count, site.weights_complete = 1, False
    elif count > limits.LAYERS:
        message = f"{site.kind} has {count:,} layers, more than {limits.LAYERS:,}"
        raise Problem("limit", message, "use a smaller num_layers")
    directions: dict[str, Condition] = {"": True, "_reverse": site["bidirectional"]}
    for layer in range(count):
        reads = joined if layer else site["input_size"]
        for direction, present in directions.items():
            suffix, biased = f"l{layer}{direction}", all_of((present, site["bias"]))
            site.weight(f"weight_ih_{suffix}", (rows, reads), present)
            site.weight(f"weight_hh_{suffix}", (rows, state), present)
            site.weight(f"bias_ih_{suffix}", (rows,), biased)
            site.weight(f"bias_hh_{suffix}", (rows,), biased)
            site.weight(
                f"weight_hr_{suffix}",
                (projection, site["hidden_size"]),
                all_of((present, projection > 0)),
            )


def _carry_state(site: Site, h: Shape, c: Shape) -> None:
    """Check the state that it starts from, and give the one that it ends in."""
    need_companion(site, "state", h, FLOATS)
    if "cell_state" in site.options:  # The second name in an LSTM's `state`.
        need_companion(site, "cell_state", c, FLOATS, "the c of its state")
    site.final_state = {"h": TensorType(h), "c": TensorType(c)}


def _cell(site: Site, gates: int) -> TensorType:
    if len(site.x.shape) != 2:
        help = f"a cell runs one step; for a sequence, use {site.kind.removesuffix('_cell')}"
        raise wrong_rank(site, "(batch, features)", help)
    need_dtype(site)
    batch, given = site.x.shape
    features, hidden = site.infer("input_size", given), site["hidden_size"]
    _carry_state(site, (batch, hidden), (batch, hidden))
    rows = gates * hidden
    site.weight("weight_ih", (rows, features))
    site.weight("weight_hh", (rows, hidden))
    site.weight("bias_ih", (rows,), site["bias"])
    site.weight("bias_hh", (rows,), site["bias"])
    site.multiply_adds = lambda: product((batch, rows, features + hidden))
    return TensorType((batch, hidden))


def _recurrent(site: Site, gates: int) -> TensorType:
    need_sequences(site)
    batch, steps, given = site.x.shape
    features = site.infer("input_size", given)
    hidden, projection = site["hidden_size"], site.options.get("proj_size", 0)
    site.require(
        projection == 0 or projection < hidden,
        "bad-option",
        lambda: f"proj_size={show(projection)} is not below hidden_size={show(hidden)}",
        lambda: f"use a proj_size of at most {show(hidden - 1)}, or drop it",
    )
    need_companion(site, "lengths", (batch,), ("int64", "int32"))
    state = choose(projection > 0, projection, hidden)
    directions = choose(site["bidirectional"], 2, 1)
    rows, joined = gates * hidden, directions * state
    _declare_layers(site, rows, state, joined)
    stacked = site["num_layers"] * directions
    _carry_state(site, (batch, stacked, state), (batch, stacked, hidden))

    def multiply_adds() -> Size:
        layers = site["num_layers"]
        reading = rows * (features + (layers - 1) * joined)
        recurring = layers * (rows * state + projection * hidden)
        return product((batch, steps, directions, reading + recurring))

    site.multiply_adds = multiply_adds
    last = site["returns"] == "last"
    return TensorType((batch, joined) if last else (batch, steps, joined))


_SIZES = (
    inferred("input_size", "The input's last size."),
    Option("hidden_size", SIZE, REQUIRED, "The size of the state.", True),
)
_LAYERS = Option("num_layers", SIZE, 1, "How many are stacked.")
_STACKING = (
    BIAS,
    Option("dropout", PROBABILITY, 0.0, "Dropout between the stacked layers."),
    Option("bidirectional", BOOL, False, "Also run backwards; doubles the output."),
)
_CALL = (
    Option(
        "returns",
        Accepts(words=("sequence", "last"), fixed=True),
        "sequence",
        "Every step, or the top layer's final state with both directions joined.",
        own=True,
    ),
    Option(
        "lengths",
        RESULT,
        None,
        "Integers, (batch,): each sample's steps before its padding.",
        own=True,
    ),
)
_NONLINEARITY = Option(
    "nonlinearity", Accepts(words=("tanh", "relu")), "tanh", "Applied at each step."
)
_PROJECTION = Option("proj_size", COUNT, 0, "Project the state down to this size.")


def _state(parts: tuple[str, ...], shape: str) -> Option:
    if len(parts) == 1:
        accepts, doc = RESULT, f"The state to start from, {shape}, in place of zeros."
    else:
        accepts = RESULT._replace(length=len(parts))
        doc = f"`[h, c]` to start from, each {shape}, in place of zeros."
    return Option("state", accepts, None, doc, own=True)


def _kind(
    name: str, doc: str, gates: int, state: tuple[str, ...], *options: Option
) -> Kind:
    first = _state(state, "(batch, layers × directions, size)")
    return Kind(
        name,
        name.upper(),
        Family.RECURRENT,
        f"{doc} over (batch, steps, features).",
        partial(_recurrent, gates=gates),
        (*_SIZES, _LAYERS, *options, *_CALL, first),
        main="hidden_size",
        calling="recurrent",
        state=state,
        always=BATCH_FIRST,
        nonlinear=True,
        saves_output=True,  # the fused kernels do, though a plain loop would not
        output_range="unbounded",
    )


def _cell_kind(name: str, gates: int, state: tuple[str, ...], *options: Option) -> Kind:
    return Kind(
        f"{name}_cell",
        f"{name.upper()}Cell",
        Family.RECURRENT,
        f"One step of `{name}`, on (batch, features). Its result is the new `h`.",
        partial(_cell, gates=gates),
        (*_SIZES, BIAS, *options, _state(state, "(batch, hidden_size)")),
        main="hidden_size",
        calling="cell",
        state=state,
        nonlinear=True,
        saves_output=gates == 1,  # the others end in a product or a sum
        output_range="unbounded",
    )


KINDS = (
    _kind("rnn", "A plain recurrent network", 1, ("h",), _NONLINEARITY, *_STACKING),
    _kind("gru", "Gated recurrent units", 3, ("h",), *_STACKING),
    _kind("lstm", "Long short-term memory", 4, ("h", "c"), *_STACKING, _PROJECTION),
    _cell_kind("rnn", 1, ("h",), _NONLINEARITY),
    _cell_kind("gru", 3, ("h",)),
    _cell_kind("lstm", 4, ("h", "c")),
)
