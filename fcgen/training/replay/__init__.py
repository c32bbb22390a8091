"""The replay step: gradients on the CPU, from a recording of one step of autograd.

A small network spends most of an ordinary step on bookkeeping: module calls, the
autograd graph, views and allocations. None of it changes from batch to batch.

`plain_code` shows that Python can be skipped, `recording` notes the operators that
forward and backward run, `layout` gives their results fixed places in memory, `kernels`
binds each to a quick call, and `step` makes those calls for each batch.
"""

from fcgen.training.replay.plain_code import is_plain
from fcgen.training.replay.step import replay_step

__all__ = ["is_plain", "replay_step"]
