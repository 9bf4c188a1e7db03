"""The backup Jobs of ClickHouse, as the blueprint renders them, against its engine and S3."""

import json
import re

import pytest

from tests.live.clickhouse import shop
from tests.live.clickhouse.shop import ORDERS, add_orders, orders, stocked
from tests.live.surroundings import Authority


def test_full_and_incremental_backups_are_drilled_restored_and_pruned_by_the_chain(clickhouse):
    house = stocked(clickhouse("chain", {"backup.keep": 2, "backup.fullEvery": 2}), shop.TABLES)
    full = house.run("backup").backup
    add_orders(house, ORDERS, 10)
    added = house.run("backup").backup
    assert (full.base, added.base) == ("", full.id)
    assert added.size < full.size / 5
    description = json.loads(house.bucket.read(f"{house.prefix}/{added.id}/backup.json"))
    assert {one["table"]: one["rows"] for one in description["tables"]} == {
        shop.ODD_NAME: 1,
        "orders": ORDERS + 10,
        "totals": 2,
        **dict.fromkeys(["recent", "names", "lookup"]),
    }
    drill = house.run("drill")
    assert drill.backup.id == added.id
    assert "All 6 tables" in drill.log

    house.sql("TRUNCATE shop.orders; CREATE TABLE default.later (a UInt8) ENGINE = Log")
    house.run("check", BACKUP=added.id).fails("holds tables", "--allow db:overwrite-data")
    copy = house.run("backup", PURPOSE="replaced").backup
    house.run("load", BACKUP=added.id).ok()
    assert shop.contents(house) == [ORDERS + 10, ORDERS + 10, 1, 1]
    assert house.sql("EXISTS default.later") == "0"
    house.run("load", BACKUP=copy.id).ok()
    assert (orders(house), house.sql("EXISTS default.later")) == (0, "1")

    third = house.run("backup").backup
    assert house.backups() == [full.id, added.id, copy.id, third.id]
    fourth = house.run("backup").backup
    assert (third.base, fourth.base) == ("", third.id)
    left = {path.partition("/")[0] for path in house.bucket.list(house.prefix)}
    assert left == {third.id, fourth.id}
    house.assert_no_secret_shows()


def test_a_copy_restores_from_a_moved_folder_and_never_prunes_its_source(clickhouse, s3):
    source = stocked(clickhouse("source"))
    source.run("backup").ok()
    add_orders(source, ORDERS, 10)
    added = source.run("backup").backup
    folders = (f":s3:{source.bucket.name}/{one}" for one in (source.prefix, "copy/db"))
    assert s3.rclone("move", *folders).returncode == 0
    copy = clickhouse("copy", {"backup.keep": 1, "backup.fullEvery": 1}).apply()
    theirs = copy.bucket.list(copy.prefix)
    copy.run("check", BACKUP=added.id).ok()
    assert "backup: " not in copy.run("backup", PURPOSE="replaced").ok().log
    copy.run("load", BACKUP=added.id).ok()
    assert orders(copy) == ORDERS + 10
    _, second = (copy.run("backup").backup for _ in range(2))
    left = copy.bucket.list(copy.prefix)
    assert [path for path in left if not path.startswith(second.id)] == theirs


def test_a_load_that_is_killed_after_any_statement_finishes_on_the_next_run(clickhouse):
    house = stocked(clickhouse("killed"))
    house.sql("CREATE TABLE default.names ENGINE = Log AS SELECT 1 AS a")
    backup = house.run("backup").backup
    before = len(house.queries())
    house.run("load", BACKUP=backup.id).ok()
    queries = house.queries()[before:]
    changing = [n for n, query in enumerate(queries) if query.startswith(("DROP", "RESTORE"))]
    assert len(changing) == 3
    for answers in (*changing, changing[-1] + 1):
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
