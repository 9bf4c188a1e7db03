"""The CronJobs. In each pod rclone reads the bucket, the system's own program works on the data,
and rclone writes the bucket. `moorage.blueprint.backups` says how they are told what to do."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePath

from moorage.base.objects import Json, Query, Ref, compact, dig, matching, named
from moorage.blueprint import Generated, KubeObject, ManagedSecret, Need, Resource
from moorage.blueprint.backups import ONE_AT_A_TIME, Backups, Restoring
from moorage.blueprint.data import Retention
from moorage.blueprint.secrets import Decoder
from moorage.blueprint.workloads import built_in_pods
from moorage.components.shared import common, pods, programs, script_jobs
from moorage.components.shared.backups.schedule import longest_gap
from moorage.components.shared.backups.spec import BackupSpec, seconds
from moorage.components.shared.secret_fields import BoundSecret, bind
from moorage.manifest.secret_value import REDACTED
from moorage.manifest.stored import portable

RCLONE = "rclone/rclone:1.73.3"
PROGRAMS, WORK = "/backup/programs", "/backup/work"
_FACTS, _AUTHORITY = "/backup/facts", "/backup/ca"
_RCLONE_RESOURCES = {"requests": {"cpu": "50m", "memory": "128Mi"}, "limits": {"memory": "1Gi"}}
_DATA_RESOURCES = {"requests": {"cpu": "100m", "memory": "256Mi"}, "limits": {"memory": "2Gi"}}
CRON_JOBS = Query("batch/v1", "CronJob")
_CLOCK_CHANGE = 3600
Variables = Mapping[str, str | BoundSecret | None]
"""One with no value is left out."""


@dataclass(frozen=True)
class Access:
    """What one of the two pods is given, besides the bucket."""

    labels: Mapping[str, str]
    variables: Sequence[Json] = ()
    volumes: Sequence[Json] = ()
    mounts: Sequence[Json] = ()


@dataclass(frozen=True, kw_only=True)
class System:
    """What a kind supplies."""

    image: str
    user: int
    programs: Mapping[str, str]
    """Shell scripts by file name. `data.sh` is run by bash, and should read `common.sh`."""
    backup: Access
    drill: Access
    """It should have no way to the live system."""
    facts: Json
    """For each description, where `Restoring.mismatches` finds them."""
    pod_fields: Json = field(default_factory=dict)
    """Placement and pull secrets."""
    full_every: int = 1
    """One in so many backups is full."""


def variables(given: Variables) -> list[Json]:
    return [
        {"name": name, "valueFrom": {"secretKeyRef": value.key_ref}}
        if isinstance(value, BoundSecret)
        else {"name": name, "value": value}
        for name, value in given.items()
        if value
    ]


def _without_secrets(manifest: common.AnyManifest) -> Json:
    return portable(manifest.to_mapping(), REDACTED, lambda path: {"file": PurePath(path).name})


def retention(objects: Sequence[Json]) -> Iterator[Retention]:
    """How many backups the CronJobs among these objects keep."""
    for obj in matching(objects, [CRON_JOBS]):
        variables = dig(built_in_pods(obj), 0, "spec", "containers", 0, "env")
        keep = str(dig(named(variables, "KEEP"), "value"))
        if dig(named(variables, "TASK"), "value") == "backup" and keep.isdecimal():
            yield Retention(
                what="backups",
                amount=int(keep),
                written=keep,
                field="spec.backup.keep",
                outlasts_its_setting=True,
            )


@dataclass(frozen=True)
class Jobs:
    manifest: common.AnyManifest
    spec: BackupSpec
    pod_settings: pods.Pods
    registry: str | None
    check_key: Decoder | None = None
    """For a system that reads the bucket's key itself."""

    @property
    def prefix(self) -> str:
        return self.spec.s3.prefix or f"{self.manifest.namespace}/{self.manifest.name}"

    def ref(self, task: str) -> Ref:
        return Ref("batch/v1", "CronJob", f"{self.manifest.name}-{task}", self.manifest.namespace)

    def secrets(self) -> dict[str, BoundSecret]:
        """Those of the bucket that the manifest gives, by their fields."""
        s3, name = self.spec.s3, self.manifest.name
        fields = {
            "accessKeyId": (s3.access_key_id, "key-id", self.check_key),
            "secretAccessKey": (s3.secret_access_key, "key", self.check_key),
            "ca": (s3.ca, "ca", None),
        }
        return {
            key: bind(
                self.manifest,
                value,
                f"spec.backup.s3.{key}",
                f"{name}-backup-{suffix}",
                "value",
                check=check,
            )
            for key, (value, suffix, check) in fields.items()
            if value
        }

    def _owner(self) -> BoundSecret:
        """It lasts as long as the data, so a restored copy has another and prunes only its own."""
        meta = common.metadata(self.manifest, f"{self.manifest.name}-backup-owner")
        secret = ManagedSecret(
            meta, {"id": Generated(rotatable=False, opens_data=False)}, keep=True
        )
        return BoundSecret(meta["name"], "id", secret)

    def first_stage(self, system: System) -> list[Resource | None]:
        """What the Jobs of a restore need before anything else is there."""
        shared = script_jobs.texts(programs, "lib.sh", "common.sh", "bucket.sh", "head.awk")
        meta = common.metadata(self.manifest, f"{self.manifest.name}-backup-programs")
        scripts = common.kube_object("v1", "ConfigMap", meta, data=shared | dict(system.programs))
        return [*(one.managed for one in (*self.secrets().values(), self._owner())), scripts]

    def last_stage(self, system: System) -> list[KubeObject]:
        data = {
            "facts.json": json.dumps(system.facts),
            "manifest.json": json.dumps(_without_secrets(self.manifest), indent=1, sort_keys=True),
        }
        meta = common.metadata(self.manifest, f"{self.manifest.name}-backup-facts")
        facts = common.kube_object("v1", "ConfigMap", meta, data=data)
        return [facts, self._cron_job("backup", system), self._cron_job("drill", system)]

    def needs(self) -> Iterator[Need]:
        yield from (secret.needed for secret in self.secrets().values() if secret.needed)
        if scratch := self.spec.scratch:
            path = "spec.backup.scratch.storageClass"
            yield from common.needed_storage_class(scratch.storage_class, path)

    def _schedules(self) -> dict[str, str]:
        """Of the tasks that are switched on."""
        drill = self.spec.drill
        return {"backup": self.spec.schedule} | ({"drill": drill.schedule} if drill.enabled else {})

    def overdue_seconds(self) -> dict[str, int]:
        slack = seconds(self.spec.deadline) + _CLOCK_CHANGE
        return {task: longest_gap(when) + slack for task, when in self._schedules().items()}

    def for_blueprint(self, restoring: Restoring) -> Backups:
        return Backups(
            backup=self.ref("backup"),
            drill=self.ref("drill"),
            prefix=self.prefix,
            restoring=restoring,
            overdue_seconds={self.ref(task): most for task, most in self.overdue_seconds().items()},
        )

    def _cron_job(self, task: str, system: System) -> KubeObject:
        job = {
            "activeDeadlineSeconds": seconds(self.spec.deadline),
            "backoffLimit": 1,
            "template": self._pod(task, system),
        }
        spec = {
            "schedule": self._schedules().get(task, self.spec.drill.schedule),
            "timeZone": self.spec.time_zone,
            "suspend": task not in self._schedules(),  # written out, so that an apply resumes it
            "concurrencyPolicy": "Forbid",
            "successfulJobsHistoryLimit": 1,
            "failedJobsHistoryLimit": 1,
            "jobTemplate": {"spec": job}
            | compact({"metadata": compact({"labels": self.manifest.metadata.labels})}),
        }
        meta = common.metadata(self.manifest, self.ref(task).name)
        return common.kube_object("batch/v1", "CronJob", meta, spec=spec)

    def _pod(self, task: str, system: System) -> Json:
        access = system.backup if task == "backup" else system.drill
        place = {"TASK": task, "NAME": self.manifest.name, "FOLDER": self.prefix, "WORK": WORK}
        work = [{"name": "programs", "mountPath": PROGRAMS}, {"name": "work", "mountPath": WORK}]
        data = {
            "name": "data",
            "image": system.image,
            "command": ["bash", f"{PROGRAMS}/data.sh"],
            "env": [*variables(place), *access.variables],
            "resources": self.spec.resources.over(_DATA_RESOURCES),
            "volumeMounts": [*work, *access.mounts],
        }
        rclone = {
            "image": common.mirrored(RCLONE, self.registry),
            "env": [*variables(place), *self._rclone_variables(system)],
            "resources": _RCLONE_RESOURCES,
            "volumeMounts": [*work, {"name": "facts", "mountPath": _FACTS}]
            + [{"name": "bucket-ca", "mountPath": _AUTHORITY}] * bool(self.spec.s3.ca),
        }
        fetch, store = (
            {"name": part, "command": ["sh", f"{PROGRAMS}/bucket.sh", part], **rclone}
            for part in ("fetch", "store")
        )
        pod = {"volumes": [*self._volumes(), *access.volumes], **system.pod_fields}
        labels = dict(access.labels)
        if task == "backup":
            # A CronJob keeps only its own Jobs apart. This holds for those made by hand too,
            # since all nodes have the same value under this key.
            mark = {ONE_AT_A_TIME: self.manifest.name}
            term = {"topologyKey": "kubernetes.io/os", "labelSelector": {"matchLabels": mark}}
            apart = {"requiredDuringSchedulingIgnoredDuringExecution": [term]}
            labels, pod = labels | mark, pod | {"affinity": {"podAntiAffinity": apart}}
        return script_jobs.pod(
            self.manifest,
            self.pod_settings.model_copy(update={"security": "restricted"}),
            [fetch, data, store],
            user=system.user,
            group=system.user,
            labels=labels,
            fields=pod,
        )

    def _rclone_variables(self, system: System) -> list[Json]:
        s3, secrets = self.spec.s3, self.secrets()
        namespace = {"fieldRef": {"fieldPath": "metadata.namespace"}}
        given: Variables = {
            "KIND": self.manifest.kind,
            "OWNER": self._owner(),
            "ENVIRONMENT": self.manifest.metadata.env,
            "KEEP": str(self.spec.keep),
            "FULL_EVERY": str(system.full_every),
            "FACTS": _FACTS,
            "BUCKET": s3.bucket,
            "RCLONE_S3_PROVIDER": "Other" if s3.endpoint else "AWS",
            "RCLONE_S3_ENDPOINT": s3.endpoint,
            "RCLONE_S3_REGION": s3.region,
            "RCLONE_S3_ENV_AUTH": None if s3.access_key_id else "true",
            "RCLONE_S3_ACCESS_KEY_ID": secrets.get("accessKeyId"),
            "RCLONE_S3_SECRET_ACCESS_KEY": secrets.get("secretAccessKey"),
            "RCLONE_CA_CERT": f"{_AUTHORITY}/ca.crt" if s3.ca else None,
        }
        return [{"name": "NAMESPACE", "valueFrom": namespace}, *variables(given)]

    def _volumes(self) -> Iterator[Json]:
        name = self.manifest.name
        yield {"name": "programs", "configMap": {"name": f"{name}-backup-programs"}}
        # A restore into a new installation runs its Jobs before this exists.
        yield {"name": "facts", "configMap": {"name": f"{name}-backup-facts", "optional": True}}
        if scratch := self.spec.scratch:
            claim = {"spec": common.claim_spec(scratch.size, scratch.storage_class)}
            yield {"name": "work", "ephemeral": {"volumeClaimTemplate": claim}}
        else:
            yield {"name": "work", "emptyDir": {}}
        if ca := self.secrets().get("ca"):
            items = [{"key": ca.key, "path": "ca.crt"}]
            yield {"name": "bucket-ca", "secret": {"secretName": ca.name, "items": items}}
