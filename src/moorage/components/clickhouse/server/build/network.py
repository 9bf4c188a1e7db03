"""The NetworkPolicies of the servers and of the Keepers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from moorage.base.notices import error
from moorage.base.objects import Json, dig
from moorage.blueprint import Facts, KubeObject
from moorage.components.clickhouse import default_profile
from moorage.components.clickhouse.crds import INSTALLATION, KEEPER, owner_label
from moorage.components.clickhouse.server.build import monitors, tls
from moorage.components.clickhouse.server.layout import ClickHouse, Layout
from moorage.components.clickhouse.server.observed import Observed
from moorage.components.clickhouse.server.settings.files import as_read
from moorage.components.clickhouse.server.spec import ClickHouseSpec
from moorage.components.clickhouse.server.spec.access import NetworkPolicy
from moorage.components.clickhouse.server.spec.values import ZOOKEEPER_PORT
from moorage.components.clickhouse.watching import OPERATOR_LABELS
from moorage.components.shared.network_policy import ANYONE, policy, rules, tcp
from moorage.errors import ManifestError

_INTERSERVER_PORT, _LAST_PORT = 9009, 65535
_NAMESPACE_LABEL = "kubernetes.io/metadata.name"


def check_labels(installation: str) -> dict[str, str]:
    """Of the pods of `verify`. With the servers' own label, they would be taken for servers."""
    return {"moorage.dev/verifies-clickhouse": installation}


def backup_labels(installation: str) -> dict[str, str]:
    """Of the pods that back up and restore. A drill's have none, so they are no client of ours."""
    return {"moorage.dev/backs-up-clickhouse": installation}


def wanted(spec: ClickHouseSpec) -> NetworkPolicy:
    return spec.network_policy or NetworkPolicy()


def operator_namespaces(manifest: ClickHouse, facts: Facts) -> list[str]:
    """Of the operators that run this installation and its peers. Empty if none is known."""
    given = wanted(manifest.spec)
    if given.operator_namespace:
        return [given.operator_namespace]
    peers = () if given.allow_peers_from == ANYONE else given.allow_peers_from
    served = {manifest.namespace, *(peer.namespace for peer in peers if peer.namespace)}
    known = default_profile.operators(facts)
    if not any(one.watches(manifest.namespace) for one in known):
        return []
    return sorted({one.ref.namespace for one in known if any(map(one.watches, served))})


def require_operator(manifest: ClickHouse, servers: Observed) -> None:
    """For a Keeper whose operator is not known. It calls a Keeper only to make a root there."""
    peers = wanted(manifest.spec).allow_peers_from
    if peers != ANYONE and (peers or any(host.zookeeper.get("root") for host in servers.hosts)):
        cause = "is required: the operator must reach the Keeper to make a root, and was not found"
        fix = "Name the operator's namespace, or pass its manifest too"
        raise ManifestError([error("spec.networkPolicy.operatorNamespace", cause, fix)])


def _operator(namespaces: Sequence[Json]) -> list[Json]:
    return [
        {"namespaceSelector": namespace, "podSelector": {"matchLabels": labels}}
        for namespace in namespaces
        for labels in OPERATOR_LABELS
    ]


def _ports(one: Observed, *settings: str) -> list[int]:
    """Those that these settings name, wherever they are written."""
    read = (as_read({}, host.settings, host.files) for host in one.hosts)
    values = (str(found.get(key)) for found in read for key in settings)
    return sorted({int(value) for value in values if value.isdecimal()})


def interserver_ports(servers: Observed) -> list[int]:
    named = _ports(servers, "interserver_http_port", "interserver_https_port")
    return named or [_INTERSERVER_PORT]


def _all_but(closed: Sequence[int]) -> list[Json]:
    edges = zip((0, *closed), (*closed, _LAST_PORT + 1), strict=True)
    return [
        {"port": below + 1, "endPort": above - 1, "protocol": "TCP"}
        for below, above in edges
        if above - below > 1
    ]


def servers_policy(
    manifest: ClickHouse, layout: Layout, servers: Observed, homes: Sequence[str]
) -> KubeObject:
    spec, given = manifest.spec, wanted(manifest.spec)
    own = {"matchLabels": owner_label(INSTALLATION, layout.installation)}
    ports, interserver = list(tls.client_ports(spec).values()), interserver_ports(servers)
    jobs = [
        {"podSelector": {"matchLabels": labels(layout.installation)}}
        for labels in (check_labels, *([backup_labels] if spec.backup else []))
    ]
    # The operator cannot do without these ports, and they ask for a password.
    operator = _operator([{"matchLabels": {_NAMESPACE_LABEL: home}} for home in homes] or [{}])
    clients = given.rules([*ports, monitors.NUMBER] if spec.monitors.enabled else ports)
    if given.allow_from == ANYONE:
        # A setting or a sidecar may serve on any other. Not every network knows ranges.
        clients[0]["ports"] += _all_but(interserver)
    admitted = [
        {"from": [{"podSelector": own}]},
        {"from": [*operator, *jobs], "ports": tcp(ports)},
        *clients,
        *rules(given.allow_peers_from, interserver),
    ]
    return policy(manifest, layout.service, own, admitted)


def keeper_policy(
    manifest: ClickHouse, layout: Layout, keepers: Observed, homes: Sequence[str]
) -> KubeObject:
    given = wanted(manifest.spec)
    own = {"matchLabels": owner_label(KEEPER, layout.keeper)}
    servers = {"podSelector": {"matchLabels": owner_label(INSTALLATION, layout.installation)}}
    operator = _operator([{"matchLabels": {_NAMESPACE_LABEL: home}} for home in homes])
    named = _ports(keepers, "keeper_server/tcp_port", "keeper_server/tcp_port_secure")
    ports, metrics = sorted({ZOOKEEPER_PORT, *named}), _ports(keepers, "prometheus/port")
    admitted = [
        {"from": [{"podSelector": own}]},
        {"from": [servers, *operator], "ports": tcp(ports)},
        *(given.rules(metrics) if metrics else ()),
        *rules(given.allow_peers_from, ports),
    ]
    return policy(manifest, f"keeper-{layout.keeper}", own, admitted)


def selects(selector: Json, labels: Mapping[str, str]) -> bool:
    def holds(term: Json) -> bool:
        key, operator = term["key"], term["operator"]
        is_in = labels.get(key) in term["values"] if term.get("values") else key in labels
        return is_in == (operator in ("In", "Exists"))

    is_labelled = dig(selector, "matchLabels", default={}).items() <= labels.items()
    return is_labelled and all(map(holds, selector.get("matchExpressions") or ()))


def admits(guard: Json | None, port: int, namespace: str, labels: Mapping[str, str]) -> bool:
    """Whether a policy, or the lack of one, is sure to let this pod reach the port."""

    def is_the_pod(peer: Json) -> bool:
        home = {"matchLabels": {_NAMESPACE_LABEL: dig(guard, "metadata", "namespace")}}
        return (
            "ipBlock" not in peer
            and selects(peer.get("namespaceSelector", home), {_NAMESPACE_LABEL: namespace})
            and selects(peer.get("podSelector", {}), labels)
        )

    return guard is None or any(
        not rule.get("from") or any(map(is_the_pod, rule["from"]))
        for rule in dig(guard, "spec", "ingress", default=[])
        if not rule.get("ports") or port in (one.get("port") for one in rule["ports"])
    )
