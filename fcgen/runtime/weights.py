"""Reading a checkpoint as a state dict, without running any code that it holds."""

import pickle
import warnings
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn

from fcgen.compiler.resolve.network import Network
from fcgen.errors import Refusal, UsageError
from fcgen.text import listed, suggest

_SAVE = "save it with torch.save(model.state_dict(), path), or as .safetensors"
_WRAPPER_PREFIXES = ("module.", "_orig_mod.")  # of DDP and of torch.compile


def read_weights(
    path: Path, *, key: str | None = None, unwrap: bool = False
) -> dict[str, Tensor]:
    """A `.safetensors` file, or else one of `torch.save`, with its tensors on the CPU.

    Of a training checkpoint it gives the state dict under `key`, or with `unwrap` the
    only one that it holds.
    """
    try:
        with path.open("rb") as file:
            start = file.read(64)
    except OSError as error:
        message = f"cannot open {path}: {error.strerror}"
        raise UsageError(message, "give a .safetensors or .pt file") from None
    if start.startswith(b"version https://git-lfs"):
        raise Refusal(f"{path} is only a Git LFS pointer", "fetch it with git lfs pull")
    if path.suffix.lower() == ".safetensors":
        if key is not None:
            message = f"{path} holds only tensors, so --key has nothing to choose"
            raise UsageError(message, "choose some of its keys with --prefix")
        return _read_safetensors(path)
    saved = _unpickle(path)
    return (
        _state_in(saved, path, unwrap) if key is None else _state_at(saved, path, key)
    )


def _read_safetensors(path: Path) -> dict[str, Tensor]:
    try:
        with safe_open(path, "pt") as file:
            keys, metadata = file.keys(), file.metadata() or {}
            state = {key: file.get_tensor(key) for key in keys}
    except SafetensorError as error:
        message = f"{path} is damaged, or is not a safetensors file: {error}"
        raise Refusal(message, "copy or save it again") from None
    # `save_model` keeps one name of a tied weight, and notes the others here.
    tied = {key: state[kept] for key, kept in metadata.items() if kept in state}
    return tied | state


def _unpickle(path: Path) -> Any:
    try:
        with warnings.catch_warnings(action="ignore"):
            return torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # noqa: BLE001  Damaged bytes raise almost any type.
        cause = "is damaged, or was not written by torch.save"
        is_pickle = isinstance(error, pickle.UnpicklingError)
        if (is_pickle and "GLOBAL" in str(error)) or "TorchScript" in str(error):
            cause = "holds Python objects, such as a whole model, which could run code"
        elif is_pickle and f"Unsupported operand {pickle.FRAME[0]}" in str(error):
            cause = "uses pickle protocol 4 or later, which PyTorch cannot read safely"
        raise Refusal(f"{path} {cause}", _SAVE) from None


def _is_state(value: Any) -> bool:
    return isinstance(value, Mapping) and all(
        isinstance(key, str) and isinstance(item, Tensor) for key, item in value.items()
    )


def _states_inside(saved: Any) -> dict[str, dict[str, Tensor]]:
    entries = saved.items() if isinstance(saved, Mapping) else ()
    return {
        str(key): dict(value) for key, value in entries if _is_state(value) and value
    }


def _state_in(saved: Any, path: Path, unwrap: bool) -> dict[str, Tensor]:
    if _is_state(saved):
        return dict(saved)
    inside = _states_inside(saved)
    if not inside:
        raise Refusal(f"{path} is not a state dict: names, each with a tensor", _SAVE)
    first = next(iter(inside))
    if unwrap and len(inside) == 1:
        return inside[first]
    alone = f"save one alone: torch.save(torch.load(path)[{first!r}], new_path)"
    raise Refusal(
        f"{path} holds more than a state dict: it has {listed([*map(str, saved)])}",
        alone if unwrap else f"name the one to read, as in --key {first}",
    )


def _state_at(saved: Any, path: Path, key: str) -> dict[str, Tensor]:
    inside = _states_inside(saved)
    if key not in inside:
        help = (
            "leave out --key"
            if _is_state(saved)
            else suggest(key, inside, "state dicts")
        )
        raise Refusal(f"{path} has no state dict under {key}", help)
    return inside[key]


def with_tied(state: Mapping[str, Tensor], network: Network) -> dict[str, Tensor]:
    """The state under every name of each tied weight, as savers may keep only one."""
    names: dict[str, list[str]] = {}
    for entry in network.state():
        if entry.shares:
            names.setdefault(entry.shares, [entry.shares]).append(entry.key)
    whole = dict(state)
    for keys in names.values():
        saved = [key for key in keys if key in state]
        for other in saved[1:]:
            if not _same(state[saved[0]], state[other]):
                raise Refusal(
                    f"{saved[0]} and {other} differ in the checkpoint, but are tied",
                    "remove the spec's tie, or use weights that were trained with it",
                )
        if saved:
            whole |= dict.fromkeys(keys, state[saved[0]])
    return whole


def _same(one: Tensor, other: Tensor) -> bool:
    if (one.shape, one.dtype) != (other.shape, other.dtype):
        return False
    return torch.allclose(one, other, rtol=0, atol=0, equal_nan=True)


def wrapper_prefix(saved: Collection[str], wanted: Collection[str]) -> str:
    """What DDP and torch.compile put before every saved key of a model."""
    prefix = ""
    while saved and not any(key.removeprefix(prefix) in wanted for key in saved):
        longer = (prefix + each for each in _WRAPPER_PREFIXES)
        found = [p for p in longer if all(key.startswith(p) for key in saved)]
        if not found:
            break
        prefix = found[0]
    return prefix


def load_weights(model: nn.Module, network: Network, path: Path) -> None:
    """Give the network's model all its values from a file, or refuse and say why."""
    load_state(model, network, read_weights(path, unwrap=True), path)


def load_state(
    model: nn.Module, network: Network, state: Mapping[str, Tensor], path: Path
) -> None:
    """`path` is where `state` came from."""
    wanted = model.state_dict(keep_vars=True)
    prefix = wrapper_prefix(state, wanted)
    state = with_tied(
        {key.removeprefix(prefix): x for key, x in state.items()}, network
    )
    # As in PyTorch, older checkpoints may lack a count that eval mode never reads.
    counts = {k: v for k, v in wanted.items() if k.endswith(".num_batches_tracked")}
    state = counts | state
    faults = {
        "it lacks": [key for key in wanted if key not in state],
        "the model has no": [key for key in state if key not in wanted],
        "it has": [
            f"{key} as {tuple(state[key].shape)} instead of {tuple(value.shape)}"
            for key, value in wanted.items()
            if key in state and state[key].shape != value.shape
        ],
    }
    said = [f"{fault} {listed(keys)}" for fault, keys in faults.items() if keys]
    if not said:
        try:
            _fill(model, network, wanted, state)
            return
        except RuntimeError as error:  # Sparse, quantized or meta tensors.
            said = [" ".join(str(error).split())[:200]]
    raise Refusal(
        f"{path} does not fit {network.name}: {'; '.join(said)}",
        "use the spec that it was saved from, and --set any param that differed; for "
        "a changed model, fcgen migrate --partial carries over what fits",
    )


def _fill(
    model: nn.Module,
    network: Network,
    wanted: Mapping[str, Tensor],
    state: Mapping[str, Tensor],
) -> None:
    """As `load_state_dict`, whose time grows with the square of the number of layers.

    Only custom modules need that, for they may have hooks and extra state.
    """
    own = {entry.key for entry in network.state()}
    custom = {leaf.path for leaf in network.root.leaves() if leaf.form == "custom"}
    parts: dict[str, dict[str, Tensor]] = {}
    for key, tensor in wanted.items():
        if key not in own:
            owner = key
            while owner and owner not in custom:
                owner = owner.rpartition(".")[0]
            name = key.removeprefix(f"{owner}.")
            parts.setdefault(owner, {})[name] = state[key]
        else:
            tensor.detach().copy_(state[key].detach())
    for owner, part in parts.items():
        model.get_submodule(owner).load_state_dict(part, strict=bool(owner))
