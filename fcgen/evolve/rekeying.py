"""Rewriting a checkpoint's keys, and running both models on it before it is kept."""

import shutil
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor, nn

from fcgen.compiler.emit import render
from fcgen.compiler.resolve.network import Network
from fcgen.errors import UsageError
from fcgen.evolve.compare.graph import ANY_KEY
from fcgen.runtime.equivalence import check_equal_outputs
from fcgen.runtime.loading import construct
from fcgen.runtime.weights import load_weights, read_weights, with_tied


def write_rekeyed(
    old: Network, new: Network, mapping: Mapping[str, str], weights: Path, out: Path
) -> dict[str, str]:
    """Write `out`, which must not exist, and give the old key of each of its tensors.

    The old network must have been given values for its free sizes.
    """
    saved = read_weights(weights)
    before, after = _model(old), _model(new)
    load_weights(before, old, weights)
    prefix = _wrapper_prefix(saved, before)
    state = with_tied({k.removeprefix(prefix): v for k, v in saved.items()}, old)
    sources = _spelt_out(mapping, state)
    tensors = {e.key: e.shares for e in new.state() if e.shares}
    migrated = _rekeyed(state, sources, tensors)
    out.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".fcgen-", dir=out.parent) as folder:
        draft = Path(folder, out.name)
        tied = {prefix + key: prefix + first for key, first in tensors.items()}
        _save({prefix + k: v for k, v in migrated.items()}, tied, weights, draft)
        load_weights(after, new, draft)
        check_equal_outputs(before, after, old)
        shutil.copymode(weights, draft)
        out.touch(exist_ok=False)  # Fails if something took the name in the meantime.
        draft.replace(out)
    return sources


def _model(network: Network) -> nn.Module:
    torch.manual_seed(0)  # A custom module may draw values that no checkpoint holds.
    source = render(network, "a spec")
    model: nn.Module = construct(source, network.name, network.params)
    return model.eval()


def _wrapper_prefix(saved: Mapping[str, Tensor], model: nn.Module) -> str:
    """What DDP or torch.compile put before every key of a checkpoint that loads."""
    wanted, parts = model.state_dict().keys(), next(iter(saved), "").split(".")
    prefixes = ("".join(f"{p}." for p in parts[:count]) for count in range(len(parts)))
    return next(p for p in prefixes if all(k.removeprefix(p) in wanted for k in saved))


def _spelt_out(
    mapping: Mapping[str, str], state: Mapping[str, Tensor]
) -> dict[str, str]:
    """The mapping for the keys that are there, those of custom modules included."""
    sources: dict[str, str] = {}
    for key, source in mapping.items():
        if key.endswith(ANY_KEY):
            was, now = source[:-1], key[:-1]
            sources |= {now + k[len(was) :]: k for k in state if k.startswith(was)}
        elif source in state:  # An old checkpoint may lack num_batches_tracked.
            sources[key] = source
    return sources


def _rekeyed(
    state: Mapping[str, Tensor], sources: Mapping[str, str], tied: Mapping[str, str]
) -> dict[str, Tensor]:
    """Tensors share memory only where the new network ties them."""
    migrated: dict[str, Tensor] = {}
    taken = set()
    for key, source in sources.items():
        tensor = state[source]
        memory = tensor.untyped_storage().data_ptr()
        if key in tied:
            migrated[key] = migrated[tied[key]]
        else:
            migrated[key] = tensor.clone() if memory in taken else tensor
        taken.add(memory)
    return migrated


def _save(
    state: dict[str, Tensor], tied: Mapping[str, str], original: Path, draft: Path
) -> None:
    try:
        if draft.suffix.lower() != ".safetensors":
            torch.save(state, draft)
            return
        metadata, keeps_one_name = _metadata(original)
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


def _metadata(original: Path) -> tuple[dict[str, Any], bool]:
    """What its author noted in a file, and whether it has one name for a tied weight."""
    if original.suffix.lower() != ".safetensors":
        return {}, False
    with safe_open(original, "pt") as file:
        keys, metadata = set(file.keys()), file.metadata() or {}
    own = {key: text for key, text in metadata.items() if text not in keys}
    return own, len(own) < len(metadata)
