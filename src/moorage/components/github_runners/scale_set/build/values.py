"""The scale set chart's values."""

from __future__ import annotations

import json
import re

from moorage.base.objects import Json, compact
from moorage.components.github_runners.scale_set.build import listener
from moorage.components.github_runners.scale_set.build.controller_link import Link
from moorage.components.github_runners.scale_set.build.credential import Credential
from moorage.components.github_runners.scale_set.build.runner_pod import pod_template, tuned_daemon
from moorage.components.github_runners.scale_set.layout import ScaleSet
from moorage.components.github_runners.scale_set.spec import Claim, Github
from moorage.components.shared import common
from moorage.components.shared.secret_fields import REVISION_ANNOTATION
from moorage.components.shared.version_line import minor
from moorage.manifest.parsing import scalar

MODES = {
    "DIND": "dind",
    "KUBERNETES": "kubernetes",
    "KUBERNETES_NO_VOLUME": "kubernetes-novolume",
    "DEFAULT": "default",
}


def claim_spec(claim: Claim, size: str) -> Json:
    return common.claim_spec(size, claim.storage_class) | {"accessModes": list(claim.access_modes)}


def _pasted(text: str) -> str:
    """For a value that the chart pastes into its YAML unquoted."""
    is_safe = re.fullmatch(r"[A-Za-z][-\w.]+", text, re.ASCII) and scalar(text) == text
    return text if is_safe else json.dumps(text, ensure_ascii=False)


def _container_mode(manifest: ScaleSet) -> Json:
    mode = manifest.spec.container_mode
    if mode.type == "DEFAULT" or tuned_daemon(manifest):
        return {}
    claim = claim_spec(mode.work_volume_claim, mode.work_volume_claim.size)
    return compact(
        {
            "type": MODES[mode.type],
            "kubernetesModeWorkVolumeClaim": claim if mode.type == "KUBERNETES" else None,
        }
    )


def _reaching_github(github: Github) -> Json:
    values: Json = {"githubConfigUrl": github.config_url}
    if authority := github.server_ca:
        reference = {"name": _pasted(authority.config_map_name), "key": authority.key}
        values["githubServerTLS"] = {
            "certificateFrom": {"configMapKeyRef": reference},
            "runnerMountPath": "/usr/local/share/ca-certificates/",
        }
    if proxy := github.proxy:
        values["proxy"] = compact({"noProxy": proxy.no_proxy})
        for scheme, server in (("http", proxy.http), ("https", proxy.https)):
            if server:
                secret = server.credential_secret_name
                values["proxy"][scheme] = compact(
                    {"url": server.url, "credentialSecretRef": secret and _pasted(secret)}
                )
    return values


def chart_values(manifest: ScaleSet, credential: Credential, controller: Link) -> Json:
    spec = manifest.spec
    has_labels = minor(spec.helm_chart_version) >= (0, 14)
    return compact(
        {
            **_reaching_github(spec.github),
            "githubConfigSecret": _pasted(credential.secret_name),
            "controllerServiceAccount": controller.account,
            "minRunners": spec.scaling.min_runners,
            "maxRunners": spec.scaling.max_runners,
            "runnerGroup": spec.runner_group and _pasted(spec.runner_group),
            "runnerScaleSetName": spec.runner_scale_set_name or manifest.name,
            "scaleSetLabels": spec.scale_set_labels if has_labels else None,
            "containerMode": _container_mode(manifest),
            "template": pod_template(manifest),
            "listenerTemplate": listener.template(manifest, controller.found),
            "labels": common.chart_labels(manifest) | spec.labels,
            # Any changed value makes the controller start a new listener, with the new credential.
            "annotations": {
                **manifest.metadata.annotations,
                **spec.annotations,
                REVISION_ANNOTATION: credential.revision,
            },
        }
    )
