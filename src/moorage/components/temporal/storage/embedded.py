"""The stores that run inside the installation: StatefulSets on the official images."""

from __future__ import annotations

from dataclasses import dataclass

from moorage.base.objects import Json, Query, compact, dig, merge
from moorage.base.units import quantity
from moorage.blueprint import KubeObject, Replaceable
from moorage.components.shared import common, pods, script_jobs
from moorage.components.shared.secret_fields import revision_annotation
from moorage.components.temporal import layout, programs
from moorage.components.temporal.layout import INSTANCE, NAME, Temporal
from moorage.components.temporal.spec.storage import EmbeddedStore
from moorage.components.temporal.storage import connections
from moorage.components.temporal.storage.stores import PORTS, Store, embedded_name, settings_of

_GOSSIP_PORT = 7000
_VOLUME_NOTE = "moorage-volume"
_PROGRAMS = "/programs"
STORE_LABEL = "moorage.dev/temporal-store"
STATEFUL_SETS = Query("apps/v1", "StatefulSet")

_JAVA_RESOURCES = {"requests": {"cpu": "500m", "memory": "2Gi"}, "limits": {"memory": "2Gi"}}
_SMALL_RESOURCES = {"requests": {"cpu": "100m", "memory": "512Mi"}, "limits": {"memory": "2Gi"}}


@dataclass(frozen=True)
class Image:
    name: str
    tag: str
    user: int
    data_folder: str
    resources: Json
    password_variable: str


IMAGES = {
    "cassandra": Image(
        "cassandra", "4.0", 999, "/var/lib/cassandra", _JAVA_RESOURCES, "CASSANDRA_PASSWORD"
    ),
    "postgresql": Image(
        "postgres", "16", 999, "/var/lib/postgresql/data", _SMALL_RESOURCES, "POSTGRES_PASSWORD"
    ),
    "elasticsearch": Image(
        "elasticsearch",
        "7.17.27",
        1000,
        "/usr/share/elasticsearch/data",
        _JAVA_RESOURCES,
        "ELASTIC_PASSWORD",
    ),
}


# Neither a claim template nor the policy can be edited. The claims outlive the StatefulSet, and
# the next one finds them.
REPLACEABLE = tuple(
    Replaceable(
        Query("apps/v1", "StatefulSet", labels={STORE_LABEL: kind}),
        (f"metadata.annotations.{_VOLUME_NOTE}", "spec.podManagementPolicy"),
    )
    for kind in IMAGES
)


def _labels(manifest: Temporal, kind: str) -> dict[str, str]:
    # The third label keeps someone else's release of the same name out of our selectors.
    return {NAME: kind, INSTANCE: manifest.name, STORE_LABEL: kind}


def claims(manifest: Temporal, kind: str) -> Query:
    return Query("v1", "PersistentVolumeClaim", manifest.namespace, labels=_labels(manifest, kind))


def objects(manifest: Temporal, store: Store) -> list[KubeObject]:
    labels = _labels(manifest, store.kind)
    meta = common.metadata(manifest, embedded_name(manifest, store.kind), extra_labels=labels)
    replicas = manifest.spec.cassandra_replicas if store.kind == "cassandra" else 1
    service = {
        "clusterIP": "None",
        "selector": labels,
        "ports": [{"name": "tcp-client", "port": store.port, "protocol": "TCP"}],
        # Cassandra's nodes look their seed up before it is ready.
        "publishNotReadyAddresses": store.kind == "cassandra" or None,
    }
    own_pods = {"podSelector": {"matchLabels": {INSTANCE: manifest.name}}}
    policy = {
        "podSelector": {"matchLabels": labels},
        "policyTypes": ["Ingress"],
        "ingress": [{"from": [own_pods]}],
    }
    made = [
        common.kube_object("v1", "Service", meta, spec=compact(service)),
        common.kube_object("networking.k8s.io/v1", "NetworkPolicy", meta, spec=policy),
    ]
    if names := _programs(manifest, store):
        texts = script_jobs.texts(programs, *names)
        made.append(common.kube_object("v1", "ConfigMap", meta, data=texts))
    made.append(_stateful_set(manifest, store, replicas))
    if replicas > 1 and manifest.spec.disruption_budgets.enabled:
        budget = {"maxUnavailable": 1, "selector": {"matchLabels": labels}}
        made.append(common.kube_object("policy/v1", "PodDisruptionBudget", meta, spec=budget))
    return made


def _programs(manifest: Temporal, store: Store) -> list[str]:
    """Those that its pods run."""
    if store.kind == "postgresql":
        return []
    is_started = store.kind == "cassandra" and (store.user or manifest.spec.cassandra_replicas == 1)
    wanted = {"cassandra_start.sh": is_started, f"{store.kind}_ready.sh": store.user}
    return [name for name, is_wanted in wanted.items() if is_wanted]


def _stateful_set(manifest: Temporal, store: Store, replicas: int) -> KubeObject:
    name, labels = embedded_name(manifest, store.kind), _labels(manifest, store.kind)
    _, settings = settings_of(manifest, store.kind)
    user = IMAGES[store.kind].user
    pod = {
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,  # the images take variables such as CASSANDRA_* for settings
        "terminationGracePeriodSeconds": 180,
        "securityContext": {
            "runAsNonRoot": True,
            "runAsUser": user,
            "runAsGroup": user,
            "fsGroup": user,
            "fsGroupChangePolicy": "OnRootMismatch",
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "containers": [_container(manifest, store, settings)],
        **layout.scheduling(manifest),
        **(layout.spread(manifest.spec, labels) if store.kind == "cassandra" else {}),
    }
    if _programs(manifest, store):
        pod["volumes"] = [{"name": "programs", "configMap": {"name": name}}]
    template: Json = {"metadata": {"labels": labels}, "spec": pod}
    if store.kind == "elasticsearch" and store.user:
        template["metadata"]["annotations"] = revision_annotation(store.password)
    claim = common.claim_spec(settings.disk_size, settings.storage_class)
    size = round(quantity(settings.disk_size))  # in bytes, so that another spelling is no change
    volume = {_VOLUME_NOTE: f"{size} {settings.storage_class or ''}".strip()}
    return common.kube_object(
        "apps/v1",
        "StatefulSet",
        common.metadata(manifest, name, extra_labels=labels, annotations=volume),
        spec={
            "serviceName": name,
            "replicas": replicas,
            # Cassandra's nodes must join one by one. A lone pod needs no order, and in order a
            # pod that never became ready would not be replaced by the next apply.
            "podManagementPolicy": "OrderedReady" if replicas > 1 else "Parallel",
            "selector": {"matchLabels": labels},
            # Without metadata.labels, so that a new label restarts no database.
            "template": pods.applied_to(template, manifest, manifest.spec.pods, user),
            "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim}],
        },
    )


def _container(manifest: Temporal, store: Store, settings: EmbeddedStore) -> Json:
    image = IMAGES[store.kind]
    defaults, limit = image.resources, settings.resources.limits.memory
    if limit and store.kind != "postgresql":  # Java takes its heap at once, so reserve all of it
        defaults = merge(defaults, {"requests": {"memory": limit}})
    resources = settings.resources.over(defaults)
    memory = dig(resources, "limits", "memory") or dig(resources, "requests", "memory") or "2Gi"
    heap_mib = int(quantity(memory) / 2**21)
    if store.kind == "cassandra":
        own, alive = _cassandra(manifest, heap_mib), {"tcpSocket": {"port": _GOSSIP_PORT}}
    elif store.kind == "elasticsearch":
        own, alive = _elasticsearch(store, heap_mib), {"tcpSocket": {"port": store.port}}
    else:
        own, alive = _postgresql(manifest, store), {"tcpSocket": {"port": store.port}}
    if store.user:
        source = {"secretKeyRef": store.password.key_ref}
        own["env"].append({"name": image.password_variable, "valueFrom": source})
    mounts = [{"name": "data", "mountPath": image.data_folder}]
    if names := _programs(manifest, store):
        mounts.append({"name": "programs", "mountPath": _PROGRAMS})
    if (ready := f"{store.kind}_ready.sh") in names:
        command = ["bash", f"{_PROGRAMS}/{ready}", "127.0.0.1"]
        own["readinessProbe"] = {"exec": {"command": command}, "timeoutSeconds": 5}
    if (start := f"{store.kind}_start.sh") in names:
        own["command"] = ["bash", f"{_PROGRAMS}/{start}"]
    repository = layout.official_image(manifest, image.name)
    return {
        "name": store.kind,
        "image": f"{repository}:{settings.version or image.tag}",
        "ports": [{"name": "client", "containerPort": store.port, "protocol": "TCP"}],
        "resources": resources,
        "volumeMounts": mounts,
        "securityContext": pods.no_privileges(),
        # Recovery after a crash may take long, and killing it only starts it over.
        "startupProbe": alive | {"periodSeconds": 5, "failureThreshold": 720},
        "livenessProbe": alive | {"periodSeconds": 30, "timeoutSeconds": 5, "failureThreshold": 6},
        **own,
    }


def _cassandra(manifest: Temporal, heap_mib: int) -> Json:
    name = embedded_name(manifest, "cassandra")
    variables = {
        "CASSANDRA_CLUSTER_NAME": name,
        # One seed only: a seed joins without fetching the rows that it takes over.
        "CASSANDRA_SEEDS": f"{name}-0.{common.service_host(manifest, name)}",
        "MAX_HEAP_SIZE": f"{heap_mib}M",
        "HEAP_NEWSIZE": f"{heap_mib // 4}M",
    }
    if manifest.spec.cassandra_replicas == 1:  # no other node has what a crash would lose
        variables["SYNC_EVERY_WRITE"] = "true"
    return {
        "env": layout.environment(variables),
        # The client port opens only once the node has joined the ring.
        "readinessProbe": {"tcpSocket": {"port": PORTS["cassandra"]}, "timeoutSeconds": 5},
        "lifecycle": {"preStop": {"exec": {"command": ["nodetool", "drain"]}}},
    }


def _elasticsearch(store: Store, heap_mib: int) -> Json:
    variables = {
        "discovery.type": "single-node",
        "node.store.allow_mmap": "false",  # else the node's kernel needs a privileged setting
        "xpack.security.enabled": "true" if store.user else "false",
        "ES_JAVA_OPTS": f"-Xms{heap_mib}m -Xmx{heap_mib}m",
    }
    if store.user:  # the port between nodes asks for no login
        variables["transport.host"] = "localhost"
    health = {"path": "/_cluster/health?wait_for_status=yellow&timeout=1s", "port": "client"}
    return {
        "env": layout.environment(variables),
        "readinessProbe": {"httpGet": health, "timeoutSeconds": 5},
    }


def _postgresql(manifest: Temporal, store: Store) -> Json:
    variables = {
        "POSTGRES_USER": store.user,
        "POSTGRES_DB": "postgres",
        "PGDATA": f"{IMAGES['postgresql'].data_folder}/pgdata",  # the root holds lost+found
    }
    # Over TCP, because the server that initialises the volume listens on its socket only.
    ready = ["pg_isready", "--host=127.0.0.1", f"--username={store.user}", "--dbname=postgres"]
    return {
        "args": ["-c", f"max_connections={connections.embedded_limit(manifest.spec)}"],
        "env": layout.environment(variables),
        "readinessProbe": {"exec": {"command": ready}, "timeoutSeconds": 5},
    }
