"""`import`, and what `--adopt` says about settings that a manifest lacks."""

import json

import pytest

from moorage.charts.documents import read_yaml
from moorage.engines.kube.plan import diff
from tests.engine.demo import demo
from tests.support.cli import cli
from tests.support.importing import move_in
from tests.support.paths import at

SECRET = "hunter2-in-clear"
VALUES = {
    "message": "as it runs",
    "extra": True,
    "misspelt": 1,
    "podAnnotations": {"team": "a"},
    "server": {"replicaCount": 3, "port": 80},
    "pages": 1,
}


@pytest.fixture
def install(cluster, charts, namespace):
    def run(values, version="1.0.0"):
        chart, flags = charts / f"demo-{version}", ["-n", namespace, "--create-namespace"]
        cluster.helm("install", "app", chart, *flags, "--values=-", stdin=json.dumps(values))

    return run


def from_file(tmp_path, values, *flags):
    (tmp_path / "values.yaml").write_text(json.dumps(values))
    return cli("import", "--values", tmp_path / "values.yaml", "--chart", "demo@1.0.0", *flags)


def test_a_release_moves_in_with_every_setting(cluster, namespace, install):
    install(VALUES)
    document, plan = move_in(cluster, "app", namespace)
    assert document["spec"] == {
        "namespace": namespace,
        "version": "1.0.0",
        "withVolume": False,
        "message": "as it runs",
        "withExtra": True,
        "helmValues": {"podAnnotations": {"team": "a"}, "server": {"replicaCount": 3}, "pages": 1},
    }
    assert [one["name"] for one in plan["restarts"]] == ["app"]  # for its password's annotation
    assert cluster.get("Deployment", "app", namespace)["spec"]["replicas"] == 3
    again = cluster.run("import", "app", "-n", namespace).expect(0)
    assert read_yaml(again.out, "") == [document]
    assert "last applied" in again.err


def test_a_failed_newest_revision_is_named(cluster, charts, namespace, install):
    install(VALUES)
    with pytest.raises(AssertionError, match="UPGRADE FAILED"):
        refused = "--set=server.replicaCount=-1"
        cluster.helm("upgrade", "app", charts / "demo-1.0.0", "-n", namespace, refused)
    said = cluster.run("import", "app", "-n", namespace).expect(0).err
    assert "revision 2 of the release app is failed" in said


def test_adopting_names_each_setting_that_would_be_dropped(cluster, namespace, install, apply):
    install(VALUES)
    lacking = demo(namespace, message="changed on purpose")
    with cluster.unwritten():
        refused = apply(lacking, "--adopt", "-o", "json").expect(3).json()
    (hazard,) = refused.get("plan", refused)["installations"][0]["hazards"]
    assert hazard["name"] == "drop-settings"
    dropped = hazard["loss"].rpartition(": ")[2].split(", ")
    assert sorted(dropped) == ["extra", "pages", "podAnnotations.team", "server"]
    assert hazard["advice"].endswith(f"moorage import app -n {namespace}")
    cluster.run("plan", lacking, "--adopt", "--allow", "app:drop-settings").expect(0)


def test_adopting_without_the_installed_chart_is_unchecked(cluster, namespace, install, charts):
    install({"message": "hello"})
    (charts / "demo-1.0.0").rename(charts / "away")
    try:
        outcome = cluster.run("plan", demo(namespace, version="2.0.0"), "--adopt").expect(3)
    finally:
        (charts / "away").rename(charts / "demo-1.0.0")
    assert "app:unchecked" in outcome.text


def test_a_credential_becomes_a_reference(cluster, namespace, install, monkeypatch):
    variables = [{"name": "REGION", "value": "eu"}, {"name": "API_KEY", "value": SECRET}]
    install({"token": SECRET, "server": {"env": variables}})
    for form in ("yaml", "json"):
        outcome = cluster.run("import", "app", "-n", namespace, "-o", form).expect(0)
        assert SECRET not in outcome.text
    document = outcome.json()["manifest"]
    assert document["spec"]["password"] == {"env": "APP_PASSWORD"}
    assert "Set the variable APP_PASSWORD" in outcome.err
    monkeypatch.setenv("APP_PASSWORD", SECRET)
    assert "app-imported does not exist" in cluster.run("plan", document, "--adopt").expect(1).text
    assert f"kubectl create secret generic app-imported -n {namespace}" in outcome.err
    cluster.put_secret("app-imported", namespace, {"API_KEY": SECRET})
    assert (
        SECRET not in cluster.run("apply", document, "--adopt", "--yes", "--no-wait").expect(0).text
    )
    assert at(
        [cluster.get("Deployment", "app", namespace)],
        "Deployment:spec.template.spec.containers[0].env",
    )[1:] == [
        variables[0],
        {
            "name": "API_KEY",
            "valueFrom": {"secretKeyRef": {"name": "app-imported", "key": "API_KEY"}},
        },
    ]


@pytest.mark.parametrize(
    "annotation",
    [
        {"password": SECRET},
        {"apiKey": 20260101},
        {"url": f"postgres://app:{SECRET}@db/app"},
        {"config": f"user: a\npassword: {SECRET}\n"},
        {"pem": f"-----BEGIN RSA PRIVATE KEY-----\n{SECRET}\n-----END RSA PRIVATE KEY-----\n"},
    ],
    ids=lambda one: next(iter(one)),
)
def test_a_credential_with_no_field_is_a_blank_that_plan_refuses(cluster, tmp_path, annotation):
    outcome = from_file(tmp_path, {"podAnnotations": annotation}).expect(0)
    assert SECRET not in outcome.text
    assert "20260101" not in outcome.text
    assert f"spec.helmValues.podAnnotations.{next(iter(annotation))}: looks like" in outcome.err
    (document,) = read_yaml(outcome.out, "")
    assert "in place of a credential" in cluster.run("plan", document).expect(1).text


def test_a_credential_in_a_typed_field_is_a_blank_too(tmp_path):
    outcome = from_file(tmp_path, {"message": f"see https://me:{SECRET}@example.com"}).expect(0)
    assert "message: see https://me:(redacted)@example.com" in outcome.out


def test_a_recorded_secret_value_becomes_a_variable(cluster, namespace, apply):
    apply(demo(namespace, password=SECRET)).expect(0)
    outcome = cluster.run("import", "Demo/app", "-n", namespace).expect(0)
    assert SECRET not in outcome.text
    assert read_yaml(outcome.out, "")[0]["spec"]["password"] == {"env": "APP_PASSWORD"}


def test_values_files_need_no_cluster_and_merge_in_order(tmp_path):
    (tmp_path / "prod.yaml").write_bytes(b"\xef\xbb\xbfserver:\r\n  replicaCount: 5\r\n")
    outcome = from_file(tmp_path, VALUES, "--values", tmp_path / "prod.yaml", "web", "-n", "prod")
    (document,) = read_yaml(outcome.expect(0).out, "")
    assert (document["metadata"], document["spec"]["namespace"]) == ({"name": "web"}, "prod")
    assert document["spec"]["helmValues"]["server"] == {"replicaCount": 5}
    assert "the chart ignores them: misspelt" in outcome.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "say what to import"),
        (("--chart", "demo@1.0.0"), "go together"),
        (("--values", __file__, "--chart", "demo"), "demo@VERSION"),
        (("--values", __file__, "--chart", "nginx@1.0.0"), "no kind for the chart nginx"),
        (("--values", "absent.yaml", "--chart", "demo@1.0.0"), "absent.yaml: No such file"),
        (("--values", "/dev/zero", "--chart", "demo@1.0.0"), "larger than the limit"),
    ],
)
def test_misuse_is_explained(arguments, message):
    assert message in cli("import", *arguments).expect(1).text


def test_a_missing_release_is_explained(cluster, namespace, install):
    install({})
    assert "Its releases are app" in cluster.run("import", "ap", "-n", namespace).expect(1).text


def test_the_diff_shows_an_arn_and_hides_a_password(cluster, namespace, apply):
    arn = "arn:aws:iam::111122223333:role/app"
    apply(demo(namespace)).expect(0)
    for values in (
        {"podAnnotations": {"token": arn, "password": SECRET}},
        {
            "server": {
                "env": [{"name": "ROLE_KEY", "value": arn}, {"name": "A_KEY", "value": SECRET}]
            }
        },
    ):
        document = demo(namespace, helmValues=values)
        document["metadata"]["public"] = ["password", "A_KEY"]
        text = cluster.run("plan", document).expect(0).text
        assert arn in text
        assert SECRET not in text


def test_values_that_someone_else_gave_helm_stay_hidden():
    arn = "arn:aws:iam::111122223333:role/app"
    before, after = {"role": arn, "plain": SECRET}, {"role": f"{arn}2", "token": SECRET}
    changes = diff.changed_values(before, after, are_ours=False)
    assert [(one.before, one.after) for one in changes] == [
        (arn, f"{arn}2"),
        ("(hidden)", None),
        (None, "(hidden)"),
    ]


def test_a_plan_says_what_restarts(cluster, namespace, apply):
    assert "Restarts" not in apply(demo(namespace, storePolicy="Parallel")).expect(0).text

    def plan(**changes):
        return cluster.run("plan", demo(namespace, **{"storePolicy": "Parallel"} | changes)).out

    assert "Restarts the pods of Deployment app." in plan(message="other")
    assert "Restarts the pods of StatefulSet app-store." in plan(storePolicy="OrderedReady")
    assert "Restarts no pod." in plan(helmValues={"server": {"replicaCount": 2}})


def test_a_patched_value_that_the_chart_ignores_is_reported(cluster, namespace):
    patches = [{"target": {"kind": "HelmRelease"}, "merge": {"server": {"replicas": 2}}}]
    text = cluster.run("plan", demo(namespace, patches=patches)).expect(0).text
    assert "spec.patches[0].merge.server.replicas: is ignored by chart" in text


def test_images_lists_those_of_charts_hooks_and_plain_objects():
    document = demo("any", storePolicy="Parallel", helmValues={"migration": True})
    expected = ["example.com/demo:1.0.0", "example.com/migrate", "example.com/store"]
    assert cli("images", document).expect(0).out.splitlines() == expected
    assert cli("images", document, "-o", "json").json() == {"images": expected}
