"""The ways in from outside: a balancer, Ingresses, or Gateways with certificates and routes."""

from __future__ import annotations

import ipaddress
from collections.abc import Iterator
from dataclasses import dataclass

from moorage.base.objects import Json, Ref, compact
from moorage.blueprint import Crd, KubeObject, Need, NeededObject
from moorage.components.shared import common, exposure
from moorage.components.temporal import layout
from moorage.components.temporal.layout import Temporal
from moorage.components.temporal.spec import TemporalSpec
from moorage.components.temporal.spec.access import Gateway

_GROUP = "gateway.networking.k8s.io"
_INSTALL_GATEWAY_API = "Install the Gateway API and a controller for it first"
GATEWAY = Crd(_GROUP, "v1", "Gateway", "gateways", advice=_INSTALL_GATEWAY_API)
HTTP_ROUTE = Crd(_GROUP, "v1", "HTTPRoute", "httproutes", advice=_INSTALL_GATEWAY_API)
CERTIFICATE = Crd(
    "cert-manager.io",
    "v1",
    "Certificate",
    "certificates",
    advice="Install cert-manager first, or set spec.ingress.gateway.existing",
)
_ISTIO_ADDRESS = "istio-ingress-gateway.istio-ingress.svc.cluster.local"
_HTTPS, _HTTP = "https-external", "http-external"


@dataclass(frozen=True)
class Site:
    """One host name, served over HTTPS."""

    path: str
    hostname: str
    component: str
    port: int

    @property
    def name(self) -> str:
        return self.hostname.replace(".", "-")

    def issuer(self, gateway: Gateway) -> str:
        return gateway.issuer or self.hostname.partition(".")[2]


def sites(spec: TemporalSpec) -> list[Site]:
    frontend, web, found = spec.ingress.frontend, spec.ingress.web_ui, []
    if frontend.enabled and frontend.http_hostname:
        path = "spec.ingress.frontend.httpHostname"
        found.append(Site(path, frontend.http_hostname, "frontend", layout.HTTP_PORT))
    if web.enabled and web.hostname and not (spec.disable_web_ui or web.classic):
        found.append(Site("spec.ingress.webUi.hostname", web.hostname, "web", layout.UI_PORT))
    return found


def classic_values(spec: TemporalSpec, component: str) -> Json:
    """The chart's values for the Ingress of `frontend` or `web`. Empty if there is none."""
    frontend, web = spec.ingress.frontend, spec.ingress.web_ui
    block, host = (web, web.hostname) if component == "web" else (frontend, frontend.grpc_hostname)
    if not (block.enabled and block.classic):
        return {}
    secret = block.classic.tls_secret_name
    values = {
        "enabled": True,
        "className": block.classic.class_name,
        "annotations": block.classic.annotations,
        "hosts": [host],
        "tls": [{"secretName": secret, "hosts": [host]}] if secret else None,
    }
    return {"ingress": compact(values)}


def is_ip_address(text: str) -> bool:
    try:
        ipaddress.ip_address(text)
    except ValueError:
        return False
    return True


def balancer(manifest: Temporal, *, keep_addresses: bool = False) -> KubeObject | None:
    frontend = manifest.spec.ingress.frontend
    if not (frontend.enabled and frontend.grpc_hostname) or frontend.classic:
        return None
    port = {"name": "grpc-frontend", "port": layout.GRPC_PORT, "targetPort": layout.GRPC_PORT}
    return exposure.load_balancer(
        manifest,
        f"{manifest.name}-frontend-grpc-lb",
        hostname=frontend.grpc_hostname,
        selector=layout.selector(manifest, "frontend"),
        ports=[port],
        annotations=frontend.annotations,
        source_ranges=frontend.source_ranges,
        keep_addresses=keep_addresses,
    )


def balancer_reach(manifest: Temporal) -> exposure.Reach:
    return exposure.patched_reach(balancer(manifest), manifest.spec.patches)


def objects(manifest: Temporal, *, keep_addresses: bool) -> Iterator[KubeObject]:
    gateway = manifest.spec.ingress.gateway
    if service := balancer(manifest, keep_addresses=keep_addresses):
        yield service
    for site in sites(manifest.spec):
        if existing := gateway.existing:
            parent, https, http = existing.name, existing.https_listener, existing.http_listener
        else:
            parent, https, http = f"{site.name}-external", _HTTPS, _HTTP
            yield _certificate(manifest, site)
            yield _gateway(manifest, site, parent)
        backend = {"name": layout.chart_object(manifest, site.component), "port": site.port}
        everything = [{"path": {"type": "PathPrefix", "value": "/"}}]
        rule = {"matches": everything, "backendRefs": [backend]}
        yield _route(manifest, site, "https", (parent, https), rule)
        if http:
            target = {"scheme": "https", "statusCode": 301}
            redirect = {"filters": [{"type": "RequestRedirect", "requestRedirect": target}]}
            yield _route(manifest, site, "redirect", (parent, http), redirect)


def _certificate(manifest: Temporal, site: Site) -> KubeObject:
    gateway = manifest.spec.ingress.gateway
    return common.kube_object(
        CERTIFICATE.api_version,
        CERTIFICATE.kind,
        common.metadata(manifest, site.name, namespace=gateway.namespace),
        spec={
            "dnsNames": [site.hostname],
            "secretName": site.name,
            "issuerRef": {"kind": "ClusterIssuer", "name": site.issuer(gateway)},
        },
    )


def _addresses(gateway: Gateway) -> list[Json]:
    is_usual = (gateway.class_name, gateway.namespace) == ("istio", "istio-ingress")
    address = _ISTIO_ADDRESS if gateway.address is None and is_usual else gateway.address
    if not address:
        return []
    return [{"type": "IPAddress" if is_ip_address(address) else "Hostname", "value": address}]


def _gateway(manifest: Temporal, site: Site, name: str) -> KubeObject:
    gateway = manifest.spec.ingress.gateway
    own = {"matchLabels": {"kubernetes.io/metadata.name": manifest.namespace}}
    routes = {"namespaces": {"from": "Selector", "selector": own}}
    both = {"hostname": site.hostname, "allowedRoutes": routes}
    tls = {"mode": "Terminate", "certificateRefs": [{"name": site.name}]}
    listeners = [
        {"name": _HTTPS, "port": 443, "protocol": "HTTPS", "tls": tls, **both},
        {"name": _HTTP, "port": 80, "protocol": "HTTP", **both},
    ]
    spec = {
        "gatewayClassName": gateway.class_name,
        "addresses": _addresses(gateway),
        "listeners": listeners,
    }
    meta = common.metadata(manifest, name, namespace=gateway.namespace)
    return common.kube_object(GATEWAY.api_version, GATEWAY.kind, meta, spec=compact(spec))


def _route(
    manifest: Temporal, site: Site, suffix: str, listener: tuple[str, str], rule: Json
) -> KubeObject:
    namespace = manifest.spec.ingress.gateway.namespace
    parent = {"name": listener[0], "namespace": namespace, "sectionName": listener[1]}
    return common.kube_object(
        HTTP_ROUTE.api_version,
        HTTP_ROUTE.kind,
        common.metadata(manifest, f"{site.name}-{suffix}"),
        spec={"hostnames": [site.hostname], "parentRefs": [parent], "rules": [rule]},
    )


def needs(manifest: Temporal) -> Iterator[Need]:
    gateway, served = manifest.spec.ingress.gateway, sites(manifest.spec)
    if not served:
        return
    path = "spec.ingress.gateway"
    yield HTTP_ROUTE
    if gateway.existing:
        ref = Ref(GATEWAY.api_version, GATEWAY.kind, gateway.existing.name, gateway.namespace)
        yield NeededObject(ref, f"{path}.existing.name", advice=f"Check {path}.namespace too")
        return
    yield from (GATEWAY, CERTIFICATE)
    wanted = [
        (Ref("v1", "Namespace", gateway.namespace), "namespace"),
        (Ref(GATEWAY.api_version, "GatewayClass", gateway.class_name), "className"),
        *(
            (Ref(CERTIFICATE.api_version, "ClusterIssuer", site.issuer(gateway)), "issuer")
            for site in served
        ),
    ]
    for ref, key in dict.fromkeys(wanted):
        yield NeededObject(ref, f"{path}.{key}", advice=f"Create it, or set {path}.{key}")
