"""`fcgen migrate`: all that can be refused from the specs is, before torch loads."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from fcgen.compiler.pipeline import VARIANT
from fcgen.compiler.read.files import SpecFiles
from fcgen.compiler.symbolic import Value
from fcgen.errors import Refusal, UsageError
from fcgen.evolve.compare.alignment import has_replaced_layers, map_keys_partly
from fcgen.evolve.compare.graph import ValueGraph
from fcgen.evolve.compare.mapping import NoMapping
from fcgen.evolve.compare.verdict import Pair
from fcgen.evolve.versions import Source, read_source
from fcgen.project.checking import refuse_unknown
from fcgen.runtime.sizes import sized_networks
from fcgen.text import suggest

if TYPE_CHECKING:
    from fcgen.evolve.rekeying import Rekeyed

WEIGHT_SUFFIXES = (".safetensors", ".pt", ".pth", ".bin")


class Trained(NamedTuple):
    """A run folder's copy of its spec, and the params that it was trained with."""

    spec: Path
    params: Mapping[str, Value]


def migrate(
    old: Path,
    new: Path,
    weights: Path,
    out: Path,
    overrides: Mapping[str, Value],
    *,
    run: Trained | None = None,
    partial: bool = False,
    fresh: Sequence[str] = (),
    key: str | None = None,
    prefix: str = "",
) -> "Rekeyed":
    """Write `out`. `key` and `prefix` say where in `weights` the old model's are.

    If `old` is a `run`, it keeps its params, and `overrides` changes them for `new`.
    The `fresh` layers of `new` take no weights, even where some fit.
    """
    if out.suffix.lower() not in WEIGHT_SUFFIXES:
        help = f"end its name in one of {', '.join(WEIGHT_SUFFIXES)}"
        raise UsageError(f"cannot tell what to write to {out}", help)
    if os.path.lexists(out):
        message = f"{out} exists, and migrate never overwrites"
        raise Refusal(message, "choose a new name")
    if run:
        files = SpecFiles(run.spec, root=old)
        first, second = read_source(run.spec)._replace(files=files), read_source(new)
        old_values, new_values = run.params, _on_top_of(run.params, overrides, second)
    else:
        first, second = read_source(old), read_source(new)
        old_values = new_values = overrides
    was, now = first.compile(old_values), second.compile(new_values)
    pair = Pair(was.require(), now.require())
    used_by_old = () if run else overrides.keys() - was.unused_overrides
    refuse_unknown((overrides.keys() & now.unused_overrides).difference(used_by_old))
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
    if fresh:
        mapping, is_exact = _without_layers(mapping, fresh, pair.new), False
    sized = was.require()
    if sized.free_sizes:
        sized = next(
            sized_networks(sized, lambda sizes: first.compile({**old_values, **sizes}))
        )

    from fcgen.evolve.rekeying import SavedWeights, write_rekeyed

    saved = SavedWeights(weights, key, f"{prefix.removesuffix('.')}." if prefix else "")
    return write_rekeyed(sized, now.require(), mapping, is_exact, saved, out)


def _without_layers(
    mapping: Mapping[str, str], names: Sequence[str], new: ValueGraph
) -> dict[str, str]:
    """A weight that is tied to one of theirs goes too."""
    tensors: set[str] = set()
    for name in names:
        keys = [key for key in new.tensors if f"{key}.".startswith(f"{name}.")]
        if not keys:
            layers = dict.fromkeys(key.rpartition(".")[0] or key for key in new.tensors)
            message = f"--fresh: {new.network.name} has no weights under {name}"
            raise UsageError(message, suggest(name, layers, "layers"))
        tensors.update(new.tensors[key] for key in keys)
    return {key: old for key, old in mapping.items() if new.tensors[key] not in tensors}


def _on_top_of(
    params: Mapping[str, Value], overrides: Mapping[str, Value], spec: Source
) -> Mapping[str, Value]:
    """A variant's values win over a run's params, as those of `--set` do."""
    variant: Mapping[str, Value] = {}
    if VARIANT in overrides:
        variants = spec.network(overrides).definition.variants
        variant = variants.get(str(overrides[VARIANT]), {})
    return {**params, **variant, **overrides}
