"""Planton's spellings and defaults."""

from __future__ import annotations

from collections.abc import Iterator

from moorage.base.notices import Notice, error, no_effect
from moorage.components.temporal.versions import PLANTON_VERSION
from moorage.manifest.planton import drop_unset
from moorage.manifest.tree import Block


def from_planton(document: Block) -> Iterator[Notice]:
    spec = document.child("spec")
    drop_unset(spec, "version", "cassandraReplicas", "numHistoryShards")
    spec.fill("version", PLANTON_VERSION)
    _database(spec.child("database"))
    if not spec.child("database").get("externalDatabase"):
        _embedded(spec)
    yield from _elasticsearch(spec)
    yield from _ingress(spec.child("ingress"))
    limits = spec.child("dynamicConfig")
    drop_unset(limits, *list(limits))
    for service in map(spec.child("services").child, list(spec.child("services"))):
        drop_unset(service, "replicas")
        for side in ("requests", "limits"):
            drop_unset(service.child("resources", side), "cpu", "memory")
    if spec.get("searchAttributes"):
        fix = "Remove it, and run `temporal operator search-attribute create`"
        yield error("spec.searchAttributes", "was retired by Planton", fix)
    else:
        spec.pop("searchAttributes", None)


def _database(database: Block) -> None:
    drop_unset(database, "databaseName", "visibilityName")
    external = database.child("externalDatabase")
    external.rename("user", "username")
    drop_unset(external, "host", "port", "username", "password")
    if database.get("externalDatabase") == {}:
        del database["externalDatabase"]
    elif database.get("backend") in ("postgresql", "mysql", 2, 3) and "tls" not in external:
        # Planton always encrypts, and never checks the certificate.
        external.fill("tls.enabled", True)
        external.fill("tls.verifyHost", False)


def _embedded(spec: Block) -> None:
    """Planton's default is Cassandra."""
    if spec.child("database").get("backend") in (None, 0, "unspecified"):
        spec.child("database").pop("backend", None)
        spec.fill("database.backend", "cassandra")


def _elasticsearch(spec: Block) -> Iterator[Notice]:
    external = spec.child("externalElasticsearch")
    drop_unset(external, "host", "port", "user", "password")
    is_plantons = external.keys() <= {"port", "user", "password"}
    if spec.get("externalElasticsearch") is external and is_plantons:
        if external:
            yield no_effect("spec.externalElasticsearch", "without a host")
        del spec["externalElasticsearch"]


def _ingress(ingress: Block) -> Iterator[Notice]:
    frontend = ingress.child("frontend")
    frontend.rename("hostname", "grpcHostname")
    drop_unset(frontend, "grpcHostname", "httpHostname")
    drop_unset(ingress.child("webUi"), "hostname")
    retired = [key for key in ("enabled", "host", "hostname", "dnsDomain") if key in ingress]
    if ingress.get("enabled"):
        yield error(
            "spec.ingress.enabled",
            "was retired by Planton, and does not say which endpoint gets which name",
            "Use ingress.frontend with enabled and grpcHostname, and ingress.webUi with enabled "
            "and hostname",
        )
        retired.remove("enabled")
    elif named := [key for key in retired if key != "enabled" and ingress[key]]:
        yield no_effect(f"spec.ingress.{named[0]}", "since Planton retired it")
    for key in retired:
        del ingress[key]
