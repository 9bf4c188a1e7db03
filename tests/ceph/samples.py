"""Manifests and live objects that several Ceph tests start from."""

from tests.support.manifests import manifest, with_spec
from tests.support.rules import obj as obj

NEWEST, OLDEST = "v1.20.6", "v1.16.6"
VERSIONS = (NEWEST, "v1.19.10", "v1.18.11", "v1.17.9", OLDEST)
OLD_CEPH = "v19.2.3"  # for Rook before 1.19, which cannot manage the keys of a later one

# Without the CRDs, which take most of the time that rendering takes.
OPERATOR = manifest(
    "KubernetesRookCephOperator",
    "rook",
    {"namespace": "rook-ceph", "operatorVersion": NEWEST, "crdsEnabled": False},
)
CLUSTER = manifest(
    "KubernetesRookCephCluster",
    "ceph",
    {
        "namespace": "rook-ceph",
        "helmChartVersion": NEWEST,
        "cephImage": {"tag": "v19.2.6"},
        "cluster": {"storage": {"deviceFilter": "^sd[b-d]$"}},
        "blockPools": [{"name": "volumes", "storageClass": {"name": "block"}}],
        "filesystems": [{"name": "shared", "storageClass": {"name": "file"}}],
        "objectStores": [{"name": "s3", "storageClass": {"name": "bucket"}}],
    },
)
REFUSED_PODS = dict.fromkeys(
    ("pods.security", "pods.serviceAccount"), "refused: see test_locked_down.py"
)
DEVICE_SET = {"name": "data", "size": "100Gi", "storageClass": "gp3"}


def ceph(changes=None, **spec):
    changes = (changes or {}) | spec
    is_old = changes.get("helmChartVersion") in VERSIONS[2:]
    return with_spec(CLUSTER, ({"cephImage.tag": OLD_CEPH} if is_old else {}) | changes)


def storage(**selection):
    return ceph({"cluster.storage": selection})


def rook(changes=None, **spec):
    return with_spec(OPERATOR, (changes or {}) | spec)


def node(name, labels=None, taints=()):
    labels = {"kubernetes.io/hostname": name} | (labels or {})
    return obj("v1", "Node", name, labels=labels, spec={"taints": list(taints)})


def volume(driver="rbd", cluster="rook-ceph", policy="Delete", **attributes):
    """Bound to the claim shop/orders."""
    csi = {
        "driver": f"rook-ceph.{driver}.csi.ceph.com",
        "volumeHandle": "handle",
        "volumeAttributes": {"clusterID": cluster, **attributes},
    }
    spec = {
        "accessModes": ["ReadWriteOnce"],
        "capacity": {"storage": "1Gi"},
        "claimRef": {"namespace": "shop", "name": "orders"},
        "persistentVolumeReclaimPolicy": policy,
        "csi": csi,
    }
    return obj("v1", "PersistentVolume", "pvc-1", spec=spec)


def checks(*warnings, errors=(), health=None, **messages):
    """A CephCluster's `status.ceph`, as Rook copies it from Ceph."""
    levels = dict.fromkeys((*warnings, *messages), "HEALTH_WARN")
    levels |= dict.fromkeys(errors, "HEALTH_ERR")
    return {
        "health": health or ("HEALTH_ERR" if errors else "HEALTH_WARN" if levels else "HEALTH_OK"),
        "details": {
            name: {"severity": level, "message": messages.get(name, "so")}
            for name, level in levels.items()
        },
    }


OUTAGE = checks(
    "OSD_DOWN",
    "PG_DEGRADED",
    PG_AVAILABILITY="Reduced data availability: 45 pgs inactive, 8 pgs down",
)


def listed(**devices):
    return storage(nodes=[{"name": name, "devices": disks} for name, disks in devices.items()])


def sets(**changes):
    return storage(deviceSets=[DEVICE_SET | changes])
