"""Reads an installation or Keeper object, ours or anyone's, the way the operator does."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from moorage.base.objects import Json, Query, Ref, dig, labels_of, named
from moorage.blueprint import Crd, Scene
from moorage.components.clickhouse.crds import INSTALLATION, KEEPER, owner_label
from moorage.components.clickhouse.server.observed.hosts import Host, hosts_of, version_of
from moorage.components.clickhouse.server.settings.files import open_users
from moorage.components.clickhouse.server.spec.values import ZOOKEEPER_PORT
from moorage.errors import AccessDenied


def made_for(crd: Crd, namespace: str, name: str, kind: str) -> Query:
    """The pods or claims that the operator makes for one object."""
    return Query("v1", kind, namespace, labels=owner_label(crd, name))


def is_on(switch: object) -> bool:
    """In each of the operator's spellings."""
    return str(switch).lower() in ("1", "true", "yes", "on", "enable", "enabled")


@dataclass(frozen=True)
class Observed:
    obj: Json

    @property
    def ref(self) -> Ref:
        return Ref.of(self.obj)

    @property
    def crd(self) -> Crd:
        return KEEPER if self.obj["kind"] == KEEPER.kind else INSTALLATION

    def section(self, name: str) -> Json:
        return dict(dig(self.obj, "spec", "configuration", name, default={}))

    @property
    def clusters(self) -> list[Json]:
        return list(dig(self.obj, "spec", "configuration", "clusters", default=[]))

    @cached_property
    def hosts(self) -> list[Host]:
        return list(hosts_of(self.obj))

    @cached_property
    def open_in_files(self) -> set[str]:
        """The users whom some host's files let in with no password."""
        distinct = {repr(host.files): host.files for host in self.hosts}
        return {name for files in distinct.values() for name in open_users(files)}

    @property
    def replicas(self) -> int:
        return max(host.place[1] for host in self.hosts) + 1

    @property
    def pod_template(self) -> Json | None:
        """The one that `defaults` names, or else the first host's."""
        name = dig(self.obj, "spec", "defaults", "templates", "podTemplate")
        in_use = named(filter(None, self.replica_templates), name)
        return in_use or self.hosts[0].pod_template

    @property
    def replica_templates(self) -> list[Json | None]:
        """The pod template of each host, which may name one of its own."""
        return [host.pod_template for host in self.hosts]

    @property
    def has_volumes(self) -> bool:
        return all(host.data_claim for host in self.hosts)

    @property
    def version(self) -> str:
        return version_of(self.pod_template, self.crd)

    @property
    def nodes(self) -> set[str]:
        return {node for host in self.hosts for node in self.nodes_of(host)}

    def nodes_of(self, server: Host) -> set[str]:
        """The hosts of its Keeper."""
        return {host for host, _ in self._addresses_of(server)}

    @property
    def node_addresses(self) -> set[tuple[str, str]]:
        """Each node's host and port."""
        return {address for host in self.hosts for address in self._addresses_of(host)}

    @property
    def root(self) -> str:
        """Under which path of the Keeper its state is. Empty for the top."""
        setting = self.section("settings").get("zookeeper/root")
        return str(setting or self.hosts[0].zookeeper.get("root", "")).rstrip("/")

    def _addresses_of(self, server: Host) -> Iterator[tuple[str, str]]:
        for node in server.zookeeper.get("nodes") or []:
            host, port = str(node.get("host", "")).lower(), node.get("port", ZOOKEEPER_PORT)
            if host.count(":") == 1:  # Planton wrote the port into the host
                host, port = host.split(":")
            yield self.qualified(host), str(port)

    def qualified(self, host: str) -> str:
        host = host.lower().rstrip(".").removesuffix(".cluster.local").removesuffix(".svc")
        return host if "." in host or ":" in host else f"{host}.{self.ref.namespace}"

    def storage_management(self, claim: Json | None, key: str) -> object:
        """What a claim template says, or else the object's defaults."""
        return dig(claim, key) or dig(self.obj, "spec", "defaults", "storageManagement", key)

    def retains(self, claim: Json | None) -> bool:
        return self.storage_management(claim, "reclaimPolicy") == "Retain"

    @property
    def retains_volumes(self) -> bool:
        return all(self.retains(host.data_claim) for host in self.hosts)

    def made(self, kind: str) -> Query:
        return made_for(self.crd, self.ref.namespace, self.ref.name, kind)

    def host_of(self, made: Json) -> Host | None:
        """The host that a pod, StatefulSet or claim was made for."""
        cluster, shard, replica = (
            labels_of(made).get(f"{self.crd.group}/{key}")
            for key in ("cluster", "shard", "replica")
        )
        for host in self.hosts:
            if cluster in (None, host.cluster) and (shard or "0", replica or "0") == host.labels:
                return host
        return None

    def is_current(self, made: Json) -> bool:
        """False for a claim retained from a shard, replica or cluster that is gone."""
        return self.host_of(made) is not None


def claim_names(obj: Json) -> list[str]:
    """The operator mounts the claims of these names, whoever made them."""
    return [host.claim_name(name) for host in hosts_of(obj) for name in host.claims]


def pair(scene: Scene, crd: Crd) -> tuple[Observed | None, Observed | None]:
    """As it is, and as it would be."""
    before, after = scene.before(crd.query()), scene.after(crd.query())
    return Observed(before) if before else None, Observed(after) if after else None


def installations(scene: Scene, namespace: str) -> list[Observed]:
    """Those of the whole cluster, or of this namespace for someone who may see no more."""
    try:
        found = scene.staying(INSTALLATION.query())
    except AccessDenied:  # rights to one namespace are enough to deploy
        found = scene.staying(INSTALLATION.query(namespace))
    return list(map(Observed, found))
