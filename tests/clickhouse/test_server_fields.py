"""Every field of KubernetesClickHouse reaches the place that the operator reads."""

from dataclasses import replace

import pytest

from moorage.base.objects import digest
from moorage.components.clickhouse.server import ClickHouseSpec
from tests.support.alerts import alert_proofs
from tests.support.backups import BACKUP, BACKUP_REASONS, backup_proofs, pod
from tests.support.manifests import manifest
from tests.support.paths import MISSING
from tests.support.proof import (
    Has,
    Proof,
    namespace_proofs,
    placement_proofs,
    resource_proofs,
    secret_proofs,
    unproven,
)

BASE = manifest("KubernetesClickHouse", "db", {"cluster": {"isEnabled": True, "replicaCount": 2}})

CHI, CHK = "ClickHouseInstallation:spec", "ClickHouseKeeperInstallation:spec"
CONFIG = f"{CHI}.configuration"
POD = f"{CHI}.templates.podTemplates[name=clickhouse-pod].spec"
KEEPER_POD = f"{CHK}.templates.podTemplates[name=clickhouse-keeper-pod].spec"
SERVER, KEEPER = (
    f"{POD}.containers[name=clickhouse]",
    f"{KEEPER_POD}.containers[name=clickhouse-keeper]",
)
CLAIM = "templates.volumeClaimTemplates[name=data-volume].spec"
APART = "affinity.podAntiAffinity"
SERVICE = "Service/db-external-lb"
INGRESS = {"ingress": {"enabled": True, "hostname": "db.example.com"}}
USER = {"users": [{"name": "app"}]}
EXTERNAL = {"coordination": {"type": "external_keeper", "externalConfig": {"nodes": ["zk"]}}}
ZK = [{"host": "zk", "port": 2181}]

ADMIN_PROOFS, ADMIN_REASONS = secret_proofs(
    "password",
    f'{CONFIG}.users["default/password"].valueFrom.secretKeyRef',
    ("db-password", "admin-password"),
)
USER_PROOFS, USER_REASONS = secret_proofs(
    "users[].password",
    f'{CONFIG}.users["app/password"].valueFrom.secretKeyRef',
    ("db-user-app", "password"),
    given=USER,
)

SETTING_PROOFS, SETTING_REASONS = secret_proofs(
    "secretSettings.*",
    f"{CONFIG}.settings.key.valueFrom.secretKeyRef",
    (f"db-setting-{digest('key')[:8]}", "value"),
)

VARIABLE_PROOFS, VARIABLE_REASONS = secret_proofs(
    "secretVariables.*",
    f"{SERVER}.env[name=KEY].valueFrom.secretKeyRef",
    (f"db-variable-{digest('KEY')[:8]}", "value"),
)
CLUSTER_PROOFS, CLUSTER_REASONS = secret_proofs(
    "cluster.secret", f"{CONFIG}.clusters[0].secret.valueFrom.secretKeyRef", ("db-cluster", "value")
)
DISK = {"storage.s3Disks": [{"name": "s3", "endpoint": "https://s3.example.com/a/"}]}
POLICY = DISK | {"storage.policies": [{"name": "tiered", "disks": ["default"]}]}
DISKS, POLICIES = (
    f'{CONFIG}.settings["storage_configuration/{one}' for one in ("disks", "policies")
)
KEY_PROOFS = [
    secret_proofs(
        f"storage.s3Disks[].{field}",
        f'{DISKS}/s3/{key}"].valueFrom.secretKeyRef',
        (f"db-setting-{digest(f'storage_configuration/disks/s3/{key}')[:8]}", "value"),
        given=DISK
        | {"storage.s3Disks[].accessKeyId": "a", "storage.s3Disks[].secretAccessKey": "b"},
    )
    for key, field in (("access_key_id", "accessKeyId"), ("secret_access_key", "secretAccessKey"))
]
TLS, MONITORS = {"tls.secretName": "certificate"}, {"monitors.enabled": True}
LOG, LOG_CLAIM = {"container.logVolume.size": "1Gi"}, f"{CHI}.{CLAIM.replace('data-', 'log-')}"
QUOTAS = {"quotas": {"hourly": {"interval/duration": "3600"}}}
ALLOWED = "NetworkPolicy/clickhouse-db:spec.ingress"
PEERS = "NetworkPolicy/keeper-db-keeper:spec.ingress[2].from[0]"
NAMESPACE = "namespaceSelector.matchLabels"


def login_proofs(block, user, given):
    def entry(key):
        return f'{CONFIG}.users["{user}/{key}"]'

    password = "password" if user == "default" else f"{block}.password"
    hashed = given | {password: {"secretRef": {"name": "hashes", "key": "app"}}}
    return [
        *(
            Proof(
                f"{block}.passwordType",
                kind,
                f"{entry(key)}.valueFrom.secretKeyRef.name",
                "hashes",
                given=hashed,
            )
            for kind, key in (
                ("sha256", "password_sha256_hex"),
                ("double_sha1", "password_double_sha1_hex"),
            )
        ),
        Proof(f"{block}.passwordType", "none", entry("password"), MISSING, given=given),
        Proof(f"{block}.grants", ["GRANT SELECT ON a.*"], entry("grants/query"), given=given),
        Proof(f"{block}.profile", "readonly", entry("profile"), given=given),
        Proof(f"{block}.quota", "hourly", entry("quota"), given=given | QUOTAS),
        Proof(f"{block}.networks", ["10.7.0.0/16"], entry("networks/ip"), given=given),
        Proof(f"{block}.networks", [], entry("networks/ip"), MISSING, given=given),
        Proof(
            f"{block}.settings",
            {"access_management": 1},
            entry("access_management"),
            "1",
            given=given,
        ),
    ]


def pod_proofs(pod):
    template = pod.removesuffix(".spec")
    return [
        Proof("pods.security", "restricted", f"{pod}.securityContext.runAsUser", 101),
        Proof("pods.labels", {"a": "b"}, f"{template}.metadata.labels"),
        Proof("pods.annotations", {"a": "b"}, f"{template}.metadata.annotations", Has({"a": "b"})),
        Proof("pods.priorityClassName", "high", f"{pod}.priorityClassName"),
        Proof("pods.serviceAccount.name", "app", f"{pod}.serviceAccountName"),
    ]


PROOFS = [
    *(replace(proof, field="secretVariables.KEY") for proof in VARIABLE_PROOFS),
    *CLUSTER_PROOFS,
    *(proof for proofs, _ in KEY_PROOFS for proof in proofs),
    *login_proofs("defaultUser", "default", {}),
    *login_proofs("users[]", "app", USER),
    *pod_proofs(POD),
    *pod_proofs(KEEPER_POD),
    Proof("pods.serviceAccount.create", True, "ServiceAccount:metadata.name", "db"),
    Proof("pods.serviceAccount.annotations", {"a": "b"}, "ServiceAccount:metadata.annotations"),
    Proof("imageRepository", "acme/ch", f"{SERVER}.image", "acme/ch:25.8"),
    Proof("container.podTemplate", "ch:25.8", f"{CHI}.templates.podTemplates[0].name"),
    Proof("container.name", "server", f"{POD}.containers[0].name"),
    Proof("container.logVolume.size", "7Gi", f"{LOG_CLAIM}.resources.requests.storage"),
    Proof(
        "container.logVolume.size",
        "7Gi",
        f"{SERVER}.volumeMounts[name=log-volume].mountPath",
        "/var/log/clickhouse-server",
    ),
    Proof("container.logVolume.storageClass", "slow", f"{LOG_CLAIM}.storageClassName", given=LOG),
    *(
        Proof(f"{block}.{field}", "other", f"{owner}.{where}")
        for block, owner in (("container", CHI), ("coordination.keeperConfig", CHK))
        for field, where in (
            ("claimTemplate", "defaults.templates.dataVolumeClaimTemplate"),
            ("claimTemplate", "templates.volumeClaimTemplates[0].name"),
            ("podTemplate", "defaults.templates.podTemplate"),
        )
    ),
    Proof("coordination.keeperConfig.imageRepository", "acme/k", f"{KEEPER}.image", "acme/k:25.8"),
    Proof(
        "coordination.keeperConfig.name",
        "zk",
        f"{CONFIG}.zookeeper.nodes[0].host",
        Has("keeper-zk."),
    ),
    Proof("coordination.keeperConfig.clusterName", "zk", f"{CHK}.configuration.clusters[0].name"),
    Proof(
        "coordination.keeperConfig.nodes",
        ["keeper-db-keeper"],
        f"{CONFIG}.zookeeper.nodes",
        [{"host": "keeper-db-keeper", "port": 2181}],
    ),
    Proof("coordination.type", "none", f"{CONFIG}.zookeeper", MISSING),
    Proof("logging.retentionDays", 0, f'{CONFIG}.settings["text_log/ttl"]', MISSING),
    Proof("quotas", QUOTAS["quotas"], f'{CONFIG}.quotas["hourly/interval/duration"]', "3600"),
    Proof(
        "files",
        {"config.d/a.xml": "<clickhouse/>"},
        f'{CONFIG}.files["config.d/a.xml"]',
        "<clickhouse/>",
    ),
    Proof("storage.s3Disks[].name", "far", f'{DISKS}/far/type"]', "s3", given=DISK),
    Proof(
        "storage.s3Disks[].endpoint",
        "https://b.example.com/c/",
        f'{DISKS}/s3/endpoint"]',
        given=DISK,
    ),
    Proof("storage.s3Disks[].region", "eu-west-7", f'{DISKS}/s3/region"]', given=DISK),
    Proof(
        "storage.policies[].name",
        "b",
        f'{POLICIES}/b/volumes/tier1/disk"]',
        "default",
        given=POLICY,
    ),
    Proof(
        "storage.policies[].disks",
        ["default", "s3"],
        f'{POLICIES}/tiered/volumes/tier2/disk"]',
        "s3",
        given=POLICY,
    ),
    Proof(
        "storage.policies[].moveFactor",
        0.7,
        f'{POLICIES}/tiered/move_factor"]',
        "0.7",
        given=POLICY,
    ),
    Proof("tls.secretName", "certificate", f"{POD}.volumes[0].secret.secretName"),
    Proof("tls.secretName", "certificate", f"{CONFIG}.clusters[0].secure", "yes"),
    Proof("tls.secretName", "certificate", f"{SERVICE}:spec.ports[0].port", 8443, given=INGRESS),
    Proof("tls.keepPlainPorts", True, f"{CONFIG}.clusters[0].insecure", "yes", given=TLS),
    Proof("monitors.enabled", True, f'{CONFIG}.settings["prometheus/port"]', "9363"),
    Proof("monitors.enabled", True, f"{SERVER}.ports[name=metrics].containerPort", 9363),
    Proof(
        "monitors.interval", "7s", "PodMonitor:spec.podMetricsEndpoints[0].interval", given=MONITORS
    ),
    Proof(
        "monitors.labels", {"a": "b"}, "PodMonitor:metadata.labels", Has({"a": "b"}), given=MONITORS
    ),
    Proof(
        "monitors.keepers",
        True,
        f'{CHK}.configuration.settings["prometheus/port"]',
        "9363",
        given=MONITORS,
    ),
    *alert_proofs("db-clickhouse-dashboard"),
    Proof("networkPolicy.allowFrom[].cidr", "10.7.0.0/16", f"{ALLOWED}[2].from[0].ipBlock.cidr"),
    Proof(
        "networkPolicy.allowFrom[].podLabels",
        {"a": "b"},
        f"{ALLOWED}[2].from[0].podSelector.matchLabels",
    ),
    Proof(
        "networkPolicy.allowFrom[].namespace",
        "apps",
        f"{ALLOWED}[2].from[0].{NAMESPACE}",
        {"kubernetes.io/metadata.name": "apps"},
    ),
    Proof(
        "networkPolicy.operatorNamespace",
        "op",
        f"{ALLOWED}[1].from[0].{NAMESPACE}",
        {"kubernetes.io/metadata.name": "op"},
    ),
    Proof("networkPolicy.allowPeersFrom[].cidr", "10.7.0.0/16", f"{PEERS}.ipBlock.cidr"),
    Proof(
        "networkPolicy.allowPeersFrom[].podLabels", {"a": "b"}, f"{PEERS}.podSelector.matchLabels"
    ),
    Proof(
        "networkPolicy.allowPeersFrom[].namespace",
        "far",
        f"{PEERS}.{NAMESPACE}",
        {"kubernetes.io/metadata.name": "far"},
    ),
    Proof(
        "cluster.interserverCredentials",
        "sent",
        f'{CONFIG}.files["config.d/moorage-interserver.xml"]',
        Has("allow_empty"),
    ),
    *(replace(proof, field="secretSettings.key") for proof in SETTING_PROOFS),
    *namespace_proofs("ClickHouseInstallation"),
    Proof("clusterName", "other", "ClickHouseInstallation:metadata.name"),
    Proof("clusterName", "other", f"{CONFIG}.clusters[0].name"),
    Proof("version", "24.10", f"{SERVER}.image", "clickhouse/clickhouse-server:24.10"),
    Proof("version", "24.10", f"{KEEPER}.image", "clickhouse/clickhouse-keeper:24.10"),
    *resource_proofs("container.resources", f"{SERVER}.resources"),
    Proof(
        "container.persistenceEnabled",
        False,
        f"{CHI}.defaults.templates.dataVolumeClaimTemplate",
        MISSING,
    ),
    Proof("container.diskSize", "77Gi", f"{CHI}.{CLAIM}.resources.requests.storage"),
    Proof("container.storageClass", "fast", f"{CHI}.{CLAIM}.storageClassName"),
    Proof("container.storageClass", "fast", f"{CHK}.{CLAIM}.storageClassName"),
    Proof("cluster.isEnabled", False, f"{CONFIG}.clusters[0].layout.replicasCount", 1),
    Proof("cluster.shardCount", 7, f"{CONFIG}.clusters[0].layout.shardsCount"),
    Proof("cluster.replicaCount", 7, f"{CONFIG}.clusters[0].layout.replicasCount"),
    Proof(
        "coordination.type",
        "external_zookeeper",
        f"{CONFIG}.zookeeper.nodes",
        ZK,
        given=EXTERNAL,
        otherwise="keeper",
    ),
    Proof(
        "coordination.keeperConfig.replicas",
        5,
        f"{CHK}.configuration.clusters[0].layout.replicasCount",
    ),
    *resource_proofs("coordination.keeperConfig.resources", f"{KEEPER}.resources"),
    Proof("coordination.keeperConfig.diskSize", "7Gi", f"{CHK}.{CLAIM}.resources.requests.storage"),
    Proof("coordination.keeperConfig.storageClass", "small", f"{CHK}.{CLAIM}.storageClassName"),
    Proof(
        "coordination.keeperConfig.version",
        "25.3",
        f"{KEEPER}.image",
        "clickhouse/clickhouse-keeper:25.3",
    ),
    Proof(
        "coordination.externalConfig.nodes",
        ["a:9181"],
        f"{CONFIG}.zookeeper.nodes",
        [{"host": "a", "port": 9181}],
        given=EXTERNAL,
    ),
    Proof(
        "zookeeper",
        {"useExternal": True, "nodes": ["zk"]},
        f"{CONFIG}.zookeeper.nodes",
        ZK,
        covers=("zookeeper.useExternal", "zookeeper.nodes"),
    ),
    Proof(
        "ingress.enabled",
        True,
        f"{SERVICE}:spec.type",
        "LoadBalancer",
        given={"ingress.hostname": "db.example.com"},
    ),
    Proof(
        "ingress.hostname",
        "ch.example.org",
        f'{SERVICE}:metadata.annotations["external-dns.alpha.kubernetes.io/hostname"]',
        given=INGRESS,
    ),
    Proof(
        "ingress.annotations",
        {"a.io/b": "true"},
        f"{SERVICE}:metadata.annotations",
        Has({"a.io/b": "true"}),
        given=INGRESS,
    ),
    Proof(
        "ingress.sourceRanges",
        ["10.7.0.0/16"],
        f"{SERVICE}:spec.loadBalancerSourceRanges",
        given=INGRESS,
    ),
    Proof("logging.level", "trace", f'{CONFIG}.settings["logger/level"]'),
    Proof("logging.retentionDays", 77, f'{CONFIG}.settings["text_log/ttl"]', Has("77 DAY")),
    Proof("logging.retentionDays", 77, f'{CONFIG}.settings["query_log/engine"]', Has("77 DAY")),
    Proof("cluster.name", "main", f"{CONFIG}.clusters[0].name"),
    Proof("coordination.externalConfig.root", "/a/b", f"{CONFIG}.zookeeper.root", given=EXTERNAL),
    *ADMIN_PROOFS,
    *USER_PROOFS,
    Proof(
        "users[].name",
        "Web_UI",
        f'{CONFIG}.users["Web_UI/password"].valueFrom.secretKeyRef.name',
        "db-user-web-ui",
    ),
    Proof("profiles", {"slow": {"max_threads": 7}}, f'{CONFIG}.profiles["slow/max_threads"]', "7"),
    Proof(
        "settings",
        {"merge_tree/max_parts_in_total": "7"},
        f'{CONFIG}.settings["merge_tree/max_parts_in_total"]',
        "7",
    ),
    *placement_proofs("placement", POD),
    *placement_proofs("placement", KEEPER_POD),
    Proof(
        "spread.mode",
        "required",
        f"{POD}.{APART}.requiredDuringSchedulingIgnoredDuringExecution[0].labelSelector.matchLabels",
        {"clickhouse.altinity.com/chi": "db", "clickhouse.altinity.com/shard": "{shard}"},
    ),
    Proof("spread.mode", "none", f"{KEEPER_POD}.{APART}", MISSING),
    Proof(
        "spread.topologyKey",
        "rack",
        f"{POD}.{APART}.preferredDuringSchedulingIgnoredDuringExecution[0].podAffinityTerm.topologyKey",
    ),
    Proof(
        "imageRegistry",
        "r.example.com/m",
        f"{SERVER}.image",
        Has("r.example.com/m/clickhouse/clickhouse-server:"),
    ),
    Proof(
        "imageRegistry",
        "r.example.com/m",
        f"{KEEPER}.image",
        Has("r.example.com/m/clickhouse/clickhouse-keeper:"),
    ),
    Proof("imagePullSecrets", ["login"], f"{POD}.imagePullSecrets", [{"name": "login"}]),
    Proof("imagePullSecrets", ["login"], f"{KEEPER_POD}.imagePullSecrets", [{"name": "login"}]),
    *backup_proofs("db"),
    Proof(
        "backup.fullEvery",
        3,
        f"{pod('db')}.containers[0].env[name=FULL_EVERY].value",
        "3",
        given=BACKUP,
    ),
]
REASONS = {
    "container.replicas": "only checked against spec.cluster: any other count is refused",
    **dict.fromkeys(
        (
            "ingress.allowAnonymous",
            "ingress.allowPlainText",
            "allowNoPassword",
            "defaultUser.allowNoPassword",
            "users[].allowNoPassword",
            "backup.allowDecrypted",
        ),
        "a consent, which changes no object: test_access.py shows that it lifts its refusal",
    ),
    **ADMIN_REASONS,
    **BACKUP_REASONS,
    **USER_REASONS,
    **SETTING_REASONS,
    **VARIABLE_REASONS,
    **CLUSTER_REASONS,
    **KEY_PROOFS[0][1],
    **KEY_PROOFS[1][1],
}


def test_every_leaf_has_a_proof_or_a_reason():
    assert unproven(ClickHouseSpec, PROOFS, REASONS) == []


@pytest.mark.parametrize("proof", PROOFS, ids=str)
def test_field_takes_effect(proof):
    proof.check_blueprint(BASE)  # there is no chart, so these are the final objects
