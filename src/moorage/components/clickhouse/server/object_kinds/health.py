"""When an installation or Keeper is healthy. The operator's "Completed" alone does not say."""

from __future__ import annotations

from dataclasses import replace

from moorage.base.objects import Json, dig, named
from moorage.base.units import image_tag, quantity
from moorage.blueprint import ClusterView, Health
from moorage.blueprint.workloads import READY, is_ready, stateful_set
from moorage.components.clickhouse.server.object_kinds.tasks import is_aborted, is_completed
from moorage.components.clickhouse.server.observed import Observed, is_on
from moorage.components.clickhouse.server.observed.hosts import main_container
from moorage.components.shared.volume_hazards import requested_size
from moorage.errors import AccessDenied


def health(obj: Json, cluster: ClusterView) -> Health:
    observed = Observed(obj)
    pods = observed.made("Pod")
    status = obj.get("status") or {}
    if not status:
        reason = f"no status yet: is an Altinity operator watching {observed.ref.namespace}?"
        return Health("waiting", reason)
    if is_aborted(obj):
        cause = status.get("error") or dig(status, "errors", 0, default="it gives no reason")
        return Health("failed", f"the operator aborted: {cause}", pods)
    if not is_completed(obj):
        return Health("waiting", "the operator is still working on the change", pods)
    if is_on(dig(obj, "spec", "stop")):
        return READY
    wanted, ready = len(observed.hosts), len(_serving(observed, cluster))
    if ready < wanted:
        return Health("waiting", f"{ready} of {wanted} pods ready and up to date", pods)
    sizes = {
        host.claim_name(name): requested_size(template.get("spec", {}))
        for host in observed.hosts
        for name, template in host.claims.items()
    }
    for claim in cluster.find(observed.made("PersistentVolumeClaim")) if sizes else ():
        size = sizes.get(claim["metadata"]["name"], "0")
        actual = dig(claim, "status", "capacity", "storage") or requested_size(claim["spec"])
        if quantity(actual) < quantity(size):
            return Health("waiting", f"{claim['metadata']['name']} is {actual}, not yet {size}")
    return READY


def serving_replicas(keeper: Observed, cluster: ClusterView) -> set[int]:
    """The Keepers that are ready, on the template that the object gives them."""
    return {_replica(keeper, pod) for pod in _serving(keeper, cluster)}


def _replica(observed: Observed, made: Json) -> int:
    own = observed.host_of(made)
    return next(index for index, host in enumerate(observed.hosts) if host is own)


def _stateful_sets(observed: Observed, cluster: ClusterView) -> list[Json]:
    try:
        sets = cluster.find(replace(observed.made("StatefulSet"), api_version="apps/v1"))
    except AccessDenied:  # then only a new version shows, in the pod's image
        return []
    return list(filter(observed.is_current, sets))


def left_behind(observed: Observed, cluster: ClusterView) -> set[str]:
    """The pods whose StatefulSet was made from another template than the object gives them."""
    templates = observed.replica_templates
    return {
        f"{one['metadata']['name']}-0"
        for one in _stateful_sets(observed, cluster)
        if (wanted := dig(templates, _replica(observed, one), "name"))
        and dig(one, "spec", "template", "metadata", "name") not in (None, wanted)
    }


def _serving(observed: Observed, cluster: ClusterView) -> list[Json]:
    """The operator says Completed once it has written the StatefulSets, while old pods run on."""
    rolling = left_behind(observed, cluster) | {
        f"{one['metadata']['name']}-0"
        for one in _stateful_sets(observed, cluster)
        if stateful_set(one, cluster) != READY
    }
    return [
        pod
        for pod in filter(observed.is_current, cluster.find(observed.made("Pod")))
        if is_ready(pod) and pod["metadata"]["name"] not in rolling and _has_version(observed, pod)
    ]


def _has_version(observed: Observed, pod: Json) -> bool:
    """By tag, since admission may move an image to a mirror, or leave only its digest."""
    template = observed.replica_templates[_replica(observed, pod)]
    wanted = main_container(template, observed.crd)
    running = dig(named(pod["spec"]["containers"], wanted.get("name", "")), "image", default="")
    return image_tag(running) in ("", image_tag(wanted.get("image", running)))
