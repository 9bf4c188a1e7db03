"""What the exports for Flux and Argo CD write and refuse, with no cluster."""

import subprocess

import pytest
import yaml

import moorage
from moorage.base.objects import Ref, annotations_of, dig
from tests.ceph.samples import storage
from tests.support.cli import cli
from tests.support.manifests import manifest, with_spec
from tests.support.paths import at, find
from tests.support.upstream import EXAMPLES, require_charts
from tests.translation.gitops import WAVE, Export, contents

DATABASE = yaml.safe_load((EXAMPLES / "clickhouse.yaml").read_text())
TEMPORAL = yaml.safe_load((EXAMPLES / "temporal.yaml").read_text())
OPERATOR = yaml.safe_load((EXAMPLES / "altinity-operator.yaml").read_text())
both_tools = pytest.mark.parametrize("tool", ["flux", "argocd"])


def export(tool, folder, *arguments):
    return cli("export", tool, *arguments, "--out", folder)


def protected(objects):
    marks = ("kustomize.toolkit.fluxcd.io/prune", "disabled")
    options = ("argocd.argoproj.io/sync-options", "Prune=false,Delete=false")
    return {obj["kind"] for obj in objects if {marks, options} & annotations_of(obj).items()}


def waits_for(export):
    return {
        root["metadata"]["name"]: [one["name"] for one in root["spec"].get("dependsOn", ())]
        for root in export.roots
    }


@both_tools
def test_the_bytes_follow_from_the_manifests_alone(tool, tmp_path):
    other = with_spec(DATABASE, {}) | {"metadata": {"name": "other"}}
    Export(tool, [DATABASE, other], tmp_path / "a", guard=True)
    first = contents(tmp_path / "a")
    Export(tool, [DATABASE, other], tmp_path / "a", guard=True)
    Export(tool, [other, DATABASE], tmp_path / "b", guard=True)
    assert contents(tmp_path / "a") == first
    assert contents(tmp_path / "b") == first


def test_flux_takes_the_stages_in_order_and_after_the_operator(tmp_path):
    require_charts("altinity-clickhouse-operator-0.25.6")
    export = Export("flux", [DATABASE, OPERATOR], tmp_path)
    db, operator = "clickhouse.data.analytics", "altinityoperator" + ".clickhouse-operator" * 2
    order = waits_for(export)
    last = next(name for name in reversed(order) if name.startswith(operator[:40]))
    assert order[f"{db}.passwords"] == [last, f"{db}.namespaces"]
    assert order[f"{db}.access"] == [f"{db}.passwords"]
    assert order[f"{db}.keeper"] == [f"{db}.access"]
    assert order[f"{db}.servers"] == [f"{db}.keeper"]
    assert all(root["spec"]["wait"] and len(root["metadata"]["name"]) < 64 for root in export.roots)


def test_flux_upgrades_crds_and_never_rolls_back(tmp_path):
    require_charts("temporal-1.6.0")
    spec = at(Export("flux", TEMPORAL, tmp_path).objects(), "HelmRelease:spec")
    for action in (spec["install"], spec["upgrade"]):
        assert (action["crds"], action["strategy"]["name"]) == ("CreateReplace", "RetryOnFailure")
    assert {spec[key] for key in ("releaseName", "targetNamespace", "storageNamespace")} == {
        "temporal"
    }


@pytest.mark.parametrize("version", ["1.6.0", "0.62.0"])
def test_argocd_runs_the_schema_job_after_the_database(version, tmp_path):
    require_charts(f"temporal-{version}")
    objects = Export("argocd", with_spec(TEMPORAL, {"version": version}), tmp_path).objects()
    (job,) = (obj for obj in objects if obj["kind"] == "Job" and "schema" in Ref.of(obj).name)
    names = ("Namespace", "ExternalSecret", "StatefulSet", "Deployment/temporal-history")
    *before, servers = (int(annotations_of(find(objects, name))[WAVE]) for name in names)
    assert before == sorted(set(before))
    assert before[-1] < int(annotations_of(job)[WAVE]) <= servers
    assert annotations_of(job)["argocd.argoproj.io/hook"] == "Sync"
    assert not any("helm.sh/hook" in annotations_of(obj) for obj in objects)


def test_a_wave_stays_when_an_earlier_stage_goes(tmp_path):
    """The operator copies annotations to the pods, so another wave would restart them."""
    alone = with_spec(DATABASE, {"cluster": None})
    with_keeper, without = (
        Export("argocd", document, tmp_path / str(n)).objects()
        for n, document in enumerate((DATABASE, alone))
    )
    assert find(without, "ClickHouseKeeperInstallation") is None
    where = f'ClickHouseInstallation:metadata.annotations["{WAVE}"]'
    assert int(at(with_keeper, where)) == int(at(without, where))


def test_argocd_syncs_the_guard_apart_from_what_it_guards(tmp_path):
    export = Export("argocd", DATABASE, tmp_path, guard=True)
    guard, installation = export.roots
    assert export.folder_of(guard) == export.folder_of(installation) / "guard"
    assert "guard" not in (export.folder_of(installation) / "kustomization.yaml").read_text()
    assert "finalizers" not in installation["metadata"]


@both_tools
def test_data_namespaces_and_passwords_are_not_pruned(tool, tmp_path):
    assert protected(Export(tool, DATABASE, tmp_path).objects()) == {
        "Namespace",
        "Password",
        "ExternalSecret",
        "ClickHouseInstallation",
        "ClickHouseKeeperInstallation",
    }
    assert protected(Export(tool, DATABASE, tmp_path, delete_data=True).objects()) == set()


def test_a_pool_inside_a_chart_is_not_pruned(tmp_path):
    require_charts("rook-ceph-cluster-v1.20.6")
    ceph, holders = storage(useAllDevices=True), {"CephCluster", "CephBlockPool"}
    assert protected(Export("argocd", ceph, tmp_path / "argocd").objects()) >= holders
    objects = Export("flux", ceph, tmp_path / "flux").objects()
    patches = at(objects, "HelmRelease:spec.postRenderers[0].kustomize.patches")
    assert {one["target"]["kind"] for one in patches if "policy: keep" in one["patch"]} >= holders
    assert "HelmRelease" in protected(objects)


@both_tools
def test_a_generated_password_is_drawn_once_in_the_cluster(tool, tmp_path):
    objects = Export(tool, DATABASE, tmp_path).objects()
    spec = at(objects, "ExternalSecret/analytics-password:spec")
    generator = find(objects, "Password/analytics-password")
    assert find(objects, "Secret") is None
    assert spec["refreshPolicy"] == "CreatedOnce"
    assert (spec["target"]["immutable"], spec["target"]["creationPolicy"]) == (True, "Orphan")
    assert dig(spec, "dataFrom", 0, "sourceRef", "generatorRef", "name") == Ref.of(generator).name
    assert generator["spec"]["symbols"] == 0


def test_a_change_that_a_drawn_secret_cannot_take_is_told(tmp_path):
    require_charts("altinity-clickhouse-operator-0.25.6")
    export("flux", tmp_path, OPERATOR).expect(0)
    renamed, told = with_spec(OPERATOR, {"username": "other"}), "will not reach it"
    assert told in export("flux", tmp_path, renamed).expect(0).err
    assert told not in export("flux", tmp_path, renamed).expect(0).err
    written = contents(tmp_path)
    next(tmp_path.rglob("externalsecret-*")).write_text("<<<<<<< a merge: went: wrong")
    export("flux", tmp_path, renamed).expect(0)
    assert contents(tmp_path) == written


@both_tools
@pytest.mark.parametrize("source", ["value", "env", "file"])
def test_any_other_secret_must_be_a_reference(tool, source, tmp_path):
    document = with_spec(DATABASE, {"password": {source: "SPELT_OUT"}})
    refusal = export(tool, tmp_path, document).expect(1).err
    assert "spec.password: must be a reference" in refusal
    assert "secretRef" in refusal and "SPELT_OUT" not in refusal
    assert contents(tmp_path) == {}
    document = with_spec(DATABASE, {"password": {"secretRef": {"name": "ours", "key": "k"}}})
    export(tool, tmp_path, document).expect(0)
    assert "- Secret data/ours" in (tmp_path / "README.md").read_text()


def test_a_chart_may_not_fill_a_secret_from_its_values(tmp_path):
    require_charts("altinity-clickhouse-operator-0.25.6")
    document = with_spec(OPERATOR, {"helmValues.secret.create": True})
    refusal = export("argocd", tmp_path, document).expect(1).err
    assert "whose values would be in Git" in refusal
    document["metadata"] = document["metadata"] | {"public": [refusal.split("'")[-2]]}
    export("argocd", tmp_path, document).expect(0)


def test_flux_substitutes_nothing_in_a_script(tmp_path):
    text = 'echo "${HOME}" $$ $PATH'
    document = with_spec(DATABASE, {"pods.annotations": {"script": text}})
    objects = Export("flux", document, tmp_path).objects()
    marked = [
        obj for obj in objects if "kustomize.toolkit.fluxcd.io/substitute" in annotations_of(obj)
    ]
    assert marked == [obj for obj in objects if text in str(obj)] != []


@both_tools
def test_a_new_export_runs_the_hazard_rules(tool, tmp_path):
    export(tool, tmp_path, DATABASE).expect(0)
    written, fewer = contents(tmp_path), with_spec(DATABASE, {"cluster.shardCount": 1})
    refusal = export(tool, tmp_path, fewer, "-o", "json").expect(3).json()
    assert [one["name"] for one in refusal["plan"]["installations"][0]["hazards"]] == [
        "remove-shards"
    ]
    assert contents(tmp_path) == written
    allowed = export(tool, tmp_path, fewer, "--allow", "analytics:remove-shards", "-o", "json")
    assert str(tmp_path / "README.md") in allowed.expect(0).json()["files"]
    assert contents(tmp_path) != written


@both_tools
def test_keepers_that_would_restart_together_are_refused(tool, tmp_path):
    export(tool, tmp_path, DATABASE).expect(0)
    changed = with_spec(DATABASE, {"pods.labels": {"team": "data"}})
    assert "restart-keepers" in export(tool, tmp_path, changed).expect(3).err


def test_a_guard_does_not_go_unnoticed(tmp_path):
    assert "removes it" not in export("flux", tmp_path, DATABASE, "--guard").expect(0).err
    assert "had a guard" in export("flux", tmp_path, DATABASE).expect(0).err
    assert not any("guard" in name for name in contents(tmp_path))


def test_the_checkout_gives_the_path_and_the_repository_without_its_login(tmp_path):
    origin = "https://ci:a-token@git.example.com/ours.git"
    for command in (["init", "-q"], ["remote", "add", "origin", origin]):
        subprocess.run(["git", "-C", tmp_path, *command], check=True)
    said = [export("argocd", tmp_path / "clusters/prod", DATABASE).expect(0).err for _ in range(2)]
    assert [text.count("a first export is not compared") for text in said] == [1, 0]
    assert not any("warning" in text or "a-token" in text for text in said)
    (file,) = (tmp_path / "clusters/prod").glob("application-*")
    assert yaml.safe_load(file.read_text())["spec"]["source"] == {
        "repoURL": "https://git.example.com/ours.git",
        "targetRevision": "HEAD",
        "path": "clusters/prod/clickhouse.data.analytics",
    }


def test_what_no_checkout_tells_is_said_to_be_a_guess(tmp_path):
    told = export("argocd", tmp_path, DATABASE).expect(0).err
    assert "--path" in told and "--repo" in told


@pytest.mark.parametrize(
    ("tool", "flag", "value"),
    [
        ("flux", "--source", "flux-system"),
        ("flux", "--path", "../elsewhere"),
        ("flux", "--tool-namespace", "Flux System"),
        ("argocd", "--repo", "https://me:a-token@git.example.com/ours.git"),
    ],
)
def test_a_bad_option_is_named(tool, flag, value, tmp_path):
    refusal = export(tool, tmp_path, DATABASE, flag, value).expect(1).err
    assert flag in refusal and "a-token" not in refusal


def test_what_is_not_on_kubernetes_is_refused(tmp_path):
    refusal = export("flux", tmp_path, EXAMPLES / "azure-runners.yaml").expect(1).err
    assert "does not run on Kubernetes" in refusal


def test_the_options_of_gitops_suit_no_other_tool(tmp_path):
    with pytest.raises(moorage.MoorageError, match="no effect"):
        moorage.export(
            "tofu", manifest("KubernetesClickHouse", "db"), tmp_path, gitops=moorage.GitOps()
        )


@both_tools
def test_a_folder_that_a_tool_may_already_follow_is_left_alone(tool, tmp_path):
    (tmp_path / "flux-system").mkdir()
    (tmp_path / "flux-system" / "gotk-sync.yaml").write_text("kind: Kustomization")
    before = contents(tmp_path)
    assert "flux-system/gotk-sync.yaml" in export(tool, tmp_path, DATABASE).expect(1).text
    assert contents(tmp_path) == before
    export(tool, tmp_path / "moorage", DATABASE).expect(0)


@pytest.mark.parametrize("tools", [("flux", "argocd"), ("flux", "tofu"), ("pulumi", "argocd")])
def test_one_tools_export_does_not_replace_anothers(tools, tmp_path):
    export(tools[0], tmp_path, DATABASE).expect(0)
    before = contents(tmp_path)
    assert (
        "whose files this one would remove" in export(tools[1], tmp_path, DATABASE).expect(1).text
    )
    assert contents(tmp_path) == before
