"""Guesses for names, counts, volumes and coordination."""

from __future__ import annotations

from collections.abc import Iterator

from moorage.base.objects import Json, dig
from moorage.components.clickhouse.crds import INSTALLATION, KEEPER
from moorage.components.clickhouse.server.build.storage import LOG_CLAIM
from moorage.components.clickhouse.server.observed import Observed
from moorage.components.clickhouse.server.spec import KEEPERS
from moorage.components.clickhouse.server.spec.values import ZOOKEEPER_PORT
from moorage.components.shared.importing import Guess, Running


def own_keeper(servers: Observed, running: Running) -> Observed | None:
    """One that another installation uses too stays with its owner."""

    def uses(one: Observed, keeper: Observed) -> bool:
        name = keeper.ref.name
        templates = dig(keeper.obj, "spec", "templates", "serviceTemplates", default=[])
        services = {f"keeper-{name}", *(host.stateful_set for host in keeper.hosts)}
        services |= {t.get("generateName", "").replace("{chk}", name) for t in templates}
        # A pod's name may stand before its Service's.
        places = (node.rpartition(".") for node in one.nodes)
        return any(
            at == running.namespace and host.split(".")[-1] in services for host, _, at in places
        )

    found = list(map(Observed, running.objects))
    others = [one for one in found if one.ref.kind == INSTALLATION.kind and one.ref != servers.ref]
    for keeper in (one for one in found if one.ref.kind == KEEPER.kind):
        if uses(servers, keeper) and not any(uses(other, keeper) for other in others):
            return keeper
    return None


def guesses(running: Running, servers: Observed, keeper: Observed | None) -> Iterator[Guess]:
    first = servers.hosts[0]
    shards, replicas = (
        dig(servers.clusters, 0, "layout", key) for key in ("shardsCount", "replicasCount")
    )
    yield Guess({"clusterName": servers.ref.name})
    yield Guess({"cluster.name": first.cluster})
    if servers.nodes or len(servers.hosts) > 1:
        counts = {"isEnabled": True, "shardCount": shards, "replicaCount": replicas}
        yield Guess({"cluster": counts, "coordination.type": "none"})
        zookeeper = servers.section("zookeeper")
        yield from _keeper(keeper, zookeeper) if keeper else _external(zookeeper)
    if first.data_claim:
        yield from _claim("container", first.data_claim)
    else:
        yield Guess({"container.persistenceEnabled": False})
    if "logVolumeClaimTemplate" not in first.references and LOG_CLAIM in first.claims:
        log = first.claims[LOG_CLAIM]["spec"]
        size, storage_class = (
            dig(log, "resources", "requests", "storage"),
            log.get("storageClassName"),
        )
        yield Guess({"container.logVolume": {"size": size, "storageClass": storage_class}})
    secret = dig(servers.clusters, 0, "secret", default={})
    where = f"{INSTALLATION.kind}:spec.configuration.clusters.{first.cluster}.secret"
    if reference := dig(secret, "valueFrom", "secretKeyRef"):
        yield Guess({"cluster.secret.secretRef": reference})
    elif secret.get("value"):
        yield running.credential("cluster.secret", where)


def _claim(block: str, template: Json) -> Iterator[Guess]:
    yield Guess({f"{block}.claimTemplate": template["name"]})
    yield Guess({f"{block}.diskSize": dig(template, "spec", "resources", "requests", "storage")})
    yield Guess({f"{block}.storageClass": dig(template, "spec", "storageClassName")})


def _keeper(keeper: Observed, zookeeper: Json) -> Iterator[Guess]:
    first = keeper.hosts[0]
    yield Guess({"coordination.type": "keeper", f"{KEEPERS}.name": keeper.ref.name})
    yield Guess({f"{KEEPERS}.clusterName": first.cluster})
    yield Guess({f"{KEEPERS}.nodes": _nodes(zookeeper)})
    yield Guess({f"{KEEPERS}.replicas": keeper.replicas})
    if first.data_claim:
        yield from _claim(KEEPERS, first.data_claim)


def _nodes(zookeeper: Json) -> list[str]:
    def address(node: Json) -> str:
        host, port = str(node.get("host")), node.get("port", ZOOKEEPER_PORT)
        return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"

    return list(map(address, zookeeper.get("nodes") or ()))


def _external(zookeeper: Json) -> Iterator[Guess]:
    if nodes := _nodes(zookeeper):
        kind = (
            "external_keeper"
            if "keeper" in nodes[0].replace("zookeeper", "")
            else "external_zookeeper"
        )
        yield Guess({"coordination": {"type": kind, "externalConfig": {"nodes": nodes}}})
        yield Guess({"coordination.externalConfig.root": zookeeper.get("root") or "/"}, stays=True)
