"""What one installation has now, and who manages it. Every reading and every review starts here."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from moorage.base.objects import Json, Ref, labels_of
from moorage.blueprint import Blueprint, HelmRelease, Identity, LiveRelease
from moorage.blueprint.masking import without_tokens
from moorage.charts.rendering import hook_events
from moorage.engines.kube.api.client import MANAGER
from moorage.engines.kube.cluster import Cluster
from moorage.engines.kube.helm.storage import is_kept_by_helm, read_history
from moorage.engines.kube.state import gitops, ownership
from moorage.engines.kube.state.record import Record, identity_labels
from moorage.errors import AccessDenied, MoorageError
from moorage.results import MOORAGE

UNKNOWN_TOOL = "another tool"


@dataclass(frozen=True)
class Inventory:
    identity: Identity
    live: Sequence[Json] = ()
    releases: Mapping[str, LiveRelease] = field(default_factory=dict)
    record: Record | None = None
    tool: str = ""
    """The one that its Helm releases say installed them."""

    @property
    def reconcilers(self) -> list[gitops.Reconciler]:
        return sorted(set(gitops.marked(self.live).values()), key=str)

    @property
    def manager(self) -> str:
        """Empty if nothing of it runs. Flux and Argo CD come first, since they undo any other."""
        if tools := sorted({one.tool for one in self.reconcilers}):
            return " and ".join(tools)
        if self.record and self.record.state != "kept":
            return self.record.manager
        if tool := self.tool or next(filter(None, map(ownership.other_engine, self.live)), ""):
            return tool
        ours = identity_labels(self.identity).items()
        labelled = [obj for obj in self.live if ours <= labels_of(obj).items()]
        if any(MANAGER in gitops.managers_of(obj) for obj in labelled):
            return MOORAGE
        return UNKNOWN_TOOL if labelled else ""

    @property
    def is_on_record(self) -> bool:
        """Whether the record tells the present, and not a time before another tool came."""
        if self.record is None or self.reconcilers:
            return False
        return self.record.state != "kept" or not self.manager


def find(cluster: Cluster, blueprint: Blueprint) -> Inventory:
    """With the metadata of its live objects. What outlives a destroy proves nothing."""
    plain = (item for item in blueprint.resources() if not isinstance(item, HelmRelease))
    releases = [_of_release(cluster, release) for release in blueprint.releases()]
    refs = [item.ref for item in plain if not item.keep]
    refs += (Ref.of(obj) for _, objects in releases for obj in objects if _is_removed(obj))

    def get(ref: Ref) -> Json | None:
        with contextlib.suppress(AccessDenied):
            return cluster.client.get(ref, metadata_only=True)
        return None

    live = cluster.client.each(get, refs)
    return Inventory(
        blueprint.identity,
        list(filter(None, live)),
        record=cluster.record(blueprint.identity),
        tool=next((tool for tool, _ in releases if tool), ""),
    )


def _is_removed(obj: Json) -> bool:
    """By an uninstall of its release."""
    return not (
        is_kept_by_helm(obj) or hook_events(obj) or obj["kind"] == "CustomResourceDefinition"
    )


def _of_release(cluster: Cluster, release: HelmRelease) -> tuple[str, list[Json]]:
    """Argo CD stores no release, so then the chart tells. A destroy must do without a chart."""
    with contextlib.suppress(AccessDenied):
        if history := read_history(cluster.client, release.name, release.namespace):
            return history.manager, history.running.objects(cluster.client)
    with contextlib.suppress(MoorageError):
        return "", cluster.rendered(release, without_tokens(release.merged_values))
    return "", []


def require(cluster: Cluster, blueprint: Blueprint) -> Inventory:
    """Raises if nothing of it is there."""
    found, identity = find(cluster, blueprint), blueprint.identity
    if found.record or found.manager:
        return found
    where = f"namespace {identity.namespace} of {cluster.description}"
    raise MoorageError(f"{identity} is not installed in {where}")


def without_record(identity: Identity, manager: str, lacking: str) -> MoorageError:
    """For a verb that needs what only a record holds."""
    cause = "has lost its record" if manager == MOORAGE else f"is managed by {manager}"
    return MoorageError(f"{identity} {cause}, so {lacking}")
