"""`upgrade` of a Temporal, and the spelling of `helmValues` on the way."""

from types import SimpleNamespace

import pytest

import moorage
from moorage.blueprint.operations import ApplyManifest
from moorage.components.shared.upgrading import Installed
from moorage.components.temporal.operations.upgrade import UPGRADER, respelt
from moorage.components.temporal.versions import CHART_VERSIONS
from moorage.operations.steps import task
from tests.support.manifests import blueprint, rendered
from tests.support.paths import at
from tests.support.scenes import StaticCluster
from tests.support.upgrading import upgrade_with_kills
from tests.support.upstream import require_charts
from tests.temporal.samples import CONFIG, DEFAULT, NEW, OLD, temporal

OLD_VALUES = {
    "grafana": {"enabled": False},
    "server": {
        "internalFrontend": {"enabled": True},
        "metrics": {"tags": {"team": "a"}},
        "config": {"persistence": {"default": {"sql": {"database": "main", "maxConns": 7}}}},
    },
    "schema": {"setup": {"backoffLimit": 3}},
}


@pytest.mark.parametrize("version", [OLD, NEW])
def test_moved_values_have_the_same_effect_on_either_chart(version):
    values, _ = respelt(respelt(OLD_VALUES, NEW)[0], version)
    objects = rendered(temporal({"helmValues": values}, version=version))
    assert at(objects, f"{DEFAULT}.sql.maxConns") == 7
    assert at(objects, f"{DEFAULT}.sql.databaseName") == "main"
    assert at(objects, f"{CONFIG}.global.metrics.tags.team") == "a"
    assert at(objects, "Deployment/t-internal-frontend:spec.replicas") == 1
    assert at(objects, "Job:spec.backoffLimit") == 3


@pytest.mark.long
def test_one_command_takes_every_step_though_it_is_killed_in_each(cluster, namespace):
    require_charts(*(f"temporal-{version}" for version in CHART_VERSIONS))

    def at_version(version, values=OLD_VALUES):
        return temporal({"helmValues": values}, version=version, namespace=namespace)

    cluster.sandboxed("apply", "--yes", at_version(OLD)).expect(0)
    assert "UPGRADE TO" in (listed := cluster.sandboxed("status", "-n", namespace).out)
    assert listed.split()[-1] == NEW
    final = at_version(NEW, respelt(OLD_VALUES, NEW)[0])
    with cluster.unwritten():
        refusal = cluster.sandboxed("apply", "--yes", final).expect(3).err
        assert "\n    moorage upgrade /" in refusal
        broken = at_version(NEW, OLD_VALUES | {"mysql": {"enabled": True}})
        assert (
            "`go to chart 1.1.1, server 1.30` cannot"
            in cluster.sandboxed("upgrade", "--yes", broken).expect(1).err
        )
        asked = cluster.sandboxed("upgrade", at_version(NEW)).expect(1).out
        assert "then soak for 10m" in asked
        assert "server.internalFrontend is server.internal-frontend" in asked

    shown, finished = upgrade_with_kills(cluster, at_version(NEW))
    assert shown == finished
    assert [title.split()[4] for title in finished] == ["0.67.0,", "0.73.2,", "1.1.1,", "1.6.0,"]
    cluster.sandboxed("plan", final, "--detailed-exitcode").expect(0)
    assert "t:downgrade" in cluster.sandboxed("rollback", "--yes", final).expect(3).err


def test_patches_are_respelt_too_and_their_image_tag_waits_for_the_last_step():
    def patch(**server):
        return {"target": {"kind": "HelmRelease"}, "merge": {"server": server}}

    patches = [patch(image={"tag": "1.31.1"}), patch(internalFrontend={"enabled": True, "a": None})]
    document = temporal({"patches": patches})
    (wanted,) = moorage.load(document)
    installed = Installed(StaticCluster([]), {blueprint(document).identity: "0.67.0"})
    moves = list(UPGRADER.moves([wanted], installed))
    member = SimpleNamespace(manifest=wanted)
    steps = [
        blueprint(task(member, ApplyManifest("", move.fields)).applies).releases()[0]
        for move in moves
    ]
    servers = [one.merged_values["server"] for one in steps]
    assert [one["image"].get("tag") for one in servers] == [None, None, "1.31.1"]
    assert ["internalFrontend" in one for one in servers] == [True, False, False]
    assert servers[-1]["internal-frontend"] == {"enabled": True, "a": None}
    assert "change patches as this step does" in moves[-1].note
