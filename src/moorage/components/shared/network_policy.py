"""`spec.networkPolicy`: who may reach an installation that serves clients."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Self

from pydantic import model_validator

from moorage.blueprint import KubeObject
from moorage.components.shared import common
from moorage.manifest.fields import Cidr, DnsLabel, Labels
from moorage.manifest.model import Model
from moorage.objects import Json, compact


class Source(Model):
    namespace: DnsLabel | None = None
    """The pods of this namespace."""
    pod_labels: Labels = {}
    """Only the pods with these labels: in `namespace`, or else in the installation's own."""
    cidr: Cidr | None = None
    """An address range, for clients outside the cluster."""

    @model_validator(mode="after")
    def _is_pods_or_addresses(self) -> Self:
        if bool(self.cidr) == bool(self.namespace or self.pod_labels):
            raise ValueError("needs either cidr, or namespace and podLabels or one of those two")
        return self

    def peer(self) -> Json:
        if self.cidr:
            return {"ipBlock": {"cidr": self.cidr}}
        named = {"matchLabels": {"kubernetes.io/metadata.name": self.namespace}}
        pods = {"matchLabels": self.pod_labels} if self.pod_labels else None
        return compact(
            {"namespaceSelector": named if self.namespace else None, "podSelector": pods}
        )


class NetworkPolicy(Model):
    allow_from: list[Source] = []
    """Who may reach the ports for clients. The installation's own pods always may."""

    def rules(self, ports: Iterable[int]) -> list[Json]:
        """No rule for an empty list, since a rule without sources admits everyone."""
        peers = [source.peer() for source in self.allow_from]
        return [{"from": peers, "ports": tcp(ports)}] if peers else []


def tcp(ports: Iterable[int]) -> list[Json]:
    return [{"port": port, "protocol": "TCP"} for port in ports]


def policy(
    manifest: common.AnyManifest, name: str, selector: Json, rules: Sequence[Json]
) -> KubeObject:
    """Closes the selected pods to all but these rules. What they call themselves stays open."""
    spec = {"podSelector": selector, "policyTypes": ["Ingress"], "ingress": list(rules)}
    meta = common.metadata(manifest, name)
    return common.kube_object("networking.k8s.io/v1", "NetworkPolicy", meta, spec=spec)
