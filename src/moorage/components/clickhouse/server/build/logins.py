"""The users, with their passwords."""

from __future__ import annotations

import re
from collections.abc import Iterator

from moorage.base.notices import Notice, error
from moorage.base.objects import Json, compact
from moorage.components.clickhouse.server.backups import access
from moorage.components.clickhouse.server.build.secrets import ADMIN, Bound, reference
from moorage.components.clickhouse.server.layout import ClickHouse
from moorage.components.clickhouse.server.settings.grants import check_grant
from moorage.components.clickhouse.server.settings.spelling import escaped
from moorage.components.clickhouse.server.settings.table import STOPS
from moorage.components.clickhouse.server.spec import ClickHouseSpec
from moorage.components.clickhouse.server.spec.access import Login
from moorage.manifest.secret_value import SecretValue
from moorage.manifest.tree import format_path

ANYWHERE = ["0.0.0.0/0", "::/0"]
# A user with no statement at all may do everything.
NO_RIGHTS = ["REVOKE ALL ON *.*"]
# Of several, the operator takes the first.
PASSWORD_KEYS = {
    "double_sha1": "password_double_sha1_hex",
    "sha256": "password_sha256_hex",
    "plain": "password",
}
FIELDS = {
    "networks/ip": "networks",
    "profile": "profile",
    "quota": "quota",
    "grants/query": "grants",
}
OTHER_PROOFS = ("k8s_secret_", "ssl_certificates", "ssh_keys", "ldap", "kerberos")
_GRANTING = ("access_management", "allow_d", "named_collection_", "show_named_collections")
RESERVED = {
    ADMIN: "Set its password with spec.password, and the rest with spec.defaultUser",
    "clickhouse_operator": "It is the operator's own login",
}


def users(spec: ClickHouseSpec, bound: Bound) -> Json:
    entries: Json = {}
    logins = {ADMIN: spec.default_user, **{user.name: user for user in spec.users}}
    if spec.backup:
        logins |= {name: Login(grants=grants) for name, grants in access.GRANTS.items()}
    for name, login in logins.items():
        fields = {key: getattr(login, field) for key, field in FIELDS.items()}
        if login.grants == []:
            fields["grants/query"] = NO_RIGHTS
        if secret := bound.passwords.get(name):
            entries[f"{name}/{PASSWORD_KEYS[login.password_type]}"] = reference(secret)
            fields["networks/ip"] = ANYWHERE if login.networks is None else login.networks
        entries |= escaped(compact(fields) | login.settings, f"{name}/")
    return entries


def password_entries(entries: Json, user: str) -> Json:
    """The entries that give this user a password, the one that counts first."""
    sources = ("k8s_secret_env_", "k8s_secret_", "")
    keys = (source + key for key in PASSWORD_KEYS.values() for source in sources)
    return compact({key: entries.get(f"{user}/{key}") for key in keys})


def has_password(entries: Json, user: str) -> bool:
    """Or another way to prove who it is."""
    proofs = tuple(f"{user}/{proof}" for proof in OTHER_PROOFS)
    return bool(password_entries(entries, user)) or any(key.startswith(proofs) for key in entries)


def with_stock_password(entries: Json) -> set[str]:
    """The operator gives the password `default` to each user whose entries have none."""
    names = {key.partition("/")[0] for key in entries if "/" in key} - RESERVED.keys()
    return {name for name in names if not has_password(entries, name)}


def plain_name(name: str) -> str:
    """The operator's variable names, and our Secret names, ignore case and punctuation."""
    return re.sub(r"[-_]", "", name).lower()


def check(manifest: ClickHouse) -> Iterator[Notice]:
    spec = manifest.spec
    yield from _login(spec, "spec.defaultUser", spec.default_user)
    yield from _password("spec.password", spec.password, spec.default_user)
    by_plain_name = {ADMIN: ADMIN}
    for index, user in enumerate(spec.users):
        path = f"spec.users[{index}]"
        if user.name in RESERVED:
            yield error(f"{path}.name", f"{user.name} is reserved", RESERVED[user.name])
        first = by_plain_name.setdefault(plain_name(user.name), user.name)
        if first != user.name:
            yield error(f"{path}.name", f"is too like {first}: the two would share a password")
        yield from _login(spec, path, user)
        yield from _password(f"{path}.password", user.password, user)


def _password(path: str, password: SecretValue | None, login: Login) -> Iterator[Notice]:
    if password and login.password_type == "none":
        yield error(path, "is given, but passwordType is none", "Remove one of the two")
    elif not password and login.password_type in ("sha256", "double_sha1"):
        yield error(path, f"is required with passwordType {login.password_type}")


def _login(spec: ClickHouseSpec, path: str, login: Login) -> Iterator[Notice]:
    def is_in_a_file(name: str | None) -> bool:
        return any(f"<{name}>" in text for text in spec.files.values())

    for field, defined, stock in (
        ("profile", spec.profiles, (None, "default", "readonly")),
        ("quota", spec.quotas, (None, "default")),
    ):
        name = getattr(login, field)
        if name not in stock and not defined.get(name) and not is_in_a_file(name):
            yield error(f"{path}.{field}", f"spec.{field}s has no settings for {name!r}")
    for number, grant in enumerate(login.grants or ()):
        yield from check_grant(f"{path}.grants[{number}]", grant, spec.version)
    for key in login.settings:
        if field := FIELDS.get(key, "password" if key in PASSWORD_KEYS.values() else ""):
            where = f"{path}.{format_path(('settings', key))}"
            yield error(where, "has a field of its own", f"Use `{field}`")
        elif login.grants == [] and key.startswith(_GRANTING):
            where = f"{path}.{format_path(('settings', key))}"
            yield error(where, f"cannot stand beside `grants`, so {STOPS}", "Remove one of the two")
