"""How the sandbox's three programs are started. Paths are relative to its private folder."""

from __future__ import annotations

import json
from pathlib import Path

from moorage.base.objects import kubeconfig_with

ETCD_SOCKET = "unix://etcd.sock:0"  # a socket file, so only the folder's owner can reach etcd


def etcd() -> list[str]:
    peer = "unix://etcd-peer.sock:0"
    return [
        "--name=sandbox",
        "--data-dir=etcd",
        f"--listen-client-urls={ETCD_SOCKET}",
        f"--advertise-client-urls={ETCD_SOCKET}",
        f"--listen-peer-urls={peer}",
        f"--initial-advertise-peer-urls={peer}",
        f"--initial-cluster=sandbox={peer}",
        "--heartbeat-interval=20",
        "--election-timeout=100",  # one member has no one to wait for
    ]


def api_server(port: int) -> list[str]:
    return [
        f"--etcd-servers={ETCD_SOCKET}",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        f"--secure-port={port}",
        "--endpoint-reconciler-type=none",
        "--service-cluster-ip-range=10.96.0.0/16",
        "--tls-cert-file=server.crt",
        "--tls-private-key-file=server.key",
        "--client-ca-file=ca.crt",
        "--anonymous-auth=false",
        "--authorization-mode=RBAC",
        "--service-account-issuer=https://kubernetes.default.svc",
        "--service-account-key-file=service-accounts.key",
        "--service-account-signing-key-file=service-accounts.key",
        "--allow-privileged=true",
        "--disable-admission-plugins=MutatingAdmissionWebhook,ValidatingAdmissionWebhook",
        "--egress-selector-config-file=egress.json",
        "--profiling=false",
    ]


def controller_manager() -> list[str]:
    return [
        "--kubeconfig=kubeconfig",
        "--secure-port=0",
        "--leader-elect=false",
        "--root-ca-file=ca.crt",
        "--service-account-private-key-file=service-accounts.key",
        "--flex-volume-plugin-dir=volume-plugins",
        "--kube-api-qps=200",
        "--kube-api-burst=400",
    ]


def write_configuration(folder: Path, port: int) -> None:
    # Conversion webhooks, aggregated APIs and kubelets are all dialled through a socket that
    # does not exist, so no stored object can make the server call out.
    nowhere = {"proxyProtocol": "HTTPConnect", "transport": {"uds": {"udsName": "no-egress.sock"}}}
    egress = {
        "apiVersion": "apiserver.k8s.io/v1beta1",
        "kind": "EgressSelectorConfiguration",
        "egressSelections": [
            {"name": name, "connection": nowhere} for name in ("cluster", "controlplane")
        ],
    }
    cluster = {
        "server": f"https://127.0.0.1:{port}",
        "certificate-authority": str(folder / "ca.crt"),
    }
    user = {
        "client-certificate": str(folder / "admin.crt"),
        "client-key": str(folder / "admin.key"),
    }
    kubeconfig = kubeconfig_with("moorage-sandbox", cluster, user)
    for file, content in (("egress.json", egress), ("kubeconfig", kubeconfig)):
        (folder / file).touch(0o600)
        (folder / file).write_text(json.dumps(content, indent=2))
