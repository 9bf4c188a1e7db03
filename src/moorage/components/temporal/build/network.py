"""NetworkPolicies. A port that checks nobody admits only those whom the manifest names."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace

from moorage.base.objects import Json, Query
from moorage.blueprint import KubeObject, Output, Scene
from moorage.blueprint.data import Default
from moorage.components.shared import network_policy
from moorage.components.shared.network_policy import ANYONE, Source, Sources, is_open, policy
from moorage.components.temporal import layout
from moorage.components.temporal.build import ingress, monitoring
from moorage.components.temporal.checks import doors
from moorage.components.temporal.layout import COMPONENT, INTERNAL_FRONTEND, Temporal

POLICIES = Query("networking.k8s.io/v1", "NetworkPolicy")
_BEHIND = [INTERNAL_FRONTEND, "history", "matching", "worker"]
_FIELD = "spec.networkPolicy"


@dataclass(frozen=True)
class _Door:
    """Ports of one policy's pods, and who besides the installation's own pods may reach them."""

    policy: str
    ports: tuple[int, ...]
    sources: Sources


def _listed(manifest: Temporal) -> Sources | None:
    """None if moorage works it out."""
    given = manifest.spec.network_policy
    if given is None or given.model_fields_set == {"metrics_from"}:
        return None
    return None if given.allow_from == "automatic" else given.allow_from


def _neighbours(manifest: Temporal) -> Sources:
    """For a port with no login. An entry for some pods of its namespace leaves out the rest."""
    listed, own = _listed(manifest) or [], manifest.namespace
    if listed == ANYONE:
        return ANYONE
    is_narrowed = any(one.pod_labels and one.namespace in (None, own) for one in listed)
    return listed if is_narrowed else [*listed, Source(namespace=own)]


def _clients(manifest: Temporal, component: str) -> Sources:
    spec, listed = manifest.spec, _listed(manifest)
    if doors.is_guarded(manifest, component):
        sources = ANYONE if listed is None else listed
    else:
        sources = _neighbours(manifest)
    gateways = [Source(namespace=spec.ingress.gateway.namespace)] if ingress.sites(spec) else []
    # Nothing says where an Ingress's controller is. Such a way in needed `allowAnonymous`.
    if sources == ANYONE or (listed is None and doors.is_published_by_chart(manifest, component)):
        return ANYONE
    return [*sources, *gateways]


def _balanced(manifest: Temporal) -> Sources:
    """The clients of the frontend's load balancer."""
    reach = ingress.balancer_reach(manifest)
    if not reach.is_published or _listed(manifest) is not None:
        return []
    return [Source(cidr=str(one)) for one in reach.ranges] or ANYONE


def needs_client_addresses(manifest: Temporal) -> bool:
    """Whether the balancer must not put a node's address in place of its client's."""
    return _balanced(manifest) not in ([], ANYONE) and _clients(manifest, "frontend") != ANYONE


def _scrapers(manifest: Temporal) -> Sources:
    """Nothing says where the Prometheus of `monitors` is."""
    spec = manifest.spec
    if spec.network_policy and spec.network_policy.metrics_from is not None:
        given, own = spec.network_policy.metrics_from, Source(namespace=manifest.namespace)
        return given if given == ANYONE else [*given, own]
    neighbours = _neighbours(manifest)
    if spec.monitors.enabled or neighbours == ANYONE:
        return ANYONE
    own = Source(namespace=manifest.namespace)
    return neighbours if own in neighbours else [*neighbours, own]


def grpc_port(manifest: Temporal) -> int:
    return int(
        layout.users_value(manifest, "server", "frontend", "service", "port") or layout.GRPC_PORT
    )


def _doors(manifest: Temporal) -> Iterator[_Door]:
    spec, grpc = manifest.spec, grpc_port(manifest)
    http = layout.users_value(manifest, "server", "frontend", "service", "httpPort")
    clients = _clients(manifest, "frontend")
    yield _Door("frontend", (grpc, http or layout.HTTP_PORT), clients)
    if clients != ANYONE:
        yield _Door("frontend", (grpc,), _balanced(manifest))
    for name in ("frontend", "internal"):
        yield _Door(name, (layout.METRICS_PORT,), _scrapers(manifest))
    if not spec.disable_web_ui and (visitors := _clients(manifest, "web")) != ANYONE:
        yield _Door("web", (layout.UI_PORT,), visitors)
    if layout.has_monitoring_stack(spec) and (viewers := _neighbours(manifest)) != ANYONE:
        yield _Door("monitoring", monitoring.PORTS, viewers)


def policies(manifest: Temporal) -> list[KubeObject]:
    """The other servers check no tokens, and no server checks who joins its membership ring."""
    rules: dict[str, list[Json]] = {}
    for door in _doors(manifest):
        rules.setdefault(door.policy, []).extend(network_policy.rules(door.sources, door.ports))
    return [_policy(manifest, name, its_rules) for name, its_rules in rules.items()]


def _policy(manifest: Temporal, name: str, rules: list[Json]) -> KubeObject:
    def among(label: str, values: list[str]) -> Json:
        return {"matchExpressions": [{"key": label, "operator": "In", "values": values}]}

    if name == "monitoring":
        own = selector = among(layout.INSTANCE, monitoring.releases(manifest))
    else:
        labels = layout.selector(manifest, "frontend")
        own = {"matchLabels": {key: labels[key] for key in (layout.NAME, layout.INSTANCE)}}
        selector = own | among(COMPONENT, _BEHIND if name == "internal" else [name])
    from_own = {"from": [{"podSelector": own}]}
    return policy(manifest, f"{manifest.name}-{name}", selector, [from_own, *rules])


def outputs(manifest: Temporal) -> dict[str, Output]:
    """So that nobody has to guess why a worker times out."""
    clients, balanced = _clients(manifest, "frontend"), _balanced(manifest)
    workers: Sources = ANYONE if clients == ANYONE or balanced == ANYONE else [*clients, *balanced]
    admitted: dict[str, Sources] = {"frontend_admits": workers}
    if not manifest.spec.disable_web_ui:
        admitted["ui_admits"] = _clients(manifest, "web")
    more = f". To admit others, set {_FIELD}.allowFrom"
    return {
        key: network_policy.in_words(sources) + more * (sources != ANYONE)
        for key, sources in admitted.items()
    }


def admits_its_namespace(manifest: Temporal) -> bool:
    clients = _clients(manifest, "frontend")
    return clients == ANYONE or Source(namespace=manifest.namespace) in clients


def _closes(manifest: Temporal, scene: Scene, name: str, port: int) -> bool:
    """Whether this policy's port is open to anyone, on pods that are there, and would not be."""
    workloads = {
        "web": Query("apps/v1", "Deployment", labels=layout.selector(manifest, "web")),
        "monitoring": Query("apps/v1", "Deployment", name=monitoring.prometheus_name(manifest)),
    }
    servers = Query("apps/v1", "Deployment", labels={COMPONENT: "history"})
    own = replace(POLICIES, name=f"{manifest.name}-{name}")
    is_there = scene.before(workloads.get(name, servers)) is not None
    return is_there and is_open(scene.before(own), port) and not is_open(scene.after(own), port)


def defaults(manifest: Temporal) -> Iterator[Default]:
    def keeping_clients(scene: Scene) -> str | None:
        closing = (
            _closes(manifest, scene, door.policy, door.ports[0]) for door in _doors(manifest)
        )
        return ANYONE if any(closing) else None

    def keeping_scrapers(scene: Scene) -> str | None:
        """Where clients were not listed before, writing the list is what closes the metrics."""
        live = scene.before(replace(POLICIES, name=f"{manifest.name}-frontend"))
        is_closing = _closes(manifest, scene, "frontend", layout.METRICS_PORT)
        return ANYONE if is_closing and not is_open(live, grpc_port(manifest)) else None

    given = manifest.spec.network_policy
    if given is None:
        yield Default(
            field=f"{_FIELD}.allowFrom",
            value="automatic",
            running=keeping_clients,
            effect="workers, users and scrapers in other namespaces would be cut off from each "
            "port that checks no login. You can also list them, as in [{namespace: workers}]",
        )
    elif given.metrics_from is None:
        clients = given.model_dump(mode="json", by_alias=True, exclude_unset=True).get("allowFrom")
        yield Default(
            field=f"{_FIELD}.metricsFrom",
            value=json.dumps(clients if isinstance(clients, list) else []),
            running=keeping_scrapers,
            effect="a Prometheus in another namespace would be cut off from the metrics",
        )
