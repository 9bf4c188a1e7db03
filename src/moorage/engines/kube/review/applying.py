"""Runs every check on an installation that is about to be applied, and gives the verdict."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from moorage.base.notices import Notice, error
from moorage.base.objects import Ref
from moorage.blueprint import Finding, Identity, Scene
from moorage.blueprint.member import RunMember
from moorage.engines import verdicts
from moorage.engines.base import Options
from moorage.engines.kube.api.views import CachedView
from moorage.engines.kube.cluster import Cluster
from moorage.engines.kube.plan import namespaces
from moorage.engines.kube.plan.digest_facts import live_facts
from moorage.engines.kube.plan.next_record import needs_writing
from moorage.engines.kube.plan.objects import ObjectPlan
from moorage.engines.kube.plan.observation import Observation
from moorage.engines.kube.review import admission, neighbours, pods, volumes, warnings
from moorage.engines.kube.review import rules as hazard_rules
from moorage.engines.kube.review.preflight import MadeByRun, Preflight
from moorage.engines.kube.review.rights import missing_rights, writes_of_apply
from moorage.engines.kube.state import copies
from moorage.engines.kube.state.record import record_ref
from moorage.engines.kube.state.store import RecordStore
from moorage.engines.side_by_side import for_each
from moorage.errors import AccessDenied
from moorage.results import Change, FieldChange, InstallationPlan


@dataclass
class ClusterChanges:
    """What the members of a run do to one cluster. Each is checked against all of it."""

    made: MadeByRun = field(default_factory=MadeByRun)
    together: hazard_rules.RunChanges = field(default_factory=hazard_rules.RunChanges)
    first_to_claim: dict[Ref, RunMember] = field(default_factory=dict)
    identities: set[Identity] = field(default_factory=set)

    @classmethod
    def of(cls, observations: Sequence[Observation]) -> ClusterChanges:
        whole = cls()
        for observed in observations:
            whole.made.add(observed)
            whole.identities.add(observed.member.identity)
            whole.together.add(observed.member, observed.desired, map(Ref.of, observed.deleted))
            for obj in whole.together.desired_by(observed.member):
                whole.first_to_claim.setdefault(Ref.of(obj), observed.member)
        return whole


def first_look(
    cluster: Cluster, options: Options, whole: ClusterChanges, observations: Sequence[Observation]
) -> tuple[dict[RunMember, InstallationPlan], dict[Ref, ObjectPlan]]:
    """The plan of each member, and those of the namespaces and placeholders that they share."""
    view = CachedView(cluster.client)

    def prerequisites(observed: Observation) -> tuple[list[Notice], list[ObjectPlan]]:
        preflight = Preflight(cluster, view, whole.made)
        preflight.check(observed)
        plans = [ObjectPlan(Change(Ref.of(obj), "create"), obj) for obj in preflight.placeholders]
        for namespace in observed.member.blueprint.namespaces:
            if plan := namespaces.plan_namespace(cluster.client, namespace, observed.owner):
                plans.append(plan)
        return preflight.notices, plans

    members = [observed.member for observed in observations]
    needed = dict(zip(members, for_each(prerequisites, observations), strict=True))
    shared: dict[Ref, ObjectPlan] = {}
    for plan in (plan for _, plans in needed.values() for plan in plans):
        shared.setdefault(plan.ref, plan)

    def review(observed: Observation) -> InstallationPlan:
        member = observed.member
        notices, plans = needed[member]
        first = [plan.change for plan in plans if shared[plan.ref] is plan]
        changes = [*first, *observed.changes()]
        is_written = needs_writing(observed) or any(one.action != "unchanged" for one in first)
        tried = list(observed.object_plans())
        if is_written and not cluster.is_for_other_engine:
            tried += admission.own_objects(cluster.client, observed)
        found = [
            *member.notices,
            *notices,
            *admission.notices(cluster.client, observed, tried, whole.made.kinds),
            *_double_claims(whole, member),
            *_taken_volumes(cluster, observed, view),
        ]
        if not observed.record:
            found += neighbours.predecessors(view, member.identity, whole.identities)
        # New labels on its namespace may let the pods in. The second look tries them then.
        home = shared.get(Ref("v1", "Namespace", member.identity.namespace))
        if not home or home.change.action == "unchanged":
            found += pods.notices(cluster, observed, view)
        if options.writing and is_written:
            found += missing_rights(cluster, writes_of_apply(member.identity, changes))
        return _verdict(cluster, options, whole, observed, view, changes, found)

    return dict(zip(members, for_each(review, observations), strict=True)), shared


def second_look(
    cluster: Cluster, options: Options, whole: ClusterChanges, observed: Observation
) -> InstallationPlan:
    """The cluster may have changed while the plan was being read, or the lock awaited."""
    view, made = CachedView(cluster.client), MadeByRun(dict(whole.made.objects))
    made.add(observed)
    preflight = Preflight(cluster, view, made)
    preflight.check(observed)
    changes = list(observed.changes())
    objections = admission.notices(
        cluster.client, observed, list(observed.object_plans()), made.kinds
    )
    found = [*preflight.notices, *objections, *_taken_volumes(cluster, observed, view)]
    found += pods.notices(cluster, observed, view)
    return _verdict(cluster, options, whole, observed, view, changes, found)


def _verdict(
    cluster: Cluster,
    options: Options,
    whole: ClusterChanges,
    observed: Observation,
    view: CachedView,
    changes: list[Change],
    found: Sequence[Finding],
) -> InstallationPlan:
    member, record = observed.member, observed.record
    found = [*found, *observed.findings, *warnings.findings(observed, options)]
    if not any(plan.is_blocked for plan in observed.releases.values()):
        scene = _scene(cluster, options, whole, observed, view)
        rules = [lambda scene: _engine_hazards(cluster, whole, observed, view)]
        found += hazard_rules.findings(member.blueprint, scene, observed.deleted, options, rules)
    if record and record.state == "rebuilt":
        changes = [*changes, Change(record_ref(member.identity), "create", drift=True)]
    elif (
        record
        and record.state != "applied"
        and all(change.action == "unchanged" for change in changes)
    ):
        finish = FieldChange("state", record.state, "applied")
        changes = [*changes, Change(record_ref(member.identity), "update", (finish,))]
    plan = verdicts.verdict(member, cluster.description, changes, found, options, observed.retained)
    found_there = frozenset(live_facts(cluster, observed))
    return replace(plan, restarts=tuple(observed.restarts), live_facts=found_there)


def _engine_hazards(
    cluster: Cluster, whole: ClusterChanges, observed: Observation, view: CachedView
) -> Iterator[Finding]:
    client, blueprint, record = cluster.client, observed.member.blueprint, observed.record
    for plan in observed.object_plans():
        yield from volumes.strangers_claims(view, blueprint, plan)
    if going := [*observed.deleted, *observed.replaced]:
        queries = (*blueprint.volumes, *(record.volumes if record else ()))
        kept = [Ref.of(claim) for query in queries for claim in view.find(query)]
        kept += [ref for ref, entry in (record.objects.items() if record else ()) if entry.keep]
        yield from volumes.kept_but_collected(client, kept, going)
    yield from neighbours.needed_elsewhere(
        RecordStore(client), view, blueprint.identity, observed.deleted, whole.identities
    )


def _scene(
    cluster: Cluster,
    options: Options,
    whole: ClusterChanges,
    observed: Observation,
    view: CachedView,
) -> Scene:
    record, desired = observed.record, observed.desired
    scene = whole.together.scene(observed.member, observed.inventory, desired, view, cluster)
    if record and record.copied_from:
        scene = replace(scene, live=copies.with_own_hosts(record, scene.live, desired))
    return replace(
        scene,
        restoring=bool(options.cursor and options.cursor.operation == "restore"),
        left_alone=frozenset(observed.left_alone),
        stepwise=options.wait and not cluster.is_for_other_engine,
        secret_is=observed.secrets.holds,
    )


def _double_claims(whole: ClusterChanges, member: RunMember) -> Iterator[Notice]:
    """The run has checked what blueprints name. This adds what their charts make."""
    for ref in map(Ref.of, whole.together.desired_by(member)):
        if (first := whole.first_to_claim[ref]) is not member:
            message = f"{ref} would also belong to {first.identity} in {first.identity.namespace}"
            yield error("metadata.name", message, "Give one of them another name")
            return


def _taken_volumes(cluster: Cluster, observed: Observation, view: CachedView) -> Iterator[Finding]:
    identity, known = observed.member.identity, observed.record.volumes if observed.record else ()
    new_volumes = [query for query in observed.member.blueprint.volumes if query not in known]
    with contextlib.suppress(AccessDenied):  # who may not list records there may not apply
        yield from neighbours.taken_volumes(
            RecordStore(cluster.client), view, identity, new_volumes
        )
