"""Tries each port that an installation's pods listen on, as a caller with no credentials."""

import contextlib
import http.client
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor

import grpc
import psutil

from tests.live.node.policies import admits

SECONDS = 3
LIST_NAMESPACES = "/temporal.api.workflowservice.v1.WorkflowService/ListNamespaces"
FIRST_RANDOM_PORT, RANDOM = 32768, "one that the kernel chose"
# What a caller gets.
DATA, METRICS = "data", "metrics"
NEEDS_TOKEN, NEEDS_CERTIFICATE = "needs a token", "needs a certificate"
NEEDS_PASSWORD = "needs a password"
UNGUARDED = "no TLS, and not the public API"


def listening(pod):
    """All but those on the pod's own localhost, which no other pod reaches."""
    sockets = [
        found.laddr
        for container in pod.running()
        for found in psutil.Process(container.process.pid).net_connections("tcp")
        if found.status == psutil.CONN_LISTEN
    ]
    return sorted(one.port for one in sockets if one.ip != pod.localhost)


def survey(node, namespace, server_names, authority):
    """By (component, port): what a caller gets, and whether a stranger's pod is let through.

    The node enforces no NetworkPolicy, so the first is what remains on a network without them.
    The frontend's name comes first in `server_names`, and `authority` signed its certificate.
    """
    policies = node.cluster.list("NetworkPolicy", namespace)
    trust = grpc.ssl_channel_credentials(authority.pem.encode())
    over_tls = trust, [("grpc.ssl_target_name_override", server_names[0])]

    def outcome(door):
        pod, port = door
        # A server may choose its rules by the name that the caller asks for.
        answers = {_try(pod.address, port, name, over_tls) for name in server_names}
        labels = pod.obj["metadata"]["labels"]
        component = labels.get("app.kubernetes.io/component") or labels["app.kubernetes.io/name"]
        return (component, port if port < FIRST_RANDOM_PORT else RANDOM), (
            " or ".join(sorted(answers)),
            admits(policies, pod.obj, port, {}, "elsewhere"),
        )

    doors = [(pod, port) for pod in node.pods(namespace) for port in listening(pod)]
    with ThreadPoolExecutor(len(doors)) as pool:
        return dict(pool.map(outcome, doors))


def _try(address, port, server_name, over_tls):
    context = ssl.create_default_context()
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    # Up to this version, a server that wants a certificate says so within the handshake.
    context.maximum_version = ssl.TLSVersion.TLSv1_2

    def plain():
        return socket.create_connection((address, port), SECONDS)

    def secured():
        return context.wrap_socket(plain(), server_hostname=server_name)

    try:
        secured().close()
    except ssl.SSLError as problem:
        if problem.reason in ("SSLV3_ALERT_HANDSHAKE_FAILURE", "SSLV3_ALERT_BAD_CERTIFICATE"):
            return NEEDS_CERTIFICATE
    except OSError:
        pass
    else:
        channel = grpc.secure_channel(f"{address}:{port}", *over_tls)
        return _over_http(secured) or _over_grpc(channel) or "unknown, with TLS"
    if greeting := GREETINGS.get(port):
        with plain() as connection:
            return greeting(connection)
    return _over_http(plain) or _over_grpc(grpc.insecure_channel(f"{address}:{port}")) or UNGUARDED


def _cassandra(connection):
    """STARTUP, in version 4 of its protocol. The answer's fifth byte is READY or AUTHENTICATE."""
    options = b"\0\x01\0\x0bCQL_VERSION\0\x053.0.0"
    connection.sendall(b"\x04\0\0\0\x01" + len(options).to_bytes(4) + options)
    return {2: DATA, 3: NEEDS_PASSWORD}[connection.recv(9)[4]]


def _postgresql(connection):
    """StartupMessage, in version 3 of its protocol. The answer names a way to log in, or none."""
    message = b"\0\x03\0\0user\0temporal\0\0"
    connection.sendall((len(message) + 4).to_bytes(4) + message)
    answer = connection.recv(9)
    assert answer.startswith(b"R"), answer
    return NEEDS_PASSWORD if any(answer[5:]) else DATA


def _elasticsearch(connection):
    return {200: DATA, 401: NEEDS_PASSWORD}[_get(lambda: connection, "/_cat/indices")[0]]


GREETINGS = {9042: _cassandra, 5432: _postgresql, 9200: _elasticsearch}


def _get(connect, path):
    with contextlib.closing(http.client.HTTPConnection("temporal")) as server:
        try:
            server.sock = connect()
            server.request("GET", path)
            reply = server.getresponse()
            return reply.status, reply.read()
        except (OSError, http.client.HTTPException):
            return None, b""


def _over_http(connect):
    status, body = _get(connect, "/api/v1/namespaces")
    if b"temporal-system" in body and status == 200 and body.startswith(b"{"):
        return DATA
    if status in (401, 403):
        return NEEDS_TOKEN
    return METRICS if status and b"# TYPE " in _get(connect, "/metrics")[1] else None


def _over_grpc(channel):
    with channel:
        call = channel.unary_unary(LIST_NAMESPACES)
        try:
            call(b"", timeout=SECONDS)
        except grpc.RpcError as problem:
            return NEEDS_TOKEN if problem.code() == grpc.StatusCode.PERMISSION_DENIED else None
    return DATA
