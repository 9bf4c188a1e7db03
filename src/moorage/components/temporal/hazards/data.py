"""Where an installation's data lives, and for how long, as its objects say."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from functools import partial

from moorage.base.objects import Json, Query, Ref, dig, labels_of, matching, named
from moorage.blueprint import Scene
from moorage.blueprint.data import Copy, Default, Retention, Store, place_in
from moorage.blueprint.workloads import stateful_set_claims
from moorage.components.temporal import layout, observed
from moorage.components.temporal.build import monitoring
from moorage.components.temporal.hazards import catalogue
from moorage.components.temporal.layout import Temporal
from moorage.components.temporal.observed import pod_spec_of
from moorage.components.temporal.storage.embedded import IMAGES, STATEFUL_SETS, STORE_LABEL
from moorage.components.temporal.storage.stores import (
    backend,
    embedded_kinds,
    embedded_name,
    is_backend_chosen,
    settings_of,
)

_NAMES = {"postgresql": "PostgreSQL", "cassandra": "Cassandra", "elasticsearch": "Elasticsearch"}
# The folders in each one's data folder that it cannot do without.
_PARTS = {
    "postgresql": ("base", "pg_wal"),
    "cassandra": ("data", "commitlog"),
    "elasticsearch": ("nodes",),
}
_RECOVERY = {
    "cassandra": "`moorage restore` cannot bring Cassandra back. Put your own copy on its "
    "volumes, and then allow this",
    "elasticsearch": "`moorage restore` cannot bring the index back, and no workflow is lost with "
    "it. Load a snapshot of your own, or let lists and search start empty, and allow this",
}
_SECONDS = {"y": 365 * 86400, "w": 7 * 86400, "d": 86400, "h": 3600, "m": 60, "s": 1, "ms": 0.001}
_BYTES = {f"{prefix}B": 1024**power for power, prefix in enumerate(["", *"KMGTPE"])}


def stores(manifest: Temporal, objects: Sequence[Json]) -> Iterator[Store]:
    # The schema Job runs with any change of the release, and the servers register at their start.
    servers = (
        Query("apps/v1", "Deployment", labels=layout.selector(manifest, server))
        for server in layout.servers(manifest.spec)
    )
    set_up_by = (*servers, Query("batch/v1", "Job"))
    for obj in matching(objects, [STATEFUL_SETS]):
        if (kind := labels_of(obj).get(STORE_LABEL)) in _NAMES:
            copies = tuple(_copies(obj, kind))
            yield Store(
                name=f"the embedded {_NAMES[kind]}",
                copies=copies,
                spare=int(kind == "cassandra" and len(copies) > 1),
                refill="Start its node with -Dcassandra.replace_address_first_boot, and run "
                "`nodetool repair --full`",
                recover=_RECOVERY.get(kind, ""),
                set_up_by=set_up_by,
            )
    if config := observed.config_of(objects):
        for name, store, hazard in (
            ("the database", config.default, catalogue.CHANGE_DATABASE),
            ("the visibility store", config.visibility, catalogue.CHANGE_VISIBILITY),
        ):
            if store:
                copy = Copy(name="", place=dict(store.redirections))
                yield Store(name=name, copies=(copy,), explained_by=(hazard,))
    for obj in matching(objects, [prometheus(manifest)]):
        recover = "No backup holds its samples. Allow this to start it with none"
        yield Store(name="Prometheus", copies=(_samples(obj),), recover=recover)


def _copies(stateful_set: Json, kind: str) -> Iterator[Copy]:
    """One that is scaled to 0 still has the data of its first pod."""
    spec, ref = stateful_set["spec"], Ref.of(stateful_set)
    pods, pod = max(1, dig(spec, "replicas", default=1)), pod_spec_of(stateful_set)
    templates = [one["metadata"]["name"] for one in spec.get("volumeClaimTemplates") or ()]
    claims = stateful_set_claims(stateful_set | {"spec": spec | {"replicas": pods}})
    container = named(pod["containers"], kind) or {}
    for index in range(pods):
        own = dict(zip(templates, claims[index::pods], strict=True))
        volumes = [{"name": key, "persistentVolumeClaim": {"claimName": own[key]}} for key in own]
        mounted = {"volumes": [*volumes, *(pod.get("volumes") or ())]}
        place = place_in(mounted, container, _data_folder(container, kind), _PARTS[kind])
        if pods > 1 and kind != "cassandra":  # each would be a database of its own
            place["number of separate databases"] = str(pods)
        claim = next(iter(own.values()), None)
        yield Copy(
            name=str(index),
            place=place,
            holder=Ref("v1", "PersistentVolumeClaim", claim, ref.namespace) if claim else None,
            made_with=None if index else ref,
        )


def _data_folder(container: Json, kind: str) -> str:
    """An argument wins over a variable, as in the programs."""
    variable = named(container.get("env"), "PGDATA" if kind == "postgresql" else "path.data") or {}
    words = " ".join(map(str, (*container.get("command", ()), *container.get("args", ()))))
    given = re.findall(r"(?:data[-_]directory=|path\.data=|(?<!\S)-D ?(?=/))(\S+)", words)
    unknown = "(from a Secret or ConfigMap)" if variable else IMAGES[kind].data_folder
    return str(given[-1] if given else variable.get("value") or unknown)


def prometheus(manifest: Temporal) -> Query:
    return Query("apps/v1", "Deployment", name=monitoring.prometheus_name(manifest))


def _server_of(deployment: Json) -> tuple[Json, dict[str, str]]:
    """Prometheus's container, and its options for the samples."""
    container = named(pod_spec_of(deployment)["containers"], "prometheus-server") or {}
    arguments = " ".join(map(str, container.get("args") or ()))
    return container, dict(re.findall(r"--storage\.tsdb\.([\w.]+)=(\S+)", arguments))


def _samples(deployment: Json) -> Copy:
    pod, (container, options) = pod_spec_of(deployment), _server_of(deployment)
    volume = named(pod.get("volumes"), "storage-volume")
    claim, namespace = (
        dig(volume, "persistentVolumeClaim", "claimName"),
        Ref.of(deployment).namespace,
    )
    return Copy(
        name="",
        place=place_in(pod, container, options.get("path", "/prometheus/data")),
        holder=Ref("v1", "PersistentVolumeClaim", claim, namespace) if claim else None,
    )


def _total(text: str, units: dict[str, float] | dict[str, int]) -> float:
    parts = re.findall(r"(\d+(?:\.\d+)?)([a-zA-Z]+)", text)
    return sum(float(count) * units.get(unit.replace("i", ""), 0) for count, unit in parts)


def kept_samples(manifest: Temporal, objects: Sequence[Json]) -> Iterator[Retention]:
    """With neither limit, Prometheus keeps 15 days."""
    for obj in matching(objects, [prometheus(manifest)]):
        options = _server_of(obj)[1]
        size = options.get("retention.size", "0B")
        time = options.get("retention.time", "0s" if _total(size, _BYTES) else "15d")
        yield Retention(
            what="Prometheus's samples",
            amount=_total(time, _SECONDS) or math.inf,
            written=time,
            field="spec.monitoringStack.retention",
            outlasts_its_setting=True,
        )
        yield Retention(
            what="Prometheus's samples, by size,",
            amount=_total(size, _BYTES) or math.inf,
            written=size,
            field="spec.monitoringStack.prometheusHelmValues.server.retentionSize",
            outlasts_its_setting=True,
        )


def defaults(manifest: Temporal) -> Iterator[Default]:
    def running(scene: Scene) -> str | None:
        config = observed.config_of(scene.live)
        live = (labels_of(obj).get(STORE_LABEL) for obj in matching(scene.live, [STATEFUL_SETS]))
        is_cassandra = config.default.kind == "cassandra" if config else False
        return "cassandra" if is_cassandra and "cassandra" in live else None

    kinds = embedded_kinds(manifest.spec)
    if not is_backend_chosen(manifest.spec):
        # Whoever keeps Cassandra is asked about its logins in the same refusal.
        kinds = ["cassandra", *([] if manifest.spec.external_elasticsearch else ["elasticsearch"])]
        yield Default(
            field="spec.database.backend",
            value=backend(manifest.spec),
            running=running,
            effect="Temporal would start on an empty PostgreSQL, without its workflows",
            raises=(catalogue.CHANGE_DATABASE, catalogue.CHANGE_VISIBILITY, catalogue.DELETE_DATA),
        )
    for kind in kinds:
        path, settings = settings_of(manifest, kind)
        if kind != "postgresql" and "login" not in settings.model_fields_set:
            yield Default(
                field=f"{path}.login",
                value="true",
                running=partial(_running_login, kind, embedded_name(manifest, kind)),
                effect=f"{_NAMES[kind]} would restart and ask for a password. The servers are cut "
                "off from it until they have restarted too, and any other client until it logs in",
            )


def _running_login(kind: str, secret: str, scene: Scene) -> str | None:
    def is_without(stateful_set: Json | None) -> bool:
        container = named(dig(stateful_set, "spec", "template", "spec", "containers"), kind)
        variable = named(dig(container, "env"), IMAGES[kind].password_variable)
        return bool(container) and dig(variable, "valueFrom", "secretKeyRef", "name") != secret

    own = Query("apps/v1", "StatefulSet", labels={STORE_LABEL: kind})
    return "false" if is_without(scene.before(own)) and not is_without(scene.after(own)) else None
