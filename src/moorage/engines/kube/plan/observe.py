"""Observes one installation and works out its changes. Writes nothing."""

from __future__ import annotations

import contextlib
from dataclasses import replace

from moorage.base.notices import Notice
from moorage.base.objects import Json, Ref, matching
from moorage.blueprint import KubeObject, ManagedSecret
from moorage.blueprint.masking import shown
from moorage.blueprint.member import RunMember
from moorage.engines.base import Options
from moorage.engines.kube.api.client import MANAGER
from moorage.engines.kube.cluster import Cluster
from moorage.engines.kube.helm.storage import release_of
from moorage.engines.kube.inventory.labelled import rebuilt_record
from moorage.engines.kube.inventory.recorded import installed_release, live_if_ours
from moorage.engines.kube.plan import diff, gitops_tools, holders, objections
from moorage.engines.kube.plan.objects import ObjectPlan, plan_object, unreadable
from moorage.engines.kube.plan.observation import Observation, fingerprint
from moorage.engines.kube.plan.releases import ReleasePlanner
from moorage.engines.kube.state import copies, gitops, ownership
from moorage.engines.kube.state.secrets import SecretValues
from moorage.errors import AccessDenied, ManifestError
from moorage.results import Change

# The cluster completes their spec and refuses to have that taken out, so adopting leaves it be.
_FIXED_SPECS = ("Job", "PersistentVolumeClaim")


def observe(cluster: Cluster, member: RunMember, options: Options) -> Observation:
    record, namespace = cluster.record(member.identity), member.identity.namespace
    if record and record.state == "copied" and not options.adopt:
        raise ManifestError([member.manifest.locate(copies.objection(record))])
    if not record and _is_absent(cluster, namespace):
        cluster = replace(cluster, client=cluster.client.knowing_absent(namespace))
    elif not record and not cluster.is_for_other_engine:
        record = rebuilt_record(cluster.client, member.blueprint)
    secrets = SecretValues(
        cluster.client, member.identity.namespace, record.revisions if record else {}
    )
    observed = Observation(member, record, secrets, cluster.is_for_other_engine)
    observed.cursor = cluster.cursor(member.identity, record)
    resources = list(member.blueprint.resources())
    # Secrets first: the others may carry their revisions.
    for secret in (item for item in resources if isinstance(item, ManagedSecret)):
        observed.objects[secret.ref] = _plan_secret(cluster, observed, secret, options)
    plain = [item for item in resources if isinstance(item, KubeObject)]
    for plan in cluster.client.each(
        lambda item: _plan_plain(cluster, observed, item, options), plain
    ):
        observed.objects[plan.ref] = plan
    planner = ReleasePlanner(
        cluster,
        options,
        observed.owner,
        member.blueprint.replaceable,
        [item.body for item in plain],
    )
    for release in member.blueprint.releases():
        entry = record.releases.get(release.name) if record else None
        planned = planner.plan(release, secrets.resolve(release.merged_values), entry)
        # An object that moves out of a chart is ours to keep, not Helm's to delete.
        planned.objects = [
            item for item in planned.objects if item.desired or item.ref not in observed.objects
        ]
        observed.releases[release.name] = planned
        observed.findings += planned.findings
    _check_ownership(cluster, observed, options)
    _plan_pruning(cluster, observed)
    _check_reconcilers(cluster, observed, options)
    _find_holders(cluster, observed, options)
    observed.findings += secrets.unusable
    for problem in secrets.unavailable:
        unchecked = replace(problem, level="note", message=f"went unchecked: {problem.message}")
        observed.findings.append(problem if options.writing else unchecked)
    return observed


def _find_holders(cluster: Cluster, observed: Observation, options: Options) -> None:
    desired = [plan.desired for plan in observed.object_plans() if plan.desired]
    stores, record = list(observed.member.blueprint.stores(desired)), observed.record
    known = record.holders if record else {}
    observed.holdings = [holders.taken_as_intact(store, known) for store in stores]
    try:
        if record:
            observed.holdings = list(holders.holdings(cluster.client, stores, record))
    except AccessDenied as denial:
        observed.findings.append(objections.to_denial(denial, writing=options.writing))


def _is_absent(cluster: Cluster, namespace: str) -> bool:
    with contextlib.suppress(AccessDenied):
        return not cluster.client.get(Ref("v1", "Namespace", namespace))
    return False


def _plan(
    cluster: Cluster, observed: Observation, body: Json, live: Json | None, options: Options
) -> ObjectPlan:
    ref = Ref.of(body)
    entry = observed.record.objects.get(ref) if observed.record else None
    is_foreign = live is not None and (
        not ownership.owner_of(live) or ownership.is_copy(live, observed.member.identity)
    )
    adopting = options.adopt and is_foreign and ref.kind not in _FIXED_SPECS
    if adopting:
        observed.adopted.add(ref)
    return plan_object(
        cluster.client,
        body,
        live,
        applied_before=entry is not None and entry.digest == fingerprint(body),
        replaceable=observed.member.blueprint.replaceable,
        adopting=adopting,
    )


def _unreadable(observed: Observation, body: Json) -> ObjectPlan:
    known = observed.record is not None and Ref.of(body) in observed.record.objects
    return unreadable(body, "unchanged" if known else "create")


def _plan_plain(
    cluster: Cluster, observed: Observation, resource: KubeObject, options: Options
) -> ObjectPlan:
    try:
        live = cluster.client.get(resource.ref)
    except AccessDenied:
        if options.writing:
            raise
        return _unreadable(observed, observed.body(resource, None))
    body = observed.body(resource, live)
    plan = _plan(cluster, observed, body, live, options)
    if not plan.change.fields:
        return plan
    # What `settle` derives from the rest only repeats it.
    as_built = ownership.labelled(observed.secrets.resolve(resource.body), observed.owner)
    derived = {field.path for field in diff.differences(as_built, body)}
    told = tuple(field for field in plan.change.fields if field.path not in derived)
    return replace(plan, change=replace(plan.change, fields=told)) if told else plan


def _plan_secret(
    cluster: Cluster, observed: Observation, secret: ManagedSecret, options: Options
) -> ObjectPlan:
    try:
        live = cluster.client.get(secret.ref)
    except AccessDenied:
        if options.writing:
            raise
        observed.secrets.unreadable(secret.ref.name)
        return _unreadable(observed, shown(secret))
    body = ownership.labelled(
        observed.secrets.build(secret, live, rotate=options.rotate, keeps=options.keeps_secret),
        observed.owner,
    )
    plan = _plan(cluster, observed, body, live, options)
    # The record holds nothing about values, so only another writer tells an edit from a new one.
    is_edited = live is None or bool(diff.other_managers(live, MANAGER))
    return replace(plan, change=replace(plan.change, drift=plan.change.drift and is_edited))


def _check_ownership(cluster: Cluster, observed: Observation, options: Options) -> None:
    namespace = observed.member.identity.namespace
    for ref, plan in observed.objects.items():
        if plan.live is None:
            continue
        owner = ownership.owner_of(plan.live)
        entry = observed.record.objects.get(ref) if observed.record else None
        from_our_chart = release_of(plan.live) in [(name, namespace) for name in observed.releases]
        unlabelled_by_hand = not owner and entry is not None and bool(entry.digest)
        retained = (
            cluster.is_for_other_engine
            and not owner
            and ownership.other_engine(plan.live) == "Pulumi"
        )
        is_own_copy = ownership.is_copy(plan.live, observed.member.identity) and (
            options.adopt or entry is not None
        )
        is_ours = owner == observed.owner or from_our_chart or unlabelled_by_hand or is_own_copy
        if not (is_ours or retained):
            found = list(objections.to_object(cluster.client, plan.live, adopt=options.adopt))
            observed.findings += found
            if found and not options.adopt:
                observed.left_alone.add(ref)


def _check_reconcilers(cluster: Cluster, observed: Observation, options: Options) -> None:
    """Flux or Argo CD may have installed it, or have taken over what we did."""
    live = [plan.live for plan in observed.object_plans() if plan.live]
    for blocked in (plan for plan in observed.releases.values() if plan.is_blocked):
        with contextlib.suppress(AccessDenied):
            live += gitops_tools.of_release(cluster.client, blocked.release)
    observed.marked = gitops.marked(live)
    then = (
        "apply with --engine kube --adopt" if cluster.is_for_other_engine else "apply with --adopt"
    )
    found = list(
        gitops_tools.objections(
            cluster.client, observed.marked.values(), taking=options.adopt, then=then
        )
    )
    if any(isinstance(one, Notice) for one in found):  # it says more than one for each object
        observed.findings = [
            finding for finding in observed.findings if not objections.is_ownership(finding)
        ]
        observed.left_alone |= observed.marked.keys()
    observed.findings += found


def _plan_pruning(cluster: Cluster, observed: Observation) -> None:
    record = observed.record
    if record is None:
        return
    wanted = {plan.ref for plan in observed.object_plans() if plan.desired}
    for ref, entry in sorted(record.objects.items(), key=lambda item: -item[1].stage):
        if ref in wanted:
            continue
        if ref.kind == "Secret" and entry.keep:
            observed.retained.append(ref)
        elif live := live_if_ours(cluster, record, ref):
            if entry.keep and (
                entry.release or not matching([live], observed.member.blueprint.data_holders)
            ):
                observed.retained.append(ref)
            else:
                observed.prune.append(ObjectPlan(Change(ref, "delete"), live=live))
    for name in record.releases.keys() - observed.releases.keys():
        dropped = installed_release(cluster, record, name)
        observed.uninstall.append(dropped)
        observed.findings += dropped.findings
