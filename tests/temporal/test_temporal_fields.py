"""Every field of KubernetesTemporal reaches the place that reads it, on both chart lines."""

from dataclasses import replace

import pytest

from moorage.base.units import image_tag, version_numbers
from moorage.components.temporal import TemporalSpec, versions
from tests.support.alerts import alert_proofs
from tests.support.backups import BACKUP, BACKUP_REASONS, backup_proofs
from tests.support.backups import pod as backup_pod
from tests.support.manifests import rendered
from tests.support.paths import at
from tests.support.proof import (
    RESOURCES,
    Has,
    Proof,
    namespace_proofs,
    placement_proofs,
    resource_leaves,
    unproven,
)
from tests.temporal.access_proofs import ACCESS_PROOFS, ACCESS_REASONS
from tests.temporal.pod_proofs import POD_REASONS, pod_proofs
from tests.temporal.samples import DYNAMIC, NEW, OLD, WEB, both_charts, container, pod, temporal
from tests.temporal.store_proofs import store_proofs

STACK = {"enableMonitoringStack": True}
MONITORED = {"monitors.enabled": True}
REPLICATED = {"services.history.replicas": 3}
PROMETHEUS = "Deployment/t-prometheus:spec"
CLAIM = "PersistentVolumeClaim/t-prometheus:spec"
BUDGET = "PodDisruptionBudget/t-history-pdb:spec.maxUnavailable"
SPREAD = "topologySpreadConstraints[0]"


def limit_proof(name, level, value):
    setting = f'["limit.{name}.{level.lower()}"][0].value'
    field = f"dynamicConfig.{name}Limit{level}"
    return Proof(field, value, DYNAMIC + setting, chart_value=f"server.dynamicConfig{setting}")


def service_proofs(key, component, values):
    field = f"services.{key}"
    leaves = resource_leaves(f"{field}.resources")
    return [
        Proof(
            f"{field}.replicas",
            7,
            f"Deployment/t-{component}:spec.replicas",
            chart_value=f"{values}.replicaCount",
        ),
        Proof(
            f"{field}.resources",
            RESOURCES,
            f"{container(component)}.resources",
            chart_value=f"{values}.resources",
            covers=leaves,
        ),
    ]


COMMON = [
    *(
        replace(proof, given=proof.given | WEB)
        for proof in namespace_proofs("HTTPRoute/ui-example-com-https")
    ),
    limit_proof("historySize", "Error", 5 * 2**30),
    limit_proof("historySize", "Warn", 7777777),
    limit_proof("historyCount", "Error", 77777),
    limit_proof("historyCount", "Warn", 7777),
    limit_proof("blobSize", "Error", 3777777),
    limit_proof("blobSize", "Warn", 777777),
    Proof(
        "dynamicConfig.values",
        {"frontend.rps": 77},
        f'{DYNAMIC}["frontend.rps"][0].value',
        77,
        chart_value='server.dynamicConfig["frontend.rps"][0].value',
        expect_value=77,
    ),
    *(
        proof
        for name in ("frontend", "history", "matching", "worker")
        for proof in service_proofs(name, name, f"server.{name}")
    ),
    *service_proofs("webUi", "web", "web"),
    Proof(
        "disableWebUi",
        False,
        "Service/t-web:spec.ports[0].port",
        8080,
        chart_value="web.replicaCount",
        expect_value=1,
        otherwise=True,
    ),
    Proof(
        "enableMonitoringStack",
        True,
        "Service/t-grafana:spec.ports[0].port",
        3000,
        chart_value="t-grafana:service.port",
        expect_value=3000,
    ),
    Proof(
        "monitoringStack.retention",
        "77d",
        f"{PROMETHEUS}.template.spec.containers[name=prometheus-server].args",
        Has("--storage.tsdb.retention.time=77d"),
        given=STACK,
        chart_value="t-prometheus:server.retention",
    ),
    Proof("monitoringStack.diskSize", "77Gi", f"{CLAIM}.resources.requests.storage", given=STACK),
    Proof("monitoringStack.storageClass", "slow", f"{CLAIM}.storageClassName", given=STACK),
    Proof(
        "monitoringStack.prometheusHelmValues",
        {"server": {"revisionHistoryLimit": 7}},
        f"{PROMETHEUS}.revisionHistoryLimit",
        7,
        given=STACK,
        chart_value="t-prometheus:server.revisionHistoryLimit",
        expect_value=7,
    ),
    Proof(
        "monitoringStack.grafanaHelmValues",
        {"replicas": 7},
        "Deployment/t-grafana:spec.replicas",
        7,
        given=STACK,
        chart_value="t-grafana:replicas",
        expect_value=7,
    ),
    Proof(
        "monitors.enabled",
        True,
        "ServiceMonitor/t-matching:spec.endpoints[0].port",
        "metrics",
        chart_value="server.metrics.serviceMonitor.enabled",
    ),
    Proof(
        "monitors.interval",
        "7s",
        "ServiceMonitor/t-history:spec.endpoints[0].interval",
        given=MONITORED,
        chart_value="server.metrics.serviceMonitor.interval",
    ),
    Proof(
        "monitors.labels",
        {"release": "7"},
        "ServiceMonitor/t-history:metadata.labels",
        Has({"release": "7"}),
        given=MONITORED,
        chart_value="server.metrics.serviceMonitor.additionalLabels",
    ),
    Proof(
        "disruptionBudgets.enabled",
        True,
        BUDGET,
        1,
        given=REPLICATED,
        chart_value="server.history.podDisruptionBudget.maxUnavailable",
        expect_value=1,
        otherwise=False,
    ),
    Proof(
        "disruptionBudgets.maxUnavailable",
        2,
        BUDGET,
        given=REPLICATED,
        chart_value="server.history.podDisruptionBudget.maxUnavailable",
    ),
    *placement_proofs("placement", pod("history"), "server."),
    Proof(
        "spread.mode",
        "required",
        f"{pod('matching')}.{SPREAD}.whenUnsatisfiable",
        "DoNotSchedule",
        chart_value=f"server.matching.{SPREAD}.whenUnsatisfiable",
        expect_value="DoNotSchedule",
    ),
    Proof(
        "spread.topologyKey",
        "example.com/rack",
        f"{pod('web')}.{SPREAD}.topologyKey",
        chart_value=f"web.{SPREAD}.topologyKey",
    ),
    Proof(
        "imageRegistry",
        "r.example.com",
        f"{container('worker')}.image",
        Has("r.example.com/temporalio/server:"),
        chart_value="server.image.repository",
        expect_value="r.example.com/temporalio/server",
    ),
    Proof(
        "imagePullSecrets",
        ["login"],
        f"{pod('worker')}.imagePullSecrets[0].name",
        "login",
        chart_value="imagePullSecrets[0].name",
        expect_value="login",
    ),
    Proof(
        "helmValues",
        {"server": {"history": {"replicaCount": 7}}},
        "Deployment/t-history:spec.replicas",
        7,
        chart_value="server.history.replicaCount",
        expect_value=7,
    ),
    *alert_proofs("t-temporal-dashboard"),
    *backup_proofs("t"),
    Proof(
        "backup.clientVersion",
        "17",
        f"{backup_pod('t')}.initContainers[name=data].image",
        "postgres:17",
        given=BACKUP,
    ),
    *ACCESS_PROOFS,
]
REASONS = (
    ACCESS_REASONS
    | BACKUP_REASONS
    | POD_REASONS
    | {
        "version": "chooses the chart: see test_the_version_chooses_the_server",
        "temporalNamespaces": "its Job is named by its content: see test_registration.py",
    }
)
STORES = {version: store_proofs(version) for version in (NEW, OLD)}

PROOFS = {version: [*own, *COMMON, *pod_proofs(version)] for version, (own, _) in STORES.items()}

every_proof = pytest.mark.parametrize(
    ("version", "proof"),
    [(version, proof) for version, proofs in PROOFS.items() for proof in proofs],
    ids=str,
)


@both_charts
def test_every_leaf_has_a_proof_or_a_reason(version):
    assert unproven(TemporalSpec, PROOFS[version], STORES[version][1] | REASONS) == []


@every_proof
def test_field_reaches_the_blueprint(version, proof):
    proof.check_blueprint(temporal(version=version))


@every_proof
def test_field_reaches_the_final_objects(version, proof):
    proof.check_rendered(temporal(version=version))


@pytest.mark.parametrize("step", versions.STEPS, ids=lambda step: step.chart)
def test_the_version_chooses_the_server(step):
    objects = rendered(temporal(version=step.chart))
    assert (
        version_numbers(image_tag(at(objects, f"{container('history')}.image")))[:2] == step.server
    )
    assert image_tag(at(objects, f"{container('admintools')}.image")) == step.tools_tag
