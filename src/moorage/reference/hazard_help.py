"""What each hazard means, for `explain` and the manual's tables."""

from __future__ import annotations

import contextlib

from moorage.blueprint import HazardType, general_hazards
from moorage.blueprint.rules import declared_in
from moorage.components import component as registry
from moorage.errors import MoorageError
from moorage.manifest.fields import KubernetesSpec
from moorage.manifest.validation import nearest


def general_hazards_on_kubernetes() -> list[HazardType]:
    entries = declared_in(general_hazards)
    return [entry for entry in entries if entry not in general_hazards.AZURE_ONLY]


def hazards(kind: str) -> list[HazardType]:
    """The kind's own, then the general ones that it does not describe itself."""
    component = registry.get(kind)
    is_on_kubernetes = issubclass(component.spec, KubernetesSpec)
    general = general_hazards_on_kubernetes() if is_on_kubernetes else general_hazards.ON_AZURE
    own = {entry.name for entry in component.hazards}
    return [*component.hazards, *(entry for entry in general if entry.name not in own)]


def hazards_called(subject: str) -> dict[HazardType, list[str]]:
    """For `HAZARD` or `KIND:HAZARD`, each meaning with its kinds. Empty for a kind or a field."""
    kind, colon, name = subject.rpartition(":")
    if not colon and ("." in name or registry.find(name)):
        return {}
    kinds = [registry.get(kind).kind] if kind else registry.kinds()
    entries = []
    for one in kinds:
        with contextlib.suppress(ImportError):  # someone's broken plug-in must not stop our kinds
            entries += [(entry, one) for entry in hazards(one)]
    found: dict[HazardType, list[str]] = {}
    for entry, one in entries:
        if entry.name == name:
            found.setdefault(entry, []).append(one)
    close = nearest(name, {entry.name for entry, _ in entries})
    if not found and (colon or close):
        hint = f"Did you mean {close}?" if close else "`moorage explain KIND` lists them"
        raise MoorageError(f"{kind or 'moorage'} has no hazard {name!r}. {hint}")
    return found


def allowance(entry: HazardType) -> str:
    """Whether `--allow` accepts it, in words."""
    return (entry.condition or "yes") if entry.overridable else "no"
