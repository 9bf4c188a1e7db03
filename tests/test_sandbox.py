"""The embedded control plane."""

import http.client
import json
import shutil
import socket
import ssl
import stat
from pathlib import Path

import psutil
import pytest

from moorage import MoorageError, Sandbox
from moorage.base import tools
from moorage.base.objects import Ref, merge
from moorage.blueprint import Crd
from moorage.engines.kube.plan.crds import placeholder
from tests.support.cli import cli


def processes(cluster):
    state = json.loads((cluster.folder / "sandbox.json").read_text())
    return [psutil.Process(pid) for pid in state["processes"].values()]


def listening(cluster):
    return [
        c.laddr
        for process in processes(cluster)
        for c in process.net_connections()
        if c.status == "LISTEN"
    ]


def test_it_opens_one_port_on_loopback_and_admits_only_its_own_credentials(cluster):
    (address,) = listening(cluster)
    assert address.ip == "127.0.0.1"
    assert stat.S_IMODE(cluster.folder.stat().st_mode) == 0o700  # etcd's socket is in there
    connection = http.client.HTTPSConnection(
        *address, context=ssl.create_default_context(cafile=cluster.folder / "ca.crt")
    )
    connection.request("GET", "/version")
    assert connection.getresponse().status == 401


def test_it_calls_no_webhook(cluster):
    with socket.create_server(("127.0.0.1", 0)) as hook:
        hook.setblocking(False)
        target = {"url": f"https://127.0.0.1:{hook.getsockname()[1]}"}
        rule = {"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["*"], "resources": ["*"]}
        admission = {
            "name": "hook.example.com",
            "clientConfig": target,
            "rules": [rule],
            "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
        }
        cluster.put(
            {
                "apiVersion": "admissionregistration.k8s.io/v1",
                "kind": "ValidatingWebhookConfiguration",
                "metadata": {"name": "all"},
                "webhooks": [admission],
            }
        )
        crd = placeholder(Crd("example.com", "v1", "Thing", "things", namespaced=False))
        crd["spec"]["versions"].append(
            crd["spec"]["versions"][0] | {"name": "v2", "storage": False}
        )
        conversion = {
            "strategy": "Webhook",
            "webhook": {"clientConfig": target, "conversionReviewVersions": ["v1"]},
        }
        cluster.put(merge(crd, {"spec": {"conversion": conversion}}))
        cluster.client.create(
            {"apiVersion": "example.com/v1", "kind": "Thing", "metadata": {"name": "one"}}
        )
        with pytest.raises(MoorageError):
            cluster.client.transport.request("GET", "/apis/example.com/v2/things/one", attempts=1)
        with pytest.raises(BlockingIOError):
            hook.accept()
    cluster.client.delete(cluster.client.get(Ref.of(crd)))


def test_its_objects_survive_a_reboot_and_down_removes_all(empty_cluster, monkeypatch):
    monkeypatch.setenv("MOORAGE_SANDBOX", str(empty_cluster.folder))
    empty_cluster.put_namespace("lasting")
    for process in processes(empty_cluster):
        process.kill()
        process.wait()
    assert cli("sandbox", "kubeconfig").expect(0).out == f"{empty_cluster.kubeconfig}\n"
    assert empty_cluster.get("Namespace", "lasting")
    running = processes(empty_cluster)
    cli("sandbox", "down").expect(0)
    assert psutil.wait_procs(running, 30)[1] == []
    assert not empty_cluster.folder.exists()
    assert "no sandbox" in cli("sandbox", "down").expect(0).out


@pytest.mark.long
def test_it_heals_when_its_own_files_are_damaged(empty_cluster, monkeypatch):
    monkeypatch.setenv("MOORAGE_SANDBOX", str(empty_cluster.folder))
    empty_cluster.put_namespace("lasting")
    for name in ("admin.key", "sandbox.json"):
        before = processes(empty_cluster)
        (empty_cluster.folder / name).write_text("")
        cli("sandbox", "up").expect(0)
        assert psutil.wait_procs(before, 30)[1] == []
        assert "lasting" in empty_cluster.kubectl("get", "namespaces")


def test_a_platform_without_its_programs_is_named(tmp_path, monkeypatch):
    from rattler.exceptions import SolverError

    async def solve(*arguments, **options):
        raise SolverError("No candidates were found")

    monkeypatch.setattr("rattler.solve", solve)
    monkeypatch.setattr("platform.system", lambda: "Darwin")
    monkeypatch.setattr("platform.machine", lambda: "arm64")
    monkeypatch.delenv("MOORAGE_OFFLINE")
    for variable in ("PATH", "MOORAGE_CACHE", "MOORAGE_SANDBOX"):
        monkeypatch.setenv(variable, str(tmp_path / variable))
    said = cli("sandbox", "up").expect(1).err
    assert "for this macOS arm64" in said
    assert "on PATH: etcd 3.4.16, kube-apiserver 1.34.3, kube-controller-manager 1.34.3" in said


@pytest.mark.parametrize("damage", [Path.unlink, lambda file: file.write_bytes(b"\x7fELF")])
def test_a_damaged_program_in_the_cache_is_not_run(tmp_path, monkeypatch, damage):
    installed = tools.ETCD.prefix
    monkeypatch.setenv("MOORAGE_CACHE", str(tmp_path))
    monkeypatch.setenv("PATH", "")
    shutil.copytree(installed, tools.ETCD.prefix)
    damage(Path(tools.locate("etcd", tools.ETCD)))
    with pytest.raises(MoorageError, match="neither on PATH nor intact in the cache"):
        tools.locate("etcd", tools.ETCD)


def test_a_folder_with_other_files_is_neither_used_nor_deleted(tmp_path):
    (tmp_path / "precious").touch()
    with pytest.raises(MoorageError, match="holds other files"):
        Sandbox(tmp_path).up()
    assert not Sandbox(tmp_path).down()
    assert (tmp_path / "precious").exists()


def test_it_does_not_mix_with_a_real_cluster():
    assert "a cluster of its own" in cli("list", "--sandbox", "--context", "prod").expect(1).err
