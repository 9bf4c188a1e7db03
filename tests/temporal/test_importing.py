"""`import` of a temporal release."""

import json

import pytest

from moorage.base import environment
from moorage.base.trees import missing
from moorage.charts.documents import read_yaml
from moorage.components.temporal.dynamic.advisories import PROVIDERS
from tests.support.cli import cli
from tests.support.importing import assert_round_trip, move_in
from tests.support.manifests import rendered, with_spec
from tests.support.paths import at
from tests.support.upstream import EXAMPLES, require_charts
from tests.temporal.samples import DYNAMIC, NEW, OLD, temporal
from tests.temporal.test_temporal_fields import PROOFS

PASSWORD = "a-password-in-clear"
LOCKED = {
    "securityContext": {
        "runAsNonRoot": True,
        "runAsUser": 1234,
        "seccompProfile": {"type": "RuntimeDefault"},
    }
}


def sql(name, **more):
    place = {"pluginName": "mysql8", "connectAddr": "mysql.data:3307", "connectProtocol": "tcp"}
    return {"sql": place | {"databaseName": name, "user": "flows", **more}}


def values(default, visibility, **server):
    stores = {"datastores": {"default": default, "visibility": visibility}, "numHistoryShards": 64}
    return {"server": {"config": {"persistence": stores}, **server}}


def imported(tmp_path, given, version=NEW):
    require_charts(f"temporal-{version}")
    (tmp_path / "values.yaml").write_text(json.dumps(given))
    return cli("import", "--values", tmp_path / "values.yaml", "--chart", f"temporal@{version}")


@pytest.mark.parametrize("file", sorted(EXAMPLES.glob("temporal*.yaml")), ids=lambda one: one.name)
def test_an_example_is_imported_as_it_was_deployed(file):
    assert_round_trip(file)


@pytest.mark.parametrize(
    ("version", "proof"), [(version, one) for version in PROOFS for one in PROOFS[version]], ids=str
)
@pytest.mark.long
def test_a_field_is_imported_as_it_was_deployed(version, proof):
    document = with_spec(temporal(proof.given, version=version), {proof.field: proof.value})
    assert_round_trip(document)


@pytest.mark.long
def test_a_release_moves_in_with_every_setting(cluster):
    require_charts(f"temporal-{NEW}")
    login = {
        "existingSecret": "db",
        "maxConns": 7,
        "connectAttributes": {"tx_isolation": "READ-COMMITTED"},
    }
    given = values(
        sql("flows", **login),
        sql("lists", **login),
        replicaCount=2,
        tolerations=[{"key": "dedicated", "operator": "Exists"}],
        additionalEnv=[{"name": "NODE", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}}],
        history={"podDisruptionBudget": {"minAvailable": 1}},
        **LOCKED,
    )
    given["web"] = {"ingress": {"enabled": True, "hosts": ["a.example.com/ui", "b.example.com"]}}
    given["serviceAccount"] = {
        "create": True,
        "extraAnnotations": {"iam.example.com/role": "flows"},
    }
    cluster.put_namespace("flows")
    cluster.put_secret("db", "flows", {"password": "text"})
    cluster.put(
        {
            "apiVersion": "v1",
            "kind": "ServiceAccount",
            "metadata": {"name": "main-temporal", "namespace": "flows"},
        }
    )
    chart = next(environment.charts_folder().glob(f"temporal-{NEW}*"))
    cluster.helm(
        "install", "main", chart, "-n", "flows", "--no-hooks", "--values=-", stdin=json.dumps(given)
    )

    def live():
        kinds = ("Deployment", "Service", "Ingress", "PodDisruptionBudget")
        found = [obj for kind in kinds for obj in cluster.list(kind, "flows")]
        return {(obj["kind"], obj["metadata"]["name"]): obj["spec"] for obj in found}

    def config():
        return cluster.get("ConfigMap", "main-temporal-config", "flows")["data"][
            "config_template.yaml"
        ]

    before, config_before = live(), config()
    lacking = temporal({"helmValues.fullnameOverride": ""}, namespace="flows", name="main")
    refusal = " ".join(cluster.sandboxed("plan", lacking, "--adopt").expect(3).text.split())
    for setting in ("web", "server.tolerations", "server.replicaCount", "podDisruptionBudget"):
        assert setting in refusal.partition("would drop:")[2]

    move_in(cluster, "main", "flows", sandbox=True)
    after = live()
    for spec in (*before.values(), *after.values()):  # the shims are gone, and these with them
        pod = spec.get("template", {}).get("spec", {})
        for holder in (pod, *pod.get("containers", ())):
            for key in ("volumes", "volumeMounts"):
                holder[key] = [one for one in holder.get(key, ()) if one["name"] != "shims"]
    lost = {path[-1] for key, spec in before.items() for path in missing(spec, after[key])}
    assert lost == {"checksum/config"}  # it covers the ConfigMap's labels too
    assert set(config_before.splitlines()) <= set(config().splitlines())
    account = cluster.get("ServiceAccount", "main-temporal", "flows")
    assert account["metadata"]["annotations"] == {"iam.example.com/role": "flows"}


def test_passwords_in_clear_become_references(tmp_path):
    keys = [{"name": "AWS_SECRET_ACCESS_KEY", "value": f"{PASSWORD}3"}, {"name": "A", "value": "b"}]
    given = values(
        sql("a", password=PASSWORD), sql("b", password=f"{PASSWORD}2"), additionalEnv=keys
    )
    outcome = imported(tmp_path, given).expect(0)
    assert PASSWORD not in outcome.text
    assert "(redacted)" not in outcome.text
    for needless in ("does not keep", "Remove one of the two"):
        assert needless not in outcome.err
    (document,) = read_yaml(outcome.out, "")
    variable = at([document], "KubernetesTemporal:spec.database.externalDatabase.password.env")
    for advice in (variable, "generic temporal-visibility-password", "generic temporal-imported"):
        assert advice in outcome.err


@pytest.mark.parametrize("own", [[], [{"value": ["k8s"], "constraints": {"namespace": "a"}}]])
def test_the_setting_that_allows_no_provider_is_added_with_a_note(tmp_path, own):
    stores = (sql(name, existingSecret="db") for name in "ab")
    given = values(*stores, dynamicConfig={PROVIDERS: own} if own else {})
    outcome = imported(tmp_path, given).expect(0)
    (document,) = read_yaml(outcome.out, "")
    assert at(rendered(document), DYNAMIC.replace("/t-", "/temporal-"))[PROVIDERS] == [
        *own,
        {"value": ["none"]},
    ]
    assert PROVIDERS in outcome.err
    assert "does not keep" not in outcome.err


def test_the_charts_own_stores_stay_in_the_release(tmp_path):
    off = {name: {"enabled": False} for name in ("prometheus", "grafana")}
    outcome = imported(tmp_path, off, OLD).expect(0)
    (document,) = read_yaml(outcome.out, "")
    names = [obj["metadata"]["name"] for obj in rendered(document) if obj["kind"] == "StatefulSet"]
    assert sorted(names) == ["elasticsearch-master", "temporal-cassandra"]


@pytest.mark.parametrize(
    ("version", "message"),
    [("0.46.2", "to 0.52.0, then 0.55.0, then 0.62.0"), ("2.0.0", "It is tested with 0.62.0")],
)
def test_an_unknown_chart_is_refused_with_the_way_on(version, message):
    outcome = cli("import", "--values", __file__, "--chart", f"temporal@{version}").expect(1)
    assert message in " ".join(outcome.err.split())


@pytest.mark.long
def test_a_cpu_that_is_a_number_becomes_a_field_alone(tmp_path):
    login, resources = {"existingSecret": "db"}, {"requests": {"cpu": 0.5}, "limits": {"cpu": 2}}
    given = values(sql("a", **login), sql("b", **login), resources=resources)
    outcome = imported(tmp_path, given).expect(0)
    (document,) = read_yaml(outcome.out, "")
    assert document["spec"]["services"]["history"]["resources"] == {
        "requests": {"cpu": "0.5"},
        "limits": {"cpu": "2"},
    }
    assert "resources" not in json.dumps(
        [document["spec"].get(k) for k in ("helmValues", "patches")]
    )
    assert "Remove one of the two" not in outcome.err


@pytest.mark.long
@pytest.mark.parametrize(
    ("server", "cause"),
    [
        ({"image": "temporalio/server"}, ".Values.server.image.repository"),
        ({"additionalEnv": {"A": "b"}}, "does not render"),
        ({"dynamicConfig": {"frontend.rps": [5]}}, "is not a list of `value` and `constraints`"),
    ],
)
def test_a_value_of_the_wrong_shape_is_refused_with_its_cause(tmp_path, server, cause):
    login = {"existingSecret": "db"}
    outcome = imported(tmp_path, values(sql("a", **login), sql("b", **login), **server))
    assert cause in " ".join(outcome.expect(1).err.split())


def test_a_bare_n_is_false_as_it_is_to_helm(tmp_path):
    require_charts(f"temporal-{NEW}")
    stores = values(sql("a", existingSecret="a"), sql("b", existingSecret="a"))
    file = tmp_path / "values.yaml"
    file.write_text(f"server: {json.dumps(stores['server'])}\nweb: {{enabled: n}}")
    said = cli("import", "t", "--values", file, "--chart", f"temporal@{NEW}").expect(0).out
    names = [obj["metadata"]["name"] for obj in rendered(read_yaml(said, "")[0])]
    assert not any(name.endswith("-web") for name in names)
