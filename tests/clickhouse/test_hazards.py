"""Each change that loses ClickHouse data is refused, and the harmless ones are not."""

import copy

import pytest

from moorage.base.objects import merge
from moorage.blueprint import Hazard
from tests.clickhouse.operator_model import made
from tests.support.manifests import manifest, planned, rendered, with_spec
from tests.support.paths import find
from tests.support.scenes import findings, hazards

DISK_KEY = "storage_configuration/disks/safe/key_hex"
BASE = manifest(
    "KubernetesClickHouse",
    "db",
    {
        "version": "25.8",
        "cluster": {"isEnabled": True, "shardCount": 2, "replicaCount": 2},
        "container": {"storageClass": "slow"},
    },
    public=[DISK_KEY],
)
KEEPERS = "coordination.keeperConfig"
COLD_BY_DEFAULT = {"settings.merge_tree/storage_policy": "cold"}


def policy(name, *disks):
    return {f"settings.storage_configuration/policies/{name}/volumes/main/disk": list(disks)}


def external(*nodes):
    return {"coordination": {"type": "external_keeper", "externalConfig": {"nodes": list(nodes)}}}


def tiers(*disks, folder="a"):
    disk = {"name": "s3", "endpoint": f"https://s3.example.com/{folder}/"}
    return {"storage": {"s3Disks": [disk], "policies": [{"name": "tiered", "disks": list(disks)}]}}


def in_a_file(folder, first="tier1"):
    xml = f"""<clickhouse><storage_configuration>
      <disks><s3><type>s3</type><endpoint>https://s3.example.com/{folder}/</endpoint></s3></disks>
      <policies><tiered><volumes>
        <{first}><disk>default</disk></{first}><tier2><disk>s3</disk></tier2>
      </volumes></tiered></policies>
    </storage_configuration></clickhouse>"""
    return {"files": {"config.d/disks.xml": xml}}


def patch(kind="ClickHouseInstallation", **spec):
    return {"patches": [{"target": {"kind": kind}, "merge": {"spec": spec}}]}


COLD = {"name": "cold", "spec": {"resources": {"requests": {"storage": "1Ti"}}}}


def clusters(*listed):
    templates = {"volumeClaimTemplates": [COLD]}
    return patch(configuration={"clusters": list(listed)}, templates=templates)


def shards(*listed):
    return clusters({"name": "db", "layout": {"shards": list(listed)}})


def mounting(folder):
    container = {"name": "clickhouse", "volumeMounts": [{"name": "cold", "mountPath": folder}]}
    pod = {"name": "clickhouse-pod", "spec": {"containers": [container]}}
    return patch(templates={"podTemplates": [pod], "volumeClaimTemplates": [COLD]})


def claims(document):
    return [
        item
        for obj in planned(document)
        for item in made(obj)
        if item["kind"] == "PersistentVolumeClaim"
    ]


def storage_class(expands):
    return {
        "apiVersion": "storage.k8s.io/v1",
        "kind": "StorageClass",
        "metadata": {"name": "slow"},
        "allowVolumeExpansion": expands,
    }


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"clusterName": "other"}, ["rename-cluster"]),
        ({"cluster.shardCount": 1}, ["remove-shards"]),
        ({"cluster.replicaCount": 1, f"{KEEPERS}.replicas": 3}, ["remove-replicas"]),
        ({"cluster.isEnabled": False}, ["change-coordination", "remove-replicas", "remove-shards"]),
        ({"container.persistenceEnabled": False}, ["change-persistence"]),
        ({"container.diskSize": "49Gi"}, ["shrink-volume"]),
        ({f"{KEEPERS}.diskSize": "1Gi"}, ["shrink-volume"]),
        ({"container.storageClass": "fast"}, ["change-storage-class"]),
        ({f"{KEEPERS}.storageClass": "fast"}, ["change-storage-class"]),
        (external("zk"), ["change-coordination"]),
        ({f"{KEEPERS}.replicas": 5}, ["resize-keeper"]),
        ({f"{KEEPERS}.replicas": 1}, ["resize-keeper"]),
        ({"version": "25.3"}, ["downgrade"]),
        ({f"{KEEPERS}.version": "24.8"}, ["downgrade"]),
        ({"container.claimTemplate": "b"}, ["rename-volumes"]),
        ({f"{KEEPERS}.claimTemplate": "b"}, ["rename-volumes"]),
        ({f"{KEEPERS}.clusterName": "b"}, ["rename-cluster"]),
        ({"coordination.type": "none"}, ["change-coordination"]),
        ({"container.logVolume.size": "1Gi", "container.podTemplate": "b"}, []),
        ({"version": "25.10"}, []),
        ({"version": "25.8.4.13"}, []),
        ({"version": None}, []),
        ({"cluster.shardCount": 3, "cluster.replicaCount": 3}, []),
        ({"container.diskSize": "51200Mi"}, []),
        ({"logging.level": "debug", "users": [{"name": "app"}]}, []),
    ],
)
def test_changes(change, expected):
    assert hazards(BASE, with_spec(BASE, change), cluster=claims(BASE)) == expected


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        (external("a", "b"), external("b:2181", "c"), []),
        (external("a", "b"), external("c"), ["change-coordination"]),
        (external("a"), {}, ["change-coordination"]),
        ({"container.persistenceEnabled": False}, {}, ["change-persistence"]),
        ({"version": "24.8"}, {"version": None}, ["omitted-version"]),
        ({"settings.storage_configuration/disks/s3/endpoint": "https://a"}, {}, ["change-disks"]),
        ({"cluster.isEnabled": False}, {}, []),
        (policy("cold", "a"), {}, ["change-disks"]),
        (policy("cold", "a", "b"), policy("cold", "a"), ["change-disks"]),
        (policy("cold", "a"), policy("cold", "a", "b"), []),
        ({}, policy("default", "s3"), ["change-disks"]),
        ({}, policy("cold", "s3") | COLD_BY_DEFAULT, ["change-disks"]),
        ({}, policy("cold", "default", "s3") | COLD_BY_DEFAULT, []),
        (tiers("default", "s3"), {}, ["change-disks"]),
        (tiers("default", "s3"), tiers("default"), ["change-disks"]),
        (tiers("default", "s3"), tiers("default", "s3", folder="b"), ["change-disks"]),
        (tiers("default"), tiers("default", "s3"), []),
        (in_a_file("a"), in_a_file("b"), ["change-disks"]),
        (in_a_file("a"), {}, ["change-disks"]),
        (in_a_file("a"), tiers("default", "s3"), []),
        (in_a_file("a", "hot"), tiers("default", "s3"), ["change-disks"]),
        (
            {"container.logVolume.size": "2Gi"},
            {"container.logVolume.size": "1Gi"},
            ["shrink-volume"],
        ),
        ({"container.logVolume.size": "2Gi"}, {}, []),
        (clusters({"name": "b"}), {}, ["rename-cluster"]),
        ({}, clusters({"name": "b"}), []),
        (
            clusters({"name": "b", "layout": {"shardsCount": 2}}),
            clusters({"name": "b"}),
            ["remove-shards"],
        ),
        (shards({"name": "eu"}, {"name": "us"}), {}, ["rename-cluster"]),
        (shards({"name": "eu"}, {"name": "us"}), shards({"name": "us"}, {"name": "eu"}), []),
        (
            shards({}, {"replicasCount": 3}),
            shards({"replicasCount": 3}, {"replicasCount": 2}),
            ["remove-replicas"],
        ),
        (
            shards({"templates": {"dataVolumeClaimTemplate": "cold"}}),
            shards({}),
            ["rename-volumes"],
        ),
        (mounting("/cold"), {}, ["rename-volumes"]),
        (mounting("/cold"), mounting("/cold"), []),
        ({}, {"settings.path": "/data"}, ["move-data"]),
        ({}, {"settings.path": "/var/lib/clickhouse/"}, []),
        ({}, {"settings.zookeeper/root": "/prod"}, ["change-coordination"]),
        ({f"settings.{DISK_KEY}": "aa"}, {f"settings.{DISK_KEY}": "bb"}, ["change-disk-key"]),
        ({f"secretSettings.{DISK_KEY}": "aa"}, {}, ["change-disk-key"]),
    ],
)
def test_changes_from_other_starts(before, after, expected):
    assert hazards(with_spec(BASE, before), with_spec(BASE, after)) == expected


@pytest.mark.parametrize(
    ("start", "change", "restarts"),
    [
        ({}, {"version": "25.9"}, True),
        ({}, {"profiles.default.max_remote_read_network_bandwidth_for_server": 1}, True),
        ({"cluster.isEnabled": False}, {"cluster.isEnabled": True}, True),
        (external("a", "b"), external("b", "c"), True),
        ({"secretSettings.token": "x"}, {"logging.level": "debug"}, True),
        ({"secretSettings.token": "x"}, {}, False),
        ({}, {"logging.level": "debug", "cluster.shardCount": 3}, False),
    ],
)
def test_servers_without_volumes_are_not_restarted_unasked(start, change, restarts):
    before = with_spec(BASE, {"container.persistenceEnabled": False} | start)
    assert hazards(before, with_spec(before, change)) == (["erase-unpersisted"] if restarts else [])


@pytest.mark.parametrize("section", ["labels", "annotations"])
def test_a_label_that_comes_or_goes_restarts_them_too(section):
    plain = with_spec(BASE, {"container.persistenceEnabled": False})
    marked = merge(plain, {"metadata": {section: {"team": "data"}}})
    assert hazards(plain, marked) == hazards(marked, plain) == ["erase-unpersisted"]


@pytest.mark.parametrize(("expands", "expected"), [(True, []), (False, ["volume-cannot-grow"])])
def test_growing_needs_a_class_that_expands(expands, expected):
    larger = with_spec(BASE, {"container.diskSize": "60Gi"})
    assert hazards(BASE, larger, cluster=[*claims(BASE), storage_class(expands)]) == expected


def test_the_real_claims_know_better_than_the_template():
    grown = claims(with_spec(BASE, {"container.diskSize": "80Gi"}))
    assert hazards(BASE, BASE, cluster=grown) == ["shrink-volume"]
    unnamed = with_spec(BASE, {"container.storageClass": None})
    assert (
        hazards(unnamed, BASE, cluster=claims(BASE)) == []
    )  # it names the class they already have


def test_a_keeper_that_goes_on_without_a_volume_is_only_kept_from_restarting():
    unmounted = {"templates": {"dataVolumeClaimTemplate": None}}
    bare = with_spec(BASE, patch("ClickHouseKeeperInstallation", defaults=unmounted))
    assert hazards(bare, bare) == []
    assert hazards(bare, with_spec(bare, {f"{KEEPERS}.version": "25.9"})) == ["keeper-starts-empty"]


def test_taking_over_a_keeper_that_has_no_volume():
    live = copy.deepcopy(planned(BASE))
    del find(live, "ClickHouseKeeperInstallation")["spec"]["defaults"]
    assert hazards(BASE, BASE, live=live) == [
        "downgrade",
        "keeper-starts-empty",
    ]  # it runs `latest`


@pytest.mark.parametrize(
    ("theirs", "expected"),
    [
        ({"configuration": {"zookeeper": {"root": "/prod"}}}, ["change-coordination"]),
        ({"configuration": {"files": {"s3.xml": "<storage_configuration/>"}}}, ["change-disks"]),
        ({"configuration": {"users": {"app/password": "inline"}}}, ["replace-logins"]),
        (
            {
                "configuration": {
                    "users": {"default/k8s_secret_password": "db/db-password/admin-password"}
                }
            },
            [],
        ),
        ({"defaults": {"templates": {"podTemplate": ""}}}, ["downgrade"]),
    ],
)
def test_taking_over_someone_elses_installation(theirs, expected):
    live = [
        merge(obj, {"metadata": {"labels": None}, "spec": theirs})
        if obj["kind"] == "ClickHouseInstallation"
        else obj
        for obj in planned(BASE)
    ]
    assert hazards(BASE, BASE, live=live) == expected


def test_kept_volumes_are_counted_even_without_a_record():
    assert hazards(None, BASE, cluster=claims(BASE)) == []
    assert hazards(None, with_spec(BASE, {"cluster.shardCount": 1}), cluster=claims(BASE)) == [
        "remove-shards"
    ]


def test_destroy_needs_the_volumes_to_be_marked_as_retained():
    unmarked = claims(BASE)
    unmarked[-1]["metadata"]["labels"]["clickhouse.altinity.com/reclaimPolicy"] = "Delete"
    assert hazards(BASE, None, cluster=claims(BASE)) == []
    assert hazards(BASE, None, cluster=unmarked) == ["volumes-not-retained"]
    assert hazards(BASE, None, cluster=unmarked, delete_data=True) == []
    assert hazards(with_spec(BASE, {"container.persistenceEnabled": False}), None) == [
        "erase-unpersisted"
    ]


OPERATOR = manifest("KubernetesAltinityOperator", "op")


@pytest.mark.parametrize(
    ("after", "expected"),
    [
        (None, ["abandon-installations"]),
        (with_spec(OPERATOR, {"watchNamespaces": ["db-2"]}), ["abandon-installations"]),
        (with_spec(OPERATOR, {"watchNamespaces": ["db"]}), []),
    ],
)
def test_the_operator_must_outlive_its_installations(after, expected):
    assert hazards(OPERATOR, after, objects_of=rendered, cluster=planned(BASE)) == expected


@pytest.mark.parametrize(("watched", "warned"), [(["db"], False), (["d"], True)])
def test_an_installation_that_no_operator_watches_is_warned_about(watched, warned):
    operator = rendered(with_spec(OPERATOR, {"watchNamespaces": watched}))
    found = [item for item in findings(None, BASE, others=operator) if not isinstance(item, Hazard)]
    assert any("no Altinity operator that watches db" in item.message for item in found) == warned


def test_a_keeper_that_another_installation_names_is_not_removed():
    def other(node):
        spec = BASE["spec"] | external(node) | {"namespace": "elsewhere"}
        return planned(manifest("KubernetesClickHouse", "other", spec))

    namespace = find(planned(BASE), "ClickHouseKeeperInstallation/db-keeper")["metadata"][
        "namespace"
    ]
    user = other(f"keeper-db-keeper.{namespace}.svc.cluster.local:2181")
    assert hazards(BASE, None, cluster=user, delete_data=True) == ["keeper-in-use"]
    assert hazards(BASE, BASE, cluster=user) == []
    assert hazards(BASE, None, cluster=other("keeper-db-keeper:2181"), delete_data=True) == []
