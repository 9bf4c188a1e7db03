"""What the tests of `spec.backup` share between kinds."""

from tests.support.alerts import MINUTES, assert_fires
from tests.support.proof import Proof, resource_proofs, secret_proofs

S3 = {"endpoint": "https://s3.example.com", "bucket": "backups"}
KEYS = {
    "accessKeyId": {"secretRef": {"name": "bucket", "key": "id"}},
    "secretAccessKey": {"secretRef": {"name": "bucket", "key": "key"}},
}
BACKUP = {"backup": {"s3": S3 | KEYS}}
BACKUP_REASONS = {
    f"backup.s3.{field}.secretRef.namespace": "only checked: another namespace is refused"
    for field in (*KEYS, "ca")
}


def pod(name, task="backup"):
    return f"CronJob/{name}-{task}:spec.jobTemplate.spec.template.spec"


def backup_proofs(name, given=None):
    """For the leaves of BackupSpec, in an installation of this name."""
    given = (given or {}) | BACKUP
    cron, drill = f"CronJob/{name}-backup:spec", f"CronJob/{name}-drill:spec"
    claim = f"{pod(name)}.volumes[name=work].ephemeral.volumeClaimTemplate.spec"
    authority = f"{pod(name)}.volumes[name=bucket-ca].secret"

    def variable(key, rest="value"):
        return f"{pod(name)}.containers[0].env[name={key}].{rest}"

    def proof(field, value, where, *expect, **more):
        return Proof(f"backup.{field}", value, where, *expect, **{"given": given} | more)

    def secret(field, key, suffix):
        where = variable(f"RCLONE_S3_{key}", "valueFrom.secretKeyRef")
        ours = (f"{name}-backup-{suffix}", "value")
        return secret_proofs(f"backup.s3.{field}", where, ours, given=given)[0]

    def mounted(value, secret_name, key, *leaves):
        volume = {"secretName": secret_name, "items": [{"key": key, "path": "ca.crt"}]}
        covers = tuple(f"backup.s3.ca.{leaf}" for leaf in leaves)
        return proof("s3.ca", value, authority, volume, covers=covers)

    store = {"store": "vault", "storeKind": "ClusterSecretStore", "key": "a/b", "property": "c"}

    return [
        proof("schedule", "5 4 * * 2", f"{cron}.schedule"),
        proof("timeZone", "Asia/Tokyo", f"{drill}.timeZone"),
        proof("keep", 77, variable("KEEP"), "77"),
        proof("deadline", "1h30m", f"{cron}.jobTemplate.spec.activeDeadlineSeconds", 5400),
        proof("drill.enabled", False, f"{drill}.suspend", True),
        proof("drill.schedule", "7 7 1 * *", f"{drill}.schedule"),
        proof("s3.endpoint", "http://other:9000", variable("RCLONE_S3_ENDPOINT")),
        proof("s3.bucket", "other", variable("BUCKET")),
        proof("s3.prefix", "/prod/db/", variable("FOLDER"), "prod/db"),
        proof("s3.region", "eu-west-7", variable("RCLONE_S3_REGION")),
        *secret("accessKeyId", "ACCESS_KEY_ID", "key-id"),
        *secret("secretAccessKey", "SECRET_ACCESS_KEY", "key"),
        mounted(
            {"secretRef": {"name": "a", "key": "b"}}, "a", "b", "secretRef.name", "secretRef.key"
        ),
        *(
            mounted({source: "TEXT"}, f"{name}-backup-ca", "value", source)
            for source in ("env", "file", "value")
        ),
        mounted(
            {"externalSecret": store},
            f"{name}-backup-ca-external",
            "value",
            *(f"externalSecret.{key}" for key in store),
        ),
        proof("scratch.size", "77Gi", f"{claim}.resources.requests.storage"),
        proof(
            "scratch.storageClass",
            "fast",
            f"{claim}.storageClassName",
            given=given | {"backup.scratch.size": "1Gi"},
        ),
        *resource_proofs(
            "backup.resources", f"{pod(name)}.initContainers[name=data].resources", given=given
        ),
    ]


def assert_overdue_alerts(folder, group, system, namespace, name):
    """With the default schedules: daily backups and weekly drills, each with 7 hours of slack."""
    own = group | {"rules": [one for one in group["rules"] if one["alert"].endswith("Overdue")]}

    def fires(expected, **hours_ago):
        series = {}
        for key, hours in hours_ago.items():
            task, _, what = key.partition("_")
            metric = {"made": "created", "passed": "status_last_successful_time"}[what]
            labels = f'namespace="{namespace}",cronjob="{name}-{task}"'
            series[f"kube_cronjob_{metric}{{{labels}}}"] = f"{-hours * 3600}+0x{MINUTES}"
        assert_fires(folder, own, series, [f"{system}{task}Overdue" for task in expected])

    old = {"backup_made": 900, "drill_made": 900}
    fires([], **old, backup_passed=30, drill_passed=170)
    fires([], backup_made=1, drill_made=1)
    fires(["Backup"], **old, backup_passed=32, drill_passed=170)
    fires(["Drill"], **old, backup_passed=30)
    fires(["Backup", "Drill"])
