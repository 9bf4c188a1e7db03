"""Changes of the servers' configuration that strand data or lock clients out."""

from __future__ import annotations

import re
from collections.abc import Iterator
from html import unescape

from moorage.base.objects import Json, annotations_of, dig, labels_of, map_leaves, sha256
from moorage.blueprint import Finding, Scene
from moorage.components.clickhouse.crds import INSTALLATION
from moorage.components.clickhouse.server.build.logins import password_entries
from moorage.components.clickhouse.server.build.pods import KIND_LABEL
from moorage.components.clickhouse.server.build.secrets import DISK_KEY, disk_key_annotation
from moorage.components.clickhouse.server.hazards import catalogue
from moorage.components.clickhouse.server.observed import pair
from moorage.components.clickhouse.server.observed.hosts import Host, successors
from moorage.components.clickhouse.server.settings.files import settings_in

_DISK = re.compile(r"storage_configuration/disks/[^/]+/(type|endpoint|path|metadata_path|disk)")
_POLICY_DISK = re.compile(r"storage_configuration/policies/([^/]+)/volumes/([^/]+)/disk")
_USUAL_POLICY = "merge_tree/storage_policy"


def configuration(scene: Scene) -> Iterator[Finding]:
    before, after = pair(scene, INSTALLATION)
    if not before or not after:
        return
    pairs = successors(before.hosts, after.hosts)
    yield from dict.fromkeys(found for hosts in pairs for found in _disks(*hosts))
    yield from dict.fromkeys(found for hosts in pairs for found in _disk_keys(*hosts))
    if KIND_LABEL not in labels_of(before.obj):
        yield from _adopted_logins(scene, before.section("users"), after.section("users"))


def _policies(settings: Json) -> dict[str, set[str]]:
    """The disks of each storage policy, and under "" those of tables that name none."""
    found: dict[str, set[str]] = {}
    for key, value in settings.items():
        if match := _POLICY_DISK.fullmatch(key):
            disks = value if isinstance(value, list) else [value]
            found.setdefault(match[1], set()).update(map(str, disks))
    found.setdefault("default", {"default"})
    return found | {"": found.get(str(settings.get(_USUAL_POLICY, "default")), set())}


def _settings(host: Host) -> Json:
    """Wherever they are written, so that a disk may move from a file to a field."""
    unescaped = map_leaves(
        host.settings, lambda leaf: unescape(leaf) if isinstance(leaf, str) else leaf
    )
    return {**settings_in(host.files), **unescaped}


def _tiers(settings: Json) -> set[str]:
    """A table's TTL may name one."""
    found = filter(None, map(_POLICY_DISK.fullmatch, settings))
    return {f"the volume {match[2]} of the policy {match[1]}" for match in found}


def _disks(before: Host, after: Host) -> Iterator[Finding]:
    old, new = _settings(before), _settings(after)
    changed = [key for key, value in old.items() if _DISK.fullmatch(key) and new.get(key) != value]
    policies = _policies(new)
    changed += [
        f"the storage policy {name}" if name else "the disks of tables that name no storage policy"
        for name, disks in _policies(old).items()
        if not disks <= policies.get(name, set())
    ]
    files = [
        name
        for name, text in before.files.items()
        if "storage_configuration" in str(text)
        and not settings_in({name: text})
        and text != after.files.get(name)
    ]
    if changed := (changed or sorted(_tiers(old) - _tiers(new))) + files:
        loss = f"{', '.join(changed)} would change or go, and tables on those disks would not open"
        advice = "Keep the disks as they are until their tables have moved"
        if files:
            advice += ". Then allow this, since moorage cannot compare them with that file"
        yield catalogue.CHANGE_DISKS.hazard(loss, advice)


def _disk_keys(before: Host, after: Host) -> Iterator[Finding]:
    def key_of(one: Host, setting: str) -> tuple[object, object]:
        revisions = annotations_of(one.pod_template)
        return _settings(one).get(setting), revisions.get(disk_key_annotation(setting))

    for setting in filter(DISK_KEY.fullmatch, _settings(before)):
        (old, old_revision), (new, new_revision) = key_of(before, setting), key_of(after, setting)
        if old != new or old_revision not in (None, new_revision):
            yield catalogue.CHANGE_DISK_KEY.hazard(
                f"{setting} would change or go, and only that key opens the data on its disk",
                "Keep the key. Allow this if the same key has only moved to another Secret",
            )


def _is_same_password(scene: Scene, old: Json, new: Json) -> bool:
    """Each has the entries that make up one user's password."""
    if not old or not new or old == new:
        return old == new
    (key, value), (new_key, new_value) = (next(iter(one.items())) for one in (old, new))
    secret = dig(new_value, "valueFrom", "secretKeyRef")
    if not secret or isinstance(value, dict):
        return (key, value) == (new_key, new_value)
    if key.startswith("k8s_secret_"):  # the text `[namespace/]secret/key`
        is_same_type = key.endswith(new_key)
        return is_same_type and str(value).split("/")[-2:] == [secret["name"], secret["key"]]
    texts = {("password", "password_sha256_hex"): sha256(str(value)), (key, key): str(value)}
    text = texts.get((key, new_key))
    return text is not None and scene.secret_is(secret["name"], secret["key"], text)


def _adopted_logins(scene: Scene, before: Json, after: Json) -> Iterator[Finding]:
    old, new = ({key.partition("/")[0] for key in users} for users in (before, after))
    changed = (old - new - {"default"}) | {
        user
        for user in old | {"default"}
        if not _is_same_password(
            scene, password_entries(before, user), password_entries(after, user)
        )
    }
    if changed:
        yield catalogue.REPLACE_LOGINS.hazard(
            f"the users {', '.join(sorted(changed))} would be removed or get other passwords, "
            "which locks their clients out",
            "Give their present passwords under spec.password and spec.users. Or allow this, "
            "once their clients are ready for it",
        )
