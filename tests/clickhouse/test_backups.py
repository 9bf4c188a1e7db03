"""What `backup` renders and refuses. `make live` runs the Jobs."""

import json
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

import moorage
from moorage.base.objects import labels_of
from moorage.blueprint.backups import STAGE, Backup
from moorage.blueprint.workloads import containers_of
from moorage.components.clickhouse.server import programs
from moorage.components.clickhouse.server.backups import access
from moorage.components.clickhouse.server.settings.grants import check_grant
from moorage.components.shared import script_jobs
from moorage.engines.kube.state.record_format import _cursor_of_format_2
from moorage.operations.restore import starting_point
from moorage.operations.restore_point import RestorePoint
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


def program(name):
    return script_jobs.texts(programs, name)[name]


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
    listing = program("tables.sql").replace("OWN_DATABASES", "'shop', 'default'")
    script = program("drill.sh") + (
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
    document = with_spec(FOUR, {"networkPolicy.allowFrom": []})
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
    mismatches = blueprint(document).backups.restoring.mismatches(backup)
    assert [text.partition(". Set ")[2] for text in mismatches] == advice


CONNECTED = r"""
CREATE DATABASE d;
CREATE TABLE d.t (n UInt32) ENGINE = MergeTree ORDER BY n COMMENT ' ENGINE = Kafka(';
CREATE TABLE d.`q. \\ \`` AS d.t ENGINE = Kafka('127.0.0.1:1', 'e', 'g', 'JSONEachRow');
CREATE MATERIALIZED VIEW d.fill TO d.t AS SELECT n FROM d.`q. \\ \``;
CREATE MATERIALIZED VIEW d.own ENGINE = Log AS SELECT n FROM d.`q. \\ \``;
CREATE TABLE d.`it's far` AS d.t ENGINE = URL('http://127.0.0.1:1/hush-hush', 'CSV');
CREATE TABLE d.function (n UInt32) AS url('http://127.0.0.1:1/hush-hush', 'CSV', 'n UInt32');
CREATE TABLE d.far AS d.t ENGINE = Buffer(d, `it's far`, 1, 1, 1, 1, 1, 1, 1);
CREATE TABLE d.near AS d.t ENGINE = Buffer(d, t, 1, 1, 1, 1, 1, 1, 1);
CREATE TABLE d.ours AS d.t ENGINE = Distributed(db, d, t);
CREATE TABLE d.theirs AS d.t ENGINE = Distributed(other, d, t);
CREATE MATERIALIZED VIEW d.chain TO d.far AS SELECT n FROM d.t;
CREATE MATERIALIZED VIEW d.spread TO d.theirs AS SELECT n FROM d.t;
CREATE MATERIALIZED VIEW d.inside TO d.near AS SELECT n FROM d.own WHERE 'd.far' != '';
CREATE MATERIALIZED VIEW d.direct ENGINE = URL('http://127.0.0.1:1/', 'CSV') AS SELECT n FROM d.t;
CREATE MATERIALIZED VIEW d.daily REFRESH EVERY 1 YEAR APPEND TO d.function EMPTY AS SELECT 1 AS n
"""


def head(source="data/db", **facts):
    fields = {"id": "", "kind": "", "purpose": "regular", "base": "", "size": 0, "is_own": False}
    return Backup(**fields, source=source, facts={"needs_keeper": False} | facts)


def contents(document, backup, report):
    (loaded,) = moorage.load(document).manifests
    return blueprint(document).backups.restoring.contents(loaded, backup, report)


@pytest.mark.long
def test_the_default_release_finds_what_a_clone_must_leave_out(tmp_path):
    """In an incremental backup, which has most definitions only in its base."""
    names = {"FOLDER": tmp_path, "ID": "b", "OWN": "b/data", "BASE": "a/data", "BOTH": "{a,b}/data"}
    query = program("definitions.sql")
    query = re.sub("@([A-Z]+)@", lambda found: str(names[found[1]]), query)
    query = re.sub(
        r"s3\(moorage_backup, filename = (.*?), format = (.*?),\s+structure =",
        r"file(\1, \2,",
        query,
    )
    settings = {"backups/allowed_path": str(tmp_path)}
    for cluster in ("db", "other"):
        replica = f"remote_servers/{cluster}/shard/replica"
        settings |= {f"{replica}/host": "127.0.0.1", f"{replica}/port": "1"}
    *earlier, last = CONNECTED.split(";\n")
    full, added = (f"File('{tmp_path}/{one}/data')" for one in "ab")
    with engine.started({"settings": settings}) as ask:
        ask(";".join(earlier))
        ask(f"BACKUP DATABASE d TO {full}")
        ask(last)
        ask(f"BACKUP DATABASE d TO {added} SETTINGS base_backup = {full}")
        (tmp_path / "b/backup.json").write_text('{"manifest": {}}')
        report = ask(query)
    assert "hush-hush" not in report
    assert {one.name: one.reason for one in contents(ONE, head(), report).connections} == {
        "d.q. \\ `": "consumes through Kafka",
        "d.fill": "reads d.q. \\ `",
        "d.far": "writes to d.it's far",
        "d.chain": "writes to d.far",
        "d.theirs": "sends rows to the cluster other",
        "d.spread": "writes to d.theirs",
        "d.direct": "writes through URL",
        "d.daily": "writes to d.function",
    }


def test_a_database_of_another_system_counts_with_all_its_tables():
    definitions = [
        ['"pg"', "CREATE DATABASE pg UUID  ENGINE = MaterializedPostgreSQL(, , , )", []],
        ['"my"', "CREATE DATABASE my ENGINE = MySQL(, , , )", []],
        [
            '"d"\t"a"',
            "CREATE MATERIALIZED VIEW d.a UUID  TO my.t (`n` UInt8) AS SELECT n FROM d.t",
            [],
        ],
        [
            '"d"\t"b"',
            "CREATE MATERIALIZED VIEW d.b UUID  TO d.t (`n` UInt8) AS SELECT n FROM pg.t",
            [],
        ],
    ]
    found = contents(ONE, head(), json.dumps([definitions, 0, "", "{}"]))
    assert [one.name for one in found.connections] == ["d.a", "d.b", "pg"]


def external(root, nodes=("zk.example",)):
    config = {"nodes": list(nodes), "root": root}
    return {"coordination": {"type": "external_keeper", "externalConfig": config}}


RECORDED = {"keeper": {"nodes": ["zk.example:2181"], "root": "/all"}}
IN_A_PATCH = patch({"zookeeper": {"root": "/unknown"}})


@pytest.mark.parametrize(
    ("source", "facts", "taken", "changes", "root"),
    [
        ("prod/db", RECORDED, {}, external("/all", ["other", "ZK.example:2181"]), "/data/db"),
        ("prod/db", RECORDED, {}, external("/all", ["other"]), None),
        ("prod/db", RECORDED, {}, {}, None),
        ("data/db", RECORDED, {}, external("/all"), "/data/db-clone"),
        ("prod/db", {}, external("/all"), external("/all"), "/data/db"),
        ("prod/db", {}, external("/theirs"), external("/all"), None),
        (
            "prod/db",
            {},
            {"zookeeper": {"useExternal": True, "nodes": ["zk.example"]}},
            external("/"),
            "/data/db",
        ),
        (
            "prod/db",
            {},
            {"version": "25.8"},
            external("/", ["keeper-db-keeper.prod.svc"]),
            "/data/db",
        ),
        ("prod/db", {}, IN_A_PATCH, external("/all"), "/data/db"),
        ("prod/db", {}, IN_A_PATCH, {}, None),
        ("data/db", {}, {"version": "25.8"}, {}, None),
    ],
)
def test_a_clone_is_kept_from_its_sources_replicas(source, facts, taken, changes, root):
    def mismatches(changes, uses_keeper=1):
        report = json.dumps([[], uses_keeper, "", json.dumps({"spec": taken})])
        return contents(
            with_spec(FOUR, changes), head(source, **facts), report
        ).mismatches_elsewhere

    assert [one.partition("externalConfig.root: ")[2] for one in mismatches(changes)] == (
        [root] if root else []
    )
    if root:
        assert not mismatches(changes | {"coordination.externalConfig.root": root})
        assert not mismatches(changes, uses_keeper=0)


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


def test_once_clients_are_let_in_another_backup_needs_a_new_copy():
    loading = RestorePoint("load", "db", is_new=False, backup="a", replaced="copy", connects=True)
    loaded = replace(loading, is_loaded=True)
    assert starting_point(loading, "b", None) == replace(loading, backup="b", connects=False)
    assert (starting_point(loaded, None, None), starting_point(loaded, "b", None)) == (loaded, None)


@pytest.mark.parametrize(("step", "connects"), [("load", False), ("start", True)])
def test_a_cursor_of_the_first_release_opens(step, connects):
    fields = {"step": step, "folder": "db", "is_new": True, "backup": "a", "replaced": ""}
    stored = {"title": "", "soak_seconds": 0, "from_chart": "", "position": ""}
    point = RestorePoint.of(
        _cursor_of_format_2(stored | {"fields": fields, "operation": "restore"})
    )
    assert point == RestorePoint(step, "db", is_new=True, backup="a", connects=connects)


def at_the_gate(ask, command):
    """Runs a function of gate.sh. Gives its output, and the statements that only a server takes."""
    script = f"""own_databases="'d'" servers=one
        fail() {{ echo "$*"; exit 1; }}
        sleep() {{ :; }}
        client() {{ printf '%s\\0' "$2" >&2; IFS= read -r -d '' answer <&3; echo "$answer"; }}
        ask() {{ client "$1" "$3"; }}
        exec 3<&0
        {program("gate.sh")}
        {command}"""
    pipes, left = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE), []
    with subprocess.Popen(["bash", "-c", script], **pipes, bufsize=0) as shell:
        while query := b"".join(iter(lambda: shell.stderr.read(1).strip(b"\0"), b"")).decode():
            if query.startswith(("CREATE SETTINGS PROFILE", "SYSTEM FLUSH DISTRIBUTED")):
                left.append(query)
                query = f"EXPLAIN AST {query}"
            shell.stdin.write(f"{ask(query)}\0".encode())
        return shell.stdout.read().decode(), left


def test_a_limit_that_a_profile_would_beat_gets_a_second():
    profiles = {"default/max_query_size": "1000000", "big/max_ast_elements": "1000000"}
    with engine.started(
        at(planned(ONE), CONFIGURATION) | {"files": {}, "profiles": profiles}
    ) as ask:
        _, (statement,) = at_the_gate(ask, "limit_clients one")
    limits, spared = statement.split(" TO ALL EXCEPT ")
    assert limits.endswith("max_query_size = 1 CONST, max_ast_depth = 1 MIN 1 MAX 999")
    assert sorted(spared.split(",")) == ['"moorage_backup"', '"moorage_restore"']


def test_rows_that_cannot_be_delivered_stop_a_restore():
    replica = "remote_servers/dead/shard/replica"
    with engine.started(
        {"settings": {f"{replica}/host": "127.0.0.1", f"{replica}/port": "1"}}
    ) as ask:
        ask("""CREATE DATABASE d; CREATE TABLE d.t (n UInt8) ENGINE = Memory;
            CREATE TABLE d.b AS d.t ENGINE = Buffer(d, t, 1, 999, 999, 999, 999, 99999, 99999);
            CREATE TABLE d.all AS d.t ENGINE = Distributed(dead, d, t);
            SYSTEM STOP DISTRIBUTED SENDS d.all;
            INSERT INTO d.b SELECT 1; INSERT INTO d.all SELECT 2""")
        told, flushes = at_the_gate(ask, "drain")
        assert ask("SELECT n FROM d.t") == "1"
    assert "one still has inserts queued for d.all, which a copy would lack" in told
    assert set(flushes) == {'SYSTEM FLUSH DISTRIBUTED "d"."all"'}
