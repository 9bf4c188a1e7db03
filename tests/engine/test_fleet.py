"""Many installations are read together, and that hides nothing that reading each would show."""

import re

import pytest

import moorage
from moorage.blueprint import Identity
from moorage.engines.kube.api import survey
from moorage.engines.kube.state import lock
from tests.engine.demo import demo
from tests.support.cli import cli
from tests.support.cluster import request_log
from tests.support.proxy import Proxy, Refuse

NAMES = [f"fleet-{number}" for number in range(survey.SMALLEST_FLEET)]
FLEET = [demo(name, name, withRelease=name == NAMES[-1]) for name in NAMES]


@pytest.fixture(autouse=True)
def installed(apply):
    apply(*FLEET).expect(0)


def changes(plan):
    return {
        (change["action"], change["name"])
        for item in plan.json()["installations"]
        for change in item["changes"]
        if change["action"] != "unchanged"
    }


@pytest.mark.parametrize(
    "command", [("apply", "--no-wait", *FLEET), ("status", *FLEET), ("status",)]
)
def test_only_secrets_are_asked_for_one_by_one(cluster, command):
    with request_log() as lines:
        cluster.run(*command).expect(0)
    kinds = re.findall(rf"/namespaces/{NAMES[0]}/?(\w*)", "\n".join(lines))
    assert kinds == ["secrets"]
    assert not [line for line in lines if "/api/v1/secrets" in line]


@pytest.mark.parametrize("most_named", [100, 1])
def test_an_edit_a_deletion_and_a_lost_label_are_seen(cluster, monkeypatch, most_named):
    monkeypatch.setattr(survey, "_MOST_NAMED", most_named)
    edited, deleted, unlabelled = (
        cluster.get("ConfigMap", f"{name}-settings", name) for name in NAMES[:3]
    )
    cluster.edit(edited, {"data": {"shards": "1"}})
    cluster.client.delete(deleted)
    cluster.edit(unlabelled, {"metadata": {"labels": {"moorage.dev/name": None}}})
    assert changes(cluster.run("plan", *FLEET, "-o", "json")) == {
        ("update", "fleet-0-settings"),
        ("create", "fleet-1-settings"),
        ("update", "fleet-2-settings"),
    }


def is_cluster_wide(path):
    return "limit=" in path and "/namespaces/" not in path


def test_rights_to_the_namespaces_are_enough(cluster, tmp_path):
    cluster.edit(cluster.get("ConfigMap", "fleet-0-settings", NAMES[0]), {"data": {"shards": "1"}})
    with Proxy(cluster, tmp_path) as proxy:
        denial = Refuse(403, "Forbidden", "not at the cluster scope")
        proxy.spoil = lambda request: denial if is_cluster_wide(request.path) else None
        plan = cli("plan", *FLEET, "-o", "json", "--kubeconfig", proxy.kubeconfig).expect(0)
        cli("apply", *FLEET, "--yes", "--no-wait", "--kubeconfig", proxy.kubeconfig).expect(0)
    assert any(map(proxy.spoil, proxy.requests))
    assert changes(plan) == {("update", "fleet-0-settings")}


def test_a_dead_runs_lock_is_cleared(cluster, apply):
    identity = Identity("Demo", NAMES[0], NAMES[0])
    lease = lock.lease_body(identity, "gone", {})
    lease["spec"] |= {"renewTime": "2020-01-01T00:00:00.000000Z", "leaseDurationSeconds": 1}
    cluster.put(lease)
    apply(*FLEET).expect(0)
    assert cluster.client.get(lock.lease_ref(identity)) is None


def test_what_changes_while_the_plan_is_read_is_seen_before_the_first_write(cluster, apply):
    def meanwhile(plan):
        settings = cluster.get("ConfigMap", "fleet-0-settings", NAMES[0])
        return cluster.edit(settings, {"data": {"shards": "9"}})

    grown = [demo(NAMES[0], NAMES[0], withRelease=False, shards=3), *FLEET[1:]]
    with pytest.raises(moorage.RunFailed, match="remove-shards"):
        moorage.apply(grown, cluster.target, wait=False, confirm=meanwhile)
    apply(*FLEET, "--allow", "fleet-0:remove-shards").expect(0)


def test_the_clusters_records_are_listed_once_for_many_new_installations(apply, namespace):
    with request_log() as lines:
        apply(*(demo(namespace, name, withRelease=False) for name in "abc")).expect(0)
    assert sum(line.startswith("GET /api/v1/configmaps?") for line in lines) == 1
