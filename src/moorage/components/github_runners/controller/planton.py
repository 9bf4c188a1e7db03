"""Planton's spellings and defaults."""

from __future__ import annotations

from moorage.base.notices import Notice
from moorage.components.github_runners.arc import PLANTON_CHART_VERSION
from moorage.manifest.planton import drop_unset
from moorage.manifest.tree import Block


def from_planton(document: Block) -> list[Notice]:
    spec = document.child("spec")
    drop_unset(spec, "helmChartVersion", "priorityClassName")
    drop_unset(spec.child("container", "image"), "repository", "tag", "pullPolicy")
    drop_unset(spec.child("metrics"), "controllerManagerAddr", "listenerAddr", "listenerEndpoint")
    drop_unset(
        spec.child("flags"),
        "watchSingleNamespace",
        "runnerMaxConcurrentReconciles",
        "k8sClientRateLimiterQps",
        "k8sClientRateLimiterBurst",
    )
    spec.fill("helmChartVersion", PLANTON_CHART_VERSION)
    spec.fill("flags.logLevel", "debug")
    return []
