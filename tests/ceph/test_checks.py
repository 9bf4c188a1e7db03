"""What `validate` refuses and warns about, and what it makes of Planton's files."""

import pytest

import moorage
from moorage.base.objects import dig
from moorage.components import component as registry
from tests.ceph.samples import DEVICE_SET, OLDEST, ceph, rook, storage
from tests.manifest import corpus
from tests.support.manifests import blueprint, errors, manifest, notices, rendered

NODE = {"name": "a", "devices": ["sdb"]}
BUCKET = "objectStores[0].storageClass"
ENCRYPTED = {"encryption": {"enabled": True}}


def patching(values):
    return {"patches": [{"target": {"kind": "HelmRelease"}, "merge": values}]}


OSD = "cluster.resources.osd"
SMALL = {"limits": {"memory": "1Gi"}}
MOUNT_OPTIONS = "filesystems[0].storageClass.mountOptions"


def encrypted(device):
    return storage(nodes=[{"name": "a", "devices": [device]}], encrypted=True)


REFUSED = [
    (ceph({OSD: SMALL}), "osd.limits.memory: an OSD crashes at start"),
    (ceph({f"{OSD}.limits.memory": "1174M"}), "with less than 1120Mi"),
    (ceph({"helmValues.cephClusterSpec.resources.osd-ssd": SMALL}), "osd-ssd.limits.memory: an"),
    (
        ceph({"helmValues.cephClusterSpec.storage.nodes": [{"name": "a", "resources": SMALL}]}),
        "nodes[0].resources.limits.memory: an OSD crashes",
    ),
    *(
        (encrypted(device), f"Rook would pass over {device}:")
        for device in ("sdb1", "/dev/nvme0n1p2", "/dev/disk/by-id/ata-X-part3", "/dev/vg/data")
    ),
    (ceph({"cluster.dataDirHostPath": "/var/log/ceph/a"}), "use of their own for /var/log/ceph"),
    (
        ceph({"cluster.network.hostNetwork": True, "cluster.mon.allowMultiplePerNode": True}),
        "makes Rook refuse to start the mons",
    ),
    (
        ceph({"cluster.network.enableEncryption": True, MOUNT_OPTIONS: ["ms_mode=crc"]}),
        "would refuse mounts with ms_mode=crc",
    ),
    (storage(nodes=[NODE], useAllNodes=True), "useAllNodes: makes Rook ignore `nodes`"),
    (storage(nodes=[NODE | {"deviceFilter": "x"}]), "nodes[0]: has more than one of"),
    (storage(deviceFilter="a", devicePathFilter="b"), "devicePathFilter: would be ignored"),
    (storage(deviceFilter="a", nodes=[{"name": "a", "devicePathFilter": "b"}]), "would lose to"),
    (storage(useAllDevices=False), "storage: selects no disk"),
    (storage(useAllNodes=False, deviceFilter="a"), "or set useAllNodes: true"),
    (storage(useAllDevices=False, nodes=[NODE, {"name": "b"}]), "nodes[1]: selects no disk"),
    (storage(nodes=[NODE, NODE]), "'a' is listed twice"),
    (storage(deviceFilter="sd[b"), "is not a regular expression"),
    (storage(deviceFilter="^(?!sda)"), "(RE2) have no (?!"),
    (storage(deviceFilter="sda\nsdb"), "on one line"),
    (storage(deviceSets=[DEVICE_SET | {"storageClass": "block"}]), "cannot be stored on itself"),
    (ceph({"cluster.dataDirHostPath": "/"}), "is not an absolute path"),
    (ceph({"cluster.dataDirHostPath": "/var/../etc"}), "is not an absolute path"),
    (
        ceph(
            {
                "cluster.placement": {
                    "all": {"nodeSelector": {"a": "1"}},
                    "mon": {"nodeSelector": {"a": "2"}},
                }
            }
        ),
        "no node can have both",
    ),
    (ceph({"blockPools[0].failureDomain": "shelf"}), "failureDomain: must be 'osd', 'host'"),
    (ceph({"blockPools[0].name": "shared-data0"}), "Ceph would mix their data"),
    (ceph({"filesystems[0].name": "123"}), "would not read the name '123' as text"),
    (ceph({"objectStores[0].name": "s" * 39}), "38"),
    (ceph({"blockPools[0].storageClass": {}}), "storageClass.name: is required"),
    (ceph({"blockPools[0].storageClass.name": "file"}), "is also the name of spec.blockPools[0]"),
    (ceph({"blockPools[0].storageClass.mountOptions": ["{{ x }}"]}), "is not a mount option"),
    (ceph({"blockPools[0].storageClass.mountOptions": ["on"]}), "the name 'on' as text"),
    (
        ceph({f"{kind}[0].storageClass.isDefault": True for kind in ("blockPools", "filesystems")}),
        "block is the default already",
    ),
    (ceph({f"{BUCKET}.isDefault": True}), "isDefault is for volumes"),
    (ceph({f"{BUCKET}.allowVolumeExpansion": True}), "allowVolumeExpansion is for volumes"),
    (
        ceph(
            {
                "objectStores[0].dataPoolReplicatedSize": 3,
                "objectStores[0].dataPoolErasureDataChunks": 4,
            }
        ),
        "a pool has chunks or copies",
    ),
    (
        ceph(snapshotClasses={"block": {"name": "a"}, "filesystem": {"name": "a"}}),
        "also the block class's name",
    ),
    (ceph(helmChartVersion="v1.20"), "is not a full version"),
    (ceph(helmChartVersion="v1.15.0"), "does not know the values of chart 1.15.0"),
    (ceph({"cephImage.tag": "v18.2.7"}), "supports Ceph 19, 20, not 18"),
    (ceph({"cephImage.tag": "v20.2.4"}, helmChartVersion=OLDEST), "supports Ceph 18, 19, not 20"),
    (ceph(helmValues={"cephClusterSpec": {"cephVersion": {"image": "x"}}}), "would silently win"),
    (rook(helmValues={"namespaceOverride": "other"}), "Use spec.namespace"),
    (ceph(helmValues={"cephClusterSpec": {"storage": ["sdb"]}}), "storage: must be a mapping"),
    (ceph(helmValues={"cephBlockPools": {"volumes": {}}}), "cephBlockPools: must be a list"),
    (
        ceph(helmValues={"cephClusterSpec": {"storage": {"nodes": [NODE]}}}),
        "nodes[0].devices: must be a list of mappings",
    ),
    (rook({"csi.provisionerReplicas": 0}), "provisionerReplicas: must be greater"),
    (rook(namespace="n" * 33), "Use at most 32 characters"),
    (manifest("KubernetesRookCephOperator", "ceph-csi-drivers"), "CSI drivers' release"),
    ([rook(), manifest("KubernetesRookCephOperator", "second")], "is a Rook operator too"),
    ([rook(), ceph(operatorNamespace="ops")], "Set it to rook-ceph"),
    ([rook(), ceph(helmChartVersion="v1.19.10")], "another minor version than the operator's"),
    ([rook({"csi.enableCephfsDriver": False}), ceph()], "Set its csi.enableCephfsDriver: true"),
    (
        [ceph(), manifest("KubernetesRookCephCluster", "b", {"namespace": "rook-ceph"})],
        "one Ceph cluster in a namespace",
    ),
]
WARNED = [
    (ceph({f"{OSD}.limits.memory": "1120Mi"}), "osd.limits.memory: is less than the 2Gi"),
    (ceph({f"{OSD}.requests.memory": "1Gi"}), "osd.requests.memory: is less than the 2Gi"),
    (ceph({"cluster.resources.mon.limits.memory": "900Mi"}), "1Gi that Rook recommends"),
    (ceph({"cluster.resources.mgr.limits.memory": "256Mi"}), "512Mi that Rook recommends"),
    (ceph({"filesystems[0].mdsResources": SMALL}), "4Gi that Rook recommends"),
    (ceph({"filesystems[0].activeStandby": False}), "removes the standby metadata servers"),
    (ceph({"blockPools[0].deviceClass": "ssd"}), "filesystems[0]: has no deviceClass while"),
    (
        ceph(
            {
                "cluster.network.requireMsgr2": True,
                "helmValues.cephClusterSpec.csi.cephfs.kernelMountOptions": "noatime",
            }
        ),
        "Add ms_mode=prefer-crc to it",
    ),
    (ceph(helmValues={"cephBlockPools": []}), "spec.blockPools: has no effect because helmValues"),
    (ceph(helmChartVersion=OLDEST), "Rook 1.16 is no longer maintained"),
    (rook(operatorVersion="1.20.7"), "chart 1.20.7 is untested"),
    (ceph({"cephImage.tag": "v19.2.3"}), "CVE-2025-30156"),
    (ceph({"cephImage.tag": "v20.2.0"}), "can corrupt data"),
    (ceph({"cephImage.tag": "v19"}), "is no full version"),
    (ceph({"cluster.mon.count": 2}), "losing one mon stops Ceph"),
    (ceph({"cluster.mon.count": 4}), "no more failures than 3"),
    (ceph({"cluster.mgr.count": 3}), "one or two managers"),
    (ceph({"cluster.storage.useAllDevices": True}), "useAllDevices: has no effect"),
    (storage(deviceFilter="a", nodes=[NODE]), "deviceFilter: has no effect"),
    (
        storage(useAllNodes=True, useAllDevices=False, deviceSets=[DEVICE_SET]),
        "useAllNodes: has no effect",
    ),
    (ceph({"cluster.network.publicRanges": ["10.0.0.0/8"]}), "publicRanges: has no effect"),
    (ceph({"monitoring.alertRules": True}), "spec.monitoring: has no effect"),
    (ceph({f"{BUCKET}.enabled": False}), "storageClass.name: has no effect"),
    (ceph({"snapshotClasses.block.name": "a"}, blockPools=[]), "block: has no effect"),
    (
        rook(csi={"disableCsiDriver": True, "enableNfsDriver": True}),
        "enableNfsDriver: has no effect",
    ),
    (rook(driversHelmValues={"a": 1}, operatorVersion=OLDEST), "driversHelmValues: has no effect"),
    (
        rook({"csi.enableCsiHostNetwork": False}, operatorVersion="1.18.11"),
        "no effect on Rook 1.18",
    ),
]


@pytest.mark.parametrize(("source", "cause"), REFUSED, ids=[cause for _, cause in REFUSED])
def test_refused(source, cause):
    assert cause in errors(source)


@pytest.mark.parametrize(("source", "cause"), WARNED, ids=[cause for _, cause in WARNED])
def test_warned(source, cause):
    assert cause in notices(source)


def test_a_sound_run_gets_no_notice():
    assert (
        notices([rook(), ceph({"cluster.storage.deviceFilter": r"^nvme[[:digit:]]+n1\+$"})]) == ""
    )


@pytest.mark.parametrize(
    "source",
    [
        *map(encrypted, ("sdb", "nvme0n1", "/dev/disk/by-id/ata-X1", "/dev/mapper/mpatha")),
        ceph({f"{OSD}.limits.memory": "2Gi"}),
        ceph({"cluster.dataDirHostPath": "/rook-data"}),
        ceph({"cluster.network.requireMsgr2": True, MOUNT_OPTIONS: ["ms_mode=crc"]}),
    ],
)
def test_the_neighbours_of_what_is_refused_get_no_notice(source):
    assert notices(source) == ""


def test_too_little_memory_that_helm_values_replace_is_only_said_to_be_replaced():
    enough = {side: {"memory": "4Gi"} for side in ("limits", "requests")}
    said = notices(ceph({OSD: SMALL, "helmValues.cephClusterSpec.resources.osd": enough}))
    assert said and all("is replaced by spec.helmValues" in line for line in said.splitlines())


@pytest.mark.parametrize(
    ("changes", "options"),
    [
        ({}, None),
        ({"cluster.network": {"requireMsgr2": True, "enableEncryption": True}}, "ms_mode=secure"),
        (patching({"cephClusterSpec": {"network": {"connections": ENCRYPTED}}}), "ms_mode=secure"),
        (
            {"helmValues.cephClusterSpec.network.connections.requireMsgr2": True},
            "ms_mode=prefer-crc",
        ),
    ],
)
def test_filesystems_are_mounted_with_the_protocol_that_ceph_speaks(changes, options):
    (release,) = blueprint(ceph(changes)).releases()
    assert dig(release.values, "cephClusterSpec", "csi", "cephfs", "kernelMountOptions") == options


def test_a_newer_ceph_can_be_allowed():
    assert notices(ceph(cephImage={"tag": "v21.2.0", "allowUnsupported": True})) == ""


def test_the_starters_fit_together(tmp_path):
    for kind in ("KubernetesRookCephOperator", "KubernetesRookCephCluster"):
        component = registry.get(kind)
        (tmp_path / f"{kind}.yaml").write_text(
            component.starter.replace("{name}", component.usual_name)
        )
    (only,) = notices(tmp_path).splitlines()
    assert "nothing says which disks" in only


def planton(spec, domain="planton.dev"):
    spec = {"namespace": {"value": "rook-ceph"}} | spec
    return manifest(
        "KubernetesRookCephCluster", "ceph", spec, api_version=f"kubernetes.{domain}/v1"
    )


def test_a_planton_file_gets_plantons_versions():
    (release,) = blueprint(planton({})).releases()
    assert release.chart.version == OLDEST
    assert release.values["cephClusterSpec"]["cephVersion"]["image"].endswith(":v19.2.3")


@pytest.mark.parametrize(("domain", "creates"), [("openmcf.org", True), ("planton.dev", False)])
def test_creating_the_namespace_depends_on_the_generation(domain, creates):
    assert bool(blueprint(planton({}, domain)).namespaces) is creates


def test_plantons_odd_spellings_have_their_one_meaning():
    spec = {
        "operator_namespace": {"value": "ops"},
        "block_pools": [{"name": "a", "replicated": {"size": 2}, "storage_class": {"name": "a"}}],
        "object_stores": [{"name": "b", "storage_class": {"name": "b", "is_default": False}}],
    }
    (loaded,) = moorage.load(planton(spec))
    assert loaded.spec.operator_namespace == "ops"
    assert loaded.spec.block_pools[0].replicated_size == 2
    assert [wanted.enabled for _, wanted in loaded.spec.storage_classes()] == [True, True]


def test_plantons_examples_render_or_are_refused_with_a_cause():
    for file, cause in corpus.examples("rook-ceph").items():
        if cause:
            assert cause in errors(file)
            continue
        (loaded,) = moorage.load(file)
        document, is_operator = loaded.to_mapping(), loaded.kind.endswith("Operator")
        if is_operator:
            document["spec"]["crdsEnabled"] = False  # they are slow, and the same for all
        kinds = {obj["kind"] for obj in rendered(document)}
        assert ("Deployment" if is_operator else "CephCluster") in kinds, file.name


def test_consent_ends_the_warning_about_disks():
    assert "format every blank one" in notices(storage())
    assert "format every blank one" not in notices(storage(useAllDevices=True))


def test_a_ceph_version_that_a_patch_gives_is_checked():
    said = errors(ceph(patching({"cephImage": {"tag": "v16.2.0"}})))
    assert "spec.patches[0].merge.cephImage.tag: Rook" in said
