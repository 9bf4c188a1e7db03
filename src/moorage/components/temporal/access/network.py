"""NetworkPolicies that leave the frontend and the web UI as the only ways in."""

from __future__ import annotations

from moorage.blueprint import KubeObject
from moorage.components.shared.network_policy import NetworkPolicy, Source, policy, tcp
from moorage.components.temporal import chart_lines, layout, monitoring
from moorage.components.temporal.access import ingress
from moorage.components.temporal.layout import COMPONENT, INTERNAL_FRONTEND, Temporal
from moorage.components.temporal.spec import TemporalSpec
from moorage.objects import Json, dig


def policies(manifest: Temporal) -> list[KubeObject]:
    """The other servers check no tokens, and no server checks who joins its membership ring."""
    spec = manifest.spec
    overrides = layout.users_value(manifest, "server")
    by_hand = dig(overrides, chart_lines.server_key(spec, INTERNAL_FRONTEND), "enabled")
    if not (layout.has_internal_frontend(spec) or by_hand or spec.network_policy):
        return []
    given = dig(overrides, "frontend", "service")
    api = [dig(given, "port") or layout.GRPC_PORT, dig(given, "httpPort") or layout.HTTP_PORT]
    metrics, behind = [layout.METRICS_PORT], [INTERNAL_FRONTEND, "history", "matching", "worker"]
    internal = _policy(manifest, "internal", behind, [{"ports": tcp(metrics)}])
    if not spec.network_policy:
        return [
            _policy(manifest, "frontend", ["frontend"], [{"ports": tcp(api + metrics)}]),
            internal,
        ]
    clients = _with_gateways(spec, spec.network_policy)
    made = [
        _policy(manifest, "frontend", ["frontend"], [*clients.rules(api), {"ports": tcp(metrics)}]),
        internal,
    ]
    if not spec.disable_web_ui:
        made.append(_policy(manifest, "web", ["web"], clients.rules([layout.UI_PORT])))
    if layout.has_monitoring_stack(spec):
        chosen = {"key": layout.INSTANCE, "operator": "In", "values": monitoring.releases(manifest)}
        both = {"matchExpressions": [chosen]}
        rules = [{"from": [{"podSelector": both}]}, *spec.network_policy.rules(monitoring.PORTS)]
        made.append(policy(manifest, f"{manifest.name}-monitoring", both, rules))
    return made


def _with_gateways(spec: TemporalSpec, allowed: NetworkPolicy) -> NetworkPolicy:
    gateways = [Source(namespace=spec.ingress.gateway.namespace)] if ingress.sites(spec) else []
    return NetworkPolicy(allow_from=[*allowed.allow_from, *gateways])


def _policy(manifest: Temporal, name: str, components: list[str], rules: list[Json]) -> KubeObject:
    own = layout.selector(manifest, "frontend")
    del own[COMPONENT]
    chosen = {"key": COMPONENT, "operator": "In", "values": components}
    selector = {"matchLabels": own, "matchExpressions": [chosen]}
    from_own = {"from": [{"podSelector": {"matchLabels": own}}]}
    return policy(manifest, f"{manifest.name}-{name}", selector, [from_own, *rules])
