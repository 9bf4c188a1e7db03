"""A credential in a plain field is refused, and one that a record holds is never shown."""

import json

import pytest
import yaml

import moorage
from moorage.base import credentials
from moorage.charts.documents import dump_yaml
from moorage.exports.folder import INDEX
from tests.azure.samples import runners
from tests.github_runners.manifests import scale_set
from tests.manifest import corpus
from tests.released.release import LAST, run_release, unpack
from tests.support.cli import cli
from tests.support.manifests import errors, manifest, planned, with_spec
from tests.support.upstream import require_charts

MARK = "pl4nted"
REFERENCE = {"name": "ours", "key": "a"}
EMBEDDED = {"backend": "postgresql", "embedded": {"enabled": True}}
TEMPORAL = manifest("KubernetesTemporal", "flows", {"version": "1.6.0", "database": EMBEDDED})
CLICKHOUSE = manifest("KubernetesClickHouse", "db", {"version": "25.8"})
CEPH = manifest(
    "KubernetesRookCephCluster", "ceph", {"cluster": {"storage": {"useAllDevices": True}}}
)
VARIABLE = {"name": "MAIL_PASSWORD_OLD", "value": MARK}
DISK = "storage_configuration/disks/safe"


def public(document, *names):
    return document | {"metadata": document["metadata"] | {"public": list(names)}}


def setting(key, value=MARK):
    moved = {"secretSettings": {key: {"secretRef": REFERENCE}}}
    return CLICKHOUSE, {"settings": {key: value}}, "spec.secretSettings", moved


def patched(variable):
    pod = {"containers": [{"name": "postgresql", "env": [variable]}]}
    merge = {"spec": {"template": {"spec": pod}}}
    return {"patches": [{"target": {"kind": "StatefulSet"}, "merge": merge}]}


FROM_SECRET = {"name": VARIABLE["name"], "valueFrom": {"secretKeyRef": REFERENCE}}
TYPED = {"name": VARIABLE["name"], "secretRef": REFERENCE}
CASES = {
    "env": (TEMPORAL, {"env": [VARIABLE]}, "write secretRef", {"env": [TYPED]}),
    "runner": (scale_set(), {"runner.env": [VARIABLE]}, "write secretRef", {"runner.env": [TYPED]}),
    "helmValues": (
        TEMPORAL,
        {"helmValues.web.additionalEnv": [VARIABLE]},
        "write valueFrom",
        {"helmValues.web.additionalEnv": [FROM_SECRET]},
    ),
    "patch": (TEMPORAL, patched(VARIABLE), "write valueFrom", patched(FROM_SECRET)),
    "keyData": (
        TEMPORAL,
        {"helmValues.server.tls.internode.server.keyData": MARK},
        "in keyFile",
        {"helmValues.server.tls.internode.server.keyFile": "/keys/a"},
    ),
    "password": setting("kafka/sasl_password"),
    "access key": setting("storage_configuration/disks/s3/secret_access_key"),
    "disk key": setting(f"{DISK}/key"),
    "identity": setting("zookeeper/identity", f"me:{MARK}"),
    "url": setting("named_collections/c/url", f"https://me:{MARK}@example.com"),
    "file": (
        CLICKHOUSE,
        {"files": {"a.xml": f"<a><password>{MARK}</password></a>"}},
        "spec.secretVariables",
        {
            "files": {"a.xml": '<a><password from_env="A"/></a>'},
            "secretVariables.A.secretRef": REFERENCE,
        },
    ),
    "annotation": (CLICKHOUSE, {"pods.annotations": {"api-token": MARK}}, "into a Secret", {}),
    "cephConfig": (
        CEPH,
        {"cephConfig.global.rgw_keystone_admin_password": MARK},
        "cephConfigFromSecret",
        {"helmValues.cephClusterSpec.cephConfigFromSecret.global.rgw_admin_password": REFERENCE},
    ),
    "pool": (runners(), {"pools[].env.NPM_TOKEN": MARK}, "workflow's secrets", {}),
}


@pytest.mark.parametrize(("base", "planted", "advice", "moved"), CASES.values(), ids=CASES)
def test_it_is_refused_and_both_ways_on_work(base, planted, advice, moved):
    document = with_spec(base, planted)
    said = errors(document)
    assert advice in said and MARK not in said
    assert MARK not in str(planned(document))
    moorage.validate(with_spec(base, moved))
    called = public(document, said.split("'")[-2])
    moorage.validate(called)
    assert MARK in str(planned(called))


def test_a_public_name_covers_no_other():
    variables = [VARIABLE, {"name": "A_TOKEN", "value": MARK}]
    said = errors(public(with_spec(TEMPORAL, {"env": variables}), "A_TOKEN"))
    assert "spec.env[0].value" in said and "spec.env[1]" not in said


@pytest.mark.parametrize("tool", ["tofu", "pulumi", "flux", "argocd"])
def test_no_export_takes_one(tool, tmp_path):
    document = with_spec(CLICKHOUSE, {"settings": {"kafka/sasl_password": MARK}})
    said = cli("export", tool, document, "--out", tmp_path).expect(1).text
    assert "manifest-2.yaml:" in said and "spec.secretSettings" in said and MARK not in said
    assert list(tmp_path.iterdir()) == []


def encrypted(key):
    disk = {"type": "encrypted", "disk": "default", "path": "safe/", "key_hex": key * 32}
    settings = {f"{DISK}/{name}": value for name, value in disk.items()}
    return public(with_spec(CLICKHOUSE, {"settings": settings}), f"{DISK}/key_hex")


@pytest.mark.parametrize("tool", ["tofu", "flux"])
def test_an_export_sees_another_disk_key(tool, tmp_path):
    for _ in range(2):
        cli("export", tool, encrypted("a"), "--out", tmp_path).expect(0)
    assert "change-disk-key" in cli("export", tool, encrypted("b"), "--out", tmp_path).expect(3).err


def test_an_export_that_stored_masks_still_opens_and_says_what_it_cannot_compare(tmp_path):
    cli("export", "tofu", encrypted("a"), "--out", tmp_path).expect(0)
    index = tmp_path / INDEX
    index.write_text(index.read_text().replace("a" * 32, "(hidden)"))
    plan = moorage.plan(encrypted("a"), against=tmp_path)
    assert {change.action for change in plan.installations[0].changes} == {"unchanged"}
    assert "key_hex: was masked in the last export" in " ".join(map(str, plan.notices))


def test_import_leaves_none_for_a_later_command_to_show(tmp_path):
    require_charts("temporal-1.6.0")
    names = ("HASH_SALT", "SIGNING_KEYS", "CACHE_AUTH", "TLS_KEY_DATA", "db_pass")
    variables = [{"name": name, "value": MARK} for name in names]
    variables += [{"name": "FEED", "value": f"https://files.example.com/a?sig={MARK}"}]
    store = {"pluginName": "postgres12", "connectAddr": "db:5432", "connectProtocol": "tcp"}
    store |= {"user": "u", "existingSecret": "db", "tls": {"enabled": True, "keyData": MARK}}
    stores = {name: {"sql": store | {"databaseName": name}} for name in ("default", "visibility")}
    server = {"additionalEnv": variables, "config": {"persistence": {"datastores": stores}}}
    (tmp_path / "values.yaml").write_text(json.dumps({"server": server}))
    outcome = cli("import", "--values", tmp_path / "values.yaml", "--chart", "temporal@1.6.0")
    assert MARK not in outcome.expect(0).text
    assert not credentials.holds_one(yaml.safe_load(outcome.out))


def test_nothing_in_the_corpus_is_taken_for_one():
    sound = [file for file, fault in corpus.examples().items() if fault is None]
    documents = [one.to_mapping() for file in sound for one in moorage.load(file)]
    assert [found for one in documents for found in credentials.found_in(one)] == []


def test_what_the_last_release_recorded_is_operated_and_never_shown(empty_cluster, tmp_path):
    require_charts("temporal-1.6.0")
    cluster, file = empty_cluster, tmp_path / "flows.yaml"
    backup = {"s3": {"bucket": "backups", "region": "eu-west-1"}}
    clean = with_spec(TEMPORAL, {"createNamespace": True, "backup": backup})
    planted = with_spec(clean, {"env": [VARIABLE], **patched(VARIABLE)})
    file.write_text(dump_yaml([planted]))
    run_release(unpack(LAST, tmp_path), cluster, "apply", "--yes", "--sandbox", file)

    def said(command, *arguments, code=0):
        outcome = cluster.sandboxed(*command.split(), *arguments).expect(code)
        assert MARK not in outcome.text
        return outcome.text

    def record():
        return cluster.get("ConfigMap", "moorage-temporal-flows", "flows")["data"]["record.json"]

    name = "KubernetesTemporal/flows"
    assert MARK in record()
    for command in ("status", "outputs", "backup list"):
        said(f"{command} -o json", name)
    assert VARIABLE["name"] in said("history -o json", name)
    for command in ("plan", "apply --yes"):
        assert "metadata.public" in said(command, file, code=1)
    assert VARIABLE["name"] in said("plan -o markdown", clean, code=3)  # changed-default
    said("destroy --yes", name)
    assert MARK not in record()
    said("destroy --yes --delete-data", name)
