"""What the backups of all kinds share: schedules, the bucket's fields, and which is restored."""

import pytest

import moorage
from moorage.blueprint.backups import Connection, Contents
from moorage.components.shared.backups.schedule import longest_gap
from moorage.engines.base import Options
from moorage.operations import restore_jobs
from moorage.operations.choosing import choose, other_environment
from moorage.operations.restore import _Restore, starting_point
from moorage.operations.restore_point import RestorePoint
from moorage.results import InstallationPlan
from moorage.run.order import assemble
from tests.support.backups import BACKUP
from tests.support.cli import cli
from tests.support.manifests import blueprint, errors
from tests.support.scenes import StaticCluster
from tests.temporal.samples import EMBEDDED_POSTGRESQL, temporal


@pytest.mark.parametrize(
    ("schedule", "hours"),
    [
        ("17 2 * * *", 24),
        ("*/30 * * * *", 0.5),
        ("0 6,9 * * *", 21),
        ("0 2 * * MON-fri", 72),
        ("@weekly", 7 * 24),
        ("0 0 31 * *", 61 * 24),
        ("0 0 1 * 0", 7 * 24),  # either day will do
        ("0 0 29 feb *", 1461 * 24),
    ],
)
def test_the_longest_gap_of_a_schedule(schedule, hours):
    assert longest_gap(schedule) == hours * 3600


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"schedule": "0 0 2 * * *"}, "is not five fields"),
        ({"schedule": "CRON_TZ=UTC 0 2 * * *"}, "A time zone goes in timeZone"),
        ({"schedule": "0 24 * * *"}, "has '24' for the hour"),
        ({"schedule": "*/0 * * * *"}, "has '*/0' for the minute"),
        ({"drill.schedule": "0 0 30 2 *"}, "names a day that never comes"),
        ({"keep": 0}, "spec.backup.keep"),
        ({"deadline": "5s"}, "is less than a minute"),
        ({"s3.bucket": "s3://backups/db"}, "a bucket's name alone"),
        ({"s3.prefix": "a/../b"}, "a path of letters"),
        ({"s3.endpoint": None}, "needs a region"),
        ({"s3.accessKeyId": None}, "needs both accessKeyId and secretAccessKey"),
    ],
)
def test_bad_fields(changes, said):
    assert said in errors(temporal(BACKUP, {f"backup.{key}": one for key, one in changes.items()}))


@pytest.mark.parametrize(("home", "warns"), [("rook-ceph", True), ("other-ceph", False)])
def test_a_bucket_on_the_ceph_that_holds_the_data(home, warns):
    changes = {
        "backup.s3.endpoint": "http://rook-ceph-rgw-store.rook-ceph.svc",
        "database.embedded.storageClass": "blocks",
    }
    head = {"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass"}
    live = head | {"metadata": {"name": "blocks"}, "parameters": {"clusterID": home}}
    scene = moorage.kit.Scene(live=[], desired=[], cluster=StaticCluster([live]))
    rules = blueprint(temporal(EMBEDDED_POSTGRESQL, BACKUP, changes)).rules
    found = [str(finding) for rule in rules for finding in rule(scene)]
    assert any("the backups are lost with it" in one for one in found) == warns


def backup(day, lineage="a", **fields):
    usual = {"kind": "K", "source": "ns/t", "purpose": "regular", "base": "", "is_own": False}
    usual |= {"size": 2048, "amount": 2048, "facts": {}}
    return moorage.Backup(id=f"2026010{day}T000000Z-0", lineage=lineage, **usual | fields)


def chosen(found, day):
    return choose(found, "K", RestorePoint("prepare", "p", True, backup(day).id if day else ""))


@pytest.mark.parametrize(
    ("found", "wanted", "day"),
    [
        ([backup(1), backup(2, amount=205)], None, 2),
        ([backup(1, source="ns/other"), backup(2, source="ns/other")], None, 2),
        ([backup(1), backup(2, "empty", is_own=True, purpose="replaced")], None, 1),
        ([backup(1), backup(2, purpose="replaced")], 2, 2),
        ([backup(1), backup(2, "b")], 1, 1),
    ],
)
def test_which_backup_is_restored(found, wanted, day):
    assert chosen(found, wanted).id == backup(day).id


@pytest.mark.parametrize(
    ("found", "wanted", "said"),
    [
        ([], None, "the bucket has no backup under p"),
        ([backup(1)], 7, r"p has no backup 20260107.* --backup:\n  20260101"),
        ([backup(1, is_own=True), backup(2, "b", is_own=True)], None, "p has 2 lineages"),
        (
            [backup(1, environment="prod"), backup(2, environment="prod"), backup(3, "b")],
            None,
            r"--backup:\n  20260103T000000Z-0: 2026-01-03T00:00:00Z, 2 KiB, environment none, of "
            r"ns/t\n  20260102T000000Z-0: 2026-01-02T00:00:00Z, 2 KiB, environment prod, of ns/t$",
        ),
        ([backup(1), backup(2, amount=204)], None, r"under a tenth.*\n  20260102.*\n  20260101"),
        ([backup(1, purpose="replaced")], None, "only copies of what a restore replaced"),
        ([backup(1, kind="Other")], None, "is a backup of a Other"),
    ],
)
def test_when_none_is_restored(found, wanted, said):
    with pytest.raises(moorage.MoorageError, match=said):
        chosen(found, wanted)


@pytest.mark.parametrize(
    ("taken", "is_own", "wanted", "is_refused"),
    [
        ("prod", False, "prod", False),
        ("", True, "prod", False),
        ("dev", False, "prod", True),
        ("dev", True, "prod", True),
        ("prod", False, "", True),
        ("", False, "prod", True),
    ],
)
def test_a_backup_of_another_environment_is_a_hazard(taken, is_own, wanted, is_refused):
    found = other_environment(backup(1, environment=taken, is_own=is_own), wanted)
    assert [one.name for one in found] == ["change-environment"] * is_refused


def test_where_an_unfinished_restore_goes_on():
    loading = RestorePoint("load", "p", False, "1", replaced="copy")
    assert starting_point(loading, None, None) == starting_point(loading, "1", "p") == loading
    # Half-loaded data needs no copy, and the one that was taken is not forgotten.
    assert starting_point(loading, "2", None) == RestorePoint("load", "p", False, "2", "copy")
    assert starting_point(loading, None, "q") == RestorePoint("load", "q", False, "", "copy")
    started = loading.at("start")
    assert starting_point(started, None, None) == started
    assert starting_point(started, "2", None) is None


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (("backup", "create", temporal()), "there is no spec.backup in KubernetesTemporal/t"),
        (("restore", temporal()), "there is no spec.backup"),
        (("backup", "create", temporal(BACKUP), "--out", "x"), "are for a Ceph cluster"),
        (("restore", temporal(BACKUP), "--from", "s3://b/p"), "--from takes a folder"),
        (("restore", temporal(BACKUP), temporal(BACKUP, name="u")), "is of one installation"),
    ],
)
def test_misuse_is_told_before_any_cluster_is_asked(arguments, said):
    assert said in " ".join(cli(*arguments, "--context", "none").expect(1).err.split())


@pytest.mark.parametrize(("allow", "connects"), [((), False), (["t:connect-clone"], True)])
def test_a_clone_connects_only_where_that_is_allowed(monkeypatch, allow, connects):
    (member,) = assemble(moorage.load(temporal(EMBEDDED_POSTGRESQL, BACKUP)))
    facts = {
        "backend": "postgresql",
        "visibilityDatabase": "v",
        "databaseVersion": "16",
        "server": "1.31",
    }
    found = backup(1, kind="KubernetesTemporal", source="prod/t", facts=facts)
    queue = Connection("shop.queue", "it reads from Kafka")
    monkeypatch.setattr(restore_jobs, "listed", lambda turn, folder: [found])
    monkeypatch.setattr(restore_jobs, "contents", lambda *given: Contents(connections=(queue,)))
    point = RestorePoint("prepare", "p", is_new=True)
    plan = moorage.Plan((InstallationPlan(identity=member.identity, target=""),))
    run = _Restore(
        "restore", [member], Options(allow=frozenset(allow)), (), False, point, point, plan
    )
    next(task for task in run.tasks(None, {}) if task.reveals).take(None)
    (item,) = run.plan((), None).installations
    assert [hazard.name for hazard in item.allowed] == ["connect-clone"] * connects
    assert run.outcome(moorage.OperationReport(plan, (), "")).left_out == (queue,) * (not connects)
