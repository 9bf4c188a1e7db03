"""Finding, pulling, verifying and unpacking charts."""

import contextlib
import functools
import gzip
import hashlib
import json
import socket
import ssl
import subprocess
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from moorage import MoorageError
from moorage.blueprint import Chart
from moorage.charts.helm import Helm
from moorage.charts.pulling import unpack
from moorage.charts.store import ChartStore
from moorage.sandbox import certificates
from tests.engine.demo import archive, demo
from tests.support.cli import cli


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("MOORAGE_CHARTS", str(tmp_path / "charts"))
    (tmp_path / "charts").mkdir()
    return tmp_path / "charts"


@contextlib.contextmanager
def serving(handler, keys=None):
    """Yields the port. With a folder of keys, it speaks TLS."""
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        if keys:
            tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            tls.load_cert_chain(keys / "server.crt", keys / "server.key")
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server.server_port
        server.shutdown()


@pytest.fixture
def repository(tmp_path, monkeypatch):
    """`repository(digest)` publishes the chart on loopback, and returns the Chart."""
    monkeypatch.delenv("MOORAGE_OFFLINE")
    handler = functools.partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with contextlib.ExitStack() as servers:

        def publish(digest=None, keys=None):
            actual = hashlib.sha256(archive(tmp_path / "demo.tgz").read_bytes()).hexdigest()
            entry = {"version": "1.0.0", "urls": ["demo.tgz"], "digest": digest or actual}
            (tmp_path / "index.yaml").write_text(json.dumps({"entries": {"demo": [entry]}}))
            port = servers.enter_context(serving(handler, keys))
            return Chart("demo", "1.0.0", f"{'https' if keys else 'http'}://127.0.0.1:{port}")

        yield publish


def get(chart):
    return ChartStore(Helm()).get(chart)


def test_a_chart_is_pulled_once(folder, repository, tmp_path):
    chart = repository()
    assert get(chart).source == folder / "demo-1.0.0.tgz"
    (tmp_path / "index.yaml").unlink()
    assert [crd.name for crd in get(chart).crds] == ["widgets.demo.example.com"]


def test_a_download_with_another_digest_is_used_only_once_accepted(folder, repository, tmp_path):
    chart = repository("0" * 64)
    actual = hashlib.sha256((tmp_path / "demo.tgz").read_bytes()).hexdigest()
    for _ in range(2):
        with pytest.raises(MoorageError, match=f"is {actual}, and the list has 0{{64}}") as failure:
            get(chart)
    subprocess.run(str(failure.value).splitlines()[-1], shell=True, check=True)
    assert get(chart).source == folder / "demo-1.0.0.tgz"


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"])
def test_a_repository_under_a_private_authority(
    folder, repository, tmp_path, monkeypatch, variable
):
    certificates.create(tmp_path)
    chart = repository(keys=tmp_path)
    with pytest.raises(MoorageError, match="name its file in SSL_CERT_FILE"):
        get(chart)
    monkeypatch.setenv(variable, str(tmp_path / "ca.crt"))
    assert get(chart).source.exists()


@pytest.mark.parametrize(
    ("no_proxy", "is_direct"), [("*.corp.test", True), ("a,*", True), ("rp.test", False)]
)
def test_a_pull_follows_no_proxy(folder, repository, monkeypatch, no_proxy, is_direct):
    class Refusing(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(407)

    url = repository().repository.replace("127.0.0.1", "charts.corp.test")
    resolve = socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda host, *rest: resolve("127.0.0.1", *rest))
    with serving(Refusing) as port:
        for spelling in (str.lower, str.upper):
            monkeypatch.setenv(spelling("http_proxy"), f"http://127.0.0.1:{port}")
            monkeypatch.setenv(spelling("no_proxy"), no_proxy)
        refusal = pytest.raises(MoorageError, match="answered 407")
        with contextlib.nullcontext() if is_direct else refusal:
            assert get(Chart("demo", "1.0.0", url)).source.exists()


def test_a_repositorys_login_is_not_shown(folder, repository):
    url, events = repository().repository.replace("://", "://me:hunter2@"), []
    with pytest.raises(MoorageError) as failure:
        ChartStore(Helm(), events.append).get(Chart("demo", "9.9.9", url))
    assert "hunter2" not in f"{failure.value} {events}"


DAMAGE = {
    "a missing template": lambda copy: (copy / "chart/templates/objects.yaml").unlink(),
    "an added template": lambda copy: (copy / "chart/templates/more.yaml").write_text("kind: X"),
    "zeroed values": lambda copy: (file := copy / "chart/values.yaml").write_bytes(
        bytes(file.stat().st_size)
    ),
    "an empty list of CRDs": lambda copy: (copy / "crds.json").write_text(""),
    "a missing CRD": lambda copy: (copy / "widgets.demo.example.com.json").unlink(),
}


@pytest.fixture
def prepared(folder, tmp_path, monkeypatch):
    """Gets the demo chart through a cache of the test's own."""
    monkeypatch.setenv("MOORAGE_CACHE", str(tmp_path / "cache"))
    archive(folder / "demo-1.0.0.tgz")
    return lambda: get(Chart("demo", "1.0.0", "https://charts.invalid")).prepared


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=list(DAMAGE))
def test_a_damaged_prepared_copy_is_made_again(prepared, damage):
    def contents(copy):
        return {file: file.read_bytes() for file in copy.rglob("*") if file.is_file()}

    sound = contents(copy := prepared())
    damage(copy)
    assert contents(prepared()) == sound


def test_a_sound_copy_from_an_earlier_release_stays_in_place(prepared):
    copy = prepared()
    inode = copy.stat().st_ino
    copy.with_name(f"{copy.name}.sha256").unlink()
    assert prepared().stat().st_ino == inode


def test_an_archive_that_is_damaged_inside_is_refused(folder):
    file = archive(folder / "demo-1.0.0.tgz")
    packed = file.read_bytes()
    altered = gzip.decompress(packed).replace(b"kind: Deployment", b"kind: Deplo_ment")
    file.write_bytes(gzip.compress(altered)[:-8] + packed[-8:])  # with the sound one's checksum
    assert "cannot be unpacked (CRC check failed" in cli("render", demo("any")).expect(1).err


def test_a_version_that_the_repository_lacks(folder, repository):
    with pytest.raises(MoorageError, match="does not list that version"):
        get(Chart("demo", "9.9.9", repository().repository))


def test_offline_a_missing_chart_gives_one_message(folder):
    (message,) = cli("render", demo("any")).expect(1).err.splitlines()
    assert f"chart demo 1.0.0 is not in {folder}, and MOORAGE_OFFLINE is set" in message
    assert "moorage charts pull" in message


def test_an_archive_renders_as_its_folder_does(folder, charts, monkeypatch):
    archive(folder / "demo-1.0.0.tgz")
    assert cli("charts", "pull", demo("any")).expect(0).out == f"{folder}/demo-1.0.0.tgz\n"
    from_archive = cli("render", demo("any")).expect(0).out
    monkeypatch.setenv("MOORAGE_CHARTS", str(charts))
    assert cli("render", demo("any")).out == from_archive


@pytest.mark.parametrize(
    ("name", "kind"), [("../outside", tarfile.REGTYPE), ("demo/link", tarfile.SYMTYPE)]
)
def test_an_archive_cannot_write_outside_its_folder(folder, name, kind):
    member = tarfile.TarInfo(name)
    member.type, member.linkname = kind, ".."
    archive(folder / "demo-1.0.0.tgz", member)
    assert f"unsafe entry {name!r}" in cli("render", demo("any")).expect(1).err


def test_a_broken_or_mislabelled_archive_is_named(folder):
    (folder / "demo-1.0.0.tgz").write_text("<html>")
    assert "cannot be unpacked" in cli("render", demo("any")).expect(1).err
    archive(folder / "demo-3.0.0.tgz")
    assert (
        "holds chart demo 1.0.0, not demo 3.0.0"
        in cli("render", demo("any", version="3.0.0")).expect(1).err
    )


def test_a_rendered_secret_is_refused_by_the_server(cluster):
    items = cli("render", "-o", "json", demo("default")).expect(0).json()["items"]
    (secret,) = (item for item in items if item["kind"] == "Secret")
    with pytest.raises(MoorageError, match="base64") as refusal:
        cluster.client.apply(secret, dry_run=True)
    assert refusal.value.is_rejection  # though its status is 500, which is otherwise retried


@pytest.mark.parametrize(
    ("entries", "size"),
    [pytest.param(20_001, 0, marks=pytest.mark.long), (1, 100 * 2**20 + 1)],
    ids=["entries", "bytes"],
)
def test_an_archive_past_a_limit_is_refused(tmp_path, entries, size):
    member = tarfile.TarInfo("demo")
    member.type, member.size = tarfile.DIRTYPE, size
    (tmp_path / "big.tar").write_bytes(member.tobuf() * entries + bytes(1024))
    with pytest.raises(MoorageError, match="more than any chart should"):
        unpack(tmp_path / "big.tar", tmp_path / "out")
