"""Which data an installation has, on a real API server whose controllers make claims anew."""

import re
from dataclasses import replace
from functools import partial

import pytest

from moorage.base.objects import Ref
from moorage.blueprint import Identity
from moorage.engines.kube.state.store import RecordStore
from moorage.operations.restore_point import RestorePoint
from tests.support.cluster import eventually
from tests.support.manifests import rendered, with_spec
from tests.support.untidy import claim
from tests.support.upgrading import restore_cursor
from tests.temporal.samples import CASSANDRA, EMBEDDED_POSTGRESQL, temporal

CLAIM = "PersistentVolumeClaim"
BUCKET = {"backup.s3": {"endpoint": "https://s3.example.com", "bucket": "backups"}}


@pytest.fixture
def install(cluster, namespace):
    def install(*changes, **metadata):
        document = temporal(*changes, namespace=namespace, **metadata)
        rendered(document)  # skips without the chart
        cluster.sandboxed("apply", "--yes", document).expect(0)
        return document

    return install


def said(outcome, code):
    return " ".join(outcome.expect(code).text.split())


def lose(cluster, namespace, pod):
    """Returns once the StatefulSet has made an empty claim of the same name."""
    name = f"data-{pod}"
    old = eventually(lambda: cluster.get(CLAIM, name, namespace))
    cluster.client.delete(old)

    def is_new():
        if running := cluster.get("Pod", pod, namespace):
            cluster.client.delete(running)
        now = cluster.get(CLAIM, name, namespace)
        return now and now["metadata"]["uid"] != old["metadata"]["uid"]

    eventually(is_new)


def test_a_lost_volume_is_refused_until_it_is_restored_or_given_up(cluster, namespace, install):
    document = install(EMBEDDED_POSTGRESQL, BUCKET, {"temporalNamespaces": [{"name": "default"}]})
    cluster.sandboxed("status", "--check", document).expect(0)
    lose(cluster, namespace, "t-postgresql-0")
    for arguments in (["plan"], ["plan", "--hazards-only"], ["apply", "--yes"], ["upgrade", "-y"]):
        refusal = said(cluster.sandboxed(*arguments, document), 3)
        assert ": lost-data The embedded PostgreSQL has lost its data" in refusal
    assert "`moorage restore`" in said(cluster.sandboxed("status", "--check", document), 4)
    assert "lost-data" in said(cluster.sandboxed("status", "--check", "-n", namespace), 4)
    flag = re.search(r"`moorage restore` on this manifest, with (\S+ [-\w:]+)", refusal)[1]
    cluster.sandboxed("restore", "--yes", document, *flag.split()).expect(0)
    cluster.sandboxed("status", "--check", document).expect(0)

    lose(cluster, namespace, "t-postgresql-0")
    setting_up = [
        *cluster.list("Job", namespace),
        cluster.get("Deployment", "t-history", namespace),
    ]
    revision = cluster.releases()[f"{namespace}/t"]
    cluster.sandboxed("apply", "--yes", document, "--allow", "t:lost-data").expect(0)
    now = [*cluster.list("Job", namespace), *cluster.list("Deployment", namespace)]
    old_uids = {one["metadata"]["uid"] for one in setting_up}
    assert [one["metadata"]["name"] for one in now if one["metadata"]["uid"] in old_uids] == []
    assert cluster.releases()[f"{namespace}/t"] == revision + 1
    cluster.sandboxed("plan", "--detailed-exitcode", document).expect(0)


def test_one_lost_replica_blocks_no_apply_and_two_do(cluster, namespace, install):
    document = install(CASSANDRA, {"cassandraReplicas": 3})
    # Cassandra's later pods wait for the first, which never starts here.
    labels = cluster.get(CLAIM, "data-t-cassandra-0", namespace)["metadata"]["labels"]
    others = [claim(f"data-t-cassandra-{n}", namespace, labels) for n in (1, 2)]
    cluster.put(*others)
    document = with_spec(document, {"logLevel": "warn"})
    cluster.sandboxed("apply", "--yes", document).expect(0)
    cluster.delete(CLAIM, "data-t-cassandra-1", namespace)
    assert "has lost 1 of its 3 replicas" in said(
        cluster.sandboxed("status", "--check", document), 0
    )
    cluster.sandboxed("plan", document).expect(0)
    cluster.delete(CLAIM, "data-t-cassandra-2", namespace)
    assert "embedded Cassandra has lost its data" in said(cluster.sandboxed("plan", document), 3)


def test_a_kept_volume_that_went_is_missed_unless_it_is_bound_again(cluster, namespace, install):
    document = install(EMBEDDED_POSTGRESQL)
    cluster.sandboxed("destroy", "--yes", document).expect(0)
    old = cluster.get(CLAIM, "data-t-postgresql-0", namespace)["metadata"]
    cluster.delete(CLAIM, old["name"], namespace)
    assert "bind a claim of this name" in said(cluster.sandboxed("plan", document), 3)
    again = claim(old["name"], namespace, old["labels"])
    again["spec"] |= {
        "volumeName": f"pvc-{old['uid']}",
        "resources": {"requests": {"storage": "20Gi"}},
    }
    cluster.put(again)
    cluster.sandboxed("apply", "--yes", document).expect(0)


def test_destroy_remembers_data_that_is_loaded_in_part(cluster, namespace, install):
    document = install(EMBEDDED_POSTGRESQL, BUCKET)
    point = RestorePoint("load", "t", is_new=False, backup="the-backup")
    restore_cursor(cluster, Identity("KubernetesTemporal", namespace, "t"), point)
    cluster.sandboxed("destroy", "--yes", document).expect(0)
    assert "unfinished-restore" in said(cluster.sandboxed("apply", "--yes", document), 3)


def test_another_environment_is_neither_applied_nor_destroyed(cluster, namespace, install):
    def of(**env):
        return temporal(namespace=namespace, **env)

    install()
    install(env="prod")
    for other in (of(env="dev"), of()):
        for verb in (["apply", "--yes"], ["destroy", "--yes"], ["plan", "--hazards-only"]):
            assert ": change-environment" in said(cluster.sandboxed(*verb, other), 3)
    install({"logLevel": "warn"}, env="prod")
    assert ": change-environment" in said(cluster.sandboxed("rollback", "--yes", of(env="dev")), 3)
    cluster.sandboxed("apply", "--yes", of(env="dev"), "--allow", "t:change-environment").expect(0)
    cluster.sandboxed("destroy", "--yes", of(env="dev")).expect(0)


def test_a_retention_is_remembered_when_its_line_goes_and_in_a_rollback(
    cluster, namespace, install
):
    def keeping(retention):
        return {"temporalNamespaces": [{"name": "orders", "retention": retention}]}

    short = install(keeping("4d"))
    long = install(keeping("90d"))
    assert "from 90d to 4d" in said(cluster.sandboxed("rollback", "--yes", long), 3)
    install(keeping(None))
    install()
    assert "from 90d to 4d" in said(cluster.sandboxed("apply", "--yes", short), 3)
    cluster.sandboxed("apply", "--yes", short, "--allow", "t:shorten-retention").expect(0)
    cluster.sandboxed("plan", short).expect(0)


def test_a_retention_is_remembered_from_what_ran_when_its_line_went(cluster, namespace, install):
    stack, store = {"enableMonitoringStack": True}, RecordStore(cluster.client)
    install = partial(install, EMBEDDED_POSTGRESQL)
    install(stack, {"monitoringStack.retention": "90d"})
    record = store.read(Identity("KubernetesTemporal", namespace, "t"))
    store.write(replace(record, retentions=()))  # as in a record of format 2
    install()
    again = temporal(EMBEDDED_POSTGRESQL, stack, namespace=namespace)
    assert "from 90d to 15d" in said(cluster.sandboxed("plan", again), 3)


def test_a_claim_that_went_before_any_apply_noted_it(cluster, namespace, install):
    document, store = install(EMBEDDED_POSTGRESQL), RecordStore(cluster.client)
    store.write(replace(store.read(Identity("KubernetesTemporal", namespace, "t")), holders={}))
    database = cluster.get("StatefulSet", "t-postgresql", namespace)
    cluster.client.patch(Ref.of(database), {"spec": {"replicas": 0}})
    eventually(lambda: not cluster.get("Pod", "t-postgresql-0", namespace))
    cluster.delete(CLAIM, "data-t-postgresql-0", namespace)
    eventually(lambda: "lost-data" in cluster.sandboxed("plan", document).text)


def test_a_destroyed_installation_does_not_come_back_to_share_a_store(cluster, namespace, install):
    place = {"database.externalDatabase.host": f"{namespace}.example.com"}
    source = install(place)
    cluster.sandboxed("destroy", "--yes", source).expect(0)
    install(place, {"database.databaseName": "clone"}, name="clone")
    assert ": shared-database" in said(cluster.sandboxed("plan", source), 3)
