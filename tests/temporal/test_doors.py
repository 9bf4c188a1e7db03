"""Who gets in where. tests/live tries the same against real servers."""

import re

import pytest

from moorage.base.objects import dig, labels_of
from moorage.components.temporal.versions import CHART_VERSIONS
from tests.live.node.policies import admits
from tests.support import coherence
from tests.support.manifests import blueprint, errors, planned, rendered
from tests.support.paths import MISSING, at
from tests.temporal.samples import (
    AUDIENCE,
    FRONTEND_TLS,
    INTERNODE,
    JWT,
    UI_LOGIN,
    as_read_by,
    rendered_tls,
    temporal,
    warnings,
)

CALLERS = FRONTEND_TLS | {"tls.frontend.clientSecretName": "callers"}
SERVERS = ("frontend", "internal-frontend", "history", "matching", "worker")
INNER = ("internode/tls.crt", "internode/tls.key", "internode/ca.crt")
OUTER = ("frontend/tls.crt", "frontend/tls.key", None)
OUTER_WITH_CALLERS = (*OUTER[:2], "client-ca/ca.crt")
MIXES = [
    # The settings, then what the public frontend and the internal one serve HTTP with.
    (JWT | INTERNODE, None, INNER),
    (FRONTEND_TLS | INTERNODE, OUTER, INNER),
    (CALLERS | INTERNODE, OUTER_WITH_CALLERS, INNER),
    (FRONTEND_TLS, OUTER, None),
    (CALLERS, OUTER_WITH_CALLERS, None),
]


def served_with(tls):
    """Its certificate, its key and the authority that callers must be signed by. None if plain."""
    block = tls["frontend"]["server"]
    is_demanded = block.get("requireClientAuth") in (True, "yes")
    files = (block["certFile"], block["keyFile"], is_demanded and block["clientCaFiles"][0])
    short = tuple(file.removeprefix("/etc/temporal/tls/") if file else None for file in files)
    return short if block["keyFile"] else None


def policies(objects):
    return [obj for obj in objects if obj["kind"] == "NetworkPolicy"]


@pytest.mark.parametrize(("mix", "public", "internal"), MIXES)
def test_the_internal_http_port_has_the_tls_of_its_callers(mix, public, internal):
    tls = at(planned(temporal(mix)), "HelmRelease:values.server.config.tls")
    assert served_with(as_read_by("frontend", tls)) == public
    assert served_with(as_read_by("internal-frontend", tls)) == internal


@pytest.mark.parametrize("version", ["0.73.2", "1.1.1", "1.6.0"])
def test_that_choice_survives_the_chart(version):
    objects = rendered(temporal(JWT, FRONTEND_TLS, INTERNODE, version=version))
    for server, expected in (("frontend", OUTER), ("internal-frontend", INNER)):
        variable = (
            f"Deployment/t-{server}:spec.template.spec.containers[0].env[name=SERVICES].value"
        )
        assert served_with(rendered_tls(objects, at(objects, variable))) == expected


@pytest.mark.parametrize(
    ("version", "values"),
    [("0.73.2", {}), ("0.73.2", {"configMapsToMount": "sprig"}), ("1.6.0", {})],
)
def test_it_reads_variables_as_the_charts_own_config_does(version, values):
    objects = rendered(temporal(JWT, INTERNODE, {"helmValues.server": values}, version=version))
    (text,) = filter(None, (dig(obj, "data", "config_template.yaml") for obj in objects))
    (way,) = set(re.findall(r'(\.Env\.|env ")(?:SERVICES|POD_IP)', text))
    assert f"{way}SERVICES" in text
    assert f"{way}POD_IP" in text


@pytest.mark.parametrize("version", ["0.62.0", "0.67.0"])
def test_servers_without_that_port_keep_their_config_and_get_a_warning(version):
    document = temporal(JWT, INTERNODE, version=version)
    assert at(planned(document), "HelmRelease:values.server.config.tls.frontend") is MISSING
    assert "takes no Nexus calls" in warnings(document)
    newer = {"helmValues": {"server": {"image": {"tag": "1.29.1"}}}}
    assert "Nexus" not in warnings(temporal(JWT, INTERNODE, newer, version=version))


def test_without_an_internal_frontend_nothing_is_added():
    objects = planned(temporal(INTERNODE))
    assert at(objects, "HelmRelease:values.server.config.tls.frontend") is MISSING


@pytest.mark.parametrize(
    "guard", [JWT, FRONTEND_TLS, {"helmValues.server.internal-frontend.enabled": True}]
)
def test_the_policies_are_there_before_the_servers(guard):
    document = temporal(guard)
    assert [stage.name for stage in blueprint(document).stages] == ["network", "temporal"]
    name, instance = "app.kubernetes.io/name", "app.kubernetes.io/instance"
    own = {name: "temporal", instance: "t"}
    labels = own | {"app.kubernetes.io/component": "internal-frontend"}
    pod = {"metadata": {"labels": labels}, "spec": {"containers": []}}
    callers = (own, {}, own | {name: "a-worker"}, own | {instance: "other"})
    found = policies(planned(document))
    assert [caller for caller in callers if admits(found, pod, 7246, caller)] == [own]


@pytest.mark.parametrize("version", CHART_VERSIONS)
def test_neighbours_reach_the_frontend_and_the_metrics_alone(version):
    objects = rendered(temporal(JWT, {"temporalNamespaces": [{"name": "a"}]}, version=version))
    pods = list(coherence.pods_of(objects))
    doors = [
        (component, pod, port["containerPort"])
        for pod in pods
        if (component := labels_of(pod)["app.kubernetes.io/component"]) in SERVERS
        for port in pod["spec"]["containers"][0]["ports"]
    ]
    found = policies(objects)
    assert {(name, port) for name, pod, port in doors if admits(found, pod, port, {})} == {
        ("frontend", 7233),
        ("frontend", 7243),
        *((server, 9090) for server in SERVERS),
    }
    assert all(admits(found, pod, port, labels_of(own)) for _, pod, port in doors for own in pods)


def test_a_frontend_on_another_port_stays_open():
    moved = {"helmValues": {"server": {"frontend": {"service": {"port": 7000}}}}}
    ports = at(planned(temporal(JWT, moved)), "NetworkPolicy/t-frontend:spec.ingress[1].ports")
    assert [one["port"] for one in ports] == [7000, 7243]


@pytest.mark.parametrize(
    ("version", "changes", "is_warned"),
    [
        *((version, {}, version != "1.6.0") for version in CHART_VERSIONS),
        ("0.67.0", JWT, False),
        ("0.67.0", {"helmValues": {"web": {"image": {"tag": "2.52.0"}}}}, False),
        ("1.6.0", {"helmValues": {"web": {"image": {"tag": "2.39.0"}}}}, True),
        ("1.6.0", {"helmValues": {"web": {"image": {"tag": "ours"}}}}, True),
    ],
)
def test_a_login_alone_needs_a_ui_that_verifies_tokens(version, changes, is_warned):
    said = warnings(temporal(UI_LOGIN, changes, version=version))
    assert ("uiLogin: may protect nothing" in said) == is_warned


def test_tokens_need_an_audience_on_a_server_that_checks_it():
    assert "another application" in warnings(temporal(JWT))
    assert "another application" not in warnings(temporal(JWT, AUDIENCE, version="0.73.2"))
    assert "audience: is not checked" in errors(temporal(JWT, AUDIENCE, version="0.67.0"))
