"""Rules for the settings that pass through to Ceph, its classes and its pods."""

from __future__ import annotations

from collections.abc import Iterator

from moorage.base.notices import Notice, error, no_effect
from moorage.components.ceph.cluster.build.pools import CHARTS_PARAMETERS, FS_TYPE
from moorage.components.ceph.cluster.spec import CephClusterSpec, ClusterManifest
from moorage.components.ceph.cluster.spec.pools import BlockClass
from moorage.components.shared import common
from moorage.components.shared.version_line import minor
from moorage.manifest.tree import format_path

# Rook stops at one of these in the list, and configures none that follow.
_ROOKS_MODULES = {
    "dashboard": "Use spec.enableDashboard",
    "prometheus": "Use spec.enableMonitoring",
    "crash": "Remove it",
}


def check_settings(manifest: ClusterManifest) -> Iterator[Notice]:
    spec = manifest.spec
    yield from _parameters(spec)
    yield from _toolbox(spec)
    if not spec.enable_dashboard:
        yield from common.unused(manifest, "while enableDashboard is false", "spec.dashboard")
    for index, module in enumerate(spec.cluster.mgr.modules):
        if fix := _ROOKS_MODULES.get(module.name):
            path = f"spec.cluster.mgr.modules[{index}].name"
            yield error(path, f"Rook manages the module {module.name} by itself", fix)


def _parameters(spec: CephClusterSpec) -> Iterator[Notice]:
    for above, wanted in spec.storage_classes():
        for key, value in wanted.parameters.items():
            path = f"{above}.{format_path(('parameters', key))}"
            if key in CHARTS_PARAMETERS:
                yield error(path, "ties the class to its pool, and the chart sets it", "Remove it")
            elif key == FS_TYPE and isinstance(wanted, BlockClass):
                yield error(path, "has a field of its own", f"Use {above}.fsType")
            elif "{{" in value:
                yield error(path, "holds {{, which the chart would run as a template")


def _toolbox(spec: CephClusterSpec) -> Iterator[Notice]:
    reason = "on the toolbox: the chart has no value for it"
    if spec.enable_toolbox and spec.pods.annotations:
        yield no_effect("spec.pods.annotations", reason)
    if spec.enable_toolbox and spec.pods.labels and minor(spec.helm_chart_version) < (1, 17):
        yield no_effect("spec.pods.labels", reason)
