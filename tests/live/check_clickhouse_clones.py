"""A restore into another installation takes nothing from its source."""

import json

from tests.live.clickhouse.feeds import Topic, events
from tests.live.clickhouse.shop import ORDERS, OVERWRITE, orders, stocked

QUEUE = "feed.q $(NAME)/'"
EXPORT = """
CREATE TABLE shop.partner (id UInt64) ENGINE = URL('http://127.0.0.1:1/?key=hush-hush', 'CSV');
CREATE MATERIALIZED VIEW shop.export TO shop.partner AS SELECT id FROM shop.orders;
CREATE VIEW shop.queued AS SELECT * FROM feed.fill
"""


def as_before_lineages(house, backup):
    """Without what the first release did not record."""
    path = f"{house.prefix}/{backup}/backup.json"
    head, rest = house.bucket.read(path).decode().split(",\n", 1)
    fields = json.loads(f"{head}}}")
    for key in ("lineage", "environment", "data", "amount"):
        del fields[key]
    del fields["found"]["keeper"]
    house.bucket.write(path, f"{json.dumps(fields, separators=',:')[:-1]},\n{rest}".encode())


def test_a_clone_leaves_the_messages_to_its_source_and_a_move_takes_them(clickhouse):
    topic, source = Topic(), stocked(clickhouse("fed"))
    source.sql(topic.tables)
    topic.send(10)
    topic.await_taken()
    source.create()
    source.sql(EXPORT)
    added = source.create()
    as_before_lineages(source, added["id"])
    source.sql("DETACH TABLE feed.`q $(NAME)/'` PERMANENTLY")
    topic.send(100)

    clone, chosen = clickhouse("trial"), ("--from", source.prefix, "--backup", added["id"])
    clone.restore_until("the backup is loaded", *chosen)
    assert {one["name"]: one["reason"] for one in clone.restore()["leftOut"]} == {
        QUEUE: "consumes through Kafka",
        "feed.fill": f"reads {QUEUE}",
        "shop.export": "writes to shop.partner",
    }
    assert clone.sql("SELECT count() FROM system.tables WHERE engine = 'Kafka'") == "0"
    clone.sql("INSERT INTO shop.orders (id) VALUES (1)")
    assert (orders(clone), topic.taken()) == (ORDERS + 1, 10)
    source.sql("ATTACH TABLE feed.`q $(NAME)/'`")
    topic.await_taken()
    assert events(source) == set(range(110))
    assert events(clone) == events(clone, "own") == set(range(10))
    assert "hush-hush" not in "".join(
        one.read_text() for one in clone.node.folder.rglob("store.log")
    )

    source.moorage(0, "destroy", "--yes")
    topic.send(5)
    clone.restore_until("the backup is loaded", *chosen, *OVERWRITE, "--allow", "db:connect-clone")
    assert clone.restore(*OVERWRITE)["leftOut"] == []
    topic.await_taken()
    assert events(clone) == events(clone, "own") == {*range(10), *range(110, 115)}


def test_a_clone_is_kept_from_its_sources_place_in_the_keeper(clickhouse):
    """The stand-in has no Keeper, so the description is made to say that the tables need one."""
    keeper = {
        "type": "external_keeper",
        "externalConfig": {"nodes": ["zk.example"], "root": "/all"},
    }
    shared = {"cluster": {"isEnabled": True}, "coordination": keeper}
    source = stocked(clickhouse("first", shared))
    backup = source.create()
    assert backup["facts"]["keeper"] == {"nodes": ["zk.example:2181"], "root": "/all"}
    path = f"{source.prefix}/{backup['id']}/backup.json"
    source.bucket.write(path, source.bucket.read(path).replace(b'keeper":false', b'keeper":true'))

    clone = clickhouse("second", shared, name="twin")
    advice = "Set spec.coordination.externalConfig.root: /second/twin"
    assert advice in clone.told(1, "restore", "--yes", "--from", source.prefix)
    as_before_lineages(source, backup["id"])
    assert "same Keeper and root" in clone.told(1, "restore", "--yes", "--from", source.prefix)
    assert clone.cluster.list("ClickHouseInstallation", "second") == []
    clone.change({"coordination.externalConfig.root": "/second/twin"})
    clone.restore_until("it is running again", "--from", source.prefix)  # `verify` needs a Keeper
    assert orders(clone) == ORDERS
