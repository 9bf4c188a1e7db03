"""Ingresses, TLS and authorization."""

from __future__ import annotations

from collections.abc import Iterator

from moorage.base.notices import note, warning
from moorage.base.objects import Json, dig, named
from moorage.components.shared.importing import Guess, Running
from moorage.components.temporal.checks.doors import checks_tokens


def guess(running: Running) -> Iterator[Guess]:
    yield from _ingress(running.value("server.frontend.ingress", {}), "frontend", "grpcHostname")
    yield from _ingress(running.value("web.ingress", {}), "webUi", "hostname")
    yield from _ui_login(running)
    yield from _as_open_as_it_runs(running)
    # These fields bring an internal frontend, so they fit only where one runs.
    keys = ("server.internalFrontend.enabled", "server.internal-frontend.enabled")
    is_guarded = any(map(running.value, keys))
    yield from _tls(running, is_guarded)
    jwt = running.value("server.config.authorization", {})
    if is_guarded and (uris := dig(jwt, "jwtKeyProvider", "keySourceURIs")):
        claims = {
            "permissionsClaim": jwt.get("permissionsClaimName"),
            "audience": jwt.get("audience"),
        }
        yield Guess({"authorization.jwt": {"keySourceUris": uris, **claims}})
        if not jwt.get("audience"):
            yield Guess({"authorization.jwt.anyAudience": True}, stays=True)


def _as_open_as_it_runs(running: Running) -> Iterator[Guess]:
    """Adopting cuts no client off. The manifest says what that leaves open."""
    if not running.releases[0].is_ours:
        said = "is `anyone`, as the chart leaves it"
        notice = note("spec.networkPolicy.allowFrom", said, "List your workers' namespaces instead")
        yield Guess({"networkPolicy.allowFrom": "anyone"}, notice=notice, stays=True)
    doors = (running.value(path, {}) for path in ("server.frontend", "web"))
    published = [
        door
        for door in doors
        if dig(door, "ingress", "enabled")
        or dig(door, "service", "type") in ("LoadBalancer", "NodePort")
    ]
    has_tokens = checks_tokens(running.value("server.config.authorization"))
    if published and not (has_tokens and all(dig(one, "ingress", "tls") for one in published)):
        field = f"ingress.{'allowPlainText' if has_tokens else 'allowAnonymous'}"
        notice = warning(f"spec.{field}", "is true, since it runs so", "Check that this is meant")
        yield Guess({field: True}, notice=notice, stays=True)


def _ingress(values: Json, field: str, host_key: str) -> Iterator[Guess]:
    if not values.get("enabled"):
        return
    classic = {
        "className": values.get("className"),
        "annotations": values.get("annotations"),
        "tlsSecretName": dig(values, "tls", 0, "secretName"),
    }
    host = str(dig(values, "hosts", 0)).removesuffix("/")
    yield Guess({f"ingress.{field}": {"enabled": True, host_key: host, "classic": classic}})


def _tls(running: Running, is_guarded: bool) -> Iterator[Guess]:
    """Only where the files are mounted as moorage mounts them."""

    def secret(volume: str) -> str | None:
        found = named(running.value("server.additionalVolumes", []), volume)
        return dig(found, "secret", "secretName") if dig(found, "secret", "items") else None

    def group(name: str) -> Json:
        server = running.value(f"server.config.tls.{name}.client.serverName")
        return {"secretName": secret(name), "serverName": server}

    if secret("internode"):
        yield Guess({"tls.internode": group("internode")})
    if secret("frontend") and is_guarded:
        is_public = running.value("server.config.tls.frontend.client.forceTLS", False)
        more = {"publiclyTrusted": is_public, "clientSecretName": secret("client-ca")}
        yield Guess({"tls.frontend": group("frontend") | more})


def _ui_login(running: Running) -> Iterator[Guess]:
    def variable(name: str) -> Json:
        return named(running.value("web.additionalEnv", []), f"TEMPORAL_AUTH_{name}") or {}

    if str(variable("ENABLED").get("value")).lower() != "true":
        return
    field, secret = "authorization.uiLogin", variable("CLIENT_SECRET")
    login = {
        "providerUrl": variable("PROVIDER_URL").get("value"),
        "clientId": variable("CLIENT_ID").get("value"),
        "scopes": str(variable("SCOPES").get("value") or "openid").split(","),
        "callbackUrl": variable("CALLBACK_URL").get("value"),
    }
    if ref := dig(secret, "valueFrom", "secretKeyRef"):
        yield Guess({field: login | {"clientSecret": {"secretRef": ref}}})
    elif secret.get("value"):
        found = running.credential(f"{field}.clientSecret", f"web.additionalEnv.{secret['name']}")
        yield Guess({field: login, **found.fields}, found.may_differ_at, found.notice)
