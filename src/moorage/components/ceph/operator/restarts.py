"""The changes after which the operators restart the CSI drivers' pods."""

from __future__ import annotations

from moorage.components.ceph import crds, rook
from moorage.components.ceph.operator import images
from moorage.objects import Json, Ref, dig
from moorage.patching import without


def _settings(live: Json, new: Json) -> bool:
    name = Ref.of(new).name
    before, after = (dig(obj, "data", default={}) for obj in (live, new))
    changed = {key for key in before | after if before.get(key) != after.get(key)}
    if name == rook.SETTINGS:
        return any("CSI" in key for key in changed - {"CSI_PROVISIONER_REPLICAS"})
    return name == images.IMAGE_SET and bool(changed)


def _driver(live: Json, new: Json) -> bool:
    before, after = (without(obj["spec"], ("controllerPlugin", "replicas")) for obj in (live, new))
    return before != after


def _defaults(live: Json, new: Json) -> bool:
    return bool(dig(live, "spec", "driverSpecDefaults") != dig(new, "spec", "driverSpecDefaults"))


RESTARTS = {"ConfigMap": _settings, crds.DRIVER.kind: _driver, crds.CSI_CONFIG.kind: _defaults}
