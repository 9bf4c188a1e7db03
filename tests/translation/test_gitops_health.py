"""The exported health checks, run by a CEL library and by Argo CD's own command."""

import re

import pytest
from cel_expr_python import cel
from cel_expr_python.ext import ext_optional

from moorage.base.objects import dig, merge
from moorage.charts.documents import dump_yaml
from tests.ceph.samples import OUTAGE, checks
from tests.support.examples import kubernetes_runs
from tests.support.manifests import blueprints, rendered
from tests.support.paths import find
from tests.support.upstream import EXAMPLES
from tests.translation.gitops import Export, run

pytestmark = pytest.mark.long
SOURCES = [
    EXAMPLES / f"{name}.yaml"
    for name in ("ceph", "clickhouse", "runner-controller", "runners", "temporal-production")
]
READY, WAITING, FAILED = "ready", "waiting", "failed"


def status(**fields):
    return {"status": fields}


def says(kind, answer="True", **more):
    return {"type": kind, "status": answer, "message": "", **more}


def task(**fields):
    return {"spec": {"taskID": "new"}} | status(**fields)


def ceph(health, **more):
    return status(**{"phase": "Ready", "observedGeneration": 2, "ceph": {"health": health}} | more)


def route(*conditions):
    parent = {"parentRef": {"name": "gateway"}, "controllerName": "any"}
    return status(parents=[parent | {"conditions": list(conditions)}])


_NEW, _OLD = {"spec": {"taskID": "new"}}, {"spec": {"taskID": "old"}}
_POOL = [
    (READY, status(phase="Ready", observedGeneration=2)),
    (READY, status(phase="Ready")),
    (WAITING, status(phase="Ready", observedGeneration=1)),
    (WAITING, status(phase="Progressing")),
    (FAILED, status(phase="Failure")),
]
# Each is merged into an exported object of the kind, at generation 2.
CASES = {
    "ClickHouseInstallation": [
        (READY, task(status="Completed", taskIDsCompleted=["new", "old"])),
        (WAITING, task(status="Completed", taskIDsCompleted=["old", "new"])),
        (WAITING, task(status="InProgress", taskIDsCompleted=[])),
        (WAITING, task(status="Aborted", normalized=_OLD)),
        (FAILED, task(status="Aborted", normalized=_NEW)),
    ],
    "ClickHouseKeeperInstallation": [
        (READY, task(status="Completed", taskIDsCompleted=[""], normalizedCompleted=_NEW)),
        (WAITING, task(status="Completed", taskIDsCompleted=[""], normalizedCompleted=_OLD)),
        (FAILED, task(status="Aborted", normalized=_NEW)),
    ],
    "CephCluster": [
        (READY, ceph("HEALTH_OK")),
        (READY, ceph("HEALTH_WARN")),
        (WAITING, ceph("HEALTH_OK", observedGeneration=1)),
        (WAITING, status(phase="Progressing")),
        (FAILED, ceph("HEALTH_ERR")),
        (READY, ceph("", ceph=checks("OSD_DOWN", "PG_DEGRADED", "SLOW_OPS"))),
        (WAITING, ceph("", ceph=OUTAGE)),
        (FAILED, ceph("", ceph=checks("PG_AVAILABILITY", "SLOW_OPS"))),
        (FAILED, ceph("", ceph=checks(errors=["OSD_FULL"], health="HEALTH_WARN"))),
        (FAILED, status(phase="Progressing", state="Error")),
    ],
    "CephBlockPool": _POOL,
    "CephFilesystem": _POOL,
    "CephFilesystemSubVolumeGroup": _POOL,
    "CephObjectStore": _POOL,
    "AutoscalingRunnerSet": [(READY, {"metadata": {"annotations": {"runner-scale-set-id": "7"}}})],
    "PersistentVolumeClaim": [
        (READY, status(phase="Bound")),
        (READY, status(phase="Pending")),
        (WAITING, status(phase="Pending") | {"metadata": {"labels": None}}),
        (FAILED, status(phase="Lost")),
    ],
    "ExternalSecret": [
        (READY, status(conditions=[says("Ready")])),
        (FAILED, status(conditions=[says("Ready", "False")])),
    ],
    "Certificate": [
        (READY, status(conditions=[says("Ready", observedGeneration=2)])),
        (WAITING, status(conditions=[says("Issuing"), says("Ready", "False")])),
    ],
    "Gateway": [
        (READY, status(conditions=[says("Accepted"), says("Programmed")])),
        (WAITING, status(conditions=[says("Accepted"), says("Programmed", "False")])),
    ],
    "HTTPRoute": [(READY, route(says("Accepted"), says("ResolvedRefs")))],
}
# Argo CD keeps its own rules for these kinds, which judge them otherwise.
ONLY_FLUX = {
    "Certificate": [(WAITING, status(conditions=[says("Ready", observedGeneration=1)]))],
    "HTTPRoute": [
        (WAITING, route(says("Accepted"), says("ResolvedRefs", "False"))),
        (WAITING, status(parents=[])),
    ],
}
_NOT_JUDGED_BEFORE_A_STATUS = ("HTTPRoute",)


@pytest.fixture(scope="module")
def exports(tmp_path_factory):
    rendered(SOURCES)  # skips without the charts
    return {
        tool: Export(tool, SOURCES, tmp_path_factory.mktemp(tool)) for tool in ("flux", "argocd")
    }


@pytest.fixture(scope="module")
def samples(exports):
    by_kind = {obj["kind"]: obj for obj in exports["argocd"].objects()}
    return {kind: merge(by_kind[kind], {"metadata": {"generation": 2}}) for kind in CASES}


@pytest.fixture(scope="module")
def expressions(exports):
    holders = [*exports["flux"].roots, *exports["flux"].objects()]
    lists = (dig(obj, "spec", "healthCheckExprs", default=[]) for obj in holders)
    return {check["kind"]: check for checks in lists for check in checks}


def with_change(obj, change):
    changed = merge(obj, change)
    return changed | {"metadata": {k: v for k, v in changed["metadata"].items() if v is not None}}


def flux_says(check, obj):
    """Flux has a variable for each top-level field, and waits while one is missing."""
    variables = dict.fromkeys(("metadata", "spec", "status"), cel.Type.DYN)
    language = cel.NewEnv(variables=variables, extensions=[ext_optional.ExtOptional()])
    for key, verdict in (("failed", FAILED), ("current", READY)):
        answer = (
            language.compile(check.get(key, "false"), disable_check=True).eval(data=obj).value()
        )
        if answer is True:
            return verdict
        assert answer is False or "status" not in obj, answer
    return WAITING


def argocd_says(export, obj, folder):
    patch = (export.folder / "argocd-cm.patch.yaml").read_text()
    head = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "argocd-cm"}}
    (folder / "settings.yaml").write_text(dump_yaml([head]) + patch)
    (folder / "object.yaml").write_text(dump_yaml([obj]))
    command = ["admin", "settings", "resource-overrides", "health", folder / "object.yaml"]
    printed = run("argocd", *command, "--argocd-cm-path", folder / "settings.yaml")
    verdicts = {"Healthy": READY, "Progressing": WAITING, "Degraded": FAILED}
    return verdicts[re.search(r"STATUS: (\w+)", printed)[1]]


def test_every_kind_with_a_rule_has_cases(expressions):
    plans = [plan for sources in kubernetes_runs().values() for plan in blueprints(sources)]
    kinds = [one for plan in plans for one in plan.object_kinds if one.readiness]
    assert {one.of.kind for one in kinds} <= expressions.keys() == CASES.keys()


@pytest.mark.parametrize("kind", CASES)
def test_cel(kind, expressions, samples):
    for verdict, change in [(WAITING, {}), *CASES[kind], *ONLY_FLUX.get(kind, ())]:
        assert flux_says(expressions[kind], with_change(samples[kind], change)) == verdict, change


@pytest.mark.parametrize("kind", CASES)
def test_argocd(kind, exports, samples, tmp_path):
    new = [] if kind in _NOT_JUDGED_BEFORE_A_STATUS else [(WAITING, {})]
    for verdict, change in [*new, *CASES[kind]]:
        obj = with_change(samples[kind], change)
        assert argocd_says(exports["argocd"], obj, tmp_path) == verdict, change


def test_an_application_waits_for_the_one_before_it(exports, tmp_path):
    application = find(exports["argocd"].roots[:1], "Application")
    healthy = {"health": {"status": "Healthy"}}
    for verdict, change in [
        (WAITING, {}),
        (WAITING, status(**healthy, operationState={"phase": "Running"})),
        (READY, status(**healthy, operationState={"phase": "Succeeded"})),
        (FAILED, status(health={"status": "Degraded", "message": "a pod fails"})),
    ]:
        assert argocd_says(exports["argocd"], application | change, tmp_path) == verdict, change
