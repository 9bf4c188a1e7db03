"""Which ways in check who calls, and which of those from outside the cluster are left open."""

from __future__ import annotations

from collections.abc import Iterator

from moorage.base.objects import Json, dig, merge
from moorage.base.units import version_numbers
from moorage.blueprint import Opening
from moorage.components.shared import exposure
from moorage.components.temporal import layout
from moorage.components.temporal.build import ingress
from moorage.components.temporal.layout import Temporal

_FRONTEND, _WEB = "spec.ingress.frontend", "spec.ingress.webUi"
_VALUES = {"frontend": ("server", "frontend"), "web": ("web",)}
_LOGINS = {"frontend": "spec.authorization.jwt", "web": "spec.authorization.uiLogin and jwt"}
# The first chart, and its web UI, that are known to verify a token. UI 2.39 takes any.
_VERIFYING_CHART, _VERIFYING_UI = (1, 6), (2, 52)


def ui_verifies_tokens(manifest: Temporal) -> bool:
    if layout.users_value(manifest, "web", "image", "tag"):
        return layout.tagged_version(manifest, "web") >= _VERIFYING_UI
    return version_numbers(manifest.spec.version) >= _VERIFYING_CHART


def _takes_tokens(manifest: Temporal, component: str) -> bool:
    authorization = manifest.spec.authorization
    by_hand = layout.users_value(manifest, "server", "config", "authorization", "authorizer")
    has_login = component == "web" and authorization.ui_login and ui_verifies_tokens(manifest)
    return bool(authorization.jwt or by_hand or has_login)


def is_guarded(manifest: Temporal, component: str) -> bool:
    """Whether `frontend` or `web` refuses a stranger. The UI shows its certificate for anyone."""
    tls = manifest.spec.tls.frontend
    wants_certificate = component == "frontend" and tls and tls.client_secret_name
    return _takes_tokens(manifest, component) or bool(wants_certificate)


def _chart_values(manifest: Temporal, component: str) -> Json:
    given = layout.users_value(manifest, *_VALUES[component])
    ours = ingress.classic_values(manifest.spec, component)
    return merge(ours, given if isinstance(given, dict) else {})


def is_published_by_chart(manifest: Temporal, component: str) -> bool:
    """Through the chart's Ingress or Service, by a field or by the user's own values."""
    values = _chart_values(manifest, component)
    is_outside = dig(values, "service", "type") in ("LoadBalancer", "NodePort")
    is_there = component == "frontend" or not manifest.spec.disable_web_ui
    return is_there and bool(is_outside or dig(values, "ingress", "enabled"))


def openings(manifest: Temporal) -> Iterator[Opening]:
    spec = manifest.spec
    yield from _balancer(manifest)
    for site in ingress.sites(spec):
        if not _takes_tokens(manifest, site.component):
            yield from spec.ingress.anonymous(site.path, f"Set {_LOGINS[site.component]}")
    for component in filter(lambda one: is_published_by_chart(manifest, one), _VALUES):
        yield from _of_the_chart(manifest, component)
    jwt = spec.authorization.jwt
    if (
        jwt
        and not (jwt.audience or jwt.any_audience)
        and layout.server_version(manifest) >= (1, 29)
    ):
        yield Opening(
            "spec.authorization.jwt.audience",
            "is not set, so a token that was issued for another application is accepted",
            "Set it to what your tokens have as `aud`. Or set spec.authorization.jwt.anyAudience: "
            "true, if the provider signs for Temporal alone",
        )


def _balancer(manifest: Temporal) -> Iterator[Opening]:
    consent, frontend = manifest.spec.ingress, manifest.spec.ingress.frontend
    if not frontend.enabled or frontend.classic:
        return
    reach = frontend.annotations, frontend.source_ranges
    if exposure.is_public(*reach) and not is_guarded(manifest, "frontend"):
        fix = f"Set {_FRONTEND}.sourceRanges, spec.authorization.jwt or client certificates"
        yield from consent.anonymous(_FRONTEND, fix)
    is_plain = _takes_tokens(manifest, "frontend") and not manifest.spec.tls.frontend
    if is_plain and exposure.crosses_the_internet(*reach):
        yield from consent.plain_text(_FRONTEND, "tokens", "Set spec.tls.frontend")


def _of_the_chart(manifest: Temporal, component: str) -> Iterator[Opening]:
    spec, values = manifest.spec, _chart_values(manifest, component)
    classic = f"{_FRONTEND if component == 'frontend' else _WEB}.classic"
    by_hand = ".".join(("spec.helmValues", *_VALUES[component]))
    field = classic if ingress.classic_values(spec, component) else by_hand
    service = dig(values, "service", default={})
    reach = dig(service, "annotations", default={}), dig(service, "loadBalancerSourceRanges") or []
    has_ingress = bool(dig(values, "ingress", "enabled"))
    if not is_guarded(manifest, component) and (has_ingress or exposure.is_public(*reach)):
        yield from spec.ingress.anonymous(field, f"Set {_LOGINS[component]}")
    has_tls = (
        dig(values, "ingress", "tls")
        if has_ingress
        else component == "frontend" and spec.tls.frontend
    )
    is_far = has_ingress or exposure.crosses_the_internet(*reach)
    if _takes_tokens(manifest, component) and is_far and not has_tls:
        yield from spec.ingress.plain_text(field, "tokens", f"Set {classic}.tlsSecretName")
