"""`fcgen migrate`: all that can be refused from the specs is, before torch loads."""

import os
from collections.abc import Mapping
from pathlib import Path

from fcgen.compiler.resolve.network import Network
from fcgen.compiler.symbolic import BATCH, Value, show
from fcgen.compiler.symbolic.nodes import symbols_in
from fcgen.errors import Refusal, UsageError
from fcgen.evolve.compare.mapping import NoMapping
from fcgen.evolve.compare.verdict import Pair
from fcgen.evolve.versions import Source, read_source
from fcgen.project.checking import refuse_unknown

WEIGHT_SUFFIXES = (".safetensors", ".pt", ".pth", ".bin")
_COMMON_SIZES = (8, 16, 32, 64, 128, 224, 256, 512, 1024)
_TRIAL_SIZES = (*_COMMON_SIZES, *range(7, 0, -1), *range(9, 64))


def migrate(
    old: Path, new: Path, weights: Path, out: Path, overrides: Mapping[str, Value]
) -> dict[str, str]:
    """Write `out`, and give the old key of each of its tensors."""
    if out.suffix.lower() not in WEIGHT_SUFFIXES:
        help = f"end its name in one of {', '.join(WEIGHT_SUFFIXES)}"
        raise UsageError(f"cannot tell what to write to {out}", help)
    if os.path.lexists(out):
        message = f"{out} exists, and migrate never overwrites"
        raise Refusal(message, "choose a new name")
    sources = read_source(old), read_source(new)
    was, now = (source.compile(overrides) for source in sources)
    pair = Pair(was.require(), now.require())
    refuse_unknown(set(was.unused_overrides).intersection(now.unused_overrides))
    try:
        mapping = pair.mapping()
    except NoMapping as reason:
        raise Refusal(
            f"cannot migrate from {old} to {new}: {reason}",
            "fcgen diff shows what changed; --set any param that training set",
        ) from None
    sized = _with_sizes(sources[0], overrides)

    from fcgen.evolve.rekeying import write_rekeyed

    return write_rekeyed(sized, now.require(), mapping, weights, out)


def _with_sizes(source: Source, overrides: Mapping[str, Value]) -> Network:
    """The network, with small values that it accepts for the sizes left free."""
    shapes = tuple(each.type.shape for each in source.network(overrides).inputs)
    free = sorted(show(each) for each in symbols_in(shapes) - {BATCH})
    for size in _TRIAL_SIZES:
        if network := source.compile(
            {**overrides, **dict.fromkeys(free, size)}
        ).network:
            return network
    raise Refusal(
        f"found no input that {source.name} accepts, to compare the outputs on",
        "give one that it does: " + " ".join(f"--set {name}=N" for name in free),
    )
