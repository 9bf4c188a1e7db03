"""`csi.resources` as the operator's settings up to Rook 1.19, and as a Driver's from 1.20."""

from __future__ import annotations

import json

from moorage.base.objects import Json, compact
from moorage.components.ceph.operator.spec import CsiResources
from moorage.manifest.fields import Resources


def _size(cpu: str, request: str, limit: str) -> Json:
    return {"requests": {"cpu": cpu, "memory": request}, "limits": {"memory": limit}}


# A setting replaces the chart's whole list, so the chart's defaults are needed here.
_LARGE = _size("250m", "512Mi", "1Gi")
_MEDIUM = _size("100m", "128Mi", "256Mi")
_SMALL = _size("50m", "128Mi", "256Mi")
_CONTROLLERS = {
    f"csi-{name}": _MEDIUM for name in ("provisioner", "resizer", "attacher", "snapshotter")
}
_REGISTRAR, _LIVENESS = {"driver-registrar": _SMALL}, {"liveness-prometheus": _SMALL}
SETTINGS = {
    "csiRBDPluginResource": _REGISTRAR | {"csi-rbdplugin": _LARGE} | _LIVENESS,
    "csiCephFSPluginResource": _REGISTRAR | {"csi-cephfsplugin": _LARGE} | _LIVENESS,
    "csiNFSPluginResource": _REGISTRAR | {"csi-nfsplugin": _LARGE},
    "csiRBDProvisionerResource": _CONTROLLERS
    | {"csi-rbdplugin": {"requests": {"memory": "512Mi"}, "limits": {"memory": "1Gi"}}}
    | {"csi-omap-generator": _LARGE}
    | _LIVENESS,
    "csiCephFSProvisionerResource": _CONTROLLERS | {"csi-cephfsplugin": _LARGE} | _LIVENESS,
    "csiNFSProvisionerResource": {
        "csi-provisioner": _MEDIUM,
        "csi-nfsplugin": _LARGE,
        "csi-attacher": _LARGE,
    },
}

_EVERYWHERE = ("liveness", "addons", "logRotator")
_NODE_SIDECARS = ("registrar", *_EVERYWHERE)
_CONTROLLER_SIDECARS = ("provisioner", "resizer", "attacher", "snapshotter", "omapGenerator")


def _is_given(resources: Resources) -> bool:
    return bool(resources.requests.given() or resources.limits.given())


def as_settings(wanted: CsiResources) -> dict[str, str]:
    """Only those that differ from the chart's."""
    settings = {}
    for key, containers in SETTINGS.items():
        driver = wanted.provisioner if "Provisioner" in key else wanted.node_plugin
        if _is_given(driver) or _is_given(wanted.sidecars):
            sizes = {
                name: (driver if name.endswith("plugin") else wanted.sidecars).over(defaults)
                for name, defaults in containers.items()
            }
            settings[key] = json.dumps([{"name": n, "resource": one} for n, one in sizes.items()])
    return settings


def of_node_plugin(wanted: CsiResources) -> Json:
    sidecars = dict.fromkeys(_NODE_SIDECARS, wanted.sidecars.over({}))
    return compact({"plugin": wanted.node_plugin.over({})} | sidecars)


def of_controller_plugin(wanted: CsiResources) -> Json:
    sidecars = dict.fromkeys((*_CONTROLLER_SIDECARS, *_EVERYWHERE), wanted.sidecars.over({}))
    return compact({"plugin": wanted.provisioner.over({})} | sidecars)
