"""A faulty API server, and a seeded sample of `make chaos`."""

import itertools
import random

import pytest

from moorage.engines.kube import transport
from tests.engine import chaos
from tests.engine.demo import WIDGETS, demo
from tests.support import roles
from tests.support.cli import cli
from tests.support.proxy import Drop, Proxy, Refuse

BROKEN = Refuse(500, "InternalError", "etcd is on fire")
_sample = random.Random(7)
SAMPLE = [("kill", index) for index in _sample.sample(range(16), 3)]
SAMPLE += [("kill", 11)]  # the upgrade's last write before it frees its lock
SAMPLE += [("409", 8)]  # where Helm supersedes the old revision, and ignores a failure
SAMPLE += [(fault, _sample.randrange(12)) for fault in chaos.FAULTS if fault != "kill"]


@pytest.fixture(scope="module")
def trial(cluster, tmp_path_factory):
    with chaos.trial(cluster, tmp_path_factory.mktemp("chaos")) as ready:
        yield ready


@pytest.fixture
def proxy(cluster, tmp_path, monkeypatch):
    monkeypatch.setattr(transport, "FIRST_DELAY", 0.001)
    with Proxy(cluster, tmp_path) as running:
        running.apply = lambda *arguments: cli(
            "apply", "--yes", "--no-wait", *arguments, "--kubeconfig", running.kubeconfig
        )
        yield running


@pytest.mark.parametrize(("fault", "index"), SAMPLE)
def test_one_more_run_converges(trial, fault, index):
    trial.run(fault, index)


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


def test_a_new_group_that_is_listed_before_it_is_served_is_waited_for(cluster, proxy, namespace):
    if cluster.get("CustomResourceDefinition", WIDGETS):
        cluster.delete("CustomResourceDefinition", WIDGETS)
    group, refused = WIDGETS.partition(".")[2], []

    def slow_discovery(request):
        if request.path.split("?")[0] == f"/apis/{group}/v1" and len(refused) < 15:
            refused.append(request)
            return Refuse(404, "", "404 page not found", by_gateway=True)
        return None

    proxy.spoil = slow_discovery
    proxy.apply(demo(namespace)).expect(0)
    assert len(refused) == 15
