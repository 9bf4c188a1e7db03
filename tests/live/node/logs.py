"""Gives the API server the containers' logs, as a kubelet does.

The sandbox's API server dials everything through one socket in its folder, where nothing listens.
This answers there for the node's own address, and refuses any other. It never dials on.
"""

import contextlib
import socketserver
import ssl
import threading
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl, urlsplit

ADDRESS, PORT = "127.0.0.1", 10250


@contextlib.contextmanager
def serving_logs(sandbox_folder, find_container):
    """`find_container` takes a namespace, a pod's name and a container's."""
    with socketserver.ThreadingUnixStreamServer(
        str(sandbox_folder / "no-egress.sock"), _Tunnel
    ) as server:
        server.daemon_threads, server.find_container = True, find_container
        server.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        server.tls.load_cert_chain(sandbox_folder / "server.crt", sandbox_folder / "server.key")
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()


class _Quiet(BaseHTTPRequestHandler):
    def answer(self, status, body=b""):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


class _Tunnel(_Quiet):
    def do_CONNECT(self):
        if self.path != f"{ADDRESS}:{PORT}":
            return self.answer(403)
        self.answer(200)
        with self.server.tls.wrap_socket(self.connection, server_side=True) as secured:
            return _Logs(secured, self.client_address, self.server)


class _Logs(_Quiet):
    def do_GET(self):
        url = urlsplit(self.path)
        query = dict(parse_qsl(url.query))
        _, endpoint, *names = url.path.split("/")
        container = endpoint == "containerLogs" and self.server.find_container(*names)
        if not container:
            return self.answer(404, b"the node has no such container")
        output = container.output(previous=query.get("previous") == "true")
        if output is None:
            return self.answer(400, f'container "{names[-1]}" is waiting to start'.encode())
        lines = output.splitlines(keepends=True)
        skipped = max(len(lines) - int(query.get("tailLines", len(lines))), 0)
        return self.answer(200, b"".join(lines[skipped:]))
