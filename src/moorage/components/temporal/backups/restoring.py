"""Which backups fit a manifest, and what a restore stops and migrates."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from moorage.base.objects import Query
from moorage.base.units import version_numbers
from moorage.blueprint.backups import Backup, Restoring
from moorage.blueprint.operations import RunJob
from moorage.components.shared import script_jobs
from moorage.components.shared.backups.jobs import Variables, variables
from moorage.components.shared.version_line import Version, dotted
from moorage.components.temporal import layout, programs
from moorage.components.temporal.backups.jobs import client_tag, tls_mode
from moorage.components.temporal.build import admin_tools, registration
from moorage.components.temporal.build.chart_lines import SQL_PLUGINS
from moorage.components.temporal.hazards import catalogue
from moorage.components.temporal.layout import Temporal
from moorage.components.temporal.storage.stores import backend, has_elasticsearch, stores_of
from moorage.components.temporal.versions import STEPS

_SCHEMA_FOLDERS = {"postgresql": "postgresql/v12", "mysql": "mysql/v8"}
_SERVERS = ("frontend", layout.INTERNAL_FRONTEND, "history", "matching", "worker")


def restoring(manifest: Temporal) -> Restoring:
    def deployment(server: str) -> Query:
        labels = layout.selector(manifest, server)
        return Query("apps/v1", "Deployment", manifest.namespace, labels=labels)

    registers = registration.job(manifest, stores_of(manifest).default)
    return Restoring(
        stages_to_list=("secrets",),
        stages_to_load=("stores", "network"),
        mismatches=partial(mismatches, manifest),
        stop=tuple(map(deployment, _SERVERS)),
        repeat=(Query("batch/v1", "Job", manifest.namespace, name=registers.ref.name),)
        if registers
        else (),
        after_load=partial(_migration, manifest),
        solves=(
            catalogue.CHANGE_SHARDS,
            catalogue.SKIP_VERSION,
            catalogue.DOWNGRADE,
            catalogue.UNMIGRATED_SCHEMA,
        ),
    )


def server_of(backup: Backup) -> Version:
    """An upgrade that stopped half-way has migrated the schema, but not told the CronJob."""
    schema = [version_numbers(backup.facts.get(key, "")) for key in ("schema", "visibilitySchema")]
    # The oldest server whose schemas are at least these. A later one is none that we know.
    able = (step.server for step in STEPS if all(map(tuple.__le__, schema, step.schemas)))
    major, minor = STEPS[-1].server
    told = version_numbers(backup.facts.get("server", ""))
    return max(next(able, told or (major, minor + 1)), told)


def mismatches(manifest: Temporal, backup: Backup) -> Iterator[str]:
    spec, facts = manifest.spec, backup.facts
    if facts["backend"] != backend(spec):
        yield f"it is a dump of {facts['backend']}. Set spec.database.backend to that"
        return
    if facts.get("shards", spec.num_history_shards) != spec.num_history_shards:
        yield (
            f"it has {facts['shards']} history shards, and the manifest {spec.num_history_shards}. "
            f"Set spec.numHistoryShards: {facts['shards']}"
        )
    if bool(facts["visibilityDatabase"]) == has_elasticsearch(spec):
        store = "its database" if facts["visibilityDatabase"] else "Elasticsearch"
        yield f"it is of a Temporal that kept visibility in {store}. Do so in the manifest too"
    theirs, ours = (
        version_numbers(one)[:1] for one in (facts["databaseVersion"], client_tag(manifest))
    )
    if ours and theirs > ours:
        yield f"it is of {facts['backend']} {facts['databaseVersion']}, and needs one that new"
    yield from _server_misfits(manifest, server_of(backup))


def _server_misfits(manifest: Temporal, theirs: Version) -> Iterator[str]:
    ours = layout.server_version(manifest)
    charts = (f"Set spec.version: {step.chart}" for step in STEPS if step.server == theirs)
    chart = next(charts, "Use that server")
    both = f"it is of server {dotted(theirs)}, and the manifest has {dotted(ours)}"
    if theirs > ours:
        yield f"{both}, which may not read newer data. {chart}"
    elif theirs < (ours[0], ours[1] - 1):
        yield f"{both}, which would skip a version. {chart}, restore, and then upgrade"
    elif theirs < ours and manifest.spec.database.disable_auto_schema_setup:
        yield f"{both}, but disableAutoSchemaSetup lets moorage migrate nothing. {chart}"


def _migration(manifest: Temporal, backup: Backup) -> Iterator[RunJob]:
    """The chart's own schema Job runs only when its release changes."""
    if manifest.spec.database.disable_auto_schema_setup:
        return
    stores = stores_of(manifest)
    store, ca = stores.default, stores.default.ca_mount
    folder = f"/etc/temporal/schema/{_SCHEMA_FOLDERS[store.kind]}"
    pairs = [store.name, f"{folder}/temporal/versioned"]
    if not has_elasticsearch(manifest.spec):
        pairs += [stores.visibility.name, f"{folder}/visibility/versioned"]
    login: Variables = {
        "SQL_PLUGIN": SQL_PLUGINS[store.kind],
        "SQL_HOST": store.host,
        "SQL_PORT": str(store.port),
        "SQL_USER": store.user,
        "SQL_PASSWORD": store.password,
        "SQL_TLS": "true" if store.tls else None,
        "SQL_TLS_CA_FILE": ca.path("ca.crt") if ca else None,
        "SQL_TLS_DISABLE_HOST_VERIFICATION": "true" if tls_mode(store) == "unverified" else None,
    }
    container = {
        "name": "migrate",
        "command": script_jobs.command(programs, "migrate.sh", *pairs),
        "env": variables(login),
    }
    job = admin_tools.single_run(manifest, container, [ca] if ca else [])
    yield RunJob("the schema is that of the manifest's server", job)
