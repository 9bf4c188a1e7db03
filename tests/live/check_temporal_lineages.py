"""Which data a real Temporal has: a lost volume, environments, and what the last release stored."""

import json

import pytest
from temporalio.service import RPCError

from tests.live.check_day_two import small
from tests.live.check_temporal_backups import (
    OVERWRITE,
    backed_up,
    backups,
    destroy,
    restore,
    user_of,
)
from tests.released.release import LAST, run_release, unpack
from tests.support.cluster import eventually
from tests.support.manifests import with_spec


def said(outcome, code):
    return " ".join(outcome.expect(code).text.split())


def lose_the_volume(node, namespace):
    cluster, name = node.cluster, "data-temporal-postgresql-0"
    old = cluster.get("PersistentVolumeClaim", name, namespace)
    cluster.client.delete(old)

    def is_gone():
        now = cluster.get("PersistentVolumeClaim", name, namespace)
        is_new = now and now["metadata"]["uid"] != old["metadata"]["uid"]
        if not is_new and (pod := cluster.get("Pod", "temporal-postgresql-0", namespace)):
            cluster.client.delete(pod)
        return is_new

    eventually(is_gone, 120)
    eventually(lambda: [one for one in node.pods(namespace, "temporal-postgresql") if one.is_ready])


def assert_only(node, document, workflow, other):
    user = user_of(node, document)
    with pytest.raises(RPCError, match="not found"):
        user.history(other)
    assert user.finish(workflow) == f"Hello, {workflow}"


def test_a_lost_volume_is_refused_prunes_nothing_and_is_restored(node, s3):
    run, document = node.cluster.run, backed_up("lost", s3.bucket("lost"))
    run("apply", "--yes", document).expect(0)
    user_of(node, document).start("survivor", "survivor")
    (good,) = backups(node, "create", document)

    lose_the_volume(node, "lost")
    assert "`moorage restore`" in said(run("status", "--check", document), 4)
    for change in ({}, {"logLevel": "warn"}):
        assert "lost-data" in said(run("apply", "--yes", with_spec(document, change)), 3)
    restore(node, document, *OVERWRITE)
    assert user_of(node, document).history("survivor")
    run("status", "--check", document).expect(0)

    # This time someone gives the data up, and thinks better of it some nights later.
    lose_the_volume(node, "lost")
    run("apply", "--yes", "--verify", document, "--allow", "temporal:lost-data").expect(0)
    user_of(node, document).start("stranger", "stranger")
    later = [backups(node, "create", document)[0]["id"] for _ in range(3)]
    assert [one["id"] for one in backups(node, "list", document)] == [good["id"], *later[1:]]
    asked = said(run("restore", "--yes", document, *OVERWRITE), 1)
    assert all(words in asked for words in ("2 lineages", "--backup", good["id"], later[-1]))
    restore(node, document, "--backup", good["id"], *OVERWRITE)
    assert_only(node, document, "survivor", "stranger")
    assert backups(node, "create", document)[0]["lineage"] == good["lineage"]
    run("status", "--check", document).expect(0)
    destroy(node, document)


def test_dev_and_prod_share_a_folder_and_neither_gets_the_others_data(node, s3):
    """They stand for two clusters, and take turns on this one."""
    run, base = node.cluster.run, backed_up("stages", s3.bucket("stages"))
    documents = {
        env: base | {"metadata": {"name": "temporal", "env": env}} for env in ("prod", "dev")
    }
    taken = {}
    for env, document in documents.items():
        if taken:
            refusal = said(run("restore", "--yes", document), 3)
            assert "is of the environment prod, but the manifest is for dev" in refusal
            assert node.cluster.names("StatefulSet", "stages") == []
        run("apply", "--yes", document).expect(0)
        user_of(node, document).start(env, env)
        taken[env] = backups(node, "create", document)[0]["id"]
        destroy(node, document)

    for env, other in (("prod", "dev"), ("dev", "prod")):
        document = documents[env]
        asked = said(run("restore", "--yes", document), 1)
        assert all(f"KiB, environment {one}" in asked and taken[one] in asked for one in taken)
        run("restore", "--yes", document, "--backup", taken[other]).expect(3)
        restore(node, document, "--backup", taken[env])
        assert_only(node, document, env, other)
        assert "change-environment" in said(run("apply", "--yes", documents[other]), 3)
        destroy(node, document)


def test_what_the_last_release_applied_and_backed_up_is_listed_and_restored(node, s3, tmp_path):
    run, file = node.cluster.run, unpack(LAST, tmp_path) / "temporal.json"
    document = backed_up("earlier", s3.bucket("earlier"))
    document["metadata"] = {"name": "temporal", "env": "prod"}
    document["spec"]["database"] = {"backend": "postgresql", "embedded": {"enabled": True}}
    file.write_text(json.dumps(document))
    there = (file, "--kubeconfig", node.cluster.kubeconfig)
    run_release(tmp_path, node.cluster, "apply", "--yes", *there)
    user_of(node, document).start("old", "old")
    run_release(tmp_path, node.cluster, "backup", "create", *there)
    (backup,) = backups(node, "list", document)

    document["spec"]["networkPolicy"] = {"allowFrom": "anyone"}  # as `changed-default` asks
    # No apply of this release has seen the claim.
    lose_the_volume(node, "earlier")
    assert "lost-data" in said(run("apply", "--yes", document), 3)
    assert restore(node, document, *OVERWRITE)["backup"]["id"] == backup["id"]
    assert user_of(node, document).finish("old") == "Hello, old"
    assert [one["environment"] for one in backups(node, "drill", document)] == ["prod"]
    destroy(node, document)


def test_a_retention_is_shortened_only_once_a_plan_has_shown_it(node):
    def keeping(retention):
        listed = [{"name": "default", "retention": retention}]
        return small("kept", temporalNamespaces=listed)

    def tool(*words):
        done = node.exec("kept", "temporal-admintools", "temporal", "operator", "namespace", *words)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def days():
        described = json.loads(tool("describe", "--namespace", "default", "-o", "json"))
        return int(described["config"]["workflowExecutionRetentionTtl"][:-1]) // 86400

    run, allowed = node.cluster.run, ("--allow", "temporal:shorten-retention")
    run("apply", "--yes", keeping("30d")).expect(0)
    run("apply", "--yes", keeping("7d")).expect(3)
    run("apply", "--yes", keeping("7d"), *allowed).expect(0)
    assert days() == 7
    tool("update", "--namespace", "default", "--retention", "90d")
    failure = said(run("apply", "--yes", "--timeout", "20s", keeping("8d")), 1)
    assert ("Set its retention: 2160h" in failure, days()) == (True, 90)
    run("apply", "--yes", keeping("2160h")).expect(0)
    run("apply", "--yes", keeping("8d"), *allowed).expect(0)
    assert days() == 8
    destroy(node, keeping("8d"))
