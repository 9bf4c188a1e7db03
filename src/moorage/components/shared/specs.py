"""The fields that several kinds have."""

from __future__ import annotations

from typing import Any

from moorage.components.shared.patches import Patch
from moorage.components.shared.pods import Pods
from moorage.manifest.fields import (
    ChartRepository,
    HelmValues,
    ImageRegistry,
    KubernetesSpec,
    ObjectName,
    Placement,
)
from moorage.manifest.model import all_defaults

_LAST = (
    *("pods", "placement", "image_registry", "image_pull_secrets"),
    *("helm_values", "chart_repository", "patches"),
)


class PatchedSpec(KubernetesSpec):
    patches: list[Patch] = []
    """Changes to anything that moorage makes, for what no field says. They come last."""

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        """In help and in written manifests, a kind's own fields come first."""
        super().__pydantic_init_subclass__(**options)
        for name in filter(cls.model_fields.__contains__, _LAST):
            cls.model_fields[name] = cls.model_fields.pop(name)


class ChartSpec(PatchedSpec):
    helm_values: HelmValues = {}
    """Chart values, merged last. Helm stores them readably, so put no secret here."""
    chart_repository: ChartRepository | None = None
    """A mirror that holds the charts under their usual names. For OCI, Helm's logins are used."""


class PodsSpec(PatchedSpec):
    pods: Pods = all_defaults()
    """Security, identity and marks of every pod."""
    image_registry: ImageRegistry | None = None
    """A mirror that holds every image at its usual path."""


class PlacedSpec(PodsSpec):
    placement: Placement = all_defaults()
    """Which nodes every pod of the installation runs on."""
    image_pull_secrets: list[ObjectName] = []
    """Secrets in the namespace that open the registry."""
