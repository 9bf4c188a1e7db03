"""The marks that Flux and Argo CD leave on what they apply. They would undo any other writer."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from moorage.base.objects import Json, Query, Ref, annotations_of, dig, labels_of, merge
from moorage.engines.kube.api.client import Client

_TRACKING = "argocd.argoproj.io/tracking-id"
_PREFIXES = (
    "kustomize.toolkit.fluxcd.io/",
    "helm.toolkit.fluxcd.io/",
    "argocd.argoproj.io/",
    "pulumi.com/",
)


@dataclass(frozen=True)
class _Controller:
    tool: str
    api_version: str
    kind: str
    managers: tuple[str, ...]

    @property
    def labels(self) -> tuple[str, str]:
        """Flux's, for the name and the namespace."""
        group = self.api_version.partition("/")[0]
        return f"{group}/name", f"{group}/namespace"


_FLUX = (
    _Controller("Flux", "helm.toolkit.fluxcd.io/v2", "HelmRelease", ("helm-controller",)),
    _Controller(
        "Flux", "kustomize.toolkit.fluxcd.io/v1", "Kustomization", ("kustomize-controller",)
    ),
)
_ARGO = _Controller(
    "Argo CD",
    "argoproj.io/v1alpha1",
    "Application",
    ("argocd-controller", "argocd-application-controller"),
)
MANAGERS = tuple(manager for one in (*_FLUX, _ARGO) for manager in one.managers)


@dataclass(frozen=True)
class Reconciler:
    """The Kustomization, HelmRelease or Application that an object says it comes from."""

    tool: str
    query: Query
    """It has no name if only a field manager gives the tool away."""

    def __str__(self) -> str:
        place = "/".join(filter(None, (self.query.namespace, self.query.name)))
        return f"{self.tool} ({self.query.kind} {place})" if place else self.tool


def managers_of(live: Json) -> set[str]:
    entries = dig(live, "metadata", "managedFields", default=[])
    return {entry["manager"] for entry in entries if not entry.get("subresource")}


def reconciler_of(live: Json) -> Reconciler | None:
    def found(controller: _Controller, namespace: str = "", name: str = "") -> Reconciler:
        query = Query(controller.api_version, controller.kind, namespace, name)
        return Reconciler(controller.tool, query)

    labels, ref = labels_of(live), Ref.of(live)
    for controller in _FLUX:
        name, namespace = (labels.get(key, "") for key in controller.labels)
        if name:
            return found(controller, namespace, name)
    # `[NAMESPACE_]APPLICATION:GROUP/KIND:NAMESPACE/NAME`. On a copy it names another object.
    application, _, tracked = annotations_of(live).get(_TRACKING, "").partition(":")
    if tracked.startswith(f"{ref.group}/{ref.kind}:") and tracked.endswith(f"/{ref.name}"):
        namespace, _, name = application.rpartition("_")
        return found(_ARGO, namespace, name)
    writers = managers_of(live)
    return next((found(one) for one in (*_FLUX, _ARGO) if writers & set(one.managers)), None)


def marked(objects: Iterable[Json]) -> dict[Ref, Reconciler]:
    return {Ref.of(obj): found for obj in objects if (found := reconciler_of(obj))}


def with_marks_of(live: Json | None, body: Json) -> Json:
    """The body as the tool would write it, with that tool's labels and annotations."""
    for kind in ("labels", "annotations"):
        marks = dig(live, "metadata", kind, default={})
        if own := {key: value for key, value in marks.items() if key.startswith(_PREFIXES)}:
            body = merge(body, {"metadata": {kind: own}})
    return body


def remove_marks(client: Client, ref: Ref) -> None:
    """Once the tool has let go, so that a later mark means that it has come back."""
    if live := client.get(ref, metadata_only=True):
        entries = dig(live, "metadata", "managedFields", default=[])
        metadata = {
            "labels": dict.fromkeys(key for one in _FLUX for key in one.labels),
            "annotations": {_TRACKING: None},
            # The server ignores an empty list, and takes one empty entry to mean none.
            "managedFields": [entry for entry in entries if entry["manager"] not in MANAGERS]
            or [{}],
        }
        client.patch(ref, {"metadata": metadata})
