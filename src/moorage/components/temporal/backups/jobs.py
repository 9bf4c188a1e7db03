"""The CronJobs: on the database's own image, with the servers' login."""

from __future__ import annotations

from moorage.components.shared import script_jobs
from moorage.components.shared.backups.jobs import Access, Jobs, System, Variables, variables
from moorage.components.shared.version_line import dotted
from moorage.components.temporal import layout, programs
from moorage.components.temporal.build import pod_values
from moorage.components.temporal.layout import Temporal
from moorage.components.temporal.storage import embedded
from moorage.components.temporal.storage.stores import Store, backend, has_elasticsearch, stores_of

_USER = 999  # postgres in the one image, and mysql in the other
_IMAGES = {"postgresql": ("postgres", embedded.IMAGES["postgresql"].tag), "mysql": ("mysql", "8.4")}


def jobs_of(manifest: Temporal) -> Jobs | None:
    spec = manifest.spec
    if spec.backup is None or backend(spec) not in _IMAGES:
        return None
    return Jobs(manifest, spec.backup, spec.pods, spec.image_registry)


def client_tag(manifest: Temporal) -> str:
    """Never of an Alpine image, where the user has another number."""
    spec = manifest.spec
    own = None if spec.database.external_database else spec.database.embedded.version
    tag = (spec.backup and spec.backup.client_version) or own or _IMAGES[backend(spec)][1]
    return tag.partition("-alpine")[0]


def tls_mode(store: Store) -> str | None:
    if store.tls is None:
        return None
    return "verified" if store.tls.verify_host else "unverified"


def system(manifest: Temporal) -> System:
    spec, stores = manifest.spec, stores_of(manifest)
    store, database = stores.default, spec.database
    ca = [store.ca_mount] if store.ca_mount else []
    may_create = database.create_databases and not database.disable_auto_schema_setup
    login: Variables = {
        "BACKEND": store.kind,
        "DB_HOST": store.host,
        "DB_PORT": str(store.port),
        "DB_USER": store.user,
        "DB_PASSWORD": store.password,
        "MAIN": store.name,
        "VISIBILITY": None if has_elasticsearch(spec) else stores.visibility.name,
        "MAY_CREATE": "true" if may_create else None,
        "TLS": tls_mode(store),
        "CA": ca[0].path("ca.crt") if ca else None,
    }
    repository = layout.official_image(manifest, _IMAGES[store.kind][0])
    return System(
        image=f"{repository}:{client_tag(manifest)}",
        user=_USER,
        programs=script_jobs.texts(programs, "data.sh", f"{store.kind}.sh"),
        backup=Access(
            layout.selector(manifest, "backup"),
            variables(login),
            pod_values.volumes(ca),
            pod_values.volume_mounts(ca),
        ),
        # Without the instance's label, no network policy takes it for one of Temporal's own.
        drill=Access({layout.NAME: "temporal-drill"}, variables({"BACKEND": store.kind})),
        facts={
            "version": spec.version,
            "server": dotted(layout.server_version(manifest)),
            "shards": spec.num_history_shards,
        },
        pod_fields=layout.scheduling(manifest),
    )
