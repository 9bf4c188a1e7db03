"""Every Ceph rule, on small objects of our own. test_hazards.py runs them on the charts'."""

from moorage.base.objects import merge
from moorage.blueprint import LiveRelease
from tests.ceph.samples import ceph, node, rook, volume
from tests.support.rules import FIXED_CLASS, Case, claim_spec, each, obj, pods_of

NAMESPACE = "rook-ceph"
RBD = "rook-ceph.rbd.csi.ceph.com"
REAL = {"sandbox": False}


def cluster(name="ceph", namespace=NAMESPACE, status=None, **spec):
    usual = {
        "dataDirHostPath": "/var/lib/rook",
        "cephVersion": {"image": "ceph:v19.2.6"},
        "mon": {"count": 3},
        "storage": {"useAllNodes": True, "deviceFilter": "^sdb$"},
    }
    made = obj("ceph.rook.io/v1", "CephCluster", name, namespace, spec=merge(usual, spec))
    return made | {"status": status}


def disks(**storage):
    return cluster(storage=storage)


def device_set(count=3, **claim):
    one = {"name": "a", "count": count, "volumeClaimTemplates": [{"spec": claim_spec(**claim)}]}
    return disks(storageClassDeviceSets=[one])


def mon_volume(**claim):
    return cluster(mon={"volumeClaimTemplate": {"spec": claim_spec(**claim)}})


def image(tag):
    return cluster(cephVersion={"image": f"ceph:{tag}"})


def keyed(tag, asked=None, reached=None, errors=()):
    """`asked` is the key generation in its spec, and `reached` the one in its status."""
    daemon = {"keyRotationPolicy": "KeyGeneration", "keyGeneration": asked} if asked else {}
    status = {
        "cephx": {role: {"keyGeneration": reached} for role in ("mon", "mgr", "osd")},
        "ceph": {"details": {name: {"severity": "HEALTH_ERR"} for name in errors}},
    }
    spec = {"cephVersion": {"image": f"ceph:{tag}"}, "security": {"cephx": {"daemon": daemon}}}
    return cluster(status=status, **spec)


def on_host(*public):
    return cluster(network={"provider": "host", "addressRanges": {"public": list(public)}})


def pool(size=3, **spec):
    spec |= {"replicated": {"size": size}}
    return obj("ceph.rook.io/v1", "CephBlockPool", "volumes", NAMESPACE, spec=spec)


def store(data_chunks=2, domain="host", preserved=True):
    data = {"erasureCoded": {"dataChunks": data_chunks, "codingChunks": 1}, "failureDomain": domain}
    spec = {"dataPool": data, "preservePoolsOnDelete": preserved}
    return obj("ceph.rook.io/v1", "CephObjectStore", "s3", NAMESPACE, spec=spec)


def filesystem(pool_name):
    spec = {"dataPools": [{"name": pool_name, "replicated": {"size": 3}}]}
    return obj("ceph.rook.io/v1", "CephFilesystem", "shared", NAMESPACE, spec=spec)


def storage_class(name="block", provisioner=RBD, is_default="false"):
    annotations = {"storageclass.kubernetes.io/is-default-class": is_default}
    made = obj("storage.k8s.io/v1", "StorageClass", name, provisioner=provisioner)
    return merge(made, {"metadata": {"annotations": annotations}})


def operator(version="v1.20.6", namespace=NAMESPACE):
    spec = pods_of({"name": "rook-ceph-operator", "image": f"rook/ceph:{version}"})
    return obj("apps/v1", "Deployment", "rook-ceph-operator", namespace, spec=spec)


def installed(name, version, **values):
    return {"releases": {name: LiveRelease("chart", version, values)}}


def change(before, after, *hazards, **rest):
    return Case([before] if before else [], [after], list(hazards), **rest)


BASE = cluster()
NODES = [node("a"), node("b"), node("c"), operator()]
TOLERANT = cluster(placement={"osd": {"tolerations": [{"operator": "Exists"}]}})
ALL_DISKS = disks(deviceFilter=None, useAllDevices=True)
IN_POOL = volume(pool="volumes")
RACKS = {"failureDomain": "rack"}
STRICT = obj(
    "v1", "Namespace", NAMESPACE, labels={"pod-security.kubernetes.io/enforce": "baseline"}
)
OWNER = {"csi.ceph.io/ownerref": f'{{"Namespace":"{NAMESPACE}","Name":"{RBD}"}}'}
LEFT_BEHIND = merge(
    obj("storage.k8s.io/v1", "CSIDriver", RBD), {"metadata": {"annotations": OWNER}}
)

CLUSTER = {
    "a new cluster": Case([], [BASE, pool(), store()], [], cluster=NODES, scene=REAL),
    "no change": Case([BASE, pool(), store()], [BASE, pool(), store()], []),
    "every disk": change(None, ALL_DISKS, "format-all-disks"),
    "every disk with consent": change(
        None, ALL_DISKS, manifest=ceph({"cluster.storage": {"useAllDevices": True}})
    ),
    "another filter": change(BASE, disks(deviceFilter="^sd"), "widen-disks"),
    "more nodes": change(BASE, TOLERANT, "widen-disks"),
    "fewer nodes": change(TOLERANT, BASE, says="cannot start again"),
    "fewer disks": change(ALL_DISKS, BASE, says="removes no OSD"),
    "a metadata device": change(BASE, disks(config={"metadataDevice": "sdc"}), "widen-disks"),
    "other clusters' disks": change(
        BASE, cluster(cleanupPolicy={"wipeDevicesFromOtherClusters": True}), "widen-disks"
    ),
    "encryption": change(BASE, disks(config={"encryptedDevice": "true"}), "change-encryption"),
    "fewer claims": change(device_set(), device_set(2), "shrink-device-set"),
    "more and larger claims": change(
        device_set(), device_set(4, size="1Ti"), says="allowOsdCrushWeightUpdate"
    ),
    "smaller claims": change(device_set(), device_set(size="1Gi"), "shrink-volume"),
    "claims of another class": change(
        device_set(), device_set(storage_class="fast"), "change-storage-class"
    ),
    "claims that cannot grow": change(
        device_set(), device_set(size="1Ti"), "volume-cannot-grow", cluster=[FIXED_CLASS]
    ),
    "a smaller mon volume": change(mon_volume(), mon_volume(size="1Gi"), "shrink-volume"),
    "one mon": change(BASE, cluster(mon={"count": 1}), "single-mon"),
    "fewer mons": change(cluster(mon={"count": 5}), BASE, says="mons go from 5 to 3"),
    "another name": change(BASE, cluster("other"), "rename-cluster!"),
    "another folder": change(BASE, cluster(dataDirHostPath="/srv"), "change-data-dir!"),
    "host networking": change(BASE, cluster(network={"provider": "host"}), "change-network"),
    "arming the wipe": change(BASE, cluster(cleanupPolicy={"confirmation": "y"}), "arm-cleanup!"),
    "removing an empty pool": Case([pool()], [], ["remove-pool"]),
    "removing a pool in use": Case([pool()], [], ["remove-pool!"], cluster=[IN_POOL]),
    "renaming a data pool": change(filesystem("a"), filesystem("b"), "remove-pool"),
    "one copy": change(pool(), pool(1), "single-copy"),
    "one copy, as before": change(pool(1), pool(1)),
    "fewer copies": change(pool(), pool(2), says="goes from 3 copies to 2 copies"),
    "other chunks": change(store(), store(4), "change-erasure-coding!"),
    "moving chunks": change(store(), store(domain="rack"), "move-data!"),
    "a move that Rook ignores": change(pool(), pool(**RACKS), "move-data!"),
    "a move that Rook makes": change(pool(), pool(**RACKS, enableCrushUpdates=True), "move-data"),
    "unprotecting a store": change(store(), store(preserved=False), "unprotect-pools"),
    "the usable share": change(None, store(), says="67% of its raw space"),
    "more mons than nodes": change(
        BASE, cluster(mon={"count": 5}), "too-few-nodes", cluster=NODES, scene=REAL
    ),
    "more copies than nodes": Case(
        [BASE], [BASE, pool(4)], ["too-few-nodes"], cluster=NODES, scene=REAL
    ),
    "a lost node": change(BASE, BASE, says="warning: 3 mons", cluster=NODES[1:], scene=REAL),
    "a taken namespace": change(None, BASE, "shared-namespace!", cluster=[cluster("other")]),
    "a taken folder": change(None, BASE, "shared-data-dir", cluster=[cluster(namespace="other")]),
    "a neighbour": change(None, BASE, cluster=[cluster(namespace="other", dataDirHostPath="/srv")]),
    "a second default class": change(
        None,
        storage_class(is_default="true"),
        "second-default-class",
        cluster=[storage_class("theirs", "other", "true")],
    ),
    "another operator": change(
        storage_class(), storage_class(provisioner="ops.rbd.csi.ceph.com"), "change-operator"
    ),
    "no operator": change(BASE, BASE, says="no Rook operator runs in rook-ceph", scene=REAL),
    "an older operator": change(
        BASE, BASE, says="Upgrade the operator first", cluster=[operator("v1.19.10")]
    ),
    "no driver": change(None, storage_class(), says="no driver", cluster=NODES, scene=REAL),
    "a driver that is gone": change(
        None, storage_class(), says="no driver", cluster=[*NODES, LEFT_BEHIND], scene=REAL
    ),
    "no privileges": change(BASE, BASE, says="refuses Ceph's pods", cluster=[STRICT]),
    "the next chart": change(BASE, BASE, scene=installed("ceph", "v1.19.10")),
    "a skipped chart": change(BASE, BASE, "skip-rook-version", scene=installed("ceph", "v1.18.11")),
    "an older Ceph": change(BASE, image("v19.2.3"), "downgrade-ceph"),
    "a newer Ceph": change(BASE, image("v20.2.4")),
    "Ceph moved by a default": change(
        BASE, image("v20.2.4"), "omitted-version!", manifest=ceph(cephImage={})
    ),
    "new keys for a new cluster": change(None, keyed("v19.2.6")),
    "old keys": change(keyed("v19.2.3"), keyed("v19.2.6"), "unrotated-keys"),
    "old keys, by another major": change(keyed("v19.2.3"), keyed("v20.2.4"), "unrotated-keys"),
    "old keys, on Ceph 20": change(keyed("v20.2.2"), keyed("v20.2.4-20260818"), "unrotated-keys"),
    "old keys, by a floating tag": change(keyed("v19.2.3"), keyed("v19"), "unrotated-keys"),
    "the first generation": change(keyed("v19.2.3"), keyed("v19.2.6", 1), "unrotated-keys"),
    "keys rotated earlier": change(keyed("v19.2.3", 2), keyed("v19.2.6", 2), "unrotated-keys"),
    "keys rotated by hand": change(
        keyed("v19.2.3", None, 4), keyed("v19.2.6", 4), "unrotated-keys"
    ),
    "new keys": change(keyed("v19.2.3", None, 1), keyed("v19.2.6", 2)),
    "short of the new keys": change(keyed("v19.2.3"), keyed("v19.2.5")),
    "old keys that were left": change(
        keyed("v19.2.6", None, 1, ["AUTH_INSECURE_SERVICE_TICKETS"]),
        keyed("v19.2.6"),
        says="daemonKeyGeneration: 2",
    ),
    "a lower generation": change(keyed("v19.2.6", 3), keyed("v19.2.6", 2), says="Set it to 3"),
    "a removed generation": change(
        keyed("v19.2.6", 3),
        BASE,
        says="Set it to 3",
        scene=installed("ceph", "v1.20.6", cephClusterSpec=keyed("v19.2.6", 3)["spec"]),
    ),
    "an operator that lacks the keys": change(
        None, BASE, says="error: spec.cephImage.tag: Rook 1.20.2", cluster=[operator("v1.20.2")]
    ),
    "other ranges": change(on_host("10.0.0.0/8"), on_host("10.1.0.0/16"), "change-network"),
    "a further range": change(on_host("10.0.0.0/16"), on_host("10.0.0.0/16", "10.1.0.0/16")),
    "the newer protocol": change(
        BASE, cluster(network={"connections": {"requireMsgr2": True}}), says="Mount them again"
    ),
    "destroy": Case([BASE], None, ["destroy-ceph!"]),
    "destroy with the data": Case([BASE], None, [], scene={"delete_data": True}),
    "destroy under a volume": Case(
        [BASE], None, ["storage-in-use!"], cluster=[IN_POOL], scene={"delete_data": True}
    ),
}

DRIVER = obj("csi.ceph.io/v1", "Driver", RBD, NAMESPACE)
OPERATOR = {
    "no change": Case([operator(), DRIVER], [operator(), DRIVER], [], cluster=[BASE, IN_POOL]),
    "destroy": Case([operator()], None, []),
    "destroy under a cluster": Case([operator()], None, ["abandon-clusters"], cluster=[BASE]),
    "a second one": change(None, operator(), "second-operator", cluster=[operator(namespace="b")]),
    "an unused driver": Case([DRIVER], [], []),
    "a driver in use": Case([DRIVER], [], ["remove-driver"], cluster=[IN_POOL]),
    "the next minor": change(operator("v1.19.5"), operator(), cluster=[BASE]),
    "before the drivers' handover": change(operator("v1.19.4"), operator(), "skip-rook-version"),
    "a skipped minor": change(operator("v1.18.11"), operator(), "skip-rook-version"),
    "a skipped chart under a pinned image": change(
        operator(),
        operator(),
        "skip-rook-version",
        scene=installed("rook", "v1.18.11", crds={"enabled": False}),
    ),
    "an older patch": change(operator(), operator("v1.20.5"), "downgrade-rook"),
    "too old a Ceph": change(
        operator("v1.18.11"), operator("v1.19.10"), "ceph-too-old", cluster=[image("v18.2.7")]
    ),
    "a patch that lacks the keys": change(
        operator("v1.19.10"),
        operator("v1.20.2"),
        says="error: spec.operatorVersion",
        cluster=[BASE],
    ),
    "giving up the CRDs": change(
        operator(), operator(), "abandon-crds", scene=installed("rook", "v1.20.6")
    ),
    "one node": change(None, DRIVER, says="Set it to 1", cluster=NODES[:1], scene=REAL),
    "no privileges": change(None, operator(), says="refuses Ceph's pods", cluster=[STRICT]),
}


@each(CLUSTER)
def test_cluster(case):
    case.check(ceph())


@each(OPERATOR)
def test_operator(case):
    case.check(rook())
