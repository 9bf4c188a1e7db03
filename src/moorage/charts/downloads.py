"""HTTP to chart repositories, with the authorities and the proxy that Helm would use."""

from __future__ import annotations

import ssl
from typing import Any

import requests
from requests.adapters import HTTPAdapter

from moorage.base.proxies import proxy_for
from moorage.errors import MoorageError


class _SystemTrust(HTTPAdapter):
    """Adds the system's authorities and SSL_CERT_FILE to those that requests brings."""

    def build_connection_pool_key_attributes(self, *given: Any, **named: Any) -> Any:
        host, pool = super().build_connection_pool_key_attributes(*given, **named)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_default_certs()
        return host, {**pool, "ssl_context": context}


class _Session(requests.Session):
    """Chooses the proxy anew for each redirect."""

    def send(self, request: requests.PreparedRequest, **options: Any) -> requests.Response:
        proxy = proxy_for(request.url or "")
        options["proxies"] = {"all": proxy} if proxy else {}
        return super().send(request, **options)

    def rebuild_proxies(self, *given: Any, **named: Any) -> dict[str, str]:
        return {}


def download(url: str, limit: int) -> bytes:
    content = bytearray()
    try:
        with _Session() as session:
            session.mount("https://", _SystemTrust())
            response = session.get(url, stream=True, timeout=(10, 60))
            if not response.ok:
                raise MoorageError(f"{url} answered {response.status_code} {response.reason}")
            for chunk in response.iter_content(1 << 16):
                content += chunk
                if len(content) > limit:
                    raise MoorageError(f"{url} is larger than {limit >> 20} MiB")
    except requests.exceptions.SSLError:
        raise MoorageError(
            f"no trusted TLS connection to {url} could be made. If its certificate comes from an "
            "authority of your own, add that to the system's, or name its file in SSL_CERT_FILE"
        ) from None
    except requests.RequestException as problem:
        raise MoorageError(f"{url} cannot be reached ({type(problem).__name__})") from None
    return bytes(content)
