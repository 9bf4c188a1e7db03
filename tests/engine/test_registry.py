"""Pulling a chart from an OCI registry, as the runner charts are."""

import hashlib
import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from moorage import MoorageError
from moorage.blueprint import Chart
from moorage.charts.helm import Helm
from moorage.charts.store import ChartStore
from moorage.sandbox import certificates
from tests.engine.demo import archive

MANIFEST = "application/vnd.oci.image.manifest.v1+json"


def digest(content):
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


class Registry(BaseHTTPRequestHandler):
    """Serves `server.contents` by tag or digest."""

    def do_GET(self):
        content = self.server.contents.get(self.path.rpartition("/")[2])
        self.send_response(200 if content else 404)
        self.send_header("Content-Length", str(len(content or b"")))
        if content and "/manifests/" in self.path:
            self.send_header("Content-Type", MANIFEST)
            self.send_header("Docker-Content-Digest", digest(content))
        self.end_headers()
        if content and self.command == "GET":
            self.wfile.write(content)

    do_HEAD = do_GET

    def log_message(self, *arguments):
        pass


def published(chart):
    def described(kind, content):
        kind = f"application/vnd.cncf.helm.{kind}"
        return {"mediaType": kind, "digest": digest(content), "size": len(content)}

    config = json.dumps({"apiVersion": "v2", "name": "demo", "version": "1.0.0"}).encode()
    parts = {
        "config": described("config.v1+json", config),
        "layers": [described("chart.content.v1.tar+gzip", chart)],
    }
    manifest = json.dumps({"schemaVersion": 2, "mediaType": MANIFEST, **parts}).encode()
    return {"1.0.0": manifest} | {digest(one): one for one in (manifest, config, chart)}


@pytest.fixture
def registry(tmp_path, monkeypatch):
    certificates.create(tmp_path)
    monkeypatch.delenv("MOORAGE_OFFLINE")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.crt"))
    for variable in ("MOORAGE_CHARTS", "HELM_CACHE_HOME", "HELM_CONFIG_HOME", "DOCKER_CONFIG"):
        monkeypatch.setenv(variable, str(tmp_path / variable))
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "server.crt", tmp_path / "server.key")
    with ThreadingHTTPServer(("127.0.0.1", 0), Registry) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.archive = archive(tmp_path / "demo.tgz").read_bytes()
        server.contents = published(server.archive)
        server.pull = lambda version: ChartStore(Helm()).get(
            Chart("demo", version, f"oci://127.0.0.1:{server.server_port}/charts")
        )
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.shutdown()


def test_a_chart_is_pulled_into_the_chart_folder(registry, tmp_path):
    pulled = registry.pull("1.0.0")
    assert pulled.source == tmp_path / "MOORAGE_CHARTS" / "demo-1.0.0.tgz"
    assert pulled.source.read_bytes() == registry.archive


def test_a_layer_that_does_not_match_its_digest_is_not_kept(registry, tmp_path):
    # The bytes of gzip's time stamp, so that it is still a sound archive.
    tampered = registry.archive[:4] + bytes(4) + registry.archive[8:]
    registry.contents[digest(registry.archive)] = tampered
    with pytest.raises(MoorageError, match=r"pulling it failed: .*mismatched digest"):
        registry.pull("1.0.0")
    assert list((tmp_path / "MOORAGE_CHARTS").iterdir()) == []


def test_a_version_that_the_registry_lacks(registry):
    with pytest.raises(MoorageError, match=r"demo:9\.9\.9: not found"):
        registry.pull("9.9.9")
