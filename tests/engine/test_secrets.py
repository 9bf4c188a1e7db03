"""Passwords reach their Secret, and a new one restarts its readers."""

import base64
import hashlib

import pytest

from moorage.base import credentials
from moorage.base.objects import dig
from moorage.blueprint import Given, ManagedSecret
from moorage.engines.kube.state.secrets import SecretValues
from tests.engine.demo import demo, written
from tests.support import untidy


def revision(cluster, namespace):
    template = dig(cluster.get("Deployment", "app", namespace), "spec", "template")
    return template["metadata"]["annotations"]["moorage.dev/secret-revision"]


def test_rotate_replaces_the_password_and_rolls_the_pods(cluster, apply, namespace):
    apply(demo(namespace)).expect(0)
    old, old_revision = (
        cluster.secret("app-password", namespace, "password"),
        revision(cluster, namespace),
    )
    shown = cluster.run("rotate", "--yes", "--no-wait", demo(namespace)).expect(0)
    new = cluster.secret("app-password", namespace, "password")
    assert new != old
    assert revision(cluster, namespace) != old_revision
    assert "data.password: (hidden) -> (hidden, new)" in shown.out
    assert not any(
        form in shown.text
        for text in (old, new)
        for form in (text, base64.b64encode(text.encode()).decode())
    )
    cluster.run("plan", "--detailed-exitcode", demo(namespace)).expect(0)


def test_a_changed_referenced_secret_rolls_the_pods(cluster, apply, namespace):
    cluster.put_namespace(namespace)
    cluster.put_secret("theirs", namespace, {"pw": "first-password"})
    document = demo(namespace, password={"secretRef": {"name": "theirs", "key": "pw"}})
    apply(document).expect(0)
    before = revision(cluster, namespace)
    assert cluster.get("Secret", "app-password", namespace) is None
    cluster.put_secret("theirs", namespace, {"pw": "second-password"})
    apply(document).expect(0)
    assert revision(cluster, namespace) != before


def test_a_revision_is_not_a_plain_hash_of_its_password(cluster, apply, namespace):
    places = (namespace, f"{namespace}-b")
    apply(*(demo(place, password={"value": "same-password"}) for place in places)).expect(0)
    assert len({revision(cluster, place) for place in places}) == 2
    assert revision(cluster, namespace)[1:] not in hashlib.sha256(b"same-password").hexdigest()


def test_a_file_is_read_beside_its_manifest_without_its_line_break(
    cluster, apply, namespace, tmp_path
):
    (tmp_path / "password.txt").write_text("pä$$ 'word\"\r\n")
    apply(
        written(tmp_path, demo(namespace, withRelease=False, password={"file": "password.txt"}))
    ).expect(0)
    assert cluster.secret("app-password", namespace, "password") == "pä$$ 'word\""


def test_an_unset_variable_stops_apply_but_not_plan(cluster, apply, namespace, monkeypatch):
    document = demo(namespace, password={"env": "DEMO_PASSWORD"})
    monkeypatch.setenv("DEMO_PASSWORD", "from-the-environment")
    apply(document).expect(0)
    assert cluster.secret("app-password", namespace, "password") == "from-the-environment"
    monkeypatch.delenv("DEMO_PASSWORD")
    planned = cluster.run("plan", "--detailed-exitcode", document).expect(0)
    assert (
        "spec.password: went unchecked: the environment variable DEMO_PASSWORD is not set"
        in planned.err
    )
    assert "DEMO_PASSWORD is not set" in apply(document).expect(1).err


def test_the_generated_secret_stays_when_the_user_refers_to_it_instead(cluster, apply, namespace):
    apply(demo(namespace)).expect(0)
    password = cluster.secret("app-password", namespace, "password")
    apply(
        demo(namespace, password={"secretRef": {"name": "app-password", "key": "password"}})
    ).expect(0)
    assert cluster.secret("app-password", namespace, "password") == password


def test_an_object_that_one_manifest_names_is_not_pruned_by_another(cluster, apply, namespace):
    cluster.put_namespace(namespace)
    lender = demo(namespace, "lender", helmValues={"token": True})
    apply(lender).expect(0)
    borrowed = {"secretRef": {"name": "lender-token", "key": "token"}}
    borrower = demo(namespace, "borrower", withRelease=False, password=borrowed)
    with cluster.unwritten():
        refused = apply(demo(namespace, "lender"), borrower).expect(3).err
        assert f"delete Secret {namespace}/lender-token, which spec.password names" in refused
        assert (
            "lender: delete-needed"
            in apply(demo(namespace, "lender", password=borrowed)).expect(3).err
        )


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("env[DB_PWD].value", "MARK"),
        ("env", [{"name": "SQL_PASS", "value": "MARK"}]),
        ("env[DSN].value", "postgres://me:MARK@db/orders"),
        ("files.s3", "<disk><secret_access_key>MARK</secret_access_key></disk>"),
        ("data.config", 'user: me\npassword: "MARK"\n'),
        ("args", ["--db-password=MARK"]),
    ],
)
def test_a_plan_hides_credentials_in_objects_that_it_did_not_make(path, value):
    assert "MARK" not in str(credentials.shown(value, path))


@pytest.mark.parametrize(
    "text",
    ["https://db:5432/a@b", "password: {{ env `PASSWORD` }}", "<token>\n<from_env/></token>"],
)
def test_a_plan_hides_nothing_else(text):
    assert credentials.shown(text, "data.config") == text


def test_a_plan_refuses_a_value_that_apply_would_refuse(cluster, namespace, monkeypatch):
    document = untidy.clickhouse(namespace, password={"env": "THE_PASSWORD"})
    assert "went unchecked" in cluster.sandboxed("plan", document).expect(0).err
    monkeypatch.setenv("THE_PASSWORD", "long&password")
    assert "spec.password: holds '&'" in cluster.sandboxed("plan", document).expect(1).err


def test_a_users_name_in_a_secret_is_not_hidden_from_messages():
    values = SecretValues(None, "analytics", {})
    data = {"username": "analytics", "password": Given("correct-horse", "")}
    values.build(
        ManagedSecret({"name": "login", "namespace": "analytics"}, data), None, rotate=False
    )
    assert values.scrub("analytics: correct-horse") == "analytics: (hidden)"
