"""Guesses for the users. Each keeps its password, or its lack of one."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator
from typing import Any

from moorage.base.notices import note
from moorage.base.objects import Json, compact
from moorage.components.clickhouse.server.build import logins
from moorage.components.clickhouse.server.build.secrets import ADMIN
from moorage.components.clickhouse.server.checks.settings import is_credential
from moorage.components.clickhouse.server.importing.configuration import at, plain, secret_ref
from moorage.components.clickhouse.server.observed import Observed
from moorage.components.clickhouse.server.settings.values import password_text
from moorage.components.clickhouse.server.spec.access import Login
from moorage.components.shared.importing import Guess, Running, variable_for


def guesses(running: Running, servers: Observed) -> Iterator[Guess]:
    """A list of users is one guess, so a bare one comes first, in case the full one is refused."""
    entries = servers.section("users")
    names = {logins.plain_name(key.partition("/")[0]): key.partition("/")[0] for key in entries}
    bare, full = [], []
    for name in (names | {ADMIN: ADMIN}).values():
        if name != ADMIN and (
            name in logins.RESERVED or not re.fullmatch(r"[A-Za-z][-\w]{0,39}", name)
        ):
            continue
        password = _password(running, entries, name)
        fields, rest = dict(password.fields), _rest(entries, name)
        yield Guess({}, password.may_differ_at, password.notice)
        consent = {} if logins.has_password(entries, name) else {"allowNoPassword": True}
        if name == ADMIN:
            yield Guess(
                {"password": fields.pop("password", None), "defaultUser": fields | {"networks": []}}
            )
            yield from (Guess({f"defaultUser.{key}": value}) for key, value in rest.items())
            yield Guess({"defaultUser": consent} if consent else {}, stays=True)
        else:
            bare.append({"name": name, **fields, **consent, "networks": []})
            full.append(bare[-1] | rest)
    for users in (bare, full):
        yield Guess({"users": users}, stays=any("allowNoPassword" in user for user in users))
    unlisted = logins.with_stock_password(entries) - {user["name"] for user in bare}
    if unlisted or servers.open_in_files:
        yield Guess({"allowNoPassword": True}, stays=True)


def _password(running: Running, entries: Json, name: str) -> Guess:
    """Its fields are those of one user."""
    found = logins.password_entries(entries, name)
    key, value = next(iter(found.items()), ("", None))
    # Those that the operator ignores beside it would be printed for nothing.
    in_clear = [one for one in found if "k8s_" not in one and not isinstance(found[one], dict)]
    may_differ_at = tuple(at("users", f"{name}/{one}") for one in in_clear)
    kind = next((kind for kind, own in logins.PASSWORD_KEYS.items() if own == key), None)
    if kind is None:  # none at all, or one that the operator reads from a Secret itself
        return Guess({"passwordType": "none"}, may_differ_at)
    if isinstance(value, dict):
        return Guess({"passwordType": kind, "password": secret_ref(value)}, may_differ_at)
    variable, wanted = variable_for(running.name, f"{name} {key}"), "it"
    try:
        password_text(str(value))
    except ValueError:  # XML cannot hold it
        kind, wanted = "sha256", "its SHA-256 in hex"
        may_differ_at += (at("users", f"{name}/password_sha256_hex"),)
    message = f"{name}/{key} stands in clear in the installation, and now comes from a variable"
    fix = f"Set {variable} to {wanted} before you apply, or name a secretRef instead"
    field = "spec.password" if name == ADMIN else "spec.users"
    fields = {"passwordType": kind, "password": {"env": variable}}
    return Guess(fields, may_differ_at, note(field, message, fix))


def _rest(entries: Json, name: str) -> Json:
    """The fields that give these entries back exactly."""
    fields: Json = {"settings": {}}
    for entry, value in entries.items():
        user, _, key = entry.partition("/")
        if user != name or key in logins.PASSWORD_KEYS.values() or (text := plain(value)) is None:
            continue
        if field := logins.FIELDS.get(key):
            fields |= {field: text} if _is_kept(field, text) else {}
        elif key.startswith("k8s_secret_") or not is_credential(key, value):
            fields["settings"] |= {key: text} if _is_kept("settings", {key: text}) else {}
    return compact(fields)


def _is_kept(field: str, value: Any) -> bool:
    with contextlib.suppress(ValueError):
        return bool(getattr(Login.model_validate({field: value}), field) == value)
    return False
