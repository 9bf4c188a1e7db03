"""Every port of every Temporal example refuses a stranger, or is closed by a policy."""

import pytest
import yaml

from moorage.base.objects import dig
from tests.live import ports
from tests.live.check_temporal_backups import backups, destroy
from tests.live.ports import NEEDS_CERTIFICATE, NEEDS_PASSWORD, NEEDS_TOKEN
from tests.live.surroundings import Authority
from tests.support.cluster import eventually
from tests.support.manifests import with_spec
from tests.support.upstream import EXAMPLES

TEMPORALS = {
    str(file.relative_to(EXAMPLES)): document
    for file in sorted(EXAMPLES.rglob("*.yaml"))
    for document in yaml.safe_load_all(file.read_text())
    if document["kind"] == "KubernetesTemporal"
}
# No program stands in for these, or for their controllers.
ABSENT = ("externalElasticsearch", "ingress", "monitors", "enableMonitoringStack", "services")
PASSWORD = "s3cret"


def for_this_node(request, node, example, authority):
    """The example with what it expects around it, few shards, and one pod for each server."""
    spec = example["spec"]
    namespace, changes = spec["namespace"], dict.fromkeys(ABSENT)
    node.cluster.put_namespace(namespace)

    def provide(field, value, **more):
        ref = field["secretRef"]
        node.cluster.put_secret(ref["name"], namespace, {ref["key"]: value, **more})

    if external := dig(spec, "database", "externalDatabase"):
        server, user = request.getfixturevalue(spec["database"]["backend"]), f"{namespace}_example"
        server.add_login(user, PASSWORD)
        provide(external["password"], PASSWORD, **{"ca.crt": server.authority.pem})
        changes["database.externalDatabase.host"] = server.host
        changes["database.externalDatabase.username"] = user
        for field, name in (("databaseName", user), ("visibilityName", f"{user}_lists")):
            server.add_database(name, user)
            changes[f"database.{field}"] = name
    if dig(spec, "database", "embedded", "storageClass"):
        changes["database.embedded.storageClass"] = "standard"
    for tls in spec.get("tls", {}).values():
        node.cluster.put_secret(tls["secretName"], namespace, authority.issue(tls["serverName"]))
    if "authorization" in spec:
        url = request.getfixturevalue("provider").url
        provide(spec["authorization"]["uiLogin"]["clientSecret"], PASSWORD)
        changes["authorization.jwt.keySourceUris"] = [f"{url}/keys"]
        changes["authorization.uiLogin.providerUrl"] = url
    if "backup" in spec:
        changes["backup.s3"] = request.getfixturevalue("s3").bucket(namespace).spec()
    return with_spec(example, changes | {"numHistoryShards": 4})


@pytest.mark.parametrize("name", TEMPORALS)
def test_no_port_lets_a_stranger_in(request, node, name):
    authority = Authority("example")
    document = for_this_node(request, node, TEMPORALS[name], authority)
    spec = document["spec"]
    node.cluster.run("apply", "--yes", "--verify", "--timeout", "10m", document).expect(0)
    names = [tls["serverName"] for _, tls in sorted(spec.get("tls", {}).items())]
    found = ports.survey(node, spec["namespace"], [*names, "other"], authority)
    assert {("frontend", 7233), ("history", 7234)} <= found.keys()
    refusals = (NEEDS_TOKEN, NEEDS_CERTIFICATE, NEEDS_PASSWORD)
    assert {
        door: got for door, (got, is_open) in found.items() if is_open and got not in refusals
    } == {}
    # A store refuses also where no policy is enforced.
    assert {got for (_, port), (got, _) in found.items() if port in ports.GREETINGS} == (
        set() if dig(spec, "database", "externalDatabase") else {NEEDS_PASSWORD}
    )
    if "backup" in spec:
        assert backups(node, "create", document) == backups(node, "drill", document)
    destroy(node, document)
    eventually(lambda: not node.pods(spec["namespace"]), 120)
