"""Compares two versions of a stack's resources, each given by id. Needs no SDK."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from moorage.base.objects import Json, Ref, dig
from moorage.blueprint import Hazard, general_hazards
from moorage.blueprint.azure import AzureTemplate, ref_of, same, type_of
from moorage.engines.azure import diff
from moorage.results import Change

Resources = Mapping[str, Json]
_ENVIRONMENT_TAG = "moorage-env"


def _body(resources: Resources, resource_id: str) -> Json | None:
    return next((body for one, body in resources.items() if same(one, resource_id)), None)


def changes(before: Resources, after: Resources) -> Iterator[Change]:
    for resource_id, body in after.items():
        old = _body(before, resource_id)
        fields = tuple(diff.edits(old, body)) if old else ()
        yield Change(
            ref_of(resource_id), "update" if fields else "unchanged" if old else "create", fields
        )
    yield from (Change(ref_of(one), "delete") for one in before if not _body(after, one))


def holds_data(stack: AzureTemplate, resource_id: str) -> bool:
    return any(same(type_of(resource_id), one.type) for one in stack.data_types)


def dropped_data(stack: AzureTemplate, before: Resources, after: Resources) -> list[Ref]:
    return [ref_of(one) for one in before if holds_data(stack, one) and not _body(after, one)]


def hazards(stack: AzureTemplate, before: Resources, after: Resources) -> Iterator[Hazard]:
    yield from map(deleted_data, dropped_data(stack, before, after))
    yield from moved({one: _body(before, one) for one in after}, after)
    yield from _shortened(stack, before, after)


def _shortened(stack: AzureTemplate, before: Resources, after: Resources) -> Iterator[Hazard]:
    for resource_id in (one for one in after if holds_data(stack, one)):
        bodies = (_body(before, resource_id), after[resource_id])
        old, new = (dig(body, "properties", "retentionInDays") for body in bodies)
        if old and new and new < old:
            yield general_hazards.SHORTEN_RETENTION.hazard(
                f"{ref_of(resource_id)} keeps logs for {old} days, and those over {new} would be "
                "deleted",
                f"Keep the retention at {old} days",
            )


def other_environment(stack: AzureTemplate, installed: Json | None) -> Iterator[Hazard]:
    """Naming the environment of an installation that had none is no change of it."""
    old = dig(installed, "tags", _ENVIRONMENT_TAG)
    if old and old != (new := stack.tags.get(_ENVIRONMENT_TAG)):
        yield general_hazards.CHANGE_ENVIRONMENT.hazard(
            f"this installation is of the environment {old}, but the manifest is for "
            f"{new or 'none'}",
            "Check the overlay. Environments need a resource group or a name each",
        )


def deleted_data(holder: Ref) -> Hazard:
    return general_hazards.DELETE_DATA.hazard(
        f"{holder} holds data, and would be deleted",
        "Export what you need from it first",
        subject=holder,
    )


def moved(before: Mapping[str, Json | None], after: Resources) -> Iterator[Hazard]:
    for resource_id, body in after.items():
        now, wanted = (before[resource_id] or {}).get("location"), body.get("location")
        if now and wanted and not same(now, wanted):
            loss = f"{ref_of(resource_id)} is in {now}, and Azure cannot move it to {wanted}"
            advice = "Deploy under another name or group, then destroy this installation"
            yield general_hazards.CHANGE_LOCATION.hazard(loss, advice)
            return
