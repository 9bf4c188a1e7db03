"""What a change to the operator does to its clusters and their volumes."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from moorage.base.notices import warning
from moorage.base.objects import Query, Ref, dig, matching
from moorage.base.units import version_numbers
from moorage.blueprint import Finding, HazardType, HelmRelease, Scene
from moorage.components.ceph import crds, faults, rook, versions
from moorage.components.shared.common import listing
from moorage.components.shared.dependants import abandoned
from moorage.components.shared.version_line import dotted, minor
from moorage.errors import AccessDenied

ABANDON_CLUSTERS = HazardType(
    "abandon-clusters",
    raised_by="Destroying the operator, or narrowing what it watches, under live clusters",
    effect="Nothing replaces a failed mon or OSD",
)
SECOND_OPERATOR = HazardType(
    "second-operator",
    raised_by="A second operator, as after moving the manifest",
    effect="The two fight over each cluster",
)
REMOVE_DRIVER = HazardType(
    "remove-driver",
    raised_by="Turning off or destroying a CSI driver that has volumes",
    effect="They can be neither mounted nor deleted",
)
CEPH_TOO_OLD = HazardType(
    "ceph-too-old",
    raised_by="A Rook version that does not manage the Ceph that runs",
    effect="Rook no longer looks after that cluster",
)
ABANDON_CRDS = HazardType(
    "abandon-crds",
    raised_by="Turning `crdsEnabled` off",
    effect="The CRDs are no longer upgraded",
)


_CLUSTER_CRD = Query("apiextensions.k8s.io/v1", "CustomResourceDefinition", name=crds.CLUSTER.name)


def dependent_clusters(scene: Scene) -> Iterator[Finding]:
    before, after = scene.before(rook.OPERATORS), scene.after(rook.OPERATORS)
    ours = {Ref.of(operator) for operator in (before, after) if operator}
    others = [obj for obj in scene.staying(rook.OPERATORS) if Ref.of(obj) not in ours]
    yield from abandoned(
        ABANDON_CLUSTERS,
        "no operator would be left for the Ceph cluster {}: nothing would replace a failed mon or "
        "OSD, and deleting it would hang on its finalizer",
        map(Ref.of, scene.staying(crds.CLUSTER.query())),
        before=[partial(rook.watches, before)] if before else [],
        remaining=[partial(rook.watches, one) for one in (*others, after) if one],
    )
    if after and others and not before:
        yield SECOND_OPERATOR.hazard(
            f"the operator {listing(map(Ref.of, others))} already runs. Two would fight over "
            "each cluster, and volumes name the drivers of the first one's namespace",
            "Keep the operator where it is",
        )


def drivers_in_use(namespace: str, scene: Scene) -> Iterator[Finding]:
    before = rook.drivers(lambda query: matching(scene.live, [query]), namespace)
    if scene.destroying:  # the CSI operator goes too, and with it Drivers that others made
        before |= rook.drivers(scene.cluster.find, namespace)
    going = before - rook.drivers(lambda query: matching(scene.desired, [query]), namespace)
    volumes = list(rook.staying_volumes(scene)) if going else []
    for driver in sorted(going):
        if users := [Ref.of(obj) for obj in volumes if obj["spec"]["csi"]["driver"] == driver]:
            yield REMOVE_DRIVER.hazard(
                f"without the driver {driver}, its volumes could be neither mounted nor deleted: "
                f"{listing(users)}",
                "Keep the driver, or move the data and delete the volumes first",
            )


def upgrade(release: HelmRelease, scene: Scene) -> Iterator[Finding]:
    if scene.destroying:
        return
    before = rook.version_of(scene.before(rook.OPERATORS))
    after = rook.version_of(scene.after(rook.OPERATORS))
    steps = list(versions.rook_step(before, after))
    if not steps and (installed := scene.releases.get(release.name)):  # an image may be pinned
        steps = list(versions.rook_step(installed.version, release.chart.version))
    yield from steps
    line = versions.LINES.get(minor(after))
    if not line or minor(before) == minor(after):
        return
    # As they are now: the operator is upgraded before any cluster of the same run.
    for cluster in scene.cluster.find(crds.CLUSTER.query()):
        name, ceph = listing([Ref.of(cluster)]), versions.running_ceph(cluster)
        if ceph and ceph[0] < line.ceph_majors[0]:
            tag = versions.LINES.get(minor(before), line).ceph_tag  # one that today's Rook manages
            yield CEPH_TOO_OLD.hazard(
                f"{name} runs Ceph {dotted(ceph)}, which Rook {after} does not manage",
                f"Raise its cephImage.tag to {tag} first",
            )
        if dig(cluster, "status", "ceph", "health") == "HEALTH_ERR":
            message = f"{name} is in HEALTH_ERR, and Rook updates no daemon until that is mended"
            yield warning("spec.operatorVersion", message)


def known_keys(scene: Scene) -> Iterator[Finding]:
    """A step such as 1.19.10 to 1.20.2 loses support for a Ceph that runs."""
    operator = scene.after(rook.OPERATORS)
    version = rook.version_of(operator)
    if not operator or version == rook.version_of(scene.before(rook.OPERATORS)):
        return
    planned = {Ref.of(obj): obj for obj in scene.staying(crds.CLUSTER.query())}
    for cluster in scene.cluster.find(crds.CLUSTER.query()):
        ref = Ref.of(cluster)
        if ref in planned and rook.watches(operator, ref.namespace):
            yield from faults.bad_pair(
                "spec.operatorVersion",
                version_numbers(version),
                versions.running_ceph(cluster),
                allowed=versions.allows_unsupported(planned[ref]),
                otherwise=f" {listing([ref])}",
            )


def dropped_crds(release: HelmRelease, scene: Scene) -> Iterator[Finding]:
    installed = scene.releases.get(release.name)
    if scene.destroying or not installed or scene.after(_CLUSTER_CRD):
        return
    if dig(installed.values, "crds", "enabled", default=True):
        yield ABANDON_CRDS.hazard(
            "Rook's CRDs would leave the release and no longer be upgraded, so the API server "
            "would drop the fields that a newer operator writes",
            "Keep spec.crdsEnabled: true, unless something else takes the CRDs over",
        )


def provisioners_fit(replicas: int, scene: Scene) -> Iterator[Finding]:
    if scene.sandbox or not scene.after(crds.DRIVER.query()):
        return
    try:
        nodes = len(scene.cluster.find(crds.NODES))
    except AccessDenied:
        return
    if 0 < nodes < replicas:
        yield warning(
            "spec.csi.provisionerReplicas",
            f"{replicas} provisioners need a node each, and the cluster has {nodes}",
            f"Set it to {nodes}",
        )
