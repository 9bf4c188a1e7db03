"""Deletes objects and releases, and waits until they are gone."""

from __future__ import annotations

from collections.abc import Sequence

from moorage.base.notices import note
from moorage.base.objects import Json, Ref, matching
from moorage.blueprint import TeardownStep
from moorage.blueprint.rules import Obstacle
from moorage.engines.kube.context import RunContext
from moorage.engines.kube.execute import wait
from moorage.engines.kube.execute.upkeep import UpkeepRunner
from moorage.engines.kube.helm import runs
from moorage.engines.kube.inventory.recorded import InstalledRelease


def objects(
    run: RunContext,
    going: Sequence[Json],
    *,
    quiet: bool = False,
    strip_leaked: bool = True,
    obstacle: Obstacle | None = None,
) -> None:
    for obj in going:
        wait.until_gone(run, UpkeepRunner(run).before_deleting(obj))
        run.client.delete(obj)
        if not quiet:
            run.report(Ref.of(obj), "done", "deleted")
    leaked = run.member.blueprint.leaked_finalizers if run.member and strip_leaked else ()
    wait.until_gone(run, going, leaked, obstacle)


def unless_needed(run: RunContext, live: Json) -> bool:
    """Whether it went."""
    if users := UpkeepRunner(run).users(live):
        message = f"{Ref.of(live)} stays for now, because {users[0]} still needs it"
        run.warnings.append(note("", message, "A later apply removes it"))
        return False
    objects(run, [live])
    return True


def make_way(run: RunContext, replaced: Sequence[Json]) -> None:
    """For objects that cannot be edited, and are about to be made again."""
    objects(run, replaced, quiet=True, strip_leaked=False)


def release(run: RunContext, installed: InstalledRelease) -> None:
    run.report(installed.ref, "working", "uninstalling")
    if installed.history:
        runs.uninstall(run, installed.ref)
    # Helm leaves its hooks, and what only a killed revision made.
    objects(run, [plan.live for plan in installed.deletions() if plan.live], quiet=True)
    run.report(installed.ref, "done", "uninstalled")


def through_operator(run: RunContext, step: TeardownStep, deleted: Sequence[Json]) -> None:
    """Removes what an operator must see go, and waits until it has cleared up."""
    if step.delete_data_patch and run.options.delete_data:
        query, patch = step.delete_data_patch
        for obj in matching(deleted, [query]):
            run.client.patch(Ref.of(obj), patch)
    going = matching(deleted, step.remove)
    objects(run, going, strip_leaked=False, obstacle=step.obstacle)
    wait.until_none(run, step.await_gone)
    if step.await_jobs:
        objects(run, wait.until_completed(run, step.await_jobs, expected=bool(going)), quiet=True)
