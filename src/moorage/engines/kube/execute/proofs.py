"""Takes the steps that prove something: a Job, a wait for a condition, a soak."""

from __future__ import annotations

import contextlib
import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace

from moorage.base.objects import Json, Ref, labels_of, merge
from moorage.blueprint import Health
from moorage.blueprint.operations import CANNOT_TELL, Await, RunJob, Skipped, VerifyStep
from moorage.blueprint.workloads import job as job_health
from moorage.engines.base import Stopped
from moorage.engines.kube.api.views import CachedView
from moorage.engines.kube.context import RunContext
from moorage.engines.kube.execute import diagnose, remove, wait
from moorage.engines.kube.execute.wait import Failures
from moorage.errors import MoorageError
from moorage.results import NOTHING_RUNS, StepResult

MARK = {"moorage.dev/check": "true"}
# Kubernetes removes the Job of a killed run by itself.
KEEP_SECONDS = 600
_SOAK_PAUSE = 5.0
# A pod may be moved while it soaks. It must be back within this.
_SOAK_GRACE = 120.0


def results(run: RunContext, steps: Sequence[VerifyStep]) -> Iterator[StepResult]:
    """Up to the first that fails."""
    for step in steps:
        if run.sandbox:
            yield StepResult(step.title, "skipped", NOTHING_RUNS)
            continue
        run.report(step.title, "waiting", "checking")
        try:
            skipped = run_job(run, step) if isinstance(step, RunJob) else await_condition(run, step)
            if skipped:
                run.report(step.title, "done", "skipped")
                yield StepResult(step.title, "skipped", skipped.reason)
                continue
        except Stopped:
            raise
        except MoorageError as problem:
            if step.is_advice:
                run.report(step.title, "done", "warning")
                yield StepResult(step.title, "warning", run.scrub(str(problem)))
                continue
            run.report(step.title, "failed")
            yield StepResult(step.title, "failed", run.scrub(str(problem)))
            return
        run.report(step.title, "done", "passed")
        yield StepResult(step.title, "passed")


def run_job(run: RunContext, step: RunJob) -> Skipped | None:
    """Raises MoorageError with the cause, unless the Job is seen to complete or cannot tell."""
    helpers = step.helpers(run.client) if callable(step.helpers) else step.helpers
    ref, objects = Ref.of(step.job), (step.job, *reversed(helpers))
    clear_away(run, objects)
    limits = {
        "backoffLimit": 0,
        # Later than we give up, since its pod is then deleted with all that it could tell.
        "activeDeadlineSeconds": round(run.options.timeout) + 60,
        "ttlSecondsAfterFinished": KEEP_SECONDS,
    }
    made = run.client.create(merge(step.job, {"metadata": {"labels": MARK}, "spec": limits}))
    owner = {"apiVersion": ref.api_version, "kind": ref.kind, "name": ref.name}
    owned = {"labels": MARK, "ownerReferences": [owner | {"uid": made["metadata"]["uid"]}]}
    try:
        for helper in helpers:
            can_be_owned = Ref.of(helper).namespace == ref.namespace
            metadata = owned if can_be_owned else {"labels": MARK}
            run.client.create(merge(helper, {"metadata": metadata}))
        return until_complete(run, ref, [Ref.of(helper) for helper in helpers])
    finally:
        with contextlib.suppress(MoorageError):  # the outcome matters more, and they expire
            clear_away(run, objects)


def clear_away(run: RunContext, objects: Sequence[Json]) -> None:
    for live in filter(None, (run.client.get(Ref.of(obj)) for obj in objects)):
        if not MARK.items() <= labels_of(live).items():
            raise MoorageError(f"{Ref.of(live)} is in the way, and no check of moorage's made it")
        remove.objects(run, [live], quiet=True)


def until_complete(
    run: RunContext, ref: Ref, helpers: Sequence[Ref] = (), *, patient: bool = False
) -> Skipped | None:
    """If `patient`, time in which a container runs does not count, and the Job's deadline rules."""
    timeout = run.options.timeout
    health, last_ran = Health("waiting"), time.monotonic()
    for _ in wait.rounds(run, math.inf if patient else timeout, [ref]):
        live = run.client.get(ref)
        if live is None:
            raise MoorageError(f"{ref} was deleted before it was seen to finish")
        health = job_health(live, run.client)
        if health.state == "ready":
            return None
        if patient and any(
            "running" in state for state in diagnose.container_states(run.client, health.pods)
        ):
            last_ran = time.monotonic()
        if health.state == "failed" or (patient and time.monotonic() - last_ran > timeout):
            break
    verb = "start" if patient else "finish"
    late = "" if health.state == "failed" else f"{ref} did not {verb} in {timeout:g} s"
    causes = diagnose.last_words(run.client, health.pods) or [
        *diagnose.causes(run.client, ref, health.pods),
        *(cause for helper in helpers for cause in diagnose.causes(run.client, helper, None)),
    ]
    if causes and causes[0].startswith(CANNOT_TELL):
        return Skipped(causes[0].removeprefix(CANNOT_TELL))
    raise MoorageError(run.scrub("\n".join(filter(None, [late, *causes])) or health.reason))


def await_condition(run: RunContext, step: Await) -> Skipped | None:
    failures, ready_since, told = Failures(), None, ""
    subject, health = Ref("moorage/v1", "Check", step.title), Health("waiting")
    for _ in wait.rounds(run, run.options.timeout + step.steady_seconds):
        if isinstance(answer := step.ask(CachedView(run.client)), Skipped):
            return answer
        health = answer
        ready_since = (ready_since or time.monotonic()) if health.state == "ready" else None
        if ready_since and time.monotonic() - ready_since >= step.steady_seconds:
            return None
        if failures.is_final(subject, health):
            raise MoorageError(health.reason)
        if not ready_since and health.reason != told:
            told = health.reason
            run.report(step.title, "waiting", told)
        run.options.pause(0.5)
    raise MoorageError(f"not so after {run.options.timeout:g} s: {health.reason or told}")


def soak(run: RunContext, workloads: Sequence[Ref], seconds: float) -> None:
    """Raises if something fails, or stays unready, in that time."""
    run.report("soak", "waiting", f"watching it for {seconds:g} s")
    watching = replace(run, options=replace(run.options, timeout=_SOAK_GRACE))
    end = time.monotonic() + seconds
    while (left := end - time.monotonic()) > 0:
        run.options.pause(min(left, _SOAK_PAUSE))
        wait.until_healthy(watching, workloads)
    run.report("soak", "done", "it stayed healthy")
