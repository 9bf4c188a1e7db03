"""What a new Kubernetes needs, beside the disks and a mon's store, to run this Ceph again."""

from __future__ import annotations

from moorage.base.objects import Json, Query, dig, merge
from moorage.blueprint import ClusterView
from moorage.components.ceph import crds
from moorage.errors import MoorageError

_IDENTITY = "rook-ceph-mon"  # the Secret with the cluster's fsid
_NOT_CEPHS = ("helm.sh/release.v1", "kubernetes.io/service-account-token")
_FIRST_UID = "moorage.dev/first-uid"


def first_uid(obj: Json) -> str:
    """The uid that it had before any recovery from a bundle."""
    return str(dig(obj, "metadata", "annotations", _FIRST_UID) or obj["metadata"]["uid"])


def _marked(obj: Json) -> Json:
    return merge(obj, {"metadata": {"annotations": {_FIRST_UID: first_uid(obj)}}})


def objects(namespace: str, cluster: ClusterView) -> list[Json]:
    """Every Secret, since those that hold disk keys or that the cluster names have no one mark."""
    stored = cluster.find(Query("v1", "Secret", namespace))
    secrets = [one for one in stored if one.get("type") not in _NOT_CEPHS]
    if not any(secret["metadata"]["name"] == _IDENTITY for secret in secrets):
        raise MoorageError(f"{namespace} has no Secret {_IDENTITY}, so no Ceph has run there")
    maps = cluster.find(Query("v1", "ConfigMap", namespace))
    # The mons' addresses are in their store, so their Services must get the same ones again.
    mons = cluster.find(Query("v1", "Service", namespace, labels={"app": "rook-ceph-mon"}))
    custom = (cluster.find(crd.query(namespace)) for crd in (*crds.ROOK, crds.RADOS_NAMESPACE))
    return [
        *secrets,
        *(one for one in maps if one["metadata"]["name"].startswith("rook-")),
        *mons,
        *(_marked(one) for found in custom for one in found),
    ]
