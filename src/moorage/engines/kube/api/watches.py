"""Wakes a wait as soon as one of its objects changes.

An event is only a reason to look again. So a watch that is denied, cut or late delays a wait
until its next regular look, and can never mislead it.
"""

from __future__ import annotations

import contextlib
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Self

from moorage.base.objects import Query, Ref
from moorage.engines.kube.api.client import Client
from moorage.errors import AccessDenied, MoorageError

REOPEN_AFTER = 1.0
_LONGEST_REOPEN = 30
_CHECK_EVERY = 0.1


class Watch:
    def __init__(self, client: Client, refs: Iterable[Ref]) -> None:
        self._client = client
        self._names: dict[Query, set[str]] = defaultdict(set)
        for ref in refs:
            self._names[Query(ref.api_version, ref.kind, ref.namespace)].add(ref.name)
        self._changed = threading.Event()
        self._closed = threading.Event()
        self._hang_ups: dict[Query, Callable[[], None]] = {}

    def __enter__(self) -> Self:
        for kind, names in self._names.items():
            threading.Thread(target=self._follow, args=(kind, names), daemon=True).start()
        return self

    def __exit__(self, *problem: object) -> None:
        self._closed.set()
        for hang_up in list(self._hang_ups.values()):
            hang_up()

    def wait(self, seconds: float, check: Callable[[], None]) -> None:
        """Until something has changed since the last call. `check` ends it by raising."""
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            check()
            if self._changed.wait(min(left, _CHECK_EVERY)):
                break
        self._changed.clear()

    def _follow(self, kind: Query, names: set[str]) -> None:
        only = next(iter(names)) if len(names) == 1 else ""
        query, pause = Query(kind.api_version, kind.kind, kind.namespace, only), REOPEN_AFTER
        while True:
            try:
                with self._client.watch(query) as stream:
                    self._hang_ups[kind] = stream.hang_up
                    self._changed.set()  # for what happened before it was open
                    for event in () if self._closed.is_set() else stream:
                        pause = REOPEN_AFTER
                        with contextlib.suppress(KeyError):  # an error event names no object
                            if event["object"]["metadata"]["name"] in names:
                                self._changed.set()
            except AccessDenied:
                return
            except MoorageError:
                pass
            if self._closed.wait(pause):
                return
            pause = min(2 * pause, _LONGEST_REOPEN)
