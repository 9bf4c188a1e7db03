"""The model of KubernetesRookCephOperator."""

from __future__ import annotations

from typing import Annotated

from pydantic import Field

from moorage.components.ceph.fields import HostPath
from moorage.components.ceph.versions import CHART_VERSIONS
from moorage.components.shared.specs import ChartSpec, PlacedSpec
from moorage.manifest.envelope import Manifest
from moorage.manifest.fields import (
    ChartVersion,
    HelmValues,
    Resources,
    Toleration,
)
from moorage.manifest.model import Model, all_defaults, also_called


class Container(Model):
    resources: Resources = all_defaults()
    """Defaults: requests 200m and 128Mi, limits 500m and 512Mi."""


class CsiResources(Model):
    node_plugin: Resources = all_defaults()
    """Each driver on each node. Defaults before Rook 1.20: requests 250m and 512Mi, limit 1Gi."""
    provisioner: Resources = all_defaults()
    """Each driver in its provisioner pods. Defaults as for nodePlugin, and none from Rook 1.20."""
    sidecars: Resources = all_defaults()
    """Each other container of those pods. The chart's defaults before Rook 1.20, then none."""


class Csi(Model):
    enable_rbd_driver: bool = True
    """The driver for block volumes."""
    enable_cephfs_driver: bool = True
    """The driver for shared filesystem volumes."""
    enable_nfs_driver: bool = False
    """The driver for NFS exports of a filesystem."""
    disable_csi_driver: bool = False
    """Install no driver at all, because you run Ceph CSI yourself or need only buckets."""
    enable_csi_host_network: bool = True
    """Host network for the provisioners (Rook 1.19 and later) or node plugins (up to 1.17)."""
    provisioner_replicas: Annotated[int, Field(ge=1, le=999)] = 2
    """Provisioner pods for each driver, each on a node of its own. One is active."""
    enable_csi_addons: bool = False
    """Add the CSI-Addons sidecar. Its controller is a separate installation."""
    kubelet_dir_path: HostPath | None = None
    """The kubelet's folder, where it is not /var/lib/kubelet (k0s, MicroK8s)."""
    plugin_tolerations: list[Toleration] = []
    """Taints that the node plugins accept. A node without them cannot mount Ceph volumes."""
    resources: CsiResources = all_defaults()
    """CPU and memory of the drivers' containers."""

    @property
    def enabled(self) -> dict[str, bool]:
        """By driver type."""
        return {
            "rbd": self.enable_rbd_driver,
            "cephfs": self.enable_cephfs_driver,
            "nfs": self.enable_nfs_driver,
        }


class RookOperatorSpec(PlacedSpec, ChartSpec):
    """The Rook operator and the Ceph CSI drivers, which run and attach Ceph clusters."""

    operator_version: ChartVersion = also_called("operatorVersion", "version", CHART_VERSIONS[0])
    """The version of Rook and its chart. `upgrade` takes it through the minors between."""
    crds_enabled: bool = True
    """Install and upgrade Rook's CRDs. Turn it off only if something else does."""
    container: Container = all_defaults()
    """The operator's container."""
    csi: Csi = all_defaults()
    """The CSI drivers."""
    drivers_helm_values: HelmValues = {}
    """Values for chart ceph-csi-drivers, merged last. Needs Rook 1.20."""

    inherited_help = {
        "placement": "Which nodes the operator runs on. The CSI provisioners get its tolerations "
        "too.",
        "pods": "For the operators and the drivers. They can take neither `security` nor "
        "`serviceAccount`.",
        "imageRegistry": "A mirror that holds Rook's and the drivers' images at their usual paths.",
        "helmValues": "Values for chart rook-ceph, merged last. Helm stores them readably, so put "
        "no secret here.",
    }


OperatorManifest = Manifest[RookOperatorSpec]
