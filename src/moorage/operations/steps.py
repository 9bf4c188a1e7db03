"""Turns each type of step that a kind can list into a task."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from moorage.blueprint.member import RunMember
from moorage.blueprint.operations import (
    ApplyManifest,
    Await,
    DeleteObject,
    PatchObject,
    RemoveInstallation,
    RunJob,
    Step,
    TakeBackup,
    VerifyStep,
)
from moorage.engines.base import Options
from moorage.engines.kube.execute import proofs, remove
from moorage.engines.kube.plan.observe import observe
from moorage.errors import MoorageError
from moorage.loading import load
from moorage.operations import backup, verify
from moorage.operations.task import Task, Turn
from moorage.results import StepResult


def task(member: RunMember, step: Step) -> Task:
    shown = partial(Task, member, step.title, id=step.id, note=step.note, hazards=step.hazards)
    if not isinstance(step, ApplyManifest):
        return shown(partial(_take, step), removes=isinstance(step, RemoveInstallation))
    sets = [f"{path}={json.dumps(value)}" for path, value in step.fields.items()]
    manifest = load(member.manifest, sets=sets)[0] if sets else member.manifest

    def take(turn: Turn) -> Iterator[StepResult]:
        turn.become(manifest)
        return _apply(step, turn)

    return shown(take, applies=manifest, backs_up=step.backs_up, soak_seconds=step.soak_seconds)


def _take(step: Step, turn: Turn) -> Iterator[StepResult]:
    if isinstance(step, RemoveInstallation):
        turn.planned(removing=True).carry_out(None)
        return
    turn.save()
    match step:
        case PatchObject():
            if not turn.run.client.patch(step.ref, step.patch):
                raise MoorageError(f"{step.ref} does not exist")
        case DeleteObject():
            live = turn.run.client.get(step.ref)
            if live and step.uid in ("", live["metadata"]["uid"]):
                remove.objects(turn.run, [live])
        case TakeBackup():
            yield backup.before_a_change(turn)
        case RunJob() | Await():
            yield from proofs.results(turn.run, [step])
        case _:
            raise TypeError(f"{step!r} is no step that moorage can take")


def _apply(step: ApplyManifest, turn: Turn) -> Iterator[StepResult]:
    run = turn.planned()
    # Once a step has begun, a backup would be of neither version, and may not be possible.
    if step.backs_up and not turn.is_begun:
        yield (saved := backup.before_a_change(turn))
        if saved.state == "failed":
            return
    run.carry_out(None)
    if turn.member.blueprint.is_on_kubernetes:
        turn = replace(turn)  # its Secrets may be new
        turn.save()
        own = step.checks
        yield from _proven(turn, verify.usual_steps(turn.member) if own is None else own, step)


def _proven(turn: Turn, checks: Sequence[VerifyStep], step: ApplyManifest) -> Iterator[StepResult]:
    yield from (results := list(proofs.results(turn.run, checks)))
    if step.soak_seconds and turn.run.waits and all(one.state != "failed" for one in results):
        stages = turn.member.blueprint.stages
        workloads = observe(turn.cluster, turn.member, Options()).workloads(*stages)
        proofs.soak(turn.run, [ref for ref in workloads if ref.kind != "Job"], step.soak_seconds)
