"""Rook and Ceph move in exactly as they run."""

import pytest

from moorage.base.objects import merge
from moorage.blueprint import HelmRelease
from moorage.charts.rendering import Capabilities, Renderer
from moorage.components.ceph import versions
from moorage.errors import MoorageError
from moorage.importing import exactness
from tests.ceph import test_cluster_fields, test_operator_fields
from tests.ceph.samples import NEWEST, OLDEST, VERSIONS, ceph, node, rook
from tests.support.importing import assert_round_trip, from_values, install, move_in
from tests.support.manifests import blueprint, notices, rendered, with_spec
from tests.support.paths import at
from tests.support.upstream import EXAMPLES

KINDS = ("CephCluster", "CephBlockPool", "CephFilesystem", "CephObjectStore", "StorageClass")
STORAGE_NODES = {
    "nodeAffinity": {
        "requiredDuringSchedulingIgnoredDuringExecution": {
            "nodeSelectorTerms": [{"matchExpressions": [{"key": "storage", "operator": "Exists"}]}]
        }
    }
}
CLAIM = {"storageClassName": "gp3", "resources": {"requests": {"storage": "1Ti"}}}
TUNED = {
    "toolbox": {"enabled": True},
    "cephClusterSpec": {
        "dashboard": {"ssl": False, "urlPrefix": "/ceph"},
        "mgr": {"modules": [{"name": "insights", "enabled": True}]},
        "cephConfig": {"osd": {"osd_max_backfills": "2"}},
        "labels": {"all": {"team": "storage"}},
        "network": {"connections": {"requireMsgr2": True}},
        "resources": {"osd": {"limits": {"memory": "8Gi"}}},
        "storage": {
            "useAllNodes": False,
            "useAllDevices": False,
            "nodes": [
                {"name": name, "devices": [{"name": "sdb", "config": {"osdsPerDevice": "2"}}]}
                for name in ("n1", "n2", "n3")
            ],
        },
    },
    "cephBlockPools": [
        {
            "name": "fast",
            "spec": {"replicated": {"size": 2}, "parameters": {"compression_mode": "passive"}},
            "storageClass": {
                "enabled": True,
                "name": "fast",
                "allowVolumeExpansion": False,
                "mountOptions": ["discard"],
                "parameters": {"imageFeatures": "layering,fast-diff"},
            },
        }
    ],
    "cephObjectStores": [],
}
UNUSUAL = {
    "clusterName": "main",
    "cephClusterSpec": {
        "placement": {"all": STORAGE_NODES, "osd": {"tolerations": [{"operator": "Exists"}]}},
        "resources": {"mon": None, "mgr": {"limits": None}},
        "storage": {
            "nodes": [{"name": "n1", "devices": [{"fullpath": "/dev/disk/by-id/x"}]}],
            "storageClassDeviceSets": [
                {"name": "set1", "count": 3, "volumeClaimTemplates": [{"spec": CLAIM}]}
            ],
        },
    },
    "cephBlockPools": [
        {
            "name": "coded",
            "spec": {"erasureCoded": {"dataChunks": 4, "codingChunks": 2}},
            "storageClass": {"enabled": False},
        }
    ],
    "cephFileSystems": [
        {
            "name": "home",
            "spec": {
                "metadataPool": {"replicated": {"size": 3}},
                "dataPools": [{"name": name, "replicated": {"size": 3}} for name in ("a", "data0")],
                "metadataServer": {"activeCount": 2},
            },
            "storageClass": {"enabled": True, "name": "home", "pool": "a"},
        }
    ],
    "cephObjectStores": None,
}


def by_helm(chart, version, values):
    release = HelmRelease("mine", "rook-ceph", versions.chart(chart, version[1:]), values)
    return Renderer().objects(release, values, Capabilities())


def working_parts(objects):
    """All of each object but its own labels and annotations, which restart nothing."""
    return [obj | {"metadata": {"name": obj["metadata"]["name"]}} for obj in objects]


def preserved(obj):
    """The one change that an import makes."""
    is_filesystem = obj["kind"] == "CephFilesystem"
    return merge(obj, {"spec": {"preserveFilesystemOnDelete": True}}) if is_filesystem else obj


def imported(folder, values, version=NEWEST, chart="rook-ceph-cluster"):
    return from_values(folder, f"{chart}@{version}", values, "mine", "rook-ceph")


@pytest.mark.parametrize("name", ["ceph.yaml", "ceph-cloud.yaml"])
def test_the_examples_survive_an_import(name):
    assert_round_trip(EXAMPLES / name)


def proven(base, proof):
    return with_spec(base, proof.given | {proof.field: proof.value})


@pytest.mark.parametrize("proof", test_cluster_fields.PROOFS, ids=str)
@pytest.mark.long
def test_every_field_of_a_cluster_survives_an_import(proof):
    lists = ("blockPools", "filesystems", "objectStores")  # each makes an import slower
    base = ceph({key: [] for key in lists if not proof.field.startswith(key)})
    if proof.field.endswith("preservePoolsOnDelete"):  # an import never lets pools go with it
        with pytest.raises(AssertionError, match="preservePoolsOnDelete"):
            assert_round_trip(proven(base, proof))
    else:
        assert_round_trip(proven(base, proof))


@pytest.mark.parametrize(("version", "proof"), test_operator_fields.CASES, ids=str)
@pytest.mark.long
def test_every_field_of_the_operator_survives_an_import(version, proof):
    assert_round_trip(proven(rook(operatorVersion=version), proof))


@pytest.mark.parametrize(
    ("version", "values"),
    [*((version, {}) for version in VERSIONS), (OLDEST, TUNED), (NEWEST, UNUSUAL)],
)
def test_a_cluster_comes_out_as_it_runs(tmp_path, version, values):
    manifest = imported(tmp_path, values, version).manifest
    before, after = by_helm("rook-ceph-cluster", version, values), rendered(manifest)
    exactness.require_same(working_parts(map(preserved, before)), working_parts(after))
    assert manifest["spec"]["cephImage"]["tag"] in at(before, "CephCluster:spec.cephVersion.image")


def test_the_charts_samples_and_its_hunger_for_disks_are_written_out(tmp_path):
    found = imported(tmp_path, {"toolbox": {"enabled": True}})
    spec = found.manifest["spec"]
    assert spec["cluster"] == {"storage": {"useAllDevices": True}}
    assert spec["blockPools"] == [
        {"name": "ceph-blockpool", "storageClass": {"name": "ceph-block", "isDefault": True}}
    ]
    assert [one for one in found.notices if one.level == "warning"] == []


def test_a_patch_is_said_to_replace_only_what_the_manifest_says_of_a_pool():
    def patched(pool):
        merge = {"cephBlockPools": [{"name": "volumes", "spec": pool}]}
        patches = [{"target": {"kind": "HelmRelease"}, "merge": merge}]
        return notices(ceph({"blockPools[0].replicatedSize": 4}, patches=patches))

    assert "spec.blockPools[0].replicatedSize: is replaced" in patched({"replicated": {"size": 5}})
    assert "is replaced" not in patched({"failureDomain": None})


def test_an_image_left_over_from_an_older_chart_is_the_one_that_stays(tmp_path):
    older = {"cephClusterSpec": {"cephVersion": {"image": "quay.io/ceph/ceph:v19.2.6"}}}
    manifest = imported(tmp_path, older | {"toolbox": {"enabled": True}}).manifest
    assert at(rendered(manifest), "CephCluster:spec.cephVersion.image").endswith(":v19.2.6")


@pytest.mark.parametrize("version", [NEWEST, OLDEST])
def test_a_credential_among_cephs_options_is_never_printed(tmp_path, version):
    values = {
        "configOverride": "[global]\nrgw_keystone_admin_password = hunter2\n",
        "cephClusterSpec": {
            "cephConfig": {"client": {"rgw_crypt_default_encryption_key": "hunter2"}}
        },
    }
    found = imported(tmp_path, values, version)
    assert "hunter2" not in f"{found.manifest} {list(map(str, found.notices))}"
    spec = found.manifest["spec"]["helmValues"]["cephClusterSpec"]
    assert ("cephConfigFromSecret" in spec) == (version == NEWEST)


@pytest.mark.parametrize("version", VERSIONS[1:])
def test_the_drivers_settings_stay_as_they_are(tmp_path, version):
    csi = {"provisionerReplicas": 1, "rbdPodLabels": "a=b", "enableCephfsDriver": False}
    values = {"crds": {"enabled": False}, "monitoring": {"enabled": True}, "csi": csi}
    manifest = imported(tmp_path, values, version, "rook-ceph").manifest
    assert manifest["spec"]["csi"] == {"provisionerReplicas": 1, "enableCephfsDriver": False}
    before, after = by_helm("rook-ceph", version, values), rendered(manifest)
    exactness.require_same(working_parts(before), working_parts(after))


def test_an_export_is_refused_if_a_patch_brings_the_charts_disks_back():
    unset = {"cephClusterSpec": {"storage": {"useAllDevices": None, "deviceFilter": None}}}
    document = ceph(patches=[{"target": {"kind": "HelmRelease"}, "merge": unset}])
    (refusal,) = blueprint(document).first_export_errors
    assert "nothing says which disks to use" in refusal.message


def test_a_difference_that_is_left_stops_the_import():
    pool = {"kind": "CephBlockPool", "metadata": {"name": "a"}, "spec": {"size": 3}}
    exactness.require_same([pool], [merge(pool, {"spec": {"class": None}})])
    with pytest.raises(MoorageError, match=r"would change CephBlockPool a spec\.size"):
        exactness.require_same([pool], [merge(pool, {"spec": {"size": 2}})])


@pytest.mark.long
def test_releases_of_plain_helm_move_in_and_nothing_restarts(cluster):
    namespace = "rook-ceph"
    cluster.put(*map(node, ("n1", "n2", "n3")))
    drivers = {
        "operatorConfig": {"namespace": namespace},
        "drivers": {
            name: {"name": f"{namespace}.{name}.csi.ceph.com", "enabled": name in ("rbd", "cephfs")}
            for name in ("rbd", "cephfs", "nfs", "nvmeof")
        },
    }
    install(cluster, "rook-ceph", namespace, f"rook-ceph-{NEWEST}", {"logLevel": "DEBUG"})
    install(cluster, "ceph-csi-drivers", namespace, "ceph-csi-drivers-1.0.4", drivers)
    install(cluster, "storage", namespace, f"rook-ceph-cluster-{NEWEST}", TUNED)

    def live():
        found = [
            preserved(obj)
            for kind in (*KINDS, "Driver", "OperatorConfig", "Deployment")
            for obj in cluster.list(kind, "" if kind == "StorageClass" else namespace)
        ]
        return {obj["metadata"]["uid"]: obj.get("spec") or obj["parameters"] for obj in found}

    before = live()
    _, operator_plan = move_in(cluster, "rook-ceph", namespace)
    document, plan = move_in(cluster, "storage", namespace)

    assert live() == before
    assert operator_plan["restarts"] == plan["restarts"] == []
    spec = document["spec"]
    assert spec["dashboard"] == {"tls": False, "urlPrefix": "/ceph"}
    assert spec["cephConfig"] == {"osd": {"osd_max_backfills": "2"}}
    assert spec["cluster"]["mgr"] == {"modules": [{"name": "insights"}]}
    assert spec["blockPools"][0]["storageClass"] == {
        "name": "fast",
        "mountOptions": ["discard"],
        "parameters": {"imageFeatures": "layering,fast-diff"},
    }


def test_imported_mons_stay_on_their_nodes(tmp_path):
    claims = [{"metadata": {"name": "data"}, "spec": CLAIM}]
    one = {"name": "set1", "count": 3, "portable": True, "volumeClaimTemplates": claims}
    values = {"cephClusterSpec": {"storage": {"storageClassDeviceSets": [one]}}}
    document = imported(tmp_path, values).manifest
    assert document["spec"]["cluster"]["mon"] == {"volume": {"enabled": False}}


def test_a_policy_that_erases_data_is_not_carried_over(tmp_path):
    pools = {"metadataPool": {"replicated": {"size": 3}}, "dataPool": {"replicated": {"size": 3}}}
    store = {
        "name": "s3",
        "spec": pools | {"preservePoolsOnDelete": False, "gateway": {"port": 80}},
    }
    values = {
        "cephClusterSpec": {"cleanupPolicy": {"confirmation": "yes-really-destroy-data"}},
        "cephFileSystems": UNUSUAL["cephFileSystems"],
        "cephObjectStores": [store | {"storageClass": {"enabled": False}}],
    }
    found = imported(tmp_path, values)
    objects = rendered(found.manifest)
    assert at(objects, "CephObjectStore:spec.preservePoolsOnDelete") is True
    assert at(objects, "CephFilesystem:spec.preserveFilesystemOnDelete") is True
    assert at(objects, "CephCluster:spec.cleanupPolicy.confirmation") == ""
    assert str(found.notices).count("so the manifest sets") == 3
