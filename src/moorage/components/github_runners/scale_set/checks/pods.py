"""Rules for the fields that shape a scale set's pods."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from moorage.base.notices import Notice, error, no_effect, note, warning
from moorage.blueprint import NeededObject
from moorage.components.github_runners import arc
from moorage.components.github_runners.scale_set.build import job_pods, runner_pod
from moorage.components.github_runners.scale_set.layout import ScaleSet, needed_object
from moorage.components.github_runners.scale_set.spec.pods import Container
from moorage.components.shared import pods

_CA_VOLUME = "github-server-tls-cert"
_CHART_VOLUMES = (*runner_pod.DIND_VOLUMES, _CA_VOLUME)
_MODE_VOLUMES = {"DIND": runner_pod.DIND_VOLUMES, "KUBERNETES": ("work",)}


def check(manifest: ScaleSet) -> Iterator[Notice]:
    for rule in (_pods, _security, _names, _caches, _mounts):
        yield from rule(manifest)


def _pods(manifest: ScaleSet) -> Iterator[Notice]:
    spec, wanted = manifest.spec, manifest.spec.pods
    yield from pods.check(wanted)
    for key in (key for key in wanted.labels if key.startswith("actions.github.com/")):
        yield error(f'spec.pods.labels["{key}"]', "is the controller's to set", "Choose another")
    yield from arc.disagreement(
        "serviceAccountName",
        spec.service_account_name,
        "serviceAccount.name",
        wanted.service_account.name,
    )
    yield from arc.disagreement(
        "podAnnotations", spec.pod_annotations, "annotations", wanted.annotations
    )
    is_for_jobs = (
        wanted.security or wanted.labels or wanted.annotations or wanted.priority_class_name
    )
    if is_for_jobs and job_pods.has_own_template(manifest):
        yield no_effect(
            "spec.pods", f"on job pods, since {job_pods.VARIABLE} names your own template"
        )


def _security(manifest: ScaleSet) -> Iterator[Notice]:
    spec, path, mode = manifest.spec, "spec.pods.security", manifest.spec.container_mode.type
    if not spec.pods.is_restricted:
        return
    fix = (
        "Use the mode KUBERNETES, or leave this out. "
        "The controller's pods.security covers listeners too"
    )
    if mode == "DIND":
        yield error(path, "cannot hold with DIND, whose Docker daemon is privileged", fix)
    elif mode == "KUBERNETES_NO_VOLUME":
        cause = "whose hooks give each job's pod an init container that is not restricted"
        yield error(path, f"cannot hold with {mode}, {cause}", fix)
    elif job_pods.template(manifest):
        cause = (
            f"runs jobs' containers as user {job_pods.RUNNER_USER}. It cannot restrict `services`"
        )
        yield note(path, f"{cause}, so a namespace that enforces it refuses a job that has some")
    for index, volume in enumerate(spec.volumes):
        if volume.host_path is not None:
            yield error(f"spec.volumes[{index}].hostPath", f"is not allowed by {path}")
    for field, one in runner_pod.containers(manifest):
        if one.security_context.get("privileged"):
            yield error(f"{field}.securityContext.privileged", f"is not allowed by {path}")


def _names(manifest: ScaleSet) -> Iterator[Notice]:
    spec, mode = manifest.spec, manifest.spec.container_mode.type
    taken = ["runner", *(("dind", "init-dind-externals") if mode == "DIND" else ())]
    for field, one in runner_pod.containers(manifest):
        if isinstance(one, Container):
            if one.name in taken:
                yield error(f"{field}.name", f"the pod already has a container {one.name}")
            taken.append(one.name)
    taken = [volume.name for volume in spec.persistent_volumes]
    taken += [name for name in _MODE_VOLUMES.get(mode, ()) if name != "work"]
    taken += [_CA_VOLUME] if spec.github.server_ca else []
    taken += [job_pods.VOLUME] if job_pods.template(manifest) else []
    for index, volume in enumerate(spec.volumes):
        if volume.name in taken:
            yield error(
                f"spec.volumes[{index}].name", f"the pod already has a volume {volume.name}"
            )


def _caches(manifest: ScaleSet) -> Iterator[Notice]:
    spec = manifest.spec
    for index, volume in enumerate(spec.persistent_volumes):
        path = f"spec.persistentVolumes[{index}]"
        if volume.name in _CHART_VOLUMES:
            yield error(
                f"{path}.name",
                f"would replace the chart's own volume {volume.name}",
                "Choose another name",
            )
        if spec.scaling.max_runners > 1 and set(volume.access_modes) <= {
            "ReadWriteOnce",
            "ReadWriteOncePod",
        }:
            where = (
                "one pod at a time can use it"
                if "ReadWriteOncePod" in volume.access_modes
                else "they must all run on one node"
            )
            yield warning(
                path,
                f"all runners share this volume, and {where}",
                "Use ReadWriteMany if its class allows",
            )


def _mounts(manifest: ScaleSet) -> Iterator[Notice]:
    spec, mode = manifest.spec, manifest.spec.container_mode.type
    own = [
        *(volume.name for volume in spec.persistent_volumes),
        *(volume.name for volume in spec.volumes),
    ]
    for field, one in runner_pod.containers(manifest):
        # The runner has the mode's volumes already.
        names = [*own, *(_MODE_VOLUMES.get(mode, ()) if isinstance(one, Container) else ())]
        fix = (
            f"The volumes are {', '.join(names)}"
            if names
            else "Add it to spec.persistentVolumes or spec.volumes"
        )
        for index, mount in enumerate(one.volume_mounts):
            if mount.name not in names:
                yield error(
                    f"{field}.volumeMounts[{index}].name", f"there is no volume {mount.name}", fix
                )
    taken = {
        "DIND": [runner_pod.WORK_FOLDER, "/var/run"],
        "KUBERNETES": [runner_pod.WORK_FOLDER],
    }.get(mode, [])
    for mount in runner_pod.mounts(manifest):
        if (path := mount.mount_path.rstrip("/")) in taken:
            is_cache = any(mount.name == volume.name for volume in spec.persistent_volumes)
            field = "spec.persistentVolumes" if is_cache else "spec.runner.volumeMounts"
            yield error(field, f"{mount.name} is mounted at {path}, where another volume is")
        taken.append(path)


def needs(manifest: ScaleSet) -> Iterator[NeededObject]:
    """What the pods name, and could not start without."""
    spec, needed = manifest.spec, partial(needed_object, manifest)
    yield from pods.needs(manifest, spec.pods)
    if spec.service_account_name and not spec.pods.service_account.is_ours:
        yield needed("ServiceAccount", spec.service_account_name, "spec.serviceAccountName")
    yield from (secret.needed for secret in runner_pod.secrets(manifest) if secret.needed)
    for field, one in runner_pod.containers(manifest):
        for index, entry in enumerate(one.env_from):
            for kind, source in (("ConfigMap", entry.config_map_ref), ("Secret", entry.secret_ref)):
                if source and not source.optional:
                    yield needed(kind, source.name, f"{field}.envFrom[{index}]")
    for index, volume in enumerate(spec.volumes):
        for kind, given, key in (
            ("ConfigMap", volume.config_map, "name"),
            ("Secret", volume.secret, "secretName"),
            ("PersistentVolumeClaim", volume.persistent_volume_claim, "claimName"),
        ):
            if given and given.get(key) and not given.get("optional"):
                yield needed(kind, str(given[key]), f"spec.volumes[{index}]")
