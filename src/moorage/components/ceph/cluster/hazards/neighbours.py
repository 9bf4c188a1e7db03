"""How a Ceph cluster fits with its operator, other Ceph clusters and other classes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from moorage.base.notices import error, warning
from moorage.base.objects import Json, Ref, annotations_of, dig, matching
from moorage.blueprint import Finding, HelmRelease, Scene
from moorage.components.ceph import crds, rook
from moorage.components.ceph.cluster.hazards import catalogue
from moorage.components.ceph.cluster.observed import clusters
from moorage.components.shared.common import listing
from moorage.components.shared.version_line import minor


def other_clusters(scene: Scene) -> Iterator[Finding]:
    """Only for a new cluster."""
    before, after = clusters(scene)
    if before or not after:
        return
    folder = str(dig(after, "spec", "dataDirHostPath")).rstrip("/")
    for other in scene.staying(crds.CLUSTER.query()):
        ref = Ref.of(other)
        if ref == Ref.of(after):
            continue
        if ref.namespace == Ref.of(after).namespace:
            yield catalogue.SHARED_NAMESPACE.hazard(
                f"{ref.namespace} holds the Ceph cluster {ref.name}, and with a second one there "
                "Rook looks after neither",
                "If you renamed the manifest, change the name back. Else use another namespace "
                "and dataDirHostPath",
            )
        elif str(dig(other, "spec", "dataDirHostPath")).rstrip("/") == folder:
            yield catalogue.SHARED_DATA_DIR.hazard(
                f"the Ceph cluster {listing([ref])} also keeps its mon stores in {folder}, so on "
                "a node that they share one would overwrite the other",
                "If you moved the manifest, change the namespace back. Else give this cluster its "
                "own dataDirHostPath and disks",
            )


def _defaults(objects: Sequence[Json]) -> set[Ref]:
    return {
        Ref.of(obj)
        for obj in matching(objects, [crds.STORAGE_CLASSES])
        if annotations_of(obj).get("storageclass.kubernetes.io/is-default-class") == "true"
    }


def default_class(scene: Scene) -> Iterator[Finding]:
    if not (new := _defaults(scene.desired) - _defaults(scene.live)):
        return
    ours = set(map(Ref.of, (*scene.live, *scene.desired)))
    if others := _defaults(scene.staying(crds.STORAGE_CLASSES)) - ours:
        yield catalogue.SECOND_DEFAULT_CLASS.hazard(
            f"{listing(others)} is the default class already. With {listing(new)} as another, "
            "claims that name no class would go to whichever is newer",
            "Remove isDefault here, or the default annotation there",
        )


def operator(release: HelmRelease, scene: Scene) -> Iterator[Finding]:
    if scene.destroying:
        return
    wanted = release.merged_values["operatorNamespace"]
    running = {Ref.of(obj).namespace: obj for obj in scene.staying(rook.OPERATORS)}
    if wanted not in running:
        if not scene.sandbox:
            fix = f"It runs in {', '.join(running)}" if running else crds.CLUSTER.advice
            yield error("spec.operatorNamespace", f"no Rook operator runs in {wanted}", fix)
        return
    if not rook.watches(running[wanted], release.namespace):
        yield error("spec.namespace", f"the operator in {wanted} watches only its own namespace")
    theirs, ours = rook.version_of(running[wanted]), release.chart.version
    if len(minor(theirs)) == 2 and minor(theirs) != minor(ours):
        message = f"{ours} is of another minor version than the operator's {theirs}"
        if minor(theirs) < minor(ours):
            yield error("spec.helmChartVersion", message, "Upgrade the operator first")
        else:
            yield warning("spec.helmChartVersion", message, "Upgrade this cluster to match")


def _provisioners(objects: Sequence[Json]) -> dict[str, str]:
    """By class name."""
    return {
        Ref.of(obj).name: obj["provisioner"]
        for obj in matching(objects, [crds.STORAGE_CLASSES])
        if rook.is_ceph_driver(obj["provisioner"])
    }


def drivers(release: HelmRelease, scene: Scene) -> Iterator[Finding]:
    if scene.destroying:
        return
    before, after = _provisioners(scene.live), _provisioners(scene.desired)
    namespace = str(release.merged_values["operatorNamespace"])
    installed = scene.releases.get(release.name)
    old_namespace = (
        installed.values.get("operatorNamespace") or rook.USUAL_NAMESPACE
        if installed
        else namespace
    )
    renamed = sorted(name for name in before.keys() & after.keys() if before[name] != after[name])
    if old_namespace != namespace:
        setting = f"operatorNamespace: {old_namespace}"
        yield _other_drivers(f"operator's namespace {old_namespace}", namespace, setting)
    elif renamed:
        old, new = before[renamed[0]], after[renamed[0]]
        prefix = old.removesuffix(".csi.ceph.com").rpartition(".")[0]
        yield _other_drivers(f"driver {old}", new, f"helmValues.csiDriverNamePrefix: {prefix}")
    elif after and not scene.sandbox and _has_operator(scene, namespace):
        known = rook.drivers(scene.staying, namespace)
        registered = scene.cluster.find(crds.CSI_DRIVERS)
        known |= {Ref.of(obj).name for obj in registered if not _is_made_from(obj, namespace)}
        for name, driver in after.items():
            if driver not in known:
                message = f"the class {name} could provision nothing: there is no driver {driver}"
                yield error("", message, "Enable it under `csi` in the operator's manifest")


def _is_made_from(csi_driver: Json, namespace: str) -> bool:
    """From a Driver there. It outlives that Driver, and so proves nothing."""
    return f'"{namespace}"' in annotations_of(csi_driver).get("csi.ceph.io/ownerref", "")


def _other_drivers(old: str, new: str, setting: str) -> Finding:
    return catalogue.CHANGE_OPERATOR.hazard(
        f"the {old} would become {new}, but existing volumes name the old operator's drivers, and "
        "mount only while those run",
        f"Set spec.{setting}",
    )


def _has_operator(scene: Scene, namespace: str) -> bool:
    return any(Ref.of(obj).namespace == namespace for obj in scene.staying(rook.OPERATORS))
