"""What keeps a manifest's servers from being backed up."""

from __future__ import annotations

from collections.abc import Iterator

from moorage.base.notices import Notice, error
from moorage.base.units import version_numbers
from moorage.components.clickhouse.server.backups import access
from moorage.components.clickhouse.server.build import secrets
from moorage.components.clickhouse.server.build.installation import as_patched, installation
from moorage.components.clickhouse.server.build.logins import plain_name
from moorage.components.clickhouse.server.layout import ClickHouse, Layout
from moorage.components.clickhouse.server.spec import ClickHouseSpec
from moorage.components.shared.backups import checks
from moorage.components.shared.version_line import dotted
from moorage.manifest.tree import format_path

_FIRST_VERSION = (24, 3)  # of long-term releases, the first with every grant and setting in use


def check(manifest: ClickHouse, layout: Layout) -> Iterator[Notice]:
    spec = manifest.spec
    if spec.backup is None:
        return
    bound = secrets.bind(manifest)
    servers = as_patched(manifest, installation(manifest, layout, bound))
    yield from checks.check(manifest, spec.backup)
    yield from _taken_names(spec, bound)
    if len(servers.clusters) > 1:
        cause = "covers one cluster, and a patch gives the installation several"
        yield error("spec.backup", cause, "Give each cluster a manifest of its own")
    elif len(servers.hosts) > 1 and not servers.nodes:
        cause = "needs a Keeper, through which several servers agree on one backup"
        yield error("spec.backup", cause, "Set spec.coordination.type: keeper")
    if len(version := version_numbers(servers.version)) > 1 and version < _FIRST_VERSION:
        cause = f"needs ClickHouse {dotted(_FIRST_VERSION)} or later"
        yield error("spec.backup", cause, "Upgrade first, and then add it")


def _taken_names(spec: ClickHouseSpec, bound: secrets.Bound) -> Iterator[Notice]:
    users = set(map(plain_name, access.GRANTS))
    variables = {one["name"] for one in access.environment(bound.bucket)}
    taken = [
        *(
            ("users", n, "name")
            for n, one in enumerate(spec.users)
            if plain_name(one.name) in users
        ),
        *(("secretVariables", name) for name in spec.secret_variables if name in variables),
        *(("files", name) for name in spec.files if name == access.FILE),
    ]
    for path in taken:
        yield error(format_path(("spec", *path)), "is a name that spec.backup uses", "Rename it")
