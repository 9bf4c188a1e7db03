"""What an apply or a destroy would change, and its hazards. Writes nothing."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from moorage.base.notices import error, note
from moorage.blueprint import Finding, general_hazards
from moorage.blueprint.azure import AzureResource, AzureScene, ref_of, same
from moorage.engines.azure import diff, offline
from moorage.engines.azure.observation import KEPT, Observation, provisioning_state
from moorage.engines.base import Options
from moorage.engines.verdicts import differing, left_open, verdict
from moorage.errors import AccessDenied, MoorageError
from moorage.results import Change, FieldChange, InstallationPlan


def plan_apply(
    observed: Observation, options: Options, *, validate: bool = True
) -> InstallationPlan:
    wanted = observed.wanted.resources
    leaving = [one for one in observed.managed if not any(same(one, item.id) for item in wanted)]
    changes = [_stack_change(observed), *(_change(observed, item) for item in wanted)]
    changes += [Change(ref_of(one), "delete") for one in leaving]
    found = [
        *_foreign(observed, options),
        *offline.other_environment(observed.wanted, observed.stack),
        *offline.moved(observed.live, {one.id: one.body for one in wanted}),
        *_findings_of_rules(observed, observed.scene(leaving), options),
        *left_open(observed.member.blueprint),
    ]
    found += (offline.deleted_data(ref_of(one)) for one in filter(observed.holds_data, leaving))
    if validate and any(change.action != "unchanged" for change in changes):
        try:
            changes[0] = replace(changes[0], unchecked=_validate(observed, options))
        except AccessDenied:
            raise
        except MoorageError as problem:
            found.append(error("spec", str(problem)))
    plan = verdict(observed.member, observed.target, changes, found, options)
    return replace(plan, live_facts=frozenset(_live_facts(observed, leaving)))


def _live_facts(observed: Observation, leaving: list[str]) -> Iterator[str]:
    """The stack's tag stands for its last template, which a reader may not be allowed to export."""
    if observed.stack:
        yield f"the stack is {provisioning_state(observed.stack)}, from template {observed.content}"
    yield from (f"{ref_of(one)} is deleted" for one in leaving)
    for resource in observed.wanted.resources:
        if live := observed.live[resource.id]:
            yield from differing(ref_of(resource.id), diff.drift(live, resource.body))
        else:
            yield f"{ref_of(resource.id)} does not exist"


def plan_destroy(observed: Observation, options: Options) -> InstallationPlan:
    if observed.stack is None:
        absent = note("", f"{observed.member.identity} is not installed")
        return verdict(observed.member, observed.target, [], [absent], options)
    if not observed.is_ours(observed.stack):
        cause = f"{observed.ref} was not made by moorage, so it is left alone"
        return verdict(
            observed.member, observed.target, [], [error("metadata.name", cause)], options
        )
    kept = kept_ids(observed, options)
    leaving = [one for one in observed.managed if one not in kept]
    changes = [Change(ref_of(one), "delete") for one in leaving]
    if not kept:
        changes.append(Change(observed.ref, "delete"))
    elif leaving or observed.content != KEPT or not observed.succeeded:
        changes.append(Change(observed.ref, "update", (FieldChange("holds", "all", "data only"),)))
    scene = observed.scene(leaving, destroying=True)
    found = [
        *offline.other_environment(observed.wanted, observed.stack),
        *_findings_of_rules(observed, scene, options),
    ]
    return verdict(observed.member, observed.target, changes, found, options, map(ref_of, kept))


def kept_ids(observed: Observation, options: Options) -> list[str]:
    return [] if options.delete_data else list(filter(observed.holds_data, observed.managed))


def _stack_change(observed: Observation) -> Change:
    if observed.stack is None:
        return Change(observed.ref, "create")
    fields = []
    if not observed.succeeded:
        fields.append(FieldChange("state", provisioning_state(observed.stack), "succeeded"))
    if observed.content != observed.wanted_content:
        fields.append(FieldChange("template", observed.content or None, observed.wanted_content))
    return Change(observed.ref, "update" if fields else "unchanged", tuple(fields))


def _change(observed: Observation, resource: AzureResource) -> Change:
    ref, live = ref_of(resource.id), observed.live[resource.id]
    last = observed.last_declared(resource)
    if live is None:
        return Change(ref, "create", drift=observed.succeeded and observed.manages(resource.id))
    edits = diff.edits(last, resource.body) if last else []
    fields = {one.path: one for one in (*edits, *diff.drift(live, resource.body))}
    if provisioning_state(live) == "failed":
        fields["state"] = FieldChange("state", "failed", "succeeded")
    if not fields:
        return Change(ref, "unchanged")
    return Change(ref, "update", tuple(fields.values()), drift=bool(last) and not edits)


def _foreign(observed: Observation, options: Options) -> Iterator[Finding]:
    """A deployment overwrites what has the same name, and the stack later deletes it."""
    if options.adopt:
        return
    foreign = [observed.ref] if observed.stack and not observed.is_ours(observed.stack) else []
    for resource in observed.wanted.resources:
        live = observed.live[resource.id]
        can_tell = live and "tags" in resource.body and not observed.manages(resource.id)
        if can_tell and not observed.is_ours(live):
            foreign.append(ref_of(resource.id))
    for ref in foreign:
        cause = f"{ref} exists, and is not part of {observed.member.identity}"
        yield error("metadata.name", cause, "Choose another name, or take it over with --adopt")


def _findings_of_rules(
    observed: Observation, scene: AzureScene, options: Options
) -> Iterator[Finding]:
    for rule in observed.wanted.rules:
        try:
            yield from rule(scene)
        except AccessDenied as denial:
            skipped = f"a check could not run: {denial}"
            blind = general_hazards.UNCHECKED.hazard(skipped, "Grant that right")
            yield blind if options.writing else note("", skipped)


def _validate(observed: Observation, options: Options) -> str:
    """Has Azure try the template. Returns why it could not."""
    if observed.stack is None and not observed.client.has_group(observed.wanted):
        return "its resource group does not exist yet"
    try:
        observed.client.validate(observed.wanted)
    except AccessDenied:
        if options.writing:
            raise
        return "trying the template takes the right to deploy it"
    return ""
