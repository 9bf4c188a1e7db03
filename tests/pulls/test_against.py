"""`plan --against`: the hazard rules between two versions, with no cluster in reach."""

import pytest

import moorage
from tests.engine.demo import written
from tests.pulls.changes import CLICKHOUSE, refused, versions
from tests.support.cli import cli
from tests.support.manifests import manifest, with_spec

SMALLER = with_spec(CLICKHOUSE, {"cluster.shardCount": 1})


@pytest.mark.parametrize(
    "hazard",
    ["remove-shards", "skip-version", pytest.param("remove-pool", marks=pytest.mark.long)],
)
def test_a_loss_is_refused_and_a_harmless_change_is_not(hazard, tmp_path):
    old, harmful, harmless = versions(hazard)
    against = ("--against", written(tmp_path, *old))
    assert refused(cli("plan", *harmful, *against, "-o", "json")) == [hazard]
    cli("plan", *harmless, *against, "--detailed-exitcode").expect(2)


def test_the_same_version_has_no_changes_and_no_digest():
    plan = cli("plan", CLICKHOUSE, "--against", CLICKHOUSE, "-o", "json").expect(0).json()
    assert (plan["mode"], plan["hasChanges"], plan["digest"]) == ("against", False, "")


def test_it_names_what_only_a_cluster_could_check():
    password = {"secretRef": {"name": "theirs", "key": "password"}}
    newer = with_spec(CLICKHOUSE, {"container.diskSize": "500Gi", "password": password})
    told = cli("plan", newer, "--against", CLICKHOUSE).err
    assert "no cluster was asked, so these went unchecked" in told
    assert "only a cluster could check: which claims exist" in told
    assert "the presence of Secret data/theirs" in told


def test_the_printed_flag_allows_it():
    assert "--allow analytics:remove-shards" in cli("plan", SMALLER, "--against", CLICKHOUSE).err
    plan = moorage.plan(SMALLER, against=CLICKHOUSE, allow=["analytics:remove-shards"])
    assert [one.name for one in plan.installations[0].allowed] == ["remove-shards"]
    assert not plan.is_refused


def test_a_renamed_manifest_is_a_removed_one():
    renamed = manifest(CLICKHOUSE["kind"], "other", CLICKHOUSE["spec"])
    assert "delete-data" in refused(cli("plan", renamed, "--against", CLICKHOUSE, "-o", "json"))


def test_an_exports_folder_stands_for_its_manifests(tmp_path):
    cli("export", "tofu", CLICKHOUSE, "--out", tmp_path).expect(0)
    assert refused(cli("plan", SMALLER, "--against", tmp_path, "-o", "json")) == ["remove-shards"]
    cli("export", "tofu", SMALLER, "--out", tmp_path).expect(3)
    cli("plan", CLICKHOUSE, "--against", tmp_path, "--detailed-exitcode").expect(0)


def test_each_version_has_its_own_overlays():
    overlay = manifest(CLICKHOUSE["kind"], "analytics", {"cluster": {"shardCount": 4}})
    command = ("plan", CLICKHOUSE, "--against", CLICKHOUSE)
    cli(*command, "--against-overlay", overlay).expect(3)
    assert "changes only the newer version" in cli(*command, "--overlay", overlay).expect(0).err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--against", "absent.yaml"], "absent.yaml"),
        (["--against", CLICKHOUSE, "--hazards-only"], "Choose one"),
        (["--against", CLICKHOUSE, "--destroy"], "Choose one"),
        (["--against-overlay", CLICKHOUSE], "goes with --against"),
        (["--hazards-only", "--detailed-exitcode"], "leave out --detailed-exitcode"),
    ],
)
def test_flags_that_make_no_plan_are_an_error(flags, message):
    assert message in cli("plan", CLICKHOUSE, *flags).expect(1).err


def test_another_environment_is_refused():
    prod, dev = (manifest("KubernetesClickHouse", "db", env=env) for env in ("prod", "dev"))
    assert "change-environment" in cli("plan", dev, "--against", prod).expect(3).err
    cli("plan", prod, "--against", prod).expect(0)
