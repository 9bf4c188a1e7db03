"""`pods`, `networkPolicy` and `imageRegistry` hold for every pod of a Temporal."""

import pytest

import moorage
from moorage.components.temporal.versions import CHART_VERSIONS
from tests.support.manifests import errors, planned, rendered
from tests.support.paths import at
from tests.support.pod_security import containers, enforce, pod_templates
from tests.temporal.pod_proofs import ARCHIVAL
from tests.temporal.samples import (
    CASSANDRA,
    EMBEDDED_POSTGRESQL,
    FRONTEND,
    JWT,
    NEW,
    OLD,
    WEB,
    temporal,
    warnings,
)

EVERYTHING = JWT | {"enableMonitoringStack": True, "temporalNamespaces": [{"name": "default"}]}
EVERYTHING["authorization.jwt.anyAudience"] = True
MISTYPED = {
    "server": {
        "dynamicConfig": {"frontend.rps": [{"value": 1, "constraints": {"namespaces": "a"}}]}
    }
}
PODS = {
    "security": "restricted",
    "labels": {"team": "a"},
    "annotations": {"note": "b: {{ c }}"},
    "priorityClassName": "high",
    "serviceAccount": {"name": "app", "create": True},
}


@pytest.mark.parametrize("version", CHART_VERSIONS)
def test_every_pod_gets_all_of_pods_and_the_mirror(version):
    document = temporal(
        CASSANDRA, EVERYTHING, {"pods": PODS, "imageRegistry": "m.example"}, version=version
    )
    templates = pod_templates(document)
    assert len(templates) == 13
    for name, (template,) in templates.items():
        marks, spec = template["metadata"], template["spec"]
        found = (marks["labels"]["team"], marks["annotations"]["note"])
        assert found == ("a", "b: {{ c }}"), name
        assert (spec["priorityClassName"], spec["serviceAccountName"]) == ("high", "app"), name
        assert spec["securityContext"]["runAsUser"] > 0, name
    assert {image.partition("/")[0] for image in moorage.images(document)} == {"m.example"}
    assert set(moorage.images(document)) == {one["image"] for one in containers(document)}


@pytest.mark.parametrize(
    ("version", "store"), [(NEW, EMBEDDED_POSTGRESQL), (NEW, CASSANDRA), (OLD, CASSANDRA)]
)
def test_a_namespace_that_enforces_restricted_admits_every_pod(cluster, namespace, version, store):
    enforce(cluster, namespace)
    document = temporal(store, EVERYTHING, version=version, namespace=namespace)
    rendered(document)
    refused = cluster.run("plan", document, "-o", "json").expect(1).out
    for workload in ("Deployment {}/t-history", "Deployment {}/t-prometheus", "Job {}/t-schema"):
        assert f"refuses the pods of {workload.format(namespace)}" in refused
    assert "Set spec.pods.security: restricted" in refused
    admitted = cluster.run("plan", document, "--set", "pods.security=restricted").expect(0)
    assert "PodSecurity" not in admitted.text


def test_only_the_listed_clients_reach_the_api_and_the_ui():
    objects = planned(
        temporal(WEB, EVERYTHING, {"networkPolicy.allowFrom": [{"namespace": "workers"}]})
    )

    def open_to(policy):
        """Each port with the namespaces that reach it. None stands for everyone."""
        return {
            port["port"]: rule.get("from")
            and [
                next(iter(one["namespaceSelector"]["matchLabels"].values())) for one in rule["from"]
            ]
            for rule in at(objects, f"NetworkPolicy/t-{policy}:spec.ingress")
            for port in rule.get("ports", ())
        }

    near = ["workers", "ns"]
    clients = ["workers", "istio-ingress"]  # these ports have a login
    assert open_to("frontend") == {7233: clients, 7243: clients, 9090: near}
    assert open_to("internal") == {9090: near}
    assert open_to("web") == {8080: clients}
    assert open_to("monitoring") == {9090: near, 3000: near}


def test_an_empty_list_admits_nobody_to_a_port_with_a_login():
    rules = at(planned(temporal(JWT, {"networkPolicy": {}})), "NetworkPolicy/t-web:spec.ingress")
    assert [list(rule["from"][0]) for rule in rules] == [["podSelector"]]


def test_a_classic_ingress_replaces_the_balancer_and_the_gateway():
    classic = {"ingress.frontend.classic": {}, "ingress.webUi.classic": {}}
    kinds = {obj["kind"] for obj in planned(temporal(FRONTEND, WEB, classic))}
    assert kinds == {"Namespace", "NetworkPolicy", "HelmRelease"}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"archival.uri": "s3://a"}, "archival.region: is required for S3"),
        ({"archival.uri": "https://a"}, "is not an address such as s3://"),
        (
            {"patches": [{"target": {"kind": "HelmRelease"}, "merge": MISTYPED}]},
            "unknown constraint",
        ),
        ({"env": [{"name": "SERVICES"}]}, "the chart sets itself"),
        ({"pods.labels": {"app.kubernetes.io/name": "a"}}, "by which pods are found"),
        ({"pods.labels": {"yes": "a"}}, "would not be read as text"),
        ({"pods.priorityClassName": "a", "helmValues.serviceAccount.create": True}, "collides"),
        ({"pods.serviceAccount": {"create": False, "annotations": {"a": "b"}}}, "has annotations"),
        ({"networkPolicy.allowFrom": [{}]}, "needs either cidr"),
    ],
)
def test_refused(changes, message):
    assert message in errors(temporal(changes))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (FRONTEND | {"networkPolicy": {}}, "shuts out the clients of the frontend's load balancer"),
        (ARCHIVAL | {"archival.uri": "gs://a"}, "region: has no effect without S3"),
        ({"archival.uri": "file:///archive"}, "one shared volume"),
    ],
)
def test_warned(changes, message):
    assert message in warnings(temporal(changes))
