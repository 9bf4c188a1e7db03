"""The catalogues list what the code raises, and `explain` shows them."""

import ast
from importlib.metadata import entry_points

import pytest

from moorage.blueprint import Hazard, HazardType, general_hazards
from moorage.blueprint.rules import declared_in
from moorage.components import component as registry
from tests.support import hazard_sites
from tests.support.cli import cli

GENERAL = {entry.name: entry for entry in declared_in(general_hazards)}
PACKAGES = {entry.name: entry.module for entry in entry_points(group=registry.ENTRY_POINT_GROUP)}


def names_in_functions(modules):
    return {
        name
        for module in modules
        for node in ast.walk(module.tree)
        if isinstance(node, ast.FunctionDef)
        for name in module.hazard_names(node)
    }


@pytest.mark.parametrize("kind", PACKAGES)
def test_a_kind_lists_the_hazards_that_it_raises_and_no_others(kind):
    own = [one for one in hazard_sites.modules() if one.name.startswith(PACKAGES[kind])]
    used = (rule for module, _, rule in hazard_sites.rule_uses() if module in own)
    raised = names_in_functions(own).union(*(hazard_sites.rules()[rule] for rule in used))
    listed = [entry.name for entry in registry.get(kind).hazards]
    assert len(listed) == len(set(listed))
    assert raised - set(listed) == set()
    assert set(listed) - raised - set(GENERAL) == set()


def test_the_general_entries_are_those_that_the_engines_raise():
    components = hazard_sites.component_modules()
    others = {module for module, _ in hazard_sites.raises() if module not in components}
    assert names_in_functions(others) == set(GENERAL)


def test_components_raise_only_from_entries():
    bare = [
        f"{module.name}:{call.lineno}"
        for module, call in hazard_sites.raises()
        if module in hazard_sites.component_modules() and hazard_sites.is_uncatalogued(call)
    ]
    assert bare == []


def test_an_entry_decides_whether_its_hazard_can_be_allowed():
    never = HazardType("a", "b", "c", overridable=False)
    sometimes = HazardType("a", "b", "c", condition="only when empty")
    assert never.hazard("loss", "advice") == Hazard("a", "loss", "advice", overridable=False)
    assert sometimes.hazard("loss").overridable
    assert not sometimes.hazard("loss", condition_met=False).overridable


def test_explain_lists_a_kinds_hazards_with_the_general_ones_of_its_platform():
    def listed(kind):
        return {one["name"] for one in cli("explain", kind, "-o", "json").json()["hazards"]}

    assert "resize-keeper: Another number of Keepers." in cli("explain", "KubernetesClickHouse").out
    watched = {"shrink-volume", "delete-crd", "change-location", "running-jobs"}
    assert listed("KubernetesClickHouse") & watched == {"shrink-volume", "delete-crd"}
    assert listed("AzureContainerAppsGhaRunner") & watched == {"change-location", "running-jobs"}


def test_explain_gives_each_meaning_of_a_hazards_name():
    shown = cli("explain", "rename-cluster").expect(0).out
    assert "rename-cluster (KubernetesClickHouse)" in shown
    assert "rename-cluster (KubernetesRookCephCluster)" in shown
    one = cli("explain", "KubernetesRookCephCluster:rename-cluster").expect(0).out
    assert "--allow NAME:rename-cluster: no." in one
    assert "ClickHouse" not in one
    (entry,) = cli("explain", "change-shards", "-o", "json").json()["hazards"]
    assert entry["condition"] == "only together with another database"


@pytest.mark.parametrize(
    ("subject", "words"),
    [
        ("remove-shard", "Did you mean remove-shards?"),
        ("KubernetesTemporal:single-mon", "KubernetesTemporal has no hazard 'single-mon'"),
        ("clickhouse", "Did you mean KubernetesClickHouse?"),
    ],
)
def test_explain_names_what_it_does_not_know(subject, words):
    assert words in cli("explain", subject).expect(1).err
