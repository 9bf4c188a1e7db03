"""Proves that each class provisions, and that a pod can write and read what it gets."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from moorage.base.objects import Json, Query, Ref, compact, dig, labels_of
from moorage.base.units import version_numbers
from moorage.blueprint import ClusterView, Health
from moorage.blueprint.operations import Await, RunJob, VerifyStep
from moorage.blueprint.workloads import deployment as deployment_health
from moorage.components.ceph import crds, rook, versions
from moorage.components.ceph.cluster import observed, programs
from moorage.components.ceph.cluster.build import outputs
from moorage.components.ceph.cluster.build.values import image_in
from moorage.components.ceph.cluster.object_kinds.health import cluster_health
from moorage.components.ceph.cluster.spec import ClusterManifest
from moorage.components.ceph.pod_settings import pod_labels
from moorage.components.shared import common, pods, script_jobs
from moorage.errors import MoorageError

_ACCESS = {"cephBlockPools": "ReadWriteOnce", "cephFileSystems": "ReadWriteMany"}
_COPIED = ("apiVersion", "kind", "provisioner", "mountOptions", "volumeBindingMode")
_RESOURCES = {"requests": {"cpu": "10m", "memory": "32Mi"}, "limits": {"memory": "128Mi"}}


def checks(manifest: ClusterManifest, values: Json) -> Iterator[VerifyStep]:
    is_settled = partial(settled, manifest.namespace)
    yield Await("every daemon is up, on the Rook, Ceph and keys that are asked for", is_settled)
    image = image_in(values, manifest.spec.helm_chart_version)
    classes = [
        (key, item)
        for key in outputs.LISTS
        for item in outputs.items(values, key)
        if dig(item, "storageClass", "enabled")
    ]
    for number, (key, item) in enumerate(classes, 1):
        meta = common.metadata(manifest, f"moorage-verify-{number}")
        class_name = str(dig(item, "storageClass", "name"))
        what = "volume" if key in _ACCESS else "bucket"
        container, pod, claim = _volume(meta, key) if key in _ACCESS else _bucket(meta, item)
        yield RunJob(
            f"the class {class_name} provisions a {what}, and a pod writes and reads it",
            _job(manifest, meta, container | {"image": image}, pod),
            partial(_helpers, class_name, claim),
        )


Parts = tuple[Json, Json, Callable[[str], Json]]
"""What the container and the pod need, and the claim for a class's name."""


def _volume(meta: Json, key: str) -> Parts:
    def claim(class_name: str) -> Json:
        spec = {
            "storageClassName": class_name,
            "accessModes": [_ACCESS[key]],
            "resources": {"requests": {"storage": "1Gi"}},
        }
        return common.kube_object("v1", "PersistentVolumeClaim", meta, spec=spec).body

    container = {
        "command": script_jobs.command(programs, "volume.sh", "/volume"),
        "volumeMounts": [{"name": "volume", "mountPath": "/volume"}],
    }
    volume = {"name": "volume", "persistentVolumeClaim": {"claimName": meta["name"]}}
    return container, {"volumes": [volume]}, claim


def _bucket(meta: Json, store: Json) -> Parts:
    def claim(class_name: str) -> Json:
        spec = {"storageClassName": class_name, "generateBucketName": "moorage-verify"}
        kind = crds.BUCKET_CLAIM
        return common.kube_object(kind.api_version, kind.kind, meta, spec=spec).body

    secure_port = str(dig(store, "spec", "gateway", "securePort", default=""))
    container = {
        "command": script_jobs.command(programs, "bucket.py", secure_port),
        # Rook makes these two once it has provisioned the bucket.
        "envFrom": [{kind: {"name": meta["name"]}} for kind in ("configMapRef", "secretRef")],
    }
    return container, {}, claim


def _helpers(class_name: str, claim: Callable[[str], Json], cluster: ClusterView) -> list[Json]:
    """The claim. It names a copy of a class that would keep its data, or hand out a used bucket."""
    found = cluster.find(replace(crds.STORAGE_CLASSES, name=class_name))
    if not found:
        raise MoorageError(f"there is no StorageClass {class_name}. Apply the manifest first")
    live, name = found[0], f"{class_name}.moorage-verify"
    parameters = dict(live.get("parameters") or {})
    if not parameters.pop("bucketName", None) and live.get("reclaimPolicy") == "Delete":
        return [claim(class_name)]
    copy = {key: live.get(key) for key in (*_COPIED, "allowedTopologies")}
    own = {"metadata": {"name": name}, "parameters": parameters, "reclaimPolicy": "Delete"}
    return [compact(copy | own), claim(name)]


def _job(manifest: ClusterManifest, meta: Json, container: Json, pod: Json) -> Json:
    """It has no placement, so it runs where an ordinary workload would."""
    usual = {"name": "verify", "resources": _RESOURCES, "securityContext": pods.no_privileges()}
    template = script_jobs.pod(
        manifest,
        manifest.spec.pods,
        [usual | container],
        user=0,
        labels=pod_labels(manifest, manifest.spec.pods),
        fields={"serviceAccountName": "rook-ceph-default", **pod},  # it has the pull secrets
    )
    return script_jobs.job(manifest, meta["name"], template).body


_LEFT_ALONE = "ceph.rook.io/do-not-reconcile"


def settled(namespace: str, cluster: ClusterView) -> Health:
    found = cluster.find(crds.CLUSTER.query(namespace))
    operators = [one for one in cluster.find(rook.OPERATORS) if rook.watches(one, namespace)]
    if not found or not operators:
        missing = "Rook operator" if found else "CephCluster"
        return Health("failed", f"there is no {missing} for {namespace}")
    health = cluster_health(found[0], cluster)
    if health.state != "ready" or dig(found[0], "spec", "external", "enable"):
        return health
    reason = next(_outstanding(found[0], operators[0], cluster), "")
    return Health("waiting", reason) if reason else health


def _outstanding(ceph: Json, operator: Json, cluster: ClusterView) -> Iterator[str]:
    namespace, image = Ref.of(ceph).namespace, versions.ceph_image(ceph)
    if dig(ceph, "status", "version", "image") != image:
        yield f"Rook has not started on {image}"
    wanted = {
        "rook-version": version_numbers(rook.version_of(operator)),
        "ceph-version": versions.running_ceph(ceph),
    }
    query = Query("apps/v1", "Deployment", namespace, labels={"rook_cluster": namespace})
    for daemon in cluster.find(query):
        name, labels = Ref.of(daemon).name, labels_of(daemon)
        if _LEFT_ALONE in labels or dig(daemon, "spec", "replicas") == 0:
            continue
        for label, version in wanted.items():
            if label in labels and version_numbers(labels[label])[: len(version)] != version:
                yield f"Rook has not updated {name}, which has {label} {labels[label]}"
        if (health := deployment_health(daemon, cluster)).state != "ready":
            yield f"{name}: {health.reason}"
    if observed.is_rotating(ceph, ("mgr", "osd")):  # on an older Ceph, Rook leaves the mons' key
        generation = observed.asked_generation(ceph)
        yield f"Rook has not given every daemon a key of generation {generation}"
