"""The rules, on objects that the real charts rendered."""

import copy
import itertools

import pytest

from moorage.base.objects import dig
from moorage.blueprint import Hazard
from moorage.components.temporal.object_kinds import KINDS
from moorage.components.temporal.versions import CHART_VERSIONS
from tests.support import scenes
from tests.support.manifests import planned, rendered
from tests.support.paths import find
from tests.temporal.samples import (
    CASSANDRA,
    EMBEDDED_POSTGRESQL,
    EXTERNAL_CASSANDRA,
    MYSQL,
    NEW,
    OLD,
    SEARCH,
    both_charts,
    temporal,
)

DB = "database.externalDatabase"
THREE = CASSANDRA | {"cassandraReplicas": 3}
STACK = {"enableMonitoringStack": True}


def lasting(document):
    """What stays in the cluster: neither hooks nor Jobs."""
    return [
        obj
        for obj in rendered(document)
        if obj["kind"] != "Job" and not dig(obj, "metadata", "annotations", "helm.sh/hook")
    ]


def findings(before, after, **options):
    return scenes.findings(before, after, objects_of=lasting, **options)


def hazards(before, after, **options):
    return scenes.hazards(before, after, objects_of=lasting, **options)


def the_hazard(before, after, **options):
    (only,) = [item for item in findings(before, after, **options) if isinstance(item, Hazard)]
    return only


@both_charts
@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ({}, {"numHistoryShards": 16384}, ["change-shards"]),
        ({}, MYSQL, ["change-database"]),
        ({}, {"database.databaseName": "main"}, ["change-database"]),
        ({}, EMBEDDED_POSTGRESQL, ["change-database"]),
        (EMBEDDED_POSTGRESQL, {}, ["change-database"]),
        (CASSANDRA, EXTERNAL_CASSANDRA, ["change-database"]),
        ({}, {f"{DB}.port": 7777}, ["change-database-host"]),
        ({}, {f"{DB}.host": "Other_1.example.com"}, ["change-database-host"]),
        ({}, {"database.visibilityName": "lists"}, ["change-visibility"]),
        ({}, SEARCH, ["change-visibility"]),
        ({"enableEmbeddedElasticsearch": True}, {}, ["change-visibility"]),
        (
            SEARCH,
            SEARCH | {"externalElasticsearch.host": "find.example.com"},
            ["change-visibility"],
        ),
        (
            SEARCH,
            SEARCH | {"externalElasticsearch.index": "temporal_visibility_v1_x"},
            ["change-visibility"],
        ),
        ({}, {f"{DB}.username": "me@server"}, []),
        ({}, {"services.history.replicas": 7}, []),
    ],
)
def test_changes_to_the_stores(version, before, after, expected):
    assert hazards(temporal(before, version=version), temporal(after, version=version)) == expected


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        (THREE, CASSANDRA, ["remove-store-nodes"]),
        (CASSANDRA, THREE, []),
        (CASSANDRA, CASSANDRA | {"database.embedded.diskSize": "1Gi"}, ["shrink-volume"]),
        (
            CASSANDRA,
            CASSANDRA | {"embeddedElasticsearch.storageClass": "fast"},
            ["change-storage-class"],
        ),
        (
            CASSANDRA,
            CASSANDRA | {"embeddedElasticsearch.version": "7.10.1"},
            ["change-store-version"],
        ),
        (CASSANDRA, CASSANDRA | {"embeddedElasticsearch.version": "7.17.28"}, []),
        (
            EMBEDDED_POSTGRESQL,
            EMBEDDED_POSTGRESQL | {"database.embedded.version": "17"},
            ["change-store-version"],
        ),
        (EMBEDDED_POSTGRESQL, EMBEDDED_POSTGRESQL | {"database.embedded.version": "16.4"}, []),
        (
            EMBEDDED_POSTGRESQL,
            EMBEDDED_POSTGRESQL | {"database.embedded.version": "16-alpine"},
            ["change-store-version"],
        ),
        (STACK, STACK | {"monitoringStack.diskSize": "1Gi"}, ["shrink-volume"]),
    ],
)
def test_changes_to_what_is_embedded(before, after, expected):
    assert scenes.hazards(temporal(before), temporal(after)) == expected


def store_claims(document, count, phase="Bound"):
    store = find(planned(document), "StatefulSet/t-cassandra")["spec"]
    metadata = {"namespace": "ns", "labels": store["selector"]["matchLabels"]}
    claim = {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "status": {"phase": phase}}
    claim["spec"] = store["volumeClaimTemplates"][0]["spec"]
    return [claim | {"metadata": metadata | {"name": f"data-{n}"}} for n in range(count)]


def test_a_store_scaled_down_by_hand_still_has_its_nodes():
    three, one = temporal(THREE), temporal(CASSANDRA)
    live = [copy.deepcopy(obj) for obj in planned(three) if obj["kind"] != "Namespace"]
    claims = store_claims(three, 3)
    find(live, "StatefulSet/t-cassandra")["spec"]["replicas"] = 0
    assert scenes.hazards(three, one, live=live, cluster=claims) == ["remove-store-nodes"]
    assert scenes.hazards(three, three, live=live, cluster=claims) == []
    assert scenes.hazards(one, one, cluster=claims) == []  # after that was allowed


def test_claims_that_no_record_describes_are_not_taken_silently():
    claims = store_claims(temporal(CASSANDRA), 1)
    assert scenes.hazards(None, temporal(CASSANDRA), cluster=claims) == ["take-volumes"]


@pytest.mark.parametrize("phase", ["Pending", "Bound"])
def test_only_claims_that_never_got_a_volume_are_to_be_deleted(phase):
    wrong, right = (
        temporal(CASSANDRA, {"database.embedded.storageClass": name}) for name in ("broken", "fine")
    )
    claims = store_claims(wrong, 1, phase)
    refusal = scenes.findings(wrong, right, cluster=claims)[0]
    (reminder,) = scenes.findings(right, right, cluster=claims)
    assert "are not of the class fine" in reminder.message
    for advice in (refusal.advice, reminder.fix):
        assert ("kubectl delete pvc -n ns data-0" in advice) is (phase == "Pending")


def test_another_spelling_of_a_size_replaces_no_store():
    sized = (
        temporal(CASSANDRA, {"database.embedded.diskSize": size}) for size in ("20Gi", "20480Mi")
    )
    one, other = (find(planned(one), "StatefulSet/t-cassandra")["metadata"] for one in sized)
    assert one == other


def test_a_tag_without_a_version_is_no_way_round():
    latest = temporal({"helmValues.server.image.tag": "latest"})
    assert hazards(temporal(), latest) == ["skip-version"]
    assert hazards(latest, temporal()) == ["downgrade"]
    assert hazards(latest, latest) == []


def test_admin_tools_of_another_minor_are_pointed_out():
    (only,) = findings(None, temporal({"helmValues.admintools.image.tag": "1.33.0"}))
    assert only.message == "admin tools 1.33 would set the schema up for server 1.31"


def test_only_another_database_may_have_another_shard_count():
    shards = {"numHistoryShards": 16384}
    refused = the_hazard(temporal(), temporal(shards))
    assert not refused.overridable
    assert "numHistoryShards: 512" in refused.advice
    moved = findings(temporal(), temporal(shards, {"database.databaseName": "main"}))
    assert [(item.name, item.overridable) for item in moved] == [
        ("change-shards", True),
        ("change-database", True),
    ]


def test_helm_values_are_judged_too():
    sneaked = {"helmValues.server.config.persistence.numHistoryShards": 4}
    assert hazards(temporal(), temporal(sneaked)) == ["change-shards"]


def test_more_cassandra_nodes_do_not_add_copies_by_themselves():
    (only,) = findings(temporal(CASSANDRA), temporal(THREE))
    assert "ALTER KEYSPACE" in only.fix


def test_dropping_tls_is_pointed_out():
    (only,) = findings(temporal(), temporal({f"{DB}.tls.enabled": False}))
    assert "loses its TLS" in only.message


@pytest.mark.parametrize(("old", "new"), list(itertools.pairwise(CHART_VERSIONS)))
def test_each_step_up_is_safe_and_each_step_down_is_not(old, new):
    old, new = temporal(CASSANDRA, version=old), temporal(CASSANDRA, version=new)
    assert findings(old, new) == []
    assert hazards(new, old) == ["downgrade"]


def test_a_jump_names_the_steps():
    refused = the_hazard(temporal(version=OLD), temporal())
    assert refused.name == "skip-version"
    assert "0.67.0, then 0.73.2, then 1.1.1" in refused.advice


def test_a_step_whose_pods_never_ran_was_not_taken():
    template = find(rendered(temporal(version=OLD)), "Deployment/t-history")["spec"]["template"]
    metadata = {"name": "left", "namespace": "ns", "labels": template["metadata"]["labels"]}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]}
    running = [pod | {"status": {"phase": "Running"}}]
    assert hazards(temporal(version="0.67.0"), temporal(version="0.73.2"), cluster=running) == [
        "skip-version"
    ]


def test_a_newer_server_needs_its_schema_first():
    manual = {"database.disableAutoSchemaSetup": True}
    assert hazards(temporal(version="1.1.1"), temporal(manual)) == ["unmigrated-schema"]
    assert hazards(temporal(), temporal(manual)) == []


def test_a_config_that_cannot_be_read_is_not_waved_through():
    live = [copy.deepcopy(obj) for obj in lasting(temporal()) if obj["kind"] != "Namespace"]
    find(live, "ConfigMap/t-config")["data"]["config_template.yaml"] = "persistence: ["
    assert hazards(None, temporal(), live=live) == ["unreadable-config"]


def test_a_database_has_one_installation():
    theirs = lasting(temporal({f"{DB}.host": "pg"}, name="other", namespace="data", version=OLD))
    same = temporal({f"{DB}.host": "pg.data.svc.cluster.local"})
    assert hazards(None, same, cluster=theirs) == ["shared-database"]
    assert hazards(None, same, others=theirs) == ["shared-database"]
    assert hazards(same, same, cluster=theirs) == []
    assert hazards(None, temporal({f"{DB}.host": "pg"}), cluster=theirs) == []


def test_a_release_keeps_the_names_that_its_clients_know():
    refused = the_hazard(temporal({"helmValues.fullnameOverride": ""}), temporal())
    assert (refused.name, refused.advice) == (
        "rename-services",
        "Set spec.helmValues.fullnameOverride: t-temporal",
    )


def test_a_secret_that_would_be_pruned_cannot_be_referred_to():
    ours = {"secretRef": {"name": "t-db-password", "key": "password"}}
    before, after = (
        temporal({f"{DB}.password": {"value": "some-text"}}),
        temporal({f"{DB}.password": ours}),
    )
    assert hazards(before, after) == ["delete-password"]


def test_the_stores_that_chart_0x_bundles_are_not_erased():
    def bundled(**more):
        return temporal({"helmValues.elasticsearch": {"enabled": True, **more}}, version=OLD)

    assert hazards(bundled(), temporal(version=OLD)) == ["change-visibility", "erase-unpersisted"]
    assert hazards(bundled(), bundled(esJavaOpts="-Xmx2g")) == ["erase-unpersisted"]
    assert hazards(bundled(), bundled()) == []
    assert hazards(bundled(), None) == ["erase-unpersisted"]
    assert hazards(bundled(), None, delete_data=True) == []


def test_our_cassandra_does_not_take_the_place_of_the_bundled_one():
    theirs = temporal({"helmValues.cassandra.enabled": True}, version=OLD)
    found = findings(theirs, temporal(CASSANDRA, version=OLD))
    assert [item.name for item in found if isinstance(item, Hazard) and not item.overridable] == [
        "replace-bundled-store"
    ]


def test_delete_data_says_what_it_leaves():
    left = [str(item) for item in findings(temporal(), None, delete_data=True)]
    assert "postgresql db.example.com:5432/temporal is not part of the installation" in left[0]
    assert findings(temporal(CASSANDRA, version=NEW), None, delete_data=True) == []


@pytest.mark.parametrize(
    ("kind", "conditions", "reason"),
    [
        ("Certificate", [], "cert-manager has not seen it yet"),
        (
            "Certificate",
            [{"type": "Ready", "status": "False", "message": "rate limit"}],
            "rate limit",
        ),
        (
            "Gateway",
            [{"type": "Programmed", "status": "True", "observedGeneration": 1}],
            "its controller has not seen it yet",
        ),
        ("Gateway", [{"type": "Programmed", "status": "True", "observedGeneration": 2}], ""),
        (
            "HTTPRoute",
            [{"type": "Accepted", "status": "False", "reason": "NotAllowed"}],
            "NotAllowed",
        ),
        ("HTTPRoute", [{"type": t, "status": "True"} for t in ("Accepted", "ResolvedRefs")], ""),
    ],
)
def test_ingress_objects_say_why_they_are_not_ready(kind, conditions, reason):
    parent = {"name": "edge"}
    status = {
        "conditions": conditions,
        "parents": [{"parentRef": parent, "conditions": conditions}],
    }
    obj = {"metadata": {"generation": 2}, "spec": {"parentRefs": [parent]}, "status": status}
    verdict = next(one for one in KINDS if one.of.kind == kind).health(obj, None)
    assert (verdict.state, verdict.reason) == ("waiting" if reason else "ready", reason)
