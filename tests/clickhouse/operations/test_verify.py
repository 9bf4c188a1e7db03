"""The Jobs of `verify`: their scripts as real processes, and their SQL in the real engine."""

import json
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest

from moorage.base.objects import dig, labels_of
from moorage.blueprint.operations import RunJob, Skipped
from tests.clickhouse import engine
from tests.support.manifests import blueprint, manifest, planned, with_spec
from tests.support.paths import at
from tests.support.pod_security import enforce

SINGLE = manifest("KubernetesClickHouse", "db", {"users": [{"name": "app"}]})
CLUSTER = with_spec(SINGLE, {"cluster": {"isEnabled": True, "shardCount": 2, "replicaCount": 2}})
HOSTS = [f"chi-db-db-{shard}-{replica}" for shard in (0, 1) for replica in (0, 1)]
SECRETS = {"db-password": "s3cret $(id) 'a\" *", "db-user-app": "-s3cret\\n\n"}
PASSWORDS = {"default": SECRETS["db-password"], "app": SECRETS["db-user-app"]}
FENCED = {"networks": ["10.0.0.0/8"]}
ROWS, LOGINS = 0, 1


def checks(document):
    return list(blueprint(document).verification())[:-1]  # the last is the network's


def pod_of(document, which=ROWS):
    return checks(document)[which].job["spec"]["template"]


def variables(document, which=ROWS):
    return {
        one["name"]: one["value"]
        if "value" in one
        else SECRETS[one["valueFrom"]["secretKeyRef"]["name"]]
        for one in pod_of(document, which)["spec"]["containers"][0]["env"]
    }


def patched(**spec):
    return {"patches": [{"target": {"kind": "ClickHouseInstallation"}, "merge": {"spec": spec}}]}


@pytest.fixture
def run(tmp_path):
    """Runs a Job's command, with a clock that gains 40 s at each look."""
    client = Path(__file__).with_name("stand_in_client.py")
    for name, text in {
        "clickhouse-client": f'exec "{sys.executable}" -IS "{client}" "$@"',
        "date": 'echo >>"$WORLD.clock"; echo $(($(wc -l <"$WORLD.clock") * 40))',
        "sleep": "",
    }.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{text}\n")
        (tmp_path / name).chmod(0o755)

    def run(document, which, **given):
        world = tmp_path / "world"
        empty = {"calls": [], "tables": {}, "rows": {}, "errors": {}, "cut_off": []}
        world.write_text(json.dumps(empty | {"passwords": PASSWORDS} | given))
        env = variables(document, which) | {
            "PATH": f"{tmp_path}:{os.environ['PATH']}",
            "WORLD": str(world),
            "TMPDIR": str(tmp_path),
            "AUTHORITY": str(tmp_path / "ca.crt"),
        }
        command = pod_of(document, which)["spec"]["containers"][0]["command"]
        assert "$$" not in command[2]  # Kubernetes would halve it
        done = subprocess.run(command, env=env, capture_output=True, text=True)
        after = json.loads(world.read_text())
        assert "s3cret" not in done.stdout + done.stderr + json.dumps(after["calls"])
        assert not done.stdout
        return SimpleNamespace(code=done.returncode, said=done.stderr.strip(), **after)

    return run


def test_every_replica_writes_and_reads_and_nothing_is_left(run):
    done = run(CLUSTER, ROWS, tables={HOSTS[0]: "of a killed run"})
    assert (done.code, done.said, done.tables) == (0, "", {})
    assert list(done.rows.values()) == [HOSTS[:2], HOSTS[2:]]
    assert [call["host"] for call in done.calls if "uniqExact" in call["query"]] == HOSTS


@pytest.mark.parametrize(
    ("world", "said"),
    [
        ({"cut_off": HOSTS[3:]}, f"{HOSTS[2]} lacks rows that its shard took. It has 1 of 2"),
        (
            {"errors": {f"{HOSTS[1]} INSERT": "Code: 242. Table is in readonly mode"}},
            f"{HOSTS[1]} takes no row. Code: 242. Table is in readonly mode",
        ),
        ({"errors": {HOSTS[2]: "Code: 210. Refused"}}, f"{HOSTS[2]} does not let default in. Code"),
        ({"passwords": {}}, f"{HOSTS[0]} does not let default in. Code: 516."),
    ],
)
def test_a_failure_ends_with_the_server_and_the_cause(run, world, said):
    done = run(CLUSTER, ROWS, **world)
    assert (done.code, done.tables) == (1, {})
    assert done.said.startswith(said)
    assert "\n" not in done.said


def test_the_engine_takes_the_statements(run):
    plain = [call["query"] for call in run(SINGLE, ROWS).calls]
    replicated = next(one["query"] for one in run(CLUSTER, ROWS).calls if "Repl" in one["query"])
    # The library never removes a dropped table's files, so it would wait for ever.
    plain[-1] = plain[-1].removesuffix(" SYNC")
    with engine.started({}) as ask:
        assert [answer for query in plain if (answer := ask(query))] == ["1", "1"]
        assert "moorage" not in ask("SHOW DATABASES")
        ask("CREATE DATABASE moorage_verify")
        with pytest.raises(RuntimeError, match="NO_ZOOKEEPER"):
            ask(replicated)
        names = ask("SELECT errorCodeToName(arrayJoin([516, 194, 497, 164]))").split()
    assert names == ["AUTHENTICATION_FAILED", "REQUIRED_PASSWORD", "ACCESS_DENIED", "READONLY"]


def test_every_user_logs_in_to_every_server(run):
    done = run(CLUSTER, LOGINS)
    assert (done.code, [call["host"] for call in done.calls]) == (0, HOSTS * 2)
    done = run(CLUSTER, LOGINS, passwords=PASSWORDS | {"app": "other"})
    assert done.code == 1
    assert done.said.startswith(f"app cannot log in to {HOSTS[0]}. Code: 516.")


def test_a_refusal_that_networks_may_explain_is_neither_passed_nor_failed(run):
    document = with_spec(SINGLE, {"defaultUser": FENCED})
    assert run(document, LOGINS).code == 0
    done = run(document, LOGINS, passwords={"app": PASSWORDS["app"]})
    assert done.code == 1
    assert done.said.startswith("Cannot tell: only default could not")
    assert run(document, LOGINS, passwords={}).said.startswith("app cannot log in")
    down = run(document, LOGINS, errors={HOSTS[0]: "Code: 210. Refused"})
    assert down.said.startswith("default cannot log in")


def test_the_freest_user_writes_and_its_limits_are_no_fault(run):
    reader = {"defaultUser.grants": ["GRANT SELECT ON *.*"]}
    assert variables(with_spec(SINGLE, reader))["USER_0"] == "app"
    denied = {f"{HOSTS[0]} DROP": "Code: 497. Not enough privileges"}
    only_reader = with_spec(SINGLE, reader | {"users": []})
    assert run(only_reader, ROWS, errors=denied).said.startswith("Cannot tell: ")
    assert run(SINGLE, ROWS, errors=denied).said.startswith(HOSTS[0])


@pytest.mark.parametrize(
    ("user", "reason"),
    [
        ({"passwordType": "sha256", "password": {"value": "a" * 64}}, "only the hash"),
        ({"passwordType": "double_sha1", "password": {"value": "a" * 40}}, "only the hash"),
        ({"passwordType": "none", "profile": "readonly"}, "does not manage"),
        ({"networks": []}, "only from the servers"),
    ],
)
def test_a_user_that_cannot_be_tried_is_skipped_by_name(user, reason):
    _, logins, skipped = checks(with_spec(SINGLE, {"users": [{"name": "app", **user}]}))
    assert logins.title == "default can log in to every server"
    assert skipped.title == "app can log in"
    assert reason in skipped.ask(None).reason


def test_without_a_user_to_log_in_as_nothing_passes():
    closed = with_spec(SINGLE, {"users": [], "defaultUser.passwordType": "none"})
    assert [type(one.ask(None)) for one in checks(closed)] == [Skipped, Skipped]
    bare = with_spec(closed, {"defaultUser.networks": ["10.0.0.0/8"]})
    assert variables(bare)["PASSWORD_0"] == ""


def test_a_password_in_a_patch_is_not_copied_to_the_job():
    found = checks(with_spec(SINGLE, patched(configuration={"users": {"old/password": "s3cret"}})))
    assert found[-1].title == "old can log in"
    assert "s3cret" not in repr(found)


def test_with_tls_it_checks_the_certificate_if_it_has_the_authority(run, tmp_path):
    document = with_spec(SINGLE, {"tls.secretName": "certificate"})
    (volume,) = pod_of(document)["spec"]["volumes"]
    assert [item["key"] for item in volume["secret"]["items"]] == ["ca.crt"]
    for mode, handler in (("none", "Accept"), ("strict", "Reject")):
        call = run(document, LOGINS).calls[0]
        assert {"--secure", "9440"} <= set(call["words"])
        client = ElementTree.fromstring(call["config"]).find("openSSL/client")
        assert client.findtext("verificationMode") == mode
        assert client.findtext("invalidCertificateHandler/name") == f"{handler}CertificateHandler"
        (tmp_path / "ca.crt").write_text("a certificate")


def test_it_finds_the_servers_of_an_adopted_installation():
    layout = {"shardsCount": None, "shards": [{"name": "eu", "replicasCount": 2}]}
    patch = patched(
        configuration={"clusters": [{"name": "live", "layout": layout}, {"name": "old"}]},
        defaults={"templates": {"replicaServiceTemplate": "each"}},
        templates={"serviceTemplates": [{"name": "each", "generateName": "{cluster}-{host}"}]},
    )
    names = {"clusterName": "events", "cluster.name": "live", "settings": {"tcp_port": 9001}}
    assert variables(with_spec(CLUSTER, names | patch))["SHARDS"].splitlines() == [
        "replicated live-eu-0:9001 live-eu-1:9001",
        "replicated old-0-0:9001",
    ]


def test_the_policy_admits_its_pods_and_nothing_takes_them_for_servers():
    document = with_spec(CLUSTER, {"networkPolicy": {}})
    labels = labels_of(pod_of(document))
    rule = at(planned(document), "NetworkPolicy/clickhouse-db:spec.ingress[1]")
    assert {"podSelector": {"matchLabels": labels}} in rule["from"]
    assert 9000 in [one["port"] for one in rule["ports"]]
    assert "altinity" not in repr(labels)


def test_a_restricted_namespace_admits_its_pods(cluster, namespace):
    enforce(cluster, namespace)
    locked = {"pods.security": "restricted", "tls.secretName": "certificate"}
    mirror = {"imageRegistry": "m.example.com", "imagePullSecrets": ["pull"]}
    document = with_spec(CLUSTER, locked | mirror | {"namespace": namespace})
    for check in blueprint(document).verification():
        assert isinstance(check, RunJob)
        cluster.client.create(check.job)
        template = check.job["spec"]["template"]
        metadata = check.job["metadata"] | template["metadata"]
        pod = {"apiVersion": "v1", "kind": "Pod", "spec": template["spec"]}
        made = cluster.client.create(pod | {"metadata": metadata})
        assert dig(made, "spec", "containers", 0, "image").startswith("m.example.com/")
        assert made["spec"]["imagePullSecrets"] == [{"name": "pull"}]
