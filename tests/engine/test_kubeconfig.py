"""What works with kubectl works here, for our requests and for Helm's."""

import base64
import contextlib
import json
import os
import pty
import select
import socket
import socketserver
import sys
import threading

import pytest

from moorage.engines.kube.api import login, pools
from moorage.engines.kube.api.kubeconfig import Connection, Kubeconfig
from moorage.errors import MoorageError
from tests.engine.demo import demo, start, written
from tests.support.cli import cli
from tests.support.cluster import eventually


@pytest.fixture
def config(cluster):
    return json.loads(cluster.kubeconfig.read_text())


def save(file, config):
    file.parent.mkdir(exist_ok=True)
    file.write_text(json.dumps(config))
    return file


def installs(cluster, namespace, *flags):
    cli("apply", "--yes", "--no-wait", demo(namespace), *flags).expect(0)
    return f"{namespace}/app" in cluster.releases()


def plugin(folder, body):
    script = folder / "bin" / "credentials"
    script.parent.mkdir(parents=True)
    script.write_text(f"#!{sys.executable}\nimport json, os, sys\n{body}\n")
    script.chmod(0o755)
    return {
        "exec": {
            "apiVersion": "client.authentication.k8s.io/v1",
            "command": "./bin/credentials",
            "interactiveMode": "Never",
        }
    }


def answer(status):
    return (
        "print(json.dumps(json.loads(os.environ['KUBERNETES_EXEC_INFO']) | "
        f"{{'status': {status}}}))"
    )


def admin_token(cluster, namespace):
    cluster.put_namespace(namespace)
    eventually(lambda: cluster.get("ServiceAccount", "default", namespace))
    group = "rbac.authorization.k8s.io"
    role = {"apiGroup": group, "kind": "ClusterRole", "name": "cluster-admin"}
    subjects = [{"kind": "ServiceAccount", "name": "default", "namespace": namespace}]
    cluster.put(
        {
            "apiVersion": f"{group}/v1",
            "kind": "ClusterRoleBinding",
            "metadata": {"name": namespace},
            "roleRef": role,
            "subjects": subjects,
        }
    )
    path = f"/api/v1/namespaces/{namespace}/serviceaccounts/default/token"
    return json.loads(cluster.client.transport.request("POST", path, body={"spec": {}}))["status"][
        "token"
    ]


@contextlib.contextmanager
def closed_port():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield reserved.getsockname()[1]


def relay(client, port):
    with socket.create_connection(("127.0.0.1", port)) as upstream, contextlib.suppress(OSError):
        other = {client: upstream, upstream: client}
        while data := (source := select.select(list(other), [], [])[0][0]).recv(65536):
            other[source].sendall(data)


def test_several_files_merge_and_the_first_wins(cluster, config, namespace, tmp_path, monkeypatch):
    user = config["users"][0]["user"]
    for key in list(user):
        with open(user.pop(key), "rb") as pem:  # noqa: PTH123
            user[f"{key}-data"] = base64.b64encode(pem.read()).decode()
    (tmp_path / "b").mkdir()
    (tmp_path / "b" / "authority.pem").write_bytes((cluster.folder / "ca.crt").read_bytes())
    config["clusters"][0]["cluster"]["certificate-authority"] = "authority.pem"
    (tmp_path / "empty").touch()
    first = save(
        tmp_path / "a" / "config",
        {key: config[key] for key in ("current-context", "contexts", "users")},
    )
    second = save(
        tmp_path / "b" / "config",
        {
            "current-context": "other",
            "clusters": config["clusters"],
            "users": [{"name": "moorage-sandbox", "user": {}}],
        },
    )
    monkeypatch.setenv(
        "KUBECONFIG",
        os.pathsep.join(map(str, (tmp_path / "missing", tmp_path / "empty", first, second))),
    )
    assert installs(cluster, namespace)


def test_a_plugin_that_prints_a_certificate(cluster, config, namespace, tmp_path):
    status = {
        "clientCertificateData": (cluster.folder / "admin.crt").read_text(),
        "clientKeyData": (cluster.folder / "admin.key").read_text(),
    }
    config["users"][0]["user"] = plugin(tmp_path, answer(status))
    assert installs(cluster, namespace, "--kubeconfig", save(tmp_path / "config", config))


def test_a_plugin_is_asked_again_when_its_token_is_refused(cluster, config, namespace, tmp_path):
    token, marker = admin_token(cluster, namespace), str(tmp_path / "asked")
    body = (
        f"token = {token!r} if os.path.exists({marker!r}) else 'expired'\nopen({marker!r}, 'w')\n"
        + answer("{'token': token}")
    )
    config["users"][0]["user"] = plugin(tmp_path, body)
    assert installs(cluster, namespace, "--kubeconfig", save(tmp_path / "config", config))


def test_a_plugin_that_needs_the_terminal_asks_once(cluster, config, namespace, tmp_path):
    token, asked = admin_token(cluster, namespace), tmp_path / "asked"
    body = f"assert sys.stdin.isatty() and input() == '123456'\nopen({str(asked)!r}, 'x')\n"
    user = config["users"][0]["user"] = plugin(tmp_path, body + answer({"token": token}))
    user["exec"]["interactiveMode"] = "Always"
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"123456\n")
    run = start(
        *("apply", "--yes", "--no-wait", written(tmp_path, demo(namespace))),
        *("--kubeconfig", save(tmp_path / "config", config)),
        stdin=terminal,
    )
    output, _ = run.communicate()
    os.close(keyboard)
    os.close(terminal)
    assert run.returncode == 0, output
    assert f"{namespace}/app" in cluster.releases()


def test_pulumi_gets_a_kubeconfig_that_works_without_a_terminal(
    cluster, config, namespace, tmp_path, monkeypatch
):
    from moorage.engines.pulumi import provider_config

    user = plugin(tmp_path, answer({"token": admin_token(cluster, namespace)}))
    user["exec"]["interactiveMode"] = "Always"
    config["users"][0]["user"] = user
    monkeypatch.setattr("pulumi.Output.secret", json.loads)
    monkeypatch.setattr("pulumi_kubernetes.Provider", lambda name, **settings: settings)
    given = provider_config.provider(kubeconfig=str(save(tmp_path / "a", config)), context=None)
    # Helm stands in for the provider: both use Go's client.
    cluster.helm("list", "--kubeconfig", save(tmp_path / "b", given["kubeconfig"]))


def test_a_failing_plugin_is_named(config, tmp_path):
    config["users"][0]["user"] = plugin(tmp_path, "sys.exit(7)")
    failed = cli("list", "--kubeconfig", save(tmp_path / "config", config)).expect(1)
    assert "bin/credentials of context moorage-sandbox failed with status 7" in failed.err


@pytest.mark.parametrize("form", ["tokenFile", "oidc"])
def test_tokens(cluster, config, namespace, tmp_path, form):
    token = admin_token(cluster, namespace)
    (tmp_path / "token").write_text(token + "\n")
    oidc = {"auth-provider": {"name": "oidc", "config": {"id-token": token}}}
    config["users"][0]["user"] = {"tokenFile": "token"} if form == "tokenFile" else oidc
    assert (
        "No installations"
        in cli("list", "-n", namespace, "--kubeconfig", save(tmp_path / "config", config))
        .expect(0)
        .err
    )


def test_a_proxy_and_a_tls_server_name(cluster, config, namespace, tmp_path):
    server = config["clusters"][0]["cluster"]
    port, asked = int(server["server"].rpartition(":")[2]), []

    class Tunnel(socketserver.BaseRequestHandler):
        """Leads to the sandbox, whatever it is asked for."""

        def handle(self):
            asked.append(self.request.recv(4096).split()[1].decode())
            self.request.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            relay(self.request, port)

    with (
        closed_port() as unreachable,
        socketserver.ThreadingTCPServer(("127.0.0.1", 0), Tunnel) as proxy,
    ):
        proxy.daemon_threads, proxy.block_on_close = True, False
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        server |= {
            "server": f"https://127.0.0.1:{unreachable}",
            "tls-server-name": "localhost",
            "proxy-url": f"http://127.0.0.1:{proxy.server_address[1]}",
        }
        assert installs(cluster, namespace, "--kubeconfig", save(tmp_path / "config", config))
        server["tls-server-name"] = "another-name"
        assert (
            "another-name"
            in cli("list", "--kubeconfig", save(tmp_path / "config", config)).expect(1).err
        )
        proxy.shutdown()
    assert set(asked) == {f"127.0.0.1:{unreachable}"}


def test_helm_checks_the_certificate_against_the_tls_server_name(
    cluster, config, namespace, tmp_path
):
    server = config["clusters"][0]["cluster"]
    port = int(server["server"].rpartition(":")[2])

    class Forward(socketserver.BaseRequestHandler):
        def handle(self):
            relay(self.request, port)

    # The certificate names 127.0.0.1 and localhost, and not this address.
    with socketserver.ThreadingTCPServer(("127.0.0.2", 0), Forward) as front:
        front.daemon_threads, front.block_on_close = True, False
        threading.Thread(target=front.serve_forever, args=(0.05,), daemon=True).start()
        server["server"] = f"https://127.0.0.2:{front.server_address[1]}"
        server["tls-server-name"] = "localhost"
        assert installs(cluster, namespace, "--kubeconfig", save(tmp_path / "config", config))
        front.shutdown()


# Each verdict is that of Go's httpproxy package.
@pytest.mark.parametrize(
    ("no_proxy", "host", "is_direct"),
    [
        ("*.corp.test", "api.corp.test", True),
        ("*.corp.test", "corp.test", False),
        (".corp.test", "corp.test", False),
        ("corp.test", "corp.test", True),
        ("a.test, CORP.test", "api.corp.test", True),
        ("corp.test", "evilcorp.test", False),
        ("corp.test:443", "api.corp.test", True),
        ("corp.test:443", "api.corp.test:6443", False),
        ("192.0.2.0/24", "192.0.2.7:6443", True),
        ("192.0.2.7:6443", "192.0.2.7:6443", True),
        ("2.7", "192.0.2.7", False),
        ("2001:db8::/32", "[2001:db8::7]:6443", True),
        ("[2001:db8::7]:443", "[2001:db8:0::7]", True),
        ("2001:db8::/32,bad/range,", "192.0.2.7", False),
        ("a.test,*", "api.corp.test", True),
        ("", "127.0.0.1", True),
    ],
)
def test_no_proxy_is_read_as_kubectl_reads_it(monkeypatch, no_proxy, host, is_direct):
    monkeypatch.setenv("HTTPS_PROXY", "127.0.0.1:1")
    monkeypatch.setenv("NO_PROXY", no_proxy)
    monkeypatch.delenv("no_proxy", raising=False)
    connection = Connection("any", (), {"server": f"https://{host}"}, {})
    pool = pools.open_pool(connection, login.Credential([]))  # connects to nothing yet
    assert (pool.proxy is None) == is_direct


def test_an_unreachable_cluster_gives_one_message(config, namespace, tmp_path):
    with closed_port() as port:
        config["clusters"][0]["cluster"]["server"] = f"https://127.0.0.1:{port}"
        failed = cli(
            "plan",
            demo(namespace, "a"),
            demo(namespace, "b"),
            "--kubeconfig",
            save(tmp_path / "config", config),
        ).expect(1)
    (message,) = failed.err.splitlines()
    assert (
        f"cannot reach the cluster https://127.0.0.1:{port} (context moorage-sandbox): Connection "
        "refused" in message
    )


def test_a_missing_kubeconfig_or_context_says_what_there_is(cluster, tmp_path):
    assert "there is no kubeconfig" in cli("list", "--kubeconfig", tmp_path / "none").expect(1).err
    assert (
        "no context 'prod'. Choose one with --context: moorage-sandbox"
        in cluster.run("list", "--context", "prod").expect(1).err
    )
    (tmp_path / "junk").write_text("- just\n- a list\n")
    assert "is not a kubeconfig" in cli("list", "--kubeconfig", tmp_path / "junk").expect(1).err


def test_one_run_spans_several_contexts(cluster, empty_cluster, config, namespace, tmp_path):
    second = json.loads(
        empty_cluster.kubeconfig.read_text().replace('"moorage-sandbox"', '"second"')
    )
    files = os.pathsep.join(map(str, (cluster.kubeconfig, save(tmp_path / "second", second))))
    here, there = demo(namespace, message="here"), demo(namespace, message="there")
    there["metadata"]["labels"] = {"kubernetes.planton.dev/context": "second"}
    shown = cli("apply", "--yes", "--no-wait", here, there, "--kubeconfig", files).expect(0).out
    assert shown.count("Target: context") == 2
    for place, message in ((cluster, "here"), (empty_cluster, "there")):
        assert (
            json.loads(place.helm("get", "values", "app", "-n", namespace, "-o", "json"))["message"]
            == message
        )


def test_an_endless_kubeconfig_is_refused():
    with pytest.raises(MoorageError, match="larger than the limit"):
        Kubeconfig("/dev/zero")
