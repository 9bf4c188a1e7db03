"""What an engine needs to take, list, drill and restore an installation's backups.

All of these are Jobs made from its two CronJobs. Variables tell such a Job what to do:

| Variable | Says |
|---|---|
| `TASK` | `backup`, `list`, `drill`, `check` or `load`. `Restoring` names four more |
| `PURPOSE` | Why a backup is taken. Only a `regular` one prunes |
| `FULL` | That a backup must not be incremental |
| `BACKUP`, `FOLDER` | Which backup to read, and the prefix that holds it |
| `OVERWRITE` | That `check` should pass even if there is data to replace |
| `KEEPING` | That `stop` is followed by a copy, which must lack nothing |
"""

from __future__ import annotations

import copy
import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from moorage.base.objects import Json, Query, Ref, dig, merge, named
from moorage.blueprint.workloads import containers_of

if TYPE_CHECKING:
    from moorage.blueprint.operations import RunJob
    from moorage.blueprint.rules import HazardType

STAGE = "backups"
"""The last stage, which holds the CronJobs."""
ONE_AT_A_TIME = "moorage.dev/backup-of"
"""Labels the pods of which an installation may run only one."""
Purpose = Literal["regular", "upgrade", "replaced"]
_REPORT, _CONTENTS = "backup: ", "contents: "


@dataclass(frozen=True, kw_only=True)
class Backup:
    """The head of a backup's description."""

    id: str
    kind: str
    source: str
    """The installation that it was taken of, as NAMESPACE/NAME."""
    purpose: Purpose
    """`upgrade` was taken before a step of one. `replaced` is what a restore overwrote."""
    base: str
    """The full backup that it adds to. Empty if it is one."""
    size: int
    """In bytes, without its base."""
    facts: Json
    """Versions, shard count and schema, under keys that depend on the kind."""
    is_own: bool
    """False for one of another installation, or of an earlier one with the same name."""
    is_whole: bool = True
    """False if its base is gone."""
    lineage: str = ""
    """The same for the backups of one owner, one environment and one set of data."""
    environment: str = ""
    """The `metadata.env` that it was taken under."""
    amount: int = 0
    """The bytes of data that it holds, its base included. 0 if it does not say."""
    is_kept: bool = False
    """The next one held under a tenth of it, so nothing prunes it."""

    @property
    def time(self) -> str:
        t = self.id
        return f"{t[:4]}-{t[4:6]}-{t[6:11]}:{t[11:13]}:{t[13:16]}"


def reported(log: str) -> list[Backup]:
    """The backups that a Job names in its log, oldest first. Raises ValueError or KeyError."""
    heads = (line.removeprefix(_REPORT) for line in log.split("\n") if line.startswith(_REPORT))
    return sorted((_backup(json.loads(head)) for head in heads), key=lambda backup: backup.id)


def reported_contents(log: str) -> str:
    """What `inspect` found. Raises ValueError."""
    (line,) = (line for line in log.split("\n") if line.startswith(_CONTENTS))
    return line.removeprefix(_CONTENTS)


def _backup(head: Json) -> Backup:
    """Without a lineage, its owner and its environment are all that tell it from other data."""
    environment, owner = head.get("environment", ""), head["id"].partition("-")[2]
    return Backup(
        **{key: head[key] for key in ("id", "kind", "source", "purpose", "base", "size")},
        facts=head["facts"] | head["found"],
        is_own=head["own"],
        is_whole=head["whole"],
        lineage=head.get("lineage") or f"{owner}-{environment or 'none'}",
        environment=environment,
        amount=head.get("amount") or (0 if head["base"] else head["size"]),
        is_kept=head.get("kept", False),
    )


def job_from(cron_job: Json, name: str, variables: Mapping[str, str]) -> Json:
    """One run of it, with no second try, so that a failure is told at once."""
    job: Json = copy.deepcopy(cron_job["spec"]["jobTemplate"])
    template = job["spec"]["template"]
    if variables["TASK"] == "list":  # it needs no data, so it waits for no other Job
        del template["spec"]["initContainers"]
        template["spec"].pop("affinity", None)
        template["metadata"]["labels"].pop(ONE_AT_A_TIME, None)
    if variables["TASK"] in ("stop", "resume"):  # they work without the bucket
        template["spec"]["containers"] = [named(template["spec"].pop("initContainers"), "data")]
    for container in containers_of(template):
        others = [one for one in container.get("env", ()) if one["name"] not in variables]
        container["env"] = others + [{"name": key, "value": v} for key, v in variables.items()]
    metadata = {"name": name, "namespace": cron_job["metadata"]["namespace"]}
    head = {"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata}
    return merge(job, head | {"spec": {"backoffLimit": 0}})


@dataclass(frozen=True)
class Connection:
    """Something in a backup that would consume from another system, or write into one."""

    name: str
    reason: str


@dataclass(frozen=True, kw_only=True)
class Contents:
    """What a backup's head does not tell."""

    connections: tuple[Connection, ...] = ()
    mismatches_elsewhere: tuple[str, ...] = ()
    """As `Restoring.mismatches`, if the manifest is another installation's than the backup."""
    whole: Mapping[str, str] = field(default_factory=dict)
    """Variables for the Jobs that load all of it."""
    unconnected: Mapping[str, str] = field(default_factory=dict)
    """The same, to leave out the connections."""


@dataclass(frozen=True, kw_only=True)
class Restoring:
    """What is particular to a kind in a restore."""

    stages_to_list: tuple[str, ...]
    """The stages without which no Job can read the bucket."""
    stages_to_load: tuple[str, ...]
    """The further stages that make the place for the data."""
    mismatches: Callable[[Backup], Iterable[str]]
    """Why a backup of this kind does not fit the manifest. Each says what to do."""
    contents: Callable[[Any, Backup, str], Contents] | None = None
    """Is given the manifest, and what the task `inspect` reports. It may raise ValueError."""
    has_gate: bool = False
    """The system runs on, and the task `stop` keeps all writers from it. `finish` lets them in
    after a load, and `resume` if the restore is abandoned."""
    stop: tuple[Query, ...] = ()
    """Workloads that must not run while the data is replaced."""
    repeat: tuple[Query, ...] = ()
    """Own Jobs whose work is in the data, and which must therefore run again."""
    after_load: Callable[[Backup], Iterable[RunJob]] = lambda backup: ()
    solves: tuple[HazardType, ...] = ()
    """Hazards of the manifest against the present data, which a fitting backup removes."""


@dataclass(frozen=True, kw_only=True)
class Backups:
    backup: Ref
    drill: Ref
    prefix: str
    restoring: Restoring
    overdue_seconds: Mapping[Ref, float] = field(default_factory=dict)
    """By CronJob, how old its last success may be. One that is switched off has no entry."""


def bucket_of(cron_job: Json) -> Json:
    """The variables that say where its backups go."""
    container = cron_job["spec"]["jobTemplate"]["spec"]["template"]["spec"]["containers"][0]
    names = ("RCLONE_S3_ENDPOINT", "BUCKET", "FOLDER")
    return {one["name"]: one.get("value") for one in container["env"] if one["name"] in names}


def owner_secret(cron_job: Json) -> Ref:
    """It lasts as long as the installation's data."""
    container = cron_job["spec"]["jobTemplate"]["spec"]["template"]["spec"]["containers"][0]
    name = dig(named(container["env"], "OWNER"), "valueFrom", "secretKeyRef", "name")
    return Ref("v1", "Secret", name, cron_job["metadata"]["namespace"])
