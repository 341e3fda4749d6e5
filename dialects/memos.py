"""Answers about the IR that are kept during a compile, and that a process which outlives it must let go of."""

from typing import Protocol, TypeVar


class _Cached(Protocol):
    def cache_clear(self) -> None: ...


C = TypeVar("C", bound=_Cached)

_holders: list[_Cached] = []


def holds_modules(cached: C) -> C:
    _holders.append(cached)
    return cached


def forget_modules() -> None:
    for cached in _holders:
        cached.cache_clear()
