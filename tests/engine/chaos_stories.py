"""The lives that `make chaos` disturbs: install, change, destroy, and destroy with the data."""

from moorage.components.clickhouse.crds import INSTALLATION, KEEPER
from moorage.engines.kube.plan.crds import placeholder
from tests.engine.demo import WIDGETS, demo
from tests.support import untidy
from tests.support.cluster import eventually
from tests.support.manifests import manifest, with_spec


class Story:
    started_pods = "job-name"
    """The label selector of the pods that start. Without the others, no run could wait."""

    def manifests(self, namespace):
        """Those to install, and those to change to."""

    def before_install(self, cluster):
        """Resets what the namespaces share."""

    def after_install(self, cluster, namespace):
        """Makes or awaits the volumes that a controller would make."""

    def going_back_and_on(self, first, second):
        return {"change": (["apply", "--no-wait"], second)}

    def phases(self, namespace):
        first, second = self.manifests(namespace)
        return {
            "install": (["apply", "--no-wait"], first),
            **self.going_back_and_on(first, second),
            "destroy": (["destroy"], second),
            "delete-data": (["destroy", "--delete-data"], second),
        }


class Demo(Story):
    """A release with a CRD and hooks, and a second installation that follows it."""

    def manifests(self, namespace):
        follower = demo(namespace, "follower", withRelease=False, withVolume=False)
        follower["metadata"]["relationships"] = [{"name": "app"}]
        first = demo(namespace, withExtra=True, helmValues={"migration": True})
        second = demo(namespace, version="2.0.0", shards=3, message="bye")
        return [first, follower], [second, follower]

    def before_install(self, cluster):
        if cluster.get("CustomResourceDefinition", WIDGETS):
            cluster.delete("CustomResourceDefinition", WIDGETS)


class DemoOperations(Demo):
    """`upgrade` in two steps, a bad change, and `rollback`."""

    started_pods = ""

    def going_back_and_on(self, first, second):
        bad = [with_spec(second[0], {"message": "bad", "withExtra": True}), second[1]]
        return {
            "upgrade": (["upgrade", "--soak", "0"], second),
            "change": (["apply", "--no-wait"], bad),
            "rollback": (["rollback", "--no-wait", "--only", "app"], bad),
        }


class Temporal(Story):
    """On the embedded PostgreSQL, from one server minor to the next."""

    def manifests(self, namespace):
        spec = {
            "namespace": namespace,
            "createNamespace": True,
            "database": {"backend": "postgresql", "embedded": {"enabled": True}},
            "temporalNamespaces": [{"name": "default"}],
        }
        changes = ({"version": "1.1.1"}, {"version": "1.6.0", "disableWebUi": True})
        return [[manifest("KubernetesTemporal", "t", spec | change)] for change in changes]

    def after_install(self, cluster, namespace):
        eventually(lambda: cluster.list("PersistentVolumeClaim", namespace))


class ClickHouse(Story):
    """Gains a shard and a user. Its record is large enough to have attachments."""

    def manifests(self, namespace):
        macros = {f"macros/m{number}": "x" * 1000 for number in range(30)}
        grown = {"isEnabled": True, "shardCount": 3, "replicaCount": 2}
        first = untidy.clickhouse(namespace, settings=macros)
        second = untidy.clickhouse(
            namespace, settings=macros, cluster=grown, users=[{"name": "app"}]
        )
        return [first], [second]

    def before_install(self, cluster):
        for crd in (INSTALLATION, KEEPER):  # unmarked, so that they pass for the real ones
            cluster.put(placeholder(crd) | {"metadata": {"name": crd.name}})

    def after_install(self, cluster, namespace):
        labels = {
            f"{INSTALLATION.group}/chi": "db",
            f"{INSTALLATION.group}/reclaimPolicy": "Retain",
        }
        cluster.put(untidy.claim("data-volume-chi-db-db-0-0-0", namespace, labels))


STORIES = {
    "demo": Demo(),
    "operations": DemoOperations(),
    "temporal": Temporal(),
    "clickhouse": ClickHouse(),
}
