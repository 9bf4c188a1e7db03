"""A JSON server on 127.0.0.1. It speaks TLS, since the product sends credentials no other way."""

import json
import ssl
import subprocess
import threading
import traceback
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: Message
    body: object


@dataclass
class Reply:
    status: int
    body: object = None
    headers: dict = field(default_factory=dict)


def make_certificate(folder):
    """One file with the key and the certificate, which is its own authority."""
    file = folder / "loopback.pem"
    words = "req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=loopback -keyout -"
    command = ["openssl", *words.split(), "-addext", "subjectAltName=IP:127.0.0.1"]
    file.write_bytes(subprocess.run(command, check=True, capture_output=True).stdout)
    return file


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"  # keeps connections, which saves most TLS handshakes
    disable_nagle_algorithm = True

    def serve(self):
        owner, url = self.server.owner, urlsplit(self.path)
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = json.loads(sent) if sent else None
        request = Request(self.command, url.path, dict(parse_qsl(url.query)), self.headers, body)
        with owner.lock:
            owner.requests.append(request)
            try:
                reply = owner.answer(request)
            except Exception:
                owner.problems.append(traceback.format_exc())
                reply = Reply(400)
        if reply is None:
            self.close_connection = True
            return
        content = b"" if reply.body is None else json.dumps(reply.body).encode()
        self.send_response(reply.status)
        kind = {"Content-Type": "application/json"} if content else {}
        for name, value in (kind | {"Content-Length": len(content)} | reply.headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PUT = do_DELETE = serve

    def log_message(self, *arguments):
        pass


class Loopback:
    """Subclasses `answer` with a Reply, or with None to hang up. Their assertions fail the test."""

    def __init__(self, certificate):
        self.requests, self.problems, self.lock = [], [], threading.RLock()
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate)
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.socket = context.wrap_socket(
            self._server.socket, server_side=True, do_handshake_on_connect=False
        )
        self._server.owner = self
        self.url = f"https://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *problem):
        self._server.shutdown()
        self._server.server_close()
        assert not self.problems, "\n".join(self.problems)
