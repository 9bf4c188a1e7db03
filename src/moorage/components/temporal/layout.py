"""What a manifest turns on, and what the chart's objects are called."""

from __future__ import annotations

from typing import Any

from moorage.base.objects import Json, Ref, compact, dig, merge
from moorage.base.trees import nested
from moorage.base.units import version_numbers
from moorage.components.shared import common
from moorage.components.shared.patches import patched_copy
from moorage.components.temporal.spec import Service, TemporalSpec
from moorage.components.temporal.versions import STEPS, VERSIONS
from moorage.manifest.envelope import Manifest

Temporal = Manifest[TemporalSpec]

GRPC_PORT = 7233
HTTP_PORT = 7243
INTERNAL_PORT = 7236
METRICS_PORT = 9090
UI_PORT = 8080

NAME = "app.kubernetes.io/name"
INSTANCE = "app.kubernetes.io/instance"
COMPONENT = "app.kubernetes.io/component"
INTERNAL_FRONTEND = "internal-frontend"


def has_monitoring_stack(spec: TemporalSpec) -> bool:
    if spec.enable_monitoring_stack is None:
        return spec.external_elasticsearch is not None
    return spec.enable_monitoring_stack


def has_internal_frontend(spec: TemporalSpec) -> bool:
    """Temporal's own worker has no token or client certificate, so it needs its own door."""
    return bool(spec.authorization.jwt or spec.tls.frontend)


def servers(spec: TemporalSpec) -> list[str]:
    internal = [INTERNAL_FRONTEND] if has_internal_frontend(spec) else []
    return ["frontend", *internal, "history", "matching", "worker"]


def service(spec: TemporalSpec, server: str) -> Service:
    sized: Service = getattr(spec.services, "frontend" if server == INTERNAL_FRONTEND else server)
    return sized


def release_ref(manifest: Temporal) -> Ref:
    return Ref("helm.sh/v4", "HelmRelease", manifest.name, manifest.namespace)


def final_value(manifest: Temporal, ours: Any, *path: str) -> Any:
    """What `helmValues` and then the patches make of our value there in the temporal chart."""
    values = merge(nested(path, ours), manifest.spec.helm_values)
    return dig(patched_copy(values, release_ref(manifest), manifest.spec.patches), *path)


def users_value(manifest: Temporal, *path: str) -> Any:
    """What `helmValues` and then the patches give the temporal chart there. Else None."""
    return final_value(manifest, None, *path)


def tagged_version(manifest: Temporal, part: str) -> tuple[int, ...]:
    """Of the image that the user gives the server or the web UI. Empty if there is none."""
    return version_numbers(str(users_value(manifest, part, "image", "tag")))[:2]


def server_version(manifest: Temporal) -> tuple[int, ...]:
    """Major and minor. A chart that moorage does not know counts as the newest."""
    step = VERSIONS.series_of(manifest.spec.version) or STEPS[-1]
    return tagged_version(manifest, "server") or step.server


def has_internal_http(manifest: Temporal) -> bool:
    """Whether there is an internal frontend that serves HTTP, through which Nexus calls go."""
    return has_internal_frontend(manifest.spec) and server_version(manifest) >= (1, 29)


def _chart_name(manifest: Temporal) -> str:
    return str(manifest.spec.helm_values.get("nameOverride") or "temporal")


def chart_object(manifest: Temporal, suffix: str) -> str:
    """Named as the chart names it, so that an adopted release can keep its names."""
    prefix = manifest.spec.helm_values.get("fullnameOverride", manifest.name)
    prefix = prefix or common.usual_full_name(manifest.name, _chart_name(manifest))
    return f"{str(prefix)[: 62 - len(suffix)].removesuffix('-')}-{suffix}"


def selector(manifest: Temporal, component: str) -> dict[str, str]:
    return {NAME: _chart_name(manifest), INSTANCE: manifest.name, COMPONENT: component}


def image(manifest: Temporal, path: str, home: str = "docker.io") -> str:
    return f"{manifest.spec.image_registry or home}/{path}".removeprefix("docker.io/")


def official_image(manifest: Temporal, name: str) -> str:
    """One of Docker's own, which a mirror holds under `library`."""
    return image(manifest, f"library/{name}").removeprefix("library/")


def scheduling(manifest: Temporal) -> Json:
    """The pod fields that every pod of ours shares."""
    pull_secrets = common.name_list(manifest.spec.image_pull_secrets)
    return manifest.spec.placement.pod_fields() | compact({"imagePullSecrets": pull_secrets})


def spread(spec: TemporalSpec, labels: dict[str, str]) -> Json:
    if spec.spread.mode == "none":
        return {}
    constraint = {
        "maxSkew": 1,
        "topologyKey": spec.spread.topology_key,
        "whenUnsatisfiable": "DoNotSchedule"
        if spec.spread.mode == "required"
        else "ScheduleAnyway",
        "labelSelector": {"matchLabels": labels},
    }
    return {"topologySpreadConstraints": [constraint]}


def environment(variables: dict[str, str]) -> list[Json]:
    return [{"name": name, "value": value} for name, value in variables.items()]
