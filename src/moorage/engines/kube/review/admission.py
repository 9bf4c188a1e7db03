"""What the server said when it was shown the run's objects in dry runs."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from functools import cache

from moorage.base.notices import Notice, error, note
from moorage.blueprint import Crd
from moorage.engines.kube.api.client import Client
from moorage.engines.kube.context import server_warning
from moorage.engines.kube.plan.next_record import next_record
from moorage.engines.kube.plan.objects import ObjectPlan, try_new
from moorage.engines.kube.plan.observation import Observation
from moorage.engines.kube.state import lock, ownership
from moorage.engines.kube.state.store import RecordStore


def own_objects(client: Client, observed: Observation) -> list[ObjectPlan]:
    """Tries the record and the lock, which a policy may refuse like any other object."""
    marks = ownership.marks(observed.member.manifest)
    record = RecordStore(client, marks).body(next_record(observed))
    lease = lock.lease_body(observed.member.identity, lock.who(), marks)
    return client.each(lambda body: try_new(client, body), (record, lease))


def notices(
    client: Client,
    observed: Observation,
    plans: list[ObjectPlan],
    changing_kinds: Collection[tuple[str, str]],
) -> Iterator[Notice]:
    """An objection to a kind whose CRD the run changes first says nothing yet."""
    scrub, needs = observed.secrets.scrub, observed.member.blueprint.needs
    declared = {(need.group, need.kind) for need in needs if isinstance(need, Crd)}
    may = cache(client.may)
    if unread := [str(plan.ref) for plan in plans if plan.is_unreadable]:
        yield note("", f"no right to read {', '.join(unread)}: went unchecked")
    for plan in plans:
        ref, problem = plan.ref, plan.rejection
        if plan.change.action != "unchanged":
            yield from (server_warning(ref, scrub(text)) for text in plan.warnings)
        if problem is None or (ref.group, ref.kind) in changing_kinds:
            continue
        resource = client.resource(ref.api_version, ref.kind)
        if resource is None:
            if (ref.group, ref.kind) not in declared:  # else the preflight says it, with advice
                yield error("", f"{problem}, which {ref.name} is of", "Install its CRD first")
            continue
        # A 403 despite the rights comes from a policy. A namespace that is going will be made anew.
        verbs = ("patch",) if plan.change.action == "update" else ("patch", "create")
        is_policy = (
            problem.status == 403
            and "NamespaceTerminating" not in problem.causes
            and all(may(verb, ref.group, resource.plural, ref.namespace) for verb in verbs)
        )
        if problem.is_rejection or is_policy:
            yield error("", f"the cluster refuses {ref}: {scrub(str(problem))}")
