"""Runs independent work in threads."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Generic, TypeVar

WORKERS = 8

T = TypeVar("T")
R = TypeVar("R")
K = TypeVar("K", bound=Hashable)


def for_each(work: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """The results in order. The first failure cancels what has not started, and is raised."""
    if len(items) < 2:
        return [work(item) for item in items]
    pool = ThreadPoolExecutor(WORKERS, "moorage")
    try:
        return list(pool.map(work, items))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def interruptible(work: Callable[[], R], stop: threading.Event) -> R:
    """A first Ctrl-C sets `stop` and lets the work wind up. A second one is raised.

    Python raises an interrupt at any line of the main thread, so the work is kept out of that.
    """
    pool = ThreadPoolExecutor(1, "moorage")
    try:
        future = pool.submit(work)
        with contextlib.suppress(KeyboardInterrupt):
            return future.result()
        stop.set()
        return future.result()
    except BaseException:
        stop.set()
        raise
    finally:
        pool.shutdown()


class Answers(Generic[K, R]):
    """Works each answer out once, however many threads ask. A failure is not kept."""

    def __init__(self) -> None:
        self._slots: dict[K, tuple[threading.Lock, list[R]]] = {}

    def get(self, question: K, work_out: Callable[[], R]) -> R:
        lock, answer = self._slots.setdefault(question, (threading.Lock(), []))
        with lock:
            if not answer:
                answer.append(work_out())
            return answer[0]

    def forget(self, is_outdated: Callable[[K], bool]) -> None:
        """An answer that is under way is forgotten too."""
        for question in filter(is_outdated, list(self._slots)):
            self._slots.pop(question, None)
