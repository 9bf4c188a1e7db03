"""A restore in place loses no row, however it ends."""

import subprocess
import sys

import pytest

from tests.live.clickhouse.feeds import Topic, Writer, events
from tests.live.clickhouse.shop import ORDERS, OVERWRITE, add_orders, orders, stocked
from tests.support.cluster import eventually

SLOW = """
CREATE TABLE shop.buffered AS shop.orders
ENGINE = Buffer(shop, orders, 1, 1000, 10000, 10000, 100000, 10000000, 100000000);
CREATE MATERIALIZED VIEW shop.daily REFRESH EVERY 1 SECOND ENGINE = MergeTree ORDER BY ()
AS SELECT count() AS total FROM shop.orders
"""


def written(house):
    return set(map(int, house.sql(f"SELECT id FROM shop.buffered WHERE id >= {ORDERS}").split()))


def test_no_acknowledged_row_and_no_message_is_lost(clickhouse):
    topic, house = Topic(), stocked(clickhouse("busy"))
    house.sql(f"{SLOW};{topic.tables}")
    house.create()
    topic.send(10)
    topic.await_taken()
    with Writer(house, "shop.buffered").writing() as writer:
        house.restore_until("a copy of the data is in the bucket", *OVERWRITE)
        topic.send(20)
        outcome = house.restore(*OVERWRITE)
    assert outcome["leftOut"] == []
    topic.await_taken()
    rows, messages = written(house), events(house)

    house.restore("--backup", outcome["replaced"], *OVERWRITE)
    assert writer.refused and rows and written(house)
    assert rows | written(house) >= writer.acknowledged
    assert messages | events(house) == set(range(30))
    topic.send(1)
    eventually(lambda: 30 in events(house) & events(house, "own"), 120)


def test_an_apply_that_abandons_a_restore_lets_the_writers_in(clickhouse):
    topic, house = Topic(), stocked(clickhouse("abandoned"))
    house.sql(f"{SLOW};{topic.tables}")
    house.create()
    house.restore_until("a copy of the data is in the bucket", *OVERWRITE)
    with pytest.raises(AssertionError, match="Max query size"):
        add_orders(house, ORDERS, 1)
    topic.send(10)
    house.moorage(0, "destroy", "--yes")
    house.apply()
    add_orders(house, ORDERS, 1)
    topic.await_taken()
    eventually(lambda: house.sql("SELECT total FROM shop.daily") == str(ORDERS + 1))
    assert house.sql("EXISTS DATABASE moorage_restore") == "0"


def test_a_restart_that_would_erase_rows_is_left_out(clickhouse):
    house = stocked(clickhouse("memory"))
    house.sql("CREATE TABLE shop.recent ENGINE = Memory AS SELECT 7 AS a")
    with house.session() as passes:
        assert passes("SELECT 1")
        assert "Restarting" not in house.run("stop", KEEPING="true").ok().log
        before = len(house.queries())
        job = house.start("backup", PURPOSE="replaced")
        while not any("total_size" in one for one in house.queries()[before:]):
            assert passes("INSERT INTO shop.recent VALUES (8)")
        house.outcome(job).fails("A client wrote")
    assert house.sql("SELECT min(a) FROM shop.recent", user="moorage_restore") == "7"
    house.run("backup").fails("A restore has not finished")
    assert house.backups() == []
    house.run("resume").ok()
    assert orders(house) == ORDERS


def test_destroy_does_not_forget_a_load_that_died_half_way(clickhouse):
    house = stocked(clickhouse("half"))
    house.create()
    requests = house.data / "requests"
    command = [sys.executable, "-m", "moorage", "restore", "--yes", house.file, *OVERWRITE]
    with subprocess.Popen([*command, "--kubeconfig", house.cluster.kubeconfig]) as restore:
        eventually(lambda: r"EXISTS \"shop\" SYNC" in requests.read_text(), 300)
        house.pod("db-restore").running()[0].kill()
    assert restore.returncode == 1
    house.moorage(0, "destroy", "--yes")
    assert "unfinished-restore" in house.told(3, "apply", "--yes")
    house.restore()
    assert orders(house) == ORDERS


def test_a_lost_volume_is_refused_prunes_nothing_and_is_restored(clickhouse):
    house = stocked(clickhouse("lost", {"backup.keep": 1, "backup.fullEvery": 1}))
    good, cluster = house.create(), house.cluster
    (claim,) = cluster.list("PersistentVolumeClaim", "lost")
    old, name = house.server, claim["metadata"]["name"]
    cluster.client.delete(claim)
    cluster.client.delete(cluster.get("Pod", old.name, "lost"))  # another takes its name at once
    eventually(lambda: claim["metadata"]["uid"] not in repr(cluster.list(claim["kind"], "lost")))
    del claim["spec"]["volumeName"]
    metadata = {key: claim["metadata"][key] for key in ("name", "namespace", "labels")}
    cluster.put(
        {key: claim[key] for key in ("apiVersion", "kind", "spec")} | {"metadata": metadata}
    )
    eventually(
        lambda: any(one is not old and one.is_ready for one in house.node.pods("lost", "chi-"))
    )

    told = house.told(3, "apply", "--yes")
    assert all(word in told for word in ("lost-data", name, "restore"))
    later = [house.create() for _ in range(2)]
    assert house.backups() == [good["id"], later[1]["id"]]
    assert "2 lineages" in house.told(1, "restore", "--yes", *OVERWRITE)
    house.restore("--backup", good["id"], *OVERWRITE)
    assert orders(house) == ORDERS
    house.moorage(0, "status", "--check")
