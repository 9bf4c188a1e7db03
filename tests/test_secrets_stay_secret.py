"""A marker in every secret field of every kind is found in its Secret, and nowhere else."""

import base64
import json
import subprocess
import tempfile

import moorage
from moorage.base import environment
from moorage.base.objects import Ref
from moorage.components import component as registry
from moorage.engines.kube.helm.storage import StoredRevision
from moorage.manifest import shapes
from moorage.manifest.secret_value import SecretValue
from tests.github_runners.manifests import controller, scale_set
from tests.support.cli import cli
from tests.support.manifests import manifest, rendered, with_spec

MARK = "s3cr3t-mark3r"
PEM = f"-----BEGIN PRIVATE KEY-----\n{MARK}\n-----END PRIVATE KEY-----\n"
APP = {"github.patToken": None, "github.githubApp": {"appId": 1, "installationId": 2}}
TEMPORAL = {
    "createNamespace": True,
    "database": {"backend": "postgresql", "externalDatabase": {"host": "db", "username": "u"}},
    "externalElasticsearch": {"host": "es", "user": "u"},
    "enableMonitoringStack": False,
    "backup": {"s3": {"bucket": "backups", "region": "eu-west-1"}},
    "authorization": {
        "uiLogin": {
            "providerUrl": "https://login.example.com",
            "clientId": "ui",
            "callbackUrl": "https://ui.example.com/auth/sso/callback",
        }
    },
}
CLICKHOUSE = {
    "createNamespace": True,
    "users": [{"name": "app"}],
    "cluster": {"isEnabled": True},
    "storage": {"s3Disks": [{"name": "cold", "endpoint": "https://s3.example.com/bucket/"}]},
    "backup": {"s3": {"endpoint": "https://s3.example.com", "bucket": "backups"}},
}
CERTIFICATE = PEM.replace("PRIVATE KEY", "CERTIFICATE")
PLANTED = [
    (
        manifest("KubernetesClickHouse", "db", CLICKHOUSE),
        dict.fromkeys(
            (
                "password",
                "users[].password",
                "secretSettings.key",
                "secretVariables.key",
                "cluster.secret",
                "storage.s3Disks[].accessKeyId",
                "storage.s3Disks[].secretAccessKey",
                *(f"backup.s3.{key}" for key in ("accessKeyId", "secretAccessKey", "ca")),
            ),
            MARK,
        ),
    ),
    (scale_set(name="token"), {"github.patToken.token": MARK}),
    (scale_set(APP, name="pem"), {"github.githubApp.privateKey": PEM}),
    (
        scale_set(APP, name="base64"),
        {"github.githubApp.privateKeyBase64": base64.b64encode(PEM.encode()).decode()},
    ),
    (
        manifest("KubernetesTemporal", "flows", TEMPORAL),
        dict.fromkeys(
            (
                "database.externalDatabase.password",
                "externalElasticsearch.password",
                "authorization.uiLogin.clientSecret",
                "backup.s3.accessKeyId",
                "backup.s3.secretAccessKey",
            ),
            MARK,
        )
        | dict.fromkeys(
            ("database.externalDatabase.tls.ca", "externalElasticsearch.tls.ca", "backup.s3.ca"),
            CERTIFICATE,
        ),
    ),
]
DOCUMENTS = [
    controller(),
    *(
        with_spec(document, {path: {"value": text} for path, text in fields.items()})
        for document, fields in PLANTED
    ),
]
# Base64 spells a text in three ways, by where it starts.
FORMS = [
    MARK,
    *(base64.b64encode(b"x" * shift + MARK.encode()).decode()[4:-4] for shift in range(3)),
]


def shows(text):
    return any(form in text for form in FORMS)


def test_every_secret_field_has_a_marker():
    fields = {
        (kind, path)
        for kind in registry.kinds()
        for path, field, _ in shapes.walk(registry.get(kind).spec)
        if shapes.nested_model(field.annotation)[0] is SecretValue
    }
    assert fields == {
        (document["kind"], path.removesuffix(".key"))
        for document, planted in PLANTED
        for path in planted
    }


def test_the_marker_is_only_in_its_secrets(empty_cluster, tmp_path, monkeypatch):
    rendered(DOCUMENTS)  # skips without the charts
    cluster, commands, real = empty_cluster, [], subprocess.Popen.__init__
    monkeypatch.setattr(
        subprocess.Popen,
        "__init__",
        lambda self, line, **options: (
            commands.append((line, options.get("env"))) or real(self, line, **options)
        ),
    )
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    said = [repr(moorage.load(DOCUMENTS)), repr(moorage.plan(DOCUMENTS[0], cluster.target))]
    for command in (
        "validate",
        "render",
        "render --blueprint",
        "plan -o json",
        "apply --yes",
        "status",
        "outputs",
        "rotate --yes",
        "history",
    ):
        said.append(cluster.sandboxed(*command.split(), *DOCUMENTS, "--verbose").expect(0).text)
    said.append(
        cluster.sandboxed(
            "plan", *DOCUMENTS, "--set", "db:password.value=another-one", "-o", "json"
        )
        .expect(0)
        .text
    )
    said.append(
        cluster.sandboxed("plan", *DOCUMENTS, "--set", f"db:password.valeu={MARK}").expect(1).text
    )
    for tool in ("tofu", "pulumi"):
        said.append(
            cluster.sandboxed("export", tool, *DOCUMENTS, "--out", tmp_path / tool).expect(0).text
        )
    said.append(cli("export", "flux", *DOCUMENTS, "--out", tmp_path / "flux").expect(1).text)
    assert not shows(str((said, commands)))
    cached = [environment.cache_folder() / name for name in ("prepared", "parsed")]
    files = [file for folder in (tmp_path, *cached) for file in folder.rglob("*") if file.is_file()]
    assert [file for file in files if shows(file.read_text(errors="replace"))] == []

    def content(obj):
        return json.dumps(
            StoredRevision(obj).payload if obj.get("type") == "helm.sh/release.v1" else obj
        )

    holders = {
        Ref.of(obj) for obj in (*cluster.everything(), *cluster.list("Pod")) if shows(content(obj))
    }
    assert {ref.kind for ref in holders} == {"Secret"}
    assert not any(ref.name.startswith("sh.helm") for ref in holders)
    assert len(holders) == sum(len(planted) for _, planted in PLANTED)
