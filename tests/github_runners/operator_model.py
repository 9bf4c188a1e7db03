"""What the runner controller makes of its objects, bad habits included."""

import base64
import json
import uuid
from datetime import UTC, datetime

from moorage.base.objects import annotations_of, dig, digest, labels_of, merge
from moorage.components.github_runners import arc
from moorage.engines.kube.api.transport import ApiError
from tests.support import roles

PROTECTION = "actions.github.com/cleanup-protection"
FINALIZER = "autoscalingrunnerset.actions.github.com/finalizer"
GROUP = "actions.github.com/runner-group-name"
VALUES_HASH = "actions.github.com/values-hash"
BAD_TOKEN, MISSING_GROUP = "bad-token", "no-such-group"
_RUNNER_SETTINGS = ("githubConfigUrl", "githubConfigSecret", "githubServerTLS")


def _pod(name, namespace, labels, spec):
    metadata = {"name": name, "namespace": namespace, "labels": labels}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def _listener(namespace, name, labels):
    own = {
        "app.kubernetes.io/component": "runner-scale-set-listener",
        "app.kubernetes.io/part-of": "gha-runner-scale-set",
    }
    container = {
        "name": "listener",
        "image": "listener",
        "ports": [{"name": "metrics", "containerPort": 8080}],
    }
    return _pod(f"{name}-listener", namespace, labels | own, {"containers": [container]})


def made(obj):
    """A listener's pod beside a controller, and a runner's pod for a scale set."""
    metadata = obj["metadata"]
    if arc.CONTROLLERS.matches(obj):
        yield _listener(metadata["namespace"], "some-set", {})
    elif obj["kind"] == "AutoscalingRunnerSet":
        yield _pod(
            f"{metadata['name']}-runner",
            metadata["namespace"],
            labels_of(obj),
            obj["spec"]["template"]["spec"],
        )


def _where(obj):
    return obj["metadata"]["name"], obj["metadata"]["namespace"]


def _is_going(obj):
    return "deletionTimestamp" in obj["metadata"]


def _owned_by(owner, objects):
    uid = owner["metadata"]["uid"]
    return [obj for obj in objects if dig(obj, "metadata", "ownerReferences", 0, "uid") == uid]


def _is_outdated(listener, runner_set):
    made_from, wanted = (
        (annotations_of(obj)[VALUES_HASH], obj["spec"].get("minRunners", 0))
        for obj in (listener, runner_set)
    )
    return made_from != wanted


class RunnerController:
    """A role for `cluster.playing`. GitHub refuses BAD_TOKEN, and knows no MISSING_GROUP."""

    def __init__(self):
        self.log = []
        self.labels = {}
        """Narrows it to the sets of the present test, which saves most of its requests."""

    def __call__(self, cluster):
        deployments = list(filter(arc.CONTROLLERS.matches, cluster.list("Deployment")))
        if not deployments:
            return
        self.cluster, self.namespace = cluster, deployments[0]["metadata"]["namespace"]
        self.eventual = (
            "--update-strategy=eventual" in arc.manager_container(deployments[0])["args"]
        )
        for kind, reconcile in (
            ("AutoscalingRunnerSet", self._set),
            ("AutoscalingListener", self._listener),
            ("EphemeralRunnerSet", self._pool),
            ("EphemeralRunner", self._runner),
        ):
            for obj in cluster.list(kind, **self.labels):
                if error := reconcile(obj):
                    self._complain(obj, error)

    def _complain(self, obj, error):
        name, namespace = _where(obj)
        fields = {"controllerKind": obj["kind"], "namespace": namespace, "name": name}
        time = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        self.log.append(f"{time}\tERROR\tReconciler error\t{json.dumps(fields | {'error': error})}")

    def _make(self, kind, name, namespace, labels, spec, owner=None, annotations=None):
        metadata = {"name": name, "namespace": namespace, "labels": labels}
        metadata |= {"finalizers": [FINALIZER], "annotations": annotations or {}}
        if owner:
            reference = {key: owner[key] for key in ("apiVersion", "kind")}
            reference |= {key: owner["metadata"][key] for key in ("name", "uid")}
            metadata["ownerReferences"] = [reference]
        api_version = "actions.github.com/v1alpha1"
        self.cluster.put(
            {"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec}
        )

    def _delete(self, *objects):
        for obj in objects:
            if obj and not _is_going(obj):
                self.cluster.client.delete(obj)

    def _release(self, obj):
        self.cluster.edit(obj, {"metadata": {"finalizers": None}})

    def _lacks_rights(self, set_name, namespace):
        role = self.cluster.get("Role", f"{set_name}-gha-rs-manager", namespace)
        return "" if role else "forbidden"

    def _refusal(self, obj, spec):
        """Every call to GitHub reads the Secret that this very object names."""
        namespace = obj["metadata"]["namespace"]
        secret = self.cluster.get("Secret", spec["githubConfigSecret"], namespace)
        if not secret:
            return "failed to get the secret"
        if base64.b64decode(secret["data"].get("github_token", "")).decode() == BAD_TOKEN:
            return "401 Unauthorized: Bad credentials"
        return self._lacks_rights(labels_of(obj)["actions.github.com/scale-set-name"], namespace)

    def _set(self, obj):
        (name, namespace), spec, notes = _where(obj), obj["spec"], annotations_of(obj)
        group = spec.get("runnerGroup", "")
        # It knows a listener only by this name, so that of an earlier group stays.
        listener_name = f"{name}-{digest([namespace, group, spec['githubConfigUrl']])[:8]}-listener"
        listener = self.cluster.get("AutoscalingListener", listener_name, self.namespace)
        pools = _owned_by(obj, self.cluster.list("EphemeralRunnerSet", namespace))
        if _is_going(obj):
            self._delete(*([listener] if listener else pools))
            return "" if listener or pools else self._unregister(obj)
        if not obj["metadata"].get("finalizers"):
            self.cluster.edit(obj, {"metadata": {"finalizers": [FINALIZER]}})
        if "runner-scale-set-id" not in notes or group.lower() not in ("", notes[GROUP].lower()):
            if error := self._refusal(obj, spec):
                return error
            if group == MISSING_GROUP:
                return f"no runner group found with name {group}"
            registered = {"runner-scale-set-id": "1", GROUP: group or "Default"}
            self.cluster.edit(obj, {"metadata": {"annotations": registered}})
        elif listener and _is_outdated(listener, obj):
            self._delete(listener)
        else:
            self._roll(obj, pools, None if listener else listener_name)
        return ""

    def _roll(self, obj, pools, missing_listener):
        (name, namespace), spec = _where(obj), obj["spec"]
        labels = arc.set_labels(namespace, name)
        settings = {key: spec[key] for key in _RUNNER_SETTINGS if key in spec} | spec["template"]
        settings["runnerScaleSetId"] = 1
        pool_name = f"{name}-{digest([settings, spec.get('runnerGroup')])[:5]}"
        old = [pool for pool in pools if pool["metadata"]["name"] != pool_name]
        is_held = self.eventual and self.cluster.list("EphemeralRunner", namespace, **labels)
        if len(old) == len(pools):
            for pool in old if is_held else ():
                self.cluster.edit(pool, {"spec": {"replicas": 0}})
            if not is_held:
                pool = {"patchID": 0, "ephemeralRunnerSpec": settings}
                self._make("EphemeralRunnerSet", pool_name, namespace, labels, pool, obj)
            return
        self._delete(*old)
        if missing_listener and not is_held:  # an idle runner holds it too, and nothing ends that
            own = {"autoscalingRunnerSetName": name, "autoscalingRunnerSetNamespace": namespace}
            own |= {key: settings[key] for key in ("githubConfigUrl", "githubConfigSecret")}
            own |= {"runnerScaleSetId": 1, "image": "listener"}
            own |= {"ephemeralRunnerSetName": pool_name, "minRunners": spec.get("minRunners", 0)}
            self._make(
                "AutoscalingListener",
                missing_listener,
                self.namespace,
                labels,
                own,
                annotations={VALUES_HASH: annotations_of(obj)[VALUES_HASH]},
            )

    def _unregister(self, obj):
        notes = annotations_of(obj)
        if "runner-scale-set-id" in notes and (error := self._refusal(obj, obj["spec"])):
            return error
        named = {value for key, value in notes.items() if "/cleanup-" in key}
        for kind in ("ServiceAccount", "Role", "RoleBinding", "Secret"):
            for protected in self.cluster.list(kind, obj["metadata"]["namespace"]):
                if protected["metadata"]["name"] in named:
                    self._release(protected)
        return self._release(obj)

    def _listener(self, obj):
        spec, pod = obj["spec"], self.cluster.get("Pod", *_where(obj))
        owner = spec["autoscalingRunnerSetName"], spec["autoscalingRunnerSetNamespace"]
        if _is_going(obj):
            self._delete(pod)
            return self._lacks_rights(*owner) or self._release(obj)
        runner_set = self.cluster.get("AutoscalingRunnerSet", *owner)
        pool = self.cluster.get("EphemeralRunnerSet", spec["ephemeralRunnerSetName"], owner[1])
        rivals = self.cluster.list("AutoscalingListener", self.namespace, **labels_of(obj))
        if not pod:
            made = _listener(self.namespace, owner[0], labels_of(obj))
            self.cluster.put(merge(made, {"metadata": {"name": obj["metadata"]["name"]}}))
        elif dig(pod, "status", "phase") == "Failed":
            self._delete(pod)
        elif dig(pod, "status", "phase") != "Running":
            pass
        elif not pool or len(rivals) > 1 or self._refusal(runner_set, runner_set["spec"]):
            stopped = {"conditions": [{"type": "Ready", "status": "False"}]}
            self.cluster.set_status(roles.fail_pod(self.cluster, pod, ""), stopped)  # it was Ready
        elif pool["spec"].get("replicas", 0) != spec.get("minRunners", 0):
            self.cluster.edit(pool, {"spec": {"replicas": spec.get("minRunners", 0)}})
        return ""

    def _pool(self, obj):
        (name, namespace), settings = _where(obj), obj["spec"]["ephemeralRunnerSpec"]
        runners = _owned_by(obj, self.cluster.list("EphemeralRunner", namespace))
        wanted = 0 if _is_going(obj) else obj["spec"].get("replicas", 0)
        idle = [runner for runner in runners if not dig(runner, "status", "jobId")]
        if len(runners) < wanted:  # a failed runner keeps its place
            runner = f"{name}-runner-{uuid.uuid4().hex[:5]}"
            self._make("EphemeralRunner", runner, namespace, labels_of(obj), settings, obj)
        elif len(runners) > wanted and idle:
            return self._refusal(obj, settings) or self._delete(idle[0])
        elif _is_going(obj) and not runners:
            self._release(obj)
        return ""

    def _runner(self, obj):
        pod = self.cluster.get("Pod", *_where(obj))
        if _is_going(obj):
            if error := self._refusal(obj, obj["spec"]):
                return error
            self._delete(pod)
            self._release(obj)
        elif not pod and dig(obj, "status", "phase") != "Failed":
            labels = labels_of(obj) | {"app.kubernetes.io/component": "runner"}
            try:
                self.cluster.put(_pod(*_where(obj), labels, obj["spec"]["spec"]))
            except ApiError as refusal:
                status = {"phase": "Failed", "reason": "InvalidPod", "message": str(refusal)}
                self.cluster.set_status(obj, status)
        elif dig(pod, "status", "phase") == "Succeeded":
            self._delete(obj)
        elif pod and pod["status"]["phase"] != dig(obj, "status", "phase"):
            self.cluster.set_status(obj, {"phase": pod["status"]["phase"], "runnerId": 1})
        return ""


def runner_controller(cluster):
    """For a test that does not read its log."""
    RunnerController()(cluster)
