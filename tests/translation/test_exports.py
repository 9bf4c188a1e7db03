"""What an export refuses, for both tools."""

import pytest

from tests.ceph.samples import storage
from tests.support.cli import cli
from tests.support.manifests import manifest, with_spec
from tests.support.upstream import require_charts

DATABASE = manifest("KubernetesClickHouse", "db", {"password": {"value": "spelt-out"}})
both_tools = pytest.mark.parametrize("tool", ["tofu", "pulumi"])


def export(tool, folder, *arguments):
    return cli("export", tool, *arguments, "--out", folder)


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@both_tools
@pytest.mark.parametrize(
    "document",
    [
        storage(),
        storage(nodes=[{"name": "a"}]),
        storage(deviceFilter="all"),
        with_spec(storage(), {"helmValues.cephClusterSpec.storage.config.osdsPerDevice": "2"}),
    ],
    ids=["nothing", "a bare node", "Rook's magic filter", "beside helmValues"],
)
def test_disks_that_nobody_chose_are_refused(tool, document, tmp_path):
    refusal = export(tool, tmp_path, document, "--delete-data").expect(1).err
    assert "nothing says which disks" in refusal
    assert "useAllDevices: true" in refusal
    assert contents(tmp_path) == {}


@both_tools
def test_a_pool_inside_a_release_is_not_dropped_unasked(tool, tmp_path):
    require_charts("rook-ceph-cluster-v1.20.6")
    before = storage(useAllDevices=True)
    export(tool, tmp_path, before).expect(0)
    written, after = contents(tmp_path), with_spec(before, {"blockPools": []})
    assert "CephBlockPool volumes would be deleted" in export(tool, tmp_path, after).expect(3).err
    assert contents(tmp_path) == written
    export(tool, tmp_path, after, "--delete-data").expect(0)
    export(tool, tmp_path, after).expect(0)


@both_tools
@pytest.mark.parametrize("first", [[], ["--delete-data"]], ids=["protected", "unprotected"])
def test_a_renamed_data_holder_is_not_dropped_unasked(tool, first, tmp_path):
    export(tool, tmp_path, DATABASE, *first).expect(0)
    (tmp_path / "terraform.tfstate").write_text("theirs")
    renamed = with_spec(DATABASE, {"clusterName": "other"})
    assert "rename-cluster" in export(tool, tmp_path, renamed).expect(3).err
    export(tool, tmp_path, renamed, "--delete-data").expect(0)
    assert (tmp_path / "terraform.tfstate").read_text() == "theirs"


@pytest.mark.parametrize(("tool", "file"), [("tofu", "main.tf"), ("pulumi", "__main__.py")])
def test_an_export_overwrites_no_file_of_the_users(tmp_path, tool, file):
    (tmp_path / file).write_text("theirs")
    assert "no export wrote it" in export(tool, tmp_path, DATABASE).expect(1).err
    assert "is a file" in export(tool, tmp_path / file, DATABASE).expect(1).err
    assert list(contents(tmp_path).values()) == [b"theirs"]


@pytest.mark.parametrize("index", ["{", "[]", '{"files": 1}'])
def test_a_damaged_index_is_not_taken_for_an_empty_one(tmp_path, index):
    (tmp_path / ".moorage-export.json").write_text(index)
    assert "is damaged" in export("tofu", tmp_path, DATABASE).expect(1).err


def test_two_resources_never_share_an_address(tmp_path):
    documents = [
        manifest("KubernetesClickHouse", name, {"namespace": namespace})
        for namespace, name in (("a-b", "c"), ("a", "b-c"))
    ]
    assert "would both be" in export("tofu", tmp_path, *documents).expect(1).err


def test_namesakes_get_a_secret_variable_each(tmp_path):
    documents = [with_spec(DATABASE, {"namespace": name}) for name in ("dev", "prod")]
    export("pulumi", tmp_path, *documents).expect(0)
    lines = (tmp_path / "manifests.yaml").read_text().splitlines()
    assert len({line for line in lines if "env: MOORAGE_" in line}) == 2


@pytest.mark.parametrize(
    ("tool", "file", "text"),
    [
        ("tofu", "README.md", "KUBE_CTX=prod"),
        ("pulumi", "Pulumi.yaml", "kubernetes:context:\n    value: prod"),
    ],
)
def test_the_manifests_context_is_carried_over(tmp_path, tool, file, text):
    export(tool, tmp_path, DATABASE, "--set", "metadata.context=prod").expect(0)
    assert text in (tmp_path / file).read_text()
    export(tool, tmp_path, DATABASE, "--set", "metadata.context=prod", "--sandbox").expect(0)
    assert not any(b"prod" in content for content in contents(tmp_path).values())
