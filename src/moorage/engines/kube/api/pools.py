"""Connections to the API server: its TLS settings, and the proxy if there is one."""

from __future__ import annotations

import warnings
from typing import Any
from urllib.parse import unquote

import urllib3

from moorage.base.proxies import proxy_for
from moorage.engines.kube.api import login as credentials
from moorage.engines.kube.api.kubeconfig import Connection

CONNECTIONS = 16


def open_pool(connection: Connection, credential: credentials.Credential) -> urllib3.PoolManager:
    options: dict[str, Any] = {"maxsize": 2 * CONNECTIONS}
    if connection.server.startswith("https"):
        options["ssl_context"] = credentials.tls_context(connection, credential)
        if connection.cluster.get("insecure-skip-tls-verify"):
            options["cert_reqs"] = "CERT_NONE"
            warnings.simplefilter("ignore", urllib3.exceptions.InsecureRequestWarning)
        if name := connection.cluster.get("tls-server-name"):
            options["server_hostname"] = name
    proxy = connection.cluster.get("proxy-url") or proxy_for(connection.server)
    if not proxy:
        return urllib3.PoolManager(**options)
    if proxy.startswith("socks"):
        from urllib3.contrib.socks import SOCKSProxyManager

        # kubectl lets the proxy resolve names.
        return SOCKSProxyManager(proxy.replace("socks5://", "socks5h://"), **options)
    proxy = proxy if "://" in proxy else f"http://{proxy}"
    if login := urllib3.util.parse_url(proxy).auth:
        options["proxy_headers"] = urllib3.make_headers(proxy_basic_auth=unquote(login))
    return urllib3.ProxyManager(proxy, **options)


def root_cause(problem: BaseException) -> str:
    """Why a connection failed, without the layers that urllib3 puts around it."""
    while inner := problem.__cause__ or problem.__context__:
        problem = inner
    return str(
        getattr(problem, "verify_message", None) or getattr(problem, "strerror", None) or problem
    )
