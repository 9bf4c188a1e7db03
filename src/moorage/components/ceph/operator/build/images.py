"""The images of the operators and of the CSI drivers."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from moorage.base.objects import Json, Ref, dig, merge
from moorage.components.ceph import rook, versions
from moorage.components.ceph.operator.spec import RookOperatorSpec
from moorage.components.shared.version_line import minor

ROOK = "rook/ceph"
IMAGE_SET = "rook-csi-operator-image-set-configmap"
# By the chart's key under `csi`.
DRIVERS = {
    "cephcsi": "cephcsi/cephcsi",
    "registrar": "sig-storage/csi-node-driver-registrar",
    "provisioner": "sig-storage/csi-provisioner",
    "snapshotter": "sig-storage/csi-snapshotter",
    "attacher": "sig-storage/csi-attacher",
    "resizer": "sig-storage/csi-resizer",
    "csiAddons": "csiaddons/k8s-sidecar",
}


def mirror_values(spec: RookOperatorSpec) -> Json:
    if not spec.image_registry:
        return {}

    def at(path: str) -> Json:
        return {"repository": f"{spec.image_registry}/{path}"}

    values = {"image": at(ROOK), "csi": {key: at(path) for key, path in DRIVERS.items()}}
    if minor(spec.operator_version) < versions.CSI_OPERATOR_SINCE:
        return values
    manager = {"manager": {"image": at("cephcsi/ceph-csi-operator")}}
    return merge(values, {"ceph-csi-operator": {"controllerManager": manager}})


def of_drivers(objects: Sequence[Json]) -> Iterator[str]:
    """The chart hands them to the operators in a ConfigMap."""
    for obj in (one for one in objects if one["kind"] == "ConfigMap"):
        name = Ref.of(obj).name
        for key, value in dig(obj, "data", default={}).items():
            if name == IMAGE_SET or (name == rook.SETTINGS and key.endswith("_IMAGE")):
                yield value
