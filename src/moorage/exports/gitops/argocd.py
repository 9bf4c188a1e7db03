"""The folder for Argo CD: an Application for each installation, of rendered objects in waves."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from moorage.base.objects import Json, Ref, annotations_of, compact, group_of
from moorage.charts.documents import dump_yaml
from moorage.charts.rendering import hook_events
from moorage.exports.gitops import files, health
from moorage.exports.gitops.layout import GUARD, Part, Wave, name_of
from moorage.exports.gitops.options import GitOps

SETTINGS_FILE = "argocd-cm.patch.yaml"
_WAVE, _OPTIONS = "argocd.argoproj.io/sync-wave", "argocd.argoproj.io/sync-options"
# A step's own objects are in the middle of its waves, and its charts' hooks around them.
_WAVES_A_STEP = 100
_BEFORE, _AFTER = {"pre-install", "pre-upgrade"}, {"post-install", "post-upgrade"}
_ON_DELETE = {"pre-delete", "post-delete"}
_RUN_ON_SYNC = {
    "argocd.argoproj.io/hook": "Sync",
    "argocd.argoproj.io/hook-delete-policy": "BeforeHookCreation",
}
_HEALTH = "resource.customizations.health."
# Argo CD has no rule for an Application, so a parent would start them all at once.
_APPLICATION_HEALTH = """\
local status = obj.status or {}
local health = status.health or {}
local is_syncing = (status.operationState or {}).phase == "Running"
if health.status == nil or (is_syncing and health.status == "Healthy") then
  return {status = "Progressing"}
end
return {status = health.status, message = health.message}
"""
_README = """\
# Written by `moorage export argocd`

To change it, edit the manifests and export to this folder again. Commit all of it, with
`.moorage-export.json`, by which the next export refuses a change that would lose data.

It expects to be `{path}` in {repo}, at `{revision}`.
Have an Application of yours deploy this folder, or apply it once:

```sh
{settings}kubectl apply -k .
```

Each `application-` file here is one installation, or its guard. The objects are in its folder.
It needs Argo CD 3.2 or later, tracking objects by annotation, as it does by default.
"""


def export(parts: Sequence[Part], options: GitOps) -> dict[str, bytes]:
    namespace = options.tool_namespace or "argocd"
    written: dict[str, bytes] = {}
    applications: list[Json] = []
    for part in parts:
        listed: dict[str, list[Json]] = {}
        for step in part.steps:
            if step.name == GUARD:
                # Argo CD syncs nothing while the server refuses a dry run. In the same Application,
                # the policy that permits a change would wait behind that change.
                written |= files.kustomized(f"{part.name}/{GUARD}/", files.by_file(step.objects))
                applications.append(_application(part, options, namespace, GUARD))
            else:
                objects = (_protected(part, obj) for obj in _in_waves(step))
                listed |= files.by_file(objects, part.member.identity.namespace, f"{step.name}/")
        written |= files.kustomized(f"{part.name}/", listed)
        applications.append(_application(part, options, namespace))
    command = ""
    if scripts := _health_scripts(parts):
        heading = "# A patch for argocd-cm, and no object: +argocd:skip-file-rendering\n"
        written[SETTINGS_FILE] = (heading + dump_yaml([{"data": scripts}])).encode()
        command = (
            "# First the health checks, without which waves do not wait, or never end\n"
            f"kubectl patch configmap argocd-cm -n {namespace} --patch-file {SETTINGS_FILE}\n"
        )
    readme = _README.format(
        path=options.path_of(), repo=options.repo, revision=options.revision, settings=command
    )
    written["README.md"] = (readme + files.prerequisites(parts)).encode()
    return written | files.kustomized("", files.by_file(applications, namespace))


def _in_waves(step: Wave) -> Iterator[Json]:
    """Argo CD would run a `pre-install` hook before all waves, and so before its database."""
    middle = (step.rank + 1) * _WAVES_A_STEP

    def in_wave(obj: Json, offset: int = 0) -> Json:
        return files.annotated(obj, {_WAVE: str(middle + offset)})

    yield from map(in_wave, step.objects)
    for release in step.releases:
        weights = sorted({_weight(obj) for obj in release.objects if hook_events(obj)})
        yield from (in_wave(crd, -_WAVES_A_STEP // 2 + 1) for crd in release.crds)
        for obj in release.objects:
            events = hook_events(obj)
            if events & _BEFORE:
                yield in_wave(_without_helm(obj), weights.index(_weight(obj)) - len(weights))
            elif events & _AFTER:
                yield in_wave(_without_helm(obj), weights.index(_weight(obj)) + 1)
            elif events & _ON_DELETE:
                yield obj  # Argo CD takes these as Helm does
            elif not events:
                yield in_wave(_without_helm(obj))


def _weight(hook: Json) -> int:
    weight = str(annotations_of(hook).get("helm.sh/hook-weight", "")).strip()
    return int(weight) if weight.removeprefix("-").isdecimal() else 0


def _without_helm(obj: Json) -> Json:
    """A chart's Job runs at each sync, as it would at each upgrade. Other hooks become plain.

    As a plain object, a Job could not be edited for the next version, and would return each time
    it had expired.
    """
    runs = obj["kind"] == "Job" or (obj["kind"] == "Pod" and hook_events(obj))
    own = {k: v for k, v in annotations_of(obj).items() if not k.startswith("helm.sh/hook")}
    annotations = own | (_RUN_ON_SYNC if runs else {})
    return obj | {"metadata": obj["metadata"] | {"annotations": annotations}}


def _protected(part: Part, obj: Json) -> Json:
    """Argo CD prunes what Helm would keep."""
    is_kept = annotations_of(obj).get("helm.sh/resource-policy") == "keep"
    if not (is_kept or Ref.of(obj) in part.protected):
        return obj
    own = annotations_of(obj).get(_OPTIONS)
    return files.annotated(
        obj, {_OPTIONS: ",".join(filter(None, (own, "Prune=false,Delete=false")))}
    )


def _health_scripts(parts: Sequence[Part]) -> dict[str, str]:
    scripts = {}
    for part in parts:
        for of, rule in health.rules_for(part.member.blueprint, part.everything()).items():
            if not rule.is_well_known:
                kind = "_".join(filter(None, (group_of(of.api_version), of.kind)))
                scripts[_HEALTH + kind] = health.for_argocd(rule)
    if any(part.depth for part in parts):
        scripts[f"{_HEALTH}argoproj.io_Application"] = _APPLICATION_HEALTH
    return dict(sorted(scripts.items()))


def _application(part: Part, options: GitOps, namespace: str, *step: str) -> Json:
    """Of the whole installation, or of one `step` alone."""
    own = {_WAVE: str(part.depth), "argocd.argoproj.io/compare-options": "ServerSideDiff=true"}
    # Without the finalizer, all that the data needs to be served outlives the Application.
    holds_data = not step and any(ref in part.protected for ref in part.holders)
    finalizers = [] if holds_data else ["resources-finalizer.argocd.argoproj.io"]
    name = name_of(part.member.identity, *step)
    metadata = part.metadata(name, namespace) | compact({"finalizers": finalizers})
    policy = {
        "automated": {"prune": True, "selfHeal": True},
        # A failed sync is otherwise not tried again until the next commit.
        "retry": {
            "limit": -1,
            "refresh": True,
            "backoff": {"duration": "10s", "factor": 2, "maxDuration": "3m"},
        },
        "syncOptions": [
            "ServerSideApply=true",  # some CRDs are too large for anything else
            "SkipDryRunOnMissingResource=true",
            "PruneLast=true",
        ],
    }
    spec = {
        "project": options.project,
        "source": {
            "repoURL": options.repo,
            "targetRevision": options.revision,
            "path": options.path_of(part.name, *step),
        },
        "destination": {
            "server": "https://kubernetes.default.svc",
            "namespace": part.member.identity.namespace,
        },
        "syncPolicy": policy,
    }
    head = {"apiVersion": "argoproj.io/v1alpha1", "kind": "Application"}
    return files.annotated(head | {"metadata": metadata, "spec": spec}, own)
