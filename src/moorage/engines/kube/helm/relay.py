"""Carries Helm's requests to the cluster over our own connection.

Helm gives up at the first request that fails, and reads a kubeconfig in its own way. Through the
relay it has our credentials and our retries, and none of its writes outlives our lock.
"""

from __future__ import annotations

import contextlib
import json
import secrets
import socketserver
import tempfile
import threading
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import urllib3

from moorage.base.objects import Json, Ref, json_text, merge
from moorage.engines import permits
from moorage.engines.kube.api.transport import warnings_of
from moorage.engines.kube.context import RunContext
from moorage.errors import MoorageError

_APPLY = "application/apply-patch+yaml"
_MERGE = {"Content-Type": "application/merge-patch+json"}


@dataclass
class Relay:
    run: RunContext
    amendments: Mapping[Ref, Json]
    """Fields to merge into these objects when Helm applies them."""
    passed_on_a_fault: bool = False
    """Helm was told of a failure that another attempt may not meet."""

    @contextlib.contextmanager
    def serving(self) -> Iterator[dict[str, str]]:
        """Yields the environment that leads Helm here."""
        with _Server(self) as server, tempfile.TemporaryDirectory() as folder:
            address = f"http://127.0.0.1:{server.server_address[1]}{server.secret_path}"
            kubeconfig = Path(folder, "kubeconfig")
            kubeconfig.write_text(json.dumps(_kubeconfig(address)))
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
            try:
                yield {"KUBECONFIG": str(kubeconfig), "KUBECACHEDIR": folder}
            finally:
                server.shutdown()

    def forward(
        self, method: str, target: str, body: bytes, headers: Mapping[str, str]
    ) -> urllib3.BaseHTTPResponse:
        is_apply = headers.get("Content-Type") == _APPLY
        obj = json.loads(body) if is_apply else None
        if obj and (fields := self.amendments.get(Ref.of(obj))):
            body = json_text(merge(obj, fields)).encode()
        response = self._send(method, target, body, headers, retry_conflicts=is_apply)
        is_kept = method == "DELETE" and response.status >= 300
        if is_kept and (permit := permits.asked_for(response.data.decode(errors="replace"))):
            patch = json_text(permits.as_patch(permit)).encode()
            self._send("PATCH", target.partition("?")[0], patch, _MERGE).drain_conn()
            response = self._send(method, target, body, headers)
        # A 409 also answers a create that is repeated because its first answer was lost.
        self.passed_on_a_fault |= response.status in (401, 409, 429, 502, 503, 504)
        if obj:
            for warning in warnings_of(response):
                self.run.warn(Ref.of(obj), warning)
        return response

    def _send(
        self,
        method: str,
        target: str,
        body: bytes,
        headers: Mapping[str, str],
        *,
        retry_conflicts: bool = False,
    ) -> urllib3.BaseHTTPResponse:
        return self.run.client.transport.exchange(
            method,
            target,
            body or None,
            headers,
            before_attempt=None if method == "GET" else self.run.check,
            retry_conflicts=retry_conflicts,
            whole=False,
        )


def _kubeconfig(address: str) -> Json:
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "relay",
        "clusters": [{"name": "relay", "cluster": {"server": address}}],
        "contexts": [{"name": "relay", "context": {"cluster": "relay"}}],
    }


class _Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 256

    def __init__(self, relay: Relay) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.relay = relay
        # Other users of this machine can reach the port, but cannot read the kubeconfig.
        self.secret_path = f"/{secrets.token_hex(16)}"


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Server

    def log_message(self, format: str, *arguments: object) -> None:
        """The transport logs each request."""

    def handle(self) -> None:
        with contextlib.suppress(OSError, urllib3.exceptions.HTTPError):  # either side hung up
            super().handle()

    def _relay(self) -> None:
        relay, secret = self.server.relay, self.server.secret_path
        if not secrets.compare_digest(self.path[: len(secret)].encode(), secret.encode()):
            self.send_error(403)
            return
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        wanted = ("Accept", "Content-Type", "User-Agent")
        headers = {name: self.headers[name] for name in wanted if name in self.headers}
        try:
            response = relay.forward(self.command, self.path.removeprefix(secret), body, headers)
        except MoorageError as problem:
            relay.passed_on_a_fault = True
            status = {"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": 503}
            self._answer(
                503,
                "application/json",
                iter([json.dumps(status | {"message": str(problem)}).encode()]),
            )
            return
        # The transport has read a failure's body. Any other may be a watch, which goes on.
        chunks = response.stream() if response.status < 300 else iter([response.data])
        with contextlib.closing(response):
            self._answer(response.status, response.headers.get("Content-Type", ""), chunks)

    def _answer(self, status: int, content_type: str, chunks: Iterator[bytes]) -> None:
        self.send_response_only(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for chunk in filter(None, chunks):
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        self.wfile.write(b"0\r\n\r\n")

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = _relay
