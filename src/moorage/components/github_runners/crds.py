"""The runner controller's custom resources."""

from moorage.base.objects import Query
from moorage.blueprint import Crd

_ADVICE = (
    "Install the runner controller: add a KubernetesGhaRunnerScaleSetController manifest to this "
    "run (`moorage init KubernetesGhaRunnerScaleSetController` writes one)"
)


def _crd(kind: str) -> Crd:
    return Crd("actions.github.com", "v1alpha1", kind, f"{kind.lower()}s", advice=_ADVICE)


RUNNER_SET = _crd("AutoscalingRunnerSet")
LISTENER = _crd("AutoscalingListener")
EPHEMERAL_RUNNER_SET = _crd("EphemeralRunnerSet")
EPHEMERAL_RUNNER = _crd("EphemeralRunner")
ALL = (RUNNER_SET, LISTENER, EPHEMERAL_RUNNER_SET, EPHEMERAL_RUNNER)

RUNNER_SET_DEFINITION = Query(
    "apiextensions.k8s.io/v1", "CustomResourceDefinition", name=RUNNER_SET.name
)
