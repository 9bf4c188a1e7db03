"""The names of a scale set's objects, and of those that it refers to."""

from __future__ import annotations

from moorage.base.objects import Ref
from moorage.blueprint import NeededObject
from moorage.components.github_runners.scale_set.spec import PersistentVolume, RunnerScaleSetSpec
from moorage.components.shared.patches import given_to_the_chart
from moorage.manifest.envelope import Manifest

ScaleSet = Manifest[RunnerScaleSetSpec]


def set_name(manifest: ScaleSet) -> str:
    """As GitHub and workflows know it."""
    overrides = given_to_the_chart(manifest.spec, "runnerScaleSetName").values()
    *_, last = manifest.spec.runner_scale_set_name, *overrides
    return str(last or manifest.name)


def object_name(manifest: ScaleSet) -> str:
    return set_name(manifest).replace("_", "-")


def claim_name(manifest: ScaleSet, volume: PersistentVolume) -> str:
    return f"{manifest.name}-{volume.name}"


def needed_object(manifest: ScaleSet, kind: str, name: str, path: str, *keys: str) -> NeededObject:
    """One of the user's, in the set's namespace, which the field at `path` names."""
    return NeededObject(Ref("v1", kind, name, manifest.namespace), path, keys)
