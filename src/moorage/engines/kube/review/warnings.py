"""What was done by hand or by mistake, and shows in an observation beside its changes."""

from __future__ import annotations

from collections.abc import Iterator

from moorage.base.notices import note, warning
from moorage.base.objects import dig
from moorage.blueprint import Finding, Generated, ManagedSecret, general_hazards
from moorage.engines.base import Options
from moorage.engines.kube.plan import diff, holders, objections
from moorage.engines.kube.plan.objects import ObjectPlan
from moorage.engines.kube.plan.observation import Observation


def findings(observed: Observation, options: Options) -> Iterator[Finding]:
    secrets = [
        resource
        for resource in observed.member.blueprint.resources()
        if isinstance(resource, ManagedSecret)
    ]
    for secret in secrets:
        yield from _lost_passwords(observed, secret)
    for plan in observed.object_plans():
        yield from _fields_added_by_hand(observed, plan)
        if plan.autoscaler:
            yield note("", f"the replicas of {plan.ref} are left to {plan.autoscaler}")
    for holding in observed.holdings:
        yield from holders.findings(observed.member.blueprint, holding)
    yield from observed.cursor.hazards(options.cursor) if observed.cursor else ()
    if options.rotate and not any(map(_has_rotatable_password, secrets)):
        yield note("", f"{observed.member.identity} has no generated password that can be rotated")


def _lost_passwords(observed: Observation, secret: ManagedSecret) -> Iterator[Finding]:
    plan = observed.objects[secret.ref]
    entry = observed.record.objects.get(secret.ref) if observed.record else None
    if plan.is_unreadable or not (entry and entry.digest):
        return
    for key, source in secret.data.items():
        if isinstance(source, Generated) and not dig(plan.live, "data", key):
            if source.rotatable or not source.opens_data:
                yield warning("", f"the password in {secret.ref} was deleted, so it gets a new one")
            else:
                loss = (
                    f"the password in {secret.ref} was deleted. The data store keeps its own "
                    "copy, so a new one would lock everyone out"
                )
                advice = (
                    f"Restore the Secret with its key {key}, or set a password in the store and "
                    "put that there"
                )
                yield general_hazards.LOST_PASSWORD.hazard(loss, advice)


def _fields_added_by_hand(observed: Observation, plan: ObjectPlan) -> Iterator[Finding]:
    """An apply leaves them alone. Adopting takes the whole spec, and replacing the whole object."""
    if plan.live is None or plan.desired is None:
        return
    added, dropped = diff.added_by_hand(plan.live, plan.desired), []
    if plan.change.action == "replace":
        # A Job that failed, or an object that is on its way out, has no settings left to lose.
        added, dropped = [], added if plan.change.fields else []
    elif plan.ref in observed.adopted and "spec" in plan.desired:
        added = [path for path in added if not path.startswith("spec.")]
        dropped = _removed_from_spec(plan)
    if dropped:
        identity = observed.member.identity
        yield general_hazards.DROP_SETTINGS.hazard(
            f"{plan.ref} has settings that the manifest would drop: {', '.join(dropped)}",
            objections.keep_settings(identity.name, identity.namespace)
            if plan.ref in observed.adopted
            else "They were made with kubectl. Put those that you need into the manifest first",
        )
    if added:
        message = f"{plan.ref} has fields that were added with kubectl, and they stay"
        fix = "Remove them with kubectl if they are not meant"
        yield warning("", f"{message}: {', '.join(added)}", fix)


def _removed_from_spec(plan: ObjectPlan) -> list[str]:
    """A variable that now comes from a Secret is still there."""
    added = [field.path for field in plan.change.fields if field.before is None]
    return [
        field.path
        for field in plan.change.fields
        if field.path.startswith("spec.")
        and field.after is None
        and not any(path.startswith(f"{field.path}From") for path in added)
    ]


def _has_rotatable_password(secret: ManagedSecret) -> bool:
    return any(isinstance(one, Generated) and one.rotatable for one in secret.data.values())
