"""Runs independent work in threads."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

WORKERS = 8

T = TypeVar("T")
R = TypeVar("R")


def for_each(work: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """The results in order. The first failure cancels what has not started, and is raised."""
    if len(items) < 2:
        return [work(item) for item in items]
    pool = ThreadPoolExecutor(WORKERS, "moorage")
    try:
        return list(pool.map(work, items))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
