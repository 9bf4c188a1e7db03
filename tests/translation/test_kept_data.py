"""Tools that check no hazards replace no kept password, and switch no running store."""

import base64
import json
import re
import runpy
import shlex
from types import SimpleNamespace

import pytest
import yaml

import moorage
from moorage.base.objects import Ref, merge
from moorage.blueprint import Identity
from moorage.charts.rendering import Renderer
from moorage.engines.pulumi import holders, stacks
from moorage.engines.pulumi.resources import COMPONENT_TYPE
from moorage.pulumi import deploy
from tests.released.release import LAST, run_release, unpack
from tests.support.cli import cli
from tests.support.manifests import blueprint, manifest, with_spec
from tests.support.upstream import require_charts
from tests.translation.tofu import Tofu
from tests.translation.under_mocks import plain, run

KEPT = {"admin-password": base64.b64encode(b"opens-the-volume").decode()}


def database(namespace, **metadata):
    return manifest("KubernetesClickHouse", "db", {"namespace": namespace}, **metadata)


def upsert(cluster, body, stack):
    """As Pulumi's provider creates an object: server-side, under a manager of that stack's own."""
    is_forced = body["metadata"].get("annotations", {}).get("pulumi.com/patchForce") == "true"
    file = cluster.folder / "upsert.json"
    file.write_text(json.dumps(body))
    flags = [f"--field-manager=pulumi-kubernetes-{stack}", f"--force-conflicts={is_forced}"]
    cluster.kubectl("apply", "--server-side", *flags, "-f", file)


def test_a_new_stack_overwrites_no_password_and_can_take_it_over(cluster, namespace):
    cluster.put_namespace(namespace)
    name = f"secret-{namespace}-db-password"
    secret = run(lambda: deploy(database(namespace))).named(name)
    assert list(secret.request.ignoreChanges) == ["data"]
    upsert(cluster, plain(secret.inputs) | {"data": KEPT}, "old")
    with pytest.raises(AssertionError, match="conflict"):
        upsert(cluster, plain(secret.inputs), "new")

    listed = {"moorage:keptSecrets": f"other/one,{namespace}/db-password"}
    live = {f"{namespace}/db-password": cluster.get("Secret", "db-password", namespace)}
    taken = run(lambda: deploy(database(namespace)), listed, live).named(name)
    upsert(cluster, plain(taken.inputs), "new")
    assert cluster.secret("db-password", namespace, "admin-password") == "opens-the-volume"


def test_a_password_that_the_manifest_gives_is_still_written():
    document = with_spec(database("data"), {"password": {"value": "chosen"}})
    secret = run(lambda: deploy(document)).named("secret-data-db-password")
    assert secret.inputs["metadata"]["annotations"]["pulumi.com/patchForce"] == "true"
    assert not secret.request.ignoreChanges


@pytest.mark.long
def test_a_new_tofu_state_overwrites_no_password(cluster, namespace, tmp_path):
    cluster.put_namespace(namespace)
    cluster.put_secret("db-password", namespace, {"admin-password": "opens-the-volume"})
    cli("export", "tofu", database(namespace), "--out", tmp_path / "module").expect(0)
    tofu = Tofu(tmp_path / "module", cluster.kubeconfig)
    assert "already exists" in tofu.run("apply", "-auto-approve", code=1)
    assert cluster.secret("db-password", namespace, "admin-password") == "opens-the-volume"


SMALLEST = manifest("KubernetesTemporal", "t", {"version": "1.6.0"})


def test_a_program_that_would_leave_cassandra_drops_what_is_protected():
    require_charts("temporal-1.6.0")
    before = run(lambda: deploy(with_spec(SMALLEST, {"database.backend": "cassandra"})))
    after = {item.name for item in run(lambda: deploy(SMALLEST)).resources}
    assert before.named("statefulset-t-t-cassandra").request.protect
    assert "statefulset-t-t-cassandra" not in after


@pytest.mark.parametrize(
    "tool",
    ["pulumi", *(pytest.param(one, marks=pytest.mark.long) for one in ("tofu", "flux", "argocd"))],
)
def test_an_export_of_the_last_release_stops_at_a_changed_default(tool, tmp_path):
    require_charts("temporal-1.6.0")
    file, folder = tmp_path / "t.yaml", tmp_path / "export"
    file.write_text(json.dumps(SMALLEST))
    flags = ["--out", folder, *(["--path", "."] if tool in ("flux", "argocd") else [])]
    flags += ["--repo", "https://git.example.com/ours.git"] if tool == "argocd" else []
    run_release(unpack(LAST, tmp_path), SimpleNamespace(folder=""), "export", tool, file, *flags)

    def program():
        runpy.run_path(str(folder / "__main__.py"))

    if tool == "pulumi":
        with pytest.raises(moorage.MoorageError, match=r"(?s)changed-default.*backend: cassandra"):
            run(program)
    refusal = cli("export", tool, file, *flags).expect(3).err
    assert re.findall(r"Refused: .*: (.*)", refusal) == ["changed-default"] * 4
    lines = re.findall(r"^ +spec\.(\S+): (\S+)(?:  # (.*))?$", refusal, re.M)
    for chosen, store in ((lines[::2], "cassandra"), (lines[1::2], "postgresql")):
        followed = with_spec(SMALLEST, {field: yaml.safe_load(value) for field, value, _ in chosen})
        more = shlex.split(" ".join(text for _, _, text in chosen))
        cli("export", tool, followed, *flags, *more).expect(0)
        if tool == "pulumi":
            assert run(program).named(f"statefulset-t-t-{store}")


@pytest.mark.long
def test_the_pulumi_engine_knows_its_claims_and_its_environment(cluster, namespace):
    """The real Pulumi keeps the state. A refusal comes before it needs any provider."""
    require_charts("temporal-1.6.0")
    document = merge(SMALLEST, {"metadata": {"env": "prod"}, "spec": {"namespace": namespace}})
    cluster.put_namespace(namespace)
    identity = Identity("KubernetesTemporal", namespace, "t")
    name, type_ = stacks.StackName.of(identity, "s"), COMPONENT_TYPE + identity.kind
    made = [
        item
        for item in run(lambda: deploy(document)).resources
        if item.type == type_ or item.type.endswith((":StatefulSet", ":Secret"))
    ]
    resources = [
        {"urn": f"urn:pulumi:s::{name.project}::{item.type}::{item.name}", "type": item.type}
        | {"custom": False, "inputs": plain(item.inputs)}
        for item in made
    ]
    for item in (one for one in made if one.type != type_):
        upsert(cluster, plain(item.inputs), "s")
    claim = Ref("v1", "PersistentVolumeClaim", "data-t-postgresql-0", namespace)
    workspace = stacks.Workspace(cluster.folder, lambda event: None)
    with workspace.open(name, create=True) as stack:
        state = stack.export_stack()
        state.deployment["resources"] = resources
        stack.import_stack(state)
        stacks.set_output(stack, type_, holders.OUTPUT, holders.stored({claim: "an earlier one"}))
    dev = merge(document, {"metadata": {"env": "dev"}})
    refusal = cluster.sandboxed("plan", dev, "--engine", "pulumi", "--stack", "s").expect(3).err
    assert {"lost-data", "change-environment"} <= set(re.findall(r"Refused: .*: (.*)", refusal))
    assert claim.name in refusal


def test_an_update_notes_each_holder_that_says_which_data_it_has():
    require_charts("temporal-1.6.0")
    claim = Ref("v1", "PersistentVolumeClaim", "data-t-postgresql-0", "t")

    def noted(known, **spec):
        metadata = {"name": claim.name, "namespace": "t", "uid": "new"}
        live = {"apiVersion": "v1", "kind": claim.kind, "metadata": metadata, "spec": spec}
        checker = SimpleNamespace(
            renderer=Renderer(), sandbox=False, read=lambda refs: [live] * (claim in refs)
        )
        return holders.after_update(checker, blueprint(SMALLEST), known)

    assert noted({}) == {}
    assert noted({claim: "old"}) == noted({claim: "old"}, volumeName="pvc-old") == {claim: "old"}
    assert noted({claim: "old"}, volumeName="pvc-new") == {claim: "new"}
