"""Guesses the operator's manifest from the releases of its chart and of the drivers' chart."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import yaml
from pydantic import ValidationError

from moorage.base.notices import note
from moorage.base.objects import Json, compact, dig
from moorage.components.ceph import versions
from moorage.components.ceph.operator.build import csi_resources, images
from moorage.components.ceph.operator.spec import CsiResources
from moorage.components.shared import importing
from moorage.components.shared.importing import Guess, Importer, Running
from moorage.components.shared.version_line import minor

_SETTINGS = {
    "csi.enableRbdDriver": "csi.enableRbdDriver",
    "csi.enableCephfsDriver": "csi.enableCephfsDriver",
    "csi.enableNfsDriver": "csi.nfs.enabled",
    "csi.enableCsiHostNetwork": "csi.enableCSIHostNetwork",
    "csi.provisionerReplicas": "csi.provisionerReplicas",
    "csi.enableCsiAddons": "csi.csiAddons.enabled",
    "csi.kubeletDirPath": "csi.kubeletDirPath",
    "csi.pluginTolerations": "csi.pluginTolerations",
}
_OF_A_DRIVER = {
    "csi.enableCsiHostNetwork": "controllerPlugin.hostNetwork",
    "csi.provisionerReplicas": "controllerPlugin.replicas",
    "csi.enableCsiAddons": "deployCsiAddons",
    "csi.kubeletDirPath": "nodePlugin.kubeletDirPath",
    "csi.pluginTolerations": "nodePlugin.tolerations",
}


def _guess(running: Running) -> Iterator[Guess]:
    release = running.releases[0]
    yield from running.copied({"crdsEnabled": "crds.enabled"})
    yield importing.resources("container.resources", release.values.get("resources"))
    yield from importing.placement("placement", release.values)
    yield importing.pull_secrets(running.value("imagePullSecrets"))
    if not running.value("monitoring.enabled"):
        said = "the operator gains the right to make ServiceMonitors, which enableMonitoring needs"
        yield Guess({}, ("monitoring.enabled",), note("", said))
    registry = importing.registry_of(running.value("image.repository", ""), images.ROOK)
    if running.value("csi.cephcsi.repository") == f"{registry}/cephcsi/cephcsi":
        yield Guess({"imageRegistry": registry})
    if minor(release.version) >= versions.DRIVERS_CHART_SINCE:
        yield from _drivers(running)
    else:
        yield from _settings(running)


def _pods(running: Running, plugin: Json) -> Iterator[Guess]:
    """What only the operator has is not for `pods`, which would restart the node plugins."""
    for key, path in (("labels", "operatorPodLabels"), ("priorityClassName", "priorityClassName")):
        if (value := running.value(path)) and value == plugin.get(key):
            yield Guess({f"pods.{key}": value})
    if annotations := running.value("annotations"):
        is_shared = annotations == plugin.get("annotations")
        yield Guess({"pods.annotations" if is_shared else "metadata.annotations": annotations})


def _settings(running: Running) -> Iterator[Guess]:
    yield from running.copied(_SETTINGS)
    yield Guess(
        {"csi.disableCsiDriver": str(running.value("csi.disableCsiDriver")).lower() == "true"}
    )
    pairs = (one.partition("=") for one in str(running.value("csi.rbdPodLabels", "")).split(","))
    labels = {key: value for key, _, value in pairs if not key.startswith("moorage.dev/")}
    priority = running.value("csi.pluginPriorityClassName")
    yield from _pods(running, {"labels": labels, "priorityClassName": priority})
    sizes = {key: _containers(running.value(f"csi.{key}", "")) for key in csi_resources.SETTINGS}
    plugin, provisioner = sizes["csiRBDPluginResource"], sizes["csiCephFSProvisionerResource"]
    guess, wanted = _sizes(
        plugin.get("csi-rbdplugin"),
        provisioner.get("csi-cephfsplugin"),
        plugin.get("driver-registrar"),
        usual=csi_resources.SETTINGS["csiRBDPluginResource"],
    )
    made = csi_resources.as_settings(wanted)
    if csi_resources.SETTINGS | {key: _containers(text) for key, text in made.items()} == sizes:
        yield Guess(guess, tuple(f"csi.{key}" for key in made))  # the same, in other words


def _containers(text: Any) -> Json:
    try:
        return {one["name"]: one["resource"] for one in yaml.safe_load(text)}
    except (yaml.YAMLError, AttributeError, KeyError, TypeError):
        return {}


def _sizes(
    node_plugin: Json | None, provisioner: Json | None, sidecars: Json | None, usual: Json
) -> tuple[Json, CsiResources]:
    """The fields for those that are not the usual ones, and their model."""
    fields: Json = {}
    for key, size, default in (
        ("nodePlugin", node_plugin, usual.get("csi-rbdplugin")),
        ("provisioner", provisioner, usual.get("csi-rbdplugin")),
        ("sidecars", sidecars, usual.get("driver-registrar")),
    ):
        if (size or None) != default:
            fields |= importing.resources(key, size).fields
    try:
        return {"csi.resources": fields}, CsiResources.model_validate(fields)
    except ValidationError:
        return {}, CsiResources()


def _drivers(running: Running) -> Iterator[Guess]:
    chart = versions.DRIVERS_CHART
    found = [
        one for one in running.releases if (one.name, one.version) == (chart.name, chart.version)
    ]
    if not found:
        said = f"is true, as no release {chart.name} of version {chart.version} was imported"
        notice = note("spec.csi.disableCsiDriver", f"{said}. Drivers that run stay as they are")
        yield Guess({"csi.disableCsiDriver": True}, notice=notice)
        return
    drivers = found[0].values["drivers"]
    for name in ("rbd", "cephfs", "nfs"):
        yield Guess({f"csi.enable{name.capitalize()}Driver": bool(dig(drivers, name, "enabled"))})
    on = [driver for driver in drivers.values() if dig(driver, "enabled")]

    def of_all(path: str) -> Any:
        values = [dig(one, *path.split(".")) for one in on]
        return values[0] if values and values.count(values[0]) == len(values) else None

    yield from (Guess(compact({name: of_all(path)})) for name, path in _OF_A_DRIVER.items())
    defaults = dig(
        found[0].values, "operatorConfig", "driverSpecDefaults", "nodePlugin", default={}
    )
    plugin = {key: of_all(f"nodePlugin.{key}") for key in ("labels", "annotations")}
    yield from _pods(running, plugin | {"priorityClassName": defaults.get("priorityClassName")})
    node, controller = (of_all(f"{key}Plugin.resources") or {} for key in ("node", "controller"))
    guess, wanted = _sizes(node.get("plugin"), controller.get("plugin"), node.get("registrar"), {})
    made = csi_resources.of_node_plugin(wanted), csi_resources.of_controller_plugin(wanted)
    if made == (node, controller):
        yield Guess(guess)


IMPORTER = Importer(
    guess=_guess,
    chart="rook-ceph",
    repository=versions.REPOSITORY,
    version_prefix="v",
    other_charts={versions.DRIVERS_CHART.name: versions.DRIVERS_CHART.repository},
    older_charts=versions.OLDER_CHARTS,
    exact=True,
    trial_values={"crds": {"enabled": False}},
)
