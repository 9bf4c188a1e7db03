"""Expands a release to its objects, without a cluster."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from moorage.base import tools
from moorage.base.objects import Json, annotations_of, digest, json_text
from moorage.blueprint import HelmRelease
from moorage.charts.documents import read_objects
from moorage.charts.helm import Helm, HelmError
from moorage.charts.server_minor import with_server_minor
from moorage.charts.store import ChartStore
from moorage.errors import MoorageError
from moorage.results import Progress, no_progress

_CLUSTER_WIDE = frozenset(
    {
        "APIService",
        "CSIDriver",
        "ClusterIssuer",
        "ClusterRole",
        "ClusterRoleBinding",
        "CustomResourceDefinition",
        "GatewayClass",
        "IngressClass",
        "MutatingWebhookConfiguration",
        "Namespace",
        "PersistentVolume",
        "PriorityClass",
        "RuntimeClass",
        "StorageClass",
        "ValidatingAdmissionPolicy",
        "ValidatingAdmissionPolicyBinding",
        "ValidatingWebhookConfiguration",
        "VolumeSnapshotClass",
    }
)


@dataclass(frozen=True)
class Capabilities:
    """What a chart may ask about its cluster."""

    kube_version: str = tools.KUBERNETES.version
    api_versions: tuple[str, ...] = ()
    minor: str = ""
    """As the server gives it, such as `34+`."""


def is_namespaced_by_convention(obj: Json) -> bool:
    """A guess for when no API server can be asked."""
    return obj["kind"] not in _CLUSTER_WIDE


def placed(
    obj: Json, namespace: str, is_namespaced: Callable[[Json], bool] = is_namespaced_by_convention
) -> Json:
    """With the namespace that Helm would put it in, or with none if it is cluster-wide."""
    metadata = dict(obj["metadata"])
    own = metadata.pop("namespace", None)
    if is_namespaced(obj):
        metadata["namespace"] = str(own or namespace)
    return {**obj, "metadata": metadata}


def hook_events(obj: Json) -> set[str]:
    events = annotations_of(obj).get("helm.sh/hook", "")
    return {event.strip() for event in events.split(",") if event.strip()}


class Renderer:
    def __init__(self, progress: Progress = no_progress) -> None:
        self.helm = Helm(progress)
        self.store = ChartStore(self.helm, progress)
        self._outputs: dict[str, str] = {}

    def text(self, release: HelmRelease, values: Json, capabilities: Capabilities) -> str:
        chart = self.store.get(release.chart)
        key = digest([release.name, release.namespace, chart.digest, values, capabilities])
        if key not in self._outputs:
            arguments = ["template", release.name, "--skip-tests", "--values=-"]
            arguments += [f"--namespace={release.namespace}"]
            arguments += [f"--kube-version={capabilities.kube_version}"]
            arguments += [f"--api-versions={version}" for version in capabilities.api_versions]
            try:
                version, minor = capabilities.kube_version, capabilities.minor
                with with_server_minor(chart.folder, version, minor) as folder:
                    output = self.helm.run([*arguments, str(folder)], stdin=json_text(values))
                self._outputs[key] = output
            except HelmError as problem:
                fields = " and ".join(release.users_values)
                hint = f". Check {fields}" if fields else ""
                raise MoorageError(
                    f"chart {release.chart} does not render: {problem}{hint}"
                ) from None
        return self._outputs[key]

    def objects(self, release: HelmRelease, values: Json, capabilities: Capabilities) -> list[Json]:
        """Hooks included, the chart's `crds/` not. `values` have their tokens resolved."""
        return read_objects(self.text(release, values, capabilities), f"chart {release.chart}")
