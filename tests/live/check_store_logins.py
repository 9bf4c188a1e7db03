"""The logins of a real embedded Cassandra and Elasticsearch."""

import re

from tests.live import ports
from tests.live.check_defaults import smallest
from tests.live.check_temporal_backups import destroy, user_of
from tests.live.surroundings import Authority
from tests.live.workflows import Greet
from tests.support.cluster import eventually
from tests.support.manifests import with_spec

LOGINS = ("database.embedded.login", "embeddedElasticsearch.login")
COPIES = "SELECT replication FROM system_schema.keyspaces WHERE keyspace_name = 'system_auth'"


def apply(node, document):
    node.cluster.run("apply", "--yes", "--timeout", "10m", document).expect(0)


def cql(node, namespace, pod, statement, password=None):
    password = password or node.cluster.secret("temporal-cassandra", namespace, "password")
    login = ("--username=cassandra", f"--password={password}")
    done = node.exec(namespace, f"temporal-cassandra-{pod}", "cqlsh", *login, "-e", statement)
    return done.stdout + done.stderr


def clients_get(node, namespace):
    found = ports.survey(node, namespace, ["other"], Authority("none"))
    return {
        port: got
        for (store, port), (got, _) in found.items()
        if store in ("cassandra", "elasticsearch")
    }


def listed(user):
    async def ids(client):
        return [one.id async for one in client.list_workflows()]

    return user.call(ids)


def test_a_new_installation_has_logins_that_outlive_it(node):
    document = smallest("lone", cassandraReplicas=1)
    apply(node, document)
    assert user_of(node, document).complete(Greet, "world", "first") == "Hello, world"
    eventually(lambda: listed(user_of(node, document)) == ["first"], 60)
    expected = {9042: ports.NEEDS_PASSWORD, 9200: ports.NEEDS_PASSWORD, 7000: ports.UNGUARDED}
    assert clients_get(node, "lone") == expected
    assert "password are incorrect" in cql(node, "lone", 0, COPIES, "cassandra")
    sync = "SELECT value FROM system_views.settings WHERE name = 'commitlog_sync'"
    assert "batch" in cql(node, "lone", 0, sync)

    def passwords():
        stores = ("temporal-cassandra", "temporal-elasticsearch")
        return [node.cluster.secret(store, "lone", "password") for store in stores]

    before = passwords()
    node.cluster.run("destroy", "--yes", document).expect(0)
    eventually(lambda: not node.pods("lone"), 120)
    apply(node, document)
    assert passwords() == before
    node.cluster.run("rotate", "--yes", "--timeout", "10m", document).expect(0)
    assert [old == new for old, new in zip(before, passwords(), strict=True)] == [True, False]
    assert listed(user_of(node, document)) == ["first"]
    destroy(node, document)


def test_a_ring_that_runs_without_gets_a_login_that_needs_no_single_node(node):
    silent = smallest("ring", cassandraReplicas=3)
    without = with_spec(silent, dict.fromkeys(LOGINS, False))
    apply(node, without)
    user_of(node, silent).start("survivor", "waiting")
    assert {clients_get(node, "ring")[port] for port in (9042, 9200)} == {ports.DATA}

    refusal = node.cluster.run("plan", silent).expect(3).text
    lines = re.findall(r"^ +spec\.(\S+): true$", refusal, re.MULTILINE)
    apply(node, with_spec(silent, dict.fromkeys(lines, True)))
    assert {clients_get(node, "ring")[port] for port in (9042, 9200)} == {ports.NEEDS_PASSWORD}
    assert "'replication_factor': '3'" in cql(node, "ring", 0, COPIES)
    for pod in range(3):
        assert "password are incorrect" in cql(node, "ring", pod, COPIES, "cassandra")
    assert user_of(node, silent).finish("waiting") == "Hello, survivor"

    # The pods come back in order, so the first is ready with no quorum, and two make one.
    ring = node.cluster.get("StatefulSet", "temporal-cassandra", "ring")
    node.cluster.edit(ring, {"spec": {"replicas": 0}})
    eventually(lambda: not node.cluster.get("Pod", "temporal-cassandra-0", "ring"), 180)
    node.cluster.edit(ring, {"spec": {"replicas": 2}})
    eventually(
        lambda: (
            "replication_factor" in cql(node, "ring", 0, COPIES)
            if node.pods("ring", "temporal-cassandra-1")
            else False
        ),
        300,
    )
    destroy(node, silent)
