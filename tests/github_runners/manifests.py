from tests.support.manifests import manifest, with_spec

CACHE = {"name": "cache", "size": "2Gi", "mountPath": "/cache", "accessModes": ["ReadWriteMany"]}


def controller(changes=None, name="arc", **options):
    spec = {"namespace": "arc-system", "createNamespace": True}
    return with_spec(
        manifest("KubernetesGhaRunnerScaleSetController", name, spec, **options), changes or {}
    )


def scale_set(changes=None, name="ci", **options):
    github = {"configUrl": "https://github.com/acme", "patToken": {"token": "a-fine-token"}}
    spec = {"namespace": "runners", "createNamespace": True, "github": github}
    return with_spec(manifest("KubernetesGhaRunnerScaleSet", name, spec, **options), changes or {})
