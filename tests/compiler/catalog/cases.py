"""Random uses of a kind, and what its rule and the real module make of them."""

import inspect
import warnings
from typing import NamedTuple

import torch
from torch import nn

from fcgen.compiler.catalog.layers import KINDS
from fcgen.compiler.catalog.options import ANY_LENGTH, INFERRED, REQUIRED
from fcgen.compiler.catalog.site import Site
from fcgen.compiler.catalog.tensors import DTYPES, TensorType
from fcgen.compiler.diagnostics import Problem
from fcgen.compiler.symbolic import BATCH
from fcgen.compiler.symbolic.evaluation import substitute


class Case(NamedTuple):
    name: str
    inputs: tuple
    stated: dict

    @property
    def kind(self):
        return KINDS[self.name]

    def __repr__(self):
        inputs = ", ".join(f"{x.dtype} {x}" for x in self.inputs)
        return f"{self.name} {self.stated} on {inputs}"


def batched(*sample, dtype="float32", below=None):
    return TensorType((BATCH, *sample), dtype, below)


def apply_rule(case):
    """The site, and the output's type or None. A fatal problem joins the others."""
    defaults = {option.name: option.default for option in case.kind.options}
    site = Site(case.name, case.inputs, defaults | case.stated)
    try:
        return site, case.kind.rule(site)
    except Problem as problem:
        site.problems.append(problem)
        return site, None


def _draw_scalar(random, accepts):
    if accepts.scalar is bool:
        return random.random() < 0.5
    pool = [-2, -1, -1, 0, 0, 1, 1, 1, 2, 2, 2, 3, 3, 4, 5, 6]
    if accepts.scalar is float:
        pool = [-1.5, -0.25, 0.0, 0.1, 0.3, 0.5, 0.7, 1.0, 1.5, 2.0, 3]
    return random.choice(
        [
            value
            for value in pool
            if (accepts.minimum is None or value >= accepts.minimum)
            and (accepts.maximum is None or value <= accepts.maximum)
            and (accepts.above is None or value > accepts.above)
            and (accepts.below is None or value < accepts.below)
        ]
    )


def draw_value(random, accepts):
    if accepts.nullable and random.random() < 0.15:
        return None
    if accepts.words and (accepts.scalar is None or random.random() < 0.4):
        return random.choice(accepts.words)
    if not accepts.list_only and (not accepts.length or random.random() < 0.6):
        return _draw_scalar(random, accepts)
    length = random.randint(0, 3) if accepts.length == ANY_LENGTH else accepts.length
    return tuple(
        None
        if accepts.nullable_items and random.random() < 0.3
        else _draw_scalar(random, accepts)
        for _ in range(length)
    )


def batched_rank(kind):
    """The one rank that the kind takes, if it has one."""
    if kind.name[-2:] in ("1d", "2d", "3d"):
        return int(kind.name[-2]) + 2
    if kind.calling != "plain":
        return 2 if kind.calling == "cell" else 3
    return {"unfold": 4, "fold": 3, "embedding_bag": 2}.get(kind.name)


def _draw_size(random):
    return random.choice([1, 1, 2, 2, 3, 4, 4, 5, 6, 6, 7, 8, 9, 12])


def _nearly(random, given):
    """Mostly the same type; at times with another size, rank or dtype."""
    sample, dtype, chance = list(given.shape[1:]), given.dtype, random.random()
    if chance < 0.3 and sample:
        sample[random.randrange(len(sample))] = _draw_size(random)
    elif chance < 0.35:
        sample = random.choice([sample[1:], [*sample, _draw_size(random)]])
    elif chance < 0.4:
        dtype = random.choice(DTYPES)
    return batched(*sample, dtype=dtype)


# Older releases of torch lack the option.
NORMS_TAKE_BIAS = "bias" in inspect.signature(torch.nn.GroupNorm).parameters


def draw_case(random, name):
    kind = KINDS[name]
    rank = batched_rank(kind) or random.randint(2, 4)
    rank = rank if random.random() < 0.85 else random.randint(1, 6)
    dtype = "int64" if "embedding" in name else "float32"
    dtype = dtype if random.random() < 0.88 else random.choice(DTYPES)
    below = random.randint(1, 4) if "embedding" in name else None
    first = batched(
        *(_draw_size(random) for _ in range(rank - 1)), dtype=dtype, below=below
    )
    inputs = (first, _nearly(random, first))[: random.randint(*kind.inputs)]
    stated = {}
    for option in kind.options:
        rare = option.default is INFERRED or option.name in ("kdim", "vdim")
        always = option.default is REQUIRED or option.name == "dim_feedforward"
        if not always and random.random() > (0.15 if rare else 0.45):
            continue
        if option.name == "state":
            continue  # Its shape follows from the other options: see below.
        if option.name == "lengths":
            stated["lengths"] = _nearly(random, batched(dtype="int64"))
        elif option.accepts.result:
            own = kind.calling == "decoder" and option.name == "padding_mask"
            steps = inputs[0 if own else -1].shape[1:2]
            stated[option.name] = _nearly(random, batched(*steps, dtype="bool"))
        else:
            stated[option.name] = draw_value(random, option.accepts)
    if not NORMS_TAKE_BIAS and any(each.name == "affine" for each in kind.options):
        stated.pop("bias", None)
    if kind.state and random.random() < 0.4:
        stated |= _draw_state(random, kind, stated)
    return Case(name, inputs, stated)


def _draw_state(random, kind, stated):
    stacked = stated.get("num_layers", 1) * (1 + stated.get("bidirectional", False))
    outer = [] if kind.calling == "cell" else [stacked]
    sizes = stated.get("proj_size") or stated["hidden_size"], stated["hidden_size"]
    keys = ("state", "cell_state")[: len(kind.state)]
    return {
        key: _nearly(random, batched(*outer, max(size, 1)))
        for key, size in zip(keys, sizes, strict=False)
    }


def build(case, site):
    """The module with the arguments that generated code would give it."""
    arguments = dict(case.kind.always)
    for option in case.kind.options:
        if not option.own and site[option.name] is not option.default:
            arguments[option.name] = site[option.name]
    return getattr(nn, site.torch_class or case.kind.torch_class)(**arguments)


def make_tensor(given, batch):
    shape = substitute(given.shape, {BATCH: batch})
    if given.is_float:
        return torch.randn(shape, requires_grad=True).clone()
    value = 0 if given.dtype == "bool" else (given.below or 2) - 1
    return torch.full(shape, value, dtype=getattr(torch, given.dtype))


def call(case, module, inputs):
    calling, x, memory = case.kind.calling, inputs[0], inputs[-1]
    if calling == "plain":
        return module(*inputs)
    named = {
        name: make_tensor(value, len(x))
        for name, value in case.stated.items()
        if isinstance(value, TensorType)
    }
    parts = [named[key] for key in ("state", "cell_state") if key in named]
    if calling == "recurrent":
        parts = [each.transpose(0, 1).contiguous() for each in parts]
    first = [tuple(parts)] if len(parts) == 2 else parts
    if calling == "recurrent":
        return _call_recurrent(module, x, first, named.get("lengths"), case.stated)
    if calling == "cell":
        state = module(x, *first)
        return state[0] if isinstance(state, tuple) else state
    causal, padding = case.stated.get("causal", False), named.get("padding_mask")
    future = torch.ones(x.shape[1], x.shape[1]).triu(1).bool() if causal else None
    if calling == "attention":
        return module(x, memory, memory, padding, False, future, is_causal=causal)[0]
    if calling == "encoder":
        return module(x, future, padding, causal)
    hidden = named.get("memory_padding_mask")
    return module(x, memory, future, None, padding, hidden, causal)


def _call_recurrent(module, x, first, lengths, stated):
    if lengths is None:
        sequence, state = module(x, *first)
    else:
        full = lengths * 0 + x.shape[1]
        rnn = nn.utils.rnn
        packed, state = module(
            rnn.pack_padded_sequence(x, full, batch_first=True), *first
        )
        sequence, _ = rnn.pad_packed_sequence(packed, batch_first=True)
    if stated.get("returns") != "last":
        return sequence
    hidden = state[0] if isinstance(state, tuple) else state
    return torch.cat(list(hidden[-1 - module.bidirectional :]), dim=-1)


def run(case, site):
    """The module and its outputs by batch size. Raises whatever PyTorch raises."""
    outputs = {}
    with warnings.catch_warnings(action="ignore"):
        module = build(case, site)
        # Without gradients, eval mode takes the fused paths of attention.
        for batch, mode, grad in ((2, True, True), (3, False, False), (4, False, True)):
            module.train(mode)
            with torch.set_grad_enabled(grad):
                out = call(case, module, [make_tensor(x, batch) for x in case.inputs])
            if out.requires_grad:
                out.sum().backward()
            outputs[batch] = out
    return module, outputs
