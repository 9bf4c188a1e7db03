"""Works out what destroying one installation removes and keeps."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace

from moorage.base.objects import Json, Query, Ref, matching
from moorage.blueprint import Crd, Identity
from moorage.blueprint.member import RunMember
from moorage.engines.kube.api.views import CachedView
from moorage.engines.kube.cluster import Cluster
from moorage.engines.kube.inventory.installed import Inventory
from moorage.engines.kube.inventory.recorded import (
    InstalledRelease,
    installed_release,
    live_if_ours,
)
from moorage.engines.kube.plan import crds, diff
from moorage.engines.kube.plan.next_record import kept_entries
from moorage.engines.kube.state import copies
from moorage.engines.kube.state.record import (
    Record,
    memory_of,
    record_ref,
)
from moorage.engines.kube.state.store import RecordStore
from moorage.errors import ManifestError
from moorage.results import Change, FieldChange


@dataclass
class Teardown:
    member: RunMember
    record: Record
    delete_data: bool
    objects: list[Json] = field(default_factory=list)
    releases: list[InstalledRelease] = field(default_factory=list)
    data: list[Json] = field(default_factory=list)
    """Volumes, the passwords that open them, and what charts mark to keep."""
    byproducts: list[Json] = field(default_factory=list)
    shared_volumes: dict[Query, Identity] = field(default_factory=dict)
    """Volumes that another installation has taken over, and so are not ours to delete."""

    @property
    def volumes(self) -> list[Query]:
        return [query for query in self.record.volumes if query not in self.shared_volumes]

    @property
    def live(self) -> list[Json]:
        made = [obj for release in self.releases for obj in release.live]
        return list({Ref.of(obj): obj for obj in (*self.objects, *made, *self.data)}.values())

    @property
    def inventory(self) -> Inventory:
        releases = {
            one.ref.name: one.history.running.summary for one in self.releases if one.history
        }
        return Inventory(self.member.identity, self.live, releases, self.record)

    @property
    def deleted(self) -> list[Json]:
        made = [plan.live for release in self.releases for plan in release.deletions() if plan.live]
        return [*self.byproducts, *self.objects, *made, *(self.data if self.delete_data else ())]

    @property
    def leaving(self) -> set[Ref]:
        """For the rules of the run's other manifests. A data holder goes, or its run is refused."""
        holders = matching(self.live, self.member.blueprint.data_holders)
        stay = ("PersistentVolumeClaim", "Secret")
        return {
            Ref.of(obj)
            for obj in (
                *self.deleted,
                *(holder for holder in holders if holder["kind"] not in stay),
            )
        }

    @property
    def remembered(self) -> tuple[Json, ...]:
        blueprint = self.member.blueprint
        holders = matching(self.live, (*blueprint.data_holders, *blueprint.remembered))
        remembered = {Ref.of(obj): obj for obj in self.record.remembered}
        public = self.member.manifest.metadata.public
        remembered |= {
            Ref.of(obj): memory_of(obj, public) for obj in holders if not diff.is_secret(obj)
        }
        return tuple(remembered.values())

    @property
    def record_stays(self) -> bool:
        """It guards the kept data, also for another engine, whose own state is emptied."""
        return bool(self.data or self.remembered) and not self.delete_data

    def changes(self) -> Iterator[Change]:
        yield from (Change(Ref.of(obj), "delete") for obj in self.byproducts)
        for stage in self.stages():
            for item in stage:
                if isinstance(item, InstalledRelease):
                    yield Change(item.ref, "delete")
                    yield from (plan.change for plan in item.deletions())
                else:
                    yield Change(Ref.of(item), "delete")
        if self.delete_data:
            yield from (Change(Ref.of(obj), "delete") for obj in self.data)
        if not self.record_stays:
            yield Change(record_ref(self.member.identity), "delete")
        elif self.record.state != "kept":
            yield Change(
                record_ref(self.member.identity),
                "update",
                (FieldChange("state", self.record.state, "kept"),),
            )

    def kept(self) -> Iterator[Ref]:
        if not self.delete_data:
            yield from map(Ref.of, self.data)
        if self.record_stays:
            yield record_ref(self.member.identity)
        going = set(map(Ref.of, self.deleted))
        provided = (
            crds.crd_ref(item.name)
            for item in self.member.blueprint.provides
            if isinstance(item, Crd)
        )
        templated = (
            Ref.of(obj)
            for release in self.releases
            for obj in release.kept
            if obj["kind"] == crds.KIND
        )
        yield from (ref for ref in dict.fromkeys((*provided, *templated)) if ref not in going)

    def stages(self) -> list[list[Json | InstalledRelease]]:
        """Last applied, first removed."""
        stages: dict[int, list[Json | InstalledRelease]] = {}
        for release in self.releases:
            stages.setdefault(self.record.releases[release.ref.name].stage, []).append(release)
        for obj in self.objects:
            stages.setdefault(self.record.objects[Ref.of(obj)].stage, []).append(obj)
        return [stages[index] for index in sorted(stages, reverse=True)]

    def intent(self) -> Record:
        """Notes what is about to vanish, while it can still be read."""
        objects = {
            ref: entry if entry.keep else replace(entry, digest="")
            for ref, entry in self.record.objects.items()
        }
        releases = dict(self.record.releases)
        for release in self.releases:
            name = release.ref.name
            objects |= kept_entries(release.kept, name)
            refs = {*releases[name].objects, *map(Ref.of, release.live)}
            releases[name] = replace(releases[name], objects=tuple(sorted(refs)), inputs="")
        going = set(map(Ref.of, self.deleted))  # a holder that we delete is not lost
        return replace(
            self.record,
            state="destroying",
            applying=None,
            cursor_of_format_2=None,
            holders={ref: one for ref, one in self.record.holders.items() if ref not in going},
            objects=objects,
            releases=releases,
            remembered=self.remembered,
        )


def plan_teardown(
    cluster: Cluster, member: RunMember, delete_data: bool, leaving: Collection[Identity]
) -> Teardown | None:
    """None if it is not installed. Only what the record lists is ever removed."""
    client = cluster.client
    record = cluster.record(member.identity)
    if record is None:
        return None
    if record.state == "copied":
        raise ManifestError([member.manifest.locate(copies.objection(record))])
    found = Teardown(member, record, delete_data)
    found.releases = [installed_release(cluster, record, name) for name in record.releases]
    found.byproducts = [obj for query in member.blueprint.byproducts for obj in client.find(query)]
    if record.volumes:  # an operator finds volumes by name alone, so two may share them
        others = RecordStore(client).others(
            CachedView(client), record.identity, record.identity.namespace
        )
        found.shared_volumes = {
            query: other.identity
            for other in others
            for query in other.volumes
            if query in record.volumes and other.identity not in leaving
        }
    data = [claim for query in found.volumes for claim in client.find(query)]
    data += [obj for release in found.releases for obj in release.kept if obj["kind"] != crds.KIND]
    for live in filter(
        None, client.each(lambda ref: live_if_ours(cluster, record, ref), record.objects)
    ):
        (data if record.objects[Ref.of(live)].keep else found.objects).append(live)
    found.data = list({Ref.of(obj): obj for obj in data}.values())
    return found
