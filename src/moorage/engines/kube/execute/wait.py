"""Waits for objects to become healthy, or to go."""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from moorage.base.objects import Json, Query, Ref, dig
from moorage.blueprint import Health, HealthRule
from moorage.blueprint.rules import Obstacle
from moorage.engines.kube.api.client import Client
from moorage.engines.kube.api.transport import ApiError
from moorage.engines.kube.api.views import CachedView
from moorage.engines.kube.api.watches import Watch
from moorage.engines.kube.context import RunContext
from moorage.engines.kube.execute import diagnose
from moorage.engines.kube.execute.upkeep import UpkeepRunner
from moorage.errors import MoorageError

# Seconds between two looks when no watch reports a change. Rules also read unwatched objects.
_LONGEST_PAUSE = 5.0
_LONGEST_UNWATCHED_PAUSE = 0.25
_SHORTEST_PAUSE = 0.05  # so that a burst of changes is one look
_CRD_TIMEOUT = 60
_JOB_START_TIMEOUT = 60
# Kubernetes' own controllers clear these, in the sandbox too.
_BUILT_IN_FINALIZERS = ("kubernetes.io/", "foregroundDeletion", "orphan", "customresourcecleanup.")


def judge(client: Client, refs: Sequence[Ref], rules: Mapping[str, HealthRule]) -> list[Health]:
    view = CachedView(client)

    def one(ref: Ref) -> Health:
        live = client.get(ref)
        if live is None:
            # A finished Job may delete itself.
            return Health("ready") if ref.kind == "Job" else Health("failed", "it was deleted")
        return rules[ref.kind](live, view)

    return client.each(one, refs)


def rounds(run: RunContext, timeout: float, pending: Collection[Ref] = ()) -> Iterator[None]:
    """Yields when it is time for a look. What the first one leaves `pending` is watched."""
    deadline = time.monotonic() + timeout
    run.check()
    yield
    pause, longest = _SHORTEST_PAUSE, _LONGEST_PAUSE if pending else _LONGEST_UNWATCHED_PAUSE
    with Watch(run.client, pending) as watch:
        while (left := deadline - time.monotonic()) > 0:
            run.options.pause(_SHORTEST_PAUSE)
            watch.wait(min(pause, left) - _SHORTEST_PAUSE, run.check)
            pause = min(pause * 1.5, longest)
            run.check()
            yield


def until_healthy(
    run: RunContext, refs: Iterable[Ref], or_until: Callable[[], bool] | None = None
) -> None:
    if run.waits:
        _until_healthy(run, refs, run.options.timeout, or_until)
    else:
        UpkeepRunner(run).look_after(refs)


def until_served(run: RunContext, definitions: Sequence[Json]) -> None:
    """Even `--no-wait` needs this: the next write may be of one of these kinds."""
    kinds = [
        (f"{crd['spec']['group']}/{version['name']}", crd["spec"]["names"]["kind"])
        for crd in definitions
        for version in crd["spec"]["versions"]
        if version.get("served")
    ]
    for _ in rounds(run, _CRD_TIMEOUT) if kinds else ():
        run.client.forget_kinds(*(api_version for api_version, _ in kinds))
        try:
            if all(run.client.resource(*kind) for kind in kinds):
                return
        except ApiError as problem:
            if problem.status != 404:  # a new group is listed before it is served
                raise
    if kinds:  # discovery is far cheaper to ask, but only the CRDs can tell what is wrong
        _until_healthy(run, map(Ref.of, definitions), 0)


def _until_healthy(
    run: RunContext, refs: Iterable[Ref], timeout: float, or_until: Callable[[], bool] | None = None
) -> None:
    rules = run.health_rules
    pending: dict[Ref, Health | None] = {ref: None for ref in refs if ref.kind in rules}
    failures, upkeep_runner = Failures(), UpkeepRunner(run)
    for _ in rounds(run, timeout, pending) if pending else ():
        upkeep_runner.look_after(pending)
        for ref, health in zip(list(pending), judge(run.client, list(pending), rules), strict=True):
            if health.state == "ready":
                if pending.pop(ref) or health.reason:
                    run.report(ref, "done", health.reason or "ready")
                continue
            if failures.is_final(ref, health):
                raise failure(run, {ref: health}, "failed")
            if health != pending[ref]:
                run.report(ref, "waiting", health.reason)
            pending[ref] = health
        if not pending or (or_until and or_until()):
            return
    if pending:
        late = {ref: health for ref, health in pending.items() if health}
        for ref, health in late.items():
            if health.state != "failed" and (earlier := failures.latest.get(ref)):
                late[ref] = replace(
                    health, reason=f"{health.reason}. It last failed with: {earlier}"
                )
        raise failure(run, late, f"is not ready after {timeout:g} s")


def failure(run: RunContext, unhealthy: Mapping[Ref, Health], verdict: str) -> MoorageError:
    lines = []
    for ref, health in unhealthy.items():
        run.report(ref, "failed", health.reason)
        lines.append(f"{ref} {verdict}: {health.reason}")
        lines += (f"  {cause}" for cause in diagnose.causes(run.client, ref, health.pods))
    return MoorageError("\n".join(lines))


def until_gone(
    run: RunContext,
    objects: Sequence[Json],
    leaked: Sequence[str] = (),
    obstacle: Obstacle | None = None,
) -> None:
    """`leaked` finalizers are cleared. So are those of operators, but in the sandbox only."""
    pending = {Ref.of(obj): obj for obj in objects}
    announced: dict[Ref, str] = {}
    failures, upkeep_runner = Failures(), UpkeepRunner(run)
    for _ in rounds(run, run.options.timeout, pending) if pending else ():
        for ref, live in zip(
            list(pending), run.client.each(run.client.get, list(pending)), strict=True
        ):
            if live is None or live["metadata"]["uid"] != pending[ref]["metadata"]["uid"]:
                del pending[ref]
                if ref in announced:
                    run.report(ref, "done", "gone")
                continue
            pending[ref] = live
            users = upkeep_runner.users(live) if leaked else ()
            if _clear_finalizers(run, live, () if users else leaked):
                continue
            upkeep_runner.do_chores(live)
            known = (
                obstacle(live, CachedView(run.client)) if obstacle else upkeep_runner.leaving(live)
            )
            health = known or Health("waiting", _why_still_there(live, users))
            if failures.is_final(ref, health):
                raise failure(run, {ref: health}, "cannot be removed")
            if announced.get(ref) != health.reason:
                announced[ref] = health.reason
                run.report(ref, "waiting", health.reason)
        if not pending:
            return
    if pending:
        timeout = f"{run.options.timeout:g} s"
        raise MoorageError(
            "\n".join(
                f"{ref} is not gone after {timeout}: {announced.get(ref) or _why_still_there(live)}"
                for ref, live in pending.items()
            )
        )


def until_none(run: RunContext, queries: Iterable[Query]) -> None:
    if not run.sandbox:
        until_gone(run, [obj for query in queries for obj in run.client.find(query)])


def until_completed(run: RunContext, jobs: Query, *, expected: bool) -> list[Json]:
    """An operator's Jobs, once all have completed. `expected` ones get time to appear."""
    if run.sandbox:
        return []
    patience = min(_JOB_START_TIMEOUT, run.options.timeout) if expected else 0
    if not any(run.client.find(jobs) for _ in rounds(run, patience)) and expected:
        run.report(f"Jobs in {jobs.namespace}", "done", "the operator started no clean-up")
    completed: set[Ref] = set()
    while pending := set(map(Ref.of, found := run.client.find(jobs))) - completed:
        _until_healthy(run, pending, run.options.timeout)
        completed |= pending
    return found


def _clear_finalizers(run: RunContext, live: Json, leaked: Sequence[str]) -> bool:
    metadata = live["metadata"]
    finalizers = metadata.get("finalizers") or []
    staying = [
        name
        for name in finalizers
        if name not in leaked and (not run.sandbox or name.startswith(_BUILT_IN_FINALIZERS))
    ]
    if staying == finalizers or not metadata.get("deletionTimestamp"):
        return False
    run.client.patch(Ref.of(live), {"metadata": {"finalizers": staying}})
    return True


def _why_still_there(live: Json, users: Sequence[Ref] = ()) -> str:
    if users:
        return f"{users[0]} still needs it"
    conditions = dig(live, "status", "conditions", default=[])
    blocked = [
        item.get("message", "")
        for item in conditions
        if "Deletion" in item.get("type", "") and item.get("status") == "True"
    ]
    finalizers = dig(live, "metadata", "finalizers")
    reasons = [
        f"held by the finalizer {', '.join(finalizers)}" if finalizers else "being deleted",
        *blocked,
    ]
    return "; ".join(filter(None, reasons))


_ATTEMPTS = 3  # a long upgrade may well meet one passing error twice


class Failures:
    """An operator shows each retry as progress, so a failure that keeps returning lasts too."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._unbroken_since: dict[Ref, float] = {}
        self._returns: dict[tuple[Ref, str], list[float]] = {}
        self.latest: dict[Ref, str] = {}
        """The reason for each object's latest failure."""

    def is_final(self, ref: Ref, health: Health) -> bool:
        if health.state != "failed":
            self._unbroken_since.pop(ref, None)
            return False
        now, self.latest[ref] = self._clock(), health.reason
        cause = re.sub(r"\d+", "", health.reason)  # times and counts differ between attempts
        returns = self._returns.setdefault((ref, cause), [])
        if ref not in self._unbroken_since:
            self._unbroken_since[ref] = now
            returns.append(now)
        since = returns[0] if len(returns) >= _ATTEMPTS else self._unbroken_since[ref]
        return now - since >= health.grace_seconds
