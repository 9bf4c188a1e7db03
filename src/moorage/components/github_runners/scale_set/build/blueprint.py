"""Puts the blueprint together."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from moorage.base.notices import Notice, error
from moorage.base.objects import Json, Ref, dig, merge, named
from moorage.blueprint import (
    Blueprint,
    Chart,
    Facts,
    HelmRelease,
    KubeObject,
    KubernetesVersion,
    Need,
    Output,
    Replaceable,
    Rule,
    TeardownStep,
)
from moorage.blueprint.workloads import needs_the_node
from moorage.components.github_runners import arc, crds
from moorage.components.github_runners.scale_set import layout
from moorage.components.github_runners.scale_set.build import job_pods, runner_pod
from moorage.components.github_runners.scale_set.build.controller_link import controller_fits, link
from moorage.components.github_runners.scale_set.build.credential import credential
from moorage.components.github_runners.scale_set.build.values import MODES, chart_values, claim_spec
from moorage.components.github_runners.scale_set.checks import pods as checks
from moorage.components.github_runners.scale_set.hazards import changes, registration
from moorage.components.github_runners.scale_set.hazards.running_jobs import withdrawn_rights
from moorage.components.github_runners.scale_set.layout import ScaleSet
from moorage.components.github_runners.scale_set.object_kinds import (
    listener_images,
    runner_set_kind,
)
from moorage.components.github_runners.scale_set.object_kinds.upkeep import upkeep
from moorage.components.github_runners.scale_set.operations import verify
from moorage.components.shared import common, patches, pods

_PRIVILEGED = {"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "privileged"}}}


def build(manifest: ScaleSet, facts: Facts) -> Blueprint:
    spec, login, controller = manifest.spec, credential(manifest), link(manifest, facts)
    chart = Chart("gha-runner-scale-set", spec.helm_chart_version, arc.REPOSITORY)
    values = chart_values(manifest, login, controller)
    release = common.release(manifest, chart, values, spec.helm_values, "spec.helmChartVersion")
    release = replace(release, looked_up=("controllerServiceAccount",))
    final = patches.patched_release(release, spec.patches)
    merged, controller_namespace = final.merged_values, controller.account["namespace"]
    runner_set = Ref(
        crds.RUNNER_SET.api_version,
        crds.RUNNER_SET.kind,
        layout.object_name(manifest),
        manifest.namespace,
    )
    rules: list[Rule] = [
        partial(controller_fits, manifest, controller.account),
        changes.caches,
        partial(registration.changes, common.identity(manifest)),
        registration.duplicates,
        withdrawn_rights,
    ]
    if login.needed and spec.github.existing_secret_name:
        rules.append(partial(changes.credential_keys, login.needed.ref))
    return Blueprint(
        identity=common.identity(manifest),
        namespaces=_namespaces(manifest, merged),
        stages=common.stages(
            prerequisites=[
                login.managed,
                login.fetching,
                *(secret.managed for secret in runner_pod.secrets(manifest)),
                *_claims(manifest),
                pods.account(manifest, spec.runner_pods),
                *job_pods.rights(manifest),
                job_pods.config_map(manifest),
            ],
            runners=[release],
        ),
        outputs=_outputs(manifest, merged, login.secret_name),
        notices=controller.notices,
        needs=(crds.RUNNER_SET, *filter(None, [login.needed]), *_needs(manifest)),
        data_holders=(changes.CLAIMS,),
        replaceable=(Replaceable(crds.RUNNER_SET.query(), ("spec.githubConfigUrl",)),),
        rules=tuple(rules),
        manifest_errors=tuple(_errors(final)),
        object_kinds=(runner_set_kind(controller.found, controller_namespace),),
        other_images=listener_images,
        resource_fields={crds.RUNNER_SET.query(): "spec.runner.resources"},
        upkeep=upkeep(runner_set, str(merged.get("githubConfigUrl")), login, controller_namespace),
        verification=partial(verify.checks, runner_set, controller_namespace),
        teardown=(_unregister(runner_set),),
        leaked_finalizers=("actions.github.com/cleanup-protection",),
    )


def _claims(manifest: ScaleSet) -> Iterator[KubeObject]:
    for volume in manifest.spec.persistent_volumes:
        metadata = common.metadata(manifest, layout.claim_name(manifest, volume))
        claim = common.kube_object(
            "v1", "PersistentVolumeClaim", metadata, spec=claim_spec(volume, volume.size)
        )
        yield KubeObject(claim.body, keep=True)


def _unregister(runner_set: Ref) -> TeardownStep:
    """The controller needs the set's Role and credential until its runners are gone."""
    made = (crds.EPHEMERAL_RUNNER_SET, crds.EPHEMERAL_RUNNER)
    return TeardownStep(
        remove=(crds.RUNNER_SET.query(),),  # its finalizer waits for the listener
        await_gone=tuple(arc.made_for(runner_set, crd) for crd in made),
    )


def _needs(manifest: ScaleSet) -> Iterator[Need]:
    spec, github = manifest.spec, manifest.spec.github
    needed = partial(layout.needed_object, manifest)
    yield from common.needed_pull_secrets(manifest, spec.image_pull_secrets)
    yield from checks.needs(manifest)
    if authority := github.server_ca:
        yield needed("ConfigMap", authority.config_map_name, "spec.github.serverCa", authority.key)
    for scheme in ("http", "https"):
        if secret := getattr(getattr(github.proxy, scheme, None), "credential_secret_name", None):
            path = f"spec.github.proxy.{scheme}.credentialSecretName"
            yield needed("Secret", secret, path, "username", "password")
    for index, volume in enumerate(spec.persistent_volumes):
        yield from common.needed_storage_class(
            volume.storage_class, f"spec.persistentVolumes[{index}].storageClass"
        )
    if spec.container_mode.type == "KUBERNETES":
        path = "spec.containerMode.workVolumeClaim.storageClass"
        yield from common.needed_storage_class(
            spec.container_mode.work_volume_claim.storage_class, path
        )
    if runner_pod.tuned_daemon(manifest):
        yield KubernetesVersion(
            (1, 29),
            "a tuned Docker daemon" if spec.container_mode.dind else "a mirrored Docker daemon",
        )


def _outputs(manifest: ScaleSet, values: Json, secret_name: str) -> dict[str, Output]:
    spec = manifest.spec
    return {
        "namespace": manifest.namespace,
        "release_name": manifest.name,
        "chart_version": spec.helm_chart_version,
        "runner_scale_set_name": layout.set_name(manifest),
        "runs_on": f"runs-on: {layout.set_name(manifest)}",
        "github_config_url": str(values.get("githubConfigUrl")),
        "github_secret_name": secret_name,
        "pvc_names": [layout.claim_name(manifest, volume) for volume in spec.persistent_volumes],
        "min_runners": dig(values, "minRunners", default=0),
        "max_runners": dig(values, "maxRunners", default=2**31 - 1),  # as the controller takes it
        "container_mode": MODES[spec.container_mode.type],
    }


def _namespaces(manifest: ScaleSet, values: Json) -> tuple[Json, ...]:
    """Labelled if the runners need it, since a cluster's default level may be stricter."""
    is_dind = dig(values, "containerMode", "type") == "dind"
    label = _PRIVILEGED if is_dind or needs_the_node(values.get("template") or {}) else {}
    return tuple(merge(namespace, label) for namespace in common.namespaces(manifest))


def _errors(release: HelmRelease) -> Iterator[Notice]:
    """The server takes such a set, and refuses its pods only once a job asks for a runner."""
    containers = dig(release.merged_values, "template", "spec", "containers")
    if containers is None or dig(named(containers, "runner"), "image"):
        return
    if dig(release.overrides, "template", "spec", "containers") is None:
        yield error("spec.patches", "leave no container `runner` with an image")
        return
    yield error(
        "spec.helmValues.template.spec.containers",
        "replaces all containers, and has no `runner` with an image",
        "Use spec.runner, spec.extraContainers, spec.initContainers and spec.volumes. Or move "
        "`template` to a patch, which merges containers by name:\n"
        "  patches: [{target: {kind: HelmRelease}, merge: {template: ...}}]",
    )
