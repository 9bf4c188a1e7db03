"""What an apply or a destroy would change, and its hazards. Writes nothing."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from moorage.blueprint import Finding, Hazard
from moorage.blueprint.azure import AzureResource, AzureScene, same
from moorage.diagnostics import error, note
from moorage.engines.azure import diff
from moorage.engines.azure.observation import KEPT, Observation, provisioning_state, ref_of
from moorage.engines.base import Options
from moorage.engines.verdicts import verdict
from moorage.errors import AccessDenied, MoorageError
from moorage.objects import dig
from moorage.results import Change, FieldChange, InstallationPlan


def plan_apply(seen: Observation, options: Options, *, validate: bool = True) -> InstallationPlan:
    wanted = seen.wanted.resources
    leaving = [one for one in seen.managed if not any(same(one, item.id) for item in wanted)]
    changes = [_stack_change(seen), *(_change(seen, item) for item in wanted)]
    changes += [Change(ref_of(one), "delete") for one in leaving]
    found = [*_foreign(seen, options), *_moved(seen), *_ruled(seen, seen.scene(leaving), options)]
    for holder in filter(seen.holds_data, leaving):
        found.append(Hazard("delete-data", f"{ref_of(holder)} holds data, and would be deleted"))
    if validate and any(change.action != "unchanged" for change in changes):
        try:
            changes[0] = replace(changes[0], unchecked=_validate(seen, options))
        except AccessDenied:
            raise
        except MoorageError as problem:
            found.append(error("spec", str(problem)))
    return verdict(seen.member, seen.target, changes, found, options)


def plan_destroy(seen: Observation, options: Options) -> InstallationPlan:
    if seen.stack is None:
        absent = note("", f"{seen.member.identity} is not installed")
        return verdict(seen.member, seen.target, [], [absent], options)
    if not seen.is_ours(seen.stack):
        cause = f"{seen.ref} was not made by moorage, so it is left alone"
        return verdict(seen.member, seen.target, [], [error("metadata.name", cause)], options)
    kept = kept_ids(seen, options)
    leaving = [one for one in seen.managed if one not in kept]
    changes = [Change(ref_of(one), "delete") for one in leaving]
    if not kept:
        changes.append(Change(seen.ref, "delete"))
    elif leaving or seen.content != KEPT or not seen.succeeded:
        changes.append(Change(seen.ref, "update", (FieldChange("holds", "all", "data only"),)))
    found = list(_ruled(seen, seen.scene(leaving, destroying=True), options))
    return verdict(seen.member, seen.target, changes, found, options, map(ref_of, kept))


def kept_ids(seen: Observation, options: Options) -> list[str]:
    return [] if options.delete_data else list(filter(seen.holds_data, seen.managed))


def _stack_change(seen: Observation) -> Change:
    if seen.stack is None:
        return Change(seen.ref, "create")
    fields = []
    if not seen.succeeded:
        fields.append(FieldChange("state", provisioning_state(seen.stack), "succeeded"))
    if seen.content != seen.wanted_content:
        fields.append(FieldChange("template", seen.content or None, seen.wanted_content))
    return Change(seen.ref, "update" if fields else "unchanged", tuple(fields))


def _change(seen: Observation, resource: AzureResource) -> Change:
    ref, live, last = ref_of(resource.id), seen.live[resource.id], seen.last_declared(resource)
    if live is None:
        return Change(ref, "create", drift=seen.succeeded and seen.manages(resource.id))
    edits = diff.edits(last, resource.body) if last else []
    fields = {one.path: one for one in (*edits, *diff.drift(live, resource.body))}
    if provisioning_state(live) == "failed":
        fields["state"] = FieldChange("state", "failed", "succeeded")
    if not fields:
        return Change(ref, "unchanged")
    return Change(ref, "update", tuple(fields.values()), drift=bool(last) and not edits)


def _foreign(seen: Observation, options: Options) -> Iterator[Finding]:
    """A deployment overwrites what has the same name, and the stack later deletes it."""
    if options.adopt:
        return
    foreign = [seen.ref] if seen.stack and not seen.is_ours(seen.stack) else []
    for resource in seen.wanted.resources:
        live = seen.live[resource.id]
        can_tell = live and "tags" in resource.body and not seen.manages(resource.id)
        if can_tell and not seen.is_ours(live):
            foreign.append(ref_of(resource.id))
    for ref in foreign:
        cause = f"{ref} exists, and is not part of {seen.member.identity}"
        yield error("metadata.name", cause, "Choose another name, or take it over with --adopt")


def _moved(seen: Observation) -> Iterator[Finding]:
    for resource in seen.wanted.resources:
        now, wanted = dig(seen.live[resource.id], "location"), resource.body.get("location")
        if now and wanted and not same(now, wanted):
            loss = f"{ref_of(resource.id)} is in {now}, and Azure cannot move it to {wanted}"
            advice = "Deploy under another name or group, then destroy this installation"
            yield Hazard("change-location", loss, advice, overridable=False)
            return


def _ruled(seen: Observation, scene: AzureScene, options: Options) -> Iterator[Finding]:
    for rule in seen.wanted.rules:
        try:
            yield from rule(scene)
        except AccessDenied as denial:
            skipped = f"a check could not run: {denial}"
            blind = Hazard("unchecked", skipped, "Grant that right")
            yield blind if options.writing else note("", skipped)


def _validate(seen: Observation, options: Options) -> str:
    """Has Azure try the template. Returns why it could not."""
    if seen.stack is None and not seen.client.has_group(seen.wanted):
        return "its resource group does not exist yet"
    try:
        seen.client.validate(seen.wanted)
    except AccessDenied:
        if options.writing:
            raise
        return "trying the template takes the right to deploy it"
    return ""
