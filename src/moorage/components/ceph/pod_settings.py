"""The manifest's labels and `pods`, for the pods that the charts and Rook make."""

from __future__ import annotations

from collections.abc import Iterator

from moorage.base.notices import Notice, error, no_effect, note
from moorage.base.objects import Json, Query, labels_of, merge
from moorage.blueprint import Finding, Scene
from moorage.components.shared import common
from moorage.components.shared import pods as shared
from moorage.components.shared.pods import Pods
from moorage.errors import AccessDenied

# Rook's Deployments select pods by this label, and the charts would let a user's value replace it.
_SELECTOR = "app"


def pod_labels(manifest: common.AnyManifest, pods: Pods) -> dict[str, str]:
    labels = common.chart_labels(manifest) | pods.labels
    return {key: value for key, value in labels.items() if key != _SELECTOR}


def check_pods(manifest: common.AnyManifest, pods: Pods) -> Iterator[Notice]:
    yield from shared.check(pods)
    if _SELECTOR in manifest.metadata.labels:
        yield no_effect(f"metadata.labels.{_SELECTOR}", "on pods: Rook selects them by it")
    if _SELECTOR in pods.labels:
        cause = "is the label by which Rook selects its pods"
        yield error(f"spec.pods.labels.{_SELECTOR}", cause, "Choose another")
    if pods.is_restricted:
        yield error(
            "spec.pods.security",
            "cannot be met: Ceph's daemons and CSI plugins need the nodes' disks and folders",
            "Remove it, and give Ceph a namespace that admits privileged pods",
        )
    if pods.service_account.name or pods.service_account.is_ours:
        cause = "cannot be chosen: Rook runs each kind of pod under an account of a fixed name"
        yield error("spec.pods.serviceAccount", cause, "Remove it")


_ENFORCE = "pod-security.kubernetes.io/enforce"


def namespaces(manifest: common.AnyManifest) -> tuple[Json, ...]:
    privileged = {"metadata": {"labels": {_ENFORCE: "privileged"}}}
    return tuple(merge(namespace, privileged) for namespace in common.namespaces(manifest))


def admitted(namespace: str, scene: Scene) -> Iterator[Finding]:
    if scene.destroying:
        return
    try:
        found = scene.cluster.find(Query("v1", "Namespace", name=namespace))
    except AccessDenied:
        yield note("spec.namespace", "went unchecked: no right to read its Pod Security level")
        return
    for level in {labels_of(obj).get(_ENFORCE, "privileged") for obj in found} - {"privileged"}:
        yield error(
            "spec.namespace",
            f"{namespace} enforces the Pod Security level {level}, which refuses Ceph's pods",
            f"Run `kubectl label namespace {namespace} {_ENFORCE}=privileged --overwrite`",
        )
