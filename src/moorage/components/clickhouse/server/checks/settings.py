"""The names, places and values under `settings`, `secretSettings` and `profiles`."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from dataclasses import replace

from moorage.base import credentials
from moorage.base.notices import Notice, error, no_effect, warning
from moorage.base.objects import Json, dig
from moorage.components.clickhouse.crds import INSTALLATION
from moorage.components.clickhouse.server.build import storage
from moorage.components.clickhouse.server.settings import files, free_form, system_logs
from moorage.components.clickhouse.server.settings.grants import check_grant
from moorage.components.clickhouse.server.settings.table import STOPS, table, unknown
from moorage.components.clickhouse.server.settings.values import REMOVED, check_value, number
from moorage.components.clickhouse.server.spec import ClickHouseSpec
from moorage.components.clickhouse.server.spec.values import Settings
from moorage.manifest.tree import format_path
from moorage.manifest.validation import nearest

Value = str | list[str]

_MERGE_TREE = ("merge_tree", "replicated_merge_tree")
_SECTIONS = {*free_form.SECTIONS, *system_logs.WITH_ENGINE, *system_logs.WITH_TTL}
_STOCK_PROFILES = ("default", "readonly", "clickhouse_operator")
_QUOTA_LIMITS = """
    duration randomize queries query_selects query_inserts errors result_rows result_bytes
    read_rows read_bytes written_bytes execution_time failed_sequential_authentications
""".split()  # noqa: SIM905
_CONSTRAINTS = ("min", "max", "disallowed", "readonly", "const", "changeable_in_readonly")
_NAMES_STORAGE = {
    "disks": re.compile(r"storage_configuration/(disks/[^/]+|policies/.+)/disk"),
    "policies": re.compile(r"tmp_policy|merge_tree/storage_policy"),
}


def check_settings(spec: ClickHouseSpec) -> Iterator[Notice]:
    yield from _conflicts(spec)
    for key, value in spec.settings.items():
        path = format_path(("spec", "settings", key))
        yield from _server_setting(spec, path, key, value)
    for name, quota in spec.quotas.items():
        yield from _quota(f"spec.quotas.{name}", quota)
    for name, text in spec.files.items():
        yield from _file(format_path(("spec", "files", name)), name, text)
    for key in spec.secret_settings:
        yield from _server_setting(spec, format_path(("spec", "secretSettings", key)), key, [])
    for name, profile in spec.profiles.items():
        yield from _writable(f"spec.profiles.{name}", profile)
        for key, value in profile.items():
            yield from _query_setting(
                spec, format_path(("spec", "profiles", name, key)), key, value
            )
    yield from _references(spec)
    for index, patch in enumerate(spec.patches):
        if patch.target.kind.lower() == INSTALLATION.kind.lower():
            # Only warnings: a patch is the last word, and may hold what already runs.
            found = _patched(spec, f"spec.patches[{index}].merge", patch.merge)
            yield from (replace(notice, level="warning") for notice in found)


def _patched(spec: ClickHouseSpec, field: str, patch: Json) -> Iterator[Notice]:
    for section in ("settings", "profiles", "users"):
        entries = dig(patch, "spec", "configuration", section)
        for key, given in entries.items() if isinstance(entries, dict) else ():
            if given is None or isinstance(given, dict):
                continue
            path, rest = f'{field}.spec.configuration.{section}["{key}"]', key.partition("/")[2]
            value = list(map(str, given)) if isinstance(given, list) else str(given)
            if section == "settings":
                yield from _server_setting(spec, path, key, value)
            elif section == "profiles" and rest != "profile":
                yield from _query_setting(spec, path, rest, value)
            elif rest == "grants/query":
                for grant in _texts(value):
                    yield from check_grant(path, grant, spec.version)


def _conflicts(spec: ClickHouseSpec) -> Iterator[Notice]:
    if "logger/level" in spec.settings:
        yield error(
            "spec.settings.logger/level", "has a field of its own", "Use spec.logging.level"
        )
    for key in spec.secret_settings.keys() & {*spec.settings, "logger/level"}:
        yield error(f'spec.secretSettings["{key}"]', "is set elsewhere too")
    variables: dict[str, str] = {}
    for key in spec.secret_settings:
        # The operator hands each over in a variable, named without case and punctuation.
        first = variables.setdefault(re.sub(r"[-.]", "", key.replace("/", "_")).upper(), key)
        if first != key:
            cause = f"is too like {first}: the two would share a value"
            yield error(f'spec.secretSettings["{key}"]', cause, "Rename one of them")
    yield from _writable("spec.settings", dict.fromkeys([*spec.settings, *spec.secret_settings]))


def _quota(path: str, quota: Settings) -> Iterator[Notice]:
    yield from _writable(path, quota)
    for key, value in quota.items():
        interval, _, limit = key.partition("/")
        if key.startswith("keyed"):
            continue
        if not interval.startswith("interval") or limit not in _QUOTA_LIMITS:
            fix = f"Write interval/ and one of {', '.join(_QUOTA_LIMITS)}"
            yield error(f"{path}.{key}", "would be ignored", fix)
        elif limit != "randomize" and number(value) is None:
            yield error(f"{path}.{key}", "must be a number")
        elif not number(quota.get(f"{interval}/duration")):
            yield error(f"{path}.{key}", f"is ignored without {interval}/duration, in seconds")


def _file(path: str, name: str, text: str) -> Iterator[Notice]:
    if name.endswith(".xml") and (fault := files.fault(text)):
        yield error(path, f"is not well-formed XML ({fault}), so {STOPS}")


def _writable(path: str, settings: Collection[str]) -> Iterator[Notice]:
    for key in settings:
        parent = key
        while parent := parent.rpartition("/")[0]:
            if parent in settings:
                yield error(f'{path}["{parent}"]', f"has a value, so the operator would drop {key}")


def _texts(value: Value) -> list[str]:
    return [value] if isinstance(value, str) else value


def _typed(spec: ClickHouseSpec, path: str, kind: str, value: Value) -> Iterator[Notice]:
    for text in _texts(value):
        yield from check_value(path, kind, text, spec.version)


def is_credential(key: str, value: Value) -> bool:
    return credentials.holds_one(value, key)


def _misplaced(path: str, name: str, effect: str) -> Notice | None:
    """For a name that is not of the place where it stands."""
    known = table()
    homes = {
        f"spec.profiles.default.{name}": name in known.query,
        f"spec.settings.{name}": name in known.server or name in free_form.VALUES,
        f"spec.settings.merge_tree/{name}": name in known.merge_tree,
    }
    places = " or ".join(place for place, is_home in homes.items() if is_home)
    return (
        error(path, f"does not belong here, so {effect}", f"Move it to {places}")
        if places
        else None
    )


def _server_setting(spec: ClickHouseSpec, path: str, key: str, value: Value) -> Iterator[Notice]:
    known = table()
    name, _, rest = key.partition("/")
    if kind := known.server.get(key) or free_form.VALUES.get(key):
        yield from _typed(
            spec, path, "CachePolicy" if key.endswith("_cache_policy") else kind, value
        )
    elif name in _MERGE_TREE and rest:
        yield from _merge_tree_setting(spec, path, rest, value)
    elif name in system_logs.WITH_ENGINE and rest in system_logs.ENGINE_PARTS:
        if spec.settings.get(f"{name}/engine") not in REMOVED:
            fix = f"Use spec.logging.retentionDays, or write the whole of {name}/engine"
            yield error(path, f"cannot stand beside the engine that {name} has, so {STOPS}", fix)
    elif name in ("profiles", "users") and rest:
        yield error(path, "is not read among the server's settings", f"Use spec.{name}")
    elif name in _SECTIONS or value in REMOVED:
        return
    elif rest:  # a section may have any name, such as that of a Graphite rollup
        if close := nearest(name, _SECTIONS, likeness=0.85):
            yield warning(path, f"a server may ignore the section {name}", f"Did you mean {close}?")
    elif name in known.obsolete:
        yield no_effect(path, "any more")
    elif misplaced := _misplaced(path, name, STOPS if name in known.query else "it is ignored"):
        yield misplaced
    else:
        names = [*known.server, *free_form.VALUES]
        yield unknown(path, "such server setting", name, names, spec.version, "it is ignored")


def _merge_tree_setting(
    spec: ClickHouseSpec, path: str, name: str, value: Value
) -> Iterator[Notice]:
    names, effect = table().merge_tree, "no MergeTree table would open"
    if name in names:
        yield from _typed(spec, path, names[name], value)
    else:
        yield _misplaced(path, name, effect) or unknown(
            path, "such MergeTree setting", name, names, spec.version, effect
        )


def _query_setting(spec: ClickHouseSpec, path: str, key: str, value: Value) -> Iterator[Notice]:
    known = table()
    if key == "profile":
        yield from _profile_names(spec, path, value)
        return
    if key.startswith("constraints/"):
        key, _, limit = key.removeprefix("constraints/").partition("/")
        if limit not in _CONSTRAINTS:
            yield error(path, f"must end in one of {', '.join(_CONSTRAINTS)}")
        value = value if limit in ("min", "max", "disallowed") else []
        if key.startswith("merge_tree_") and key not in known.query:
            yield from _merge_tree_setting(spec, path, key.removeprefix("merge_tree_"), value)
            return
    prefixes = re.findall(r"[^,\s]+", str(spec.settings.get("custom_settings_prefixes", "SQL_")))
    if kind := known.query.get(key) or known.obsolete.get(key):
        yield from _typed(spec, path, kind, value)
    elif not key.startswith(tuple(prefixes)):
        yield _misplaced(path, key, STOPS) or unknown(
            path, "such query setting", key, known.query, spec.version
        )


def _profile_names(spec: ClickHouseSpec, path: str, value: Value) -> Iterator[Notice]:
    for name in _texts(value):
        if name not in (*_STOCK_PROFILES, *REMOVED) and not spec.profiles.get(name):
            yield error(path, f"spec.profiles has no settings for {name!r}, so {STOPS}")


def _references(spec: ClickHouseSpec) -> Iterator[Notice]:
    """Settings that name a profile, a disk or a storage policy."""
    defined = storage.defined(spec)
    for key, value in spec.settings.items():
        path = format_path(("spec", "settings", key))
        if key in ("default_profile", "system_profile", "buffer_profile"):
            yield from _profile_names(spec, path, value)
        for section in (name for name, pattern in _NAMES_STORAGE.items() if pattern.fullmatch(key)):
            for name in _texts(value):
                where = ("storage_configuration", section, name)
                if name not in ("", "default", *REMOVED) and where not in defined:
                    cause = f"nothing under spec.settings defines {'/'.join(where)}"
                    yield warning(path, f"{cause}. Unless the operator's own files do, {STOPS}")
