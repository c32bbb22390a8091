"""Fixed memory for a recording's results, shared by those that never live together."""

import torch
from torch import Tensor

from fcgen.training.replay.recording import Block, Place, Recording, places_in


def as_bytes(tensor: Tensor) -> Tensor:
    return tensor.detach().view(-1).view(torch.uint8)


def fills_block(place: Place, like: Tensor) -> bool:
    """Whether the place is its whole block, in the order of the contiguous `like`."""
    axes = zip(like.shape, place.strides, like.stride(), strict=True)
    in_order = all(size == 1 or one == other for size, one, other in axes)
    return in_order and place.block.size == like.nbytes and place.offset == 0


def lay_out(recording: Recording, pool: list[Tensor]) -> None:
    """Give each block that lacks a home one from `pool`, which grows as needed.

    No result outlives its step, so several recordings can share a pool.
    """
    gradients = [gradient for _, gradient in recording.parameters.values()]
    moments = [
        recording.batch,
        *([c.arguments, *c.keywords.values(), c.results] for c in recording.calls),
        [recording.loss, *gradients],
    ]
    uses = [
        dict.fromkeys(p.block for p in places_in(moment) if p.block.home is None)
        for moment in moments
    ]
    last_use = {block: time for time, blocks in enumerate(uses) for block in blocks}
    free = list(pool)
    for time, blocks in enumerate(uses):
        for block in blocks:
            if block.home is None:
                block.home = _take(block, free, pool)
        for block in blocks:
            if last_use[block] == time and block.home is not None:
                free.insert(0, block.home)


def _take(block: Block, free: list[Tensor], pool: list[Tensor]) -> Tensor:
    """The smallest that fits, and of those the last used, which is still in the cache."""
    fitting = [(x.nbytes, i) for i, x in enumerate(free) if x.nbytes >= block.size]
    if fitting:
        return free.pop(min(fitting)[1])
    pool.append(torch.empty(block.size, dtype=torch.uint8))
    return pool[-1]
