"""Queries return what they do on stock ClickHouse, under moorage's operator and anyone else's."""

import socket
from xml.etree import ElementTree

import pytest

import moorage
from moorage.base.objects import dig, matching
from moorage.blueprint import Scene
from moorage.blueprint.masking import without_tokens
from moorage.components.clickhouse import default_profile
from moorage.components.clickhouse.server.object_kinds.restarts import restarts_pods
from moorage.run import order
from tests.clickhouse import engine
from tests.clickhouse.test_importing import SERVERS, imported
from tests.support.importing import from_values
from tests.support.manifests import manifest, planned, rendered, with_spec
from tests.support.paths import find
from tests.support.scenes import StaticCluster

CHI, FILE = "ClickHouseInstallation", default_profile.FILE
FINAL = "do_not_merge_across_partitions_select_final"
STOCK = {f"default/{FINAL}": "0", "default/prefer_localhost_replica": "1"}
DB = manifest("KubernetesClickHouse", "db", {"version": "25.8"})
OURS = manifest("KubernetesAltinityOperator", "op")
CHARTS = with_spec(
    OURS,
    {"patches": [{"target": {"kind": "HelmRelease"}, "merge": {"configs": {"usersdFiles": None}}}]},
)


def users_files(operator):
    return find(rendered(operator), "ConfigMap/op-usersd-files")["data"]


def operators_profile(operator):
    root = ElementTree.fromstring(users_files(operator)[FILE])
    return {f"default/{one.tag}": one.text for one in root.find("profiles/default")}


def profiles(obj):
    return dig(obj, "spec", "configuration", "profiles", default={})


def blueprint_in(cluster, document=DB):
    def ask(place, lookup):
        return matching(cluster, [lookup.query])

    return order.assemble(moorage.load(document), ask=ask)[0].blueprint


def applied(document, live=None, cluster=()):
    (servers,) = (one for one in blueprint_in(cluster, document).resources() if one.ref.kind == CHI)
    return servers.settle(without_tokens(servers.body), live)


def results(profile):
    """The rows of an updated order, and how many of an insert through a Distributed table show."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        port, replica = reserved.getsockname()[1], "remote_servers/own/shard/replica"
        settings = {"tcp_port": port, f"{replica}/host": "127.0.0.1", f"{replica}/port": port}
        with engine.started({"profiles": profile, "settings": settings}) as ask:
            ask("CREATE DATABASE d")
            ask(
                "CREATE TABLE d.orders (id UInt8, state String, month UInt8) "
                "ENGINE ReplacingMergeTree(month) PARTITION BY month ORDER BY id"
            )
            ask("INSERT INTO d.orders VALUES (1, 'open', 1), (1, 'paid', 2)")
            states = ask("SELECT state FROM d.orders FINAL ORDER BY month").split()
            ask("CREATE TABLE d.everywhere AS d.orders ENGINE Distributed(own, d, orders)")
            ask("SYSTEM STOP DISTRIBUTED SENDS")
            ask("INSERT INTO d.everywhere VALUES (2, 'open', 1)")
            return states, ask("SELECT count() FROM d.orders WHERE id = 2")


def test_the_engine_gives_stock_results_under_either_operator():
    assert results(operators_profile(CHARTS)) == (["open", "paid"], "0")
    assert results({}) == (["paid"], "1")
    for operator in (OURS, CHARTS):
        own = profiles(find(planned([operator, DB]), CHI))
        assert results(operators_profile(operator) | own) == (["paid"], "1")


def test_the_rest_of_the_charts_profile_stays():
    charts = operators_profile(CHARTS)
    assert operators_profile(OURS) == {key: charts[key] for key in charts.keys() - STOCK.keys()}


def test_an_installation_corrects_only_what_its_operator_may_set():
    assert profiles(find(planned(DB), CHI)) == STOCK
    assert profiles(find(planned([OURS, DB]), CHI)) == {}
    assert profiles(find(planned([with_spec(OURS, {"watchNamespaces": ["b"]}), DB]), CHI)) == STOCK
    assert profiles(applied(DB, cluster=rendered(OURS))) == {}
    assert profiles(applied(DB, cluster=rendered(CHARTS))) == STOCK


IN_A_FILE = f"<clickhouse><profiles><default><{FINAL}>1</{FINAL}></default></profiles></clickhouse>"


@pytest.mark.parametrize(
    ("spec", "value"),
    [
        ({f"profiles.default.{FINAL}": 1}, "1"),
        ({"profiles": {"default": {"profile": "fast"}, "fast": {FINAL: 1}}}, None),
        ({"files": {"users.d/a.xml": IN_A_FILE}}, None),
    ],
)
def test_whoever_asks_for_the_faster_final_keeps_it(spec, value):
    assert profiles(find(planned(with_spec(DB, spec)), CHI)).get(f"default/{FINAL}") == value


def test_so_does_whoever_asks_for_it_in_a_file_of_the_operator():
    operator = with_spec(OURS, {"helmValues.configs.usersdFiles": {"03-ours.xml": IN_A_FILE}})
    assert profiles(find(planned([operator, DB]), CHI)) == {}


def test_running_servers_get_it_without_a_restart():
    live = applied(DB, cluster=rendered(OURS))
    assert profiles(applied(DB, live)) == STOCK
    assert not restarts_pods(live, applied(DB, live))


def test_servers_that_any_task_restarts_get_it_with_their_next_change():
    document = with_spec(DB, {"secretSettings.token": "x"})
    live = applied(document, cluster=rendered(OURS))
    assert applied(document, live) == live
    scene = Scene(live=[live], desired=[live], cluster=StaticCluster(), sandbox=True)
    (said,) = (one for rule in blueprint_in((), document).rules for one in rule(scene))
    assert f"{FINAL}: 0" in said.fix
    asked = with_spec(document, {"profiles.default": default_profile.STOCK})
    for changed in (asked, with_spec(document, {"logging.level": "debug"})):
        assert profiles(applied(changed, live)) == STOCK
    corrected = applied(document)
    assert applied(document, corrected, cluster=rendered(OURS)) == corrected


@pytest.mark.parametrize("operator", [OURS, CHARTS], ids=["ours", "the chart's"])
def test_an_imported_installation_keeps_its_results_under_either_operator(operator):
    made = {"apiVersion": "v1", "kind": "ConfigMap", "data": users_files(operator)}
    made["metadata"] = {"name": "chi-orders-common-usersd", "namespace": "shop"}
    document = imported(SERVERS, made).manifest
    runs = STOCK | operators_profile(operator)
    for then in (OURS, CHARTS):
        own = profiles(find(planned([then, document]), CHI))
        assert (STOCK | operators_profile(then) | own).items() >= runs.items()


def test_an_imported_operator_keeps_its_profile(tmp_path):
    result = from_values(
        tmp_path, "altinity-clickhouse-operator@0.25.6", {"fullnameOverride": "op"}, "op"
    )
    assert operators_profile(result.manifest) == operators_profile(CHARTS)
    assert FINAL in str(result.notices)
