"""`verify`, and what follows the apply in a step of an upgrade. Both hold the lock."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from moorage.blueprint.member import RunMember
from moorage.blueprint.operations import RunJob, VerifyStep
from moorage.engines.base import Options, Stopped
from moorage.engines.kube.cluster import Cluster
from moorage.engines.kube.context import RunContext
from moorage.engines.kube.execute import proofs
from moorage.engines.kube.helm.storage import read_history
from moorage.engines.kube.plan.observe import observe
from moorage.engines.kube.state import ownership
from moorage.engines.kube.state.lock import Lock
from moorage.engines.kube.state.store import RecordStore
from moorage.errors import MoorageError
from moorage.results import Installation, StepResult, Verification

NOTHING_RUNS = "nothing runs in the sandbox"


def verify(
    cluster: Cluster, member: RunMember, options: Options, status: Installation
) -> Verification:
    with cluster.lock(member, options) as lock:
        run = context(cluster, member, options, lock)
        health = status.health()
        if cluster.sandbox and health.state == "passed":
            health = replace(health, state="skipped", detail=NOTHING_RUNS)
        rest = () if health.state == "failed" else take(run, _all_checks(member))
        return Verification(member.identity, (health, *rest))


def finish_step(
    cluster: Cluster, member: RunMember, options: Options, own_checks: Sequence[VerifyStep] | None
) -> Verification:
    """After the step's apply: verify, soak, and only then take the cursor off the record."""
    marks, cursor = ownership.marks(member.manifest), options.cursor
    with cluster.lock(member, options) as lock:
        run, record = context(cluster, member, options, lock), cluster.record(member.identity)
        if not (record and cursor) or (record.cursor and record.cursor.title != cursor.title):
            raise MoorageError("another run has changed it in the meantime")
        taken = take(run, usual_checks(member) if own_checks is None else own_checks)
        result = Verification(member.identity, tuple(taken))
        if result.state == "failed":
            return result
        if cursor.soak_seconds and run.waits:
            workloads = observe(cluster, member, Options()).workloads(*member.blueprint.stages)
            proofs.soak(run, [ref for ref in workloads if ref.kind != "Job"], cursor.soak_seconds)
        if record.cursor:
            RecordStore(run.client, marks).write(replace(record, cursor=None))
        return result


def installed_chart(cluster: Cluster, member: RunMember) -> str | None:
    """The version of its first chart, or "" if it has none. None if it is not installed."""
    record = cluster.record(member.identity)
    if record is None or record.state == "kept":
        return None
    first = next(iter(member.blueprint.releases()), None)
    history = first and read_history(cluster.client, first.name, first.namespace)
    return history.running.summary.version.removeprefix("v") if history else ""


def context(
    cluster: Cluster, member: RunMember, options: Options, lock: Lock | None = None
) -> RunContext:
    scrub = observe(cluster, member, Options()).secrets.scrub
    return RunContext(cluster, options, member, lock, scrub)


def _all_checks(member: RunMember) -> list[VerifyStep]:
    return list(member.blueprint.verification()) if member.blueprint.verification else []


def usual_checks(member: RunMember) -> list[VerifyStep]:
    """Those that show whether a step of an operation has left it working."""
    return [check for check in _all_checks(member) if not _is_advice(check)]


def _is_advice(check: VerifyStep) -> bool:
    return isinstance(check, RunJob) and check.is_advice


def take(run: RunContext, steps: Sequence[VerifyStep]) -> Iterator[StepResult]:
    """Up to the first that fails."""
    for step in steps:
        if run.sandbox:
            yield StepResult(step.title, "skipped", NOTHING_RUNS)
            continue
        run.report(step.title, "waiting", "checking")
        try:
            skipped = (
                proofs.run_job(run, step)
                if isinstance(step, RunJob)
                else proofs.await_condition(run, step)
            )
            if skipped:
                run.report(step.title, "done", "skipped")
                yield StepResult(step.title, "skipped", skipped.reason)
                continue
        except Stopped:
            raise
        except MoorageError as problem:
            if _is_advice(step):
                run.report(step.title, "done", "warning")
                yield StepResult(step.title, "warning", run.scrub(str(problem)))
                continue
            run.report(step.title, "failed")
            yield StepResult(step.title, "failed", run.scrub(str(problem)))
            return
        run.report(step.title, "done", "passed")
        yield StepResult(step.title, "passed")
