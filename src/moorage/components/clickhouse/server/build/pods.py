"""What the server and Keeper resources have in common: templates and placement."""

from __future__ import annotations

from collections.abc import Mapping

from moorage.base.objects import Json, compact, dig
from moorage.blueprint import Crd
from moorage.components.clickhouse.server.layout import ClickHouse
from moorage.components.shared import common, pods

USER = 101  # of both images, and their group


def image(manifest: ClickHouse, repository: str, tag: str) -> str:
    return common.mirrored(f"{repository}:{tag}", manifest.spec.image_registry)


def anti_affinity(manifest: ClickHouse, peers: dict[str, str]) -> Json:
    spread = manifest.spec.spread
    term = {"topologyKey": spread.topology_key, "labelSelector": {"matchLabels": peers}}
    if spread.mode == "required":
        return {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    weighted = {"weight": 100, "podAffinityTerm": term}
    preferred = {"podAntiAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [weighted]}}
    return preferred if spread.mode == "preferred" else {}


def template(manifest: ClickHouse, name: str, pod: Json, annotations: Json | None = None) -> Json:
    """The pod, with all that the manifest says of every pod."""
    spec = manifest.spec
    pod = spec.placement.pod_fields() | pod
    pod["imagePullSecrets"] = common.name_list(spec.image_pull_secrets)
    own = {"name": name, "metadata": compact({"annotations": annotations}), "spec": compact(pod)}
    return pods.applied_to(compact(own), manifest, spec.pods, USER, USER)


def custom_resource(
    manifest: ClickHouse,
    crd: Crd,
    name: str,
    *,
    configuration: Json,
    in_use: Mapping[str, Json | None],
    mounted: Json | None = None,
) -> Json:
    """`in_use` has templates by the key that names them. `mounted` is one more claim template."""
    claims = (in_use["dataVolumeClaimTemplate"], mounted)
    templates = {
        "podTemplates": [in_use["podTemplate"]],
        "volumeClaimTemplates": list(filter(None, claims)),
        "serviceTemplates": list(filter(None, [in_use.get("serviceTemplate")])),
    }
    spec = {
        "defaults": {
            # The operator ignores a template that `defaults` does not name.
            "templates": {key: one["name"] for key, one in in_use.items() if one},
            "storageManagement": {"provisioner": "Operator", "reclaimPolicy": "Retain"},
        },
        "configuration": configuration,
        "templates": compact(templates),
    }
    head = {"apiVersion": crd.api_version, "kind": crd.kind}
    return head | {"metadata": common.metadata(manifest, name), "spec": spec}


SECTIONS = ("labels", "annotations")
KIND_LABEL = "moorage.dev/kind"  # whatever moorage has applied or exported has it
OWNER_LABEL = "applyset.kubernetes.io/part-of"  # the kube engine adds it to every body


def own_marks(obj: Json) -> dict[str, Json]:
    """By section, without those that someone else added, which an apply leaves as they are."""
    return {section: _own(obj, section) for section in SECTIONS}


def _own(obj: Json, section: str) -> Json:
    marks = dig(obj, "metadata", section, default={})
    for entry in dig(obj, "metadata", "managedFields", default=[]):
        if dig(entry, "fieldsV1", "f:spec", "f:defaults") is not None:
            written = dig(entry, "fieldsV1", "f:metadata", f"f:{section}", default={})
            marks = {key: value for key, value in marks.items() if f"f:{key}" in written}
    return {key: value for key, value in marks.items() if key != OWNER_LABEL}
