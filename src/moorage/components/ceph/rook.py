"""What the operator and its clusters know about each other."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from moorage.base.objects import Json, Query, Ref, dig, named
from moorage.base.units import image_tag
from moorage.blueprint import Fact, Lookup, Scene
from moorage.components.ceph import crds

USUAL_NAMESPACE = "rook-ceph"
OPERATOR = "rook-ceph-operator"
OPERATORS = Query("apps/v1", "Deployment", name=OPERATOR)
SETTINGS = "rook-ceph-operator-config"  # its ConfigMap
TOPIC = "rook-operator"
DRIVER_TYPES = ("rbd", "cephfs", "nfs")

Find = Callable[[Query], list[Json]]


def fact(namespace: str) -> Fact:
    return Fact(TOPIC, namespace, {})


def _facts(deployments: Sequence[Json]) -> Iterator[Fact]:
    return (fact(Ref.of(deployment).namespace) for deployment in deployments)


LOOKUP = Lookup(TOPIC, OPERATORS, _facts)


def _container(operator: Json | None) -> Json:
    return named(dig(operator, "spec", "template", "spec", "containers"), OPERATOR) or {}


def version_of(operator: Json | None) -> str:
    return image_tag(_container(operator).get("image", ""))


def watches(operator: Json, namespace: str) -> bool:
    setting = named(_container(operator).get("env"), "ROOK_CURRENT_NAMESPACE_ONLY")
    return dig(setting, "value") != "true" or Ref.of(operator).namespace == namespace


def served(find: Find, operator_namespace: str) -> list[Json]:
    """The CephClusters that the operator there looks after."""
    running = find(replace(OPERATORS, namespace=operator_namespace))
    return [
        cluster
        for cluster in find(crds.CLUSTER.query())
        if all(watches(one, Ref.of(cluster).namespace) for one in running)
    ]


def driver_name(operator_namespace: str, driver_type: str) -> str:
    return f"{operator_namespace}.{driver_type}.csi.ceph.com"


def is_ceph_driver(name: str) -> bool:
    return name.endswith(".csi.ceph.com")


def drivers(find: Find, namespace: str) -> set[str]:
    """The CSI drivers of the operator there: settings up to Rook 1.19, then Driver objects."""
    names = {Ref.of(obj).name for obj in find(crds.DRIVER.query(namespace))}
    config = find(Query("v1", "ConfigMap", namespace, SETTINGS))
    settings = dig(config, 0, "data", default={})
    if settings.get("ROOK_CSI_DISABLE_DRIVER") != "true":
        names |= {
            driver_name(namespace, driver_type)
            for driver_type in DRIVER_TYPES
            if settings.get(f"ROOK_CSI_ENABLE_{driver_type.upper()}") == "true"
        }
    return names


def staying_volumes(scene: Scene) -> Iterator[Json]:
    """Ceph's PersistentVolumes, but for those that go with a claim that this run deletes."""
    for volume in scene.cluster.find(crds.VOLUMES):
        spec = volume["spec"]
        claim = spec.get("claimRef") or {}
        ref = Ref("v1", "PersistentVolumeClaim", claim.get("name", ""), claim.get("namespace", ""))
        leaves = ref in scene.leaving and spec.get("persistentVolumeReclaimPolicy") == "Delete"
        if is_ceph_driver(dig(spec, "csi", "driver", default="")) and not leaves:
            yield volume
