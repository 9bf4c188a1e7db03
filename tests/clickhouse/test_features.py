"""TLS, disks, logins, policies and locked-down pods, beyond where each field lands."""

import http.server
import threading

import pytest

import moorage
from moorage.base.objects import sha256
from moorage.blueprint import KubeObject
from moorage.components.clickhouse.server.object_kinds import keeper_roll
from moorage.components.clickhouse.server.object_kinds.health import health
from moorage.components.clickhouse.server.observed import Observed
from tests.clickhouse.engine import started
from tests.clickhouse.test_hazards import patch, shards
from tests.clickhouse.test_importing import CHI, CHK, KEEPER, SERVERS, imported
from tests.support.manifests import blueprint, errors, manifest, planned, with_spec
from tests.support.paths import at, find
from tests.support.pod_security import containers, enforce
from tests.support.scenes import StaticCluster, hazards
from tests.support.upstream import real_crds

BASE = manifest(
    "KubernetesClickHouse",
    "db",
    {"version": "25.8", "cluster": {"isEnabled": True, "replicaCount": 2}},
)
ALL = {"tls.secretName": "certificate", "container.logVolume.size": "1Gi"}
DISK = {"name": "cold", "endpoint": "https://s3.example.com/a/"}


def configuration(changes):
    return find(planned(with_spec(BASE, changes)), CHI)["spec"]["configuration"]


class Bucket(http.server.BaseHTTPRequestHandler):
    """Takes whatever is put, and notes who signed it."""

    protocol_version = "HTTP/1.1"

    def do_PUT(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append((self.path, self.headers["Authorization"]))
        self.send_response(200)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *arguments):
        pass


@pytest.fixture
def bucket(monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Bucket) as server:
        server.seen = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_the_engine_has_the_tiers_in_order_and_signs_with_the_key_from_the_secret(bucket):
    endpoint = f"http://127.0.0.1:{bucket.server_port}/bucket/events/"
    keys = {"accessKeyId": "not-in-the-xml", "secretAccessKey": "not-in-the-xml"}
    storage = {
        "s3Disks": [DISK | keys | {"endpoint": endpoint, "region": "eu-west-7"}],
        "policies": [{"name": "tiered", "disks": ["default", "cold"], "moveFactor": 0.25}],
    }
    unchecked = {
        "storage_configuration/disks/cold/skip_access_check": "true",
        "storage_configuration/disks/cold/use_environment_credentials": "false",
    }
    written = configuration({"storage": storage, "settings": unchecked})
    assert "not-in-the-xml" not in repr(written)
    with started(written, secret="from-the-secret") as ask:
        tiers = (
            "SELECT disks, move_factor FROM system.storage_policies WHERE policy_name = 'tiered'"
        )
        assert ask(f"{tiers} ORDER BY volume_priority") == "['default']\t0.25\n['cold']\t0.25"
        ask("CREATE TABLE t (a Int8) ENGINE MergeTree ORDER BY a SETTINGS disk = 'cold'")
    path, signature = bucket.seen[0]
    assert path.startswith("/bucket/events/")
    assert "Credential=from-the-secret/" in signature and "/eu-west-7/" in signature


def test_the_engine_reads_hashes_quotas_and_files():
    hashed = {"passwordType": "sha256", "password": {"env": "HASH"}, "quota": "hourly"}
    changes = {
        "tls.secretName": "certificate",
        "users": [{"name": "app", **hashed}],
        "quotas.hourly": {"interval/duration": 3600, "interval/queries": 77},
        "files": {
            "config.d/a.xml": '<clickhouse><macros><m from_env="SECRET"/></macros></clickhouse>'
        },
    }
    with started(configuration(changes), secret=sha256("x")) as ask:
        assert ask("SELECT auth_type FROM system.users WHERE name = 'app'") == "['sha256_password']"
        assert ask("SELECT apply_to_list FROM system.quotas WHERE name = 'hourly'") == "['app']"
        assert ask("SELECT duration, max_queries FROM system.quota_limits") == "3600\t77"
        assert ask("SELECT getMacro('m')") == sha256("x")


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"storage.s3Disks": [DISK | {"accessKeyId": "a"}]}, "needs both"),
        ({"storage.s3Disks": [DISK | {"endpoint": "https://s3.example.com/a"}]}, "ends in '/'"),
        ({"storage.s3Disks": [DISK | {"name": "default"}]}, "name of the data volume"),
        ({"storage.policies": [{"name": "a", "disks": ["b"]}]}, "there is no disk b"),
        (ALL | {"settings.https_port": 1}, "is set by spec.tls too"),
        ({"pods.labels": {"clickhouse.altinity.com/chi": "a"}}, "the operator finds its pods"),
        ({"files": {"a.xml": "<a>"}}, "not well-formed"),
        ({"quotas.a": {"interval/queries": 1}}, "without interval/duration"),
        ({"quotas.a": {"queries": 1}}, "would be ignored"),
        ({"defaultUser.quota": "a"}, "spec.quotas has no settings for 'a'"),
        ({"defaultUser.passwordType": "sha256"}, "is required with passwordType"),
        ({"defaultUser.passwordType": "sha256", "password": "abc"}, "64 hex digits"),
        ({"defaultUser.passwordType": "none", "password": "abc"}, "passwordType is none"),
        ({"defaultUser.settings": {"password": "abc"}}, "has a field of its own"),
        ({"coordination.keeperConfig.name": "k" * 35}, "at most 34 characters"),
    ],
)
def test_refused(changes, cause):
    assert cause in errors(with_spec(BASE, changes))


def test_a_credential_in_a_file_is_refused():
    document = with_spec(BASE, {"files": {"a.xml": "<a><password>b</password></a>"}})
    assert "Move it to spec.secretVariables" in errors(document)


def test_with_tls_the_outputs_and_the_policy_have_only_the_secure_ports():
    document = with_spec(BASE, ALL | {"networkPolicy.allowFrom": [{"namespace": "apps"}]})
    outputs = blueprint(document).outputs
    assert (outputs["kube_endpoint"][-5:], outputs["native_endpoint"][-5:]) == (":8443", ":9440")
    own, operator, clients = at(planned(document), "NetworkPolicy/clickhouse-db:spec.ingress")
    assert own == {
        "from": [{"podSelector": {"matchLabels": {"clickhouse.altinity.com/chi": "db"}}}]
    }
    assert [one["port"] for one in operator["ports"]] == [8443, 9440]
    assert clients["ports"] == operator["ports"]
    assert "apps" not in repr(find(planned(document), "NetworkPolicy/keeper-db-keeper"))


def test_with_a_mirror_no_public_image_is_left():
    document = with_spec(
        BASE, ALL | {"imageRegistry": "m.example.com", "imageRepository": "ghcr.io/a/b"}
    )
    wanted = ["m.example.com/a/b:25.8", "m.example.com/clickhouse/clickhouse-keeper:25.8"]
    assert sorted(moorage.images(document)) == wanted


def test_the_container_that_the_operator_adds_for_a_patched_log_volume_is_seen():
    named = patch(defaults={"templates": {"logVolumeClaimTemplate": "log-volume"}})
    assert "clickhouse-log" in {one["name"] for one in containers(with_spec(BASE, ALL | named))}


def test_restricted_pods_are_admitted_and_others_fail_the_plan(cluster):
    cluster.put(*real_crds("clickhouse*"))
    enforce(cluster, "db")
    cluster.put_secret("certificate", "db", dict.fromkeys(("tls.crt", "tls.key", "ca.crt"), "x"))
    document = with_spec(BASE, ALL | {"networkPolicy": {}})
    refusal = cluster.sandboxed("plan", document).expect(1).err
    assert refusal.count("Set spec.pods.security: restricted") == 2
    cluster.sandboxed("plan", with_spec(document, {"pods.security": "restricted"})).expect(0)


def ready(owner, **labels):
    group = owner.crd.group
    labels |= {"chk" if "keeper" in group else "chi": owner.ref.name}
    metadata = {"name": "-".join(labels.values()), "namespace": owner.ref.namespace}
    metadata["labels"] = {f"{group}/{key}": value for key, value in labels.items()}
    status = {"conditions": [{"type": "Ready", "status": "True"}]}
    pod = {"apiVersion": "v1", "kind": "Pod", "spec": {"containers": []}}
    return pod | {"metadata": metadata, "status": status}


def completed(obj):
    return obj | {"status": {"status": "Completed", "taskIDsCompleted": [obj["spec"]["taskID"]]}}


def test_health_counts_the_hosts_of_every_cluster_by_their_names():
    obj = completed(find(planned(imported(SERVERS).manifest), CHI))
    hosts = [("live", "eu", "0"), ("live", "eu", "1"), ("live", "us", "0"), ("archive", "0", "0")]
    pods = [ready(Observed(obj), cluster=c, shard=s, replica=r) for c, s, r in hosts]
    assert health(obj, StaticCluster(pods)).state == "ready"
    assert health(obj, StaticCluster(pods[:3])).reason.startswith("3 of 4")
    assert blueprint(BASE).claims_mounted_by(obj)[2] == "disk-chi-orders-live-us-0-0"


def test_an_adopted_keeper_rolls_one_at_a_time_and_keeps_what_its_patches_say():
    document = imported(SERVERS, KEEPER).manifest
    live = completed(find(planned(document), CHK))
    newer = blueprint(with_spec(document, {"coordination.keeperConfig.version": "25.8"}))
    (body,) = (
        one.body for one in newer.resources() if isinstance(one, KubeObject) and one.ref.kind == CHK
    )
    cluster = StaticCluster(ready(Observed(live), replica=str(index)) for index in range(3))
    seen = []
    while step := keeper_roll.next_step(body, live, cluster):
        live = completed(step)
        seen.append(Observed(live).replica_templates)
    final = Observed(keeper_roll.settle(body, live)).replica_templates
    tags = [[one["spec"]["containers"][0]["image"][-1] for one in each] for each in (*seen, final)]
    assert tags == [["8", "3", "3"], ["8", "8", "3"], ["8", "8", "8"]]
    assert {one["name"] for one in final} == {seen[0][0]["name"]}
    assert all(one["podDistribution"] for each in (*seen, final) for one in each)


def test_a_keeper_patch_that_cannot_be_rolled_is_refused():
    changes = patch(CHK, configuration={"settings": {"max_connections": "7"}})
    assert hazards(BASE, with_spec(BASE, changes)) == ["restart-keepers"]


@pytest.mark.parametrize(
    ("changes", "kinds"),
    [
        ({"pods.labels": {"a": "b"}}, {CHI, CHK}),
        ({"coordination.keeperConfig.version": "25.9"}, {CHK}),
        ({"files": {"config.d/a.xml": "<a/>"}}, {CHI}),
        ({"files": {"users.d/a.xml": "<a/>"}, "settings.max_concurrent_queries": 7}, set()),
        (shards({}, {}), set()),
    ],
)
def test_what_restarts(changes, kinds):
    before, after = planned(BASE), planned(with_spec(BASE, changes))
    rules = {one.of.kind: one.restarts for one in blueprint(BASE).object_kinds}
    assert {kind for kind in rules if rules[kind](find(before, kind), find(after, kind))} == kinds
