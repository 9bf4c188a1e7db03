"""`pods`, mirrors and the settings that pass through, with what a plan says of Rook's pods."""

import pytest

from moorage.base.objects import merge
from tests.ceph.samples import DEVICE_SET, NEWEST, OLDEST, ceph, rook
from tests.support.manifests import blueprint, errors, notices, rendered
from tests.support.paths import at

MIRROR = "mirror.example.com/all"
CLASS = "blockPools[0].storageClass"


@pytest.mark.parametrize("document", [ceph, rook])
@pytest.mark.parametrize(
    ("pods", "message"),
    [
        ({"security": "restricted"}, "spec.pods.security: cannot be met"),
        ({"serviceAccount": {"name": "mine"}}, "spec.pods.serviceAccount: cannot be chosen"),
        ({"labels": {"app": "mine"}}, "spec.pods.labels.app: is the label by which"),
    ],
)
def test_what_rooks_pods_cannot_take_is_refused(document, pods, message):
    assert message in errors(document(pods=pods))


def test_pods_that_a_setting_does_not_reach_are_named():
    pods = {"annotations": {"a": "b"}, "priorityClassName": "high"}
    assert "on the toolbox" in notices(ceph(pods=pods, enableToolbox=True))
    assert "spec.pods" not in notices(ceph(pods=pods))
    assert "on the CSI operator or the CSI provisioners:" in notices(rook(pods=pods))
    assert "spec.pods.priorityClassName" not in notices(rook(pods=pods))
    assert "spec.pods.priorityClassName" in notices(rook(pods=pods, operatorVersion="v1.19.10"))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"cluster.mgr.modules": [{"name": "dashboard"}]}, "Use spec.enableDashboard"),
        ({f"{CLASS}.parameters": {"pool": "other"}}, "the chart sets it"),
        ({f"{CLASS}.parameters": {"csi.storage.k8s.io/fstype": "xfs"}}, "storageClass.fsType"),
        ({f"{CLASS}.parameters": {"mounter": "{{ .Values }}"}}, "would run as a template"),
        ({"dashboard.urlPrefix": "ceph"}, "a path such as /ceph"),
    ],
)
def test_a_setting_that_would_not_work_is_refused(changes, message):
    assert message in errors(ceph(changes))


def test_an_idle_setting_is_warned_about():
    assert "spec.dashboard" in notices(ceph(enableDashboard=False, dashboard={"tls": False}))


def test_null_removes_a_limit_that_the_chart_has_too():
    unlimited = {"limits": {"memory": None, "cpu": None}}
    objects = rendered(ceph({"cluster.resources.osd": unlimited}))
    assert "memory" not in at(objects, "CephCluster:spec.resources.osd").get("limits", {})
    objects = rendered(rook({"container.resources": unlimited}))
    where = "Deployment/rook-ceph-operator:spec.template.spec.containers[0].resources"
    assert not at(objects, where).get("limits")


def test_a_plan_is_given_the_daemons_pods():
    document = ceph({"pods.priorityClassName": "high", "cluster.resources.osd.limits.cpu": "7"})
    cluster = next(one for one in rendered(document) if one["kind"] == "CephCluster")
    mon, mgr, osd = blueprint(document).pods_of(cluster)
    assert {pod["spec"]["priorityClassName"] for pod in (mon, mgr, osd)} == {"high"}
    (container,) = osd["spec"]["containers"]
    assert container["resources"]["limits"]["cpu"] == "7"
    assert container["securityContext"] == {"privileged": True}


def restarted(before, after):
    rules = {one.of.kind: one.restarts for one in blueprint(after).object_kinds if one.restarts}
    pairs = zip(rendered(before), rendered(after), strict=True)
    return {
        new["kind"] for old, new in pairs if new["kind"] in rules and rules[new["kind"]](old, new)
    }


SETS = ceph({"cluster.storage": {"deviceSets": [DEVICE_SET]}})
MORE = {
    "cluster": {"mon": {"count": 5}, "storage": {"deviceSets": [DEVICE_SET | {"count": 6}]}},
    "cephConfig": {"osd": {"osd_max_backfills": 2}},
    "objectStores": [SETS["spec"]["objectStores"][0] | {"gatewayInstances": 2}],
}


@pytest.mark.parametrize(
    ("before", "changes", "kinds"),
    [
        (SETS, MORE, set()),
        (SETS, {"cephImage": {"tag": "v20.2.4"}}, {"CephCluster"}),
        (
            SETS,
            {"pods": {"labels": {"a": "b"}}},
            {"CephCluster", "CephFilesystem", "CephObjectStore"},
        ),
        *(
            case
            for version, kind in ((NEWEST, "Driver"), (OLDEST, "ConfigMap"))
            for case in (
                (rook(operatorVersion=version), {"csi": {"provisionerReplicas": 3}}, set()),
                (rook(operatorVersion=version), {"csi": {"kubeletDirPath": "/k"}}, {kind}),
            )
        ),
    ],
)
def test_only_a_change_of_their_pods_restarts_the_daemons(before, changes, kinds):
    assert restarted(before, merge(before, {"spec": changes})) == kinds
