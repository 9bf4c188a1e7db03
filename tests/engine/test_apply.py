"""Install, change and prune."""

import json
import string

import pytest

import moorage
from moorage.base.objects import dig, labels_of
from tests.engine.demo import demo
from tests.support.cluster import request_log

PART_OF = "applyset.kubernetes.io/part-of"


def test_a_second_apply_writes_nothing_and_starts_no_helm(cluster, apply, namespace):
    apply(demo(namespace)).expect(0)
    with cluster.unwritten(), request_log() as requests:
        assert "No changes" in apply(demo(namespace)).expect(0).out
        cluster.run("plan", "--detailed-exitcode", demo(namespace)).expect(0)
    assert [line for line in requests if not line.startswith("GET")] == []
    assert cluster.releases()[f"{namespace}/app"] == 1


def test_plan_shows_the_changed_field_and_writes_nothing(cluster, apply, namespace):
    apply(demo(namespace)).expect(0)
    with cluster.unwritten():
        shown = cluster.run("plan", "--detailed-exitcode", demo(namespace, message="bye")).expect(2)
    assert "spec.template.spec.containers[server].env[MESSAGE].value" in shown.out
    assert "hello -> bye" in shown.out


def test_planning_a_first_install_writes_nothing(cluster, namespace):
    with cluster.unwritten():
        plan = moorage.plan(demo(namespace), cluster.target)
    changes = {change.ref.kind: change for change in plan.installations[0].pending}
    assert {"Namespace", "Secret", "HelmRelease", "Deployment"} <= changes.keys()
    assert changes["Deployment"].unchecked == "its namespace does not exist yet"


def test_the_password_is_made_once_to_the_policy_and_never_shown(cluster, apply, namespace):
    shown = apply(demo(namespace), "--verbose").expect(0).text
    password = cluster.secret("app-password", namespace, "password")
    shown += apply(demo(namespace, message="bye"), "-o", "json").expect(0).text
    assert cluster.secret("app-password", namespace, "password") == password
    assert password not in shown
    classes = (string.digits, string.ascii_uppercase, string.ascii_lowercase, "-_")
    counts = [sum(character in group for character in password) for group in classes]
    assert sum(counts) == len(password) == 20
    assert all(count >= least for count, least in zip(counts, (3, 3, 3, 2), strict=True))


def test_what_a_manifest_drops_is_pruned_and_nothing_else(cluster, apply, namespace):
    apply(demo(namespace, withExtra=True)).expect(0)
    label = {PART_OF: labels_of(cluster.get("ConfigMap", "app-extra", namespace))[PART_OF]}
    cluster.put(
        {
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"name": "copied-label", "namespace": namespace, "labels": label},
        }
    )
    assert "- ConfigMap app-extra" in apply(demo(namespace)).expect(0).out
    assert cluster.get("ConfigMap", "app-extra", namespace) is None
    assert cluster.get("ServiceAccount", "app-extra", namespace) is None
    assert cluster.get("ConfigMap", "copied-label", namespace)


def test_a_name_that_someone_else_has_reused_is_not_pruned(cluster, apply, namespace):
    apply(demo(namespace, withExtra=True)).expect(0)
    cluster.delete("ConfigMap", "app-extra", namespace)
    cluster.put(
        {
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"name": "app-extra", "namespace": namespace},
        }
    )
    apply(demo(namespace)).expect(0)
    assert cluster.get("ConfigMap", "app-extra", namespace)


def test_a_dropped_release_is_uninstalled(cluster, apply, namespace):
    apply(demo(namespace)).expect(0)
    apply(demo(namespace, withRelease=False)).expect(0)
    assert f"{namespace}/app" not in cluster.releases()
    assert cluster.names("Deployment", namespace) == []


def test_a_namespace_is_never_pruned(cluster, apply, namespace):
    apply(demo(namespace, withRelease=False)).expect(0)
    apply(demo(namespace, withRelease=False, createNamespace=False)).expect(0)
    assert dig(cluster.get("Namespace", namespace), "status", "phase") == "Active"


def test_a_hazard_in_one_manifest_stops_them_all(cluster, apply, namespace):
    apply(demo(namespace, withRelease=False)).expect(0)
    with cluster.unwritten():
        refused = apply(
            demo(namespace, "other"), demo(namespace, withRelease=False, shards=1)
        ).expect(3)
    assert "Rows would be lost" in refused.err
    assert "--allow app:remove-shards" in refused.err


def test_allow_accepts_only_the_hazard_and_installation_that_it_names(cluster, apply, namespace):
    apply(demo(namespace, withRelease=False)).expect(0)
    smaller = demo(namespace, withRelease=False, shards=1)
    wrong = apply(smaller, "--allow", "other:remove-shards", "--allow", "app:delete-data").expect(3)
    assert "--allow other:remove-shards matches no hazard" in wrong.err
    apply(smaller, "--allow", "app:remove-shards").expect(0)
    assert cluster.get("ConfigMap", "app-settings", namespace)["data"]["shards"] == "1"


def test_hazards_compare_with_what_is_live_rather_than_what_was_applied(cluster, apply, namespace):
    apply(demo(namespace, withRelease=False)).expect(0)
    cluster.edit(cluster.get("ConfigMap", "app-settings", namespace), {"data": {"shards": "5"}})
    apply(demo(namespace, withRelease=False)).expect(3)


def test_a_hazard_that_arises_after_the_plan_is_caught_under_the_lock(cluster, apply, namespace):
    apply(demo(namespace, withRelease=False)).expect(0)

    def someone_scales_up(plan):
        return bool(
            cluster.edit(
                cluster.get("ConfigMap", "app-settings", namespace), {"data": {"shards": "5"}}
            )
        )

    with pytest.raises(moorage.RunFailed, match="remove-shards"):
        moorage.apply(
            demo(namespace, withRelease=False, shards=3), cluster.target, confirm=someone_scales_up
        )
    assert cluster.get("ConfigMap", "app-settings", namespace)["data"]["shards"] == "5"


def test_pruning_a_volume_is_a_hazard(cluster, apply, namespace):
    apply(demo(namespace, withRelease=False)).expect(0)
    without = demo(namespace, withRelease=False, withVolume=False)
    assert "app-data holds data" in apply(without).expect(3).err
    apply(without, "--allow", "app:delete-data").expect(0)
    assert cluster.names("PersistentVolumeClaim", namespace) == []


def test_an_omitted_version_never_moves_a_release(cluster, apply, namespace):
    apply(demo(namespace, version="2.0.0")).expect(0)
    refused = apply(demo(namespace, version=None), "--allow", "app:omitted-version").expect(3)
    assert 'Add `version: "2.0.0"`' in refused.err


def test_an_immutable_change_is_shown_and_made_as_a_replacement(cluster, apply, namespace):
    apply(demo(namespace, withRelease=False, classTier="slow")).expect(0)
    shown = apply(demo(namespace, withRelease=False, classTier="fast")).expect(0).out
    assert f"! StorageClass {namespace}" in shown
    assert "parameters.tier: slow -> fast" in shown
    assert cluster.get("StorageClass", namespace)["parameters"] == {"tier": "fast"}


def test_what_the_server_would_refuse_stops_the_run_before_any_write(cluster, apply, namespace):
    apply(demo(namespace)).expect(0)
    with cluster.unwritten():
        failed = apply(demo(namespace, shards=9, helmValues={"server": {"port": 0}})).expect(1)
    assert f"the cluster refuses Deployment {namespace}/app" in failed.err


def test_without_a_terminal_apply_needs_yes(cluster, namespace):
    with cluster.unwritten():
        asked = cluster.run("apply", demo(namespace)).expect(1)
    assert "Pass --yes" in asked.err
    assert "Target: context moorage-sandbox" in asked.out


def test_a_moved_manifest_is_a_new_installation_and_says_so(cluster, apply, namespace):
    apply(demo(namespace, "moved", withRelease=False)).expect(0)
    shown = cluster.run("plan", demo(f"{namespace}-b", "moved")).expect(0)
    assert f"Demo/moved in {namespace} and its data are left alone" in shown.err


def test_the_record_is_an_applyset_parent(cluster, apply, namespace):
    apply(demo(namespace)).expect(0)
    record = cluster.get("ConfigMap", "moorage-demo-app", namespace)
    member = cluster.get("Secret", "app-password", namespace)
    assert labels_of(record)["applyset.kubernetes.io/id"] == labels_of(member)[PART_OF]
    kinds = record["metadata"]["annotations"]["applyset.kubernetes.io/contains-group-kinds"]
    assert kinds == "ConfigMap,PersistentVolumeClaim,Secret"
    assert json.loads(record["data"]["record.json"])["format"] == 3


def test_a_shared_namespace_is_fine_and_stays_quiet(cluster, apply, namespace):
    first, second = (demo(namespace, name, withRelease=False) for name in ("one", "two"))
    apply(first, second).expect(0)
    with cluster.unwritten():
        apply(second, first).expect(0)
        apply(second).expect(0)


def test_dead_helm_values_are_named_with_what_was_meant(cluster, apply, namespace):
    values = {"replicaCount": 3, "server": {"prot": 8080, "port": 80}, "extra": True}
    for _ in range(2):  # the second time from the record, with no Helm
        warned = apply(demo(namespace, helmValues=values)).expect(0).err
        assert (
            "spec.helmValues.replicaCount: is ignored by chart demo-1.0.0. Did you mean "
            "server.replicaCount?" in warned
        )
        assert (
            "spec.helmValues.server.prot: is ignored by chart demo-1.0.0. Did you mean server.port?"
            in warned
        )
        assert warned.count("spec.helmValues") == 2
