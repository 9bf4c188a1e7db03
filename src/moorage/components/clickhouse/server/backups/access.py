"""How ClickHouse reaches the bucket, and who the Jobs log in as.

The keys are in a named collection, which reads them from variables. So no query holds one.
"""

from __future__ import annotations

from moorage.base.objects import Json
from moorage.components.clickhouse.server.layout import ClickHouse
from moorage.components.clickhouse.server.settings.values import password_text
from moorage.components.shared.backups.jobs import Jobs, variables
from moorage.components.shared.backups.spec import BackupSpec, Bucket
from moorage.components.shared.secret_fields import BoundSecret

COLLECTION = "moorage_backup"
FILE = "config.d/moorage-backup.xml"
BACKUP_USER, RESTORE_USER = "moorage_backup", "moorage_restore"
_SYSTEM_TABLES = "backups parts users roles settings_profiles row_policies quotas functions"
GRANTS = {
    # Only one who holds a privilege may restore a user who has it.
    RESTORE_USER: ["GRANT ALL ON *.* WITH GRANT OPTION"],
    BACKUP_USER: [
        "GRANT BACKUP, SHOW, SHOW ACCESS, CLUSTER, S3 ON *.*",
        f"GRANT NAMED COLLECTION ON {COLLECTION}",
        *(f"GRANT SELECT ON system.{table}" for table in _SYSTEM_TABLES.split()),
    ],
}
_KEY_ID, _KEY = "MOORAGE_BACKUP_KEY_ID", "MOORAGE_BACKUP_KEY"
_AUTHORITY = {"name": "moorage-backup-ca", "mountPath": "/etc/clickhouse-backup-ca"}


def jobs_of(manifest: ClickHouse) -> Jobs | None:
    spec = manifest.spec
    if spec.backup is None:
        return None
    # rclone reads the same key, and would not undo an escape.
    return Jobs(manifest, spec.backup, spec.pods, spec.image_registry, password_text)


def _url(s3: Bucket) -> str:
    if s3.endpoint:
        return f"{s3.endpoint}/{s3.bucket}/"
    host = f"s3.{s3.region}.amazonaws.com"
    # Amazon's certificate covers only a name without dots.
    return f"https://{host}/{s3.bucket}/" if "." in s3.bucket else f"https://{s3.bucket}.{host}/"


def configuration(backup: BackupSpec) -> str:
    """For the servers, and for the drill. The model lets no markup into these values."""
    s3, url = backup.s3, _url(backup.s3)
    login = (
        [f'<access_key_id from_env="{_KEY_ID}"/>', f'<secret_access_key from_env="{_KEY}"/>']
        if s3.access_key_id
        else ["<use_environment_credentials>1</use_environment_credentials>"]
    )
    # A collection has no place for a region.
    region = [f"<endpoint>{url}</endpoint>", f"<region>{s3.region}</region>"]
    sections = {"named_collections": [f'<url overridable="false">{url}</url>', *login]}
    sections |= {"s3": region} if s3.endpoint and s3.region else {}
    lines = ["<clickhouse>"]
    for name, entries in sections.items():
        lines += [f"  <{name}>", f"    <{COLLECTION}>", *(f"      {entry}" for entry in entries)]
        lines += [f"    </{COLLECTION}>", f"  </{name}>"]
    return "\n".join([*lines, "</clickhouse>", ""])


def environment(bucket: dict[str, BoundSecret]) -> list[Json]:
    """`bucket` has its secrets by their fields. The public authorities stay trusted."""
    keys = {_KEY_ID: bucket.get("accessKeyId"), _KEY: bucket.get("secretAccessKey")}
    trust = {"SSL_CERT_FILE": f"{_AUTHORITY['mountPath']}/ca.crt", "SSL_CERT_DIR": "/etc/ssl/certs"}
    return variables(keys | trust if "ca" in bucket else keys)


def volumes(bucket: dict[str, BoundSecret]) -> list[Json]:
    if (ca := bucket.get("ca")) is None:
        return []
    items = [{"key": ca.key, "path": "ca.crt"}]
    return [{"name": _AUTHORITY["name"], "secret": {"secretName": ca.name, "items": items}}]


def mounts(bucket: dict[str, BoundSecret]) -> list[Json]:
    return [_AUTHORITY] if "ca" in bucket else []
