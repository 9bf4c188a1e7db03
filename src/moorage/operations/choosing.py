"""Which backup a restore loads. Where that is open to doubt, a person chooses."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from moorage.base.units import size_text
from moorage.blueprint import Hazard, general_hazards
from moorage.blueprint.backups import Backup
from moorage.errors import MoorageError
from moorage.operations.restore_point import RestorePoint

_MOST_SHOWN = 20


def choose(found: Sequence[Backup], kind: str, point: RestorePoint) -> Backup:
    """`found` is all in the folder, oldest first."""
    if not found:
        raise MoorageError(f"the bucket has no backup under {point.folder}")
    if not point.backup:
        backup = _newest(found, point.folder)
    elif named := [one for one in found if one.id == point.backup]:
        backup = named[0]
    else:
        raise _asking(f"{point.folder} has no backup {point.backup}", found)
    if backup.kind != kind:
        raise MoorageError(f"{backup.id} is a backup of a {backup.kind}")
    return backup


def _newest(found: Sequence[Backup], folder: str) -> Backup:
    usual = [one for one in found if one.purpose != "replaced"]
    if not usual:
        raise _asking(f"{folder} has only copies of what a restore replaced", found)
    newest = usual[-1]
    larger = [one for one in usual if 0 < newest.amount * 10 < one.amount]
    of_each = {one.lineage: one for one in usual}
    shown = sorted({one.id: one for one in (*of_each.values(), *larger[-1:])}.values(), key=_id)
    if len(of_each) > 1:
        cause = "which are of other data, other environments or other installations"
        raise _asking(f"{folder} has {len(of_each)} lineages of backups, {cause}", shown)
    if larger:
        raise _asking(f"the newest backup in {folder} holds under a tenth of an earlier one", shown)
    return newest


def _id(backup: Backup) -> str:
    return backup.id


def _asking(cause: str, candidates: Sequence[Backup]) -> MoorageError:
    lines = map(_line, reversed(candidates[-_MOST_SHOWN:]))
    return MoorageError("\n".join([f"{cause}. Name the one you mean with --backup:", *lines]))


def _line(backup: Backup) -> str:
    parts = (
        backup.time,
        size_text(backup.amount or backup.size),
        f"environment {backup.environment or 'none'}",
        "of this installation" if backup.is_own else f"of {backup.source}",
    )
    return f"  {backup.id}: {', '.join(parts)}"


def other_environment(backup: Backup, environment: str) -> Iterator[Hazard]:
    """An installation's own backups from before it named its environment are of that one."""
    if backup.environment != environment and (backup.environment or not backup.is_own):
        yield general_hazards.CHANGE_ENVIRONMENT.hazard(
            f"the backup {backup.id} is of the environment {backup.environment or 'none'}, but "
            f"the manifest is for {environment or 'none'}",
            "Name another backup with --backup, or another folder with --from",
        )
