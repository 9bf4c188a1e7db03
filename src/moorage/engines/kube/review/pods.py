"""Shows the server each pod that the run leads to, in a dry run.

The server takes a workload whatever its pods are like. Pod Security, admission policies and quotas
refuse only the pods, later, when nobody is looking.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from moorage.base.notices import Notice, error, note, warning
from moorage.base.objects import Json, Query, compact, dig
from moorage.base.units import quantity
from moorage.blueprint import ClusterView
from moorage.blueprint.workloads import needs_the_node
from moorage.engines.kube.api.transport import ApiError
from moorage.engines.kube.api.views import CachedView
from moorage.engines.kube.cluster import Cluster
from moorage.engines.kube.plan.objects import ObjectPlan
from moorage.engines.kube.plan.observation import Observation
from moorage.errors import AccessDenied

# Every admission plug-in answers 403 with no cause, so only its words tell them apart.
_POD_SECURITY = "violates PodSecurity"
_NO_ROOM = "exceeded quota"
_ABOUT_SIZE = (_NO_ROOM, "failed quota", " usage per ", " limit to request ratio ")


@dataclass(frozen=True)
class Trial:
    plan: ObjectPlan
    pod: Json
    """As the server would store it, if it took it."""
    count: int
    refusal: ApiError | None

    @property
    def is_beside_its_owner(self) -> bool:
        """An operator may start a helper in its own namespace."""
        return bool(self.pod["metadata"]["namespace"] == self.plan.ref.namespace)


def notices(cluster: Cluster, observed: Observation, view: CachedView) -> list[Notice]:
    wanted = [pod for plan in observed.object_plans() for pod in _pods(observed, plan)]
    trials = cluster.client.each(lambda one: _try(cluster, view, *one), wanted)
    refused = [trial for trial in trials if trial.refusal]
    if refused and not cluster.client.may("create", "", "pods", refused[0].plan.ref.namespace):
        return [note("", "no right to create pods, so whether they are admitted went unchecked")]
    found = [_objection(observed, trial) for trial in refused]
    new = [
        (one.pod, one.count)
        for one in trials
        if one.plan.change.action == "create" and one.is_beside_its_owner
    ]
    return found or list(shortages(view, observed.member.identity.namespace, new))


def _pods(observed: Observation, plan: ObjectPlan) -> Iterator[tuple[ObjectPlan, Json, int]]:
    """Each different template, with the number of its pods."""
    action, blueprint = plan.change.action, observed.member.blueprint
    is_relabelled = action == "update" and all(
        field.path.startswith("metadata.") for field in plan.change.fields
    )
    if not plan.desired or (plan.rejection and plan.rejection.is_rejection):
        return
    templates = [] if action == "unchanged" or is_relabelled else blueprint.pods_of(plan.desired)
    replicas = dig(plan.desired, "spec", "replicas", default=1)
    for index, template in enumerate(templates):
        if replicas and template not in templates[:index]:
            yield plan, template, replicas * templates.count(template)


def _try(cluster: Cluster, view: CachedView, plan: ObjectPlan, template: Json, count: int) -> Trial:
    given = template.get("metadata") or {}
    namespace = given.get("namespace") or plan.ref.namespace
    marks = compact({key: given.get(key) for key in ("labels", "annotations")})
    metadata = {"name": f"{plan.ref.name[:57].rstrip('-.')}-trial", "namespace": namespace, **marks}
    spec = dict(template.get("spec") or {})
    if cluster.sandbox:  # it has none of a real cluster's classes
        spec = {key: value for key, value in spec.items() if not key.endswith("ClassName")}
    accounts = (spec.pop("serviceAccountName", None), spec.pop("serviceAccount", None), "default")
    # An account that the run has yet to make would be the first thing that the server refuses.
    account = next((name for name in accounts if name and _exists(view, namespace, name)), None)
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata}
    pod["spec"] = spec | {"serviceAccountName": account}
    try:
        return Trial(plan, cluster.client.try_create(pod) if account else pod, count, None)
    except ApiError as problem:
        if problem.status == 404 or "NamespaceTerminating" in problem.causes:
            return Trial(plan, pod, count, None)
        if problem.status != 403 and not problem.is_rejection:
            raise
        return Trial(plan, pod, count, problem)


def _exists(view: CachedView, namespace: str, account: str) -> bool:
    with contextlib.suppress(AccessDenied):
        return bool(view.find(Query("v1", "ServiceAccount", namespace, account)))
    return account == "default"


def _objection(observed: Observation, trial: Trial) -> Notice:
    ref, said = trial.plan.ref, observed.secrets.scrub(str(trial.refusal))
    where = "" if trial.is_beside_its_owner else f" in {trial.pod['metadata']['namespace']}"
    cause = f"the cluster refuses the pods of {ref}{where}: {said.rpartition(' is forbidden: ')[2]}"
    if _POD_SECURITY in said:
        return error(*_security_advice(observed, trial.pod, cause))
    if not any(words in said for words in _ABOUT_SIZE):
        return error("", cause, "spec.pods sets what all pods share, and spec.patches the rest")
    sized = observed.member.blueprint.resource_fields.items() if not where else ()
    field = next((path for query, path in sized if query.matches(trial.plan.desired or {})), "")
    fix = f"Set {field or 'their resources in spec.patches'} to fit, or have the limit raised"
    # The pods that they replace still count against the quota.
    is_doubtful = _NO_ROOM in said and trial.plan.live is not None
    return (warning if is_doubtful else error)(field, cause, fix)


def _security_advice(observed: Observation, pod: Json, cause: str) -> tuple[str, str, str]:
    namespace = pod["metadata"]["namespace"]
    if needs_the_node(pod):
        label = f"{namespace} pod-security.kubernetes.io/enforce=privileged"
        fix = f"They must be privileged:\n  kubectl label --overwrite namespace {label}"
        return "spec.namespace", cause, fix
    if observed.member.manifest.gives("spec.pods.security"):
        return "spec.pods.security", cause, "Mend what helmValues, a patch or your container sets"
    return "spec.pods.security", cause, "Set spec.pods.security: restricted"


def shortages(
    view: ClusterView, namespace: str, pods: Sequence[tuple[Json, int]]
) -> Iterator[Notice]:
    """`pods` has each template with its number. A Job's pod soon ends, and is not counted."""
    lasting = [
        (pod, count)
        for pod, count in pods
        if pod["metadata"]["namespace"] == namespace
        and pod["spec"].get("restartPolicy", "Always") == "Always"
    ]
    quotas = []
    with contextlib.suppress(AccessDenied):
        quotas = view.find(Query("v1", "ResourceQuota", namespace)) if lasting else []
    for quota in quotas:
        if quota["spec"].get("scopes") or quota["spec"].get("scopeSelector"):
            continue
        for name, hard in dig(quota, "spec", "hard", default={}).items():
            used = dig(quota, "status", "used", name, default="0")
            wanted = sum(_usage(pod, name) * count for pod, count in lasting)
            if wanted and float(quantity(used)) + wanted > float(quantity(hard)) * (1 + 1e-9):
                amount = f"{wanted / 2**20:.0f}Mi" if wanted >= 2**20 else f"{wanted:g}"
                yield error(
                    "",
                    f"the new pods need {amount} of {name}, but the quota "
                    f"{quota['metadata']['name']} allows {hard}, and {used} is in use",
                    "Lower their `resources` or replicas, or have the quota raised",
                )


def _usage(pod: Json, name: str) -> float:
    """For a quota's key, such as `pods`, `limits.cpu`, or `memory`, which means the request."""
    if name in ("pods", "count/pods"):
        return 1
    part, _, resource = name.partition(".") if "." in name else ("requests", "", name)
    amounts = (dig(one, "resources", part, resource) for one in pod["spec"].get("containers", ()))
    return sum(float(quantity(amount)) for amount in amounts if amount)
