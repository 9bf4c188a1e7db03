"""Python and `kubectl wait` on the readiness that test_gitops_health.py gives to CEL and Lua."""

import pytest

from moorage.base.objects import merge
from moorage.blueprint.object_kinds import Readiness
from moorage.blueprint.object_rules import Is, at, reports
from moorage.exports.gitops.health import rules_for
from tests.support.manifests import blueprints
from tests.support.scenes import StaticCluster
from tests.translation.test_gitops_health import CASES, ONLY_FLUX, SOURCES, WAITING, with_change

BUILT_IN = {"PersistentVolumeClaim": "v1", "ExternalSecret": "external-secrets.io/v1"}


@pytest.fixture(scope="module")
def kinds():
    """For each, a bare object at generation 2, its readiness, and its health rule if it has one."""
    found = {}
    for plan in blueprints(SOURCES):
        versions = BUILT_IN | {one.of.kind: one.of.api_version for one in plan.object_kinds}
        for kind in versions.keys() & CASES.keys():
            marks = {"labels": {"moorage.dev/kind": "K"}, "generation": 2}
            obj = {
                "apiVersion": versions[kind],
                "kind": kind,
                "metadata": {"name": "a", "namespace": "a", **marks},
                "spec": {"parentRefs": [{"name": "gateway"}]},
            }
            (readiness,) = rules_for(plan, [obj]).values()
            found[kind] = obj, readiness, plan.health.get(kind, readiness.health)
    return found


@pytest.mark.parametrize("kind", CASES)
def test_python_says_what_the_exports_do(kind, kinds):
    obj, readiness, health = kinds[kind]
    for verdict, change in [(WAITING, {}), *CASES[kind], *ONLY_FLUX.get(kind, ())]:
        changed = with_change(merge(obj, {"status": {}}), change)
        assert readiness.state(changed) == verdict, change
        # The whole rule knows more, and may only be stricter for that.
        allowed = {"ready": (verdict, WAITING), WAITING: (verdict, "failed"), "failed": (verdict,)}
        assert health(changed, StaticCluster([])).state in allowed[verdict], change


def test_what_kubectl_waits_for(kinds):
    assert {kind: one.wait_for for kind, (_, one, _) in kinds.items() if one.wait_for} == {
        "Certificate": "condition=Ready",
        "ClickHouseInstallation": "jsonpath={.status.status}=Completed",
        "ClickHouseKeeperInstallation": "jsonpath={.status.status}=Completed",
        "ExternalSecret": "condition=Ready",
        "Gateway": "condition=Programmed",
    }
    assert Readiness(reports("Stalled", "False")).wait_for == "condition=Stalled=False"
    assert Readiness(Is(at("metadata", "labels", "a.b/c"), "x")).wait_for == ""
