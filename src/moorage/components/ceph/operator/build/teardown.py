"""What Rook and the CSI operator make without an owner, and when `destroy` removes it."""

from __future__ import annotations

from moorage.base.objects import Json, Query, dig
from moorage.blueprint import TeardownStep
from moorage.components.ceph import crds, rook, versions
from moorage.components.ceph.operator.build.values import has_drivers_chart
from moorage.components.ceph.operator.spec import OperatorManifest
from moorage.components.shared.version_line import minor

_CSI_OPERATOR_LEASE = "0a62cc8a.ceph.io"
# A provisioner pod's containers each elect a leader, under one of these and the driver's name.
_LEASE_PREFIXES = (
    "",
    "external-attacher-leader-",
    "external-resizer-",
    "external-snapshotter-leader-",
)


def _is_csi_operator_ours(manifest: OperatorManifest, values: Json) -> bool:
    switches = (dig(values, "csi", key) for key in ("installCsiOperator", "rookUseCsiOperator"))
    has_one = minor(manifest.spec.operator_version) >= versions.CSI_OPERATOR_SINCE
    return has_one and False not in switches


def while_running(manifest: OperatorManifest, values: Json) -> tuple[TeardownStep, ...]:
    """What Rook writes for the CSI operator, which must still run to clear its finalizers."""
    if not _is_csi_operator_ours(manifest, values):
        return ()
    kinds = [crds.CLIENT_PROFILE, crds.CONNECTION]
    if not has_drivers_chart(manifest.spec):
        kinds += [crds.DRIVER, crds.CSI_CONFIG]
    return tuple(TeardownStep(remove=(crd.query(manifest.namespace),)) for crd in kinds)


def once_stopped(manifest: OperatorManifest, values: Json) -> tuple[TeardownStep, ...]:
    """CSIDrivers and leader Leases, which a pod that still ran would make again."""
    if dig(values, "csi", "installCsiOperator") is False:
        return ()  # someone else's CSI operator, whose objects are not ours to remove
    namespace = manifest.namespace
    pods: list[dict[str, str]] = []
    leases, drivers = [], []
    if _is_csi_operator_ours(manifest, values):
        pods.append({"control-plane": "ceph-csi-op-controller-manager"})
        leases.append(_CSI_OPERATOR_LEASE)
    # Those that are off too: they may have been on.
    for driver_type in () if manifest.spec.csi.disable_csi_driver else rook.DRIVER_TYPES:
        name = rook.driver_name(namespace, driver_type)
        drivers.append(Query(crds.CSI_DRIVERS.api_version, crds.CSI_DRIVERS.kind, name=name))
        pods += [{"app": f"{name}-ctrlplugin"}, {"app": f"csi-{driver_type}plugin-provisioner"}]
        leases += [prefix + name.replace(".", "-") for prefix in _LEASE_PREFIXES]
    makers = tuple(Query("v1", "Pod", namespace, labels=labels) for labels in pods)
    left = (*drivers, *(Query("coordination.k8s.io/v1", "Lease", namespace, one) for one in leases))
    return TeardownStep(remove=(), await_gone=makers), TeardownStep(remove=left)
