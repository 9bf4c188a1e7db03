"""Turns a kubeconfig's user into request headers and a TLS context."""

from __future__ import annotations

import base64
import json
import os
import ssl
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from urllib.parse import quote

from moorage.base.objects import Json, dig
from moorage.engines.kube.api.kubeconfig import Connection
from moorage.errors import MoorageError

_REREAD_SECONDS = 60  # for tokens that something else rotates


@dataclass(frozen=True)
class Credential:
    headers: list[tuple[str, str]] = field(repr=False)
    certificate: bytes = field(default=b"", repr=False)
    """The client's certificate and key, in PEM."""
    expires: float = float("inf")


def obtain(connection: Connection) -> Credential:
    user = connection.user
    certificate = b"\n".join(
        filter(None, (_content(user, "client-certificate"), _content(user, "client-key")))
    )
    token, expires = user.get("token"), float("inf")
    if user.get("tokenFile"):
        token, expires = _read(user["tokenFile"]).decode().strip(), time.time() + _REREAD_SECONDS
    elif user.get("auth-provider"):
        token, expires = _provider_token(connection), time.time() + _REREAD_SECONDS
    elif user.get("exec") and not (token or certificate):
        status = _run_plugin(connection)
        token = status.get("token")
        pair = (status.get("clientCertificateData"), status.get("clientKeyData"))
        certificate = "\n".join(filter(None, pair)).encode()
        if stamp := status.get("expirationTimestamp"):
            expires = datetime.fromisoformat(stamp).timestamp() - 10
    headers = _impersonation(user)
    if token:
        headers.append(("Authorization", f"Bearer {str(token).strip()}"))
    elif user.get("username"):
        basic = base64.b64encode(f"{user['username']}:{user.get('password', '')}".encode())
        headers.append(("Authorization", f"Basic {basic.decode()}"))
    return Credential(headers, certificate, expires)


def tls_context(connection: Connection, credential: Credential) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        if connection.cluster.get("insecure-skip-tls-verify"):
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        elif authority := _content(connection.cluster, "certificate-authority"):
            context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # Go trusts intermediates too
            context.load_verify_locations(cadata=authority.decode("ascii", "ignore"))
        else:
            context.load_default_certs()
        if credential.certificate:
            _load_certificate(context, credential.certificate)
    except (ssl.SSLError, ValueError) as problem:
        raise MoorageError(
            f"context {connection.context} has an unusable certificate or key: {problem}"
        ) from None
    return context


def _load_certificate(context: ssl.SSLContext, pem: bytes) -> None:
    """`ssl` reads keys only from files. Files without a name cannot be left behind by a crash."""
    with tempfile.TemporaryFile() as chain, tempfile.TemporaryFile() as key:
        for file in (chain, key):
            file.write(pem)
            file.seek(0)
        context.load_cert_chain(f"/dev/fd/{chain.fileno()}", f"/dev/fd/{key.fileno()}", password="")


def _read(file: str) -> bytes:
    try:
        return Path(file).read_bytes()
    except OSError as problem:
        raise MoorageError(f"the kubeconfig names {file}: {problem.strerror}") from None


def _content(entry: Json, key: str) -> bytes:
    if encoded := entry.get(f"{key}-data"):
        try:
            return base64.b64decode(encoded)
        except ValueError:
            raise MoorageError(f"{key}-data in the kubeconfig is not base64") from None
    return _read(entry[key]) if entry.get(key) else b""


def _impersonation(user: Json) -> list[tuple[str, str]]:
    headers = [("Impersonate-User", user.get("as")), ("Impersonate-Uid", user.get("as-uid"))]
    headers += [("Impersonate-Group", group) for group in user.get("as-groups") or ()]
    for key, values in (user.get("as-user-extra") or {}).items():
        headers += [(f"Impersonate-Extra-{quote(key, safe='')}", value) for value in values]
    return [(name, str(value)) for name, value in headers if value]


def _run_plugin(connection: Connection) -> Json:
    plugin = connection.user["exec"]
    interactive = plugin.get("interactiveMode") != "Never" and bool(
        sys.stdin and sys.stdin.isatty()
    )
    spec: Json = {"interactive": interactive}
    if plugin.get("provideClusterInfo"):
        spec["cluster"] = _cluster_info(connection.cluster)
    request = {"apiVersion": plugin.get("apiVersion"), "kind": "ExecCredential", "spec": spec}
    environment = os.environ | {
        item["name"]: str(item["value"]) for item in plugin.get("env") or ()
    }
    name = f"the credential plugin {plugin.get('command')} of context {connection.context}"
    try:
        # Its standard error stays ours: plugins print sign-in instructions there.
        answer = subprocess.run(
            [str(part) for part in (plugin.get("command"), *(plugin.get("args") or ()))],
            env=environment | {"KUBERNETES_EXEC_INFO": json.dumps(request)},
            stdin=None if interactive else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
        )
    except OSError as problem:
        hint = plugin.get("installHint") or "Install it, or put it on PATH"
        raise MoorageError(f"{name} cannot be started: {problem.strerror}. {hint}") from None
    if answer.returncode:
        raise MoorageError(f"{name} failed with status {answer.returncode}. Sign in again")
    try:
        status = dict(json.loads(answer.stdout)["status"])
    except (ValueError, KeyError, TypeError):
        raise MoorageError(f"{name} did not print an ExecCredential") from None
    return status


def _cluster_info(cluster: Json) -> Json:
    keys = ("server", "tls-server-name", "insecure-skip-tls-verify", "proxy-url")
    info = {key: cluster[key] for key in keys if key in cluster}
    if authority := _content(cluster, "certificate-authority"):
        info["certificate-authority-data"] = base64.b64encode(authority).decode()
    for extension in cluster.get("extensions") or ():
        if extension.get("name") == "client.authentication.k8s.io/exec":
            info["config"] = extension.get("extension")
    return info


def _provider_token(connection: Connection) -> str:
    provider = dig(connection.user, "auth-provider", "name")
    if provider != "oidc":
        raise MoorageError(
            f"the auth provider {provider!r} was removed from kubectl. Use its exec plugin"
        )
    from moorage.engines.kube.api import oidc

    return oidc.id_token(connection)
