"""A faulty API server, and a seeded sample of `make chaos`."""

import itertools
import random
import time
from types import SimpleNamespace

import pytest

from moorage.engines.kube.api import transport, watches
from moorage.engines.kube.api.kubeconfig import Kubeconfig
from tests.engine import chaos
from tests.engine.demo import WIDGETS, demo
from tests.support import roles
from tests.support.cli import cli
from tests.support.proxy import Drop, Proxy, Refuse

BROKEN = Refuse(500, "InternalError", "etcd is on fire")
DENIED = Refuse(403, "Forbidden", "you cannot do that")
_sample = random.Random(7)
SAMPLE = [("kill", index) for index in _sample.sample(range(16), 3)]
SAMPLE += [(fault, _sample.randrange(12)) for fault in chaos.FAULTS if fault != "kill"]
QUICK = (SAMPLE[1], SAMPLE[-1])
SAMPLE = [pytest.param(*one, marks=[pytest.mark.long] * (one not in QUICK)) for one in SAMPLE]


@pytest.fixture(scope="module")
def trial(cluster, tmp_path_factory):
    with chaos.trial(cluster, tmp_path_factory.mktemp("chaos")) as ready:
        yield ready


@pytest.fixture
def proxy(cluster, tmp_path, monkeypatch):
    monkeypatch.setattr(transport, "FIRST_DELAY", 0.001)
    with Proxy(cluster, tmp_path) as running:
        running.run = lambda *arguments: cli(*arguments, "--kubeconfig", running.kubeconfig)
        running.apply = lambda *arguments: running.run("apply", "--yes", "--no-wait", *arguments)
        yield running


def is_our_watch(request):
    return "watch=true" in request.path and request.headers["User-Agent"].startswith("moorage")


@pytest.mark.parametrize(("fault", "index"), SAMPLE)
def test_one_more_run_converges(trial, fault, index):
    trial.run(fault, index)


def upgrade_write(trial, method, path_part):
    writes = enumerate(trial.writes["upgrade"])
    return next(n for n, write in writes if write.method == method and path_part in write.path)


@pytest.mark.long
def test_a_run_killed_just_before_it_frees_its_lock_leaves_none_for_good(trial):
    trial.run("kill", upgrade_write(trial, "DELETE", "/leases/") - 1)


@pytest.mark.long
def test_a_revision_that_helm_failed_to_supersede_is_superseded(trial):
    trial.run("409", upgrade_write(trial, "PUT", "sh.helm.release.v1.app.v1"))


@pytest.mark.parametrize("fault", [BROKEN, Drop()], ids=["500", "dropped"])
def test_a_run_rides_out_a_fault_on_every_first_attempt(cluster, proxy, namespace, fault):
    tried = set()

    def first_attempts(request):
        return (
            None
            if (request.method, request.path) in tried
            else tried.add((request.method, request.path)) or fault
        )

    proxy.spoil = first_attempts
    proxy.apply(demo(namespace, withRelease=False)).expect(0)
    assert cluster.names("Lease", namespace) == []


def test_a_failed_read_is_never_taken_for_absent(cluster, proxy, namespace):
    proxy.apply(demo(namespace)).expect(0)
    reads = {
        request.path
        for request in proxy.requests
        if request.method == "GET" and namespace in request.path
    }
    wanted = [
        path
        for path in reads
        if any(
            part in path
            for part in ("app-password", "app-settings", "configmaps/moorage", "superseded")
        )
    ]
    assert len(wanted) == 4
    for path in wanted:
        proxy.spoil, proxy.requests = (
            lambda request, path=path: BROKEN if request.path == path else None,
            [],
        )
        assert "etcd is on fire" in proxy.apply(demo(namespace, shards=1)).expect(1).err
        assert not any(request.is_write for request in proxy.requests)
        assert sum(request.path == path for request in proxy.requests) == transport.ATTEMPTS


def test_a_closed_watch_does_not_end_the_wait_for_a_hook(cluster, proxy, namespace):
    watches = itertools.count()
    proxy.spoil = lambda request: (
        Drop() if "watch=true" in request.path and next(watches) < 2 else None
    )
    with cluster.playing(roles.kubelet):
        proxy.apply(demo(namespace, helmValues={"migration": True})).expect(0)
    assert next(watches) > 1


def test_a_gateways_404_is_not_taken_for_a_missing_password(cluster, proxy, namespace):
    proxy.apply(demo(namespace, withRelease=False)).expect(0)
    stray = Refuse(404, "", "404 page not found", by_gateway=True)
    proxy.spoil = lambda request: (
        stray if request.method == "GET" and request.path.endswith("app-password") else None
    )
    with cluster.unwritten():
        assert "answered 404" in proxy.apply(demo(namespace, withRelease=False)).expect(1).err


@pytest.mark.parametrize("used_by_the_chart", [False, True])
def test_a_new_group_that_is_listed_before_it_is_served_is_waited_for(
    cluster, proxy, namespace, used_by_the_chart
):
    if cluster.get("CustomResourceDefinition", WIDGETS):
        cluster.delete("CustomResourceDefinition", WIDGETS)
    group, refused, refused_before_helm = WIDGETS.partition(".")[2], [], []

    def slow_discovery(request):
        if "sh.helm.release" in request.path and request.is_write:
            refused_before_helm.append(len(refused))
        is_made = any(one.is_write and "customresourcedef" in one.path for one in proxy.requests)
        if is_made and request.path.split("?")[0] == f"/apis/{group}/v1" and len(refused) < 15:
            refused.append(request)
            return Refuse(404, "", "404 page not found", by_gateway=True)
        return None

    proxy.spoil = slow_discovery
    proxy.apply(demo(namespace, helmValues={"widget": used_by_the_chart})).expect(0)
    assert len(refused) == 15
    assert (refused_before_helm[0] == 15) is used_by_the_chart


def test_the_server_strictly_validates_all_that_helm_applies(cluster, proxy, namespace):
    with cluster.playing(roles.kubelet):
        proxy.apply(demo(namespace, helmValues={"migration": True})).expect(0)
    paths = [one.path for one in proxy.requests if one.is_write and "Manager=helm" in one.path]
    assert any("/jobs/app-migration" in path for path in paths)  # a hook gets no dry run
    assert all("fieldValidation=Strict" in path for path in paths)


def test_without_the_right_to_list_objects_are_read_one_by_one(cluster, proxy, namespace):
    book = demo(namespace, helmValues={"pages": 2})
    proxy.apply(book).expect(0)
    cluster.edit(cluster.get("ConfigMap", "app-page-1", namespace), {"data": {"text": "edited"}})
    proxy.spoil = lambda request: DENIED if "labelSelector=book" in request.path else None
    assert "~ ConfigMap app-page-1 (drift)" in proxy.apply(book).expect(0).out
    assert any("labelSelector=book" in request.path for request in proxy.requests)


@pytest.mark.parametrize("fault", [DENIED, BROKEN, Drop()], ids=["403", "500", "dropped"])
def test_a_wait_ends_though_no_watch_works(cluster, proxy, namespace, fault):
    def late_kubelet(cluster):
        if any(map(is_our_watch, proxy.requests)):
            roles.kubelet(cluster)

    proxy.spoil = lambda request: fault if is_our_watch(request) else None
    with cluster.playing(late_kubelet):
        proxy.run("apply", "--yes", demo(namespace)).expect(0)


def test_a_change_wakes_the_wait_also_after_its_watch_was_cut(
    cluster, proxy, namespace, monkeypatch
):
    def wait_for_a_change(watch, seconds, check):
        deadline = time.monotonic() + 60  # only keeps a broken test from hanging
        regular_wait(watch, 3600, lambda: time.monotonic() < deadline or pytest.fail("never woken"))

    regular_wait = watches.Watch.wait
    monkeypatch.setattr(watches.Watch, "wait", wait_for_a_change)
    monkeypatch.setattr(watches, "REOPEN_AFTER", 0.01)
    looks = []

    def cut_two(request):
        watches = sum(map(is_our_watch, proxy.requests))
        looks.extend([request] * (watches > 2 and request.path.endswith("/deployments/app")))
        return Drop() if is_our_watch(request) and watches <= 2 else None

    proxy.spoil = cut_two
    with cluster.playing(lambda cluster: looks and roles.kubelet(cluster)):
        proxy.run("apply", "--yes", demo(namespace)).expect(0)


@pytest.mark.parametrize("status", [429, 503])
def test_eight_attempts_back_off_or_wait_as_long_as_the_server_asks(proxy, monkeypatch, status):
    pauses = []
    monkeypatch.setattr(transport, "time", SimpleNamespace(time=time.time, sleep=pauses.append))
    proxy.spoil = lambda request: Refuse(status, "Busy", "busy")  # a 429 asks for 1 s
    connection = Kubeconfig(proxy.kubeconfig).connection("")
    with pytest.raises(transport.ApiError, match="busy"):
        transport.Transport(connection).request("GET", "/version")
    assert len(proxy.requests) == 8
    if status == 429:
        assert pauses == [1] * 7
    else:
        assert pauses == sorted(set(pauses))
