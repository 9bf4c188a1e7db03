"""ExternalSecrets, by which the External Secrets Operator fills a Secret from a store."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from moorage.base.objects import Json, Ref, compact, condition, dig
from moorage.blueprint import Blueprint, ClusterView, Health, KubeObject
from moorage.blueprint.external_secrets import EXTERNAL_SECRET, READINESS, as_template
from moorage.blueprint.object_kinds import ObjectKind
from moorage.blueprint.workloads import READY
from moorage.components.shared import common
from moorage.manifest.secret_value import ExternalSecret


def secret_name(ours: str) -> str:
    """Apart from the Secret that we would make, so that a change of source never mixes the two."""
    return f"{ours}-external"


def fetching(
    manifest: common.AnyManifest,
    name: str,
    key: str,
    source: ExternalSecret,
    plain: Mapping[str, str] | None = None,
) -> KubeObject:
    """Fills this key of the Secret `name`. `plain` has further keys that are not secret."""
    remote = compact({"key": source.key, "property": source.property})
    spec: Json = {
        "secretStoreRef": {"name": source.store, "kind": source.store_kind},
        "target": {"name": name},
        "data": [{"secretKey": key, "remoteRef": remote}],
    }
    if plain:
        quoted = {one: as_template(text) for one, text in plain.items()}
        spec["target"]["template"] = {"mergePolicy": "Merge", "data": quoted}
    meta = common.metadata(manifest, name)
    return common.kube_object(EXTERNAL_SECRET.api_version, EXTERNAL_SECRET.kind, meta, spec=spec)


def with_their_needs(blueprint: Blueprint) -> Blueprint:
    """Adds what a blueprint with ExternalSecrets needs, makes, and must wait for."""
    kind = EXTERNAL_SECRET.kind
    refs = [item.ref for item in blueprint.resources() if item.ref.kind == kind]
    if not refs:
        return blueprint
    return replace(
        blueprint,
        needs=(*blueprint.needs, EXTERNAL_SECRET),
        provides=(*blueprint.provides, *(Ref("v1", "Secret", r.name, r.namespace) for r in refs)),
        object_kinds=(
            *blueprint.object_kinds,
            ObjectKind(EXTERNAL_SECRET, readiness=READINESS, health=health),
        ),
    )


def health(obj: Json, cluster: ClusterView) -> Health:
    state, ready = READINESS.state(obj), condition(obj, "Ready")
    if state == "failed":
        cause = ready.get("message") or ready.get("reason") or "it is not synced"
        ref = Ref.of(obj)
        more = f"`kubectl describe externalsecret -n {ref.namespace} {ref.name}` says why"
        return Health("failed", f"{cause}. {more}", grace_seconds=60)
    # The operator writes `GENERATION-HASH` of what it last fetched.
    synced = dig(obj, "status", "syncedResourceVersion", default="").partition("-")[0]
    if state != "ready" or synced not in ("", str(dig(obj, "metadata", "generation"))):
        return Health("waiting", "the External Secrets Operator has not fetched it yet")
    return READY
