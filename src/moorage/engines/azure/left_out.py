"""Stands in for the azure engine under `--sandbox`, which must never reach a real cloud."""

from __future__ import annotations

from collections.abc import Sequence

from moorage.base.notices import Notice, warning
from moorage.blueprint.member import RunMember
from moorage.engines.base import Options, Work
from moorage.results import Installation, InstallationPlan, InstallationResult

_TARGET = "Azure (skipped under --sandbox)"


def _skipped(member: RunMember) -> Notice:
    message = f"{member.identity} is skipped: --sandbox never reaches Azure"
    return warning("", message, "`moorage render` shows its template")


class _NoWork:
    def __init__(self, members: Sequence[RunMember]) -> None:
        self.plans = {
            member: InstallationPlan(
                identity=member.identity, target=_TARGET, notices=(_skipped(member),)
            )
            for member in members
        }

    def begin(self) -> None:
        """The members share nothing."""

    def execute(self, member: RunMember) -> InstallationResult:
        return InstallationResult(identity=member.identity, state="skipped")

    def finish(self, results: dict[RunMember, InstallationResult]) -> None:
        """The members share nothing."""


class LeftOut:
    def plan_apply(self, members: Sequence[RunMember], options: Options) -> Work:
        return _NoWork(members)

    def plan_destroy(self, members: Sequence[RunMember], options: Options) -> Work:
        return _NoWork(members)

    def outputs(self, member: RunMember) -> Installation:
        return self.status(member)

    def status(self, member: RunMember) -> Installation:
        return Installation(
            identity=member.identity, target=_TARGET, state="skipped", notices=(_skipped(member),)
        )
