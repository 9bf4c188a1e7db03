"""Which ways in check who calls, and which of those from outside the cluster are left open.

All is judged as `helmValues` and the patches leave it.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from moorage.base.objects import Json, dig
from moorage.base.units import version_numbers
from moorage.blueprint import Opening
from moorage.components.shared import exposure
from moorage.components.temporal import layout
from moorage.components.temporal.build import ingress, security
from moorage.components.temporal.build.values import web
from moorage.components.temporal.layout import Temporal
from moorage.components.temporal.spec import TemporalSpec

_FRONTEND, _WEB = "spec.ingress.frontend", "spec.ingress.webUi"
_VALUES = {"frontend": ("server", "frontend"), "web": ("web",)}
_LOGINS = {"frontend": "spec.authorization.jwt", "web": "spec.authorization.uiLogin and jwt"}
_LISTENER = ("tls", "frontend", "server")
_UNDONE = ", and see that no helmValues or patch undoes it"
# The first chart, and its web UI, that are known to verify a token. UI 2.39 takes any.
_VERIFYING_CHART, _VERIFYING_UI = (1, 6), (2, 52)


def ui_verifies_tokens(manifest: Temporal) -> bool:
    if layout.users_value(manifest, "web", "image", "tag"):
        return layout.tagged_version(manifest, "web") >= _VERIFYING_UI
    return version_numbers(manifest.spec.version) >= _VERIFYING_CHART


def checks_tokens(authorization: object) -> bool:
    """Of the server's config. With no claim mapper, every caller is an administrator."""
    return all(dig(authorization, key) for key in ("authorizer", "claimMapper"))


def _config(manifest: Temporal, *path: str) -> Any:
    ours = dig(security.server_config(manifest), *path)
    return layout.final_value(manifest, ours, "server", "config", *path)


def _has_ui_login(manifest: Temporal) -> bool:
    if not (manifest.spec.authorization.ui_login and ui_verifies_tokens(manifest)):
        return False
    listed = layout.final_value(
        manifest, web(manifest).get("additionalEnv"), "web", "additionalEnv"
    )
    switches = [
        str(dig(one, "value")).lower()
        for one in (listed if isinstance(listed, list) else ())
        if dig(one, "name") == "TEMPORAL_AUTH_ENABLED"
    ]
    return set(switches) == {"true"}


def _takes_tokens(manifest: Temporal, component: str) -> bool:
    has_login = component == "web" and _has_ui_login(manifest)
    return has_login or checks_tokens(_config(manifest, "authorization"))


def _has_tls(manifest: Temporal) -> bool:
    files = (_config(manifest, *_LISTENER, key) for key in ("certFile", "keyFile"))
    return bool(manifest.spec.tls.frontend) and all(files)


def _wants_certificate(manifest: Temporal) -> bool:
    tls, path = manifest.spec.tls.frontend, (*_LISTENER, "requireClientAuth")
    if not (tls and tls.client_secret_name and _has_tls(manifest)):
        return False
    return _config(manifest, *path) in (True, dig(security.server_config(manifest), *path))


def is_guarded(manifest: Temporal, component: str) -> bool:
    """Whether `frontend` or `web` refuses a stranger. The UI shows its certificate for anyone."""
    wants_certificate = component == "frontend" and _wants_certificate(manifest)
    return wants_certificate or _takes_tokens(manifest, component)


def _chart_values(manifest: Temporal, component: str) -> Json:
    ours = ingress.classic_values(manifest.spec, component)
    values = layout.final_value(manifest, ours, *_VALUES[component])
    return values if isinstance(values, dict) else {}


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
            yield from spec.ingress.anonymous(site.path, _fix(spec, _LOGINS[site.component]))
    for component in filter(lambda one: is_published_by_chart(manifest, one), _VALUES):
        yield from _of_the_chart(manifest, component)
    jwt = spec.authorization.jwt
    if (
        jwt
        and not (jwt.any_audience or _config(manifest, "authorization", "audience"))
        and checks_tokens(_config(manifest, "authorization"))
        and layout.server_version(manifest) >= (1, 29)
    ):
        yield Opening(
            "spec.authorization.jwt.audience",
            "is not set, so a token that was issued for another application is accepted",
            "Set it to what your tokens have as `aud`. Or set spec.authorization.jwt.anyAudience: "
            "true, if the provider signs for Temporal alone",
        )


def _fix(spec: TemporalSpec, fields: str) -> str:
    return f"Set {fields}{_UNDONE if spec.helm_values or spec.patches else ''}"


def _balancer(manifest: Temporal) -> Iterator[Opening]:
    spec, reach = manifest.spec, ingress.balancer_reach(manifest)
    if reach.is_public and not is_guarded(manifest, "frontend"):
        fields = f"{_FRONTEND}.sourceRanges, spec.authorization.jwt or client certificates"
        yield from spec.ingress.anonymous(_FRONTEND, _fix(spec, fields))
    if (
        reach.crosses_the_internet
        and _takes_tokens(manifest, "frontend")
        and not _has_tls(manifest)
    ):
        yield from spec.ingress.plain_text(_FRONTEND, "tokens", _fix(spec, "spec.tls.frontend"))


def _of_the_chart(manifest: Temporal, component: str) -> Iterator[Opening]:
    spec, values = manifest.spec, _chart_values(manifest, component)
    classic = f"{_FRONTEND if component == 'frontend' else _WEB}.classic"
    by_hand = ".".join(("spec.helmValues", *_VALUES[component]))
    field = classic if ingress.classic_values(spec, component) else by_hand
    service = dig(values, "service", default={})
    reach = exposure.reach(service, dig(service, "annotations"))
    has_ingress = bool(dig(values, "ingress", "enabled"))
    if not is_guarded(manifest, component) and (has_ingress or reach.is_public):
        yield from spec.ingress.anonymous(field, _fix(spec, _LOGINS[component]))
    has_tls = (
        dig(values, "ingress", "tls")
        if has_ingress
        else component == "frontend" and _has_tls(manifest)
    )
    is_far = has_ingress or reach.crosses_the_internet
    if _takes_tokens(manifest, component) and is_far and not has_tls:
        yield from spec.ingress.plain_text(field, "tokens", _fix(spec, f"{classic}.tlsSecretName"))
