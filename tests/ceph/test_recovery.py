"""The recovery bundle, opened with the real `age`."""

import base64
import subprocess
from pathlib import Path

import pytest
import yaml

from moorage.base import tools
from tests.ceph.samples import ceph

CEPH_KEY = "AQBmonKeyOfTheTest=="


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    folder = Path(tools.locate("age", tools.AGE, suits=lambda path: False)).parent
    private = tmp_path_factory.mktemp("age") / "key"
    subprocess.run([folder / "age-keygen", "-o", private], check=True, capture_output=True)
    public = subprocess.check_output([folder / "age-keygen", "-y", private], text=True).strip()
    return public, lambda file: subprocess.check_output([folder / "age", "-d", "-i", private, file])


def test_the_bundle_holds_the_identity_and_shows_nothing(cluster, keys, tmp_path):
    (public, opened), file, document = keys, tmp_path / "ceph.age", ceph()
    namespace = document["spec"]["namespace"]

    def create(*flags):
        return cluster.run("backup", "create", document, *flags)

    good = ("--out", file, "--encrypt-to", public)
    assert "so no Ceph has run there" in create(*good).expect(1).err
    cluster.put_namespace(namespace)
    for name in ("rook-ceph-mon", "rook-ceph-osd-encryption-key-data-0"):
        cluster.put_secret(name, namespace, {"key": CEPH_KEY})
    owner = cluster.get("Namespace", namespace)["metadata"]
    owned = [{"apiVersion": "v1", "kind": "Namespace", "name": namespace, "uid": owner["uid"]}]
    metadata = {
        "namespace": namespace,
        "labels": {"app": "rook-ceph-mon"},
        "ownerReferences": owned,
    }
    cluster.put(
        {
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": metadata | {"name": "rook-ceph-mon-endpoints"},
        },
        {
            "apiVersion": "v1",
            "kind": "Service",
            "metadata": metadata | {"name": "rook-ceph-mon-a"},
            "spec": {"ports": [{"port": 3300}]},
        },
    )
    assert "Pass --out FILE, and --encrypt-to" in " ".join(
        create("--out", file).expect(1).err.split()
    )
    assert "takes a public key" in create("--out", file, "--encrypt-to", "oops").expect(1).err
    assert not file.exists()

    assert "4 objects are in" in create(*good).expect(0).out
    sealed, encoded = file.read_bytes(), base64.b64encode(CEPH_KEY.encode())
    assert encoded not in sealed
    assert "may be the only copy" in " ".join(create(*good).expect(1).err.split())
    assert file.read_bytes() == sealed

    # It can be applied as it is, and the mon gets its address back.
    address = cluster.get("Service", "rook-ceph-mon-a", namespace)["spec"]["clusterIP"]
    objects = list(yaml.safe_load_all(opened(file)))
    assert not any("ownerReferences" in one["metadata"] for one in objects)
    for one in objects:
        cluster.delete(one["kind"], one["metadata"]["name"], namespace)
    cluster.put(*objects)
    assert cluster.get("Service", "rook-ceph-mon-a", namespace)["spec"]["clusterIP"] == address
    assert cluster.secret("rook-ceph-osd-encryption-key-data-0", namespace, "key") == CEPH_KEY
