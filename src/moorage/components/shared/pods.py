"""`spec.pods`: what every pod of an installation gets, and the pieces to give it to them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal, Self

from pydantic import model_validator

from moorage.base.notices import Notice, error
from moorage.base.objects import Json, Ref, compact, map_leaves, merge
from moorage.blueprint import KubeObject, NeededObject
from moorage.blueprint.workloads import containers_of
from moorage.components.shared import common
from moorage.manifest.fields import Annotations, LabelKey, Labels, ObjectName
from moorage.manifest.model import Model, all_defaults


class ServiceAccount(Model):
    name: ObjectName | None = None
    """The account that the pods run as. One that moorage makes defaults to metadata.name."""
    create: bool | None = None
    """Make the account. Defaults to true if it has annotations, and else to false."""
    annotations: Annotations = {}
    """For the account, such as the one that binds a cloud identity to it."""

    @model_validator(mode="after")
    def _annotations_have_a_home(self) -> Self:
        if self.annotations and self.create is False:
            raise ValueError("has annotations, which only an account that moorage creates can get")
        return self

    @property
    def is_ours(self) -> bool:
        return bool(self.create or self.annotations)


class Pods(Model):
    security: Literal["restricted"] | None = None
    """Meet the Pod Security level `restricted`: no root, no capabilities, the default seccomp."""
    labels: Labels = {}
    """Further labels for every pod."""
    annotations: Annotations = {}
    """Further annotations for every pod."""
    priority_class_name: ObjectName | None = None
    """The PriorityClass of every pod."""
    service_account: ServiceAccount = all_defaults()
    """The pods' identity."""

    @property
    def is_restricted(self) -> bool:
        return self.security == "restricted"

    def pod_security(self, user: int, group: int | None = None) -> Json:
        """A pod's `securityContext`, given its image's user. `group` gets its volumes."""
        if not self.is_restricted:
            return {}
        ids = {"runAsUser": user, "runAsGroup": group, "fsGroup": group}
        return {"runAsNonRoot": True, **compact(ids), "seccompProfile": {"type": "RuntimeDefault"}}

    def container_security(self) -> Json:
        return no_privileges() if self.is_restricted else {}


def no_privileges() -> Json:
    """A container's `securityContext`."""
    return {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}


def account_name(manifest: common.AnyManifest, pods: Pods) -> str | None:
    account = pods.service_account
    return account.name or (manifest.name if account.is_ours else None)


def account(manifest: common.AnyManifest, pods: Pods) -> KubeObject | None:
    """The ServiceAccount, for a kind whose chart does not make it."""
    wanted = pods.service_account
    if not wanted.is_ours:
        return None
    meta = common.metadata(manifest, wanted.name or manifest.name, annotations=wanted.annotations)
    return common.kube_object("v1", "ServiceAccount", meta)


def applied_to(
    template: Json, manifest: common.AnyManifest, pods: Pods, user: int, group: int | None = None
) -> Json:
    """A pod template of ours with all of `pods`. What the template says itself stays."""
    metadata = compact({"labels": pods.labels, "annotations": pods.annotations})
    spec = {
        "priorityClassName": pods.priority_class_name,
        "serviceAccountName": account_name(manifest, pods),
        "securityContext": pods.pod_security(user, group),
    }
    result: Json = map_leaves(
        merge(compact({"metadata": metadata, "spec": compact(spec)}), template), lambda leaf: leaf
    )
    for container in containers_of(result) if pods.is_restricted else ():
        own = container.get("securityContext", {})
        container["securityContext"] = merge(pods.container_security(), own)
    return result


def check(pods: Pods) -> Iterator[Notice]:
    for key in sorted(common.CHART_LABELS & pods.labels.keys()):
        cause = "is a label by which pods are found"
        yield error(f'spec.pods.labels["{key}"]', cause, "Choose another")


def needs(manifest: common.AnyManifest, pods: Pods) -> Iterator[NeededObject]:
    if name := pods.priority_class_name:
        ref = Ref("scheduling.k8s.io/v1", "PriorityClass", name)
        yield NeededObject(ref, "spec.pods.priorityClassName")
    if (name := pods.service_account.name) and not pods.service_account.is_ours:
        ref = Ref("v1", "ServiceAccount", name, manifest.namespace)
        advice = "Create it, or set spec.pods.serviceAccount.create: true"
        yield NeededObject(ref, "spec.pods.serviceAccount.name", advice=advice)


class Spread(Model):
    mode: Literal["preferred", "required", "none"] = "preferred"
    """Whether the pods should or must be spread."""
    topology_key: LabelKey = "kubernetes.io/hostname"
    """The node label to spread over, such as topology.kubernetes.io/zone."""
