"""Whether the cluster's nodes can hold what is asked of them, and at what cost in space."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from moorage.base.notices import note, warning
from moorage.base.objects import Json, Ref, dig, labels_of
from moorage.blueprint import Finding, Scene
from moorage.components.ceph import crds
from moorage.components.ceph.cluster import observed
from moorage.components.ceph.cluster.hazards import catalogue
from moorage.components.ceph.cluster.observed import EVERY_NODE, Reach
from moorage.errors import AccessDenied


def usable_share(scene: Scene) -> Iterator[Finding]:
    for pool in observed.pools(scene.desired).values():
        if pool.width and pool.part != "metadata":
            share = (pool.chunks[0] if pool.chunks else 1) / pool.width
            yield note("", f"{pool} keeps {pool.scheme}: {share:.0%} of its raw space is usable")


def _hostname(node: Json) -> str:
    return labels_of(node).get("kubernetes.io/hostname") or Ref.of(node).name


def _domains(nodes: Sequence[Json], domain: str) -> set[str]:
    if domain == "host":
        return set(map(_hostname, nodes))
    owner = "kubernetes.io" if domain in ("zone", "region") else "rook.io"
    return {name for node in nodes if (name := labels_of(node).get(f"topology.{owner}/{domain}"))}


def _most_domains(spec: Json, nodes: Sequence[Json], domain: str) -> int | None:
    """The most failure domains that can get an OSD. None where only the disks can tell."""
    selection, sets = observed.selected_disks(spec), observed.device_sets(spec).values()
    reach = Reach.of(spec, dig(spec, "placement", "osd"))
    hosts = [
        (node, disks)
        for node in filter(reach.admits, nodes)
        if (disks := selection.get(_hostname(node)) or selection.get(EVERY_NODE))
    ]
    claims = sum(int(one.get("count", 0)) for one in sets)
    if domain == "osd":
        is_countable = all(disks.by == "list" for _, disks in hosts)
        return claims + sum(len(disks.terms) for _, disks in hosts) if is_countable else None
    with_disks = _domains([node for node, _ in hosts], domain)
    open_to_claims = [
        node for one in sets for node in filter(Reach.of(spec, one.get("placement")).admits, nodes)
    ]
    return len(with_disks) + min(claims, len(_domains(open_to_claims, domain) - with_disks))


def _shortfall(problem: str, advice: str, *, is_new: bool) -> Finding:
    """Only a new shortfall is a hazard, so that a lost node does not block other changes."""
    return (
        catalogue.TOO_FEW_NODES.hazard(problem, advice) if is_new else warning("", problem, advice)
    )


def enough_nodes(scene: Scene) -> Iterator[Finding]:
    spec = dig(scene.after(crds.CLUSTER.query()), "spec")
    if scene.sandbox or not spec or dig(spec, "external", "enable"):
        return
    try:
        nodes = scene.cluster.find(crds.NODES)
    except AccessDenied:
        yield note("", "copies and chunks went unchecked: no right to list the nodes")
        return
    if not nodes:
        yield warning("", "copies and chunks went unchecked: the cluster has no nodes yet")
        return
    for name in sorted(observed.selected_disks(spec).keys() - {EVERY_NODE, *map(_hostname, nodes)}):
        yield warning("spec.cluster.storage.nodes", f"no node has the hostname label {name}")
    old_spec = dig(scene.before(crds.CLUSTER.query()), "spec", default={})
    yield from _daemons(old_spec, spec, nodes)
    yield from _pools(scene, old_spec, spec, nodes)


def _daemons(old_spec: Json, spec: Json, nodes: Sequence[Json]) -> Iterator[Finding]:
    def room(cluster: Json, role: str) -> int:
        return sum(map(Reach.of(cluster, dig(cluster, "placement", role)).admits, nodes))

    def lacking(cluster: Json, role: str) -> int:
        count = int(dig(cluster, role, "count", default=0))
        needed = min(count, 1) if dig(cluster, role, "allowMultiplePerNode") else count
        return max(0, needed - room(cluster, role))

    for role in ("mon", "mgr"):
        if lacking(spec, role):
            yield _shortfall(
                f"{spec[role]['count']} {role}s cannot start with {room(spec, role)} of "
                f"{len(nodes)} nodes open to them",
                f"Add nodes, or change spec.cluster.{role} or the placement",
                is_new=lacking(spec, role) > lacking(old_spec, role),
            )


def _pools(scene: Scene, old_spec: Json, spec: Json, nodes: Sequence[Json]) -> Iterator[Finding]:
    before = observed.pools(scene.live)
    for key, pool in observed.pools(scene.desired).items():
        domain, old = pool.failure_domain, before.get(key)
        most = _most_domains(spec, nodes, domain)
        if most is None or pool.width <= most:
            continue
        is_same = old is not None and old.failure_domain == domain and old.width >= pool.width
        yield _shortfall(
            f"{pool} keeps {pool.scheme}, each in another {domain}, but OSDs can run in only "
            f"{most}: it would never be whole",
            "Add or label nodes, keep fewer copies or chunks, or choose a smaller failureDomain",
            is_new=not is_same or most < (_most_domains(old_spec, nodes, domain) or 0),
        )
