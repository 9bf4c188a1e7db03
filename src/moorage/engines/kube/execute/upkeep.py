"""Does a blueprint's writes during one wait, and answers its other questions of upkeep."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Any

from moorage.base.notices import warning
from moorage.base.objects import Json, Ref, map_leaves, merge
from moorage.blueprint import FromEnv, FromFile, Given, Health, UpkeepWrite
from moorage.engines import secret_sources
from moorage.engines.kube.api.views import CachedView
from moorage.engines.kube.context import RunContext
from moorage.errors import AccessDenied, ManifestError


class UpkeepRunner:
    def __init__(self, run: RunContext) -> None:
        self._run = run
        self._upkeep = run.member.blueprint.upkeep if run.member else None
        self._began: float | None = None
        self._done: set[tuple[str, str]] = set()

    def look_after(self, refs: Iterable[Ref]) -> None:
        kinds = self._upkeep.kinds if self._upkeep else ()
        for live in filter(None, (self._run.client.get(ref) for ref in refs if ref.kind in kinds)):
            self.do_chores(live)

    def before_deleting(self, live: Json) -> list[Json]:
        """Returns what it deleted, which the operator may need `live` to finish with."""
        if not self._upkeep or not self._upkeep.covers(live):
            return []
        now = datetime.fromtimestamp(CachedView(self._run.client).now(), UTC).isoformat()
        fresh = self._run.client.get(Ref.of(live))
        return (
            self.do_chores(merge({"metadata": {"deletionTimestamp": now}}, fresh)) if fresh else []
        )

    def do_chores(self, live: Json) -> list[Json]:
        """Returns what it deleted."""
        if not self._upkeep or not self._upkeep.covers(live):
            return []
        view, deleted = CachedView(self._run.client), []
        self._began = self._began or view.now()
        for write in self._upkeep.writes(live, view, self._began):
            key = (write.subject["metadata"]["uid"], write.outcome)
            if key not in self._done:
                self._done.add(key)
                if self._do(write) and write.patch is None:
                    deleted.append(write.subject)
        return deleted

    def _do(self, write: UpkeepWrite) -> bool:
        ref = Ref.of(write.subject)
        try:
            if write.patch is None:
                self._run.client.delete(write.subject)
            else:
                self._run.client.patch(ref, map_leaves(write.patch, _revealed))
        except (AccessDenied, ManifestError) as problem:
            causes = problem.problems if isinstance(problem, ManifestError) else [problem]
            message = f"{ref} was not {write.outcome}: {'; '.join(map(str, causes))}"
            self._run.report(ref, "failed", message)
            self._run.warnings.append(warning("", message))
            return False
        self._run.report(ref, "done", write.outcome)
        return True

    def leaving(self, live: Json) -> Health | None:
        if self._upkeep and self._upkeep.leaving and self._upkeep.covers(live):
            return self._upkeep.leaving(live, CachedView(self._run.client))
        return None

    def users(self, live: Json) -> Sequence[Ref]:
        with contextlib.suppress(AccessDenied):
            if self._upkeep and self._upkeep.users:
                return self._upkeep.users(live, CachedView(self._run.client))
        return ()


def _revealed(value: Any) -> Any:
    return secret_sources.read(value) if isinstance(value, Given | FromEnv | FromFile) else value
