"""LoadBalancer Services that publish an installation outside its cluster."""

from __future__ import annotations

import ipaddress
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from moorage.base.notices import Notice, error
from moorage.base.objects import Json, compact, dig
from moorage.blueprint import KubeObject, Opening
from moorage.components.shared import common
from moorage.components.shared.patches import Patch, patched_copy
from moorage.manifest.model import Model

EXTERNAL_DNS = "external-dns.alpha.kubernetes.io/hostname"
# The addresses in half of the internet, by IP version. All of IPv6's are in 2000::/3.
_HALF = {4: 2**31, 6: 2**124}


def load_balancer(
    manifest: common.AnyManifest,
    name: str,
    *,
    hostname: str,
    selector: Mapping[str, str],
    ports: Sequence[Json],
    annotations: Mapping[str, str],
    source_ranges: Sequence[str],
    keep_addresses: bool = False,
) -> KubeObject:
    meta = common.metadata(manifest, name, annotations={**annotations, EXTERNAL_DNS: hostname})
    spec = {
        "type": "LoadBalancer",
        "selector": dict(selector),
        "ports": [{**port, "protocol": "TCP"} for port in ports],
        "loadBalancerSourceRanges": list(source_ranges),
        "externalTrafficPolicy": "Local" if keep_addresses else None,
    }
    return common.kube_object("v1", "Service", meta, spec=compact(spec))


class Consent(Model):
    """What every `ingress` block has."""

    allow_anonymous: bool = False
    """Something in front checks who calls, or nobody need be checked. It allows plain text too."""
    allow_plain_text: bool = False
    """Passwords and tokens may leave the cluster without TLS, as when a balancer adds that."""

    def anonymous(self, field: str, fix: str) -> Iterator[Opening]:
        if not self.allow_anonymous:
            risk = "is open to anyone who reaches it, with no login"
            advice = f"{fix}. Or set spec.ingress.allowAnonymous: true, if that is meant"
            yield Opening(field, risk, advice)

    def plain_text(self, field: str, what: str, fix: str) -> Iterator[Opening]:
        if not (self.allow_anonymous or self.allow_plain_text):
            advice = f"{fix}. Or set spec.ingress.allowPlainText: true, if a balancer adds TLS"
            yield Opening(field, f"sends {what} outside the cluster in plain text", advice)


@dataclass(frozen=True)
class Reach:
    """Whom a Service admits from outside the cluster."""

    is_published: bool = False
    is_internal: bool = False
    ranges: tuple[ipaddress.IPv4Network | ipaddress.IPv6Network, ...] = ()

    @property
    def is_public(self) -> bool:
        """Whether that is the whole internet, or a half of it."""
        is_wide = any(
            sum(one.num_addresses for one in self.ranges if one.version == version) >= half
            for version, half in _HALF.items()
        )
        return self.is_published and not self.is_internal and (is_wide or not self.ranges)

    @property
    def crosses_the_internet(self) -> bool:
        are_private = all(one.is_private for one in self.ranges)
        return self.is_public or not (self.is_internal or are_private)


def reach(spec: object, annotations: object) -> Reach:
    """The parts of a Service may be the user's own, of any shape."""
    if dig(spec, "type") != "LoadBalancer":
        return Reach(is_published=dig(spec, "type") == "NodePort")
    try:
        listed = dig(spec, "loadBalancerSourceRanges", default=())
        ranges = tuple(ipaddress.ip_network(str(one).strip(), strict=False) for one in listed)
    except (TypeError, ValueError):
        ranges = ()
    return Reach(True, isinstance(annotations, dict) and _is_internal(annotations), ranges)


def patched_reach(service: KubeObject | None, patches: Sequence[Patch]) -> Reach:
    body = patched_copy(service.body, service.ref, patches) if service else {}
    return reach(body.get("spec"), dig(body, "metadata", "annotations"))


def _is_internal(annotations: Json) -> bool:
    """Each cloud has its own annotation for that. All say "internal", but AWS's scheme wins."""
    said = {
        key: str(value or "").lower()
        for key, value in annotations.items()
        if "balancer" in str(key)
    }
    return "internet-facing" not in said.values() and any(
        value == "internal" or ("internal" in key and value not in ("false", ""))
        for key, value in said.items()
    )


def check_service_name(name: str) -> Iterator[Notice]:
    """For a Service that is named after the manifest."""
    if not name[0].isalpha():
        yield error("metadata.name", f"must start with a letter, to name the Service {name}")
    elif len(name) > 63:
        fix = f"Shorten it by {len(name) - 63} characters"
        yield error("metadata.name", f"makes the Service name {name} too long", fix)
