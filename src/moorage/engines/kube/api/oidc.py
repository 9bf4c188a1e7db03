"""The legacy `auth-provider: oidc`: renews its ID token, and stores it as kubectl does."""

from __future__ import annotations

import base64
import fcntl
import json
import time
from pathlib import Path
from urllib.parse import quote_plus, urlencode

import urllib3

from moorage.base.objects import Json, dig
from moorage.charts.documents import dump_yaml, read_yaml
from moorage.engines.kube.api.kubeconfig import Connection
from moorage.engines.kube.api.login import Credential
from moorage.engines.kube.api.pools import open_pool, root_cause
from moorage.errors import MoorageError

_MARGIN_SECONDS = 70  # a token is used for a minute before it is looked at again
_TIMEOUT = urllib3.Timeout(connect=10, read=30)


def id_token(connection: Connection) -> str:
    """From the file each time, since kubectl or another run may have renewed it."""
    file = Path(connection.user_file)
    try:
        _, provider = _read(file, connection.user_name)
        if _is_usable(provider):
            return str(provider["id-token"])
        return _renew(file, connection)
    except OSError as problem:
        cause = f"{file} cannot be updated: {problem.strerror}"
    except MoorageError as problem:
        cause = str(problem)
    raise MoorageError(
        f"the OIDC token of context {connection.context} could not be renewed: {cause}"
    )


def _renew(file: Path, connection: Connection) -> str:
    # An issuer may accept a refresh token only once. So none is spent unless the next can be
    # stored, and runs take turns.
    with file.open("r+b") as stored:
        fcntl.flock(stored, fcntl.LOCK_EX)
        _, provider = _read(file, connection.user_name)
        if not _is_usable(provider):
            tokens = _Issuer(connection.context, provider).refresh()
            config, provider = _read(file, connection.user_name)  # with any edit made meanwhile
            provider.update(tokens)
            with file.open("r+b") as current:  # in place, which keeps its mode, owner and links
                current.write(dump_yaml([config]).encode())
                current.truncate()
        return str(provider["id-token"])


def _read(file: Path, user: str) -> tuple[Json, Json]:
    """The whole kubeconfig, and within it the settings of the user's provider."""
    config = dig(read_yaml(file.read_bytes(), f"the kubeconfig {file}"), 0)
    entries = dig(config, "users", default=[])
    entry = next((one for one in entries if str(dig(one, "name")) == user), None)
    provider = dig(entry, "user", "auth-provider", "config")
    if not isinstance(provider, dict):
        raise MoorageError(f"user {user} of {file} has no auth-provider.config")
    return config, provider


def _is_usable(provider: Json) -> bool:
    """A token that does not say when it ends is left for the cluster to judge."""
    if not (token := provider.get("id-token")):
        return False
    try:
        ends = float(json.loads(base64.urlsafe_b64decode(str(token).split(".")[1] + "=="))["exp"])
    except (ValueError, LookupError, TypeError):
        return True
    return ends - time.time() > (_MARGIN_SECONDS if provider.get("refresh-token") else 0)


class _Issuer:
    def __init__(self, context: str, provider: Json) -> None:
        self._context = context
        self._provider = provider

    def refresh(self) -> dict[str, str]:
        """The provider's settings that change."""
        for key in ("refresh-token", "idp-issuer-url", "client-id"):
            if not self._provider.get(key):
                raise MoorageError(f"its auth-provider has no {key}. Sign in again")
        url = self._token_endpoint()
        client, secret = (
            str(self._provider.get(key) or "") for key in ("client-id", "client-secret")
        )
        grant = {"grant_type": "refresh_token", "refresh_token": self._provider["refresh-token"]}
        # Issuers want the client's login in a header or in the form. kubectl tries in this order.
        login = urllib3.make_headers(basic_auth=f"{quote_plus(client)}:{quote_plus(secret)}")
        status, reply = self._ask(url, grant, login)
        if status in (400, 401, 403):
            named = {"client_id": client} | ({"client_secret": secret} if secret else {})
            refusal = status, reply
            status, reply = self._ask(url, grant | named)
            if reply.get("error") == "invalid_client":  # then the first reply has the real cause
                status, reply = refusal
        if status != 200:
            said = ": ".join(str(reply[k]) for k in ("error", "error_description") if k in reply)
            said = said.replace(str(grant["refresh_token"]), "(hidden)")
            advice = "Try again later" if status >= 500 else "Sign in again"
            raise MoorageError(f"{url} answered {status} {said}".rstrip(" .") + f". {advice}")
        if not reply.get("id_token"):
            raise MoorageError(f"{url} gave no id_token. Sign in again, with the scope openid")
        return {
            "id-token": reply["id_token"],
            "refresh-token": reply.get("refresh_token") or grant["refresh_token"],
        }

    def _token_endpoint(self) -> str:
        issuer = str(self._provider["idp-issuer-url"]).rstrip("/")
        url = f"{issuer}/.well-known/openid-configuration"
        status, reply = self._ask(url)
        if status != 200 or not reply.get("token_endpoint"):
            raise MoorageError(
                f"{url} answered {status} and named no token_endpoint. Check idp-issuer-url"
            )
        return str(reply["token_endpoint"])

    def _ask(
        self, url: str, form: Json | None = None, headers: dict[str, str] | None = None
    ) -> tuple[int, Json]:
        """The status and the JSON. A form holds secrets, so it follows no redirect."""
        server = {"server": url} | {
            key: self._provider.get(f"idp-{key}")
            for key in ("certificate-authority", "certificate-authority-data")
        }
        kind = {"Content-Type": "application/x-www-form-urlencoded"} if form else {}
        try:
            with open_pool(Connection(self._context, (), server, {}), Credential([])) as pool:
                response = pool.urlopen(
                    "POST" if form else "GET",
                    url,
                    body=urlencode(form) if form else None,
                    headers={"Accept": "application/json", **kind, **(headers or {})},
                    redirect=not form,
                    retries=urllib3.Retry(connect=0, read=0, other=0, status=0, redirect=5),
                    timeout=_TIMEOUT,
                )
        except urllib3.exceptions.HTTPError as problem:
            raise MoorageError(
                f"cannot reach {url}: {root_cause(problem)}. Check idp-issuer-url and "
                "idp-certificate-authority"
            ) from None
        try:
            return response.status, dict(response.json())
        except (ValueError, TypeError):
            return response.status, {}
