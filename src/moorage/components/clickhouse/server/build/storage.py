"""`storage` and the log volume."""

from __future__ import annotations

from collections.abc import Iterator

from moorage.base.notices import Notice, error, warning
from moorage.base.objects import Json, compact
from moorage.components.clickhouse.server.observed.hosts import LOG_FOLDER
from moorage.components.clickhouse.server.settings.files import settings_in
from moorage.components.clickhouse.server.spec import ClickHouseSpec
from moorage.components.clickhouse.server.spec.storage import Storage
from moorage.components.clickhouse.server.spec.values import Settings
from moorage.components.shared import common
from moorage.manifest.secret_value import SecretValue

DISKS, POLICIES = "storage_configuration/disks", "storage_configuration/policies"
KEYS = {"access_key_id": "accessKeyId", "secret_access_key": "secretAccessKey"}
LOG_CLAIM = "log-volume"
# Named as `logVolumeClaimTemplate`, it would get a container of the operator's, which runs as root
# and comes from a public registry.
LOG_MOUNT = {"name": LOG_CLAIM, "mountPath": LOG_FOLDER}


def log_claim(spec: ClickHouseSpec) -> Json | None:
    if (log := spec.container.log_volume) is None:
        return None
    storage_class = log.storage_class or spec.container.storage_class
    return {"name": LOG_CLAIM, "spec": common.claim_spec(log.size, storage_class)}


def settings(storage: Storage) -> Settings:
    made: Json = {}
    for disk in storage.s3_disks:
        own = {"type": "s3", "endpoint": disk.endpoint, "region": disk.region}
        own["use_environment_credentials"] = None if disk.access_key_id else "true"
        made |= {f"{DISKS}/{disk.name}/{key}": value for key, value in own.items()}
    for policy in storage.policies:
        # The operator sorts elements by name, and their order is that of the tiers.
        for tier, name in enumerate(policy.disks, start=1):
            made[f"{POLICIES}/{policy.name}/volumes/tier{tier}/disk"] = name
        if policy.move_factor is not None:
            made[f"{POLICIES}/{policy.name}/move_factor"] = f"{policy.move_factor:g}"
    return compact(made)


def settings_for(block: Json) -> Settings:
    """The same for `spec.storage` as a mapping. Empty if that is not valid."""
    try:
        return settings(Storage.model_validate(block))
    except ValueError:
        return {}


def keys(spec: ClickHouseSpec) -> Iterator[tuple[str, str, SecretValue]]:
    """Each as its setting, its field and its value."""
    for index, disk in enumerate(spec.storage.s3_disks):
        for key, field in KEYS.items() if disk.access_key_id else ():
            path = f"spec.storage.s3Disks[{index}].{field}"
            yield f"{DISKS}/{disk.name}/{key}", path, getattr(disk, key)


def defined(spec: ClickHouseSpec) -> set[tuple[str, ...]]:
    """Among them ("storage_configuration", "disks", NAME) for each disk, and so for policies."""
    found = (
        *spec.settings,
        *spec.secret_settings,
        *settings(spec.storage),
        *settings_in(spec.files),
    )
    return {tuple(key.split("/")[:3]) for key in found}


def check(spec: ClickHouseSpec) -> Iterator[Notice]:
    known = defined(spec)
    for index, disk in enumerate(spec.storage.s3_disks):
        path = f"spec.storage.s3Disks[{index}]"
        if disk.name == "default":
            yield error(f"{path}.name", "is the name of the data volume", "Choose another")
        if not spec.container.persistence_enabled:
            yield warning(path, "is lost at a restart too, since the data volume lists its objects")
    for setting, path, _ in keys(spec):
        if setting in spec.settings or setting in spec.secret_settings:
            yield error(path, f"is also given as the setting {setting}", "Remove that")
    for index, policy in enumerate(spec.storage.policies):
        for name in policy.disks:
            if name != "default" and (*DISKS.split("/"), name) not in known:
                fix = "Add it to spec.storage.s3Disks, or write `default` for the data volume"
                yield error(
                    f"spec.storage.policies[{index}].disks", f"there is no disk {name}", fix
                )
