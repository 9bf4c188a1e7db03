"""Replicas log in to each other, and those that run without get there with no interruption."""

from itertools import product

import pytest

import moorage
from moorage.components.clickhouse.server.build import interserver
from moorage.components.clickhouse.server.object_kinds.restarts import restarts_at_any_task
from moorage.components.clickhouse.server.observed import Observed
from moorage.components.clickhouse.server.settings.files import settings_in
from moorage.manifest.stored import with_defaults_of_format_2
from tests.clickhouse import engine
from tests.clickhouse.test_hazards import BASE, patch
from tests.clickhouse.test_importing import CHI, SERVERS, imported
from tests.support.importing import assert_round_trip
from tests.support.manifests import errors, planned, with_spec
from tests.support.paths import find
from tests.support.scenes import findings, hazards

FIELD = "cluster.interserverCredentials"
SILENT = with_spec(BASE, {FIELD: None})
SECTION = "interserver_http_credentials"


def at_step(step):
    return with_spec(BASE, {FIELD: step})


def servers(document):
    return Observed(find(planned(document), CHI))


def test_several_new_servers_read_a_generated_login_from_a_variable():
    made = servers(SILENT)
    assert settings_in(made.section("files")) == {
        f"{SECTION}/user": "moorage",
        f"{SECTION}/password": {"from_env": interserver.VARIABLE},
    }
    (variable,) = made.pod_template["spec"]["containers"][0]["env"]
    assert variable["name"] == interserver.VARIABLE
    assert find(planned(SILENT), f"Secret/{variable['valueFrom']['secretKeyRef']['name']}")
    assert not restarts_at_any_task(made)


@pytest.mark.parametrize("step", interserver.STEPS[1:])
def test_the_real_engine_reads_each_file(step, monkeypatch):
    monkeypatch.setenv(interserver.VARIABLE, "a-password")
    assert engine.works(servers(at_step(step)).obj["spec"]["configuration"])


WITHOUT = {
    "one server": with_spec(SILENT, {"cluster": {"isEnabled": True}}),
    "stored": with_defaults_of_format_2(SILENT),
    "Planton's": SILENT | {"apiVersion": "kubernetes.planton.dev/v1"},
    "its own": with_spec(SILENT, {f"secretSettings.{SECTION}/password": "a"}),
}


@pytest.mark.parametrize("document", WITHOUT.values(), ids=WITHOUT)
def test_who_gets_none(document):
    assert "interserver.xml" not in repr(planned(document))
    assert interserver.VARIABLE not in repr(planned(document))


def test_a_login_of_ones_own_is_not_overwritten():
    assert "contradicts" in errors(with_spec(WITHOUT["its own"], {FIELD: "required"}))


def test_a_patch_may_not_leave_a_server_with_an_empty_password():
    bare = {"name": "bare", "spec": {"containers": [{"name": "clickhouse", "image": "a:25.8"}]}}
    changes = patch(
        templates={"podTemplates": [bare]}, defaults={"templates": {"podTemplate": "bare"}}
    )
    assert f"Set spec.{FIELD}: none" in errors(with_spec(SILENT, changes))
    moorage.validate(with_spec(at_step("none"), changes))


def test_what_runs_without_stops_once_and_is_told_both_lines():
    (found,) = findings(at_step("none"), SILENT, sandbox=True)
    assert found.name == "changed-default"
    assert f"spec.{FIELD}: none\n" in found.advice
    assert f"{FIELD}: required  # --allow KubernetesClickHouse/db:interrupt-rep" in found.advice
    assert hazards(SILENT, SILENT) == []
    assert hazards(WITHOUT["one server"], with_spec(SILENT, {"cluster.replicaCount": 1})) == []


def test_a_tool_that_checks_nothing_needs_it_written(tmp_path):
    with pytest.raises(moorage.ManifestError, match="set it to required"):
        moorage.export("tofu", SILENT, tmp_path)
    assert moorage.export("tofu", at_step("none"), tmp_path)


def test_a_change_is_refused_just_where_one_server_would_refuse_the_other():
    """A server takes the login that it sends, each `old` one, and with `allow_empty` none."""
    sends, takes = {}, {}
    for step in interserver.STEPS:
        read = settings_in(servers(at_step(step)).section("files"))
        sends[step] = read.get(f"{SECTION}/user", "")
        takes[step] = {sends[step], read.get(f"{SECTION}/old/user")}
        takes[step] |= {""} if read.get(f"{SECTION}/allow_empty") == "true" else set()
    for old, new in product(interserver.STEPS, repeat=2):
        understood = sends[old] in takes[new] and sends[new] in takes[old]
        assert hazards(at_step(old), at_step(new)) == ["interrupt-replication"] * (not understood)
    assert "" not in takes["required"]


def test_import_keeps_the_step_that_runs():
    assert imported(SERVERS).manifest["spec"]["cluster"]["interserverCredentials"] == "none"
    assert_round_trip(at_step("sent"))
