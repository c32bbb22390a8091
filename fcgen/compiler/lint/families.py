"""The catalog's kinds, grouped as checks need them."""

from fcgen.compiler.catalog.layers import (
    KINDS,
    activation,
    attention,
    dropout,
    pool,
    recurrent,
)


def _starting(prefix: str) -> frozenset[str]:
    return frozenset(name for name in KINDS if name.startswith(prefix))


FORMULA = frozenset({"formula"})
LINEAR = frozenset({"linear"})
CONVOLUTIONS = _starting("conv")
ACTIVATIONS = frozenset(kind.name for kind in activation.KINDS)
SOFTMAXES = frozenset({"softmax", "log_softmax", "softmin"})
DROPOUTS = frozenset(kind.name for kind in dropout.KINDS)
BATCH_NORMS = _starting("batch_norm")
INSTANCE_NORMS = _starting("instance_norm")
CHANNEL_NORMS = BATCH_NORMS | INSTANCE_NORMS | {"group_norm"}
FEATURE_NORMS = frozenset({"layer_norm", "rms_norm"})
POOLS = frozenset(kind.name for kind in pool.KINDS)
PADS = frozenset(name for name in KINDS if "_pad" in name)
RECURRENT = frozenset(kind.name for kind in recurrent.KINDS)
ATTENTION = frozenset(kind.name for kind in attention.KINDS)
IN_PLACE = frozenset(
    name
    for name, kind in KINDS.items()
    if not kind.ignores_inplace and any(o.name == "inplace" for o in kind.options)
)
