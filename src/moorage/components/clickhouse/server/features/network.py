"""`networkPolicy`, for the servers and for the Keepers."""

from __future__ import annotations

from collections.abc import Iterator

from moorage.blueprint import KubeObject
from moorage.components.clickhouse.crds import INSTALLATION, KEEPER, owner_label
from moorage.components.clickhouse.server.features import monitors, tls
from moorage.components.clickhouse.server.layout import ClickHouse, Layout
from moorage.components.clickhouse.server.spec.values import ZOOKEEPER_PORT
from moorage.components.clickhouse.watching import OPERATOR_LABELS
from moorage.components.shared.network_policy import policy, tcp


def check_labels(installation: str) -> dict[str, str]:
    """Of the pods of `verify`. With the servers' own label, they would be taken for servers."""
    return {"moorage.dev/verifies-clickhouse": installation}


def backup_labels(installation: str) -> dict[str, str]:
    """Of the pods that back up and restore. A drill's have none, so they are kept out."""
    return {"moorage.dev/backs-up-clickhouse": installation}


def policies(manifest: ClickHouse, layout: Layout) -> Iterator[KubeObject]:
    spec = manifest.spec
    if (wanted := spec.network_policy) is None:
        return
    home = wanted.operator_namespace
    namespaces = {"matchLabels": {"kubernetes.io/metadata.name": home}} if home else {}
    operator = [
        {"namespaceSelector": namespaces, "podSelector": {"matchLabels": labels}}
        for labels in OPERATOR_LABELS
    ]
    servers = {"matchLabels": owner_label(INSTALLATION, layout.installation)}
    ports = list(tls.client_ports(spec).values())
    jobs = [
        {"podSelector": {"matchLabels": labels(layout.installation)}}
        for labels in (check_labels, *([backup_labels] if spec.backup else []))
    ]
    rules = [
        {"from": [{"podSelector": servers}]},
        {"from": [*operator, *jobs], "ports": tcp(ports)},
        *wanted.rules([*ports, monitors.NUMBER] if spec.monitors.enabled else ports),
    ]
    yield policy(manifest, layout.service, servers, rules)
    if layout.keepers:
        keepers = {"matchLabels": owner_label(KEEPER, layout.keeper)}
        rules = [
            {"from": [{"podSelector": keepers}]},
            {"from": [{"podSelector": servers}, *operator], "ports": tcp([ZOOKEEPER_PORT])},
            *(wanted.rules([monitors.NUMBER]) if monitors.covers_keepers(manifest, layout) else ()),
        ]
        yield policy(manifest, f"keeper-{layout.keeper}", keepers, rules)
