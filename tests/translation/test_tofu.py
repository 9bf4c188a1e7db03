"""Exported modules, with the real OpenTofu against the sandbox."""

import json

import pytest

from moorage.base.objects import dig
from moorage.exports.tofu import hcl
from tests.support.cli import cli
from tests.support.manifests import blueprint, manifest
from tests.support.upstream import EXAMPLES, require_charts
from tests.translation.tofu import Tofu

ODD = [
    "${var.wait}",
    "$${a}",
    "$$${a}",
    "%{ if true }",
    "%%{",
    "$%{",
    "a$",
    '"\\',
    "one\ntwo\r\t",
    "é😀",
    "\\b\b",
    "{{ .Values }}",
    "true",
    "012",
]


def export(module, *arguments):
    return cli("export", "tofu", *arguments, "--out", module, "--sandbox")


def test_text_stays_text(tmp_path):
    (module := tmp_path / "module").mkdir()
    (module / "main.tf").write_bytes(
        hcl.document([hcl.Block("output", ("odd",), {"value": {text: text for text in ODD}})])
    )
    assert Tofu(module).planned()["planned_values"]["outputs"]["odd"]["value"] == {
        text: text for text in ODD
    }


def test_clickhouse_with_its_operator_from_first_plan_to_destroy(empty_cluster, tmp_path):
    require_charts("altinity-clickhouse-operator-0.25.6")
    cluster, module = empty_cluster, tmp_path / "module"
    sources = [
        EXAMPLES / "altinity-operator.yaml",
        EXAMPLES / "clickhouse.yaml",
        "--set",
        'settings={"display_name": "${a} {{ b }}"}',
    ]
    export(module, *sources).expect(0)
    tofu = Tofu(module, cluster.kubeconfig)
    tofu.run("fmt", "-check", "-diff")
    tofu.run("apply", "-auto-approve")
    servers = cluster.get("ClickHouseInstallation", "analytics", "data")
    assert dig(servers, "spec", "configuration", "settings", "display_name") == "${a} {{ b }}"
    assert len(cluster.secret("analytics-password", "data", "admin-password")) == 20
    assert (
        json.loads(tofu.run("output", "-json", "analytics"))["password_secret"]["name"]
        == "analytics-password"
    )
    tofu.run("plan", "-detailed-exitcode")
    with cluster.unwritten():
        assert "prevent_destroy" in tofu.run("destroy", "-auto-approve", code=1)
        assert (
            "is managed by OpenTofu"
            in cluster.sandboxed("apply", "--yes", EXAMPLES / "clickhouse.yaml").expect(1).err
        )
    export(module, *sources, "--delete-data").expect(0)
    tofu.run("destroy", "-auto-approve")
    assert cluster.get("Namespace", "data") is None
    assert len(cluster.names("CustomResourceDefinition")) == 4


@pytest.mark.long
def test_a_chart_backed_kind_upgrades_its_crds_and_refuses_destroy(empty_cluster, tmp_path):
    require_charts(
        "gha-runner-scale-set-controller-0.13.1", "gha-runner-scale-set-controller-0.14.2"
    )
    cluster, module, example = (
        empty_cluster,
        tmp_path / "module",
        EXAMPLES / "runner-controller.yaml",
    )
    export(module, example, "--set", "helmChartVersion=0.13.1").expect(0)
    tofu = Tofu(module, cluster.kubeconfig)
    tofu.run("apply", "-auto-approve")
    export(module, example).expect(0)
    tofu.run("apply", "-auto-approve")
    assert "runnerScaleSetLabels" in str(
        cluster.get("CustomResourceDefinition", "autoscalingrunnersets.actions.github.com")
    )
    tofu.run("plan", "-detailed-exitcode")
    tofu.run("destroy", "-auto-approve", code=1)
    export(module, example, "--delete-data").expect(0)
    tofu.run("destroy", "-auto-approve")
    assert cluster.releases() == {}


DATABASE = manifest("KubernetesClickHouse", "db", {"password": {"value": "spelt-out"}})


def test_a_secret_is_a_sensitive_variable(tmp_path):
    export(tmp_path, DATABASE).expect(0)
    assert not any(
        b"spelt-out" in file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()
    )
    assert "sensitive   = true" in (tmp_path / "variables.tf").read_text()


def test_an_azure_template_is_one_resource_with_the_same_template(tmp_path):
    example, module = EXAMPLES / "azure-runners.yaml", tmp_path / "module"
    export(module, example).expect(0)
    main = (module / "main.tf").read_text()
    assert main.count('\nresource "') + main.startswith('resource "azapi_resource"') == 1
    # The provider is not to be had here, so OpenTofu evaluates the same text as locals.
    body = main[main.index("{") : main.rindex("  lifecycle {")]
    for name in ("versions.tf", "outputs.tf"):
        (module / name).unlink()
    (module / "main.tf").write_text(
        f'locals {body}}}\noutput "body" {{\n  value = local.body\n}}\n'
    )
    template = dig(
        Tofu(module).planned(),
        "planned_values",
        "outputs",
        "body",
        "value",
        "properties",
        "template",
    )
    assert template == blueprint(example).azure.template
