"""Where training runs: the device, the CPU threads and the processes of torchrun."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from importlib import import_module
from typing import NamedTuple

import torch
import torch.distributed as dist

from fcgen.errors import UsageError

# Below this many multiply-adds in a forward pass, a thread costs more than it brings.
_MULTIPLY_ADDS_PER_THREAD = 2**24


class Processes(NamedTuple):
    """This process among those that train together. Rank 0 prints and writes."""

    rank: int
    size: int
    device: torch.device


def choose_device(name: str | torch.device | None = None) -> torch.device:
    """The named device, or else CUDA where there is one, or else the CPU."""
    if name is None:
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        device = torch.device(name)
    except RuntimeError:
        raise _unknown_device(f"{name!r} is not a device") from None
    if device.type == "cpu":
        return torch.device("cpu")
    accelerators = _accelerators()
    if device.index is None and torch.device(device.type, 0) in accelerators:
        # The current one. Until that is set, each process of torchrun takes its own.
        local_rank = int(os.environ.get("LOCAL_RANK", "0"))
        index = torch.accelerator.current_device_index() or local_rank
        device = torch.device(device.type, index)
    if device not in accelerators:
        raise _unknown_device(f"device {device} is not available")
    return device


def _accelerators() -> list[torch.device]:
    if not torch.accelerator.is_available():
        return []
    kind = str(torch.accelerator.current_accelerator())
    return [torch.device(kind, i) for i in range(torch.accelerator.device_count())]


def _unknown_device(message: str) -> UsageError:
    known = ", ".join(["cpu", *map(str, _accelerators())])
    return UsageError(message, f"the devices here are {known}")


def has_room(device: torch.device, size: int) -> bool:
    """Whether `size` bytes leave half of a GPU's free memory for the steps."""
    if device.type != "cuda":
        return True
    free, _ = torch.cuda.mem_get_info(device)
    return size <= free // 2


def current_processes(device: torch.device) -> Processes:
    if dist.is_available() and dist.is_initialized():
        return Processes(dist.get_rank(), dist.get_world_size(), device)
    return Processes(0, 1, device)


def backend_for(device: torch.device) -> str:
    backend = dist.get_default_backend_for_device(device)
    # PyTorch names NCCL for CUDA even where it was built without, as on Windows.
    return backend if dist.is_backend_available(backend) else "gloo"


@contextmanager
def joined_processes(device: torch.device) -> Iterator[Processes]:
    """Join the other processes of torchrun, if there are any and nobody has yet."""
    several = int(os.environ.get("WORLD_SIZE", "1")) > 1
    joins = several and "MASTER_ADDR" in os.environ and not dist.is_initialized()
    if joins:
        if device.type != "cpu":
            torch.accelerator.set_device_index(device)
        # DDP imports this. If a group exists by then, it keeps that group alive as a
        # default argument, and the group's threads can abort the process at exit.
        import_module("torch.distributed.nn")
        dist.init_process_group(backend_for(device))
    try:
        yield current_processes(device)
    finally:
        if joins:
            gc.collect()  # DDP holds the group too, from inside a cycle.
            dist.destroy_process_group()


def useful_threads(multiply_adds: int) -> int:
    """As many of PyTorch's threads as a step of this size can keep busy."""
    useful = multiply_adds // _MULTIPLY_ADDS_PER_THREAD
    return max(1, min(torch.get_num_threads(), useful))


@contextmanager
def threads_for(multiply_adds: int) -> Iterator[None]:
    allowed = torch.get_num_threads()
    torch.set_num_threads(useful_threads(multiply_adds))
    try:
        yield
    finally:
        torch.set_num_threads(allowed)


def seed_device(device: torch.device, seed: int) -> None:
    """`torch.manual_seed` for the CPU and the current device alone, and much faster."""
    torch.default_generator.manual_seed(seed)
    if device.type != "cpu":
        torch.get_device_module(device).manual_seed(seed)


@contextmanager
def own_random_state(device: torch.device, seed: int) -> Iterator[None]:
    """Make `device` current and seed it. The caller gets its random state back."""
    others = [] if device.type == "cpu" else [device]
    current = torch.cuda.device(device) if device.type == "cuda" else nullcontext()
    with current, torch.random.fork_rng(others, device_type=device.type):
        seed_device(device, seed)
        yield
