"""A scale set's health and chores, from small objects of our own and a fixed clock."""

import json
from datetime import timedelta

import pytest

from moorage.base.objects import merge
from moorage.components.github_runners.arc import CONTROLLERS, set_labels
from moorage.components.github_runners.scale_set.object_kinds.upkeep import QUIET_SINCE
from tests.github_runners.manifests import scale_set
from tests.github_runners.operator_model import GROUP, VALUES_HASH
from tests.support.manifests import blueprint
from tests.support.rules import READY_POD, obj, pods_of
from tests.support.scenes import StaticCluster

API, LABELS = "actions.github.com/v1alpha1", set_labels("runners", "ci")
BLUEPRINT = blueprint(scale_set({"controllerServiceAccount": {"name": "a", "namespace": "arc"}}))
URL = "https://github.com/acme"


def ago(seconds):
    return f"{StaticCluster.NOW - timedelta(seconds=seconds):%Y-%m-%dT%H:%M:%SZ}"


def made(kind, name, namespace="runners", age=600, metadata=None, **fields):
    body = obj("v1" if kind in ("Pod", "Secret") else API, kind, name, namespace, LABELS, **fields)
    return merge(body, {"metadata": merge({"creationTimestamp": ago(age)}, metadata or {})})


def runner_set(*, registered=True, deleted=None, **spec):
    notes = {VALUES_HASH: "new"} | ({"runner-scale-set-id": "1", GROUP: "a"} if registered else {})
    going = {} if deleted is None else {"deletionTimestamp": ago(deleted)}
    spec = {"githubConfigUrl": URL, **pods_of({"name": "runner"}), **spec}
    return made("AutoscalingRunnerSet", "ci", metadata={"annotations": notes, **going}, spec=spec)


def listener(name="l", values="new", pool="pool", age=600):
    notes, spec = {"annotations": {VALUES_HASH: values}}, {"ephemeralRunnerSetName": pool}
    return made("AutoscalingListener", name, "arc", age, notes, spec=spec)


def pod(component, namespace, age=600, status=READY_POD):
    labels = {"labels": {"app.kubernetes.io/component": component}}
    return made("Pod", component, namespace, age, labels, status=status)


def listening(**options):
    return pod("runner-scale-set-listener", "arc", **options)


def runner(age=600, **status):
    return made("EphemeralRunner", "runner", age=age, spec={}, status=status)


def in_state(**state):
    return {"containerStatuses": [{"state": state}]}


def failures(count=3, kind="AutoscalingRunnerSet", name="ci", age=5, as_json=False):
    fields = {"controllerKind": kind, "namespace": "runners", "name": name, "error": "401 from it"}
    text = f"{ago(age)}\tERROR\tReconciler error\t{json.dumps(fields)}"
    line = json.dumps(fields | {"ts": ago(age)}) if as_json else text
    return "\n".join(["main.go\n\t/src/main.go:1", '{"ts": 1}', "7", *[line] * count])


MANAGER = obj("v1", "Pod", "manager", "arc", CONTROLLERS.labels)
EVENTUAL = obj(
    "apps/v1",
    "Deployment",
    "manager",
    "arc",
    CONTROLLERS.labels,
    spec=pods_of({"name": "manager", "args": ["--update-strategy=eventual"]}),
)
POOL = made("EphemeralRunnerSet", "pool", spec={"replicas": 1})
UP = [listener(), listening(), POOL]
NEW, WARM, PLAIN = runner_set(registered=False), runner_set(minRunners=1), runner_set()
JUST_MADE = merge(NEW, {"metadata": {"creationTimestamp": ago(9)}})
CRASHED = {"failures": {"a": ago(30), "b": ago(9)}, "phase": "Running"}
NO_IMAGE = pod("runner", "runners", status=in_state(waiting={"reason": "ImagePullBackOff"}))
HELD = [EVENTUAL, POOL, runner(phase="Running", runnerId=1)]
POOL_FAILS = failures(kind="EphemeralRunnerSet", name="pool")
HEALTH = {
    "refused": (NEW, [], failures(), "failed: 401 from it"),
    "refused, in JSON": (NEW, [], failures(as_json=True), "failed: 401 from it"),
    "a passing error": (JUST_MADE, [], failures(2), "waiting: kubectl logs"),
    "the one error that a busy log still holds": (NEW, [], failures(1), "failed: 401 from it"),
    "another set's errors": (NEW, [], failures(name="other"), "waiting: not registered"),
    "a predecessor's errors": (NEW, [], failures(age=700), "waiting: not registered"),
    "no such group": (runner_set(runnerGroup="b"), UP, failures(), "failed: group b yet"),
    "the same group": (runner_set(runnerGroup="A"), UP, "", "ready: "),
    "a new listener": (PLAIN, [listener(age=5), listening(age=4)], "", "waiting: must stay up"),
    "a replaced pod": (PLAIN, [listener(), listening(age=1)], "", "failed: keeps stopping"),
    "a pod replaced long ago": (PLAIN, [listener(), listening(age=60)], "", "ready: "),
    "a pod that was slow to start": (
        PLAIN,
        [listener(), listening(status=READY_POD | in_state(running={"startedAt": ago(1)}))],
        "",
        "waiting: must stay up",
    ),
    "an ended pod": (
        PLAIN,
        [listener(), listening(status=in_state(terminated={"exitCode": 1}))],
        "starting\nBad credentials\n",
        "failed: It says: Bad credentials",
    ),
    "no pod": (PLAIN, [listener()], "", "failed: listener is not running"),
    "held by an idle runner": (WARM, HELD, POOL_FAILS, "failed: be removed"),
    "held by a job": (WARM, [EVENTUAL, POOL, runner(jobId="1")], POOL_FAILS, "waiting: must end"),
    "no idle runner yet": (WARM, UP, "", "waiting: no runner has started"),
    "an idle runner": (WARM, [*UP, runner(phase="Running")], "", "ready: "),
    "one that may end at once": (
        WARM,
        [*UP, runner(2, phase="Running"), pod("runner", "runners", 1)],
        "",
        "waiting: stayed up",
    ),
    "one with a job": (
        WARM,
        [*UP, runner(2, jobId="1"), pod("runner", "runners", 1)],
        "",
        "ready: ",
    ),
    "scaling up": (PLAIN, [*UP, runner(5, phase="Pending")], "", "ready: "),
    "never scheduled": (PLAIN, [*UP, runner(phase="Pending")], "", "waiting: no runner has"),
    "a refused pod": (PLAIN, [*UP, runner(phase="Failed", message="denied")], "", "failed: denied"),
    "no image": (PLAIN, [*UP, runner(5), NO_IMAGE], "", "failed: ImagePullBackOff"),
    "crashing": (
        WARM,
        [*UP, runner(**CRASHED), pod("runner", "runners", 1)],
        "",
        "failed: 2 times",
    ),
    "recovered": (WARM, [*UP, runner(**CRASHED), pod("runner", "runners")], "", "ready: "),
    "unregistered runners": (
        WARM,
        [*UP, runner()],
        failures(kind="EphemeralRunner", name="runner"),
        "failed: cannot start: 401",
    ),
}


@pytest.mark.parametrize(("live", "objects", "log", "expected"), HEALTH.values(), ids=HEALTH)
def test_health(live, objects, log, expected):
    health = BLUEPRINT.health[live["kind"]](live, StaticCluster([MANAGER, *objects], log))
    state, words = expected.split(": ", 1)
    assert health.state == state
    assert words in health.reason


@pytest.mark.parametrize(
    ("runners", "state"), [([], "failed"), ([runner(2)], "ready"), ([runner(30)], "failed")]
)
def test_a_pod_that_the_controller_does_not_get_made_is_tried_on_the_server(runners, state):
    cluster = StaticCluster([*UP, *runners], objection="exceeded quota")
    assert BLUEPRINT.health[PLAIN["kind"]](PLAIN, cluster).state == state


OLD = listener("old", "earlier")
SECRET = made("Secret", "ci-github-secret")
RENEWED = ["ci-github-secret", "ci"]


def quiet_for(seconds, **spec):
    mark = {QUIET_SINCE: f"{StaticCluster().now() - seconds:.0f}"}
    return merge(runner_set(deleted=600, **spec), {"metadata": {"annotations": mark}})


CHORES = {
    "all is well": (WARM, [*UP, EVENTUAL, runner(phase="Running", runnerId=1)], "", []),
    "another group's listener": (PLAIN, [*UP, OLD], "", ["old"]),
    "one that kubectl orphaned": (PLAIN, [*UP, listener("old", age=900)], "", ["old"]),
    "one whose pool is gone": (PLAIN, [listener(pool="gone"), POOL], "", ["l"]),
    "one that still serves": (runner_set(runnerGroup="b"), [OLD], "", []),
    "the same, at the end": (runner_set(runnerGroup="b", deleted=0), [OLD], "", ["old"]),
    "idle runners": (WARM, [EVENTUAL, POOL, runner()], "", ["pool"]),
    "idle runners that GitHub did not let go": (
        WARM,
        HELD,
        POOL_FAILS,
        ["pool", "runner", "pool", "ci"],
    ),
    "idle runners that hold nothing up": (WARM, [POOL, runner()], "", []),
    "a runner that failed before": (WARM, [*UP, runner(phase="Failed")], "", ["runner"]),
    "one that failed meanwhile": (WARM, [*UP, runner(1, phase="Failed")], "", []),
    "a registration under way": (JUST_MADE, [SECRET], "", []),
    "one that has stalled": (NEW, [SECRET], "", ["ci"]),
    "a removal under way": (runner_set(deleted=3), [SECRET], "", []),
    "a refused removal": (quiet_for(1), [SECRET], failures(), RENEWED),
    "a silent one": (quiet_for(60), [SECRET], "", RENEWED),
    "one whose last job has just ended": (runner_set(deleted=600), [SECRET], "", ["ci"]),
    "the same, a moment later": (quiet_for(5), [SECRET], "", []),
    "one that waits for a job": (runner_set(deleted=60), [SECRET, runner(jobId="1")], "", []),
    "another owner's set": (quiet_for(60, githubConfigUrl=f"{URL}2"), [SECRET], "", []),
}


@pytest.mark.parametrize(("live", "objects", "log", "subjects"), CHORES.values(), ids=CHORES)
def test_chores(live, objects, log, subjects):
    began = StaticCluster().now() - 10
    chores = BLUEPRINT.upkeep.writes(live, StaticCluster([MANAGER, *objects], log), began)
    assert [chore.subject["metadata"]["name"] for chore in chores] == subjects
