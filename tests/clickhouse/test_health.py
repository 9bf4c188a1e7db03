"""The operator's "Completed" is not enough, and an aborted task is tried again."""

import pytest

from moorage.base.objects import merge
from moorage.components.clickhouse.server.object_kinds.health import health
from moorage.components.clickhouse.server.object_kinds.tasks import with_task_id
from tests.clickhouse.operator_model import made
from tests.support.manifests import manifest, planned
from tests.support.paths import find
from tests.support.scenes import StaticCluster

OBJECTS = planned(
    manifest("KubernetesClickHouse", "db", {"cluster": {"isEnabled": True, "replicaCount": 2}})
)
SERVERS, KEEPER = (
    find(OBJECTS, "ClickHouseInstallation"),
    find(OBJECTS, "ClickHouseKeeperInstallation"),
)
TASK = SERVERS["spec"]["taskID"]
COMPLETED = {"status": "Completed", "taskIDsCompleted": [TASK]}


def running(obj, pods=9, capacity="50Gi"):
    ready = {"conditions": [{"type": "Ready", "status": "True"}], "capacity": {"storage": capacity}}
    objects = [item | {"status": ready} for item in made(obj)]
    surplus = [item for item in objects if item["kind"] == "Pod"][pods:]
    return StaticCluster(item for item in objects if item not in surplus)


@pytest.mark.parametrize(
    ("status", "cluster", "state", "reason"),
    [
        ({}, running(SERVERS), "waiting", "is an Altinity operator watching"),
        (
            COMPLETED | {"taskIDsCompleted": ["earlier"]},
            running(SERVERS),
            "waiting",
            "still working",
        ),
        (
            {"status": "Aborted", "taskIDsCompleted": ["earlier"]},
            running(SERVERS),
            "waiting",
            "still working",
        ),
        (
            COMPLETED | {"status": "Aborted", "error": "no quota"},
            running(SERVERS),
            "failed",
            "no quota",
        ),
        (COMPLETED, running(SERVERS, pods=1), "waiting", "1 of 2 pods ready"),
        (COMPLETED, running(SERVERS, capacity="10Gi"), "waiting", "is 10Gi, not yet 50Gi"),
        (COMPLETED, running(SERVERS), "ready", ""),
    ],
)
def test_servers(status, cluster, state, reason):
    verdict = health(SERVERS | {"status": status}, cluster)
    assert verdict.state == state
    assert reason in verdict.reason


def test_a_keeper_reports_its_task_elsewhere():
    status = {
        "status": "Completed",
        "taskIDsCompleted": [""],
        "normalizedCompleted": {"spec": {"taskID": KEEPER["spec"]["taskID"]}},
    }
    assert health(KEEPER | {"status": status}, running(KEEPER)).state == "ready"
    assert health(KEEPER | {"status": status}, running(KEEPER, pods=2)).state == "waiting"


def test_only_an_aborted_task_gets_a_successor():
    body = SERVERS | {
        "spec": {key: value for key, value in SERVERS["spec"].items() if key != "taskID"}
    }
    assert with_task_id(body, SERVERS | {"status": COMPLETED}) == SERVERS
    aborted = SERVERS | {"status": COMPLETED | {"status": "Aborted"}}
    retried = with_task_id(body, aborted)
    assert retried["spec"]["taskID"] == f"{TASK}-2"
    assert (
        with_task_id(body, merge(aborted, retried)) == retried
    )  # the old verdict is not the new task's


@pytest.mark.parametrize("word", ["yes", "True", "Enabled"])
def test_a_stopped_installation_needs_no_pods(word):
    stopped = merge(SERVERS, {"spec": {"stop": word}, "status": COMPLETED})
    assert health(stopped, running(SERVERS, pods=0)).state == "ready"
