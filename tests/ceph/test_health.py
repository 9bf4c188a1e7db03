"""When Rook's objects count as ready, and what is said when they do not."""

import pytest

from moorage.base.objects import merge
from tests.ceph.samples import OUTAGE, ceph, checks, obj, rook
from tests.support.manifests import blueprint
from tests.support.scenes import StaticCluster

READY = {"phase": "Ready", "observedGeneration": 2, "ceph": {"health": "HEALTH_OK"}}
OSD = obj(
    "v1",
    "Pod",
    "osd-0",
    "rook-ceph",
    {"app": "rook-ceph-osd"},
    status={"conditions": [{"type": "Ready", "status": "True"}]},
)


def judge(kind, status, cluster=(OSD,), **metadata):
    live = obj("ceph.rook.io/v1", kind, "x", "rook-ceph", status=status)
    live = merge(live, {"metadata": {"generation": 2, **metadata}})
    return blueprint(ceph()).health[kind](live, StaticCluster(cluster))


def reporting(health):
    details = {"MON_DOWN": {"severity": health, "message": "1/3 down"}}
    return READY | {"ceph": {"health": health, "details": details}}


@pytest.mark.parametrize(
    ("status", "state", "words"),
    [
        (READY, "ready", ""),
        (None, "waiting", "is a Rook operator watching rook-ceph?"),
        (READY | {"observedGeneration": 1}, "waiting", "still working"),
        ({"phase": "Progressing", "message": "Configuring mons"}, "waiting", "Configuring mons"),
        ({"phase": "Progressing", "state": "Error", "message": "no quorum"}, "failed", "no quorum"),
        (READY | {"ceph": {}}, "waiting", "not reported its health"),
        (reporting("HEALTH_WARN"), "ready", "HEALTH_WARN; MON_DOWN: 1/3 down"),
        (reporting("HEALTH_ERR"), "failed", "HEALTH_ERR; MON_DOWN: 1/3 down"),
        (reporting("HEALTH_ERR") | {"observedGeneration": 1}, "failed", "HEALTH_ERR; MON_DOWN"),
        (reporting("HEALTH_ERR") | {"phase": "Progressing"}, "failed", "HEALTH_ERR; MON_DOWN"),
        (reporting("HEALTH_ERR") | {"state": "Error", "message": "no"}, "failed", "down; Rook: no"),
    ],
)
def test_cluster(status, state, words):
    health = judge("CephCluster", status)
    assert health.state == state
    assert words in health.reason
    assert (health.grace_seconds > 0) == (state == "failed")


def unavailable(states, *others, minutes=60):
    """With the overall health unchanged for so long."""
    times = {"lastChanged": "2026-01-02T00:00:00Z"}
    times["lastChecked"] = f"2026-01-02T{minutes // 60:02}:{minutes % 60:02}:00Z"
    return checks(*others, PG_AVAILABILITY=f"Reduced data availability: {states}") | times


@pytest.mark.parametrize(
    ("report", "state"),
    [
        (OUTAGE, "failed"),
        (OUTAGE | {"health": "HEALTH_OK"}, "failed"),  # muted
        (unavailable("1 pg inactive", minutes=0), "failed"),
        (unavailable("1 pg peering, 3 pgs stale", minutes=0), "failed"),
        (unavailable("2 pgs inactive, 1 pg peering", minutes=1), "ready"),
        (unavailable("3 pgs peering"), "failed"),
        (unavailable("1 pg inactive, 3 pgs peering", "AUTH_INSECURE_KEYS_ALLOWED"), "ready"),
        (unavailable("45 pgs inactive, 3 pgs peering", "OSD_DOWN"), "failed"),
        (unavailable("3 pgs peering", "SLOW_OPS"), "failed"),
        (checks("OSD_DOWN", "PG_DEGRADED"), "ready"),
        (checks(errors=["OSD_FULL"], health="HEALTH_WARN"), "failed"),
        (checks(errors=["AUTH_INSECURE_SERVICE_TICKETS"], health="HEALTH_WARN"), "ready"),
    ],
)
def test_a_cluster_is_ready_only_while_it_serves(report, state):
    health = judge("CephCluster", READY | {"ceph": report})
    assert health.state == state
    assert all(name in health.reason for name in report["details"])
    assert (health.grace_seconds > 0) == (state == "failed")


@pytest.mark.parametrize(("generation", "state"), [(1, "waiting"), (2, "failed")])
def test_old_keys_are_no_failure_before_the_metadata_servers_have_theirs(generation, state):
    def keyed(kind, number, *roles, **status):
        status["cephx"] = {role: {"keyGeneration": number} for role in roles}
        return obj("ceph.rook.io/v1", kind, "x", "rook-ceph", status=status)

    report = checks(errors=["AUTH_INSECURE_SERVICE_KEY_TYPE"])
    live = keyed("CephCluster", 2, "mon", "mgr", "osd", ceph=report)
    daemon = {"keyRotationPolicy": "KeyGeneration", "keyGeneration": 2}
    live["spec"] = {"security": {"cephx": {"daemon": daemon}}}
    others = StaticCluster([OSD, keyed("CephFilesystem", generation, "daemon")])
    assert blueprint(ceph()).health["CephCluster"](live, others).state == state


@pytest.mark.parametrize(
    ("asked", "also", "state", "words"),
    [
        (1, [], "failed", "Set spec.cluster.daemonKeyGeneration: 2"),
        (2, [], "waiting", "Rook is replacing the keys"),
        (2, ["OSD_FULL"], "failed", "OSD_FULL"),
    ],
)
def test_old_keys_are_a_failure_unless_rook_is_replacing_them(asked, also, state, words):
    details = {
        name: {"severity": "HEALTH_ERR"} for name in ("AUTH_INSECURE_SERVICE_TICKETS", *also)
    }
    details["AUTH_INSECURE_CLIENT_KEY_TYPE"] = {"severity": "HEALTH_WARN"}
    status = READY | {
        "ceph": {"health": "HEALTH_ERR", "details": details},
        "cephx": {role: {"keyGeneration": 1} for role in ("mon", "mgr", "osd")},
    }
    daemon = {"keyRotationPolicy": "KeyGeneration", "keyGeneration": asked}
    spec = {"security": {"cephx": {"daemon": daemon}}}
    live = obj("ceph.rook.io/v1", "CephCluster", "x", "rook-ceph", spec=spec, status=status)
    health = blueprint(ceph()).health["CephCluster"](live, StaticCluster([OSD]))
    assert health.state == state
    assert words in health.reason


def test_a_ready_cluster_without_an_osd_is_not():
    health = judge("CephCluster", READY, cluster=())
    assert health.state == "waiting"
    assert "no OSD is running" in health.reason


@pytest.mark.parametrize(
    "kind", ["CephBlockPool", "CephFilesystem", "CephFilesystemSubVolumeGroup", "CephObjectStore"]
)
def test_pools(kind):
    assert judge(kind, READY).state == "ready"
    assert judge(kind, {"phase": "Ready"}).state == "ready"
    assert judge(kind, READY | {"observedGeneration": 1}).state == "waiting"
    assert judge(kind, None).state == "waiting"
    assert judge(kind, {"phase": "Failure"}).state == "failed"


def test_a_blocked_deletion_says_what_blocks_it():
    blocked = {"type": "PoolDeletionIsBlocked", "status": "True", "message": "pool has images"}
    health = judge("CephBlockPool", READY | {"conditions": [blocked]}, deletionTimestamp="then")
    assert (health.state, health.reason) == ("failed", "it is being deleted; pool has images")


@pytest.mark.parametrize(
    ("status", "is_wiping", "words"),
    [
        (None, False, "while Ceph is not up"),
        (reporting("HEALTH_ERR"), False, "while Ceph is in HEALTH_ERR"),
        (reporting("HEALTH_WARN"), False, None),
        ({"ceph": {"health": "HEALTH_ERR", "details": {"MDS_ALL_DOWN": {}}}}, False, None),
        (None, True, None),
    ],
)
def test_pools_cannot_go_while_ceph_is_down(status, is_wiping, words):
    live = obj("ceph.rook.io/v1", "CephCluster", "x", "rook-ceph", status=status)
    if is_wiping:
        policy = {"cleanupPolicy": {"confirmation": "yes-really-destroy-data"}}
        live = merge(live, {"metadata": {"deletionTimestamp": "then"}, "spec": policy})
    pool = obj("ceph.rook.io/v1", "CephBlockPool", "volumes", "rook-ceph")
    for step in blueprint(ceph()).teardown[:2]:
        health = step.obstacle(pool, StaticCluster([live]))
        assert words in health.reason if words else health is None


def test_a_driver_is_as_healthy_as_its_workloads():
    def judge_driver(*workloads):
        driver = obj("csi.ceph.io/v1", "Driver", "rbd", "rook-ceph")
        return blueprint(rook()).health["Driver"](driver, StaticCluster(workloads))

    def workload(kind, name, **status):
        return obj("apps/v1", kind, name, "rook-ceph", status={"observedGeneration": 1, **status})

    def plugins(available):
        counts = {"desiredNumberScheduled": 3, "updatedNumberScheduled": 3}
        return workload("DaemonSet", "rbd-nodeplugin", numberAvailable=available, **counts)

    provisioner = workload("Deployment", "rbd-ctrlplugin", updatedReplicas=1, availableReplicas=1)
    assert "has not made Deployment rbd-ctrlplugin" in judge_driver().reason
    assert "rbd-nodeplugin: 2 of 3 pods ready" in judge_driver(provisioner, plugins(2)).reason
    assert judge_driver(provisioner, plugins(3)).state == "ready"
