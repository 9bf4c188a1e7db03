"""The field proofs for pods, variables, archival, classic Ingresses and network policies."""

from tests.support.paths import MISSING
from tests.support.proof import RESOURCES, Has, Proof, resource_leaves
from tests.temporal.samples import CONFIG, DEFAULT, FRONTEND, NEW, VISIBILITY, WEB, container, pod

ARCHIVAL = {"archival": {"uri": "s3://archive", "region": "eu-west-1"}}
STORE = {"store": "vault", "storeKind": "SecretStore", "key": "a/b", "property": "c"}
_METRICS = "NetworkPolicy/t-internal:spec.ingress[1].from[0]"
_POLICY = "NetworkPolicy/t-frontend:spec.ingress[1].from[0]"


def _variables(field, component, values):
    where, chart_value = f"{container(component)}.env[name=A]", f"{values}.additionalEnv[name=A]"
    prefix = "t-env" if values == "server" else "t-ui"

    def reading(name, key):
        return {"valueFrom": {"secretKeyRef": {"name": name, "key": key}}}

    cases = (
        ({"value": "{{ a: b }}"}, {"value": "{{ a: b }}"}, ("name", "value")),
        (
            {"secretRef": {"name": "s", "key": "k"}},
            reading("s", "k"),
            ("secretRef.name", "secretRef.key"),
        ),
        (
            {"externalSecret": STORE},
            reading(f"{prefix}-a-external", "value"),
            tuple(f"externalSecret.{key}" for key in STORE),
        ),
    )
    return [
        Proof(
            field,
            [{"name": "A", **given}],
            where,
            Has(expected),
            chart_value=chart_value,
            expect_value=Has(expected),
            covers=tuple(f"{field}[].{leaf}" for leaf in leaves),
        )
        for given, expected, leaves in cases
    ]


def _classic(field, component, values, given):
    ingress, given = f"Ingress/t-{component}", given | {f"{field}.classic": {}}
    cases = (
        ("className", "nginx", "spec.ingressClassName", "className"),
        ("annotations", {"a.example.com/b": "true"}, "metadata.annotations", "annotations"),
        ("tlsSecretName", "cert", "spec.tls[0].secretName", "tls[0].secretName"),
    )
    return [
        Proof(
            f"{field}.classic.{key}",
            value,
            f"{ingress}:{where}",
            Has(value) if key == "annotations" else value,
            given=given,
            chart_value=f"{values}.ingress.{chart_value}",
        )
        for key, value, where, chart_value in cases
    ]


def _archival(key, value, path, expect=None, **more):
    expected = value if expect is None else expect
    return Proof(
        f"archival.{key}",
        value,
        f"{CONFIG}.{path}",
        expected,
        given=ARCHIVAL,
        chart_value=f"server.{path}",
        expect_value=expected,
        **more,
    )


def pod_proofs(version):
    stores = "server.config.persistence" + (".datastores" if version == NEW else "")
    marks = "Deployment/t-history:spec.template.metadata"
    return [
        *_variables("env", "history", "server"),
        *_variables("services.webUi.env", "web", "web"),
        *_classic("ingress.frontend", "frontend", "server.frontend", FRONTEND),
        *_classic("ingress.webUi", "web", "web", WEB),
        _archival("uri", "s3://other/a", "namespaceDefaults.archival.history.URI"),
        _archival("visibilityUri", "gs://lists", "namespaceDefaults.archival.visibility.URI"),
        _archival("visibility", True, "archival.visibility.state", "enabled", otherwise=False),
        _archival("region", "us-east-2", "archival.history.provider.s3store.region"),
        _archival(
            "endpoint", "https://s3.example.com", "archival.history.provider.s3store.endpoint"
        ),
        Proof("logLevel", "warn", f"{CONFIG}.log.level", chart_value="server.config.logLevel"),
        Proof(
            "database.visibilityMaxConnections",
            7,
            f"{VISIBILITY}.sql.maxConns",
            chart_value=f"{stores}.visibility.sql.maxConns",
        ),
        Proof(
            "database.maxConnectionLifetime",
            "7m",
            f"{DEFAULT}.sql.maxConnLifetime",
            chart_value=f"{stores}.default.sql.maxConnLifetime",
        ),
        Proof(
            "services.adminTools.enabled",
            False,
            "Deployment/t-admintools:kind",
            MISSING,
            chart_value="admintools.enabled",
        ),
        Proof(
            "services.adminTools.resources",
            RESOURCES,
            f"{container('admintools')}.resources",
            chart_value="admintools.resources",
            covers=resource_leaves("services.adminTools.resources"),
        ),
        Proof(
            "pods.security",
            "restricted",
            f"{pod('web')}.securityContext.runAsUser",
            5000,
            chart_value="web.securityContext.runAsUser",
            expect_value=5000,
        ),
        *(
            Proof(
                f"pods.{key}",
                {"team": "true"},
                f"{marks}.{key}.team",
                "true",
                chart_value=f"server.pod{key.title()}.team",
                expect_value="true",
            )
            for key in ("labels", "annotations")
        ),
        Proof(
            "pods.priorityClassName",
            "high",
            f"{pod('history')}.priorityClassName",
            chart_value="serviceAccount.name",
            expect_value=Has('priorityClassName: "high"'),
        ),
        Proof(
            "pods.serviceAccount.name",
            "app",
            f"{pod('history')}.serviceAccountName",
            chart_value="serviceAccount.name",
        ),
        Proof("pods.serviceAccount.create", True, "ServiceAccount:metadata.name", "t"),
        Proof("pods.serviceAccount.annotations", {"a": "b"}, "ServiceAccount:metadata.annotations"),
        *(
            Proof(f"networkPolicy.{field}[].{key}", value, f"{policy}.{where}")
            for field, policy in (("allowFrom", _POLICY), ("metricsFrom", _METRICS))
            for key, value, where in (
                (
                    "namespace",
                    "workers",
                    'namespaceSelector.matchLabels["kubernetes.io/metadata.name"]',
                ),
                ("podLabels", {"app": "worker"}, "podSelector.matchLabels"),
                ("cidr", "10.0.0.0/8", "ipBlock.cidr"),
            )
        ),
    ]


POD_REASONS = {
    f"{field}[].secretRef.namespace": "only checked: another namespace is refused"
    for field in ("env", "services.webUi.env")
} | dict.fromkeys(
    ("ingress.allowAnonymous", "ingress.allowPlainText", "authorization.jwt.anyAudience"),
    "a consent: see test_an_opening_is_refused_until_its_advice_is_followed",
)
