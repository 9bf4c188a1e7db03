"""What one manifest came to, as plain data that a later version can be compared with."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from moorage.base import credentials
from moorage.base.objects import Json, Ref, dig
from moorage.blueprint import Chart, HelmRelease, Identity
from moorage.blueprint.masking import shown
from moorage.blueprint.member import RunMember
from moorage.manifest.stored import portable


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    """It holds what was built, since another moorage may build the same manifest otherwise."""

    identity: Identity
    manifest: Json
    """For its rules, once it has been removed."""
    resources: list[Json]
    """As `masking.shown` gives them, so Secrets have no values and charts are not expanded."""
    kept: list[str]
    """The resources that outlive their removal from the manifest."""
    azure: dict[str, Json]
    """Its resources on Azure, by id."""
    scope: str | None = None
    """None if it was stored: an export goes to whichever cluster it is pointed at."""

    @classmethod
    def of(cls, member: RunMember) -> Snapshot:
        resources, azure = list(member.blueprint.resources()), member.blueprint.azure
        return cls(
            identity=member.identity,
            manifest=member.manifest.to_mapping(),
            resources=list(map(shown, resources)),
            kept=[str(resource.ref) for resource in resources if getattr(resource, "keep", False)],
            azure={resource.id: resource.body for resource in azure.resources} if azure else {},
            scope=member.scope,
        )

    @property
    def objects(self) -> list[Json]:
        return [resource for resource in self.resources if not _is_release(resource)]

    @property
    def releases(self) -> list[HelmRelease]:
        return [_release(resource) for resource in self.resources if _is_release(resource)]

    def stored(self) -> Json:
        """The same on every machine, and with the real values, for hazards to compare.

        No export takes a manifest with a credential, so these hold none.
        """
        return {
            "identity": vars(self.identity),
            "manifest": portable(self.manifest),
            "resources": self.resources,
            "kept": self.kept,
            "azure": self.azure,
        }

    @classmethod
    def read(cls, stored: Json) -> Snapshot:
        """Raises KeyError, TypeError or ValueError for anything that `stored` did not give."""
        return cls(
            identity=Identity(**stored["identity"]),
            manifest=dict(stored["manifest"]),
            resources=list(map(_whole, stored["resources"])),
            kept=list(stored["kept"]),
            azure={key: dict(body) for key, body in dict(stored["azure"]).items()},
        )

    def unmasked_by(self, newer: Snapshot) -> Snapshot:
        """Earlier releases stored masks. Each is taken to stand for what `newer` has there."""
        known = {Ref.of(resource): resource for resource in newer.resources}
        return replace(
            self,
            resources=[
                _unmasked(resource, known.get(Ref.of(resource))) for resource in self.resources
            ],
            azure=_unmasked(self.azure, newer.azure),
        )


def _is_release(resource: Json) -> bool:
    return (resource["apiVersion"], resource["kind"]) == ("moorage/v1", "HelmRelease")


def _release(resource: Json) -> HelmRelease:
    ref = Ref.of(resource)
    return HelmRelease(
        ref.name, ref.namespace, Chart(**resource["chart"]), dict(resource["values"])
    )


def _whole(resource: Json) -> Json:
    """Raises if it lacks a part that is read later."""
    (_release if _is_release(resource) else Ref.of)(resource)
    return resource


def _unmasked(old: Any, new: Any) -> Any:
    if isinstance(old, dict):
        return {key: _unmasked(item, dig(new, key)) for key, item in old.items()}
    if isinstance(old, list):
        return [_unmasked(item, dig(new, at)) for at, item in enumerate(old)]
    is_masked = isinstance(old, str) and credentials.HIDDEN in old
    return new if is_masked and type(new) in (str, int) and _fits(old, str(new)) else old


def _fits(masked: str, text: str) -> bool:
    """Whether the text around the masks is the same."""
    first, *inner, last = masked.split(credentials.HIDDEN)
    at = len(first)
    for part in inner:
        if (at := text.find(part, at)) < 0:
            return False
        at += len(part)
    return text.startswith(first) and text[at:].endswith(last)
