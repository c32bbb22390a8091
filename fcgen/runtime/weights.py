"""Reading a checkpoint as a state dict, without running any code that it holds."""

import pickle
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from fcgen.compiler.resolve.network import Network
from fcgen.errors import Refusal, UsageError
from fcgen.text import listed

_SAVE = "save it with torch.save(model.state_dict(), path), or as .safetensors"
_WRAPPER_PREFIXES = ("module.", "_orig_mod.")  # of DDP and of torch.compile


def read_weights(path: Path, *, unwrap: bool = False) -> dict[str, Tensor]:
    """A `.safetensors` file, or else one of `torch.save`, with its tensors on the CPU.

    With `unwrap`, a training checkpoint gives the one state dict that it holds.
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
        return _read_safetensors(path)
    return _state_in(_unpickle(path), path, unwrap)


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


def _state_in(saved: Any, path: Path, unwrap: bool) -> dict[str, Tensor]:
    if _is_state(saved):
        return dict(saved)
    entries = saved.items() if isinstance(saved, Mapping) else ()
    inside = [key for key, value in entries if _is_state(value) and value]
    if not inside:
        raise Refusal(f"{path} is not a state dict: names, each with a tensor", _SAVE)
    if unwrap and len(inside) == 1:
        return dict(saved[inside[0]])
    raise Refusal(
        f"{path} holds more than a state dict: it has {listed([*map(str, saved)])}",
        f"save one alone: torch.save(torch.load(path)[{inside[0]!r}], new_path)",
    )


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


def load_weights(model: torch.nn.Module, network: Network, path: Path) -> None:
    """Give the network's model all its values from a file, or refuse and say why."""
    state, wanted = read_weights(path, unwrap=True), model.state_dict()
    while state and state.keys().isdisjoint(wanted):
        if not all(key.startswith(_WRAPPER_PREFIXES) for key in state):
            break
        state = {key.partition(".")[2]: value for key, value in state.items()}
    state = with_tied(state, network)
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
            model.load_state_dict(state)
            return
        except RuntimeError as error:  # Sparse, quantized or meta tensors.
            said = [" ".join(str(error).split())[:200]]
    raise Refusal(
        f"{path} does not fit {network.name}: {'; '.join(said)}",
        "use the spec that it was saved from, and --set any param that differed",
    )
