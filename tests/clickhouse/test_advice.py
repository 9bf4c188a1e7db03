"""For every hazard, doing what its advice says leads to a change that is not refused."""

import copy
import re
from dataclasses import dataclass, field, replace

import pytest
import yaml

import moorage
from moorage.base.objects import Ref, merge
from moorage.blueprint import Hazard
from moorage.components.clickhouse import operator, server
from moorage.components.clickhouse.server.hazards import keeper_path
from tests.clickhouse import test_hazards
from tests.clickhouse.test_hazards import BASE, DISK_KEY, KEEPERS, claims, storage_class
from tests.clickhouse.test_rules import operator as operator_objects
from tests.support.manifests import errors, manifest, planned, rendered, with_spec
from tests.support.paths import find
from tests.support.scenes import findings
from tests.support.upstream import real_crds

CHI, CHK = "ClickHouseInstallation", "ClickHouseKeeperInstallation"
ROOT = "coordination.externalConfig.root"
PEERS, STEP = "networkPolicy.allowPeersFrom", "cluster.interserverCredentials"


@dataclass(frozen=True)
class Change:
    before: dict | None
    after: dict | None
    scene: dict = field(default_factory=dict)

    def refusals(self):
        found = findings(self.before, self.after, **self.scene)
        return {one.name: one for one in found if isinstance(one, Hazard)}


def change(after, before=None, **scene):
    start = with_spec(BASE, before or {})
    return Change(start, None if after is None else with_spec(start, after), scene)


def theirs(kind, patch):
    """Our own objects, but for one that someone else wrote."""
    live = [merge(obj, patch) if obj["kind"] == kind else obj for obj in planned(BASE)]
    return Change(BASE, BASE, {"live": [obj for obj in live if obj["kind"] != "Namespace"]})


def configured(**configuration):
    return theirs(CHI, {"metadata": {"labels": None}, "spec": {"configuration": configuration}})


def external(*nodes):
    """At the top of the Keeper, where namesakes meet."""
    return test_hazards.external(*nodes) | {ROOT: "/"}


def elsewhere(name, changes):
    return with_spec(merge(BASE, {"metadata": {"name": name}}), changes | {"namespace": "other"})


# Ways to follow advice. Each checks that the advice says so, and gives the change that results.


def set_what_it_names(stuck, hazard):
    fields = re.findall(r"spec\.([\w./]+): (\S+?)(?=\.? |\.?$)", hazard.advice)
    assert fields
    values = {name: yaml.safe_load(value) for name, value in fields}
    return replace(stuck, after=with_spec(stuck.after, values))


def edit(words, changes):
    def follow(stuck, hazard):
        assert words in hazard.advice
        return replace(stuck, after=with_spec(stuck.after, changes))

    return follow


def act(words, **scene):
    def follow(stuck, hazard):
        assert words in hazard.advice
        return replace(stuck, scene=stuck.scene | scene)

    return follow


def install_under_another_name(stuck, hazard):
    assert "Install under another name" in hazard.advice
    renamed = merge(stuck.after, {"metadata": {"name": "db2"}, "spec": {"namespace": "db"}})
    return Change(None, renamed, {"cluster": stuck.scene["live"]})


def allow(stuck, hazard):
    assert "allow this" in hazard.advice.lower()
    assert hazard.overridable


LAYOUT = {"shardsCount": 2, "replicasCount": 2}
LONG, UNPERSISTED = "a-name-above-fifteen", {"container.persistenceEnabled": False}
OTHER_CLAIMS = copy.deepcopy(find(planned(BASE), CHI)["spec"])
OTHER_CLAIMS["defaults"]["templates"]["dataVolumeClaimTemplate"] = "theirs"
OTHER_CLAIMS["templates"]["volumeClaimTemplates"][0]["name"] = "theirs"
UNMARKED = [
    merge(claim, {"metadata": {"labels": {"clickhouse.altinity.com/reclaimPolicy": "Delete"}}})
    for claim in claims(BASE)
]
KEEPER_USER = planned(elsewhere("user", external("keeper-db-keeper.db")))
NAMESAKE = planned(elsewhere("db", external("zk.shared.svc.cluster.local:2181")))
DISK = "settings.storage_configuration/disks/s3/endpoint"
OPERATOR = manifest("KubernetesAltinityOperator", "op")

CASES = [
    ("rename-cluster", change({"clusterName": "other"}), set_what_it_names),
    ("rename-cluster", change({"clusterName": None}, {"clusterName": LONG}), set_what_it_names),
    ("rename-cluster", change({"cluster.name": "main"}), set_what_it_names),
    ("rename-cluster", change({"clusterName": "b", "cluster.name": "c"}), set_what_it_names),
    (
        "rename-cluster",
        configured(clusters=[{"name": "main", "layout": LAYOUT}]),
        set_what_it_names,
    ),
    (
        "rename-cluster",
        configured(clusters=[{"name": "Main", "layout": LAYOUT}]),
        install_under_another_name,
    ),
    (
        "rename-cluster",
        configured(clusters=[{"name": "a"}, {"name": "b"}]),
        install_under_another_name,
    ),
    ("rename-volumes", theirs(CHI, {"spec": OTHER_CLAIMS}), set_what_it_names),
    ("rename-volumes", change({f"{KEEPERS}.claimTemplate": "b"}), set_what_it_names),
    (
        "rename-volumes",
        Change(None, with_spec(BASE, {"container.claimTemplate": "b"}), {"cluster": claims(BASE)}),
        set_what_it_names,
    ),
    ("rename-cluster", change({f"{KEEPERS}.clusterName": "b"}), set_what_it_names),
    ("rename-cluster", change({f"{KEEPERS}.name": "b"}), set_what_it_names),
    ("remove-shards", change({"cluster.shardCount": 1}), set_what_it_names),
    ("remove-shards", change({"cluster.isEnabled": False}), set_what_it_names),
    (
        "remove-shards",
        Change(None, with_spec(BASE, {"cluster": {}}), {"cluster": claims(BASE)}),
        set_what_it_names,
    ),
    ("remove-replicas", change({"cluster.replicaCount": 1}), set_what_it_names),
    ("change-persistence", change(UNPERSISTED), set_what_it_names),
    (
        "change-persistence",
        change({"container.persistenceEnabled": True}, UNPERSISTED),
        set_what_it_names,
    ),
    ("erase-unpersisted", change({"version": "25.9"}, UNPERSISTED), allow),
    ("erase-unpersisted", change(None, UNPERSISTED), act("--delete-data", delete_data=True)),
    (
        "change-coordination",
        change(external("b"), external("a")),
        edit("Keep one of the old nodes", external("a", "b")),
    ),
    ("change-coordination", change(external("a")), allow),
    ("change-coordination", change({ROOT: "/b"}, external("a") | {ROOT: "/a"}), set_what_it_names),
    ("change-coordination", change({ROOT: None}, external("a") | {ROOT: "/a"}), set_what_it_names),
    ("change-coordination", change({ROOT: "/a"}, external("a") | {ROOT: "/"}), set_what_it_names),
    ("change-coordination", change({ROOT: "/"}, external("a") | {ROOT: None}), set_what_it_names),
    ("change-coordination", change({"settings.zookeeper/root": "/a"}), set_what_it_names),
    ("change-coordination", configured(zookeeper={"root": "/prod"}), set_what_it_names),
    ("resize-keeper", change({f"{KEEPERS}.replicas": 5}), set_what_it_names),
    (
        "resize-keeper",
        theirs(CHK, {"spec": {"configuration": {"clusters": [{"layout": {"replicasCount": 2}}]}}}),
        install_under_another_name,
    ),
    (
        "restart-keepers",
        change({"version": "25.9"}, stepwise=False),
        act("without --no-wait", stepwise=True),
    ),
    ("restart-keepers", theirs(CHK, {"metadata": {"labels": None}}), allow),
    (
        "share-keeper-path",
        Change(None, with_spec(BASE, external("zk.shared")), {"cluster": NAMESAKE}),
        set_what_it_names,
    ),
    (
        "keeper-in-use",
        change(None, cluster=KEEPER_USER),
        act("in the same run", leaving=frozenset(map(Ref.of, KEEPER_USER))),
    ),
    ("keeper-in-use", change({PEERS: []}, {PEERS: "anyone"}, cluster=KEEPER_USER), allow),
    (
        "revoke-all",
        change({"defaultUser.grants": []}),
        edit("Remove `grants`", {"defaultUser.grants": None}),
    ),
    ("interrupt-replication", change({STEP: "required"}, {STEP: "none"}), set_what_it_names),
    ("interrupt-replication", change({STEP: "none"}), set_what_it_names),
    (
        "keeper-starts-empty",
        theirs(CHK, {"spec": {"defaults": {"templates": {"dataVolumeClaimTemplate": ""}}}}),
        allow,
    ),
    (
        "change-disks",
        change({"settings": {}}, {DISK: "https://a"}),
        edit("Keep the disks", {DISK: "https://a"}),
    ),
    ("change-disks", configured(files={"s3.xml": "<storage_configuration/>"}), allow),
    (
        "change-disk-key",
        change({f"settings.{DISK_KEY}": "bb"}, {f"settings.{DISK_KEY}": "aa"}),
        edit("Keep the key", {f"settings.{DISK_KEY}": "aa"}),
    ),
    ("replace-logins", configured(users={"app/password": "inline"}), allow),
    ("downgrade", change({"version": "25.3"}), edit('version: "25.8"', {"version": "25.8"})),
    ("downgrade", change({f"{KEEPERS}.version": "25.3"}), set_what_it_names),
    (
        "downgrade",
        change({"version": "25.8"}, {"version": "latest", f"{KEEPERS}.version": "25.8"}),
        set_what_it_names,
    ),
    (
        "downgrade",
        change({"version": "25.8"}, {"version": "latest-alpine", f"{KEEPERS}.version": "25.8"}),
        set_what_it_names,
    ),
    (
        "omitted-version",
        change({"version": None}, {"version": "24.8"}),
        edit('version: "24.8"', {"version": "24.8"}),
    ),
    (
        "volumes-not-retained",
        change(None, cluster=UNMARKED),
        act("Run apply", cluster=claims(BASE)),
    ),
    (
        "shrink-volume",
        change({"container.diskSize": "1Gi"}),
        edit("at least 50Gi", {"container.diskSize": "50Gi"}),
    ),
    (
        "change-storage-class",
        change({"container.storageClass": "b"}),
        edit("Keep the class", {"container.storageClass": "slow"}),
    ),
    (
        "volume-cannot-grow",
        change({"container.diskSize": "60Gi"}, cluster=[storage_class(False)]),
        act("allowVolumeExpansion", cluster=[storage_class(True)]),
    ),
    (
        "abandon-installations",
        Change(OPERATOR, None, {"live": operator_objects(".*"), "cluster": planned(BASE)}),
        act("Destroy them first", cluster=[]),
    ),
]


@pytest.mark.parametrize(("name", "stuck", "follow"), CASES, ids=[case[0] for case in CASES])
def test_the_advice_arrives(name, stuck, follow):
    """It may uncover another hazard, whose advice is then followed too."""
    following = follow(stuck, stuck.refusals()[name])
    if following is None:  # allowed
        return
    assert name not in following.refusals()
    for hazard in following.refusals().values():
        following = set_what_it_names(following, hazard) if "Set " in hazard.advice else following
    assert following.refusals() == {}


def test_the_advice_under_take_volumes_arrives(cluster):
    cluster.put(*real_crds("clickhouse*"))
    spec = {"namespace": "db", "createNamespace": True, "clusterName": "old"}
    old, new = (manifest("KubernetesClickHouse", name, spec) for name in ("old", "new"))
    cluster.sandboxed("apply", "--yes", old).expect(0)
    cluster.put(*claims(old))
    cluster.sandboxed("destroy", "--yes", old).expect(0)
    refusal = cluster.sandboxed("apply", "--yes", new).expect(3).err
    name = re.search(r"call\s+the\s+manifest\s+(\w+)", refusal)[1]
    cluster.sandboxed("apply", "--yes", merge(new, {"metadata": {"name": name}})).expect(0)


def test_the_advice_on_narrowing_what_the_operator_watches_arrives():
    def narrowed(*namespaces):
        after = with_spec(OPERATOR, {"watchNamespaces": list(namespaces)})
        scene = {"cluster": planned(BASE), "objects_of": rendered}
        return Change(OPERATOR, after, scene).refusals()

    advice = narrowed("other")["abandon-installations"].advice
    assert narrowed("other", re.fullmatch(r"Add (\S+) to spec.watchNamespaces", advice)[1]) == {}


def test_every_hazard_has_a_case():
    declared = {one.name for kind in (server, operator) for one in kind.component.hazards}
    assert declared == {name for name, _, _ in CASES} | {"take-volumes", "move-data"}


def test_namesakes_in_one_run_need_a_root_each():
    shared = external("zk.shared")
    ours, other = with_spec(BASE, shared), elsewhere("db", shared)
    assert f"Set spec.{ROOT}: /db/db" in errors([ours, other])
    assert moorage.validate([with_spec(ours, {ROOT: "/db/db"}), other]) == []


@pytest.mark.parametrize(
    "other",
    [
        elsewhere("db", external("zk.shared:2182")),
        elsewhere("db", external("zk")),
        elsewhere("db2", external("zk.shared")),
        elsewhere("db", external("zk.shared") | {"settings.zookeeper/root": "/other"}),
    ],
)
def test_another_keeper_name_or_root_is_no_clash(other):
    ours = with_spec(BASE, external("zk.shared"))
    assert Change(None, ours, {"cluster": planned(other)}).refusals() == {}


def test_a_path_that_is_already_shared_only_warns():
    ours = with_spec(BASE, external("zk.shared"))
    (found,) = findings(ours, ours, cluster=NAMESAKE, sandbox=True)
    assert (found.level, "other/db" in found.message) == ("warning", True)


def test_namesakes_in_one_run_are_compared_as_their_patches_leave_them():
    def with_queue(name, path):
        settings = {"spec": {"configuration": {"settings": {"distributed_ddl/path": path}}}}
        patches = [{"target": {"kind": CHI}, "merge": settings}]
        return elsewhere(name, external("zk.shared") | {"patches": patches})

    ours = with_spec(BASE, external("zk.shared"))
    assert moorage.validate([ours, with_queue("db", "/own")]) == []
    assert "also uses" in errors([ours, with_queue("db2", "/clickhouse/db/task_queue/ddl")])


def test_a_namesake_is_found_though_its_port_stands_in_the_host():
    nodes = {"zookeeper": {"nodes": [{"host": "zk.shared:2181"}]}}
    other = merge(find(NAMESAKE, CHI), {"spec": {"configuration": nodes}})
    ours = with_spec(BASE, external("zk.shared"))
    assert list(Change(None, ours, {"cluster": [other]}).refusals()) == ["share-keeper-path"]


def test_a_fleet_on_one_keeper_renders_each_installation_once_to_compare_them(monkeypatch):
    render, names = keeper_path.installation, []

    def counted(one, *rest):
        names.append(one.name)
        return render(one, *rest)

    monkeypatch.setattr(keeper_path, "installation", counted)
    assert moorage.validate([elsewhere(name, external("zk.shared")) for name in "abc"]) == []
    assert sorted(names) == ["a", "b", "c"]
