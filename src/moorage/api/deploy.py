"""The verbs that plan and make a change."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from moorage.engines.base import DEFAULT_LOCK_TIMEOUT, DEFAULT_TIMEOUT, Options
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
_DEFAULT = Target()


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
    target: Target = _DEFAULT,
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
    target: Target = _DEFAULT,
    *,
    allow: Iterable[str] = (),
    adopt: bool = False,
    rotate: bool = False,
    expect: str | None = None,
    wait: bool = True,
    timeout: float = DEFAULT_TIMEOUT,
    lock_timeout: float = DEFAULT_LOCK_TIMEOUT,
    confirm: Confirm | None = None,
    progress: Progress = no_progress,
) -> Result:
    """Raises Refused, ManifestError or Declined before any write, and RunFailed after one.

    `allow` takes `NAME:HAZARD`. `rotate` replaces the generated passwords. `timeout` is the
    seconds that each stage may take. `progress` is called from several threads. `expect` is the
    `digest` of a reviewed plan, and any other plan raises NotAsReviewed.
    """
    from moorage.run import reviewing

    options = Options(
        writing=True,
        allow=frozenset(allow),
        adopt=adopt,
        rotate=rotate,
        expect=reviewing.checked(expect),
        wait=wait,
        timeout=timeout,
        lock_timeout=lock_timeout,
        progress=progress,
    )
    return _run(source, target, options, destroying=False).carry_out(confirm)


def rollback(
    source: Source,
    target: Target = _DEFAULT,
    *,
    to: int | None = None,
    allow: Iterable[str] = (),
    wait: bool = True,
    timeout: float = DEFAULT_TIMEOUT,
    lock_timeout: float = DEFAULT_LOCK_TIMEOUT,
    confirm: Confirm | None = None,
    progress: Progress = no_progress,
) -> Result:
    """Applies one installation's revision `to`, or the one before. Raises as `apply` does.

    Its Secrets keep the values that they have now.
    """
    from moorage.run import inspecting

    engines = Engines(target, progress)
    members = engines.members(load(source), facts_required=False)
    if len(members) != 1:
        names = " or ".join(str(member.identity) for member in members)
        raise MoorageError(f"a rollback is of one installation. Name {names}")
    options = Options(
        writing=True,
        allow=frozenset(allow),
        keep_secrets=True,
        wait=wait,
        timeout=timeout,
        lock_timeout=lock_timeout,
        progress=progress,
    )
    earlier = inspecting.earlier_manifest(members[0], engines, to)
    return _run(earlier, target, options, destroying=False).carry_out(confirm)


def destroy(
    source: Source,
    target: Target = _DEFAULT,
    *,
    delete_data: bool = False,
    allow: Iterable[str] = (),
    timeout: float = DEFAULT_TIMEOUT,
    lock_timeout: float = DEFAULT_LOCK_TIMEOUT,
    confirm: Confirm | None = None,
    progress: Progress = no_progress,
) -> Result:
    """Keeps volumes, their passwords, CRDs and namespaces. Raises as `apply` does."""
    options = Options(
        writing=True,
        allow=frozenset(allow),
        delete_data=delete_data,
        timeout=timeout,
        lock_timeout=lock_timeout,
        progress=progress,
    )
    return _run(source, target, options, destroying=True).carry_out(confirm)
