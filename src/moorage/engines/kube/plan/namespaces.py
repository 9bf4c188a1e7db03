"""Namespaces are shared, so they are made before any lock and removed only when empty."""

from __future__ import annotations

from dataclasses import replace

from moorage.base.objects import Json, Query, Ref, dig, labels_of, merge
from moorage.engines.kube.api.client import Client
from moorage.engines.kube.plan.objects import ObjectPlan, is_terminating, plan_object
from moorage.engines.kube.state.ownership import owners
from moorage.errors import AccessDenied, MoorageError
from moorage.results import Change

CREATED_BY = "moorage.dev/created-by"
# Kubernetes puts these into every namespace, or derives them from other objects.
_BYPRODUCT_KINDS = ("Event", "Endpoints", "EndpointSlice", "PodMetrics")
_BYPRODUCTS = (("ServiceAccount", "default"), ("ConfigMap", "kube-root-ca.crt"))


def plan_namespace(client: Client, namespace: Json, owner: str) -> ObjectPlan | None:
    """None for one that someone else made: its labels are theirs."""
    desired = merge(namespace, {"metadata": {"labels": {CREATED_BY: owner}}})
    ref = Ref.of(desired)
    try:
        live = client.get(ref)
    except AccessDenied:
        return None  # someone with rights to one namespace has been given that namespace
    if live is None:
        return ObjectPlan(Change(ref, "create"), desired)
    if not is_terminating(live) and labels_of(live).get(CREATED_BY) != owner:
        return None
    ours = [
        entry
        for entry in live["metadata"].get("managedFields", ())
        if entry["manager"] == "moorage"
    ]
    owned = dig(ours, 0, "fieldsV1", "f:metadata", default={})
    same_keys = all(
        set(owned.get(f"f:{part}", ())) == {f"f:{key}" for key in desired["metadata"].get(part, ())}
        for part in ("labels", "annotations")
    )
    plan = plan_object(client, desired, live, applied_before=same_keys)
    return replace(plan, change=replace(plan.change, drift=False))  # nothing records its values


def made_by_us(client: Client, name: str) -> Json | None:
    try:
        live = client.get(Ref("v1", "Namespace", name))
    except AccessDenied:
        return None
    return live if CREATED_BY in labels_of(live) else None


def occupant(client: Client, namespace: str) -> str:
    """Something that would go with the namespace. Empty only if there surely is nothing."""
    try:
        client.forget_kinds()
        queries = [
            Query(resource.api_version, resource.kind, namespace)
            for version in client.preferred_versions()
            for resource in client.resources(version)
            if resource.namespaced
            and "delete" in resource.verbs
            and resource.kind not in _BYPRODUCT_KINDS
        ]
        listed = client.each(lambda query: client.find(query, metadata_only=True), queries)
        for obj in (obj for found in listed for obj in found):
            is_byproduct = (obj["kind"], obj["metadata"]["name"]) in _BYPRODUCTS
            if not is_byproduct and not _is_on_its_way_out(client, obj, set()):
                return str(Ref.of(obj))
    except MoorageError as problem:
        return f"objects that cannot be listed ({problem})"
    return ""


def _is_on_its_way_out(client: Client, obj: Json, visited: set[str]) -> bool:
    """Kubernetes collects an object once all its owners are gone, wherever those live."""
    if is_terminating(obj):
        return True
    uid, links = obj["metadata"]["uid"], dig(obj, "metadata", "ownerReferences", default=[])
    if not links or uid in visited or obj["kind"] == "PersistentVolumeClaim":
        return False
    if not all(client.resource(link["apiVersion"], link["kind"]) for link in links):
        return False  # an owner of an unknown kind is never found to be gone
    return all(_is_on_its_way_out(client, owner, visited | {uid}) for owner in owners(client, obj))
