"""No change moves data or shortens a retention unasked, and a lost volume is noticed."""

import re

import pytest
import yaml

import moorage
from moorage.base.objects import dig, merge
from moorage.blueprint import Hazard
from moorage.blueprint.workloads import is_ready
from moorage.components.clickhouse.server.object_kinds import UPKEEP
from moorage.components.clickhouse.server.settings.files import as_read
from moorage.engines.base import Options
from moorage.run import order
from moorage.run.runner import plan_run
from moorage.run.targets import Engines
from tests.clickhouse import engine
from tests.clickhouse.operator_model import altinity_operator
from tests.clickhouse.test_hazards import BASE, COLD, KEEPERS, claims, external, mounting, patch
from tests.support import roles
from tests.support.cluster import eventually
from tests.support.manifests import blueprint, manifest, planned, with_spec
from tests.support.paths import find
from tests.support.scenes import StaticCluster, findings, hazards
from tests.support.upstream import real_crds

CHI, CHK = "ClickHouseInstallation", "ClickHouseKeeperInstallation"
DATA, MOVED = "/var/lib/clickhouse", ["move-data"]
SCRATCH = [{"name": "scratch", "emptyDir": {}}]


def server(volumes=None, **container):
    spec = {"containers": [{"name": "clickhouse", **container}]}
    pod = {"name": "clickhouse-pod", "spec": spec | ({"volumes": volumes} if volumes else {})}
    return patch(templates={"podTemplates": [pod], "volumeClaimTemplates": [COLD]})


def keeper(**container):
    spec = {"containers": [{"name": "clickhouse-keeper", **container}]}
    return patch(CHK, templates={"podTemplates": [{"name": "clickhouse-keeper-pod", "spec": spec}]})


def mount(name, folder, **rest):
    return {"volumeMounts": [{"name": name, "mountPath": folder, **rest}]}


def xml(text, name="config.d/z.xml"):
    return {"files": {name: f"<clickhouse>{text}</clickhouse>"}}


def in_yaml(text):
    return {"files": {"config.d/z.yaml": text}}


def managed(kind=CHI, **management):
    return patch(kind, defaults={"storageManagement": management})


OTHER_KEEPER = xml('<zookeeper replace="1"><node><host>other</host></node></zookeeper>')
KEEPER_DIR = keeper(env=[{"name": "CLICKHOUSE_DATA_DIR", "value": "/tmp/k"}])
MOVES = {
    "an emptyDir over the data": server(SCRATCH, **mount("scratch", DATA)),
    "an emptyDir over the tables": server(SCRATCH, **mount("scratch", f"{DATA}/store")),
    "a volume of the claim's name": server([{"name": "data-volume", "emptyDir": {}}]),
    "a subPath": server(**mount("data-volume", DATA, subPath="x")),
    "another template's claim": server(**mount("cold", DATA)),
    "path on the command line": server(args=["--", "--path=/tmp/x"]),
    "another configuration file": server(env=[{"name": "CLICKHOUSE_CONFIG", "value": "/c.xml"}]),
    "path in a setting": {"settings.path": f"{DATA}/x/"},
    "SQL users elsewhere": {"settings.user_directories/local_directory/path": "/tmp/access/"},
    "an emptyDir over SQL users": server(SCRATCH, **mount("scratch", f"{DATA}/access")),
    "path in XML": xml("<path>/tmp/x/</path>"),
    "path from a variable": xml('<path from_env="DATA"/>'),
    "path in YAML": in_yaml("path: /tmp/x/"),
    "path in YAML with a root": in_yaml("clickhouse: {path: /tmp/x/}"),
    "another Keeper in XML": OTHER_KEEPER,
    "another Keeper in YAML": in_yaml("zookeeper: {node: [{host: a}, {host: b}]}"),
    "another Keeper in a setting": {"settings.zookeeper/node/host": "other"},
    "no Keeper": xml('<zookeeper remove="1"/>'),
    "a root in XML": xml("<zookeeper><root>/x</root></zookeeper>"),
    "a root in YAML": in_yaml("zookeeper: {root: /x}"),
    "another shard macro": {"settings.macros/shard": "one"},
    "the Keeper's variable": KEEPER_DIR,
    "the Keeper's subPath": keeper(**mount("data-volume", f"{DATA}-keeper", subPath="x")),
}


@pytest.mark.parametrize("change", MOVES.values(), ids=MOVES)
def test_a_move_is_refused_once_and_so_is_the_way_back(change):
    moved = with_spec(BASE, change)
    found = [one.name for one in findings(BASE, moved) if isinstance(one, Hazard)]
    assert found == MOVED
    assert "move-data" in hazards(moved, BASE)
    assert hazards(moved, moved) == []


@pytest.mark.parametrize("key", ["storage_path", "log_storage_path", "snapshot_storage_path"])
def test_the_keepers_own_settings_move_its_data(key):
    change = patch(CHK, configuration={"settings": {f"keeper_server/{key}": "/tmp/k"}})
    assert hazards(BASE, with_spec(BASE, change)) == ["move-data", "restart-keepers"]


def test_a_further_volume_can_move_too():
    inside = server(**mount("cold", "/cold", subPath="x"))
    assert hazards(with_spec(BASE, mounting("/cold")), with_spec(BASE, inside)) == MOVED


@pytest.mark.parametrize(
    "change",
    [
        server(**mount("data-volume", DATA)),
        server(SCRATCH, **mount("scratch", f"{DATA}/tmp")),
        mounting("/cold"),
        server("malformed", args=5, env=[3]),
        in_yaml(f"path: {DATA}/"),
        in_yaml("zookeeper: {session_timeout_ms: 9000}"),
        in_yaml("a: &a [*a"),
        xml("<zookeeper><node><host>keeper-db-keeper</host></node></zookeeper>"),
        {"settings.macros/region": "eu"},
    ],
)
def test_what_leaves_the_data_where_it_is_passes(change):
    assert hazards(BASE, with_spec(BASE, change)) == []


def test_taking_the_claims_from_the_operator_is_refused():
    changed = with_spec(BASE, managed(provisioner="StatefulSet"))
    assert (hazards(BASE, changed), hazards(changed, changed)) == (["move-data"], [])


@pytest.mark.parametrize(
    ("named", "name"),
    [
        ({"container.claimTemplate": "b"}, "rename-volumes"),
        ({f"{KEEPERS}.claimTemplate": "b"}, "rename-volumes"),
        ({"cluster.name": "b"}, "rename-cluster"),
        ({"settings.zookeeper/root": "/b"}, "change-coordination"),
    ],
)
@pytest.mark.parametrize("other", [in_yaml("path: /x"), OTHER_KEEPER, KEEPER_DIR])
def test_a_hazard_of_its_own_hides_no_other_move(named, name, other):
    assert hazards(BASE, with_spec(BASE, named)) == [name]
    assert hazards(BASE, with_spec(BASE, named | other)) == sorted([name, "move-data"])


@pytest.mark.parametrize(
    ("kind", "change", "folder"), [(CHI, server, DATA), (CHK, keeper, f"{DATA}-keeper")]
)
def test_a_second_mount_of_the_data_volume_keeps_the_first(kind, change, folder):
    twice = with_spec(BASE, change(**mount("data-volume", "/backup")))
    pod = dig(find(planned(twice), kind), "spec", "templates", "podTemplates", 0, "spec")
    mounts = {one["mountPath"]: one["name"] for one in pod["containers"][0]["volumeMounts"]}
    assert mounts == {"/backup": "data-volume", folder: "data-volume"}
    assert hazards(BASE, twice) == []


def test_a_data_volume_that_is_used_elsewhere_gets_no_mount_and_has_not_moved():
    moved = with_spec(BASE, server(**mount("data-volume", "/data")) | {"settings.path": "/data/"})
    assert f"'{DATA}'" not in repr(find(planned(moved), CHI))
    assert hazards(BASE, moved) == MOVED  # the image names the folder of SQL users apart
    users = {"settings.user_directories/local_directory/path": "/data/access/"}
    assert hazards(BASE, with_spec(moved, users)) == []


def test_files_are_read_as_the_engine_reads_them():
    files = {
        "config.d/a.xml": "<clickhouse><macros><a>1</a><b>1</b></macros></clickhouse>",
        "config.d/b.xml": '<yandex><macros replace="1"><c>2</c><d>2</d><e>2</e></macros></yandex>',
        "config.d/c.xml": "<clickhouse><macros><c>3</c></macros></clickhouse>",
        "config.d/d.xml": '<clickhouse><macros><d remove="1"/></macros></clickhouse>',
    }
    with engine.started({"files": files}) as ask:
        rows = ask("SELECT concat('macros/', macro), substitution FROM system.macros")
    assert as_read({}, {}, files) == dict(row.split("\t") for row in rows.splitlines())
    # The library is built without YAML.
    same = {"config.d/b.xml": None, "b.yaml": "macros: {'@replace': replace, c: 2, d: 2, e: 2}"}
    assert as_read({}, {}, files | same) == as_read({}, {}, files)


@pytest.mark.parametrize(
    "change",
    [
        managed(reclaimPolicy="Delete"),
        managed(CHK, reclaimPolicy="Delete"),
        managed(reclaimPolicy=None),
        patch(
            templates={"volumeClaimTemplates": [{"name": "data-volume", "reclaimPolicy": "Delete"}]}
        ),
    ],
)
def test_volumes_stay_marked_retain(change):
    exposed = with_spec(BASE, change)
    assert hazards(BASE, exposed) == ["volumes-not-retained"]
    assert hazards(exposed, exposed) == hazards(exposed, BASE) == []


DAYS, OWN = "logging.retentionDays", "settings.text_log/ttl"
BUCKET = {"backup.s3": {"endpoint": "https://s3.example.com", "bucket": "backups"}}


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({DAYS: 90}, {DAYS: 7}),
        ({DAYS: 90}, {}),
        ({DAYS: 0}, {DAYS: 365}),
        ({DAYS: 90}, {DAYS: 0}),  # the operator bounds three of them
        ({OWN: "event_date + INTERVAL 1 YEAR"}, {}),
        ({}, {OWN: "event_date + INTERVAL 2 DAY"}),
        ({}, {OWN: "event_time + INTERVAL 12 HOUR"}),
        ({}, {OWN: "event_date + toIntervalDay(1)"}),
        ({}, {OWN: "event_date + 1"}),
        (BUCKET | {"backup.keep": 90}, BUCKET | {"backup.keep": 30}),
        (BUCKET | {"backup.keep": 90}, BUCKET),
    ],
)
def test_a_shorter_retention_is_refused_and_the_advice_keeps_it(before, after):
    before, after = with_spec(BASE, before), with_spec(BASE, after)
    (hazard,) = (one for one in findings(before, after) if isinstance(one, Hazard))
    assert hazard.name == "shorten-retention"
    field, value = re.fullmatch(r"Set spec\.(\S+): (.+)", hazard.advice).groups()
    assert hazards(before, with_spec(after, {field: yaml.safe_load(value)})) == []


def test_a_file_shortens_a_retention_too():
    in_file = xml("<text_log><ttl>event_date + INTERVAL 1 DAY DELETE</ttl></text_log>")
    assert hazards(BASE, with_spec(BASE, in_file)) == ["shorten-retention"]


@pytest.mark.parametrize(("before", "after"), [(7, 90), (7, None), (30, 0), (None, 30), (0, 0)])
def test_a_retention_that_is_no_shorter_passes(before, after):
    assert hazards(with_spec(BASE, {DAYS: before}), with_spec(BASE, {DAYS: after})) == []


def spare_copies(change):
    document = with_spec(BASE, change)
    stores = blueprint(document).stores(planned(document))
    return {one.name: one.spare for one in stores if any(copy.holder for copy in one.copies)}


def test_what_each_store_can_lose():
    assert spare_copies({}) == {"shard 0": 1, "shard 1": 1, "the Keeper": 1}
    assert spare_copies({"coordination.type": "none"}) == {"shard 0": 0, "shard 1": 0}
    assert spare_copies({f"{KEEPERS}.replicas": 5})["the Keeper"] == 2
    assert spare_copies(mounting("/cold"))["the volume cold of shard 1"] == 1
    assert spare_copies({"container.persistenceEnabled": False}) == {"the Keeper": 1}


@pytest.mark.parametrize("kind", [CHI, CHK])
def test_the_operator_gets_a_new_task_only_for_a_claim_that_is_gone(kind):
    obj = find(planned(BASE), kind)
    task, own = obj["spec"]["taskID"], [one for one in claims(BASE) if "-0-1-0" not in str(one)]
    done = obj | {"status": {"status": "Completed", "taskIDsCompleted": [task]}}

    def patches(live, present):
        return [one.patch for one in UPKEEP.writes(live, StaticCluster(present), 0)]

    assert patches(done, own) == [{"spec": {"taskID": f"{task}-2"}}]
    assert patches(done, claims(BASE)) == patches(obj, own) == []
    assert patches(merge(done, {"metadata": {"deletionTimestamp": "now"}}), own) == []


def lose(cluster, namespace, *hosts):
    for host in hosts:
        if workload := cluster.get("StatefulSet", host, namespace):
            cluster.client.delete(workload)
        if pod := cluster.get("Pod", f"{host}-0", namespace):
            cluster.client.delete(pod)
        cluster.delete("PersistentVolumeClaim", f"data-volume-{host}-0", namespace)
    gone = {f"data-volume-{host}-0" for host in hosts}
    eventually(lambda: gone.isdisjoint(cluster.names("PersistentVolumeClaim", namespace)))


def replicated(cluster, namespace, change):
    cluster.put(*real_crds("clickhouse*"))
    spec = {"namespace": namespace, "createNamespace": True, "version": "25.8"}
    spec["cluster"] = {"isEnabled": True, "replicaCount": 2}
    document = with_spec(manifest("KubernetesClickHouse", "db", spec), change)
    cluster.run("apply", "--yes", document).expect(0)
    return document


def test_a_lost_replica_is_refilled_and_a_lost_shard_is_refused(cluster, namespace):
    with cluster.playing(roles.kubelet, altinity_operator):
        document = replicated(cluster, namespace, {})
        apply = ("apply", "--yes", "--timeout", "30", document)
        lose(cluster, namespace, "chi-db-db-0-1")
        assert "shard 0 has lost 1 of its 2 replicas" in cluster.run(*apply).expect(0).text
        assert "has lost" not in cluster.run("status", "--check", document).expect(0).text

        lose(cluster, namespace, "chi-db-db-0-0", "chi-db-db-0-1")
        refusal = cluster.run(*apply).expect(3).err
        assert "db:lost-data" in refusal
        assert "moorage restore" in refusal
        assert "lost-data" in cluster.run("status", "--check", document).expect(4).text
        assert "-chi-" not in str(cluster.names("PersistentVolumeClaim", namespace))
        cluster.run(*apply, "--allow", "db:lost-data").expect(0)
        cluster.run("status", "--check", document).expect(0)
        cluster.run("plan", "--detailed-exitcode", document).expect(0)


@pytest.mark.long
def test_the_first_applies_of_a_restore_bring_lost_servers_up(cluster, namespace):
    with cluster.playing(roles.kubelet, altinity_operator):
        document = replicated(cluster, namespace, external("zk"))
        lose(cluster, namespace, "chi-db-db-0-0", "chi-db-db-0-1")
        options = Options(
            writing=True,
            timeout=30,
            only_stages=frozenset({"passwords", "servers"}),
            solved=frozenset({"lost-data"}),
        )
        engines = Engines(moorage.Target(kubeconfig=cluster.kubeconfig), options.progress)
        members = order.assemble(moorage.load(document))
        plan_run(members, engines, options, (), destroying=False).carry_out(None)
        assert list(map(is_ready, cluster.list("Pod", namespace))) == [True, True]


@pytest.mark.long
def test_a_keeper_may_lose_a_minority_of_its_volumes(cluster, namespace):
    with cluster.playing(roles.kubelet, altinity_operator):
        document = replicated(cluster, namespace, {})
        apply = ("apply", "--yes", "--timeout", "30", document)
        lose(cluster, namespace, "chk-db-keeper-default-0-2")
        assert "the Keeper has lost 1 of its 3" in cluster.run(*apply).expect(0).text
        lose(cluster, namespace, "chk-db-keeper-default-0-0", "chk-db-keeper-default-0-1")
        assert "SYSTEM RESTORE DATABASE REPLICA" in " ".join(
            cluster.run(*apply).expect(3).err.split()
        )
        cluster.run(*apply, "--allow", "db:lost-data").expect(0)
        cluster.run("status", "--check", document).expect(0)
