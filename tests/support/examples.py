"""The examples, each as the run that a user would make of it."""

import moorage
from moorage.manifest.fields import KubernetesSpec
from tests.support.upstream import EXAMPLES

# A scale set takes its controller's account from the controller's manifest.
_COMPANIONS = {"runners.yaml": ["runner-controller.yaml"]}


def runs():
    paths = [path for path in sorted(EXAMPLES.iterdir()) if path.is_dir() or path.suffix == ".yaml"]
    return {
        path.name: [path, *(EXAMPLES / name for name in _COMPANIONS.get(path.name, ()))]
        for path in paths
    }


def kubernetes_runs():
    return {
        name: paths
        for name, paths in runs().items()
        if all(isinstance(one.spec, KubernetesSpec) for one in moorage.load(paths))
    }
