"""`moorage.pulumi` under Pulumi's mock runtime."""

import base64
import json
import runpy
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pulumi
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from pulumi.runtime import rpc

import moorage
from moorage.base.objects import dig
from moorage.components.clickhouse.server import ClickHouseSpec
from moorage.engines.pulumi.provider_config import gke_kubeconfig
from moorage.pulumi import deploy, main, text
from tests.ceph.samples import storage
from tests.support.cli import cli
from tests.support.manifests import blueprint, manifest
from tests.support.upstream import EXAMPLES, require_charts
from tests.translation.under_mocks import PASSWORD, plain, run

CLICKHOUSE = EXAMPLES / "clickhouse.yaml"
SECRET, KEEPER, SERVERS = (
    "secret-data-analytics-password",
    "clickhousekeeperinstallation-data-analytics-keeper",
    "clickhouseinstallation-data-analytics",
)
PLANTON = manifest(
    "KubernetesClickHouse",
    "db",
    {"namespace": {"value": "data"}},
    api_version="kubernetes.planton.dev/v1",
)


def test_stages_become_dependencies_and_data_is_protected():
    stack = run(lambda: deploy(CLICKHOUSE))
    policy = "networkpolicy-data-keeper-analytics-keeper"
    assert SECRET in stack.named(policy).depends_on
    assert policy in stack.named(KEEPER).depends_on
    assert KEEPER in stack.named(SERVERS).depends_on
    assert {item.name for item in stack.resources if item.request.protect} == {KEEPER, SERVERS}
    retained = {item.name for item in stack.resources if item.request.retainOnDelete}
    assert retained == {"namespace-data", SECRET, f"{SECRET}-admin-password"}
    annotations = stack.named(SERVERS).inputs["metadata"]["annotations"]
    assert annotations["pulumi.com/waitFor"] == "jsonpath={.status.status}=Completed"
    assert not any(
        item.request.protect for item in run(lambda: deploy(CLICKHOUSE, delete_data=True)).resources
    )


def test_each_data_holder_inside_a_release_is_protected():
    require_charts("rook-ceph-cluster-v1.20.6")
    stack = run(lambda: deploy(storage(useAllDevices=True)))
    assert {item.name for item in stack.resources if item.request.protect} == {
        "helmrelease-rook-ceph-ceph",
        "cephcluster-rook-ceph-ceph",
        "cephblockpool-rook-ceph-volumes",
        "cephfilesystem-rook-ceph-shared",
        "cephfilesystemsubvolumegroup-rook-ceph-shared-csi",
        "cephobjectstore-rook-ceph-s3",
    }


def test_disks_that_nobody_chose_are_refused():
    with pytest.raises(moorage.ManifestError, match="useAllDevices: true"):
        run(lambda: deploy(storage()))


def test_a_manifest_for_one_context_does_not_go_to_the_current_one():
    document = manifest("KubernetesClickHouse", "db", context="prod")

    def with_provider():
        provider = pulumi.ProviderResource("kubernetes", "theirs")
        deploy(document, opts=pulumi.ResourceOptions(providers=[provider]))

    with pytest.raises(moorage.MoorageError, match="kubernetes:context prod"):
        run(lambda: deploy(document))
    for stack in (
        run(lambda: deploy(document), {"kubernetes:context": "prod"}),
        run(with_provider),
    ):
        assert stack.named("clickhouseinstallation-db-db")


def test_a_password_is_a_pulumi_secret_and_goes_nowhere_else():
    stack = run(lambda: deploy(CLICKHOUSE))
    data = stack.named(SECRET).inputs["data"]
    assert rpc.is_rpc_secret(data)
    assert base64.b64decode(plain(data)["admin-password"]).decode() == PASSWORD
    assert not rpc.is_rpc_secret(stack.named(SERVERS).inputs["spec"])
    assert PASSWORD not in str(stack.named(SERVERS).inputs)


def test_a_database_made_in_the_same_program_feeds_temporal():
    require_charts("temporal-1.6.0")

    def program():
        host, password = (
            pulumi.Output.from_input("db.example.com"),
            pulumi.Output.secret("from-the-database"),
        )
        database = {
            "backend": "postgresql",
            "externalDatabase": {"host": host, "username": "temporal", "password": password},
        }
        deploy(manifest("KubernetesTemporal", "t", {"database": database}))

    stack = run(program)
    values = plain(stack.named("helmrelease-t-t").inputs["values"])
    assert (
        dig(
            values, "server", "config", "persistence", "datastores", "default", "sql", "connectAddr"
        )
        == "db.example.com:5432"
    )
    assert (
        base64.b64decode(plain(stack.named("secret-t-t-db-password").inputs["data"])["password"])
        == b"from-the-database"
    )
    assert "moorage-output" not in str([item.inputs for item in stack.resources])


def test_a_typed_model_takes_an_output_too():
    def program():
        hostname = text(pulumi.Output.from_input("db.example.com"))
        spec = ClickHouseSpec(
            ingress={"enabled": True, "hostname": hostname, "allowPlainText": True}
        )
        deploy(
            moorage.Manifest(
                kind="KubernetesClickHouse", metadata=moorage.Metadata(name="db"), spec=spec
            )
        ).export()

    assert run(program).exports["external_hostname"] == "db.example.com"


def test_two_deployments_share_a_namespace():
    documents = [
        manifest("KubernetesClickHouse", name, {"namespace": "data", "createNamespace": True})
        for name in ("one", "two")
    ]
    assert run(lambda: [deploy(document) for document in documents]).named("namespace-data")


def test_an_azure_template_is_one_resource():
    example = EXAMPLES / "azure-runners.yaml"
    (made,) = (
        item
        for item in run(lambda: deploy(example)).resources
        if item.type.startswith("azure-native:")
    )
    assert plain(made.inputs["template"]) == blueprint(example).azure.template
    assert made.request.protect  # it holds the log workspace


def test_an_azure_stack_is_emptied_before_pulumi_deletes_it():
    resources = run(lambda: deploy(EXAMPLES / "azure-runners.yaml")).resources
    (removal,) = (item for item in resources if item.name.startswith("removal-"))
    assert removal.depends_on == {removal.name.replace("removal-", "stack-")}
    assert removal.request.protect


@pytest.mark.parametrize(
    "source",
    [
        "planton:stack-input",
        "planton-cloud:stack-input",
        "STACK_INPUT_YAML",
        "STACK_INPUT_YAML_FILE",
    ],
)
def test_main_deploys_the_stack_input(source, tmp_path, monkeypatch):
    provider = {
        "provider": "digital_ocean_doks",
        "digital_ocean_doks": {"kube_config": "their-kubeconfig"},
    }
    content = json.dumps(
        {"target": PLANTON, "kubernetes_namespace": "override", "provider_config": provider}
    )
    (tmp_path / "input.yaml").write_text(content)
    if ":" not in source:
        monkeypatch.setenv(
            source, str(tmp_path / "input.yaml") if source.endswith("FILE") else content
        )
    stack = run(main, {source: content} if ":" in source else {})
    assert stack.exports["kube_endpoint"] == "clickhouse-db.override.svc.cluster.local:8123"
    assert plain(stack.named("moorage").inputs["kubeconfig"]) == "their-kubeconfig"
    assert "::moorage::" in stack.named("clickhouseinstallation-override-db").request.provider


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "failed to load the stack input"),
        (
            {"target": PLANTON | {"spec": {"verson": "1"}}},
            "failed to read the manifest: .*Did you mean version",
        ),
        (
            {"target": PLANTON, "providerConfig": {"provider": "aws_eks", "awsEks": {}}},
            "failed to set up the Kubernetes provider",
        ),
    ],
)
def test_main_names_the_step_that_failed(content, message):
    with pytest.raises(pulumi.RunError, match=message):
        run(main, {"planton:stack-input": json.dumps(content)} if content else {})


def test_the_gke_plugin_trades_the_key_for_a_token():
    class Tokens(BaseHTTPRequestHandler):
        def do_POST(self):
            signed = b"assertion=" in self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(200 if signed else 400)
            self.end_headers()
            self.wfile.write(b'{"access_token": "a-token", "expires_in": 3600}')

    pem = rsa.generate_private_key(65537, 2048).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    with HTTPServer(("127.0.0.1", 0), Tokens) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        key = {
            "client_email": "a@example.com",
            "private_key": pem.decode(),
            "token_uri": f"http://127.0.0.1:{server.server_port}",
        }
        encoded = base64.b64encode(json.dumps(key).encode()).decode()
        config = json.loads(
            gke_kubeconfig(
                {
                    "clusterEndpoint": "127.0.0.1",
                    "clusterCaData": "Y2E=",
                    "serviceAccountKeyBase64": encoded,
                }
            )
        )
        plugin = config["users"][0]["user"]["exec"]
        printed = subprocess.check_output(
            [plugin["command"], *plugin["args"]],
            env={item["name"]: item["value"] for item in plugin["env"]},
        )
    assert json.loads(printed)["status"]["token"] == "a-token"


def test_an_exported_project_runs_and_holds_no_secret(tmp_path, monkeypatch):
    document = manifest("KubernetesClickHouse", "db", {"password": {"value": "spelt-out"}})
    cli("export", "pulumi", document, "--out", tmp_path).expect(0)
    assert not any("spelt-out" in file.read_text() for file in tmp_path.iterdir())
    assert "MOORAGE_DB_PASSWORD" in (tmp_path / "README.md").read_text()
    monkeypatch.setenv("MOORAGE_DB_PASSWORD", "spelt-out")
    assert (
        run(lambda: runpy.run_path(str(tmp_path / "__main__.py"))).exports["service"]
        == "clickhouse-db"
    )


@pytest.mark.parametrize(
    "code", ["import moorage.pulumi", "sys.exit(main(['plan', '--engine', 'pulumi', sys.argv[1]]))"]
)
def test_without_the_extra_it_says_what_to_install(code):
    hidden = "import sys; sys.modules['pulumi_kubernetes'] = None; from moorage.cli import main; "
    done = subprocess.run(
        [sys.executable, "-c", hidden + code, CLICKHOUSE], capture_output=True, text=True
    )
    assert done.returncode == 1
    assert "pip install '.[pulumi]'" in done.stderr
