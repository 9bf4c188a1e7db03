"""Keeps the import paths of earlier releases working."""

from __future__ import annotations

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType

# Both under `moorage.`
MOVED = {
    "components.ceph.cluster.daemon_checks": "components.ceph.cluster.checks.daemons",
    "components.ceph.cluster.daemon_spec": "components.ceph.cluster.spec.daemons",
    "components.ceph.cluster.daemon_values": "components.ceph.cluster.values.daemons",
    "components.ceph.cluster.pool_spec": "components.ceph.cluster.spec.pools",
    "components.ceph.cluster.pool_values": "components.ceph.cluster.values.pools",
    "components.ceph.cluster.users": "components.ceph.cluster.hazards.contents",
    "components.common": "components.shared.common",
    "components.dependants": "components.shared.dependants",
    "components.exposure": "components.shared.exposure",
    "components.secret_fields": "components.shared.secret_fields",
    "components.temporal.access_checks": "components.temporal.access.checks",
    "components.temporal.access_spec": "components.temporal.access.spec",
    "components.temporal.dynamic_config": "components.temporal.dynamic.dynamic_config",
    "components.temporal.embedded": "components.temporal.storage.embedded",
    "components.temporal.ingress": "components.temporal.access.ingress",
    "components.temporal.security": "components.temporal.access.security",
    "components.temporal.store_checks": "components.temporal.storage.checks",
    "components.temporal.store_spec": "components.temporal.storage.spec",
    "components.temporal.stores": "components.temporal.storage.stores",
    "components.volume_hazards": "components.shared.volume_hazards",
    "rendering": "run.rendering",
    "running": "run.runner",
    "stack": "run.order",
    "target": "run.targets",
    "validating": "run.validation",
}


def install() -> None:
    sys.meta_path.append(OldPaths())
    # The release's kinds imported these, so `moorage.components.common` needed no import.
    vars(import_module("moorage.components"))["__getattr__"] = _components_attribute


def _components_attribute(name: str) -> ModuleType:
    if f"components.{name}" not in MOVED:
        raise AttributeError(f"module 'moorage.components' has no attribute {name!r}")
    return import_module(f"moorage.components.{name}")


class OldPaths:
    """An import hook that answers an old name with the very module of the new one."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        package, _, rest = name.partition(".")
        is_moved = package == "moorage" and rest in MOVED
        return ModuleSpec(name, self) if is_moved else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        """The default will do, since `exec_module` replaces it."""

    def exec_module(self, module: ModuleType) -> None:
        new_name = MOVED[module.__name__.removeprefix("moorage.")]
        sys.modules[module.__name__] = import_module(f"moorage.{new_name}")
