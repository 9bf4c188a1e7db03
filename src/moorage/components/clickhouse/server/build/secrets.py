"""Every secret that the servers read, and the Secret that holds it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from moorage.base.notices import Notice
from moorage.base.objects import Json, dig, digest
from moorage.blueprint import SecretRevision
from moorage.blueprint.secrets import Decoder
from moorage.components.clickhouse.server.backups import access
from moorage.components.clickhouse.server.build import interserver, storage
from moorage.components.clickhouse.server.layout import ClickHouse
from moorage.components.clickhouse.server.settings.files import settings_in
from moorage.components.clickhouse.server.settings.values import (
    hash_text,
    password_text,
    setting_text,
)
from moorage.components.clickhouse.server.spec import ClickHouseSpec
from moorage.components.shared import secret_fields
from moorage.components.shared.secret_fields import BoundSecret
from moorage.manifest.secret_value import SecretValue
from moorage.manifest.tree import format_path

ADMIN = "default"
DISK_KEY = re.compile(r"storage_configuration/disks/[^/]+/key(_hex)?")
_CHECKS = {"plain": password_text, "sha256": hash_text(64), "double_sha1": hash_text(40)}
_HASHES = (_CHECKS["sha256"], _CHECKS["double_sha1"])


@dataclass(frozen=True)
class Bound:
    passwords: dict[str, BoundSecret] = field(default_factory=dict)
    """By user."""
    settings: dict[str, BoundSecret] = field(default_factory=dict)
    variables: dict[str, BoundSecret] = field(default_factory=dict)
    cluster: dict[str, BoundSecret] = field(default_factory=dict)
    """At most `secret`, by which the servers know each other."""
    bucket: dict[str, BoundSecret] = field(default_factory=dict)
    """Those of `backup.s3`, by their fields."""

    def all(self) -> list[BoundSecret]:
        return [secret for group in vars(self).values() for secret in group.values()]


@dataclass(frozen=True)
class _Field:
    group: str
    """Which of Bound's."""
    name: str
    path: str
    value: SecretValue | None
    suffix: str
    """Of our Secret's name."""
    key: str = "value"
    check: Decoder = setting_text


def _fields(spec: ClickHouseSpec) -> Iterator[_Field]:
    if check := _CHECKS.get(spec.default_user.password_type):
        path = "spec.password"
        yield _Field("passwords", ADMIN, path, spec.password, "password", "admin-password", check)
    for index, user in enumerate(spec.users):
        suffix = "user-" + re.sub(r"[-_]+", "-", user.name.lower()).strip("-")
        path = f"spec.users[{index}].password"
        if check := _CHECKS.get(user.password_type):
            yield _Field("passwords", user.name, path, user.password, suffix, "password", check)
    for name in access.GRANTS if spec.backup else ():
        suffix = f"{name.removeprefix('moorage_')}-password"
        yield _Field("passwords", name, "spec.backup", None, suffix, "password")
    settings = [
        (key, format_path(("spec", "secretSettings", key)), value)
        for key, value in spec.secret_settings.items()
    ]
    for key, path, value in (*settings, *storage.keys(spec)):
        yield _Field("settings", key, path, value, f"setting-{digest(key)[:8]}")
    for name, value in spec.secret_variables.items():
        path = f"spec.secretVariables.{name}"
        yield _Field("variables", name, path, value, f"variable-{digest(name)[:8]}")
    if spec.cluster.secret:
        yield _Field("cluster", "secret", "spec.cluster.secret", spec.cluster.secret, "cluster")


def bind(manifest: ClickHouse) -> Bound:
    """Those of fields are kept with the data, since they may open its disks."""
    jobs = access.jobs_of(manifest)
    bound = Bound(variables=interserver.variables(manifest), bucket=jobs.secrets() if jobs else {})
    for one in _fields(manifest.spec):
        name = f"{manifest.name}-{one.suffix}"
        vars(bound)[one.group][one.name] = secret_fields.bind(
            manifest,
            one.value,
            one.path,
            name,
            one.key,
            keep=True,
            check=one.check,
            is_hash=one.check in _HASHES,
        )
    return bound


def check_literals(spec: ClickHouseSpec) -> Iterator[Notice]:
    for one in _fields(spec):
        yield from secret_fields.check_literal(one.path, one.value, one.check)


def reference(secret: BoundSecret) -> Json:
    return {"valueFrom": {"secretKeyRef": secret.key_ref}}


def disk_key_annotation(setting: str) -> str:
    """Shows a rule that an encrypted disk's key changes, without showing it the key."""
    return f"moorage.dev/disk-key-{digest(setting)[:8]}"


def pod_annotations(spec: ClickHouseSpec, bound: Bound) -> Json:
    """For the pods, so that they restart with a new secret."""
    in_files = {
        setting: bound.variables.get(dig(value, "from_env"))
        for setting, value in settings_in(spec.files).items()
    }
    return secret_fields.revision_annotation(*bound.all()) | {
        disk_key_annotation(setting): SecretRevision(((secret.name, secret.key),))
        for setting, secret in (in_files | bound.settings).items()
        if secret and DISK_KEY.fullmatch(setting)
    }
