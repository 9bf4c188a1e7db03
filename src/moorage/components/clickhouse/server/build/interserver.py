"""The login with which replicas fetch parts from each other.

A server refuses a login that it does not know, even with `allow_empty`. So while servers restart
one by one, only those of neighbouring steps understand each other.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import get_args

from moorage.base.notices import Notice, error
from moorage.base.objects import Json
from moorage.base.trees import by_name
from moorage.blueprint import Generated, ManagedSecret
from moorage.components.clickhouse.server.layout import ClickHouse
from moorage.components.clickhouse.server.observed import Observed
from moorage.components.clickhouse.server.observed.hosts import main_container
from moorage.components.clickhouse.server.spec import ClickHouseSpec
from moorage.components.clickhouse.server.spec.values import CredentialsStep
from moorage.components.shared import common
from moorage.components.shared.secret_fields import BoundSecret
from moorage.manifest.tree import format_path

FIELD = "spec.cluster.interserverCredentials"
STEPS: tuple[str, ...] = get_args(CredentialsStep)
# A file and a variable, since a secret under `settings` makes every later change a restart.
FILE, VARIABLE = "config.d/moorage-interserver.xml", "MOORAGE_INTERSERVER_PASSWORD"
_SECTION = "interserver_http_credentials"
_LOGIN = f'<user>moorage</user><password from_env="{VARIABLE}"/>'
_ALLOW_EMPTY = "<allow_empty>true</allow_empty>"
_TEXTS = {
    step: f"<clickhouse><{_SECTION}>{inside}</{_SECTION}></clickhouse>\n"
    for step, inside in (
        ("accepted", f"{_ALLOW_EMPTY}<old>{_LOGIN}</old>"),  # `old` is taken, and never sent
        ("sent", _ALLOW_EMPTY + _LOGIN),
        ("required", _LOGIN),
    )
}


def _has_its_own(spec: ClickHouseSpec) -> bool:
    patches = (str(patch.merge) for patch in spec.patches)
    texts = (*spec.settings, *spec.secret_settings, *spec.files.values(), *patches)
    return any(_SECTION in text for text in texts)


def is_by_default(spec: ClickHouseSpec) -> bool:
    """Whether the servers get the login although the manifest does not name it."""
    cluster = spec.cluster
    has_several = cluster.is_enabled and cluster.shard_count * cluster.replica_count > 1
    return has_several and cluster.interserver_credentials is None and not _has_its_own(spec)


def _step(spec: ClickHouseSpec) -> str:
    written = spec.cluster.interserver_credentials if spec.cluster.is_enabled else None
    return written or ("required" if is_by_default(spec) else "none")


def step_of(servers: Observed) -> str:
    text = servers.section("files").get(FILE)
    return next((step for step, own in _TEXTS.items() if own == text), "none")


def files(spec: ClickHouseSpec) -> Json:
    return {FILE: text} if (text := _TEXTS.get(_step(spec))) else {}


def secret_name(installation: str) -> str:
    return f"{installation}-interserver"


def variables(manifest: ClickHouse) -> dict[str, BoundSecret]:
    if not files(manifest.spec):
        return {}
    name = secret_name(manifest.spec.cluster_name or manifest.name)
    data = {"password": Generated(rotatable=False, opens_data=False)}
    secret = ManagedSecret(common.metadata(manifest, name), data)
    return {VARIABLE: BoundSecret(name, "password", secret)}


def check(spec: ClickHouseSpec) -> Iterator[Notice]:
    if not files(spec):
        return
    if _has_its_own(spec):
        cause = f"contradicts the {_SECTION} of a setting, a file or a patch"
        yield error(FIELD, cause, "Set it to none, or remove those")
    taken = (("files", FILE, spec.files), ("secretVariables", VARIABLE, spec.secret_variables))
    for block, name, given in taken:
        if name in given:
            yield error(format_path(("spec", block, name)), f"is used by {FIELD}", "Rename it")


def manifest_errors(servers: Observed) -> Iterator[Notice]:
    given = (
        main_container(template, servers.crd).get("env") for template in servers.replica_templates
    )
    if step_of(servers) != "none" and not all(VARIABLE in (by_name(env) or ()) for env in given):
        yield error(
            FIELD,
            f"needs the variable {VARIABLE}, and a patch leaves a server without it",
            f"Set {FIELD}: none. Or give each pod template that variable, from the key "
            f"`password` of the Secret {secret_name(servers.ref.name)}",
        )
