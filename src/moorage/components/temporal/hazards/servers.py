"""The changes that cut Temporal off from its data, judged by the server's config and image."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import replace

from moorage.base.notices import note, warning
from moorage.base.objects import Json, Query, Ref, dig, matching
from moorage.blueprint import Finding, HazardType, Rule, Scene
from moorage.components.shared import upgrading
from moorage.components.shared.version_line import Version, dotted
from moorage.components.temporal import observed
from moorage.components.temporal.hazards import catalogue
from moorage.components.temporal.layout import COMPONENT
from moorage.components.temporal.observed import (
    ConfiguredStore,
    ServerConfig,
    minor_of,
    pod_spec_of,
)
from moorage.components.temporal.storage import archival
from moorage.components.temporal.versions import VERSIONS
from moorage.errors import AccessDenied

_PART_OF_TEMPORAL = {"app.kubernetes.io/part-of": "temporal"}


def persistence(scene: Scene) -> Iterator[Finding]:
    live, desired = observed.config_maps(scene.live), observed.config_maps(scene.desired)
    if not live or not desired:
        return
    before, after = observed.config_of(live), observed.config_of(desired)
    if before is None or after is None:
        unreadable = live[0] if before is None else desired[0]
        yield catalogue.UNREADABLE_CONFIG.hazard(
            f"the stores in {Ref.of(unreadable)} cannot be made out, so nothing "
            "shows that the database and the shard count stay the same",
            "Compare them yourself in the plan",
        )
        return
    yield from _shards(before, after)
    yield from _database(scene, before, after)
    if before.visibility and after.visibility:
        yield from _visibility(scene, before, after, before.visibility, after.visibility)


def _shards(before: ServerConfig, after: ServerConfig) -> Iterator[Finding]:
    if before.shards != after.shards:
        yield catalogue.CHANGE_SHARDS.hazard(
            f"history shards would go from {before.shards} to {after.shards}, but a database "
            "keeps the count that it started with, and the server ignores any other",
            f"Set spec.numHistoryShards: {before.shards}. Another count needs a new database",
            condition_met=before.default.place != after.default.place,
        )


def _embedded(scene: Scene, store: ConfiguredStore) -> Ref | None:
    """The StatefulSet of ours that serves this store."""
    refs = (Ref.of(obj) for obj in (*scene.live, *scene.desired) if obj["kind"] == "StatefulSet")
    return next((ref for ref in refs if f"{ref.name}.{ref.namespace}" == store.host), None)


def _database(scene: Scene, before: ServerConfig, after: ServerConfig) -> Iterator[Finding]:
    old, new = before.default, after.default
    holder = _embedded(scene, old)
    if (old.kind, old.name, holder) != (new.kind, new.name, _embedded(scene, new)):
        keep = f" with `backend: {old.kind}`" if old.kind != new.kind else ""
        yield catalogue.CHANGE_DATABASE.hazard(
            f"the database would go from {old} to {new}. Nothing copies the data, so Temporal "
            "would start without its workflows",
            f"Keep the database{keep}, or restore a copy of it there first",
            subject=holder,
        )
    elif old.address != new.address:
        yield catalogue.CHANGE_DATABASE_HOST.hazard(
            f"the database would move from {old.address} to {new.address}. If that is another "
            "database, Temporal starts without its workflows",
            "Allow it for a failover, a proxy or a restored copy",
        )
    elif old.replication_factor and old.replication_factor != new.replication_factor:
        yield warning(
            "spec.cassandraReplicas"
            if holder
            else "spec.database.externalDatabase.replicationFactor",
            f"keyspace {old.name} exists, so it does not get replication factor "
            f"{new.replication_factor} by itself",
            "Run ALTER KEYSPACE, then `nodetool repair --full` on each node",
        )
    if old.has_tls and not new.has_tls:
        yield warning("spec.database.externalDatabase.tls", "the database connection loses its TLS")


def _visibility(
    scene: Scene,
    before: ServerConfig,
    after: ServerConfig,
    old: ConfiguredStore,
    new: ConfiguredStore,
) -> Iterator[Finding]:
    # If visibility is on the database's server before and after, `_database` reports the move.
    follows = all(
        (one.kind, one.address) == (config.default.kind, config.default.address)
        for one, config in ((old, before), (new, after))
    )
    is_changed = old.name != new.name if follows else old.place != new.place
    if is_changed:
        yield catalogue.CHANGE_VISIBILITY.hazard(
            f"the visibility store would go from {old} to {new}. Nothing copies it, so existing "
            "workflows would drop out of lists and search",
            "Keep the store, or restore a copy of it there first",
            subject=_embedded(scene, old) if old.kind == "elasticsearch" else None,
        )


def _server_minors(scene: Scene) -> tuple[Version, Version] | None:
    """The one installed, and the one wanted."""
    before, after = map(observed.history_deployment, (scene.live, scene.desired))
    if before is None or after is None:
        return None
    return minor_of(pod_spec_of(before)), minor_of(pod_spec_of(after))


def _running_minors(scene: Scene) -> Iterator[Version]:
    """A step whose pods never came up has changed the Deployment, but was not taken."""
    if before := observed.history_deployment(scene.live):
        labels = before["spec"]["selector"]["matchLabels"]
        pods = Query("v1", "Pod", Ref.of(before).namespace, labels=labels)
        with contextlib.suppress(AccessDenied):
            for pod in scene.cluster.find(pods):
                if dig(pod, "status", "phase") == "Running" and (minor := minor_of(pod["spec"])):
                    yield minor


def server_version(scene: Scene) -> Iterator[Finding]:
    if (minors := _server_minors(scene)) is None:
        return
    installed, wanted = minors
    oldest = min([installed, *_running_minors(scene)]) if wanted > installed else installed
    if not (installed and wanted):
        yield from _unversioned(scene, catalogue.SKIP_VERSION if installed else catalogue.DOWNGRADE)
    elif VERSIONS.is_downgrade(installed, wanted):
        yield catalogue.DOWNGRADE.hazard(
            f"the server would go from {dotted(installed)} down to {dotted(wanted)}, which may not "
            "read what the newer one stored. Schemas are only migrated forward",
            "Keep the version, or restore a backup from before the upgrade",
        )
    elif wanted > installed and VERSIONS.skips_a_minor(oldest, wanted):
        steps = ", then ".join(VERSIONS.charts_between(oldest, wanted)) or "each minor between"
        yield catalogue.SKIP_VERSION.hazard(
            f"the server would go from {dotted(oldest)} to {dotted(wanted)}, but Temporal reads "
            "only the data of the minor version before its own",
            f"First apply spec.version {steps}, and let each run for ten minutes. "
            f"{upgrading.ADVICE}",
        )


def _unversioned(scene: Scene, risk: HazardType) -> Iterator[Finding]:
    sides = filter(None, map(observed.history_deployment, (scene.live, scene.desired)))
    old, new = (observed.tag_of(pod_spec_of(side)) for side in sides)
    if old == new:
        yield note("spec.version", "the server's image tag names no version, so it went unchecked")
    else:
        yield risk.hazard(
            f"the server's tag would go from {old} to {new}, and nothing shows that this is the "
            "same minor version or the next",
            "Compare the two versions yourself",
        )


def tools_version(scene: Scene) -> Iterator[Finding]:
    """The admin tools hold the schema files, so they must be of the server's minor version."""
    server = observed.history_deployment(scene.desired)
    tools = Query("apps/v1", "Deployment", labels={COMPONENT: "admintools"})
    if server and (admin := scene.after(tools)):
        minors = [minor_of(pod_spec_of(one)) for one in (admin, server)]
        if all(minors) and minors[0] != minors[1]:
            message = "admin tools {} would set the schema up for server {}"
            yield warning(
                "spec.helmValues", message.format(*map(dotted, minors)), "Give both one tag"
            )


def unmigrated_schema(scene: Scene) -> Iterator[Finding]:
    """Only for a manifest that leaves the schema to its user."""
    installed, wanted = _server_minors(scene) or ((), ())
    if installed and wanted > installed:
        yield catalogue.UNMIGRATED_SCHEMA.hazard(
            f"the server would go to {dotted(wanted)} while disableAutoSchemaSetup is on. It "
            "crashes until the schema is migrated",
            "Run update-schema of the new admin-tools image on each store first",
        )


def _places(config_map: Json) -> list[tuple[str, str, str]]:
    configs = filter(None, map(observed.read_config, observed.config_maps([config_map])))
    return [store.place for config in configs for store in _stores(config)]


def _neighbours(scene: Scene, own: ServerConfig) -> Iterator[ServerConfig]:
    """Those with a store in common."""
    everywhere = Query("v1", "ConfigMap", labels=_PART_OF_TEMPORAL)
    config_map = observed.config_maps(scene.desired)[0]
    try:
        found = scene.alike(everywhere, _places, config_map)
    except AccessDenied:  # rights to one namespace are enough to deploy
        found = scene.alike(replace(everywhere, namespace=own.namespace), _places, config_map)
    for config in dict.fromkeys(map(observed.read_config, found)):
        if config and (config.namespace, config.release) != (own.namespace, own.release):
            yield config


def _stores(config: ServerConfig | None) -> list[ConfiguredStore]:
    return list(filter(None, (config.default, config.visibility))) if config else []


def sharing(scene: Scene) -> Iterator[Finding]:
    """What already shares a store may go on, but a restore would replace the other's data."""
    before, after = observed.config_of(scene.live), observed.config_of(scene.desired)
    if after is None:
        return
    # The record of a destroyed one remembers its config, but not its frontend.
    frontend = Query("apps/v1", "Deployment", labels={"app.kubernetes.io/component": "frontend"})
    is_running = matching(scene.live, [frontend])
    in_use = {store.place for store in _stores(before) if is_running}
    for other in _neighbours(scene, after):
        theirs = {store.place for store in _stores(other)}
        if not (shared := [store for store in _stores(after) if store.place in theirs]):
            continue
        effect = (
            "Both would run the same workflows, and each with its own version and settings"
            if after.default in shared
            else "Each would list, and could delete, the other's workflows"
        )
        who = f"the Temporal release {other.namespace}/{other.release}"
        loss = f"{who} uses {' and '.join(map(str, shared))} too"
        fields = " and ".join(_naming_field(after, store) for store in shared)
        # Its rows would stay in a visibility store, with no workflows behind them.
        fix = f"Choose another {fields}" + ", or destroy that one first" * (after.default in shared)
        if scene.restoring and any(store.kind != "elasticsearch" for store in shared):
            loss += ", and a restore would replace its data"
            yield catalogue.SHARED_DATABASE.hazard(loss, fix, condition_met=False)
        elif all(store.place in in_use for store in shared):
            yield warning("spec.database", f"{loss}. {effect}", fix)
        else:
            yield catalogue.SHARED_DATABASE.hazard(f"{loss}. {effect}", fix)


def _naming_field(config: ServerConfig, store: ConfiguredStore) -> str:
    if store.kind == "elasticsearch":
        return "spec.externalElasticsearch.index"
    return f"spec.database.{'databaseName' if store == config.default else 'visibilityName'}"


def names(scene: Scene) -> Iterator[Finding]:
    before, after = map(observed.history_deployment, (scene.live, scene.desired))
    if before and after and Ref.of(before) != Ref.of(after):
        old, new = (Ref.of(obj).name.removesuffix("-history") for obj in (before, after))
        yield catalogue.RENAME_SERVICES.hazard(
            f"every server would be replaced, and clients of {old}-frontend would be cut off "
            f"until they use {new}-frontend",
            f"Set spec.helmValues.fullnameOverride: {old}",
        )


def _secrets_read_by(workload: Json) -> set[str]:
    containers = pod_spec_of(workload)["containers"]
    variables = (variable for container in containers for variable in container.get("env") or ())
    return {dig(variable, "valueFrom", "secretKeyRef", "name") for variable in variables}


def passwords(scene: Scene) -> Iterator[Finding]:
    """A `secretRef` may name a Secret that the chart, or an earlier manifest, made."""
    if (after := observed.history_deployment(scene.desired)) is None:
        return
    going = set(map(Ref.of, scene.live)) - set(map(Ref.of, scene.desired))
    for ref in sorted(going):
        if ref.kind == "Secret" and ref.name in _secrets_read_by(after):
            yield catalogue.DELETE_PASSWORD.hazard(
                f"{ref} belongs to this installation and would be deleted, but the servers read it",
                "Copy it to a Secret of another name, and refer to that",
                subject=ref,
            )


def external_data(scene: Scene) -> Iterator[Finding]:
    config = observed.config_of(scene.live) if scene.delete_data else None
    for store in _stores(config):
        if not _embedded(scene, store):
            yield note("", f"{store} is not part of the installation, and keeps its data")


RULES: tuple[Rule, ...] = (
    persistence,
    server_version,
    tools_version,
    sharing,
    names,
    passwords,
    external_data,
    archival.stopping,
)
