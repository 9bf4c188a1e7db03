"""Rules that span several fields, or several manifests."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from moorage.base.notices import Notice, error, no_effect, warning
from moorage.base.units import version_numbers
from moorage.blueprint import Given
from moorage.components.github_runners import arc
from moorage.components.github_runners.scale_set.build.credential import TOKEN_KEY, handed_over
from moorage.components.github_runners.scale_set.checks import pods as pod_checks
from moorage.components.github_runners.scale_set.layout import ScaleSet, object_name, set_name
from moorage.components.github_runners.scale_set.spec import SET_NAME_LIMIT, Github
from moorage.components.shared import common
from moorage.components.shared.patches import given_to_the_chart
from moorage.components.shared.version_line import minor
from moorage.manifest.envelope import Manifest
from moorage.manifest.secret_value import REDACTED


def check(manifest: ScaleSet) -> Iterator[Notice]:
    spec, mode = manifest.spec, manifest.spec.container_mode.type
    yield from arc.VERSIONS.check("spec.helmChartVersion", spec.helm_chart_version)
    yield from common.check_chart_overrides(manifest, spec.helm_values)
    if len(set_name(manifest)) > SET_NAME_LIMIT:
        yield error(
            "metadata.name",
            f"a scale set's name has at most {SET_NAME_LIMIT} characters",
            "Set spec.runnerScaleSetName",
        )
    if len(version_numbers(spec.runner.image.tag)) > 1:
        yield warning(
            "spec.runner.image.tag",
            "pins a runner version. These runners do not update themselves, and GitHub stops "
            "serving old ones",
            "Raise it with each runner release, or use latest",
        )
    if minor(spec.helm_chart_version) < (0, 14):
        yield from common.unused(
            manifest, f"on chart {spec.helm_chart_version}: it needs 0.14", "spec.scaleSetLabels"
        )
    for field, needed in (("workVolumeClaim", "KUBERNETES"), ("dind", "DIND")):
        if mode != needed:
            yield from common.unused(
                manifest, f"unless the type is {needed}", f"spec.containerMode.{field}"
            )
    for key in spec.labels:
        if key in common.CHART_LABELS - {"app.kubernetes.io/namespace"} or key.startswith(
            "actions.github.com/"
        ):
            yield no_effect(f'spec.labels["{key}"]', "here: the chart sets it")
    yield from _credential(manifest)
    yield from _connection(spec.github)
    yield from pod_checks.check(manifest)


def _credential(manifest: ScaleSet) -> Iterator[Notice]:
    github = manifest.spec.github
    for field in given_to_the_chart(manifest.spec, "githubConfigSecret"):
        cause = "would keep the credential in Helm's history, or bypass its checks"
        yield error(field, cause, "Use spec.github")
    if github.pat_token and (ref := github.pat_token.token.secret_ref) and ref.key != TOKEN_KEY:
        yield error(
            "spec.github.patToken.token.secretRef.key",
            f"must be {TOKEN_KEY}: the controller reads no other",
        )
    app = github.github_app
    if app and app.private_key_base64 and app.private_key_base64.external_secret:
        path, fix = "spec.github.githubApp", "Store the key in PEM form, and use privateKey"
        yield error(f"{path}.privateKeyBase64.externalSecret", "would not be decoded", fix)
    key = app and (app.private_key or app.private_key_base64)
    for source in handed_over(manifest).values():
        if source is None and key and key.secret_ref:
            fix = (
                "Put the App's id, installation id and key in one Secret, and set "
                "existingSecretName"
            )
            yield error(
                "spec.github.githubApp",
                "the controller reads all three values from one Secret",
                fix,
            )
        elif isinstance(source, Given) and source.decode and source.value != REDACTED:
            try:
                source.decode(source.value)
            except ValueError as problem:
                yield error(source.path, str(problem))


def _connection(github: Github) -> Iterator[Notice]:
    if github.server_ca and not github.server_ca.key.endswith(".crt"):
        yield warning(
            "spec.github.serverCa.key",
            "becomes the certificate's file name, and the runner image trusts only *.crt files",
            "Use a key such as ca.crt",
        )
    if github.proxy and not (github.proxy.http or github.proxy.https):
        yield error("spec.github.proxy", "needs an http or https proxy")


def cross_check(manifest: ScaleSet, others: Sequence[Manifest[Any]]) -> Iterator[Notice]:
    for other in (
        one
        for one in others
        if one.kind == manifest.kind
        and (one.namespace, one.name) < (manifest.namespace, manifest.name)
    ):
        same_at_github = all(read(manifest) == read(other) for read in (set_name, _registration))
        if same_at_github or (other.namespace, object_name(other)) == (
            manifest.namespace,
            object_name(manifest),
        ):
            message = (
                f"{other.name} in {other.namespace} is also the scale set {set_name(manifest)}"
            )
            yield error("spec.runnerScaleSetName", message, "Give each a name of its own")


def _registration(manifest: ScaleSet) -> str:
    return f"{manifest.spec.github.config_url} {manifest.spec.runner_group or 'default'}".lower()
