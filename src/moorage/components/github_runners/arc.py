"""What the controller and its scale sets know about each other."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass

from moorage.base.notices import Notice, error
from moorage.base.objects import Json, Query, Ref, annotations_of, dig, labels_of, named
from moorage.base.units import image_tag
from moorage.blueprint import Crd, Fact, Lookup
from moorage.components.shared.common import mirrored
from moorage.components.shared.version_line import (
    Series,
    VersionLine,
    minor,
)

REPOSITORY = "oci://ghcr.io/actions/actions-runner-controller-charts"
# A controller deletes every scale set whose minor version is not its own.
VERSIONS = VersionLine((Series("0.14.2"), Series("0.13.1")))
CHART_VERSIONS = VERSIONS.tested
PLANTON_CHART_VERSION = "0.13.1"

CONTROLLERS = Query(
    "apps/v1", "Deployment", labels={"app.kubernetes.io/part-of": "gha-rs-controller"}
)
TOPIC = "gha-runner-controller"
USER = 65532  # of the controller's image, which the listeners run too
# On a controller with `pods.security`, where its scale sets can see it.
SECURITY_LABEL = "moorage.dev/pod-security"


def chosen_image(repository: str, usual: str, registry: str | None) -> str:
    """One that the user names stays as it is written."""
    if not registry or repository != usual:
        return repository
    return mirrored(usual if "/" in usual else f"library/{usual}", registry)


def disagreement(alias: str, given: object, field: str, in_pods: object) -> Iterator[Notice]:
    """An error if a field of `pods` and its older alias differ. Two mappings may add up."""
    if isinstance(given, dict) and isinstance(in_pods, dict):
        given, in_pods = in_pods | given, given | in_pods
    if given and in_pods and given != in_pods:
        yield error(f"spec.{alias}", f"differs from spec.pods.{field}", "Keep one of the two")


def build_version(tag: str | None, chart_version: str) -> str:
    """The image decides what the controller compares with, whatever the chart's labels say."""
    return tag if tag and len(minor(tag)) == 2 else chart_version


@dataclass(frozen=True)
class Controller:
    namespace: str
    deployment: str
    service_account: str
    version: str
    watched_namespace: str = ""
    image: str = ""
    is_restricted: bool = False

    def watches(self, namespace: str) -> bool:
        return self.watched_namespace in ("", namespace)

    def fact(self) -> Fact:
        return Fact(TOPIC, f"{self.namespace}/{self.deployment}", asdict(self))


def controllers(deployments: Iterable[Json]) -> list[Controller]:
    return [_read(deployment) for deployment in deployments if CONTROLLERS.matches(deployment)]


def manager_container(deployment: Json | None) -> Json:
    return named(dig(deployment, "spec", "template", "spec", "containers"), "manager") or {}


def _read(deployment: Json) -> Controller:
    labels = labels_of(deployment)
    image = manager_container(deployment).get("image", "")
    return Controller(
        namespace=deployment["metadata"]["namespace"],
        deployment=deployment["metadata"]["name"],
        service_account=labels.get("actions.github.com/controller-service-account-name", ""),
        version=build_version(image_tag(image), labels.get("app.kubernetes.io/version", "")),
        watched_namespace=labels.get("actions.github.com/controller-watch-single-namespace", ""),
        image=image,
        is_restricted=labels.get(SECURITY_LABEL) == "restricted",
    )


def _facts(deployments: Sequence[Json]) -> Iterator[Fact]:
    return (controller.fact() for controller in controllers(deployments))


LOOKUP = Lookup(TOPIC, CONTROLLERS, _facts)


def set_labels(namespace: str, name: str) -> dict[str, str]:
    """On all that the controller makes for a scale set."""
    return {
        "actions.github.com/scale-set-namespace": namespace,
        "actions.github.com/scale-set-name": name,
    }


def made_for(runner_set: Ref, crd: Crd, namespace: str = "") -> Query:
    """In the set's own namespace, unless another is given."""
    labels = set_labels(runner_set.namespace, runner_set.name)
    return Query(crd.api_version, crd.kind, namespace or runner_set.namespace, labels=labels)


def updates_eventually(deployments: Iterable[Json], namespace: str) -> bool:
    """Whether the controller of a namespace starts a new listener only once no runner is left."""
    return any(
        _read(deployment).watches(namespace)
        and "--update-strategy=eventual" in manager_container(deployment).get("args", ())
        for deployment in deployments
    )


def manifest_of(runner_set: Json) -> tuple[str, str]:
    """Its manifest's namespace and name. The name is empty if another tool installed it."""
    return runner_set["metadata"]["namespace"], labels_of(runner_set).get("moorage.dev/name", "")


def removal_command(runner_set: Json) -> str:
    """By whichever tool installed it."""
    ref = Ref.of(runner_set)
    if name := manifest_of(runner_set)[1]:
        return f"moorage destroy KubernetesGhaRunnerScaleSet/{name} -n {ref.namespace}"
    release = annotations_of(runner_set).get("meta.helm.sh/release-name", ref.name)
    return f"helm uninstall {release} -n {ref.namespace} --wait"
