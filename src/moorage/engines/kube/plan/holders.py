"""Whether the objects that hold an installation's data are still the ones on record."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from moorage.base.notices import warning
from moorage.base.objects import Json, Ref, dig
from moorage.base.units import moment
from moorage.blueprint import Blueprint, Finding, general_hazards
from moorage.blueprint.data import Copy, Store
from moorage.engines.kube.api.client import Client
from moorage.engines.kube.plan.objects import is_terminating
from moorage.engines.kube.state.record import Record
from moorage.errors import AccessDenied

# A controller makes a workload's claim well within this time.
_SAME_MOMENT_SECONDS = 10


@dataclass(frozen=True)
class Holding:
    """What has become of one store's holders."""

    store: Store
    intact: dict[Ref, str] = field(default_factory=dict)
    """The identities of those that have the data that they had, for the record."""
    lost: dict[Ref, str] = field(default_factory=dict)
    """What happened to each of the others."""

    @property
    def is_lost(self) -> bool:
        return bool(self.lost) and (len(self.lost) > self.store.spare or not self.intact)

    @property
    def causes(self) -> str:
        return "; ".join(f"{ref} {fate}" for ref, fate in self.lost.items())


def holdings(client: Client, stores: Iterable[Store], record: Record) -> Iterator[Holding]:
    for store in stores:
        copies = {copy.holder: copy for copy in store.copies if copy.holder}
        intact, lost = {}, {}
        for (ref, copy), live in zip(copies.items(), client.each(client.get, copies), strict=True):
            known, found = record.holders.get(ref), copy.identities(live) if live else []
            if fate := _fate(known, live, found) if known else _by_age(client, copy, live, record):
                lost[ref] = fate
            elif known or (found and live and has_volume(live)):
                intact[ref] = known or found[0]
        if not record.holders.keys().isdisjoint(lost):  # a replica that came later may be empty
            intact = {ref: one for ref, one in intact.items() if ref in record.holders}
        yield Holding(store, intact, lost)


def taken_as_intact(store: Store, known: Mapping[Ref, str]) -> Holding:
    """For when there is nothing to compare, or no right to."""
    own = {copy.holder for copy in store.copies}
    return Holding(store, {ref: identity for ref, identity in known.items() if ref in own})


def _fate(known: str, live: Json | None, identities: list[str]) -> str:
    if live is None:
        return "is gone"
    if dig(live, "status", "phase") == "Lost":
        return "has lost its volume"
    if identities and known not in identities:
        return f"is not the one on record: it was made at {live['metadata']['creationTimestamp']}"
    return "has been deleted, and lasts only while it is in use" if is_terminating(live) else ""


def _by_age(client: Client, copy: Copy, live: Json | None, record: Record) -> str:
    """For a holder that no apply has noted: it is new if it is younger than its workload."""
    if not (record.applied_at and record.state == "applied"):
        return ""
    was_applied = copy.holder in (*record.objects, *map(Ref.of, record.remembered))
    if live is None and was_applied and not record.holders:
        return "is gone"
    if copy.made_with is None:
        return ""
    if live is None:
        made = dig(client.get(copy.made_with, metadata_only=True), "metadata", "creationTimestamp")
        is_due = made and moment(made) < max(
            moment(record.applied_at), time.time() - _SAME_MOMENT_SECONDS
        )
        return "is gone" if is_due else ""
    made = live["metadata"]["creationTimestamp"]
    if moment(made) <= moment(record.applied_at):
        return ""
    workload = client.get(copy.made_with, metadata_only=True)
    since = moment(made) - moment(dig(workload, "metadata", "creationTimestamp", default=made))
    return f"was made again at {made}" if since > _SAME_MOMENT_SECONDS else ""


def has_volume(holder: Json) -> bool:
    """A claim that never got one holds nothing, and may be deleted."""
    return holder["kind"] != "PersistentVolumeClaim" or bool(dig(holder, "spec", "volumeName"))


def identified(client: Client, copies: Mapping[Ref, Copy], *, in_use: bool) -> dict[Ref, str]:
    """The holders as an apply leaves them. `in_use` says that each is known to serve."""
    found = {}
    with contextlib.suppress(AccessDenied):
        for (ref, copy), live in zip(copies.items(), client.each(client.get, copies), strict=True):
            if live and (in_use or has_volume(live)) and (identities := copy.identities(live)):
                found[ref] = identities[0]
    return found


def findings(blueprint: Blueprint, holding: Holding) -> Iterator[Finding]:
    store = holding.store
    if holding.is_lost:
        loss = f"{store.name} has lost its data: {holding.causes}. An apply would start it empty"
        yield general_hazards.LOST_DATA.hazard(loss, recovery(blueprint, store))
    elif holding.lost:
        count = f"{len(holding.lost)} of its {len(store.copies)} replicas"
        message = f"{store.name} has lost {count}, and the rest have its data: {holding.causes}"
        yield warning("", message, store.refill)


def recovery(blueprint: Blueprint, store: Store) -> str:
    if store.recover:
        return store.recover
    if blueprint.backups:
        flag = f"--allow {blueprint.identity.name}:{general_hazards.OVERWRITE_DATA.name}"
        return f"Run `moorage restore` on this manifest, with {flag}"
    return (
        "The manifest has no spec.backup, so `moorage restore` has nothing to load. If the old "
        "volume still exists, bind a claim of this name to it. If a copy of it is there now, "
        "allow this"
    )
