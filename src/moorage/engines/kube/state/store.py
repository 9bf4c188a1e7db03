"""Where records are read from and written to."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal, Protocol

from moorage.base.objects import Json, Ref, merge
from moorage.blueprint import Identity
from moorage.engines.kube.api.client import Client
from moorage.engines.kube.api.views import CachedView
from moorage.engines.kube.state import attachments, copies
from moorage.engines.kube.state.journal import JournalEntry
from moorage.engines.kube.state.record import RECORDS, Record, identity_of, record_ref
from moorage.engines.kube.state.record_format import Unreadable, decode, encode
from moorage.errors import MoorageError

_UNFINISHED: dict[str, Literal["applying", "destroying"]] = {
    "applied": "applying",
    "kept": "destroying",
}


class RecordSource(Protocol):
    """Tells what an installation owns. Another engine answers from its own state."""

    def read(self, identity: Identity) -> Record | None: ...


@dataclass(frozen=True)
class RecordStore:
    """The records in a cluster."""

    client: Client
    marks: Json = field(default_factory=dict)
    """The labels and annotations for what it writes, which a policy may ask of every object."""

    def read(self, identity: Identity) -> Record | None:
        config_map = self.client.get(record_ref(identity))
        return self.opened(config_map, identity) if config_map else None

    def opened(self, config_map: Json, identity: Identity) -> Record:
        """The record of `identity`, whatever the ConfigMap says that it is."""
        record = decode(config_map, partial(attachments.resolve, self.client, identity))
        if (record.identity.kind, record.identity.name) != (identity.kind, identity.name):
            raise Unreadable(Ref.of(config_map), f"is a copy of the record of {record.identity}")
        return (
            record
            if record.identity == identity
            else copies.as_found_in(record, identity.namespace)
        )

    def others(
        self, view: CachedView, identity: Identity, namespace: str, *, skip_unreadable: bool = False
    ) -> Iterator[Record]:
        """The other installations' records in a namespace, or with "" in the cluster."""
        for other, config_map in stored(view, namespace).items():
            try:
                if other != identity:
                    yield self.opened(config_map, other)
            except Unreadable:
                if not skip_unreadable:
                    raise

    def manifest_of(self, identity: Identity, entry: JournalEntry) -> Json:
        try:
            manifest: Json = attachments.resolve(self.client, identity, entry.manifest)
        except ValueError:
            raise MoorageError(
                f"the manifest of {identity}'s entry {entry.number} is gone"
            ) from None
        return manifest

    def body(self, record: Record) -> Json:
        return merge({"metadata": self.marks}, encode(record)[0])

    def write(self, record: Record) -> None:
        config_map, parts, used = encode(record)
        missing = [part for part in parts if not self.client.get(Ref.of(part), metadata_only=True)]
        for part in missing:
            self._apply(part)
        unfinished = _UNFINISHED.get(record.state)
        found = (
            self.client.find(attachments.query(record.identity), metadata_only=True)
            if unfinished
            else []
        )
        if unfinished and (unused := [part for part in found if Ref.of(part) not in used]):
            # A run that finds a finished record writes nothing, and would leave these for good.
            self._apply(encode(replace(record, state=unfinished))[0])
            for part in unused:
                self.client.delete(part)
        self._apply(config_map)

    def _apply(self, obj: Json) -> None:
        self.client.apply(merge({"metadata": self.marks}, obj))

    def delete(self, identity: Identity) -> None:
        if live := self.client.get(record_ref(identity), metadata_only=True):
            if self.client.find(attachments.query(identity), metadata_only=True):
                # If the run dies here, what is left must still be readable.
                self.write(Record(identity=identity, state="kept"))
            self.client.delete(live)


def stored(
    view: CachedView, namespace: str, *, metadata_only: bool = False
) -> dict[Identity, Json]:
    """The ConfigMaps of records, without spare copies under other names."""
    found = view.find(replace(RECORDS, namespace=namespace), metadata_only=metadata_only)
    by_identity = ((identity_of(one), one) for one in sorted(found, key=identity_of))
    return {identity: one for identity, one in by_identity if Ref.of(one) == record_ref(identity)}
