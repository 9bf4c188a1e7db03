"""TLS and authorization: the servers' side, and that of the clients we run."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

from moorage.base.objects import Json, Ref, compact, dig
from moorage.blueprint import NeededObject
from moorage.components.shared.secret_fields import BoundSecret, bind
from moorage.components.temporal import layout
from moorage.components.temporal.build import chart_lines
from moorage.components.temporal.build.pod_values import Mount
from moorage.components.temporal.layout import Temporal
from moorage.components.temporal.spec import TemporalSpec
from moorage.components.temporal.spec.access import FrontendTls, InternodeTls, Tls
from moorage.components.temporal.storage import logins

CERT, KEY, CA = "tls.crt", "tls.key", "ca.crt"


@dataclass(frozen=True)
class Client:
    """What a pod needs in order to call a frontend."""

    mounts: list[Mount] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)


def _mount(name: str, secret: str, *keys: str) -> Mount:
    return Mount(name, secret, {key: key for key in keys})


def _internode(tls: InternodeTls) -> Mount:
    return _mount("internode", tls.secret_name, CERT, KEY, CA)


def _frontend(tls: FrontendTls) -> Mount:
    return _mount("frontend", tls.secret_name, CERT, KEY, *([] if tls.publicly_trusted else [CA]))


def _client_ca(tls: FrontendTls) -> Mount | None:
    return _mount("client-ca", tls.client_secret_name, CA) if tls.client_secret_name else None


def server_mounts(tls: Tls) -> list[Mount]:
    internode = [_internode(tls.internode)] if tls.internode else []
    frontend = [_frontend(tls.frontend), _client_ca(tls.frontend)] if tls.frontend else []
    return [mount for mount in (*internode, *frontend) if mount]


def _group(own: Mount, server_name: str, client_ca: Mount | None) -> Json:
    server: Json = {"certFile": own.path(CERT), "keyFile": own.path(KEY)}
    if client_ca:
        server |= {"requireClientAuth": True, "clientCaFiles": [client_ca.path(CA)]}
    trust: Json = {"rootCaFiles": [own.path(CA)]} if CA in own.files else {"forceTLS": True}
    return {"server": server, "client": {"serverName": server_name, **trust}}


def _frontend_listeners(manifest: Temporal, internode: Json, frontend: Json) -> Json:
    """The `server` block of tls.frontend, which is that of tls.internode on the internal frontend.

    Its HTTP port takes the frontend's TLS settings, though it checks no tokens and its callers
    use the internode ones. Left alike, it would be as open as the public port, and no Nexus call
    would get through. With no key file, a port is plain.
    """
    both, per_server = (internode, frontend), partial(chart_lines.per_server, manifest)
    block: Json = {
        key: per_server(*(side.get(key, "") for side in both)) for key in ("certFile", "keyFile")
    }
    if any(side.get("requireClientAuth") for side in both):
        # The chart quotes a template, and the server takes "yes" for a boolean, but not "true".
        demands = ("yes" if side.get("requireClientAuth") else "no" for side in both)
        # An empty name is refused. Where no certificate is demanded, the file is not used.
        own, public = (side.get("clientCaFiles", [None])[0] for side in both)
        block["requireClientAuth"] = per_server(*demands)
        block["clientCaFiles"] = [per_server(own or public, public or own)]
    return block


def server_config(manifest: Temporal) -> Json:
    spec = manifest.spec
    tls: Json = {}
    if internode := spec.tls.internode:
        tls["internode"] = _group(
            _internode(internode), internode.server_name, _internode(internode)
        )
    if frontend := spec.tls.frontend:
        tls["frontend"] = _group(_frontend(frontend), frontend.server_name, _client_ca(frontend))
    if tls and layout.has_internal_http(manifest):
        sides = (dig(tls, group, "server", default={}) for group in ("internode", "frontend"))
        tls.setdefault("frontend", {})["server"] = _frontend_listeners(manifest, *sides)
    # The servers read renewed certificates only if they are told to look.
    config = {"tls": tls | {"refreshInterval": "1h"}} if tls else {}
    if jwt := spec.authorization.jwt:
        config["authorization"] = {
            "authorizer": "default",
            "claimMapper": "default",
            "permissionsClaimName": jwt.permissions_claim,
            "jwtKeyProvider": {"keySourceURIs": jwt.key_source_uris, "refreshInterval": "1m"},
            **compact({"audience": jwt.audience}),
        }
    return config


def admin_client(spec: TemporalSpec) -> Client:
    """For the `temporal` command, which calls the internal frontend when there is one."""
    if not (spec.tls.internode and layout.has_internal_frontend(spec)):
        return Client()
    mount = _internode(spec.tls.internode)
    # Newer releases of the command read the second name of each pair.
    names = {
        CA: ("TEMPORAL_TLS_CA", "TEMPORAL_TLS_SERVER_CA_CERT_PATH"),
        CERT: ("TEMPORAL_TLS_CERT", "TEMPORAL_TLS_CLIENT_CERT_PATH"),
        KEY: ("TEMPORAL_TLS_KEY", "TEMPORAL_TLS_CLIENT_KEY_PATH"),
    }
    variables = {name: mount.path(file) for file, pair in names.items() for name in pair}
    return Client([mount], variables | {"TEMPORAL_TLS_SERVER_NAME": spec.tls.internode.server_name})


def ui_client(spec: TemporalSpec) -> Client:
    """The UI calls the public frontend, so that its users' permissions count."""
    tls = spec.tls.frontend
    if tls is None:
        return Client()
    mounts = []
    variables = {
        "TEMPORAL_TLS_SERVER_NAME": tls.server_name,
        "TEMPORAL_TLS_ENABLE_HOST_VERIFICATION": "true",
    }
    if not tls.publicly_trusted:
        mounts.append(ca := _mount("frontend", tls.secret_name, CA))
        variables["TEMPORAL_TLS_CA"] = ca.path(CA)
    if tls.client_secret_name:
        mounts.append(own := _mount("client", tls.client_secret_name, CERT, KEY))
        variables |= {"TEMPORAL_TLS_CERT": own.path(CERT), "TEMPORAL_TLS_KEY": own.path(KEY)}
    return Client(mounts, variables)


def ui_secret(manifest: Temporal) -> BoundSecret | None:
    login = manifest.spec.authorization.ui_login
    if login is None or manifest.spec.disable_web_ui:
        return None
    path, name = "spec.authorization.uiLogin.clientSecret", f"{manifest.name}-ui-login"
    return bind(
        manifest, login.client_secret, path, name, "client-secret", check=logins.ui_client_secret
    )


def ui_login_environment(manifest: Temporal) -> list[Json]:
    login, secret = manifest.spec.authorization.ui_login, ui_secret(manifest)
    if not (login and secret):
        return []
    ingress = manifest.spec.ingress.web_ui
    site = (
        f"https://{ingress.hostname}" if ingress.enabled else f"http://localhost:{layout.UI_PORT}"
    )
    variables = {
        "TEMPORAL_AUTH_ENABLED": "true",
        "TEMPORAL_AUTH_PROVIDER_URL": login.provider_url,
        "TEMPORAL_AUTH_CLIENT_ID": login.client_id,
        "TEMPORAL_AUTH_SCOPES": ",".join(login.scopes),
        "TEMPORAL_AUTH_CALLBACK_URL": login.callback_url or f"{site}/auth/sso/callback",
    }
    hidden = {"name": "TEMPORAL_AUTH_CLIENT_SECRET", "valueFrom": {"secretKeyRef": secret.key_ref}}
    return [*layout.environment(variables), hidden]


def needs(manifest: Temporal) -> Iterator[NeededObject]:
    spec = manifest.spec
    ui_mounts = [] if spec.disable_web_ui else ui_client(spec).mounts
    fields = {"internode": "internode.secretName", "frontend": "frontend.secretName"}
    keys: dict[tuple[str, str], dict[str, str]] = {}
    for mount in (*server_mounts(spec.tls), *ui_mounts):
        path = f"spec.tls.{fields.get(mount.name, 'frontend.clientSecretName')}"
        keys.setdefault((mount.secret, path), {}).update(mount.files)
    for (secret, path), files in keys.items():
        yield NeededObject(Ref("v1", "Secret", secret, manifest.namespace), path, tuple(files))
