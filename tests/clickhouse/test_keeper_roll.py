"""Keepers restart one at a time, whatever changes and wherever a run stops."""

import pytest

from moorage.base.objects import dig, merge
from moorage.blueprint.workloads import is_ready
from moorage.components.clickhouse.server.object_kinds.health import health
from tests.clickhouse.operator_model import altinity_operator, comes_to_rest, made, stateful_set
from tests.support import roles
from tests.support.cluster import request_log
from tests.support.manifests import blueprint, manifest, with_spec
from tests.support.rules import READY_POD
from tests.support.scenes import StaticCluster, findings, hazards
from tests.support.upstream import real_crds

KIND = "ClickHouseKeeperInstallation"
BASE = manifest(
    "KubernetesClickHouse",
    "db",
    {"version": "25.8", "cluster": {"isEnabled": True, "replicaCount": 2}},
    labels={"team": "a"},
)
NEWER, BROKEN = (with_spec(BASE, {"version": version}) for version in ("25.9", "25.99"))
CHANGES = {
    "version": NEWER,
    "resources": with_spec(BASE, {"coordination.keeperConfig.resources.limits.memory": "2Gi"}),
    "placement": with_spec(BASE, {"placement.nodeSelector": {"pool": "a"}}),
    "another label": merge(BASE, {"metadata": {"labels": {"team": "b"}}}),
    "one more label": merge(BASE, {"metadata": {"labels": {"tier": "gold"}}}),
    "no label": BASE | {"metadata": {"name": "db"}},
    "annotation": merge(BASE, {"metadata": {"annotations": {"a": "b"}}}),
}


def keeper_of(document):
    return next(one for one in blueprint(document).resources() if one.ref.kind == KIND)


class Keepers:
    """The operator and its pods, in memory. A pod of version 25.99 never starts."""

    def __init__(self, document):
        self.pods, self.restarts = [], []
        resource = keeper_of(document)
        self.write(resource.settle(resource.body, None))
        self.restarts.clear()

    def write(self, body):
        assert comes_to_rest(body["spec"])
        status = {"status": "Completed", "normalizedCompleted": {"spec": body["spec"]}}
        self.live = body | {"status": status}
        pods = [one for one in made(body) if one["kind"] == "Pod"]
        if replaced := [index for index, pod in enumerate(pods) if pod not in self.pods]:
            self.restarts.append(replaced)
        self.pods = pods

    def cluster(self, down=()):
        return StaticCluster(
            pod if index in down or "25.99" in str(pod) else pod | {"status": READY_POD}
            for index, pod in enumerate(self.pods)
        )

    def apply(self, document, writes=9):
        """As the engine does. Returns whether it arrived."""
        resource = keeper_of(document)
        for _ in range(writes):
            step = resource.next_step(resource.body, self.live, self.cluster())
            self.write(step or resource.settle(resource.body, self.live))
            if health(self.live, self.cluster()).state != "ready":
                return False
            if not step:
                return True
        return False


@pytest.mark.parametrize("changed", CHANGES.values(), ids=CHANGES)
def test_each_keeper_restarts_once_and_alone(changed):
    keepers = Keepers(BASE)
    assert keepers.apply(changed)
    assert keepers.restarts == [[0], [1], [2]]
    unnamed = {"metadata": {"annotations": {"template": None}}}
    for pod, wanted in zip(keepers.pods, Keepers(changed).pods, strict=True):
        assert merge(pod, unnamed) == merge(wanted, unnamed)
    arrived = keepers.live
    assert keepers.apply(changed)
    assert (keepers.live, len(keepers.restarts)) == (arrived, 3)
    assert keepers.apply(BASE)
    assert keepers.restarts[3:] == [[0], [1], [2]]


def test_a_larger_disk_restarts_none():
    keepers = Keepers(BASE)
    assert keepers.apply(with_spec(BASE, {"coordination.keeperConfig.diskSize": "20Gi"}), writes=1)
    assert keepers.restarts == []


@pytest.mark.parametrize(
    ("then", "restarts"),
    [(NEWER, [[2]]), (BASE, [[0], [1]]), (CHANGES["another label"], [[0], [1], [2]])],
)
def test_a_run_that_stopped_goes_on_to_whatever_the_manifest_now_says(then, restarts):
    keepers = Keepers(BASE)
    assert not keepers.apply(NEWER, writes=2)
    assert keepers.apply(then)
    assert keepers.restarts == [[0], [1], *restarts]


def test_a_keeper_that_cannot_start_stops_the_roll_until_the_manifest_is_mended():
    keepers = Keepers(BASE)
    assert not keepers.apply(BROKEN)
    assert not keepers.apply(BROKEN)
    assert hazards(BASE, BASE, live=[keepers.live], cluster=keepers.cluster().objects) == []
    assert keepers.apply(BASE)
    assert keepers.restarts == [[0], [0]]


def test_going_back_is_a_downgrade_once_a_keeper_has_run_the_newer_version():
    keepers = Keepers(BASE)
    keepers.apply(NEWER, writes=1)
    found = hazards(BASE, BASE, live=[keepers.live], cluster=keepers.cluster().objects)
    assert found == ["downgrade"]


def test_a_keeper_that_is_down_goes_first():
    keepers, resource = Keepers(BASE), keeper_of(NEWER)
    keepers.write(resource.next_step(resource.body, keepers.live, keepers.cluster(down=[2])))
    assert keepers.restarts == [[2]]


@pytest.mark.parametrize("replicas", [1, 2])
def test_nothing_new_is_written_while_the_operator_is_at_work(replicas):
    size = {"cluster.replicaCount": replicas}
    keepers, resource = Keepers(with_spec(BASE, size)), keeper_of(with_spec(NEWER, size))
    busy = merge(keepers.live, {"status": {"status": "InProgress"}})
    step = resource.next_step(resource.body, busy, keepers.cluster())
    assert (step["spec"], step["metadata"]) == (busy["spec"], busy["metadata"])


def test_a_step_that_the_operator_missed_is_not_ready_and_is_handed_over_again():
    keepers, resource = Keepers(BASE), keeper_of(CHANGES["resources"])
    chores = blueprint(BASE).upkeep.writes

    def running():
        rolled = {"observedGeneration": 1, "readyReplicas": 1, "updatedReplicas": 1}
        sets = [stateful_set(keepers.live, pod) | {"status": rolled} for pod in keepers.pods]
        return StaticCluster(keepers.cluster().objects + sets)

    before = running()
    keepers.write(resource.next_step(resource.body, keepers.live, before))
    assert health(keepers.live, before).reason == "2 of 3 pods ready and up to date"
    (chore,) = chores(keepers.live, before, 0)
    assert chore.patch == {"spec": {"taskID": f"{keepers.live['spec']['taskID']}-2"}}
    assert list(chores(merge(keepers.live, chore.patch), before, 0)) == []
    assert list(chores(keepers.live, running(), 0)) == []


def test_the_last_keeper_is_not_restarted_without_a_wait_while_another_is_down():
    keepers = Keepers(BASE)
    keepers.apply(NEWER, writes=2)
    for down, expected in (((), []), ([1], ["restart-keepers"])):
        scene = {"live": [keepers.live], "cluster": keepers.cluster(down).objects}
        assert hazards(NEWER, NEWER, stepwise=False, **scene) == expected


def test_completed_is_not_ready_while_old_pods_run():
    old, new = Keepers(BASE), Keepers(NEWER)
    assert health(new.live, old.cluster()).reason == "0 of 3 pods ready and up to date"
    rolled = {"observedGeneration": 1, "readyReplicas": 1, "updatedReplicas": 1}
    sets = [stateful_set(old.live, pod) | {"status": rolled} for pod in old.pods]
    assert health(old.live, StaticCluster(old.cluster().objects + sets)).state == "ready"
    sets[1] = merge(sets[1], {"status": {"updatedReplicas": 0}})
    assert "2 of 3" in health(old.live, StaticCluster(old.cluster().objects + sets)).reason


@pytest.mark.parametrize("changed", CHANGES.values(), ids=CHANGES)
def test_a_run_that_cannot_take_steps_is_refused(changed):
    assert hazards(BASE, changed) == []
    assert hazards(BASE, changed, stepwise=False) == ["restart-keepers"]
    assert hazards(changed, changed, stepwise=False) == []


def test_the_restart_of_a_single_keeper_is_said():
    alone = {"cluster.replicaCount": 1}
    (said,) = findings(with_spec(BASE, alone), with_spec(NEWER, alone), sandbox=True)
    assert "restarts the only Keeper" in said.message


@pytest.mark.long
def test_on_a_cluster(cluster, namespace):
    cluster.put(*real_crds("clickhouse*"))
    place = {"namespace": namespace, "createNamespace": True}
    started, fewest_ready = [], []

    def kubelet(cluster):
        pods = cluster.list("Pod", namespace, **{"clickhouse-keeper.altinity.com/chk": "db-keeper"})
        if len(started) >= 3:
            fewest_ready.append(sum(map(is_ready, pods)))
        for pod in roles.unstarted_pods(cluster):
            image = pod["spec"]["containers"][0]["image"]
            if image.endswith("25.99"):
                roles.block_pod(cluster, pod, "ImagePullBackOff", "no such tag")
                continue
            roles.start_pod(cluster, pod)
            if "keeper" in image:
                started.append(image.partition(":")[2])

    def apply(version, *flags):
        document = with_spec(BASE, place | {"coordination.keeperConfig.version": version})
        return cluster.run("apply", "--yes", document, *flags)

    with cluster.playing(kubelet, altinity_operator):
        apply("25.8").expect(0)
        with cluster.unwritten():
            assert "db:restart-keepers" in apply("25.9", "--no-wait").expect(3).err
        assert "ImagePullBackOff" in apply("25.99", "--timeout", "4s").expect(1).err
        # The real operator is at work for a minute more, waiting for that pod's address.
        cluster.set_status(cluster.get(KIND, "db-keeper", namespace), {"status": "InProgress"})

        def finish_once_asked(cluster):
            if any(
                "dryRun" not in line and "PATCH" in line and "/db-keeper?" in line
                for line in requests
            ):
                keeper = cluster.get(KIND, "db-keeper", namespace)
                cluster.set_status(keeper, {"status": "Completed"})

        with request_log() as requests, cluster.playing(finish_once_asked):
            apply("25.9", "--timeout", "60s").expect(0)
        with cluster.unwritten():
            apply("25.9").expect(0)
        missed = cluster.get("StatefulSet", "chk-db-keeper-default-0-2", namespace)
        cluster.edit(missed, {"spec": {"template": {"metadata": {"name": "older"}}}})
        assert "handed to the operator again" in apply("25.9").expect(0).err
        by_hand = {"metadata": {"labels": {"by": "hand"}}}
        cluster.edit(cluster.get(KIND, "db-keeper", namespace), by_hand)
        apply("25.9", "--no-wait").expect(0)  # that label stays, so it changes no pod
    assert min(fewest_ready) == 2
    assert started[-3:] == ["25.9"] * 3
    layout = dig(cluster.get(KIND, "db-keeper", namespace), "spec", "configuration", "clusters", 0)
    assert layout["layout"] == {"replicasCount": 3}
