"""Help, starters, schemas and the forms of output."""

import os
import subprocess
import sys

import jsonschema
import pytest
import yaml

from moorage import __version__, reference
from moorage.components import component as registry
from tests.support.cli import cli
from tests.support.upstream import EXAMPLES

KINDS = registry.kinds()
CLICKHOUSE = EXAMPLES / "clickhouse.yaml"


@pytest.fixture(scope="module")
def schema():
    return jsonschema.Draft7Validator(cli("schema").expect(0).json())


@pytest.mark.parametrize("kind", KINDS)
def test_a_starter_is_commented_and_validates(kind, schema):
    starter = cli("init", kind, "--name", "mine").expect(0).out
    assert starter.startswith("# ")
    assert cli("validate", "-", stdin=starter).expect(0).out == f"{kind}/mine is valid\n"
    schema.validate(yaml.safe_load(starter))


@pytest.mark.parametrize("kind", KINDS)
def test_every_field_has_its_meaning(kind):
    assert [
        field.path
        for field in reference.fields(registry.get(kind).spec, "spec")
        if not field.meaning
    ] == []


def test_the_schema_takes_the_examples_and_no_misspelling(schema):
    for file in EXAMPLES.rglob("*.yaml"):
        for document in yaml.safe_load_all(file.read_text()):
            schema.validate(document)
    assert not schema.is_valid(
        yaml.safe_load(CLICKHOUSE.read_text().replace("shardCount", "shards"))
    )


def test_explain_gives_meaning_default_and_limits():
    shown = cli("explain", "KubernetesClickHouse.cluster.shard_count").expect(0).out
    assert "spec.cluster.shardCount (integer, default 1)" in shown
    assert "Limits: at least 1, at most 999." in shown
    assert (
        "Did you mean spec.cluster?" in cli("explain", "KubernetesClickHouse.clustr").expect(1).err
    )


@pytest.mark.parametrize(
    "arguments",
    [
        ["frobnicate"],
        ["plan", "--nope"],
        ["validate"],
        ["apply", "--timeout", "soon", "x"],
        ["init"],
    ],
)
def test_wrong_usage_exits_with_1(arguments):
    assert cli(*arguments).expect(1).err.startswith("error: ")


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["apply", "--dry-run=client", "x"], "`moorage plan` shows the changes"),
        (["--sandbox", "plan", "x"], "Put the flags after the command"),
    ],
)
def test_a_habit_from_another_tool_gets_advice(arguments, advice):
    assert advice in cli(*arguments).expect(1).err


@pytest.mark.parametrize("command", ["validate", "render", "convert", "charts pull"])
@pytest.mark.parametrize(
    "flag", ["--kubeconfig=k", "--context=c", "--sandbox", "--engine=pulumi", "--stack=s"]
)
def test_a_command_that_uses_no_cluster_says_so(command, flag):
    warned = cli(*command.split(), CLICKHOUSE, flag).expect(0).err
    assert f"warning: {flag.partition('=')[0]}: has no effect" in warned


def test_a_namespace_for_azure_is_reported():
    checked = cli("validate", EXAMPLES / "azure-runners.yaml", "-n", "ci").expect(0)
    assert "warning: --namespace: has no effect" in checked.err


@pytest.mark.parametrize(
    ("arguments", "flag"),
    [
        ("plan --destroy --adopt", "--adopt"),
        ("plan --graph -o json", "--graph"),
        ("status --stack s", "--stack"),
        ("outputs --stack s", "--stack"),
    ],
)
def test_a_flag_that_does_nothing_in_a_combination_is_reported(cluster, arguments, flag):
    cluster.sandboxed("apply", "--yes", CLICKHOUSE).expect(0)
    assert f"{flag}: has no effect" in cluster.sandboxed(*arguments.split(), CLICKHOUSE).err


def test_converting_in_place_can_answer_in_json(tmp_path):
    file = tmp_path / "db.yaml"
    file.write_text(CLICKHOUSE.read_text())
    assert cli("convert", "--in-place", file, "-o", "json").json() == {"files": [str(file)]}


def test_version_and_shell_completion():
    assert cli("--version").expect(0).out == f"moorage {__version__}\n"
    asking = {
        "_MOORAGE_COMPLETE": "complete_bash",
        "COMP_WORDS": "moorage init KubernetesCl",
        "COMP_CWORD": "2",
    }
    assert (
        subprocess.check_output(
            [sys.executable, "-m", "moorage"], env=os.environ | asking, text=True
        )
        == "KubernetesClickHouse\n"
    )


def test_validate_needs_no_heavy_library():
    code = (
        "import sys; from moorage.cli import main; main(['validate', sys.argv[1]]); "
        "print(*sys.modules)"
    )
    loaded = set(
        subprocess.check_output([sys.executable, "-c", code, CLICKHOUSE], text=True).split()
    )
    assert (
        loaded & {"rich", "urllib3", "rattler", "kubernetes", "pulumi", "azure", "psutil"} == set()
    )


def test_the_forms_of_a_plan(cluster):
    follower = yaml.safe_load(CLICKHOUSE.read_text()) | {
        "metadata": {"name": "second", "relationships": [{"name": "analytics"}]}
    }
    cluster.sandboxed("apply", "--yes", CLICKHOUSE).expect(0)
    assert "  n0 --> n1" in cluster.sandboxed("plan", "--graph", follower, CLICKHOUSE).expect(0).out
    smaller = (CLICKHOUSE, "--set", "cluster.shardCount=1", "--set", "settings.display_name=```")
    markdown = cluster.sandboxed("plan", "-o", "markdown", *smaller).expect(3).out
    assert markdown.startswith("### moorage: refused")
    assert "````diff\n~ ClickHouseInstallation analytics" in markdown
    (planned,) = cluster.sandboxed("plan", "-o", "json", *smaller).expect(3).json()["installations"]
    assert planned["hazards"][0]["flag"] == "--allow analytics:remove-shards"
    assert {
        "path": "spec.configuration.clusters[analytics].layout.shardsCount",
        "before": 2,
        "after": 1,
    } in planned["changes"][0]["fields"]


@pytest.mark.parametrize(
    ("command", "keys"),
    [
        ("validate", {"valid", "manifests", "notices"}),
        ("render", {"apiVersion", "kind", "items"}),
        ("convert", {"apiVersion", "kind", "items"}),
        ("charts pull", {"charts"}),
        ("plan", {"hasChanges", "refused", "mode", "digest", "notices", "installations"}),
        ("apply --yes", {"plan", "installations"}),
        ("outputs", {"installations"}),
        ("status", {"installations"}),
        ("rotate --yes", {"plan", "installations"}),
        ("destroy --yes", {"plan", "installations"}),
    ],
)
def test_json_is_one_document_with_the_documented_keys_and_no_colour(
    cluster, namespace, command, keys
):
    cluster.sandboxed("apply", "--yes", CLICKHOUSE, "-n", namespace).expect(0)
    outcome = cluster.sandboxed(*command.split(), CLICKHOUSE, "-n", namespace, "-o", "json").expect(
        0
    )
    assert outcome.json().keys() == keys
    assert "\033" not in outcome.text
