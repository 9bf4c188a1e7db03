"""A clone must not use its source's place in a Keeper, or its tables become that one's replicas."""

from __future__ import annotations

import json
from collections.abc import Iterator

from moorage.base.objects import Json, dig
from moorage.blueprint.backups import Backup
from moorage.components.clickhouse.server.hazards import root as root_rules
from moorage.components.clickhouse.server.layout import ClickHouse, layout_of
from moorage.components.clickhouse.server.observed import Observed
from moorage.components.clickhouse.server.spec.values import split_node


def place(servers: Observed) -> Json:
    """As a backup records it."""
    return {"nodes": sorted(map(":".join, servers.node_addresses)), "root": servers.root}


def _place_by_manifest(backup: Backup, manifest: Json) -> Json | None:
    """For a backup that has no record of it, whose defaults were not today's. None if in doubt."""
    spec = manifest.get("spec", {})
    if not spec or "zookeeper" in json.dumps([spec.get("patches"), spec.get("files")]):
        return None
    namespace, _, name = backup.source.partition("/")
    coordination = spec.get("coordination") or {}
    own = f"keeper-{dig(coordination, 'keeperConfig', 'name', default=f'{name}-keeper')}"
    external = coordination.get("externalConfig") or {}
    if "external" in coordination.get("type", ""):
        nodes, root = external.get("nodes", []), external.get("root")
    else:
        older = [] if coordination else dig(spec, "zookeeper", "nodes")
        nodes, root = older or dig(coordination, "keeperConfig", "nodes") or [own], None
    keeper = {"nodes": [{"host": host, "port": port} for host, port in map(split_node, nodes)]}
    configuration = {
        "clusters": [{"name": name}],
        "zookeeper": keeper | {"root": root or ""},
        "settings": spec.get("settings", {}),
    }
    head = {"apiVersion": "clickhouse.altinity.com/v1", "kind": "ClickHouseInstallation"}
    metadata = {"name": name, "namespace": namespace}
    return place(Observed(head | {"metadata": metadata, "spec": {"configuration": configuration}}))


def shared(manifest: ClickHouse, servers: Observed, backup: Backup, taken: Json) -> Iterator[str]:
    """For a backup of another installation. `taken` is the manifest that it was taken under."""
    ours = place(servers)
    theirs = backup.facts.get("keeper") or _place_by_manifest(backup, taken)
    own_name = f"{manifest.namespace}/{manifest.name}"
    is_namesake, runs_keeper = backup.source == own_name, bool(layout_of(manifest).keepers)
    # A namesake is in another Kubernetes cluster or is gone, and so is the Keeper that it ran.
    if not ours["nodes"] or (runs_keeper and (is_namesake or not theirs)):
        return
    free = f"/{own_name}-{manifest.metadata.env or 'clone'}" if is_namesake else f"/{own_name}"
    if theirs is None:
        if ours["root"] == free:
            return
        cause = f"does not say where in a Keeper the replicas of {backup.source} are"
    elif theirs["root"] == ours["root"] and set(theirs["nodes"]) & set(ours["nodes"]):
        free += "-clone" * (free == theirs["root"])
        cause = f"{backup.source} has the same Keeper and root"
    else:
        return
    advice = "Set spec.coordination.keeperConfig.name to another name"
    advice = advice if runs_keeper else f"Set {root_rules.FIELD}: {free}"
    yield (
        f"it has replicated tables, and {cause}. They would join its replicas, so that a change "
        f"to the one reaches the other. {advice}"
    )
