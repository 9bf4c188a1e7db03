"""What bucket.sh lists, chooses and prunes, with made-up data, and with BusyBox if there is one."""

import hashlib
import json
import os
import shutil
import subprocess
from importlib.resources import files
from pathlib import Path

import pytest

from moorage.blueprint.backups import reported
from tests.live.images import busybox

PROGRAMS = files("moorage.components.shared.programs")


def short_hash(text):
    return hashlib.sha256(f"{text}\n".encode()).hexdigest()[:8]


OWNER = short_hash("n/t/o")
LINEAGE = short_hash(f"{OWNER}//a")
CHECKSUM = hashlib.sha256(f"{hashlib.sha256(b'rows').hexdigest()}  data\n".encode()).hexdigest()


class Folder:
    """A bucket for the stand-in of rclone."""

    name = "bucket"

    def __init__(self, root):
        self.path = root / self.name
        shutil.copy(Path(__file__).with_name("rclone.sh"), root / "rclone")
        (root / "rclone").chmod(0o755)
        tools = busybox()["/bin"] if shutil.which("busybox") else os.defpath
        self.variables = {"PATH": f"{root}{os.pathsep}{tools}", "BUCKETS": str(root)}

    def list(self):
        return [str(one.relative_to(self.path)) for one in self.path.rglob("*") if one.is_file()]

    def write(self, path, content):
        (self.path / path).parent.mkdir(parents=True, exist_ok=True)
        (self.path / path).write_bytes(content)


def id_of(day, owner=OWNER):
    return f"2020{day:04}T000000Z-{owner}"


def description(day, base=None, owner=OWNER, **changes):
    return {
        **{"format": 1, "id": id_of(day, owner), "base": id_of(base) if base else ""},
        **{"purpose": "regular", "checksum": CHECKSUM, "lineage": LINEAGE, "environment": ""},
        **{"data": "a", "amount": 1000, "kind": "K", "source": "n/t", "size": 4},
        **{"facts": {}, "found": {}, "tables": [], "manifest": {}},
    } | changes


class Owner:
    """Runs the first and the last container of a backup Job, and plays the one between."""

    def __init__(self, bucket, folder, variables):
        self.bucket, self.work = bucket, folder / "work"
        self.variables = variables | {
            **{"BUCKET": bucket.name, "FOLDER": "p", "NAMESPACE": "n", "NAME": "t", "KIND": "K"},
            **{"OWNER": "o", "KEEP": "2", "FULL_EVERY": "1", "FACTS": str(folder)},
            "WORK": str(self.work),
        }

    def run(self, *words, code=0, **variables):
        command, variables = ["sh", *map(str, words)], self.variables | variables
        done = subprocess.run(command, env=variables, capture_output=True, text=True)
        assert done.returncode == code, done.stderr
        return done.stderr if code else done.stdout

    def put(self, text, name=None):
        """A backup with this description, or with none."""
        if isinstance(text, dict):
            text, name = json.dumps(text), text["id"]
        self.bucket.write(f"p/{name}/files/data", b"rows")
        self.bucket.write(
            f"p/{name}/{'started' if text is None else 'backup.json'}", (text or "").encode()
        )

    def lay_out(self, backups):
        """One a day. A number is a description's base, and a dict what else differs."""
        for day, one in enumerate(backups, 1):
            changes = dict(one) if isinstance(one, dict) else {"base": one}
            if changes.pop("kept", False):
                self.bucket.write(f"p/{id_of(day)}/kept", b"")
            if changes.pop("failed", False):
                self.put(None, id_of(day, **changes))
            else:
                self.put(description(day, **changes))

    def take(self, data="a", amount=1000, found="{}", programs=PROGRAMS, **variables):
        shutil.rmtree(self.work, ignore_errors=True)
        variables["TASK"] = "backup"
        self.run(programs / "bucket.sh", "fetch", **variables)
        for file, text in {
            "files/data": "rows",
            "found": found,
            "tables": "",
            "amount": amount,
        }.items():
            (self.work / file).write_text(str(text))
        if programs == PROGRAMS:
            self.run("-c", '. "$0"; identify "$1"', programs / "common.sh", data, **variables)
        (backup,) = reported(self.run(programs / "bucket.sh", "store", **variables))
        return backup

    def listed(self):
        return reported(self.run(PROGRAMS / "bucket.sh", "store", TASK="list"))

    def fetch(self, **given):
        return self.run(PROGRAMS / "bucket.sh", "fetch", TASK="load", **given)

    def days(self):
        """Of the laid-out backups that still have a file."""
        return sorted({int(path[6:10]) for path in self.bucket.list() if path[2:6] == "2020"})


@pytest.fixture
def owner(tmp_path):
    bucket = Folder(tmp_path)
    return Owner(bucket, tmp_path, bucket.variables)


FULL, FAILED, KEPT = None, {"failed": True}, {"kept": True}
UPGRADE, REPLACED = {"purpose": "upgrade"}, {"purpose": "replaced"}
THEIRS, EMPTIED = {"owner": "0123abcd"}, {"lineage": "emptied", "data": "b"}
DEV = {"lineage": "dev", "environment": "dev"}
LARGE = {"amount": 10**13}
# What is there, how the next backup is taken, and the days that are left. It keeps 2.
PRUNING = {
    "the oldest go": ([FULL, FULL, FULL], {}, [3]),
    "too few": ([FULL, FULL], {"KEEP": "4"}, [1, 2]),
    "a base stays for those kept": ([FULL, 1, FULL, 3, 3], {}, [3, 4, 5]),
    "other data, environments and owners": ([EMPTIED, DEV, THEIRS, FULL, FULL], {}, [1, 2, 3, 5]),
    "after the data was lost": ([FULL, FULL, FULL], {"data": "b"}, [1, 2, 3]),
    "in another environment": ([FULL, FULL, FULL], {"ENVIRONMENT": "dev"}, [1, 2, 3]),
    "only own remains": ([FAILED, FAILED | THEIRS, FULL, FAILED], {}, [2, 3]),
    "only a regular one prunes": ([FULL, FAILED, FULL, FULL], {"PURPOSE": "upgrade"}, [1, 2, 3, 4]),
    "an upgrade's do not count": ([FULL, UPGRADE, UPGRADE], {}, [1, 2, 3]),
    "an upgrade's stays for two more": ([FULL, UPGRADE, FULL], {}, [2, 3]),
    "and then goes": ([UPGRADE, FULL, FULL], {}, [3]),
    "a safety copy does not count": ([REPLACED, FULL, REPLACED], {}, [2, 3]),
    "a kept one stays with its base": ([FULL, 1, KEPT | {"base": 1}, FULL, FULL], {}, [1, 3, 5]),
    "a tenth is no drop": ([FULL, LARGE], {"amount": 10**12, "KEEP": "1"}, []),
    "the one before a drop": ([FULL, LARGE], {"amount": 10**12 - 1, "KEEP": "1"}, [2]),
    "one with no base does not count": ([FULL, FULL, 99], {}, [2, 3]),
}


@pytest.mark.parametrize(("there", "how", "left"), PRUNING.values(), ids=PRUNING)
def test_what_is_pruned(owner, there, how, left):
    owner.lay_out(there)
    taken = owner.take(**how)
    assert owner.days() == left
    assert f"p/{taken.id}/backup.json" in owner.bucket.list()


SHARDS = {"data": "a,b+c,d"}
BASES = {
    "the first": ([], {}, None),
    "the last full one": ([FULL, FULL, 2], {}, 2),
    "the chain is long enough": ([FULL, 1, 1], {}, None),
    "after a failure": ([FULL, FAILED], {}, None),
    "on request": ([FULL], {"FULL": "true"}, None),
    "a safety copy": ([FULL], {"PURPOSE": "replaced"}, None),
    "never another's": ([FULL, THEIRS], {}, 1),
    "never of other data": ([FULL, EMPTIED], {}, None),
    "each shard has an old replica": ([SHARDS], {"data": "a,e+g,d+h,i"}, 1),
    "a shard is lost": ([SHARDS], {"data": "a,b+x,y"}, None),
}


@pytest.mark.parametrize(("there", "how", "base"), BASES.values(), ids=BASES)
def test_what_a_backup_adds_to(owner, there, how, base):
    owner.lay_out(there)
    assert owner.take(FULL_EVERY="3", **how).base == (id_of(base) if base else "")


def test_what_is_listed(owner):
    owner.lay_out([FULL, 1, 99, THEIRS, FAILED, KEPT])
    assert [(one.id, one.is_own, one.is_whole, one.is_kept) for one in owner.listed()] == [
        (id_of(1), True, True, False),
        (id_of(2), True, True, False),
        (id_of(3), True, False, False),
        (id_of(4, **THEIRS), False, True, False),
        (id_of(6), True, True, True),
    ]


def test_the_newest_of_its_own_is_fetched(owner):
    owner.lay_out([FULL, 1, THEIRS, REPLACED, FAILED])
    owner.fetch()
    fetched = [(owner.work / name).read_text().strip() for name in ("id", "base", "files/data")]
    assert fetched == [id_of(2), id_of(1), "rows"]


@pytest.mark.parametrize(
    ("newest", "said"),
    [(99, "which is gone"), ({"checksum": "0"}, "is damaged"), ({"format": 2}, "readable")],
    ids=["no base", "damaged", "unreadable"],
)
def test_an_older_one_never_stands_in_for_the_newest(owner, newest, said):
    owner.lay_out([FULL, newest])
    assert said in owner.fetch(code=1)


HOSTILE = f'\\","id":"{id_of(3)}","lineage":"x","purpose":"upgrade"}}]\n & $(exit 1) \u2028 é \\'
LOOKALIKE = {"id": id_of(3), "base": id_of(9), "purpose": "upgrade", "lineage": "x", "a": HOSTILE}
WRITINGS = {
    "keys in front": lambda one: json.dumps({"wal": LOOKALIKE, "at": [1.5e3, None, {}]} | one),
    "indented": lambda one: json.dumps(one, indent="\t").replace("\n", "\r\n"),
    "in reverse": lambda one: json.dumps(dict(reversed(one.items())), separators=(",", " : ")),
    "hostile": lambda one: json.dumps(
        {HOSTILE: HOSTILE, "tables": [LOOKALIKE, [HOSTILE, ""]], "manifest": LOOKALIKE}
        | {key: one[key] for key in one.keys() - {"tables", "manifest"}},
        ensure_ascii=False,
    ),
}


@pytest.mark.parametrize("write", WRITINGS.values(), ids=WRITINGS)
def test_how_a_description_is_written_changes_nothing(owner, write):
    for day, base in enumerate([FULL, FULL, 2], 1):
        owner.put(write(description(day, base, source=HOSTILE, facts=LOOKALIKE)), id_of(day))
    taken = owner.take(FULL_EVERY="9", found=json.dumps(LOOKALIKE))
    assert (owner.days(), taken.base, taken.facts) == ([2, 3], id_of(2), LOOKALIKE)
    first, second, _ = owner.listed()
    assert (first.source, first.facts, second.base) == (HOSTILE, LOOKALIKE, id_of(2))


def test_what_it_cannot_read_it_never_prunes(owner):
    spoilers = [
        lambda text: "",
        lambda text: text[:-1],
        lambda text: text[: text.index('"tables"') + 11],
        lambda text: text + "{}",
        lambda text: text.replace('"format": 1', '"format": 2'),
        lambda text: text.replace('"id": "2020', '"id": "2019'),
        lambda text: text.replace('"base": "",', '"base": "", "base": "",'),
        lambda text: text.replace('"base": "",', ""),
        lambda text: text.replace('"regular"', '"regular x"'),
        lambda text: text.replace('"amount": 1000', '"amount": "1000"'),
        lambda text: text.replace('"facts": {}', '"facts": {"a": yes}'),
        lambda text: text.replace('"facts": {}', '"facts": {"a": 1,}'),
        lambda text: text.replace('"n/t"', '"n\\q"'),
        lambda text: text.replace('"n/t"', '"n\nt"'),
    ]
    for day, spoil in enumerate(spoilers, 1):
        owner.put(spoil(json.dumps(description(day))), id_of(day))
    owner.put(description(99))
    taken = owner.take(KEEP="1")
    assert owner.days() == list(range(1, len(spoilers) + 1))
    assert owner.listed() == [taken]


WITH_NO_LINEAGE = f"""\
{{"format":1,"id":"{id_of(1)}","base":"","purpose":"regular","checksum":"{CHECKSUM}",\
"kind":"K","source":"n/t","size":4,"facts":{{"shards": 4}},"found":{{"schema":"1.18"}},
"tables":[
{{"database":"main","table":"executions","rows":1,"bytes":4}}
],
"manifest":{{
 "metadata": {{
  "annotations": {{
   "env": "no"
  }},
  "env": "prod"
 }},
 "spec": {{
  "env": "no"
 }}
}}}}
"""


def test_one_with_no_lineage_is_listed_and_fetched_and_stays(owner):
    owner.put(WITH_NO_LINEAGE, id_of(1))
    owner.take(ENVIRONMENT="prod", KEEP="1")
    old, _ = owner.listed()
    assert (old.environment, old.facts) == ("prod", {"shards": 4, "schema": "1.18"})
    shutil.rmtree(owner.work)
    owner.fetch(BACKUP=old.id)
    assert (owner.work / "files/data").read_text() == "rows"
