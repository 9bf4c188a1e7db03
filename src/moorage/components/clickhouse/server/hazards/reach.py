"""Changes of the NetworkPolicies that shut out, or let in, someone whom the manifest leaves out."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterable, Iterator

from moorage.base.notices import Notice, warning
from moorage.base.objects import Json, Query, Ref, dig, labels_of
from moorage.blueprint import Finding, Scene
from moorage.blueprint.data import Default
from moorage.components.clickhouse.crds import INSTALLATION, KEEPER, owner_label
from moorage.components.clickhouse.server.build import network, tls
from moorage.components.clickhouse.server.hazards import catalogue
from moorage.components.clickhouse.server.layout import Layout
from moorage.components.clickhouse.server.observed import Observed, installations, pair
from moorage.components.clickhouse.server.spec import ClickHouseSpec
from moorage.components.clickhouse.server.spec.values import ZOOKEEPER_PORT
from moorage.components.shared.common import listing, must_be_written
from moorage.components.shared.network_policy import ANYONE, is_open
from moorage.errors import AccessDenied

CLIENTS, PEERS = "spec.networkPolicy.allowFrom", "spec.networkPolicy.allowPeersFrom"
_HTTP_PORTS = (tls.PLAIN_PORTS["http"], tls.SECURE_PORTS["https"])
_KEEPER_SERVICE = re.compile(r"keeper-([^.]+)\.([^.]+)")
_NAMESPACE = ("namespaceSelector", "matchLabels", "kubernetes.io/metadata.name")


def _policies(name: str = "", namespace: str = "") -> Query:
    return Query("networking.k8s.io/v1", "NetworkPolicy", namespace, name)


def _pod_labels(servers: Observed) -> dict[str, str]:
    group = INSTALLATION.group
    made = {f"{group}/app": "chop", f"{group}/cluster": servers.hosts[0].cluster}
    made[f"{group}/namespace"] = servers.ref.namespace
    given = labels_of(servers.obj) | labels_of(servers.pod_template or {})
    return given | made | owner_label(INSTALLATION, servers.ref.name)


def _reaches(servers: Observed, policy: Json | None, port: int = ZOOKEEPER_PORT) -> bool:
    return network.admits(policy, port, servers.ref.namespace, _pod_labels(servers))


def _source(servers: Ref) -> str:
    labels = f"{{{INSTALLATION.group}/chi: '{servers.name}'}}"
    return f"{{namespace: '{servers.namespace}', podLabels: {labels}}}"


def _sources(installed: Iterable[Ref]) -> str:
    return f"[{', '.join(map(_source, sorted(installed)))}]"


def shared_keeper(scene: Scene) -> Iterator[Finding]:
    """Another installation may name our Keeper as its external one."""
    before, after = pair(scene, KEEPER)
    if not before:
        return
    query = _policies(f"keeper-{before.ref.name}")
    old, new = scene.before(query), scene.after(query)
    if after and dig(old, "spec") == dig(new, "spec"):
        return
    name, namespace = re.escape(before.ref.name), re.escape(before.ref.namespace)
    service = re.compile(rf"([^.]+\.)?(keeper-{name}|chk-{name}-[^.]+)\.{namespace}")
    own = set(map(Ref.of, scene.live))
    users = [
        installation
        for installation in installations(scene, before.ref.namespace)
        if installation.ref not in own and any(map(service.fullmatch, installation.nodes))
    ]
    cut_off = [
        user for user in users if not after or (_reaches(user, old) and not _reaches(user, new))
    ]
    if cut_off:
        yield catalogue.KEEPER_IN_USE.hazard(
            f"the Keeper {before.ref.name} also coordinates {listing(one.ref for one in cut_off)}, "
            "whose replicated tables would turn read-only",
            f"Set {PEERS}: {_sources(user.ref for user in users)}. Or admit them with a "
            "NetworkPolicy of your own, and then allow this"
            if after
            else "Destroy those first, or in the same run",
        )


def closed_keeper(scene: Scene) -> Iterator[Finding]:
    """The same from the other side: our external Keeper may be another installation's."""
    _, after = pair(scene, INSTALLATION)
    if not after or scene.after(KEEPER.query()):
        return
    for found in filter(None, map(_KEEPER_SERVICE.fullmatch, sorted(after.nodes))):
        name, namespace = found.groups()
        keepers = owner_label(KEEPER, name)
        with contextlib.suppress(AccessDenied):  # rights to one namespace are enough to deploy
            guards = [
                one
                for one in scene.staying(_policies(namespace=namespace))
                if _guards(one, keepers)
            ]
            if guards and not any(_reaches(after, guard) for guard in guards):
                yield warning(
                    "spec.coordination",
                    f"the Keeper {namespace}/{name} does not admit these servers",
                    f"In that Keeper's manifest, add to {PEERS}: {_source(after.ref)}",
                )


def _guards(policy: Json, labels: dict[str, str]) -> bool:
    is_inward = "Ingress" in dig(policy, "spec", "policyTypes", default=["Ingress"])
    return is_inward and network.selects(dig(policy, "spec", "podSelector", default={}), labels)


def _is_open(policy: Json | None) -> bool:
    return any(is_open(policy, port) for port in _HTTP_PORTS)


def _running_clients(scene: Scene) -> str | None:
    before, after = pair(scene, INSTALLATION)
    if not before or not after:
        return None
    query = _policies(f"clickhouse-{before.ref.name}")
    if not _is_open(scene.after(query)):
        return None  # a patch decides
    if ours := scene.before(query):
        return None if _is_open(ours) else _clients_of(ours)
    # Policies add up, so ours would undo what someone else's keeps closed.
    with contextlib.suppress(AccessDenied):
        found = scene.cluster.find(_policies(namespace=before.ref.namespace))
        if any(_guards(one, _pod_labels(before)) for one in found):
            return "[]"
    return None


def _clients_of(policy: Json) -> str:
    """As `allowFrom` takes them. The first two rules are for its own pods and the operator."""

    def written(peer: Json) -> str:
        fields = {
            "cidr": dig(peer, "ipBlock", "cidr"),
            "namespace": dig(peer, *_NAMESPACE),
            "podLabels": dig(peer, "podSelector", "matchLabels"),
        }
        return "{" + ", ".join(f"{key}: {one!r}" for key, one in fields.items() if one) + "}"

    rule = dig(policy, "spec", "ingress", 2, default={})
    is_for_clients = dig(rule, "ports", 0, "port") in _HTTP_PORTS
    return f"[{', '.join(map(written, rule.get('from', ()) if is_for_clients else ()))}]"


def _places(obj: Json) -> list[tuple[str, str]]:
    one = Observed(obj)
    return [(node, one.root) for node in one.nodes]


def _running_peers(scene: Scene) -> str | None:
    """Installations under one root of one Keeper may hold replicas of the same tables."""
    before, after = pair(scene, INSTALLATION)
    if not before or not after or scene.before(_policies(f"clickhouse-{before.ref.name}")):
        return None
    try:
        found = scene.alike(INSTALLATION.query(), _places, before.obj)
    except AccessDenied:
        found = scene.alike(INSTALLATION.query(before.ref.namespace), _places, before.obj)
    return _sources(map(Ref.of, found)) if found else None


def defaults(spec: ClickHouseSpec, layout: Layout) -> Iterator[Default]:
    written = network.wanted(spec).model_fields_set
    is_shared = layout.nodes and not (layout.keepers or layout.is_root_default)
    if "allow_from" not in written:
        yield Default(
            field=CLIENTS,
            value=ANYONE,
            running=_running_clients,
            effect="a NetworkPolicy limits who reaches the clients' ports, and they would be open "
            "to every pod",
        )
    if "allow_peers_from" not in written and is_shared:
        yield Default(
            field=PEERS,
            value="[]",
            running=_running_peers,
            effect="other installations use the same Keeper and root, and any replicas of these "
            "tables there could no longer fetch parts",
        )


def first_export_errors(spec: ClickHouseSpec) -> Iterator[Notice]:
    if spec.network_policy and "allow_from" not in spec.network_policy.model_fields_set:
        yield must_be_written(
            CLIENTS,
            "the policy that runs",
            f"Set it to {ANYONE}, to a list of clients, or to [] for none",
        )
