"""The steps of `upgrade`. `test_keeper_roll.py` has what happens inside one."""

import pytest

import moorage
from moorage.components.clickhouse.server.operations.upgrade import UPGRADER
from moorage.components.shared import common
from moorage.components.shared.upgrading import Installed
from moorage.errors import MoorageError
from moorage.loading import load
from moorage.operations import steps as operation_steps
from tests.support.manifests import manifest, planned, with_spec
from tests.support.scenes import StaticCluster, findings
from tests.support.upgrading import upgrade_with_kills
from tests.support.upstream import real_crds

BASE = manifest("KubernetesClickHouse", "db", {"cluster": {"isEnabled": True, "replicaCount": 2}})
KEEPER = "coordination.keeperConfig.version"


def at_version(version, more=None):
    return with_spec(BASE, {"version": version} | (more or {}))


def moves(before, after):
    (wanted,) = load(after)
    installed = Installed(StaticCluster(planned(before)), {common.identity(wanted): ""})
    return list(UPGRADER.moves([wanted], installed))


@pytest.mark.parametrize(
    ("old", "new", "more", "stops"),
    [
        ("25.8.2", "25.8.20", {}, []),
        ("24.8", "25.8", {}, []),
        ("24.8.14", "25.9", {}, ["25.8"]),
        ("24.4", "25.4", {}, ["25.3"]),
        ("22.8", "25.8", {}, ["23.8", "24.8"]),
        ("23.8-alpine", "25.8-alpine", {}, ["24.8-alpine"]),
        ("23.8", "25.8", {"cluster.replicaCount": 1}, []),
        ("23.8", "25.8", {"imageRepository": "example.com/own"}, []),
        ("23.8", "latest", {}, []),
    ],
)
def test_servers_side_by_side_are_at_most_a_year_apart(old, new, more, stops):
    *between, last = moves(at_version(old, more), at_version(new, more))
    assert [move.fields for move in between] == [{"version": stop} for stop in stops]
    assert (last.title, last.fields) == (f"go to ClickHouse {new}", {})


def test_the_keepers_alone_are_a_step_and_nothing_is_none():
    (move,) = moves(at_version("25.3"), at_version("25.3", {KEEPER: "25.8"}))
    assert move.title == "go to Keeper 25.8"
    assert moves(at_version("25.3"), at_version("25.3")) == []


def test_keepers_that_are_ahead_do_not_go_back():
    first, _ = moves(at_version("23.8", {KEEPER: "25.8"}), at_version("25.8"))
    assert first.fields == {"version": "24.8", KEEPER: "25.8"}


def test_apply_warns_of_a_wide_gap():
    def advice(old):
        return repr(findings(at_version(old), at_version("25.8"), sandbox=True))

    assert "by way of 24.8, as `moorage upgrade`" in advice("23.8")
    assert "moorage upgrade" not in advice("24.8")


@pytest.mark.long
def test_one_command_takes_every_step_though_it_is_killed_in_each(cluster, namespace):
    cluster.put(*real_crds("clickhouse*"))
    place = {"namespace": namespace, "createNamespace": True}
    old, new = at_version("23.8", place), at_version("25.8", place)
    cluster.sandboxed("apply", "--yes", old).expect(0)
    shown, finished = upgrade_with_kills(cluster, new)
    assert shown == finished == ["db: go to ClickHouse 24.8", "db: go to ClickHouse 25.8"]
    cluster.sandboxed("plan", new, "--detailed-exitcode").expect(0)
    with cluster.unwritten():
        assert "nothing to upgrade" in cluster.sandboxed("upgrade", new).expect(0).out
        assert "db:downgrade" in cluster.sandboxed("upgrade", "--yes", old).expect(3).err


def test_an_unfinished_last_step_is_no_leap_to_a_later_manifest(cluster, namespace, monkeypatch):
    def fail(*arguments):
        raise MoorageError("not verified")

    cluster.put(*real_crds("clickhouse*"))
    place = {"namespace": namespace, "createNamespace": True}
    cluster.sandboxed("apply", "--yes", at_version("23.3", place)).expect(0)
    with monkeypatch.context() as patch, pytest.raises(moorage.UpgradeFailed):
        patch.setenv("MOORAGE_SANDBOX", str(cluster.folder))
        patch.setattr(operation_steps, "_proven", fail)
        moorage.upgrade(at_version("23.8", place), moorage.Target(sandbox=True))
    done = cluster.sandboxed("upgrade", "--yes", at_version("25.8", place), "-o", "json").expect(0)
    assert [step["title"][-4:] for step in done.json()["steps"]] == ["24.8", "25.8"]
