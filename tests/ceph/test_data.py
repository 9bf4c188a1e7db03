"""Where Ceph's data and its mons' stores live, and which holders must stay the same."""

import json

import pytest

from moorage.base.objects import dig
from moorage.blueprint import Hazard
from moorage.errors import ManifestError
from tests.ceph.findings import found, hazards
from tests.ceph.samples import DEVICE_SET, ceph, rook, sets, storage
from tests.released.release import LAST, run_release, unpack
from tests.support.manifests import blueprint, rendered, with_spec
from tests.support.paths import find

ENABLED = "cluster.mon.volume.enabled"
ON_NODES = with_spec(sets(), {ENABLED: False})
OWN_CLAIM = {"spec": {"resources": {"requests": {"storage": "5Gi"}}}}


def mon_claim(document):
    (release,) = blueprint(document).releases()
    claim = dig(release.merged_values, "cephClusterSpec", "mon", "volumeClaimTemplate", "spec")
    return claim and (claim.get("storageClassName"), claim["resources"]["requests"]["storage"])


@pytest.mark.parametrize(
    ("document", "expected"),
    [
        (sets(), ("gp3", "10Gi")),
        (with_spec(sets(), {"cluster.mon.volume.size": "20Gi"}), ("gp3", "20Gi")),
        (
            storage(
                deviceSets=[
                    DEVICE_SET | {"name": "local", "storageClass": "local", "portable": False},
                    DEVICE_SET,
                ]
            ),
            ("gp3", "10Gi"),
        ),
        (
            with_spec(sets(), {"helmValues.cephClusterSpec.mon.volumeClaimTemplate": OWN_CLAIM}),
            (None, "5Gi"),
        ),
        (ON_NODES, None),
        (sets(portable=False), None),
        (sets() | {"apiVersion": "kubernetes.planton.dev/v1"}, None),
        (ceph(), None),
    ],
)
def test_mons_get_claims_beside_portable_osds(document, expected):
    assert mon_claim(document) == expected


def test_a_mon_volume_needs_a_class_from_somewhere():
    with pytest.raises(ManifestError, match="is required without a portable device set"):
        blueprint(ceph({"cluster.mon.volume.size": "20Gi"}))


def test_running_mons_move_only_after_one_of_the_printed_lines():
    (refusal,) = (one for one in found(ON_NODES, sets()) if isinstance(one, Hazard))
    assert refusal.name == "changed-default"
    for value in (False, True):
        assert f"  spec.{ENABLED}: {str(value).lower()}" in refusal.advice
        assert hazards(ON_NODES, with_spec(sets(), {ENABLED: value})) == []
    assert hazards(None, sets()) == hazards(sets(), sets()) == []


def patched(values, document=None):
    patch = {"target": {"kind": "HelmRelease"}, "merge": values}
    return with_spec(document or ceph(), {"patches": [patch]})


def item(key, name, /, **spec):
    return patched({key: [{"name": name, "spec": spec}]})


def cluster(document=None, **spec):
    return patched({"cephClusterSpec": spec}, document)


_RENAMED = {"name": "data", "volumeClaimTemplates": [{"metadata": {"name": "x"}} | OWN_CLAIM]}


@pytest.mark.parametrize(
    "after",
    [
        cluster(external={"enable": True}),
        cluster(security={"kms": {"connectionDetails": {"KMS_PROVIDER": "vault"}}}),
        ceph({"helmValues.configOverride": "[mon]\nmon data = /srv/mon\n"}),
        item("cephBlockPools", "volumes", name=".nfs"),
        item("cephFileSystems", "shared", preservePoolNames=True),
        item("cephObjectStores", "s3", zone={"name": "east"}),
        item("cephObjectStores", "s3", sharedPools={"dataPoolName": "common"}),
    ],
)
def test_naming_another_place_is_a_hazard(after):
    assert hazards(ceph(), after) == ["move-data"]


def test_so_are_other_claims_for_a_device_set_and_another_folder_for_the_mons():
    renamed = cluster(sets(), storage={"storageClassDeviceSets": [_RENAMED]})
    assert hazards(sets(), renamed) == ["move-data"]
    assert hazards(ceph(), cluster(dataDirHostPath="/srv/rook")) == ["change-data-dir!"]
    assert (
        hazards(ceph(), ceph({"helmValues.configOverride": "[mon]\nmon_data_avail_warn=9"})) == []
    )


@pytest.mark.parametrize(
    ("changes", "also"),
    [({}, []), ({"objectStores[0].preservePoolsOnDelete": False}, ["CephObjectStore"])],
)
def test_only_what_rook_erases_with_its_object_can_be_lost(changes, also):
    document = ceph(changes)
    stores = blueprint(document).stores(rendered(document))
    kinds = {copy.holder.kind for store in stores for copy in store.copies if copy.holder}
    assert kinds == {"CephCluster", "CephBlockPool", *also}


def test_a_cluster_is_known_by_its_fsid_alone():
    objects = rendered(sets())
    (copy,) = (one for one in next(blueprint(sets()).stores(objects)).copies if one.holder)
    live = find(objects, "CephCluster")
    assert copy.identities(live | {"status": {"ceph": {"health": "HEALTH_ERR"}}}) == []
    assert copy.identities(live | {"status": {"ceph": {"fsid": "one"}}}) == ["one"]


def test_rook_leaves_alone_the_crush_rules_that_no_pool_uses_yet():
    settings = find(rendered(rook()), "ConfigMap/rook-ceph-operator-config")
    assert settings["data"]["ROOK_DELETE_UNUSED_CRUSH_RULES"] == "false"


@pytest.mark.long
def test_mons_that_the_last_release_left_on_nodes_stop_one_apply(empty_cluster, tmp_path):
    document, file = with_spec(sets(), {"createNamespace": True}), tmp_path / "ceph.yaml"
    rendered(document)  # skips without the chart
    file.write_text(json.dumps(document))
    run_release(unpack(LAST, tmp_path), empty_cluster, "apply", "--yes", "--sandbox", file)
    with empty_cluster.unwritten():
        assert "changed-default" in empty_cluster.sandboxed("apply", "--yes", file).expect(3).err
    for has_claims in (False, True):
        followed = with_spec(document, {ENABLED: has_claims})
        empty_cluster.sandboxed("apply", "--yes", followed).expect(0)
        mon = empty_cluster.get("CephCluster", "ceph", "rook-ceph")["spec"]["mon"]
        assert ("volumeClaimTemplate" in mon) == has_claims
