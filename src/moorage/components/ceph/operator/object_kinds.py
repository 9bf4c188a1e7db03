"""When a CSI driver is healthy, though its own status stays empty, and what restarts it."""

from __future__ import annotations

from dataclasses import replace

from moorage.base.objects import Json, Query, Ref, dig
from moorage.base.trees import without
from moorage.blueprint import ClusterView, Health
from moorage.blueprint.object_kinds import ObjectKind
from moorage.blueprint.workloads import BUILT_IN, READY
from moorage.components.ceph import crds, rook
from moorage.components.ceph.operator.build import images


def _health(driver: Json, cluster: ClusterView) -> Health:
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


def _settings(live: Json, new: Json) -> bool:
    name = Ref.of(new).name
    before, after = (dig(obj, "data", default={}) for obj in (live, new))
    changed = {key for key in before | after if before.get(key) != after.get(key)}
    if name == rook.SETTINGS:
        return any("CSI" in key for key in changed - {"CSI_PROVISIONER_REPLICAS"})
    return name == images.IMAGE_SET and bool(changed)


def _driver(live: Json, new: Json) -> bool:
    before, after = (without(obj["spec"], ("controllerPlugin", "replicas")) for obj in (live, new))
    return before != after


def _defaults(live: Json, new: Json) -> bool:
    return bool(dig(live, "spec", "driverSpecDefaults") != dig(new, "spec", "driverSpecDefaults"))


KINDS = (
    ObjectKind(Query("v1", "ConfigMap"), restarts=_settings),
    ObjectKind(crds.DRIVER, health=_health, restarts=_driver),
    ObjectKind(crds.CSI_CONFIG, restarts=_defaults),
)
