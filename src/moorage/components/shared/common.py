"""Pieces that the Kubernetes components build their blueprints from."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from moorage.base.notices import Notice, error, no_effect
from moorage.base.objects import Json, Ref, compact
from moorage.blueprint import (
    Chart,
    Crd,
    HelmRelease,
    Identity,
    KubeObject,
    NeededObject,
    Resource,
    Stage,
)
from moorage.manifest.envelope import Manifest
from moorage.manifest.fields import KubernetesSpec, Monitors

AnyManifest = Manifest[KubernetesSpec]

_PROMETHEUS = "Install the Prometheus operator first, or turn the monitors off"
POD_MONITOR = Crd("monitoring.coreos.com", "v1", "PodMonitor", "podmonitors", advice=_PROMETHEUS)
SERVICE_MONITOR = Crd(
    "monitoring.coreos.com", "v1", "ServiceMonitor", "servicemonitors", advice=_PROMETHEUS
)

# Charts set these themselves and select pods by some of them.
CHART_LABELS = frozenset(
    f"app.kubernetes.io/{name}"
    for name in ("name", "instance", "component", "namespace", "part-of", "version", "managed-by")
) | {"helm.sh/chart"}


def identity(manifest: AnyManifest) -> Identity:
    return Identity(manifest.kind, manifest.namespace, manifest.name)


def labels(manifest: AnyManifest) -> dict[str, str]:
    """For our objects. They may change, so never select by them."""
    return manifest.metadata.all_labels(manifest.kind)


def chart_labels(manifest: AnyManifest) -> dict[str, str]:
    """Our labels for a chart's objects. Pair it with `check_chart_overrides`."""
    return {key: value for key, value in labels(manifest).items() if key not in CHART_LABELS}


def check_chart_overrides(manifest: AnyManifest, helm_values: Json) -> Iterator[Notice]:
    """What a user may not change about a chart's objects."""
    if helm_values.get("namespaceOverride"):
        cause = "would put the chart's objects apart from their Secrets and their record"
        yield error("spec.helmValues.namespaceOverride", cause, "Use spec.namespace")
    for key in sorted(CHART_LABELS & manifest.metadata.labels.keys()):
        yield no_effect(f'metadata.labels["{key}"]', "on the chart's objects: the chart sets it")


def metadata(
    manifest: AnyManifest,
    name: str,
    *,
    namespace: str | None = None,
    extra_labels: Mapping[str, str] | None = None,
    annotations: Mapping[str, Any] | None = None,
) -> Json:
    """For one of our objects. Pass `namespace=""` for a cluster-wide one."""
    return compact(
        {
            "name": name,
            "namespace": manifest.namespace if namespace is None else namespace,
            "labels": labels(manifest) | dict(extra_labels or {}),
            "annotations": manifest.metadata.annotations | dict(annotations or {}),
        }
    )


def kube_object(api_version: str, kind: str, meta: Json, **fields: Any) -> KubeObject:
    return KubeObject({"apiVersion": api_version, "kind": kind, "metadata": meta, **fields})


def namespace_object(manifest: AnyManifest, name: str) -> Json:
    meta = metadata(manifest, name, namespace="")
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": meta}


def namespaces(manifest: AnyManifest) -> tuple[Json, ...]:
    wanted = manifest.spec.create_namespace
    return (namespace_object(manifest, manifest.namespace),) if wanted else ()


def stages(**resources: Iterable[Resource | None]) -> tuple[Stage, ...]:
    """Stages in keyword order, without absent resources and empty stages."""
    made = (
        Stage(name.replace("_", " "), tuple(item for item in items if item is not None), rank)
        for rank, (name, items) in enumerate(resources.items())
    )
    return tuple(stage for stage in made if stage.resources)


def release(
    manifest: AnyManifest, chart: Chart, values: Json, overrides: Json, version_field: str
) -> HelmRelease:
    """The installation's main release, named as Planton names it."""
    return HelmRelease(
        name=manifest.name,
        namespace=manifest.namespace,
        chart=chart,
        values=values,
        overrides=overrides,
        omitted_version_field="" if manifest.gives(version_field) else version_field,
    )


def usual_full_name(release: str, chart: str) -> str:
    """What the names of a chart's objects start with, unless `fullnameOverride` says otherwise."""
    return release if chart in release else f"{release}-{chart}"


def check_monitors(manifest: AnyManifest, path: str, monitors: Monitors) -> Iterator[Notice]:
    if not monitors.enabled:
        yield from unused(
            manifest, f"while {path}.enabled is false", f"{path}.interval", f"{path}.labels"
        )


def pod_monitor(
    manifest: AnyManifest, monitors: Monitors, name: str, pods: Json, **endpoint: str
) -> KubeObject:
    """`pods` has the keys that select them."""
    spec = pods | {"podMetricsEndpoints": [endpoint | {"interval": monitors.interval}]}
    meta = metadata(manifest, name, extra_labels=monitors.labels)
    return kube_object(POD_MONITOR.api_version, POD_MONITOR.kind, meta, spec=spec)


def must_be_written(path: str, running: str, fix: str) -> Notice:
    """One of a blueprint's `first_export_errors`, for a field whose default could do harm."""
    cause = f"must be written out here, since nothing will check it against {running}"
    return error(path, cause, fix)


def unused(manifest: Manifest[Any], reason: str, *paths: str) -> Iterator[Notice]:
    """A warning for each of these fields that the user wrote."""
    return (no_effect(path, reason) for path in paths if manifest.gives(path))


def listing(refs: Iterable[Ref], most: int = 5) -> str:
    """Object names for a message."""
    names = [f"{ref.namespace}/{ref.name}".removeprefix("/") for ref in sorted(refs)]
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def mirrored(image: str, registry: str | None) -> str:
    """The image at its usual path in the mirror, if there is one."""
    first, slash, rest = image.partition("/")
    has_host = bool(slash) and ("." in first or ":" in first or first == "localhost")
    return f"{registry}/{rest if has_host else image}" if registry else image


def name_list(names: Iterable[str]) -> list[Json]:
    """The shape of `imagePullSecrets`."""
    return [{"name": name} for name in names]


def needed_pull_secrets(manifest: AnyManifest, names: Iterable[str]) -> Iterator[NeededObject]:
    for index, name in enumerate(names):
        ref = Ref("v1", "Secret", name, manifest.namespace)
        yield NeededObject(ref, f"spec.imagePullSecrets[{index}]")


def needed_storage_class(name: str | None, path: str) -> Iterator[NeededObject]:
    if name:
        ref = Ref("storage.k8s.io/v1", "StorageClass", name)
        yield NeededObject(ref, path, advice="`kubectl get storageclass` lists the classes")


def service_host(manifest: AnyManifest, service: str) -> str:
    return f"{service}.{manifest.namespace}.svc.cluster.local"


def port_forward_command(manifest: AnyManifest, service: str, port: int) -> str:
    return f"kubectl port-forward -n {manifest.namespace} service/{service} {port}:{port}"


def read_secret_command(manifest: AnyManifest, secret: str, key: str) -> str:
    template = f'{{{{index .data "{key}" | base64decode}}}}'
    return f"kubectl get secret -n {manifest.namespace} {secret} -o go-template='{template}'"


def claim_spec(size: str, storage_class: str | None) -> Json:
    return compact(
        {
            "accessModes": ["ReadWriteOnce"],
            "storageClassName": storage_class,
            "resources": {"requests": {"storage": size}},
        }
    )
