"""The Job that registers Temporal namespaces, with its script run against a stand-in command."""

import os
import subprocess

import pytest

from tests.support.manifests import blueprint, planned
from tests.support.paths import at, find
from tests.support.rules import obj
from tests.support.scenes import StaticCluster
from tests.temporal.samples import (
    INTERNODE,
    JWT,
    NEW,
    OLD,
    both_charts,
    source_of,
    temporal,
    variable,
)

POD = "Job:spec.template.spec"
CONTAINER = f"{POD}.containers[0]"
STAND_IN = """\
#!/bin/sh
case "$3 $5" in
  "describe old"*) echo '{"workflowExecutionRetentionTtl": "86400s"}' ;;
  "describe noted-"*)
    echo '"moorage_retention": "'"${5#noted-}"'",'
    echo '"workflowExecutionRetentionTtl": "259200s"' ;;
  describe* | "create broken") exit 1 ;;
  *) echo "$3 $5 $6 $7" ;;
esac
"""


def listing(*namespaces):
    return {"temporalNamespaces": list(namespaces)}


@pytest.fixture
def run(tmp_path):
    (tmp_path / "temporal").write_text(STAND_IN)
    (tmp_path / "temporal").chmod(0o755)

    def run(document):
        container = at(planned(document), CONTAINER)
        environment = {"PATH": f"{tmp_path}{os.pathsep}{os.defpath}"}
        environment |= {one["name"]: one["value"] for one in container["env"]}
        command = [*container["command"], *container["args"]]
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        return done.returncode, [line.strip() for line in done.stdout.splitlines()]

    return run


@both_charts
def test_new_namespaces_are_created_and_a_given_retention_is_updated(run, version):
    namespaces = listing(
        {"name": "My_new.one", "retention": "30d"},
        {"name": "plain"},
        {"name": "old", "retention": "36h"},
        {"name": "old-and-left-alone"},
    )
    document = temporal(namespaces, {"database.disableAutoSchemaSetup": True}, version=version)
    created = ["create My_new.one --retention 30d", "create plain --retention 72h"]
    assert run(document) == (0, [*created, "update old --retention 36h"])


@pytest.mark.parametrize(
    ("name", "retention", "is_set"),
    [
        ("noted-259200", "2d", True),
        ("noted-86400", "2d", False),
        ("noted-", "71h", False),
        ("noted-", "3d", True),
    ],
)
def test_only_a_retention_that_moorage_set_is_shortened(run, name, retention, is_set):
    expected = (0, [f"update {name} --retention {retention}"]) if is_set else (1, [])
    assert run(temporal(listing({"name": name, "retention": retention}))) == expected


def test_a_failure_fails_the_job(run):
    assert run(temporal(listing({"name": "broken"}, {"name": "next"}))) == (1, [])


def test_other_work_gets_another_job():
    def name(*changes, version=NEW):
        document = temporal(listing({"name": "a"}), *changes, version=version)
        return find(planned(document), "Job")["metadata"]["name"]

    assert name() == name({"services.history.replicas": 3})
    others = [
        name({"temporalNamespaces[].retention": "9d"}),
        name({"database.databaseName": "fresh"}),
        name(version=OLD),
    ]
    assert len({name(), *others}) == 4


def test_it_goes_through_the_internal_frontend_when_the_public_one_is_guarded():
    objects = planned(temporal(listing({"name": "a"}), JWT, INTERNODE))
    address = at(objects, variable(CONTAINER, "TEMPORAL_ADDRESS"))
    assert address == "t-internal-frontend.ns.svc.cluster.local:7236"
    file = at(objects, variable(CONTAINER, "TEMPORAL_TLS_CERT"))
    assert source_of(objects, POD, CONTAINER, file) == ("inner", "tls.crt")


def test_archival_is_turned_on_in_namespaces_that_exist(run):
    archival = {"archival": {"uri": "gs://archive", "visibility": False}}
    expected = ["update old --history-archival-state enabled"]
    assert run(temporal(listing({"name": "old"}), archival)) == (0, expected)


def test_a_patched_job_gets_another_name():
    patch = {
        "target": {"kind": "Job"},
        "merge": {"spec": {"template": {"spec": {"hostname": "a"}}}},
    }
    plain = temporal(listing({"name": "a"}))
    patched = temporal(listing({"name": "a"}), {"patches": [patch]})
    assert at(planned(plain), "Job:metadata.name") != at(planned(patched), "Job:metadata.name")


def test_it_may_fail_while_the_servers_find_each_other():
    document = temporal(listing({"name": "default"}))
    job = next(one for one in planned(document) if one["kind"] == "Job")
    job["spec"]["selector"] = {"matchLabels": {"job": "it"}}
    looping = {
        "name": "register",
        "restartCount": 5,
        "state": {"waiting": {"reason": "CrashLoopBackOff"}},
    }
    pod = obj("v1", "Pod", "p", job["metadata"]["namespace"], {"job": "it"})
    cluster = StaticCluster([pod | {"status": {"containerStatuses": [looping]}}])
    rule = blueprint(document).health["Job"]
    assert (rule(job, cluster).state, rule(job, cluster).grace_seconds) == ("failed", 90)
    given_up = job | {"status": {"conditions": [{"type": "Failed", "status": "True"}]}}
    assert rule(given_up, cluster).grace_seconds == 0
