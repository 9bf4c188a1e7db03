"""Planton's spellings and defaults."""

from __future__ import annotations

from moorage.base.notices import Notice, error
from moorage.components.github_runners.arc import PLANTON_CHART_VERSION
from moorage.manifest.planton import drop_unset
from moorage.manifest.tree import Block

# The chart's own values, which some of Planton's examples put straight under spec.
_CHART_KEYS = {
    "githubConfigUrl": "github.configUrl",
    "githubConfigSecret": "github.existingSecretName",
    "minRunners": "scaling.minRunners",
    "maxRunners": "scaling.maxRunners",
    "container": "runner",
}


def from_planton(document: Block) -> list[Notice]:
    spec = document.child("spec")
    drop_unset(spec, "helmChartVersion", "runnerGroup", "runnerScaleSetName")
    drop_unset(spec.child("scaling"), "maxRunners")
    drop_unset(spec.child("runner", "image"), "repository", "tag", "pullPolicy")
    drop_unset(spec.child("containerMode", "workVolumeClaim"), "storageClass")
    drop_unset(spec.child("controllerServiceAccount"), "name", "namespace")
    for key, fields in (("persistentVolumes", spec), ("volumeMounts", spec.child("runner"))):
        for item in fields.get(key) or ():
            if isinstance(item, Block):
                drop_unset(item, "storageClass", "subPath")
    spec.fill("helmChartVersion", PLANTON_CHART_VERSION)
    return [
        error(
            f"spec.{key}", "is a value of the Helm chart, not a field", f"Write it as spec.{home}"
        )
        for key, home in _CHART_KEYS.items()
        if key in spec
    ]
