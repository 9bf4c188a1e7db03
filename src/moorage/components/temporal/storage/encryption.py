"""TLS to a store outside the cluster is on unless the manifest turns it off."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from moorage.blueprint import Scene
from moorage.blueprint.data import Default
from moorage.components.temporal import observed
from moorage.components.temporal.spec import TemporalSpec
from moorage.components.temporal.spec.storage import ExternalStore
from moorage.components.temporal.storage.stores import EXTERNAL_DATABASE, EXTERNAL_ELASTICSEARCH

# As Go's drivers, libpq, MySQL's client and curl say it.
_FAILURES = r"x509|tls:|\bSSL\b|\bTLS\b|HTTP response to HTTPS"


def _secured(spec: TemporalSpec) -> dict[str, ExternalStore]:
    stores = {
        EXTERNAL_DATABASE: spec.database.external_database,
        EXTERNAL_ELASTICSEARCH: spec.external_elasticsearch,
    }
    return {path: store for path, store in stores.items() if store and store.has_tls}


def defaults(spec: TemporalSpec) -> Iterator[Default]:
    for path, store in _secured(spec).items():
        if store.tls.enabled is None and store.tls.ca is None:
            yield Default(
                field=f"{path}.tls.enabled",
                value="true",
                running=partial(_running, is_database=path == EXTERNAL_DATABASE),
                effect=f"the servers would restart, and reach {store.host} only if it has a "
                "certificate that they trust",
            )


def _running(scene: Scene, *, is_database: bool) -> str | None:
    configs = map(observed.config_of, (scene.live, scene.desired))
    old, new = (
        config and (config.default if is_database else config.visibility) for config in configs
    )
    is_switched = old and new and old.address == new.address and new.has_tls > old.has_tls
    return "false" if is_switched else None


def hints(spec: TemporalSpec) -> dict[str, str]:
    advice = (
        f"If {store.host} has a private certificate, give its authority in {path}.tls.ca. If it "
        f"has no TLS, set {path}.tls.enabled: false"
        for path, store in _secured(spec).items()
    )
    return {_FAILURES: text} if (text := "\n".join(advice)) else {}
