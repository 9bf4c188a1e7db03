"""The kube engine's face."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from moorage.base.notices import error
from moorage.base.objects import Json, Query, labels_of
from moorage.blueprint import Identity, LiveRelease, LiveView, Lookup
from moorage.blueprint.backups import Backups
from moorage.blueprint.member import RunMember
from moorage.charts.rendering import Renderer
from moorage.engines.base import Options, Work
from moorage.engines.kube import status
from moorage.engines.kube.api.client import Client
from moorage.engines.kube.api.kubeconfig import Connection
from moorage.engines.kube.api.transport import Transport
from moorage.engines.kube.api.views import CachedView
from moorage.engines.kube.apply import plan_apply
from moorage.engines.kube.backups import last_successes
from moorage.engines.kube.cluster import Cluster
from moorage.engines.kube.helm.storage import read_history
from moorage.engines.kube.state import cursors
from moorage.engines.kube.state.record import Record
from moorage.engines.kube.state.store import RecordStore, stored
from moorage.errors import AccessDenied, MoorageError
from moorage.results import History, Installation, InstallationPlan

if TYPE_CHECKING:
    from moorage.engines.kube.reviewer import Reviewer


class KubeEngine:
    """What an apply does not need is imported on use, to keep its start short."""

    def __init__(self, connection: Connection, renderer: Renderer, *, sandbox: bool) -> None:
        self.cluster = Cluster(Client(Transport(connection)), renderer, sandbox)
        self.cluster.client.version()  # one clear message now, rather than one per manifest
        self._lookups = CachedView(self.cluster.client)

    @property
    def reviewer(self) -> Reviewer:
        from moorage.engines.kube.reviewer import Reviewer

        return Reviewer(self.cluster)

    def surveyed(self, identities: Iterable[Identity]) -> KubeEngine:
        """For one round of reading these installations."""
        reader = copy.copy(self)
        reader.cluster = self.cluster.surveyed(identities)
        return reader

    def look_up(self, lookup: Lookup) -> list[Json] | None:
        try:
            return self._lookups.find(lookup.query)
        except AccessDenied:
            return None

    def plan_apply(self, members: Sequence[RunMember], options: Options) -> Work:
        return plan_apply(self.cluster, members, options)

    def plan_destroy(self, members: Sequence[RunMember], options: Options) -> Work:
        from moorage.engines.kube.destroy import plan_destroy

        return plan_destroy(self.cluster, members, options)

    def hazards(self, members: Sequence[RunMember], options: Options) -> list[InstallationPlan]:
        from moorage.engines.kube import hazards_only

        return hazards_only.check(self.cluster, members, options)

    def outputs(self, member: RunMember) -> Installation:
        return status.outputs(self.cluster, member)

    def status(self, member: RunMember) -> Installation:
        return status.status(self.cluster, member)

    def history(self, member: RunMember) -> History:
        return status.history(self.cluster, member)

    def last_backup(self, backups: Backups) -> str:
        """Its time. Empty if none is known."""
        found = last_successes(self.cluster, backups)
        return next((one.time for one in found if one.task == "backup"), "")

    def view(self) -> LiveView:
        return CachedView(self.cluster.client)

    def _stored(self, namespace: str) -> dict[Identity, Json]:
        return stored(CachedView(self.cluster.client), namespace)

    def records(self, kind: str, name: str, namespace: str = "") -> list[Record]:
        return [
            RecordStore(self.cluster.client).opened(config_map, identity)
            for identity, config_map in self._stored(namespace).items()
            if (identity.kind, identity.name) == (kind, name)
        ]

    def helm_releases(self, namespace: str) -> dict[str, LiveRelease]:
        """By name, whoever installed them."""
        client = self.cluster.client
        stored = client.find(
            Query("v1", "Secret", namespace, labels={"owner": "helm"}), metadata_only=True
        )
        names = sorted({labels_of(secret).get("name", "") for secret in stored})
        histories = client.each(lambda name: read_history(client, name, namespace), names)
        return {
            name: history.running.summary
            for name, history in zip(names, histories, strict=True)
            if history and history.latest.status != "uninstalled"
        }

    def recorded(self, namespace: str = "") -> list[tuple[Installation, Json | None]]:
        """Each with the manifest that it last applied, if its record can be read."""
        stored = self._stored(namespace)
        engine = self.surveyed(stored)
        found = [engine._summary(*found) for found in stored.items()]
        removed = (
            one for one in cursors.owners(self.cluster.client, namespace) if one not in stored
        )
        return [
            *found,
            *((status.removed_by_operation(self.cluster, one), None) for one in removed),
        ]

    def _summary(self, identity: Identity, config_map: Json) -> tuple[Installation, Json | None]:
        try:
            record = RecordStore(self.cluster.client).opened(config_map, identity)
        except MoorageError as problem:
            cause, target = (error("", str(problem)),), self.cluster.description
            return Installation(
                identity=identity, target=target, state="unreadable", notices=cause
            ), None
        return status.summary(self.cluster, record), record.manifest
