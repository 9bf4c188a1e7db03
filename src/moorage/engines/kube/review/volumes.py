"""What Kubernetes does to volumes by itself: it mounts them by name, and deletes them by owner."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence

from moorage.base.notices import Notice, warning
from moorage.base.objects import Json, Query, Ref, dig, matching
from moorage.blueprint import Blueprint, Hazard, general_hazards
from moorage.blueprint.workloads import stateful_set_claims
from moorage.engines.kube.api.client import Client
from moorage.engines.kube.api.views import CachedView
from moorage.engines.kube.plan.objects import ObjectPlan, is_terminating
from moorage.engines.kube.state.ownership import owners
from moorage.errors import AccessDenied

_CLAIM = "PersistentVolumeClaim"
_RETAIN = '{"spec":{"persistentVolumeClaimRetentionPolicy":{"whenDeleted":"Retain"}}}'
_DISOWN = '{"metadata":{"ownerReferences":null}}'


def _claims(view: CachedView, namespace: str, names: Sequence[str]) -> list[Json]:
    """Those that exist."""
    found = view.find(Query("v1", _CLAIM, namespace), metadata_only=True) if names else []
    return [claim for claim in found if claim["metadata"]["name"] in names]


def strangers_claims(view: CachedView, blueprint: Blueprint, plan: ObjectPlan) -> Iterator[Hazard]:
    """The claims that a new workload, or its new pods, would find under the names they use."""
    if plan.desired is None or plan.change.action == "unchanged":
        return
    mounted = blueprint.claims_mounted_by(plan.live) if plan.live else []
    new = [name for name in blueprint.claims_mounted_by(plan.desired) if name not in mounted]
    ours = list(blueprint.volumes)
    if selector := dig(plan.desired, "spec", "selector", "matchLabels"):
        ours.append(Query("v1", _CLAIM, labels=selector))  # a StatefulSet puts these on its claims
    found = _claims(view, plan.ref.namespace, new)
    if names := [claim["metadata"]["name"] for claim in found if not matching([claim], ours)]:
        yield general_hazards.TAKE_VOLUMES.hazard(
            f"{plan.ref} would start on the claims {', '.join(names)}, which it did not make: "
            "Kubernetes binds them by name alone",
            "Give the manifest another name or namespace, unless that data is meant for it",
        )


def kept_but_collected(
    client: Client, kept: Sequence[Ref], going: Sequence[Json]
) -> Iterator[Hazard]:
    """What the run means to keep, but would vanish with what it deletes."""
    doomed, view = {obj["metadata"]["uid"] for obj in going}, CachedView(client)
    policies = {
        Ref.of(claim): Ref.of(obj)
        for obj in going
        if dig(obj, "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted") == "Delete"
        for claim in _claims(view, Ref.of(obj).namespace, stateful_set_claims(obj))
    }
    refs = sorted({*kept, *policies} - set(map(Ref.of, going))) if going else []
    for obj in filter(None, client.each(lambda ref: _metadata(client, ref), refs)):
        ref = Ref.of(obj)
        if ref.kind == _CLAIM and is_terminating(obj):
            cause = "someone has deleted it, and it lasts only while it is in use"
            advice = "Copy the data out, or set its volume's reclaim policy to Retain"
        elif owner := policies.get(ref):
            cause = f"{owner} has whenDeleted: Delete"
            advice = f"Turn that off first:\n  {_patch(owner, _RETAIN)}\n  {_patch(ref, _DISOWN)}"
        elif owner := _doomed_owner(client, obj, doomed, set()):
            cause = f"it is owned by {owner}"
            advice = f"Remove its owner first:\n  {_patch(ref, _DISOWN)}"
        else:
            continue
        loss = f"{ref} should be kept, but Kubernetes would delete it: {cause}"
        yield general_hazards.DELETE_KEPT.hazard(loss, advice, subject=ref)


def retained(client: Client, deleted: Sequence[Json]) -> Iterator[Notice]:
    """The opposite: what the run means to delete, but outlives its claim."""
    for claim in (obj for obj in deleted if obj["kind"] == _CLAIM):
        name, volume = dig(claim, "spec", "volumeName"), None
        with contextlib.suppress(AccessDenied):
            volume = client.get(Ref("v1", "PersistentVolume", name)) if name else None
        if dig(volume, "spec", "persistentVolumeReclaimPolicy") == "Retain":
            yield warning(
                "",
                f"the data of {Ref.of(claim)} outlives it, in PersistentVolume {name}",
                "Its reclaim policy is Retain. Delete that volume and its disk yourself",
            )


def _metadata(client: Client, ref: Ref) -> Json | None:
    try:
        return client.get(ref, metadata_only=True)
    except AccessDenied:
        if ref.namespace:
            raise
        return None  # a Namespace or CRD, which only something cluster-wide can own


def _patch(ref: Ref, patch: str) -> str:
    where = f" -n {ref.namespace}" if ref.namespace else ""
    return f"kubectl patch {ref.kind.lower()}{where} {ref.name} --type merge -p '{patch}'"


def _doomed_owner(client: Client, obj: Json, doomed: set[str], visited: set[str]) -> Ref | None:
    """Its owner, or its owner's, that the run deletes."""
    for owner in owners(client, obj):
        uid = owner["metadata"]["uid"]
        if uid in doomed:
            return Ref.of(owner)
        if uid not in visited and (found := _doomed_owner(client, owner, doomed, visited | {uid})):
            return found
    return None
