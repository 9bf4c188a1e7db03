"""Reports on a chart's hook Jobs while Helm waits for them, and explains their failure."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Sequence

from moorage.base.objects import Json, Ref, dig
from moorage.blueprint import Health
from moorage.blueprint.workloads import BUILT_IN
from moorage.engines.kube.context import RunContext
from moorage.engines.kube.execute import wait
from moorage.errors import MoorageError


class HookJobs:
    def __init__(self, run: RunContext, hooks: Sequence[Json]) -> None:
        self._run = run
        self._jobs = [Ref.of(hook) for hook in hooks if hook["kind"] == "Job" and not run.sandbox]
        self._shown: dict[Ref, Health] = {}
        self._next_look = time.monotonic() + 1
        self._earlier = set(map(self._uid, self._jobs))  # an earlier run's, until Helm replaces it

    def _uid(self, ref: Ref) -> str | None:
        with contextlib.suppress(MoorageError):
            return str(dig(self._run.client.get(ref), "metadata", "uid", default="")) or None
        return None

    def _unhealthy(self) -> dict[Ref, Health]:
        with contextlib.suppress(MoorageError):
            verdicts = zip(
                self._jobs, wait.judge(self._run.client, self._jobs, BUILT_IN), strict=True
            )
            return {ref: health for ref, health in verdicts if health.state != "ready"}
        return {}

    def look(self) -> None:
        self._run.check()
        if time.monotonic() >= self._next_look:
            self._next_look = time.monotonic() + 2
            current = [ref for ref in self._jobs if self._uid(ref) not in (None, *self._earlier)]
            for ref, health in self._unhealthy().items():
                if health.state == "failed" and ref in current:
                    raise wait.failure(self._run, {ref: health}, "failed")
                if self._shown.get(ref) != health:
                    self._shown[ref] = health
                    self._run.report(ref, "waiting", health.reason)

    def finish(self) -> None:
        for ref in self._shown:
            self._run.report(ref, "done", "completed")

    def explain(self, message: str) -> MoorageError:
        unhealthy = self._unhealthy()
        cause = wait.failure(self._run, unhealthy, "did not complete") if unhealthy else ""
        return MoorageError(f"{message}\n{cause}".strip())
