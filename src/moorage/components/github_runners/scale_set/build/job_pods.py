"""In a Kubernetes mode, the runner's hooks make each job's pod, and merge a template into it."""

from __future__ import annotations

import json
from collections.abc import Iterator

from moorage.base.objects import Json
from moorage.blueprint import KubeObject
from moorage.components.github_runners.scale_set.layout import ScaleSet
from moorage.components.shared import common, pods

RUNNER_USER = 1001  # of the runner image. It owns the work folder, which jobs write to
VARIABLE = "ACTIONS_RUNNER_CONTAINER_HOOK_TEMPLATE"
VOLUME = "job-pod-template"
_FOLDER, _FILE = "/etc/job-pod", "template.yaml"


def _name(manifest: ScaleSet) -> str:
    return f"{manifest.name}-job-pods"


def has_own_template(manifest: ScaleSet) -> bool:
    return any(variable.name == VARIABLE for variable in manifest.spec.runner.env)


def template(manifest: ScaleSet) -> Json:
    """Without the runner's account, which may make pods and read every Secret."""
    spec = manifest.spec
    if not spec.container_mode.type.startswith("KUBERNETES") or has_own_template(manifest):
        return {}
    wanted = spec.pods.model_copy(update={"service_account": pods.ServiceAccount()})
    job = {"spec": {"containers": [{"name": "$job"}]}} if wanted.is_restricted else {}
    return pods.applied_to(job, manifest, wanted, RUNNER_USER)


def mount_template(manifest: ScaleSet, pod: Json, runner: Json) -> None:
    pod["volumes"].append({"name": VOLUME, "configMap": {"name": _name(manifest)}})
    runner["volumeMounts"].append({"name": VOLUME, "mountPath": _FOLDER, "readOnly": True})
    runner["env"].append({"name": VARIABLE, "value": f"{_FOLDER}/{_FILE}"})


def config_map(manifest: ScaleSet) -> KubeObject | None:
    if not (wanted := template(manifest)):
        return None
    data = {_FILE: json.dumps(wanted, indent=2, ensure_ascii=False)}
    return common.kube_object(
        "v1", "ConfigMap", common.metadata(manifest, _name(manifest)), data=data
    )


def rights(manifest: ScaleSet) -> Iterator[KubeObject]:
    """The chart grants these only to an account that it makes itself."""
    account = pods.account_name(manifest, manifest.spec.runner_pods)
    mode = manifest.spec.container_mode.type
    if not account or not mode.startswith("KUBERNETES"):
        return
    manage = ["get", "list", "create", "delete"]
    rules = [
        {"apiGroups": [""], "resources": ["pods", "secrets"], "verbs": manage},
        {"apiGroups": [""], "resources": ["pods/exec"], "verbs": ["get", "create"]},
        {"apiGroups": [""], "resources": ["pods/log"], "verbs": ["get", "list", "watch"]},
        *(
            [{"apiGroups": ["batch"], "resources": ["jobs"], "verbs": manage}]
            if mode == "KUBERNETES"
            else []
        ),
    ]
    group, metadata = "rbac.authorization.k8s.io", common.metadata(manifest, _name(manifest))
    yield common.kube_object(f"{group}/v1", "Role", metadata, rules=rules)
    yield common.kube_object(
        f"{group}/v1",
        "RoleBinding",
        metadata,
        roleRef={"apiGroup": group, "kind": "Role", "name": metadata["name"]},
        subjects=[{"kind": "ServiceAccount", "name": account, "namespace": manifest.namespace}],
    )
