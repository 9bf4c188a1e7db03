"""What `verify` asks of a scale set, on small objects of our own."""

import pytest

from moorage.base.objects import merge
from moorage.blueprint.operations import Skipped
from moorage.errors import AccessDenied
from tests.github_runners.test_rules import POD, REGISTERED, SET, listener, runner, runners
from tests.support.manifests import blueprint
from tests.support.scenes import StaticCluster

JUST_NOW = {"metadata": {"creationTimestamp": "2026-01-01T23:59:58Z"}}
AS_RUNNER = {"app.kubernetes.io/component": "runner"}
RUNNER_POD = merge(POD, {"metadata": {"name": "one", "namespace": "runners", "labels": AS_RUNNER}})


def live_set(least=0):
    return merge(runners(minRunners=least), {"metadata": {"annotations": REGISTERED}})


def with_status(**status):
    return merge(runner(), {"status": status})


KNOWN = with_status(runnerId=7, phase="Running")


def state(index, cluster):
    answer = list(blueprint(SET).verification())[index].ask(cluster)
    return "skipped" if isinstance(answer, Skipped) else answer.state


@pytest.mark.parametrize(
    ("objects", "expected"),
    [
        ([live_set(), listener(), POD], "ready"),
        ([live_set(), listener(), merge(POD, JUST_NOW)], "waiting"),
        ([live_set(), listener()], "waiting"),
        ([listener(), POD], "failed"),
    ],
)
def test_the_listener_must_have_stayed_up(objects, expected):
    assert state(0, StaticCluster(objects)) == expected


@pytest.mark.parametrize(
    ("objects", "expected"),
    [
        ([live_set()], "skipped"),
        ([live_set(), KNOWN, RUNNER_POD], "ready"),
        ([live_set(1)], "waiting"),
        ([live_set(1), KNOWN, RUNNER_POD], "ready"),
        ([live_set(1), KNOWN], "waiting"),
        ([live_set(1), KNOWN, merge(RUNNER_POD, JUST_NOW)], "waiting"),
        ([live_set(1), with_status(phase="Running"), RUNNER_POD], "waiting"),
        ([live_set(1), with_status(runnerId=7, phase="Failed")], "failed"),
    ],
)
def test_a_runner_passes_only_if_it_is_seen_registered_and_up(objects, expected):
    assert state(1, StaticCluster(objects)) == expected


@pytest.mark.parametrize(("index", "hidden"), [(0, "Pod"), (1, "Pod"), (1, "EphemeralRunner")])
def test_what_may_not_be_read_is_skipped(index, hidden):
    class Guarded(StaticCluster):
        def find(self, query):
            if query.kind == hidden:
                raise AccessDenied(f"list {hidden}")
            return super().find(query)

    assert state(index, Guarded([live_set(1), listener(), POD, KNOWN, RUNNER_POD])) == "skipped"
