"""`verify`: an installation's health, and then the steps that prove that it serves."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from moorage.blueprint.member import RunMember
from moorage.blueprint.operations import VerifyStep
from moorage.engines.base import Options
from moorage.engines.kube.execute import proofs
from moorage.engines.side_by_side import for_each, interruptible
from moorage.operations.runner import run_alone
from moorage.operations.task import Turn
from moorage.results import NOTHING_RUNS, Installation, StepResult, Verification
from moorage.run import inspecting
from moorage.run.targets import Engines


def verify(members: Sequence[RunMember], engines: Engines, options: Options) -> list[Verification]:
    def one(member: RunMember, found: Installation) -> Verification:
        if member.blueprint.is_on_kubernetes:
            results = run_alone(
                member, engines, options, lambda turn: tuple(_take(turn, found)), locked=True
            )
        elif found.state == "skipped":
            results = (StepResult("it runs", "skipped", found.target),)
        else:
            results = (found.health(), *found.checks)
        return Verification(member.identity, results)

    pairs = list(zip(members, inspecting.status(members, engines), strict=True))
    return interruptible(lambda: for_each(lambda pair: one(*pair), pairs), options.stop)


def _take(turn: Turn, found: Installation) -> Iterator[StepResult]:
    run, health = turn.run, found.health()
    if run.sandbox and health.state == "passed":
        health = replace(health, state="skipped", detail=NOTHING_RUNS)
    yield health
    if health.state != "failed":
        yield from proofs.results(run, _all_steps(turn.member))


def _all_steps(member: RunMember) -> list[VerifyStep]:
    return list(member.blueprint.verification()) if member.blueprint.verification else []


def usual_steps(member: RunMember) -> list[VerifyStep]:
    """Those that show whether a step of another operation has left it working."""
    return [step for step in _all_steps(member) if not step.is_advice]
