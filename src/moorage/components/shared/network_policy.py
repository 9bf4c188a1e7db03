"""`spec.networkPolicy`: who may reach an installation that serves clients."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Final, Literal, Self

from pydantic import model_validator

from moorage.base.objects import Json, compact, dig
from moorage.blueprint import KubeObject
from moorage.blueprint.operations import RunJob
from moorage.components.shared import common, programs, script_jobs
from moorage.manifest.fields import Cidr, DnsLabel, Labels
from moorage.manifest.model import Model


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

    def in_words(self) -> str:
        labels = ",".join(f"{key}={value}" for key, value in self.pod_labels.items())
        pods = f"pods with {labels}" if labels else "pods"
        return self.cidr or f"{pods} in {self.namespace or 'its namespace'}"

    def peer(self) -> Json:
        if self.cidr:
            return {"ipBlock": {"cidr": self.cidr}}
        named = {"matchLabels": {"kubernetes.io/metadata.name": self.namespace}}
        pods = {"matchLabels": self.pod_labels} if self.pod_labels else None
        return compact(
            {"namespaceSelector": named if self.namespace else None, "podSelector": pods}
        )


Sources = list[Source] | Literal["anyone"]
ANYONE: Final = "anyone"


class NetworkPolicy(Model):
    allow_from: Sources = []
    """Who may reach the ports for clients: a list, or `anyone`. Its own pods always may."""

    def rules(self, ports: Iterable[int]) -> list[Json]:
        return rules(self.allow_from, ports)


def rules(sources: Sources, ports: Iterable[int]) -> list[Json]:
    """No rule for an empty list, since a rule without sources admits everyone."""
    if sources == ANYONE:
        return [{"ports": tcp(ports)}]
    peers = [source.peer() for source in sources]
    return [{"from": peers, "ports": tcp(ports)}] if peers else []


def in_words(sources: Sources) -> str:
    if sources == ANYONE:
        return ANYONE
    return ", ".join(dict.fromkeys(source.in_words() for source in sources)) or "only its own pods"


def is_open(policy: Json | None, port: int) -> bool:
    """Whether this policy, or the lack of one, admits anyone to the port."""
    given = dig(policy, "spec", "ingress", default=[])
    ports = (
        [one.get("port") for one in rule.get("ports") or ()]
        for rule in given
        if not rule.get("from")
    )
    return policy is None or any(not listed or port in listed for listed in ports)


def enforcement_check(job: Json) -> RunJob:
    """For a Job that runs `enforcement_command` in a pod which no policy takes for one of ours."""
    return RunJob("the network enforces its NetworkPolicies", job, is_advice=True)


def enforcement_command(closed: str, control: str = "") -> list[str]:
    """Each is HOST:PORT of something that listens. `control` is one that a stranger may reach."""
    return script_jobs.command(programs, "stranger.sh", closed, control)


def tcp(ports: Iterable[int]) -> list[Json]:
    return [{"port": port, "protocol": "TCP"} for port in ports]


def policy(
    manifest: common.AnyManifest, name: str, selector: Json, rules: Sequence[Json]
) -> KubeObject:
    """Closes the selected pods to all but these rules. What they call themselves stays open."""
    spec = {"podSelector": selector, "policyTypes": ["Ingress"], "ingress": list(rules)}
    meta = common.metadata(manifest, name)
    return common.kube_object("networking.k8s.io/v1", "NetworkPolicy", meta, spec=spec)
