"""Rules on ingress, TLS and authorization."""

from __future__ import annotations

from collections.abc import Iterator

from moorage.base.notices import Notice, error, warning
from moorage.components.shared import common
from moorage.components.shared.secret_fields import check_literal
from moorage.components.temporal import layout
from moorage.components.temporal.build import ingress
from moorage.components.temporal.checks import doors
from moorage.components.temporal.layout import Temporal
from moorage.components.temporal.spec import TemporalSpec
from moorage.components.temporal.storage import logins

_FRONTEND, _WEB, _GATEWAY = (f"spec.ingress.{key}" for key in ("frontend", "webUi", "gateway"))
# Leaves room for the suffixes of the objects that are named after it.
_HOSTNAME_LIMIT = 244
_JWT, _LOGIN = "spec.authorization.jwt", "spec.authorization.uiLogin"


def check(manifest: Temporal) -> Iterator[Notice]:
    yield from _switches(manifest)
    yield from _sites(manifest.spec)
    yield from _logins(manifest)
    yield from _internal_frontend(manifest)
    yield from _audience(manifest)
    yield from _network_policy(manifest.spec)
    yield from _ui_login(manifest)


def _switches(manifest: Temporal) -> Iterator[Notice]:
    spec = manifest.spec
    frontend, web = spec.ingress.frontend, spec.ingress.web_ui
    if not frontend.enabled:
        keys = ("grpcHostname", "httpHostname", "annotations", "sourceRanges", "classic")
        paths = (f"{_FRONTEND}.{key}" for key in keys)
        yield from common.unused(manifest, "while ingress.frontend.enabled is false", *paths)
    elif not frontend.grpc_hostname:
        yield error(f"{_FRONTEND}.grpcHostname", "is required when the frontend ingress is enabled")
    elif frontend.classic:
        paths = (f"{_FRONTEND}.{key}" for key in ("annotations", "sourceRanges"))
        yield from common.unused(manifest, "with a classic Ingress, which has its own", *paths)
    if not web.enabled:
        reason = "while ingress.webUi.enabled is false"
        yield from common.unused(manifest, reason, f"{_WEB}.hostname", f"{_WEB}.classic")
    elif not web.hostname and not spec.disable_web_ui:
        yield error(f"{_WEB}.hostname", "is required when the web UI ingress is enabled")
    if not ingress.sites(spec):
        yield from common.unused(manifest, "while no HTTP endpoint is exposed", _GATEWAY)
    elif spec.ingress.gateway.existing:
        paths = (f"{_GATEWAY}.{key}" for key in ("className", "address", "issuer"))
        yield from common.unused(manifest, "with an existing Gateway", *paths)


def _sites(spec: TemporalSpec) -> Iterator[Notice]:
    frontend, gateway = spec.ingress.frontend, spec.ingress.gateway
    names: dict[str, str] = {}
    for site in ingress.sites(spec):
        if ingress.is_ip_address(site.hostname):
            yield error(site.path, "must be a host name: a Gateway does not route by address")
        elif len(site.hostname) > _HOSTNAME_LIMIT:
            yield error(site.path, f"is longer than {_HOSTNAME_LIMIT} characters")
        elif not (gateway.existing or site.issuer(gateway)):
            yield error(
                site.path, "has no domain to name the issuer after", f"Set {_GATEWAY}.issuer"
            )
        if frontend.enabled and site.hostname == frontend.grpc_hostname:
            cause = "is also grpcHostname, but one name cannot lead to both balancer and Gateway"
            yield error(site.path, cause, "Choose another name")
        if (first := names.setdefault(site.name, site.path)) != site.path:
            yield error(site.path, f"would share its routes with {first}", "Choose another name")
        if site.component == "frontend" and spec.tls.frontend:
            cause = "the Gateway speaks plain HTTP to the frontend, which tls.frontend forbids"
            yield error(site.path, cause, "Keep one of the two")


def _logins(manifest: Temporal) -> Iterator[Notice]:
    spec, jwt = manifest.spec, manifest.spec.authorization.jwt
    is_guarded = jwt or (spec.tls.frontend and spec.tls.frontend.client_secret_name)
    if jwt and not (spec.authorization.ui_login or spec.disable_web_ui):
        cause = "locks the web UI out, because it has no token to show"
        yield warning(_JWT, cause, "Set authorization.uiLogin or disableWebUi")
    if is_guarded and not spec.tls.internode:
        cause = (
            "is not set, so any pod can bypass authentication through the internal frontend, "
            "unless your network enforces NetworkPolicies"
        )
        yield warning("spec.tls.internode", cause, "Set it")


def _network_policy(spec: TemporalSpec) -> Iterator[Notice]:
    frontend, policy = spec.ingress.frontend, spec.network_policy
    is_balanced = frontend.enabled and not frontend.classic
    listed = policy.allow_from if policy and policy.model_fields_set != {"metrics_from"} else None
    if isinstance(listed, list) and is_balanced and not any(source.cidr for source in listed):
        cause = "has no cidr, so it shuts out the clients of the frontend's load balancer"
        yield warning("spec.networkPolicy.allowFrom", cause, "Add their range, or the nodes'")


def _internal_frontend(manifest: Temporal) -> Iterator[Notice]:
    spec = manifest.spec
    if layout.has_internal_frontend(spec) and not layout.has_internal_http(manifest):
        cause = "brings an internal frontend, which takes no Nexus calls before server 1.29"
        path = _JWT if spec.authorization.jwt else "spec.tls.frontend"
        yield warning(path, cause, "If you use Nexus, upgrade to chart 0.73.2 or later")


def _audience(manifest: Temporal) -> Iterator[Notice]:
    spec = manifest.spec
    jwt, is_read = spec.authorization.jwt, layout.server_version(manifest) >= (1, 29)
    upgrade = "Upgrade to chart 0.73.2 or later"
    if jwt and jwt.audience and not is_read:
        yield error(f"{_JWT}.audience", "is not checked by servers before 1.29", upgrade)
    elif jwt and jwt.audience:
        yield from common.unused(manifest, "with an audience", f"{_JWT}.anyAudience")
    elif jwt and not (is_read or jwt.any_audience):
        cause = "is not set, so a token that was issued for another application is accepted"
        yield warning(f"{_JWT}.audience", cause, f"{upgrade}, and set it")


def _ui_login(manifest: Temporal) -> Iterator[Notice]:
    spec = manifest.spec
    login = spec.authorization.ui_login
    if login is None or spec.disable_web_ui:
        return
    path = f"{_LOGIN}.clientSecret"
    yield from check_literal(path, login.client_secret, logins.ui_client_secret)
    if not (doors.ui_verifies_tokens(manifest) or spec.authorization.jwt):
        cause = "may protect nothing: this web UI is not known to verify the token that it is shown"
        yield warning(_LOGIN, cause, "Set authorization.jwt, or use the web UI of chart 1.6.0")
