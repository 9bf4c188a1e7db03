"""What Rook and the CSI operator make of their objects, by the naming rules of Rook 1.20."""

from moorage.base.objects import Query, Ref, dig

POOL_KINDS = ("CephBlockPool", "CephFilesystem", "CephFilesystemSubVolumeGroup", "CephObjectStore")
_SERVED = [
    *(("ceph.rook.io/v1", kind) for kind in ("CephCluster", *POOL_KINDS)),
    *(("csi.ceph.io/v1", kind) for kind in ("Driver", "ClientProfile", "CephConnection")),
]
WIPE = "yes-really-destroy-data"


def _object(api_version, kind, name, namespace, labels=None, **fields):
    metadata = {"name": name, "namespace": namespace, "labels": labels or {}}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def _pod_spec(placement=None, resources=None):
    container = {"name": "daemon", "image": "daemon", "resources": resources or {}}
    spec = {"containers": [container]} | (placement or {})
    affinity = spec.pop("nodeAffinity", None)
    return spec | {"affinity": {"nodeAffinity": affinity}} if affinity else spec


def _daemon(namespace, role, name, placement, resources):
    labels = {"app": f"rook-ceph-{role}", "rook_cluster": namespace}
    spec = _pod_spec(placement, resources)
    return _object("v1", "Pod", f"rook-ceph-{role}-{name}", namespace, labels, spec=spec)


def _service(namespace, name, role, port):
    spec = {"selector": {"app": f"rook-ceph-{role}"}, "ports": [{"port": port}]}
    return _object("v1", "Service", name, namespace, spec=spec)


def _secret(namespace, name, *keys):
    return _object("v1", "Secret", name, namespace, data=dict.fromkeys(keys, "eA=="))


def _cluster_parts(spec, namespace):
    sets = dig(spec, "storage", "storageClassDeviceSets", default=[])
    for role in ("mon", "mgr", "osd"):
        own = sets[0]["placement"] if sets and role == "osd" else dig(spec, "placement", role)
        placement = dig(spec, "placement", "all", default={}) | (own or {})
        yield _daemon(namespace, role, "a", placement, dig(spec, "resources", role))
    claims = {f"{one['name']}-data-0": one["volumeClaimTemplates"][0] for one in sets}
    claims["rook-ceph-mon-a"] = dig(spec, "mon", "volumeClaimTemplate")
    for name, template in claims.items():
        if template:
            yield _object("v1", "PersistentVolumeClaim", name, namespace, spec=template["spec"])
    yield _secret(namespace, "rook-ceph-mon", "ceph-username", "ceph-secret")
    yield _object("v1", "ConfigMap", "rook-ceph-mon-endpoints", namespace, data={"data": ""})
    for driver in ("rbd", "cephfs"):
        for role in ("provisioner", "node"):
            yield _secret(namespace, f"rook-csi-{driver}-{role}", "userID", "userKey")
    if dig(spec, "dashboard", "enabled"):
        port = dig(spec, "dashboard", "port") or (8443 if dig(spec, "dashboard", "ssl") else 7000)
        yield _service(namespace, "rook-ceph-mgr-dashboard", "mgr", port)
        yield _secret(namespace, "rook-ceph-dashboard-password", "password")


def _driver_parts(spec, name, namespace):
    for kind, role, key in (
        ("Deployment", "ctrlplugin", "controllerPlugin"),
        ("DaemonSet", "nodeplugin", "nodePlugin"),
    ):
        labels = {"app": f"{name}-{role}"}
        pod = _pod_spec({part: spec[key][part] for part in ("serviceAccountName", "tolerations")})
        workload = {
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": pod},
        }
        yield _object("apps/v1", kind, f"{name}-{role}", namespace, spec=workload)


def made(obj):
    """One pod of each daemon, with the Services, Secrets and claims that go with them."""
    ref, spec = Ref.of(obj), obj.get("spec")
    if ref.kind == "CephCluster":
        yield from _cluster_parts(spec, ref.namespace)
    elif ref.kind == "Driver":
        yield from _driver_parts(spec, ref.name, ref.namespace)
    elif ref.kind in ("CephFilesystem", "CephObjectStore"):
        role, server = (
            ("rgw", spec["gateway"]) if "gateway" in spec else ("mds", spec["metadataServer"])
        )
        yield _daemon(ref.namespace, role, ref.name, server.get("placement"), server["resources"])
        if role == "rgw":
            yield _service(ref.namespace, f"rook-ceph-rgw-{ref.name}", role, server["port"])


def _find(cluster, api_version, kind, namespace=""):
    return cluster.client.find(Query(api_version, kind, namespace))


def _is_leaving(obj):
    return bool(obj["metadata"].get("deletionTimestamp"))


def _set_finalizers(cluster, obj, *finalizers):
    if obj["metadata"].get("finalizers", []) != list(finalizers):
        cluster.edit(obj, {"metadata": {"finalizers": list(finalizers)}})


def _make_parts(cluster, obj):
    owner = {key: obj[key] for key in ("apiVersion", "kind")}
    owner |= {key: obj["metadata"][key] for key in ("name", "uid")}
    for part in made(obj):
        if not cluster.client.get(Ref.of(part)):
            part["metadata"]["ownerReferences"] = [owner]
            cluster.put(part)


def _remove_parts(cluster, obj):
    """The garbage collector would, but it takes half a minute to learn of a new kind."""
    for part in made(obj):
        if live := cluster.client.get(Ref.of(part)):
            cluster.client.delete(live)


def _reconcile(cluster, obj, **status):
    generation = obj["metadata"]["generation"]
    if dig(obj, "status", "observedGeneration") != generation:
        _set_finalizers(cluster, obj, f"{obj['kind'].lower()}.ceph.rook.io")
        _make_parts(cluster, obj)
        cluster.set_status(obj, {"phase": "Ready", "observedGeneration": generation, **status})


def _tell_csi(cluster, ceph, operator_namespace):
    """Rook gives these no owner, and never removes them."""
    name = ceph["metadata"]["namespace"]
    for kind, spec in (
        ("CephConnection", {"monitors": ["127.0.0.1:6789"]}),
        ("ClientProfile", {"cephConnectionRef": {"name": name}}),
    ):
        obj = _object("csi.ceph.io/v1", kind, name, operator_namespace, spec=spec)
        if kind == "ClientProfile":
            obj["metadata"]["finalizers"] = ["csi.ceph.com/cleanup"]
        if cluster.client.resource(obj["apiVersion"], kind):
            cluster.put(obj)


def _wipe(cluster, ceph):
    namespace, labels = ceph["metadata"]["namespace"], {"app": "rook-ceph-cleanup"}
    pod = _pod_spec({"restartPolicy": "Never", "serviceAccountName": "rook-ceph-default"})
    spec = {"template": {"spec": pod}}
    cluster.put(_object("batch/v1", "Job", "cluster-cleanup-job-a", namespace, labels, spec=spec))


def _lets_go(cluster, pool):
    """Only while Ceph answers, or once the cluster is being deleted with its data."""
    return all(
        dig(ceph, "status", "ceph", "health") in ("HEALTH_OK", "HEALTH_WARN")
        or (_is_leaving(ceph) and dig(ceph, "spec", "cleanupPolicy", "confirmation") == WIPE)
        for ceph in _find(cluster, "ceph.rook.io/v1", "CephCluster", Ref.of(pool).namespace)
    )


def _run_clusters(cluster, operator_namespace):
    pools = [obj for kind in POOL_KINDS for obj in _find(cluster, "ceph.rook.io/v1", kind)]
    for pool in pools:
        if not _is_leaving(pool):
            _reconcile(cluster, pool)
        elif _lets_go(cluster, pool):
            _remove_parts(cluster, pool)
            _set_finalizers(cluster, pool)
    for ceph in _find(cluster, "ceph.rook.io/v1", "CephCluster"):
        if not _is_leaving(ceph):
            if "status" not in ceph:
                _tell_csi(cluster, ceph, operator_namespace)
            new = {"health": "HEALTH_OK", "fsid": ceph["metadata"]["uid"]}
            _reconcile(cluster, ceph, state="Created", ceph=dig(ceph, "status", "ceph") or new)
        elif all(Ref.of(pool).namespace != Ref.of(ceph).namespace for pool in pools):
            _remove_parts(cluster, ceph)
            _set_finalizers(cluster, ceph)
            if dig(ceph, "spec", "cleanupPolicy", "confirmation") == WIPE:
                _wipe(cluster, ceph)


def _ownerless(drivers, namespace):
    """Made again for as long as the CSI operator and the provisioners run, and never removed."""
    leases = ["0a62cc8a.ceph.io"]
    for name in (Ref.of(driver).name for driver in drivers):
        yield _object("storage.k8s.io/v1", "CSIDriver", name, "", spec={})
        dashed = name.replace(".", "-")
        leases += [dashed, f"external-attacher-leader-{dashed}"]
    for name in leases:
        yield _object("coordination.k8s.io/v1", "Lease", name, namespace, spec={})


def _run_drivers(cluster, namespace):
    drivers = _find(cluster, "csi.ceph.io/v1", "Driver", namespace)
    for obj in _ownerless(drivers, namespace):
        if not cluster.client.get(Ref.of(obj)):
            cluster.put(obj)
    for driver in drivers:
        _make_parts(cluster, driver)
    for profile in filter(
        _is_leaving, _find(cluster, "csi.ceph.io/v1", "ClientProfile", namespace)
    ):
        _set_finalizers(cluster, profile)


def failing_rook(cluster):
    """A role for a Rook with a lasting error: each retry shows as progress until it fails again."""
    for ceph in _find(cluster, "ceph.rook.io/v1", "CephCluster"):
        is_retry = dig(ceph, "status", "state") == "Error"
        state, message = ("Creating", "Configuring Mons") if is_retry else ("Error", "no quorum")
        cluster.set_status(ceph, {"phase": "Progressing", "state": state, "message": message})


def rook_operator(cluster):
    """A role for `cluster.playing`, beside `roles.kubelet`. Idle without an operator Deployment."""
    for deployment in _find(cluster, "apps/v1", "Deployment"):
        if deployment["metadata"]["name"] == "rook-ceph-operator":
            if not all(cluster.client.resource(*kind) for kind in _SERVED):
                cluster.client.forget_kinds()
            _run_clusters(cluster, deployment["metadata"]["namespace"])
            _run_drivers(cluster, deployment["metadata"]["namespace"])
