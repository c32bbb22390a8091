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
WORK_PER_THREAD = 2**24


class Processes(NamedTuple):
    """This process among those that train together. Rank 0 prints and writes."""

    rank: int
    size: int
    device: torch.device


def choose_device(name: str | torch.device | None = None) -> torch.device:
    """The named device, or else CUDA where there is one, or else the CPU."""
    if name is None:
        name = "cuda" if torch.cuda.is_available() else "cpu"
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    count = torch.accelerator.device_count() if accelerator else 0
    known = ["cpu", *(f"{accelerator}:{index}" for index in range(count))]
    help = f"the devices here are {', '.join(known)}"
    try:
        device = torch.device(name)
    except RuntimeError:
        raise UsageError(f"{name!r} is not a device", help) from None
    if device.type == "cpu":
        return torch.device("cpu")
    if device.index is None:  # Under torchrun, one for each process.
        device = torch.device(device.type, int(os.environ.get("LOCAL_RANK", "0")))
    if str(device) not in known:
        raise UsageError(f"device {device} is not available", help)
    return device


def current_processes(device: torch.device) -> Processes:
    if dist.is_available() and dist.is_initialized():
        return Processes(dist.get_rank(), dist.get_world_size(), device)
    return Processes(0, 1, device)


@contextmanager
def joined_processes(device: torch.device) -> Iterator[Processes]:
    """Join the other processes of torchrun, if there are any and nobody has yet."""
    joins = int(os.environ.get("WORLD_SIZE", "1")) > 1 and "MASTER_ADDR" in os.environ
    joins = joins and not dist.is_initialized()
    if joins:
        if device.type != "cpu":
            torch.accelerator.set_device_index(device)
        # DDP imports this. If a group exists by then, it keeps that group alive as a
        # default argument, and the group's threads can abort the process at exit.
        import_module("torch.distributed.nn")
        dist.init_process_group(dist.get_default_backend_for_device(device))
    try:
        yield current_processes(device)
    finally:
        if joins:
            gc.collect()  # DDP holds the group too, from inside a cycle.
            dist.destroy_process_group()


@contextmanager
def threads_for(multiply_adds: int) -> Iterator[None]:
    """Use as many of PyTorch's threads as a step of this size can keep busy."""
    allowed = torch.get_num_threads()
    torch.set_num_threads(max(1, min(allowed, multiply_adds // WORK_PER_THREAD)))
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
