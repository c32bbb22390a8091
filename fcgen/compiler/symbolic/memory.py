"""Remembering results, since the passes of a repeat ask the same again and again."""

from collections.abc import Callable
from functools import lru_cache
from typing import TypeVar

_Result = TypeVar("_Result")
_clearers: list[Callable[[], None]] = []


def remembered(function: Callable[..., _Result]) -> Callable[..., _Result]:
    cached = lru_cache(maxsize=4096)(function)
    _clearers.append(cached.cache_clear)
    return cached


def forget() -> None:
    """For a process that lives long, and moves on from one spec to the next."""
    for clear in _clearers:
        clear()
