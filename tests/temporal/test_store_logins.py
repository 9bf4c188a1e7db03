"""The logins of the embedded Cassandra and Elasticsearch. tests/live tries them on real ones."""

import re

import pytest

from moorage.base.objects import dig, named
from moorage.blueprint import Hazard
from moorage.blueprint.workloads import containers_of
from moorage.components.temporal.versions import CHART_VERSIONS
from moorage.manifest.stored import with_defaults_of_format_2
from tests.support.manifests import errors, manifest, planned, rendered, with_spec
from tests.support.paths import MISSING, at
from tests.support.scenes import findings, hazards
from tests.temporal.samples import CASSANDRA, EMBEDDED_POSTGRESQL, names, temporal

FIELDS = ["database.embedded.login", "embeddedElasticsearch.login"]
SILENT = temporal(CASSANDRA)
WITHOUT = with_spec(SILENT, dict.fromkeys(FIELDS, False))
NODE = "StatefulSet/t-cassandra:spec.template.spec.containers[0]"


@pytest.mark.parametrize("version", CHART_VERSIONS)
def test_each_client_of_a_store_reads_the_password_that_the_store_does(version):
    objects = rendered(temporal(CASSANDRA, version=version))
    containers = [
        container
        for obj in objects
        if obj["kind"] in ("Deployment", "StatefulSet", "Job")
        for container in containers_of(obj["spec"]["template"])
    ]

    def secrets_in(*variables):
        entries = (named(one.get("env"), name) for one in containers for name in variables)
        return [dig(entry, "valueFrom", "secretKeyRef") for entry in entries if entry]

    for store, variables in {
        "t-cassandra": (
            "CASSANDRA_PASSWORD",
            "TEMPORAL_STORE_PASSWORD",
            "TEMPORAL_DEFAULT_STORE_PASSWORD",
        ),
        "t-elasticsearch": ("ELASTIC_PASSWORD", "ES_PWD", "TEMPORAL_VISIBILITY_STORE_PASSWORD"),
    }.items():
        found = secrets_in(*variables)
        assert len(found) >= 6  # the store, four servers and the schema Job
        assert found == [{"name": store, "key": "password"}] * len(found)
    # Chart 0.x waits for a Cassandra of its own with cqlsh, and with no login.
    assert not any("cqlsh" in str(one.get("command")) for one in containers)


def test_a_store_that_runs_without_is_not_switched_in_silence():
    found = [one for one in findings(WITHOUT, SILENT) if isinstance(one, Hazard)]
    assert [one.name for one in found] == ["changed-default"] * 2
    lines = sorted(
        re.findall(r"^  spec\.(\S+): (\S+)$", "\n".join(one.advice for one in found), re.M)
    )
    assert lines == [(field, value) for field in FIELDS for value in ("false", "true")]
    for value in (False, True):
        assert hazards(WITHOUT, with_spec(SILENT, dict.fromkeys(FIELDS, value))) == []
    assert hazards(None, SILENT) == hazards(SILENT, SILENT) == []


@pytest.mark.parametrize(
    ("changes", "secrets"),
    [
        (CASSANDRA, ["t-empty-login"]),
        (
            EMBEDDED_POSTGRESQL | {"enableEmbeddedElasticsearch": True},
            ["t-empty-login", "t-postgresql"],
        ),
    ],
)
def test_a_manifest_in_an_older_record_means_no_login(changes, secrets):
    assert names(planned(with_defaults_of_format_2(temporal(changes))), "Secret") == secrets


def test_plantons_file_gets_logins_and_can_do_without():
    spec = {"namespace": {"value": "ns"}, "database": {"backend": "cassandra"}}
    document = manifest("KubernetesTemporal", "t", spec, api_version="kubernetes.planton.dev/v1")
    assert names(planned(document), "Secret") == ["t-cassandra", "t-elasticsearch"]
    without = with_spec(document, dict.fromkeys(FIELDS, False))
    assert names(planned(without), "Secret") == ["t-empty-login"]


def test_postgresql_cannot_do_without():
    assert "cannot be false" in errors(temporal(EMBEDDED_POSTGRESQL, {FIELDS[0]: False}))


def test_only_a_lone_cassandra_syncs_every_write():
    sync = f"{NODE}.env[name=SYNC_EVERY_WRITE].value"
    lone, ring = planned(WITHOUT), planned(with_spec(WITHOUT, {"cassandraReplicas": 3}))
    assert at(lone, sync) == "true"
    assert at(lone, f"{NODE}.command") == ["bash", "/programs/cassandra_start.sh"]
    assert at(ring, sync) is at(ring, f"{NODE}.command") is MISSING
