"""Backups, drills and restores of a real Temporal, through a real S3 server."""

import gzip
import json
import signal
import subprocess
import sys

import pytest
import yaml
from temporalio.service import RPCError

from tests.live.check_day_two import small
from tests.live.workflows import User
from tests.support.cluster import eventually
from tests.support.manifests import with_spec

OVERWRITE = ("--allow", "temporal:overwrite-data")
PASSWORD = "pa$$'w\"o\\rd`7Zq"


def backed_up(namespace, bucket, **changes):
    return with_spec(small(namespace, backup={"s3": bucket.spec(), "keep": 2}), changes)


def user_of(node, document):
    namespace, name = document["spec"]["namespace"], document["metadata"]["name"]
    user = User(f"{node.address(namespace, f'{name}-frontend')}:7233", "default")
    user.await_namespace()
    return user


def backups(node, verb, document, *flags):
    found = node.cluster.run("backup", verb, document, "-o", "json", *flags).expect(0).json()
    return found["installations"][0]["backups"]


def restore(node, document, *flags):
    outcome = node.cluster.run("restore", "--yes", document, "-o", "json", *flags).expect(0).json()
    assert {step["state"] for step in outcome["steps"]} == {"passed"}
    return outcome


def destroy(node, document):
    node.cluster.run("destroy", "--yes", "--delete-data", document).expect(0)


def external(server, user, database, tls):
    login = {"host": server.host, "username": user, "password": {"value": PASSWORD}, "tls": tls}
    names = {"databaseName": database, "visibilityName": f"{database}_lists"}
    return {"backend": server.backend, "externalDatabase": login, **names}


def test_a_waiting_workflow_outlives_its_installation(node, s3):
    run, bucket = node.cluster.run, s3.bucket("outlives")
    document = backed_up("outlives", bucket)
    run("apply", "--yes", document).expect(0)
    assert "no backup yet" in run("status", document).expect(0).out
    user_of(node, document).start("survivor", "waiting")
    (backup,) = backups(node, "create", document)
    assert backups(node, "drill", document) == [backup]
    eventually(lambda: "last good drill" in run("status", document).out)
    assert "last good backup 0 min ago" in run("status", document).out.replace(" 1 min", " 0 min")
    refusal = run("plan", with_spec(document, {"numHistoryShards": 8})).expect(3)
    assert "The last good backup was at 20" in refusal.text

    description = json.loads(bucket.read(f"outlives/temporal/{backup['id']}/backup.json"))
    assert description["facts"] == {"version": "1.6.0", "server": "1.31", "shards": 4}
    assert (description["found"]["schema"], description["found"]["visibilitySchema"]) == (
        "1.19",
        "1.14",
    )
    rows = {(one["database"], one["table"]): one["rows"] for one in description["tables"]}
    assert rows["main", "shards"] == 4
    assert description["manifest"]["spec"]["backup"]["s3"]["secretAccessKey"] == {
        "value": "(redacted)"
    }
    password = node.cluster.secret("temporal-postgresql", "outlives", "password")
    pods = json.dumps([node.cluster.list(kind, "outlives") for kind in ("Pod", "Job", "CronJob")])
    seen = pods + node.logs(lines=10_000) + bucket.read("").decode("latin-1")
    assert backup["id"] in seen
    assert [secret for secret in (s3.key, s3.key_id, password) if secret in seen] == []

    destroy(node, document)
    assert "outlives" not in node.cluster.names("Namespace")
    outcome = restore(node, document)
    assert (outcome["backup"]["id"], outcome["replaced"]) == (backup["id"], "")
    assert user_of(node, document).finish("waiting") == "Hello, survivor"
    assert not run("plan", document, "-o", "json").expect(0).json()["hasChanges"]

    # The restored copy keeps two of its own, and leaves its source's alone.
    own = [backups(node, "create", document)[0]["id"] for _ in range(3)]
    assert [one["id"] for one in backups(node, "list", document)] == [backup["id"], *own[1:]]
    destroy(node, document)


def test_the_backup_that_an_upgrade_took_goes_into_either_version(node, s3):
    run, bucket = node.cluster.run, s3.bucket("versions")
    old, new = (backed_up("versions", bucket, version=one) for one in ("1.1.1", "1.6.0"))
    run("apply", "--yes", old).expect(0)
    user_of(node, old).start("earlier", "waiting")
    assert "passed   a backup is taken first: 20" in run("upgrade", "--yes", new).expect(0).out
    (backup,) = backups(node, "list", new)
    assert (backup["purpose"], backup["facts"]["schema"]) == ("upgrade", "1.18")

    # Over the newer schema, whose tables must all go for the migration to work a second time.
    assert "overwrite-data" in run("restore", "--yes", new).expect(3).text
    replaced = restore(node, new, *OVERWRITE)["replaced"]
    assert user_of(node, new).finish("waiting") == "Hello, earlier"

    refused = run("restore", "--yes", old, "--backup", replaced, *OVERWRITE).expect(1)
    assert "is of server 1.31, and the manifest has 1.30" in " ".join(refused.text.split())
    restore(node, old, *OVERWRITE)
    assert user_of(node, old).finish("waiting") == "Hello, earlier"
    destroy(node, old)


@pytest.mark.parametrize("backend", ["postgresql", "mysql"])
def test_an_external_database_goes_into_another_name(request, node, s3, backend):
    server, run, bucket = request.getfixturevalue(backend), node.cluster.run, s3.bucket(backend)
    server.add_login("saver", PASSWORD)
    over_tls = bucket.spec(endpoint=s3.tls_endpoint, ca={"value": s3.authority.pem})

    def installation(name):
        document = backed_up(f"{backend}-{name}", bucket, **{"backup.s3": over_tls})
        document["spec"]["database"] = external(
            server, "saver", name, {"ca": {"value": server.authority.pem}}
        )
        return document | {"metadata": {"name": name}}

    source, copy = installation("source"), installation("twin")
    run("apply", "--yes", source).expect(0)
    awkward = 'it\'s ),( a \\ "name" é漢🙂'
    user_of(node, source).start(awkward, awkward)
    (backup,) = backups(node, "create", source)
    assert backups(node, "drill", source) == [backup]
    destroy(node, source)
    restore(node, copy, "--from", f"{backend}-source/source")
    assert user_of(node, copy).finish(awkward) == f"Hello, {awkward}"
    destroy(node, copy)

    # Its database is still there, though the cluster knows nothing of it.
    refused = run("restore", "--yes", source).expect(1)
    assert "Pass --allow source:overwrite-data" in " ".join(refused.text.split())
    assert restore(node, source, "--allow", "source:overwrite-data")["replaced"]
    assert user_of(node, source).finish(awkward) == f"Hello, {awkward}"
    stored = [bucket.read(path) for path in bucket.list()]
    clear = [gzip.decompress(one) if one.startswith(b"\x1f\x8b") else one for one in stored]
    assert not any(b"7Zq" in one for one in (*clear, node.logs(lines=10_000).encode()))
    destroy(node, source)


def test_a_restore_that_is_killed_in_every_step_finishes(node, s3, tmp_path):
    run, bucket = node.cluster.run, s3.bucket("killed")
    document = backed_up("killed", bucket)
    run("apply", "--yes", document).expect(0)
    user_of(node, document).start("earlier", "before")
    backups(node, "create", document)
    user_of(node, document).start("later", "after")
    manifest, deaths = tmp_path / "temporal.yaml", tmp_path / "deaths"
    manifest.write_text(yaml.safe_dump(document))
    deaths.touch()
    command = [sys.executable, "-m", "tests.live.dying_restore", node.cluster.kubeconfig]
    while code := subprocess.run([*command, manifest, deaths]).returncode:
        assert code == -signal.SIGKILL
        if deaths.read_text().endswith("the backup is loaded\n"):
            assert "unfinished-restore" in run("apply", "--yes", document).expect(3).text
            assert "is loaded, where it has stopped" in run("status", "--check").expect(4).out
            assert "a restore has not finished" in run("backup", "create", document).expect(1).text
    assert len(deaths.read_text().splitlines()) == 9

    user = user_of(node, document)
    with pytest.raises(RPCError, match="not found"):
        user.history("after")
    assert user.finish("before") == "Hello, earlier"
    run("status", "--check", document).expect(0)
    first_copy = next(
        one for one in backups(node, "list", document) if one["purpose"] == "replaced"
    )
    restore(node, document, "--backup", first_copy["id"], *OVERWRITE)
    assert user_of(node, document).finish("after") == "Hello, later"
    destroy(node, document)
