"""Whatever goes wrong with a backup of ClickHouse is told, and costs no backup and no row."""

import contextlib

import pytest

from tests.live.clickhouse.shop import ORDERS, OVERWRITE, add_orders, orders, stocked


@pytest.fixture(scope="module")
def installation(clickhouse):
    """With a full backup and an incremental one, which any further full backup would prune."""
    house = stocked(clickhouse("failing", {"backup.keep": 1}))
    house.full = house.create()["id"]
    add_orders(house, ORDERS, 10)
    house.added = house.create()["id"]
    return house


@pytest.fixture
def house(installation):
    before = set(installation.bucket.list(installation.prefix))
    yield installation
    assert before <= set(installation.bucket.list(installation.prefix))
    assert installation.backups() == [installation.full, installation.added]
    assert orders(installation) == ORDERS + 10
    installation.assert_no_secret_shows()
    # What a failed backup left would make the next one full.
    for path in set(installation.bucket.list(installation.prefix)) - before:
        installation.bucket.delete(f"{installation.prefix}/{path}")


@contextlib.contextmanager
def spoilt(house, backup, end, change):
    """The object of that backup whose path ends so. With no `change`, it is gone."""
    folder = f"{house.prefix}/{backup}"
    path = next(f"{folder}/{one}" for one in house.bucket.list(folder) if one.endswith(end))
    whole = house.bucket.read(path)
    house.bucket.write(path, change(whole)) if change else house.bucket.delete(path)
    try:
        yield
    finally:
        house.bucket.write(path, whole)


@contextlib.contextmanager
def changed(house, changes):
    document = house.document
    house.change(changes).apply()
    try:
        yield
    finally:
        house.document = document
        house.change({}).apply()


def halved(content):
    return content[: len(content) // 2]


def flipped(content):
    return (
        halved(content) + bytes([content[len(content) // 2] ^ 1]) + content[len(content) // 2 + 1 :]
    )


DAMAGE = {
    "a bit of a column": ("note.bin", flipped, "CHECKSUM_DOESNT_MATCH"),
    "half a column": ("note.bin", halved, "orders"),
    "no column": ("note.bin", None, "orders"),
    "half a definition": ("orders.sql", halved, "orders"),
    "half the index": ("/.backup", halved, "Code: "),
}


@pytest.mark.parametrize("case", DAMAGE)
def test_a_damaged_base_fails_the_drill(house, case):
    end, change, word = DAMAGE[case]
    with spoilt(house, house.full, end, change):
        told = house.told(4, "backup", "drill")
    assert f"The backup {house.added} fails at" in told
    assert word in told


def test_a_damaged_backup_is_not_restored(house):
    with spoilt(house, house.full, "note.bin", flipped):
        assert "CHECKSUM_DOESNT_MATCH" in house.told(1, "restore", "--yes", *OVERWRITE)


def test_a_damaged_list_of_tables(house):
    with spoilt(house, house.added, "files/tables", lambda content: b""):
        assert "is damaged" in house.told(4, "backup", "drill")


def test_a_backup_with_fewer_rows_than_its_table_had(house):
    with house.listing(house.added, lambda text: text.replace(f"\t{ORDERS + 10}\t", "\t30000\t")):
        assert "of shard 1, which had 30000" in house.told(4, "backup", "drill")


def test_a_missing_base(house):
    with spoilt(house, house.full, "/.backup", None):
        assert "BACKUP_NOT_FOUND" in house.told(4, "backup", "drill")
        house.run("load", BACKUP=house.added).fails(f"cannot read the backup {house.full}")
        told = house.told(1, "backup", "create")
        assert "The backup failed" in told
        assert "BACKUP_NOT_FOUND" in told
    with spoilt(house, house.full, "backup.json", None):
        assert f"adds to {house.full}, which is gone" in house.told(4, "backup", "drill")


def test_another_shard_count(house, clickhouse):
    wider = clickhouse("wider", {"cluster": {"isEnabled": True, "shardCount": 2}})
    told = wider.told(1, "restore", "--yes", "--from", house.prefix)
    assert "Set spec.cluster.shardCount: 1" in told


def test_tables_that_the_cluster_does_not_know_of_are_not_replaced_unasked(house):
    house.run("check", BACKUP=house.added).fails("holds tables", "--allow db:overwrite-data")


def test_a_server_that_restarts_during_the_backup(house):
    house.hold_after(7)
    job = house.start("backup", FULL="true")
    house.await_held()
    assert house.queries()[-2].startswith("BACKUP")
    house.server.running()[0].kill()
    house.outcome(job).fails("restarted during the backup")


def test_a_wrong_password(house):
    house.run("backup", BACKUP_PASSWORD="wrong").fails("Authentication failed")


@pytest.mark.parametrize("fault", ["key", "endpoint"])
def test_a_wrong_key_or_a_dead_endpoint(house, s3, fault):
    """First for all containers, and then for the servers alone."""
    changes, working = {
        "key": ({"backup.s3.secretAccessKey": "wrong"}, {"RCLONE_S3_SECRET_ACCESS_KEY": s3.key}),
        "endpoint": ({"backup.s3.endpoint": s3.dead_endpoint}, {"RCLONE_S3_ENDPOINT": s3.endpoint}),
    }[fault]
    with changed(house, changes):
        assert "cannot be read. Check spec.backup.s3" in house.told(1, "backup", "create")
        house.run("backup", FULL="true", **working).fails("The backup failed", "S3_ERROR")
        house.run("load", BACKUP=house.added, **working).fails(
            "cannot read the backup", "No answer in" if fault == "endpoint" else "Code: "
        )


def scratch(size):
    """By a patch, since the field takes no size this small."""
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}}
    volume = {"name": "work", "ephemeral": {"volumeClaimTemplate": {"spec": claim}}}
    merge = {"spec": {"jobTemplate": {"spec": {"template": {"spec": {"volumes": [volume]}}}}}}
    return {
        "backup.scratch.size": "1Mi",
        "patches": [{"target": {"kind": "CronJob"}, "merge": merge}],
    }


def test_a_full_scratch_disk(house):
    with changed(house, scratch("512Ki")):
        told = house.told(4, "backup", "drill")
    assert f"The backup {house.added} fails at" in told
    assert "space" in told
    with changed(house, scratch("16Ki")):
        told = house.told(1, "backup", "create", "--full")
    assert "The scratch volume cannot be written" in told
    assert "No space" in told
