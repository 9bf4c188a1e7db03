"""The hosts of an installation or Keeper object, with what each inherits from the levels above."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from moorage.base.objects import Json, compact, dig, named
from moorage.base.units import image_tag
from moorage.blueprint import Crd
from moorage.components.clickhouse.crds import KEEPER
from moorage.components.shared.wrong_shapes import PastLimit

DATA_FOLDERS = ("/var/lib/clickhouse", "/var/lib/clickhouse-keeper")
MOST = 999
"""Shards of a cluster, or replicas of a shard."""
LOG_FOLDER = "/var/log/clickhouse-server"


@dataclass(frozen=True, kw_only=True)
class Host:
    cluster: str
    place: tuple[int, int]
    """The index of its shard, and of its replica."""
    labels: tuple[str, str]
    """The names of those."""
    stateful_set: str
    service: str
    """By which the other servers reach it."""
    references: Json
    """The names of its templates."""
    pod_template: Json | None
    claims: dict[str, Json]
    """The claim templates that it mounts, by name."""
    folders: dict[str, str]
    """Where it mounts each of them."""
    zookeeper: Json
    settings: Json
    files: Json

    @property
    def data_claim(self) -> Json | None:
        names = (name for name, folder in self.folders.items() if folder in DATA_FOLDERS)
        return self.claims.get(next(names, ""))

    def claim_name(self, template: str) -> str:
        return f"{template}-{self.stateful_set}-0"


def main_container(template: Json | None, crd: Crd) -> Json:
    """The operator takes the container of this name, or else the first."""
    containers = dig(template, "spec", "containers")
    name = "clickhouse-keeper" if crd == KEEPER else "clickhouse"
    return named(containers, name) or dict(dig(containers, 0, default={}))


def version_of(template: Json | None, crd: Crd) -> str:
    """With no image or no tag, the operator runs `latest`."""
    return image_tag(main_container(template, crd).get("image", "")) or "latest"


def successors(before: Sequence[Host], after: Sequence[Host]) -> list[tuple[Host, Host]]:
    """Each host with the one of its name, or else with the one that takes its place."""
    by_name = {host.stateful_set: host for host in after}
    by_place = {(host.cluster, host.place): host for host in after}
    clusters = {host.cluster for host in after}
    pairs = []
    for host in before:
        cluster = host.cluster if host.cluster in clusters else after[0].cluster
        if other := by_name.get(host.stateful_set) or by_place.get((cluster, host.place)):
            pairs.append((host, other))
    return pairs


def hosts_of(obj: Json) -> Iterator[Host]:
    for cluster in dig(obj, "spec", "configuration", "clusters") or [{"name": "cluster"}]:
        layout = cluster.get("layout") or {}
        shards, replicas = layout.get("shards") or [], layout.get("replicas") or []
        usual = max(1, *(_count(one, "replicas") for one in (layout, *shards)))
        for s in range(max(1, *(_count(one, "shards") for one in (layout, *replicas)))):
            shard = dig(shards, s, default={})
            for r in range(
                int(shard.get("replicasCount") or 0) or _count(shard, "replicas") or usual
            ):
                replica = dig(replicas, r, default={})
                own = dig(replica, "shards", s, default={}) | dig(shard, "replicas", r, default={})
                yield _host(obj, cluster, shard, replica, own, (s, r))


def _count(level: Json, what: str) -> int:
    count = max(int(level.get(f"{what}Count") or 0), len(level.get(what) or ()))
    if count > MOST:
        raise PastLimit(f"is past the limit of {MOST} {what}")
    return count


def _host(
    obj: Json, cluster: Json, shard: Json, replica: Json, own: Json, place: tuple[int, int]
) -> Host:
    spec = obj.get("spec") or {}
    configuration = spec.get("configuration") or {}

    def inherited(section: str, top: Json | None) -> Json:
        levels = (top, cluster, replica, shard, own)
        return {k: v for level in levels for k, v in dig(level, section, default={}).items()}

    references = compact(inherited("templates", spec.get("defaults")))
    pod = named(dig(spec, "templates", "podTemplates"), references.get("podTemplate", ""))
    labels = (shard.get("name") or str(place[0]), replica.get("name") or str(place[1]))
    prefix = "chk" if obj["kind"] == KEEPER.kind else "chi"
    services = dig(spec, "templates", "serviceTemplates")
    exposed = named(services, references.get("replicaServiceTemplate", ""))
    usual = f"{prefix}-{{{prefix}}}-{{cluster}}-{{host}}"
    name, service = (dig(template, "generateName") or usual for template in (pod, exposed))
    macros = {
        prefix: obj["metadata"]["name"],
        "cluster": cluster.get("name", ""),
        "host": own.get("name") or "-".join(labels),
        "shard": labels[0],
        "replica": labels[1],
        "shardIndex": str(place[0]),
        "replicaIndex": str(place[1]),
    }
    for macro, text in macros.items():
        name, service = (one.replace(f"{{{macro}}}", text) for one in (name, service))
    claims, folders = _claims(spec, references, pod)
    return Host(
        cluster=macros["cluster"],
        place=place,
        labels=labels,
        stateful_set=name,
        service=service,
        references=references,
        pod_template=pod,
        claims=claims,
        folders=folders,
        zookeeper=cluster.get("zookeeper") or configuration.get("zookeeper") or {},
        settings=inherited("settings", configuration),
        files=inherited("files", configuration),
    )


def _claims(
    spec: Json, references: Json, pod: Json | None
) -> tuple[dict[str, Json], dict[str, str]]:
    """A claim template is in use if a reference names it, or if a container mounts it."""
    data = references.get("dataVolumeClaimTemplate") or references.get("volumeClaimTemplate", "")
    folders = {references.get("logVolumeClaimTemplate", ""): LOG_FOLDER, data: DATA_FOLDERS[0]}
    defined = {one["name"]: one for one in dig(spec, "templates", "volumeClaimTemplates") or ()}
    if spec.get("useTemplates"):  # another object may define them
        defined = {name: {"name": name} for name in folders if name} | defined
    for container in dig(pod, "spec", "containers", default=[]):
        for mount in container.get("volumeMounts") or ():
            if not named(dig(pod, "spec", "volumes"), mount["name"]):
                folders.setdefault(mount["name"], mount.get("mountPath", "").rstrip("/"))
    folders = {name: folder for name, folder in folders.items() if name in defined}
    return {name: defined[name] for name in folders}, folders
