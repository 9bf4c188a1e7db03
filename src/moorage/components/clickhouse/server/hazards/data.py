"""Where the servers and Keepers keep their data, and which claims hold it.

No place has in it what another hazard compares: the names of claims and hosts, or the nodes that
the object lists. So nothing is refused twice, and allowing one of those hides no other move.
"""

from __future__ import annotations

import posixpath
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from moorage.base.objects import Json, Ref, dig, matching
from moorage.blueprint.data import Copy, Store, place_in
from moorage.components.clickhouse.crds import INSTALLATION, KEEPER
from moorage.components.clickhouse.server.hazards import catalogue
from moorage.components.clickhouse.server.hazards.catalogue import RESTORE_REPLICAS
from moorage.components.clickhouse.server.observed import Observed, mounts
from moorage.components.clickhouse.server.observed.hosts import LOG_FOLDER, Host

_SERVER_PARTS = ("store", "data", "metadata", "disks")
_USERS_FOLDER = "user_directories/local_directory/path"
# By the setting that names each: what it is called, and where the operator puts it.
_KEEPER_FOLDERS = {
    "path": ("own folder", ""),
    "keeper_server/storage_path": ("state", ""),
    "keeper_server/log_storage_path": ("log", "coordination/logs"),
    "keeper_server/snapshot_storage_path": ("snapshot folder", "coordination/snapshots"),
}
_MACROS = ("installation", "cluster", "shard", "replica")  # a table's path in the Keeper has them
_REMAKE = "If the claim is still there, delete it and its StatefulSet first"


def stores(objects: Sequence[Json]) -> Iterator[Store]:
    for one in map(Observed, matching(objects, [INSTALLATION.query(), KEEPER.query()])):
        yield from _keeper(one) if one.crd == KEEPER else _servers(one)


def _servers(one: Observed) -> Iterator[Store]:
    """One change moves every shard, so the places are not those of each."""
    persistent = [host for host in one.hosts if host.data_claim]
    yield Store(name="each server", copies=_placed(one, persistent, _server_place))
    yield Store(name="replication", copies=_placed(one, one.hosts, _coordination))
    coordinated = [host for host in one.hosts if _nodes(one, host)]
    yield Store(
        name="each replicated table",
        copies=_placed(one, coordinated, lambda _, host: {"root": keeper_root(host) or "/"}),
        explained_by=(catalogue.CHANGE_COORDINATION,),
    )
    shards: dict[str, list[Copy]] = defaultdict(list)
    others: dict[str, list[Copy]] = defaultdict(list)
    for host in one.hosts:
        shard = f"shard {host.labels[0]}"
        shard += "" if host.cluster == one.hosts[0].cluster else f" of {host.cluster}"
        data = _holder(one, host, mounts.data_folder(host, one.crd))
        shards[shard] += [data] if data else []
        for template, folder in host.folders.items():
            held = _holder(one, host, folder) if folder != LOG_FOLDER else None
            if held and held != data:
                shards[f"the volume {template} of {shard}"].append(held)
            if folder != LOG_FOLDER and host.claims[template] != host.data_claim:
                place = place_in(*_pod(one, host), folder)
                name = f"{_name(one, host)} at {folder}"
                others[f"each server's volume {template}"].append(Copy(name=name, place=place))
    for name, copies in others.items():
        yield Store(name=name, copies=tuple(copies))
    for name, copies in shards.items():
        # Replicas that share one claim are one copy.
        count = len({copy.holder for copy in copies})
        yield Store(
            name=name,
            copies=tuple(copies),
            spare=max(count - 1, 0) if coordinated else 0,
            refill="`apply` has the operator make the claim anew, and fetch the replicated tables. "
            f"That server's other tables come only from a backup. {_REMAKE}",
        )


def _keeper(one: Observed) -> Iterator[Store]:
    persistent = [host for host in one.hosts if host.data_claim]
    yield Store(name="each Keeper", copies=_placed(one, persistent, _keeper_place))
    held = (_holder(one, host, _keeper_folders(host)["log"]) for host in one.hosts)
    yield Store(
        name="the Keeper",
        copies=tuple(filter(None, held)),
        spare=(len(one.hosts) - 1) // 2,
        refill=f"`apply` has the operator make the claim anew, and the Keeper refills. {_REMAKE}",
        recover=f"The servers still have their rows. Allow this, and then {RESTORE_REPLICAS}",
    )


def _name(one: Observed, host: Host) -> str:
    cluster = "" if host.cluster == one.hosts[0].cluster else host.cluster
    return "/".join(filter(None, (cluster, *host.labels)))


def _placed(
    one: Observed, hosts: Sequence[Host], place: Callable[[Observed, Host], dict[str, str]]
) -> tuple[Copy, ...]:
    return tuple(Copy(name=_name(one, host), place=place(one, host)) for host in hosts)


def _holder(one: Observed, host: Host, folder: str) -> Copy | None:
    claim = dig(mounts.volume_at(host, one.crd, folder), "persistentVolumeClaim", "claimName")
    if not claim:
        return None
    return Copy(
        name=host.stateful_set,
        holder=Ref("v1", "PersistentVolumeClaim", claim, one.ref.namespace),
        made_with=Ref("apps/v1", "StatefulSet", host.stateful_set, one.ref.namespace),
    )


def _pod(one: Observed, host: Host) -> tuple[Json, Json]:
    def claim_of(template: str) -> str:
        return "for its data" if host.claims[template] == host.data_claim else f"from {template}"

    return mounts.as_made(host, one.crd, claim_of)


def _server_place(one: Observed, host: Host) -> dict[str, str]:
    place = place_in(*_pod(one, host), mounts.data_folder(host, one.crd), _SERVER_PARTS)
    usual = f"{mounts.usual_folder(one.crd)}/access"
    users = str(mounts.settings_read(host, one.crd).get(_USERS_FOLDER, usual))
    return place | {
        "folder of users made with SQL": place_in(*_pod(one, host), users)["data folder"],
        "configuration file": mounts.variable(host, one.crd, "CLICKHOUSE_CONFIG"),
    }


def _keeper_folders(host: Host) -> dict[str, str]:
    read, usual = mounts.settings_read(host, KEEPER), mounts.usual_folder(KEEPER)
    given = {name: read.get(key, below) for key, (name, below) in _KEEPER_FOLDERS.items()}
    given["data folder"] = mounts.variable(host, KEEPER, "CLICKHOUSE_DATA_DIR")
    return {name: posixpath.join(usual, str(folder)) for name, folder in given.items()}


def _keeper_place(one: Observed, host: Host) -> dict[str, str]:
    pod, container = _pod(one, host)
    folders = {
        name: place_in(pod, container, folder)["data folder"]
        for name, folder in _keeper_folders(host).items()
    }
    read = mounts.settings_read(host, KEEPER)
    return folders | {
        f"{part} disk": str(read.get(f"keeper_server/{part}_storage_disk", ""))
        for part in ("log", "snapshot", "state")
    }


def _nodes(one: Observed, host: Host) -> set[str]:
    hosts = mounts.settings_read(host, one.crd).get("zookeeper/node/host", [])
    return {one.qualified(str(name)) for name in (hosts if isinstance(hosts, list) else [hosts])}


def _coordination(one: Observed, host: Host) -> dict[str, str]:
    """What files and settings put in place of the operator's own nodes and macros."""
    listed = {one.qualified(str(dig(node, "host"))) for node in host.zookeeper.get("nodes") or ()}
    nodes, read = _nodes(one, host), mounts.settings_read(host, one.crd)
    keeper = ", ".join(sorted(nodes - listed)) if nodes or not listed else "none"
    macros = {f"macro {name}": str(read.get(f"macros/{name}", "")) for name in _MACROS}
    return {"Keeper": keeper} | (macros if nodes else {})


def keeper_root(host: Host) -> str:
    """Wherever it is written. Empty for the top."""
    return str(mounts.settings_read(host, INSTALLATION).get("zookeeper/root", "")).rstrip("/")
