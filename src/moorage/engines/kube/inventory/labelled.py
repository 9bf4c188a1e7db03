"""Finds installations, and what they own, by the labels on their objects."""

from __future__ import annotations

import contextlib
from collections import defaultdict
from collections.abc import Iterable

from moorage.base.objects import Json, Query, Ref, dig, labels_of, merge
from moorage.blueprint import Blueprint, Crd, HelmRelease, Identity
from moorage.engines.kube.api.client import MANAGER, Client
from moorage.engines.kube.helm.storage import OWNER_LABEL
from moorage.engines.kube.inventory.installed import Inventory
from moorage.engines.kube.state.record import (
    PART_OF,
    ObjectEntry,
    Record,
    ReleaseEntry,
    applyset_id,
    identity_labels,
    identity_of,
)
from moorage.errors import AccessDenied, MoorageError

_KIND = "moorage.dev/kind"
_WORKLOADS = ("Deployment", "ReplicaSet", "StatefulSet")
# Whether these were marked to keep is lost with the record, and deleting one cannot be undone.
_KEPT_IF_UNKNOWN = ("Secret", "PersistentVolumeClaim")


def running(client: Client, crds: Iterable[Crd], namespace: str) -> dict[Identity, Inventory]:
    """Whoever applied them, each with the metadata of its workloads and of these CRDs' objects."""
    kinds = [Query("apps/v1", kind, namespace) for kind in _WORKLOADS]
    kinds += (crd.query(namespace) for crd in crds)
    listed = client.each(lambda query: _find(client, query, selector=_KIND), kinds)
    labelled = {Ref.of(obj): obj for objects in listed for obj in objects}
    found: dict[Identity, dict[Ref, Json]] = defaultdict(dict)
    for ref, obj in labelled.items():
        owner = dig(obj, "metadata", "ownerReferences", 0)
        if not owner:  # what has one is an operator's
            found[identity_of(obj)][ref] = obj
        elif owner["kind"] == "Deployment":  # a chart may label only a Deployment's pods
            above = Ref("apps/v1", "Deployment", owner["name"], ref.namespace)
            live = above not in labelled and client.get(above, metadata_only=True)
            if live and not dig(live, "metadata", "ownerReferences"):
                marks = {"labels": identity_labels(identity_of(obj))}
                found[identity_of(obj)][above] = merge(live, {"metadata": marks})
    return {identity: Inventory(identity, list(own.values())) for identity, own in found.items()}


def rebuilt_record(client: Client, blueprint: Blueprint) -> Record | None:
    """None if nothing carries its label."""
    identity, owner = blueprint.identity, applyset_id(blueprint.identity)
    helms = Query("v1", "Secret", identity.namespace, labels={"owner": "helm", OWNER_LABEL: owner})
    releases = {labels_of(one).get("name", "") for one in _find(client, helms)} - {""}
    plain = [item for item in blueprint.resources() if not isinstance(item, HelmRelease)]
    # A first install has no record either, so a few likely kinds decide whether to search all.
    likely = {("v1", "Secret"), *((item.ref.api_version, item.ref.kind) for item in plain)}
    if not releases and not _labelled(client, sorted(likely), owner, [identity.namespace]):
        return None
    found = _labelled(client, _all_kinds(client), owner, ["", identity.namespace])
    stages = {
        item.ref: index for index, one in enumerate(blueprint.stages) for item in one.resources
    }
    keeps, last = {item.ref: item.keep for item in plain}, len(blueprint.stages)
    return Record(
        identity=identity,
        state="rebuilt",
        objects={
            ref: ObjectEntry(stages.get(ref, last), keeps.get(ref, ref.kind in _KEPT_IF_UNKNOWN))
            for ref in found
        },
        releases={name: ReleaseEntry(last) for name in sorted(releases)},
        volumes=tuple(_volumes(client, blueprint, found)),
    )


def _all_kinds(client: Client) -> list[tuple[str, str]]:
    kinds = []
    for version in client.preferred_versions():
        with contextlib.suppress(MoorageError):  # an add-on's API that is down holds none of ours
            served = client.resources(version)
            kinds += [(version, one.kind) for one in served if {"list", "delete"} <= set(one.verbs)]
    return kinds


def _find(client: Client, *queries: Query, selector: str = "") -> list[Json]:
    """By the first query that we have the right to."""
    for query in queries:
        with contextlib.suppress(AccessDenied):
            return client.find(query, selector=selector, metadata_only=True)
    return []


def _labelled(
    client: Client, kinds: Iterable[tuple[str, str]], owner: str, namespaces: list[str]
) -> list[Ref]:
    """Operators copy our label onto what they make, so it counts only if we wrote the object."""

    def of_kind(kind: tuple[str, str]) -> list[Json]:
        return _find(
            client, *(Query(*kind, namespace, labels={PART_OF: owner}) for namespace in namespaces)
        )

    return sorted(
        Ref.of(obj)
        for objects in client.each(of_kind, kinds)
        for obj in objects
        if MANAGER in (one["manager"] for one in dig(obj, "metadata", "managedFields", default=[]))
    )


def _volumes(client: Client, blueprint: Blueprint, found: list[Ref]) -> Iterable[Query]:
    """The claims of workloads that the manifest no longer names, and so cannot select."""
    named = {item.ref for item in blueprint.resources()}
    for ref in found:
        if ref not in named and (live := client.get(ref)):
            for claim in blueprint.claims_mounted_by(live):
                yield Query("v1", "PersistentVolumeClaim", ref.namespace, claim)
