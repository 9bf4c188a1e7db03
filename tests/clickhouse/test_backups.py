"""What `backup` renders and refuses. `make live` runs the Jobs."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

import moorage
from moorage.blueprint.backups import STAGE, Backup
from moorage.blueprint.workloads import containers_of
from moorage.components.clickhouse.server.backups import access
from moorage.components.clickhouse.server.settings.grants import check_grant
from moorage.components.shared.backups.jobs import program
from moorage.objects import labels_of
from tests.clickhouse import engine
from tests.live.clickhouse import shop
from tests.live.node.policies import admits
from tests.support.alerts import assert_in_manual
from tests.support.backups import BACKUP, S3, assert_overdue_alerts, pod
from tests.support.manifests import blueprint, errors, manifest, planned, with_spec
from tests.support.paths import at, find
from tests.support.pod_security import pod_templates
from tests.support.scenes import findings

ONE = with_spec(manifest("KubernetesClickHouse", "db", {"namespace": "data"}), BACKUP)
FOUR = with_spec(ONE, {"cluster": {"isEnabled": True, "shardCount": 2, "replicaCount": 2}})
CONFIGURATION = "ClickHouseInstallation:spec.configuration"
KEY_VARIABLES = ("MOORAGE_BACKUP_KEY_ID", "MOORAGE_BACKUP_KEY")


def patch(configuration):
    merge = {"spec": {"configuration": configuration}}
    return {"patches": [{"target": {"kind": "ClickHouseInstallation"}, "merge": merge}]}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"coordination.type": "none"}, "spec.backup: needs a Keeper"),
        (patch({"clusters": [{"name": "more"}]}), "spec.backup: covers one cluster"),
        ({"version": "23.8"}, "spec.backup: needs ClickHouse 24.3"),
        ({"users": [{"name": "Moorage-Restore"}]}, "spec.users[0].name: is a name that"),
        ({"secretVariables.MOORAGE_BACKUP_KEY": "a"}, "MOORAGE_BACKUP_KEY: is a name that"),
        ({"files": {access.FILE: "<clickhouse/>"}}, "is a name that spec.backup uses"),
    ],
)
def test_refused(changes, message):
    assert message in errors(with_spec(FOUR, changes))


@pytest.mark.parametrize("key", ["a<b", "a&amp;b"])
def test_a_key_that_the_servers_would_misread_is_refused_when_it_is_read(key):
    resources = blueprint(with_spec(ONE, {"backup.s3.secretAccessKey": key})).resources()
    (secret,) = (one for one in resources if one.ref.name == "db-backup-key")
    with pytest.raises(ValueError, match="no server can load its configuration"):
        secret.data["value"].decode(key)


def test_without_backups_those_names_are_free():
    free = {"backup": None, "users": [{"name": "moorage_backup"}]}
    assert "moorage_restore" not in repr(planned(with_spec(FOUR, free)))


@pytest.mark.parametrize(
    ("s3", "url"),
    [
        (S3 | {"region": "here"}, "https://s3.example.com/backups/"),
        ({"bucket": "own", "region": "eu-west-1"}, "https://own.s3.eu-west-1.amazonaws.com/"),
        ({"bucket": "a.b", "region": "eu-west-1"}, "https://s3.eu-west-1.amazonaws.com/a.b/"),
    ],
)
def test_the_collection_names_the_buckets_root(s3, url):
    files = at(planned(with_spec(ONE, {"backup.s3": s3})), f"{CONFIGURATION}.files")
    assert f">{url}</url>" in files[access.FILE]


def test_the_default_release_takes_the_grants(monkeypatch):
    for name in KEY_VARIABLES:
        monkeypatch.setenv(name, "text")
    grants = [grant for some in access.GRANTS.values() for grant in some]
    assert [notice for one in grants for notice in check_grant("", one, "25.8")] == []
    with engine.started(at(planned(ONE), CONFIGURATION)) as ask:
        assert "BACKUP" in ask("SHOW GRANTS FOR moorage_backup")


@pytest.mark.long
def test_the_default_release_takes_the_collection(tmp_path):
    """The library reads collections only at its import, from the folder that it is in."""
    (tmp_path / "config.xml").write_text(at(planned(ONE), f"{CONFIGURATION}.files")[access.FILE])
    code = "import chdb; print(chdb.query('SELECT name FROM system.named_collections', 'TSV'))"
    variables = dict.fromkeys(KEY_VARIABLES, "text")
    said = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, env=variables)
    assert said.decode().strip() == access.COLLECTION


@pytest.mark.long
def test_the_default_release_lists_and_drills_each_sort_of_table(tmp_path):
    """From a folder, since this release of the library cannot back up to S3."""
    listing = program(access.__package__, "tables.sql").replace(
        "OWN_DATABASES", "'shop', 'default'"
    )
    script = program(access.__package__, "drill.sh") + (
        f"""place() {{ echo "File('{tmp_path}/backup')"; }}
        from_base() {{ :; }}
        IFS=$'\\t' read -r database table _ data _ twin columns _
        shard=1 replica=1 trial"""
    )
    with engine.started({"settings": {"backups/allowed_path": str(tmp_path)}}) as ask:
        ask(shop.TABLES)
        ask("INSERT INTO shop.orders (id, day) SELECT number, '2026-01-01' FROM numbers(5)")
        lines = ask(listing).splitlines()
        ask(f"BACKUP DATABASE shop, DATABASE default TO File('{tmp_path}/backup')")
    found = {}
    for line in lines:
        trial = subprocess.check_output(["bash", "-c", script], input=line, text=True)
        with engine.started({"settings": {"backups/allowed_path": str(tmp_path)}}) as ask:
            data = Path(ask("SELECT path FROM system.disks WHERE name = 'default'"))
            (data / "store/000" / re.search("UUID '(.*?)'", trial)[1]).mkdir(parents=True)
            _, table, _, _, rows, *_ = line.split("\t")
            found[json.loads(table)] = (rows, ask(trial))
    assert found == {
        "orders": ("5", "5"),
        **dict.fromkeys(["totals", shop.ODD_NAME], ("1", "1")),
        **dict.fromkeys(["recent", "names", "lookup"], ("null", "0")),
    }


def test_only_the_backup_pod_can_reach_the_servers():
    document = with_spec(FOUR, {"networkPolicy": {}})
    objects, templates = planned(document), pod_templates(document)
    policy = find(objects, "NetworkPolicy/clickhouse-db")
    for rule in policy["spec"]["ingress"]:  # without the operator, which is in any namespace
        rule["from"] = [peer for peer in rule["from"] if "namespaceSelector" not in peer]
    server = templates["ClickHouseInstallation/db"][0]
    server = server | {"metadata": {"labels": {"clickhouse.altinity.com/chi": "db"}}}
    (backup,), (drill,) = templates["CronJob/db-backup"], templates["CronJob/db-drill"]
    assert admits([policy], server, 9000, labels_of(backup)) is True
    assert admits([policy], server, 9000, labels_of(drill)) is False
    assert "PASSWORD" not in repr(drill)


def test_the_jobs_go_where_the_servers_do_and_use_the_mirror():
    changes = {"imageRegistry": "r.example.com", "placement.nodeSelector": {"pool": "db"}}
    document = with_spec(ONE, changes | {"imagePullSecrets": ["login"]})
    assert moorage.images(document) == [
        "r.example.com/clickhouse/clickhouse-server:25.8",
        "r.example.com/rclone/rclone:1.73.3",
    ]
    for task in ("backup", "drill"):
        spec = at(planned(document), pod("db", task))
        assert (spec["nodeSelector"], spec["imagePullSecrets"]) == (
            {"pool": "db"},
            [{"name": "login"}],
        )


def test_the_jobs_of_a_restore_need_nothing_from_a_later_stage():
    document = with_spec(FOUR, {"backup.s3": S3 | {"accessKeyId": "a", "secretAccessKey": "b"}})
    made = blueprint(document)
    restoring = made.backups.restoring
    names = [stage.name for stage in made.stages]
    assert names == [*restoring.stages_to_list, *restoring.stages_to_load, STAGE]
    early = [one.ref.name for stage in made.stages[:2] for one in stage.resources]
    assert len(early) == len(set(early))
    template = find(planned(document), "CronJob/db-backup")["spec"]["jobTemplate"]["spec"][
        "template"
    ]
    secrets = {
        entry["valueFrom"]["secretKeyRef"]["name"]
        for container in containers_of(template)
        for entry in container["env"]
        if "secretKeyRef" in entry.get("valueFrom", ())
    }
    assert {"db-backup-key", "db-backup-password"} <= secrets
    assert secrets | {"db-backup-programs"} <= set(early)


@pytest.mark.parametrize(
    ("document", "facts", "advice"),
    [
        (ONE, {"version": "24.8.1.1"}, []),
        (FOUR, {"shards": 2, "replicas_needed": 2, "needs_keeper": True}, []),
        (with_spec(ONE, {"version": "latest"}), {"version": "99.1.1.1"}, []),
        (ONE, {"shards": 2}, ["spec.cluster.shardCount: 2"]),
        (FOUR, {}, ["spec.cluster.shardCount: 1"]),
        (FOUR, {"shards": 2, "replicas_needed": 3}, ["spec.cluster.replicaCount: 3"]),
        (ONE, {"needs_keeper": True}, ["spec.cluster.isEnabled: true"]),
        (ONE, {"version": "25.10.1.1"}, ['spec.version: "25.10"']),
    ],
)
def test_a_backup_that_does_not_fit_says_what_to_set(document, facts, advice):
    usual = {"version": "25.8.9.1", "shards": 1, "replicas_needed": 1, "needs_keeper": False}
    head = {"id": "", "kind": "", "source": "", "purpose": "regular", "base": "", "size": 0}
    backup = Backup(**head, facts=usual | facts, is_own=True)
    misfits = blueprint(document).backups.restoring.misfits(backup)
    assert [text.partition(". Set ")[2] for text in misfits] == advice


def test_a_bucket_on_the_ceph_that_holds_the_data_is_warned_of():
    ceph = {"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": "rbd"}}
    ceph["parameters"] = {"clusterID": "rook"}
    near = {"backup.s3.endpoint": "http://rook-ceph-rgw-store.rook.svc"}

    def warned(storage_class):
        document = with_spec(ONE, near | {"container.storageClass": storage_class})
        return "the backups are lost with it" in repr(findings(None, document, cluster=[ceph]))

    assert (warned("rbd"), warned("other")) == (True, False)


def test_overdue_backups_and_drills_raise_alerts(tmp_path):
    document = with_spec(ONE, {"monitors": {"enabled": True, "alerts": True}})
    group = at(planned(document), "PrometheusRule:spec.groups[0]")
    assert_overdue_alerts(tmp_path, group, "ClickHouse", "data", "db")
    assert_in_manual(group, "clickhouse.md")
