"""`upgrade` of the controller with its scale sets."""

import pytest

import moorage
from moorage.base.objects import merge
from moorage.components.github_runners.controller.operations.upgrade import UPGRADER
from moorage.components.shared import common
from moorage.components.shared.upgrading import Installed
from moorage.loading import load
from tests.github_runners.fleet import IDLE, Fleet, hurry
from tests.github_runners.manifests import CACHE, controller, scale_set
from tests.github_runners.operator_model import runner_controller
from tests.github_runners.test_rules import manager, runner, runners, twin
from tests.support import roles
from tests.support.cluster import eventually
from tests.support.scenes import StaticCluster
from tests.support.upgrading import upgrade_with_kills
from tests.support.upstream import require_charts

OLD, NEW = "0.13.1", "0.14.2"
DRAIN, REMOVE, GO = "take no more jobs", "remove it, keeping its volumes", f"go to chart {NEW}"
AS_IT_IS = "apply the manifest"
OURS = {"metadata": {"labels": {"moorage.dev/name": "ci"}}}
SERVING, DRAINED = merge(runners(maxRunners=5), OURS), merge(runners(maxRunners=0), OURS)
GOING = merge(SERVING, {"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}})
FAILED = merge(runner(), {"status": {"phase": "Failed"}})


def moves(running, chart, objects, unfinished=None):
    manifests = list(load([controller(), scale_set()]))
    own, its_set = map(common.identity, manifests)
    charts = {own: running} | ({} if chart is None else {its_set: chart})
    cluster = StaticCluster([manager(running, name="arc-gha-rs-controller"), *objects])
    installed = Installed(cluster, charts, {its_set: unfinished} if unfinished else {})
    return list(UPGRADER.moves(manifests, installed))


STATES = {
    "at the start": ((OLD, OLD, [SERVING]), [DRAIN, REMOVE, GO, GO]),
    "with no limit": ((OLD, OLD, [merge(runners(), OURS)]), [DRAIN, REMOVE, GO, GO]),
    "with a job left": ((OLD, OLD, [DRAINED, runner("1")]), [DRAIN, REMOVE, GO, GO]),
    "inside the drain": ((OLD, OLD, [DRAINED], DRAIN), [DRAIN, REMOVE, GO, GO]),
    "drained": ((OLD, OLD, [DRAINED, FAILED]), [REMOVE, GO, GO]),
    "being deleted": ((OLD, OLD, [GOING]), [REMOVE, GO, GO]),
    "with only its record left": ((OLD, "", []), [REMOVE, GO, GO]),
    "removed": ((OLD, None, []), [GO, GO]),
    "after the controller": ((NEW, None, []), [AS_IT_IS, GO]),
    "inside the last step": ((NEW, NEW, [SERVING], GO), [AS_IT_IS, GO]),
    "at the end": ((NEW, NEW, [SERVING]), [AS_IT_IS, AS_IT_IS]),
    "a patch": (("0.14.0", "0.14.0", [SERVING]), [GO, GO]),
}


@pytest.mark.parametrize(("state", "titles"), STATES.values(), ids=STATES)
def test_the_steps_that_are_left(state, titles):
    assert [move.title for move in moves(*state)] == titles


@pytest.mark.parametrize(
    ("left", "state"), [(runner("1"), "waiting"), (runner(), "waiting"), (FAILED, "ready")]
)
def test_the_drain_waits_for_every_runner_that_could_work(left, state):
    (check,) = moves(OLD, OLD, [SERVING])[0].checks
    assert check.ask(StaticCluster([left])).state == state


@pytest.mark.parametrize(("others", "solved"), [([], ["delete-scale-sets"]), ([twin()], [])])
def test_a_set_outside_the_run_keeps_the_hazard_in_force(others, solved):
    steps = moves(OLD, OLD, [SERVING, *others])
    assert [hazard.name for move in steps for hazard in move.solves] == solved


@pytest.fixture
def charts():
    parts = ("", "-controller")
    require_charts(*(f"gha-runner-scale-set{part}-{one}" for part in parts for one in (OLD, NEW)))


def fleet_at(version, first, second):
    pinned = {"helmChartVersion": version}
    return [controller(pinned), scale_set(pinned | first), scale_set(pinned | second, "big")]


@pytest.mark.long
def test_killed_in_every_step_it_finishes_each_once(empty_cluster, charts):
    cluster, target = empty_cluster, moorage.Target(kubeconfig=empty_cluster.kubeconfig)
    cached = {"persistentVolumes": [CACHE]}
    cluster.run("apply", "--yes", "--no-wait", *fleet_at(OLD, cached, {})).expect(0)
    cache = cluster.get("PersistentVolumeClaim", "ci-cache", "runners")["metadata"]["uid"]
    wanted = fleet_at(NEW, cached, {"scaleSetLabels": ["linux"]})  # which the old CRD lacks
    with cluster.unwritten():
        refusal = cluster.run("upgrade", "--yes", *wanted[:2]).expect(3).err
        behind = cluster.run("upgrade", "--yes", *wanted[:2], fleet_at(OLD, {}, {})[2]).expect(3)
        no_token = merge(wanted[2], {"spec": {"github": {"patToken": {"token": {"env": "NONE"}}}}})
        assert "NONE" in cluster.run("upgrade", "--yes", *wanted[:2], no_token).expect(1).err
    assert "to this run for runners/big, with that version" in " ".join(refusal.split())
    assert "controller-version" in behind.err
    shown, finished = upgrade_with_kills(cluster, wanted)
    assert finished == shown
    assert shown == [
        *(f"{name}: {title}" for title in (DRAIN, REMOVE) for name in ("ci", "big")),
        *(f"{name}: {GO}" for name in ("arc", "ci", "big")),
    ]
    cluster.run("plan", *wanted).expect(0)
    assert moorage.upgrade(wanted, target).steps == ()
    assert cluster.get("PersistentVolumeClaim", "ci-cache", "runners")["metadata"]["uid"] == cache


@pytest.mark.long
def test_a_job_ends_before_its_set_goes_and_the_sets_come_back_verified(
    empty_cluster, charts, monkeypatch
):
    hurry(monkeypatch)
    cluster, target = empty_cluster, moorage.Target(kubeconfig=empty_cluster.kubeconfig)
    fleet, waits = Fleet(cluster, cluster.kubeconfig, "runners"), []
    unbounded = {"patches": [{"target": {"kind": "HelmRelease"}, "merge": {"maxRunners": None}}]}

    def end_the_job(event):
        if event.detail == "runners are still at work: 1 of runners/ci" and not waits:
            waits.extend(cluster.list("AutoscalingRunnerSet"))
            assert fleet.get("Pod", job)["status"]["phase"] == "Running"
            fleet.end_job(job)

    with cluster.playing(roles.kubelet, runner_controller):
        cluster.run("apply", "--yes", *fleet_at(OLD, IDLE, unbounded)).expect(0)
        job = fleet.start_job()
        wanted = fleet_at(NEW, IDLE, unbounded)
        steps = moorage.upgrade(wanted, target, progress=end_the_job, timeout=90).steps
        eventually(fleet.runners)
    assert [one["spec"]["maxRunners"] for one in waits] == [0, 0]
    assert [[check.state for check in step.checks] for step in steps[-2:]] == [
        ["passed", "passed"],
        ["passed", "skipped"],
    ]
