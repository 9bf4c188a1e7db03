"""What a company has before it installs Temporal: an authority, a login provider, databases."""

import contextlib
import ipaddress
import json
import threading
import time
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import jwt
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from tests.support.cluster import eventually

PEM = serialization.Encoding.PEM


class Authority:
    def __init__(self, name):
        self._key, self._name = ec.generate_private_key(ec.SECP256R1()), name
        self.pem = self._sign(name, self._key, x509.BasicConstraints(ca=True, path_length=0))

    def issue(self, host):
        """The keys of a TLS Secret, good for both a server and a client."""
        key = ec.generate_private_key(ec.SECP256R1())
        form = (serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        name = (
            x509.IPAddress(ipaddress.ip_address(host)) if host[0].isdigit() else x509.DNSName(host)
        )
        return {
            "tls.crt": self._sign(host, key, x509.SubjectAlternativeName([name])),
            "tls.key": key.private_bytes(PEM, *form).decode(),
            "ca.crt": self.pem,
        }

    def _sign(self, subject, key, extension):
        names = (x509.Name.from_rfc4514_string(f"CN={name}") for name in (self._name, subject))
        now, day = datetime.now(UTC), timedelta(days=1)
        serial = x509.random_serial_number()
        builder = x509.CertificateBuilder(*names, key.public_key(), serial, now - day, now + day)
        certificate = builder.add_extension(extension, False).sign(self._key, hashes.SHA256())
        return certificate.public_bytes(PEM).decode()


class LoginProvider(ThreadingHTTPServer):
    """Publishes an OpenID Connect issuer's keys, and signs tokens."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Documents)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self._key = rsa.generate_private_key(65537, 2048)
        key = jwt.algorithms.RSAAlgorithm.to_jwk(self._key.public_key(), as_dict=True)
        discovery = {"issuer": self.url, "jwks_uri": f"{self.url}/keys"}
        self.documents = {
            "/keys": {"keys": [key | {"kid": "only", "alg": "RS256"}]},
            "/.well-known/openid-configuration": discovery,
        }

    def admin_token(self, audience):
        claims = {"iss": self.url, "sub": "tester", "aud": audience, "exp": int(time.time()) + 3600}
        claims["permissions"] = ["temporal-system:admin"]
        return jwt.encode(claims, self._key, "RS256", {"kid": "only"})

    @contextlib.contextmanager
    def serving(self):
        threading.Thread(target=self.serve_forever, daemon=True).start()
        with self:
            yield self
            self.shutdown()


class _Documents(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(self.server.documents[self.path]).encode())

    def log_message(self, *arguments):
        pass


NAMESPACE = "databases"


def run_pod(node, name, container, files):
    """In NAMESPACE, with a Service of its name, these files in /given, and a volume in /var/lib."""
    cluster = node.cluster
    cluster.put_namespace(NAMESPACE)
    cluster.put_secret(name, NAMESPACE, files)
    eventually(lambda: cluster.get("ServiceAccount", "default", NAMESPACE))
    mounts = [{"name": "given", "mountPath": "/given"}, {"name": "data", "mountPath": "/var/lib"}]
    pod = {
        "securityContext": {"runAsUser": 999},
        "containers": [{"name": name, "volumeMounts": mounts, **container}],
        "volumes": [
            {"name": "given", "secret": {"secretName": name, "defaultMode": 0o600}},
            {"name": "data", "emptyDir": {}},
        ],
    }
    metadata = {"name": name, "namespace": NAMESPACE, "labels": {"app": name}}
    service = {"clusterIP": "None", "selector": metadata["labels"]}
    cluster.put(
        {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": pod},
        {"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": service},
    )
    eventually(lambda: [one for one in node.pods(NAMESPACE, name) if one.is_ready], 180)


class Database:
    """A server with TLS, whose certificate names `host`."""

    def __init__(self, node):
        self.node, self.authority = node, Authority(self.backend)
        self.host = f"{self.backend}.{NAMESPACE}.svc.cluster.local"
        container = self.container | {"readinessProbe": {"tcpSocket": {"port": self.port}}}
        run_pod(node, self.backend, container, self.authority.issue(self.host))

    def sql(self, statement):
        done = self.node.exec(NAMESPACE, self.backend, *self.client, statement)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()


class PostgreSql(Database):
    backend, plugin, port = "postgresql", "postgres12", 5432
    client = ("psql", "--username=admin", "--dbname=postgres", "-At", "-c")
    container = {
        "image": "postgres:16",
        "args": [
            *("--ssl=on", "--ssl_cert_file=/given/tls.crt", "--ssl_key_file=/given/tls.key"),
            "--max_connections=500",
        ],
        "env": [{"name": f"POSTGRES_{key}", "value": "admin"} for key in ("USER", "PASSWORD")],
    }

    def add_login(self, user, password, rights="CREATEDB"):
        self.sql(f'CREATE ROLE "{user}" LOGIN {rights} PASSWORD $text${password}$text$')

    def add_database(self, name, owner):
        self.sql(f'CREATE DATABASE "{name}" OWNER "{owner}"')

    @contextlib.contextmanager
    def refusing(self, user):
        """For that login it is as good as stopped. Other checks share the server."""
        self.sql(f'ALTER ROLE "{user}" NOLOGIN')
        self.sql(f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = '{user}'")
        try:
            yield
        finally:
            self.sql(f'ALTER ROLE "{user}" LOGIN')


class MySql(Database):
    backend, plugin, port = "mysql", "mysql8", 3306
    client = ("mysql", "--no-defaults", "--user=root", "--socket=/tmp/mysql.sock", "-BNe")
    container = {
        "image": "mysql:8.4",
        "args": ["--ssl-cert=/given/tls.crt", "--ssl-key=/given/tls.key"],
    }

    def add_login(self, user, password):
        quoted = password.replace("\\", "\\\\").replace("'", "''")
        self.sql(f"SET NAMES utf8mb4; CREATE USER '{user}' IDENTIFIED BY '{quoted}'")
        self.sql(f"GRANT ALL ON *.* TO '{user}'")

    def add_database(self, name, owner):
        self.sql(f"CREATE DATABASE `{name}`")
