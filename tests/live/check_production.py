"""examples/temporal-production.yaml, and the other mixes of TLS and tokens."""

import contextlib
import itertools
import re

import pytest
import requests
import yaml
from temporalio.api.workflowservice.v1 import ListNamespacesRequest
from temporalio.service import RPCError, TLSConfig

from tests.live import ports
from tests.live.ports import DATA, METRICS, NEEDS_CERTIFICATE, NEEDS_TOKEN, UNGUARDED
from tests.live.surroundings import Authority
from tests.live.workflows import Greet, GreetThroughNexus, User
from tests.support.alerts import metric_names
from tests.support.cluster import eventually
from tests.support.manifests import planned, with_spec
from tests.support.paths import at
from tests.support.upstream import EXAMPLES

EXAMPLE = yaml.safe_load((EXAMPLES / "temporal-production.yaml").read_text())
FRONTEND, INTERNODE = (
    EXAMPLE["spec"]["tls"][key]["serverName"] for key in ("frontend", "internode")
)
AUDIENCE = EXAMPLE["spec"]["authorization"]["jwt"]["audience"]
PASSWORD = 'it\'s\t"$(odd)"#{{x}}%41\\+é'
OPEN, SHUT = True, False
MEMBERSHIP = {
    "frontend": 6933,
    "history": 6934,
    "matching": 6935,
    "internal-frontend": 6936,
    "worker": 6939,
}


class Installation:
    """The example with one pod of each kind, and without Elasticsearch, ingress and monitors."""

    def __init__(self, node, postgresql, provider, name, changes):
        self.node, self.provider, self.name = node, provider, name
        self.authority = Authority("public")
        self.client_keys = Authority("clients").issue("worker.example.com")
        absent = ("externalElasticsearch", "ingress", "monitors", "services")
        here = {
            "namespace": name,
            "numHistoryShards": 4,
            "database.externalDatabase.host": postgresql.host,
            "database.externalDatabase.username": name,
            "database.databaseName": name,
            "database.visibilityName": f"{name}-visibility",
            "authorization.jwt.keySourceUris": [f"{provider.url}/keys"],
            "authorization.uiLogin.providerUrl": provider.url,
        }
        self.manifest = with_spec(with_spec(EXAMPLE, dict.fromkeys(absent) | here), changes)
        postgresql.add_login(name, PASSWORD)
        node.cluster.put_namespace(name)
        for secret, data in {
            "database": {"password": PASSWORD, "ca.crt": postgresql.authority.pem},
            "internode": Authority("private").issue(INTERNODE),
            "frontend": self.authority.issue(FRONTEND),
            "clients": self.client_keys,
            "login": {"client-secret": "s3cret"},
        }.items():
            node.cluster.put_secret(f"workflows-{secret}", name, data)

    def apply(self, changes=None):
        manifest = with_spec(self.manifest, changes or {})
        self.node.cluster.run("apply", "--yes", "--timeout", "5m", manifest).expect(0)
        self.user().await_namespace()

    def destroy(self):
        self.node.cluster.run("destroy", "--yes", self.manifest).expect(0)
        eventually(lambda: not self.node.cluster.list("Pod", self.name), 120)

    def user(self, audience=AUDIENCE):
        tls = False
        if frontend := self.manifest["spec"]["tls"]["frontend"]:
            keys = (self.client_keys[file].encode() for file in ("tls.crt", "tls.key"))
            own = dict(zip(("client_cert", "client_private_key"), keys, strict=True))
            tls = TLSConfig(
                domain=FRONTEND,
                server_root_ca_cert=self.authority.pem.encode(),
                **(own if "clientSecretName" in frontend else {}),
            )
        address = f"{self.node.address(self.name, 'workflows-frontend')}:7233"
        return User(address, "payments", tls=tls, api_key=self.provider.admin_token(audience))

    def call_nexus(self):
        self.user().create_endpoint()
        return self.user().complete(GreetThroughNexus, "Nexus", "through-nexus")

    def survey(self):
        return ports.survey(self.node, self.name, [FRONTEND, INTERNODE, "other"], self.authority)


@contextlib.contextmanager
def installed(*arguments):
    installation = Installation(*arguments)
    installation.apply()
    yield installation
    installation.destroy()


def expected_ports(public, internal_frontend, between_servers):
    return {
        ("frontend", 7233): (public, OPEN),
        ("frontend", 7243): (public, OPEN),
        ("internal-frontend", 7236): (internal_frontend, SHUT),
        ("internal-frontend", 7246): (internal_frontend, SHUT),
        ("history", 7234): (between_servers, SHUT),
        ("matching", 7235): (between_servers, SHUT),
        ("worker", ports.RANDOM): (between_servers, SHUT),
        **dict.fromkeys(MEMBERSHIP.items(), (UNGUARDED, SHUT)),
        **{(server, 9090): (METRICS, SHUT) for server in MEMBERSHIP},
    }


@pytest.fixture(scope="class")
def production(node, postgresql, provider):
    with installed(node, postgresql, provider, "production", {}) as installation:
        yield installation


class TestTheExample:
    def test_verify_passes_with_its_tls(self, production):
        production.node.cluster.run("verify", production.manifest).expect(0)

    def test_verify_names_a_database_that_is_out_of_reach(self, production, postgresql):
        with postgresql.refusing(production.name):
            outcome = production.node.cluster.run("verify", production.manifest).expect(4)
            # The Job may give up on its call first, which the frontend counts as no error.
            request = ListNamespacesRequest()
            with pytest.raises(RPCError):
                production.user().call(lambda it: it.workflow_service.list_namespaces(request))
        assert "The frontend cannot read the database" in outcome.out
        production.user().await_namespace()

    def test_the_servers_have_the_metrics_that_the_alerts_read(self, production, node):
        """After the outage above, since a counter of errors appears with the first."""
        alerting = with_spec(production.manifest, {"monitors": {"enabled": True, "alerts": True}})
        wanted = metric_names(at(planned(alerting), "PrometheusRule:spec.groups[0]"))
        pods = (node.pods("production", f"workflows-{one}")[0] for one in ("frontend", "history"))
        text = "".join(
            requests.get(f"http://{pod.address}:9090/metrics", timeout=30).text for pod in pods
        )
        assert len(wanted) == 6
        assert wanted - set(re.findall(r"^\w+", text, re.MULTILINE)) == set()
        # In milliseconds, the thresholds would be a thousand times too low.
        assert re.search(r'^persistence_latency_bucket{.*le="0\.05"', text, re.MULTILINE)

    def test_nexus_completes(self, production):
        assert production.call_nexus() == "Hello, Nexus"

    def test_no_port_gives_data_without_credentials(self, production):
        expected = expected_ports(NEEDS_TOKEN, NEEDS_CERTIFICATE, NEEDS_CERTIFICATE)
        assert production.survey() == expected | {("web", 8080): (NEEDS_TOKEN, OPEN)}

    def test_another_applications_token_is_refused(self, production):
        with pytest.raises(RuntimeError, match="PermissionDenied"):
            production.user(audience="another-application").start("world", "refused")

    def test_every_database_connection_has_tls(self, production, postgresql):
        sessions = "pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE usename = 'production'"
        assert postgresql.sql(f"SELECT DISTINCT ssl FROM {sessions}") == "t"

    def test_a_dynamic_limit_takes_effect_without_a_restart(self, production, node):
        def processes():
            return {one.process.pid for pod in node.pods("production") for one in pod.running()}

        def refusal():
            try:
                production.user().start("world", f"{next(numbers):0200}")
            except RPCError as problem:
                return str(problem)

        numbers, before = itertools.count(), processes()
        assert refusal() is None
        production.apply({"dynamicConfig.values": {"limit.maxIDLength": 100}})
        assert re.match("WorkflowId .*exceeds .*limit", eventually(refusal), re.IGNORECASE)
        assert processes() == before

    def test_a_workflow_completes_and_its_history_outlives_destroy(self, production):
        assert production.user().complete(Greet, "world", "first") == "Hello, world"
        history = production.user().history("first")
        production.destroy()
        production.apply()
        assert production.user().history("first") == history


NO_UI = {"disableWebUi": True, "authorization.uiLogin": None}
CLIENT_CERTIFICATES = {"tls.frontend.clientSecretName": "workflows-clients"}
MIXES = {
    "tokens-and-internode": (
        NO_UI | {"tls.frontend": None},
        expected_ports(NEEDS_TOKEN, NEEDS_CERTIFICATE, NEEDS_CERTIFICATE),
    ),
    "client-certificates-alone": (
        NO_UI | CLIENT_CERTIFICATES | {"tls.internode": None, "authorization.jwt": None},
        expected_ports(NEEDS_CERTIFICATE, DATA, UNGUARDED),
    ),
}


@pytest.mark.parametrize("mix", MIXES)
def test_nexus_and_the_ports_of_another_mix(node, postgresql, provider, mix):
    changes, expected = MIXES[mix]
    with installed(node, postgresql, provider, mix, changes) as installation:
        assert installation.survey() == expected
        assert installation.call_nexus() == "Hello, Nexus"


def test_frontend_tls_alone_with_a_login_to_the_ui(node, postgresql, provider):
    changes = {"tls.internode": None, "authorization.jwt": None}
    with installed(node, postgresql, provider, "frontend-tls", changes) as installation:
        url = f"http://{node.address('frontend-tls', 'workflows-web')}:8080/api/v1/namespaces"

        def status(token):
            headers = {"Authorization": f"Bearer {token}"}
            return requests.get(url, headers=headers, timeout=30).status_code

        assert (status("made-up"), status(provider.admin_token("temporal-ui"))) == (401, 200)
        assert installation.call_nexus() == "Hello, Nexus"
