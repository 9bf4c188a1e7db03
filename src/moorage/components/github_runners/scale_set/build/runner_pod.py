"""The runner's pod template."""

from __future__ import annotations

from collections.abc import Iterator

from moorage.base.objects import Json, compact
from moorage.components.github_runners.arc import chosen_image
from moorage.components.github_runners.scale_set.build import job_pods
from moorage.components.github_runners.scale_set.layout import ScaleSet, claim_name
from moorage.components.github_runners.scale_set.spec import (
    DAEMON_IMAGE,
    RUNNER_IMAGE,
    Dind,
    Runner,
)
from moorage.components.github_runners.scale_set.spec.pods import Container, VolumeMount
from moorage.components.shared import common, pods, variables
from moorage.components.shared.secret_fields import BoundSecret
from moorage.components.shared.version_line import minor

RESOURCES = {"requests": {"cpu": "500m", "memory": "1Gi"}, "limits": {"cpu": "2", "memory": "4Gi"}}
DOCKER_GROUP = 123  # the runner image's user is a member
WORK_FOLDER = "/home/runner/_work"
DIND_VOLUMES = ("work", "dind-sock", "dind-externals")
COPY_EXTERNALS = ["cp", "-r", "/home/runner/externals/.", "/copy/"]
DOCKER_SOCKET = "unix:///var/run/docker.sock"
DOCKER_VARIABLES = {"DOCKER_HOST": DOCKER_SOCKET, "RUNNER_WAIT_FOR_DOCKER_IN_SECONDS": "120"}


def tuned_daemon(manifest: ScaleSet) -> Dind | None:
    """The chart's own daemon can be neither tuned nor mirrored, so we write this one's pod."""
    mode = manifest.spec.container_mode
    plain = Dind() if manifest.spec.image_registry else None
    return (mode.dind or plain) if mode.type == "DIND" else None


def mounts(manifest: ScaleSet) -> list[VolumeMount]:
    """A mount that repeats a volume's own name and path refines it."""
    extra = manifest.spec.runner.volume_mounts
    refined = {(mount.name, mount.mount_path.rstrip("/")) for mount in extra}
    own = [
        VolumeMount(name=volume.name, mount_path=volume.mount_path, read_only=volume.read_only)
        for volume in manifest.spec.persistent_volumes
        if (volume.name, volume.mount_path.rstrip("/")) not in refined
    ]
    return [*own, *extra]


def containers(manifest: ScaleSet) -> Iterator[tuple[str, Runner | Container]]:
    """Those that the manifest describes, each with its field."""
    spec = manifest.spec
    yield "spec.runner", spec.runner
    for index, first in enumerate(spec.init_containers):
        yield f"spec.initContainers[{index}]", first
    for index, extra in enumerate(spec.extra_containers):
        yield f"spec.extraContainers[{index}]", extra


def _secrets_of(manifest: ScaleSet, path: str, one: Runner | Container) -> dict[str, BoundSecret]:
    owner = manifest.name if isinstance(one, Runner) else f"{manifest.name}-{one.name}"
    return variables.secrets_of(manifest, one.env, f"{path}.env", f"{owner}-env")


def secrets(manifest: ScaleSet) -> list[BoundSecret]:
    """Those that variables read."""
    found = (_secrets_of(manifest, path, one) for path, one in containers(manifest))
    return [secret for each in found for secret in each.values()]


def _container(manifest: ScaleSet, path: str, one: Runner | Container) -> Json:
    spec = manifest.spec
    if isinstance(one, Runner):
        repository = chosen_image(one.image.repository, RUNNER_IMAGE, spec.image_registry)
        own = {
            "name": "runner",
            "image": f"{repository}:{one.image.tag}",
            "imagePullPolicy": one.image.pull_policy,
            "command": ["/home/runner/run.sh"],
            "resources": one.resources.over(RESOURCES),
            "securityContext": one.security_context,
        }
    else:
        own = one.as_written() | {"resources": one.resources.over({})}
    read_only = {volume.name for volume in spec.persistent_volumes if volume.read_only}
    return own | {
        "env": variables.environment(one.env, _secrets_of(manifest, path, one)),
        "envFrom": [source.as_written() for source in one.env_from],
        "volumeMounts": [
            compact(
                mount.as_written()
                | {"readOnly": mount.read_only or mount.name in read_only or None}
            )
            for mount in (mounts(manifest) if isinstance(one, Runner) else one.volume_mounts)
        ],
    }


def pod_template(manifest: ScaleSet) -> Json:
    spec = manifest.spec
    # Helm replaces the chart's list of containers, so the runner is always written out whole.
    runner, *added = (_container(manifest, path, one) for path, one in containers(manifest))
    first, extra = added[: len(spec.init_containers)], added[len(spec.init_containers) :]
    caches = [
        {"name": volume.name, "persistentVolumeClaim": {"claimName": claim_name(manifest, volume)}}
        for volume in spec.persistent_volumes
    ]
    pod: Json = spec.placement.pod_fields() | {
        "imagePullSecrets": common.name_list(spec.image_pull_secrets),
        "volumes": [*caches, *(volume.as_written() for volume in spec.volumes)],
        "initContainers": list(map(compact, first)),
    }
    if spec.pod_security_context is not None:
        pod["securityContext"] = spec.pod_security_context
    elif spec.persistent_volumes or spec.container_mode.type == "KUBERNETES":
        # A new volume belongs to root, and the runner is not root.
        pod["securityContext"] = {"fsGroup": DOCKER_GROUP, "fsGroupChangePolicy": "OnRootMismatch"}
    if daemon := tuned_daemon(manifest):
        _add_daemon(pod, runner, daemon, spec.image_registry)
    elif job_pods.template(manifest):
        job_pods.mount_template(manifest, pod, runner)
    elif (
        spec.container_mode.type == "KUBERNETES_NO_VOLUME"
        and not pod["volumes"]
        and minor(spec.helm_chart_version) < (0, 14)
    ):
        # With no volume at all, this chart writes null lists, which the API server refuses.
        pod["volumes"] = [{"name": "tmp", "emptyDir": {}}]
        runner["volumeMounts"] = [{"name": "tmp", "mountPath": "/tmp"}]
    template = {"spec": compact(pod | {"containers": list(map(compact, (runner, *extra)))})}
    return pods.applied_to(template, manifest, spec.runner_pods, job_pods.RUNNER_USER)


def _add_daemon(pod: Json, runner: Json, daemon: Dind, registry: str | None) -> None:
    repository = chosen_image(daemon.repository, DAEMON_IMAGE, registry)
    options = [f"--host={DOCKER_SOCKET}", f"--group={DOCKER_GROUP}"]
    if daemon.mtu:  # jobs make networks of their own, which do not inherit --mtu
        options += [
            f"--mtu={daemon.mtu}",
            f"--default-network-opt=bridge=com.docker.network.driver.mtu={daemon.mtu}",
        ]
    options += [f"--registry-mirror={url}" for url in daemon.registry_mirrors]
    # Containers bind-mount the runner's paths, so the daemon must see them at the same places.
    shared = [
        {"name": "work", "mountPath": WORK_FOLDER},
        {"name": "dind-sock", "mountPath": "/var/run"},
    ]
    runner["volumeMounts"] += shared
    externals = {"name": "dind-externals", "mountPath": "/home/runner/externals"}
    pod["initContainers"][:0] = [
        compact(
            {
                "name": "init-dind-externals",
                "image": runner["image"],
                "imagePullPolicy": runner["imagePullPolicy"],
                "command": COPY_EXTERNALS,
                "volumeMounts": [externals | {"mountPath": "/copy"}],
            }
        ),
        compact(
            {
                "name": "dind",
                "image": f"{repository}:{daemon.tag}",
                "args": ["dockerd", *options, *daemon.extra_args],
                "resources": daemon.resources.over({}),
                "restartPolicy": "Always",  # a sidecar: it starts first, and stops with the runner
                "securityContext": {"privileged": True},
                "startupProbe": {
                    "exec": {"command": ["docker", "info"]},
                    "periodSeconds": 2,
                    "timeoutSeconds": 10,
                    "failureThreshold": 60,
                },
                "volumeMounts": [*runner["volumeMounts"], externals],
            }
        ),
    ]
    own = {volume["name"] for volume in pod["volumes"]}
    pod["volumes"] += [{"name": name, "emptyDir": {}} for name in DIND_VOLUMES if name not in own]
    given = {variable["name"] for variable in runner["env"]}
    runner["env"] += [
        {"name": name, "value": value}
        for name, value in DOCKER_VARIABLES.items()
        if name not in given
    ]
