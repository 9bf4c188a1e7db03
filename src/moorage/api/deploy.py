"""The verbs that plan and make a change."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Unpack

from moorage.api.options import DEFAULT_TARGET, Changing, options_of
from moorage.engines.base import Options
from moorage.errors import MoorageError
from moorage.loading import Source, load
from moorage.results import (
    Plan,
    Progress,
    Result,
    no_progress,
)
from moorage.run.targets import Engines, Target

if TYPE_CHECKING:
    from moorage.run.runner import Run

Confirm = Callable[[Plan], bool]


def _run(source: Source, target: Target, options: Options, *, destroying: bool) -> Run:
    from moorage.run.runner import plan_run

    loaded, engines = load(source), Engines(target, options.progress)
    members = engines.members(loaded, facts_required=not destroying)
    notices = [
        *loaded.notices,
        *(notice for member in members for notice in engines.notices(member)),
    ]
    return plan_run(members, engines, options, notices, destroying=destroying)


def plan(
    source: Source,
    target: Target = DEFAULT_TARGET,
    *,
    allow: Iterable[str] = (),
    adopt: bool = False,
    destroy: bool = False,
    delete_data: bool = False,
    against: Source | None = None,
    hazards_only: bool = False,
    progress: Progress = no_progress,
) -> Plan:
    """What `apply`, or with `destroy=True` what `destroy`, would do. Writes nothing.

    Hazards are returned in the plan. Anything else that would stop the run is raised.
    `against` is an older version of the manifests, or an export's folder, in place of the target.
    `hazards_only` checks against live objects whoever manages them, and lists no changes.
    """
    if destroy + hazards_only + (against is not None) > 1:
        raise MoorageError("--against, --hazards-only and --destroy are each a plan. Choose one")
    options = Options(
        allow=frozenset(allow), adopt=adopt, delete_data=delete_data and destroy, progress=progress
    )
    if against is not None:
        from moorage.run.compare.versions import plan_against

        return plan_against(source, against, options)
    if hazards_only:
        from moorage.run.runner import plan_hazards

        loaded, engines = load(source), Engines(target, progress)
        members = engines.members(loaded, facts_required=True)
        return plan_hazards(members, engines, options, loaded.notices)
    return _run(source, target, options, destroying=destroy).plan


def apply(
    source: Source,
    target: Target = DEFAULT_TARGET,
    *,
    adopt: bool = False,
    rotate: bool = False,
    expect: str | None = None,
    wait: bool = True,
    confirm: Confirm | None = None,
    **shared: Unpack[Changing],
) -> Result:
    """Raises Refused, ManifestError or Declined before any write, and RunFailed after one.

    `rotate` replaces the generated passwords. `expect` is the `digest` of a reviewed plan, and any
    other plan raises NotAsReviewed.
    """
    from moorage.run import reviewing

    digest = reviewing.checked(expect)
    options = options_of(Changing, shared, adopt=adopt, rotate=rotate, expect=digest, wait=wait)
    return _run(source, target, options, destroying=False).carry_out(confirm)


def destroy(
    source: Source,
    target: Target = DEFAULT_TARGET,
    *,
    delete_data: bool = False,
    confirm: Confirm | None = None,
    **shared: Unpack[Changing],
) -> Result:
    """Keeps volumes, their passwords, CRDs and namespaces. Raises as `apply` does."""
    options = options_of(Changing, shared, delete_data=delete_data)
    return _run(source, target, options, destroying=True).carry_out(confirm)
