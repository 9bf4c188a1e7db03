"""Backups, drills and restores of ClickHouse's engine, through a real S3 server."""

import json
import re
import signal
import subprocess
import sys

import pytest

from tests.live.clickhouse import shop
from tests.live.clickhouse.shop import ORDERS, OVERWRITE, add_orders, orders, stocked
from tests.live.surroundings import Authority


def test_full_and_incremental_backups_are_drilled_restored_and_pruned_by_the_chain(clickhouse):
    house = stocked(clickhouse("chain", {"backup.keep": 2, "backup.fullEvery": 2}), shop.TABLES)
    full = house.create()
    add_orders(house, ORDERS, 10)
    added = house.create()
    assert (full["base"], added["base"]) == ("", full["id"])
    assert added["size"] < full["size"] / 5
    assert added["amount"] > full["amount"] > full["size"] / 2
    assert added["lineage"] == full["lineage"]
    description = json.loads(house.bucket.read(f"{house.prefix}/{added['id']}/backup.json"))
    assert {one["table"]: one["rows"] for one in description["tables"]} == {
        shop.ODD_NAME: 1,
        "orders": ORDERS + 10,
        "totals": 2,
        **dict.fromkeys(["recent", "names", "lookup"]),
    }
    assert house.backup("drill") == [added]

    house.sql("TRUNCATE shop.orders; CREATE TABLE default.later (a UInt8) ENGINE = Log")
    assert "overwrite-data" in house.told(3, "restore", "--yes")
    copy = house.restore(*OVERWRITE)["replaced"]
    assert shop.contents(house) == [ORDERS + 10, ORDERS + 10, 1, 1]
    assert house.sql("EXISTS default.later") == "0"
    house.run("load", BACKUP=copy).ok()
    assert (orders(house), house.sql("EXISTS default.later")) == (0, "1")

    third = house.create()
    assert house.backups() == [full["id"], added["id"], copy, third["id"]]
    fourth = house.create()
    assert (third["base"], fourth["base"]) == ("", third["id"])
    left = {path.partition("/")[0] for path in house.bucket.list(house.prefix)}
    assert left == {third["id"], fourth["id"]}
    house.assert_no_secret_shows()


def test_a_moved_folder_goes_into_another_name_which_never_prunes_it(clickhouse, s3):
    source = stocked(clickhouse("source"))
    source.create()
    add_orders(source, ORDERS, 10)
    added = source.create()
    folders = (f":s3:{source.bucket.name}/{one}" for one in (source.prefix, "moved"))
    assert s3.rclone("move", *folders).returncode == 0
    theirs = source.bucket.list("moved")

    copy = clickhouse("copy", {"backup.keep": 1}, name="twin")
    outcome = copy.restore("--from", "moved")
    assert (outcome["backup"]["id"], outcome["replaced"]) == (added["id"], "")
    assert orders(copy) == ORDERS + 10
    assert not copy.moorage(0, "plan", "-o", "json").json()["hasChanges"]
    own = copy.change({"backup.s3.prefix": "moved"}).apply().create()
    assert own["base"] == ""
    assert [path for path in copy.bucket.list("moved") if own["id"] not in path] == theirs


def test_a_restore_that_is_killed_in_every_step_finishes(clickhouse, tmp_path):
    house = stocked(clickhouse("dying"))
    house.create()
    add_orders(house, ORDERS, 10)
    deaths = tmp_path / "deaths"
    deaths.touch()
    command = [sys.executable, "-m", "tests.live.dying_restore", house.cluster.kubeconfig]
    while code := subprocess.run([*command, house.file, deaths]).returncode:
        assert code == -signal.SIGKILL
        if deaths.read_text().endswith("the backup is loaded\n"):
            assert "unfinished-restore" in house.told(3, "apply", "--yes")
    assert len(deaths.read_text().splitlines()) == 9
    assert orders(house) == ORDERS
    house.moorage(0, "status", "--check")
    copy = next(one for one in house.backup("list") if one["purpose"] == "replaced")
    house.run("load", BACKUP=copy["id"]).ok()
    assert orders(house) == ORDERS + 10


def test_a_load_that_is_killed_after_any_statement_finishes_on_the_next_run(clickhouse):
    house = stocked(clickhouse("killed"))
    house.sql("CREATE TABLE default.names ENGINE = Log AS SELECT 1 AS a")
    backup = house.run("backup").backup
    before = len(house.queries())
    house.run("load", BACKUP=backup.id).ok()
    queries = house.queries()[before:]
    changing = [n for n, query in enumerate(queries) if query.startswith(("DROP", "RESTORE"))]
    assert len(changing) == 3
    for answers in changing:
        add_orders(house, ORDERS, 10)
        house.hold_after(answers)
        job = house.start("load", BACKUP=backup.id)
        house.await_held()
        house.pod(job).running()[0].kill()
        assert not house.outcome(job).passed
        house.run("load", BACKUP=backup.id).ok()
        assert (orders(house), house.sql("SELECT count() FROM default.names")) == (ORDERS, "1")


def test_a_backup_waits_for_one_that_a_killed_job_left_running(clickhouse):
    house = stocked(clickhouse("patient"))
    house.sql(
        "BACKUP DATABASE shop TO S3(moorage_backup, 'slow') "
        "SETTINGS max_backup_bandwidth = 20000 ASYNC",
        user="moorage_backup",
    )
    assert "Waiting for an earlier backup" in house.run("backup").ok().log
    times = "SELECT max(start_time) >= min(end_time), count() FROM system.backups"
    assert house.sql(f"{times} WHERE status = 'BACKUP_CREATED'", user="moorage_backup") == "1\t2"
    with pytest.raises(AssertionError, match="ACCESS_DENIED"):
        house.sql("SELECT note FROM shop.orders", user="moorage_backup")


def test_the_servers_and_the_bucket_are_reached_over_tls(clickhouse, s3):
    house = clickhouse("secure", {"tls.secretName": "certificate", "backup.s3.region": "eu-west-1"})
    house.change({"backup.s3.endpoint": s3.tls_endpoint, "backup.s3.ca": s3.authority.pem})
    house.cluster.put_secret("certificate", "secure", Authority("own").issue("chi-db-db-0-0"))
    backup = stocked(house).run("backup").backup
    house.run("drill").ok()
    house.run("check", BACKUP=backup.id, OVERWRITE="true").ok()
    house.run("drill", SSL_CERT_FILE="/nothing").fails("certificate verify failed")


def test_without_keys_the_pods_own_identity_is_used(clickhouse, s3):
    """Variables stand in for it. No metadata service is asked."""
    identity = {"AWS_ACCESS_KEY_ID": s3.key_id, "AWS_SECRET_ACCESS_KEY": s3.key}
    keyless = {"endpoint": s3.endpoint, "bucket": "clickhouse"}
    house = stocked(clickhouse("keyless", {"backup.s3": keyless, "secretVariables": identity}))
    backup = house.run("backup", **identity).backup
    house.run("check", BACKUP=backup.id, OVERWRITE="true", **identity).ok()
    house.run("load", BACKUP=backup.id, **identity).ok()
    assert orders(house) == ORDERS


def test_a_drill_reads_each_shard(clickhouse):
    """The layout of ON CLUSTER is put together by hand, from the backups of one server."""
    house = stocked(clickhouse("shards"))
    first = house.run("backup").backup
    add_orders(house, ORDERS, 7)
    second = house.run("backup", FULL="true").backup
    house.join_as_shards(first.id, second.id)
    assert re.findall(r"Read (.*)", house.run("drill").ok().log) == [
        f'"shop"."orders" of shard {shard}' for shard in (1, 2)
    ]
    for task in ("check", "load"):
        house.run(task, BACKUP=second.id).fails("shard count of 2, and this installation of 1")
    assert orders(house) == ORDERS + 7


def test_the_statements_for_several_servers_parse(clickhouse):
    """The engine then finds that it is in no cluster."""
    house = stocked(clickhouse("cluster"))
    backup = house.run("backup").backup
    two = "replicated chi-db-db-0-0:9000 chi-db-db-0-0.cluster:9000"
    house.run("backup", SHARDS=two).fails("No macro 'cluster'")
    house.run("load", SHARDS=two, BACKUP=backup.id).fails("No macro 'cluster'")
    assert house.backups() == [backup.id]
