"""The errors a caller can meet. A subclass exists only where callers react differently."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from moorage.base.notices import Notice

if TYPE_CHECKING:
    from moorage.results import BackupReport, OperationReport, Plan, Restore, Result


class MoorageError(Exception):
    """A failure with a message that is fit to show to the user."""


class ManifestError(MoorageError):
    """The manifests, or what they need from the cluster, are not in order. Nothing was written."""

    def __init__(self, problems: Iterable[Notice]) -> None:
        self.problems = tuple(dict.fromkeys(problems))
        super().__init__("\n".join(map(str, self.problems)))


class AccessDenied(MoorageError):
    """The target refused a request for lack of rights."""


class Refused(MoorageError):
    """The plan holds hazards that were not allowed."""

    reassurance = "nothing was written"
    """A restore says otherwise if it had to read the bucket to find the hazard."""

    def __init__(self, plan: Plan, reassurance: str = "") -> None:
        self.plan = plan
        self.reassurance = reassurance or self.reassurance
        super().__init__(
            "\n".join(
                f"{item.identity}: {hazard.name}: {hazard.loss}. {hazard.advice}".removesuffix(". ")
                for item in plan.installations
                for hazard in item.refused
            )
        )


class NotAsReviewed(Refused):
    """The plan has another digest than the one that was expected. Nothing was written."""

    def __init__(self, plan: Plan, expected: str) -> None:
        self.plan = plan
        MoorageError.__init__(
            self,
            f"this plan has the digest {plan.digest}, and the reviewed one had {expected}: the "
            "manifests, a chart, a secret or the target have changed since, if only by an earlier "
            "apply, or the reviewer could not read all of it",
        )


class Declined(MoorageError):
    """The confirmation callback said no. Nothing was written."""


class RunFailed(MoorageError):
    """A run stopped part-way. `result` says how far each installation got."""

    def __init__(self, result: Result) -> None:
        self.result = result
        super().__init__(
            "\n".join(
                f"{item.identity}: {item.error}" for item in result.installations if item.error
            )
        )


class OperationFailed(MoorageError):
    """An operation stopped at a step. `report` says which are done; running it again goes on."""

    def __init__(self, report: OperationReport) -> None:
        self.report = report
        failed = (step for step in report.steps if step.error)
        super().__init__("\n".join(f"{one.identity}: {one.title}: {one.error}" for one in failed))


class UpgradeFailed(OperationFailed):
    @property
    def upgrade(self) -> OperationReport:
        return self.report


class BackupFailed(MoorageError):
    """A backup could not be taken, or the bucket not listed. `reports` has every outcome."""

    def __init__(self, reports: Iterable[BackupReport]) -> None:
        self.reports = tuple(reports)
        failed = (report for report in self.reports if report.state == "failed")
        super().__init__("\n".join(f"{one.identity}: {one.detail}" for one in failed))


class RestoreFailed(MoorageError):
    """A restore stopped at a step. `restore` says which are done; running it again goes on."""

    def __init__(self, restore: Restore) -> None:
        self.restore = restore
        identity, step = restore.plan.installations[0].identity, restore.steps[-1]
        super().__init__(f"{identity}: {step.title}: {step.detail}")
