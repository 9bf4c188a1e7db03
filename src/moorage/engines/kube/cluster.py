"""One cluster, with all that the engine's steps need to work on it."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace

from moorage.base.notices import without_logins
from moorage.base.objects import Json
from moorage.blueprint import HelmRelease, Identity
from moorage.blueprint.member import RunMember
from moorage.charts.rendering import Renderer, placed
from moorage.engines.base import Cursor, Options
from moorage.engines.kube.api.client import Client
from moorage.engines.kube.state import cursors, ownership
from moorage.engines.kube.state.lock import Lock
from moorage.engines.kube.state.record import Record
from moorage.engines.kube.state.store import RecordSource, RecordStore


@dataclass(frozen=True)
class Cluster:
    client: Client
    renderer: Renderer
    sandbox: bool
    """No nodes and no operators: nothing to wait for, and nothing that clears finalizers."""
    other_engine: RecordSource | None = None
    """Set when another engine deploys, and only has its plans checked here. What its records
    list counts as its own, with or without our label."""

    @property
    def is_for_other_engine(self) -> bool:
        return self.other_engine is not None

    def surveyed(self, identities: Iterable[Identity]) -> Cluster:
        """For one round of reading these installations."""
        return replace(
            self, client=self.client.surveying([identity.name for identity in identities])
        )

    def record(self, identity: Identity) -> Record | None:
        return (self.other_engine or RecordStore(self.client)).read(identity)

    def cursor(self, identity: Identity, record: Record | None) -> Cursor | None:
        return cursors.read(self.client, identity) or (
            record.cursor_of_format_2 if record else None
        )

    def record_and_cursor(self, identity: Identity) -> tuple[Record | None, Cursor | None]:
        record = self.record(identity)
        return record, self.cursor(identity, record)

    def lock(self, member: RunMember, options: Options) -> AbstractContextManager[Lock]:
        lock = Lock(self.client, member.identity, options, ownership.marks(member.manifest))
        hold = options.hold_lock
        return nullcontext(hold((member.place, member.identity), lock)) if hold else lock

    def rendered(self, release: HelmRelease, values: Json) -> list[Json]:
        """As Helm would make them here, hooks included."""
        objects = self.renderer.objects(release, values, self.client.capabilities())
        return [placed(obj, release.namespace, self.client.is_namespaced) for obj in objects]

    @property
    def description(self) -> str:
        connection = self.client.transport.connection
        name = "the sandbox" if self.sandbox else f"context {connection.context}"
        return f"{name} ({without_logins(connection.server)})"
