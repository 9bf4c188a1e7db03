"""When a CSI driver is healthy. Its own status stays empty."""

from __future__ import annotations

from dataclasses import replace

from moorage.blueprint import ClusterView, Health
from moorage.blueprint.workloads import BUILT_IN, READY
from moorage.objects import Json, Query, Ref


def driver_health(driver: Json, cluster: ClusterView) -> Health:
    ref = Ref.of(driver)
    for kind, role in (("Deployment", "ctrlplugin"), ("DaemonSet", "nodeplugin")):
        name = f"{ref.name}-{role}"
        found = cluster.find(Query("apps/v1", kind, ref.namespace, name))
        if not found:
            return Health("waiting", f"the CSI operator has not made {kind} {name} yet")
        health = BUILT_IN[kind](found[0], cluster)
        if health.state != "ready":
            return replace(health, reason=f"{kind} {name}: {health.reason}")
    return READY
