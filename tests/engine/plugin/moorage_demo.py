"""A kind from outside the package, on a small chart, that uses all that the engine offers."""

from pydantic import Field

from moorage.base.objects import Query, compact
from moorage.blueprint import Blueprint, Chart, Hazard, KubeObject, Replaceable
from moorage.components.component import Component
from moorage.components.shared import common, secret_fields
from moorage.components.shared.importing import Guess, Importer
from moorage.kit import Await, ChartSpec, Health, Move, RunJob, Upgrader
from moorage.manifest.secret_value import SecretValue

SETTINGS = Query("v1", "ConfigMap", labels={"role": "settings"})


class DemoSpec(ChartSpec):
    version: str = "1.0.0"
    shards: int = 2
    message: str = "hello"
    with_extra: bool = False
    with_checks: bool = False
    with_release: bool = True
    with_volume: bool = True
    class_tier: str | None = None
    store_policy: str | None = None
    notes: dict[str, str] = Field(default_factory=dict)
    username: str | None = None
    password: SecretValue | None = None


def fewer_shards(scene):
    before, after = scene.before(SETTINGS), scene.after(SETTINGS)
    if before and after and int(after["data"]["shards"]) < int(before["data"]["shards"]):
        yield Hazard("remove-shards", "rows would be lost")


def store(manifest):
    """A StatefulSet, which another `storePolicy` replaces."""
    labels, name = {"store": manifest.name}, f"{manifest.name}-store"
    pod = {"containers": [{"name": "store", "image": "example.com/store"}]}
    spec = {
        "replicas": 1,
        "podManagementPolicy": manifest.spec.store_policy,
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": pod},
        "volumeClaimTemplates": [
            {"metadata": {"name": "data"}, "spec": common.claim_spec("1Gi", None)}
        ],
    }
    return common.kube_object("apps/v1", "StatefulSet", common.metadata(manifest, name), spec=spec)


def checks(manifest):
    metadata = common.metadata(manifest, f"{manifest.name}-verify")
    pod = {
        "restartPolicy": "Never",
        "containers": [{"name": "check", "image": "example.com/check"}],
    }
    job = common.kube_object("batch/v1", "Job", metadata, spec={"template": {"spec": pod}})
    helper = common.kube_object("v1", "ConfigMap", metadata)
    yield RunJob("it answers", job.body, (helper.body,))

    def is_lit(cluster):
        found = cluster.find(Query("v1", "ConfigMap", manifest.namespace, "lamp"))
        return Health("ready") if found else Health("waiting", "the lamp is off")

    yield Await("the lamp is on", is_lit, steady_seconds=0.5)


def moves(manifests, installed):
    """From 1.0.0 to 2.0.0 it must pass through another message."""
    identity = common.identity(manifests[0])
    if (installed.charts.get(identity), manifests[0].spec.version) == ("1.0.0", "2.0.0"):
        fields, notes = {"version": "1.0.0", "message": "preparing"}, manifests[0].spec.notes
        fields |= {"shards": int(notes["detour"])} if "detour" in notes else {}
        fields |= {"withExtra": False} if "bare" in notes else {}
        yield Move(identity, "prepare", fields, soak_seconds=1)
        yield Move(identity, "go to 2.0.0", soak_seconds=600)


def build(manifest, facts):
    spec, name = manifest.spec, manifest.name
    password = secret_fields.bind(
        manifest, spec.password, "spec.password", f"{name}-password", "password", keep=True
    )

    def config_map(role, data):
        return common.kube_object(
            "v1",
            "ConfigMap",
            common.metadata(manifest, f"{name}-{role}", extra_labels={"role": role}),
            data=data,
        )

    claim = common.kube_object(
        "v1",
        "PersistentVolumeClaim",
        common.metadata(manifest, f"{name}-data"),
        spec=common.claim_spec("1Gi", None),
    )
    storage_class = common.kube_object(
        "storage.k8s.io/v1",
        "StorageClass",
        common.metadata(manifest, manifest.namespace, namespace=""),
        provisioner="example.com/none",
        parameters={"tier": spec.class_tier},
    )
    values = {
        "message": spec.message,
        "extra": spec.with_extra,
        "podAnnotations": secret_fields.revision_annotation(password),
    }
    claims = Query("v1", "PersistentVolumeClaim", manifest.namespace, labels={"store": name})
    chart = Chart("demo", spec.version, "https://charts.invalid")
    return Blueprint(
        identity=common.identity(manifest),
        namespaces=common.namespaces(manifest),
        stages=common.stages(
            base=[
                password.managed,
                config_map("settings", {"shards": str(spec.shards), **spec.notes}),
                KubeObject(claim.body, keep=True) if spec.with_volume else None,
                storage_class if spec.class_tier else None,
                store(manifest) if spec.store_policy else None,
            ],
            app=[
                common.release(manifest, chart, values, spec.helm_values, "spec.version")
                if spec.with_release
                else None
            ],
            extra=[config_map("extra", {"message": spec.message}) if spec.with_extra else None],
        ),
        outputs=compact({"namespace": manifest.namespace, "message": spec.message}),
        needs=tuple(filter(None, [password.needed])),
        data_holders=(Query("v1", "PersistentVolumeClaim"),),
        remembered=(SETTINGS,),
        volumes=(claims,) if spec.store_policy else (),
        replaceable=(
            Replaceable(Query("storage.k8s.io/v1", "StorageClass"), ("parameters",)),
            Replaceable(Query("apps/v1", "StatefulSet"), ("spec.podManagementPolicy",)),
        ),
        rules=(fewer_shards,),
        verification=lambda: checks(manifest) if spec.with_checks else (),
    )


def guess(running):
    yield Guess({"withVolume": False})
    yield from running.copied({"message": "message", "withExtra": "extra"})
    if running.value("token"):
        yield running.credential("password", "token")


component = Component(
    kind="Demo",
    spec=DemoSpec,
    build=build,
    starter="",
    usual_name="demo",
    upgrader=Upgrader(moves=moves),
    operations="moorage_demo_operations",
    importer=Importer(guess=guess, chart="demo", repository="https://charts.invalid"),
)
