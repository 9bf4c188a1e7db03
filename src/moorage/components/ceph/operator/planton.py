"""Planton's spellings and defaults."""

from __future__ import annotations

from moorage.base.notices import Notice
from moorage.components.ceph.versions import PLANTON_VERSION
from moorage.manifest.planton import drop_unset
from moorage.manifest.tree import Block


def from_planton(document: Block) -> list[Notice]:
    spec = document.child("spec")
    drop_unset(spec, "operatorVersion")
    drop_unset(spec.child("csi"), "provisionerReplicas")
    spec.fill("operatorVersion", PLANTON_VERSION)
    return []
