"""Each way in which a Temporal backup goes wrong is told with its cause, and costs no backup."""

import hashlib
import json

import pytest

from tests.live.check_temporal_backups import (
    OVERWRITE,
    PASSWORD,
    backed_up,
    backups,
    destroy,
    external,
    user_of,
)
from tests.support.cluster import eventually
from tests.support.manifests import with_spec


class Installation:
    """It keeps one backup, so any that counted as good would remove the one that it has."""

    def __init__(self, node, bucket, database):
        self.node, self.bucket = node, bucket
        self.document = backed_up("failing", bucket, **{"backup.keep": 1, "backup.s3.prefix": "p"})
        self.document["spec"]["database"] = database
        self.apply({})
        user_of(node, self.document).start("unharmed", "waiting")
        self.id = backups(node, "create", self.document)[0]["id"]
        self.objects = {path: bucket.read(path) for path in bucket.list()}

    def apply(self, changes):
        self.node.cluster.run("apply", "--yes", with_spec(self.document, changes)).expect(0)

    def fails(self, code, *arguments, changes=None):
        document = with_spec(self.document, changes or {})
        return " ".join(self.node.cluster.run(*arguments, document).expect(code).text.split())

    def described(self):
        return [path.split("/")[1] for path in self.bucket.list() if path.endswith("backup.json")]


@pytest.fixture(scope="module")
def installed(node, s3, postgresql):
    postgresql.add_login("failer", PASSWORD)
    one = Installation(node, s3.bucket("failing"), external(postgresql, "failer", "failing", {}))
    yield one
    destroy(node, one.document)


@pytest.fixture
def it(installed):
    yield installed
    assert installed.described() == [installed.id]
    assert set(installed.objects) <= set(installed.bucket.list())
    for path, content in installed.objects.items():
        installed.bucket.write(path, content)
    installed.apply({})


def in_its_database(it, statement):
    command = ("psql", "--username=admin", "--dbname=failing", "-c", statement)
    it.node.exec("databases", "postgresql", *command).check_returncode()


def test_a_failed_dump(it):
    in_its_database(it, "CREATE TABLE forbidden ()")
    told = it.fails(1, "backup", "create")
    assert "The database failing cannot be dumped" in told
    assert "permission denied for table forbidden" in told
    assert "The latest failed: The database failing cannot" in it.fails(0, "status")
    in_its_database(it, "DROP TABLE forbidden")


@pytest.mark.parametrize(
    ("field", "cause"),
    [("secretAccessKey", "SignatureDoesNotMatch"), ("endpoint", "connection refused")],
)
def test_a_wrong_key_or_a_dead_endpoint(it, s3, field, cause):
    changes = {f"backup.s3.{field}": s3.dead_endpoint if field == "endpoint" else "wrong"}
    it.apply(changes)
    for code, verb in ((1, "create"), (4, "drill"), (1, "list")):
        told = it.fails(code, "backup", verb, changes=changes)
        assert "cannot be read. Check spec.backup.s3" in told
        assert cause in told


def test_a_bucket_that_does_not_exist(it):
    changes = {"backup.s3.bucket": "mistyped"}
    it.apply(changes)
    assert "cannot be read. Check spec.backup.s3" in it.fails(1, "backup", "list", changes=changes)


@pytest.mark.parametrize(("code", "verb"), [(1, "create"), (4, "drill")])
def test_a_full_scratch_disk(it, code, verb):
    noise = "SELECT gen_random_uuid() FROM generate_series(1, 100000)"
    in_its_database(it, f"CREATE TABLE bulk AS {noise}; GRANT SELECT ON bulk TO failer")
    changes = {"backup.scratch": {"size": "1Mi"}}
    it.apply(changes)
    assert "No space left on device" in it.fails(code, "backup", verb, changes=changes)
    in_its_database(it, "DROP TABLE bulk")


@pytest.mark.parametrize("harm", ["cut", "changed"])
def test_a_damaged_backup(it, harm):
    path = f"p/{it.id}/files/main.dump"
    whole, half = it.objects[path], len(it.objects[path]) // 2
    it.bucket.write(path, whole[:half] + (b"" if harm == "cut" else b"?" * 8 + whole[half + 8 :]))
    assert f"The backup {it.id} is damaged" in it.fails(4, "backup", "drill")
    assert f"The backup {it.id} is damaged" in it.fails(1, "restore", "--yes", *OVERWRITE)


def test_a_dump_that_was_cut_before_its_checksum_was_taken(it):
    folder, described = f"p/{it.id}/files/", f"p/{it.id}/backup.json"
    files = {path.removeprefix(folder): one for path, one in it.objects.items() if folder in path}
    files["main.dump"] = files["main.dump"][:-200]
    sums = "".join(f"{hashlib.sha256(files[name]).hexdigest()}  {name}\n" for name in sorted(files))
    old, new = json.loads(it.objects[described])["checksum"], hashlib.sha256(sums.encode())
    it.bucket.write(f"{folder}main.dump", files["main.dump"])
    it.bucket.write(
        described, it.objects[described].replace(old.encode(), new.hexdigest().encode())
    )
    assert "The backup cannot be loaded into main" in it.fails(4, "backup", "drill")


def test_another_shard_count(it):
    told = it.fails(1, "restore", "--yes", *OVERWRITE, changes={"numHistoryShards": 8})
    assert "has 4 history shards, and the manifest 8. Set spec.numHistoryShards: 4" in told


def test_after_all_that_the_schedule_takes_one_and_clears_up(installed):
    assert user_of(installed.node, installed.document).finish("waiting") == "Hello, unharmed"
    installed.apply({"backup.schedule": "* * * * *"})
    eventually(lambda: installed.id not in "".join(installed.bucket.list()), 180)
    installed.apply({})
    eventually(lambda: len({path.split("/")[1] for path in installed.bucket.list()}) == 1)
