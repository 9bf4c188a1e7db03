"""What the bucket's script keeps, with BusyBox, rclone and a real S3 server, and made-up data."""

import json
import os
import subprocess
from importlib.resources import files

import pytest

from moorage.blueprint.backups import reported
from tests.live.images import RCLONE, busybox, conda
from tests.released.release import LAST, unpack

PROGRAMS = files("moorage.components.shared.programs")


class Owner:
    """Runs the first and the last container of a backup Job, and plays the one between."""

    def __init__(self, bucket, folder, **variables):
        self.bucket, self.folder, self.names = bucket, folder, {}
        server = bucket.server
        self.variables = {
            "PATH": os.pathsep.join(map(str, (conda(RCLONE), busybox()["/bin"]))),
            "RCLONE_S3_PROVIDER": "Other",
            "RCLONE_S3_ENDPOINT": server.endpoint,
            "RCLONE_S3_ACCESS_KEY_ID": server.key_id,
            "RCLONE_S3_SECRET_ACCESS_KEY": server.key,
            **{"BUCKET": bucket.name, "FOLDER": "p", "NAMESPACE": "n", "NAME": "t", "KIND": "K"},
            **{"OWNER": "o", "KEEP": "2", "FULL_EVERY": "1", "FACTS": str(folder), **variables},
        }

    def _run(self, variables, *words):
        done = subprocess.run(
            ["sh", *map(str, words)], env=self.variables | variables, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def take(self, name, data="a", amount=1000, programs=PROGRAMS, **variables):
        work = self.folder / name
        variables |= {"TASK": "backup", "WORK": str(work)}
        self._run(variables, programs / "bucket.sh", "fetch")
        for file, text in {
            "files/data": name,
            "found": "{}",
            "tables": "",
            "amount": amount,
        }.items():
            (work / file).write_text(str(text))
        if programs == PROGRAMS:
            self._run(variables, "-c", '. "$0"; identify "$1"', programs / "common.sh", data)
        (backup,) = reported(self._run(variables, programs / "bucket.sh", "store"))
        self.names[backup.id] = name
        return backup

    def listed(self):
        return reported(self._run({"TASK": "list"}, PROGRAMS / "bucket.sh", "store"))

    def held(self):
        return " ".join(self.names[one.id] for one in self.listed())


@pytest.fixture
def owner(s3, tmp_path, request):
    return Owner(s3.bucket(request.node.name[-40:].replace("_", "")), tmp_path)


def test_a_backup_of_other_data_or_another_environment_prunes_none_of_the_old(owner):
    for name in ("mon", "tue", "wed"):
        owner.take(name)
    for name in ("e1", "e2", "e3"):
        owner.take(name, "emptied")
    for name in ("d1", "d2", "d3"):
        owner.take(name, ENVIRONMENT="dev")
    assert owner.held() == "tue wed e2 e3 d2 d3"
    owner.take("restored")
    assert owner.held() == "wed e2 e3 d2 d3 restored"
    assert len({one.lineage for one in owner.listed()}) == 3


def test_a_lineage_outlives_replicas_but_not_a_shard(owner):
    owner.variables |= {"FULL_EVERY": "9", "KEEP": "9"}
    first = owner.take("first", "a,b+c,d")
    later = [owner.take("replaced", "a,e+c,d"), owner.take("wider", "f,e+g,d+h,i")]
    assert {(one.lineage, one.base) for one in later} == {(first.lineage, first.id)}
    lost = owner.take("lost", "f,e+x,y+h,i")
    assert (lost.lineage != first.lineage, lost.base) == (True, "")


def test_the_last_one_before_a_drop_stays_with_its_base(owner):
    owner.variables["FULL_EVERY"] = "3"
    for name, amount in (("full", 10**13), ("tenth", 10**12), ("last", 10**12)):
        owner.take(name, amount=amount)
    for name, amount in (("dropped", 10**11 - 1), ("x", 10**12), ("y", 10**12), ("z", 10**12)):
        owner.take(name, amount=amount, FULL="true")
    assert owner.held() == "full last y z"
    (kept,) = (one for one in owner.listed() if one.is_kept)
    assert (owner.names[kept.id], kept.is_whole) == ("last", True)
    owner.bucket.delete(f"p/{kept.id}/kept")
    owner.take("after", amount=10**12, FULL="true")
    assert owner.held() == "z after"


def test_one_from_before_an_upgrade_stays_for_as_many_more_as_are_kept(owner):
    owner.take("mon")
    for name in ("u1", "u2", "u3"):
        owner.take(name, PURPOSE="upgrade")
    owner.take("tue")
    assert owner.held() == "mon u1 u2 u3 tue"
    owner.take("wed")
    assert owner.held() == "u1 u2 u3 tue wed"
    owner.take("thu")
    assert owner.held() == "wed thu"


def test_those_with_no_lineage_are_listed_with_their_environment_and_stay(owner, tmp_path):
    earlier = unpack(LAST, tmp_path) / "src/moorage/components/shared/backups"
    manifest = {"metadata": {"annotations": {"env": "no"}, "env": "prod", "name": "t"}, "spec": {}}
    (tmp_path / "manifest.json").write_text(json.dumps(manifest, indent=1, sort_keys=True))
    owner.take("old", programs=earlier)
    for name in ("a", "b", "c"):
        owner.take(name, ENVIRONMENT="prod")
    assert owner.held() == "old b c"
    assert [(one.environment, one.is_whole) for one in owner.listed()] == [("prod", True)] * 3
