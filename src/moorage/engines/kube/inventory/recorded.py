"""What a record lists, as it is in the cluster now."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from moorage.base.notices import warning
from moorage.base.objects import Json, Ref, annotations_of
from moorage.blueprint import Finding
from moorage.engines.kube.cluster import Cluster
from moorage.engines.kube.helm.storage import (
    ReleaseHistory,
    is_kept_by_helm,
    read_history,
    release_of,
)
from moorage.engines.kube.plan.objections import to_pending_revision
from moorage.engines.kube.plan.objects import ObjectPlan
from moorage.engines.kube.plan.releases import known_objects
from moorage.engines.kube.state import ownership
from moorage.engines.kube.state.record import Record, applyset_id
from moorage.results import Change


def live_if_ours(cluster: Cluster, record: Record, ref: Ref) -> Json | None:
    """Both must agree: operators copy our label, and others may reuse a name that we listed."""
    live = cluster.client.get(ref)
    if live is None or cluster.is_for_other_engine:
        return live
    left_by = record.objects[ref].release
    if left_by:
        return live if release_of(live) == (left_by, record.identity.namespace) else None
    is_labelled = ownership.owner_of(live) == applyset_id(record.identity)
    return live if is_labelled or ownership.is_copy(live, record.identity) else None


@dataclass
class InstalledRelease:
    ref: Ref
    history: ReleaseHistory | None = None
    live: list[Json] = field(default_factory=list)
    """Its objects, and what its hooks left."""
    findings: list[Finding] = field(default_factory=list)

    @property
    def kept(self) -> list[Json]:
        return [obj for obj in self.live if is_kept_by_helm(obj)]

    def deletions(self) -> Iterator[ObjectPlan]:
        for obj in self.live:
            if not is_kept_by_helm(obj):
                yield ObjectPlan(Change(Ref.of(obj), "delete", release=self.ref.name), live=obj)


def installed_release(cluster: Cluster, record: Record, name: str) -> InstalledRelease:
    client, namespace, entry = cluster.client, record.identity.namespace, record.releases[name]
    found = InstalledRelease(Ref("helm.sh/v4", "HelmRelease", name, namespace))
    history = read_history(client, name, namespace)
    is_labelled = history is not None and history.owner == applyset_id(record.identity)
    if history and (history.is_copy or not (is_labelled or cluster.is_for_other_engine)):
        found.findings.append(warning("", f"the Helm release {name} is no longer ours, and stays"))
        return found
    found.history = history
    found.findings += to_pending_revision(name, history, entry)
    hooks = {*entry.hooks, *map(Ref.of, history.latest.hooks(client) if history else ())}
    refs = sorted(known_objects(cluster, history, entry) | hooks)
    for live in filter(None, client.each(client.get, refs)):
        is_hook = Ref.of(live) in hooks and "helm.sh/hook" in annotations_of(live)
        moved_out = Ref.of(live) in record.objects and not record.objects[Ref.of(live)].release
        if (is_hook or release_of(live) == (name, namespace)) and not moved_out:
            found.live.append(live)
    return found
