"""The part of the model that says who reaches Temporal, and how."""

from __future__ import annotations

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from moorage.components.shared.exposure import Consent
from moorage.components.shared.network_policy import Source, Sources
from moorage.components.temporal.spec.text import Url, Word
from moorage.manifest.fields import (
    Annotations,
    Cidr,
    DnsLabel,
    Hostname,
    ObjectName,
    matches,
    reads_as_text,
)
from moorage.manifest.model import Model, all_defaults
from moorage.manifest.secret_value import SecretValue

Address = Annotated[str, matches(r"[-a-z0-9.:]*", "a host name or an IP address")]


class ClassicIngress(Model):
    class_name: ObjectName | None = None
    """The IngressClass. Defaults to the cluster's default class."""
    annotations: Annotations = {}
    """For the Ingress. Most controllers need one that says the backend speaks gRPC or TLS."""
    tls_secret_name: Annotated[ObjectName, AfterValidator(reads_as_text)] | None = None
    """The Secret with the certificate for the host name."""


class FrontendIngress(Model):
    enabled: bool = False
    """Expose gRPC on port 7233 through a LoadBalancer Service."""
    grpc_hostname: Hostname | None = None
    """The name that external-dns publishes for the balancer."""
    http_hostname: Hostname | None = None
    """Also expose the HTTP API at this name, through a Gateway."""
    annotations: Annotations = {}
    """For the Service, such as your cloud's switch for an internal balancer."""
    source_ranges: list[Cidr] = []
    """The only client addresses that the balancer admits."""
    classic: ClassicIngress | None = None
    """Serve grpcHostname through an Ingress, in place of the LoadBalancer Service."""


class WebUiIngress(Model):
    enabled: bool = False
    """Expose the web UI over HTTPS, through a Gateway."""
    hostname: Hostname | None = None
    """The name at which it is served."""
    classic: ClassicIngress | None = None
    """Serve it through an Ingress, in place of a Gateway."""


class ExistingGateway(Model):
    name: ObjectName
    """A Gateway in gateway.namespace that admits routes from this namespace."""
    https_listener: ObjectName = "https"
    """Its listener that terminates TLS for the host names."""
    http_listener: ObjectName | None = None
    """Its plain listener. When given, it gets a redirect to HTTPS."""


class Gateway(Model):
    class_name: ObjectName = "istio"
    """The GatewayClass."""
    namespace: DnsLabel = "istio-ingress"
    """Where the Gateways and their certificates live."""
    address: Address | None = None
    """The address to ask for, or "" for none. Defaults to Istio's gateway in istio-ingress."""
    issuer: ObjectName | None = None
    """The cert-manager ClusterIssuer. Defaults to the host name without its first label."""
    existing: ExistingGateway | None = None
    """Attach the routes to this Gateway, and make neither Gateways nor certificates."""


class Ingress(Consent):
    frontend: FrontendIngress = all_defaults()
    """The API that workers and clients use."""
    web_ui: WebUiIngress = all_defaults()
    """The web UI."""
    gateway: Gateway = all_defaults()
    """How the HTTP API and the web UI are served."""


class NetworkPolicy(Model):
    allow_from: list[Source] | Literal["anyone", "automatic"] = []
    """Who may reach the frontend, the web UI and the monitoring stack. A port with no login admits
    its own namespace too. `automatic` is as with no networkPolicy."""
    metrics_from: Sources | None = None
    """Who else than its own namespace may read metrics. Defaults to allowFrom, or with `monitors`
    to anyone."""


class InternodeTls(Model):
    secret_name: ObjectName
    """A Secret with tls.crt, tls.key and ca.crt, valid for both server and client use."""
    server_name: Hostname
    """A DNS name in that certificate."""


class FrontendTls(Model):
    secret_name: ObjectName
    """A Secret with tls.crt and tls.key and, unless publiclyTrusted, ca.crt."""
    server_name: Hostname
    """A DNS name in that certificate."""
    publicly_trusted: bool = False
    """A public authority signed the certificate, so the Secret needs no ca.crt."""
    client_secret_name: ObjectName | None = None
    """Demand client certificates signed by this Secret's ca.crt. The UI shows its tls.crt."""


class Tls(Model):
    internode: InternodeTls | None = None
    """Mutual TLS between Temporal's services."""
    frontend: FrontendTls | None = None
    """TLS between clients and the frontend."""


class Jwt(Model):
    key_source_uris: Annotated[list[Url], Field(min_length=1)]
    """Where the provider publishes its signing keys (JWKS)."""
    permissions_claim: Word = "permissions"
    """The claim that lists entries such as `orders:write` or `temporal-system:admin`."""
    audience: Word | None = None
    """What a token's `aud` must hold. It is required from server 1.29 on."""
    any_audience: bool = False
    """Do without an audience, so that the provider's tokens for other applications count too."""


class UiLogin(Model):
    provider_url: Url
    """The OpenID Connect issuer."""
    client_id: Word
    """The client registered for the UI."""
    client_secret: SecretValue
    """That client's secret. A change restarts the UI."""
    scopes: Annotated[list[Word], Field(min_length=1)] = ["openid", "profile", "email"]
    """The scopes to ask for."""
    callback_url: Url | None = None
    """Defaults to /auth/sso/callback at ingress.webUi.hostname, or at localhost:8080."""


class Authorization(Model):
    jwt: Jwt | None = None
    """Admit only API calls that carry a token with the right permissions."""
    ui_login: UiLogin | None = None
    """Make people log in to the web UI. Before chart 1.6.0, it needs `jwt` to keep anyone out."""
