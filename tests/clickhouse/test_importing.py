"""An installation that someone else wrote is imported with nothing dropped, changed or printed."""

import pytest
import yaml

from moorage.base.objects import dig, merge, sha256
from moorage.base.trees import missing
from moorage.charts.rendering import Capabilities, Renderer
from moorage.components.clickhouse import default_profile
from moorage.components.clickhouse.server import component
from moorage.components.clickhouse.server.observed import Observed
from moorage.components.shared.importing import Running
from moorage.importing import sources, writing
from tests.clickhouse.test_server_fields import BASE, PROOFS
from tests.support.importing import assert_round_trip, from_values, move_in
from tests.support.manifests import notices, planned, rendered, with_spec
from tests.support.paths import find
from tests.support.scenes import hazards
from tests.support.upstream import EXAMPLES, real_crds

CHI, CHK = "ClickHouseInstallation", "ClickHouseKeeperInstallation"
SERVERS, KEEPER = yaml.safe_load_all("""
apiVersion: clickhouse.altinity.com/v1
kind: ClickHouseInstallation
metadata: {name: orders, namespace: shop, labels: {team: data}}
spec:
  configuration:
    zookeeper:
      nodes: [{host: chk-quorum-trio-0-0}, {host: chk-quorum-trio-0-1}]
    clusters:
      - name: live
        templates: {podTemplate: big}
        layout:
          shards: [{name: eu, replicasCount: 2}, {name: us, replicasCount: 1}]
      - name: archive
        templates: {podTemplate: big, logVolumeClaimTemplate: logs}
    users:
      loader/k8s_secret_password: shop/logins/loader
      loader/networks/ip: 10.1.0.0/16
      loader/access_management: 1
      viewer/password: {valueFrom: {secretKeyRef: {name: logins, key: viewer}}}
      viewer/profile: light
    profiles: {light/max_threads: 2}
    settings: {max_connections: 500, compression/case/method: zstd}
    files:
      config.d/disks.xml: |
        <clickhouse><storage_configuration><disks>
          <far><type>s3</type><endpoint>https://s3.example.com/orders/</endpoint></far>
        </disks></storage_configuration></clickhouse>
  templates:
    podTemplates:
      - name: spare
        spec: {containers: [{name: server, image: "clickhouse/clickhouse-server:25.3"}]}
      - name: big
        podDistribution: [{type: ShardAntiAffinity}]
        spec:
          containers:
            - name: server
              image: altinity/clickhouse-server:25.3.6
              volumeMounts: [{name: disk, mountPath: /var/lib/clickhouse}]
    volumeClaimTemplates:
      - name: logs
        spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
      - name: disk
        spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 9Gi}}}
---
apiVersion: clickhouse-keeper.altinity.com/v1
kind: ClickHouseKeeperInstallation
metadata: {name: quorum, namespace: shop}
spec:
  defaults:
    templates: {dataVolumeClaimTemplate: state}
  configuration:
    clusters: [{name: trio, templates: {podTemplate: voter}, layout: {replicasCount: 3}}]
    settings: {logger/level: warning}
  templates:
    podTemplates:
      - name: voter
        podDistribution: [{type: ClickHouseAntiAffinity}]
        spec: {containers: [{name: clickhouse-keeper, image: "clickhouse/clickhouse-keeper:25.3"}]}
    volumeClaimTemplates:
      - name: state
        spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 2Gi}}}
""")


def imported(*objects):
    running = Running(
        name="orders", namespace="shop", objects=list(map(sources.as_written, objects))
    )
    return writing.manifest_for(
        component, component.load_importer(), running, Renderer(), Capabilities()
    )


def configured(**configuration):
    return merge(SERVERS, {"spec": {"configuration": configuration}})


def spec_of(obj):
    spec = sources.without_our_keys(component.load_importer().respelt(obj)["spec"])
    for template in spec["templates"]["podTemplates"]:
        if template.get("metadata") == {"annotations": {}}:
            del template["metadata"]
    return spec


@pytest.mark.parametrize("example", sorted(EXAMPLES.glob("clickhouse*.yaml")), ids=lambda p: p.stem)
def test_an_example_survives_the_round_trip(example):
    assert_round_trip(example)


# To the importer, every source of a secret is a reference to a Secret.
_SOURCES = (".env", ".file", ".store")
DISTINCT = {
    repr((one.field, one.value, one.given)): one
    for one in PROOFS
    if not (one.covers and one.covers[0].endswith(_SOURCES))
}.values()


@pytest.mark.parametrize("proof", list(DISTINCT), ids=str)
@pytest.mark.long
def test_a_field_survives_the_round_trip(proof):
    document = with_spec(with_spec(BASE, proof.given), {proof.field: proof.value})
    # Of `backup`, only the servers' part is imported, and no field but a patch mounts its CA.
    assert_round_trip(document, typed=proof.field != "backup.s3.ca")


def test_the_specs_stay_as_they_are_and_only_the_keepers_restart_is_in_the_way():
    document = imported(SERVERS, KEEPER).manifest
    operators = {f"default/{name}": value for name, value in default_profile.CHARTS.items()}
    for found in (configured(profiles=operators), KEEPER):
        live = _with_policy(found, {"reclaimPolicy": "Retain"}, {})
        assert spec_of(find(planned(document), live["kind"])) == spec_of(live)
    spec = document["spec"]
    assert (spec["container"]["claimTemplate"], spec["cluster"]["name"]) == ("disk", "live")
    assert spec["coordination"]["keeperConfig"]["name"] == "quorum"
    assert "is replaced by" not in notices(document)
    assert spec["defaultUser"] == {"passwordType": "none", "allowNoPassword": True}
    assert hazards(None, document, live=[SERVERS, KEEPER]) == ["restart-keepers"]


def test_a_keeper_that_another_installation_uses_is_not_taken():
    document = imported(SERVERS, KEEPER, merge(SERVERS, {"metadata": {"name": "b"}})).manifest
    assert CHK not in {obj["kind"] for obj in planned(document)}
    assert hazards(None, document, live=[SERVERS]) == []


@pytest.mark.parametrize(
    ("configuration", "is_typed"),
    [
        ({"users": {"default/password": "hunter2"}}, True),
        ({"users": {"app/password": "hunter2&"}}, True),
        ({"users": {"app/password_sha256_hex": "hunter2", "app/password": "hunter2"}}, True),
        ({"users": {"app/password": "hunter2", "app/profile": "undefined"}}, True),
        ({"users": {"app.b/password": "hunter2"}}, False),
        ({"settings": {"kafka/sasl_password": "hunter2"}}, True),
        ({"zookeeper": {"identity": "app:hunter2"}}, True),
        (
            {
                "clusters": [
                    {
                        "name": "a",
                        "templates": {"podTemplate": "big"},
                        "secret": {"value": "hunter2"},
                    }
                ]
            },
            True,
        ),
        ({"clusters": [{"name": "a", "zookeeper": {"identity": "app:hunter2"}}]}, False),
        ({"files": {"a.xml": "<a><secret_access_key>hunter2</secret_access_key></a>"}}, True),
        ({"files": {"a.xml": "<a><url>https://app:hunter2@example.com</url></a>"}}, True),
        ({"files": {"a.xml": "<a><!-- <password>hunter2</password> --></a>"}}, True),
        ({"files": {"a.xml": "<a><password><![CDATA[hunter2]]></password></a>"}}, False),
        ({"files": {"a.yaml": "password: hunter2"}}, False),
    ],
)
def test_a_credential_in_clear_is_never_printed(configuration, is_typed):
    result = imported(configured(**configuration))
    assert "hunter2" not in repr(result)
    assert ("(redacted)" not in repr(result.manifest)) == is_typed


@pytest.mark.parametrize(
    ("password", "supplied", "refused"),
    [("one", "one", False), ("one", "two", True), ("a&b", sha256("a&b"), False)],
)
def test_a_password_in_clear_is_compared_with_the_one_supplied(password, supplied, refused):
    live = configured(users={"app/password": password})
    document = imported(live).manifest

    def secret_is(*asked):
        return asked == ("orders-user-app", "password", supplied)

    assert hazards(None, document, live=[live], secret_is=secret_is) == ["replace-logins"] * refused


def test_a_default_user_without_a_password_does_not_get_one_unasked():
    document = with_spec(imported(SERVERS).manifest, {"defaultUser": None})
    assert hazards(None, document, live=[SERVERS]) == ["replace-logins"]


def test_what_kubectl_installed_moves_in(cluster, monkeypatch):
    cluster.put(*real_crds("clickhouse*"))
    cluster.put_namespace("shop")
    cluster.put_secret("logins", "shop", {"viewer": "one", "loader": "two"})
    cluster.put(configured(users={"app/password": "three"}))
    monkeypatch.setenv("ORDERS_APP_PASSWORD", "three")
    document, plan = move_in(cluster, "orders", "shop")
    assert [one["kind"] for one in plan["restarts"]] == [CHI]  # its new labels reach the pods
    assert "three" not in repr((document, plan))
    live = cluster.get(CHI, "orders", "shop")
    assert live["spec"]["configuration"]["settings"] == SERVERS["spec"]["configuration"]["settings"]
    assert list(missing(spec_of(SERVERS), spec_of(live))) == []
    assert cluster.secret("orders-user-app", "shop", "password") == "three"


def _with_policy(obj, default, own):
    obj = merge(obj, {"spec": {"defaults": {"storageManagement": default}}}) if default else obj
    claims = [one | own for one in obj["spec"]["templates"]["volumeClaimTemplates"]]
    return merge(obj, {"spec": {"templates": {"volumeClaimTemplates": claims}}})


@pytest.mark.parametrize(
    ("default", "own", "is_changed"),
    [
        (None, {}, True),
        ({"provisioner": "Operator"}, {}, True),
        ({"reclaimPolicy": "Delete"}, {}, True),
        ({"reclaimPolicy": "Retain"}, {"reclaimPolicy": "Delete"}, True),
        ({"reclaimPolicy": "Delete"}, {"reclaimPolicy": "Retain"}, True),
        ({"reclaimPolicy": "Retain"}, {}, False),
    ],
)
def test_no_policy_that_deletes_volumes_is_carried_over(default, own, is_changed):
    live = [_with_policy(one, default, own) for one in (SERVERS, KEEPER)]
    result = imported(*live)
    assert "Delete" not in str(result.manifest)
    for kind in (CHI, CHK):
        assert Observed(find(planned(result.manifest), kind)).retains_volumes
        said = [one.message for one in result.notices if f"deleting {kind} " in one.message]
        assert ["Retain" in one for one in said] == [True] * is_changed
    assert hazards(None, result.manifest, live=live) == ["restart-keepers"]


@pytest.mark.long
def test_nor_is_that_of_a_charts_stateful_set(tmp_path):
    server = {"statefulSet": {"enabled": True, "pvcDeleteOnStsDelete": True}}
    server["statefulSet"]["pvcDeleteOnStsScale"] = True
    result = from_values(tmp_path, "temporal@0.73.2", {"prometheus": {"server": server}}, "t")
    policies = [
        dig(obj, "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted")
        for obj in rendered(result.manifest)
    ]
    assert set(policies) == {None, "Retain"}
    assert "pvcDeleteOnStsDelete to false" in str(result.notices)
    assert "pvcDeleteOnStsScale to false" in str(result.notices)
