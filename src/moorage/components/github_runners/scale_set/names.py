"""The names of a scale set's objects, and of those that it refers to."""

from __future__ import annotations

from typing import Any

from moorage.blueprint import NeededObject
from moorage.components.github_runners.scale_set.spec import PersistentVolume, RunnerScaleSetSpec
from moorage.manifest.envelope import Manifest
from moorage.objects import Ref

ScaleSet = Manifest[RunnerScaleSetSpec]


def given_to_the_chart(manifest: ScaleSet, key: str) -> dict[str, Any]:
    """What helmValues and patches say of one of the chart's values, by field. The last wins."""
    release = Ref("", "HelmRelease", manifest.name)
    blocks = {"spec.helmValues": manifest.spec.helm_values} | {
        f"spec.patches[{index}].merge": patch.merge
        for index, patch in enumerate(manifest.spec.patches)
        if patch.target.selects(release)
    }
    return {f"{path}.{key}": values[key] for path, values in blocks.items() if key in values}


def set_name(manifest: ScaleSet) -> str:
    """As GitHub and workflows know it."""
    overrides = given_to_the_chart(manifest, "runnerScaleSetName").values()
    *_, last = manifest.spec.runner_scale_set_name, *overrides
    return str(last or manifest.name)


def object_name(manifest: ScaleSet) -> str:
    return set_name(manifest).replace("_", "-")


def claim_name(manifest: ScaleSet, volume: PersistentVolume) -> str:
    return f"{manifest.name}-{volume.name}"


def needed_object(manifest: ScaleSet, kind: str, name: str, path: str, *keys: str) -> NeededObject:
    """One of the user's, in the set's namespace, which the field at `path` names."""
    return NeededObject(Ref("v1", kind, name, manifest.namespace), path, keys)
