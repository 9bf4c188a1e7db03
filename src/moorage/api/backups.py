"""The verbs for backups."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from moorage.blueprint.member import RunMember
from moorage.components.shared.backups.spec import checked_prefix
from moorage.engines.base import DEFAULT_LOCK_TIMEOUT, DEFAULT_TIMEOUT, Options
from moorage.engines.kube import backups
from moorage.engines.kube.cluster import Cluster
from moorage.engines.side_by_side import for_each
from moorage.errors import BackupFailed, MoorageError
from moorage.loading import Source, load
from moorage.results import BackupReport, Progress, Restore, no_progress
from moorage.run import recovery, restoring
from moorage.run.targets import Engines, Target

_DEFAULT = Target()


def create_backup(
    source: Source,
    target: Target = _DEFAULT,
    *,
    full: bool = False,
    out: str | os.PathLike[str] | None = None,
    encrypt_to: Iterable[str] = (),
    timeout: float = DEFAULT_TIMEOUT,
    progress: Progress = no_progress,
) -> list[BackupReport]:
    """A backup of each that has `spec.backup`, now. Raises BackupFailed once all have been tried.

    Ceph's recovery bundle goes to the file `out`, for the public keys `encrypt_to`. `timeout` is
    the seconds that a Job may take to start.
    """
    engines, options = Engines(target, progress), Options(timeout=timeout, progress=progress)
    members = engines.members(load(source), facts_required=False)
    bundled = _write_bundle(members, engines, out, list(encrypt_to), progress)
    if bundled and not any(member.blueprint.backups for member in members):
        return bundled

    def create(cluster: Cluster, member: RunMember) -> BackupReport:
        return backups.create(cluster, member, options, "regular", full=full)

    return _passed([*bundled, *_for_each(members, engines, create)])


def list_backups(
    source: Source,
    target: Target = _DEFAULT,
    *,
    prefix: str | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    progress: Progress = no_progress,
) -> list[BackupReport]:
    """Those in each one's folder of the bucket, or under `prefix`. Raises BackupFailed."""
    engines, options = Engines(target, progress), Options(timeout=timeout, progress=progress)
    members, folder = engines.members(load(source), facts_required=False), checked_prefix(prefix)
    return _passed(
        _for_each(members, engines, lambda there, one: backups.listed(there, one, options, folder))
    )


def drill(
    source: Source,
    target: Target = _DEFAULT,
    *,
    timeout: float = DEFAULT_TIMEOUT,
    progress: Progress = no_progress,
) -> list[BackupReport]:
    """Restores each one's newest backup into a throwaway process. A failure is returned."""
    engines, options = Engines(target, progress), Options(timeout=timeout, progress=progress)
    members = engines.members(load(source), facts_required=False)
    return _for_each(members, engines, lambda there, one: backups.drill(there, one, options))


def restore(
    source: Source,
    target: Target = _DEFAULT,
    *,
    backup: str | None = None,
    prefix: str | None = None,
    allow: Iterable[str] = (),
    timeout: float = DEFAULT_TIMEOUT,
    lock_timeout: float = DEFAULT_LOCK_TIMEOUT,
    confirm: Callable[[Restore], bool] | None = None,
    progress: Progress = no_progress,
) -> Restore:
    """Restores the one installation that has `spec.backup`, from its own folder or from `prefix`.

    `confirm` is asked once the backup is known, and before that if reading the bucket takes a
    write. Raises Refused or ManifestError before any write, and RestoreFailed for a failed step.
    """
    loaded, engines = load(source), Engines(target, progress)
    folder = checked_prefix(prefix)
    meant = _with_backups(engines.members(loaded, facts_required=False))
    if len(meant) > 1:
        names = " and ".join(str(member.identity) for member in meant)
        raise MoorageError(f"a restore is of one installation, but {names} have spec.backup")
    (member,) = engines.members([meant[0].manifest], facts_required=True)
    options = Options(
        writing=True,
        allow=frozenset(allow),
        timeout=timeout,
        lock_timeout=lock_timeout,
        progress=progress,
    )
    return restoring.restore(
        member, engines, options, loaded.notices, wanted=backup, folder=folder, confirm=confirm
    )


def _with_backups(members: Sequence[RunMember]) -> list[RunMember]:
    if found := [member for member in members if member.blueprint.backups]:
        return found
    if any(member.blueprint.recovery for member in members):
        raise MoorageError("only its recovery bundle can be saved, with `moorage backup create`")
    names = " or ".join(str(member.identity) for member in members)
    raise MoorageError(f"there is no spec.backup in {names}. Temporal and ClickHouse take one")


def _for_each(
    members: Sequence[RunMember],
    engines: Engines,
    work: Callable[[Cluster, RunMember], BackupReport],
) -> list[BackupReport]:
    pairs = [(engines.cluster(one.place).cluster, one) for one in _with_backups(members)]
    return for_each(lambda pair: work(*pair), pairs)


def _passed(reports: list[BackupReport]) -> list[BackupReport]:
    if any(report.state == "failed" for report in reports):
        raise BackupFailed(reports)
    return reports


def _write_bundle(
    members: Sequence[RunMember],
    engines: Engines,
    out: str | os.PathLike[str] | None,
    recipients: list[str],
    progress: Progress,
) -> list[BackupReport]:
    gather = {member: member.blueprint.recovery for member in members if member.blueprint.recovery}
    if not gather:
        if out or recipients:
            raise MoorageError("--out and --encrypt-to are for a Ceph cluster, and there is none")
        return []
    if not (out and recipients):
        raise MoorageError(
            f"the recovery bundle of {next(iter(gather)).identity} opens all its data. Pass --out "
            "FILE, and --encrypt-to with a public key of age or SSH"
        )
    found = {one: read(engines.cluster(one.place).view()) for one, read in gather.items()}
    recovery.write(
        [obj for some in found.values() for obj in some], Path(out), recipients, progress
    )
    return [
        BackupReport(
            one.identity, "passed", detail=f"{len(some)} objects are in {out}, and no data"
        )
        for one, some in found.items()
    ]
