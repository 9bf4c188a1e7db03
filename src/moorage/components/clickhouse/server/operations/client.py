"""What a Job needs to run `clickhouse-client` against the servers, as their patches leave them."""

from __future__ import annotations

from collections import defaultdict

from moorage.base.objects import Json, compact, dig
from moorage.components.clickhouse.server.build import pods, tls
from moorage.components.clickhouse.server.layout import ClickHouse
from moorage.components.clickhouse.server.observed import Observed, is_on
from moorage.components.clickhouse.server.observed.hosts import main_container

_AS_THE_SERVERS = ("nodeSelector", "tolerations", "imagePullSecrets")


def image(manifest: ClickHouse, servers: Observed) -> str:
    spec = manifest.spec
    own = main_container(servers.pod_template, servers.crd).get("image")
    return own or pods.image(manifest, spec.image_repository, spec.version)


def pod_fields(servers: Observed) -> Json:
    return compact({key: dig(servers.pod_template, "spec", key) for key in _AS_THE_SERVERS})


def variables(servers: Observed) -> dict[str, str]:
    """SHARDS has a line for each: `replicated` or `plain`, then its servers as HOST:PORT."""
    return {
        "SHARDS": _shards(servers),
        "SECURE": "yes" if _is_secure(servers) else "",
        "AUTHORITY": f"{tls.MOUNT['mountPath']}/ca.crt",
    }


def first_address(servers: Observed) -> str:
    return _shards(servers).split()[1]


def _is_secure(servers: Observed) -> bool:
    return bool(servers.clusters) and all(
        is_on(cluster.get("secure")) for cluster in servers.clusters
    )


def _shards(servers: Observed) -> str:
    setting, usual = (
        ("tcp_port_secure", tls.SECURE_PORTS["secureclient"])
        if _is_secure(servers)
        else ("tcp_port", tls.PLAIN_PORTS["tcp"])
    )
    shards: dict[object, list[str]] = defaultdict(list)
    alone = []
    for host in servers.hosts:
        address = f"{host.service}:{host.settings.get(setting, usual)}"
        if servers.nodes_of(host):
            shards[host.cluster, host.place[0]].append(address)
        else:
            alone.append(f"plain {address}")
    return "\n".join([*(" ".join(["replicated", *shard]) for shard in shards.values()), *alone])
