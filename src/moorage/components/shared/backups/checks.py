"""What can be wrong with backups: in the manifest, in the cluster, and later."""

from __future__ import annotations

import re
from collections.abc import Iterator

from moorage.base.notices import Notice, error, warning
from moorage.base.objects import Query, annotations_of, dig
from moorage.blueprint import Finding, Scene
from moorage.components.shared import common
from moorage.components.shared.alerts import Alert
from moorage.components.shared.backups.jobs import Jobs
from moorage.components.shared.backups.spec import BackupSpec
from moorage.errors import AccessDenied

_NAME_LIMIT = 52 - len("-backup")  # a CronJob's
_ROOK_GATEWAY = r"https?://rook-ceph-rgw-[-\w]+(?:\.([-\w]+)(?:\.svc[-\w.]*)?)?(:\d+)?"
_IS_DEFAULT = "storageclass.kubernetes.io/is-default-class"


def check(manifest: common.AnyManifest, backup: BackupSpec) -> Iterator[Notice]:
    if len(manifest.name) > _NAME_LIMIT:
        fix = f"Keep it to {_NAME_LIMIT} characters"
        yield error("metadata.name", "is too long to name the CronJobs of spec.backup", fix)
    if not backup.drill.enabled:
        yield from common.unused(
            manifest, "while drill.enabled is false", "spec.backup.drill.schedule"
        )


def same_ceph(jobs: Jobs, storage_class: str | None, scene: Scene) -> Iterator[Finding]:
    """A rule for data that is on volumes of this class. None stands for the default class."""
    gateway = re.fullmatch(_ROOK_GATEWAY, jobs.spec.s3.endpoint or "")
    if not gateway or scene.destroying:
        return
    home = gateway[1] or jobs.manifest.namespace
    try:
        classes = scene.staying(
            Query("storage.k8s.io/v1", "StorageClass", name=storage_class or "")
        )
    except AccessDenied:
        return
    for one in classes:
        is_used = storage_class or annotations_of(one).get(_IS_DEFAULT) == "true"
        if is_used and dig(one, "parameters", "clusterID") == home:
            yield warning(
                "spec.backup.s3.endpoint",
                f"is the Ceph in {home}, which also holds the data, on the class "
                f"{one['metadata']['name']}. If that Ceph is lost, the backups are lost with it",
                "Use a bucket outside this cluster",
            )


def alerts(jobs: Jobs, system: str) -> list[Alert]:
    """From kube-state-metrics. They also fire if that does not know the CronJob."""

    def overdue(task: str, seconds: int) -> Alert:
        ref = jobs.ref(task)
        own = f'{{namespace="{ref.namespace}",cronjob="{ref.name}"}}'
        made = f"kube_cronjob_created{own}"
        last = f"max(kube_cronjob_status_last_successful_time{own}) or max({made})"
        return Alert(
            f"{system}{task.title()}Overdue",
            "critical" if task == "backup" else "warning",
            "15m",
            f"No {task} is known to have passed in {seconds // 3600} hours",
            f"time() - ({last}) > {seconds} or absent({made})",
        )

    return [overdue(*pair) for pair in jobs.overdue_seconds().items()]
