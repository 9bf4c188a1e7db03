"""The Job that registers Temporal namespaces.

The chart's own cannot change a retention, takes only names that fit a container, and on 0.x goes
away with the schema Job.
"""

from __future__ import annotations

from collections.abc import Sequence

from moorage.blueprint import KubeObject
from moorage.components.shared import common, pods
from moorage.components.temporal import layout, mounts, pod_values, versions
from moorage.components.temporal.access import security
from moorage.components.temporal.layout import Temporal
from moorage.components.temporal.spec import TemporalSpec
from moorage.components.temporal.storage import archival
from moorage.components.temporal.storage.stores import Store
from moorage.objects import Json, compact, dig, digest

# Its arguments are pairs of a name and a retention, which is empty to leave it alone.
SCRIPT = """\
set -e
while [ "$#" -gt 0 ]; do
  if ! temporal operator namespace describe --namespace "$1" >/dev/null 2>&1; then
    temporal operator namespace create --namespace "$1" ${2:+--retention "$2"}
  elif [ -n "$2" ]; then
    temporal operator namespace update --namespace "$1" --retention "$2"
  fi
  shift 2
done
"""
# A namespace that exists gets no default. With only the state, it takes the default address.
_ARCHIVE = '  temporal operator namespace update --namespace "$1" {flags}\n  shift 2'


def script(spec: TemporalSpec) -> str:
    flags = " ".join(f"--{kind}-archival-state enabled" for kind in archival.uris(spec))
    return SCRIPT.replace("  shift 2", _ARCHIVE.format(flags=flags)) if flags else SCRIPT


def _image(manifest: Temporal) -> str:
    given = dig(manifest.spec.helm_values, "admintools", "image")
    repository = dig(given, "repository") or layout.image(manifest, "temporalio/admin-tools")
    return f"{repository}:{dig(given, 'tag') or versions.step_of(manifest.spec.version).tools_tag}"


def tools_pod(
    manifest: Temporal,
    component: str,
    container: Json,
    more_mounts: Sequence[mounts.Mount] = (),
    **pod_fields: object,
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
        "volumeMounts": mounts.volume_mounts(files),
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
    }
    pod = {
        **pod_fields,
        "automountServiceAccountToken": False,
        "containers": [compact(container | shared)],
        **compact({"volumes": mounts.volumes(files)}),
        **layout.scheduling(manifest),
    }
    template = {"metadata": {"labels": layout.selector(manifest, component)}, "spec": pod}
    return pods.applied_to(template, manifest, spec.pods, pod_values.TOOLS_USER)


def job(manifest: Temporal, database: Store) -> KubeObject | None:
    spec = manifest.spec
    if not spec.temporal_namespaces:
        return None
    container = {
        "name": "register",
        "command": ["sh", "-c", script(spec), "register"],
        "args": [
            word for one in spec.temporal_namespaces for word in (one.name, one.retention or "")
        ],
    }
    template = tools_pod(manifest, "namespaces", container, restartPolicy="OnFailure")
    # A Job cannot be edited, so other work, or another database, gets another name.
    for_jobs = (one.merge for one in spec.patches if one.target.kind.lower() == "job")
    work = [
        template,
        database.kind,
        database.name,
        *filter(None, (m.get("spec") for m in for_jobs)),
    ]
    name = f"{manifest.name}-namespaces-{digest(work)[:6]}"
    return common.kube_object(
        "batch/v1",
        "Job",
        common.metadata(manifest, name),
        spec={"backoffLimit": 100, "template": template},
    )
