"""Temporal's backups, as far as no pod has to run. `make live` runs them."""

import json
import re
from datetime import UTC, datetime, timedelta

import pytest

import moorage
from moorage.base.objects import dig
from moorage.components.temporal import versions
from tests.support.alerts import assert_in_manual
from tests.support.backups import BACKUP, S3, assert_overdue_alerts, pod
from tests.support.manifests import blueprint, errors, planned, with_spec
from tests.support.paths import at
from tests.support.upstream import require_charts
from tests.temporal import samples
from tests.temporal.samples import EMBEDDED_POSTGRESQL, MYSQL, SEARCH, temporal, warnings

FACTS = {
    "server": "1.31",
    "shards": 512,
    "backend": "postgresql",
    "databaseVersion": "16",
    "schema": "1.19",
    "visibilityDatabase": "temporal_visibility",
    "visibilitySchema": "1.14",
}
OF_1_30 = {"server": "1.30", "schema": "1.18", "visibilitySchema": "1.13"}
OF_1_29 = {"server": "1.29", "schema": "1.18", "visibilitySchema": "1.9"}


def mismatches(document, facts):
    head = {"kind": "KubernetesTemporal", "source": "a/b", "purpose": "regular", "base": ""}
    known = {key: value for key, value in (FACTS | facts).items() if value is not None}
    backup = moorage.Backup(id="1", size=1, facts=known, is_own=True, **head)
    return " ".join(blueprint(document).backups.restoring.mismatches(backup))


@pytest.mark.parametrize(
    ("changes", "facts", "said"),
    [
        ({}, {}, "^$"),
        ({}, OF_1_30, "^$"),
        ({}, {"server": None, "shards": None}, "^$"),
        ({}, {"databaseVersion": "15"}, "^$"),
        ({}, {"shards": 4}, "has 4 history shards.*Set spec.numHistoryShards: 4"),
        ({}, OF_1_29, "would skip a version. Set spec.version: 0.73.2, restore, and then upgrade"),
        ({"version": "1.1.1"}, {}, "may not read newer data. Set spec.version: 1.6.0"),
        ({"version": "1.1.1"}, {"server": "1.30"}, "is of server 1.31"),  # migrated half-way
        ({}, {"server": None, "schema": "1.20"}, "is of server 1.32"),
        ({"database.disableAutoSchemaSetup": True}, OF_1_30, "lets moorage migrate nothing"),
        ({}, {"databaseVersion": "17"}, "is of postgresql 17"),
        (MYSQL, {}, "is a dump of postgresql"),
        (SEARCH, {}, "kept visibility in its database"),
        ({}, {"visibilityDatabase": "", "visibilitySchema": ""}, "in Elasticsearch"),
    ],
)
def test_which_backups_fit(changes, facts, said):
    assert re.search(said, mismatches(temporal(BACKUP, changes), facts))


def test_each_server_fits_its_own_schemas():
    for step in versions.STEPS:
        main, lists, server = (".".join(map(str, one)) for one in (*step.schemas, step.server))
        facts = {"server": server, "schema": main, "visibilitySchema": lists}
        assert mismatches(temporal(BACKUP, version=step.chart), facts) == ""


@pytest.mark.parametrize("store", [samples.CASSANDRA, samples.EXTERNAL_CASSANDRA])
def test_cassandra_is_refused(store):
    assert "spec.backup: cannot back up Cassandra" in errors(temporal(store, BACKUP))


def test_elasticsearch_is_left_out_aloud():
    document = temporal(SEARCH, BACKUP)
    assert "leaves out Elasticsearch" in warnings(document)
    variables = at(planned(document), f"{pod('t')}.initContainers[name=data].env")
    assert {"MAIN", "VISIBILITY"} & {one["name"] for one in variables} == {"MAIN"}


def test_a_database_that_helm_values_move_is_not_dumped_from_the_old_place():
    def with_values(sql):
        stores = {"persistence": {"datastores": {"default": {"sql": sql}}}}
        return temporal(BACKUP, {"helmValues": {"server": {"config": stores}}})

    assert "or a patch sets connectAddr" in errors(with_values({"connectAddr": "other:5432"}))
    assert "spec.backup" not in warnings(with_values({"connectAttributes": {"a": "b"}}))


def test_nor_is_one_that_a_patch_moves():
    stores = {"persistence": {"datastores": {"default": {"sql": {"databaseName": "other"}}}}}
    patch = {"target": {"kind": "HelmRelease"}, "merge": {"server": {"config": stores}}}
    assert "a patch sets databaseName" in errors(temporal(BACKUP, {"patches": [patch]}))


def test_the_drill_has_no_way_to_the_database():
    text = json.dumps(at(planned(temporal(BACKUP)), "CronJob/t-drill:spec.jobTemplate"))
    assert [word for word in ("db.example.com", "db-login", "instance") if word in text] == []


def test_its_images_follow_the_mirror_and_the_embedded_database():
    changes = {"imageRegistry": "mirror.example.com", "database.embedded.version": "17.2-alpine"}
    objects = planned(temporal(EMBEDDED_POSTGRESQL, BACKUP, changes))
    assert [one["image"] for one in at(objects, f"{pod('t', 'drill')}.initContainers")] == [
        "mirror.example.com/rclone/rclone:1.73.3",
        "mirror.example.com/library/postgres:17.2",
    ]


def test_turning_backups_on_restarts_nothing():
    before, after = (planned(temporal(EMBEDDED_POSTGRESQL, more)) for more in ({}, BACKUP))
    assert [obj for obj in before if obj not in after] == []


def test_the_overdue_alerts(tmp_path):
    document = temporal(BACKUP, {"monitors": {"enabled": True, "alerts": True}})
    group = at(planned(document), "PrometheusRule:spec.groups[0]")
    assert_overdue_alerts(tmp_path, group, "Temporal", "ns", "t")
    assert_in_manual(group, "temporal.md")


def with_keys(namespace, **changes):
    require_charts("temporal-1.1.1", "temporal-1.6.0")
    keys = {"accessKeyId": "id", "secretAccessKey": "key"}
    return temporal(EMBEDDED_POSTGRESQL, {"backup.s3": S3 | keys}, changes, namespace=namespace)


def test_the_sandbox_applies_a_restore_and_claims_no_more(cluster, namespace):
    document = with_keys(namespace)
    first = cluster.sandboxed("restore", "--yes", document).expect(0)
    assert "skipped  the backup is loaded: nothing runs in the sandbox" in first.out
    assert cluster.names("CronJob", namespace) == ["t-backup", "t-drill"]
    with cluster.unwritten():
        refused = cluster.sandboxed("restore", "--yes", document).expect(3)
        assert "--allow t:overwrite-data" in refused.err
        for verb in ("create", "list", "drill"):
            assert ": skipped" in cluster.sandboxed("backup", verb, document).expect(0).out
    for hazard in ("overwrite-data", "discard-data"):
        flags = ("--allow", f"t:{hazard}", "-o", "json")
        outcome = cluster.sandboxed("restore", "--yes", document, *flags).expect(0)
        assert [
            one["name"] for one in dig(outcome.json(), "plan", "installations", 0, "hazards")
        ] == [hazard]
        assert "matches no hazard" not in outcome.err


def test_status_and_refusals_tell_the_age_of_the_last_backup(cluster, namespace):
    def ages():
        return dig(
            cluster.run("status", document, "-o", "json").json(), "installations", 0, "backups"
        )

    document = with_keys(namespace)
    cluster.sandboxed("apply", "--yes", document).expect(0)
    other_shards = with_spec(document, {"numHistoryShards": 4})
    assert "No backup is known" in " ".join(cluster.run("plan", other_shards).expect(3).err.split())
    assert [(one["lastSuccess"], one["overdue"]) for one in ages()] == [("", False)] * 2

    time = (datetime.now(UTC) - timedelta(days=3)).strftime("%Y-%m-%dT%H:%M:%SZ")
    for name in ("t-backup", "t-drill"):
        cluster.set_status(cluster.get("CronJob", name, namespace), {"lastSuccessfulTime": time})
    assert [(one["task"], one["overdue"]) for one in ages()] == [("backup", True), ("drill", False)]
    assert "last good backup 3 days ago: overdue" in cluster.run("status", document).out
    for flags in ((), ("--hazards-only",)):
        refusal = cluster.run("plan", other_shards, *flags).expect(3).err
        assert f"The last good backup was at {time}" in " ".join(refusal.split())


def test_an_upgrade_does_not_go_without_the_backup_that_it_was_promised(cluster, namespace):
    require_charts("temporal-1.1.1", "temporal-1.6.0")
    without = temporal(EMBEDDED_POSTGRESQL, namespace=namespace, version="1.1.1")
    cluster.sandboxed("apply", "--yes", without).expect(0)
    with cluster.unwritten():
        told = cluster.sandboxed("upgrade", "--yes", with_keys(namespace)).expect(1).err
    assert "spec.backup has not been applied" in told
    cluster.sandboxed("apply", "--yes", with_keys(namespace, version="1.1.1")).expect(0)
    done = cluster.sandboxed("upgrade", "--yes", with_keys(namespace)).expect(0).out
    assert "take a backup, go to chart 1.6.0" in done
    assert "skipped  a backup is taken first" in done


@pytest.mark.parametrize("verb", ["create", "list", "drill"])
def test_a_bucket_that_was_never_applied_does_not_pass(cluster, namespace, verb):
    document = with_keys(namespace)
    cluster.sandboxed("apply", "--yes", document).expect(0)
    told = cluster.run("backup", verb, with_spec(document, {"backup.s3.bucket": "mistyped"}))
    assert told.code
    assert "names another bucket than the one in use" in told.text
