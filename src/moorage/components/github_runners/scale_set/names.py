"""The names of a scale set's objects."""

from __future__ import annotations

from moorage.components.github_runners.scale_set.spec import PersistentVolume, RunnerScaleSetSpec
from moorage.manifest.envelope import Manifest

ScaleSet = Manifest[RunnerScaleSetSpec]


def set_name(manifest: ScaleSet) -> str:
    """As GitHub and workflows know it."""
    spec = manifest.spec
    return str(
        spec.helm_values.get("runnerScaleSetName") or spec.runner_scale_set_name or manifest.name
    )


def object_name(manifest: ScaleSet) -> str:
    return set_name(manifest).replace("_", "-")


def claim_name(manifest: ScaleSet, volume: PersistentVolume) -> str:
    return f"{manifest.name}-{volume.name}"
