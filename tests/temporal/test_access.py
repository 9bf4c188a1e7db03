"""Who gets in under default settings, and what a manifest must say before it lets more in."""

import re

import pytest
import yaml

from moorage.blueprint import Hazard
from moorage.blueprint.workloads import built_in_pods
from moorage.components.temporal.dynamic.advisories import PROVIDERS
from tests.live.node.policies import admits
from tests.support import scenes
from tests.support.cli import cli
from tests.support.manifests import (
    blueprint,
    errors,
    manifest,
    notices,
    planned,
    rendered,
    with_spec,
)
from tests.support.paths import MISSING, at
from tests.support.upstream import EXAMPLES
from tests.temporal.samples import (
    AUDIENCE,
    DEFAULT,
    DYNAMIC,
    FRONTEND,
    FRONTEND_TLS,
    JWT,
    SEARCH,
    UI_LOGIN,
    WEB,
    temporal,
)

TOKENS = JWT | AUDIENCE
CALLERS = FRONTEND_TLS | {"tls.frontend.clientSecretName": "callers"}
HTTP = FRONTEND | {"ingress.frontend.httpHostname": "api.example.com"}
OFFICE, PRIVATE = ({"ingress.frontend.sourceRanges": [one]} for one in ("8.8.8.0/24", "10.0.0.0/8"))
INTERNAL = {"ingress.frontend.annotations": {"networking.gke.io/load-balancer-type": "Internal"}}
CLASSIC_UI = WEB | {"ingress.webUi.classic": {}}
DB = "database.externalDatabase"
CONFIG, AWS = "helmValues.server.config", "service.beta.kubernetes.io/aws-load-balancer"
NO_AUTHORIZER = {CONFIG: {"authorization": None}}
UI_SWITCH = [{"name": "TEMPORAL_AUTH_ENABLED", "value": "false"}]


def patch(kind, **merge):
    return {"patches": [{"target": {"kind": kind}, "merge": merge}]}


def ranges(listed):
    return patch("Service", spec={"loadBalancerSourceRanges": listed})


UI_OFF = patch("HelmRelease", web={"additionalEnv": UI_SWITCH})
NO_CALLERS = {f"{CONFIG}.tls.frontend.server.requireClientAuth": False}
BOTH_SCHEMES = {f"{AWS}-internal": "true", f"{AWS}-scheme": "internet-facing"}
UNDONE = [
    FRONTEND_TLS | TOKENS | NO_AUTHORIZER,
    FRONTEND_TLS | TOKENS | {f"{CONFIG}.authorization.claimMapper": ""},
    FRONTEND_TLS | TOKENS | patch("HelmRelease", server={"config": {"tls": None}}),
    CALLERS | NO_CALLERS,
    INTERNAL | patch("Service", metadata={"annotations": None}),
    INTERNAL | patch("Service", spec={"type": "NodePort"}),
    *(PRIVATE | ranges(one) for one in (None, ["0.0.0.0/0"], ["nonsense"])),
    {"ingress.frontend.sourceRanges": ["2000::/3"]},
    {"ingress.frontend.sourceRanges": ["0.0.0.0/2", "64.0.0.0/2"]},
    {"ingress.frontend.annotations": BOTH_SCHEMES},
]


def refusals(before, after, **options):
    found = scenes.findings(before, after, **{"objects_of": rendered} | options)
    return [one for one in found if isinstance(one, Hazard)]


@pytest.mark.parametrize(
    ("changes", "field"),
    [
        (FRONTEND, "spec.ingress.frontend"),
        (FRONTEND | {"ingress.frontend.sourceRanges": ["0.0.0.0/1"]}, "spec.ingress.frontend"),
        (FRONTEND | FRONTEND_TLS, "spec.ingress.frontend"),
        (HTTP | PRIVATE, "spec.ingress.frontend.httpHostname"),
        (WEB, "spec.ingress.webUi.hostname"),
        (WEB | CALLERS, "spec.ingress.webUi.hostname"),
        (WEB | UI_LOGIN | {"version": "0.67.0"}, "spec.ingress.webUi.hostname"),
        (CLASSIC_UI, "spec.ingress.webUi.classic"),
        ({"helmValues.web.ingress.enabled": True}, "spec.helmValues.web"),
        (
            {"helmValues.server.frontend.service.type": "NodePort"},
            "spec.helmValues.server.frontend",
        ),
        (FRONTEND | TOKENS, "spec.ingress.frontend"),
        (FRONTEND | TOKENS | OFFICE, "spec.ingress.frontend"),
        (CLASSIC_UI | UI_LOGIN, "spec.ingress.webUi.classic"),
        (JWT, "spec.authorization.jwt.audience"),
        (TOKENS | {f"{CONFIG}.authorization.audience": ""}, "spec.authorization.jwt.audience"),
        *((FRONTEND | one, "spec.ingress.frontend") for one in UNDONE),
        (WEB | UI_LOGIN | UI_OFF, "spec.ingress.webUi.hostname"),
        (WEB | UI_LOGIN | {"services.webUi.env": UI_SWITCH}, "spec.ingress.webUi.hostname"),
    ],
)
def test_an_opening_is_refused_until_its_advice_is_followed(changes, field):
    document = temporal(changes)
    (hazard,) = refusals(None, document, objects_of=planned)
    assert (hazard.name, hazard.loss.split()[0], hazard.overridable) == ("left-open", field, False)
    choice = re.search(r"Or set spec\.(\S+): true", hazard.advice)[1]
    assert refusals(None, with_spec(document, {choice: True}), objects_of=planned) == []
    assert refusals(document, None, objects_of=planned) == []


@pytest.mark.parametrize(
    "changes",
    [
        FRONTEND | OFFICE,
        FRONTEND | INTERNAL | TOKENS,
        FRONTEND | PRIVATE | TOKENS,
        FRONTEND | CALLERS,
        FRONTEND | ranges(["10.0.0.0/8", "fc00::/7"]),
        FRONTEND | FRONTEND_TLS | TOKENS,
        WEB | UI_LOGIN,
        CLASSIC_UI | UI_LOGIN | {"ingress.webUi.classic.tlsSecretName": "ui"},
    ],
)
def test_a_guarded_or_private_ingress_needs_no_consent(changes):
    assert blueprint(temporal(changes)).openings == ()


def test_consent_to_plain_text_lets_no_stranger_in():
    assert blueprint(temporal(FRONTEND, {"ingress.allowPlainText": True})).openings


@pytest.mark.parametrize("tool", ["flux", "argocd", "tofu", "pulumi"])
def test_no_export_has_an_opening_though_plantons_file_renders(tool, tmp_path):
    spec = {"ingress": {"webUi": {"enabled": True, "hostname": "ui.example.com"}}}
    plantons = manifest(
        "KubernetesTemporal", "t", spec, api_version="kubernetes.project-planton.org/v1"
    )
    assert "It will be refused" in notices(plantons)
    assert planned(plantons)
    assert (
        "allowAnonymous" in cli("export", tool, plantons, "--out", tmp_path / "out").expect(3).err
    )
    assert list(tmp_path.iterdir()) == []
    assert not blueprint(with_spec(plantons, {"ingress.allowAnonymous": True})).openings


def test_a_gateway_takes_routes_from_its_namespace_alone():
    listeners = at(planned(temporal(WEB)), "Gateway:spec.listeners")
    own = {"from": "Selector", "selector": {"matchLabels": {"kubernetes.io/metadata.name": "ns"}}}
    assert [one["allowedRoutes"]["namespaces"] for one in listeners] == [own, own]


def reached(objects, namespace="elsewhere"):
    """The workloads and ports that a pod with no labels reaches from there."""
    policies = [obj for obj in objects if obj["kind"] == "NetworkPolicy"]
    return {
        (obj["metadata"]["name"].partition("-")[2], port["containerPort"])
        for obj in objects
        for pod in built_in_pods(obj)
        for container in pod["spec"]["containers"]
        for port in container.get("ports") or ()
        if admits(policies, pod, port["containerPort"], {}, namespace)
    }


API, UI = {("frontend", 7233), ("frontend", 7243)}, {("web", 8080)}
METRICS = {(one, 9090) for one in ("frontend", "history", "matching", "worker")}


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, set()),
        ({"networkPolicy.allowFrom": "automatic"}, set()),
        ({"networkPolicy.allowFrom": [{"namespace": "other"}]}, set()),
        ({"networkPolicy.allowFrom": [{"namespace": "elsewhere"}]}, API | UI | METRICS),
        ({"networkPolicy.allowFrom": "anyone"}, API | UI | METRICS),
        ({"networkPolicy.metricsFrom": [{"namespace": "elsewhere"}]}, METRICS),
        ({"monitors.enabled": True}, METRICS),
        (TOKENS, API | UI),
        (TOKENS | {"networkPolicy.metricsFrom": []}, API | UI),
        (CALLERS, API),
        (UI_LOGIN, UI),
        (UI_LOGIN | UI_OFF, set()),
        (TOKENS | NO_AUTHORIZER, set()),
        (CALLERS | NO_CALLERS, set()),
        (FRONTEND | ranges(["10.0.0.0/8"]), set()),
        (FRONTEND | PRIVATE, set()),
        (FRONTEND | INTERNAL, {("frontend", 7233)}),
        (CLASSIC_UI, UI),
    ],
)
def test_what_a_pod_of_another_namespace_reaches(changes, expected):
    assert reached(rendered(temporal(changes))) == expected


def test_its_own_namespace_reaches_the_ports_for_clients_unless_that_is_narrowed():
    assert reached(rendered(temporal()), "ns") == API | UI | METRICS
    narrowed = temporal({"networkPolicy.allowFrom": [{"podLabels": {"app": "worker"}}]})
    assert reached(rendered(narrowed), "ns") == METRICS


def test_a_balancers_clients_are_admitted_by_their_own_addresses():
    objects = planned(temporal(FRONTEND, OFFICE))
    assert at(objects, "Service:spec.externalTrafficPolicy") == "Local"
    rule = at(objects, "NetworkPolicy/t-frontend:spec.ingress[2]")
    assert rule["from"] == [{"ipBlock": {"cidr": "8.8.8.0/24"}}]


@pytest.mark.parametrize("file", sorted(EXAMPLES.glob("temporal*.yaml")), ids=lambda one: one.stem)
def test_an_example_has_no_warning_and_no_open_port_without_a_login(file):
    has_login = "authorization" in yaml.safe_load(file.read_text())["spec"]
    assert "warning" not in notices(file)
    assert reached(rendered(file)) == (API | UI if has_login else set())


def test_the_outputs_say_who_may_connect():
    outputs = blueprint(temporal(UI_LOGIN, FRONTEND, OFFICE)).outputs
    assert outputs["frontend_admits"].startswith("pods in ns, 8.8.8.0/24. To admit others, set")
    assert outputs["ui_admits"] == "anyone"


ANYONE = {"networkPolicy.allowFrom": "anyone"}
LISTED = {"networkPolicy.allowFrom": [{"namespace": "workers"}]}


@pytest.mark.parametrize(
    ("running", "silent"),
    [
        (ANYONE, {}),
        (ANYONE | CALLERS, CALLERS),
        (LISTED | {"networkPolicy.metricsFrom": "anyone"}, LISTED),
        ({f"{DB}.tls.enabled": False}, {}),
        (SEARCH | {"externalElasticsearch.tls.enabled": False}, SEARCH),
    ],
)
def test_a_default_cuts_nobody_off_in_silence(running, silent):
    before, after = temporal(running), temporal(silent)
    (hazard,) = refusals(before, after)
    keep, take = (
        with_spec(after, {field: yaml.safe_load(value)})
        for field, value in re.findall(r"^  spec\.(\S+): (.*)", hazard.advice, re.MULTILINE)
    )
    assert (hazard.name, refusals(before, keep), refusals(before, take)) == (
        "changed-default",
        [],
        [],
    )
    assert (rendered(keep), rendered(take)) == (rendered(before), rendered(after))
    assert refusals(after, after) == []


@pytest.mark.parametrize(
    ("host", "has_tls"),
    [
        ("db.example.com", True),
        ("10.0.0.5", True),
        ("db.svc.example.com", True),
        ("db", False),
        ("db.data.svc", False),
        ("db.data.svc.cluster.local", False),
        ("127.0.0.1", False),
    ],
)
def test_tls_is_on_and_verified_for_a_store_outside_the_cluster(host, has_tls):
    tls = at(rendered(temporal({f"{DB}.host": host})), f"{DEFAULT}.sql.tls")
    assert tls == ({"enabled": True, "enableHostVerification": True} if has_tls else MISSING)


NONE = {"value": ["none"]}
ONE_NAMESPACE = {"value": ["aws-lambda"], "constraints": {"namespace": "a"}}


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({}, [NONE]),
        ({PROVIDERS: ["aws-lambda"]}, [{"value": ["aws-lambda"]}]),
        ({PROVIDERS: [ONE_NAMESPACE]}, [ONE_NAMESPACE, NONE]),
        ({PROVIDERS: "not a list"}, [NONE]),
    ],
)
def test_no_compute_provider_runs_unless_it_is_named(given, expected):
    assert at(rendered(temporal({"dynamicConfig.values": given})), DYNAMIC)[PROVIDERS] == expected


@pytest.mark.parametrize("settings", [None, {PROVIDERS: None}])
@pytest.mark.parametrize("is_patch", [False, True])
def test_chart_values_cannot_take_that_list_away(settings, is_patch):
    server = {"dynamicConfig": settings}
    values = patch("HelmRelease", server=server) if is_patch else {"helmValues.server": server}
    assert "all providers are allowed" in errors(temporal(values))


def test_callback_addresses_name_their_flaw():
    allowed = {"component.callbacks.allowedAddresses": [{"Pattern": "*.example.com"}]}
    assert "CVE-2026-87858" in notices(temporal(TOKENS, {"dynamicConfig.values": allowed}))
