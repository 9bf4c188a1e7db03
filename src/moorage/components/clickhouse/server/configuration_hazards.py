"""Changes of the servers' configuration that strand data or lock clients out."""

from __future__ import annotations

import re
from collections.abc import Iterator

from moorage.blueprint import Finding, Hazard, Scene
from moorage.components.clickhouse.crds import INSTALLATION
from moorage.objects import Json, dig, labels_of

_DISK = re.compile(r"storage_configuration/disks/[^/]+/(type|endpoint|path|metadata_path)")


def _section(obj: Json | None, name: str) -> Json:
    return dict(dig(obj, "spec", "configuration", name, default={}))


def configuration(scene: Scene) -> Iterator[Finding]:
    before, after = scene.before(INSTALLATION.query()), scene.after(INSTALLATION.query())
    if not before or not after:
        return
    if root := _section(before, "zookeeper").get("root"):
        loss = (
            f"the replication state is under {root}, where the servers would no longer look, so "
            "replicated tables turn read-only"
        )
        yield Hazard("change-coordination", loss)
    settings = _section(after, "settings")
    disks = [
        key
        for key, value in _section(before, "settings").items()
        if _DISK.fullmatch(key) and settings.get(key) != value
    ]
    disks += [
        name
        for name, text in _section(before, "files").items()
        if "storage_configuration" in str(text)
    ]
    if disks:
        loss = f"{', '.join(disks)} would change or go, and tables on those disks would not open"
        yield Hazard(
            "change-disks", loss, "Keep the disks under spec.settings until their tables have moved"
        )
    if "moorage.dev/kind" not in labels_of(before):
        yield from _adopted_logins(_section(before, "users"), _section(after, "users"))


def _adopted_logins(before: Json, after: Json) -> Iterator[Finding]:
    changed = set()
    for key, value in before.items():
        user, _, field = key.partition("/")
        secret = dig(after, f"{user}/password", "valueFrom", "secretKeyRef", default={})
        # The older form is the text `[namespace/]secret/key`.
        is_same = value == after.get(key) or str(value).split("/")[-2:] == [
            secret.get("name"),
            secret.get("key"),
        ]
        if "password" in field and not is_same:
            changed.add(user)
    if changed:
        yield Hazard(
            "replace-logins",
            f"the users {', '.join(sorted(changed))} would be removed or get other passwords, "
            "which locks their clients out",
            "Give their present passwords under spec.password and spec.users",
        )
