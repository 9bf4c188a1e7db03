"""The Keeper and the interserver port are closed by default, and nobody is cut off in silence."""

import json
import re

import pytest
import yaml

import moorage
from moorage.base.objects import merge
from moorage.blueprint import Hazard
from moorage.components.clickhouse.server.build.network import admits
from moorage.components.clickhouse.server.object_kinds.restarts import restarts_pods
from moorage.components.clickhouse.watching import OPERATOR_LABELS
from moorage.manifest.stored import with_defaults_of_format_2
from tests.clickhouse import test_hazards
from tests.clickhouse.test_hazards import external
from tests.released.release import LAST, run_release, unpack
from tests.support.manifests import blueprint, manifest, planned, with_spec
from tests.support.paths import find
from tests.support.scenes import findings, hazards
from tests.support.upstream import real_crds

BASE = with_spec(test_hazards.BASE, {"cluster.interserverCredentials": "required"})
SERVERS, KEEPERS = "NetworkPolicy/clickhouse-db", "NetworkPolicy/keeper-db-keeper"
OWN = {"clickhouse.altinity.com/chi": "db"}
OPERATOR = manifest("KubernetesAltinityOperator", "op", {"namespace": "ops"})
NARROW = {"networkPolicy.allowFrom": [{"namespace": "apps"}, {"cidr": "10.0.0.0/8"}]}


def other(*nodes, **changes):
    named = merge(BASE, {"metadata": {"name": "other"}})
    return with_spec(named, external(*nodes) | {"namespace": "far"} | changes)


def without_policies(document):
    return [obj for obj in planned(document) if obj["kind"] not in ("NetworkPolicy", "Namespace")]


def open_ports(policy):
    ports = [
        one for rule in policy["spec"]["ingress"] if "from" not in rule for one in rule["ports"]
    ]
    return {n for one in ports for n in range(one["port"], one.get("endPort", one["port"]) + 1)}


def followed(document, advice, line=0):
    field, value = re.findall(r"spec\.(networkPolicy\.\w+): (\[.*\]|anyone)", advice)[line]
    return with_spec(document, {field: yaml.safe_load(value)})


@pytest.mark.parametrize("fields", [{}, {"networkPolicy.allowFrom": "anyone"}])
def test_a_stranger_reaches_all_but_the_keeper_and_the_interserver_port(fields):
    objects = planned(with_spec(BASE, fields))
    servers, keepers = find(objects, SERVERS), find(objects, KEEPERS)
    assert set(range(1, 65536)) - open_ports(servers) == {9009}
    assert open_ports(keepers) == set()
    for policy, port in ((servers, 9009), (keepers, 2181)):
        assert admits(policy, port, "db", OWN)
        assert not admits(policy, port, "db", {})
        assert not admits(policy, port, "far", OWN)


def test_another_interserver_port_is_the_one_that_closes():
    policy = find(planned(with_spec(BASE, {"settings.interserver_http_port": 9010})), SERVERS)
    assert {9009, 9010} - open_ports(policy) == {9010}


def test_the_keepers_metrics_stay_open():
    document = with_spec(BASE, {"monitors": {"enabled": True, "keepers": True}})
    assert open_ports(find(planned(document), KEEPERS)) == {9363}


def test_the_operator_is_admitted_from_its_own_namespace_only():
    idle = manifest("KubernetesAltinityOperator", "idle", {"watchNamespaces": ["far"]})
    objects = planned([with_spec(BASE, NARROW), OPERATOR, idle])
    for name, port in ((SERVERS, 8123), (KEEPERS, 2181)):
        policy = find(objects, name)
        homes = [ns for ns in ("ops", "idle", "ci") if admits(policy, port, ns, OPERATOR_LABELS[0])]
        assert homes == ["ops"]


def test_an_unknown_operator_reaches_only_the_ports_that_ask_for_a_password():
    objects = planned(with_spec(BASE, NARROW))
    for labels in OPERATOR_LABELS:
        assert admits(find(objects, SERVERS), 8123, "ci", labels)
        assert not admits(find(objects, SERVERS), 9009, "ci", labels)
        assert not admits(find(objects, KEEPERS), 2181, "ci", labels)


def test_a_shared_keeper_needs_to_know_the_operator_that_makes_its_roots(tmp_path):
    shared = with_spec(BASE, NARROW | {"networkPolicy.allowPeersFrom": [{"namespace": "far"}]})
    with pytest.raises(moorage.ManifestError, match="operatorNamespace: is required"):
        moorage.export("tofu", shared, tmp_path)
    assert moorage.export(
        "tofu", with_spec(shared, {"networkPolicy.operatorNamespace": "ops"}), tmp_path
    )


@pytest.mark.parametrize("node", ["keeper-db-keeper.db", "chk-db-keeper-default-0-1.db.svc"])
def test_a_user_of_the_keeper_is_named_and_can_be_admitted(node):
    scene = {"live": without_policies(BASE), "cluster": planned(other(node)), "sandbox": True}
    (found,) = findings(None, BASE, **scene)
    assert found.name == "keeper-in-use"
    admitting = followed(BASE, found.advice)
    assert hazards(None, admitting, **scene) == []
    assert hazards(admitting, BASE, cluster=scene["cluster"]) == ["keeper-in-use"]


def test_a_new_user_of_a_closed_keeper_is_told_the_line():
    user = other("keeper-db-keeper.db")
    (found,) = findings(None, user, cluster=planned(BASE), sandbox=True)
    peer = yaml.safe_load(found.fix.partition("allowPeersFrom: ")[2])
    admitting = with_spec(BASE, {"networkPolicy.allowPeersFrom": [peer]})
    assert findings(None, user, cluster=planned(admitting), sandbox=True) == []


def assert_both_lines_lead_on(document, **scene):
    """Returns the manifest that keeps what runs."""
    (found,) = (one for one in findings(None, document, **scene) if isinstance(one, Hazard))
    assert found.name == "changed-default"
    for line in (0, 1):
        assert hazards(None, followed(document, found.advice, line), **scene) == []
    return followed(document, found.advice)


def test_replicas_in_another_installation_are_not_cut_off():
    top = {"coordination.externalConfig.root": "/"}
    ours = with_spec(BASE, external("zk.shared") | top)
    neighbour = planned(other("zk.shared", **top))
    kept = assert_both_lines_lead_on(ours, live=without_policies(ours), cluster=neighbour)
    assert admits(find(planned(kept), SERVERS), 9009, "far", dict.fromkeys(OWN, "other"))
    assert hazards(ours, ours, cluster=neighbour) == []
    apart = planned(other("zk.shared"))
    assert hazards(None, ours, live=without_policies(ours), cluster=apart) == []


@pytest.mark.parametrize("clients", [[], NARROW["networkPolicy.allowFrom"]])
def test_closed_client_ports_do_not_open_in_silence(clients):
    closed = with_spec(BASE, {"networkPolicy.allowFrom": clients})
    live = [obj for obj in planned(closed) if obj["kind"] != "Namespace"]
    kept = assert_both_lines_lead_on(with_spec(BASE, {"networkPolicy": {}}), live=live)
    assert planned(kept) == planned(closed)


def test_a_block_that_named_no_client_stays_closed_in_a_record_and_stops_an_export(tmp_path):
    document = with_spec(BASE, {"networkPolicy": {}})
    assert open_ports(find(planned(with_defaults_of_format_2(document)), SERVERS)) == set()
    with pytest.raises(moorage.ManifestError, match="allowFrom: must be written out"):
        moorage.export("tofu", document, tmp_path)


def test_someone_elses_policy_is_not_undone_in_silence():
    def theirs(selector):
        head = {"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy"}
        metadata = {"name": "theirs", "namespace": "db"}
        return [head | {"metadata": metadata, "spec": {"podSelector": selector}}]

    live = without_policies(BASE)
    chosen = {"matchExpressions": [{"key": "clickhouse.altinity.com/chi", "operator": "Exists"}]}
    for selector in ({}, chosen):
        kept = assert_both_lines_lead_on(BASE, live=live, cluster=theirs(selector))
        assert open_ports(find(planned(kept), SERVERS)) == set()
    assert hazards(None, BASE, live=live, cluster=theirs({"matchLabels": {"a": "b"}})) == []


@pytest.mark.parametrize(
    ("fields", "tried"),
    [
        ({}, ["keeper-db-keeper.db.svc.cluster.local:2181", "chi-db-db-0-0:9000"]),
        ({"cluster": {}} | NARROW, ["chi-db-db-0-0:9009", ""]),
    ],
)
def test_verify_ends_by_trying_a_closed_port_as_a_stranger(fields, tried):
    *_, last = blueprint(with_spec(BASE, fields)).verification()
    pod = last.job["spec"]["template"]
    assert last.is_advice
    assert pod["spec"]["containers"][0]["command"][-2:] == tried
    assert not pod.get("metadata", {}).get("labels")


def test_a_port_that_is_open_by_choice_says_nothing_of_the_network():
    checks = blueprint(with_spec(BASE, {"networkPolicy.allowPeersFrom": "anyone"})).verification()
    assert [one.is_advice for one in checks] == [False, False]


@pytest.mark.long
def test_what_the_last_release_applied_is_closed_with_no_restart(cluster, namespace, tmp_path):
    cluster.put(*real_crds("clickhouse*"))
    spec = {"namespace": namespace, "createNamespace": True, "version": "25.8"}
    spec["cluster"] = {"isEnabled": True, "replicaCount": 2}
    silent, file = manifest("KubernetesClickHouse", "db", spec), tmp_path / "db.yaml"
    file.write_text(json.dumps(silent))
    run_release(unpack(LAST, tmp_path), cluster, "apply", "--yes", "--sandbox", file)
    before = cluster.get("ClickHouseInstallation", "db", namespace)
    assert "interserverCredentials: none" in cluster.sandboxed("plan", file).expect(3).text
    kept = with_spec(silent, {"cluster.interserverCredentials": "none"})
    cluster.sandboxed("apply", "--yes", kept).expect(0)
    cluster.sandboxed("plan", "--detailed-exitcode", kept).expect(0)
    assert set(cluster.names("NetworkPolicy", namespace)) == {"clickhouse-db", "keeper-db-keeper"}
    by_name = ("KubernetesClickHouse/db", "-n", namespace)
    cluster.sandboxed("rollback", "--yes", "--to", "1", *by_name).expect(0)
    assert not restarts_pods(before, cluster.get("ClickHouseInstallation", "db", namespace))
