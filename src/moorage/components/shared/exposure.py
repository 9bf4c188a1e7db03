"""LoadBalancer Services that publish an installation outside its cluster."""

from __future__ import annotations

import ipaddress
from collections.abc import Iterator, Mapping, Sequence

from moorage.base.notices import Notice, error
from moorage.base.objects import Json, compact
from moorage.blueprint import KubeObject, Opening
from moorage.components.shared import common
from moorage.manifest.model import Model

EXTERNAL_DNS = "external-dns.alpha.kubernetes.io/hostname"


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


def is_internal(annotations: Mapping[str, str]) -> bool:
    """Each cloud has its own annotation for an internal balancer. All say "internal"."""
    said = ((key, str(value).lower()) for key, value in annotations.items() if "balancer" in key)
    return any(
        value == "internal" or ("internal" in key and value != "false") for key, value in said
    )


def is_public(annotations: Mapping[str, str], source_ranges: Sequence[str]) -> bool:
    """Whether a balancer admits the whole internet, or a half of it."""
    is_wide = any(ipaddress.ip_network(one).prefixlen <= 1 for one in source_ranges)
    return not is_internal(annotations) and (is_wide or not source_ranges)


def crosses_the_internet(annotations: Mapping[str, str], source_ranges: Sequence[str]) -> bool:
    are_private = all(ipaddress.ip_network(one).is_private for one in source_ranges)
    return is_public(annotations, source_ranges) or not (is_internal(annotations) or are_private)


def check_service_name(name: str) -> Iterator[Notice]:
    """For a Service that is named after the manifest."""
    if not name[0].isalpha():
        yield error("metadata.name", f"must start with a letter, to name the Service {name}")
    elif len(name) > 63:
        fix = f"Shorten it by {len(name) - 63} characters"
        yield error("metadata.name", f"makes the Service name {name} too long", fix)
