"""Turns what an engine found into a plan, and holds the engine to it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from moorage.base.notices import Notice
from moorage.base.objects import Ref, digest
from moorage.blueprint import Blueprint, Finding, Hazard, general_hazards
from moorage.blueprint.member import RunMember
from moorage.engines.base import Options
from moorage.errors import MoorageError
from moorage.results import Change, FieldChange, InstallationPlan


def verdict(
    member: RunMember,
    target: str,
    changes: Iterable[Change],
    found: Sequence[Finding],
    options: Options,
    kept: Iterable[Ref] = (),
) -> InstallationPlan:
    refused, allowed = options.sort_hazards(
        member, (item for item in found if isinstance(item, Hazard))
    )
    notices = (member.manifest.locate(item) for item in found if isinstance(item, Notice))
    return InstallationPlan(
        identity=member.identity,
        target=target,
        changes=tuple(changes),
        refused=refused,
        allowed=allowed,
        notices=tuple(dict.fromkeys(notices)),
        kept=tuple(kept),
        scope=member.scope,
        after=tuple(other.identity for other in member.after),
    )


def left_open(blueprint: Blueprint) -> list[Hazard]:
    return [
        general_hazards.LEFT_OPEN.hazard(f"{opening.field} {opening.risk}", opening.advice)
        for opening in blueprint.openings
    ]


def differing(ref: Ref, fields: Iterable[FieldChange]) -> Iterator[str]:
    """Facts on the live fields that a run would overwrite. Their values are masked already."""
    for field in fields:
        yield f"{ref} has another {field.path} ({digest(field.before)[:12]})"


def require_as_reviewed(shown: InstallationPlan, now: InstallationPlan, options: Options) -> None:
    """Live facts may lapse, as when an earlier installation of the run has made a shared CRD."""
    if options.expect and (unseen := sorted(now.live_facts - shown.live_facts)):
        lead = "stopped before its first write, because this is new since the reviewed plan:"
        raise MoorageError("\n".join([lead, *unseen]))


def require_as_shown(shown: InstallationPlan, now: InstallationPlan) -> None:
    """For the second look, just before the first write. Consent covers only what was shown."""
    reasons = [f"{hazard.name}: {hazard.loss}" for hazard in now.refused]
    reasons += map(str, now.errors)
    if reasons:
        lead = "stopped before its first write, on a second look. The next run refuses this too:"
        raise MoorageError("\n".join([lead, *reasons]))
    agreed = destroyed_by(shown)
    unseen = [f"{one.name}: {one.loss}" for one in now.allowed if one not in shown.allowed]
    unseen += [
        f"it would {change.action} {change.ref}"
        for change in now.changes
        if _destroys(change) and change.ref not in agreed
    ]
    if unseen:
        lead = (
            "stopped before its first write, because things have changed since the plan was "
            "shown. Run again to see the new plan, in which:"
        )
        raise MoorageError("\n".join([lead, *unseen]))


def destroyed_by(plan: InstallationPlan) -> set[Ref]:
    return {change.ref for change in plan.changes if _destroys(change)}


def _destroys(change: Change) -> bool:
    """A replacement that changes no field is of a failed Job, or of something that is going."""
    return change.action == "delete" or (change.action == "replace" and bool(change.fields))
