"""Finding, pulling, verifying and unpacking charts."""

import functools
import hashlib
import json
import tarfile
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from moorage import MoorageError
from moorage.blueprint import Chart
from moorage.charts.helm import Helm
from moorage.charts.store import ChartStore
from tests.engine.demo import archive, demo
from tests.support.cli import cli


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("MOORAGE_CHARTS", str(tmp_path / "charts"))
    (tmp_path / "charts").mkdir()
    return tmp_path / "charts"


@pytest.fixture
def repository(tmp_path, monkeypatch):
    """`repository(digest)` publishes the chart on loopback, and returns the Chart."""
    monkeypatch.delenv("MOORAGE_OFFLINE")
    handler = functools.partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()

        def publish(digest=None):
            digest = (
                digest or hashlib.sha256(archive(tmp_path / "demo.tgz").read_bytes()).hexdigest()
            )
            entry = {"version": "1.0.0", "urls": ["demo.tgz"], "digest": digest}
            (tmp_path / "index.yaml").write_text(json.dumps({"entries": {"demo": [entry]}}))
            return Chart("demo", "1.0.0", f"http://127.0.0.1:{server.server_port}")

        yield publish
        server.shutdown()


def get(chart):
    return ChartStore(Helm()).get(chart)


def test_a_chart_is_pulled_once(folder, repository, tmp_path):
    chart = repository()
    assert get(chart).source == folder / "demo-1.0.0.tgz"
    (tmp_path / "index.yaml").unlink()
    assert [crd.name for crd in get(chart).crds] == ["widgets.demo.example.com"]


def test_a_download_that_does_not_match_its_digest_is_not_kept(folder, repository, tmp_path):
    archive(tmp_path / "demo.tgz")
    with pytest.raises(MoorageError, match="does not match the digest"):
        get(repository("0" * 64))
    assert list(folder.iterdir()) == []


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
