"""The verbs for backups."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Unpack

from moorage.api.options import DEFAULT_TARGET, Changing, Waiting, installed, options_of
from moorage.blueprint.member import RunMember
from moorage.components.shared.backups.spec import checked_prefix
from moorage.engines.base import Options
from moorage.engines.side_by_side import for_each, interruptible
from moorage.errors import BackupFailed, MoorageError
from moorage.loading import Source, load
from moorage.operations import backup as backups
from moorage.operations import restore as restoring
from moorage.operations.runner import run_alone
from moorage.results import BackupReport, Progress, Restore
from moorage.run import recovery
from moorage.run.targets import Engines, Target


def create_backup(
    source: Source,
    target: Target = DEFAULT_TARGET,
    *,
    full: bool = False,
    out: str | os.PathLike[str] | None = None,
    encrypt_to: Iterable[str] = (),
    **shared: Unpack[Waiting],
) -> list[BackupReport]:
    """A backup of each that has `spec.backup`, now. Raises BackupFailed once all have been tried.

    Ceph's recovery bundle goes to the file `out`, for the public keys `encrypt_to`.
    """
    options = options_of(Waiting, shared)
    engines, members = installed(source, target, options.progress)
    bundled = _write_bundle(members, engines, out, list(encrypt_to), options.progress)
    if bundled and not any(member.blueprint.backups for member in members):
        return bundled
    return _passed(
        [*bundled, *_for_each(members, engines, options, partial(backups.create, full=full))]
    )


def list_backups(
    source: Source,
    target: Target = DEFAULT_TARGET,
    *,
    prefix: str | None = None,
    **shared: Unpack[Waiting],
) -> list[BackupReport]:
    """Those in each one's folder of the bucket, or under `prefix`. Raises BackupFailed."""
    options = options_of(Waiting, shared)
    engines, members = installed(source, target, options.progress)
    work = partial(backups.listed, folder=checked_prefix(prefix))
    return _passed(_for_each(members, engines, options, work))


def drill(
    source: Source,
    target: Target = DEFAULT_TARGET,
    **shared: Unpack[Waiting],
) -> list[BackupReport]:
    """Restores each one's newest backup into a throwaway process. A failure is returned."""
    options = options_of(Waiting, shared)
    engines, members = installed(source, target, options.progress)
    return _for_each(members, engines, options, backups.drill)


def restore(
    source: Source,
    target: Target = DEFAULT_TARGET,
    *,
    backup: str | None = None,
    prefix: str | None = None,
    confirm: Callable[[Restore], bool] | None = None,
    **shared: Unpack[Changing],
) -> Restore:
    """Restores the one installation that has `spec.backup`, from its own folder or from `prefix`.

    `confirm` is asked once the backup is known, and before that if reading the bucket takes a
    write. Raises Refused or ManifestError before any write, and RestoreFailed for a failed step.
    """
    options, loaded, folder = options_of(Changing, shared), load(source), checked_prefix(prefix)
    engines, members = installed(loaded, target, options.progress)
    if len(meant := _with_backups(members)) > 1:
        choices = " or ".join(f"--only {member.identity}" for member in meant)
        raise MoorageError(
            f"a restore is of one installation, and several have backups. Pass {choices}"
        )
    (member,) = engines.members([meant[0].manifest], facts_required=True)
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
    members: Sequence[RunMember], engines: Engines, options: Options, work: backups.Work
) -> list[BackupReport]:
    meant = _with_backups(members)
    for member in meant:
        engines.cluster(member.place)  # connects, which may ask on the terminal
    each = partial(run_alone, engines=engines, options=options, take=work, locked=False)
    return interruptible(partial(for_each, each, meant), options.stop)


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
            "FILE, and --encrypt-to with a public key of age or SSH. Or name the others with --only"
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
