"""Pods and Jobs of ours on the admin-tools image, which has Temporal's commands."""

from __future__ import annotations

from collections.abc import Sequence

from moorage.base.objects import Json, compact, dig
from moorage.components.shared import common, pods, script_jobs
from moorage.components.temporal import layout, versions
from moorage.components.temporal.build import pod_values, security
from moorage.components.temporal.layout import Temporal


def _image(manifest: Temporal) -> str:
    given = layout.users_value(manifest, "admintools", "image")
    repository = dig(given, "repository") or layout.image(manifest, "temporalio/admin-tools")
    return f"{repository}:{dig(given, 'tag') or versions.step_of(manifest.spec.version).tools_tag}"


def pod(
    manifest: Temporal,
    component: str,
    container: Json,
    more_mounts: Sequence[pod_values.Mount] = (),
    *,
    is_restarted: bool = False,
) -> Json:
    """The template of a pod whose `temporal` command reaches this installation."""
    spec = manifest.spec
    client = security.admin_client(spec)
    frontend, port = (
        (layout.INTERNAL_FRONTEND, layout.INTERNAL_PORT)
        if layout.has_internal_frontend(spec)
        else ("frontend", layout.GRPC_PORT)
    )
    address = f"{common.service_host(manifest, layout.chart_object(manifest, frontend))}:{port}"
    files = [*client.mounts, *more_mounts]
    shared = {
        "image": _image(manifest),
        "env": layout.environment({"TEMPORAL_ADDRESS": address, **client.variables})
        + container.get("env", []),
        "resources": spec.services.admin_tools.resources.over({}),
        "volumeMounts": pod_values.volume_mounts(files),
        "securityContext": pods.no_privileges(),
    }
    return script_jobs.pod(
        manifest,
        spec.pods,
        [compact(container | shared)],
        user=pod_values.TOOLS_USER,
        labels=layout.selector(manifest, component),
        fields=compact({"volumes": pod_values.volumes(files)}) | layout.scheduling(manifest),
        is_restarted=is_restarted,
    )


def single_run(manifest: Temporal, container: Json, files: Sequence[pod_values.Mount] = ()) -> Json:
    """A Job for a step of an operation. It is named after its container."""
    name = container["name"]
    return script_jobs.job(
        manifest, f"{manifest.name}-{name}", pod(manifest, name, container, files)
    ).body
