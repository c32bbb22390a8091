"""Rewriting a checkpoint's keys, and trying the new one before it is kept.

Besides the checkpoint, only one model is in memory at a time. It has its own copy of
the weights: running may change them, and their alignment in a file changes how sums round.
"""

import hashlib
import shutil
from collections import OrderedDict
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor, nn

from fcgen.compiler.emit import render
from fcgen.compiler.resolve.network import Network
from fcgen.errors import Refusal, UsageError
from fcgen.evolve.compare.graph import ANY_KEY
from fcgen.runtime.equivalence import check_equal_outputs, record_outputs
from fcgen.runtime.loading import construct
from fcgen.runtime.weights import load_state, read_weights, with_tied, wrapper_prefix
from fcgen.text import suggest

# Noted in a file whose keys do not show that it has been migrated.
_MIGRATED_TO = "fcgen_migrated_to"


class SavedWeights(NamedTuple):
    """Where in a file the old network's weights are."""

    path: Path
    key: str | None  # of the state dict, in a training checkpoint
    prefix: str


class Rekeyed(NamedTuple):
    sources: dict[str, str]  # the old key of each tensor that was carried over
    fresh: list[str]  # new keys that start as the new spec says
    dropped: list[str]  # old keys that nothing took
    outside: list[str]  # keys in the file without the prefix
    has_equal_outputs: bool


def write_rekeyed(
    old: Network,
    new: Network,
    mapping: Mapping[str, str],
    is_exact: bool,
    saved: SavedWeights,
    out: Path,
) -> Rekeyed:
    """Write `out`, which must not exist. An exact mapping must keep the outputs.

    The old network must have been given values for its free sizes.
    """
    state, outside = _read(saved)
    model = _model(old)
    load_state(model, old, state, saved.path)
    recorded = record_outputs(model, old) if is_exact else None
    wrapper = wrapper_prefix(state, model.state_dict(keep_vars=True))
    del model

    state = with_tied({key.removeprefix(wrapper): x for key, x in state.items()}, old)
    sources = _spelt_out(mapping, state)
    model = _model(new)
    tied = {entry.key: entry.shares for entry in new.state() if entry.shares}
    fresh = {} if is_exact else _fresh(model, mapping, sources, state)
    migrated = _rekeyed(state, sources, tied) | fresh
    taken = set(sources.values())
    taken |= {entry.key for entry in old.state() if entry.shares in taken}
    dropped = [key for key in state if key not in taken]
    rekeyed = Rekeyed(sources, list(fresh), dropped, outside, is_exact)
    load_state(model, new, migrated, saved.path)
    is_swap = any(key != source for key, source in sources.items()) and (
        _shapes(migrated) == _shapes(state)
    )
    mark = _mark_once(saved.path, new) if is_swap else {}

    out.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".fcgen-", dir=out.parent) as folder:
        draft = Path(folder, out.name)
        _save(migrated, tied, wrapper, mark, saved.path, draft)
        del state, migrated
        load_state(model, new, read_weights(draft), draft)
        if recorded:
            check_equal_outputs(model, recorded)
        del model
        shutil.copymode(saved.path, draft)
        out.touch(exist_ok=False)  # Fails if something took the name in the meantime.
        draft.replace(out)
    return rekeyed


def _model(network: Network) -> nn.Module:
    torch.manual_seed(0)  # A custom module may draw values that no checkpoint holds.
    source = render(network, "a spec")
    model: nn.Module = construct(source, network.name, network.params)
    return model.eval()


def _read(saved: SavedWeights) -> tuple[dict[str, Tensor], list[str]]:
    """The tensors under the prefix, without it, and the other keys."""
    state, prefix = read_weights(saved.path, key=saved.key), saved.prefix
    inside = {
        k.removeprefix(prefix): x for k, x in state.items() if k.startswith(prefix)
    }
    if prefix and not inside:
        prefixes = dict.fromkeys(key.partition(".")[0] + "." for key in state)
        message = f"no key in {saved.path} starts with {prefix}"
        raise Refusal(message, suggest(prefix, prefixes, "prefixes"))
    return inside, [key for key in state if not key.startswith(prefix)]


def _spelt_out(
    mapping: Mapping[str, str], state: Mapping[str, Tensor]
) -> dict[str, str]:
    """The mapping for the keys that are there, those of custom modules included."""
    below: dict[str, list[str]] = {
        s: [] for s in mapping.values() if s.endswith(ANY_KEY)
    }
    for key in state if below else ():
        path = key
        while path := path.rpartition(".")[0]:
            if path + ANY_KEY in below:
                below[path + ANY_KEY].append(key.removeprefix(path))
    sources: dict[str, str] = {}
    for key, source in mapping.items():
        if source in below:
            was, now = source.removesuffix(ANY_KEY), key.removesuffix(ANY_KEY)
            sources |= {now + name: was + name for name in below[source]}
        elif source in state:  # An old checkpoint may lack num_batches_tracked.
            sources[key] = source
    return sources


def _fresh(
    model: nn.Module,
    mapping: Mapping[str, str],
    sources: Mapping[str, str],
    state: Mapping[str, Tensor],
) -> dict[str, Tensor]:
    """The model's own values for the rest, in the checkpoint's precision if it has one."""
    fresh = {
        key: tensor
        for key, tensor in model.state_dict(keep_vars=True).items()
        if key not in sources and key not in mapping
    }
    dtypes = {tensor.dtype for tensor in state.values() if tensor.is_floating_point()}
    dtype = dtypes.pop() if len(dtypes) == 1 else torch.float32
    # By tensor, so that tied keys still share one.
    converted = {
        x: x.detach().to(dtype if x.is_floating_point() else x.dtype)
        for x in fresh.values()
    }
    return {key: converted[tensor] for key, tensor in fresh.items()}


def _rekeyed(
    state: Mapping[str, Tensor], sources: Mapping[str, str], tied: Mapping[str, str]
) -> dict[str, Tensor]:
    """Tensors share memory only where the new network ties them."""
    migrated: dict[str, Tensor] = {}
    taken = set()
    for key, source in sources.items():
        tensor = state[source]
        memory = tensor.untyped_storage().data_ptr()
        # Saving a part of a larger tensor would save all of it, dropped weights too.
        is_part = tensor.nbytes != tensor.untyped_storage().nbytes()
        if key in tied:
            migrated[key] = migrated[tied[key]]
        else:
            migrated[key] = tensor.clone() if is_part or memory in taken else tensor
        taken.add(memory)
    return migrated


def _shapes(state: Mapping[str, Tensor]) -> dict[str, torch.Size]:
    return {key: tensor.shape for key, tensor in state.items()}


def _mark_once(original: Path, new: Network) -> dict[str, str]:
    """The mark for the new file. Refuses an original that has it already."""
    if original.suffix.lower() == ".safetensors":
        with safe_open(original, "pt") as file:
            found = (file.metadata() or {}).get(_MIGRATED_TO)
    else:
        skeleton = torch.load(original, map_location="meta", weights_only=True)
        found = getattr(skeleton, _MIGRATED_TO, None)
    digest = hashlib.sha256(render(new, "a spec").encode()).hexdigest()
    if found == digest:
        raise Refusal(
            f"{original} has already been migrated to the new spec",
            "use it as it is: migrating it again would swap its weights once more",
        )
    return {_MIGRATED_TO: digest}


def _save(
    state: Mapping[str, Tensor],
    tied: Mapping[str, str],
    prefix: str,
    mark: Mapping[str, str],
    original: Path,
    draft: Path,
) -> None:
    state = {prefix + key: tensor for key, tensor in state.items()}
    tied = {prefix + key: prefix + first for key, first in tied.items()}
    try:
        if draft.suffix.lower() != ".safetensors":
            marked = OrderedDict(state)
            vars(marked).update(mark)  # where PyTorch keeps a state dict's `_metadata`
            torch.save(marked, draft)
            return
        metadata, keeps_one_name = _metadata(original)
        metadata.pop(_MIGRATED_TO, None)
        metadata |= mark
        if keeps_one_name:
            metadata |= tied
        tensors = {
            key: tensor.clone().contiguous() if key in tied else tensor.contiguous()
            for key, tensor in state.items()
            if not (keeps_one_name and key in tied)
        }
        save_file(tensors, draft, metadata or None)
    except (RuntimeError, SafetensorError) as error:
        raise UsageError(f"cannot write {draft.name}: {error}") from None


def _metadata(original: Path) -> tuple[dict[str, str], bool]:
    """What its author noted in a file, and whether it has one name for a tied weight."""
    if original.suffix.lower() != ".safetensors":
        return {}, False
    with safe_open(original, "pt") as file:
        keys, metadata = set(file.keys()), file.metadata() or {}
    own = {key: text for key, text in metadata.items() if text not in keys}
    return own, len(own) < len(metadata)
