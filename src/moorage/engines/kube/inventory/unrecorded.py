"""Finds an installation's live objects without trusting that a record or a release lists them."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from moorage.base.notices import note
from moorage.base.objects import Json, Query, Ref, dig, labels_of, matching, named
from moorage.blueprint import (
    Blueprint,
    Finding,
    HelmRelease,
    Identity,
    KubeObject,
    LiveRelease,
    SecretRevision,
    general_hazards,
)
from moorage.blueprint.masking import UNKNOWN_REVISION, masked, shown, without_tokens
from moorage.charts.rendering import hook_events
from moorage.engines.kube.api.views import CachedView
from moorage.engines.kube.cluster import Cluster
from moorage.engines.kube.helm.storage import (
    ReleaseHistory,
    is_kept_by_helm,
    read_history,
    release_of,
)
from moorage.engines.kube.inventory.installed import Inventory
from moorage.engines.kube.plan.objects import ObjectPlan, unreadable
from moorage.engines.kube.state import gitops
from moorage.engines.kube.state.record import Record, identity_labels
from moorage.errors import AccessDenied
from moorage.results import Change

T = TypeVar("T")

# Operators copy labels and annotations onto what they make, but write under their own names.
_DEPLOYERS = (*gitops.MANAGERS, "helm", "kubectl", "moorage", "pulumi", "terraform", "hashicorp")
_INSTANCE = "app.kubernetes.io/instance"
_CLAIMS = Query("v1", "PersistentVolumeClaim")


@dataclass
class FoundObjects:
    identity: Identity
    plans: list[ObjectPlan] = field(default_factory=list)
    """Each wanted object with its live one. They say nothing of fields."""
    leaving: list[Json] = field(default_factory=list)
    releases: dict[str, LiveRelease] = field(default_factory=dict)
    histories: dict[Ref, ReleaseHistory] = field(default_factory=dict)
    record: Record | None = None
    """Only while moorage is what manages it."""
    findings: list[Finding] = field(default_factory=list)

    @property
    def desired(self) -> list[Json]:
        return [plan.desired for plan in self.plans if plan.desired]

    @property
    def staying(self) -> list[Json]:
        return [plan.live for plan in self.plans if plan.live]

    @property
    def inventory(self) -> Inventory:
        return Inventory(self.identity, [*self.staying, *self.leaving], self.releases, self.record)

    def without_leaving(self, refs: Collection[Ref]) -> FoundObjects:
        return replace(self, leaving=[obj for obj in self.leaving if Ref.of(obj) not in refs])


def wanted(cluster: Cluster, view: CachedView, blueprint: Blueprint) -> FoundObjects:
    """The live objects that the manifest asks for."""
    return _Search(cluster, view, blueprint, FoundObjects(blueprint.identity)).wanted()


def search(cluster: Cluster, view: CachedView, blueprint: Blueprint) -> FoundObjects:
    """Also those that it would drop, and what could not be compared."""
    return _Search(cluster, view, blueprint, FoundObjects(blueprint.identity)).everything()


@dataclass
class _Search:
    cluster: Cluster
    view: CachedView
    blueprint: Blueprint
    found: FoundObjects
    denied: set[str] = field(default_factory=set)
    """The kinds that may not be read."""
    stored: dict[str, set[Ref]] = field(default_factory=dict)
    """What each release lists, where Helm has stored one that may be read."""

    def wanted(self) -> FoundObjects:
        for resource in self.blueprint.resources():
            if isinstance(resource, HelmRelease):
                self._release(resource)
            else:
                live = self._get(resource.ref)
                body = (
                    _settled(resource, live)
                    if isinstance(resource, KubeObject)
                    else shown(resource)
                )
                self._add(body, live)
        return self.found

    def everything(self) -> FoundObjects:
        found, identity = self.wanted(), self.blueprint.identity
        found.leaving = list(self._leaving())
        live, reconcilers = found.inventory.live, found.inventory.reconcilers
        if not reconcilers:
            found.record = self._may("ConfigMap", lambda: self.cluster.record(identity))
        who = f", of {' and '.join(map(str, reconcilers))}" if reconcilers else ""
        told = f"{identity} was compared with {len(live)} live objects{who}"
        new = f"nothing of {identity} is in {identity.namespace}, so it was checked as a new one"
        found.findings += [note("", told if live else new), *self._unread()]
        return found

    def _add(self, desired: Json, live: Json | None, release: str = "") -> None:
        change = Change(Ref.of(desired), "update", release=release)
        is_unread = live is None and desired["kind"] in self.denied
        self.found.plans.append(
            unreadable(desired, "unchanged", release)
            if is_unread
            else ObjectPlan(change, desired, live)
        )

    def _may(self, kind: str, read: Callable[[], T]) -> T | None:
        try:
            return read()
        except AccessDenied:
            self.denied.add(kind)
            return None

    def _get(self, ref: Ref) -> Json | None:
        """No rule looks into a Secret or at a CRD's schema."""
        brief = ref.kind in ("Secret", "CustomResourceDefinition")
        return self._may(ref.kind, lambda: self.cluster.client.get(ref, metadata_only=brief))

    def _unread(self) -> Iterator[Finding]:
        if "Secret" in self.denied:
            yield note("", "no right to read Secrets, so those and Helm's releases went unchecked")
        # Rules look at data holders, workloads and configuration, and not at roles, say.
        queries = (*self.blueprint.data_holders, *self.blueprint.remembered)
        ruled = {"ConfigMap", "Deployment", "StatefulSet", *(one.kind for one in queries)}
        ruled |= (self.blueprint.health.keys() - {"Job"}) | {"StorageClass", _CLAIMS.kind}
        if blind := sorted(self.denied & ruled):
            loss = f"the live objects of the kinds {', '.join(blind)} could not be compared"
            yield general_hazards.UNCHECKED.hazard(loss, "Grant the right to get and list them")
        if rest := sorted(self.denied - ruled - {"Secret"}):
            yield note("", f"no right to read objects of the kinds {', '.join(rest)}")

    def _release(self, release: HelmRelease) -> None:
        client, values = self.cluster.client, without_tokens(release.merged_values)
        everything = self.cluster.rendered(release, values)
        desired = [
            masked(obj) for obj in everything if not hook_events(obj) and obj["kind"] != "Job"
        ]
        lives = client.each(self._get, map(Ref.of, desired))
        for obj, live in zip(desired, lives, strict=True):
            self._add(obj, live, release.name)
        history = self._may("Secret", lambda: read_history(client, release.name, release.namespace))
        if history:
            self.found.releases[release.name] = history.running.summary
            self.found.histories[release.ref] = history
            revisions = (history.running, history.latest)
            self.stored[release.name] = {
                Ref.of(obj) for revision in revisions for obj in revision.objects(client)
            }
        elif version := _labelled_version(release, filter(None, lives)):
            # The values that it runs with are not known, and so are taken not to change.
            self.found.releases[release.name] = LiveRelease(release.chart.name, version, values)
        elif any(lives):
            cause = f"nothing tells which version of the chart {release.chart.name} runs"
            self.found.findings.append(note("", f"{cause}, so only its objects were compared"))

    def _leaving(self) -> Iterator[Json]:
        blueprint, namespace = self.blueprint, self.blueprint.identity.namespace
        wanted = {plan.ref for plan in self.found.plans}
        kinds = {(ref.api_version, ref.kind) for ref in wanted if ref.namespace}
        kinds |= {(one.api_version, one.kind) for one in (*blueprint.data_holders, _CLAIMS)}

        def listed(kind: tuple[str, str]) -> list[Json]:
            query, brief = Query(*kind, namespace), kind[1] == "Secret"
            return self._may(query.kind, lambda: self.view.find(query, metadata_only=brief)) or []

        near = {
            Ref.of(obj): obj
            for found in self.cluster.client.each(listed, sorted(kinds))
            for obj in found
        }
        stored = {ref for refs in self.stored.values() for ref in refs}
        for ref in sorted((near.keys() | stored) - wanted):
            live = near.get(ref) or (
                self._get(ref) if ref.kind != "CustomResourceDefinition" else None
            )
            if not live or ref.kind == "Job" or hook_events(live):
                continue
            is_holder = bool(matching([live], blueprint.data_holders))
            is_kept = is_kept_by_helm(live) and not is_holder  # Argo CD would prune a kept one
            if not is_kept and (ref in stored or self._is_own(live, is_holder=is_holder)):
                yield live

    def _is_own(self, live: Json, *, is_holder: bool) -> bool:
        """For an object in its namespace that the manifest does not ask for."""
        writers, labels = gitops.managers_of(live), labels_of(live)
        is_deployed = any(writer.lower().startswith(_DEPLOYERS) for writer in writers)
        if dig(live, "metadata", "ownerReferences") or (writers and not is_deployed):
            return False
        if matching([live], (*self.blueprint.volumes, *self.blueprint.byproducts)):
            return False
        releases = [one.name for one in self.blueprint.releases()]
        if (release := release_of(live)) and release[0] in releases:
            # If Helm has a list, and this is not on it, an earlier upgrade dropped and kept it.
            return release[0] not in self.stored
        ours = identity_labels(self.blueprint.identity)
        if ours.keys() & labels.keys():
            return ours.items() <= labels.items() and "moorage.dev/record" not in labels
        if release:
            return False
        staying = self.found.staying
        if labels.get(_INSTANCE) in releases and not self.stored:
            return True
        # A chart may give its objects no label. Then only their source tells, as for Ceph's pools.
        instances = {None, *(labels_of(obj).get(_INSTANCE) for obj in staying)}
        sources = {gitops.reconciler_of(obj) for obj in staying if not release_of(obj)}
        is_from_same = gitops.reconciler_of(live) in sources and labels.get(_INSTANCE) in instances
        return is_holder and is_from_same and bool(releases) and not self.stored


def _labelled_version(release: HelmRelease, objects: Iterable[Json]) -> str:
    """By Helm's convention, which not every chart follows."""
    lead = f"{release.chart.name}-"
    labels = (labels_of(obj).get("helm.sh/chart", "") for obj in objects)
    versions = (label.removeprefix(lead) for label in labels if label.startswith(lead))
    return next(
        (version.partition("_")[0] for version in versions if version.lstrip("v")[:1].isdigit()), ""
    )


def _settled(resource: KubeObject, live: Json | None) -> Json:
    body: Json = _with_live_revisions(resource.body, live)
    return gitops.with_marks_of(live, resource.settle(body, live) if resource.settle else body)


def _with_live_revisions(body: Any, live: Any) -> Any:
    """No secret's value is read, so each is taken to stay as it is."""
    if isinstance(body, SecretRevision):
        return live if isinstance(live, str) else UNKNOWN_REVISION
    if isinstance(body, dict):
        return {
            key: _with_live_revisions(value, dig(live, key))
            for key, value in body.items()
            if not (isinstance(value, SecretRevision) and live and key not in live)
        }
    if isinstance(body, list | tuple):
        return [
            _with_live_revisions(one, _counterpart(live, one, at)) for at, one in enumerate(body)
        ]
    return body


def _counterpart(live: Any, item: Any, index: int) -> Any:
    name = dig(item, "name")
    return (named(live, name) if name and isinstance(live, list) else None) or dig(live, index)
