"""The model of KubernetesRookCephCluster."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Annotated

from moorage.components.ceph import versions
from moorage.components.ceph.cluster.spec.daemons import Daemons
from moorage.components.ceph.cluster.spec.pools import (
    BlockPool,
    Filesystem,
    ObjectStore,
    SnapshotClasses,
    StorageClass,
)
from moorage.components.ceph.fields import Setting
from moorage.components.shared.specs import ChartSpec, PodsSpec
from moorage.components.shared.version_line import minor
from moorage.manifest.envelope import Manifest
from moorage.manifest.fields import (
    ChartVersion,
    DnsLabel,
    ImageRepository,
    ImageTag,
    Interval,
    Labels,
    Port,
    matches,
    unique,
)
from moorage.manifest.model import Model, all_defaults, also_called

UrlPrefix = Annotated[str, matches(r"/|(/[-\w.~]+)+/?", "a path such as /ceph")]
ConfigSection = Annotated[str, matches(r"[a-z][!-~]*", "a section such as global, osd or osd.3")]
ConfigOption = Annotated[str, matches(r"[A-Za-z][-\w./ ]*", "an option such as osd_max_backfills")]


class CephImage(Model):
    repository: ImageRepository = "quay.io/ceph/ceph"
    """The image of the daemons and the toolbox."""
    tag: ImageTag | None = None
    """Ceph's version. Defaults to v20.2.4 on Rook 1.20, v19.2.6 on 1.19 and v19.2.3 before."""
    allow_unsupported: bool = False
    """Run a Ceph release that is newer than this Rook knows."""


class Dashboard(Model):
    tls: bool = True
    """Serve HTTPS with a self-signed certificate. Turn it off behind a proxy that ends TLS."""
    url_prefix: UrlPrefix | None = None
    """The path under which a proxy serves it."""
    port: Port | None = None
    """The port of its Service. Defaults to 8443 with TLS, and to 7000 without."""


class Monitoring(Model):
    alert_rules: bool = False
    """Add Ceph's alerts as a PrometheusRule."""
    interval: Interval | None = None
    """How often Prometheus scrapes."""
    labels: Labels = {}
    """Labels by which your Prometheus selects its monitors and rules."""


class CephClusterSpec(PodsSpec, ChartSpec):
    """A Ceph cluster run by Rook: block pools, filesystems, object stores and their classes."""

    operator_namespace: DnsLabel | None = None
    """Defaults to that of the operator in the run or in the cluster, or else to rook-ceph."""
    helm_chart_version: ChartVersion = also_called(
        "helmChartVersion", "version", versions.CHART_VERSIONS[0]
    )
    """The version of the chart. Its minor version must be the operator's."""
    ceph_image: CephImage = all_defaults()
    """Which Ceph runs."""
    cluster: Daemons = all_defaults()
    """The daemons, their disks and their network."""
    ceph_config: dict[ConfigSection, dict[ConfigOption, Setting]] = {}
    """Ceph's own options, by section. One that you remove keeps its value in Ceph."""
    block_pools: Annotated[list[BlockPool], unique()] = []
    """Pools for block volumes (RBD)."""
    filesystems: Annotated[list[Filesystem], unique()] = []
    """Shared filesystems (CephFS)."""
    object_stores: Annotated[list[ObjectStore], unique()] = []
    """S3 stores."""
    snapshot_classes: SnapshotClasses = all_defaults()
    """VolumeSnapshotClasses. They need the CSI snapshot CRDs and controller."""
    enable_dashboard: bool = True
    """Serve Ceph's dashboard inside the cluster."""
    dashboard: Dashboard = all_defaults()
    """Settings for enableDashboard."""
    enable_toolbox: bool = False
    """Run a pod with the `ceph` command and the admin key."""
    enable_monitoring: bool = False
    """Have Rook make ServiceMonitors, for a Prometheus operator that already runs."""
    monitoring: Monitoring = all_defaults()
    """Settings for enableMonitoring."""

    inherited_help = {
        "pods": "For the daemons and the toolbox. They can take neither `security` nor "
        "`serviceAccount`.",
        "imageRegistry": "A mirror that holds Ceph's image at its usual path, ceph/ceph.",
    }

    @property
    def ceph_tag(self) -> str:
        line = versions.LINES[minor(self.helm_chart_version)]
        return self.ceph_image.tag or line.ceph_tag

    def pools(self) -> Iterator[tuple[str, BlockPool | Filesystem | ObjectStore]]:
        """Each with its path."""
        lists: dict[str, Sequence[BlockPool | Filesystem | ObjectStore]] = {
            "blockPools": self.block_pools,
            "filesystems": self.filesystems,
            "objectStores": self.object_stores,
        }
        for key, items in lists.items():
            yield from ((f"spec.{key}[{index}]", item) for index, item in enumerate(items))

    def storage_classes(self) -> Iterator[tuple[str, StorageClass]]:
        """Each that is written, enabled or not, with its path."""
        for path, item in self.pools():
            if item.storage_class:
                yield f"{path}.storageClass", item.storage_class


ClusterManifest = Manifest[CephClusterSpec]
