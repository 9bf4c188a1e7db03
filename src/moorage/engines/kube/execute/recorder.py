"""Keeps the record up with an apply.

A run may die between any two writes. So the record lists an object before it is made, and
vouches for its content only after it was written.
"""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from moorage.base.objects import Json, Ref
from moorage.blueprint import Hazard
from moorage.engines.base import Cursor
from moorage.engines.kube.api.client import Client
from moorage.engines.kube.plan.next_record import next_record
from moorage.engines.kube.plan.observation import Observation, fingerprint
from moorage.engines.kube.state import journal, ownership
from moorage.engines.kube.state.journal import JournalEntry
from moorage.engines.kube.state.record import Record, memory_of
from moorage.engines.kube.state.store import RecordStore


def journal_entry(
    client: Client, observed: Observation, allowed: Sequence[Hazard], cursor: Cursor | None
) -> JournalEntry:
    old, manifest = observed.record, observed.member.manifest
    # What an unfinished apply was allowed may have had its effect by now.
    earlier = old.applying.allowed if old and old.applying else ()
    return JournalEntry(
        number=old.journal[-1].number + 1 if old and old.journal else 1,
        manifest=manifest.to_mapping(),
        time=journal.now(),
        user=client.user_name(),
        commit=journal.commit_of(manifest),
        allowed=tuple(sorted({*earlier, *(hazard.name for hazard in allowed)})),
        operation=cursor.operation if cursor else "",
        detail=cursor.notes.detail if cursor else "",
    )


class Recorder:
    def __init__(
        self,
        client: Client,
        observed: Observation,
        entry: JournalEntry,
    ) -> None:
        self._store = RecordStore(client, ownership.marks(observed.member.manifest))
        self._observed = observed
        self._entry = entry
        self._old = observed.record or Record(identity=observed.member.identity, state="applying")
        self._written: Record | None = None
        self.record = next_record(observed)
        """As it will be once the apply has finished."""

    def write_intent(self) -> None:
        """Lists the old and the new. All else stays as the last success left it."""
        if self.record == self._written:
            return
        old, new = self._old, self.record
        intent = replace(
            old if old.journal else new,
            state="applying",
            objects=old.objects | new.objects,
            releases=old.releases | new.releases,
            volumes=new.volumes,
            revisions=new.revisions,
            needs=tuple(sorted({*old.needs, *new.needs})),
            remembered=old.remembered,
            holders=new.holders | old.holders,
            retentions=old.retentions,
            copied_from=old.copied_from,
            applying=self._entry,
            cursor_of_format_2=None,
        )
        self._store.write(intent)
        self._written = copy.deepcopy(new)

    def write_success(self) -> None:
        """Repairing drift adds no entry, so that it cannot push an earlier manifest out."""
        entries = self._old.journal
        is_new = not entries or self._old.manifest != self.record.manifest
        ends_an_operation = self._entry.detail and self._old.state != "applied"
        if is_new or ends_an_operation or self._entry.allowed:
            entries = (*entries, self._entry)[-journal.LENGTH :]
        revisions = dict(self._observed.secrets.revisions)
        self._store.write(replace(self.record, revisions=revisions, journal=entries))

    def note_holders(self, identities: Mapping[Ref, str]) -> None:
        self.record.holders.update(identities)

    def note_object(self, body: Json) -> None:
        ref = Ref.of(body)
        self.record.objects[ref] = replace(self.record.objects[ref], digest=fingerprint(body))
        self.remember([body])

    def keep_listing(self, ref: Ref) -> None:
        """For an object whose pruning is left to a later run."""
        self.record.objects[ref] = self._old.objects[ref]

    def note_release(self, name: str, **fields: Any) -> None:
        self.record.releases[name] = replace(self.record.releases[name], **fields)

    def remember(self, applied: Sequence[Json]) -> None:
        """The plan's bodies had unknown secret revisions in them. These are the real ones."""
        by_ref = {Ref.of(obj): obj for obj in applied}
        public = self._observed.member.manifest.metadata.public
        remembered = (
            memory_of(by_ref.get(Ref.of(obj), obj), public) for obj in self.record.remembered
        )
        self.record = replace(self.record, remembered=tuple(remembered))
