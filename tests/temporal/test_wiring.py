"""The parts around the servers find each other: certificates, routes, monitoring, outputs."""

import json

import pytest

from moorage.base.objects import labels_of
from tests.support import coherence
from tests.support.manifests import blueprint, planned, rendered
from tests.support.paths import MISSING, at, find
from tests.support.proof import Has
from tests.temporal.samples import (
    CASSANDRA,
    CONFIG,
    FRONTEND,
    FRONTEND_TLS,
    INTERNODE,
    JWT,
    SEARCH,
    UI_LOGIN,
    WEB,
    both_charts,
    container,
    names,
    pod,
    rendered_tls,
    source_of,
    temporal,
    variable,
)

EVERYTHING = (
    CASSANDRA,
    FRONTEND,
    WEB,
    INTERNODE,
    FRONTEND_TLS,
    JWT,
    UI_LOGIN,
    {
        "cassandraReplicas": 3,
        "tls.frontend.clientSecretName": "callers",
        "enableMonitoringStack": True,
        "monitors.enabled": True,
        "temporalNamespaces": [{"name": "orders"}],
        "imageRegistry": "r.example.com",
        "imagePullSecrets": ["login"],
        "placement.nodeSelector": {"pool": "temporal"},
    },
)


@both_charts
def test_every_client_holds_the_certificates_for_its_frontend(version):
    objects = rendered(temporal(*EVERYTHING, version=version))

    def reads(component, name):
        file = at(objects, variable(container(component), name))
        return source_of(objects, pod(component), container(component), file)

    server = rendered_tls(objects, "frontend")["frontend"]["server"]
    assert server["requireClientAuth"] in (True, "yes")
    assert source_of(
        objects, pod("frontend"), container("frontend"), server["clientCaFiles"][0]
    ) == ("callers", "ca.crt")
    assert reads("web", "TEMPORAL_TLS_CA") == ("outer", "ca.crt")
    assert reads("web", "TEMPORAL_TLS_KEY") == ("callers", "tls.key")
    assert "inner" not in json.dumps(at(objects, pod("web")))
    assert (
        at(objects, variable(container("admintools"), "TEMPORAL_ADDRESS"))
        == "t-internal-frontend:7236"
    )
    assert reads("admintools", "TEMPORAL_TLS_KEY") == ("inner", "tls.key")


@both_charts
def test_authorization_does_not_lock_out_the_system_worker(version):
    objects = rendered(temporal(JWT, version=version))
    assert Has({"authorizer": "default", "claimMapper": "default"}) == at(
        objects, f"{CONFIG}.global.authorization"
    )
    assert find(objects, "Deployment/t-internal-frontend")
    assert at(objects, f"{CONFIG}.publicClient") is MISSING


@both_charts
def test_everything_at_once_fits_together(version):
    document = temporal(*EVERYTHING, version=version)
    objects, plan = rendered(document), blueprint(document)
    assert list(coherence.selectors(objects)) == []
    assert list(coherence.references(objects, [plan])) == []
    assert list(coherence.outputs(objects, plan)) == []


@both_charts
def test_registry_and_placement_reach_every_pod(version):
    pods = list(coherence.pods_of(rendered(temporal(*EVERYTHING, version=version))))
    assert len(pods) == 13
    for one in pods:
        spec = one["spec"]
        assert (spec["nodeSelector"], spec["imagePullSecrets"]) == (
            {"pool": "temporal"},
            [{"name": "login"}],
        )
        images = [
            item["image"] for item in (*spec["containers"], *(spec.get("initContainers") or ()))
        ]
        assert all(image.startswith("r.example.com/") for image in images), images


@both_charts
def test_the_stores_admit_every_pod_that_needs_them(version):
    objects = rendered(temporal(*EVERYTHING, version=version))
    admitted = at(
        objects, "NetworkPolicy/t-cassandra:spec.ingress[0].from[0].podSelector.matchLabels"
    )
    pods = coherence.pods_of(objects)
    shut_out = [
        one["metadata"]["name"] for one in pods if not admitted.items() <= labels_of(one).items()
    ]
    assert sorted(shut_out) == ["t-grafana", "t-prometheus"]


@both_charts
def test_prometheus_scrapes_each_server_and_grafana_reads_it(version):
    objects = rendered(temporal(*EVERYTHING, version=version))
    jobs = at(objects, 'ConfigMap/t-prometheus:data["prometheus.yml"]|yaml.scrape_configs')
    assert [job["job_name"] for job in jobs] == [
        "frontend",
        "history",
        "internal-frontend",
        "matching",
        "worker",
    ]
    for (lookup,) in (job["dns_sd_configs"] for job in jobs):
        service = f"Service/{lookup['names'][0].removesuffix('.ns.svc.cluster.local')}:spec"
        assert at(objects, f"{service}.clusterIP") == "None"
        assert at(objects, f"{service}.ports[name=metrics].port") == lookup["port"]
    source = at(objects, 'ConfigMap/t-grafana:data["datasources.yaml"]|yaml.datasources[0]')
    assert source["url"] == "http://t-prometheus.ns.svc.cluster.local:9090"
    board = json.loads(at(objects, 'ConfigMap/t-dashboards:data["temporal.json"]'))
    assert {panel["datasource"]["uid"] for panel in board["panels"]} == {source["uid"]}
    folder = at(
        objects,
        'ConfigMap/t-grafana:data["dashboardproviders.yaml"]|yaml.providers[0].options.path',
    )
    volume = at(objects, f"{container('grafana')}.volumeMounts[mountPath={folder}].name")
    assert at(objects, f"{pod('grafana')}.volumes[name={volume}].configMap.name") == "t-dashboards"
    assert not {"ClusterRole", "DaemonSet"} & {obj["kind"] for obj in objects}


@pytest.mark.parametrize(
    ("changes", "installed"),
    [({}, False), (SEARCH | {"enableMonitoringStack": None}, True), (SEARCH, False)],
)
def test_external_elasticsearch_turns_monitoring_on_unless_told_otherwise(changes, installed):
    releases = [release.name for release in blueprint(temporal(changes)).releases()]
    assert releases == (["t", "t-prometheus", "t-grafana"] if installed else ["t"])


@both_charts
def test_the_balancer_selects_this_frontend_alone(version):
    objects = rendered(temporal(FRONTEND, version=version))
    assert at(objects, "Service/t-frontend-grpc-lb:spec.selector") == at(
        objects, "Service/t-frontend:spec.selector"
    )


def test_a_host_name_gets_a_certificate_a_gateway_and_two_routes():
    objects = planned(temporal(WEB))
    gateway = find(objects, "Gateway/ui-example-com-external")
    https, http = gateway["spec"]["listeners"]
    assert (
        gateway["metadata"]["namespace"]
        == at(objects, "Certificate:metadata.namespace")
        == "istio-ingress"
    )
    assert (
        gateway["spec"]["addresses"][0]["value"]
        == "istio-ingress-gateway.istio-ingress.svc.cluster.local"
    )
    assert https["tls"]["certificateRefs"] == [{"name": at(objects, "Certificate:spec.secretName")}]
    assert at(objects, "Certificate:spec.issuerRef") == {
        "kind": "ClusterIssuer",
        "name": "example.com",
    }
    for suffix, listener in (("https", https), ("redirect", http)):
        assert (
            at(objects, f"HTTPRoute/ui-example-com-{suffix}:spec.parentRefs[0].sectionName")
            == listener["name"]
        )
    assert (
        at(planned(temporal(WEB, {"ingress.gateway.className": "envoy"})), "Gateway:spec.addresses")
        is MISSING
    )


def test_an_existing_gateway_needs_only_a_route():
    document = temporal(WEB, {"ingress.gateway.existing.name": "edge"})
    assert [obj["kind"] for obj in planned(document)][-2:] == ["HelmRelease", "HTTPRoute"]


def test_a_disabled_ui_has_no_routes_and_no_outputs():
    document = temporal(WEB, {"disableWebUi": True})
    assert planned(document)[-1]["kind"] == "HelmRelease"
    assert [key for key in blueprint(document).outputs if "ui" in key.split("_")] == []


def test_outputs_keep_both_of_plantons_spellings():
    outputs = blueprint(
        temporal(FRONTEND, WEB, {"ingress.frontend.httpHostname": "api.example.com"})
    ).outputs
    assert {key: one for key, one in outputs.items() if not key.endswith("_admits")} == {
        "namespace": "ns",
        "frontend_service": "t-frontend",
        "frontend_service_name": "t-frontend",
        "ui_service": "t-web",
        "ui_service_name": "t-web",
        "frontend_endpoint": "t-frontend.ns.svc.cluster.local:7233",
        "ui_endpoint": "t-web.ns.svc.cluster.local:8080",
        "web_ui_endpoint": "t-web.ns.svc.cluster.local:8080",
        "port_forward_frontend_command": "kubectl port-forward -n ns service/t-frontend 7233:7233",
        "port_forward_ui_command": "kubectl port-forward -n ns service/t-web 8080:8080",
        "external_frontend_hostname": "grpc.example.com",
        "external_http_hostname": "api.example.com",
        "external_ui_hostname": "ui.example.com",
    }


def test_the_longest_name_still_names_real_services():
    document = temporal(FRONTEND, JWT, {"enableMonitoringStack": True}, name="n" * 42)
    objects = rendered(document)
    jobs = at(
        objects, f'ConfigMap/{"n" * 42}-prometheus:data["prometheus.yml"]|yaml.scrape_configs'
    )
    scraped = {job["dns_sd_configs"][0]["names"][0].partition(".")[0] for job in jobs}
    assert scraped == {name for name in names(objects, "Service") if name.endswith("-headless")}
