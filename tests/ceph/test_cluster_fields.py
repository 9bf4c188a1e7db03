"""Every field of KubernetesRookCephCluster reaches the objects of the oldest and newest chart."""

import pytest

from moorage.components.ceph.cluster import CephClusterSpec
from tests.ceph.samples import DEVICE_SET, NEWEST, OLDEST, REFUSED_PODS, ceph
from tests.support.manifests import blueprint
from tests.support.proof import RESOURCES, SAME, Has, Proof, resource_leaves, unproven

CEPH = "CephCluster/ceph:spec"
TOLERATION = {
    "key": "dedicated",
    "operator": "Equal",
    "value": "true",
    "effect": "NoExecute",
    "tolerationSeconds": 77,
}
ON_SSD = {
    "requiredDuringSchedulingIgnoredDuringExecution": {
        "nodeSelectorTerms": [
            {"matchExpressions": [{"key": "disk", "operator": "In", "values": ["123"]}]}
        ]
    }
}


def daemon(field, value, path="", expect=SAME, **more):
    """For a field under spec.cluster. The chart passes cephClusterSpec through."""
    path = path or field
    more |= {"chart_value": f"cephClusterSpec.{path}", "expect_value": expect}
    return Proof(f"cluster.{field}", value, f"{CEPH}.{path}", expect, **more)


def placement(role):
    prefix = f"cluster.placement.{role}"
    leaves = (f"{prefix}.nodeSelector", *(f"{prefix}.tolerations[].{key}" for key in TOLERATION))
    given = {"nodeSelector": {"disk": "123"}, "tolerations": [TOLERATION]}
    expect = {"nodeAffinity": ON_SSD, "tolerations": [TOLERATION]}
    return daemon(f"placement.{role}", given, expect=expect, covers=leaves)


NODE = {"cluster.storage": {"nodes": [{"name": "n1"}]}}
SETS = {"cluster.storage": {"deviceSets": [DEVICE_SET]}}
SET = "storage.storageClassDeviceSets[0]"
SET_CLAIM = f"{SET}.volumeClaimTemplates[0].spec"
MON_VOLUME = {"cluster.mon.volume": {"storageClass": "gp3"}}
NO_MON_VOLUME = {"cluster.mon.volume": {"storageClass": "gp3", "enabled": False}}
MON_CLAIM = "mon.volumeClaimTemplate.spec"
ON_HOST = {"cluster.network.hostNetwork": True}
NO_DISKS = {"cluster.storage": {}}

ROTATION = daemon(
    "daemonKeyGeneration",
    7,
    "security.cephx.daemon",
    {"keyRotationPolicy": "KeyGeneration", "keyGeneration": 7},
)

DAEMON_PROOFS = [
    ROTATION,
    daemon("dataDirHostPath", "/srv/rook"),
    daemon("mon.count", 5),
    daemon("mon.allowMultiplePerNode", True),
    daemon("mon.volume.size", "77Gi", f"{MON_CLAIM}.resources.requests.storage", given=MON_VOLUME),
    daemon("mon.volume.storageClass", "io2", f"{MON_CLAIM}.storageClassName", given=MON_VOLUME),
    daemon("mon.volume.enabled", True, f"{MON_CLAIM}.storageClassName", "gp3", given=NO_MON_VOLUME),
    daemon("mgr.count", 1),
    daemon("mgr.allowMultiplePerNode", True),
    daemon(
        "mgr.modules",
        [{"name": "insights"}, {"name": "rook", "enabled": False}],
        expect=[{"name": "insights", "enabled": True}, {"name": "rook", "enabled": False}],
        covers=("cluster.mgr.modules[].name", "cluster.mgr.modules[].enabled"),
    ),
    daemon("storage.useAllNodes", False, given=SETS | {"cluster.storage.deviceFilter": "^x"}),
    daemon("storage.useAllDevices", True, given=SETS),
    daemon("storage.deviceFilter", "^nvme"),
    daemon("storage.devicePathFilter", "^/dev/disk/by-id/x", given=NO_DISKS),
    daemon("storage.nodes[0].name", "123", given=NODE),
    daemon("storage.nodes[0].devices", ["sdx"], expect=[{"name": "sdx"}], given=NODE),
    daemon("storage.nodes[0].deviceFilter", "^vd", given=NODE),
    daemon("storage.nodes[0].devicePathFilter", "pci-1", given=NODE),
    daemon("storage.deviceSets[0].name", "fast", f"{SET}.name", given=SETS),
    daemon("storage.deviceSets[0].count", 7, f"{SET}.count", given=SETS),
    daemon("storage.deviceSets[0].portable", False, f"{SET}.portable", given=SETS),
    daemon(
        "storage.deviceSets[0].size", "7Ti", f"{SET_CLAIM}.resources.requests.storage", given=SETS
    ),
    daemon(
        "storage.deviceSets[0].storageClass", "io2", f"{SET_CLAIM}.storageClassName", given=SETS
    ),
    daemon("storage.encrypted", True, "storage.config.encryptedDevice", "true"),
    daemon("storage.encrypted", True, f"{SET}.encrypted", given=SETS),
    *(
        daemon(f"resources.{role}", RESOURCES, covers=resource_leaves(f"cluster.resources.{role}"))
        for role in ("mon", "mgr", "osd")
    ),
    *map(placement, ("all", "mon", "mgr", "osd")),
    daemon("network.enableEncryption", True, "network.connections.encryption.enabled"),
    daemon("network.enableCompression", True, "network.connections.compression.enabled"),
    daemon("network.requireMsgr2", True, "network.connections.requireMsgr2"),
    *(
        daemon(f"network.{field}", True, "csi.cephfs.kernelMountOptions", f"ms_mode={mode}")
        for field, mode in (
            ("enableEncryption", "secure"),
            ("enableCompression", "prefer-crc"),
            ("requireMsgr2", "prefer-crc"),
        )
    ),
    daemon("network.hostNetwork", True, "network.provider", "host"),
    daemon("network.publicRanges", ["10.1.0.0/16"], "network.addressRanges.public", given=ON_HOST),
    daemon("network.clusterRanges", ["fd00::/64"], "network.addressRanges.cluster", given=ON_HOST),
]

BLOCK = ("blockPools[0]", "CephBlockPool", "cephBlockPools[0]")
FILE = ("filesystems[0]", "CephFilesystem", "cephFileSystems[0]")
STORE = ("objectStores[0]", "CephObjectStore", "cephObjectStores[0]")


def pool(item, field, value, path, **more):
    prefix, kind, values = item
    chart_value = f"{values}.spec.{path}"
    return Proof(f"{prefix}.{field}", value, f"{kind}:spec.{path}", chart_value=chart_value, **more)


def pool_proofs(item, *pools):
    prefix, kind, values = item
    yield Proof(f"{prefix}.name", "other", f"{kind}:metadata.name", chart_value=f"{values}.name")
    for path in pools:
        yield pool(item, "failureDomain", "rack", f"{path}failureDomain")
        yield pool(item, "deviceClass", "nvme", f"{path}deviceClass")
    yield pool(item, "enableCrushUpdates", True, f"{pools[0]}enableCrushUpdates")


def class_proofs(item, name):
    prefix, _, values = item

    def one(field, value, path="", **more):
        more.setdefault("chart_value", f"{values}.storageClass.{field}")
        where = more.pop("where", f"StorageClass/{name}:{path or field}")
        return Proof(f"{prefix}.storageClass.{field}", value, where, **more)

    yield one("enabled", True, "metadata.name", expect=name, otherwise=False)
    yield one("name", "other", where="StorageClass/other:metadata.name")
    yield one("reclaimPolicy", "Retain")
    yield one("volumeBindingMode", "WaitForFirstConsumer")
    given, text = {"imageFeatures": "layering,fast-diff", "encrypted": True}, {"encrypted": "true"}
    yield one("parameters", given, expect=Has(given | text), expect_value=Has(given | text))
    if item is not STORE:
        default = 'metadata.annotations["storageclass.kubernetes.io/is-default-class"]'
        yield one("isDefault", True, default, expect="true")
        yield one("allowVolumeExpansion", False, expect_value="false")
        yield one("mountOptions", ["noatime", "ms_mode=secure"])
    if item is BLOCK:
        path = 'parameters["csi.storage.k8s.io/fstype"]'
        yield one("fsType", "xfs", path, chart_value=f"{values}.storageClass.{path}")


def snapshot_proofs(key, values):
    given = {f"snapshotClasses.{key}": {"name": "snap"}}
    default = 'metadata.annotations["snapshot.storage.kubernetes.io/is-default-class"]'
    for field, value, path, expect in (
        ("name", "nightly", "metadata.name", SAME),
        ("isDefault", True, default, "true"),
        ("deletionPolicy", "Retain", "deletionPolicy", SAME),
    ):
        where = f"VolumeSnapshotClass:{path}"
        field, chart_value = f"snapshotClasses.{key}.{field}", f"{values}.{field}"
        yield Proof(field, value, where, expect, given, chart_value)


POOL_PROOFS = [
    *pool_proofs(BLOCK, ""),
    pool(BLOCK, "replicatedSize", 5, "replicated.size"),
    *class_proofs(BLOCK, "block"),
    *pool_proofs(FILE, "metadataPool.", "dataPools[0]."),
    pool(FILE, "metadataPoolReplicatedSize", 5, "metadataPool.replicated.size"),
    pool(FILE, "dataPoolReplicatedSize", 5, "dataPools[name=data0].replicated.size"),
    pool(FILE, "activeMdsCount", 7, "metadataServer.activeCount"),
    pool(FILE, "activeStandby", False, "metadataServer.activeStandby"),
    pool(
        FILE,
        "mdsResources",
        RESOURCES,
        "metadataServer.resources",
        covers=resource_leaves("filesystems[].mdsResources"),
    ),
    *class_proofs(FILE, "file"),
    *pool_proofs(STORE, "metadataPool.", "dataPool."),
    pool(STORE, "metadataPoolReplicatedSize", 5, "metadataPool.replicated.size"),
    pool(STORE, "dataPoolErasureDataChunks", 7, "dataPool.erasureCoded.dataChunks"),
    pool(STORE, "dataPoolErasureCodingChunks", 7, "dataPool.erasureCoded.codingChunks"),
    pool(STORE, "dataPoolReplicatedSize", 5, "dataPool.replicated.size"),
    pool(STORE, "preservePoolsOnDelete", False, "preservePoolsOnDelete"),
    pool(STORE, "gatewayPort", 7777, "gateway.port"),
    pool(STORE, "gatewayInstances", 7, "gateway.instances"),
    pool(
        STORE,
        "gatewayResources",
        RESOURCES,
        "gateway.resources",
        covers=resource_leaves("objectStores[].gatewayResources"),
    ),
    *class_proofs(STORE, "bucket"),
    *snapshot_proofs("block", "cephBlockPoolsVolumeSnapshotClass"),
    *snapshot_proofs("filesystem", "cephFileSystemVolumeSnapshotClass"),
]

MONITORED = {"enableMonitoring": True}
IMAGE = f"{CEPH}.cephVersion.image"
LABELS = {"release": "true"}


def passed(field, value, path, expect=SAME):
    where, chart_value = f"{CEPH}.{path}", f"cephClusterSpec.{path}"
    return Proof(field, value, where, expect, chart_value=chart_value, expect_value=expect)


def pod_proofs(key, value, *paths):
    field, expect = f"pods.{key}", Has(value) if isinstance(value, dict) else value
    yield from (passed(field, value, path, expect) for path in paths)
    for (_, kind, values), block in ((FILE, "metadataServer"), (STORE, "gateway")):
        path = f"spec.{block}.{key}"
        more = {"chart_value": f"{values}.{path}", "expect_value": expect}
        yield Proof(field, value, f"{kind}:{path}", expect, **more)


PROOFS = [
    passed("dashboard.tls", False, "dashboard.ssl"),
    passed("dashboard.urlPrefix", "/ceph", "dashboard.urlPrefix"),
    passed("dashboard.port", 7777, "dashboard.port"),
    passed(
        "cephConfig",
        {"osd.3": {"osd_max_backfills": 7, "bdev_enable_discard": True, "note": "{{ a }}: b"}},
        "cephConfig",
        {"osd.3": {"osd_max_backfills": "7", "bdev_enable_discard": "true", "note": "{{ a }}: b"}},
    ),
    *pod_proofs("labels", {"team": "true"}, "labels.all"),
    *pod_proofs("annotations", {"note": "a: b"}, "annotations.all"),
    *pod_proofs("priorityClassName", "high", "priorityClassNames.all", "priorityClassNames.osd"),
    Proof(
        "imageRegistry",
        "r.example.com/all",
        IMAGE,
        "r.example.com/all/ceph/ceph:v19.2.3",
        {"cephImage.tag": "v19.2.3"},
        "cephImage.repository",
        "r.example.com/all/ceph/ceph",
    ),
    Proof(
        "namespace",
        "elsewhere",
        "CephCluster:metadata.namespace",
        chart_value=(
            'cephBlockPools[0].storageClass.parameters["csi.storage.k8s.io/node-stage-secret-namespace"]'
        ),
    ),
    Proof("createNamespace", True, "Namespace:metadata.name", "rook-ceph"),
    Proof(
        "operatorNamespace",
        "ops",
        "StorageClass/block:provisioner",
        "ops.rbd.csi.ceph.com",
        chart_value="operatorNamespace",
    ),
    Proof(
        "cephImage.repository",
        "r.example.com/ceph",
        IMAGE,
        "r.example.com/ceph:v19.2.3",
        {"cephImage.tag": "v19.2.3"},
        chart_value="cephImage.repository",
    ),
    Proof(
        "cephImage.tag",
        "v19.2.2",
        IMAGE,
        "quay.io/ceph/ceph:v19.2.2",
        chart_value="cephImage.tag",
    ),
    Proof(
        "cephImage.allowUnsupported",
        True,
        f"{CEPH}.cephVersion.allowUnsupported",
        chart_value="cephImage.allowUnsupported",
    ),
    Proof(
        "enableDashboard",
        False,
        f"{CEPH}.dashboard.enabled",
        chart_value="cephClusterSpec.dashboard.enabled",
    ),
    Proof(
        "enableToolbox",
        True,
        "Deployment:metadata.name",
        "rook-ceph-tools",
        chart_value="toolbox.enabled",
    ),
    Proof("enableMonitoring", True, f"{CEPH}.monitoring.enabled", chart_value="monitoring.enabled"),
    Proof(
        "monitoring.alertRules",
        True,
        "PrometheusRule:spec.groups[name=osd].name",
        "osd",
        MONITORED,
        "monitoring.createPrometheusRules",
    ),
    Proof(
        "monitoring.interval",
        "7s",
        f"{CEPH}.monitoring.interval",
        SAME,
        MONITORED,
        "monitoring.interval",
    ),
    Proof(
        "monitoring.labels",
        LABELS,
        f"{CEPH}.labels.monitoring",
        SAME,
        MONITORED,
        "cephClusterSpec.labels.monitoring",
    ),
    Proof(
        "monitoring.labels",
        LABELS,
        "PrometheusRule:metadata.labels",
        Has(LABELS),
        MONITORED | {"monitoring.alertRules": True},
        "monitoring.prometheusRule.labels",
        Has(LABELS),
    ),
    Proof(
        "helmValues",
        {"cephClusterSpec": {"mon": {"count": 7}}},
        f"{CEPH}.mon.count",
        7,
        chart_value="cephClusterSpec.mon.count",
        expect_value=7,
    ),
    *DAEMON_PROOFS,
    *POOL_PROOFS,
]
REASONS = REFUSED_PODS | {
    "helmChartVersion": "chooses the chart: see test_the_version_chooses_the_chart"
}


def test_every_leaf_has_a_proof_or_a_reason():
    assert unproven(CephClusterSpec, PROOFS, REASONS) == []


@pytest.mark.parametrize("proof", PROOFS, ids=str)
def test_field_reaches_the_blueprint(proof):
    proof.check_blueprint(ceph())


@pytest.mark.parametrize(
    ("proof", "version"),
    [
        (proof, version)
        for proof in PROOFS
        for version in (NEWEST, "v1.18.11" if proof is ROTATION else OLDEST)
    ],
    ids=str,
)
def test_field_reaches_the_final_objects(proof, version):
    proof.check_rendered(ceph(helmChartVersion=version))


def test_the_version_chooses_the_chart():
    (release,) = blueprint(ceph(helmChartVersion="1.19.14")).releases()
    assert str(release.chart) == "rook-ceph-cluster-v1.19.14"
