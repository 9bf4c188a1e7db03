"""`upgrade` of an operator with its clusters: the order of the steps, and what each applies."""

import json

import pytest

import moorage
from moorage.base.objects import dig, merge
from moorage.components.ceph.cluster.build.blueprint import final_values
from moorage.components.ceph.cluster.build.values import image_in
from moorage.components.ceph.operations.upgrade import UPGRADER
from moorage.components.shared import common
from moorage.components.shared.upgrading import Installed
from moorage.errors import MoorageError
from tests.ceph.samples import NEWEST, OLD_CEPH, OLDEST, VERSIONS, ceph, checks, obj, rook
from tests.support.manifests import blueprint, with_spec
from tests.support.rules import pods_of
from tests.support.scenes import StaticCluster
from tests.support.upgrading import upgrade_with_kills
from tests.support.upstream import require_charts

NEW_CEPH = {"cephImage.tag": "v20.2.4", "cluster.daemonKeyGeneration": 2}
REEF = "v18.2.4"


def running(tag=OLD_CEPH, namespace="rook-ceph", generation=0, **status):
    spec = {"cephVersion": {"image": f"quay.io/ceph/ceph:{tag}"}}
    if generation:
        daemon = {"keyRotationPolicy": "KeyGeneration", "keyGeneration": generation}
        spec["security"] = {"cephx": {"daemon": daemon}}
    return obj("ceph.rook.io/v1", "CephCluster", "ceph", namespace, spec=spec, status=status)


def second(changes=None):
    document = ceph(changes, namespace="more", blockPools=[], filesystems=[], objectStores=[])
    return merge(document, {"metadata": {"name": "second"}})


def moves(documents, *live, on=OLDEST, env=(), **others_on):
    """Each with the manifest that it applies, which is thereby known to be valid."""
    manifests = {common.identity(one): one for one in moorage.load(list(documents))}
    image = f"rook/ceph:{others_on.get('rook', on)}"
    pods = pods_of({"name": "rook-ceph-operator", "image": image, "env": list(env)})
    operator = obj("apps/v1", "Deployment", "rook-ceph-operator", "rook-ceph", spec=pods)
    charts = {one: others_on.get(one.name, on) for one in manifests}
    charts = {one: chart.removeprefix("v") for one, chart in charts.items() if chart}
    installed = Installed(StaticCluster([operator, *live]), charts)

    def applied(move):
        sets = [f"{path}={json.dumps(value)}" for path, value in move.fields.items()]
        return moorage.load(manifests[move.identity], sets=sets)[0]

    return [(move, applied(move)) for move in UPGRADER.moves(list(manifests.values()), installed)]


def titles(*arguments, **options):
    return [f"{move.identity.name}: {move.title}" for move, _ in moves(*arguments, **options)]


def ceph_and_keys(manifest):
    values = final_values(manifest)
    generation = dig(values, "cephClusterSpec", "security", "cephx", "daemon", "keyGeneration")
    return image_in(values, manifest.spec.helm_chart_version), generation


def test_every_cluster_follows_the_operator_through_each_minor_and_ceph_comes_last():
    documents = [ceph(NEW_CEPH), second(NEW_CEPH), rook()]
    assert titles(documents, running(), running(REEF, "more"), on="v1.17.9") == [
        "rook: go to Rook 1.18.11",
        "ceph: go to chart 1.18.11",
        "second: go to chart 1.18.11",
        "second: go to Ceph v19.2.3",
        "rook: go to Rook 1.19.10",
        "ceph: go to chart 1.19.10",
        "second: go to chart 1.19.10",
        "rook: go to Rook 1.20.6",
        "ceph: go to chart 1.20.6",
        "second: go to chart 1.20.6",
        "ceph: go to Ceph v20.2.4, with new daemon keys",
        "second: go to Ceph v20.2.4, with new daemon keys",
    ]


def test_an_early_patch_of_1_19_is_raised_and_a_lagging_cluster_catches_up_first():
    documents = [rook(), ceph({"cephImage.tag": OLD_CEPH})]
    assert titles(documents, running(), on="v1.19.2", ceph="v1.17.9") == [
        "ceph: go to chart 1.18.11",
        "rook: go to Rook 1.19.10",
        "ceph: go to chart 1.19.10",
        "rook: go to Rook 1.20.6",
        "ceph: go to chart 1.20.6",
    ]


def test_the_ceph_between_is_never_newer_than_the_one_asked_for():
    documents = [rook(), ceph({"cephImage.tag": "v19.2.1"})]
    steps = moves(documents, running(REEF), on="v1.18.11")
    assert (steps[0][0].title, steps[-1][0].title) == ("go to Ceph v19.2.1", "go to chart 1.20.6")
    assert steps[-1][0].fields == {}


@pytest.mark.parametrize(
    ("live", "expected"),
    [
        (running("v20.2.4", generation=1), ["ceph: make new daemon keys"]),
        (running("v20.2.4", generation=2), []),
    ],
)
def test_only_what_is_left_is_done(live, expected):
    assert titles([rook(), ceph(NEW_CEPH)], live, on=NEWEST) == expected


def test_a_downgrade_gets_no_steps_so_that_its_hazard_refuses_it():
    documents = [rook(operatorVersion=OLDEST), ceph(helmChartVersion=OLDEST)]
    assert titles(documents, running(), on=NEWEST) == []


_ROTATION = {"cephx": {"daemon": {"keyRotationPolicy": "KeyGeneration", "keyGeneration": 2}}}
_AS_VALUES = {"cephImage": {"tag": "v20.2.4"}, "cephClusterSpec": {"security": _ROTATION}}


@pytest.mark.parametrize(
    "changes",
    [
        NEW_CEPH,
        NEW_CEPH | {"imageRegistry": "mirror.example.com"},
        {"helmValues": _AS_VALUES},
        {"patches": [{"target": {"kind": "HelmRelease"}, "merge": _AS_VALUES}]},
    ],
)
def test_ceph_and_its_keys_stay_until_the_last_step_however_they_are_written(changes):
    *before, last = (ceph_and_keys(one) for _, one in moves([ceph(changes)], running()))
    assert before == [(f"quay.io/ceph/ceph:{OLD_CEPH}", None)] * 4
    assert (last[0].partition("/")[2], last[1]) == ("ceph/ceph:v20.2.4", 2)


def test_a_key_generation_that_runs_is_kept_on_the_way():
    document = ceph(NEW_CEPH | {"cluster.daemonKeyGeneration": 3})
    steps = moves([document], running(generation=2), on="v1.18.11")
    assert [ceph_and_keys(one)[1] for _, one in steps] == [2, 2, 3]


def test_what_is_meant_for_the_last_operator_waits_for_it():
    values = {"drivers": {"rbd": {"grpcTimeout": 60}}}
    patch = {"target": {"kind": "HelmRelease", "name": "ceph-csi-drivers"}, "merge": values}
    pinned = {"image": {"tag": NEWEST}, "logLevel": "DEBUG"}
    steps = moves([rook(driversHelmValues=values, patches=[patch], helmValues=pinned)])
    for (_, manifest), version in zip(steps, reversed(VERSIONS[:-1]), strict=True):
        operator, *drivers = blueprint(manifest).releases()
        assert (operator.chart.version, operator.merged_values["logLevel"]) == (version, "DEBUG")
        assert dig(operator.merged_values, "image", "tag") == (NEWEST if drivers else None)
        assert not [one for one in manifest.notices if "driversHelmValues" in one.field]
    assert dig(drivers[0].merged_values, "drivers", "rbd", "grpcTimeout") == 60
    assert "keep both until the upgrade has ended" in steps[0][0].note


def test_driver_settings_that_1_20_ignores_are_named():
    settings = {"grpcTimeoutInSeconds": 60, "cephcsi": {"repository": "mine"}}
    steps = moves([rook(helmValues={"csi": settings})])
    assert "helmValues.csi: grpcTimeoutInSeconds. " in steps[-1][0].note


def test_a_cluster_that_is_left_out_stops_it_until_it_is_added():
    live = running(), running(namespace="more")
    with pytest.raises(MoorageError, match=r"(?s)cluster more/ceph,.*Add its manifest"):
        moves([rook(), ceph()], *live)
    with pytest.raises(MoorageError, match="apply --adopt"):
        moves([rook(), ceph(), second()], *live, second=None)
    assert "second: go to chart 1.17.9" in titles([rook(), ceph(), second()], *live)
    unwatched = [{"name": "ROOK_CURRENT_NAMESPACE_ONLY", "value": "true"}]
    assert titles([rook(), ceph()], *live, env=unwatched)


@pytest.mark.parametrize(
    ("report", "named"),
    [
        *((checks(name), name) for name in ("PG_AVAILABILITY", "PG_DEGRADED", "OSD_DOWN")),
        (checks("MON_DOWN", "OSD_NEARFULL"), "reports MON_DOWN, so"),
        (checks(errors=["OSD_FULL"]), "rook-ceph/ceph reports OSD_FULL"),
        (checks("OSD_NEARFULL", errors=["AUTH_INSECURE_SERVICE_KEY_TYPE"]), ""),
    ],
)
def test_a_degraded_ceph_stops_its_own_steps_and_its_operators(report, named):
    live = StaticCluster([running(ceph=report), running(namespace="more")])
    for document, words in ((rook(), named), (ceph(), named), (second(), "")):
        obstacle = UPGRADER.obstacle(moorage.load(document)[0], live)
        assert words in obstacle if words else not obstacle


def test_there_is_no_way_from_a_rook_before_the_known_charts():
    assert titles([rook()], on="v1.15.9")[0] == "rook: go to Rook 1.16.6"
    with pytest.raises(MoorageError, match="Take it that far with Helm"):
        moves([rook()], on="v1.14.9")


@pytest.mark.long
def test_one_command_takes_every_step_though_it_is_killed_in_each(empty_cluster):
    require_charts(*(f"rook-ceph{part}-{one}" for one in VERSIONS for part in ("", "-cluster")))
    cluster, operator = empty_cluster, rook(crdsEnabled=True, createNamespace=True)
    old = with_spec(operator, {"operatorVersion": OLDEST})
    first = ceph({"cephImage.tag": REEF}, helmChartVersion=OLDEST)
    cluster.sandboxed("apply", old, first, "--yes").expect(0)
    operator = with_spec(operator, {"driversHelmValues.drivers.rbd.grpcTimeout": 60})
    final = [operator, ceph(NEW_CEPH)]
    with cluster.unwritten():
        refusal = cluster.sandboxed("apply", *final, "--yes").expect(3).text
        assert "rook:skip-rook-version" in refusal
        assert "ceph:skip-rook-version" in refusal
        assert "\n    moorage upgrade /" in refusal
        assert "Add its manifest" in cluster.sandboxed("upgrade", operator, "--yes").expect(1).err
        old_keys = cluster.sandboxed("upgrade", operator, ceph(), "--yes").expect(3)
        assert "ceph:unrotated-keys" in old_keys.text

    shown, finished = upgrade_with_kills(cluster, final)
    assert shown == finished
    assert [title.split()[4].rstrip(",") for title in finished] == [
        *("1.17.9", "1.17.9", "1.18.11", "1.18.11", "v19.2.3"),
        *("1.19.10", "1.19.10", "1.20.6", "1.20.6", "v20.2.4"),
    ]
    cluster.sandboxed("plan", *final, "--detailed-exitcode").expect(0)


@pytest.mark.long
def test_no_step_starts_on_a_degraded_ceph(empty_cluster, monkeypatch):
    require_charts(*(f"rook-ceph{part}-{one}" for one in VERSIONS for part in ("", "-cluster")))
    cluster, operator = empty_cluster, rook(crdsEnabled=True, createNamespace=True)
    old = with_spec(operator, {"operatorVersion": "v1.19.10"}), ceph(helmChartVersion="v1.19.10")
    cluster.sandboxed("apply", *old, "--yes").expect(0)
    monkeypatch.setenv("MOORAGE_SANDBOX", str(cluster.folder))

    def report(*names):
        live = cluster.get("CephCluster", "ceph", "rook-ceph")
        for value in (None, checks(*names)):
            cluster.edit(live, {"status": {"ceph": value}}, "status")

    def upgrade(on_event, **options):
        target = moorage.Target(sandbox=True)
        return moorage.upgrade([operator, ceph()], target, progress=on_event, **options)

    report("PG_DEGRADED")
    with cluster.unwritten():
        refusal = cluster.sandboxed("upgrade", operator, ceph(), "--yes").expect(1)
    assert "reports PG_DEGRADED" in " ".join(refusal.err.split())

    report()
    with pytest.raises(moorage.UpgradeFailed) as stopped:
        upgrade(lambda event: event.subject == "step 2 of 2" and report("MON_DOWN"), timeout=5)
    assert "not started: the Ceph cluster rook-ceph/ceph reports MON_DOWN" in str(stopped.value)
    assert cluster.releases()["rook-ceph/ceph"] == 1

    def degrades_for_a_while(event):
        if event.subject == "step 1 of 1":
            report("OSD_DOWN")
        elif "OSD_DOWN" in event.detail:
            report()

    report()
    assert [step.state for step in upgrade(degrades_for_a_while).steps] == ["done"]
