"""`fcgen migrate`: all that can be refused from the specs is, before torch loads."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from fcgen.compiler.symbolic import Value
from fcgen.errors import Refusal, UsageError
from fcgen.evolve.compare.alignment import has_replaced_layers, map_keys_partly
from fcgen.evolve.compare.mapping import NoMapping
from fcgen.evolve.compare.verdict import Pair
from fcgen.evolve.versions import read_source
from fcgen.project.checking import refuse_unknown
from fcgen.runtime.sizes import sized_networks

if TYPE_CHECKING:
    from fcgen.evolve.rekeying import Rekeyed

WEIGHT_SUFFIXES = (".safetensors", ".pt", ".pth", ".bin")


def migrate(
    old: Path,
    new: Path,
    weights: Path,
    out: Path,
    overrides: Mapping[str, Value],
    *,
    partial: bool = False,
    key: str | None = None,
    prefix: str = "",
) -> "Rekeyed":
    """Write `out`. `key` and `prefix` say where in `weights` the old model's are."""
    if out.suffix.lower() not in WEIGHT_SUFFIXES:
        help = f"end its name in one of {', '.join(WEIGHT_SUFFIXES)}"
        raise UsageError(f"cannot tell what to write to {out}", help)
    if os.path.lexists(out):
        message = f"{out} exists, and migrate never overwrites"
        raise Refusal(message, "choose a new name")
    first, second = read_source(old), read_source(new)
    was, now = first.compile(overrides), second.compile(overrides)
    pair = Pair(was.require(), now.require())
    refuse_unknown(set(was.unused_overrides).intersection(now.unused_overrides))
    try:
        mapping = pair.mapping()
        is_exact = not (partial and has_replaced_layers(pair.old, pair.new))
    except NoMapping as reason:
        if not partial:
            raise Refusal(
                f"cannot migrate from {old} to {new}: {reason}",
                "--partial carries over the layers that still fit; fcgen diff shows "
                "what changed; --set any param that training set",
            ) from None
        is_exact = False
    if not is_exact and not (mapping := map_keys_partly(pair.old, pair.new)):
        message = f"no layer of {old} has the place and shape of one in {new}"
        raise Refusal(message, "fcgen diff shows what changed")
    sized = was.require()
    if sized.free_sizes:
        sized = next(
            sized_networks(sized, lambda sizes: first.compile({**overrides, **sizes}))
        )

    from fcgen.evolve.rekeying import SavedWeights, write_rekeyed

    saved = SavedWeights(weights, key, f"{prefix.removesuffix('.')}." if prefix else "")
    return write_rekeyed(sized, now.require(), mapping, is_exact, saved, out)
