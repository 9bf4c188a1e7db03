"""Planton's files, labels and commands."""

import pytest
import yaml

import moorage
from tests.manifest import corpus
from tests.support.cli import cli
from tests.support.manifests import errors, manifest, notices, planned, rendered


def planton(spec=None, **metadata):
    return manifest(
        "ClickHouseKubernetes",
        "db",
        spec,
        api_version="kubernetes.project-planton.org/v1",
        **metadata,
    )


def test_the_corpus_loads_and_converts_without_a_change_of_meaning():
    for file, cause in corpus.examples().items():
        if cause:
            assert cause in errors(file)
            continue
        converted = list(yaml.safe_load_all(cli("convert", file).expect(0).out))
        assert {document["apiVersion"] for document in converted} == {"moorage/v1"}
        assert planned(converted) == planned(file), file.name


def test_the_corpus_renders_through_the_real_charts():
    files = corpus.examples()
    accepted = [file for file, cause in files.items() if not cause and rendered(file)]
    assert len(accepted) >= 0.9 * len(files)


def test_the_namespace_comes_from_the_flag_the_spec_the_label_or_the_name():
    label = {"labels": {"kubernetes.project-planton.org/namespace": "labelled"}}
    assert moorage.load(planton({"namespace": {}}))[0].namespace == "db"
    assert moorage.load(planton(**label))[0].namespace == "labelled"
    assert (
        moorage.load(planton({"namespace": {"value": "given"}}), namespace="flag")[0].namespace
        == "flag"
    )
    assert "disagrees with the label" in errors(planton({"namespace": "given"}, **label))


def test_control_labels_are_understood_and_stay_off_the_objects():
    labels = {
        "openmcf.org/provisioner": "Pulumi",
        "pulumi.openmcf.org/stack.fqdn": "acme/data/prod",
        "kubernetes.openmcf.org/context": "gke/prod",
        "team": "data",
    }
    metadata = moorage.load(planton(labels=labels))[0].metadata
    assert (metadata.engine, metadata.stack, metadata.context, metadata.labels) == (
        "pulumi",
        "acme/data/prod",
        "gke/prod",
        {"team": "data"},
    )


def test_the_sandbox_needs_no_pulumi_and_says_which_engine_it_uses(cluster):
    planned_run = cluster.sandboxed(
        "preview",
        "--manifest",
        planton({"createNamespace": True}, labels={"planton.dev/provisioner": "pulumi"}),
    )
    assert "uses the kube engine" in planned_run.expect(0).err


def test_a_target_cluster_selects_nothing():
    assert "spec.targetCluster: selects nothing" in notices(
        planton({"target_cluster": {"cluster_name": "prod"}})
    )


def test_plantons_commands_and_flags(cluster):
    stack_input = {"target": planton({"createNamespace": True}), "kubernetes_namespace": "override"}
    cli("validate-manifest", "--manifest", planton()).expect(0)
    assert 'version: "24.8"' in cli("load-manifest", planton()).expect(0).out
    cluster.sandboxed("apply", "--stack-input", stack_input, "--auto-approve").expect(0)
    cluster.run(
        "delete",
        "--stack-input",
        stack_input,
        "--auto-approve",
        "--kube-context",
        "moorage-sandbox",
    ).expect(0)
    assert cluster.names("Secret", "override") == ["db-password"]


def test_convert_in_place_keeps_the_original_its_secrets_and_its_relative_files(tmp_path):
    file = tmp_path / "db.yaml"
    original = yaml.safe_dump(
        planton({"password": {"file": "pw.txt"}, "users": [{"name": "app", "password": "inline"}]})
    )
    file.write_text(original)
    cli("convert", "--in-place", file).expect(0)
    spec = yaml.safe_load(file.read_text())["spec"]
    assert (spec["password"], spec["users"][0]["password"]) == (
        {"file": "pw.txt"},
        {"value": "inline"},
    )
    assert (tmp_path / "db.yaml.bak").read_text() == original
    assert "db.yaml.bak exists" in cli("convert", "--in-place", file).expect(1).err


@pytest.mark.parametrize(
    "flag", ["--overlay=prod.yaml", "--set=metadata.env=prod", "--namespace=prod", "--only=db"]
)
def test_convert_in_place_names_the_flag_that_would_spoil_the_file(flag, tmp_path):
    file = tmp_path / "db.yaml"
    original = yaml.safe_dump_all([planton(), planton() | {"metadata": {"name": "other"}}])
    file.write_text(original)
    assert flag.partition("=")[0] in cli("convert", "--in-place", file, flag).expect(1).err
    assert file.read_text() == original


def test_convert_warns_of_a_credential_in_a_plain_field(tmp_path):
    file = tmp_path / "db.yaml"
    spec = {"version": "25.8", "settings": {"s3/a/secret_access_key": "Zq81hunterXk3"}}
    file.write_text(yaml.safe_dump(manifest("KubernetesClickHouse", "db", spec)))
    said = cli("convert", file).expect(0).err
    assert "looks like a credential" in said and "Zq81" not in said


@pytest.mark.parametrize("version", ["kubernetes.planton.dev/v1", "kubernetes.planton.cloud/v1"])
def test_a_filled_in_version_still_counts_as_omitted(version):
    loaded = moorage.load(planton() | {"apiVersion": version})
    for one in (loaded[0], moorage.load(loaded[0])[0]):
        assert (one.spec.version, one.gives("spec.version")) == ("24.8", False)
