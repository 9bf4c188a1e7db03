"""Planton's spellings and defaults."""

from __future__ import annotations

from moorage.base.notices import Notice
from moorage.manifest.planton import drop_unset
from moorage.manifest.tree import Block

PLANTON_VERSION = "24.8"


def from_planton(document: Block) -> list[Notice]:
    spec = document.child("spec")
    container = spec.child("container")
    container.rename("isPersistenceEnabled", "persistenceEnabled")
    drop_unset(spec, "clusterName", "version")
    drop_unset(container, "replicas", "diskSize")
    drop_unset(spec.child("cluster"), "shardCount", "replicaCount")
    drop_unset(spec.child("ingress"), "hostname")
    drop_unset(spec.child("coordination", "keeperConfig"), "replicas", "diskSize")
    spec.fill("version", PLANTON_VERSION)
    if spec.child("coordination", "externalConfig").get("nodes"):
        spec.fill("coordination.externalConfig.root", "/")
    if spec.child("cluster").get("isEnabled"):
        spec.fill("cluster.interserverCredentials", "none")
    # A `coordination` block would outrank the user's `zookeeper` nodes.
    uses_zookeeper = "coordination" not in spec and any(spec.child("zookeeper").values())
    is_managed = spec.child("coordination").get("type", 0) in (0, 1, "unspecified", "keeper")
    if spec.child("cluster").get("isEnabled") and is_managed and not uses_zookeeper:
        spec.fill("coordination.keeperConfig.replicas", 1)
    return []
