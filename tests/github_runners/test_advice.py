"""For each hazard of the two kinds, does what the refusal prints, and arrives."""

import re

import pytest

from moorage.base.objects import dig
from moorage.components import component as registry
from tests.github_runners.fleet import IDLE, VERSION, controller_at_work
from tests.github_runners.manifests import CACHE, controller
from tests.support.rules import obj
from tests.support.upstream import require_charts

CACHED = {"persistentVolumes": [CACHE]}
FOLLOWED = {"delete-scale-sets"}  # in test_lifecycle.py, since it needs a cluster of its own


def follows(*hazards):
    FOLLOWED.update(hazards)
    return lambda test: test


@pytest.fixture(scope="module")
def fleet_in(cluster, tmp_path_factory):
    """With the update strategy under which draining is hardest."""
    eventual = {"flags.updateStrategy": "eventual"}
    with controller_at_work(cluster, tmp_path_factory.mktemp("proxy"), eventual) as make:
        yield make


@pytest.fixture
def fleet(fleet_in, namespace):
    return fleet_in(namespace)


def advice(fleet, hazard, *arguments, verb="apply"):
    plan = fleet.run(verb, *arguments, "-o", "json").expect(3).json()["plan"]
    (found,) = (one for item in plan["installations"] for one in item["hazards"])
    assert found["name"] == hazard
    return found["advice"]


def claim(fleet, name="ci-cache"):
    return fleet.get("PersistentVolumeClaim", name)


def start_empty(fleet, said, changes):
    hazard = re.search(r"a new name, and allow (\S+)", said)[1]
    fleet.apply(changes | {"persistentVolumes[].name": "new"}, "--allow", f"ci:{hazard}").expect(0)


@follows("abandon-scale-sets")
def test_the_controller_goes_in_one_run_with_its_sets(fleet):
    """First in the file, while its set is the only one."""
    fleet.apply(IDLE).expect(0)
    said = advice(fleet, "abandon-scale-sets", controller(VERSION), verb="destroy")
    assert "in the same run" in said
    fleet.run("destroy", controller(VERSION), fleet.manifest(IDLE)).expect(0)
    assert fleet.cluster.list("AutoscalingRunnerSet") == fleet.listeners() == []
    fleet.run("apply", controller(VERSION | {"flags.updateStrategy": "eventual"})).expect(0)


@follows("controller-version")
def test_a_set_takes_the_version_of_its_controller(fleet):
    require_charts("gha-runner-scale-set-0.13.1")
    said = advice(fleet, "controller-version", fleet.manifest({"helmChartVersion": "0.13.1"}))
    fleet.apply({"helmChartVersion": re.search(r"Version to ([\d.]+),", said)[1]}).expect(0)


@follows("rename-scale-set")
def test_a_second_manifest_takes_over_from_the_old_name(fleet):
    fleet.apply().expect(0)
    renamed = {"runnerScaleSetName": "other"}
    assert "second manifest for other" in advice(fleet, "rename-scale-set", fleet.manifest(renamed))
    fleet.run("apply", fleet.manifest(renamed, name="second")).expect(0)
    fleet.run("destroy", fleet.manifest()).expect(0)
    assert fleet.cluster.names("AutoscalingRunnerSet", fleet.namespace) == ["other"]


@follows("move-scale-set")
def test_a_set_moves_to_another_owner_and_credential_with_its_cache(fleet):
    fleet.apply(IDLE | CACHED).expect(0)
    cache, url = claim(fleet)["metadata"]["uid"], "https://github.com/elsewhere"
    moved = fleet.manifest(
        IDLE | CACHED | {"github.configUrl": url, "github.patToken.token": "new"}
    )
    fleet.follow(advice(fleet, "move-scale-set", moved, "--allow", "ci:move-scale-set"), moved)
    assert fleet.get("AutoscalingRunnerSet", "ci")["spec"]["githubConfigUrl"] == url
    assert claim(fleet)["metadata"]["uid"] == cache


@follows("duplicate-scale-set")
def test_a_set_gets_another_name_or_moves_to_another_namespace(fleet, fleet_in):
    fleet.apply().expect(0)
    there = {"namespace": f"{fleet.namespace}-b"}
    said = advice(fleet, "duplicate-scale-set", fleet.manifest(there))
    assert "another spec.runnerScaleSetName" in said
    other_name = fleet.manifest(there | {"runnerScaleSetName": "b"}, name="b")
    fleet.run("apply", other_name, "--no-wait").expect(0)
    fleet.follow(said, None)
    fleet_in(there["namespace"])
    fleet.apply(there).expect(0)
    assert fleet.get("AutoscalingRunnerSet", "ci") is None


@follows("running-jobs")
def test_a_drained_set_changes_its_container_mode(fleet):
    fleet.apply(IDLE | {"containerMode.type": "KUBERNETES"}).expect(0)
    runner = fleet.start_job()
    said = advice(fleet, "running-jobs", fleet.manifest(IDLE))
    fleet.end_job(runner)  # an idle runner takes its place
    fleet.follow(said, fleet.manifest(IDLE))
    assert fleet.get("Role", "ci-gha-rs-kube-mode") is None
    assert fleet.get("AutoscalingRunnerSet", "ci")["spec"]["minRunners"] == 1


@follows("delete-cache", "shrink-volume", "change-access-modes")
def test_a_cache_stays_or_starts_empty_under_a_new_name(fleet):
    fleet.apply(CACHED).expect(0)
    assert "Keep it under persistentVolumes" in advice(fleet, "delete-cache", fleet.manifest())
    smaller = fleet.manifest(CACHED | {"persistentVolumes[].size": "1Gi"})
    size = advice(fleet, "shrink-volume", smaller).removeprefix("Keep at least ")
    fleet.apply(CACHED | {"persistentVolumes[].size": size}).expect(0)
    once = CACHED | {"persistentVolumes[].accessModes": ["ReadWriteOnce"]}
    start_empty(fleet, advice(fleet, "change-access-modes", fleet.manifest(once)), once)
    assert fleet.cluster.names("PersistentVolumeClaim", fleet.namespace) == ["ci-new"]


def storage_class(name, **fields):
    return obj("storage.k8s.io/v1", "StorageClass", name, provisioner="example.com/none", **fields)


@follows("change-storage-class")
def test_a_cache_starts_empty_in_another_class(fleet):
    fleet.cluster.put(storage_class("first"), storage_class("second"))
    fleet.apply(CACHED | {"persistentVolumes[].storageClass": "first"}).expect(0)
    second = CACHED | {"persistentVolumes[].storageClass": "second"}
    start_empty(fleet, advice(fleet, "change-storage-class", fleet.manifest(second)), second)
    assert claim(fleet, "ci-new")["spec"]["storageClassName"] == "second"


@follows("volume-cannot-grow")
def test_a_cache_grows_once_its_class_allows_it(fleet):
    fixed = CACHED | {"persistentVolumes[].storageClass": "fixed"}
    volume = {"storageClassName": "fixed", "accessModes": CACHE["accessModes"]}
    volume |= {"capacity": {"storage": "2Gi"}, "csi": {"driver": "none", "volumeHandle": "one"}}
    fleet.cluster.put(storage_class("fixed"), obj("v1", "PersistentVolume", "one", spec=volume))
    fleet.apply(fixed).expect(0)
    larger = fixed | {"persistentVolumes[].size": "3Gi"}
    assert "allowVolumeExpansion" in advice(fleet, "volume-cannot-grow", fleet.manifest(larger))
    fleet.cluster.put(storage_class("fixed", allowVolumeExpansion=True))
    fleet.apply(larger).expect(0)
    assert dig(claim(fleet), "spec", "resources", "requests", "storage") == "3Gi"


def test_no_hazard_is_left_out():
    kinds = ("KubernetesGhaRunnerScaleSet", "KubernetesGhaRunnerScaleSetController")
    assert {entry.name for kind in kinds for entry in registry.get(kind).hazards} == FOLLOWED
