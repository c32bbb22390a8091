"""Storing a result such as (rows, features, 8) with its rows innermost in memory.

Vector instructions run along the innermost axis, and a short one wastes them. Later
elementwise work keeps the layout that it is given, and is several times as quick.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from fcgen.runtime.torch_internals import Operator, name_of

_SHORT_AXIS = 32


def rearranged(result: Any, operator: Operator, args: Sequence[Any], rows: int) -> Any:
    """The same values, in the layout that suits them."""
    if not (isinstance(result, Tensor) and result.ndim == 3):
        return result
    first, second, last = result.shape
    if last >= min(_SHORT_AXIS, rows):
        return result
    if name_of(operator) == "bmm":
        return _with_innermost(result, 1) if second > last else result
    if rows not in (first, second):
        return result
    # An operand of the result's size has settled the layout already.
    is_free = all(x.numel() < result.numel() for x in args if isinstance(x, Tensor))
    if is_free and torch.Tag.pointwise in operator.tags:
        return _with_innermost(result, 0 if first == rows else 1)
    return result


def _with_innermost(x: Tensor, axis: int) -> Tensor:
    return x.movedim(axis, -1).contiguous().movedim(-1, axis)


def laid_out_like(
    out: Tensor, args: list[Any]
) -> tuple[list[Any], list[Callable[[], object]]]:
    """The operands of a rearranged `out`, the small ones as copies, and what fills those."""
    if out.ndim != 3 or out.shape[2] == 1 or 1 not in out.stride()[:2]:
        return args, []
    axis, small = out.stride().index(1), (*out.shape[:2], 1)
    operands = list(args)
    copies: list[Callable[[], object]] = []
    for number, x in enumerate(args):
        if isinstance(x, Tensor) and x.shape == small and x.stride(axis) > 1:
            operands[number] = _with_innermost(x, axis)
            copies.append(partial(operands[number].copy_, x))
    return operands, copies
