"""Chooses a proxy from the environment by Go's rules, so that kubectl, Helm and moorage agree."""

from __future__ import annotations

import os
import re
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from urllib.parse import urlsplit

_DEFAULT_PORTS = {"http": 80, "https": 443}
_HOST_AND_PORT = re.compile(r"(?:\[(.*)\]|([^:]*)):([^:]*)")


def proxy_for(url: str) -> str | None:
    """The proxy's URL, or None to connect directly."""
    parts = urlsplit(url)
    proxy = _variable(f"{parts.scheme}_proxy")
    host = parts.hostname or ""
    address = _address(host)
    if not proxy or host == "localhost" or (address and address.is_loopback):
        return None
    port = str(parts.port or _DEFAULT_PORTS.get(parts.scheme))
    exemptions = _variable("no_proxy").lower().split(",")
    if any(_exempts(entry.strip(), host, port) for entry in exemptions):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _variable(name: str) -> str:
    return os.environ.get(name.upper()) or os.environ.get(name, "")


def _address(host: str) -> IPv4Address | IPv6Address | None:
    try:
        address = ip_address(host)
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


def _exempts(entry: str, host: str, port: str) -> bool:
    """`example.com` is that name and all under it. `.example.com` is only those under it."""
    if entry == "*":
        return True
    address = _address(host)
    if "/" in entry:
        try:
            return address is not None and address in ip_network(entry, strict=False)
        except ValueError:
            return False
    if with_port := _HOST_AND_PORT.fullmatch(entry):
        if with_port[3] not in ("", port):
            return False
        entry = with_port[1] or with_port[2] or ""
    if address:
        return address == _address(entry)
    if entry.startswith((".", "*.")):
        return host.endswith(entry.removeprefix("*"))
    return bool(entry) and (host == entry or host.endswith(f".{entry}"))
